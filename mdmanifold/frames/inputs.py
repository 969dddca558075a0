"""From what the user names to a reader and a topology for each input."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.readers.dcd import DcdReader
from mdmanifold.frames.readers.gromacs import TrrReader, XtcReader
from mdmanifold.frames.readers.memory import ArrayReader, MdtrajReader, NpyReader, UniverseReader
from mdmanifold.frames.readers.named_arrays import Hdf5Reader, open_netcdf
from mdmanifold.frames.readers.reader import Reader
from mdmanifold.frames.readers.text import (
    COMPRESSED,
    GroReader,
    LammpsReader,
    MdcrdReader,
    PdbReader,
    XyzReader,
    open_bytes,
)
from mdmanifold.frames.topology import files as topologies
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.parallel import cluster_map
from mdmanifold.progress import track
from mdmanifold.words import counted

NO_TOPOLOGY = "<no topology>"

_BINARY_FORMATS: dict[str, Callable[[str], Reader]] = {
    ".xtc": XtcReader,
    ".trr": TrrReader,
    ".dcd": DcdReader,
    ".npy": NpyReader,
    **dict.fromkeys([".nc", ".ncdf", ".netcdf"], open_netcdf),
    **dict.fromkeys([".h5", ".hdf5"], Hdf5Reader),
}
_TEXT_FORMATS: dict[str, Callable[[str], Reader]] = {
    ".gro": GroReader,
    ".xyz": XyzReader,
    **dict.fromkeys([".pdb", ".ent"], PdbReader),
    **dict.fromkeys([".lammpstrj", ".lammpsdump", ".dump"], LammpsReader),
    **dict.fromkeys(
        [".cif", ".mmcif", ".pdbx"], lambda path: MdtrajReader(topologies.load_with_mdtraj(path, ".cif"), path)
    ),
}
_AMBER_TEXT = (".mdcrd", ".crd", ".trj", ".crdbox", ".x")  # these names are also given to NetCDF files


@dataclass(frozen=True)
class Input:
    reader: Reader
    molecules: Molecules
    """The same object for all inputs that have the same atoms."""
    topology_name: str
    group: np.ndarray | None
    """The atoms of an MDAnalysis input."""


def is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def as_list(items: Any) -> list[Any]:
    """One item or several. Arrays and trajectories are sequences too, but each is one item."""
    return [] if items is None else list(items) if isinstance(items, list | tuple) else [items]


def suffix_of(path: str | os.PathLike[str]) -> str:
    """In lower case, and before any .gz or .bz2."""
    stem, suffix = os.path.splitext(os.fspath(path).lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED else suffix


def is_trajectory_file(path: str | os.PathLike[str]) -> bool:
    return suffix_of(path) in {*_BINARY_FORMATS, *_TEXT_FORMATS, *_AMBER_TEXT} - {".npy"}


def names_its_atoms(item: Any) -> bool:
    if is_path(item):
        return suffix_of(item) in topologies.TOPOLOGY_FORMATS and suffix_of(item) != ".xyz"
    return _library_of(item) == "MDAnalysis" or getattr(item, "topology", None) is not None


def open_inputs(items: Sequence[Any], tops: Sequence[Any], client: Any = None) -> list[Input]:
    """`tops` holds no topology, one for all items, or one per item."""
    if len(tops) not in (0, 1, len(items)):
        raise InputError(
            f"Got {len(tops)} topologies for {counted(len(items), 'input')}. "
            "Give --top once for all inputs, or once per input."
        )
    paths = [require_file(item) for item in items if is_path(item)]
    indexed: dict[str, Reader] = {}
    if client is not None:  # finding a file's frames reads most of it, which must not all pass through one machine
        paths = [path for path in paths if suffix_of(path) in _BINARY_FORMATS]
        indexed.update(zip(paths, cluster_map(client, _open_reader, paths, "Opening"), strict=True))
    by_source: dict[object, Molecules] = {}
    by_content: dict[int, Molecules] = {}
    inputs = []
    pairs = list(zip(items, tops if len(tops) > 1 else list(tops or [None]) * len(items), strict=True))
    for item, top in track(pairs, "Opening", len(pairs)):
        source = item if top is None else top
        key = os.fspath(source) if is_path(source) else id(getattr(source, "topology", source))
        molecules = by_source.get(key) or (read_topology(source) if top is not None else _own_topology(item))
        reader = (is_path(item) and indexed.get(os.path.abspath(item))) or _open_reader(item, molecules)
        molecules = molecules or _without_topology(reader)
        _check_sizes(reader, molecules)
        if top is not None or not is_path(item):  # else no other input can need it
            by_source[key] = molecules
        group = np.unique(item.atoms.indices) if isinstance(reader, UniverseReader) else None
        inputs.append(Input(reader, by_content.setdefault(molecules.signature, molecules), molecules.name, group))
    return inputs


def require_file(path: str | os.PathLike[str]) -> str:
    """Its absolute path."""
    if not os.path.isfile(path):
        cause = "is not a file" if os.path.exists(path) else "does not exist"
        raise InputError(f"{os.fspath(path)} {cause}. Check the path, which counts from {os.getcwd()}.")
    if not os.path.getsize(path):
        raise InputError(f"{os.fspath(path)} is empty. Leave it out, or wait until the simulation has written to it.")
    return os.path.abspath(path)


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # other libraries' parsers raise anything, down to a bare Exception
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0].rstrip(".")
        raise InputError(
            f"Cannot read {path} as a {suffix_of(path)} file: {cause}. "
            "Check that it is complete and readable, and that its name ends as its format's do."
        ) from error


def _library_of(item: object) -> str:
    return next(
        (
            name
            for kind in type(item).__mro__
            if (name := kind.__module__.partition(".")[0]) in ("mdtraj", "MDAnalysis")
        ),
        "",
    )


def read_topology(source: Any) -> Molecules:
    if isinstance(source, Molecules):
        return source
    if _library_of(source) == "mdtraj":
        return Molecules("<mdtraj.Topology>", topologies.mdtraj_atoms(getattr(source, "topology", source)))
    if _library_of(source) == "MDAnalysis":
        return Molecules(f"<MDAnalysis.{type(source).__name__}>", topologies.mdanalysis_atoms(source))
    if not is_path(source):
        raise InputError(f"Cannot use a {type(source).__name__} as a topology. Give a path or an mdtraj.Topology.")
    path, suffix = require_file(source), suffix_of(source)
    if suffix not in topologies.TOPOLOGY_FORMATS:
        raise InputError(
            f"{path} is not a topology that mdmanifold reads. Give --top a PDB, GRO, PSF, prmtop, mmCIF or TPR file "
            "that has the same atoms as the trajectory."
        )
    with _reading(path):
        molecules = Molecules(path, topologies.TOPOLOGY_FORMATS[suffix](path), anonymous=suffix == ".xyz")
        if not molecules.n_atoms:
            raise ValueError("it lists no atoms")
    return molecules


def _own_topology(item: Any) -> Molecules | None:
    if is_path(item):
        if suffix_of(item) in (".h5", ".hdf5"):
            _open_reader(item)  # says so if this is some other HDF5 file
        has_topology = is_trajectory_file(item) and suffix_of(item) in topologies.TOPOLOGY_FORMATS
        return read_topology(item) if has_topology else None
    return read_topology(item) if names_its_atoms(item) else None


def _without_topology(reader: Reader) -> Molecules:
    if not isinstance(reader, ArrayReader | NpyReader | LammpsReader):
        raise _needs_topology(reader.name)
    return Molecules(NO_TOPOLOGY, topologies.nameless_atoms(["X"] * reader.n_atoms), anonymous=True)


def _needs_topology(path: str) -> InputError:
    return InputError(
        f"{path} holds coordinates but does not say what the atoms are. "
        "Give --top a PDB, GRO, PSF, prmtop, mmCIF or TPR file that has the same atoms."
    )


def _open_reader(item: Any, molecules: Molecules | None = None) -> Reader:
    if isinstance(item, np.ndarray):
        return ArrayReader(item)
    if _library_of(item) == "mdtraj" and hasattr(item, "xyz"):
        return MdtrajReader(item)
    if _library_of(item) == "MDAnalysis" and hasattr(item, "atoms"):
        return UniverseReader(item)
    if not is_path(item):
        raise InputError(
            f"Cannot read a {type(item).__name__}. Give paths, mdtraj trajectories, MDAnalysis universes or atom "
            "groups, or NumPy arrays."
        )
    path, suffix = require_file(item), suffix_of(item)
    with _reading(path):
        if suffix in _TEXT_FORMATS:
            return _TEXT_FORMATS[suffix](path)
        if suffix in _AMBER_TEXT:
            return _open_amber(path, molecules)
        if suffix in _BINARY_FORMATS and path.lower().endswith(suffix):
            return _BINARY_FORMATS[suffix](path)
    if suffix in _BINARY_FORMATS:
        raise InputError(f"{path} is compressed, which only text formats may be. Decompress it first.")
    if suffix in topologies.TOPOLOGY_FORMATS:
        raise InputError(f"{path} is a topology. Give it with --top, and the trajectory as the input.")
    raise InputError(
        f"Cannot tell the format of {path} from its name. Trajectories end in .xtc, .trr, .dcd, .nc, .mdcrd, .h5, "
        ".pdb, .gro, .xyz or .lammpstrj: rename or convert it."
    )


def _open_amber(path: str, molecules: Molecules | None) -> Reader:
    with open_bytes(path) as file:
        if file.read(4) in (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF"):
            return open_netcdf(path)
    if molecules is None:
        raise _needs_topology(path)
    return MdcrdReader(path, molecules.n_atoms, _box_angles(molecules.name))


def _box_angles(topology: str) -> tuple[float, float, float]:
    """Amber's text trajectories leave them out. They are right angles unless the topology has a box."""
    if topologies.TOPOLOGY_FORMATS.get(suffix_of(topology)) is topologies.prmtop_atoms:
        return topologies.prmtop_box_angles(topology)
    if not is_trajectory_file(topology):
        return 90, 90, 90
    box = _open_reader(topology).read(np.zeros(1, np.int64), np.zeros(1, np.int64))[1][0].astype(np.float64)
    a, b, c = box / np.linalg.norm(box, axis=1, keepdims=True).clip(1e-9)
    return tuple(np.degrees(np.arccos([b @ c, a @ c, a @ b])))


def _check_sizes(reader: Reader, molecules: Molecules) -> None:
    if not reader.n_frames or not reader.n_atoms:
        raise InputError(
            f"{reader.name} holds no complete frame. Leave it out, or wait until the simulation has written one."
        )
    if reader.n_atoms != molecules.n_atoms:
        raise InputError(
            f"{reader.name} has {counted(reader.n_atoms, 'atom')} and the topology {molecules.name} has "
            f"{molecules.n_atoms:,}. Give --top a file with exactly the atoms that were saved: if the trajectory "
            "leaves out the solvent, so must the topology."
        )
    if reader.is_cut:
        warn(
            f"The last frame of {reader.name} is incomplete, as when a simulation is running or was killed. "
            f"Using the {counted(reader.n_frames, 'complete frame')}."
        )
