"""Whether the box in a file belongs to its coordinates. A box that would make molecules worse is not used."""

import numpy as np

from mdmanifold import kernels
from mdmanifold.frames.periodic.probe import Sample, cells_of
from mdmanifold.sampling import evenly_spaced

_CLASH_ATOMS, _CLASH_FRAMES = 400, 3
_BOND_ERROR = 0.03  # nm that a rejoined bond may be off by, as with a box that was rounded or not updated
_STILL = 0.3  # nm that a fitted molecule's centre moves between frames


def overlaps_its_images(sample: Sample) -> bool:
    """Whether atoms would clash across the box, which they cannot have done in a simulation."""
    frames, atoms = evenly_spaced(len(sample.xyz), _CLASH_FRAMES), evenly_spaced(sample.xyz.shape[1], _CLASH_ATOMS)
    counts = np.zeros((len(frames), 2), np.int64)
    kernels.periodic.count_clashes(
        sample.xyz[frames].take(atoms, axis=1), sample.cells[frames], 0.7 * sample.bond, counts
    )
    within, across = np.median(counts, axis=0)
    return bool(across > 2 * within + 1)


def distorts_bonds(sample: Sample, atoms: np.ndarray, partners: np.ndarray) -> bool:
    """Whether bonds that are formed across the box come out with other lengths than those within it."""
    direct = sample.xyz.take(atoms, axis=1) - sample.xyz.take(partners, axis=1)
    lengths = np.sqrt(np.einsum("fbx,fbx->fb", direct, direct))
    across = (lengths > sample.cells[:, 6, :1] / 2) & (sample.cells[:, 6, 1:2] > 0)
    if np.count_nonzero(across) < 5 or across.all():
        return False
    cut = across.any(axis=0)
    lengths[:, cut] = own = sample.lengths(atoms[cut], partners[cut])
    is_within = ~across[:, cut]
    ordered, count = np.sort(np.where(is_within, own, np.inf), axis=0), is_within.sum(axis=0)
    # A bond that is always cut can only be compared with the others.
    plausible = own.clip(*np.quantile(lengths[~across], [0.05, 0.95]))
    errors = np.abs(own - np.where(count > 0, ordered[count // 2, np.arange(len(count))], plausible))
    scatter = np.median(np.abs(np.diff(lengths, axis=0))) if len(lengths) > 1 else 0
    return bool(np.median(errors[~is_within]) > _BOND_ERROR + 2 * scatter)


def is_held_still(xyz: np.ndarray) -> bool:
    """Whether a molecule (frames, atoms, 3) neither drifts nor tumbles, as after a fit or under restraints."""
    if len(xyz) < 2:
        return False
    centres = xyz.mean(axis=1, keepdims=True)
    shapes = xyz - centres
    drift = np.median(np.linalg.norm(np.diff(centres, axis=0), axis=2))
    turning = np.median((np.diff(shapes, axis=0) ** 2).mean(axis=(1, 2)))
    return bool(drift < _STILL and turning < (shapes**2).mean() / 2)


def was_turned(pieces: list[np.ndarray], joined: list[np.ndarray], boxes: np.ndarray, reach: float) -> bool:
    """Whether frames were imaged and then fitted, which turns the atoms but not the box.

    `pieces` are whole molecules (frames, atoms, 3) as they lie, of which the first is held still, and `joined` are the
    same where the box would take them. The box is right if it brings them into contact, if they lie in one cell as an
    engine wraps them, or if they have wandered farther than imaging would have left them.
    """
    centres = np.stack([piece.mean(axis=1) for piece in pieces], axis=1)
    gaps = [
        np.linalg.norm(after[frame, :, None] - np.concatenate([other[frame] for other in joined[:index]]), axis=2).min()
        for index, (before, after) in enumerate(zip(pieces, joined, strict=True))
        for frame in np.flatnonzero(np.abs(after[:, 0] - before[:, 0]).max(axis=1) > 1e-3)
        if index
    ]
    if not gaps or np.mean(np.array(gaps) < reach) > 0.9:
        return False
    diagonal = np.linalg.norm([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]] @ boxes, axis=2).max()
    if np.linalg.norm(centres - centres[:, :1], axis=2).max() > 0.6 * diagonal:
        return False
    radii = [np.linalg.norm(piece[0] - piece[0].mean(axis=0), axis=1).max() for piece in pieces[1:]]
    return not _in_one_cell(centres[:, 1:], boxes, np.array(radii) + 0.1)


def _in_one_cell(points: np.ndarray, boxes: np.ndarray, margins: np.ndarray) -> bool:
    """Engines wrap into the box itself, a brick or the most compact cell, from the origin or around it."""
    inverse, edges = np.linalg.pinv(boxes), np.abs(np.diagonal(boxes, axis1=1, axis2=2))[:, None]
    margin, everyone = margins[:, None], np.arange(points.shape[1])
    for half in (0.5, 0):
        offsets = points - half * boxes.sum(axis=1, keepdims=True)
        in_box = np.abs(offsets @ inverse) <= 0.5 + margin * np.linalg.norm(inverse, axis=1, keepdims=True)
        in_brick = np.abs(points - half * edges) <= edges / 2 + margin
        with_centre = Sample(np.pad(offsets, ((0, 0), (0, 1), (0, 0))).astype(np.float32), cells_of(boxes))
        nearest = with_centre.lengths(everyone, np.full_like(everyone, len(everyone)))
        if in_box.all() or in_brick.all() or (np.linalg.norm(offsets, axis=2) <= nearest + margins).all():
            return True
    return False
