"""Distances as the kernels hold them, and the operations on them. Arguments and results are plain arrays."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from mdmanifold.kernels.distances import affinity, blocks, paths, stress
from mdmanifold.kernels.simd import FAR, LANES, aligned_empty, in_lanes, padded
from mdmanifold.parallel import for_each, ordered_map, spans

_PARTS = 16  # of a product: the same for any number of threads, so that sums round alike


class Block:
    """`values` is (rows, targets) float32: a view of `lanes`, whose rows are padded to whole vectors."""

    def __init__(self, lanes: np.ndarray, count: int) -> None:
        self.lanes, self.values = lanes, lanes[:, :count]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        return cls(in_lanes(values, FAR), values.shape[1])

    @classmethod
    def of_shortest_paths(cls, starts: np.ndarray, neighbours: np.ndarray, lengths: np.ndarray) -> Self:
        """Between all nodes of a graph in CSR form."""
        n, graph = len(starts) - 1, (starts.astype(np.intp), neighbours.astype(np.intp), lengths)
        out = aligned_empty(n, padded(n))
        for_each(lambda first: paths.shortest_paths(*graph, first, out), range(0, n, LANES))
        return cls(out, n)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | np.ndarray) -> "Block":
        return Block(self.lanes[rows], self.values.shape[1])

    def map(self, function: Callable[["Block"], np.ndarray]) -> np.ndarray:
        """Apply a row-wise function on all cores."""
        slabs = spans(len(self), max(16, 2**20 // self.lanes.shape[1]))
        return np.concatenate(list(ordered_map(lambda slab: function(self[slab]), slabs)))

    def nearest(self, k: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The (rows, k) columns and distances of each row's nearest targets."""
        index, distance = np.empty((len(self), k), np.intp), np.empty((len(self), k), np.float32)
        blocks.nearest(self.lanes, index, distance)
        return index, distance

    def ranks(self, index: np.ndarray) -> np.ndarray:
        """The place, from 0, of each row's columns `index` among its distances."""
        blocks.ranks(self.lanes, index, out := np.empty_like(index))
        return out

    def neighbourhood_radius(self, masses: np.ndarray, enclosed: float) -> np.ndarray:
        """Each row's root mean square distance to the nearest `enclosed` mass, given a mass per target."""
        out = np.empty(len(self), np.float32)
        blocks.neighbourhood_radius(self.lanes, in_lanes(masses), float(min(enclosed, masses.sum())), out)
        return out

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """values @ vectors.T, with each row rounded alike wherever it stands."""
        blocks.row_products(self.lanes, in_lanes(vectors), out := np.empty((len(self), len(vectors))))
        return out

    def exclude(self, entries: Any) -> Self:
        """In place: move values[entries] beyond any real distance."""
        self.values[entries] = FAR
        return self

    def to_affinity(self, row_factors: np.ndarray, column_factors: np.ndarray, tail: float) -> Self:
        """In place: exp(-t) + tail / (1 + t), where t is D^2 f_i f_j less the row's smallest."""
        affinity.to_affinity(self.lanes, row_factors, in_lanes(column_factors, column_factors[0]), tail)
        return self

    def to_sigmoid(self, sigma: float, a: float, b: float) -> None:
        """In place: sketch-map's sigmoid."""
        stress.to_sigmoid(self.lanes, sigma, a, b)

    def to_geodesics(self, among_targets: "Block", k: int) -> None:
        """In place: the shortest path to each target that starts with a step to one of the k nearest."""
        paths.shortest_via(among_targets.lanes, *self.nearest(k), self.lanes)


class Triangle:
    """A symmetric matrix of numbers up to about 1, each rounded to three or four digits, in a byte per entry.

    `block_of(slab)` gives those rows, as far as column `slab.stop`.
    """

    def __init__(self, size: int, block_of: Callable[[slice], Block]) -> None:
        slabs = spans(size, 48)[::-1]  # the widest first, whose memory then serves the others
        ends = np.cumsum([(slab.stop - slab.start) * padded(slab.stop) for slab in slabs])
        parts = np.split(aligned_empty(ends[-1] // 2).view(np.uint16), ends[:-1])
        self.slabs = [(slab, part.reshape(-1, padded(slab.stop))) for slab, part in zip(slabs, parts, strict=True)]
        for_each(lambda own: affinity.to_fractions(block_of(own[0]).lanes, own[1]), self.slabs, "Measuring distances")

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        n, packed = len(vectors), in_lanes(vectors.reshape(len(vectors), -1).T)

        def part(first: int) -> np.ndarray:
            out = in_lanes(np.zeros(packed.shape, np.float32))
            for slab, block in self.slabs[first::_PARTS]:
                affinity.add_symmetric_product(block, slab.start, packed, out)
            return out[:, :n]

        return sum(ordered_map(part, range(_PARTS)), np.zeros((len(packed), n))).T.reshape(vectors.shape)
