"""Whether a topology lists the atoms in the trajectory's order. Their number alone does not show it.

A structure that was given to the engine often differs from what the engine wrote: the PDB's order is N, CA, C, O and
then the side chain, while most force fields put C and O last.
"""

from itertools import pairwise

import numpy as np

from mdmanifold.errors import warn
from mdmanifold.frames.probe import Probe
from mdmanifold.frames.topology.molecules import Molecules, Residue
from mdmanifold.frames.topology.residues import Kind

_CARBONYL = ("C", "O", "OXT")
_LONGEST_BOND = 0.19  # nm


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
                "side chain there. The atoms were named accordingly. To be sure of the side chains too, give --top "
                "a structure that the engine wrote."
            )
            return reordered
    warn(
        f"{mismatch}: backbone atoms that should be bonded are not, so atoms are not what their names say. "
        "Give --top a structure that the engine wrote."
    )
    return molecules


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
    lengths = probe.distances(atoms[:, :3].ravel(), atoms[:, 1:].ravel())
    return float((lengths.reshape(-1, 3).max(axis=1) < _LONGEST_BOND).mean())


def _order(residue: Residue, carbonyl_last: bool) -> list[int]:
    names = residue.template.atoms
    if residue.kind is not Kind.AMINO_ACID:
        return list(range(len(names)))
    moved = [names.index(name) for name in _CARBONYL[: 3 if carbonyl_last else 2] if name in names]
    rest = [place for place in range(len(names)) if place not in moved]
    split = len(rest) if carbonyl_last else rest.index(names.index("CA")) + 1
    return rest[:split] + moved + rest[split:]
