"""A few frames spread over a system's rows. What stays close in them is bonded or bound, whatever the topology says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdmanifold import kernels
from mdmanifold.frames.readers.reader import Reader, Snapshots

PROBE_FRAMES, SURVEY_FRAMES = 16, 256
_ENDLESS = 1e4  # nm


def cells_of(boxes: np.ndarray, least_width: float = 0.0, least_volume: float = 0.0) -> np.ndarray:
    """Cells for the periodic kernels. A box too small to be the simulation's gives none."""
    cells = np.zeros((len(boxes), 7, 3))
    kernels.periodic.reduce_cells(boxes, cells)
    if not cells[:, 6, 1].all() and boxes.any():
        kernels.periodic.reduce_cells(_closed(boxes), cells)
    cells[(cells[:, 6, 0] < least_width) | (cells[:, 6, 1] < least_volume)] = 0
    return cells


def _closed(boxes: np.ndarray) -> np.ndarray:
    """A direction that is not periodic gets an edge so long that no atom is ever moved along it."""
    boxes, missing = boxes.copy(), np.asarray(~boxes.any(axis=2))
    partial = missing.any(axis=1) & ~missing.all(axis=1) & np.isfinite(boxes).all(axis=(1, 2))
    across = np.linalg.svd(boxes[partial])[2]  # its last rows are at right angles to the edges there are
    boxes[missing & partial[:, None]] = _ENDLESS * across[np.sort(missing[partial], axis=1)]
    return boxes


@dataclass(frozen=True)
class Sample:
    """Some atoms in the probed frames. Arguments count within those atoms."""

    xyz: np.ndarray
    cells: np.ndarray
    bond: float = 0.0
    """A typical short distance between atoms that follow one another."""
    least_width: float = 0.0
    least_volume: float = 0.0
    ignored_box: np.ndarray | None = None
    """The edge lengths of a box that cannot be the simulation's, if there was one."""

    def without_box(self) -> "Sample":
        edges = np.linalg.norm(self.cells[self.cells[:, 6, 1].argmax(), :3], axis=1)
        return replace(self, cells=np.zeros_like(self.cells), least_width=np.inf, ignored_box=edges)

    def separations(self, atoms: np.ndarray, others: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
        """(frames, pairs, 3): shortest periodic vectors to `atoms` from `others`."""
        vectors = np.empty((len(self.xyz[frames]), len(atoms), 3), np.float32)
        pair = (np.array(side, dtype=np.int64) for side in (atoms, others))
        kernels.periodic.separations(self.xyz[frames], self.cells[frames], *pair, vectors)
        return vectors

    def lengths(self, atoms: np.ndarray, others: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
        vectors = self.separations(atoms, others, frames)
        return np.sqrt(np.einsum("fpx,fpx->fp", vectors, vectors))


@dataclass(frozen=True)
class Probe:
    frames: Sequence[tuple[Reader, np.ndarray]]
    survey: Sequence[tuple[Reader, np.ndarray]]
    """More of them, for questions that the few leave open."""

    def sample(self, atoms: np.ndarray) -> Sample:
        """Of ascending `atoms`."""
        xyz, boxes = read_together(self.frames, atoms)
        as_given = Sample(xyz, cells_of(boxes))
        steps = as_given.lengths(np.arange(1, len(atoms)), np.arange(len(atoms) - 1))
        # Neighbours set the scale, so that reduced units work too. No real box is five bonds wide, or this crowded.
        bond = float(_quantile(steps.ravel(), 0.25)) if steps.size else 0.0
        least_width, least_volume = min(5 * bond, 0.6), len(atoms) * min(0.7 * bond**3, 0.004)
        cells = cells_of(boxes, least_width, least_volume)
        ignored = boxes[as_given.cells[:, 6, 1] > cells[:, 6, 1]]
        return Sample(
            xyz, cells, bond, least_width, least_volume, np.linalg.norm(ignored[0], axis=1) if len(ignored) else None
        )

    def distances(self, atoms: np.ndarray, others: np.ndarray, quantile: float | list[float] = 0.5) -> np.ndarray:
        """The usual distance within each pair of atoms, in nm."""
        if not len(atoms):
            return np.empty(0)
        read, places = np.unique([atoms, others], return_inverse=True)
        return _quantile(self.sample(read).lengths(*places.reshape(2, -1)), quantile)

    def bonds(self, atoms: np.ndarray) -> np.ndarray:
        """(atoms, atoms) booleans for one molecule's heavy atoms: a bond is little longer than an atom's shortest."""
        first, second = np.triu_indices(len(atoms), 1)
        distances = np.full((len(atoms), len(atoms)), np.inf)
        distances[first, second] = distances[second, first] = self.distances(atoms[first], atoms[second])
        shortest = distances.min(axis=1)
        return distances < 1.3 * np.maximum.outer(shortest, shortest)


def _quantile(values: np.ndarray, share: float | list[float]) -> np.ndarray:
    """Along the first axis, without interpolation. On so few values NumPy's own takes several times as long."""
    return np.sort(values, axis=0)[np.rint(np.multiply(share, len(values) - 1)).astype(np.int64)]


def read_together(frames: Sequence[tuple[Reader, np.ndarray]], atoms: np.ndarray) -> Snapshots:
    """As they lie in the files. What is not a number becomes zero: reading such a frame for a row reports it."""
    xyz, boxes = map(np.concatenate, zip(*(reader.checked_read(own, atoms) for reader, own in frames), strict=True))
    return xyz if -1e12 < xyz.min() <= xyz.max() < 1e12 else np.where(np.abs(xyz) < 1e12, xyz, 0), boxes
