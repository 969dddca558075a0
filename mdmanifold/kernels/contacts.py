"""The closest approach of a ligand to each residue of a receptor, across any periodic box."""

import numpy as np

from mdmanifold.kernels.jit import inlined, kernel
from mdmanifold.kernels.periodic import nearest_point


@inlined
def _sphere(frame: np.ndarray, atoms: np.ndarray, start: int, stop: int) -> tuple:
    """The centre and radius of a sphere that holds `atoms[start:stop]`."""
    x = y = z = square = np.float32(0)
    for place in range(start, stop):
        atom = np.uint64(atoms[place])
        x, y, z = x + frame[atom, 0], y + frame[atom, 1], z + frame[atom, 2]
    share = np.float32(1 / (stop - start))
    x, y, z = x * share, y * share, z * share
    for place in range(start, stop):
        atom = np.uint64(atoms[place])
        square = max(square, (frame[atom, 0] - x) ** 2 + (frame[atom, 1] - y) ** 2 + (frame[atom, 2] - z) ** 2)
    return np.float64(x), np.float64(y), np.float64(z), np.sqrt(np.float64(square))


@kernel
def closest_approaches(
    xyz: np.ndarray,
    cells: np.ndarray,
    receptor: np.ndarray,
    residue_starts: np.ndarray,
    ligand: np.ndarray,
    molecule_starts: np.ndarray,
    parts: np.ndarray,
    reach: float,
    out: np.ndarray,
) -> None:
    """Fill `out` (frames, residues, parts) with the least distance between their atoms, or `reach` if that is less.

    The atoms `receptor` are cut into residues at `residue_starts`, and the atoms `ligand` into molecules at
    `molecule_starts`; both end with the number of atoms. `parts` is per ligand atom.
    """
    spheres = np.empty((len(molecule_starts) - 1, 4))
    for index in range(len(xyz)):
        frame, cell, row = xyz[index], cells[index], out[index]
        # Up to this squared distance, no other image of a pair can be in reach.
        certain = max(cell[6, 0] - reach, 0) ** 2 if cell[6, 1] > 0 else np.inf
        for molecule in range(len(spheres)):
            sphere = _sphere(frame, ligand, molecule_starts[molecule], molecule_starts[molecule + 1])
            for axis in range(4):
                spheres[molecule, axis] = sphere[axis]
        for residue in range(len(row)):
            first, last = residue_starts[residue], residue_starts[residue + 1]
            x, y, z, radius = _sphere(frame, receptor, first, last)
            for part in range(row.shape[1]):
                row[residue, part] = reach * reach
            for molecule in range(len(spheres)):
                gap = spheres[molecule, 0] - x, spheres[molecule, 1] - y, spheres[molecule, 2] - z
                p, q, r, square = nearest_point(cell, gap[0], gap[1], gap[2])
                within = reach + radius + spheres[molecule, 3]
                if square > within * within:
                    continue
                for place in range(molecule_starts[molecule], molecule_starts[molecule + 1]):
                    own = np.uint64(ligand[place])
                    u, v, w = frame[own, 0] - p, frame[own, 1] - q, frame[own, 2] - r
                    least = np.float64(row[residue, parts[place]])
                    for other in range(first, last):
                        atom = np.uint64(receptor[other])
                        a, b, c = u - frame[atom, 0], v - frame[atom, 1], w - frame[atom, 2]
                        pair = a * a + b * b + c * c
                        if pair > certain:
                            pair = nearest_point(cell, a, b, c)[3]
                        least = min(least, pair)
                    row[residue, parts[place]] = least
            for part in range(row.shape[1]):
                row[residue, part] = np.sqrt(row[residue, part])
