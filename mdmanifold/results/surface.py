"""The free-energy surface that users hold."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.landscape import surface
from mdmanifold.landscape.density import Density
from mdmanifold.landscape.paths import nearest_rows
from mdmanifold.landscape.surface import Grid
from mdmanifold.options.landscape import BasinOptions, SurfaceOptions
from mdmanifold.states.basins import Partition
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.views.saving import save_figure
from mdmanifold.weights.bootstrap import error_map
from mdmanifold.workflow.subjects import Feature, Frame, Subject

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mdmanifold.results.basins import Basins

Marks = Mapping[str, Any] | Sequence[str | os.PathLike[str]] | str | os.PathLike[str]

_DEEPEST_SCALE = 15  # kT; a biased run can reach so much higher that all its basins would share one colour


class Surface(Listed):
    """F = -kT ln p on one or two coordinates, from all frames, zero at the minimum.

    `grid.axes` holds the cells' centres and `grid.values` the free energies in `grid.unit`, indexed [x, y] and NaN
    where unsampled. Where there are several systems, each counts equally, and `systems` has each one's own surface.
    """

    def __init__(self, subject: Subject, options: SurfaceOptions, basin_options: BasinOptions):
        if options.max_energy is not None and not 0 < options.max_energy < np.inf:
            raise InputError(f"--max-energy is {options.max_energy}. Give a positive energy in {subject.unit.name}.")
        self.subject, self._options, self._basin_options = subject, options, basin_options
        self._density = Density(subject.ensemble, options.bins, options.smoothing)
        self.grid = surface.free_energy(self._density, subject.unit)

    @cached_property
    def partition(self) -> Partition:
        """Basins are always found on the automatic surface, so how this one is drawn cannot move them."""
        automatic = self._options.bins is None and self._options.smoothing == 1
        return Partition(self._density if automatic else Density(self.subject.ensemble), self._basin_options)

    @cached_property
    def error(self) -> Grid:
        """The standard error of -kT ln p in each cell; NaN also in basins that do not interconvert with the first."""
        density, partition = self._density, self.partition
        cells = partition.density.lattice.locate(density.lattice.centres(np.arange(density.lattice.size)))[0]
        known = partition.pooled.exchanging[partition.basin_of_cell[cells]]
        errors = np.where(known.reshape(density.lattice.shape), error_map(density, partition.surface_blocks()), np.nan)
        return surface.grid_of(density, self.subject.unit, errors, self.grid.support)

    @cached_property
    def systems(self) -> dict[str, Grid]:
        """Each system's surface, normalised on its own. Zero is the lowest point of any of them."""
        return surface.system_free_energies(self._density, self.subject.unit)

    @property
    def differences(self) -> dict[str, Grid]:
        """For each system after the first: its surface minus the first's, where both are sampled."""
        (_, first), *others = self.systems.items()
        return {name: surface.difference(grid, first) for name, grid in others}

    def basins(self) -> "Basins":
        from mdmanifold.results.basins import Basins

        return Basins(self)

    def at(self, points: Any) -> np.ndarray:
        """The free energy at each of (n, dimensions) points; NaN where unsampled."""
        return self.grid.at(points)

    def nearest_frame(self, point: Sequence[float] | float | str) -> Frame:
        """The frame closest to a point, as the plot shows distance."""
        return self.subject.frame(nearest_rows(self._density, self._points(point)[:1], self.subject.ensemble.runs)[0])

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        basins: "bool | Basins | None" = False,
        color_by: str | np.ndarray | None = None,
        mark: Marks = (),
    ) -> "Axes":
        """Draw the surface, on `ax` or on new axes.

        `basins` numbers the basins. `color_by` draws the frames instead, coloured by "time", "replica", "system",
        "basin", a feature as `explain` names it, or an array with a value per frame. `mark` takes structure files, or
        a dictionary from names to files, trajectories or positions.
        """
        from mdmanifold.views import overlays, style, surfaces

        marks, points = self._marks(mark), self.subject.ensemble.points
        levels = surfaces.levels_up_to(self._top())
        rows = overlays.rows_to_draw(len(points))
        feature = None if color_by is None else self._colouring(color_by, rows)
        with style.styled():
            ax = style.axes_or_new(ax)
            if feature is None:
                surfaces.draw_surface(ax, self.grid, levels, self._isolated())
            else:
                label = f"{feature.name} ({feature.unit})" if feature.unit else feature.name
                places = overlays.on_axes(self.grid, points[rows])
                overlays.draw_frames(ax, places, feature.values, label, feature.categories, feature.cyclic)
                surfaces.draw_outline(ax, self.grid, levels)
            self._annotate(ax, self.grid, basins, marks)
        return ax

    def plot_error(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the standard error of the surface."""
        from mdmanifold.views import style, surfaces

        with style.styled():
            surfaces.draw_error(ax := style.axes_or_new(ax), self.error)
        return ax

    def figure(
        self,
        *,
        errors: bool = False,
        basins: "bool | Basins | None" = False,
        color_by: str | np.ndarray | None = None,
        mark: Marks = (),
    ) -> "Figure":
        """The plot as a figure that pyplot does not hold, with the options of `plot`.

        Several systems get a panel each, and their differences. `errors` adds the error map and the convergence plot.
        """
        from mdmanifold.views import style, surfaces

        n_systems = len(self.subject.ensemble.systems) if color_by is None else 1
        n_maps = 2 * n_systems - 1
        with style.styled():
            figure, axes = style.new_figure(n_maps + 2 * errors, columns=min(max(n_systems, 3), 4))
            if n_systems > 1:
                surfaces.draw_systems(axes[:n_maps], self.systems, self.differences, surfaces.levels_up_to(self._top()))
                marks = self._marks(mark)
                for ax, grid in zip(axes, self.systems.values(), strict=False):
                    self._annotate(ax, grid, basins, marks)
            else:
                self.plot(axes[0], basins=basins, color_by=color_by, mark=mark)
                if errors and len(self.grid.axes) == 1:
                    surfaces.draw_band(axes[0], self.grid, self.error)
            if errors:
                self.plot_error(axes[-2])
                self.basins().plot_convergence(axes[-1])
        return figure

    def save(self, path: str | os.PathLike[str], **options: Any) -> Path:
        """Write `figure(**options)` as PNG, PDF or SVG, by the name's ending."""
        return save_figure(self.figure(**options), path)

    def to_dict(self) -> dict[str, Any]:
        """The grid as JSON values, with None where unsampled."""
        values = self.grid.values
        return {
            "energy_unit": self.grid.unit,
            "axes": {name: axis.tolist() for name, axis in zip(self.grid.names, self.grid.axes, strict=True)},
            "values": np.where(np.isnan(values), None, values).tolist(),  # type: ignore[call-overload]
        }

    def listings(self) -> list[Listing]:
        density, grid = self._density, self.grid
        cells = " x ".join(map(str, density.lattice.shape))
        widths = ", ".join(f"{width:.2g}" for width in density.width * density.lattice.extent)
        method = f"kernel density of width {widths}" if grid.smoothed else "histogram"
        title = (
            f"Free energy on {' and '.join(grid.names)} in {grid.unit}, from {len(density.ensemble):,} frames: "
            f"{method} on {cells} cells."
        )
        strays = np.count_nonzero(density.strays)
        notes = [f"{strays} stray frame(s) lie far outside the grid, and are not drawn."] if strays else []
        return [Listing(title, notes=[*self.subject.notes, *notes])]

    def _top(self) -> float:
        """Of the colour scale. Only cells that hold frames count: the kernel's tails around them rise without end."""
        held, per_kt = self.grid.values[self._density.counts > 0], self.subject.unit.per_kt
        highest = float(np.nanquantile(held, 0.995 if len(self.grid.axes) == 2 else 1))
        return self._options.max_energy or min(highest + per_kt, _DEEPEST_SCALE * per_kt)

    def _isolated(self) -> np.ndarray:
        return self.subject.ensemble.points[np.isnan(self.grid.values).ravel()[self._density.cells]]

    def _annotate(self, ax: "Axes", grid: Grid, basins: "bool | Basins | None", marks: dict[str, np.ndarray]) -> None:
        from mdmanifold.views import overlays

        overlays.draw_marks(ax, {name: overlays.on_axes(grid, points) for name, points in marks.items()})
        if basins:
            positions = (self if basins is True else basins.surface).partition.positions
            overlays.label_basins(ax, overlays.on_axes(grid, positions))

    def _colouring(self, color_by: str | np.ndarray, rows: np.ndarray) -> Feature:
        if not isinstance(color_by, str):
            values, n_frames = np.asarray(color_by), len(self.subject.ensemble)
            if values.shape != (n_frames,) or values.dtype.kind not in "biuf":
                raise InputError(f"color_by has the shape {values.shape}. Give a number for each of {n_frames} frames.")
            return Feature(str(getattr(color_by, "name", "")), values[rows])
        if color_by == "basin":
            numbers = [str(basin + 1) for basin in range(len(self.partition))]
            return Feature("Basin", self.partition.labels[rows], categories=numbers)
        feature = self.subject.feature(color_by, rows)
        in_ns = feature.unit == "ps" and feature.values.max() >= 1e4
        return replace(feature, values=feature.values / 1000, unit="ns") if in_ns else feature

    def _marks(self, mark: Marks) -> dict[str, np.ndarray]:
        """From names to (n, dimensions) points. A string is a file, "name=file" or "name=x,y"."""
        if not isinstance(mark, Mapping):
            words = [os.fspath(word) for word in ([mark] if isinstance(mark, str | os.PathLike) else mark)]
            pairs = [(Path(w).stem, w) if os.path.exists(w) or "=" not in w else w.split("=", 1) for w in words]
            stems = [name for name, _ in pairs]
            mark = {name if stems.count(name) == 1 else what: what for name, what in pairs}
        return {
            str(name): self._points(what) if _is_position(what) else self.subject.place(what)
            for name, what in mark.items()
        }

    def _points(self, given: Any) -> np.ndarray:
        names = self.grid.names
        points = (
            np.array(given.split(",") if isinstance(given, str) else given, float, ndmin=2)
            if _is_position(given)
            else None
        )
        if points is None or points.shape[1:] != (len(names),) or not np.isfinite(points).all():
            example = ",".join(["0.5", "-1.2"][: len(names)])
            raise InputError(f"{given} is no position on {' and '.join(names)}. Give one as in {example}.")
        return points


def _is_position(given: Any) -> bool:
    if not isinstance(given, str | Sequence | np.ndarray | float | int):
        return False
    try:
        return np.array(given.split(",") if isinstance(given, str) else given, float).ndim < 3
    except (TypeError, ValueError):
        return False
