"""GROMACS XTC and TRR."""

import struct

import numpy as np

from mdmanifold import kernels
from mdmanifold.errors import InputError
from mdmanifold.frames.readers.reader import Reader, Snapshots, mapped, no_boxes
from mdmanifold.frames.runs.clock import Clock

_MARK_ATOMS = 1 << 14  # between stored offsets, so that these take little memory; the headers between are walked
_SCAN_ATOMS = 1 << 22  # scanned under one mapping of the file, which bounds the memory it takes


class XtcReader(Reader):
    def __init__(self, path: str) -> None:
        self.name = path
        (self.n_atoms,) = struct.unpack_from(">I", mapped(path), 4)
        self.spacing, size = (max(1, atoms // max(self.n_atoms, 64)) for atoms in (_MARK_ATOMS, _SCAN_ATOMS))
        marks, times, position, self.n_frames, found = [], [], 0, 0, size
        last = 0
        while found == size:
            data = np.frombuffer(mapped(path), np.uint8)
            offsets, time = np.empty(size, np.int64), np.empty(size, np.float32)
            found, position, foreign = kernels.xtc.scan(data, position, self.n_atoms, offsets, time)
            marks.append(offsets[-self.n_frames % self.spacing : found : self.spacing].copy())
            times.append(time[:found])
            self.n_frames, last = self.n_frames + found, offsets[found - 1] if found else last
        if foreign:
            is_header = int.from_bytes(data[position : position + 4].tobytes()) == kernels.xtc.MAGIC
            if not (is_header or self.n_frames):
                raise ValueError("it does not start as an XTC file does")
            if data[position:].any():  # a crash can leave zeros where the last writes were due
                # Where no header follows a frame, that frame's end or byte count is in doubt too.
                raise self.damaged(self.n_frames, position) if is_header else self.damaged(self.n_frames - 1, last)
        self.marks, self.clock = np.concatenate(marks), Clock.of(np.concatenate(times))
        self.is_cut = position < len(data)

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        xyz, boxes = np.empty((len(frames), len(atoms), 3), np.float32), no_boxes(len(frames))
        data, scratch = np.frombuffer(mapped(self.name), np.uint8), np.empty((atoms[-1] + 11, 3), np.int32)
        failed = kernels.xtc.decode(data, self.marks, self.spacing, self.n_atoms, frames, atoms, scratch, xyz, boxes)
        if failed >= 0:
            raise self.damaged(frames[failed], self._start(data, frames[failed]))
        return xyz, boxes

    def _start(self, data: np.ndarray, frame: int) -> int:
        mark, count = divmod(int(frame), self.spacing)
        return kernels.xtc.scan(
            data, self.marks[mark], self.n_atoms, np.empty(count, np.int64), np.empty(count, np.float32)
        )[1]


class TrrReader(Reader):
    """Only frames that hold coordinates count: velocities and forces may be written at other steps."""

    _HEADER = struct.Struct(">i20x8x3i8x4i8x")  # magic; sizes of box, virial, pressure, x, v, f; atoms
    _MAGIC = 1993
    real: str  # single or double precision

    def __init__(self, path: str) -> None:
        self.name = path
        starts: list[tuple[int, int]] = []
        times, position = [], 0
        with open(path, "rb", buffering=0) as file:
            size = file.seek(0, 2)
            while position + self._HEADER.size + 16 <= size:
                file.seek(position)
                header = file.read(self._HEADER.size + 16)
                magic, box, virial, pressure, x, v, f, n_atoms = self._HEADER.unpack_from(header)
                if starts and not any(header) and not np.frombuffer(mapped(path), np.uint8)[position:].any():
                    break
                width = box // 9 or max(x, v, f) // max(3 * n_atoms, 1)
                if magic != self._MAGIC and not position:
                    raise ValueError("it does not start as a TRR file does")
                sizes_agree = {box, virial, pressure} <= {0, 9 * width} and {x, v, f} <= {0, 3 * n_atoms * width}
                if magic != self._MAGIC or width not in (4, 8) or n_atoms < 0 or not sizes_agree:
                    raise self.damaged(len(starts), position)
                body = position + self._HEADER.size + 2 * width
                end = body + box + virial + pressure + x + v + f
                if end > size:
                    break
                if x:
                    if starts and (n_atoms, f">f{width}") != (self.n_atoms, self.real):
                        raise self.damaged(len(starts), position)
                    self.n_atoms, self.real = n_atoms, f">f{width}"
                    starts.append((body if box else -1, body + box + virial + pressure))
                    times.append(np.frombuffer(header, self.real, 1, self._HEADER.size)[0])
                position = end
        if position == size and not starts:
            raise InputError(f"{path} holds velocities or forces but no coordinates. Give the run's XTC file instead.")
        self.starts, self.n_frames, self.clock = np.array(starts), len(starts), Clock.of(np.array(times))
        self.is_cut = position < size

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        data = mapped(self.name)
        xyz, boxes = np.empty((len(frames), len(atoms), 3), np.float32), no_boxes(len(frames))
        for row, (box, coordinates) in enumerate(self.starts[frames].tolist()):
            xyz[row] = np.ndarray((self.n_atoms, 3), self.real, data, coordinates).take(atoms, axis=0)
            if box >= 0:
                boxes[row] = np.ndarray((3, 3), self.real, data, box)
        return xyz, boxes
