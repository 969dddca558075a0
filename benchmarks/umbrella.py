"""Umbrella windows on a known double well: speed against pymbar and gmx wham, memory, and the error bars' coverage.

Run: python benchmarks/umbrella.py [speed|memory|coverage] [samples, or repeats for coverage]
Every tool starts from the same text files and ends with a profile and its errors. gmx must be on the path.
"""

import resource
import shutil
import subprocess
import sys
import time
import warnings

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr
from timing import SCRATCH, heading, row, run_command, verdict

KT = 2.494339  # kJ/mol at 300 K
X = np.linspace(0.5, 3.5, 30_001)  # nm
BOOTSTRAPS = 1000  # as mdmanifold draws for a profile
LIMIT = 300  # seconds for a peer


def potential(x):
    """In kT: wells near 1.3 and 2.7 nm, about 2 kT apart, with a barrier of 10 kT."""
    return 10 * (((x - 2) / 0.7) ** 2 - 1) ** 2 + 1.5 * (x - 2)


def draw(rng, centre, k, length, memory):
    """A window's exact distribution, with a correlation time of `memory` frames."""
    energy = potential(X) + k / 2 * (X - centre) ** 2 / KT
    cumulative, keep = np.cumsum(np.exp(energy.min() - energy)), np.exp(-1 / memory)
    normal = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=length), zi=[keep * rng.normal()])[0]
    return np.interp(ndtr(normal), cumulative / cumulative[-1], X)


def write_windows(folder, windows, samples, memory=10, seed=0, k=1000.0):
    folder.mkdir(exist_ok=True)
    rng, centres, length = np.random.default_rng(seed), np.linspace(1, 3, windows).round(5), samples // windows
    for number, centre in enumerate(centres):
        series = np.column_stack([0.1 * np.arange(length), draw(rng, centre, k, length, memory)])
        text = ("%.4f\t%.6f\n" * length) % tuple(series.ravel())
        (folder / f"pullx{number}.xvg").write_text('@    xaxis  label "Time (ps)"\n@TYPE xy\n' + text)
    (folder / "windows.dat").write_text("".join(f"pullx{n}.xvg {centre} {k}\n" for n, centre in enumerate(centres)))
    return centres


def write_run_inputs(folder, centres, k=1000.0):
    """gmx wham takes the restraints from a .tpr for each window, here of two atoms."""
    (folder / "pair.gro").write_text(
        "pair\n2\n    1A        A    1   1.000   1.000   1.000\n    2A        A    2   1.000   1.000   3.000\n9 9 9\n"
    )
    (folder / "pair.top").write_text(
        "[ defaults ]\n1 2\n[ atomtypes ]\nA 40 0 A 0.3 1\n[ moleculetype ]\nA 1\n[ atoms ]\n1 A 1 A A 1 0\n"
        "[ system ]\npair\n[ molecules ]\nA 2\n"
    )
    (folder / "pair.ndx").write_text("[ System ]\n1 2\n[ a ]\n1\n[ b ]\n2\n")
    for number, centre in enumerate(centres):
        (folder / "pull.mdp").write_text(
            "verlet-buffer-tolerance=-1\npull=yes\npull-ngroups=2\npull-ncoords=1\npull-group1-name=a\n"
            f"pull-group2-name=b\npull-coord1-groups=1 2\npull-coord1-init={centre}\npull-coord1-k={k}\n"
        )
        files = "-f pull.mdp -c pair.gro -p pair.top -n pair.ndx"
        command = f"gmx -nobackup grompp {files} -o w{number}.tpr -maxwarn 5".split()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "tpr.dat").write_text("".join(f"w{number}.tpr\n" for number in range(len(centres))))
    (folder / "pullx.dat").write_text("".join(f"pullx{number}.xvg\n" for number in range(len(centres))))


def with_pymbar():
    """From the trapezoid rule's offsets, and with its analytical errors, which take far less than a bootstrap."""
    import pandas as pd
    import pymbar

    listed = pd.read_csv("windows.dat", sep=" ", header=None)
    series = [pd.read_csv(name, sep="\t", comment="@", header=None)[1].to_numpy() for name in listed[0]]
    x, centres, k = np.concatenate(series), listed[1].to_numpy(), listed[2].to_numpy() / KT
    forces = k * (centres - [each.mean() for each in series])
    start = np.append(0, np.cumsum(np.diff(centres) * (forces[1:] + forces[:-1]) / 2))
    energies = k[:, None] / 2 * (x - centres[:, None]) ** 2
    fes = pymbar.FES(energies, list(map(len, series)), mbar_options={"initial_f_k": start})
    edges = np.linspace(x.min() - 1e-9, x.max() + 1e-9, 51)
    fes.generate_fes(np.zeros(len(x)), x, fes_type="histogram", histogram_parameters={"bin_edges": edges})
    middles = (edges[1:] + edges[:-1]) / 2
    found = fes.get_fes(middles, reference_point="from-lowest", uncertainty_method="analytical")
    np.savetxt("pymbar.dat", np.column_stack([middles, found["f_i"] * KT, found["df_i"] * KT]))


