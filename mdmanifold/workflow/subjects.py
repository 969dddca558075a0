"""What a landscape is made of: a saved map, or columns of tables. Each knows how to get back to its frames."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.inputs import as_list
from mdmanifold.frames.source import Frames
from mdmanifold.frames.tables.table import read_table, side_by_side
from mdmanifold.landscape.projection import Coordinate, Ensemble
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import InputOptions
from mdmanifold.options.landscape import TableOptions
from mdmanifold.parallel import spans
from mdmanifold.record import Record
from mdmanifold.units import EnergyUnit
from mdmanifold.weights.bias import open_weights, warn_of_unused
from mdmanifold.words import abridged

if TYPE_CHECKING:
    import mdtraj

    from mdmanifold.frames.rereading import Reread

_TORSIONS_SUFFICE = 3
"""In a solute of so few residues, every contact is between neighbours, and only restates a torsion."""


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


@dataclass(frozen=True)
class Feature:
    """A quantity with a value for each of some rows."""

    name: str
    values: np.ndarray
    unit: str = ""
    cyclic: bool = False
    categories: Sequence[str] = ()
    """Where there are any, the values are indices into them."""


@dataclass(frozen=True)
class FeatureSet:
    """Features of one kind, which can be read for any rows."""

    frames: Frames
    kind: str = "columns"
    unit: str = ""
    scale: float = 1.0
    """From the values as read to `unit`."""
    least_range: float = 0.0
    """Changes far smaller than this mean nothing."""

    @property
    def periods(self) -> np.ndarray:
        periods = self.frames.space.periods
        return np.zeros(len(self.frames.space.names)) if periods is None else np.asarray(periods, dtype=float)

    def find(self, name: str) -> list[int]:
        """The columns called `name`, in any letter case, or else those whose name starts with that word."""
        names, wanted = [known.casefold() for known in self.frames.space.names], name.casefold()
        exact = [index for index, known in enumerate(names) if known == wanted]
        return exact or [index for index, known in enumerate(names) if known.startswith(wanted + " ")]

    def column(self, index: int, rows: np.ndarray) -> Feature:
        parts = spans(len(rows), max(4_000_000 // len(self.periods), 1))
        values = np.concatenate([self.frames.take(rows[part])[:, index].copy() for part in parts])
        return Feature(self.frames.space.names[index], values * self.scale, self.unit, bool(self.periods[index]))


class Subject(ABC):
    ensemble: Ensemble
    unit: EnergyUnit
    notes: tuple[str, ...] = ()
    """What was done to the input just now."""
    has_structures = False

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
        return next(runs for runs in self.ensemble.systems.values() if any(r.start <= row < r.stop for r in runs))

    def feature(self, name: str, rows: np.ndarray) -> Feature:
        """ "time", "frame", "replica", "system", a coordinate, a torsion, a contact, or a column of a table."""
        origin = self.ensemble.origin
        if name == "time" and not np.isnan(origin.time[rows]).any():
            return Feature("Time", origin.time[rows], "ps")
        if name in ("time", "frame"):
            return Feature("Frame", origin.frame[rows])
        if name in ("replica", "run"):
            runs = np.searchsorted([run.stop for run in self.ensemble.runs], rows, side="right")
            return Feature("Replica", runs, categories=[str(run + 1) for run in range(len(self.ensemble.runs))])
        if name in ("system", "label"):
            systems = list(self.ensemble.systems)
            of_input = [systems.index(label) if label in systems else 0 for label in origin.labels or origin.files]
            return Feature("System", np.array(of_input)[origin.trajectory[rows]], categories=systems)
        return self.measure(name, rows)


class MapSubject(Subject):
    """Coordinates of a finished map. `inputs` and `top` say where its trajectories are, if not where they were."""

    def __init__(
        self,
        record: Record,
        columns: str | None,
        energy: EnergyOptions,
        project: Callable[[Any], Record],
        inputs: Any = None,
        top: Any = None,
    ):
        self.record, self._project, self._inputs, self._top = record, project, inputs, top
        self.ensemble = Ensemble.of_record(record, columns)
        self.unit = _inherited(energy, record).unit()
        self.has_structures = record.recipe.get("kind") not in ("table", "matrix")
        if record.settings.get("projected"):
            self.notes = ("Basins are found among these frames alone, and need not be numbered as the earlier map's.",)
            if outside := int(record.quality["outside"].sum()):
                self.notes += (f"{outside:,} of the {len(record.cv):,} frames lie outside what that map has seen.",)

    @cached_property
    def _reread(self) -> "Reread":
        from mdmanifold.frames.rereading import reopen

        return reopen(self.record, self._inputs, self._top)

    def structures(self, rows: Sequence[int] | np.ndarray) -> "mdtraj.Trajectory":
        return self._reread.structures(np.asarray(rows)) if self.has_structures else super().structures(rows)

    def runs_like(self, row: int) -> list[slice]:
        """Of those, the runs that also share its topology, which a file of structures needs."""
        source, input_of = self.record.source, self.record.origin.trajectory
        if not self.has_structures:
            return super().runs_like(row)
        molecules = list(zip(source["topologies"], source["signatures"], strict=True))
        return [run for run in super().runs_like(row) if molecules[input_of[run.start]] == molecules[input_of[row]]]

    def paths(self) -> list[Any]:
        moved = as_list(self._inputs) + as_list(self._top)
        return [*super().paths(), *self.record.source.get("topologies", ()), *moved]

    def place(self, structures: Any) -> np.ndarray:
        columns = [self.record.cv_names.index(coordinate.name) for coordinate in self.ensemble.coordinates]
        return self._project(structures).cv[:, columns]

    def feature_sets(self) -> Iterator[FeatureSet]:
        """The molecule's torsions and contacts, or else its distances; for a map of a table, its columns."""
        if self.record.recipe.get("kind") == "matrix":
            raise InputError("This map was made from a matrix of distances, which holds no features to look at.")
        reread, found = self._reread, False
        if not self.has_structures:
            yield FeatureSet(reread.frames())
            return
        kinds = {"torsions": ("degrees", 180 / np.pi, 0.0), "contacts": ("", 1.0, 1.0)}
        for kind, details in kinds.items():
            if found and reread.structures([0]).n_residues <= _TORSIONS_SUFFICE:
                break
            try:
                frames = reread.frames(kind, side_chains=kind == "torsions")
            except InputError:  # a C-alpha model has no torsions, and a small molecule no contacts
                continue
            found = True
            yield FeatureSet(frames, kind, *details)
        if not found:
            yield FeatureSet(reread.frames("distances"), "distances", "nm")

    def measure(self, name: str, rows: np.ndarray) -> Feature:
        if name in self.record.cv_names:
            return Feature(name, self.record.cv[rows, self.record.cv_names.index(name)], self.record.cv_unit)
        examples: list[str] = []
        for features in self.feature_sets():
            names, matches = features.frames.space.names, features.find(name)
            if len(matches) == 1:
                return features.column(matches[0], rows)
            if matches:
                choices = abridged([repr(names[index]) for index in matches], 6)
                raise InputError(f"Several features are called {name!r}. Choose one of {choices}.")
            examples += map(repr, names[:2])
        raise InputError(
            f"There is no feature {name!r}. Use time, frame, replica, system, basin, a coordinate such as cv1, or a "
            f"name as `mdmanifold explain` prints it, such as {', '.join(examples)}."
        )


