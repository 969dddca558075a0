"""Count matrices, block by block, and the errors of whatever is computed from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.states.kinetics.clock import RowClock


def block_offsets(rows: np.ndarray, block_starts: np.ndarray, size: int) -> np.ndarray:
    """For ascending `rows`: where each one's block begins in a flat (blocks, `size`) array."""
    return np.repeat(np.arange(len(block_starts)) * size, np.diff(rows.searchsorted(block_starts), append=len(rows)))


@dataclass(frozen=True)
class Counts:
    blocks: np.ndarray
    """(blocks, from, to): pairs of frames a lag apart."""
    times: np.ndarray
    """(blocks, from): the time that those pairs span."""

    @classmethod
    def of(cls, labels: np.ndarray, size: int, clock: RowClock, lag: float, block_starts: np.ndarray) -> "Counts":
        """Of `labels` below `size`, in the blocks that begin at the rows `block_starts`."""
        rows, later, times = clock.pairs(lag)
        count = len(block_starts)
        source = block_offsets(rows, block_starts, size)
        source += labels[rows]
        blocks = np.bincount(source * size + labels[later], minlength=count * size * size)
        return cls(blocks.reshape(count, size, size), np.bincount(source, times, count * size).reshape(count, size))

    @cached_property
    def total(self) -> np.ndarray:
        return self.blocks.sum(axis=0)

    @cached_property
    def visits(self) -> np.ndarray:
        """Per label: the pairs that begin there, and at least 1."""
        return self.total.sum(axis=1).clip(1)

    @cached_property
    def transition_matrix(self) -> np.ndarray:
        return self.total / self.visits[:, None]

    @property
    def lag(self) -> float:
        return float(self.times.sum() / max(self.total.sum(), 1))

    def among(self, kept: np.ndarray) -> "Counts":
        return Counts(self.blocks[:, kept][:, :, kept], self.times[:, kept] * self._share_staying_among(kept))

    def _share_staying_among(self, kept: np.ndarray) -> np.ndarray:
        return self.transition_matrix[kept][:, kept].sum(axis=1)


def relative_error(markov_variance: np.ndarray, block_influence: np.ndarray) -> np.ndarray:
    """Of a time, such that 1.96 of it on either side is a 95% interval.

    The relative variance v is that of a Markov chain, or that of the (blocks, ...) influences if the blocks scatter
    more. A time from n events is skewed: its posterior's width is sqrt(v) (1 + 2 v + ...), with v = 1 / n.
    """
    count = len(block_influence)
    variance = np.maximum(markov_variance, (block_influence**2).sum(axis=0) * count / max(count - 1, 1))
    return np.sqrt(variance) * np.exp(2 * np.minimum(variance, 1))
