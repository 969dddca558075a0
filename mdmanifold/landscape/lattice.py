"""A regular grid of cells over one or two coordinates, any of which may be periodic."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from mdmanifold.embedding.outliers import inlier_range
from mdmanifold.landscape.projection import Projection
from mdmanifold.parallel import spans

_MARGIN = 0.06
"""Room on each side of the frames, as a share of their range, so that a basin at the edge is drawn whole."""


@dataclass(frozen=True)
class Lattice:
    """Cells are numbered in C order of [x, y]."""

    low: np.ndarray
    high: np.ndarray
    shape: tuple[int, ...]
    periodic: tuple[bool, ...]

    @classmethod
    def around(cls, ensemble: Projection, shape: tuple[int, ...]) -> "Lattice":
        bounds = [
            coordinate.domain or _range_with_margin(values, ensemble.weights)
            for coordinate, values in zip(ensemble.coordinates, ensemble.points.T, strict=True)
        ]
        low, high = np.array(bounds, dtype=float).T
        return cls(low, high, shape, tuple(coordinate.domain is not None for coordinate in ensemble.coordinates))

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def extent(self) -> np.ndarray:
        return self.high - self.low

    @property
    def step(self) -> np.ndarray:
        return self.extent / self.shape

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """The cells' centres along each coordinate."""
        return tuple(self.low[axis] + (np.arange(n) + 0.5) * self.step[axis] for axis, n in enumerate(self.shape))

    def centres(self, cells: np.ndarray) -> np.ndarray:
        """(cells, dimensions)."""
        return self.low + (np.stack(np.unravel_index(cells, self.shape), axis=-1) + 0.5) * self.step

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cell nearest to each point, and whether the point lies off the grid."""
        cells, outside = np.zeros(len(points), dtype=np.intp), np.zeros(len(points), dtype=bool)
        for rows in spans(len(points), 1 << 16):
            for axis, n in enumerate(self.shape):
                index = np.floor((points[rows, axis] - self.low[axis]) / self.step[axis])
                if self.periodic[axis]:
                    index %= n
                nearest = index.clip(0, n - 1)
                outside[rows] |= nearest != index
                cells[rows] = cells[rows] * n + nearest.astype(np.intp)
        return cells, outside

    def squared_distances(self, points: np.ndarray, target: np.ndarray) -> np.ndarray:
        """From each point to `target`, the short way round, with each axis measured in shares of its extent."""
        total = np.zeros(len(points))
        for axis, periodic in enumerate(self.periodic):
            offset = (points[:, axis] - target[..., axis]) / self.extent[axis]
            total += (offset - np.round(offset) if periodic else offset) ** 2
        return total

    def separations(self, axis: int) -> np.ndarray:
        """(n, n) distances between the cells along one axis, as shares of its extent."""
        n = self.shape[axis]
        apart = np.abs(np.subtract.outer(np.arange(n), np.arange(n))) / n
        return np.minimum(apart, 1 - apart) if self.periodic[axis] else apart

    def neighbours(self) -> np.ndarray:
        """(3^dimensions, cells): each cell and those that touch it. At an edge, some are repeated."""
        index = np.indices(self.shape).reshape(len(self.shape), -1)
        modes: Any = tuple("wrap" if periodic else "clip" for periodic in self.periodic)
        moves = np.array(list(product((0, -1, 1), repeat=len(self.shape))))
        return np.array([np.ravel_multi_index(index + move[:, None], self.shape, mode=modes) for move in moves])


def _range_with_margin(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    low, high = inlier_range(values, weights)
    margin = _MARGIN * (high - low) or max(abs(low), 1.0) / 2
    return low - margin, high + margin
