"""Learn a coordinate from two short runs that never meet, bias along it, and compare with biasing phi and psi.

Needs gmx (2025 or later) and plumed on PATH, as from conda-forge. An argument sets the nanoseconds of each biased run.
"""

import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from timing import DATA, heading, row, verdict

import mdmanifold as mm
from mdmanifold.units import BOLTZMANN

INPUTS, TOP = DATA.resolve() / "ala2_300K", DATA.resolve() / "ala2" / "ala2.gro"
TEMPERATURE, STEPS_PER_NS, BLOCKS = 300, 500_000, 10
PHI_AND_PSI = """\
phi: TORSION ATOMS=5,7,9,15
psi: TORSION ATOMS=7,9,15,17
metad: METAD ARG=phi,psi SIGMA=0.3,0.3 GRID_MIN=-pi,-pi GRID_MAX=pi,pi GRID_BIN=100,100 PACE=250 HEIGHT=1.2 \
BIASFACTOR=10 TEMP=300 CALC_RCT RCT_USTRIDE=10 FILE=HILLS
PRINT ARG=metad.rbias STRIDE=500 FILE=COLVAR
"""


def simulate(folder, nanoseconds):
    """On one thread, with the folder's plumed.dat if it has one. Returns the CPU seconds per nanosecond."""
    kernel = next((Path(shutil.which("plumed")).resolve().parent.parent / "lib").glob("libplumedKernel.*"), "")
    environment = {"PLUMED_KERNEL": str(kernel)} | os.environ

    def gmx(*arguments):
        done = subprocess.run(
            ["gmx", *map(str, arguments)], cwd=folder, env=environment, capture_output=True, timeout=600 * nanoseconds
        )
        if done.returncode:
            sys.exit(done.stderr.decode())
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    bias = ["-plumed", "plumed.dat"] if (folder / "plumed.dat").exists() else []
    before = gmx("grompp", "-f", INPUTS / "md.mdp", "-p", INPUTS / "topol.top", "-c", TOP, "-o", "md.tpr")
    after = gmx("mdrun", "-deffnm", "md", "-nt", 1, "-nsteps", round(nanoseconds * STEPS_PER_NS), *bias)
    return (after - before) / nanoseconds


def columns_of(colvar):
    return dict(zip(colvar.read_text().partition("\n")[0].split()[2:], np.loadtxt(colvar).T, strict=True))


def outcome(folder):
    """Transitions between the cores, and the free energy of 0 < phi < 2.2 in kJ/mol with its jackknife error."""
    phi, kt = mm.matrix(folder / "md.xtc", top=TOP, features="torsions").values[:, 0], BOLTZMANN * TEMPERATURE
    positive, negative = (phi > 0.6) & (phi < 1.6), (phi > -3) & (phi < -0.9)
    transitions = np.count_nonzero(np.diff(positive[positive | negative]))
    printed, inside = columns_of(folder / "COLVAR"), (phi > 0) & (phi < 2.2)
    weights = np.exp(sum(printed.get(name, 0) for name in ("metad.rbias", "lower.bias", "upper.bias")) / kt)
    blocks = np.array_split(np.arange(len(phi) // 5, len(phi)), BLOCKS)
    sums = np.array([np.bincount(inside[block], weights[block], 2) for block in blocks])
    whole, *partial = (kt * np.log(rest / own) for rest, own in [sums.sum(axis=0), *(sums.sum(axis=0) - sums)])
    return transitions, whole, np.std(partial) * np.sqrt(BLOCKS - 1)


def main(nanoseconds, scratch):
    warnings.simplefilter("ignore")
    plain, known, learnt = (scratch / name for name in ("plain", "known", "learnt"))
    plain.mkdir(), known.mkdir()
    (known / "plumed.dat").write_text(PHI_AND_PSI)
    runs = [INPUTS / "negative_phi.xtc", INPUTS / "positive_phi.xtc"]
    result = mm.embed(runs, top=TOP, temperature=TEMPERATURE, progress=False)
    export, script = result.export(learnt, "plumed"), learnt / "plumed.dat"
    block = re.search(r"(?ms)^# metad:.*^# ENDPLUMED", script.read_text())[0]
    script.write_text(script.read_text().replace(block, re.sub(r"(?m)^# ", "", block)))

    heading("Closed loop", "Biased along", "Slower than plain MD", "Transitions a ns", "kJ/mol")
    unbiased, figures = simulate(plain, nanoseconds / 2), []
    for name, folder in ("phi and psi", known), ("The default export", learnt):
        slowdown, (transitions, energy, error) = simulate(folder, nanoseconds) / unbiased, outcome(folder)
        row(name, f"{slowdown:.1f}x", f"{transitions / nanoseconds:.0f}", f"{energy:.1f} ± {error:.1f}")
        figures.append((energy, error))
    energies, errors = np.transpose(figures)
    row(
        "Target",
        f"4x: {verdict(slowdown <= 4)}",
        f"50: {verdict(transitions >= 50 * nanoseconds)}",
        f"Within two errors: {verdict(np.ptp(energies) <= 2 * np.hypot(*errors))}",
    )

    heading("Error of the exported cv1", "Stated for the map's frames", "Stated for blends", "On the biased run")
    misses = columns_of(learnt / "COLVAR")["cv1"] - result.project(learnt / "md.xtc", top=TOP).cv[:, 0]
    blends = re.search(r"blends of two frames it is (\S+) for cv1", str(export))[1]
    row(f"{export.errors['cv1']:.2f}", blends, f"{np.sqrt(np.mean(misses**2)) / result.cv[:, 0].std():.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(float(sys.argv[1]) if sys.argv[1:] else 5, Path(folder))