class TableSubject(Subject):
    """One or two columns of tables, taken as they are."""

    def __init__(
        self, inputs: Sequence[Any], columns: str | None, energy: EnergyOptions, rows: TableOptions, bias: BiasOptions
    ):
        self.unit = energy.unit()
        inputs = list(map(read_table, inputs))
        if rows.label is None and not re.fullmatch(r"[\d,\s-]+", str(columns)):
            inputs = side_by_side(inputs)
        self._inputs, self._options = inputs, InputOptions(columns=columns, **asdict(rows))
        weights = open_weights(bias, energy, len(inputs), inputs)
        frames = self._open(self._options)
        features, table = FeatureSet(frames), frames.read(slice(0, len(frames)))
        names = frames.space.names
        if len(names) > 2:
            raise InputError(
                f"A surface takes one or two columns, not {len(names)} ({abridged(names, 12)}). Choose them as in "
                f'--columns "{names[0]},{names[1]}", or make a map of them all with `mdmanifold embed`.'
            )
        coordinates = tuple(map(Coordinate.spanning, names, table.data.T, features.periods))
        origin = frames.origin()
        warn_of_unused(() if weights else frames.weight_columns)
        log_weight, weight_notes = weights.log_weights(origin, lambda: table.data) if weights else (None, ())
        self.ensemble = Ensemble(table.data, coordinates, origin, log_weight)
        self.notes = (*frames.notes, *weight_notes)

    def measure(self, name: str, rows: np.ndarray) -> Feature:
        return FeatureSet(self._open(replace(self._options, columns=name, period=None))).column(0, rows)

    def _open(self, options: InputOptions) -> Frames:
        from mdmanifold.frames.tables.table_frames import open_tables

        return open_tables(self._inputs, options)


def _inherited(given: EnergyOptions, record: Record) -> EnergyOptions:
    """The job's temperature and unit, except where others are given now."""
    job = EnergyOptions(**{name: record.settings.get(name) for name in asdict(given)})
    now, then = given.thermal_energy, job.thermal_energy
    if record.log_weight is not None and now and then and abs(now / then - 1) > 1e-3:
        raise InputError(
            f"This map's weights were made with kT = {then:.4g} kJ/mol, and hold only there, not at {now:.4g} kJ/mol. "
            "Leave out --temperature and --kt, or run `mdmanifold embed` again at the right temperature."
        )
    return replace(job if now is None else given, energy_unit=given.energy_unit or job.energy_unit)
