"""What is analysed: a saved map, trajectories, or columns of tables. Each knows how to get back to its frames."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.angles import wrapped
from mdmanifold.errors import InputError
from mdmanifold.landscape.lattice import Lattice
from mdmanifold.landscape.projection import Coordinate, Projection
from mdmanifold.options.landscape import BasinOptions, SourceOptions
from mdmanifold.record import Origin
from mdmanifold.states.defined import define_states, definitions, names_in
from mdmanifold.states.states import States
from mdmanifold.units import EnergyUnit
from mdmanifold.words import time_text
from mdmanifold.workflow.subjects.features import Feature, FeatureSet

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
    reference: Any = None
    """The structure that rmsd and q refer to; None for the first frame."""
    shows_observables = True
    """Whether its coordinates have a meaning of their own, as a map's have not."""

    def __init__(self, origin: Origin, asked: SourceOptions) -> None:
        self.origin, self.asked = origin, asked
        self._in_every_row: dict[str, Feature] = {}
        self.definitions: dict[str, None] = {}
        """Of the observables that have been measured, a sentence each."""

    def note(self, *sentences: str) -> None:
        self.notes = tuple(dict.fromkeys([*self.notes, *filter(None, sentences)]))

    def states(self, options: BasinOptions) -> States:
        """Those that the user defines, or else those that the data show."""
        if not options.state:
            return self.find_states(options)
        if options.count is not None:
            raise InputError("--state names the states, and --count asks to find them. Leave one out.")
        conditions = definitions(options.state)
        names = names_in(conditions)
        quantities = dict(zip(names, self.features(names, np.arange(len(self.ensemble))), strict=True))
        for name in (name for name, each in quantities.items() if each.categories):
            raise InputError(f"{name} is no quantity, and cannot define a state. Use --label to compare runs.")
        return define_states(self.ensemble, self.state_space(), conditions, quantities)

    def find_states(self, options: BasinOptions) -> States:
        """By default, those of just the subject's coordinates."""
        return self._states_of_coordinates(options)

    def state_space(self) -> np.ndarray:
        """(rows, few) coordinates in which similar frames are close."""
        from mdmanifold.embedding.space.columns import column_space

        return column_space(self.ensemble.points, np.array([each.period for each in self.ensemble.coordinates]))

    def _states_of_coordinates(self, options: BasinOptions, witness: np.ndarray | None = None) -> States:
        from mdmanifold.states.finder.find import find_states

        where = " and ".join(each.name for each in self.ensemble.coordinates)
        return find_states(self.ensemble, self.state_space(), options, where, witness)

    def contacts(self, states: States) -> list[dict[str, float]] | None:
        """For a ligand, per state: the share of its frames in which each residue is touched."""
        return None

    def recorded_surface(self, lattice: Lattice) -> np.ndarray | None:
        """The free energy in kT on each cell, where the input states one itself, as a file of hills does."""
        return None

    def coordinate_set(self) -> FeatureSet:
        pairs = zip(self.ensemble.coordinates, self.ensemble.points.T, strict=True)
        return FeatureSet.held("coordinates", [Feature(c.name, values, c.unit, c.period) for c, values in pairs])

    def feature_sets(self) -> Iterator[FeatureSet]:
        """What the frames can be told apart by."""
        yield self.coordinate_set()

    def features_for(self, states: States) -> Iterator[FeatureSet]:
        """Those that may account for some states."""
        yield from self.feature_sets()

    def observable_sets(self, names: Sequence[str] | None = None) -> Iterator[FeatureSet]:
        """The observables of the whole molecule that it has, or just these; and the user's own."""
        if self.supplied:
            yield FeatureSet.held("observables", self.supplied)

    def spreads(self, centres: np.ndarray, groups: Sequence[np.ndarray]) -> tuple[list[np.ndarray], str]:
        """For each group of rows, their distances from one row of `centres`. And the unit."""
        return self._distances_in(self.coordinate_set(), centres, groups)

    @staticmethod
    def _distances_in(
        features: FeatureSet, centres: np.ndarray, groups: Sequence[np.ndarray]
    ) -> tuple[list[np.ndarray], str]:
        gaps = (features.read(rows) - centre for centre, rows in zip(features.read(centres), groups, strict=True))
        return [np.linalg.norm(wrapped(gap, features.periods), axis=1) for gap in gaps], ""

    @cached_property
    def supplied(self) -> list[Feature]:
        """The user's own observables."""
        if self.asked.observables is None:
            return []
        from mdmanifold.workflow.subjects.supplied import supplied_features

        features, notes = supplied_features(self.asked.observables, self.origin)
        self.note(*notes)
        return features

    def structures(self, rows: Sequence[int] | np.ndarray) -> "mdtraj.Trajectory":
        raise InputError("This landscape was made from tables, which hold no structures. Embed the trajectory itself.")

    def paths(self) -> list[Any]:
        """Of everything that it reads."""
        from mdmanifold.workflow.subjects.supplied import supplied_paths

        return [*self.origin.files, *supplied_paths(self.asked.observables)]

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
        return f"{name}, frame {frame.frame}" + ("" if frame.time is None else f", {time_text(frame.time, 'ps', 9)}")

    def runs_like(self, row: int) -> list[slice]:
        """The runs of the system that a row belongs to."""
        return self.ensemble.runs_like(row)

    def feature(self, name: str, rows: np.ndarray) -> Feature:
        return self.features([name], rows)[0]

    def features(self, names: Sequence[str], rows: np.ndarray) -> list[Feature]:
        """Each "time", "frame", "replica", "system", or anything that `measure` takes."""
        found = {name: self._of_origin(name, rows) for name in names}
        measured = iter(self.measure([name for name in names if found[name] is None], rows))
        return [found[name] or next(measured) for name in names]

    def measure(self, names: Sequence[str], rows: np.ndarray) -> list[Feature]:
        """Each one of the user's observables, a coordinate, an observable, a torsion, a contact or a table's column."""
        held = {name: self._in_every_row.get(name) or self._supplied_called(name) for name in names}
        found = {name: replace(each, values=each.values[rows]) for name, each in held.items() if each}
        if unknown := [name for name in held if name not in found]:
            found.update(zip(unknown, self._measured(unknown, rows), strict=True))
        return [found[name] for name in names]

    @abstractmethod
    def _measured(self, names: Sequence[str], rows: np.ndarray) -> list[Feature]: ...

    def _along(self, columns: str | Sequence[str]) -> tuple[np.ndarray, tuple[Coordinate, ...]]:
        """The points and axes of a surface on one or two features."""
        names = [str(word).strip() for word in (columns.split(",") if isinstance(columns, str) else columns)]
        features = self.measure(names, np.arange(len(self.origin.frame))) if 0 < len(names) <= 2 else []
        if not features or len({each.name for each in features}) < len(names):
            raise InputError(
                f"--columns is {','.join(names)!r}, but a surface takes one or two different ones, as in rmsd,rg."
            )
        self._in_every_row |= dict(zip(names, features, strict=True)) | {each.name: each for each in features}
        axes = tuple(replace(Coordinate.spanning(f.name, f.values, f.period), unit=f.unit) for f in features)
        return np.column_stack([each.values for each in features]), axes

    def _supplied_called(self, name: str) -> Feature | None:
        """As a table's columns are, also in another letter case and without a unit in brackets."""
        for simplify in (str, str.casefold, lambda title: re.sub(r"\s*[(\[].*", "", title).casefold()):
            if len(found := [each for each in self.supplied if simplify(each.name) == simplify(name)]) == 1:
                return found[0]
        return None

    def _of_origin(self, name: str, rows: np.ndarray) -> Feature | None:
        origin = self.origin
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
        return None


def columns_of_states(options: BasinOptions) -> str | None:
    """For a surface that shows the user's states: the first two quantities in their conditions."""
    return (
        ",".join([name for name in names_in(definitions(options.state)) if name not in ("time", "frame")][:2]) or None
    )
