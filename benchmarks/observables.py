"""RMSD with Rg from an XTC file, beside mdtraj. Run: python benchmarks/observables.py [FRAMES]"""

import sys
import time

import mdtraj as md
import numpy as np
from timing import heading, protein_files, row, verdict

import mdmanifold as mm


def ours(path, top):
    return mm.free_energy(path, "rmsd,rg", top=top, reference=top).analysis.subject.ensemble.points


def theirs(path, top):
    """In chunks that stay in the cache, which is quicker than loading the file whole."""
    reference, chunks = md.load(top), md.iterload(str(path), 2000, top=str(top))
    return np.vstack([np.column_stack([md.rmsd(chunk, reference), md.compute_rg(chunk)]) for chunk in chunks])


def timed(job, *arguments, repeats=2):
    """The result, and the best wall and CPU times."""
    times = []
    for _ in range(repeats):
        start = np.array([time.perf_counter(), time.process_time()])
        values = job(*arguments)
        times.append(np.array([time.perf_counter(), time.process_time()]) - start)
    return values, np.min(times, axis=0)


def main(n_frames=1_000_000):
    files = protein_files(n_frames)
    (own, own_times), (peer, peer_times) = timed(ours, *files, repeats=3), timed(theirs, *files)
    heading(f"RMSD with Rg, {n_frames:,} frames of 62 atoms", "Clock", "mdmanifold", "mdtraj", "Times faster", "Target")
    for clock, mine, other in zip(("Wall", "CPU"), own_times, peer_times, strict=True):
        target = f"3: {verdict(other / mine >= 3)}" if clock == "Wall" else ""
        row(clock, f"{mine:.2f} s", f"{other:.2f} s", f"{other / mine:.1f}", target)
    print(f"\nOurs includes the surface. Largest difference: {np.abs(own - peer).max():.1e} nm.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
