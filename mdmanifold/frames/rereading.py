"""The frames of a finished map, read again: never from files that have changed."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, collected_warnings
from mdmanifold.frames.features.design import Design, design, follow_recipe
from mdmanifold.frames.features.measure import Measure, superpose
from mdmanifold.frames.fingerprints import fingerprint
from mdmanifold.frames.inputs import NO_TOPOLOGY, as_list, is_path, open_inputs
from mdmanifold.frames.ligands.images import bring_beside
from mdmanifold.frames.ligands.measure import LigandMeasure
from mdmanifold.frames.opening import frames_of
from mdmanifold.frames.periodic.repair import plan_repair
from mdmanifold.frames.recipes import AtomRecipe
from mdmanifold.frames.runs.timeline import ChosenFrames, Timeline
from mdmanifold.frames.runs.within import as_array
from mdmanifold.frames.source import Frames
from mdmanifold.frames.systems import System, Systems
from mdmanifold.frames.tables.table import Table, read_table
from mdmanifold.frames.topology import expressions
from mdmanifold.frames.topology.selection import Selection, default_selection, solute_atoms
from mdmanifold.frames.trajectory_frames import WholeFrames
from mdmanifold.options.inputs import InputOptions
from mdmanifold.options.keywords import from_settings
from mdmanifold.record import Origin, Recipe, Record, Source
from mdmanifold.words import counted

_HOW = "--trajectory FILE and --top FILE"
_MOST_PAIRED_ATOMS = 700


def reopen(record: Record, inputs: Any = None, top: Any = None) -> "Reread":
    """`inputs` and `top` give the files' new locations, or the objects in memory that the map was made from."""
    files = record.origin.files
    items = as_list(inputs) or [_still_there(name) for name in files]
    if len(items) != len(files):
        raise InputError(
            f"The map was made from {counted(len(files), 'input')}, not from {len(items)}. Give them all, in order."
        )
    made_from = record.origin, record.source, record.recipe
    with collected_warnings(withheld=True):
        if record.recipe.has_atoms:
            return Reread(*made_from, _same_trajectories(record, items, as_list(top)))
        return Reread(*made_from, _same_tables(record, items))


def _still_there(name: str) -> str:
    if name.startswith("<"):
        raise InputError(f"This map was made from {name}, an object in memory. Pass it again as trajectory= or top=.")
    if not os.path.isfile(name):
        raise InputError(f"{name}, which this map was made from, has moved. Give the new location with {_HOW}.")
    return name


def _changed(name: str, original: str) -> InputError:
    what = "has changed since the map was made" if name == original else f"differs from the map's input {original}"
    return InputError(f"{name} {what}. Give the original inputs, in order, with {_HOW}, or embed again.")


def _same_tables(record: Record, items: list[Any]) -> Frames:
    from mdmanifold.frames.tables.table_frames import open_tables

    options, origin = from_settings(InputOptions, record.settings), record.origin
    tables = list(map(read_table, items)) if record.recipe.has_features else []
    for rows in _numberings(origin, tables) if tables else [origin]:
        frames = open_tables(tables or items, options, record.recipe, origin=rows)
        if frames.source.checksum == record.source.checksum:
            return frames
    raise _changed(os.path.abspath(items[0]) if is_path(items[0]) else "The table", origin.files[0])


def _numberings(origin: Origin, tables: list[Table]) -> Iterator[Origin]:
    """Format 1 did not count the rows that a restart had written again."""
    if any(len(table.values) < length for table, length in zip(tables, origin.lengths, strict=True)):
        return
    yield origin
    if tuple(len(table.runs.kept) for table in tables) == origin.lengths:
        kept = [as_array(tables[index].runs.kept)[origin.frame[rows]] for index, rows in origin.input_spans().items()]
        yield replace(origin, frame=np.concatenate(kept))


def _same_trajectories(record: Record, items: list[Any], tops: list[Any]) -> Systems:
    origin, source = record.origin, record.source

    def saved_topology(item: Any, name: str, topology: str) -> str | None:
        is_carried = topology.startswith("<") and not (is_path(item) or isinstance(item, np.ndarray))
        return None if topology in (name, NO_TOPOLOGY) or is_carried else _still_there(topology)

    opened = open_inputs(items, tops or list(map(saved_topology, items, origin.files, source.topologies)))
    for index, item in enumerate(opened):
        size, checksum = map(int, source.fingerprints[index])
        if item.reader.n_frames < origin.lengths[index] or fingerprint(item.reader, len(opened), size)[1] != checksum:
            raise _changed(item.reader.name, origin.files[index])
        if item.molecules.signature != source.signatures[index]:
            raise InputError(
                f"{item.molecules.name} has changed: it does not list the atoms that the map was made with. "
                "Give the original topology with --top (in Python: top=)."
            )
    timelines = tuple(map(Timeline, origin.files, origin.lengths, (item.reader.clock for item in opened)))
    return Systems(opened, ChosenFrames.recorded(origin, timelines))


