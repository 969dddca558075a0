"""Telling which eigenvectors are worth returning: not repeats of earlier ones, nor marks of a few outliers."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from mdmanifold.embedding.diffusion.walk import Walk
from mdmanifold.embedding.outliers import are_few

_PERSISTENCE_LAG = 5
_NEIGHBOURS = 8
_RESOLUTION = 0.03  # in standard deviations; finer detail of a coordinate is of no use to a reader of the map
_REPEAT = 0.45  # of a vector's standard deviation, left over after predicting it
_OVERTONE = 1.9  # a harmonic decays at least about twice as fast as its fundamental


def without_repeats(walk: Walk, usable: np.ndarray, count: int) -> list[int]:
    """The first usable columns, at most `count`, that are not functions of those before them.

    After Dsilva and others: each point's value is predicted from its neighbours in the coordinates already kept.
    Vectors with close eigenvalues mix, so that one predicts the other without being its fundamental. Both are kept.
    """
    rng, visited = np.random.default_rng(0), walk.stationary > 0
    vectors, stationary = walk.vectors[visited], walk.stationary[visited]
    kept: list[int] = []
    left_over = np.ones(vectors.shape[1])
    for column in np.flatnonzero(usable).tolist():
        if left_over[column] < _REPEAT and walk.values[column] <= walk.values[kept[0]] ** _OVERTONE:
            continue
        kept.append(column)
        if len(kept) == count:
            break
        if len(vectors) > 4 * _NEIGHBOURS:
            points = vectors[:, kept] + rng.normal(0, _RESOLUTION, (len(vectors), len(kept)))
            near = KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]
            predicted = np.einsum("in,inc->ic", stationary[near], vectors[near]) / stationary[near].sum(axis=1)[:, None]
            left_over = np.sqrt(stationary @ (vectors - predicted) ** 2)
    return kept


def marks_outliers(
    vectors: np.ndarray, counts: np.ndarray, values_after: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, np.ndarray]:
    """Per column: whether it is large only on very few frames, and whether on rare ones that do not persist in time.

    `values_after(points, lag)` gives those of the points that have a frame `lag` later, and the vectors' values there.
    """
    centred = vectors - (mean := np.average(vectors, axis=0, weights=counts))
    power = np.maximum(counts @ centred**2, 1e-30)
    frames = power**2 / np.maximum(counts @ centred**4, 1e-70)  # how many carry the vector: their total / kurtosis
    rare, few = frames < counts.sum() / 100, are_few(frames - 0.5)

    def correlation(points: np.ndarray, lag: int) -> np.ndarray:
        agreement, norm = np.zeros(len(power)), np.full(len(power), 1e-30)
        for present, later in values_after(points, -lag), values_after(points, lag):
            agreement += counts[present] @ (centred[present] * (later - mean))
            norm += counts[present] @ centred[present] ** 2
        return agreement / norm

    # Each point costs a row of distances, and those that hold less than this make up under 2% of any rare vector.
    carriers = np.flatnonzero((counts[:, None] * centred[:, rare] ** 2 > power[rare] / 50 / len(counts)).any(axis=1))
    if (rare & ~few).any() and (transient := rare & (correlation(carriers, _PERSISTENCE_LAG) < 0.4)).any():
        in_time_order = (correlation(np.arange(len(counts)), 1)[~rare] > 0.12).any()  # else no state could persist
        return rare & few, transient & in_time_order
    return rare & few, np.zeros_like(rare)
