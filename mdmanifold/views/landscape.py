"""An analysis as figures: its surface with basins, marks or coloured frames, its systems, errors and convergence."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from scipy.sparse.csgraph import connected_components

from mdmanifold.errors import InputError
from mdmanifold.landscape.surface import Grid
from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.populations import Populations, convergence
from mdmanifold.views import overlays, style, surfaces
from mdmanifold.words import time_scale
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.marks import Marks, place_marks
from mdmanifold.workflow.subjects.features import Feature

_DEEPEST_SCALE = 15  # kT, for colours: a biased run can reach so much higher that all its basins would share one


def plot(
    analysis: Analysis,
    ax: Axes | None,
    basins: bool = False,
    color_by: str | np.ndarray | None = None,
    mark: Marks = (),
    cmap: Colormap | str | None = None,
    label: str | None = None,
) -> Axes:
    grid, points, marks = analysis.grid, analysis.subject.ensemble.points, place_marks(analysis.subject, mark)
    rows, colours = overlays.rows_to_draw(len(points)), style.colour_map(cmap)
    feature = None if color_by is None else _colouring(analysis, color_by, rows)
    with style.drawing_on(ax) as ax:
        if feature is None:
            _draw_surface(ax, analysis, grid, analysis.sampling.pooled, colours, label)
            surfaces.draw_isolated(ax, points[np.isnan(grid.values).ravel()[analysis.density.cells]])
        else:
            label = label or (f"{feature.name} ({feature.unit})" if feature.unit else feature.name)
            places = overlays.on_axes(grid, points[rows])
            if feature.categories:
                overlays.draw_categories(ax, places, feature.values, feature.categories, label)
            else:
                usual = style.ANGLE_COLOURS if feature.cyclic else "viridis"
                overlays.draw_values(ax, places, feature.values, label, colours or usual)
            surfaces.draw_outline(ax, grid, _levels(analysis))
        _annotate(ax, analysis, grid, basins, marks, borders=feature is None)
    return ax


def _draw_surface(
    ax: Axes, analysis: Analysis, grid: Grid, populations: Populations, colours: Colormap | None, label: str | None
) -> None:
    """Basins that no run joins both ways with the main one get no colour that could be compared with its."""
    owners = analysis.territories.reshape(grid.values.shape)
    apart = ~populations.exchanging & (populations.shares > 0)
    if analysis.recorded is not None or not (apart[owners] & np.isfinite(grid.values)).any():
        surfaces.draw_surface(ax, grid, _levels(analysis), colours, label)
        return
    group = np.where(apart, 1 + connected_components(populations.transitions > 0, connection="strong")[1], 0)[owners]
    lowest = np.full(len(apart) + 1, np.inf)
    np.fmin.at(lowest, group, grid.values)
    shifted = replace(grid, unmasked=grid.unmasked - np.nan_to_num(lowest, posinf=0)[group])
    surfaces.draw_surface(ax, shifted, _levels(analysis), colours, label, apart[owners])


def plot_error(analysis: Analysis, ax: Axes | None) -> Axes:
    with style.drawing_on(ax) as ax:
        surfaces.draw_error(ax, analysis.error)
    return ax


def plot_convergence(analysis: Analysis, ax: Axes | None) -> Axes:
    shares, curves = convergence(analysis.states)
    errors, unit = analysis.sampling.pooled.delta_f_errors, analysis.subject.unit
    clock = RowClock.of(analysis.ensemble.origin, analysis.ensemble.runs)
    with style.drawing_on(ax) as ax:
        times = shares * clock.longest
        overlays.draw_convergence(ax, times, curves * unit.per_kt, errors * unit.per_kt, unit.name, clock.unit)
    return ax


def figure(
    analysis: Analysis,
    errors: bool = False,
    basins: bool = False,
    color_by: str | np.ndarray | None = None,
    mark: Marks = (),
    cmap: Colormap | str | None = None,
    label: str | None = None,
) -> Figure:
    n_systems = len(analysis.subject.ensemble.systems) if color_by is None else 1
    n_maps = 2 * n_systems - 1
    coupled = [(name, each) for name, each in analysis.subject.ensemble.couplings.items() if each.mbar]
    panels = n_maps + errors * (2 + len(coupled))
    with style.styled():
        whole, axes = style.new_figure(panels, columns=2 if panels == 4 else min(max(n_systems, 3), 4))
        if n_systems > 1:
            marks = place_marks(analysis.subject, mark)
            for ax, (name, grid) in zip(axes, analysis.systems.items(), strict=False):
                _draw_surface(ax, analysis, grid, analysis.sampling.systems[name], style.colour_map(cmap), label)
                _annotate(ax, analysis, grid, basins, marks)
                ax.set_title(style.plain(name), pad=24 if ax.get_title() else None)
            for ax, (name, change) in zip(axes[n_systems:], analysis.differences.items(), strict=False):
                surfaces.draw_difference(ax, change)
                ax.set_title(style.plain(f"{name} \N{MINUS SIGN} {next(iter(analysis.systems))}"))
        else:
            plot(analysis, axes[0], basins, color_by, mark, cmap, label)
            if errors and len(analysis.grid.axes) == 1:
                surfaces.draw_band(axes[0], analysis.grid, analysis.error)
        if errors:
            plot_error(analysis, axes[n_maps])
            plot_convergence(analysis, axes[n_maps + 1])
            for ax, (system, coupling) in zip(axes[n_maps + 2 :], coupled, strict=True):
                surfaces.draw_overlap(ax, coupling, system)
        if basins and color_by is None:
            add_caption(whole)
    return whole


def add_caption(whole: Figure) -> None:
    text = "Local free energy is the density of frames on these axes.\nA basin's free energy counts all its frames."
    whole.supxlabel(text if whole.get_figwidth() < 6 else text.replace("\n", " "), fontsize=7, color="0.4")


def scale_top(grid: Grid, counts: np.ndarray, per_kt: float) -> float:
    """Only cells that hold frames set it: the kernel's tails around them rise without end."""
    held = grid.values[counts > 0]
    if len(grid.axes) == 1:
        return float(np.nanmax(held)) + per_kt
    return min(float(np.nanquantile(held, 0.995)) + per_kt, _DEEPEST_SCALE * per_kt)


