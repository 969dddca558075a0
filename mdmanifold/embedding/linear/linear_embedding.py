"""Methods that project features on a few directions, which they find from streamed moments."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from mdmanifold.distances.rows import Rows
from mdmanifold.embedding import outliers
from mdmanifold.embedding.estimator import Embedding, Placement, fixed_signs
from mdmanifold.embedding.linear.moments import Moments, on_circles, principal_axes
from mdmanifold.errors import InputError
from mdmanifold.sampling import stratified_sample

Features = Callable[[np.ndarray], np.ndarray]

_WIDEST = 1500  # features whose covariance is formed whole
_REDUCED = 200  # principal components that stand in for more
_SAMPLE = 1000


@dataclass(eq=False, repr=False)
class LinearEmbedding(Embedding):
    """A row passes through `_inputs`, then `_terms`, and is projected on `components_`."""

    n_components: int = 2
    _: KW_ONLY
    periods: Any = None
    mean_: np.ndarray = field(init=False)
    components_: np.ndarray = field(init=False)

    @abstractmethod
    def _fit_directions(self, rows: Rows, weights: np.ndarray) -> None:
        """Set `mean_` and `components_`, in terms of `_terms`."""

    def _terms(self, data: np.ndarray) -> np.ndarray:
        return self._inputs(data)

    def _inputs(self, data: np.ndarray) -> np.ndarray:
        """Float64 features: each angle as a point on a circle of its own length, and very wide rows reduced."""
        values = on_circles(data, np.broadcast_to(0 if self.periods is None else self.periods, data.shape[1]))
        return values if self.basis_ is None else values @ self.basis_

    def _fit_rows(self, rows: Rows, weights: np.ndarray) -> Placement:
        placement = self._fit_weighted(rows, weights)
        outlier = outliers.on_linear_map(placement.cv, placement.misfit, weights)
        return self._fit_weighted(rows, np.where(outlier, 0, weights)) if outlier.any() else placement

    def _fit_weighted(self, rows: Rows, weights: np.ndarray) -> Placement:
        usable = np.flatnonzero(weights)
        some = usable[stratified_sample(len(usable), _SAMPLE, np.random.default_rng(0))]
        sample = rows[some]
        self.basis_: np.ndarray | None = None
        if self._inputs(sample[:1]).shape[1] > _WIDEST:
            self.basis_ = self._leading_subspace(rows, weights, sample)
        self._fit_directions(rows, weights)
        missing = self.n_components - len(self.components_)
        self.components_ = np.pad(self.components_, ((0, missing), (0, 0)))
        if missing == self.n_components:
            raise InputError("All frames that carry weight are identical, so there is nothing to map.")
        if missing:
            self.notes_ = [f"The frames vary in only {self.n_components - missing} direction(s); the rest is zero."]
        terms = self._terms(sample) - self.mean_
        self.components_ *= fixed_signs(terms @ self.components_.T, weights[some])[:, None]
        # From coordinates back to terms, by least squares: what a frame has beyond that is its misfit.
        root = np.sqrt(weights[some])[:, None]
        self.inverse_ = np.linalg.lstsq(root * terms @ self.components_.T, root * terms)[0]
        self.radius_ = float(np.sqrt(np.average((terms**2).sum(axis=1), weights=weights[some]))) or 1.0
        self.bounds_ = np.full((2, self.n_components + 1), np.inf) * [[-1], [1]]
        placement = self.place_rows(rows)
        seen = np.column_stack([placement.cv, placement.misfit])[weights > 0]
        self.bounds_ = np.array([seen.min(axis=0), seen.max(axis=0)]) + np.ptp(seen, axis=0) * [[-0.15], [0.15]]
        self.bounds_[:, -1] = -1, 1.5 * seen[:, -1].max() + 1e-3
        return placement._replace(outside=self._outside(placement.cv, placement.misfit))

    def _leading_subspace(self, rows: Rows, weights: np.ndarray, sample: np.ndarray) -> np.ndarray:
        """The principal axes of a sample, improved by one power step over all rows."""
        values = self._inputs(sample)
        values -= (mean := values.mean(axis=0))
        guess = values.T @ principal_axes(values @ values.T)[1][:, :_REDUCED]
        if not guess.size:
            return np.zeros((len(mean), 1))
        step, pieces = partial(_power_step, self._inputs, mean, np.linalg.qr(guess)[0]), rows.pieces()
        return np.linalg.qr(sum(rows.map(step, pieces, [weights[piece] for piece in pieces], label="Reducing")))[0]

    def _outside(self, cv: np.ndarray, misfit: np.ndarray) -> np.ndarray:
        values = np.column_stack([cv, misfit])
        return ((values < self.bounds_[0] - 1e-9) | (values > self.bounds_[1] + 1e-9)).any(axis=1)

    def place(self, data: np.ndarray) -> Placement:
        terms = self._terms(data)
        terms -= self.mean_
        cv, squares = terms @ self.components_.T, np.einsum("ij,ij->i", terms, terms)
        explained = np.einsum("ij,ij->i", cv, 2 * terms @ self.inverse_.T - cv @ (self.inverse_ @ self.inverse_.T))
        misfit = np.sqrt(np.maximum(squares - explained, 1e-10 * self.radius_**2)) / self.radius_
        return Placement(cv, misfit, self._outside(cv, misfit))


def gather_moments(features: Features, rows: Rows, weights: np.ndarray) -> Moments:
    pieces = rows.pieces()
    parts = rows.map(partial(_moments, features), pieces, [weights[piece] for piece in pieces], label="Summing moments")
    return reduce(add, parts)


def _moments(features: Features, data: np.ndarray, weights: np.ndarray) -> Moments:
    return Moments.of(features(data), weights)


def _power_step(
    features: Features, mean: np.ndarray, basis: np.ndarray, data: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    values = features(data) - mean
    return values.T @ (weights[:, None] * (values @ basis))
