"""Which atoms to measure when the user does not say, and how to tell the user which were taken."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.periodic.probe import Probe
from mdmanifold.frames.topology.molecules import Molecules, Residue
from mdmanifold.frames.topology.residues import BACKBONE_BEADS, Kind
from mdmanifold.words import counted, listed

_SMALLEST_PROTEIN = 20  # residues; C-alphas alone do not describe a shorter chain
_BULK_COPIES = 10  # of a molecule that is solvent or membrane
_LIPID_PARTS = {"PA", "PC", "PE", "PS", "PGR", "OL", "MY", "ST", "LAL", "AR", "DHA", "SA", "SPM"}  # Amber's
_HEAVY = "the heavy atoms"
_PEPTIDE_ATOMS = ("N", "CA", "C", "O", "CB")
_NUCLEOTIDE_ATOMS = ("P", "C4'", "C1'", "C2", "C4", "C6")  # backbone, sugar, and the plane of the base


@dataclass(frozen=True)
class Selection:
    atoms: np.ndarray
    """Ascending."""
    phrase: str
    """What they are."""


def default_selection(molecules: Molecules, probe: Probe) -> Selection:
    if molecules.anonymous:
        heavy = heavy_atoms(molecules.residues)
        is_some = 0 < len(heavy) < molecules.n_atoms
        return Selection(heavy, "all but hydrogens") if is_some else Selection(np.arange(molecules.n_atoms), "all")
    polymer = [residue for chain in molecules.chains for residue in chain]
    if not polymer:
        solute = small_molecules(molecules, probe)
        if not solute and all(r.kind is Kind.OTHER and len(r.atoms) == 1 for r in molecules.residues):
            solute = molecules.residues  # a cluster of atoms
        if not len(heavy_atoms(solute)):
            raise InputError(
                f"{molecules.name} holds only solvent, ions or many copies of a molecule, so there are no default "
                f'atoms. Choose some, as in --select "resid 0". Its residues are {common_residues(molecules)}.'
            )
        return Selection(heavy_atoms(solute), _HEAVY)
    is_protein = sum(residue.kind in (Kind.AMINO_ACID, Kind.BEAD) for residue in polymer) >= _SMALLEST_PROTEIN
    taken = [_default_atoms(residue, is_protein) for residue in polymer]
    phrases = dict.fromkeys(phrase for atoms, phrase in taken if atoms)
    return Selection(np.unique([atom for atoms, _ in taken for atom in atoms]), " and ".join(phrases))


def within_group(group: np.ndarray, chosen: Selection | None, molecules: Molecules, probe: Probe) -> Selection:
    """For an atom group. One that picks atoms from within residues is itself the selection."""
    residues = molecules.residues_of(group)
    if chosen is None and sum(len(residue.atoms) for residue in residues) == len(group):
        has_default = len(group) == molecules.n_atoms or any(residue.chain >= 0 for residue in residues)
        chosen = default_selection(molecules, probe) if has_default else Selection(heavy_atoms(residues), _HEAVY)
    atoms = group if chosen is None else np.intersect1d(chosen.atoms, group)
    if not len(atoms):
        raise InputError("The atom group holds none of the atoms to measure. Give a larger group, or change select.")
    return Selection(atoms, "the atom group" if chosen is None else chosen.phrase)


def _default_atoms(residue: Residue, is_protein: bool) -> tuple[list[int], str]:
    heavy = heavy_atoms([residue]).tolist()
    if residue.kind is Kind.NUCLEOTIDE:
        return [atom for atom in map(residue.atom, _NUCLEOTIDE_ATOMS) if atom >= 0], "P, C4', C1', C2, C4 and C6"
    if not is_protein and residue.kind is not Kind.BEAD:
        backbone = [atom for atom in map(residue.atom, _PEPTIDE_ATOMS) if atom >= 0]
        return heavy if residue.kind is Kind.CAP else backbone, "backbone, C-betas and caps"
    if residue.kind is Kind.CAP:
        return [], ""
    bead = residue.atom(*BACKBONE_BEADS)
    if bead < 0 or not (is_protein or len(heavy) == 1):
        return heavy, "the beads"
    return [bead], "the C-alphas" if bead == residue.atom("CA") else "the backbone beads"


def heavy_atoms(residues: list[Residue]) -> np.ndarray:
    return np.array([residue.start + place for residue in residues for place in residue.template.heavy], dtype=np.int64)


def solute_atoms(molecules: Molecules, probe: Probe) -> np.ndarray:
    """Polymers and ligands, with their hydrogens."""
    residues = [residue for chain in molecules.chains for residue in chain] + small_molecules(molecules, probe)
    return np.sort(np.array([atom for residue in residues for atom in residue.atoms], dtype=np.int64))


def small_molecules(molecules: Molecules, probe: Probe) -> list[Residue]:
    """Many copies of a residue are solvent or membrane, unless they stay together as the units of a polymer do."""
    others = [residue for residue in molecules.residues if residue.kind is Kind.OTHER]
    bulk = set()
    for name, copies in Counter(residue.template.name for residue in others).items():
        if copies >= _BULK_COPIES and not molecules.anonymous:
            units = [residue for residue in others if residue.template.name == name][:_BULK_COPIES]
            gaps = [_gap(unit, molecules.residues[unit.index + 1], probe) for unit in units[:-1]]
            if name in _LIPID_PARTS or np.median(gaps) > 1:
                bulk.add(name)
    return [residue for residue in others if residue.template.name not in bulk]


def _gap(residue: Residue, following: Residue, probe: Probe) -> float:
    """Between the closest heavy atoms, in units of the longest bond that could join them."""
    own, other = heavy_atoms([residue]), heavy_atoms([following])
    gap = probe.distances(np.repeat(own, len(other)), np.tile(other, len(own))).min(initial=np.inf)
    is_atomistic = probe.distances(np.array(residue.atoms[1:]), np.array(residue.atoms[:-1])).min(initial=1) < 0.2
    return float(gap / (0.2 if is_atomistic else 0.6))


def common_residues(molecules: Molecules) -> str:
    return listed([name for name, _ in Counter(r.template.written for r in molecules.residues).most_common()], 30)


def residue_ranges(molecules: Molecules, atoms: np.ndarray) -> str:
    """As 'MET1 to GLY214, LIG215'."""
    residues = molecules.residues_of(atoms)
    starts = [
        i
        for i, r in enumerate(residues)
        if not i or (r.index - 1, r.chain) != (residues[i - 1].index, residues[i - 1].chain)
    ]
    ends = [start - 1 for start in starts[1:]] + [len(residues) - 1]
    spans = (
        dict.fromkeys(molecules.residue_label(residues[i]) for i in span) for span in zip(starts, ends, strict=True)
    )
    return listed([" to ".join(span) for span in spans])


def describe(molecules: Molecules, selection: Selection) -> str:
    """As '214 atoms (the C-alphas) of MET1 to GLY214'."""
    text = f"{counted(len(selection.atoms), 'atom')} ({selection.phrase})"
    return (
        f"{text}, without a topology"
        if molecules.anonymous
        else f"{text} of {residue_ranges(molecules, selection.atoms)}"
    )
