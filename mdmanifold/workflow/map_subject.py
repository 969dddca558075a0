"""A finished map as the subject of an analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError
from mdmanifold.frames.inputs import as_list
from mdmanifold.frames.rereading import Reread, reopen
from mdmanifold.landscape.projection import Coordinate, Projection
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import Options, from_settings
from mdmanifold.options.landscape import BasinOptions, SourceOptions
from mdmanifold.record import Record
from mdmanifold.states.states import States
from mdmanifold.units import BOLTZMANN
from mdmanifold.words import abridged, counted
from mdmanifold.workflow.features import Feature, FeatureSet
from mdmanifold.workflow.subject import Subject

if TYPE_CHECKING:
    import mdtraj


_TORSIONS_SUFFICE = 3
"""In a solute of so few residues, every contact is between neighbours, and only restates a torsion."""


class MapSubject(Subject):
    """`inputs` are the objects in memory that the map was made from, if any."""

    def __init__(self, record: Record, columns: str | None, options: Options, inputs: Any = None):
        moved = options[SourceOptions]
        self.record, self._top, self._columns = record, moved.top, columns
        self._inputs = inputs if moved.trajectory is None else moved.trajectory
        self.ensemble, self.misfit = _projection(record, columns), record.quality.get("misfit")
        self.unit = _inherited(options[EnergyOptions], record).unit()
        self.has_structures = record.recipe.has_atoms
        self.warnings = record.warnings
        self.suspected_bias = "" if options[EnergyOptions].unbiased else record.suspected_bias
        if record.is_projected:
            self.notes = ("Basins are found among these frames alone, and need not be numbered as the earlier map's.",)
            if outside := int(record.quality["outside"].sum()):
                self.notes += (f"{outside:,} of the {len(record.cv):,} frames lie outside what that map has seen.",)

    def find_states(self, options: BasinOptions) -> States:
        """In the full space, unless coordinates were named. A file of format 1 has only its coordinates."""
        from mdmanifold.states.finder.find import find_states

        space = self.record.space
        if space is None or self._columns is not None:
            return self._states_of_coordinates(options, None if METHODS[self.record.model.method].is_linear else space)
        return find_states(
            self.ensemble, space, options, f"{counted(space.shape[1], 'linear combination')} of the features"
        )

    @cached_property
    def reread(self) -> Reread:
        return reopen(self.record, self._inputs, self._top)

    def structures(self, rows: Sequence[int] | np.ndarray) -> "mdtraj.Trajectory":
        return self.reread.structures(np.asarray(rows)) if self.has_structures else super().structures(rows)

    def runs_like(self, row: int) -> list[slice]:
        """Of those, the runs that also share its topology, which a file of structures needs."""
        source, input_of = self.record.source, self.record.origin.trajectory
        if not self.has_structures:
            return super().runs_like(row)
        molecules = list(zip(source.topologies, source.signatures, strict=True))
        return [run for run in super().runs_like(row) if molecules[input_of[run.start]] == molecules[input_of[row]]]

    def paths(self) -> list[Any]:
        moved = as_list(self._inputs) + as_list(self._top)
        return [*super().paths(), *self.record.source.topologies, *moved]

    def place(self, structures: Any) -> np.ndarray:
        from mdmanifold.workflow.project import project

        placed = project(self.record, structures, Options()).coordinates()
        return np.column_stack([placed[coordinate.name] for coordinate in self.ensemble.coordinates])

    def feature_sets(self) -> Iterator[FeatureSet]:
        """The molecule's torsions and contacts, or else its distances; for a map of a table, its columns."""
        if not self.record.recipe.has_features:
            raise InputError("This map was made from a matrix of distances, which holds no features to look at.")
        reread, found = self.reread, False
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
        if name in (coordinates := self.record.coordinates()):
            return Feature(name, coordinates[name][rows], self.record.cv_unit)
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


def _projection(record: Record, columns: str | None) -> Projection:
    """On the coordinates named in `columns` ("cv1,cv3", "1,3" or "map1,map2"); by default the first two."""
    known = record.coordinates()
    wanted = record.cv_names[:2] if columns is None else [word.strip() for word in str(columns).split(",")]
    wanted = [f"cv{word}" if word.isdigit() else word for word in wanted]
    if len(wanted) > 2 or len(set(wanted)) < len(wanted) or not set(wanted) <= set(known):
        raise InputError(
            f"--columns is {columns!r}, but a surface takes one or two different coordinates of the map, "
            f"which has {', '.join(known)}. Name them as in --columns {','.join(record.cv_names[:2])}."
        )
    points = record.cv if wanted == record.cv_names else np.column_stack([known[name] for name in wanted])
    coordinates = tuple(Coordinate(name, record.cv_unit) for name in wanted)
    return Projection(record.origin, record.weights, points=points, coordinates=coordinates)


def _inherited(given: EnergyOptions, record: Record) -> EnergyOptions:
    """The job's temperature and unit, except where others are given now."""
    job = from_settings(EnergyOptions, record.settings)
    now, then = given.thermal_energy, job.thermal_energy
    if now and then and abs(now / then - 1) > 1e-3:
        raise InputError(
            f"This map's frames were sampled at {then / BOLTZMANN:.4g} K, and their populations do not hold at "
            f"{now / BOLTZMANN:.4g} K. Leave out --temperature and --kt. If the first was a mistake, make the map "
            "again; to reweight, make it with --run-temperature and --energy."
        )
    return replace(job if now is None else given, energy_unit=given.energy_unit or job.energy_unit)
