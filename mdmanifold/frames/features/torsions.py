"""The torsions of a system: four atoms and a name each. None spans a gap in a chain, and a ring is closed."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mdmanifold.frames.periodic.probe import Probe
from mdmanifold.frames.topology.molecules import Molecules, Residue
from mdmanifold.frames.topology.residues import BACKBONE_BEADS, Kind

# A sign before an atom's name means the residue before or after; a bar separates names that stand in for one another.
_PROTEIN = {"phi": "-C N CA C", "psi": "N CA C +N"}
_NUCLEIC = {
    "alpha": "-O3' P O5' C5'",
    "beta": "P O5' C5' C4'",
    "gamma": "O5' C5' C4' C3'",
    "delta": "C5' C4' C3' O3'",
    "epsilon": "C4' C3' O3' +P",
    "zeta": "C3' O3' +P +O5'",
}
_GLYCOSIDIC = {True: "O4' C1' N9 C4", False: "O4' C1' N1 C2"}  # by whether the base is a purine
_SIDE_CHAIN = ["N", "CA", "CB", "CG|CG1|OG|OG1|SG", "CD|CD1|SD|SE|OD1|ND1", "NE|CE|OE1", "CZ|NZ"]
_TWOFOLD = {("ASP", "chi2"), ("PHE", "chi2"), ("TYR", "chi2"), ("GLU", "chi3")}  # half a turn swaps like atoms

_LONGEST_BOND, _LONGEST_BEAD_STEP = 0.25, 1.6  # in nm; in usual steps between beads
_RING_CLOSURE = 1.1  # usual steps between the ends of a chain of beads; ends that only touch are farther apart

Torsion = tuple[str, list[int], float]
"""Name, atoms and period."""


def find_torsions(molecules: Molecules, residues: list[Residue], side_chains: bool, probe: Probe) -> list[Torsion]:
    """Those of the given residues: named ones in biopolymers, else about each bond that can rotate."""
    named = [torsion for residue in residues for torsion in _named(molecules, residue, side_chains)]
    beads = list(_between_beads(molecules, residues, probe))
    others = [residue for residue in residues if residue.kind is Kind.OTHER]
    found = [torsion for group in (named, beads) for torsion, ok in zip(group, bonded(group, probe), strict=True) if ok]
    return found + (_rotatable(molecules, others, probe) if others else [])


def bonded(torsions: list[Torsion], probe: Probe) -> np.ndarray:
    """Whether the four atoms of each are joined in a row."""
    if not torsions:
        return np.empty(0, bool)
    atoms = np.array([torsion[1] for torsion in torsions])
    steps = probe.distances(atoms[:, :3].ravel(), atoms[:, 1:].ravel()).reshape(-1, 3)
    is_bead = np.array([torsion[0].startswith("dihedral") for torsion in torsions])
    longest = _LONGEST_BEAD_STEP * np.median(steps[is_bead] if is_bead.any() else steps)
    return steps.max(axis=1) < np.where(is_bead, longest, max(_LONGEST_BOND, longest))


def _neighbours(molecules: Molecules, residue: Residue, step: int) -> list[Residue]:
    """The residues that may be bonded before or after it: the next in the file, and the other end of its chain."""
    index = residue.index + step
    found = molecules.residues[index : index + 1] if index >= 0 else []
    if step and residue.chain >= 0 and residue is molecules.chains[residue.chain][-(step > 0)]:
        found.append(molecules.chains[residue.chain][-(step < 0)])
    return found


def _named(molecules: Molecules, residue: Residue, side_chains: bool) -> Iterator[Torsion]:
    if residue.kind is Kind.NUCLEOTIDE:
        patterns = _NUCLEIC | {"chi": _GLYCOSIDIC[residue.atom("N9") >= 0]}
    elif residue.atom("N") >= 0 and residue.kind is Kind.AMINO_ACID:
        patterns = _PROTEIN | {f"chi{i + 1}": " ".join(_SIDE_CHAIN[i : i + 4]) for i in range(4 * side_chains)}
    else:
        return
    for name, pattern in patterns.items():
        words = [({"-": -1, "+": 1}.get(word[0], 0), word.lstrip("+-").split("|")) for word in pattern.split()]
        for neighbour in _neighbours(molecules, residue, words[0][0] or words[-1][0]):
            atoms = [(neighbour if step else residue).atom(*names) for step, names in words]
            if min(atoms) >= 0:
                period = np.pi if (residue.template.name, name) in _TWOFOLD else 2 * np.pi
                yield f"{name} {molecules.residue_label(residue)}", atoms, period


def _between_beads(molecules: Molecules, residues: list[Residue], probe: Probe) -> Iterator[Torsion]:
    """Four backbone beads in a row, named for the second."""
    wanted = {residue.index for residue in residues if residue.kind is Kind.BEAD}
    for chain in molecules.chains:
        if len(chain) < 4 or wanted.isdisjoint(residue.index for residue in chain):
            continue
        beads = np.array([max(r.atom(*BACKBONE_BEADS), r.start) for r in chain])
        steps = probe.distances(beads, np.roll(beads, -1))
        is_ring = steps[-1] < _RING_CLOSURE * np.median(steps)
        follows = [b.number - a.number <= 1 for a, b in pairwise(chain)] + [is_ring]
        for place, residue in enumerate(chain):
            four = np.arange(place - 1, place + 3) % len(chain)
            is_row = all(follows[i] for i in four[:3]) and all(chain[i].kind is Kind.BEAD for i in four)
            if is_row and residue.index in wanted:
                yield f"dihedral {molecules.residue_label(residue)}", beads[four].tolist(), 2 * np.pi


def _rotatable(molecules: Molecules, residues: list[Residue], probe: Probe) -> list[Torsion]:
    """One torsion about each bond that has further heavy atoms at both ends. Ring bonds count: rings pucker."""
    heavy = np.array([residue.start + place for residue in residues for place in residue.template.heavy])
    if not 4 <= len(heavy) <= 2000:
        return []
    bonds, torsions = probe.bonds(heavy), []
    for second, third in np.argwhere(np.triu(bonds)):
        firsts, fourths = (
            np.flatnonzero(bonds[own] & ~bonds[other]) for own, other in ((second, third), (third, second))
        )
        firsts, fourths = firsts[firsts != third], fourths[fourths != second]
        if len(firsts) and len(fourths):
            atoms = heavy[[firsts[0], second, third, fourths[0]]].tolist()
            torsions.append(
                (f"torsion {molecules.atom_label(atoms[1])}-{molecules.atom_label(atoms[2])}", atoms, 2 * np.pi)
            )
    return torsions
