"""Amber NetCDF and mdtraj HDF5. Both store arrays named coordinates, time, cell_lengths and cell_angles."""

import io
import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.readers.reader import Reader, Snapshots, box_vectors, gather, mapped, no_boxes
from mdmanifold.frames.runs.clock import Clock
from mdmanifold.parallel import spans

_NM = {
    "angstrom": 0.1,
    "nanometer": 1,
    "nm": 1,
    "bohr": 0.0529177211,
    "micrometer": 1e3,
    "centimeter": 1e7,
    "meter": 1e9,
}
_PS = {"femtosecond": 1e-3, "picosecond": 1, "nanosecond": 1e3, "microsecond": 1e6, "second": 1e12}
_UNITS: dict[str, dict[str, float]] = {
    **dict.fromkeys(["coordinates", "cell_lengths"], _NM | {"lj": 0.1}),  # reduced lengths are read as in a dump
    "time": _PS | {"fs": 1e-3, "ps": 1, "ns": 1e3, "lj": math.nan},
    "cell_angles": {"degree": 1, "radian": 180 / math.pi},
}


class _NamedArrayReader(Reader):
    factors: dict[str, float]
    """Per array that the file holds: what turns its values into nm, ps or degrees."""

    @abstractmethod
    def _stored(self, array: str, frames: np.ndarray, atoms: np.ndarray | None = None) -> np.ndarray: ...

    def _values(self, array: str, frames: np.ndarray, atoms: np.ndarray | None = None) -> np.ndarray:
        stored, factor = self._stored(array, frames, atoms), self.factors[array]
        return stored * (np.float64(factor) if array == "time" and factor != 1 else factor)

    def _factor(self, array: str, attributes: dict[str, Any], usual_unit: str) -> float:
        written = np.squeeze(attributes.get("units", "")).item()
        unit = (written.decode("latin-1") if isinstance(written, bytes) else str(written)).strip("\0 ") or usual_unit
        known = _UNITS[array]
        factor = known.get(unit.lower()) or known.get(unit.lower().removesuffix("s").replace("metre", "meter"))
        if factor is None:
            raise InputError(
                f"{self.name} gives its {array} in {unit!r}, which is not one of the units that mdmanifold knows: "
                f"{', '.join(known)}. Convert the file."
            )
        return factor * float(str(np.squeeze(attributes.get("scale_factor", 1))))

    def _describe(self, shape: tuple[int, ...] | None, attributes: dict[str, dict[str, Any]], length: str) -> None:
        """`length` is the unit that the format prescribes, for files that state none."""
        if shape is None or len(shape) != 3:
            raise InputError(
                f"{self.name} is no trajectory: it holds no series of coordinates. Give the simulation's trajectory, "
                "or add --precomputed for a matrix of distances."
            )
        self.n_frames, self.n_atoms = shape[:2]
        usual = {"coordinates": length, "cell_lengths": length, "time": "picosecond", "cell_angles": "degree"}
        self.factors = {name: self._factor(name, attributes[name], usual[name]) for name in usual if name in attributes}
        if "time" in self.factors and self.n_frames:
            blocks = spans(self.n_frames, 512)  # each time lies on a page of its own, which takes memory meanwhile
            self.clock = Clock.of(np.concatenate([self._values("time", np.r_[block]) for block in blocks]))

    def read(self, frames: np.ndarray, atoms: np.ndarray) -> Snapshots:
        xyz = np.ascontiguousarray(self._values("coordinates", frames, atoms), dtype=np.float32)
        if not {"cell_lengths", "cell_angles"} <= self.factors.keys():
            return xyz, no_boxes(len(frames))
        return xyz, box_vectors(self._values("cell_lengths", frames), self._values("cell_angles", frames))


class Hdf5Reader(_NamedArrayReader):
    def __init__(self, path: str, length: str = "nanometer") -> None:
        import h5py

        self.name = path
        with h5py.File(path, "r", locking=False) as file:
            names = _UNITS.keys() & file.keys()
            shape = file["coordinates"].shape if "coordinates" in names else None
            self._describe(shape, {name: dict(file[name].attrs) for name in names}, length)

    def _stored(self, array: str, frames: np.ndarray, atoms: np.ndarray | None = None) -> np.ndarray:
        import h5py

        distinct, places = np.unique(frames, return_inverse=True)
        rows = slice(distinct[0], distinct[-1] + 1) if distinct[-1] - distinct[0] < len(distinct) else distinct
        with h5py.File(self.name, "r", locking=False) as file:
            if atoms is None:
                return file[array][rows][places]
            return gather(file[array][rows, atoms[0] : atoms[-1] + 1], places, atoms - atoms[0])


