"""From an observable's name to its atoms and formula, and its values for any rows in one pass."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, collected_warnings
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.features.torsions import find_torsions
from mdmanifold.frames.inputs import names_its_atoms, open_inputs
from mdmanifold.frames.observables import formulas
from mdmanifold.frames.observables.labels import atom_called, split_labels
from mdmanifold.frames.runs.clock import Clock
from mdmanifold.frames.runs.timeline import Timeline, choose_rows
from mdmanifold.frames.systems import Systems
from mdmanifold.frames.topology.pairing import Identity
from mdmanifold.frames.topology.selection import Selection, describe
from mdmanifold.frames.trajectory_frames import WholeFrames
from mdmanifold.options.inputs import InputOptions
from mdmanifold.parallel import ordered_map, single_threaded_blas, spans
from mdmanifold.words import counted, listed

NAMES = ("rmsd", "rg", "q", "helix", "sheet")

_ATOM_CONTACTS, _BEAD_CONTACTS = (0.45, 1.8), (0.8, 1.2)
"""The distance in nm within which a contact is native, and how far it may stretch."""
_NEIGHBOURS = 3  # residues along a chain, whose contacts say nothing of the fold
_TASK_ATOMS = 1 << 20


@dataclass(frozen=True)
class Observable:
    name: str
    unit: str
    atoms: Sequence[np.ndarray]
    """Per system."""
    formulas: Sequence[Callable[[np.ndarray], np.ndarray]]
    """Per system: from those atoms' coordinates to a value for each frame."""
    definition: str = ""
    period: float = 0.0


