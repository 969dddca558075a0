"""Quantities that have a value for each row, by name: for colouring, explaining and defining states."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mdmanifold.frames.source import Frames
from mdmanifold.parallel import spans

if TYPE_CHECKING:
    pass


@dataclass(frozen=True)
class Feature:
    """A quantity with a value for each of some rows."""

    name: str
    values: np.ndarray
    unit: str = ""
    cyclic: bool = False
    categories: Sequence[str] = ()
    """Where there are any, the values are indices into them."""


@dataclass(frozen=True)
class FeatureSet:
    """Features of one kind, which can be read for any rows."""

    frames: Frames
    kind: str = "columns"
    unit: str = ""
    scale: float = 1.0
    """From the values as read to `unit`."""
    least_range: float = 0.0
    """Changes far smaller than this mean nothing."""

    @property
    def periods(self) -> np.ndarray:
        periods = self.frames.space.periods
        return np.zeros(len(self.frames.space.names)) if periods is None else np.asarray(periods, dtype=float)

    def find(self, name: str) -> list[int]:
        """The columns called `name`, in any letter case, or else those whose name starts with that word."""
        names, wanted = [known.casefold() for known in self.frames.space.names], name.casefold()
        exact = [index for index, known in enumerate(names) if known == wanted]
        return exact or [index for index, known in enumerate(names) if known.startswith(wanted + " ")]

    def column(self, index: int, rows: np.ndarray) -> Feature:
        parts = spans(len(rows), max(4_000_000 // len(self.periods), 1))
        values = np.concatenate([self.frames.take(rows[part])[:, index].copy() for part in parts])
        return Feature(self.frames.space.names[index], values * self.scale, self.unit, bool(self.periods[index]))
