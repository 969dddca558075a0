"""Plain data: coordinates with their origin, weights and settings. The input of every analysis, writer and view."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath
from typing import Any, ClassVar, TypeAlias

import numpy as np

Tree: TypeAlias = dict[str, Any]
"""Nested dictionaries whose leaves are numeric arrays or JSON values. Any tree can be stored in the HDF5 file."""


@dataclass(frozen=True)
class Origin:
    """Where each row came from. Each file's rows are consecutive, and so are each run's.

    Inputs are numbered as the user gave them. Restart parts are put in order, so `trajectory` need not rise; walkers
    that share a file are taken one by one, so `frame` need not either.
    """

    files: tuple[str, ...]
    """Per input: its absolute path, or a description in angle brackets for an object in memory."""
    labels: tuple[str, ...]
    """Per input: the system it belongs to; empty where none was named."""
    runs: tuple[int, ...]
    """Per input: a number that restart parts share."""
    lengths: tuple[int, ...]
    """Per input: the frames it holds, before any are skipped."""
    trajectory: np.ndarray
    """Per row: index into `files`."""
    frame: np.ndarray
    """Per row: the frame's index within its file, before skip and stride."""
    time: np.ndarray
    """Per row: time in ps; NaN where the input has no real time."""

    run_starts: np.ndarray
    """Per run: its first row. A file may hold several runs, and a run may go on through several files."""
    dt_given: bool = False
    """Whether --dt set the times. It is not stored: only the pairing of frames with a bias asks."""

    def input_spans(self) -> dict[int, slice]:
        """The rows of each input that has any, by its index into `files`, in the order of the rows."""
        edges = [*np.flatnonzero(np.diff(self.trajectory, prepend=-1)).tolist(), len(self.trajectory)]
        return {int(self.trajectory[start]): slice(start, stop) for start, stop in pairwise(edges)}

    def run_spans(self) -> list[slice]:
        """The rows of each run, within which one row follows another in time."""
        return [slice(*ends) for ends in pairwise([*self.run_starts.tolist(), len(self.frame)])]

    def run_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.run_starts, rows, "right") - 1

    def systems(self) -> dict[str, list[slice]]:
        """The runs of each system, in order of first appearance. Without labels there is one, named ""."""
        systems: dict[str, list[slice]] = {}
        for run in self.run_spans():
            systems.setdefault(self.labels[self.trajectory[run.start]] if self.labels else "", []).append(run)
        return systems

    @cached_property
    def short_names(self) -> list[str]:
        """Per input: its name with just enough of its path to tell it from the others."""
        parts = [PurePath(file).parts for file in self.files]
        for depth in range(1, max(map(len, parts)) + 1):
            names = ["/".join(each[-depth:]) for each in parts]
            if len(set(names)) == len(self.files):
                return names
        return [f"{each[-1]} (input {number})" for number, each in enumerate(parts, 1)]


class Recipe(ABC):
    """How to measure new frames as a map's were, without its files. `frames/recipes.py` has the kinds."""

    has_atoms: ClassVar[bool] = False
    has_features: ClassVar[bool] = True

    @abstractmethod
    def describe(self) -> str:
        """Completes "Frames were described by"."""

    @abstractmethod
    def to_tree(self) -> Tree: ...


@dataclass(frozen=True)
class Source:
    """How to read a map's frames again, and to know that they have not changed."""

    topologies: tuple[str, ...] = ()
    """Per trajectory."""
    signatures: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """Per trajectory: equal for those that list the same atoms."""
    fingerprints: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))
    """Per trajectory: a size and a checksum."""
    checksum: int = 0
    """Of the numbers taken from tables."""


@dataclass(frozen=True)
class Model:
    """A fitted method."""

    method: str
    distance_unit: str
    fitted: Tree
    """Its parameters and state, which only `embedding/` reads."""


@dataclass(frozen=True)
class Weights:
    """How much each row counts."""

    log_weight: np.ndarray
    """Per row, with a mean weight of 1; -inf for no weight."""
    method: str = "by the weights supplied"
    """Completes "Frames were weighted", with references as `words.cited` marks them."""
    fitted: Tree = field(default_factory=dict)
    """What else their source keeps, which only `weights/` reads."""


@dataclass(frozen=True)
class Contacts:
    """The residues near a ligand in each row. Those of row i are `residues[starts[i] : starts[i + 1]]`."""

    starts: np.ndarray
    residues: np.ndarray
    """Indices into `names`."""
    distances: np.ndarray
    """Beside each: the least distance between heavy atoms, as a number of `STEP`s, rounded up."""
    names: list[str]

    STEP: ClassVar[float] = 0.005
    """In nm, as are the next two."""
    TOUCHING: ClassVar[float] = 0.4
    REACH: ClassVar[float] = 1.0
    """Residues farther away are not listed, and frames without any are all alike."""


@dataclass(frozen=True)
class Record:
    """A finished map."""

    cv: np.ndarray
    """(rows, components) coordinates."""
    origin: Origin
    source: Source
    recipe: Recipe
    model: Model
    weights: Weights | None = None
    """For biased runs."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Every option of the job by name, as JSON values."""
    cv_unit: str = ""
    """Unit of the coordinates; empty where they have none."""
    quality: Tree = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    """What was done to the input, a sentence each: atoms taken, frames repaired or dropped, weights."""
    warnings: tuple[str, ...] = ()
    """Those given while the map was made. They are shown with every result."""
    suspected_bias: str = ""
    """Why frames without weights look biased, and so give no free energy. Empty if they do not."""
    space: np.ndarray | None = None
    """(rows, few) coordinates that are linear in the features, in which states are found. Format 1 has none."""
    slow: np.ndarray | None = None
    """Of a kinetic map: (rows, few) slow coordinates, slowest first."""
    layout: np.ndarray | None = None
    """Of a kinetic map: (rows, 2) Sammon map of the slow space."""
    contacts: Contacts | None = None
    """Of a ligand's map."""

    @property
    def cv_names(self) -> list[str]:
        return [f"cv{number}" for number in range(1, self.cv.shape[1] + 1)]

    def coordinates(self) -> dict[str, np.ndarray]:
        """Every coordinate of the map by its name."""
        arrays = {"cv": self.cv, "slow": self.slow, "map": self.layout}
        present = {prefix: values.T for prefix, values in arrays.items() if values is not None}
        return {f"{prefix}{n}": column for prefix, values in present.items() for n, column in enumerate(values, 1)}

    @property
    def log_weight(self) -> np.ndarray | None:
        return None if self.weights is None else self.weights.log_weight

    @property
    def is_projected(self) -> bool:
        """Whether these frames were only placed on a map that others made."""
        return bool(self.settings.get("projected"))


@dataclass(frozen=True)
class MatrixRecord:
    """The numbers that a map would be made from."""

    values: np.ndarray
    """(frames, frames) RMSDs, or (frames, features)."""
    unit: str
    columns: tuple[str, ...]
    """The features' names; empty for RMSDs."""
    origin: Origin
    settings: dict[str, Any]
    notes: tuple[str, ...]
