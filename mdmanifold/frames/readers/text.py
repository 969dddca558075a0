"""Text trajectories. One pass finds where the frames start; later only the lines of the atoms asked for are parsed."""

import bz2
import gzip
import math
import mmap
import os
import re
from abc import abstractmethod
from codecs import BOM_UTF8
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from typing import BinaryIO

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.readers.reader import Reader, Snapshots, box_vectors, mapped, no_boxes
from mdmanifold.frames.runs.clock import Clock

COMPRESSED = {".gz": gzip.open, ".bz2": bz2.open}

_TIME = re.compile(rb"\bt=\s*(-?\d+\.?\d*(?:[eE][-+]?\d+)?)")  # as GROMACS writes it in titles
_AMBER_NUMBER = re.compile(rb"\d+\.\d{3}")
_NO_BOX = np.zeros((3, 3))
_LAMMPS_UNITS = {  # nm and ps, per style of units
    b"real": (0.1, 1e-3),
    b"metal": (0.1, 1),
    b"nano": (1, 1e3),
    b"micro": (1e3, 1e6),
    b"electron": (0.0529177211, 1e-3),
    b"cgs": (1e7, 1e12),
    b"si": (1e9, 1e12),
}


def open_bytes(path: str) -> BinaryIO:
    """Decompressed, and past the byte-order mark that an editor may have added."""
    file = COMPRESSED.get(os.path.splitext(path)[1].lower(), open)(path, "rb")  # type: ignore[operator]
    file.seek(len(BOM_UTF8) * (file.read(len(BOM_UTF8)) == BOM_UTF8))
    return file


@lru_cache(maxsize=1)
def _inflated(path: str, modified: int) -> bytes:
    with open_bytes(path) as file:
        file.seek(0)
        return file.read()


def _contents(path: str) -> bytes | mmap.mmap:
    is_compressed = os.path.splitext(path)[1].lower() in COMPRESSED
    return _inflated(path, os.stat(path).st_mtime_ns) if is_compressed else mapped(path)


