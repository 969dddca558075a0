"""All-pairs RMSD beside mdtraj, and beside NumPy's matrix product as the limit of the hardware."""

import mdtraj
import numpy as np
from timing import best_time, chain_topology, heading, protein_frames, row, verdict

import mdmanifold as mm
from mdmanifold.kernels.simd import LANES

TARGETS = {10: 25, 62: 18, 214: 13, 1656: 10}  # times mdtraj with AVX-512; half without


def mdtraj_rate(xyz):
    """Pairs a second of md.rmsd, row by row, precentred, on all cores, at the best of several batch sizes."""
    rates, rows = [], 100 if xyz.shape[1] < 1000 else 30
    for size in 512, 2048, 8192:
        frames = mdtraj.Trajectory(xyz[:size].copy(), chain_topology(xyz.shape[1])).center_coordinates()
        seconds = best_time(lambda f=frames: [mdtraj.rmsd(f, f, i, precentered=True) for i in range(rows)], 3)
        rates.append(rows * len(frames) / seconds)
    return max(rates)


def main():
    square = np.random.default_rng(0).random((4096, 4096), np.float32)
    other = square.copy()
    peak = 2 * 4096**3 / best_time(lambda: square @ other, 3)
    columns = "Atoms", "M pairs/s", "mdtraj", "Ratio", "Target", "Share of the matrix product's FLOP rate"
    heading(f"rmsd_matrix(a, b), {LANES} lanes; float32 matrix product at {peak / 1e9:.0f} GFLOP/s", *columns)
    for n_atoms, target in TARGETS.items():
        n = 8192 if n_atoms < 200 else 4096
        first, second = protein_frames(n, n_atoms), protein_frames(n, n_atoms, start=n)
        ours, theirs = n * n / best_time(lambda a=first, b=second: mm.rmsd_matrix(a, b), 3), mdtraj_rate(first)
        target, share = target if LANES == 16 else target / 2, 18 * n_atoms * ours / peak
        limit = f"{share:.0%}" + f" (80%: {verdict(share >= 0.8)})" * (n_atoms >= 214 and LANES == 16)
        ratio = ours / theirs
        row(
            n_atoms,
            f"{ours / 1e6:.3g}",
            f"{theirs / 1e6:.3g}",
            f"{ratio:.1f}",
            f"{target:g}: {verdict(ratio >= target)}",
            limit,
        )


if __name__ == "__main__":
    main()
