"""Whether a topology lists the atoms in the trajectory's order. Their number alone does not show it.

A structure that was given to the engine often differs from what the engine wrote: the PDB's order is N, CA, C, O and
then the side chain, while most force fields put C and O last.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.periodic.probe import Probe
from mdmanifold.frames.topology.molecules import Molecules, Residue
from mdmanifold.frames.topology.residues import AMINO_ACIDS, Kind
from mdmanifold.words import listed

_CARBONYL = ("C", "O", "OXT")
_LONGEST_BOND = 0.19  # nm
_SHORTEST_BOND = 0.113  # nm between heavy atoms; one to hydrogen is shorter
_REMOTENESS = "ABGDEZH"  # the letter in an atom's name that counts its bonds from C-alpha
_HEAVY = tuple("CNOS")
_REMEDY = "Give --top a structure that the engine wrote."


def in_trajectory_order(molecules: Molecules, probe: Probe) -> Molecules:
    """The molecules as given, or with each carbonyl group moved to where the peptide bonds show that it is."""
    if _backbone_share(molecules, probe) > 0.6:
        return molecules
    mismatch = f"{molecules.name} does not list the atoms in the order of {probe.frames[0][0].name}"
    for carbonyl_last in (True, False):
        atoms = [(r, place) for r in molecules.residues for place in _order(r, carbonyl_last)]
        reordered = Molecules(
            molecules.name, ((r.site, r.template.written_atoms[i], r.template.elements[i]) for r, i in atoms)
        )
        if _backbone_share(reordered, probe) > 0.9:
            warn(
                f"{mismatch}: the peptide bonds show that C and O come {'after' if carbonyl_last else 'before'} the "
                "side chain there. The atoms were named accordingly."
            )
            return reordered
    raise InputError(
        f"{mismatch}: backbone atoms that should be bonded are not, so atoms are not what their names say. {_REMEDY}"
    )


def check_names(molecules: Molecules, atoms: np.ndarray, probe: Probe) -> None:
    """Refuse atoms off the backbone that are not bonded as their names say, in most residues that have them."""
    bonds = []
    for atom in atoms.tolist():
        residue = molecules.residues[molecules.residue_of[atom]]
        if residue.kind is Kind.AMINO_ACID and residue.template.name in AMINO_ACIDS:
            places = _stems(residue.template.atoms, atom - residue.start)
            bonds += [(atom, residue.start + place) for place in places]
    if not bonds:
        return
    own, stems = np.array(bonds).T
    shortest, longest = probe.distances(own, stems, [0.25, 0.75])
    misnamed = np.setdiff1d(own, own[(shortest < _LONGEST_BOND) & (longest > _SHORTEST_BOND)])
    if len(molecules.residues_of(misnamed)) > len(molecules.residues_of(own)) / 4:
        raise InputError(
            f"{molecules.name} does not list the atoms in the order of {probe.frames[0][0].name}: "
            f"{listed([molecules.atom_label(atom) for atom in misnamed])} are not bonded as their names say. {_REMEDY}"
        )


@lru_cache(maxsize=1024)
def _stems(names: tuple[str, ...], place: int) -> list[int]:
    """The places of the heavy atoms that an amino acid's atom may branch from. None for N, CA, C and hydrogens."""
    name = names[place]
    if name == "O":
        return [names.index("C")]
    step = _REMOTENESS.find(name[1:2] or "?") if name.startswith(_HEAVY) else -1
    return [
        i
        for i, other in enumerate(names)
        if step > 0 and other.startswith(_HEAVY) and other[1:2] == _REMOTENESS[step - 1]
    ]


def _backbone_share(molecules: Molecules, probe: Probe) -> float:
    """Of amino acids that are followed by another: the share whose N, CA, C and next N are bonded in a row."""
    paths = [
        (residue.atom("N"), residue.atom("CA"), residue.atom("C"), following.atom("N"))
        for chain in molecules.chains
        for residue, following in pairwise(chain)
        if residue.kind is Kind.AMINO_ACID and following.atom("N") >= 0 and following.number - residue.number <= 1
    ]
    if not paths:
        return 1.0
    atoms = np.array(paths)
    lengths = probe.distances(atoms[:, :3].ravel(), atoms[:, 1:].ravel(), 0.25)
    return float((lengths.reshape(-1, 3).max(axis=1) < _LONGEST_BOND).mean())


def _order(residue: Residue, carbonyl_last: bool) -> list[int]:
    names = residue.template.atoms
    if residue.kind is not Kind.AMINO_ACID:
        return list(range(len(names)))
    moved = [names.index(name) for name in _CARBONYL[: 3 if carbonyl_last else 2] if name in names]
    rest = [place for place in range(len(names)) if place not in moved]
    split = len(rest) if carbonyl_last else rest.index(names.index("CA")) + 1
    return rest[:split] + moved + rest[split:]
