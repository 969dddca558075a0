"""Figures that show how faithful a map is."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError
from mdmanifold.record import Record
from mdmanifold.views import style

_MOST_POINTS = 6000


def plot(name: str, record: Record, ax: Axes | None) -> Axes:
    if name not in _available(record):
        raise InputError(f"This map has no {name.replace('_', ' ')} to plot. It has: {', '.join(_available(record))}.")
    with style.drawing_on(ax) as ax:
        _DRAWINGS[name](ax, record)
    return ax


def figure(record: Record) -> Figure:
    names = _available(record)
    with style.styled():
        whole, axes = style.new_figure(len(names), columns=2 if len(names) == 4 else 3)
        for name, ax in zip(names, axes, strict=True):
            _DRAWINGS[name](ax, record)
    return whole


def _available(record: Record) -> list[str]:
    return [name for name in _DRAWINGS if name == "time" or name in record.quality]


def _with_unit(label: str, unit: str) -> str:
    return f"{label} ({style.plain(unit)})" if unit else label


def _shepard(ax: Axes, record: Record) -> None:
    true, mapped = record.quality["shepard"]
    ax.scatter(true, mapped, s=4, color=style.colour(0), alpha=0.25, linewidths=0, rasterized=True)
    if METHODS[record.model.method].keeps_distances:
        ax.axline((0, 0), slope=1, color="0.3", linewidth=0.8, label="exact")
        ax.legend(loc="upper left")
    ax.set_xlabel(_with_unit("True distance", record.model.distance_unit))
    ax.set(ylabel=_with_unit("Distance on the map", record.cv_unit), xlim=(0, None), ylim=(0, None))


def _spectrum(ax: Axes, record: Record) -> None:
    values = record.quality["spectrum"]
    chosen = record.quality.get("chosen", np.arange(min(record.cv.shape[1], len(values))))
    ax.plot(np.arange(len(values)) + 1, values, "o-", color="0.65", markerfacecolor="white", linewidth=0.8)
    for number, (name, position) in enumerate(zip(record.cv_names, chosen, strict=False)):
        ax.plot(position + 1, values[position], "o", color=style.colour(number), label=name)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Eigenvector", ylabel=METHODS[record.model.method].spectrum)
    ax.legend(loc="upper right")


def _bandwidth(ax: Axes, record: Record) -> None:
    bandwidths, sums, _ = record.quality["bandwidth_curve"]
    ax.loglog(bandwidths, sums, color=style.colour(0))
    ax.axvline(record.quality["bandwidth"], color=style.colour(1), label=f"h = {record.quality['bandwidth']:.3g}")
    unit = record.model.distance_unit
    ax.set(xlabel=_with_unit("Bandwidth h", unit and f"{unit}²"), ylabel="Mean of the kernel")
    ax.legend(loc="upper left")


def _time(ax: Axes, record: Record) -> None:
    """A band per coordinate. Runs follow one another, with a line between them."""
    runs, time, n = record.origin.run_spans(), record.origin.time, len(record.cv)
    rows = np.arange(0, n, 1 + n // _MOST_POINTS)
    along, label = rows.astype(float), "Row"
    starts = record.origin.run_starts
    ends = starts[1:].astype(float)
    if not np.isnan(time[rows]).any():
        elapsed = np.cumsum([0, *(time[run.stop - 1] - time[run.start] for run in runs)]) + time[0]
        run_of = record.origin.run_of(rows)
        per_unit, unit = (1000, "ns") if elapsed[-1] >= 1e4 else (1, "ps")
        along, ends = (time[rows] - time[starts][run_of] + elapsed[run_of]) / per_unit, elapsed[1:-1] / per_unit
        label = f"Time ({unit})" + ", run after run" * (len(runs) > 1)
    names = record.cv_names[:6]
    for number, values in enumerate(record.cv[rows].T[: len(names)]):
        heights = (values - values.min()) / (np.ptp(values) or 1) * 0.85 - 0.425 - number
        ax.plot(
            along,
            heights,
            ".",
            markersize=1.5 if n > 500 else 4,
            markeredgewidth=0,
            color=style.colour(number),
            rasterized=True,
        )
    for end in ends[:50]:
        ax.axvline(end, color="0.5", linewidth=0.6)
    ax.set_yticks(-np.arange(len(names)), names)
    ax.set(xlabel=label, ylabel="Each over its own range", xmargin=0.01)


_DRAWINGS = {"shepard": _shepard, "spectrum": _spectrum, "bandwidth_curve": _bandwidth, "time": _time}
