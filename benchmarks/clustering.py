"""`mdmanifold cluster --cutoff` against `gmx cluster -method gromos`, and alone on many frames.

python benchmarks/clustering.py [FRAMES]     GROMACS takes some minutes for the default of 10,000
"""

import resource
import shutil
import subprocess
import sys
import time

import mdtraj
import numpy as np
from timing import SCRATCH, heading, protein_files, row, run_command, verdict

import mdmanifold as mm

CUTOFF = 0.3


def processor_time():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def gromacs(trajectory, top):
    """Its wall time, its processor time, and each frame's cluster."""
    start, used = time.perf_counter(), processor_time()
    command = f"gmx -nobackup cluster -method gromos -nopbc -cutoff {CUTOFF} -clid ids.xvg -cl centres.pdb".split()
    command += ["-f", trajectory, "-s", top]
    subprocess.run(command, input=b"0\n0\n", cwd=SCRATCH, capture_output=True, check=True, timeout=1500)
    labels = np.loadtxt(SCRATCH / "ids.xvg", comments=["#", "@"])[:, 1].astype(int) - 1
    return time.perf_counter() - start, processor_time() - used, labels


def steps_by_our_rule(labels, near):
    """How many of these clusters, taken in turn, are the free neighbours of a frame that has as many as any."""
    counts, valid = near.sum(axis=1), 0
    for label in range(labels.max() + 1):
        members = np.flatnonzero(labels == label)
        taken = near[members].sum(axis=0)
        valid += counts.max() == len(members) == taken.max()
        counts -= taken
    return valid


def against_gromacs(n_frames):
    trajectory, top = protein_files(n_frames)
    seconds, used, theirs = gromacs(trajectory, top)
    heading(f"{n_frames:,} frames of 62 atoms, cutoff {CUTOFF} nm", "command", "wall", "processor", "faster", "")
    row("gmx cluster", f"{seconds:.1f} s", f"{used:.1f} s", "", "")
    arguments = "cluster", trajectory, "--top", top, "--cutoff", CUTOFF
    run_command(*arguments)
    for name, more in ("mdmanifold cluster", []), ("with structures and figures", ["-o", "clusters"]):
        before = processor_time()
        own = run_command(*arguments, *more, repeats=3).seconds
        own_used = (processor_time() - before) / 3
        row(name, f"{own:.2f} s", f"{own_used:.2f} s", f"{seconds / own:.0f}x", f"50x: {verdict(seconds > 50 * own)}")
    ours = np.loadtxt(SCRATCH / "clusters" / "frames.csv", int, delimiter=",", skiprows=1)[:, 2] - 1
    same = next((n for n in range(ours.max() + 1) if not np.array_equal(ours == n, theirs == n)), ours.max() + 1)
    near = mm.rmsd_matrix(mdtraj.load(trajectory, top=top)) < CUTOFF
    print(f"\nClusters that are the same before a tie: {same}, with {np.mean(ours < same):.0%} of the frames.")
    for name, labels in ("GROMACS", theirs), ("mdmanifold", ours):
        valid, sizes = steps_by_our_rule(labels, near), np.bincount(labels)
        print(
            f"{name}: {valid:,} of {len(sizes):,} clusters follow the rule on our RMSDs. Sizes: {sizes[:12].tolist()}"
        )


def alone(n_frames):
    trajectory, top = protein_files(n_frames)
    heading(f"{n_frames:,} frames of 62 atoms", "options", "wall", "memory")
    for options in ("--cutoff", CUTOFF), ("--count", 10):
        run = run_command("cluster", trajectory, "--top", top, *options)
        row(" ".join(map(str, options)), f"{run.seconds:.1f} s", f"{run.gigabytes:.2f} GB")


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 10_000
    if shutil.which("gmx"):
        against_gromacs(size)
    else:
        print("gmx is not on the PATH, so there is no comparison.")
    alone(10 * size)
