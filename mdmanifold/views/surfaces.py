"""Free-energy surfaces and other fields on their grid, as filled contours or curves."""

from dataclasses import replace
from typing import Any

import contourpy
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, Colormap, LogNorm
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from mdmanifold.landscape.surface import Grid
from mdmanifold.views.style import APART_COLOURS, ENERGY_COLOURS, ERROR_COLOURS, colour, plain
from mdmanifold.weights.multistate.coupling import Coupling

_STEPS = (1, 2, 2.5, 5, 10)


def levels_up_to(top: float) -> np.ndarray:
    """Round contour levels from zero."""
    return np.asarray(MaxNLocator(24, steps=_STEPS).tick_values(0, max(top, 1e-3)))


def draw_surface(
    ax: Axes,
    grid: Grid,
    levels: np.ndarray,
    colours: Colormap | None = None,
    label: str | None = None,
    apart: np.ndarray | None = None,
) -> None:
    """The cells that are `apart` are drawn in grey."""
    label = plain(label or local_energy_label(grid))
    joined = grid if apart is None else replace(grid, support=np.where(apart, 0, grid.support))
    if len(grid.axes) == 1:
        draw_curve(ax, joined, label)
        ax.set_ylim(-0.03 * levels[-1], levels[-1])
    else:
        _draw_field(ax, joined, levels, colours or ENERGY_COLOURS, label)
    if apart is None:
        return
    rest = replace(grid, support=np.where(apart, grid.support, 0))
    if len(grid.axes) == 1:
        draw_curve(ax, rest, label, color="0.6")
    else:
        _fill(ax, rest, levels, APART_COLOURS)
    words = "Grey: no run goes there and back, so its depth\ncannot be compared. It is drawn from its own minimum."
    ax.annotate(words, (0, 1), (0, 4), "axes fraction", "offset points", fontsize=7, color="0.3")
    ax.set_title(" ", pad=24)


def local_energy_label(grid: Grid) -> str:
    return f"Local free energy, \N{MINUS SIGN}kT ln p ({grid.unit})"


