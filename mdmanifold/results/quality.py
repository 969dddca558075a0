"""A map's quality, as users hold it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.embedding.registry import METHODS, as_used
from mdmanifold.record import Record
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.views.saving import save_figure
from mdmanifold.words import time_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FIGURES = "stress", "eigenvalues", "gap", "trustworthiness", "continuity", "intrinsic_dimension", "landmark_error"
_AS_USED = "landmarks", "bandwidth", "sigmoid", "lag"
_ARRAYS = "spectrum", "misfit", "outside", "bandwidth_curve"


class Quality(Listed):
    """How far a map can be trusted. A measure is None where the method or the input has no such thing.

    Attributes
    ----------
    stress : of a Sammon map or sketch-map, among its landmarks.
    eigenvalues, spectrum, gap : of the returned coordinates; of a few more; and the fall after the last returned.
    trustworthiness : 1 if all neighbours on the map are true neighbours; about 0.5 for a random map.
    continuity : 1 if all true neighbours are neighbours on the map.
    intrinsic_dimension : of the frames themselves, thermal noise included.
    correlation_time : per coordinate, in `time_unit`; None where it outlasts the runs.
    landmark_error : per coordinate, in its standard deviations.
    misfit, outside : per frame.
    landmarks, bandwidth, sigmoid, lag : settings as they were used.
    """

    def __init__(self, record: Record) -> None:
        self.record = record
        vars(self).update({name: record.quality.get(name) for name in (*_FIGURES, *_AS_USED, *_ARRAYS)})
        origin = record.origin
        first = max(origin.run_spans(), key=lambda run: run.stop - run.start)
        span = origin.time[first.stop - 1] - origin.time[first.start]
        step = span / (first.stop - first.start - 1) if span > 0 else record.settings.get("stride", 1)
        self._step = float(step)
        self.time_unit = "ps" if span > 0 else "frames"
        self.correlation_time = [rows and float(rows * step) for rows in record.quality["correlation_rows"]]

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def to_dict(self) -> dict[str, Any]:
        """The measures of the whole map, as JSON values."""
        names = *_FIGURES, *_AS_USED, "spectrum", "correlation_time", "time_unit"
        plain = {name: np.asarray(getattr(self, name)).tolist() for name in names}
        return plain | {"frames_outside": int(self.outside.sum())}

    def sentences(self) -> list[str]:
        """The findings in plain words."""
        said = []
        if self.trustworthiness is not None and METHODS[self.record.model.method].keeps_neighbours:
            worse = min(self.trustworthiness, self.continuity)
            verdict = "very well" if worse >= 0.95 else "well" if worse >= 0.85 else "only roughly"
            said.append(
                f"Neighbours are kept {verdict}: trustworthiness {self.trustworthiness:.2f}, "
                f"continuity {self.continuity:.2f} (1 is perfect, 0.5 is chance)."
            )
        if self.stress is not None:
            said.append(f"The stress is {self.stress:.3g} (0 is perfect).")
        if self.intrinsic_dimension is not None:
            lost = self.intrinsic_dimension > self.record.cv.shape[1] + 1
            said.append(
                f"The frames spread in about {self.intrinsic_dimension:.0f} dimension(s)"
                + (", noise included, so frames on one spot of the map may still differ." if lost else ".")
            )
        if self.landmark_error and max(self.landmark_error) > 0.3:
            unsteady = ", ".join(np.array(self.record.cv_names)[np.array(self.landmark_error) > 0.3])
            said.append(f"Other landmarks would change {unsteady}: try more components or more landmarks.")
        if count := int(self.outside.sum()):
            where = "outside what the map has seen" if self.record.is_projected else "far from all others"
            said.append(
                f"{count:,} frame(s) ({100 * count / len(self.outside):.3g}%) lie {where}, and their positions mean "
                "little. They are flagged in quality/outside."
            )
        return said

    def listings(self) -> list[Listing]:
        columns = {"": self.record.cv_names, "correlation time": self.durations()}
        if self.eigenvalues is not None:
            columns["eigenvalue"] = [f"{value:.4g}" for value in self.eigenvalues]
        if self.landmark_error:
            columns["landmark error"] = [f"{error:.1%}" for error in self.landmark_error]
        notes = self.sentences()
        if self.gap is not None:
            notes.insert(0, METHODS[self.record.model.method].gap(as_used(self.record)))
        return [Listing("Quality", list(columns), list(zip(*columns.values(), strict=True)), notes)]

    def durations(self) -> list[str]:
        """The correlation times, rounded and with their unit."""
        return [self._duration(time) for time in self.correlation_time]

    def _duration(self, time: float | None) -> str:
        if time is None:
            return "longer than the runs"
        return "under " * (time < self._step) + time_text(max(time, self._step), self.time_unit)

    def plot_shepard(self, ax: "Axes | None" = None) -> "Axes":
        """Distances on the map against true distances, for a sample of pairs."""
        return views.quality.plot("shepard", self.record, ax)

    def plot_spectrum(self, ax: "Axes | None" = None) -> "Axes":
        """The eigenvalues, with those of the returned coordinates marked."""
        return views.quality.plot("spectrum", self.record, ax)

    def plot_bandwidth(self, ax: "Axes | None" = None) -> "Axes":
        """The log-log curve from which an automatic global bandwidth was chosen."""
        return views.quality.plot("bandwidth_curve", self.record, ax)

    def plot_time(self, ax: "Axes | None" = None) -> "Axes":
        """The coordinates against time, run after run."""
        return views.quality.plot("time", self.record, ax)

    def figure(self) -> "Figure":
        """All of those plots that apply, as a figure that pyplot does not hold."""
        return views.quality.figure(self.record)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write that figure as PNG, PDF or SVG."""
        return save_figure(self.figure(), path)
