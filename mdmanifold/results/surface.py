"""The free-energy surface that users hold."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.export.grid import names_a_grid, save_grid
from mdmanifold.frames.inputs import as_list
from mdmanifold.landscape.surface import Grid
from mdmanifold.options.keywords import Options
from mdmanifold.results.states.basins import Basins
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.views.saving import save_figure
from mdmanifold.views.verdict import flow_note
from mdmanifold.workflow.analysis import MAP_KINDS, TABLE_KINDS, Analysis, analyse
from mdmanifold.workflow.marks import Marks, nearest_frame
from mdmanifold.workflow.subjects.base import Frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Surface(Listed):
    """F = -kT ln p on one or two coordinates, from all frames, zero at the minimum.

    `grid.axes` holds the cells' centres and `grid.values` the free energies in `grid.unit`, indexed [x, y] and NaN
    where unsampled. Where there are several systems, each counts equally, and `systems` has each one's own surface.
    """

    def __init__(self, analysis: Analysis):
        self.analysis, self.grid = analysis, analysis.grid

    @property
    def error(self) -> Grid:
        """The standard error of -kT ln p in each cell; NaN also in basins that do not interconvert with the first."""
        return self.analysis.error

    @property
    def systems(self) -> dict[str, Grid]:
        """Each system's surface, normalised on its own. Zero is the lowest point of any of them."""
        return self.analysis.systems

    @property
    def differences(self) -> dict[str, Grid]:
        """For each system after the first: its surface minus the first's, where both are sampled."""
        return self.analysis.differences

    @property
    def overlap(self) -> dict[str, dict[str, Any]]:
        """Per system of windows or temperatures: their `names`, and MBAR's overlap `matrix`, whose rows sum to 1."""
        couplings = self.analysis.subject.ensemble.couplings.items()
        return {name: {"names": each.names, "matrix": each.mbar.overlap} for name, each in couplings if each.mbar}

    def basins(self) -> Basins:
        return Basins(self.analysis)

    def at(self, points: Any) -> np.ndarray:
        """The free energy at each of (n, dimensions) points; NaN where unsampled."""
        return self.grid.at(points)

    def nearest_frame(self, point: Sequence[float] | float | str) -> Frame:
        """The frame closest to a point, as the plot shows distance."""
        return nearest_frame(self.analysis, point)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        basins: bool = False,
        color_by: str | np.ndarray | None = None,
        mark: Marks = (),
        cmap: Any = None,
        label: str | None = None,
    ) -> "Axes":
        """Draw the surface, on `ax` or on new axes.

        `basins` numbers the basins. `color_by` draws the frames instead, coloured by "time", "replica", "system",
        "basin", a feature as `explain` names it, or an array with a value per frame. `mark` takes structure files, or
        a dictionary from names to files, trajectories or positions. `cmap` is a matplotlib colour map, and `label`
        that of the colour bar.
        """
        return views.landscape.plot(self.analysis, ax, bool(basins), color_by, mark, cmap, label)

    def plot_error(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the standard error of the surface."""
        return views.landscape.plot_error(self.analysis, ax)

    def figure(self, **options: Any) -> "Figure":
        """The plot as a figure that pyplot does not hold, with the options of `plot`.

        Several systems get a panel each, and their differences. `errors` adds the error map and the convergence plot.
        """
        return views.landscape.figure(self.analysis, **options)

    def save(self, path: str | os.PathLike[str], **options: Any) -> Path:
        """Write `figure(**options)` as PNG, PDF or SVG, by the name's ending; or the numbers, as NAME.dat.

        That is a PLUMED grid. `errors` adds a column, and so does each of several systems.
        """
        if not names_a_grid(path):
            return save_figure(self.figure(**options), path)
        further = {"error": self.error} if options.get("errors") else {}
        if len(self.analysis.subject.ensemble.systems) > 1:
            further |= {f"free_{name}": grid for name, grid in self.systems.items()}
        return save_grid(path, self.grid, further)

    def to_dict(self, errors: bool = False) -> dict[str, Any]:
        """The grid as JSON values, with None where unsampled."""
        fields = {"values": self.grid.values} | ({"error": self.error.values} if errors else {})
        overlap = {name: each | {"matrix": each["matrix"].round(6).tolist()} for name, each in self.overlap.items()}
        return {
            "energy_unit": self.grid.unit,
            "axes": {name: axis.tolist() for name, axis in zip(self.grid.names, self.grid.axes, strict=True)},
            **{key: np.where(np.isnan(each), None, each).tolist() for key, each in fields.items()},  # type: ignore[call-overload]
            **({"overlap": overlap} if overlap else {}),
        }

    def listings(self) -> list[Listing]:
        density, grid = self.analysis.density, self.grid
        cells = " x ".join(map(str, density.lattice.shape))
        widths = ", ".join(f"{width:.2g}" for width in density.width * density.lattice.extent)
        method = f"kernel density of width {widths}" if grid.smoothed else "histogram"
        method = method if self.analysis.recorded is None else "the sum of the hills"
        title = (
            f"Free energy on {' and '.join(grid.names)} in {grid.unit}, from {len(density.ensemble):,} frames: "
            f"{method} on {cells} cells."
        )
        outliers = np.count_nonzero(density.outliers)
        notes = [f"{outliers} outlying frame(s) lie far outside the grid, and are not drawn."] if outliers else []
        notes += [flow_note(flow, name) for name, flow in density.ensemble.flows.items()]
        subject = self.analysis.subject
        defined = [text for text in subject.definitions if not set(text.split()[:3]).isdisjoint(grid.names)]
        return [
            Listing(title, notes=[*subject.notes, *defined, *notes, *(f"Warning: {each}" for each in subject.warnings)])
        ]


def free_energy(source: Any = None, columns: str | None = None, **options: Any) -> Surface:
    """The free-energy surface of a saved map, of observables of trajectories, or of one or two columns of tables.

    `source` is a file, an array, a DataFrame, an `mdtraj.Trajectory` or a list of them; `windows` needs none. The
    keywords are the options of `mdmanifold fes`.

    >>> angles = np.random.default_rng(0).vonmises(3.0, 4.0, (5000, 1))
    >>> len(free_energy(angles, period=2 * np.pi).basins())
    1
    """
    return Surface(analyse(as_list(source), columns, Options.from_keywords(options, *MAP_KINDS, *TABLE_KINDS)))
