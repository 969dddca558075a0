"""Which hills each run felt. In a well-tempered run the heights tell, since each records the bias beneath it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.weights.metadynamics.hills import Hills, joined
from mdmanifold.weights.metadynamics.potential import Potential

# Shares of the variance of ln(height) that the law explains. It is exact, but walkers read each other's hills late.
_EXACT, _ALONE, _WALKERS = 0.9995, 0.98, 0.5
_FELT = 0.2
"""The least correlation between the steps of the heights and of the bias, where the one depends on the other."""


class Tempering(NamedTuple):
    """The fit of ln(height) = constant - V / ((gamma - 1) kT)."""

    explained: float
    kt: float
    """In the unit of the hills."""
    correlation: float

    @property
    def exact(self) -> bool:
        """So close that no hill can be missing."""
        return self.explained > _EXACT

    def allows(self, kt: float) -> bool:
        return abs(self.kt / kt - 1) < 0.03 + (1 - self.explained) / 3


@dataclass(frozen=True)
class History:
    stretches: tuple[Hills, ...]
    """As they were written: each by one walker, or by several in step."""
    biases: tuple[Hills, ...]
    """One that all runs felt, or one for each stretch."""
    clocks: tuple[np.ndarray, ...] = ()
    """Where each stretch has its own clock: the times of its hills on that of the bias."""
    how: str = ""
    """Completes "The sets of hills"."""
    tempering: Tempering | None = None

    @property
    def by_run(self) -> bool:
        """Whether it matters which run wrote which stretch."""
        return bool(self.clocks) or len(self.biases) > 1


def history_of(files: Sequence[Sequence[Hills]]) -> History:
    """From the stretches of each file."""
    stretches = tuple(stretch for file in files for stretch in file)
    first, walkers = stretches[0], stretches[0].wall_clock is not None
    readings = _readings(stretches, appended=len(files) == 1 and not walkers)
    if not first.tempering.all() or np.ptp(first.heights) <= 1e-6 * first.heights.max():
        return next(readings)
    fits = []
    for reading in readings:
        law = min(map(_tempering_of, reading.biases))
        fits.append((law, reading))
        if law.explained > 1 - (1 - _EXACT) / 100:
            break
    law, best = max(fits, key=lambda fit: fit[0].explained)
    if law.correlation < _FELT and first.time[0] < 10 * first.pace:
        return fits[0][1]  # the heights follow some other rule, and the bias is still the sum of the hills
    if law.explained < (_WALKERS if len(stretches) > 1 and len(best.biases) == 1 else _ALONE):
        raise InputError(
            f"The heights in {first.name} show a bias that the hills given do not add up to. Give --hills once for "
            "each walker's file, and for each part of a restarted run."
        )
    return replace(best, tempering=law)


def _readings(stretches: tuple[Hills, ...], appended: bool) -> Iterator[History]:
    """The likeliest first."""
    together = History(stretches, (joined(stretches, [each.time for each in stretches]),), (), "built one bias")
    if sum(np.ptp(each.time) for each in stretches) <= 1.1 * np.ptp(together.biases[0].time):
        yield together
        return
    starts = np.cumsum([0.0, *(np.ptp(each.time) + each.pace for each in stretches[:-1])])
    clocks = tuple(each.time - each.time[0] + start for each, start in zip(stretches, starts, strict=True))
    in_turn = History(stretches, (joined(stretches, clocks),), clocks, "built one bias, one after another")
    if appended:
        yield in_turn
    if clocks := _wall_clocks(stretches):
        yield History(stretches, (joined(stretches, clocks),), clocks, "built one bias, each at its own speed")
    yield together
    if not appended:
        yield in_turn
    yield History(stretches, stretches, (), "each built a bias of its own")


def _wall_clocks(stretches: Sequence[Hills]) -> tuple[np.ndarray, ...]:
    """Walkers that share a folder need not start together or keep in step. The hills of one second are spread out."""
    seconds = [each.wall_clock for each in stretches if each.wall_clock is not None]
    if len(seconds) < len(stretches) or any((np.diff(each) < 0).any() or not np.ptp(each) for each in seconds):
        return ()
    start, clocks = min(each[0] for each in seconds), []
    for each in seconds:
        first, after = (np.searchsorted(each, each, side) for side in ("left", "right"))
        clocks.append(each - start + (np.arange(len(each)) - first + 0.5) / (after - first))
    return tuple(clocks)


def _tempering_of(hills: Hills) -> Tempering:
    if len(hills) < 4 or hills.heights.min() <= 0 or not hills.tempering.all():
        return Tempering(0.0, np.nan, 0.0)
    rows = slice(None, None, len(hills) // 20_000 + 1)
    bias = Potential(hills).grow(hills.centres[rows], hills.count_before(hills.time[rows]))
    series = np.array([bias / (1 / hills.tempering[rows] - 1), -np.log(hills.heights[rows])])
    (spread, shared), (_, of_heights) = np.cov(series)
    if not (shared > 0 and np.ptp(np.diff(series), axis=1).all()):
        return Tempering(0.0, np.nan, 0.0)
    return Tempering(shared**2 / (spread * of_heights), float(spread / shared), np.corrcoef(np.diff(series))[0, 1])
