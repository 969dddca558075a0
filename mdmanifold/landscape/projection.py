"""The input of every free-energy analysis: frames on one or two coordinates, with their weights, runs and systems."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.record import Origin, Record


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


@dataclass(frozen=True)
class Ensemble:
    points: np.ndarray
    """(rows, 1) or (rows, 2), finite."""
    coordinates: tuple[Coordinate, ...]
    origin: Origin
    log_weight: np.ndarray | None = None
    misfit: np.ndarray | None = None
    """Per row: how badly the map represents the frame."""
    landmarks: int = 0
    """How many frames the map was fitted to, if it was bent to fit single frames."""

    @classmethod
    def of_record(cls, record: Record, columns: str | None = None) -> "Ensemble":
        """The coordinates named in `columns` ("cv1,cv3" or "1,3"); by default the first two."""
        names = record.cv_names
        wanted = names[:2] if columns is None else [word.strip() for word in str(columns).split(",")]
        wanted = [f"cv{word}" if word.isdigit() else word for word in wanted]
        if len(wanted) > 2 or len(set(wanted)) < len(wanted) or not set(wanted) <= set(names):
            raise InputError(
                f"--columns is {columns!r}, but a surface takes one or two different coordinates of the map, "
                f"which has {', '.join(names)}. Name them as in --columns {','.join(names[:2])}."
            )
        picked = [names.index(name) for name in wanted]
        points = record.cv if picked == list(range(len(names))) else record.cv[:, picked]
        coordinates = tuple(Coordinate(name, record.cv_unit) for name in wanted)
        misfit, landmarks = record.quality.get("misfit"), len(record.model.get("state", {}).get("landmark_index", ()))
        return cls(points, coordinates, record.origin, record.log_weight, misfit, landmarks)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def runs(self) -> list[slice]:
        return self.origin.run_spans()

    @cached_property
    def systems(self) -> dict[str, list[slice]]:
        return self.origin.systems()

    @cached_property
    def weights(self) -> np.ndarray:
        """Per row, summing to 1. Every system has the same total, however long it ran."""
        weights = np.ones(len(self))
        for name, runs in self.systems.items():
            if self.log_weight is not None:
                largest = max(self.log_weight[run].max() for run in runs)
                if largest == -np.inf:
                    raise InputError(f"Every frame of {name or 'this map'} has a weight of 0. Check the weights.")
                for run in runs:
                    weights[run] = np.exp(self.log_weight[run] - largest)
            total = sum(weights[run].sum() for run in runs) * len(self.systems)
            for run in runs:
                weights[run] /= total
        return weights

    @cached_property
    def effective_size(self) -> float:
        """The number of equally weighted frames that would hold as much information (Kish)."""
        return 1 / float(self.weights @ self.weights)
