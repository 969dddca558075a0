"""A few frames spread over a system's rows. What stays close in them is bonded or bound, whatever the topology says."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdmanifold.frames.readers.reader import Reader
from mdmanifold.kernels import periodic

PROBE_FRAMES = 16


def cells_of(boxes: np.ndarray, least_width: float = 0.0, least_volume: float = 0.0) -> np.ndarray:
    """Cells for the periodic kernels. A box too small to be the simulation's gives none."""
    cells = np.zeros((len(boxes), 7, 3))
    periodic.reduce_cells(boxes, cells)
    cells[(cells[:, 6, 0] < least_width) | (cells[:, 6, 1] < least_volume)] = 0
    return cells


@dataclass(frozen=True)
class Sample:
    """Some atoms in the probed frames. Arguments count within those atoms."""

    xyz: np.ndarray
    cells: np.ndarray
    least_width: float
    least_volume: float
    ignored_box: np.ndarray | None
    """The edge lengths of a box that cannot be the simulation's, if there was one."""

    def separations(self, atoms: np.ndarray, others: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
        """(frames, pairs, 3): shortest periodic vectors to `atoms` from `others`."""
        vectors = np.empty((len(self.xyz[frames]), len(atoms), 3), np.float32)
        pair = (np.array(side, dtype=np.int64) for side in (atoms, others))
        periodic.separations(self.xyz[frames], self.cells[frames], *pair, vectors)
        return vectors

    def lengths(self, atoms: np.ndarray, others: np.ndarray, frames: slice = slice(None)) -> np.ndarray:
        vectors = self.separations(atoms, others, frames)
        return np.sqrt(np.einsum("fpx,fpx->fp", vectors, vectors))


@dataclass(frozen=True)
class Probe:
    frames: Sequence[tuple[Reader, np.ndarray]]

    def sample(self, atoms: np.ndarray) -> Sample:
        """Of ascending `atoms`."""
        xyz, boxes = map(
            np.concatenate, zip(*(reader.read(frames, atoms) for reader, frames in self.frames), strict=True)
        )
        xyz = np.nan_to_num(xyz, nan=0, posinf=0, neginf=0)  # reading such a frame reports it
        as_given = Sample(xyz, cells_of(boxes), 0, 0, None)
        steps = as_given.lengths(np.arange(1, len(atoms)), np.arange(len(atoms) - 1))
        # Neighbours set the scale, so that reduced units work too. No real box is five bonds wide, or this crowded.
        bond = float(np.quantile(steps, 0.25)) if steps.size else 0.0
        least_width, least_volume = min(5 * bond, 0.6), len(atoms) * min(0.7 * bond**3, 0.004)
        cells = cells_of(boxes, least_width, least_volume)
        ignored = boxes[as_given.cells[:, 6, 1] > cells[:, 6, 1]]
        return Sample(
            xyz, cells, least_width, least_volume, np.linalg.norm(ignored[0], axis=1) if len(ignored) else None
        )

    def distances(self, atoms: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The usual distance within each pair of atoms, in nm."""
        if not len(atoms):
            return np.empty(0)
        read, places = np.unique([atoms, others], return_inverse=True)
        return np.median(self.sample(read).lengths(*places.reshape(2, -1)), axis=0)

    def bonds(self, atoms: np.ndarray) -> np.ndarray:
        """(atoms, atoms) booleans for one molecule's heavy atoms: a bond is little longer than an atom's shortest."""
        first, second = np.triu_indices(len(atoms), 1)
        distances = np.full((len(atoms), len(atoms)), np.inf)
        distances[first, second] = distances[second, first] = self.distances(atoms[first], atoms[second])
        shortest = distances.min(axis=1)
        return distances < 1.3 * np.maximum.outer(shortest, shortest)


def evenly_spaced(length: int, count: int) -> np.ndarray:
    """Up to `count` evenly spaced indices below `length`, with both ends."""
    return np.unique(np.linspace(0, length - 1, min(count, length)).round().astype(np.int64))
