"""Which atoms of a molecule a viewer draws, and how: cartoon, balls and sticks, or a chain of beads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import mdtraj

_MOST_WITH_HYDROGENS = 400
_MOST_WITH_SIDE_CHAINS = 1000
_MOST_ATOMS = 20_000
_FEWEST_FOR_CARTOON = 10  # residues
_BACKBONE = {"N", "CA", "C", "O"}
_TRACE = {"CA", "BB", "P"}
_LONGEST_BOND = 0.2  # nm; neighbours farther apart than this are beads
_LONGEST_BEAD_BOND = 0.8
_FRAMES_FOR_VIEW = 30


def drawing_of(frame: "mdtraj.Trajectory", ligand: Sequence[int] = ()) -> tuple[np.ndarray, dict[str, Any]]:
    """The atoms to draw, and chemiscope's description of them without coordinates.

    The residues of the `ligand` atoms are never a cartoon. Our own key, "ligand", has their places among those drawn.
    """
    everything, xyz = list(frame.topology.atoms), frame.xyz[0]
    atoms = [atom for atom in everything if atom.element.number] or everything  # without virtual sites
    peptide = {residue.index for residue in frame.topology.residues if {a.name for a in residue.atoms} >= _BACKBONE}
    bound = {everything[atom].residue.index for atom in ligand}
    peptide -= bound
    steps = np.linalg.norm(np.diff(xyz, axis=0), axis=1)
    beads = len(steps) > 0 and np.quantile(steps, 0.1) > _LONGEST_BOND
    if len(atoms) > _MOST_WITH_HYDROGENS and not beads:
        atoms = [atom for atom in atoms if atom.element.number != 1] or atoms
    if len(atoms) > _MOST_WITH_SIDE_CHAINS:  # which a cartoon does not show anyway
        atoms = [atom for atom in atoms if atom.residue.index not in peptide or atom.name in _BACKBONE]
    if len(atoms) > _MOST_ATOMS:
        atoms, beads = [atom for atom in atoms if atom.name in _TRACE or atom.residue.index in bound] or atoms, True
    thinning = -(-len(atoms) // _MOST_ATOMS)
    atoms = atoms[::thinning]
    indices = np.array([atom.index for atom in atoms])

    molecule: dict[str, Any] = {"size": len(atoms), "names": [atom.name for atom in atoms]}
    molecule["ligand"] = [place for place, atom in enumerate(atoms) if atom.residue.index in bound]
    if beads:
        return indices, molecule | {"elements": ["C"] * len(atoms), "bonds": _bead_bonds(atoms, xyz, thinning)}
    molecule["elements"] = [atom.element.symbol if atom.element.number else "C" for atom in atoms]
    if len(peptide) >= _FEWEST_FOR_CARTOON:
        molecule["resnames"] = [atom.residue.name for atom in atoms]
        molecule["resids"] = [atom.residue.index + 1 for atom in atoms]  # a file's own numbers may repeat
        molecule["chains"] = _chains(atoms, xyz)
        molecule["hetatom"] = [atom.residue.index not in peptide for atom in atoms]
    return indices, molecule


def broadside(frames: list[np.ndarray]) -> list[np.ndarray]:
    """Superposed (atoms, 3) frames, all moved alike so that the first few are centred and thinnest along z."""
    atoms = np.concatenate(frames[:_FRAMES_FOR_VIEW])
    centre = atoms.mean(axis=0)
    axes = np.linalg.eigh((atoms - centre).T @ (atoms - centre))[1][:, ::-1]
    axes[:, 2] *= np.linalg.det(axes)  # never a mirror image
    return [(xyz - centre) @ axes for xyz in frames]


def _chains(atoms: list[Any], xyz: np.ndarray) -> list[str]:
    """By geometry, since a GRO file has one chain for everything, and a cartoon would bridge the gaps."""
    chains, number, carbon = [], 0, None
    for atom in atoms:
        if atom.name == "N" and carbon is not None and np.linalg.norm(xyz[atom.index] - xyz[carbon]) > _LONGEST_BOND:
            number += 1
        carbon = atom.index if atom.name == "C" else carbon
        chains.append(f"c{number}")
    return chains


def _bead_bonds(atoms: list[Any], xyz: np.ndarray, thinning: int) -> list[list[int]]:
    """A residue's first bead joins the first of the residue before, and its other beads the one before them."""
    bonds, first = [], 0
    for number in range(1, len(atoms)):
        other = number - 1
        if atoms[number].residue is not atoms[other].residue:
            other, first = first, number
        if np.linalg.norm(xyz[atoms[number].index] - xyz[atoms[other].index]) < _LONGEST_BEAD_BOND * thinning:
            bonds.append([other, number, 1])
    return bonds
