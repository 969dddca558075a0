"""From a selection to a ligand, its receptor and their measure."""

from itertools import groupby

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.features.design import Design, in_every_system
from mdmanifold.frames.features.measure import upright
from mdmanifold.frames.ligands.measure import REACH, LigandMeasure
from mdmanifold.frames.ligands.parts import split
from mdmanifold.frames.periodic.probe import PROBE_FRAMES
from mdmanifold.frames.systems import System, Systems
from mdmanifold.frames.topology.molecules import Molecules, Residue
from mdmanifold.frames.topology.pairing import Identity
from mdmanifold.frames.topology.residues import BACKBONE_BEADS
from mdmanifold.frames.topology.selection import Selection, heavy_atoms, residue_ranges, small_molecules
from mdmanifold.sampling import evenly_spaced
from mdmanifold.words import counted, listed

_MOST_PARTS, _COLUMNS = 4, 2400  # a larger receptor leaves room for fewer parts, though always for two
_MOST_MOLECULES = 500
_LONGEST_PEPTIDE = 30  # residues of a chain that may be the ligand of one at least twice as long


def design_ligand(systems: Systems, ligand: Selection, receptor: Selection | None) -> Design:
    """Selections are of the first system. Their atoms are found in the others by identity."""
    first = systems.all[0]
    molecules, (own, others) = first.molecules, _sides(first, ligand, receptor)
    found, notes = in_every_system(systems, np.union1d(own, others))
    found = found[:, (found >= 0).all(axis=0)]
    atoms = found[0]
    own, others = np.intersect1d(own, atoms), np.intersect1d(others, atoms)
    if not len(own) or not len(others):
        raise InputError(
            f"The {'receptor' if len(own) else 'ligand'} is not in all of "
            f"{listed([system.molecules.name for system in systems.all])}: atoms are paired by chain, sequence and "
            "name. Map the systems separately."
        )
    residues, copies = molecules.residues_of(others), each_molecule(molecules, own)
    parts, part_names = _parts(first, copies, int(np.clip(_COLUMNS // len(residues), 2, _MOST_PARTS)))
    backbone = np.intersect1d([residue.atom(*BACKBONE_BEADS, "C4'") for residue in residues], others)
    whole, fit = systems.whole(list(found)), np.searchsorted(atoms, backbone if len(backbone) >= 3 else others)
    measure = LigandMeasure(
        "ligand",
        np.searchsorted(atoms, own),
        fit,
        upright(whole.first_frame()[fit]) if len(fit) > 2 else whole.first_frame()[fit].astype(float),
        molecule_starts=np.cumsum([0, *map(len, copies)]),
        parts=parts,
        part_names=part_names,
        receptor=np.searchsorted(atoms, others),
        residue_starts=np.append(np.searchsorted(others, [residue.start for residue in residues]), len(others)),
        residue_names=_names(molecules, residues),
    )
    what = f"the ligand {residue_ranges(molecules, own)} ({counted(len(own), 'heavy atom')})"
    notes.insert(0, f"Measured how close {what} is to each residue of {residue_ranges(molecules, others)}.")
    if len(copies) > 1:
        notes.insert(
            1, f"The ligand is {len(copies)} molecules. Of those that are alike, each residue sees the nearest."
        )
    plan = Design(Identity.of(molecules, atoms), whole, measure, notes)
    if not _comes_near(plan):
        raise InputError(
            f"In no frame does {what} come within {REACH:g} nm of the receptor: it is unbound throughout, and has no "
            "poses to map."
        )
    return plan


def ligand_hint(system: System, measured: np.ndarray, is_chosen: bool) -> list[str]:
    """A note for a map of `measured` atoms, if the system holds what may be a ligand that the user has not chosen."""
    molecules = system.molecules
    if molecules.anonymous or not molecules.chains:
        return []
    longest = max(map(len, molecules.chains))
    small = [r for r in small_molecules(molecules, system.probe) if len(r.template.heavy) > 1]
    peptides = [chain for chain in molecules.chains if len(chain) <= min(_LONGEST_PEPTIDE, longest / 2)]
    if not small and not peptides:
        return []
    largest = max([[residue] for residue in small] + peptides, key=lambda residues: len(heavy_atoms(residues)))
    atoms = heavy_atoms(small + [residue for chain in peptides for residue in chain])
    if largest[0].chain >= 0:
        selection = f"resid {largest[0].index} to {largest[-1].index}"
    else:
        name = largest[0].template.written
        selection = f"resname {name}" if name.isalnum() and not name.isdigit() else f"resid {largest[0].index}"
    unseen = "" if np.isin(atoms, measured).any() else ", which this map leaves out"
    if is_chosen and not unseen:
        return []
    return [
        f"The system also holds {residue_ranges(molecules, atoms)}{unseen}. For a ligand's poses, contacts and "
        f'residence times, add --ligand "{selection}".'
    ]


def each_molecule(molecules: Molecules, atoms: np.ndarray) -> list[np.ndarray]:
    """Ascending atoms, cut where a chain or another residue ends."""
    residues = (molecules.residues[index] for index in molecules.residue_of[atoms])
    sizes = [len(list(own)) for _, own in groupby(residues, lambda r: r.chain if r.chain >= 0 else -1 - r.index)]
    return np.split(atoms, np.cumsum(sizes)[:-1])


def _sides(system: System, ligand: Selection, receptor: Selection | None) -> tuple[np.ndarray, np.ndarray]:
    """The heavy atoms of each. The receptor is by default the polymers; without any, the other solutes."""
    molecules = system.molecules
    if molecules.anonymous:
        raise InputError("--ligand needs residues, and the input does not name its atoms. Give a topology with --top.")
    taken = molecules.residues_of(ligand.atoms)
    own = np.intersect1d(ligand.atoms, heavy_atoms(taken))
    if not len(own):
        raise InputError(f"--ligand {ligand.phrase} holds no heavy atom. Select the whole molecule.")
    if (count := len(each_molecule(molecules, own))) > _MOST_MOLECULES:
        raise InputError(f"--ligand {ligand.phrase} holds {count:,} molecules, and the limit is {_MOST_MOLECULES}.")
    indices, names = {residue.index for residue in taken}, {residue.template.name for residue in taken}
    if receptor is not None:
        residues = [r for r in molecules.residues_of(receptor.atoms) if r.index not in indices]
        others = np.intersect1d(receptor.atoms, heavy_atoms(residues))
    else:
        residues = [r for chain in molecules.chains for r in chain if r.index not in indices]
        residues = residues or [r for r in small_molecules(molecules, system.probe) if r.template.name not in names]
        others = np.sort(heavy_atoms(residues))
    if not len(others):
        raise InputError(
            f"Beside --ligand {ligand.phrase}, {molecules.name if receptor is None else '--select ' + receptor.phrase} "
            "holds no receptor. Give the ligand alone to --ligand, and what it binds to --select."
        )
    if len(others) < len(heavy_atoms(residues)) / 2:
        warn("--select leaves out most heavy atoms of the receptor's residues, so many contacts will be missed.")
    return own, others


def _parts(system: System, copies: list[np.ndarray], most: int) -> tuple[np.ndarray, list[str]]:
    """Per atom: its part, which is the same in molecules that are alike. And the names of the parts."""
    molecules, known, parts, names = system.molecules, {}, [], list[str]()
    for atoms in copies:
        residues = [molecules.residues[index] for index in molecules.residue_of[atoms]]
        key = tuple(
            (r.template.name, r.template.atoms[atom - r.start]) for r, atom in zip(residues, atoms, strict=True)
        )
        if key not in known:
            own, own_names = split(molecules, atoms, system.probe, most)
            known[key] = own + len(names)
            names += own_names
        parts.append(known[key])
    return np.concatenate(parts), names


def _names(molecules: Molecules, residues: list[Residue]) -> list[str]:
    """With its chain only where the receptor has several, and with a count where a file repeats a number."""
    names, seen = [], dict[str, int]()
    one_chain = len({residue.chain for residue in residues} - {-1}) == 1
    for residue in residues:
        name = molecules.residue_label(residue)
        name = name.rpartition(":")[2] if one_chain else name
        seen[name] = seen.get(name, 0) + 1
        names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return names


def _comes_near(plan: Design) -> bool:
    """A few frames nearly always settle it."""
    width = plan.measure.space([]).shape[0]
    for rows in evenly_spaced(len(plan.whole.rows), PROBE_FRAMES), slice(0, len(plan.whole.rows)):
        for _, xyz, cells, _ in plan.whole.batches(rows):
            plan.measure.fill(xyz, data := np.empty((len(xyz), width), np.float32), cells)
            if data.any():
                return True
    return False
