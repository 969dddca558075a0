"""Counts and 0/1 contacts put frames on a lattice, which has a valley between any two of its points."""

import numpy as np

from mdmanifold.sampling import stratified_sample

_SEARCHED = 4000  # frames
_SHARE, _FEWEST = 0.005, 8  # of the frames on one very point, which continuous features never give


def off_lattice(points: np.ndarray) -> np.ndarray:
    """`points`, blurred by half the lattice's spacing if they lie on one.

    No axis is blurred by more than it moves from frame to frame, so a contact that seldom changes still makes states.
    """
    rng = np.random.default_rng(0)
    rows = stratified_sample(len(points) - 1, _SEARCHED, rng)
    sample = points[rows].astype(float)
    _, firsts, counts = np.unique(sample.sum(axis=1).astype(np.float32), return_index=True, return_counts=True)
    if len(counts) < 2 or counts.max() < max(_SHARE * len(rows), _FEWEST):
        return points
    distances = np.linalg.norm(sample[firsts] - sample[firsts[counts.argmax()]], axis=1)
    apart = np.sort(distances[distances > 1e-4 * distances.max()])  # nearer ones differ by rounding
    spacing = apart[: points.shape[1]].max()
    steps = np.sqrt(np.mean((points[rows + 1] - sample) ** 2, axis=0) / 2)
    return points + (np.minimum(steps, spacing / 2) * rng.standard_normal(points.shape, np.float32)).astype(
        points.dtype
    )
