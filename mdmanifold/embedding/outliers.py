"""Outliers: frames too few to be a state (`are_few`) that lie far from all others (`are_far`).

They are placed on a map, but have no say in its axes. Each kind of map supplies its own measure of distance.
"""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # a surface needs no compiled kernels
    from mdmanifold.distances.block import Block

MOST_FRAMES = 5


def are_few(frames: np.ndarray, limit: float = np.inf) -> np.ndarray:
    """Whether groups of so many frames are no state. A small input sets a lower `limit`."""
    return frames <= min(MOST_FRAMES, limit)


def are_far(distances: np.ndarray, factor: float) -> np.ndarray:
    """Whether each distance is over `factor` times that which 95% stay within."""
    return distances > factor * np.quantile(distances, 0.95, method="lower")


def among_landmarks(distances: "Block", counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's spacing from its neighbours, and whether it is far from them and stands for few frames."""
    spacing = distances.map(lambda block: block.neighbourhood_radius(np.ones(len(counts)), MOST_FRAMES + 1))
    far = are_far(spacing, 4)
    far[far] = distances[far].neighbourhood_radius(counts, MOST_FRAMES + 1) > 0.25 * spacing[far]
    return spacing, far


def landmark_cutoffs(spacing: np.ndarray, outlier: np.ndarray) -> np.ndarray:
    """Per landmark, the distance beyond which a frame nearest to it is outside the map."""
    return np.where(outlier, -1, 2.5 * np.maximum(spacing, np.median(spacing)))


def on_linear_map(cv: np.ndarray, misfit: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Whether each frame is one of a few that lie far out along the axes, or far off them."""
    radius = np.linalg.norm(cv - np.median(cv, axis=0), axis=1)
    far = (are_far(misfit, 10) | are_far(radius, 10)) & (weights > 0)
    return far & are_few(far.sum(), len(cv) / 50) & (np.median(radius) > 0)


def inlier_range(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The range of a coordinate, less a few values so far away that they would squeeze all others into a corner."""
    low, high = float(values.min()), float(values.max())
    few, quarter = min(len(values) // 200, 2 * MOST_FRAMES - 1), (high - low) / 4
    if min(np.count_nonzero(values < low + quarter), np.count_nonzero(values > high - quarter)) <= few:
        inner_low, inner_high = np.partition(values, (few, -few - 1))[[few, -few - 1]]
        margin = (inner_high - inner_low) / 2
        near = (values >= inner_low - margin) & (values <= inner_high + margin)
        if margin > 0 and weights[~near].sum() < 0.01:
            return float(values[near].min()), float(values[near].max())
    return low, high
