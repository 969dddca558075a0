"""Whether coordinates are in the unit that their format says. Bonds have known lengths, so they show it."""

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.periodic.probe import Probe, read_together
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.frames.topology.residues import BACKBONE_BEADS, Kind

_ATOMS = 40  # that are looked at
# The distance in nm from an atom to its nearest neighbour. Of other molecules it is not known whether they are beads.
_POSSIBLE = {
    Kind.AMINO_ACID: (0.04, 0.25),
    Kind.NUCLEOTIDE: (0.04, 0.25),
    Kind.BEAD: (0.07, 1.2),
    Kind.OTHER: (0.04, 0.9),
}


def check_unit(molecules: Molecules, probe: Probe) -> None:
    atoms, kind = _witnesses(molecules)
    if len(atoms) < (8 if molecules.anonymous else 3):
        return
    for reader, frames in probe.frames:
        xyz = read_together([(reader, frames)], atoms)[0]
        pairs = np.sort(np.linalg.norm(xyz[:, :, None] - xyz[:, None], axis=3), axis=0)
        usual = pairs[len(pairs) // 2]
        bonds = np.arange(len(atoms)), np.where(usual > 0, usual, np.inf).argmin(axis=1)
        spread = pairs[3 * len(pairs) // 4][bonds] - pairs[len(pairs) // 4][bonds]
        lengths = usual[bonds]
        length, (shortest, longest) = float(np.median(lengths)), _POSSIBLE[kind]
        if not np.median(spread) < length / 4:  # no bonds, so nothing is known of them
            continue
        if molecules.anonymous:  # reduced units are allowed, so only what looks like a molecule in another unit is not
            is_wrong = _are_bonds(lengths / 10) or _are_bonds(lengths * 10)
        else:
            is_wrong = not shortest < length < longest
        if is_wrong:
            raise InputError(
                f"Bonds in {reader.name} would be {length:.2g} nm long, so its lengths are not in the unit of its "
                f"format, or these are not its atoms. {_remedy(length, kind)} Arrays and GROMACS files are in nm; "
                "DCD, Amber, PDB and XYZ files are in angstrom, as are LAMMPS dumps unless they state their units."
            )


def _remedy(length: float, kind: Kind) -> str:
    if kind in (Kind.AMINO_ACID, Kind.NUCLEOTIDE) and 0.25 <= length < 0.31:
        return "If they are in bohr for angstrom, multiply the coordinates and the box by 0.529."
    if length > 0.25:
        return "If they are in angstrom for nm, divide the coordinates and the box by 10."
    return "If they are in nm for angstrom, multiply the coordinates and the box by 10."


def _are_bonds(lengths: np.ndarray) -> bool:
    """Whether these are the varied lengths of covalent bonds, or the steps between C-alphas."""
    short, long = np.quantile(lengths, [0.1, 0.9])
    return bool((0.093 < short < long / 1.08 and long < 0.16) or 0.36 < short <= long < 0.4)


def _witnesses(molecules: Molecules) -> tuple[np.ndarray, Kind]:
    """Some atoms of one kind of residue, each bonded to another of them."""
    if molecules.anonymous:
        return np.arange(min(molecules.n_atoms, _ATOMS)), Kind.OTHER
    residues = [r for chain in molecules.chains[:_ATOMS] for r in chain[:_ATOMS] if r.kind in _POSSIBLE]
    residues = residues or [r for r in molecules.residues if r.kind is Kind.OTHER and len(r.atoms) > 2]
    kind = residues[0].kind if residues else Kind.OTHER
    atoms: list[int] = []
    for residue in (r for r in residues[:_ATOMS] if r.kind is kind):
        if kind is Kind.BEAD:
            atoms.append(max(residue.atom(*BACKBONE_BEADS), residue.start))
        else:  # Drude particles and lone pairs lie closer than any bond
            atoms += [
                a
                for a, element in zip(residue.atoms, residue.template.elements, strict=True)
                if element not in ("D", "")
            ]
    return np.array(atoms[:_ATOMS], np.int64), kind
