"""The first stage of the kinetic map: a lag, and a linear space in which distance is the kinetic distance."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.linalg import block_diag

from mdmanifold.distances.landmarks import representative_rows
from mdmanifold.distances.mapped import MappedRows, gather
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import ArrayRows, Rows
from mdmanifold.embedding.estimator import fixed_signs
from mdmanifold.embedding.kinetic.gaps import gap_stretch
from mdmanifold.embedding.kinetic.pairs import Pairs
from mdmanifold.embedding.kinetic.variational import RESOLVED, held_out, resolved
from mdmanifold.embedding.linear.moments import principal_axes
from mdmanifold.embedding.space.features import Features, LinearCoordinates
from mdmanifold.embedding.space.principal import DIMENSIONS, leading_axes, sample_of
from mdmanifold.errors import InputError
from mdmanifold.sampling import stratified_sample

MOST_SLOW = 10
_PAIRS, _TRIAL_PAIRS = 32_000, 12_000
_RIDGE = 50
_PER_KIND, _COLUMNS = 128, 400  # principal components that stand in for more distances or torsions; columns
_FRAMES_PER_COMPONENT = 20
_KEPT = 0.8  # of the slowest motion's correlation, which a longer lag must leave
_LAGS_IN_INPUT = 100


@dataclass(frozen=True)
class LinearStage:
    projection: LinearCoordinates
    """The resolved TICA coordinates, each times its squared eigenvalue; then principal components of the rest."""
    n_resolved: int
    lag: int
    points: np.ndarray
    """The projection of a sample of the rows."""
    weights: np.ndarray
    """Per point."""
    pairs: Pairs
    """Among the points."""
    longest: float
    """The greatest length of their features."""
    stretch: np.ndarray
    """From the projection to the space in which states are sought."""


def fit_linear_stage(
    rows: Rows,
    weights: np.ndarray,
    metric: Metric,
    standardize: bool,
    lag: int | None,
    dimensions: int,
) -> LinearStage:
    """It takes no seed, so that the lag and the space in which states are found depend on the frames alone."""
    rng = np.random.default_rng(0)
    features = Features.fit(sample_of(rows, np.flatnonzero(weights)), metric, standardize)
    if metric.name == "rmsd":
        starts, counts = representative_rows(rows, metric, _PAIRS, weights, rng)
    else:
        starts, counts = representative_rows(MappedRows(rows, features), Metric("euclidean"), _PAIRS, weights, rng)
    lengths = gather(MappedRows(rows, features.lengths), starts)
    if (far := features.outliers(lengths)).any():
        weights = weights.copy()
        weights[starts[far]] = 0
        starts, counts, lengths = starts[~far], counts[~far], lengths[~far]

    reduction = _reduction(features, sample_of(rows, starts), len(starts))
    reduced: Rows = MappedRows(rows, reduction)
    if len(rows) <= 2 * _PAIRS:
        reduced = ArrayRows(gather(reduced), rows.runs)
    lag = lag or _choose_lag(reduced, starts, counts, weights)
    pairs = Pairs.starting_at(rows, starts, counts, weights, lag)
    if not len(pairs):
        longest = max(run.stop - run.start for run in rows.runs)
        raise InputError(
            f"The lag of {lag:,} frames leaves no pairs of frames that carry weight: the longest run has {longest:,}. "
            + ("Lower it." if lag > 1 else "Use --method diffusion, which needs no time.")
        )
    index = np.union1d(pairs.early, pairs.late)
    values, pairs = gather(reduced, index), pairs.among(index)
    point_weights = np.bincount(np.append(pairs.early, pairs.late), np.tile(pairs.weights, 2))

    folds = pairs.folds(ArrayRows(values), np.asarray)
    correlations, slow, _ = resolved(folds, pairs.independent, MOST_SLOW, _RIDGE)
    covariance = reduce(add, folds).instant
    rest = leftover_axes(covariance, slow, max(dimensions, DIMENSIONS) - len(correlations))
    axes = np.hstack([slow * correlations**2, rest])
    points = values @ axes.astype(np.float32)
    signs = fixed_signs(points - np.average(points, 0, point_weights), point_weights)
    projection = LinearCoordinates(features, (axes * signs).T @ reduction.axes)
    points *= signs
    leading = principal_axes(covariance, 1e-6)[1][:, :DIMENSIONS].astype(np.float32)
    stretch = gap_stretch(points, len(correlations), values @ leading)
    return LinearStage(projection, len(correlations), lag, points, point_weights, pairs, float(lengths.max()), stretch)


def leftover_axes(covariance: np.ndarray, taken: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` principal components of what uncorrelated combinations `taken`, of variance 1, do not explain.

    The first has the deviation `RESOLVED`, well below that of a slow coordinate.
    """
    explained = covariance @ taken
    variances, axes = principal_axes(covariance - explained @ explained.T)
    axes = axes[:, : min(count, np.count_nonzero(variances > 1e-6 * np.trace(covariance)))]
    return (axes - taken @ (explained.T @ axes)) * RESOLVED / np.sqrt(variances[:1].sum() or 1)


def _reduction(features: Features, sample: np.ndarray, n_frames: int) -> LinearCoordinates:
    """Each kind of feature by itself, since the many small motions of torsions would crowd out those of distances."""
    values, distances = features(sample), slice(len(features.pairs))
    # Each distance counts by its changes in length, or the jitter of near neighbours would drown a slow loop.
    factors, lengths = np.ones(values.shape[1], np.float32), np.exp(features.centre[distances])
    variances = values[:, distances].var(axis=0)
    factors[distances] = lengths * np.sqrt(variances.sum() / (variances @ lengths**2 or 1))
    values *= factors
    limit = _COLUMNS if len(features.periods) else _PER_KIND
    count = min(limit, max(n_frames // _FRAMES_PER_COMPONENT, DIMENSIONS))
    parts = [leading_axes(values[:, block], count) for block in features.blocks]
    return LinearCoordinates(features, block_diag(*parts) * factors)


def _choose_lag(rows: Rows, starts: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> int:
    """The shortest power of two by which all but the slowest few motions have died away, on held-out pairs.

    It stays shorter where the slowest motion itself would fade, or where the runs are too short.
    """
    some = stratified_sample(len(starts), _TRIAL_PAIRS, np.random.default_rng(0))

    def trial(lag: int) -> tuple[int, np.ndarray]:
        pairs = Pairs.starting_at(rows, starts[some], counts[some], weights, lag)
        return len(pairs), held_out(pairs.folds(rows, np.asarray), MOST_SLOW, _RIDGE)

    lag, (all_pairs, first) = 1, trial(1)
    now = first
    while len(now) and now[-1] > RESOLVED and 2 * lag * _LAGS_IN_INPUT <= len(rows):
        n_pairs, now = trial(2 * lag)
        if n_pairs < all_pairs / 2 or not len(now) or now[0] < _KEPT * first[0]:
            break
        lag *= 2
    return lag
