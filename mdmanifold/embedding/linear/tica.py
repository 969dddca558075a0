"""Time-lagged independent components."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.estimator import require_count
from mdmanifold.embedding.linear.linear_embedding import Features, LinearEmbedding
from mdmanifold.embedding.linear.moments import Moments, principal_axes
from mdmanifold.errors import InputError

_PAIRS_PER_DIRECTION = 10  # with fewer, some mixture of noise always looks slow
_TRIAL_FRAMES, _TRIAL_DIRECTIONS = 10_000, 20


@dataclass(eq=False, repr=False, kw_only=True)
class TICA(LinearEmbedding):
    """The mixtures of features that stay most correlated with themselves `lag` frames later.

    It solves C(lag) v = eigenvalue C(0) v, with both covariances averaged over time's two directions. Coordinates
    have unit variance. The rows of X are one run; `mdmanifold.embed` takes several, and pairs no frames across them.

    Parameters
    ----------
    n_components : dimensions of the map.
    lag : in frames. By default, the longest power of two at which the last coordinate keeps a correlation of 1/2,
        up to a twentieth of the longest run.
    periods : of the features: one for all, or one each with 0 where not periodic. An angle enters as its cosine and
        sine.

    Attributes
    ----------
    embedding_ : (samples, n_components) coordinates of the fitted samples.
    eigenvalues_ : each coordinate's correlation at the lag.
    spectrum_ : the same, for a few more coordinates.
    lag_ : as used.
    """

    lag: int | None = None

    def check_settings(self) -> None:
        super().check_settings()
        if self.lag is not None:
            require_count(self.lag, "The lag, in frames,")

    def _fit_directions(self, rows: Rows, weights: np.ndarray) -> None:
        lag = self.lag_ = int(self.lag or self._choose_lag(rows, weights))
        size = max(rows.piece_size, lag)
        pieces = [
            slice(start, min(start + size + lag, run.stop))
            for run in rows.runs
            for start in range(run.start, run.stop - lag, size)
        ]
        if not pieces:
            longest = max(run.stop - run.start for run in rows.runs)
            raise InputError(f"The lag of {lag:,} frames leaves no pairs: the longest run has {longest:,}. Lower it.")
        parts = rows.map(
            partial(_pairs, self._inputs, lag), pieces, [weights[p] for p in pieces], label="Summing moments"
        )
        sums, differences = reduce(lambda total, part: tuple(map(add, total, part)), parts)
        if not sums.weight:
            raise InputError(f"No two frames {lag:,} apart both carry weight, so TICA has no pairs.")
        n_pairs = sum(piece.stop - piece.start - lag for piece in pieces)
        values, directions = _slowest(sums, differences, max(self.n_components, n_pairs // _PAIRS_PER_DIRECTION))
        self.mean_, self.components_ = sums.mean / 2, directions[:, : self.n_components].T
        self.eigenvalues_ = np.pad(values, (0, self.n_components))[: self.n_components]
        self.spectrum_ = values[: self.n_components + 8]

    def _choose_lag(self, rows: Rows, weights: np.ndarray) -> int:
        run = max(rows.runs, key=lambda run: run.stop - run.start)
        length = run.stop - run.start
        basis, lag = None, 1
        while 2 * lag <= length / 20:
            first = np.arange(run.start, run.stop - 2 * lag, 1 + length // _TRIAL_FRAMES)
            early, late = (self._inputs(rows[index]) for index in (first, first + 2 * lag))
            if basis is None:
                basis = principal_axes(Moments.of(early, np.ones(len(early))).covariance)[1][:, :_TRIAL_DIRECTIONS]
            both = 1.0 * (weights[first] * weights[first + 2 * lag] > 0)
            if not (basis.size and both.any()):
                break
            values, _ = _slowest(
                *_moments_of_pairs(early @ basis, late @ basis, both), len(first) // _PAIRS_PER_DIRECTION
            )
            if not len(values) or values[: self.n_components][-1] < 0.5:
                break
            lag *= 2
        return lag


def _pairs(features: Features, lag: int, data: np.ndarray, weights: np.ndarray) -> tuple[Moments, Moments]:
    values = features(data)
    return _moments_of_pairs(values[:-lag], values[lag:], np.sqrt(weights[:-lag] * weights[lag:]))


def _moments_of_pairs(early: np.ndarray, late: np.ndarray, weights: np.ndarray) -> tuple[Moments, Moments]:
    """Sums and differences give both symmetrised covariances for half the work of the pairs themselves."""
    return Moments.of(early + late, weights), Moments.of(early - late, weights)


def _slowest(sums: Moments, differences: Moments, most_directions: int) -> tuple[np.ndarray, np.ndarray]:
    change = differences.covariance + np.outer(differences.mean, differences.mean)
    instant, lagged = (sums.covariance + change) / 4, (sums.covariance - change) / 4
    deviations = np.sqrt(np.diagonal(instant))
    varying = deviations > 1e-12 * (abs(sums.mean) + deviations.max())
    scaling = np.divide(1, deviations, out=np.zeros_like(deviations), where=varying)[:, None]  # units must not matter
    variances, axes = principal_axes(scaling * instant * scaling.T, 1e-8)
    whitening = scaling * (axes / np.sqrt(variances))[:, :most_directions]
    values, mixtures = np.linalg.eigh(whitening.T @ lagged @ whitening)
    return values[::-1], whitening @ mixtures[:, ::-1]
