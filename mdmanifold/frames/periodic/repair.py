"""Molecules made whole across the periodic box, from geometry alone.

Each atom is linked to an earlier one that stays next to it in the probed frames. The linked atoms form pieces: chains,
parts of a chain between gaps, ligands. A frame is repaired by moving every atom to the image nearest its link, and
then every piece to its partners. Only the atoms asked for, and enough others to keep the links short, are ever read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdmanifold import kernels
from mdmanifold.errors import InputError
from mdmanifold.frames.periodic import boxes as box_checks
from mdmanifold.frames.periodic.probe import PROBE_FRAMES, Probe, Sample, cells_of, read_together
from mdmanifold.frames.readers.reader import Reader
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.frames.topology.residues import SOLVENT
from mdmanifold.sampling import evenly_spaced

_BOND = 0.2  # nm: a link this short needs no better
_LONGEST_LINK = 0.6  # nm along the molecule between atoms that are read; under half of any real box
_CONTACT = 1.2  # nm between sampled atoms of pieces that touch
_BROKEN = 1.2  # nm: no bond is this long
_LEAST_JUMP = 2.5  # nm: without a box, beads are broken only by a step as long as a box, since models stretch them
_WINDOW, _WIDEST_WINDOW = 48, 512  # earlier atoms searched for a link; more within a large residue
_CONTACT_POINTS, _SHAPE_POINTS = 1500, 128
_MOST_JUDGED_APART = 8  # inputs; more have too few surveyed frames each to show whether they were fitted

BROKEN_REMEDY = (
    "The box is missing or is not the simulation's, as after a fit, or the topology lists the atoms in another order. "
    "Use the engine's own output, which has the box, with its topology."
)


@dataclass(frozen=True)
class Repair:
    """How to read some atoms of a system whole. The arrays are those of `periodic.make_whole`."""

    carried: np.ndarray
    """The atoms to read, ascending."""
    wanted: np.ndarray
    """Places among them of the atoms asked for."""
    order: np.ndarray
    parents: np.ndarray
    limits: np.ndarray
    pieces: np.ndarray
    points: np.ndarray
    reach: float
    least_width: float
    least_volume: float
    ignored_box: np.ndarray | None
    """The edge lengths of a box that cannot be the simulation's."""
    fitted: tuple[Reader, ...] = ()
    """Inputs whose atoms were turned within their box, which is therefore not used."""

    @property
    def atoms(self) -> np.ndarray:
        return self.carried[self.wanted]

    def read(self, reader: Reader, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Coordinates (frames, atoms, 3), and each frame's cell and status flags."""
        xyz, boxes = reader.checked_read(frames, self.carried)
        cells, status = self.apply(xyz, np.zeros_like(boxes) if reader in self.fitted else boxes)
        as_read = np.array_equal(self.wanted, np.arange(len(self.carried)))
        return xyz if as_read else xyz.take(self.wanted, axis=1), cells, status

    def apply(self, xyz: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Repair the carried atoms in place. Returns each frame's cell and status flags."""
        cells, status = cells_of(boxes, self.least_width, self.least_volume), np.empty(len(xyz), np.uint8)
        kernels.periodic.make_whole(
            xyz, cells, self.order, self.parents, self.limits, self.pieces, self.points, self.reach, status
        )
        return cells, status


@dataclass(frozen=True)
class _Links:
    """Per atom of the pool."""

    parent: np.ndarray
    """An earlier atom, or itself where a piece starts."""
    length: np.ndarray
    firm: np.ndarray
    """The link is a bond or two, so a frame that stretches it is broken."""
    piece: np.ndarray


def plan_repair(molecules: Molecules, atoms: np.ndarray, probe: Probe) -> Repair:
    pool = _pool(molecules, atoms)
    sample, asked = probe.sample(pool), np.searchsorted(pool, atoms)
    if sample.cells.any() and box_checks.overlaps_its_images(sample):
        sample = sample.without_box()
    links = _link(molecules, pool, sample)
    repair = _plan(pool, asked, links, sample)
    if not sample.cells.any():
        return repair
    bonded = np.flatnonzero(links.firm & (links.length > 0))
    if box_checks.distorts_bonds(sample, bonded, links.parent[bonded]):
        raise InputError(
            f"Molecules are broken in {probe.frames[0][0].name}, and its box rejoins their bonds with wrong lengths. "
            f"{BROKEN_REMEDY}"
        )
    if len(repair.pieces) <= 2:
        return repair
    if len(probe.survey) <= _MOST_JUDGED_APART:
        return replace(repair, fitted=tuple(own[0] for own in probe.survey if _is_fitted(repair, [own])))
    if _is_fitted(repair, probe.survey):
        return replace(repair, least_width=np.inf, fitted=(probe.survey[0][0],))
    return repair


def _is_fitted(repair: Repair, survey: Sequence[tuple[Reader, np.ndarray]]) -> bool:
    points = np.split(repair.points, repair.pieces[1:-1, 1])
    few = [survey[index] for index in evenly_spaced(len(survey), PROBE_FRAMES)]
    few = [(reader, frames[evenly_spaced(len(frames), PROBE_FRAMES // len(few))]) for reader, frames in few]
    if not box_checks.is_held_still(read_together(few, repair.carried)[0][:, points[0]]):
        return False
    xyz, boxes = read_together(survey, repair.carried)
    has_box = cells_of(boxes)[:, 6, 1] > 0
    xyz, boxes = xyz[has_box], boxes[has_box]
    joined = xyz.copy()
    repair.apply(joined, boxes)
    is_moved = np.abs(joined - xyz).sum(axis=2) > 0
    if (is_moved[:, repair.order] != is_moved[:, repair.parents]).any():  # the box mends bonds, so it is right
        return False
    return box_checks.was_turned([xyz[:, own] for own in points], [joined[:, own] for own in points], boxes, _CONTACT)


def _plan(pool: np.ndarray, asked: np.ndarray, links: _Links, sample: Sample) -> Repair:
    widths = sample.cells[:, 6, 0]
    width = widths[widths > 0].min(initial=np.inf)
    reach = min(_CONTACT, 0.35 * width)
    joins = _joins(links, sample, asked, reach)

    members = _members(links.piece)
    share = min(_SHAPE_POINTS / sum(len(members[piece]) for piece, _, _ in joins), 1 / 3)
    points = [
        members[piece][evenly_spaced(len(members[piece]), 1 + int(share * len(members[piece])))]
        for piece, _, _ in joins
    ]
    contacts = np.array([(own, other) for _, own, other in joins] + [(-1, -1)])
    needed = np.concatenate([asked, contacts[contacts >= 0], *(points if len(joins) > 1 else [])])
    carried, parent, length, firm = _shorten(links, needed, min(_LONGEST_LINK, 0.3 * width))

    place = np.cumsum(carried) - 1
    orders = [members[piece][carried[members[piece]]] for piece, _, _ in joins]
    order = np.concatenate(orders)
    broken = _LEAST_JUMP if sample.bond > _BOND and not sample.cells.any() else _BROKEN
    limits = np.column_stack([1.2 * length, np.where(firm, np.maximum(broken, 3 * length), np.inf)])[order] ** 2
    starts = np.cumsum([(0, 0), *zip(map(len, orders), map(len, points), strict=True)], axis=0)
    return Repair(
        carried=pool[carried],
        wanted=place[asked],
        order=place[order],
        parents=place[parent[order]],
        limits=limits,
        pieces=np.column_stack([starts, np.where(contacts >= 0, place[contacts], -1)]),
        points=place[np.concatenate(points)],
        reach=float(1.25 * reach),
        least_width=sample.least_width,
        least_volume=sample.least_volume,
        ignored_box=sample.ignored_box,
    )


def _pool(molecules: Molecules, atoms: np.ndarray) -> np.ndarray:
    """The atoms that may connect those asked for: their residues, all polymers, and whatever solute lies between."""
    touched = np.zeros(len(molecules.residues), bool)
    touched[molecules.residue_of[atoms]] = True
    first, last = np.flatnonzero(touched)[[0, -1]]
    connecting = [r.chain >= 0 or (first < r.index < last and r.kind not in SOLVENT) for r in molecules.residues]
    return np.flatnonzero((touched | connecting)[molecules.residue_of])


def _link(molecules: Molecules, pool: np.ndarray, sample: Sample) -> _Links:
    everyone, residue = np.arange(len(pool)), molecules.residue_of[pool]
    parent = _nearest_earlier(sample, everyone - np.searchsorted(residue, residue))
    lengths = sample.lengths(everyone, parent)
    usual, longest = np.median(lengths, axis=0), _longest(lengths)
    spacing = float(np.median(usual[1:])) if len(pool) > 1 else 0.0
    cut = np.clip(2 * spacing, 0.3, 1.0)

    chain, number = (np.array([(r.chain, r.number) for r in molecules.residues])[residue]).T
    same_residue, in_polymer = residue == residue[parent], (chain >= 0) & (chain == chain[parent])
    adjacent = in_polymer & (number - number[parent] <= 1) & (usual < min(cut, 0.7))
    firm = adjacent | (same_residue & ((usual < _BOND) | (in_polymer & (spacing < _BOND))))
    parent = np.where(firm | ((longest <= cut) & (chain == chain[parent])), parent, everyone)
    piece = parent
    while not np.array_equal(piece, piece[piece]):
        piece = piece[piece]
    length = np.where(parent == everyone, 0, np.minimum(usual, cut))
    return _Links(parent, length.astype(np.float64), firm, np.unique(piece, return_inverse=True)[1])


def _nearest_earlier(sample: Sample, place_in_residue: np.ndarray) -> np.ndarray:
    parent, best = np.arange(len(place_in_residue)), np.full(len(place_in_residue), np.inf)
    window, searching, enough = place_in_residue.clip(_WINDOW, _WIDEST_WINDOW), parent[1:].copy(), _BOND
    for back in range(1, _WIDEST_WINDOW + 1):
        if not len(searching):
            break
        # Capped, so that a frame which is broken and has no box does not hide a bond.
        score = sample.lengths(searching, searching - back).clip(max=_BROKEN).mean(axis=0)
        better = score < best[searching]
        parent[searching[better]], best[searching[better]] = searching[better] - back, score[better]
        if back == 1:
            enough = max(_BOND, 1.25 * float(np.quantile(score, 0.25)))
        searching = searching[(best[searching] > enough) & (searching > back) & (window[searching] > back)]
    return parent


def _longest(lengths: np.ndarray) -> np.ndarray:
    """Over the frames, overlooking one where there are many."""
    return np.sort(lengths, axis=0)[-2 if len(lengths) > 8 else -1]


def _members(piece: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(piece, kind="stable"), np.cumsum(np.bincount(piece))[:-1])


def _joins(links: _Links, sample: Sample, asked: np.ndarray, reach: float) -> list[tuple[int, int, int]]:
    """The pieces to place, in order, each with its usual contact: its own atom and an earlier piece's, or -1 twice."""
    sizes, needed = np.bincount(links.piece), np.unique(links.piece[asked])
    largest_first = needed[np.argsort(-sizes[needed], kind="stable")].tolist()
    contacts = _lasting_contacts(links, sample, reach) if len(needed) > 1 and sample.cells.any() else []
    placed: dict[int, tuple[int, int]] = {}
    for root in largest_first:
        if root in placed:
            continue
        placed[root] = (-1, -1)
        while contact := next((c for c in contacts if c[0] not in placed and c[1] in placed), None):
            placed[contact[0]] = contact[2:]
        contacts = [contact for contact in contacts if contact[0] not in placed]
    kept = set(largest_first)
    for piece, (_, other) in reversed(placed.items()):
        if piece in kept and other >= 0:
            kept.add(links.piece[other])
    return [(piece, *contact) for piece, contact in placed.items() if piece in kept]


def _lasting_contacts(links: _Links, sample: Sample, reach: float) -> list[tuple[int, int, int, int]]:
    """Two pieces and an atom of each, both ways round, the largest interface first.

    Pieces may also touch across the box, so interfaces are told apart by the lattice vector that forms them.
    """
    members = sorted(_members(links.piece), key=len, reverse=True)[: _CONTACT_POINTS // 2]
    share = _CONTACT_POINTS / sum(map(len, members))
    points = np.concatenate([atoms[evenly_spaced(len(atoms), max(int(share * len(atoms)), 4))] for atoms in members])
    own, other = (points[side] for side in np.nonzero(links.piece[points, None] > links.piece[points]))
    first = int(np.argmax(sample.cells[:, 6, 1] > 0))
    unskewed = replace(sample, cells=sample.cells.copy())
    unskewed.cells[:, 6, 2] = 0  # rounding alone finds an image that is this near, and is faster
    near = unskewed.lengths(own, other, slice(first, first + 1))[0] < reach
    own, other = own[near], other[near]
    closeness = reach - _longest(sample.lengths(own, other))
    lasting = np.argsort(-closeness)[: np.count_nonzero(closeness > 0)]
    own, other, closeness = own[lasting], other[lasting], closeness[lasting]

    whole, root = sample.separations(np.arange(len(links.parent)), links.parent)[first], links.parent
    while not np.array_equal(root, root[root]):
        whole, root = whole + whole[root], root[root]
    whole += sample.xyz[first, root]
    shifts = (sample.separations(own, other)[first] - whole[own] + whole[other]) @ sample.cells[first, 3:6]
    interfaces = np.column_stack([links.piece[own], links.piece[other], np.rint(shifts).astype(np.int64)])
    _, closest, interface = np.unique(interfaces, axis=0, return_index=True, return_inverse=True)
    pairs = [(own[i], other[i]) for i in closest[np.argsort(-np.bincount(interface, closeness))]]
    return [(links.piece[a], links.piece[b], a, b) for pair in pairs for a, b in (pair, pair[::-1])]


def _shorten(links: _Links, needed: np.ndarray, longest: float) -> tuple[np.ndarray, ...]:
    """Link needed atoms past the others. Per atom: whether it is read, its parent, that link's length and firmness."""
    parent, length, firm = links.parent.tolist(), links.length.tolist(), links.firm.tolist()
    carried = np.zeros(len(parent), bool)
    carried[needed] = True
    on_path = carried.copy()
    for atom in range(len(parent) - 1, -1, -1):
        on_path[parent[atom]] |= on_path[atom]
    for atom in np.flatnonzero(on_path).tolist():
        above = parent[atom]
        if above == atom:
            carried[atom] = True
        elif length[above] + length[atom] > longest or not firm[atom]:
            carried[above] = True
        if not carried[above]:
            parent[atom], length[atom], firm[atom] = parent[above], length[atom] + length[above], firm[above]
    return carried, np.array(parent), np.array(length), np.array(firm)
