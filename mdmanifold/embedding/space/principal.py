"""Leading principal components, from a sample of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.classical import classical_scaling
from mdmanifold.embedding.estimator import fixed_signs
from mdmanifold.embedding.linear.moments import principal_axes
from mdmanifold.embedding.space.features import Features, LinearCoordinates
from mdmanifold.parallel import single_threaded_blas
from mdmanifold.record import Tree
from mdmanifold.sampling import stratified_sample

DIMENSIONS = 12
"""Of `Record.space`."""
_SAMPLE, _NUMBERS = 3000, 12_000_000
_SCALED_POINTS = 256
_TORSION_WEIGHT = 1 / 3  # without time to sift them, the torsions of an unfolded chain would blur every valley
_FLOOR = 1e-6  # of the greatest variance: what float32 products still hold


def sample_of(rows: Rows, candidates: np.ndarray) -> np.ndarray:
    """The data of as many `candidates` as principal components need, and the memory allows."""
    count = int(np.clip(_NUMBERS // np.prod(rows.shape[1:]), 200, _SAMPLE))
    return rows[candidates[stratified_sample(len(candidates), count, np.random.default_rng(0))]]


def leading_axes(values: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` (axes, features) directions of greatest mean square, by subspace iteration where that is faster."""
    if values.shape[1] <= 3 * count + 100:
        return principal_axes((values.T @ values).astype(float), _FLOOR)[1][:, :count].T
    basis = np.random.default_rng(0).standard_normal((values.shape[1], count + 10), np.float32)
    for _ in range(3):
        basis = np.linalg.qr(values.T @ (values @ basis))[0]
    return leading_axes(values @ basis, count) @ basis.T


@dataclass(frozen=True)
class Scaling:
    """Classical scaling of rows that hold distances: (squared distances to `columns` - centre) @ axes.T"""

    columns: np.ndarray
    centre: np.ndarray
    axes: np.ndarray

    def dithered(self, data: np.ndarray, first_row: int) -> np.ndarray:
        """As a `LinearCoordinates`'s, though distances have no steps to spread."""
        return Block.of((data[:, self.columns] ** 2 - self.centre) / self._unit).times(self.axes * self._unit)

    @cached_property
    def _unit(self) -> float:
        return float(self.centre.max()) or 1.0

    def to_tree(self) -> Tree:
        return {"columns": self.columns, "centre": self.centre, "axes": self.axes}


Space = LinearCoordinates | Scaling


def principal_space(rows: Rows, metric: Metric, standardize: bool) -> Space:
    """Up to `DIMENSIONS` components of the features, or of the points that a matrix of distances implies."""
    with single_threaded_blas():
        if metric.name == "precomputed":
            columns = stratified_sample(len(rows), _SCALED_POINTS, np.random.default_rng(0))
            squares = np.array([rows[row : row + 1][0, columns] for row in columns], float) ** 2
            variances, axes, centre = classical_scaling(squares, np.ones(len(columns)), DIMENSIONS)
            return Scaling(columns, centre, axes[variances > _FLOOR * variances[0]])
        sample = sample_of(rows, np.arange(len(rows)))
        features = Features.fit(sample, metric, standardize)
        if len(features.pairs):
            features.scale[len(features.pairs) :] *= _TORSION_WEIGHT
        values = features(sample[~features.outliers(features.lengths(sample))])
        axes = leading_axes(values, DIMENSIONS)
        return LinearCoordinates(features, axes * fixed_signs(values @ axes.T, np.ones(len(values)))[:, None])


def restore_space(tree: Tree) -> Space:
    return Scaling(**tree) if "columns" in tree else LinearCoordinates.from_tree(tree)