class Catalogue:
    """Selections and labels are of the first system. An RMSD is of the `measured` atoms, after a fit of `fit`."""

    def __init__(self, systems: Systems, measured: Selection, fit: np.ndarray, reference: Any = None) -> None:
        self._systems, self._molecules, self._reference = systems, systems.all[0].molecules, reference
        self._measured, self._fit = measured, fit if len(fit) else measured.atoms
        self._known: dict[str, Observable | None] = {}
        self._plans: dict[tuple[str, ...], WholeFrames] = {}

    def find(self, name: str) -> Observable | None:
        """None for a name of another form. Raises `InputError` for one that these molecules cannot have."""
        if name not in self._known:
            with collected_warnings(withheld=True):
                self._known[name] = self._define(name)
        return self._known[name]

    def available(self, names: Sequence[str], strict: bool) -> list[Observable]:
        """Those that the molecules have. If `strict`, a reference that cannot be used is still an error."""
        found = []
        for name in names:
            with suppress(_Lacking if strict else InputError):
                found.append(self.find(name))
        return [each for each in found if each is not None]

    def measure(self, wanted: Sequence[Observable], rows: np.ndarray) -> np.ndarray:
        """(rows, observables), for rows in any order."""
        whole = self._whole(wanted)
        repairs = dict(zip(self._systems.of_input, whole.repairs, strict=True))
        places = {
            system: [_places(own.atoms, each.atoms[system]) for each in wanted] for system, own in repairs.items()
        }
        ascending = bool((np.diff(rows) > 0).all())
        distinct, order = (rows, slice(None)) if ascending else np.unique(rows, return_inverse=True)

        def measured(part: slice) -> np.ndarray:
            values = np.empty((len(distinct[part]), len(wanted)))
            for place, xyz, *_ in whole.batches(distinct[part]):
                system = self._system_of(distinct[part][place.start])
                for column, (each, own) in enumerate(zip(wanted, places[system], strict=True)):
                    values[place, column] = each.formulas[system](xyz if own is None else xyz.take(own, axis=1))
            return values

        parts = spans(len(distinct), 1 + _TASK_ATOMS // len(whole.repairs[0].carried))
        with single_threaded_blas():
            return np.concatenate([np.empty((0, len(wanted))), *ordered_map(measured, parts, "Measuring")])[order]

    def of_structures(self, wanted: Sequence[Observable], source: Any) -> np.ndarray:
        """(frames, observables) of structures from elsewhere, whose atoms are paired with the first system's."""
        other, columns = self._opened(source), []
        for each in wanted:
            identity = Identity.of(self._molecules, each.atoms[0])
            if missing := identity.missing(atoms := identity.find(other.all[0].molecules)):
                raise InputError(
                    f"{other.inputs[0].reader.name} lacks atoms that {each.name} needs: {listed(missing)}."
                )
            columns.append(each.formulas[0](other.whole([atoms]).take(np.arange(len(other.rows)))))
        return np.column_stack(columns)

    def named_torsion(self, name: str) -> Observable | None:
        """By its full name, such as "phi ALA2"."""
        first = self._systems.all[0]
        torsions = find_torsions(first.molecules, first.molecules.residues_of(self._measured.atoms), True, first.probe)
        for known, atoms, period in torsions:
            if known == name:
                turn = float(np.degrees(period))
                formula = partial(formulas.torsion, period=period)
                return self._alike(name, "degrees", self._shared(np.array(atoms)), formula, period=turn)
        return None

    def rmsd_from(self, centres: np.ndarray, groups: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each group of rows, their RMSDs in nm from one row of `centres`."""
        atoms = self._shared(np.union1d(self._measured.atoms, self._fit))
        whole = self._systems.by_role(list(atoms), self._measured.atoms, self._fit)
        fit, measured = (np.flatnonzero(np.isin(atoms[0], each)) for each in (self._fit, self._measured.atoms))
        frames = (whole.take(np.append(centre, rows)) for centre, rows in zip(centres, groups, strict=True))
        return [formulas.rmsd(xyz[1:], xyz[0], fit, measured) for xyz in frames]

    def _whole(self, wanted: Sequence[Observable]) -> WholeFrames:
        if (key := tuple(each.name for each in wanted)) not in self._plans:
            atoms = [np.unique(np.concatenate(own)) for own in zip(*(each.atoms for each in wanted), strict=True)]
            with collected_warnings(withheld=True):
                self._plans[key] = self._systems.whole(atoms)
        return self._plans[key]

    def _system_of(self, row: int) -> int:
        rows = self._systems.rows
        return self._systems.of_input[rows.order[np.searchsorted(rows.starts, row, "right") - 1]]

    def _define(self, name: str) -> Observable | None:
        kind, _, rest = name.strip().partition(" ")
        match kind.casefold(), split_labels(rest) if rest else []:
            case "rmsd", []:
                return self._rmsd()
            case "rg", []:
                return self._rg()
            case "q", []:
                return self._q()
            case "helix", []:
                return self._dssp("helix", "H")
            case "sheet", []:
                return self._dssp("sheet", "E")
            case "distance", [_, _] as labels:
                return self._of_labels("distance", labels, "nm", formulas.distance)
            case "torsion", [_, _, _, _] as labels:
                return self._of_labels("torsion", labels, "degrees", formulas.torsion, 360.0)
        return None

    def _alike(
        self, name: str, unit: str, atoms: np.ndarray, formula: Any, definition: str = "", period: float = 0.0
    ) -> Observable:
        return Observable(name, unit, list(atoms), [formula] * len(atoms), definition, period)

    def _of_labels(self, kind: str, labels: list[str], unit: str, formula: Any, period: float = 0.0) -> Observable:
        own = np.array([atom_called(label, self._molecules) for label in labels])
        name, atoms = f"{kind} {'-'.join(map(self._molecules.atom_label, own))}", self._shared(own)
        if len(set(own.tolist())) < len(own):
            raise InputError(f"{name} names an atom twice.")
        if missing := np.setdiff1d(own, atoms[0]).tolist():
            raise InputError(f"{name} needs {self._molecules.atom_label(missing[0])}, which not every system has.")
        return self._alike(name, unit, atoms, formula, period=period)

    def _rmsd(self) -> Observable:
        atoms, structure, source = self._in_reference(np.union1d(self._measured.atoms, self._fit))
        fit, measured = (np.flatnonzero(np.isin(atoms[0], each)) for each in (self._fit, self._measured.atoms))
        if not (len(fit) and len(measured)):
            raise _Lacking(f"{source} lacks {'the atoms to fit' if len(measured) else 'the atoms to measure'}.")
        fitted = "" if np.array_equal(fit, measured) else f", after a fit of {counted(len(fit), 'atom')}"
        definition = f"rmsd is from {source}, of {self._words(atoms[0][measured])}{fitted}."
        formula = partial(formulas.rmsd, reference=structure, fit=fit, measured=measured)
        return self._alike("rmsd", "nm", atoms, formula, definition)

    def _rg(self) -> Observable:
        atoms = self._shared(self._measured.atoms)
        if atoms.shape[1] == 1:
            raise _Lacking("One atom has no radius of gyration. Choose more with --select.")
        return self._alike("rg", "nm", atoms, formulas.radius_of_gyration, f"rg is of {self._words(atoms[0])}.")

    def _q(self) -> Observable:
        from scipy.spatial import KDTree

        molecules = self._molecules
        residues = molecules.residues_of(np.union1d(self._measured.atoms, self._fit))
        heavy = np.array([residue.start + place for residue in residues for place in residue.template.heavy], np.int64)
        atoms, structure, source = self._in_reference(heavy)
        bonded = np.median(KDTree(structure).query(structure, 2)[0][:, 1]) < 0.2  # beads lie farther apart
        reach, stretch = _ATOM_CONTACTS if bonded else _BEAD_CONTACTS
        pairs = np.unique(KDTree(structure).query_pairs(reach, output_type="ndarray"), axis=0)
        residue = molecules.residue_of[atoms[0]]
        chain = np.array([each.chain for each in molecules.residues])[residue]
        first, second = pairs.T
        in_one_chain = (chain[first] == chain[second]) & (chain[first] >= 0) | molecules.anonymous
        pairs = pairs[np.abs(residue[first] - residue[second]) > _NEIGHBOURS * in_one_chain]
        if not len(pairs):
            raise _Lacking(
                f"q is not defined: in {source}, no residues more than {_NEIGHBOURS} apart come within {reach:g} nm. "
                "Give a folded structure with --reference."
            )
        limits = stretch * formulas.distance(structure[pairs])
        measure = Measure("distances", np.arange(len(structure)), tuples=pairs.astype(np.int64))
        definition = f"q is of the {len(pairs):,} pairs of {'heavy atoms' if bonded else 'beads'} within {reach:g} nm"
        formula = partial(formulas.native_contacts, pairs=measure, limits=limits)
        return self._alike("q", "", atoms, formula, f"{definition} in {source}.")

    def _dssp(self, name: str, code: str) -> Observable:
        """Each system has its own residues: a proline, for one, changes the answer."""
        atoms, each_formula = [], []
        for molecules in (system.molecules for system in self._systems.all):
            backbone = [[r.atom(atom) for atom in ("N", "CA", "C", "O")] for chain in molecules.chains for r in chain]
            if not any(min(own) >= 0 for own in backbone):
                raise _Lacking(f"{name} needs the atoms N, CA, C and O of a protein, and {molecules.name} has none.")
            atoms.append(np.setdiff1d(backbone, -1))
            each_formula.append(
                partial(formulas.secondary_structure, topology=molecules.to_mdtraj(atoms[-1]), code=code)
            )
        return Observable(name, "", atoms, each_formula, "helix and sheet are shares of the amino acids, by DSSP.")

    def _shared(self, atoms: np.ndarray) -> np.ndarray:
        """(systems, atoms): those of these atoms that every system has."""
        if len(self._systems.all) == 1:
            return atoms[None]
        identity = Identity.of(self._molecules, atoms)
        found = np.array([identity.find(system.molecules) for system in self._systems.all])
        if not (shared := (found >= 0).all(axis=0)).any():
            raise InputError(f"None of {listed(identity.labels)} is in every system.")
        return found[:, shared]

    def _in_reference(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
        """As `_shared`, less those that the reference lacks, as a crystal may. Its coordinates and name."""
        atoms = self._shared(wanted)
        if self._reference is None:
            return atoms, self._systems.whole(list(atoms)).first_frame(), "the first frame"
        name, identity = os.path.basename(self._alone.inputs[0].reader.name), Identity.of(self._molecules, atoms[0])
        found = identity.find(self._alone.all[0].molecules)
        if 2 * np.count_nonzero(found >= 0) < len(found):
            problem = InputError if not np.isin(self._measured.atoms, atoms[0][found >= 0]).any() else _Lacking
            raise problem(
                f"The reference {name} lacks most of the {len(found):,} atoms that are needed: "
                f"{listed(identity.missing(found))}. Give a complete structure, or choose other atoms with --select."
            )
        return atoms[:, found >= 0], self._alone.whole([found[found >= 0]]).first_frame(), name

    @cached_property
    def _alone(self) -> Systems:
        """The first frame of the reference."""
        return self._opened(self._reference, 1)

    def _opened(self, source: Any, count: int | None = None) -> Systems:
        (item,) = open_inputs([source], [] if names_its_atoms(source) else [self._molecules])
        line = Timeline(item.reader.name, count or item.reader.n_frames, Clock())
        return Systems([item], choose_rows([line], InputOptions()))

    def _words(self, atoms: np.ndarray) -> str:
        return describe(self._molecules, Selection(atoms, self._measured.phrase))


class _Lacking(InputError):
    """These molecules do not have what an observable needs."""


def _places(read: np.ndarray, own: np.ndarray) -> np.ndarray | None:
    """None for all, in order."""
    return None if np.array_equal(read, own) else np.searchsorted(read, own)