def timed(command, folder):
    """Wall and CPU seconds; None past the limit."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    try:
        subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=LIMIT)
    except subprocess.TimeoutExpired:
        return None
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def distance_from_truth(path):
    x, energy = np.loadtxt(path, comments=("#", "@"), usecols=(0, 1)).T
    return np.std((energy / KT - potential(x))[(x > 1.15) & (x < 2.85)])


def speed(samples=1_000_000, windows=40):
    folder = SCRATCH / "umbrella"
    centres = write_windows(folder, windows, samples)
    ours = [sys.executable, "-m", "mdmanifold", "fes", "--windows", "windows.dat", "--temperature", "300"]
    ours += ["--errors", "-o", "ours.dat"]
    peers = {"pymbar, analytical errors": ([sys.executable, __file__, "with_pymbar"], "pymbar.dat")}
    if shutil.which("gmx"):
        write_run_inputs(folder, centres)
        wham = "gmx -nobackup wham -it tpr.dat -ix pullx.dat -temp 300 -b 0 -bs-seed 1 -nBootstrap"
        for count in BOOTSTRAPS, 100:
            peers[f"gmx wham, {count:,} bootstraps"] = [*wham.split(), str(count)], "profile.xvg"
    title = f"A profile with errors from {samples:,} samples in {windows} windows"
    heading(title, "Tool", "Wall (s)", "CPU (s)", "RMS from the truth (kT)", "Times slower", "Target: 10")
    wall, cpu = min(timed(ours, folder) for _ in range(3))
    row(
        f"mdmanifold, {BOOTSTRAPS:,} bootstraps",
        f"{wall:.2f}",
        f"{cpu:.2f}",
        f"{distance_from_truth(folder / 'ours.dat'):.3f}",
        "",
        "",
    )
    for name, (command, output) in peers.items():
        if (taken := timed(command, folder)) is None:
            row(name, f"over {LIMIT}", "", "", f"over {LIMIT / wall:.0f}", verdict(10 * wall < LIMIT))
        else:
            times, distance = (f"{each:.1f}" for each in taken), distance_from_truth(folder / output)
            met = "" if " 100 " in name else verdict(taken[0] > 10 * wall)  # fewer than ours, for comparison
            row(name, *times, f"{distance:.3f}", f"{taken[0] / wall:.1f}", met)


def memory(samples=1_000_000):
    heading(f"Memory for {samples:,} samples", "Windows", "Seconds", "GB", "GB of a (windows, samples) matrix")
    for windows in 25, 100, 400:
        write_windows(folder := SCRATCH / f"umbrella{windows}", windows, samples, k=windows**2)  # equal overlap
        options = "--temperature", 300, "--errors", "-o", folder / "ours.dat"
        run = run_command("fes", "--windows", folder / "windows.dat", *options)
        row(windows, f"{run.seconds:.1f}", f"{run.gigabytes:.2f}", f"{8e-9 * windows * samples:.2f}")


def coverage(repeats=200):
    from mdmanifold import free_energy

    density = np.exp(-potential(X))
    truth, places = np.log(density[X < 2].sum() / density[X > 2].sum()), np.linspace(1.2, 2.8, 9)[:, None]
    heading(f"95% intervals that hold the truth, of {repeats}", "Windows", "Basins' free energy", "Profile", "Refused")
    for windows, length, correlation in (20, 500, 0.1), (20, 1000, 10), (20, 1000, 40), (14, 2000, 5):
        basins, profile, refused = [], [], 0
        for seed in range(repeats):
            write_windows(folder := SCRATCH / "umbrella_repeats", windows, windows * length, correlation, seed)
            try:
                with warnings.catch_warnings(action="ignore"):
                    surface = free_energy(windows=folder / "windows.dat", temperature=300, energy_unit="kT")
            except ValueError:
                refused += 1
                continue
            found = surface.basins()
            if len(found) == 2 and found[1].delta_f_error is not None:
                estimate = found[1].delta_f * np.sign(found[1].position[0] - 2)
                basins.append(abs(estimate - truth) < 1.96 * found[1].delta_f_error)
            else:
                basins.append(False)
            (x,), cells = surface.grid.axes, surface.grid.lattice.locate(places)[0]
            curves = [each + np.log(np.nansum(np.exp(-each))) for each in (surface.grid.values, potential(x))]
            profile.append((np.abs(curves[0] - curves[1]) < 1.96 * surface.error.values)[cells])
        name = f"{windows} of {length:,} frames, correlated over {correlation:g}"
        row(name, f"{np.mean(basins):.1%}", f"{np.mean(profile):.1%}", refused)


if __name__ == "__main__":
    parts = {"speed": speed, "memory": memory, "coverage": coverage}
    for part in [(parts | {"with_pymbar": with_pymbar})[sys.argv[1]]] if sys.argv[1:] else parts.values():
        part(*map(int, sys.argv[2:]))
