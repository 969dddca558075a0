"""Quantities that have a value for each row, by name: for colouring, explaining and defining states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mdmanifold.frames.source import Frames
from mdmanifold.parallel import ordered_map, spans


@dataclass(frozen=True)
class Feature:
    """A quantity with a value for each of some rows."""

    name: str
    values: np.ndarray
    unit: str = ""
    period: float = 0.0
    """In its unit; 0 where it is not periodic."""
    categories: Sequence[str] = ()
    """Where there are any, the values are indices into them."""

    @property
    def cyclic(self) -> bool:
        return self.period > 0


@dataclass(frozen=True)
class FeatureSet:
    """Features of one kind, which can be read for any rows."""

    kind: str
    names: Sequence[str]
    read: Callable[[np.ndarray], np.ndarray]
    """From rows to (rows, features) values."""
    units: Sequence[str]
    periods: np.ndarray
    contact_distance: float = 0.0
    """Of contacts, which are 1 / (1 + (r / contact_distance)^6)."""

    @classmethod
    def of(cls, frames: Frames, kind: str = "columns", unit: str = "", contact_distance: float = 0.0) -> "FeatureSet":
        """Frames give torsions in radians, which become degrees if `unit` says so."""
        names, scale = frames.space.names, 180 / np.pi if unit == "degrees" else 1
        periods = np.zeros(len(names)) if frames.space.periods is None else np.asarray(frames.space.periods, float)
        read = frames.take if scale == 1 else lambda rows: frames.take(rows) * scale
        return cls(kind, names, read, [unit] * len(names), periods * scale, contact_distance)

    @classmethod
    def held(cls, kind: str, features: Sequence[Feature]) -> "FeatureSet":
        """Of features that have a value for every row."""
        names, units, periods = zip(*((each.name, each.unit, each.period) for each in features), strict=True)
        return cls(
            kind, names, lambda rows: np.column_stack([f.values[rows] for f in features]), units, np.array(periods)
        )

    @property
    def least_range(self) -> float:
        """Changes far smaller than this mean nothing."""
        return float(self.contact_distance > 0)

    def find(self, name: str) -> list[int]:
        """The columns called `name`, in any letter case, or else those whose name starts with that word."""
        names, wanted = [known.casefold() for known in self.names], " ".join(name.casefold().split())
        exact = [index for index, known in enumerate(names) if known in (wanted, name.casefold())]
        if len(exact) > 1 and name in self.names:
            return [self.names.index(name)]
        return exact or [index for index, known in enumerate(names) if known.startswith(wanted + " ")]

    def columns(self, indices: list[int], rows: np.ndarray) -> list[Feature]:
        parts = spans(len(rows), min(1 + 1_000_000 // len(self.names), 1 << 14))
        found = ordered_map(lambda part: self.read(rows[part])[:, indices], parts)
        values = np.concatenate([np.empty((0, len(indices))), *found])
        return [
            Feature(self.names[index], own, self.units[index], float(self.periods[index]))
            for index, own in zip(indices, values.T, strict=True)
        ]

    def distances(self, contacts: np.ndarray) -> np.ndarray:
        """In nm, from values of contacts."""
        return self.contact_distance * (1 / contacts.clip(1e-30, 1) - 1) ** (1 / 6)
