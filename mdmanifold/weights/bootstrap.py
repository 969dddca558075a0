"""Error bars, from resampling blocks that are longer than the correlation time, or whole replicas.

Blocks get random positive weights (Rubin's Bayesian bootstrap) instead of being drawn or left out, so a rare basin is
never absent from a replicate, which would make its free energy infinite.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mdmanifold.frames.runs.spans import values_of

_FEWEST_BLOCKS, _MOST_BLOCKS = 6, 40
_BLOCK_OVER_INEFFICIENCY = 5


@dataclass(frozen=True)
class Blocks:
    """One system's rows, cut into pieces that can be resampled as if independent."""

    pieces: list[list[slice]]
    inefficiency: np.ndarray
    """Per basin: how many consecutive frames are worth one independent frame. 0 where the blocks are replicas."""

    @property
    def length(self) -> float:
        """Mean frames in a block."""
        return sum(run.stop - run.start for piece in self.pieces for run in piece) / len(self.pieces)

    @property
    def long_enough(self) -> bool:
        return bool(self.length >= 2 * self.inefficiency.max())

    def draw(self, replicates: int, seed: int) -> np.ndarray:
        """(replicates, blocks): how much each block counts."""
        return np.random.default_rng(seed).standard_exponential((replicates, len(self.pieces)))

    def resample(self, sums: np.ndarray, replicates: int, seed: int) -> np.ndarray:
        """(replicates, columns) shares, from the (blocks, columns) sums of weight."""
        drawn = self.draw(replicates, seed) @ sums
        return drawn / drawn.sum(axis=1, keepdims=True)

    def widening(self) -> np.ndarray:
        """Per basin: the factor on the replicates' spread that makes 1.96 of it a 95% interval.

        It has three parts: Student's t for the number of blocks, the bootstrap's own bias with few blocks, and the
        correlation that remains between neighbouring blocks, taken to decay exponentially.
        """
        from scipy.special import stdtrit

        count = len(self.pieces)
        if count < 2:
            return np.full(len(self.inefficiency), np.nan)
        ratio = np.maximum(self.inefficiency - 1, 1e-9) / (2 * self.length)
        captured = 1 + ratio * np.expm1(-1 / ratio)
        return stdtrit(count - 1, 0.975) / 1.96 * np.sqrt((count + 1) / (count - 1) / captured)


def whole_runs(runs: list[slice], n_basins: int) -> Blocks:
    groups = np.array_split(np.arange(len(runs)), min(len(runs), _MOST_BLOCKS))
    return Blocks([[runs[index] for index in group] for group in groups], np.zeros(n_basins))


def automatic_blocks(runs: list[slice], labels: np.ndarray, weights: np.ndarray, exchanging: np.ndarray) -> Blocks:
    """Blocks several times as long as the slowest basin's memory. Only the `exchanging` basins are looked at."""
    labels, weights = values_of(labels, runs), values_of(weights, runs)
    rows, n_basins = len(labels), len(exchanging)
    step = -(-rows // 8192)
    steps = -(-rows // step)
    sums = np.bincount(np.arange(rows) // step * n_basins + labels, weights, steps * n_basins).reshape(steps, -1)
    sums *= exchanging
    excess = sums - np.outer(sums.sum(axis=1), sums.sum(axis=0) / (sums.sum() or 1))
    inefficiency = np.array([statistical_inefficiency(series) for series in excess.T]) * step
    return Blocks(_cut(runs, min(_block_count(rows, inefficiency), rows)), inefficiency)


def parallel_blocks(runs: list[slice], influence: np.ndarray) -> Blocks:
    """Blocks that each hold the same part of every run, so that replicas which swap places stay in one block.

    `influence` is (steps, basins): what each of equal parts of the runs does to each basin's share.
    """
    steps, lengths = len(influence), [run.stop - run.start for run in runs]
    inefficiency = np.array([statistical_inefficiency(series) for series in influence.T])
    first_steps = part_starts(steps, min(_block_count(steps, inefficiency), steps))
    cuts = [run.start + part_starts(length, steps)[first_steps] for run, length in zip(runs, lengths, strict=True)]
    pieces = [[slice(*each[block : block + 2]) for each in cuts] for block in range(len(first_steps) - 1)]
    return Blocks(pieces, inefficiency * sum(lengths) / steps)


def part_starts(length: int, parts: int) -> np.ndarray:
    """Where each of equal parts begins, and where the last ends: item i lies in part i * parts // length.

    >>> part_starts(10, 4)
    array([ 0,  3,  5,  8, 10])
    """
    return -(-np.arange(parts + 1) * length // parts)


def _block_count(length: int, inefficiency: np.ndarray) -> int:
    return int(np.clip(length / (_BLOCK_OVER_INEFFICIENCY * inefficiency.max()), _FEWEST_BLOCKS, _MOST_BLOCKS))


def statistical_inefficiency(series: np.ndarray) -> float:
    """g = 1 + 2 sum of the autocorrelations of a series with mean zero, by Geyer's initial monotone sequence."""
    n = len(series)
    covariance = np.fft.irfft(np.abs(np.fft.rfft(series, 2 << n.bit_length())) ** 2)[:n]
    if n < 4 or covariance[0] < 1e-28:  # a constant, but for rounding
        return 1.0
    pairs = (covariance[0 : n - 1 : 2] + covariance[1::2]) / covariance[0]
    return max(2 * float(np.minimum.accumulate(pairs).clip(0).sum()) - 1, 1.0)


def _cut(runs: list[slice], count: int) -> list[list[slice]]:
    """About `count` pieces of about equal length. A cut near the end of a run is moved there."""
    ends = np.cumsum([0] + [run.stop - run.start for run in runs])
    cuts = np.linspace(0, ends[-1], count + 1).round().astype(int)
    nearest_end = ends[np.abs(ends - cuts[:, None]).argmin(axis=1)]
    cuts = np.unique(np.where(np.abs(nearest_end - cuts) <= ends[-1] / count / 2, nearest_end, cuts))
    return [
        [
            slice(runs[index].start + max(start - ends[index], 0), runs[index].stop - max(ends[index + 1] - stop, 0))
            for index in range(np.searchsorted(ends, start, side="right") - 1, np.searchsorted(ends, stop))
        ]
        for start, stop in pairwise(cuts)
    ]
