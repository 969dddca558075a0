"""What is analysed: a saved map, or columns of tables. Each knows how to get back to its frames."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.landscape.lattice import Lattice
from mdmanifold.landscape.projection import Projection
from mdmanifold.options.landscape import BasinOptions
from mdmanifold.states.states import States
from mdmanifold.units import EnergyUnit
from mdmanifold.workflow.features import Feature

if TYPE_CHECKING:
    import mdtraj


@dataclass(frozen=True)
class Frame:
    """A row of the map, and where it came from."""

    row: int
    file: str
    frame: int
    """Index within the file, from 0, before any skip or stride."""
    time: float | None
    """In ps; None where the input has no real time."""
    position: tuple[float, ...]


class Subject(ABC):
    ensemble: Projection
    unit: EnergyUnit
    notes: tuple[str, ...] = ()
    """What was done to the input just now."""
    warnings: tuple[str, ...] = ()
    """To be shown with every result."""
    suspected_bias = ""
    """As `Record.suspected_bias`."""
    has_structures = False
    misfit: np.ndarray | None = None
    """Per row: how badly the map represents the frame."""

    def find_states(self, options: BasinOptions) -> States:
        """By default, those of just the subject's coordinates."""
        return self._states_of_coordinates(options)

    def _states_of_coordinates(self, options: BasinOptions, witness: np.ndarray | None = None) -> States:
        from mdmanifold.embedding.space.columns import column_space
        from mdmanifold.states.finder.find import find_states

        names, periods = zip(*((each.name, each.period) for each in self.ensemble.coordinates), strict=True)
        points = column_space(self.ensemble.points, np.array(periods))
        return find_states(self.ensemble, points, options, " and ".join(names), witness)

    def recorded_surface(self, lattice: Lattice) -> np.ndarray | None:
        """The free energy in kT on each cell, where the input states one itself, as a file of hills does."""
        return None

    @abstractmethod
    def measure(self, name: str, rows: np.ndarray) -> Feature:
        """A feature that is not part of the rows' origin."""

    def structures(self, rows: Sequence[int] | np.ndarray) -> "mdtraj.Trajectory":
        raise InputError("This landscape was made from tables, which hold no structures. Embed the trajectory itself.")

    def paths(self) -> list[Any]:
        """Of everything that it reads."""
        return list(self.ensemble.origin.files)

    def place(self, structures: Any) -> np.ndarray:
        """Where structures that are no part of the ensemble lie on its coordinates."""
        raise InputError(
            f"Cannot place {structures} on the columns of a table. Give its position, as in native=0.3,1.2."
        )

    def frame(self, row: int) -> Frame:
        origin = self.ensemble.origin
        time = float(origin.time[row])
        position = tuple(self.ensemble.points[row].tolist())
        file = origin.files[origin.trajectory[row]]
        return Frame(int(row), file, int(origin.frame[row]), None if np.isnan(time) else time, position)

    def cite(self, frame: Frame) -> str:
        """Where to find a frame, with as much of its file's path as tells the inputs apart."""
        origin = self.ensemble.origin
        name = origin.short_names[origin.trajectory[frame.row]]
        return f"{name}, frame {frame.frame}" + ("" if frame.time is None else f", {frame.time:.8g} ps")

    def runs_like(self, row: int) -> list[slice]:
        """The runs of the system that a row belongs to."""
        return self.ensemble.runs_like(row)

    def feature(self, name: str, rows: np.ndarray) -> Feature:
        """ "time", "frame", "replica", "system", a coordinate, a torsion, a contact, or a column of a table."""
        origin = self.ensemble.origin
        if name == "time" and not np.isnan(origin.time[rows]).any():
            return Feature("Time", origin.time[rows], "ps")
        if name in ("time", "frame"):
            return Feature("Frame", origin.frame[rows])
        if name in ("replica", "run"):
            return Feature(
                "Replica", origin.run_of(rows), categories=[str(run + 1) for run in range(len(self.ensemble.runs))]
            )
        if name in ("system", "label"):
            systems = list(self.ensemble.systems)
            of_input = [systems.index(label) if label in systems else 0 for label in origin.labels or origin.files]
            return Feature("System", np.array(of_input)[origin.trajectory[rows]], categories=systems)
        return self.measure(name, rows)
