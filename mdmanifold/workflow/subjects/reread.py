"""A subject whose frames can be read again, for their structures, features and observables."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.observables.catalogue import NAMES, Catalogue, Observable
from mdmanifold.frames.rereading import Reread
from mdmanifold.record import Contacts, Source
from mdmanifold.states.states import States
from mdmanifold.words import abridged
from mdmanifold.workflow.subjects.base import Subject
from mdmanifold.workflow.subjects.features import Feature, FeatureSet
from mdmanifold.workflow.subjects.ligand import SPREAD, LigandDistances

if TYPE_CHECKING:
    import mdtraj

_TORSIONS_SUFFICE = 3
"""In a solute of so few residues, every contact is between neighbours, and only restates a torsion."""


class RereadSubject(Subject):
    source: Source
    near: Contacts | None = None
    """Where the rows are a ligand's."""

    @property
    @abstractmethod
    def reread(self) -> Reread: ...

    @cached_property
    def catalogue(self) -> Catalogue:
        return Catalogue(self.reread.systems, *self.reread.atoms(self.asked.select), self.reference)

    def structures(self, rows: Sequence[int] | np.ndarray) -> "mdtraj.Trajectory":
        return self.reread.structures(np.asarray(rows)) if self.has_structures else super().structures(rows)

    def runs_like(self, row: int) -> list[slice]:
        """Of those, the runs that also share its topology, which a file of structures needs."""
        source, input_of = self.source, self.origin.trajectory
        if not self.has_structures:
            return super().runs_like(row)
        molecules = list(zip(source.topologies, source.signatures, strict=True))
        return [run for run in super().runs_like(row) if molecules[input_of[run.start]] == molecules[input_of[row]]]

    def paths(self) -> list[Any]:
        return [*super().paths(), *self.source.topologies, *[self.reference] * (self.reference is not None)]

    def place(self, structures: Any) -> np.ndarray:
        """By the same observables, of the same atoms and against the same reference."""
        names = [coordinate.name for coordinate in self.ensemble.coordinates]
        wanted = [
            self.catalogue.find(name) or self.catalogue.named_torsion(name) for name in names if self.has_structures
        ]
        if len(known := [each for each in wanted if each]) < len(names) or any(map(self._supplied_called, names)):
            raise InputError(
                f"Cannot place a structure on {' and '.join(names)}. Give its position, as in native=0.3,1.2."
            )
        return self.catalogue.of_structures(known, structures)

    def contacts(self, states: States) -> list[dict[str, float]] | None:
        if self.near is None:
            return None
        from mdmanifold.states.poses import occupancies

        return occupancies(states, self.near)

    def feature_sets(self) -> Iterator[FeatureSet]:
        """The molecule's torsions and contacts, or else its distances; for a map of a table, its columns."""
        if not self.has_structures:
            yield self._columns
            return
        if self.near is not None:
            yield self._ligand.as_contacts()
            return
        if self._torsions:
            yield self._torsions
        if not (self._torsions and self._is_small) and self._pairs:
            yield self._pairs

    def features_for(self, states: States) -> Iterator[FeatureSet]:
        """A residue beside a site tells it from others as well as one in it does, but would mislead."""
        touched = {residue for shares in self.contacts(states) or () for residue in shares}
        yield from [self._ligand.as_contacts(touched)] if touched else self.feature_sets()

    def observable_sets(self, names: Sequence[str] | None = None) -> Iterator[FeatureSet]:
        # Without a reference they say nothing of a small molecule, or of where a ligand is.
        if self.has_structures and (self.reference is not None or (self.near is None and not self._is_small)):
            own = {feature.name.casefold() for feature in self.supplied}
            wanted = [name for name in (NAMES if names is None else names) if name not in own]
            if found := self.catalogue.available(wanted, strict=self.asked.reference is not None):
                yield self._as_set(found)
        yield from super().observable_sets()

    def spreads(self, centres: np.ndarray, groups: Sequence[np.ndarray]) -> tuple[list[np.ndarray], str]:
        if self.near is not None:
            self.definitions[SPREAD] = None
            return self._ligand.spreads(centres, groups), "nm"
        if self.has_structures:
            return self.catalogue.rmsd_from(centres, groups), "nm"
        return self._distances_in(self._columns, centres, groups)

    def _measured(self, names: Sequence[str], rows: np.ndarray) -> list[Feature]:
        """All that one source gives are read in one pass."""
        known = {name: each for name in names if self.has_structures and (each := self.catalogue.find(name))}
        found: dict[str, Feature] = {}
        if known:
            wanted = list(known.values())
            for (name, each), values in zip(known.items(), self.catalogue.measure(wanted, rows).T, strict=True):
                found[name] = Feature(each.name, values, each.unit, each.period)
            self.definitions |= {each.definition: None for each in wanted if each.definition}
        examples, sets = list[str](), self.feature_sets()
        while left := [name for name in names if name not in found]:
            if (features := next(sets, None)) is None:
                raise self._unknown(left[0], examples)
            matches = {name: match for name in left if (match := features.find(name))}
            for name, match in matches.items():
                if len(match) > 1:
                    choices = abridged([repr(features.names[index]) for index in match], 6)
                    raise InputError(f"Several features are called {name!r}. Choose one of {choices}.")
            if matches:
                found.update(
                    zip(matches, features.columns([match[0] for match in matches.values()], rows), strict=True)
                )
            examples += features.names[:2]
        return [found[name] for name in names]

    def _unknown(self, name: str, examples: list[str]) -> InputError:
        observables = [*NAMES, "'distance ATOM-ATOM'"] * self.has_structures
        return InputError(
            f"There is no feature {name!r}. Use {', '.join([*self._own_names(), *observables])}, a name as "
            f"`mdmanifold explain` prints it, such as {', '.join(map(repr, examples))}, or one of your --observables"
            + (f": {abridged([repr(feature.name) for feature in self.supplied], 8)}." if self.supplied else ".")
        )

    def _own_names(self) -> list[str]:
        return []

    def _as_set(self, wanted: list[Observable]) -> FeatureSet:
        self.definitions |= {each.definition: None for each in wanted if each.definition}
        names, units = [each.name for each in wanted], [each.unit for each in wanted]
        return FeatureSet("observables", names, partial(self.catalogue.measure, wanted), units, np.zeros(len(wanted)))

    @cached_property
    def _ligand(self) -> LigandDistances:
        return LigandDistances(self.reread.frames())

    @cached_property
    def _is_small(self) -> bool:
        molecules = self.reread.systems.all[0].molecules
        return len(molecules.residues_of(self.reread.solute(0))) <= _TORSIONS_SUFFICE

    @cached_property
    def _columns(self) -> FeatureSet:
        return FeatureSet.of(self.reread.frames())

    @cached_property
    def _torsions(self) -> FeatureSet | None:
        try:
            return FeatureSet.of(self.reread.frames("torsions", side_chains=True), "torsions", "degrees")
        except InputError:  # a cluster of atoms has none
            return None

    @cached_property
    def _pairs(self) -> FeatureSet | None:
        try:
            frames: Any = self.reread.frames("contacts")
        except InputError:  # one atom has none, and thousands have too many
            return None if self._torsions else FeatureSet.of(self.reread.frames("distances"), "distances", "nm")
        return FeatureSet.of(frames, "contacts", contact_distance=frames.measure.contact_distance)
