"""One system's rates, as users hold them."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.states.kinetics.passage_times import is_bound
from mdmanifold.states.kinetics.rates import Rates
from mdmanifold.states.populations import Populations
from mdmanifold.views.listing import Listed, Listing, json_values, time_scale, time_text, with_time_error
from mdmanifold.words import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

KEYS = (
    "time_unit",
    "passage_time",
    "passage_time_error",
    "passage_time_is_bound",
    "timescales",
    "timescale_errors",
    "lag",
    "markovian",
)
_MOST_IN_MATRIX = 6


class Kinetics(Listed):
    """Times are in `time_unit`, errors are standard errors, and NaN stands for what is not determined."""

    def __init__(self, rates: Rates, populations: Populations, system: str = ""):
        self.rates, self.populations, self.system, self.time_unit = rates, populations, system, rates.clock.unit

    @property
    def passage_time(self) -> np.ndarray:
        """[from, to]: the mean time from arriving in one basin until first reaching another."""
        return self.rates.passage_times[0]

    @property
    def passage_time_error(self) -> np.ndarray:
        return self.rates.passage_times[1]

    @property
    def passage_time_is_bound(self) -> np.ndarray:
        """Where the frames are too far apart to give more than an upper bound, which has no error."""
        return is_bound(*self.rates.passage_times)

    @property
    def timescales(self) -> np.ndarray:
        """The slowest relaxation times, -lag / ln(eigenvalue), of the basins' Markov model."""
        return self.rates.relaxation.timescales[0]

    @property
    def timescale_errors(self) -> np.ndarray:
        return self.rates.relaxation.timescales[1]

    @property
    def lag(self) -> float:
        """Of that model: the shortest at which its timescales have levelled off."""
        return self.rates.relaxation.lag

    @cached_property
    def markovian(self) -> bool | None:
        """Whether that model passes the Chapman-Kolmogorov test. None where there is nothing to test."""
        test = self.rates.relaxation.test
        return None if test is None else test.passed

    def plot_network(self, ax: "Axes | None" = None) -> "Axes":
        """The basins as discs with their populations and lifetimes. An arrow's weight shows its transitions."""
        return views.kinetics.plot_network(self.rates, self.populations, ax, self.system)

    def plot_timescales(self, ax: "Axes | None" = None) -> "Axes":
        """The implied timescales against the lag. They should level off."""
        return views.kinetics.plot_timescales(self.rates, ax)

    def plot_chapman_kolmogorov(self, ax: "Axes | None" = None) -> "Axes":
        """How the basins empty, by the Markov model and in the runs."""
        return views.kinetics.plot_chapman_kolmogorov(self.rates, ax)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        return {name: json_values(getattr(self, name)) for name in KEYS}

    def listings(self) -> list[Listing]:
        known = self.passage_time[self.passage_time > 0]
        if not len(known):
            return []
        count = len(self.passage_time) - (self.rates.states.between is not None)  # that one is the last
        shown = min(count, _MOST_IN_MATRIX)
        size, unit = time_scale(float(np.median(known)), self.time_unit)
        rows = [
            [f"from {start + 1}", *("-" if start == end else self._cell(start, end, size) for end in range(shown))]
            for start in range(shown)
        ]
        among = f" among the first {shown} basins" * (shown < count)
        title = f"Mean first-passage times{f' of {self.system}' * bool(self.system)}{among} ({unit}):"
        return [Listing(title, ["", *(f"to {end + 1}" for end in range(shown))], rows, self._notes())]

    def _cell(self, start: int, end: int, size: float) -> str:
        return with_time_error(self.passage_time[start, end] / size, self.passage_time_error[start, end] / size, "")

    def _notes(self) -> list[str]:
        if not np.isfinite(self.passage_time + self.passage_time.T)[~np.eye(len(self.passage_time), dtype=bool)].any():
            return []
        if not len(self.timescales):
            return ["The basins relax faster than frames were saved, so there are no relaxation times."]
        times = (with_time_error(*each, self.time_unit) for each in zip(*self.rates.relaxation.timescales, strict=True))
        return [f"Relaxation times, at a lag of {self._time(self.lag)}: {', '.join(times)}.", self.check]

    @property
    def check(self) -> str:
        """The result of the Chapman-Kolmogorov test, in words."""
        test = self.rates.relaxation.test
        if test is None:
            return "The Chapman-Kolmogorov test cannot be made: the runs allow no longer lag."
        if test.passed:
            return (
                "The Chapman-Kolmogorov test is passed: within the noise, that model predicts how the basins empty, "
                f"up to {self._time(test.times[-1])}."
            )
        failing = listed([str(basin + 1) for basin in np.flatnonzero(test.misses)])
        return (
            f"The Chapman-Kolmogorov test fails: that model misses how basin {failing} empties by up to "
            f"{100 * test.misses.max():.0f} points. There may be slow states within them, so take these times as rough."
        )

    def _time(self, value: float) -> str:
        return time_text(value, self.time_unit)