class NetcdfReader(_NamedArrayReader):
    """Classic NetCDF. The header is read here since libraries refuse a cut file, or invent its missing frames.

    The file's size decides how many frames it has, since a run that was killed leaves the header's count behind.
    """

    def __init__(self, path: str) -> None:
        self.name = path
        size = len(mapped(path))
        with open(path, "rb") as file:
            declared, self.variables = _read_header(file)
        self.record_bytes = sum(variable["bytes"] for variable in self.variables.values())
        start = min((variable["start"] for variable in self.variables.values()), default=size)
        _check_layout(list(self.variables.values()), start)
        self.n_frames, rest = divmod(max(size - start, 0), max(self.record_bytes, 1))
        self.is_cut, coordinates = bool(rest or self.n_frames < declared), self.variables.get("coordinates")
        while coordinates and self.n_frames > 1 and self._is_unwritten(self.n_frames - 1):
            self.n_frames, self.is_cut = self.n_frames - 1, True
        shape = (self.n_frames, *coordinates["shape"]) if coordinates else None
        self._describe(shape, {name: variable["attributes"] for name, variable in self.variables.items()}, "angstrom")

    def _is_unwritten(self, frame: int) -> bool:
        """Whether its coordinates end in the zeros that a crash leaves, or in NetCDF's fill value."""
        ending = self._stored("coordinates", np.array([frame])).ravel()[-6:].astype(np.float32)
        return bool(np.isin(ending, np.array([0, 9.96921e36], np.float32)).all())

    def _stored(self, array: str, frames: np.ndarray, atoms: np.ndarray | None = None) -> np.ndarray:
        variable = self.variables[array]
        record = np.dtype((variable["type"], variable["shape"]))
        stored = np.ndarray(self.n_frames, record, mapped(self.name), variable["start"], (self.record_bytes,))
        return stored[frames] if atoms is None else gather(stored, frames, atoms)


def _check_layout(variables: list[dict[str, Any]], start: int) -> None:
    for variable in sorted(variables, key=lambda variable: variable["start"]):
        if variable["start"] != start or not variable["size_agrees"]:
            raise ValueError("its header is damaged")
        start += variable["bytes"]


def open_netcdf(path: str) -> Reader:
    """NetCDF 4 is HDF5."""
    return Hdf5Reader(path, "angstrom") if mapped(path)[1:4] == b"HDF" else NetcdfReader(path)


_TYPES = dict(enumerate(["i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8"], start=1))


def _read_header(file: io.BufferedReader) -> tuple[int, dict[str, dict[str, Any]]]:
    """The declared number of records, and the variables that have a value per record."""
    magic = file.read(4)
    if magic not in (b"CDF\x01", b"CDF\x02", b"CDF\x05"):
        raise ValueError("it does not start as a NetCDF file does")

    def take(size: int) -> bytes:
        if size > 1 << 24 or len(content := file.read(size + -size % 4)) < size:
            raise ValueError("its header is incomplete")
        return content[:size]

    def number(size: int = 8 if magic[3] == 5 else 4) -> int:
        return int.from_bytes(take(size), "big")

    def named(read_item: Callable[[], Any]) -> dict[str, Any]:
        take(4)  # the kind of list
        return {take(number()).decode(): read_item() for _ in range(number())}

    def attribute() -> bytes | np.ndarray:
        kind = np.dtype(_TYPES[number(4)])
        content = take(number() * kind.itemsize)
        return content if kind == "S1" else np.frombuffer(content, kind)

    def variable() -> dict[str, Any] | None:
        shape, attributes, kind = [sizes[number()] for _ in range(number())], named(attribute), _TYPES[number(4)]
        stated = number()
        start, size = number(4 if magic[3] == 1 else 8), math.prod(shape[1:]) * np.dtype(kind).itemsize
        layout = {"shape": tuple(shape[1:]), "type": kind, "start": start, "bytes": size + -size % 4}
        layout["size_agrees"] = stated in (size, layout["bytes"]) or size >= 1 << 31  # where the stated one overflows
        return layout | {"attributes": attributes} if shape[:1] == [0] else None

    n_records, sizes = number(), list(named(number).values())
    named(attribute)
    return n_records, {name: layout for name, layout in named(variable).items() if layout}
