"""Structures that show a ligand beside its site, and not in another image of the box."""

import numpy as np

from mdmanifold.frames.ligands.design import each_molecule
from mdmanifold.frames.ligands.measure import LigandMeasure
from mdmanifold.frames.periodic.probe import Sample
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.sampling import evenly_spaced

_LIGAND_POINTS, _RECEPTOR_POINTS = 8, 3000


def bring_beside(
    xyz: np.ndarray, cells: np.ndarray, atoms: np.ndarray, measure: LigandMeasure, own: np.ndarray, molecules: Molecules
) -> None:
    """In whole frames of ascending `atoms`, move each molecule of the ligand to its image nearest the receptor.

    `own` are the map's atoms in this system, or -1.
    """
    ligand, receptor = (np.setdiff1d(own[places], -1) for places in (measure.measured, measure.receptor))
    receptor = np.searchsorted(atoms, receptor[evenly_spaced(len(receptor), _RECEPTOR_POINTS)])
    for molecule in each_molecule(molecules, ligand):
        points = np.searchsorted(atoms, molecule[evenly_spaced(len(molecule), _LIGAND_POINTS)])
        first, second = np.repeat(points, len(receptor)), np.tile(receptor, len(points))
        moved = np.isin(molecules.residue_of[atoms], molecules.residue_of[molecule])
        for frame, cell in zip(xyz, cells, strict=True):
            (vectors,) = Sample(frame[None], cell[None]).separations(first, second)
            pair = np.einsum("px,px->p", vectors, vectors).argmin()
            frame[moved] += vectors[pair] - (frame[first[pair]] - frame[second[pair]])
