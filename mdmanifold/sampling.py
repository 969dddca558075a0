"""Choosing a few of many points: evenly in their order, or evenly in space."""

from collections.abc import Callable

import numpy as np


def evenly_spaced(length: int, count: int) -> np.ndarray:
    """Up to `count` evenly spaced indices below `length`, with both ends."""
    return np.unique(np.linspace(0, length - 1, min(count, length)).round().astype(np.int64))


def stratified_sample(length: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """A random index from each of `count` equal stretches. Even spacing could resonate with a periodic motion."""
    edges = np.linspace(0, length, min(count, length) + 1).astype(np.int64)
    return rng.integers(edges[:-1], edges[1:])


def even_steps(points: np.ndarray) -> np.ndarray:
    """Per column that moves in even steps, as a count of contacts or a rounded number does: the step. Else 0."""
    sample = points[:: len(points) // 20_000 + 1]
    gaps = [np.diff(np.unique(values)) for values in sample.T]
    stepped = [5 <= len(gap) <= len(sample) / 4 and np.median(gap) < 1.5 * gap.min() for gap in gaps]
    return np.array([np.median(gap) if even else 0 for gap, even in zip(gaps, stepped, strict=True)], dtype=float)


def farthest_points(
    distances_from: Callable[[int], np.ndarray],
    gaps: np.ndarray,
    count: int,
    cutoff: float = 0,
    alternate: np.ndarray | None = None,
) -> np.ndarray:
    """Up to `count` points in turn, each the farthest from those before, until all lie within `cutoff` of one.

    `gaps` is each point's distance to any chosen earlier, or infinity. With `alternate`, an order of the points, every
    other pick is the next uncovered one in that order.
    """
    gaps, picks = gaps.copy(), list[int]()
    while len(picks) < count and gaps[pick := int(gaps.argmax())] > cutoff:
        if alternate is not None and len(picks) % 2 == 0:
            pick = int(alternate[(gaps[alternate] > cutoff).argmax()])
        picks.append(pick)
        np.minimum(gaps, distances_from(pick), out=gaps)
        gaps[pick] = 0
    return np.array(picks, np.intp)
