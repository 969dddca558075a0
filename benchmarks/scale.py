"""Whole commands of the geometric maps, from process start to file and figure, each beside its peer.

    python scale.py [--release FOLDER] [--long] [--shrink N]

B is the time that md.rmsd needs for the job's distances alone, from its rate on a part of them.
"""

import argparse
import tempfile

import numpy as np
from kernels import mdtraj_rate
from timing import SCRATCH, heading, protein_files, protein_frames, row, run_command, run_process, verdict

import mdmanifold as mm
from mdmanifold.distances.landmarks import DEFAULT_COUNT
from mdmanifold.kernels.simd import LANES


def run(command, n_frames, *options, n_atoms=62, output="cv.h5", **more):
    path, top = protein_files(n_frames, n_atoms)
    return run_command(command, path, "--top", top, "-o", output, *options, **more)


def embed(n_frames, method, *options, **more):
    return run("embed", n_frames, "--method", method, *options, **more)


def beside_mdtraj(release, shrink):
    """Returns the seconds of the long diffusion map."""
    columns = "Job", "Seconds", "Peak GB", "B", "Times B's speed", "Release's seconds", "Times its speed", "Target"
    heading("Geometric maps beside mdtraj's distances alone", *columns)
    rates, seconds = {n_atoms: mdtraj_rate(protein_frames(8192, n_atoms)) for n_atoms in (62, 1600)}, []
    for method, n_frames, n_atoms, landmarks, target in (
        ("diffusion", 1_000_000 // shrink, 62, DEFAULT_COUNT, 15),
        ("sammon", 1_000_000 // shrink, 62, DEFAULT_COUNT, 15),
        ("diffusion", 30_000 // shrink, 1600, DEFAULT_COUNT, 15),
        ("sammon", 30_000 // shrink, 1600, DEFAULT_COUNT, 15),
        ("diffusion", 25_000 // shrink, 62, "all", 10),
    ):
        job, target = (n_frames, method, "--landmarks", landmarks), target if LANES == 16 else target / 2
        ours = embed(*job, n_atoms=n_atoms)
        peer = n_frames * (n_frames if landmarks == "all" else landmarks) / rates[n_atoms]
        met, goal, before = peer / ours.seconds >= target, f"{target:g}", ("", "")
        if release and n_atoms == 62:
            old = embed(*job, output="release.h5", environment=release).seconds
            met, goal = met or old / ours.seconds >= 1.4, f"{goal}, or 1.4 times the release"
            before = f"{old:.2f}", f"{old / ours.seconds:.2f}"
        name = f"{'Exact ' * (landmarks == 'all')}{method} map, {n_frames:,} frames of {n_atoms:,} atoms".capitalize()
        figures = f"{ours.seconds:.2f}", f"{ours.gigabytes:.2f}", f"{peer:.1f}", f"{peer / ours.seconds:.1f}"
        row(name, *figures, *before, f"{goal}: {verdict(met)}")
        seconds.append(ours.seconds)
    exact = mm.load(SCRATCH / "cv.h5").cv
    embed(25_000 // shrink, "diffusion")
    first, second = abs(np.corrcoef(exact.T, mm.load(SCRATCH / "cv.h5").cv.T).diagonal(2))
    print(f"\nThe landmark map agrees with the exact one to r = {first:.3f} and {second:.3f}.")
    return seconds[0]


def against(job, ours, basis, seconds, most):
    ratio = ours.seconds / seconds
    figures = f"{ours.seconds:.2f}", f"{ours.gigabytes:.2f}", basis, f"{seconds:.2f}", f"{ratio:.2f}"
    row(job, *figures, f"{most}: {verdict(ratio <= most)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--release", help="the absolute path of an earlier release's checkout, to time beside this one")
    parser.add_argument("--long", action="store_true", help="also map ten million frames, and time the first run")
    parser.add_argument("--shrink", type=int, default=1, help="divide the numbers of frames, to try the script")
    arguments = parser.parse_args()
    release, million = arguments.release and {"PYTHONPATH": arguments.release}, 1_000_000 // arguments.shrink

    for environment in [None, release] if release else [None]:  # compile
        embed(8000, "diffusion", "--landmarks", "all", environment=environment)
        run("compare", 8000, output="compare.png", environment=environment)
    long_map = beside_mdtraj(release, arguments.shrink)

    heading(
        "Other commands, 62 atoms", "Job", "Seconds", "Peak GB", "Beside", "Its seconds", "Times as long", "At most"
    )
    imports = run_process("-c", "import mdtraj, matplotlib.pyplot", repeats=3).seconds
    against("`embed`, 1,000 frames", run("embed", 1000, repeats=3), "Importing mdtraj and pyplot", imports, 2)
    slowest, together = embed(million, "sketchmap").seconds, run("compare", million, output="compare.png")
    against(f"`compare`, {million:,} frames", together, "Sketch-map, its slowest method", slowest, 2)
    if arguments.long:
        against(f"Diffusion map, {10 * million:,} frames", embed(10 * million, "diffusion"), "A tenth", long_map, 11)
        with tempfile.TemporaryDirectory() as empty:
            first = embed(8000, "diffusion", environment={"NUMBA_CACHE_DIR": empty})
        print(f"\nThe very first diffusion map, which compiles, takes {first.seconds:.1f} s.")


if __name__ == "__main__":
    main()
