"""Principal components, of the features or of their polynomials."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.estimator import require_count
from mdmanifold.embedding.linear.linear_embedding import Features, LinearEmbedding, gather_moments
from mdmanifold.embedding.linear.moments import principal_axes
from mdmanifold.errors import InputError

_MOST_TERMS = 500


class PCA(LinearEmbedding):
    """The directions of greatest weighted variance.

    Parameters
    ----------
    n_components : dimensions of the map, whose unit is that of the features.
    periods : of the features: one for all, or one each with 0 where not periodic. An angle enters as its cosine and
        sine.

    Attributes
    ----------
    embedding_ : (samples, n_components) coordinates of the fitted samples.
    eigenvalues_ : the variance of each coordinate.
    spectrum_ : the leading variances, as shares of their total.

    >>> import mdmanifold as mm
    >>> mm.PCA(1).fit([[0, 0], [3, 4], [6, 8]]).embedding_.round(6).ravel().tolist()
    [5.0, 0.0, -5.0]
    """

    def _fit_directions(self, rows: Rows, weights: np.ndarray) -> None:
        moments = gather_moments(self._terms, rows, weights)
        variances, axes = principal_axes(moments.covariance)
        self.mean_, self.components_ = moments.mean, axes[:, : self.n_components].T
        self.eigenvalues_ = np.pad(variances, (0, self.n_components))[: self.n_components]
        self.spectrum_ = variances[: self.n_components + 8] / variances.sum()


@dataclass(eq=False, repr=False, kw_only=True)
class PolynomialPCA(PCA):
    """PCA of all monomials of the features up to a degree, after Matloff's prVis.

    Features that would give more than 500 monomials are first reduced to their leading principal components.

    Parameters
    ----------
    n_components : dimensions of the map.
    degree : of the monomials.
    scale : give each feature zero mean and unit variance first.
    outliers : the share of samples, farthest by Mahalanobis distance, to leave out of the fit. They are still placed.
    periods : as for PCA.
    """

    degree: int = 2
    scale: bool = False
    outliers: float = 0

    def check_settings(self) -> None:
        super().check_settings()
        require_count(self.degree, "The degree")
        if self.degree > 10:
            raise InputError(f"The degree can be at most 10, not {self.degree}: higher powers drown all others.")
        if not 0 <= self.outliers <= 0.5:
            raise InputError(f"The share of outliers must lie between 0 and 0.5, not {self.outliers!r}.")

    def _fit_directions(self, rows: Rows, weights: np.ndarray) -> None:
        moments = gather_moments(self._inputs, rows, weights)
        width = len(moments.mean)
        self.shift_, self.mixing_ = np.zeros(width), np.eye(width)
        if self.scale:
            deviations = np.sqrt(np.diagonal(moments.covariance))
            self.shift_, self.mixing_ = moments.mean, np.diag(1 / np.where(deviations > 0, deviations, 1))
        kept = max(count for count in range(1, width + 1) if comb(count + self.degree, count) - 1 <= _MOST_TERMS)
        variances, axes = principal_axes(self.mixing_ @ moments.covariance @ self.mixing_, 1e-9)
        axes = self.mixing_ @ axes[:, :kept]
        if kept < width and len(variances):
            self.shift_, self.mixing_ = moments.mean, axes
        if self.outliers:
            whiten = partial(_mahalanobis, self._inputs, moments.mean, axes / np.sqrt(variances[:kept]))
            distances = np.concatenate(list(rows.map(whiten, rows.pieces())))
            weights = np.where(distances > np.quantile(distances, 1 - self.outliers), 0, weights)
        super()._fit_directions(rows, weights)

    def _terms(self, data: np.ndarray) -> np.ndarray:
        columns = self.mixing_.T @ (self._inputs(data) - self.shift_).T
        degrees = range(1, self.degree + 1)
        powers = [each for n in degrees for each in combinations_with_replacement(range(len(columns)), n)]
        position, terms = {power: row for row, power in enumerate(powers)}, np.empty((len(powers), len(data)))
        for term, power in zip(terms, powers, strict=True):
            np.multiply(columns[power[-1]], terms[position[power[:-1]]] if power[1:] else 1, out=term)
        return terms.T


def _mahalanobis(features: Features, mean: np.ndarray, whitening: np.ndarray, data: np.ndarray) -> np.ndarray:
    return np.linalg.norm((features(data) - mean) @ whitening, axis=1)
