"""Clusters by their number: weighted k-medoids."""

import numpy as np

from mdmanifold.distances.all_pairs import best_medoids
from mdmanifold.distances.landmarks import DEFAULT_COUNT, Landmarks, choose_landmarks
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Rows
from mdmanifold.errors import InputError
from mdmanifold.parallel import ordered_map
from mdmanifold.states.clusters.clustering import MOST_EXACT, Clustering, centres_of, members_of, positive
from mdmanifold.words import cited, counted

_FASTER_PAM = "Schubert and Rousseeuw, Inf. Syst. 101, 101804 (2021)."
_STARTS = 4
_LANDMARKS_PER_MEDOID = 3
_MOST_ROUNDS = 50  # each lowers the sum, so only rounding could keep them going


def by_count(rows: Rows, metric: Metric, weights: np.ndarray, count: int) -> Clustering:
    """`count` frames with a low sum of weight times distance to the nearest, over all frames.

    Swaps among landmarks find their places. Then each frame joins the nearest, and each moves to the centre of its
    cluster, until none moves; with very many frames, only once.
    """
    medoids, exact = _among_landmarks(rows, metric, weights, count), len(rows) <= MOST_EXACT
    weights, labels, changed = positive(weights), _nearest(rows, metric, medoids), np.arange(count)
    for _ in range(_MOST_ROUNDS if exact else 1):
        groups = members_of(labels)
        medoids[changed] = centres_of(rows, metric, [groups[label] for label in changed], weights, exact)
        before, labels = labels, _nearest(rows, metric, medoids)
        if not len(changed := np.union1d(before[before != labels], labels[before != labels])):
            break
    note = (
        f"Beyond {MOST_EXACT:,} frames, the medoids are chosen among landmarks. Every frame is still with its nearest, "
        "but another frame may lie slightly more central."
    )
    method = f"Frames were clustered around {counted(count, 'medoid')} {cited(_FASTER_PAM)}."
    return Clustering(labels, medoids, method, (note,) * (not exact))


def _among_landmarks(rows: Rows, metric: Metric, weights: np.ndarray, count: int) -> np.ndarray:
    size, usable = max(DEFAULT_COUNT, _LANDMARKS_PER_MEDOID * count), np.flatnonzero(weights)
    if len(usable) <= size:
        ones = np.ones(len(usable))
        points = Landmarks(usable, rows[usable], ones, weights[usable], 0 * ones)
    else:
        points = choose_landmarks(rows, metric, size, weights, np.random.default_rng(0))
    matrix, shares = metric.targets(points.data, points.index).square(points.data), points.shares
    found = ordered_map(lambda seed: best_medoids(matrix, shares, _start(matrix, shares, count, seed)), range(_STARTS))
    return points.index[min(found, key=lambda medoids: matrix[medoids].min(axis=0) @ shares)]


def _start(matrix: np.ndarray, shares: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each is drawn by its weight times its distance from those before."""
    rng, picks, gaps = np.random.default_rng(seed), list[int](), np.full(len(matrix), matrix.max() + 1.0)
    while len(picks) < count:
        if not gaps.any():
            raise InputError(f"--count is {count}, but only {len(picks):,} of the frames differ. Ask for fewer.")
        picks.append(rng.choice(len(gaps), p=shares * gaps / (shares @ gaps)))
        gaps = np.minimum(gaps, matrix[picks[-1]])
    return np.array(picks, np.intp)


def _nearest(rows: Rows, metric: Metric, medoids: np.ndarray) -> np.ndarray:
    parts = rows.map(metric.targets(rows[medoids], medoids).assign, rows.pieces(), label="Assigning frames")
    labels = np.concatenate([nearest for nearest, _ in parts])
    labels[medoids] = np.arange(len(medoids))
    return labels
