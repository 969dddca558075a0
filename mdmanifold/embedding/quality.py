"""How far a map can be trusted. Every measure works on a sample, so its cost does not grow with the input."""

import copy

import numpy as np
from scipy.spatial.distance import cdist

from mdmanifold.distances.block import Block
from mdmanifold.distances.landmarks import DEFAULT_COUNT, Landmarks
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.estimator import Embedding, Placement
from mdmanifold.embedding.kinetic.kinetic_map import KineticMap
from mdmanifold.embedding.landmark_embedding import LandmarkEmbedding
from mdmanifold.parallel import single_threaded_blas
from mdmanifold.record import Tree
from mdmanifold.sampling import stratified_sample

_SAMPLE = 1000
_NEIGHBOURS = 10
_SHEPARD_PAIRS = 4000
_HELD_OUT = 256
_TIME_ORIGINS = 20_000


class TrueDistances:
    """True distances within a sample of the rows, against which any map of them is scored."""

    def __init__(self, rows: Rows, metric: Metric) -> None:
        self.index = stratified_sample(len(rows), _SAMPLE, np.random.default_rng(0))
        data = rows[self.index]
        self.distances = metric.targets(data, self.index).square(data)
        self.k = min(_NEIGHBOURS, (len(self.index) - 1) // 2)

    def scores(self, cv: np.ndarray) -> Tree:
        """Trustworthiness and continuity (Venna and Kaski), the intrinsic dimension, and a Shepard diagram's pairs."""
        n, lengths = len(self.index), cdist(cv[self.index], cv[self.index])
        rng = np.random.default_rng(0)
        i = rng.integers(n, size=min(_SHEPARD_PAIRS, n * n))
        j = (i + rng.integers(1, n, len(i))) % n
        on_map, true = _to_others(lengths / (lengths.max() or 1)), _to_others(self.distances)
        return {
            "trustworthiness": _kept_neighbours(on_map, true, self.k),
            "continuity": _kept_neighbours(true, on_map, self.k),
            "intrinsic_dimension": intrinsic_dimension(self.distances),
            "shepard": np.array([self.distances[i, j], lengths[i, j]], np.float32),
        }


def _to_others(distances: np.ndarray) -> Block:
    """A square matrix as a block in which no row is near itself."""
    return Block.of(distances).exclude(np.diag_indices(len(distances)))


def _kept_neighbours(choosing: Block, ranking: Block, k: int) -> float | None:
    """1 less the share, of the worst possible, by which the k nearest in one space rank beyond k in the other."""
    if k < 1:
        return None
    n, excess = len(choosing), ranking.ranks(choosing.nearest(k)[0]) + 1 - k
    return float(1 - np.maximum(excess, 0).sum() * 2 / (n * k * (2 * n - 3 * k - 1)))


def intrinsic_dimension(distances: np.ndarray) -> float | None:
    """Levina and Bickel's estimate from the ten nearest neighbours, with the rows' likelihoods pooled."""
    distinct = np.unique((distances == 0).argmax(axis=1))
    if len(distinct) < 3 * _NEIGHBOURS:
        return None
    near = _to_others(distances[distinct].take(distinct, axis=1)).nearest(_NEIGHBOURS)[1].clip(1e-30)
    growth = np.log(near[:, -1:] / near[:, :-1]).mean()
    return float(1 / growth) if growth > 0 else None


def correlation_rows(cv: np.ndarray, rows: Rows) -> list[float | None]:
    """Per coordinate, the lag in rows at which its autocorrelation falls to 1/e; None beyond half the longest run."""
    origins = stratified_sample(len(cv), _TIME_ORIGINS, np.random.default_rng(0))
    mean, longest = cv[origins].mean(axis=0), max(run.stop - run.start for run in rows.runs)
    found: list[float | None] = [None] * cv.shape[1]
    lag_before, before = 0, np.ones(cv.shape[1])
    for lag in np.unique(np.geomspace(1, max(longest // 2, 1), 60).astype(int)).tolist():
        later = rows.later(origins, lag)
        early, late = cv[origins[later >= 0]] - mean, cv[later[later >= 0]] - mean
        now = 2 * (early * late).sum(axis=0) / np.maximum((early**2 + late**2).sum(axis=0), 1e-300)
        for column in np.flatnonzero(now < np.exp(-1)):
            if found[column] is None:
                share = (np.log(before[column]) + 1) / np.log(before[column] / max(now[column], 0.01))
                found[column] = float(lag_before + share * (lag - lag_before))
        if None not in found:
            break
        lag_before, before = lag, now
    return found


def landmark_error(embedding: LandmarkEmbedding, rows: Rows, cv: np.ndarray, weights: np.ndarray | None) -> list[float]:
    """Per coordinate: how far frames that were not landmarks move when they are made landmarks, in its own deviation.

    The second map is first laid on the first by least squares, since its axes may turn or swap.
    """
    rng, old = np.random.default_rng(1), embedding.landmark_index_
    new = np.setdiff1d(stratified_sample(len(rows), min(_HELD_OUT, len(old) // 4), rng), old)
    new_weights = np.ones(len(new)) if weights is None else weights[new]
    new, new_weights = new[new_weights > 0], new_weights[new_weights > 0]
    if not len(new):
        return []
    index, share = np.concatenate([old, new]), len(new) / len(old)
    data = rows[index]
    counts = np.concatenate([embedding.landmark_counts_, np.ones(len(new))])
    summed = np.concatenate([embedding.landmark_weights_, share * new_weights / new_weights.sum()])
    again = copy.copy(embedding)
    again.notes_ = []
    again.fit_landmarks(Landmarks(index, data, counts, summed, np.pad(embedding.landmark_radii_, (0, len(new)))), rows)
    design = np.column_stack([again.place(data).cv, np.ones(len(index))])
    root = np.sqrt(summed)[:, None]
    errors = design @ np.linalg.lstsq(root * design, root * cv[index])[0] - cv[index]
    variance = np.average((cv[index] - np.average(cv[index], 0, summed)) ** 2, 0, summed)
    return np.sqrt(np.average(errors[len(old) :] ** 2, 0, new_weights) / np.maximum(variance, 1e-300)).tolist()


def frame_quality(placement: Placement, rows: Rows) -> Tree:
    """What can be said of frames that are only placed on a map."""
    correlations = correlation_rows(placement.cv, rows)
    return {"misfit": placement.misfit, "outside": placement.outside, "correlation_rows": correlations}


def assess(
    embedding: Embedding, placement: Placement, rows: Rows, weights: np.ndarray | None, referee: TrueDistances
) -> Tree:
    """The whole of `Record.quality`, for a map that has just been fitted."""
    with single_threaded_blas():
        quality = frame_quality(placement, rows) | referee.scores(placement.cv)
        fitted = embedding.to_tree()["state"]
        named = "stress", "eigenvalues", "spectrum", "chosen", "bandwidth", "bandwidth_curve", "sigmoid", "lag"
        quality |= {name: fitted[name] for name in named if fitted.get(name) is not None}
        if isinstance(embedding, KineticMap):
            quality |= {"landmarks": len(embedding.landmarks_), "landmark_error": embedding.landmark_error_}
        if isinstance(embedding, LandmarkEmbedding) and not embedding.exact_:
            quality["landmarks"] = len(embedding.landmark_index_)
            if quality["landmarks"] <= 2 * DEFAULT_COUNT:
                quality["landmark_error"] = landmark_error(embedding, rows, placement.cv, weights)
    if "spectrum" in quality:
        spectrum, last = quality["spectrum"], quality.get("chosen", np.arange(embedding.n_components)).max(initial=-1)
        quality["gap"] = float(spectrum[last] - spectrum[last + 1]) if 0 < last + 1 < len(spectrum) else None
    return quality
