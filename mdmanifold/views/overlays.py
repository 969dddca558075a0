"""What is drawn on or beside a surface: coloured frames, basins, marks, paths, convergence and ranked features."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from mdmanifold.landscape.surface import Grid
from mdmanifold.views.listing import time_scale
from mdmanifold.views.style import ANGLE_COLOURS, PALETTE, colour, plain

_ACCENT = "#D55E00"
_HALO = [withStroke(linewidth=2.2, foreground="white")]
_LABEL_OFFSET = 0.07
"""15 points, as a share of a panel."""
_MOST_DOTS = 30_000
_MOST_IN_LEGEND = 10


def rows_to_draw(rows: int) -> np.ndarray:
    """Sorted rows, evenly spread, and few enough to draw quickly."""
    return np.arange(0, rows, -(-rows // _MOST_DOTS))


def draw_frames(
    ax: Axes, points: np.ndarray, values: np.ndarray, label: str, categories: Sequence[str] = (), cyclic: bool = False
) -> None:
    """Frames as dots coloured by `values`, which index `categories` if there are any."""
    order = np.random.default_rng(0).permutation(len(points))  # so that the last frames do not hide the first
    x, y = points[order].T
    dots = {"s": np.clip(30_000 / len(points), 2, 20), "linewidths": 0, "rasterized": True}
    if 0 < len(categories) <= _MOST_IN_LEGEND:
        ax.scatter(x, y, c=to_rgba_array(PALETTE)[values[order]], **dots)
        handles = [Line2D([], [], marker="o", linestyle="", color=colour(index)) for index in range(len(categories))]
        _legend_beside(ax, handles, categories, label)
    else:
        cloud = ax.scatter(x, y, c=values[order], cmap=ANGLE_COLOURS if cyclic else "viridis", **dots)
        ax.figure.colorbar(cloud, ax=ax, label=plain(label), pad=0.03, aspect=22)


def on_axes(grid: Grid, points: np.ndarray) -> np.ndarray:
    """(n, 2) places on the plot: on a one-dimensional surface, points sit on the curve."""
    return points if len(grid.axes) == 2 else np.column_stack([points, grid.at(points)])


def label_basins(ax: Axes, places: np.ndarray) -> None:
    """Numbers in discs, set off towards the middle of the plot so that they hide neither a basin nor each other."""
    spots = _as_shares(ax, places) @ np.array([1, 1j])
    taken = list(spots[~np.isnan(spots)])
    turns = np.exp(1j * np.pi / 4 * np.array([0, 1, -1, 2, -2, 3, -3, 4]))
    for number, (place, spot) in enumerate(zip(places, spots, strict=True), 1):
        if np.isnan(spot):  # a system that never goes there
            continue
        ways = turns * np.exp(1j * np.angle(0.5 + 0.5j - spot))
        room = np.abs(np.subtract.outer(spot + _LABEL_OFFSET * ways, taken)).min(axis=1)
        way = ways[np.minimum(room, 0.95 * _LABEL_OFFSET).argmax()]
        taken.append(spot + _LABEL_OFFSET * way)
        ax.annotate(
            str(number),
            place,
            xytext=(15 * way.real, 15 * way.imag),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=8,
            fontweight="bold",
            bbox={"boxstyle": "circle,pad=0.22", "facecolor": "white", "edgecolor": "0.15", "linewidth": 0.6},
            arrowprops={"arrowstyle": "-", "color": _ACCENT, "linewidth": 0.9, "shrinkA": 0, "shrinkB": 0},
        )


def draw_marks(ax: Axes, marks: Mapping[str, np.ndarray]) -> None:
    """Each named set of (n, 2) places as stars. The axes grow to take in any that lie off the map."""
    for name, places in marks.items():
        places = np.nan_to_num(places, nan=ax.get_ylim()[1])
        for axis, get, put in ((0, ax.get_xlim, ax.set_xlim), (1, ax.get_ylim, ax.set_ylim)):
            (low, high), values = get(), places[:, axis]
            margin = 0.04 * (high - low)
            put(
                low if values.min() >= low else values.min() - margin,
                high if values.max() <= high else values.max() + margin,
            )
        ax.plot(*places.T, "*", color=_ACCENT, markersize=10, markeredgecolor="white", markeredgewidth=0.6, zorder=4)
        right, below = _as_shares(ax, places)[0] <= 0.5  # clear of a basin's number, which is set off inwards
        ax.annotate(
            plain(name),
            places[0],
            xytext=(4 if right else -4, -11 if below else 6),
            textcoords="offset points",
            ha="left" if right else "right",
            fontsize=8,
            path_effects=_HALO,
        )


def draw_path(ax: Axes, grid: Grid, points: np.ndarray) -> None:
    wraps = np.flatnonzero((np.abs(np.diff(points, axis=0)) > grid.lattice.extent / 2).any(axis=1)) + 1
    line = np.insert(on_axes(grid, points), wraps, np.nan, axis=0)
    ax.plot(*line.T, color=_ACCENT, linewidth=1.3, path_effects=_HALO)


def draw_transition_state(ax: Axes, places: np.ndarray) -> None:
    dots = ax.scatter(places[:, 0], places[:, 1], s=7, color="0.1", edgecolors="white", linewidths=0.3, zorder=2.5)
    ax.legend([dots], ["transition state"], loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, handletextpad=0)


def draw_profile(ax: Axes, progress: np.ndarray, energies: np.ndarray, unit: str, ends: tuple[int, int]) -> None:
    ax.plot(progress, energies, color=_ACCENT)
    if np.isnan(energies).any():
        gaps = ax.fill_between(
            progress, 0, 1, where=np.isnan(energies).tolist(), transform=ax.get_xaxis_transform(), color="0.93"
        )
        ax.legend([gaps], ["not sampled"])
    ax.set(xlabel=f"Share of the path from basin {ends[0]} to {ends[1]}", ylabel=f"Free energy ({unit})", xlim=(0, 1))


def draw_convergence(
    ax: Axes, times: np.ndarray, curves: np.ndarray, errors: np.ndarray, unit: str, time_unit: str
) -> None:
    """Each basin's (steps, basins) free energy as the runs lengthen, with the final value's 95% interval as a band."""
    handles, names = [], []
    size, time_unit = time_scale(times[-1], time_unit)
    for basin in range(1, min(len(errors), _MOST_IN_LEGEND)):
        known = np.isfinite(errors[basin])
        handles += ax.plot(times / size, curves[:, basin], "-" if known else ":", color=colour(basin))
        names.append(f"{basin + 1}" if known else f"{basin + 1}: not determined")
        if known:
            final, margin = curves[-1, basin], 1.96 * errors[basin]
            ax.axhspan(final - margin, final + margin, color=colour(basin), alpha=0.15, linewidth=0)
    if handles:
        _legend_beside(ax, handles, names, "Basin")
    else:
        ax.text(0.5, 0.5, "one basin only", transform=ax.transAxes, ha="center", va="center")
    ax.set(xlabel=f"Time used of each run ({time_unit})", ylabel=f"Free energy above basin 1 ({unit})")
    ax.set_xlim(0, times[-1] / size)


def draw_ranking(ax: Axes, title: str, names: Sequence[str], scores: Sequence[float]) -> None:
    ax.barh(range(len(names)), scores, color=colour(0), height=0.7)
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="Score", title=plain(title))


def _legend_beside(ax: Axes, handles: Sequence[Line2D], names: Sequence[str], title: str) -> None:
    labels = [plain(name) for name in names]
    ax.legend(handles, labels, title=plain(title), loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.4)


def _as_shares(ax: Axes, places: np.ndarray) -> np.ndarray:
    """Of the axes' width and height."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    return (places - low) / (high - low)