def draw_isolated(ax: Axes, points: np.ndarray) -> None:
    """Frames too scattered to give a free energy, as dots."""
    if points.shape[1] == 2 and len(points):
        points = points[:: len(points) // 20_000 + 1]
        ax.plot(*points.T, ".", color="0.62", markersize=1.8, markeredgewidth=0, zorder=0.5, rasterized=True)


def draw_error(ax: Axes, error: Grid) -> None:
    label = f"Standard error ({error.unit})"
    if len(error.axes) == 1:
        draw_curve(ax, error, label)
        ax.set_ylim(bottom=0)
    else:
        known = error.values[np.isfinite(error.values)]
        _draw_field(
            ax, error, levels_up_to(float(np.quantile(known, 0.98)) if len(known) else 1.0), ERROR_COLOURS, label
        )
    if not np.isfinite(error.values).any():
        ax.text(0.5, 0.5, "not determined", transform=ax.transAxes, ha="center", va="center")


def draw_difference(ax: Axes, change: Grid) -> None:
    label = f"Local free-energy difference ({change.unit})"
    sizes = np.abs(change.values[np.isfinite(change.values)])
    if len(change.axes) == 1:
        ax.axhline(0, color="0.7", linewidth=0.7)
        draw_curve(ax, change, label)
    else:
        top = max(float(np.quantile(sizes, 0.98)), 0.5) if len(sizes) else 1.0
        levels = np.asarray(MaxNLocator(20, steps=_STEPS, symmetric=True).tick_values(-top, top))
        _draw_field(ax, change, levels, matplotlib.colormaps["RdBu_r"], label)
    if not len(sizes):
        ax.text(0.5, 0.5, "no ground in common", transform=ax.transAxes, ha="center", va="center")


def draw_curve(ax: Axes, grid: Grid, label: str, **line: Any) -> None:
    """A one-dimensional grid."""
    line.setdefault("color", colour(0))
    ax.plot(grid.axes[0], grid.values, marker="" if grid.smoothed else ".", **line)
    ax.set_ylabel(label)
    frame_axes(ax, grid)


def draw_band(ax: Axes, grid: Grid, error: Grid) -> None:
    """The 95% interval around a one-dimensional surface."""
    margin = 1.96 * error.values
    ax.fill_between(grid.axes[0], grid.values - margin, grid.values + margin, color=colour(0), alpha=0.2, linewidth=0)


def draw_outline(ax: Axes, grid: Grid, levels: np.ndarray) -> None:
    """Lines alone, to go with coloured frames."""
    if len(grid.axes) == 1:
        draw_curve(ax, grid, local_energy_label(grid), color="0.6", linewidth=0.5, zorder=0.5)
        ax.set_ylim(-0.03 * levels[-1], levels[-1])
    elif np.isfinite(grid.values).any():
        ax.contour(*grid.axes, grid.values.T, levels[2:-1:3], colors="0.15", linewidths=0.3, alpha=0.5)
    frame_axes(ax, grid)


def frame_axes(ax: Axes, grid: Grid) -> None:
    """Label the axes, and fit them to the grid."""
    for axis, name, *limits in zip("xy", grid.names, grid.lattice.low, grid.lattice.high, strict=False):
        ax.set(**{f"{axis}label": plain(axis_label(grid, name)), f"{axis}lim": limits})


def axis_label(grid: Grid, name: str) -> str:
    unit = grid.coordinates[grid.names.index(name)].unit
    return f"{name} ({unit})" if unit else name


def draw_overlap(ax: Axes, coupling: Coupling, system: str) -> None:
    """MBAR's overlap matrix. Runs are well joined where an unbroken band follows the diagonal."""
    assert coupling.mbar is not None
    overlap, names, label = coupling.mbar.overlap, coupling.names, "Temperature"
    if coupling.kind == "window":
        names = [", ".join(f"{value:.3g}" for value in centre) for centre in coupling.mbar.potentials.terms[0].T]
        label = "Centre"
    image = ax.imshow(np.ma.masked_less(overlap, 1e-3), ERROR_COLOURS, LogNorm(1e-3, 1), origin="lower", aspect="auto")
    ticks = range(0, len(names), -(-len(names) // 7))
    ax.set_xticks(ticks, names[:: ticks.step], rotation=30, ha="right", rotation_mode="anchor")
    ax.set_yticks(ticks, names[:: ticks.step])
    ax.set(xlabel=label, title=plain(f"Overlap of the {coupling.kind}s" + (f" of {system}" if system else "")))
    ax.figure.colorbar(image, ax=ax, label="Share of frames", pad=0.03, aspect=22)


def _draw_field(ax: Axes, grid: Grid, levels: np.ndarray, colours: Colormap, label: str) -> None:
    _fill(ax, grid, levels, colours)
    scale = matplotlib.cm.ScalarMappable(BoundaryNorm(levels, colours.N, clip=True), colours)
    beyond = "both" if levels[0] < 0 else "max"
    ticks = MaxNLocator(7, steps=(1, 2, 5, 10))
    ax.figure.colorbar(scale, ax=ax, label=label, pad=0.03, aspect=22, ticks=ticks, extend=beyond).minorticks_off()
    frame_axes(ax, grid)


def _fill(ax: Axes, grid: Grid, levels: np.ndarray, colours: Colormap) -> None:
    norm = BoundaryNorm(levels, colours.N, clip=True)
    inside = (levels[0] + 1e-9 * np.ptp(levels), levels[-1] - 1e-9 * np.ptp(levels))
    if not grid.smoothed:
        ax.pcolormesh(*grid.axes, grid.values.T, cmap=colours, norm=norm, shading="nearest", rasterized=True)
    elif np.isfinite(grid.values).any():
        x, y, field, support = _to_the_edges(grid)
        # Clipping a continuous field gives the sampled region a smooth rim, where masking would give a staircase.
        rim = _rim(x, y, support)
        field = np.nan_to_num(field, nan=inside[1]).clip(*inside)
        fills = ax.contourf(x, y, field, levels, cmap=colours, norm=norm)
        lines = ax.contour(x, y, field, levels[::2], colors="black", linewidths=0.25, alpha=0.3, linestyles="solid")
        for artist in (fills, lines):
            artist.set_clip_path(rim, ax.transData)
        ax.add_artist(PathPatch(rim, fill=False, edgecolor="0.6", linewidth=0.35, zorder=2))  # a pale island shows too


def _to_the_edges(grid: Grid) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """x, y, field[y, x] and support[y, x], with one more cell on each side so that contours reach the frame."""
    lattice = grid.lattice
    picks = [
        np.arange(-1, n + 1) % n if periodic else np.arange(-1, n + 1).clip(0, n - 1)
        for n, periodic in zip(lattice.shape, lattice.periodic, strict=True)
    ]
    x, y = (lattice.low[axis] + np.arange(-0.5, n + 1) * lattice.step[axis] for axis, n in enumerate(lattice.shape))
    support = np.where(np.isfinite(grid.unmasked), grid.support, 0)
    return x, y, grid.unmasked[np.ix_(*picks)].T, support[np.ix_(*picks)].T


def _rim(x: np.ndarray, y: np.ndarray, support: np.ndarray) -> Path:
    generator = contourpy.contour_generator(x, y, np.log(support.clip(0.05, 20)), fill_type="OuterCode")
    return Path.make_compound_path(*map(Path, *generator.filled(-1e-9, np.inf)))
