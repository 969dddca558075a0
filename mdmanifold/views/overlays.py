"""What is drawn on or beside a surface: coloured frames, basins, marks, paths, convergence and ranked features."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from mdmanifold.embedding.outliers import inlier_range
from mdmanifold.landscape.surface import Grid
from mdmanifold.views.listing import time_scale
from mdmanifold.views.style import category_colours, colour, plain

_ACCENT = "#D55E00"
_HALO = [withStroke(linewidth=2.2, foreground="white")]
_PANEL_POINTS = np.array([215, 205])  # about the size of a panel's axes
_LABEL_WIDTH = 16  # points
_MOST_DOTS, _TURNS = 30_000, 4
_MOST_IN_LEGEND, _MOST_LABELS = 30, 30
_MOST_CURVES = 10


def rows_to_draw(rows: int) -> np.ndarray:
    """Sorted rows, evenly spread, and few enough to draw quickly."""
    return np.arange(0, rows, -(-rows // _MOST_DOTS))


def draw_values(ax: Axes, points: np.ndarray, values: np.ndarray, label: str, colours: Colormap | str) -> None:
    """Frames as dots, with a colour bar that a few outlying values do not stretch."""
    order = np.random.default_rng(0).permutation(len(points))  # so that the last frames do not hide the first
    finite = values[np.isfinite(values)].astype(float)
    low, high = inlier_range(finite, np.full(len(finite), 1 / max(len(finite), 1))) if np.ptp(finite) else (None, None)
    dots: dict[str, Any] = {"s": _dot_size(len(points)) ** 2, "linewidths": 0, "rasterized": True}
    cloud = ax.scatter(points[order, 0], points[order, 1], c=values[order], cmap=colours, vmin=low, vmax=high, **dots)
    ax.figure.colorbar(cloud, ax=ax, label=plain(label), pad=0.03, aspect=22)


def draw_categories(
    ax: Axes, points: np.ndarray, index: np.ndarray, names: Sequence[str] = (), title: str = ""
) -> None:
    """Frames as dots in their category's colour, with a legend if there are `names`.

    Dots of one colour draw ten times faster together. So that none hides another, they are laid down in turns.
    """
    colours, turn = category_colours(index.max() + 1), np.random.default_rng(0).integers(_TURNS, size=len(index))
    dots: dict[str, Any] = {"markersize": _dot_size(len(points)), "markeredgewidth": 0, "rasterized": True, "zorder": 1}
    shades, shade = np.unique(colours, axis=0, return_inverse=True)
    for layer in range(_TURNS):
        for number in np.random.default_rng(layer).permutation(len(shades)):
            ax.plot(*points[(turn == layer) & (shade[index] == number)].T, "o", color=shades[number], **dots)
    if listed := names[:_MOST_IN_LEGEND]:
        handles = [Line2D([], [], marker="o", linestyle="", color=each) for each in category_colours(len(listed))]
        _legend_beside(ax, handles, listed, title + f" (of {len(names):,})" * (len(names) > len(listed)))


def _dot_size(count: int) -> float:
    return float(np.clip(25_000 / count, 1.5, 20) ** 0.5)


def on_axes(grid: Grid, points: np.ndarray) -> np.ndarray:
    """(n, 2) places on the plot: on a one-dimensional surface, points sit on the curve."""
    return points if len(grid.axes) == 2 else np.column_stack([points, grid.at(points)])


def label_basins(ax: Axes, places: np.ndarray) -> None:
    """Numbers in discs of the basins' colours, each at the nearest spot that hides no basin and no other number."""
    spots = (_as_shares(ax, places[:_MOST_LABELS]) * _PANEL_POINTS) @ np.array([1, 1j])
    taken, middle = list(spots[~np.isnan(spots)]), _PANEL_POINTS @ [0.5, 0.5j]
    turns = np.array(sorted(range(-11, 13), key=abs))
    offsets = np.outer(np.arange(17, 130, 7), np.exp(1j * np.pi / 12 * turns)).ravel()
    for number, (place, spot, shade) in enumerate(zip(places, spots, category_colours(len(spots)), strict=False), 1):
        if np.isnan(spot):  # a system that never goes there
            continue
        ways = offsets * np.exp(1j * np.angle(middle - spot))
        ends = spot + ways
        inside = np.minimum(middle.real - abs(ends.real - middle.real), middle.imag - abs(ends.imag - middle.imag))
        room = np.minimum(np.abs(np.subtract.outer(ends, taken)).min(axis=1), 2 * inside)
        way = ways[np.minimum(room, _LABEL_WIDTH).argmax()]
        taken.append(spot + way)
        ax.annotate(
            str(number),
            place,
            xytext=(way.real, way.imag),
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=7.5,
            fontweight="bold",
            bbox={"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": shade, "linewidth": 1.3},
            arrowprops={"arrowstyle": "-", "color": _ACCENT, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 0},
            zorder=5 - number / 1000,
        ).set_in_layout(False)


def draw_borders(ax: Axes, grid: Grid, territories: np.ndarray) -> None:
    """Dashes where one basin's frames give way to another's; on a profile, a band in each one's colour."""
    owners = np.where(np.isnan(grid.values), -1, territories.reshape(grid.values.shape))
    if len(grid.axes) == 1:
        colours = np.vstack([category_colours(owners.max() + 1), np.ones(3)])[owners]
        edges = np.linspace(grid.lattice.low[0], grid.lattice.high[0], len(owners) + 1)
        ax.pcolormesh(edges, [0, 0.015], colours[None], transform=ax.get_xaxis_transform(), rasterized=True)
        return
    for basin in np.unique(owners[owners > 0])[:_MOST_LABELS]:
        against_earlier = np.ma.masked_where((owners < 0) | (owners > basin), owners == basin)
        if np.ptp(against_earlier * 1):
            ax.contour(*grid.axes, against_earlier.T, [0.5], colors=_ACCENT, linewidths=0.7, linestyles="dashed")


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
    for basin in range(1, min(len(errors), _MOST_CURVES)):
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
    ax.set(xlabel=f"Time used of each run ({time_unit})", ylabel=f"Free energy above\nbasin 1 ({unit})")
    ax.set_xlim(0, times[-1] / size)


def draw_ranking(ax: Axes, title: str, names: Sequence[str], scores: Sequence[float]) -> None:
    ax.barh(range(len(names)), scores, color=colour(0), height=0.7)
    ax.set_yticks(range(len(names)), [plain(name) for name in names])
    ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5), xlabel="Score", title=plain(title))


def _legend_beside(ax: Axes, handles: Sequence[Line2D], names: Sequence[str], title: str) -> None:
    labels = [plain(name) for name in names]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": -(-len(labels) // 15)}
    ax.legend(handles, labels, title=plain(title), handletextpad=0.2, columnspacing=0.5, **place)


def _as_shares(ax: Axes, places: np.ndarray) -> np.ndarray:
    """Of the axes' width and height."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    return (places - low) / (high - low)
