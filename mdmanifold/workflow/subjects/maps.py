"""A finished map as the subject of an analysis."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError
from mdmanifold.frames.inputs import as_list
from mdmanifold.frames.rereading import Reread, reopen
from mdmanifold.landscape.projection import Projection
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import Options, from_settings
from mdmanifold.options.landscape import BasinOptions, SourceOptions
from mdmanifold.record import Record
from mdmanifold.states.states import States
from mdmanifold.units import BOLTZMANN
from mdmanifold.words import counted
from mdmanifold.workflow.subjects.features import Feature, FeatureSet
from mdmanifold.workflow.subjects.reread import RereadSubject


class MapSubject(RereadSubject):
    """`inputs` are the objects in memory that the map was made from, if any."""

    def __init__(self, record: Record, columns: str | None, options: Options, inputs: Any = None):
        moved = options[SourceOptions]
        super().__init__(record.origin, moved)
        self.record, self.source, self._columns_named = record, record.source, columns is not None
        self._inputs = inputs if moved.trajectory is None else moved.trajectory
        self.has_structures, self.misfit = record.recipe.has_atoms, record.quality.get("misfit")
        self.reference = _reference(record) if moved.reference is None else moved.reference
        self.unit = _inherited(options[EnergyOptions], record).unit()
        names = _column_names(record, columns)
        self.shows_observables = not set(names) <= record.coordinates().keys()
        points, coordinates = self._along(names)
        self.ensemble = Projection(record.origin, record.weights, points=points, coordinates=coordinates)
        self.warnings, self.near = record.warnings, record.contacts
        self.suspected_bias = "" if options[EnergyOptions].unbiased else record.suspected_bias
        if record.is_projected:
            self.note("Basins are found among these frames alone, and need not be numbered as the earlier map's.")
            if outside := int(record.quality["outside"].sum()):
                self.note(f"{outside:,} of the {len(record.cv):,} frames lie outside what that map has seen.")

    def find_states(self, options: BasinOptions) -> States:
        if self.near is None or self.shows_observables:
            return self._between_valleys(options)
        from mdmanifold.states.poses import find_poses

        return find_poses(self._between_valleys, options, self.near)

    def _between_valleys(self, options: BasinOptions) -> States:
        """In the full space, unless coordinates were named. A file of format 1 has only its coordinates."""
        from mdmanifold.states.finder.find import find_states

        space = self.record.space
        if space is None or self._columns_named:
            is_linear = METHODS[self.record.model.method].is_linear or self._only_observables
            return self._states_of_coordinates(options, None if is_linear else space)
        return find_states(
            self.ensemble, space, options, f"{counted(space.shape[1], 'linear combination')} of the features"
        )

    def state_space(self) -> np.ndarray:
        return super().state_space() if self.record.space is None or self._columns_named else self.record.space

    @cached_property
    def reread(self) -> Reread:
        return reopen(self.record, self._inputs, self.asked.top)

    def paths(self) -> list[Any]:
        return [*super().paths(), *as_list(self._inputs), *as_list(self.asked.top)]

    def place(self, structures: Any) -> np.ndarray:
        from mdmanifold.workflow.project import project

        if self.shows_observables:
            return super().place(structures)
        placed = project(self.record, structures, Options()).coordinates()
        return np.column_stack([placed[coordinate.name] for coordinate in self.ensemble.coordinates])

    def feature_sets(self) -> Iterator[FeatureSet]:
        if not self.record.recipe.has_features:
            raise InputError("This map was made from a matrix of distances, which holds no features to look at.")
        yield from super().feature_sets()

    def spreads(self, centres: np.ndarray, groups: Sequence[np.ndarray]) -> tuple[list[np.ndarray], str]:
        if self.record.recipe.has_features:
            return super().spreads(centres, groups)
        return self._distances_in(self.coordinate_set(), centres, groups)

    @property
    def _only_observables(self) -> bool:
        return self.record.coordinates().keys().isdisjoint(each.name for each in self.ensemble.coordinates)

    def _measured(self, names: Sequence[str], rows: np.ndarray) -> list[Feature]:
        own, unit = self.record.coordinates(), self.record.cv_unit
        for name in (name for name in names if re.fullmatch(r"(cv|slow|map)\d+", name) and name not in own):
            raise InputError(f"There is no coordinate {name}. This map has {', '.join(own)}.")
        others = iter(super()._measured([name for name in names if name not in own], rows))
        return [Feature(name, own[name][rows], unit) if name in own else next(others) for name in names]

    def _own_names(self) -> list[str]:
        return self.record.cv_names


def _column_names(record: Record, columns: str | Sequence[str] | None) -> list[str]:
    """By default the first two coordinates. A number stands for a coordinate."""
    if columns is None:
        return record.cv_names[:2]
    words = [str(word).strip() for word in (columns if isinstance(columns, list | tuple) else str(columns).split(","))]
    return [f"cv{word}" if word.isdigit() else word for word in words]


def _reference(record: Record) -> Any:
    """The one that the map was made with, unless that was an object in memory."""
    given = record.settings.get("reference")
    return given if isinstance(given, str) and not given.startswith("<") else None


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
