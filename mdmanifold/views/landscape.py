"""An analysis as figures: its surface with basins, marks or coloured frames, its systems, errors and convergence."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdmanifold.errors import InputError
from mdmanifold.landscape.surface import Grid
from mdmanifold.states.kinetics.clock import Clock
from mdmanifold.states.populations import convergence
from mdmanifold.views import overlays, style, surfaces
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.features import Feature
from mdmanifold.workflow.marks import Marks, place_marks

_DEEPEST_SCALE = 15  # kT, for colours: a biased run can reach so much higher that all its basins would share one


def plot(
    analysis: Analysis,
    ax: Axes | None,
    basins: bool = False,
    color_by: str | np.ndarray | None = None,
    mark: Marks = (),
) -> Axes:
    grid, points, marks = analysis.grid, analysis.subject.ensemble.points, place_marks(analysis.subject, mark)
    rows = overlays.rows_to_draw(len(points))
    feature = None if color_by is None else _colouring(analysis, color_by, rows)
    with style.drawing_on(ax) as ax:
        if feature is None:
            isolated = points[np.isnan(grid.values).ravel()[analysis.density.cells]]
            surfaces.draw_surface(ax, grid, _levels(analysis), isolated)
        else:
            label = f"{feature.name} ({feature.unit})" if feature.unit else feature.name
            places = overlays.on_axes(grid, points[rows])
            overlays.draw_frames(ax, places, feature.values, label, feature.categories, feature.cyclic)
            surfaces.draw_outline(ax, grid, _levels(analysis))
        _annotate(ax, grid, analysis.positions if basins else None, marks)
    return ax


def plot_error(analysis: Analysis, ax: Axes | None) -> Axes:
    with style.drawing_on(ax) as ax:
        surfaces.draw_error(ax, analysis.error)
    return ax


def plot_convergence(analysis: Analysis, ax: Axes | None) -> Axes:
    shares, curves = convergence(analysis.states)
    errors, unit = analysis.sampling.pooled.delta_f_errors, analysis.subject.unit
    clock = Clock.of(analysis.ensemble.origin, analysis.ensemble.runs)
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
) -> Figure:
    n_systems = len(analysis.subject.ensemble.systems) if color_by is None else 1
    n_maps = 2 * n_systems - 1
    coupled = [(name, each) for name, each in analysis.subject.ensemble.couplings.items() if each.mbar]
    panels = n_maps + errors * (2 + len(coupled))
    with style.styled():
        whole, axes = style.new_figure(panels, columns=2 if panels == 4 else min(max(n_systems, 3), 4))
        if n_systems > 1:
            surfaces.draw_systems(axes[:n_maps], analysis.systems, analysis.differences, _levels(analysis))
            marks = place_marks(analysis.subject, mark)
            for ax, grid in zip(axes, analysis.systems.values(), strict=False):
                _annotate(ax, grid, analysis.positions if basins else None, marks)
        else:
            plot(analysis, axes[0], basins, color_by, mark)
            if errors and len(analysis.grid.axes) == 1:
                surfaces.draw_band(axes[0], analysis.grid, analysis.error)
        if errors:
            plot_error(analysis, axes[n_maps])
            plot_convergence(analysis, axes[n_maps + 1])
            for ax, (system, coupling) in zip(axes[n_maps + 2 :], coupled, strict=True):
                surfaces.draw_overlap(ax, coupling, system)
    return whole


def _levels(analysis: Analysis) -> np.ndarray:
    """Only cells that hold frames set the top: the kernel's tails around them rise without end."""
    held, per_kt = analysis.grid.values[analysis.density.counts > 0], analysis.subject.unit.per_kt
    top = float(np.nanmax(held)) + per_kt
    if len(analysis.grid.axes) == 2:
        top = min(float(np.nanquantile(held, 0.995)) + per_kt, _DEEPEST_SCALE * per_kt)
    return surfaces.levels_up_to(analysis.drawing.max_energy or top)


def _annotate(ax: Axes, grid: Grid, basins: np.ndarray | None, marks: dict[str, np.ndarray]) -> None:
    overlays.draw_marks(ax, {name: overlays.on_axes(grid, points) for name, points in marks.items()})
    if basins is not None:
        overlays.label_basins(ax, overlays.on_axes(grid, basins))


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
    in_ns = feature.unit == "ps" and feature.values.max() >= 1e4
    return replace(feature, values=feature.values / 1000, unit="ns") if in_ns else feature
