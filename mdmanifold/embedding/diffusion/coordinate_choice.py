"""Telling which eigenvectors are worth returning: not repeats of earlier ones, nor marks of a few outliers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mdmanifold.embedding.diffusion.walk import Walk
from mdmanifold.embedding.outliers import are_few

_PERSISTENCE_LAG = 5
_NEIGHBOURS = 8
_RESOLUTION = 0.03  # in standard deviations; finer detail of a coordinate is of no use to a reader of the map
_REPEAT = 0.45  # of a vector's standard deviation, left over after predicting it
_OVERTONE = 1.9  # a harmonic decays at least about twice as fast as its fundamental
_EQUAL, _DISTINCT = 0.1, 0.25  # gaps between the logarithms of two rates of decay; other landmarks move one by 0.05
_LEAST_GAIN = 0.05  # of the positions' spread; a smaller covariance is no reason to leave an eigenvector


class Choice(NamedTuple):
    columns: list[int]
    """Of the walk's vectors: those whose places the coordinates take."""
    mixtures: np.ndarray
    """Orthonormal (vectors, vectors) weights. Those columns of it make the coordinates."""

    @property
    def used(self) -> np.ndarray:
        """Whether each of the walk's vectors has a part in the coordinates."""
        return np.asarray(self.mixtures[:, self.columns].any(axis=1))


def without_repeats(walk: Walk, usable: np.ndarray, count: int, positions: np.ndarray) -> Choice:
    """The first usable vectors, at most `count`, that are not functions of those before them.

    After Dsilva and others: each point's value is predicted from its neighbours in the coordinates already kept.
    Vectors with close eigenvalues mix, so that one predicts the other without being its fundamental. Both are kept.

    How vectors with nearly equal eigenvalues mix, the choice of landmarks decides. So of them that mixture is taken
    whose unpredicted part covaries most with the (points, dimensions) `positions`, a linear picture of the distances.
    """
    rng, visited = np.random.default_rng(0), walk.stationary > 0
    vectors, stationary = walk.vectors[visited], walk.stationary[visited]
    centred = (positions[visited] - stationary @ positions[visited]).T
    pulls = centred * stationary / (np.sqrt((centred**2 @ stationary).sum()) or 1)
    kept, mixtures, unpredicted = list[int](), np.eye(len(usable)), vectors
    for column in np.flatnonzero(usable).tolist():
        values = walk.values @ mixtures**2
        left_over = np.sqrt(stationary @ (unpredicted @ mixtures[:, column]) ** 2)
        if kept and left_over < _REPEAT and values[column] <= values[kept[0]] ** _OVERTONE:
            continue
        shares = usable * _equality(values, values[column])
        shares[kept] = 0
        mixtures = mixtures @ _turn_to_best(pulls @ unpredicted @ mixtures * shares, column)
        kept.append(column)
        if len(kept) == count:
            break
        if len(vectors) > 4 * _NEIGHBOURS:
            points = vectors @ mixtures[:, kept] + rng.normal(0, _RESOLUTION, (len(vectors), len(kept)))
            near = KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]
            predicted = np.einsum("in,inc->ic", stationary[near], vectors[near]) / stationary[near].sum(axis=1)[:, None]
            unpredicted = vectors - predicted
    return Choice(kept, mixtures)


def _equality(values: np.ndarray, value: float) -> np.ndarray:
    """From 1 for eigenvalues as good as equal to `value`, falling evenly to 0, so that no small change tips a map."""
    logs = np.log(1e-9 - np.log(np.append(values, value).clip(1e-9, 1)))
    return np.interp(abs(logs[:-1] - logs[-1]), [_EQUAL, _DISTINCT], [1, 0])


def _turn_to_best(gains: np.ndarray, column: int) -> np.ndarray:
    """The least rotation that takes axis `column` to the unit vector v with the longest gains @ v, or nearly."""
    turn, among = np.eye(gains.shape[1]), np.flatnonzero(gains.any(axis=0))
    if len(among) < 2:
        return turn
    axis, best = turn[column], np.zeros(len(turn))
    best[among] = np.linalg.svd(np.vstack([gains, _LEAST_GAIN * axis])[:, among])[2][0]
    best *= np.copysign(1, best[column])
    return turn + 2 * np.outer(best, axis) - np.outer(best + axis, best + axis) / (1 + best[column])


def localised(vectors: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per column: whether it is large only on rare frames, and whether those are too few to be a state."""
    centred = vectors - np.average(vectors, axis=0, weights=counts)
    squares = centred**2
    frames = np.maximum(counts @ squares, 1e-30) ** 2 / np.maximum(counts @ squares**2, 1e-70)  # total / kurtosis
    rare = frames < counts.sum() / 100
    return rare, rare & are_few(frames - 0.5)


def transient(
    vectors: np.ndarray,
    counts: np.ndarray,
    rare: np.ndarray,
    values_after: Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """Per column: whether it is `rare`, and its frames do not persist in time.

    `values_after(points, lag)` gives those of the points that have a frame `lag` later, and the vectors' values there.
    """
    centred = vectors - (mean := np.average(vectors, axis=0, weights=counts))
    power = counts @ centred**2

    def correlation(points: np.ndarray, lag: int) -> np.ndarray:
        agreement, norm = np.zeros(len(power)), np.full(len(power), 1e-30)
        for present, later in values_after(points, -lag), values_after(points, lag):
            agreement += counts[present] @ (centred[present] * (later - mean))
            norm += counts[present] @ centred[present] ** 2
        return agreement / norm

    # Each point costs a row of distances, and those that hold less than this make up under 2% of any rare vector.
    carriers = np.flatnonzero((counts[:, None] * centred[:, rare] ** 2 > power[rare] / 50 / len(counts)).any(axis=1))
    if (fleeting := rare & (correlation(carriers, _PERSISTENCE_LAG) < 0.4)).any():
        fleeting &= (correlation(np.arange(len(counts)), 1)[~rare] > 0.12).any()  # unordered, no state could persist
    return fleeting
