"""Trajectories that the caller holds in memory. They are read, never changed."""

import threading
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.readers.reader import NM_PER_ANGSTROM, Reader, Snapshots, box_vectors, gather, no_boxes
from mdmanifold.frames.runs.clock import Clock


class ArrayReader(Reader):
    """(frames, atoms, 3) in nm."""

    def __init__(self, xyz: np.ndarray, name: str = "<array>") -> None:
        if xyz.ndim != 3 or xyz.shape[2] != 3 or xyz.dtype.kind not in "fiu":
            raise InputError(
                f"{name} has shape {xyz.shape} and type {xyz.dtype}. "
                "Give coordinates as numbers of shape (frames, atoms, 3), or features as (frames, columns)."
            )
        self.name, self.xyz = name, xyz
        self.n_frames, self.n_atoms = xyz.shape[:2]

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        return np.ascontiguousarray(gather(self.xyz, frames, atoms), dtype=np.float32), no_boxes(len(frames))


class NpyReader(Reader):
    """Such an array, saved by NumPy."""

    def __init__(self, path: str) -> None:
        self.name = path
        self.n_frames, self.n_atoms = ArrayReader(np.load(path, mmap_mode="r"), path).xyz.shape[:2]

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        return ArrayReader(np.load(self.name, mmap_mode="r")).read(frames, atoms)


class MdtrajReader(ArrayReader):
    def __init__(self, trajectory: Any, name: str = "<mdtraj.Trajectory>") -> None:
        super().__init__(trajectory.xyz, name)
        self.lengths, self.angles = trajectory.unitcell_lengths, trajectory.unitcell_angles
        # For formats without times mdtraj makes some up: the frame numbers, as integers.
        self.clock = Clock.of(trajectory.time if trajectory.time.dtype.kind == "f" else None)

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        xyz, boxes = super().read(frames, atoms)
        if self.lengths is None or self.angles is None:
            return xyz, boxes
        return xyz, box_vectors(self.lengths[frames], self.angles[frames])


class UniverseReader(Reader):
    """An MDAnalysis Universe, through a copy of its reader, so that the caller's stays at its frame."""

    _lock = threading.Lock()

    def __init__(self, group: Any) -> None:
        original = group.universe.trajectory
        self.name = f"<MDAnalysis.{type(group).__name__}>"
        self.trajectory, self.n_frames = original.copy(), len(original)
        self.n_atoms = len(group.universe.atoms)
        if _has_times(original):
            self.clock = Clock.of(np.array([step.time for step in self.trajectory]))

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        xyz, cells = np.empty((len(frames), len(atoms), 3), np.float32), np.zeros((len(frames), 6))
        with self._lock:
            for row, frame in enumerate(frames):
                step = self.trajectory[int(frame)]
                xyz[row], cells[row] = (
                    step.positions[atoms],
                    0 if step.dimensions is None else step.dimensions,
                )
        return xyz * NM_PER_ANGSTROM, box_vectors(cells[:, :3] / 10, cells[:, 3:])


def _has_times(trajectory: Any) -> bool:
    """For other formats MDAnalysis multiplies the frame number by a step that may be made up."""
    readers = getattr(trajectory, "readers", [trajectory])
    return all(type(reader).__name__ in ("XTCReader", "TRRReader", "NCDFReader", "H5MDReader") for reader in readers)
