"""Atoms of a ligand that can swap places without changing it, and one labelling of them for each pose.

A ring that flips gives the same pose under other names. Each frame is relabelled to match the nearest of a few example
poses, which are themselves labelled alike. Frames of one pose then agree, wherever the first frame had the ligand.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, permutations

import numpy as np

from mdmanifold.frames.periodic.probe import Probe
from mdmanifold.frames.topology.molecules import Residue
from mdmanifold.sampling import farthest_points

_MOST_SWAPS = 1024
_MOST_EXAMPLES = 32
LARGEST_LIGAND = 400  # atoms


@dataclass(frozen=True)
class Symmetry:
    atoms: np.ndarray
    """Places of a set of atoms within a row."""
    swaps: np.ndarray
    """(swaps, atoms): their equivalent orders."""
    examples: np.ndarray
    """(examples, atoms, 3) poses."""

    @classmethod
    def learn(cls, atoms: np.ndarray, swaps: np.ndarray, xyz: np.ndarray, least_step: float = 1e-3) -> "Symmetry":
        """Take as examples the most different poses in `xyz`, each labelled like the nearest that is labelled.

        Poses are the same if their mean squared difference is under `least_step`.
        """
        poses = xyz[:, atoms].astype(np.float64)
        count, gaps = min(_MOST_EXAMPLES, 4 * _MOST_SWAPS // len(swaps)), np.full(len(poses), np.inf)
        cutoff = least_step * len(atoms)
        chosen = farthest_points(lambda i: mismatch(poses, poses[[i]], swaps).min(axis=(1, 2)), gaps, count, cutoff)
        examples, waiting = poses[:1], poses[chosen[1:]]
        while len(waiting):
            squares = mismatch(waiting, examples, swaps)
            pose, _, swap = np.unravel_index(squares.argmin(), squares.shape)
            examples = np.concatenate([examples, waiting[None, pose, swaps[swap]]])
            waiting = np.delete(waiting, pose, axis=0)
        return cls(atoms, swaps, examples)

    def relabel(self, xyz: np.ndarray) -> None:
        """In place, for superposed frames (frames, atoms, 3)."""
        for start in range(0, len(xyz), 512):
            poses = xyz[start : start + 512, self.atoms]
            best = mismatch(poses.astype(np.float64), self.examples, self.swaps).min(axis=1).argmin(axis=1)
            xyz[start : start + 512, self.atoms] = np.take_along_axis(poses, self.swaps[best][:, :, None], axis=1)


def mismatch(poses: np.ndarray, examples: np.ndarray, swaps: np.ndarray) -> np.ndarray:
    """(poses, examples, swaps): the summed squared distance between `pose[swap]` and the example."""
    targets = examples[:, np.argsort(swaps, axis=1)].reshape(len(examples) * len(swaps), -1)
    flat = poses.reshape(len(poses), -1)
    squares = (flat**2).sum(axis=1)[:, None] + (targets**2).sum(axis=1) - 2 * flat @ targets.T
    return squares.reshape(len(poses), len(examples), len(swaps))


def find_swaps(residue: Residue, measured: np.ndarray, probe: Probe) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sets of measured atoms with their equivalent orders: the skeleton, then like atoms on one atom, as in CF3."""
    elements, own = residue.template.elements, np.array(residue.atoms)
    if not 2 <= len(residue.template.heavy) <= len(own) <= LARGEST_LIGAND:
        return
    bonds, taken = bond_graph(residue, probe), np.isin(own, measured)
    colours = refine(list(zip(elements, taken.tolist(), strict=True)), bonds)
    is_end = (bonds.sum(axis=1) == 1) & (bonds @ bonds.sum(axis=1) > 1)
    skeleton = np.flatnonzero(~is_end & bonds.any(axis=1))
    # An atom of the skeleton takes its end atoms along.
    families = [[atom, *sorted(np.flatnonzero(bonds[atom] & is_end), key=colours.__getitem__)] for atom in skeleton]
    families = [[atom for atom in family if taken[atom]] for family in families]
    orders = islice(_automorphisms(bonds[np.ix_(skeleton, skeleton)], colours[skeleton]), _MOST_SWAPS)
    atoms = [atom for family in families for atom in family]
    place = {atom: index for index, atom in enumerate(atoms)}
    swaps = sorted({tuple(place[atom] for image in order for atom in families[image]) for order in orders})
    if len(swaps) > 1:
        yield own[atoms], np.array(swaps)
    for centre in skeleton:
        ends = np.flatnonzero(bonds[centre] & is_end & taken)
        for colour in np.unique(colours[ends]):
            alike = ends[colours[ends] == colour]
            if 2 <= len(alike) <= 6:
                yield own[alike], np.array(list(permutations(range(len(alike)))))


def bond_graph(residue: Residue, probe: Probe) -> np.ndarray:
    """(atoms, atoms) booleans. Each hydrogen is bonded to the nearest heavy atom."""
    elements, own, heavy = residue.template.elements, np.array(residue.atoms), np.array(residue.template.heavy)
    bonds = np.zeros((len(own), len(own)), bool)
    bonds[np.ix_(heavy, heavy)] = probe.bonds(own[heavy])
    hydrogens = np.flatnonzero(np.array(elements) == "H")
    gaps = probe.distances(np.repeat(own[hydrogens], len(heavy)), np.tile(own[heavy], len(hydrogens)))
    holders = heavy[gaps.reshape(-1, len(heavy)).argmin(axis=1)]
    bonds[hydrogens, holders] = bonds[holders, hydrogens] = True
    return bonds


def refine(labels: list, bonds: np.ndarray) -> np.ndarray:
    """Colours that tell atoms apart by their labels and by those of ever more distant neighbours."""
    count = 0
    while len(set(labels)) > count:
        count, rank = len(set(labels)), {label: index for index, label in enumerate(sorted(set(labels)))}
        colours = np.array([rank[label] for label in labels])
        labels = [(colour, *sorted(colours[row])) for colour, row in zip(colours, bonds, strict=True)]
    return colours


def _automorphisms(bonds: np.ndarray, colours: np.ndarray) -> Iterator[np.ndarray]:
    """Every renumbering that keeps colours and bonds, by backtracking along the bonds."""
    order = np.empty(0, np.int64)
    while len(order) < len(bonds):
        waiting = np.setdiff1d(np.arange(len(bonds)), order)
        order = np.append(order, waiting[bonds[np.ix_(waiting, order)].sum(axis=1).argmax()])

    def extend(images: list[int]) -> Iterator[np.ndarray]:
        if len(images) == len(order):
            yield np.array(images, dtype=np.int64)[np.argsort(order)]
            return
        atom = order[len(images)]
        for image in np.flatnonzero(colours == colours[atom]).tolist():
            if image not in images and np.array_equal(bonds[image, images], bonds[atom, order[: len(images)]]):
                yield from extend([*images, image])

    return extend([])
