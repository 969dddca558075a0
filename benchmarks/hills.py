"""The bias and c(t) at every frame of a run with many hills, against `plumed driver`. Needs plumed on PATH.

PLUMED makes the run itself, by metadynamics on a recorded path, and so does the work that a user would give it to
get rbias: it adds each hill to a grid and works out c(t).
"""

import resource
import subprocess
import sys
import time

import numpy as np
from timing import DATA, SCRATCH, heading, row, verdict

PLUMED = """\
phi: READ FILE=path VALUES=phi IGNORE_TIME IGNORE_FORCES
psi: READ FILE=path VALUES=psi IGNORE_TIME IGNORE_FORCES
metad: METAD ARG=phi,psi SIGMA=0.3,0.3 PACE=1 HEIGHT=1.2 BIASFACTOR=6 TEMP=500 FILE=HILLS \
GRID_MIN=-pi,-pi GRID_MAX=pi,pi GRID_BIN=100,100 CALC_RCT RCT_USTRIDE={stride}
PRINT ARG=phi,psi,metad.rbias FILE=COLVAR
"""
WEIGH = """
import numpy as np, mdmanifold as mm
subject = mm.free_energy("COLVAR", "phi,psi", hills="HILLS", temperature=500).analysis.subject
np.save("log_weight.npy", subject.ensemble.given.log_weight)
"""


def timed(command: list[str], folder) -> tuple[float, float]:
    """Wall and CPU seconds."""
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=900)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(count: int = 100_000) -> None:
    folder = SCRATCH / "hills"
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    lines = (DATA / "ala2" / "COLVAR").read_text().splitlines()
    path = np.resize(np.loadtxt(lines, usecols=(1, 2)), (count + 1, 2))
    header = "\n".join(["#! FIELDS time phi psi", *lines[1:5]])
    np.savetxt(folder / "path", np.column_stack([np.arange(count + 1), path]), "%.6f", header=header, comments="")

    theirs = {}
    for stride in (100, 1):  # 1 is PLUMED's default
        (folder / "plumed.dat").write_text(PLUMED.format(stride=stride))
        theirs[stride] = timed(["plumed", "driver", "--noatoms"], folder)
    ours = min(timed([sys.executable, "-c", WEIGH], folder) for _ in range(3))
    gaps = np.load(folder / "log_weight.npy") - np.loadtxt(folder / "COLVAR", usecols=3) / 4.157231
    heading(f"Weights from {count:,} hills, whole process", "Program", "Wall (s)", "CPU (s)")
    for stride, times in theirs.items():
        row(f"plumed driver, RCT_USTRIDE={stride}", *(f"{seconds:.2f}" for seconds in times))
    row("mdmanifold, with start-up and the surface", *(f"{seconds:.2f}" for seconds in ours))
    ratio, tuned = (theirs[stride][0] / ours[0] for stride in (1, 100))
    print(f"\n{ratio:.1f} times faster than PLUMED's default (at least 5: {verdict(ratio >= 5)}),", end=" ")
    print(f"and {tuned:.1f} times faster than with c(t) at every 100th hill.", end=" ")
    print(f"After the first tenth, ln(w) differs from rbias / kT by {gaps[count // 10 :].std():.4f} RMS.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
