"""Identical chains that exchange roles, and one labelling of them for each conformation.

A homodimer with chain A bent is the same conformation as one with chain B bent. Where both occur, each frame's chains
are reordered to match the nearest of a few example conformations. These are compared by their internal distances, so no
fit is needed. Chains that keep their roles are left alone: choosing a labelling for them would only fold their noise.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from math import factorial, prod

import numpy as np

from mdmanifold.frames.features.symmetry import Symmetry, mismatch
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.parallel import spans
from mdmanifold.sampling import evenly_spaced, farthest_points

SAMPLED_ROWS = 256
_MOST_ORDERS = 120
_POINTS = 48  # atoms whose distances describe a conformation
# In nm, where distances level off. The short scale sees an unfolded chain as one conformation, the long one hinges.
_SCALES = (1.25, 30.0)
_COMPONENTS = 8  # in which conformations are grouped
_GROUPS = (2, 4, 8, 16)


@dataclass(frozen=True)
class Exchange:
    """All indices are places among the atoms of a whole frame."""

    orders: np.ndarray
    """(orders, atoms): the equivalent orders, the given one first."""
    points: np.ndarray
    scale: float
    examples: np.ndarray
    """(examples, pairs): the shapes of conformations that are labelled alike."""

    @classmethod
    def learn(cls, orders: np.ndarray, xyz: np.ndarray) -> "Exchange | None":
        """None unless the frames `xyz` hold two separate conformations that differ only in the chains' names."""
        points = _points(orders)
        squares, swaps, within = _squared_distances(xyz, points), _swaps(orders, points), _within_chains(orders, points)
        for scale in _SCALES:
            shapes = _shapes(squares, scale)
            groupings = _group_means(shapes)
            if any(_has_twins(shapes, means, swaps, within) for means in groupings):
                means = groupings[-1][np.linalg.norm(groupings[-1] - shapes[0], axis=1).argsort()]
                examples = Symmetry.learn(np.arange(shapes.shape[1]), swaps, means, least_step=0).examples
                return cls(orders, points, scale, examples)
        return None

    def relabel(self, xyz: np.ndarray) -> None:
        """In place, for whole frames (frames, atoms, 3)."""
        self._reorder(xyz, self.points, self.orders)

    def relabel_chains(self, xyz: np.ndarray, atoms: np.ndarray, own: np.ndarray, molecules: Molecules) -> None:
        """The same for frames of more `atoms`: whole chains follow those of them that are the map's `own`."""
        chain_of, places = _chain_of(molecules, atoms), np.searchsorted(atoms, own)
        orders = np.tile(np.arange(len(atoms)), (len(self.orders), 1))
        for order, images in zip(orders, chain_of[places][self.orders], strict=True):
            for chain, image in set(zip(chain_of[places], images, strict=True)):
                if np.count_nonzero(chain_of == chain) != np.count_nonzero(chain_of == image):
                    return  # they differ in protonation, so one cannot take the other's names
                order[chain_of == chain] = np.flatnonzero(chain_of == image)
        self._reorder(xyz, places[self.points], orders)

    def _reorder(self, xyz: np.ndarray, points: np.ndarray, orders: np.ndarray) -> None:
        swaps = _swaps(self.orders, self.points)
        for span in spans(len(xyz), 512):
            frames = xyz[span]
            shapes = _shapes(_squared_distances(frames, points), self.scale)
            best = mismatch(shapes, self.examples, swaps).min(axis=1).argmin(axis=1)
            for order in np.unique(best[best > 0]):
                frames[best == order] = frames[best == order].take(orders[order], axis=1)


def _chain_of(molecules: Molecules, atoms: np.ndarray) -> np.ndarray:
    return np.array([molecules.residues[index].chain for index in molecules.residue_of[atoms]])


def chain_orders(
    systems: Sequence[Molecules], atoms: Sequence[np.ndarray], uses: np.ndarray, structure: Callable[[], np.ndarray]
) -> np.ndarray:
    """(orders, atoms): the ways to reorder chains that are alike in every system, and in the `uses` of each atom."""
    alike = defaultdict(list)
    chain_of = _chain_of(systems[0], atoms[0])
    for chain in np.unique(chain_of[chain_of >= 0]) if chain_of.max() > 0 else ():
        places = np.flatnonzero(chain_of == chain)
        keys = (_description(molecules, own[places]) for molecules, own in zip(systems, atoms, strict=True))
        alike[*keys, uses[places].tobytes()].append(places)
    sets = [np.array(copies) for copies in alike.values() if len(copies) > 1]
    if prod(factorial(len(copies)) for copies in sets) <= _MOST_ORDERS:
        choices = list(product(*(permutations(range(len(copies))) for copies in sets)))
    else:
        choices = _rotations(sets, structure())
    orders = np.tile(np.arange(len(chain_of)), (len(choices), 1))
    for order, choice in zip(orders, choices, strict=True):
        for copies, images in zip(sets, choice, strict=True):
            order[copies] = copies[list(images)]
    return orders


def _description(molecules: Molecules, atoms: np.ndarray) -> tuple:
    """The sequence of the chain that these atoms are in, and which of its atoms they are."""
    residues = [molecules.residues[index] for index in molecules.residue_of[atoms]]
    chain = molecules.chains[residues[0].chain]
    names = [(r.index - chain[0].index, r.template.atoms[a - r.start]) for r, a in zip(residues, atoms, strict=True)]
    return tuple(residue.template.name for residue in chain), tuple(names)


