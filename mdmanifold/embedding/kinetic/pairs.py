"""Pairs of frames that lie a lag apart in one run, and their covariances."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.linear.moments import Moments
from mdmanifold.parallel import spans

Basis = Callable[[np.ndarray], np.ndarray]
"""From rows to the (rows, functions) float32 values of some functions."""

_BLOCK = 4  # lags; so short that a state which was visited once is in both folds
_PAIRS_PER_PIECE = 1024


@dataclass(frozen=True)
class Pairs:
    early: np.ndarray
    late: np.ndarray
    weights: np.ndarray
    window: np.ndarray
    """The stretch of one lag in which each starts. Pairs of one window tell much the same."""

    @classmethod
    def starting_at(cls, rows: Rows, starts: np.ndarray, counts: np.ndarray, weights: np.ndarray, lag: int) -> "Pairs":
        """`counts` is the number of frames that each start stands for, and `weights` is per row."""
        ends = rows.later(starts, lag)
        both = np.where(ends >= 0, counts * np.sqrt(weights[starts] * weights[ends]), 0)
        kept = both > 1e-15 * both.max(initial=0)
        return cls(starts[kept], ends[kept], both[kept] / both.max(initial=1e-300), starts[kept] // lag)

    def __len__(self) -> int:
        return len(self.early)

    def among(self, index: np.ndarray) -> "Pairs":
        """The same, as places among the ascending rows `index`."""
        return Pairs(np.searchsorted(index, self.early), np.searchsorted(index, self.late), self.weights, self.window)

    @property
    def independent(self) -> int:
        return len(np.unique(self.window))

    def folds(self, rows: Rows, basis: Basis) -> list["Covariances"]:
        """Those of the even and of the odd blocks of time, where there are any."""
        fold = self.window // _BLOCK % 2
        return [self._covariances(rows, basis, np.flatnonzero(fold == side)) for side in np.unique(fold)]

    def _covariances(self, rows: Rows, basis: Basis, chosen: np.ndarray) -> "Covariances":
        parts = [chosen[span] for span in spans(len(chosen), _PAIRS_PER_PIECE)]
        pieces = [np.concatenate([self.early[part], self.late[part]]) for part in parts]
        return reduce(add, rows.map(partial(_of_pairs, basis), pieces, [self.weights[part] for part in parts]))


@dataclass(frozen=True)
class Covariances:
    """Of a basis over some pairs, averaged over time's two directions.

    Sums and differences of the pairs give both covariances for half the work of the pairs themselves.
    """

    sums: Moments
    differences: Moments
    squares: np.ndarray
    """(2, functions): the sums of weight x value^2, and of weight^2 x value^2."""

    def __add__(self, other: "Covariances") -> "Covariances":
        return Covariances(self.sums + other.sums, self.differences + other.differences, self.squares + other.squares)

    @property
    def mean(self) -> np.ndarray:
        return self.sums.mean / 2

    @property
    def instant(self) -> np.ndarray:
        return (self.sums.covariance + self._change) / 4

    @property
    def lagged(self) -> np.ndarray:
        return (self.sums.covariance - self._change) / 4

    @property
    def _change(self) -> np.ndarray:
        return self.differences.covariance + np.outer(self.differences.mean, self.differences.mean)

    @property
    def grain(self) -> np.ndarray:
        """Per function, the share of all weight that one pair has where the function is large."""
        once, twice = self.squares
        return np.divide(twice, once, out=np.ones(len(once)), where=once > 0) / self.sums.weight


def _of_pairs(basis: Basis, data: np.ndarray, weights: np.ndarray) -> Covariances:
    early, late = np.split(basis(data), 2)
    sums, rounded = early + late, weights.astype(np.float32)
    squares = np.array([rounded, rounded**2]) @ sums**2
    return Covariances(_moments(sums, rounded), _moments(early - late, rounded), squares.astype(float))


def _moments(values: np.ndarray, weights: np.ndarray) -> Moments:
    """Products are quick in float32, and their sums over many pieces need float64."""
    found = Moments.of(values, weights)
    return Moments(found.weight, found.mean.astype(float), found.scatter.astype(float))
