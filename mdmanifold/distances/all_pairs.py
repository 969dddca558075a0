"""What clustering asks of all pairs of some rows. Their distances pass by in tiles, and are never held."""

from collections.abc import Iterator

import numpy as np

from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Rows
from mdmanifold.errors import require_memory
from mdmanifold.kernels.distances import clusters
from mdmanifold.kernels.simd import FAR
from mdmanifold.parallel import for_each, ordered_map, spans

_HEIGHT = 3 * clusters.WORD  # whole words, so that no two threads write to one
_WIDTH = 8 * _HEIGHT


class AllPairs:
    """Of the rows `index`, which ascend. Weights and results are by place in `index`."""

    def __init__(self, rows: Rows, metric: Metric, index: np.ndarray) -> None:
        self._data = data = rows[:] if len(index) == len(rows) else rows[index]
        self._targets = [(span.start, metric.targets(data[span], index[span])) for span in spans(len(index), _WIDTH)]
        self._slabs = spans(len(index), _HEIGHT)

    def cover(self, cutoff: float, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Seeds in turn: the row with the most weight closer than `cutoff` that no earlier seed has taken.

        Returns each row's seed as a number from 0, and the seeds. Weights are positive. It holds one bit a pair.
        """
        n, words = len(weights), -(-len(weights) // clusters.WORD)
        require_memory(n * n // 8, f"A table of the neighbours of {n:,} frames", "Take fewer frames with a stride.")
        bits = np.zeros((words * clusters.WORD, words), np.int64)

        def mark(slab: slice) -> None:
            for left, tile in self._tiles(slab):
                clusters.mark_neighbours(tile, slab.start, left, float(np.clip(cutoff, 1e-37, FAR / 2)), bits)

        for_each(mark, self._slabs, "Finding neighbours")
        bounds = np.concatenate([*ordered_map(lambda s: clusters.neighbour_weights(bits[s], weights), self._slabs)])
        labels, seeds = np.empty(n, np.intp), np.empty(n, np.intp)
        return labels, seeds[: clusters.cover(bits, weights, bounds, labels, seeds)]

    def distance_sums(self, weights: np.ndarray) -> np.ndarray:
        """Per row i: the sum over j of weights[j] * distance(i, j)."""

        def part(slab: slice) -> np.ndarray:
            out = np.zeros(len(weights))
            for left, tile in self._tiles(slab):
                clusters.add_distance_sums(tile, slab.start, left, weights, out)
            return out

        label = "Finding a centre" if len(self._slabs) > 100 else None  # a bar would outlast a small cluster
        return sum(ordered_map(part, self._slabs, label), np.zeros(len(weights)))

    def _tiles(self, slab: slice) -> Iterator[tuple[int, np.ndarray]]:
        """These rows' distances as far as the diagonal, each tile with its first column."""
        for left, targets in self._targets[: slab.start // _WIDTH + 1]:
            yield left, targets.block(self._data[slab], min(targets.count, slab.stop - left)).lanes


def best_medoids(matrix: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    """From the points `start`: medoids for which no single swap lowers the weighted sum of distances to the nearest."""
    medoids = start.copy()
    while clusters.swap_medoids(matrix, weights, medoids):
        pass
    return medoids