def _rotations(sets: list[np.ndarray], xyz: np.ndarray) -> list[tuple[tuple[int, ...], ...]]:
    """For a large assembly, only the orders that a rigid motion gives: one chain onto another, and the rest along."""
    centres, copies = [xyz[copies].mean(axis=1) for copies in sets], max(sets, key=np.size)
    own = xyz[copies[0]]
    choices = {tuple(tuple(range(len(copies))) for copies in sets)}
    for other in xyz[copies[1:_MOST_ORDERS]]:
        left, _, right = np.linalg.svd((own - own.mean(axis=0)).T @ (other - other.mean(axis=0)))
        left[:, 2] *= np.linalg.det(left @ right)
        moved = [(points - own.mean(axis=0)) @ left @ right + other.mean(axis=0) for points in centres]
        images = [np.linalg.norm(a[:, None] - b, axis=2).argmin(axis=1) for a, b in zip(moved, centres, strict=True)]
        if all(len(set(image)) == len(image) for image in images):
            choices.add(tuple(tuple(image.tolist()) for image in images))
    return sorted(choices)


def _points(orders: np.ndarray) -> np.ndarray:
    """The same few atoms of each copy, and none of others: where a ligand goes is no role of a chain."""
    atoms, first_copy = np.arange(orders.shape[1]), orders.min(axis=0)
    while not np.array_equal(first_copy, first_copy[orders].min(axis=0)):
        first_copy = first_copy[orders].min(axis=0)
    moves = (orders != atoms).any(axis=0)
    first = np.unique(first_copy[moves])
    count = max(3, _POINTS * len(first) // len(atoms[moves]))
    return atoms[np.isin(first_copy, first[evenly_spaced(len(first), count)])]


def _squared_distances(xyz: np.ndarray, points: np.ndarray) -> np.ndarray:
    chosen, (first, second) = xyz[:, points].astype(np.float64), np.triu_indices(len(points), 1)
    products = (chosen @ chosen.transpose(0, 2, 1)).reshape(len(xyz), -1)
    norms = products[:, :: len(points) + 1]
    return (
        norms.take(first, axis=1) + norms.take(second, axis=1) - 2 * products.take(first * len(points) + second, axis=1)
    )


def _shapes(squares: np.ndarray, scale: float) -> np.ndarray:
    return squares / (squares + scale**2)


def _swaps(orders: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(orders, pairs): how each order rearranges the distances."""
    first, second = np.triu_indices(len(points), 1)
    column, images = np.zeros((len(points), len(points)), np.int64), np.searchsorted(points, orders[:, points])
    column[first, second] = column[second, first] = np.arange(len(first))
    return column[images[:, first], images[:, second]]


def _group_means(shapes: np.ndarray) -> list[np.ndarray]:
    """The mean shapes of ever more groups, found by k-means on the leading principal components."""
    centred = shapes - shapes.mean(axis=0)
    basis = centred[evenly_spaced(len(centred), 2 * _COMPONENTS)].T
    for _ in range(3):  # subspace iteration; a full decomposition would take longer than the rest of opening
        left = np.linalg.qr(centred @ basis)[0]
        basis = centred.T @ left
    variances, axes = np.linalg.eigh(basis.T @ basis)
    scores = (left @ axes * np.sqrt(variances.clip(0)))[:, -_COMPONENTS:]
    gaps, groupings = np.full(len(scores), np.inf), []
    seeds = farthest_points(lambda i: np.linalg.norm(scores - scores[i], axis=1), gaps, _GROUPS[-1])
    for count in _GROUPS:
        centres = scores[seeds[:count]]
        for _ in range(8):
            nearest = ((centres**2).sum(axis=1) - 2 * scores @ centres.T).argmin(axis=1)
            members = nearest == np.unique(nearest)[:, None]
            shares = members / members.sum(axis=1, keepdims=True)
            centres = shares @ scores
        groupings.append(shares @ shapes)
    return groupings


def _within_chains(orders: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(chains, pairs): whether both points are in that chain. Every order shifts a chain's atoms alike."""
    chain = np.unique(orders[:, points] - points, axis=1, return_inverse=True)[1].ravel()
    first, second = (chain[side] for side in np.triu_indices(len(points), 1))
    return (first == second) & (first == np.unique(chain)[:, None])


def _has_twins(shapes: np.ndarray, means: np.ndarray, swaps: np.ndarray, within: np.ndarray) -> bool:
    """Whether reordering chains takes one mean most of the way to another, and few frames lie between the two."""
    squares = mismatch(means, means, swaps)
    is_near = np.triu(squares[:, :, 1:].min(axis=2) < squares[:, :, 0] / 4, 1)
    for one, other in np.argwhere(is_near):
        # For the whole, halfway lies the symmetric conformation, which may be a state too: valleys are at the quarters.
        first, low, _, high, second = _counts_along(shapes, means[one], means[other])
        if _falls(first, low) and _falls(second, high):
            return True
        for own in within:
            first, _, middle, _, second = _counts_along(shapes[:, own], means[one, own], means[other, own])
            if _falls(min(first, second), middle):
                return True
    return False


def _counts_along(shapes: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The frames near 0, 1/4, 1/2, 3/4 and all of the way from one shape to another."""
    line = end - start
    along = (shapes @ line - start @ line) / max(line @ line, 1e-30)
    return np.histogram(along, np.linspace(-1 / 8, 9 / 8, 6))[0]


def _falls(end: int, valley: int) -> bool:
    """Whether a count falls by half, and by more than two standard errors."""
    return end - valley > max(valley, 2 * np.sqrt(end + valley))
