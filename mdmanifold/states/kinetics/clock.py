"""Which rows follow which in time, and after how long."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdmanifold.frames.runs.spans import ends_of
from mdmanifold.record import Origin

_UNEVEN = 0.01
_ENOUGH_PAIRS = 65_536


@dataclass(frozen=True)
class RowClock:
    """Some runs as unbroken stretches of rows, each with its own time between rows."""

    starts: np.ndarray
    stops: np.ndarray
    intervals: np.ndarray
    unit: str
    """Either "ps", or "frames" of the input, before any stride."""

    @classmethod
    def of(cls, origin: Origin, runs: Sequence[slice]) -> "RowClock":
        starts, stops = ends_of(runs)
        intervals = _intervals(origin.time, starts, stops)
        if not intervals.any() or (intervals[stops - starts > 1] <= 0).any():
            strides = np.diff(origin.frame[runs[(stops - starts).argmax()]][:100])
            stride = np.median(strides[strides > 0]) if (strides > 0).any() else 1.0
            return cls(starts, stops, np.full(len(starts), stride), "frames")
        breaks = _breaks(origin)
        breaks = breaks[(breaks > starts[0]) & (breaks < stops[np.searchsorted(starts, breaks) - 1])]
        if len(breaks):
            starts, stops = np.sort(np.append(starts, breaks)), np.sort(np.append(stops, breaks))
            intervals = _intervals(origin.time, starts, stops)
        return cls(starts, stops, intervals, "ps")

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    @property
    def duration(self) -> float:
        return float((self.lengths - 1) @ self.intervals)

    @property
    def longest(self) -> float:
        return float(np.max(self.lengths * self.intervals))

    @property
    def tick(self) -> float:
        """The shortest lag that the frames allow for nearly all of the time."""
        return self._quantile(self.intervals, 0.9)

    @property
    def typical_duration(self) -> float:
        """Of the stretch that a typical frame is in."""
        return self._quantile((self.lengths - 1) * self.intervals, 0.5)

    def pairs(self, lag: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, those about `lag` later or with a lag of 0 the next ones, and the time between them.

        At a long lag, neighbouring pairs tell the same, so in long runs only some are taken.
        """
        tick = self.tick
        ticks = max(round(lag / tick), 1) if lag and tick else 1
        lag = lag and ticks * tick
        apart = np.divide(lag, self.intervals, out=np.ones(len(self.starts)), where=self.intervals > 0)
        apart = apart.round().clip(1).astype(int)
        counts = (self.lengths - apart).clip(0) * ((lag == 0) | (apart * self.intervals < 1.5 * lag))
        # Closely saved frames must not outweigh the same time of sparse ones.
        strides = np.maximum(apart // ticks, 1) * max(min(ticks // 2, int(counts.sum()) // _ENOUGH_PAIRS), 1)
        taken = -(-counts // strides)
        rows = np.arange(taken.sum()) - np.repeat(np.cumsum(taken) - taken, taken)
        rows = rows * np.repeat(strides, taken) + np.repeat(self.starts, taken)
        return rows, rows + np.repeat(apart, taken), np.repeat(apart * self.intervals, taken)

    def _quantile(self, values: np.ndarray, share: float) -> float:
        order = np.argsort(values)
        times = np.cumsum(((self.lengths - 1) * self.intervals)[order])
        return float(values[order[np.searchsorted(times, share * times[-1])]])


def _intervals(time: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """From the first known time to the last, since single precision spoils each step. 0 without two times."""
    known = np.flatnonzero(~np.isnan(time))
    first, last = np.searchsorted(known, starts), np.searchsorted(known, stops) - 1
    intervals, timed = np.zeros(len(starts)), last > first
    first, last = known[first[timed]], known[last[timed]]
    intervals[timed] = (time[last] - time[first]) / (last - first)
    return intervals


def _breaks(origin: Origin) -> np.ndarray:
    """The rows at which an even spacing ends, by more than single precision explains: at a gap, or a new stride."""
    steps = np.diff(origin.time).astype(float)
    steps[origin.run_starts[1:] - 1] = np.nan
    changes, allowed = np.abs(np.diff(steps)), _UNEVEN * steps[1:]
    rows = np.flatnonzero((changes > allowed)[1:] & (changes <= allowed)[:-1]) + 3
    return rows[changes[rows - 2] > 2 * np.spacing(np.abs(origin.time[rows]).astype(np.float32))]
