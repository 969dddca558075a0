"""The times of an input's frames, as they were before they were rounded or damaged."""

from dataclasses import dataclass, replace

import numpy as np

ROUNDING = 1.2e-7  # of a time stored in single precision, relative


@dataclass(frozen=True)
class Clock:
    """The times of an input's frames, in ps. Evenly spaced times take no memory."""

    start: float = np.nan
    step: float = np.nan
    uneven: np.ndarray | None = None
    lost: tuple[int, ...] = ()
    """The frames whose time is damaged. `at` gives them one step more than the frame before."""

    @classmethod
    def of(cls, times: np.ndarray | None) -> "Clock":
        """Times that are mostly missing, or that never advance, are unknown."""
        if times is None:
            return cls()
        times, lost = mended(times)
        if times is None or (len(times) > 1 and times.min() == times.max()):
            return cls()
        even = _behind_rounding(times) or _even(times)
        clock = even or cls(float(times[0]), float(np.median(np.diff(times))), np.array(times, dtype=np.float64))
        return replace(clock, lost=tuple(lost.tolist()))

    @property
    def known(self) -> bool:
        return not np.isnan(self.start)

    @property
    def counts_frames(self) -> bool:
        """Converters and `plumed driver` write 0, 1, 2... where they know no time. A real clock may read the same."""
        return bool(np.isclose(self.step, 1, rtol=1e-6) and min(abs(self.start), abs(self.start - 1)) < 1e-3)

    def at(self, frames: np.ndarray | int) -> np.ndarray:
        """NaN where time is unknown."""
        return self.start + self.step * np.asarray(frames) if self.uneven is None else np.asarray(self.uneven[frames])

    def stated(self, frames: np.ndarray) -> np.ndarray:
        """As `at`, and NaN for the frames whose time is lost."""
        return np.where(np.isin(frames, self.lost), np.nan, self.at(frames)) if self.lost else self.at(frames)

    def slack(self, times: np.ndarray | float) -> np.ndarray:
        """How far rounding may have moved these times, short of reaching another frame's."""
        return np.minimum(ROUNDING * np.abs(times), abs(self.step) / 2)


def mended(times: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """The times with a few damaged ones replaced, or None if many are; and the rows of those."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps, lost = np.diff(times), ~np.isfinite(times)
        if len(times) and not lost.any() and (steps >= 0).all():
            return times, np.flatnonzero(lost)
        if 2 * lost.sum() >= len(times):
            return None, np.flatnonzero(lost)
        usable = steps[np.isfinite(steps)]
        step = float(np.median(usable)) if len(usable) else 0.0
        if step > 0:  # a wild time between two that fit
            fit = np.isclose(times[2:] - times[:-2], 2 * step, rtol=0.01, atol=0)
            lost[1:-1] |= fit & ((steps[:-1] < 0) | (steps[1:] < 0))
    if lost.sum() > 1 + len(times) // 10:
        return None, np.flatnonzero(lost)
    good, rows = np.flatnonzero(~lost), np.flatnonzero(lost)
    before, times = good[np.maximum(np.searchsorted(good, rows) - 1, 0)], times.copy()
    times[rows] = times[before] + step * (rows - before)
    return times, rows


def _even(times: np.ndarray) -> Clock | None:
    start = float(str(times[0]))  # the shortest decimal, so that 0.1 in single precision stays 0.1
    even = Clock(start, float(f"{(float(str(times[-1])) - start) / max(len(times) - 1, 1):.6g}"))
    off = np.abs(even.at(np.arange(len(times))) - times)
    return even if len(times) == 1 or (off <= np.minimum(ROUNDING * np.abs(times), even.step / 4)).all() else None


def _behind_rounding(times: np.ndarray) -> Clock | None:
    """Late in a run, single precision stores 0, 1, 2, 3 as 0, 0, 2, 4. The roundest even clock that is stored so."""
    mean_step = (float(times[-1]) - float(times[0])) / max(len(times) - 1, 1)
    if not 0 < mean_step < 100 * ROUNDING * abs(times[-1]) < 1e30 or (times.astype(np.float32) != times).any():
        return None
    error, frames = np.spacing(np.abs(times).astype(np.float32)) / 2, np.arange(len(times))
    centred = frames - frames.mean()
    slope = centred @ (times.astype(np.float64) - times[0]) / (centred @ centred)
    for digits in range(1, 7):
        step = float(f"{slope:.{digits}g}")
        starts = times - step * frames
        earliest, latest = (starts - error).max(), (starts + error).min()
        if step > 0 and earliest <= latest + 1e-6 * step:
            whole = round((earliest + latest) / 2 / step) * step
            return Clock(float(np.clip(whole, earliest, latest)), step)
    return None
