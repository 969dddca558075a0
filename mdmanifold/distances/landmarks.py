"""Choosing landmarks that follow both density and extent, and counting the frames that each stands for."""

from dataclasses import dataclass, replace

import numpy as np

from mdmanifold.distances.mapped import gather
from mdmanifold.distances.metrics import Metric, Targets
from mdmanifold.distances.rows import Rows
from mdmanifold.sampling import farthest_points, stratified_sample

DEFAULT_COUNT = 2048
_POOL_PER_LANDMARK = 16  # frames sampled to weigh each landmark; a longer input is only searched for rare states
_PIVOTS, _REMOTE_PER_PIVOT = 64, 64
_CANDIDATES_PER_LANDMARK = 3


@dataclass(frozen=True)
class Landmarks:
    index: np.ndarray
    """Their rows in the input."""
    data: np.ndarray
    counts: np.ndarray
    """The frames that each stands for."""
    weights: np.ndarray
    """The summed weight of those frames."""
    radii: np.ndarray
    """Their mean distance from it."""

    @classmethod
    def of_all(cls, data: np.ndarray, weights: np.ndarray) -> "Landmarks":
        """Each frame stands for itself."""
        return cls(np.arange(len(data)), data, np.ones(len(data)), weights, np.zeros(len(data)))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, kept: np.ndarray) -> "Landmarks":
        return Landmarks(self.index[kept], self.data[kept], self.counts[kept], self.weights[kept], self.radii[kept])

    @property
    def shares(self) -> np.ndarray:
        """The weights, summing to 1, with none so small that it would vanish in float32."""
        return np.maximum(self.weights / self.weights.sum(), 1e-12)

    def merged(self, original: np.ndarray) -> "Landmarks":
        """Without those whose `original` is another landmark, which takes over their weight.

        A repeated frame adds weight but says nothing about how densely space was sampled, so counts do not add up.
        """
        counts = np.zeros(len(self))
        np.maximum.at(counts, original, self.counts)
        weights = np.bincount(original, self.weights, len(self))
        return replace(self, counts=counts, weights=weights)[np.unique(original)]


def every_frame(rows: Rows, metric: Metric, weights: np.ndarray) -> Landmarks:
    """All rows that carry weight. Feature rows are sorted by length, so that their own order has no say in a map."""
    data = rows[:]
    landmarks = Landmarks.of_all(data, weights)
    if metric.name == "euclidean":
        landmarks = landmarks[np.argsort(np.square(data).sum(axis=1, dtype=float), kind="stable")]
    return landmarks if weights.all() else landmarks[landmarks.weights > 0]


def choose_landmarks(
    rows: Rows, metric: Metric, count: int, weights: np.ndarray, rng: np.random.Generator
) -> Landmarks:
    """Half are spread evenly over the input; each of the rest is the frame farthest from those chosen so far."""
    size = _POOL_PER_LANDMARK * max(count, DEFAULT_COUNT)
    pool, multiplicity = representative_rows(rows, metric, size, weights, rng)
    ordinary = pool[multiplicity == multiplicity.max()]
    dense = ordinary[stratified_sample(len(ordinary), count - count // 2, rng)]
    dense_data = gather(rows, dense)
    owner, gap = _assign(rows, pool, metric.targets(dense_data, dense))

    farthest = np.sort(np.argsort(-gap, kind="stable")[: _CANDIDATES_PER_LANDMARK * (count // 2)])
    candidates = pool[farthest]
    data = gather(rows, candidates)
    distances = metric.targets(data, candidates).square(data)
    picks = np.sort(farthest_points(distances.__getitem__, gap[farthest], count - len(dense)))
    if len(picks):
        far_owner, far_gap = _assign(rows, pool, metric.targets(data[picks], candidates[picks]))
        owner, gap = np.where(far_gap < gap, far_owner + len(dense), owner), np.minimum(far_gap, gap)

    index = np.concatenate([dense, candidates[picks]])
    counts, summed, gaps = (np.bincount(owner, multiplicity * each, len(index)) for each in (1, weights[pool], gap))
    # In many dimensions central landmarks are nearest to more than their share of frames, which would shrink every
    # basin. The evenly spread ones are a fair sample as they are, so their weights go part of the way back to equal.
    sampled = np.maximum(counts[: len(dense)], 1)
    summed[: len(dense)] *= 0.6 + 0.4 * sampled.mean() / sampled
    radii = gaps / np.maximum(counts, 1)
    return Landmarks(index, np.concatenate([dense_data, data[picks]]), counts, summed, radii)[counts > 0]


def representative_rows(
    rows: Rows, metric: Metric, size: int, weights: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows that represent the input, and how many frames each represents.

    A plain sample of a long input would miss a rare state. So every frame is measured against a few pivots, and those
    farthest from their nearest pivot join the sample.
    """
    usable = np.flatnonzero(weights)
    if len(usable) <= 1.5 * size:
        return usable, np.ones(len(usable))
    pivots = usable[stratified_sample(len(usable), _PIVOTS, rng)]
    targets = metric.targets(rows[pivots], pivots)
    remote, owners, gaps = np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32)
    start, cutoff = 0, np.zeros(_PIVOTS)
    for owner, gap in rows.map(targets.assign, rows.pieces(), label="Looking for rare states"):
        new = np.flatnonzero((gap > cutoff[owner]) & (weights[start : start + len(gap)] > 0))
        remote, owners, gaps = np.append(remote, start + new), np.append(owners, owner[new]), np.append(gaps, gap[new])
        start += len(gap)
        if len(remote) > 2 * _PIVOTS * _REMOTE_PER_PIVOT or start == len(rows):
            order = np.lexsort((remote, -gaps, owners))
            rank = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
            last, kept = order[rank == _REMOTE_PER_PIVOT - 1], order[rank < _REMOTE_PER_PIVOT]
            cutoff[owners[last]] = gaps[last]
            remote, owners, gaps = remote[kept], owners[kept], gaps[kept]
    rest = np.delete(usable, np.searchsorted(usable, remote))
    sample = rest[stratified_sample(len(rest), size, rng)]
    pool = np.sort(np.concatenate([sample, remote]))
    return pool, np.where(np.isin(pool, remote), 1, len(rest) / len(sample))


def _assign(rows: Rows, pool: np.ndarray, targets: Targets) -> tuple[np.ndarray, np.ndarray]:
    pieces = rows.pieces(None if len(pool) == len(rows) else pool)
    owners, gaps = zip(*rows.map(targets.assign, pieces, label="Choosing landmarks"), strict=True)
    return np.concatenate(owners), np.concatenate(gaps)