class TextReader(Reader):
    def __init__(self, path: str) -> None:
        self.name, self.n_atoms = path, 0
        ends, times, cut = [0], [], False
        with open_bytes(path) as file:
            self._skip_preamble(file)
            ends[0] = file.tell()
            while lines := self.next_frame(file):
                try:
                    times.append(self._inspect(lines))
                except (ValueError, IndexError) as error:
                    cut = bool(b"".join(lines).strip())
                    if cut and (len(ends) == 1 or file.read(4096).strip()):
                        raise self._unreadable(len(ends) - 1, error) from error
                    break
                ends.append(file.tell())
        self.offsets, self.n_frames, self.clock = np.array(ends), len(times), Clock.of(np.array(times))
        self.is_cut = cut

    def _skip_preamble(self, file: BinaryIO) -> None:
        """Most formats have none."""

    @abstractmethod
    def next_frame(self, file: BinaryIO) -> list[bytes]:
        """Its lines, as far as they go."""

    @abstractmethod
    def _inspect(self, lines: list[bytes]) -> float:
        """Check that a frame is complete, and return its time or NaN."""

    @abstractmethod
    def _parse(self, lines: list[bytes], atoms: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates and box, in nm."""

    def _count(self, n_atoms: int, complete: bool = True) -> None:
        if not complete or not n_atoms:
            raise ValueError("it is incomplete")
        self.n_atoms = self.n_atoms or n_atoms
        if n_atoms != self.n_atoms:
            raise ValueError(f"it has {n_atoms:,} atoms, and the first frame has {self.n_atoms:,}")

    def _ends_whole(self, last: bytes, other: bytes) -> bool:
        """After the first frame, a line without a line end is cut unless it ends in as many decimals as another."""
        decimals = {len(line.strip().rpartition(b".")[2]) for line in (last, other)}
        return last.endswith(b"\n") or not self.n_atoms or len(decimals) == 1

    def _unreadable(self, frame: int, cause: Exception) -> InputError:
        return InputError(f"Cannot read frame {frame} of {self.name}: {cause}. Check that frame, or convert the file.")

    def lines(self, frame: int) -> list[bytes]:
        return _contents(self.name)[self.offsets[frame] : self.offsets[frame + 1]].splitlines(keepends=True)

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        xyz, boxes = np.empty((len(frames), len(atoms), 3), np.float32), no_boxes(len(frames))
        for row, frame in enumerate(frames):
            try:
                xyz[row], boxes[row] = self._parse(self.lines(frame), atoms.tolist())
            except (ValueError, IndexError) as error:
                raise self._unreadable(frame, error) from error
        return xyz, boxes


def _title_time(title: bytes) -> float:
    found = _TIME.search(title)
    return float(found[1]) if found else np.nan


def _counted_lines(file: BinaryIO, header: int, count_line: int, footer: int) -> list[bytes]:
    """A frame with a line per atom, their number being given in the header."""
    lines = list(islice(file, header))
    count = lines[count_line].strip() if len(lines) == header else b""
    return lines + list(islice(file, int(count) + footer)) if count.isdigit() else lines


def _columns(lines: list[bytes], atoms: list[int], start: int, width: int) -> np.ndarray:
    """Three numbers of fixed width from the line of each atom."""
    fields = b"".join([lines[atom][start : start + 3 * width] for atom in atoms])
    return np.frombuffer(fields, f"S{width}").astype(np.float64).reshape(len(atoms), 3)


class GroReader(TextReader):
    def next_frame(self, file: BinaryIO) -> list[bytes]:
        return _counted_lines(file, header=2, count_line=1, footer=1)

    def _inspect(self, lines: list[bytes]) -> float:
        box = lines[-1].split()
        complete = len(lines) == int(lines[1]) + 3 and len(box) in (3, 9) and self._ends_whole(lines[-1], box[0])
        self._count(int(lines[1]), complete)
        return _title_time(lines[0])

    def _parse(self, lines: list[bytes], atoms: list[int]) -> tuple[np.ndarray, np.ndarray]:
        point = lines[2].index(b".", 20)
        box = np.array((lines[-1].split() + [b"0"] * 6)[:9], dtype=np.float64)
        xyz = _columns(lines[2:], atoms, 20, lines[2].index(b".", point + 1) - point)
        return xyz, box[[[0, 3, 4], [5, 1, 6], [7, 8, 2]]]


class XyzReader(TextReader):
    def next_frame(self, file: BinaryIO) -> list[bytes]:
        return _counted_lines(file, header=2, count_line=0, footer=0)

    def _inspect(self, lines: list[bytes]) -> float:
        complete = len(lines) == int(lines[0]) + 2 and len(lines[-1].split()) >= xyz_columns(lines[1])[1] + 3
        self._count(int(lines[0]), complete and self._ends_whole(lines[-1], lines[2]))
        return np.nan

    def _parse(self, lines: list[bytes], atoms: list[int]) -> tuple[np.ndarray, np.ndarray]:
        lattice, flags = (re.search(key + rb'="([^"]*)"', lines[1], re.IGNORECASE) for key in (b"Lattice", rb"\bpbc"))
        box = np.array(lattice[1].split(), dtype=np.float64).reshape(3, 3) if lattice else _NO_BOX
        if flags:
            box = box * [[flag[:1] in b"Tt1"] for flag in flags[1].split()]
        x = xyz_columns(lines[1])[1]
        return np.array([lines[2 + atom].split()[x : x + 3] for atom in atoms], dtype=np.float64) / 10, box / 10


def xyz_columns(comment: bytes) -> tuple[int, int]:
    """The columns of an atom's name and of its x. Extended XYZ declares them as name:type:width in turn."""
    declared = re.search(rb'\bproperties\s*=\s*"?([\w:]+)', comment.lower())
    if not declared:
        return 0, 1
    fields = declared[1].split(b":")
    starts = dict(zip(fields[::3], accumulate(map(int, fields[2::3]), initial=0), strict=False))
    if b"pos" not in starts:
        raise ValueError("its Properties list no column pos")
    return starts.get(b"species", 0), starts[b"pos"]


class PdbReader(TextReader):
    """Frames end with ENDMDL or END. Of an atom's alternate locations the first counts."""

    cell = b""  # the first frame's CRYST1 record, which holds for frames without one

    @staticmethod
    def next_frame(file: BinaryIO) -> list[bytes]:
        lines, has_atoms = [], False
        for line in file:
            lines.append(line)
            has_atoms = has_atoms or line.startswith((b"ATOM", b"HETATM"))
            if has_atoms and line[:6].strip() in (b"END", b"ENDMDL"):
                break
        return lines if has_atoms else []

    def _inspect(self, lines: list[bytes]) -> float:
        if not self.n_atoms:
            self.cell = next((line for line in lines if line.startswith(b"CRYST1")), b"")
        atoms = pdb_atom_lines(lines)
        self._count(len(atoms), len(atoms[-1].rstrip()) >= 54)
        return _title_time(b"".join(line for line in lines[:20] if line.startswith(b"TITLE")))

    def _parse(self, lines: list[bytes], atoms: list[int]) -> tuple[np.ndarray, np.ndarray]:
        cell = next((line for line in lines if line.startswith(b"CRYST1")), self.cell)
        xyz = _columns(pdb_atom_lines(lines), atoms, 30, 8) / 10
        if not cell:
            return xyz, _NO_BOX
        numbers = np.array([[cell[6:15], cell[15:24], cell[24:33], cell[33:40], cell[40:47], cell[47:54]]], dtype=float)
        return xyz, box_vectors(numbers[:, :3] / 10, numbers[:, 3:])[0]


def pdb_atom_lines(lines: list[bytes]) -> list[bytes]:
    atoms = [line for line in lines if line.startswith((b"ATOM", b"HETATM"))]
    if not has_alternate_locations(atoms):
        return atoms
    first: dict[bytes, int] = {}  # per atom name and residue, the location that appears first
    return [a for a in atoms if a[16:17] in b" " or first.setdefault(a[12:16] + a[21:27], a[16]) == a[16]]


def has_alternate_locations(atoms: list[bytes]) -> bool:
    """Whether column 17 marks them. Some programs start every name in column 14, so that long ones end there."""

    def is_long_name(line: bytes) -> bool:
        return line[12:13] == b" " and line[15:16] != b" " and not re.fullmatch(rb" *0?\.0*[1-9]\d* *", line[54:60])

    return not all(is_long_name(line) for line in atoms if line[16:17] != b" ")


class LammpsReader(TextReader):
    """A dump. Atoms come in any order; the topology lists them by ascending id."""

    units = (0.1, np.nan)  # unless the first frame states them

    def next_frame(self, file: BinaryIO) -> list[bytes]:
        line = file.readline()
        lines = [line] if line else []
        while line and not line.startswith(b"ITEM: NUMBER OF ATOMS") and len(lines) < 8:
            lines.append(line := file.readline())
        return lines + _counted_lines(file, header=6, count_line=0, footer=0)

    def _inspect(self, lines: list[bytes]) -> float:
        header = self._header(lines)
        count, n_columns = int(lines[header - 5]), len(lines[header].split()) - 2
        complete = len(lines) == header + 1 + count and len(lines[-1].split()) == n_columns
        self._count(count, complete and self._ends_whole(lines[-1], lines[header + 1]))
        items = dict(pairwise(line.strip() for line in lines[:header]))
        self.units = _LAMMPS_UNITS.get(items.get(b"ITEM: UNITS", b""), self.units)
        return float(items.get(b"ITEM: TIME", "nan")) * self.units[1]

    @staticmethod
    def _header(lines: list[bytes]) -> int:
        return [line[:11] for line in lines[:16]].index(b"ITEM: ATOMS")

    def _parse(self, lines: list[bytes], atoms: list[int]) -> tuple[np.ndarray, np.ndarray]:
        header = self._header(lines)
        names, rows = lines[header].decode().split()[2:], lines[header + 1 :]
        style = next((style for style in ("u", "su", "", "s") if {f"{x}{style}" for x in "xyz"} <= set(names)), None)
        if style is None:
            raise ValueError("it has no columns x y z, xu yu zu or xs ys zs")
        if "id" in names:
            atoms = np.argsort(np.loadtxt(rows, usecols=names.index("id"), ndmin=1))[atoms].tolist()
        xyz = np.loadtxt([rows[atom] for atom in atoms], usecols=[names.index(x + style) for x in "xyz"], ndmin=2)
        box, bounds = self._box(lines[header - 4 : header]), lines[header - 4].split()[-3:]
        periodic = [[flag.strip(b"fsm") != b""] for flag in bounds]
        return (xyz @ box if "s" in style else xyz) * self.units[0], box * periodic * self.units[0]

    @staticmethod
    def _box(lines: list[bytes]) -> np.ndarray:
        bounds = np.loadtxt(lines[1:])
        if b"abc" in lines[0]:
            return bounds[:, :3]
        xy, xz, yz = bounds[:, 2] if bounds.shape[1] == 3 else (0, 0, 0)
        x, y, z = bounds[:, 1] - bounds[:, 0] - [np.ptp([0, xy, xz, xy + xz]), abs(yz), 0]
        return np.array([[x, 0, 0], [xy, y, 0], [xz, yz, z]])


class MdcrdReader(TextReader):
    """Amber's text format: ten numbers a line and perhaps a line for the box. It does not say how many atoms it has."""

    def __init__(self, path: str, n_atoms: int, angles: tuple[float, float, float]) -> None:
        self.expected, self.angles, self.n_lines = n_atoms, np.array([angles]), math.ceil(3 * n_atoms / 10)
        super().__init__(path)

    def _skip_preamble(self, file: BinaryIO) -> None:
        file.readline()  # the title
        start = file.tell()
        self.has_label = file.readline().startswith((b"REMD", b"HREMD", b"RXSGLD"))  # a replica's, before each frame
        following = next(islice(file, self.n_lines - 1 + self.has_label, None), b"")
        self.has_box = self.expected > 2 and len(_AMBER_NUMBER.findall(following)) in (3, 6)
        file.seek(start)

    def next_frame(self, file: BinaryIO) -> list[bytes]:
        return list(islice(file, self.has_label + self.n_lines + self.has_box))

    def _inspect(self, lines: list[bytes]) -> float:
        lines = lines[self.has_label :]
        digits = sum(len(line.rstrip()) for line in lines[: self.n_lines])
        lacks_box = self.has_box and len(_AMBER_NUMBER.findall(lines[self.n_lines])) not in (3, 6)
        if digits != 24 * self.expected or lacks_box:
            raise ValueError(f"it does not hold the {self.expected:,} atoms of the topology")
        self._count(self.expected)
        return np.nan

    def _parse(self, lines: list[bytes], atoms: list[int]) -> tuple[np.ndarray, np.ndarray]:
        lines = lines[self.has_label :]
        numbers = np.frombuffer(b"".join([line.rstrip() for line in lines[: self.n_lines]]), "S8").reshape(-1, 3)
        xyz = numbers[atoms].astype(float) / 10
        if not self.has_box:
            return xyz, _NO_BOX
        cell = np.array(_AMBER_NUMBER.findall(lines[-1]), dtype=float).reshape(-1, 3)
        return xyz, box_vectors(cell[:1] / 10, cell[1:] if len(cell) > 1 else self.angles)[0]
