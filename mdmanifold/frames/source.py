"""What the rest of the package sees of any input: rows that can be read again, a span at a time, from any process."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mdmanifold.frames.runs.timeline import ChosenFrames
from mdmanifold.record import Origin, Recipe, Source


@dataclass(frozen=True)
class Space:
    """What a row holds, and so how two rows are compared."""

    metric: Literal["rmsd", "euclidean", "precomputed"]
    shape: tuple[int, ...]
    """Of one row: (atoms, 3) for RMSD, else (columns,)."""
    names: tuple[str, ...] = ()
    """Per feature column."""
    periods: np.ndarray | None = None
    """Per feature column: its period, or 0. None where no column is periodic."""
    unit: str = ""
    """Of a distance between rows."""


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows."""

    data: np.ndarray
    """(rows, *space.shape), finite and C-contiguous: float32 from trajectories, float64 from tables."""
    repaired: int = 0
    """How many of the rows were broken across the periodic box."""


class Frames(ABC):
    """The rows of a job. Picklable, safe to read from several threads, and a row never depends on its chunk."""

    rows: ChosenFrames
    space: Space
    notes: tuple[str, ...]
    source: Source
    recipe: Recipe

    def __len__(self) -> int:
        return len(self.rows)

    @abstractmethod
    def read(self, rows: slice) -> Chunk:
        """Memory is that of the rows returned, however many atoms the files hold."""

    @abstractmethod
    def take(self, rows: np.ndarray) -> np.ndarray:
        """The data of scattered rows, in the order given."""

    def origin(self) -> Origin:
        return self.rows.origin()