def _levels(analysis: Analysis) -> np.ndarray:
    top = analysis.drawing.max_energy or scale_top(analysis.grid, analysis.density.counts, analysis.subject.unit.per_kt)
    return surfaces.levels_up_to(top)


def _annotate(
    ax: Axes, analysis: Analysis, grid: Grid, basins: bool, marks: dict[str, np.ndarray], borders: bool = True
) -> None:
    for axis, name in zip((ax.xaxis, ax.yaxis), grid.names, strict=False):
        if feature := analysis.follows.get(name):
            axis.set_label_text(style.plain(f"{surfaces.axis_label(grid, name)}, mostly {feature}"))
    if basins and borders:
        overlays.draw_borders(ax, grid, analysis.territories)
    overlays.draw_marks(ax, {name: overlays.on_axes(grid, points) for name, points in marks.items()})
    if basins:
        overlays.label_basins(ax, overlays.on_axes(grid, analysis.positions))


def _colouring(analysis: Analysis, color_by: str | np.ndarray, rows: np.ndarray) -> Feature:
    if not isinstance(color_by, str):
        values, n_frames = np.asarray(color_by), len(analysis.subject.ensemble)
        if values.shape != (n_frames,) or values.dtype.kind not in "biuf":
            raise InputError(f"color_by has the shape {values.shape}. Give a number for each of {n_frames} frames.")
        return Feature(str(getattr(color_by, "name", "")), values[rows])
    if color_by == "basin":
        numbers = [str(basin + 1) for basin in range(len(analysis.states))]
        return Feature("Basin", analysis.states.labels[rows], categories=numbers)
    feature = analysis.subject.feature(color_by, rows)
    size, unit = time_scale(feature.values.max() / 10, feature.unit)
    return replace(feature, values=feature.values / size, unit=unit) if unit != feature.unit else feature