class Reread:
    """Atoms are counted from 0 in the full system of the input that is named."""

    def __init__(self, origin: Origin, source: Source, recipe: Recipe, content: Systems | Frames) -> None:
        self._origin, self._source, self._recipe, self._content = origin, source, recipe, content

    def frames(self, features: str | None = None, side_chains: bool = False) -> Frames:
        """The map's rows: as it measured them, or as other features.

        Torsions are those of every polymer, and of any other molecule that was measured. Other features are of the
        map's atoms, or of the default ones where those are too many for pairs or were read for torsions.
        """
        if features is None:
            if isinstance(self._content, Frames):
                return self._content
            return frames_of(self.systems, self._plan, self._source)
        first, found = self._system(0), self._found(0)
        selected, fit = (np.setdiff1d(found[places], -1) for places in (self.measure.measured, self.measure.fit))
        usual = default_selection(first.molecules, first.probe).atoms if first.molecules.chains else selected
        if features == "torsions":
            selected = np.union1d(selected, usual)
        elif self.measure.kind == "torsions":
            selected = usual
        elif features in ("distances", "contacts"):
            selected, fit = (usual if len(atoms) > _MOST_PAIRED_ATOMS else atoms for atoms in (selected, fit))
        options = InputOptions(features=features, side_chains=side_chains)  # type: ignore[arg-type]
        fitted = Selection(fit, "the map's") if len(fit) else None
        plan = design(self.systems, Selection(selected, "the map's"), fitted, options)
        return frames_of(self.systems, plan, self._source)

    def atoms(self, select: str | None = None) -> tuple[Selection, np.ndarray]:
        """In the first system: the atoms to compare structures by, and any others to fit them on."""
        first, found = self.systems.all[0], self._found(self.systems.of_input.index(0))
        measured, fit = (np.setdiff1d(found[places], -1) for places in (self.measure.measured, self.measure.fit))
        if select is not None:
            return expressions.select(select, "--select", first.molecules, {}), fit[:0]
        usual = default_selection(first.molecules, first.probe) if first.molecules.chains else None
        if usual and (self.measure.kind == "torsions" or np.array_equal(usual.atoms, measured)):
            return usual, fit
        return Selection(measured, "as selected"), fit

    def structures(self, rows: Any) -> Any:
        """An `mdtraj.Trajectory` of the whole solute in these rows of one system, superposed as in every other call."""
        import mdtraj as md

        rows = np.arange(len(self.systems.rows))[np.atleast_1d(rows)]
        inputs = np.unique(self._origin.trajectory[rows])
        if len({self.systems.of_input[index] for index in inputs}) != 1:
            raise InputError("A set of structures needs frames, all of one system. Ask for each system's separately.")
        system, atoms, whole = self._system(inputs[0]), self.solute(inputs[0]), self._plan.whole
        repair = plan_repair(system.molecules, atoms, system.probe)
        xyz, cells = WholeFrames(whole.rows, whole.readers, [repair] * len(whole.readers)).take_with_cells(rows)
        if isinstance(self.measure, LigandMeasure):
            bring_beside(xyz, cells, atoms, self.measure, self._found(inputs[0]), system.molecules)
        if whole.exchange is not None and inputs[0] not in whole.completions:
            whole.exchange.relabel_chains(xyz, atoms, self._found(inputs[0]), system.molecules)
        fit, reference = self.measure.fit, self.measure.reference
        if not len(fit):
            fit, reference = self.measure.measured, self._plan.recipe().structure[self.measure.measured]
        fitted = self._found(inputs[0])[fit]
        superpose(xyz, np.searchsorted(atoms, fitted[fitted >= 0]), reference[fitted >= 0])
        time = self._origin.time[rows]
        return md.Trajectory(xyz, system.molecules.to_mdtraj(atoms), time if np.isfinite(time).all() else None)

    @property
    def measure(self) -> Measure:
        """How a frame gives a row. Its indices are places among all the atoms that the map uses."""
        return self._plan.measure

    def solute(self, input_index: int) -> np.ndarray:
        """Those of `structures`."""
        system = self._system(input_index)
        return np.union1d(solute_atoms(system.molecules, system.probe), self._plan.whole.repairs[input_index].atoms)

    @property
    def systems(self) -> Systems:
        if isinstance(self._content, Frames):
            raise InputError("This map was made from a table, so it has no atoms. Embed the trajectory instead.")
        return self._content

    def _system(self, input_index: int) -> System:
        return self.systems.all[self.systems.of_input[input_index]]

    def _found(self, input_index: int) -> np.ndarray:
        return self._plan.identity.find(self._system(input_index).molecules)

    @cached_property
    def _plan(self) -> Design:
        systems, recipe = self.systems, self._recipe
        assert isinstance(recipe, AtomRecipe)
        with collected_warnings(withheld=True):
            return follow_recipe(systems, recipe)
