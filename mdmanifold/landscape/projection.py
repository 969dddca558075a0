"""An ensemble seen along one or two coordinates, which is what a surface is made from."""

from dataclasses import dataclass

import numpy as np

from mdmanifold.weights.ensemble import Ensemble


@dataclass(frozen=True)
class Coordinate:
    name: str
    unit: str = ""
    domain: tuple[float, float] | None = None
    """For a periodic coordinate, the two ends that are one point."""

    @classmethod
    def spanning(cls, name: str, values: np.ndarray, period: float) -> "Coordinate":
        """For a column of a table. Angles run from -period / 2, unless their values show that they run from 0."""
        if not period:
            return cls(name)
        low = 0.0 if values.min() >= 0 and values.max() > 0.501 * period else -period / 2
        return cls(name, domain=(low, low + period))

    @property
    def period(self) -> float:
        """0 where the coordinate is not periodic."""
        return self.domain[1] - self.domain[0] if self.domain else 0.0


@dataclass(frozen=True, kw_only=True)
class Projection(Ensemble):
    points: np.ndarray
    """(rows, 1) or (rows, 2), finite."""
    coordinates: tuple[Coordinate, ...]
