"""The stress between a block of target distances and a map, whose coordinates are (components, points)."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.kernels.distances import stress
from mdmanifold.kernels.simd import in_lanes
from mdmanifold.parallel import ordered_map, spans

_PAIRS_PER_TASK = 1_000_000


@dataclass(frozen=True)
class Stress:
    targets: Block
    """What the map should reproduce, from each row to the points. Square, except for `place`."""
    weights: np.ndarray
    form: stress.Form

    def evaluate(self, coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        """The sum of w_i w_j e_ij over pairs, and its gradient."""
        n, axes = len(self.targets), tuple(range(len(coordinates)))
        packed, weights = in_lanes(coordinates), in_lanes(self.weights)

        def part(rows: tuple[int, int]) -> tuple[float, np.ndarray]:
            gradient = in_lanes(np.zeros(packed.shape, np.float32))
            return stress.add_gradient(self.targets.lanes, weights, packed, axes, self.form, *rows, gradient), gradient

        # Equal shares of the triangle, the same for any number of threads, so that sums round alike.
        shares = np.linspace(0, 1, 1 + max(1, 2 * round(n * n / 4 / _PAIRS_PER_TASK)))
        value, gradient = 0.0, np.zeros(coordinates.shape)
        for part_value, part_gradient in ordered_map(part, list(pairwise((n * np.sqrt(shares)).astype(int).tolist()))):
            value += part_value
            gradient += part_gradient[:, :n]
        return value, 2 * gradient

    def descend(self, start: np.ndarray, pivots: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """Stochastic descent of Sammon's stress: all points move with respect to each pivot in turn, at its rate."""
        n, coordinates = len(self.targets), in_lanes(start)
        for span in spans(len(rates), 1000):
            coordinates[:, n:] = 0  # padding is FAR from every pivot, and would drift until it overflowed
            stress.anneal(self.targets.lanes, coordinates, tuple(range(len(start))), pivots[span], rates[span])
        return coordinates[:, :n].astype(float)

    def place(self, coordinates: np.ndarray, starts: np.ndarray, gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position of least stress, and that stress. The search begins at its `Block.nearest` points."""
        out, values = np.empty((len(starts), len(coordinates))), np.empty(len(starts))
        points = in_lanes(self.weights), in_lanes(coordinates), tuple(range(len(coordinates)))
        stress.place(self.targets.lanes, *points, self.form, starts, gaps[:, 0].copy(), out, values)
        return out, values
