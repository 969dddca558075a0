"""A ligand cut into a few parts, whose contacts show which way round it lies. Equivalent atoms share a part."""

import numpy as np

from mdmanifold.frames.features.symmetry import LARGEST_LIGAND, bond_graph, refine
from mdmanifold.frames.periodic.probe import Probe
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.sampling import farthest_points

_LEAST_BONDS = 2  # between the centres of two parts


def split(molecules: Molecules, atoms: np.ndarray, probe: Probe, most: int) -> tuple[np.ndarray, list[str]]:
    """For the heavy `atoms` of one molecule: the part of each, and the name of each part."""
    residues = molecules.residues_of(atoms)
    if len(residues) > 1:
        stretches = np.array_split(np.arange(len(residues)), min(most, len(residues)))
        ends = [dict.fromkeys(molecules.residue_label(residues[end]) for end in own[[0, -1]]) for own in stretches]
        starts = [residues[own[0]].start for own in stretches]
        return np.searchsorted(starts, atoms, "right") - 1, ["..".join(names) for names in ends]
    (residue,) = residues
    if not 1 < len(atoms) <= len(residue.atoms) <= LARGEST_LIGAND:
        return np.zeros(len(atoms), np.int64), [residue.template.name]
    from scipy.sparse.csgraph import shortest_path

    bonds, places = bond_graph(residue, probe), atoms - residue.start
    colours = refine(list(residue.template.elements), bonds)[places]
    _, first, kind = np.unique(colours, return_index=True, return_inverse=True)
    steps = shortest_path(bonds, unweighted=True)[np.ix_(places, places)].clip(max=len(bonds))
    apart = np.full((len(first), len(first)), np.inf)
    np.minimum.at(apart, (kind[:, None], kind), steps)
    centres = farthest_points(apart.__getitem__, apart.max(axis=1) + _LEAST_BONDS, most, _LEAST_BONDS - 1)
    names = [f"{residue.template.name}.{residue.template.atoms[places[first[centre]]]}" for centre in centres]
    return apart[centres].argmin(axis=0)[kind], names
