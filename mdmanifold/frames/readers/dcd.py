"""DCD, as CHARMM, NAMD, OpenMM and LAMMPS write it: Fortran records, in angstrom."""

import struct

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mdmanifold.frames.readers.reader import NM_PER_ANGSTROM, Reader, Snapshots, box_vectors, gather, mapped, no_boxes

_HOLE = 8  # consecutive atoms with a coordinate of exactly zero, which chance does not give


class DcdReader(Reader):
    """The header's time step and frame count are often wrong, so times are unknown and the file's size decides."""

    def __init__(self, path: str) -> None:
        self.name = path
        data = mapped(path)
        self.marker = data[:12].find(b"CORD")  # bytes in the length that stands before and after each record
        if self.marker not in (4, 8):
            raise ValueError("it does not start as a DCD file does")
        self.order = "<" if data[0] == 84 else ">"
        self.start = 0

        def record() -> np.ndarray:
            (size,) = struct.unpack_from(self.order + "IQ"[self.marker // 8], data, self.start)
            self.start += size + 2 * self.marker
            return np.frombuffer(data, f"{self.order}i4", size // 4, self.start - self.marker - size)

        control = record()[1:]
        # Some writers give the title's record a wrong length, but its number of lines is right.
        self.start += 2 * self.marker + 4 + 80 * struct.unpack_from(self.order + "I", data, self.start + self.marker)[0]
        self.n_atoms = int(record()[0])
        self.moving = record() - 1 if control[8] else None  # fixed atoms are stored in the first frame alone
        self.box_bytes = 48 + 2 * self.marker if control[19] and control[10] else 0
        self.has_shape_matrix = control[19] > 25  # CHARMM's version; other programs claim to be 24
        self.axes = 4 if control[19] and control[11] else 3
        self.first_bytes = self._frame_bytes(self.n_atoms)
        self.later_bytes = self._frame_bytes(self.n_atoms - int(control[8]))
        later, rest = divmod(len(data) - self.start - self.first_bytes, self.later_bytes)
        self.n_frames, self.is_cut = max(later + 1, 0), rest > 0
        end = len(data) - rest
        while self.n_frames > 1 and not any(data[end - self.marker : end]):  # a crash can leave zeros at the end
            self.n_frames, self.is_cut, end = self.n_frames - 1, True, end - self.later_bytes

    def _frame_bytes(self, n_atoms: int) -> int:
        return self.box_bytes + self.axes * (4 * n_atoms + 2 * self.marker)

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        if self.moving is None:
            return self._read_alike(self.start, self.n_frames, self.n_atoms, frames, atoms)
        xyz, boxes = self._read_alike(self.start, 1, self.n_atoms, np.zeros_like(frames), atoms)
        later = np.flatnonzero(frames)
        _, moves, stored = np.intersect1d(atoms, self.moving, return_indices=True)
        if len(later) and len(moves):
            start, count = self.start + self.first_bytes, self.n_frames - 1
            xyz[np.ix_(later, moves)], boxes[later] = self._read_alike(
                start, count, len(self.moving), frames[later] - 1, stored
            )
        return xyz, boxes

    def _read_alike(self, start: int, count: int, n_atoms: int, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        """From `count` frames of one size."""
        data, size = mapped(self.name), self._frame_bytes(n_atoms)
        first, axis = start + self.box_bytes, 4 * n_atoms + 2 * self.marker
        marker, around = f"{self.order}i{self.marker}", (size, axis, axis - self.marker)
        is_wrong = np.ndarray((count, self.axes, 2), marker, data, first, around)[frames] != 4 * n_atoms
        if self.box_bytes:
            is_wrong[:, 0, 0] |= np.ndarray(count, marker, data, start, (size,))[frames] != 48
        stored = np.ndarray((count, n_atoms, 3), f"{self.order}f4", data, first + self.marker, (size, 4, axis))
        taken, xyz = gather(stored, frames, atoms), np.empty((len(frames), len(atoms), 3), np.float32)
        for index in range(3):  # faster than all at once, which goes three numbers at a time
            np.multiply(taken[:, :, index], NM_PER_ANGSTROM, out=xyz[:, :, index])
        damaged = np.append(frames[np.flatnonzero(is_wrong) // (2 * self.axes)], _holes(stored, frames, atoms, xyz))
        if len(damaged):
            raise self.damaged(damaged.min() + (start > self.start), start + damaged.min() * size)
        if not self.box_bytes:
            return xyz, no_boxes(len(frames))
        cells = np.ndarray((count, 6), f"{self.order}f8", data, start + self.marker, (size, 8))[frames]
        return xyz, _boxes(cells, self.has_shape_matrix) * NM_PER_ANGSTROM


def _holes(stored: np.ndarray, frames: np.ndarray, atoms: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """The frames in which a failed write left zeros among the atoms read.

    Each axis is stored apart, so a hole flattens part of a molecule. Atoms that are flat by design are so at the far
    end of the file too, or fill their axis.
    """
    row, place, axis = np.unravel_index(np.flatnonzero(xyz == 0), xyz.shape)
    frame, atom, n_atoms = frames[row], atoms[place], stored.shape[1]
    in_pair = (stored[frame, atom - 1, axis] == 0) | (stored[frame, (atom + 1) % n_atoms, axis] == 0)
    frame, axis = frame[in_pair, None], axis[in_pair]
    around = (atom[in_pair, None] + np.arange(1 - _HOLE, _HOLE)) % n_atoms
    if not len(frame):
        return row[:0]
    far = np.where(2 * frame < len(stored), len(stored) - 1, 0)
    lost = (stored[frame, around, axis[:, None]] == 0) & (stored[far, around, axis[:, None]] != 0)
    in_hole = np.any(sliding_window_view(lost, _HOLE, axis=1).all(axis=2), axis=1)
    suspects = np.unique(np.column_stack([frame, axis])[in_hole], axis=0)
    return np.array([index for index, flat in suspects if stored[index, :, flat].any()], np.int64)


def _boxes(cells: np.ndarray, has_shape_matrix: bool) -> np.ndarray:
    """Six numbers hold lengths with cosines (NAMD), lengths with degrees, or a symmetric matrix (CHARMM)."""
    lengths, between = cells[:, [0, 2, 5]], cells[:, [4, 3, 1]]
    are_cosines = (np.abs(between) <= 1).all(axis=1, keepdims=True) & (not has_shape_matrix)
    boxes = box_vectors(lengths, np.where(are_cosines, np.degrees(np.arccos(between.clip(-1, 1))), between))
    are_degrees = (between >= (55 if has_shape_matrix else 30)).all(axis=1) & np.isfinite(boxes).all(axis=(1, 2))
    is_matrix = ~(are_cosines[:, 0] | are_degrees)
    boxes[is_matrix] = cells[is_matrix][:, [[0, 1, 3], [1, 2, 4], [3, 4, 5]]]
    return boxes
