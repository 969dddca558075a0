"""The lowest-barrier path between two basins, as users hold it."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.landscape.paths import lowest_barrier_path, nearest_rows
from mdmanifold.landscape.surface import free_energy
from mdmanifold.states.kinetics.committor import transition_state
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.words import counted
from mdmanifold.workflow.analysis import Analysis

if TYPE_CHECKING:
    import mdtraj
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STOPS = 21


class Passage(Listed):
    """The path on the map whose highest free energy is lowest. It need not be the way that the molecule goes."""

    def __init__(
        self, analysis: Analysis, ends: tuple[int, int], end_rows: tuple[int, int], committor: np.ndarray | None
    ):
        self.analysis, self.ends = analysis, ends
        subject, density, lattice = analysis.subject, analysis.automatic_density, analysis.automatic_density.lattice
        energies = free_energy(density, subject.unit).values
        start, end = lattice.locate(analysis.positions[np.subtract(ends, 1)])[0].tolist()
        cells = lowest_barrier_path(lattice, energies / subject.unit.per_kt, start, end)

        self.points: np.ndarray = lattice.centres(cells)
        """(steps, dimensions) on the map."""
        lengths = np.cumsum([0, *np.sqrt(lattice.squared_distances(self.points[1:], self.points[:-1]))])
        self.progress: np.ndarray = lengths / lengths[-1]
        """Per step, from 0 to 1."""
        self.profile: np.ndarray = energies.ravel()[cells]
        """Per step, the free energy; NaN where the path crosses unsampled space."""
        self.barrier: float | None = (
            None if np.isnan(self.profile).any() else float(self.profile.max() - self.profile[0])
        )
        """From the first basin's minimum to the highest point; None where that was not sampled."""

        stops = np.searchsorted(self.progress, np.linspace(0, 1, _STOPS)[1:-1])
        stops = np.union1d(stops, np.nanargmax(np.nan_to_num(self.profile, nan=-1)))
        runs = subject.runs_like(end_rows[0])
        rows = [end_rows[0], *nearest_rows(density, self.points[[*stops, -1]], runs).tolist()]
        self.frames = [subject.frame(row) for row in dict.fromkeys(rows)]
        """Frames nearest to places along the path, all of one system. They are not consecutive in time."""

        self.committor = committor
        """Per frame: its chance of reaching the second basin before the first. None where there are no rates."""
        halfway = np.empty(0, int) if committor is None else transition_state(committor, runs)
        self.transition_state = [subject.frame(row) for row in halfway]
        """Up to 100 frames of that system whose committor is between 0.4 and 0.6."""

    def structures(self) -> "mdtraj.Trajectory":
        return self.analysis.subject.structures([frame.row for frame in self.frames])

    def transition_state_structures(self) -> "mdtraj.Trajectory":
        if not self.transition_state:
            raise InputError(self._transition_state_note())
        return self.analysis.subject.structures([frame.row for frame in self.transition_state])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The free energy along the path."""
        with views.style.drawing_on(ax) as ax:
            views.overlays.draw_profile(ax, self.progress, self.profile, self.analysis.grid.unit, self.ends)
        return ax

    def figure(self) -> "Figure":
        """The path on the surface, beside its profile."""
        with views.style.styled():
            figure, (left, right) = views.style.new_figure(2)
            views.overlays.draw_path(
                views.landscape.plot(self.analysis, left, basins=True), self.analysis.grid, self.points
            )
            if self.transition_state:
                halfway = np.array([frame.position for frame in self.transition_state])
                views.overlays.draw_transition_state(left, views.overlays.on_axes(self.analysis.grid, halfway))
            self.plot(right)
        return figure

    def to_dict(self) -> dict[str, Any]:
        return {
            "from": self.ends[0],
            "to": self.ends[1],
            "barrier": self.barrier,
            "points": self.points.tolist(),
            "progress": self.progress.tolist(),
            "profile": [None if np.isnan(energy) else float(energy) for energy in self.profile],
            "frames": [vars(frame) for frame in self.frames],
            "transition_state": [vars(frame) for frame in self.transition_state],
        }

    def listings(self) -> list[Listing]:
        grid = self.analysis.grid
        title = f"The lowest path from basin {self.ends[0]} to {self.ends[1]} " + (
            "crosses space that no frame samples, so its barrier is not determined."
            if self.barrier is None
            else f"rises by {self.barrier:.1f} {grid.unit}. That is a barrier on this map, and gives no rate."
        )
        rows = [
            [*(f"{value:.3g}" for value in frame.position), self.analysis.subject.cite(frame)] for frame in self.frames
        ]
        return [Listing(title, [*grid.names, "frame on the way"], rows, [self._transition_state_note()])]

    def _transition_state_note(self) -> str:
        if self.committor is None:
            return "Without rates there is no committor, and so no transition state."
        if not self.transition_state:
            return "No frame has an even chance of going either way: the runs cross too seldom, or between frames."
        note = f"The transition state: {counted(len(self.transition_state), 'frame')} with a committor of 0.4 to 0.6."
        states, rows = self.analysis.states, [frame.row for frame in self.transition_state]
        resting = np.bincount(states.labels[rows], states.in_core[rows])
        if resting.max() > len(rows) / 2:
            between = resting.argmax() + 1
            note += f" Most rest in basin {between}, an intermediate; the paths to and from it show its two barriers."
        return note
