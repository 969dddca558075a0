"""Rows as centred features of comparable size, and linear combinations of those."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.panels import Panels
from mdmanifold.embedding import outliers
from mdmanifold.embedding.linear.moments import on_circles
from mdmanifold.embedding.space.columns import ROUNDING, dithered, widths
from mdmanifold.embedding.space.internal import choose_internal_coordinates
from mdmanifold.errors import InputError
from mdmanifold.parallel import spans
from mdmanifold.record import Tree
from mdmanifold.sampling import even_steps
from mdmanifold.words import counted

_NUMBERS_PER_BATCH = 200_000  # that stay in cache from one kernel to the next
_ROUNDING_OF_FRAMES = 1e-6  # which are float32


@dataclass(frozen=True)
class Features:
    """(raw - centre) * scale, with a total variance of 1.

    Raw features of frames are the logarithms of the distances of `pairs`, which tell a contact from a near miss, then
    the cosines and the sines of the torsions `quadruples`. Those of other rows are their columns, each angle as a point
    on a circle.
    """

    pairs: np.ndarray
    quadruples: np.ndarray
    periods: np.ndarray
    """Per column, 0 where not periodic. Empty for frames."""
    centre: np.ndarray
    scale: np.ndarray
    steps: np.ndarray
    """Per column of a table: the even step in which it moves, or 0."""

    @classmethod
    def fit(cls, sample: np.ndarray, metric: Metric, standardize: bool) -> "Features":
        """With `standardize`, the unit of a column does not matter. Outliers have no say."""
        features = cls._fit(sample, metric, standardize)
        far = features.outliers(features.lengths(sample))
        return cls._fit(sample[~far], metric, standardize) if far.any() else features

    @classmethod
    def _fit(cls, sample: np.ndarray, metric: Metric, standardize: bool) -> "Features":
        none = np.empty(0)
        if metric.name == "rmsd":
            features = cls(*choose_internal_coordinates(sample.reshape(len(sample), -1, 3)), none, none, none, none)
            raw = Panels.of_internal_coordinates(sample, features.pairs, features.quadruples).values
            least = _ROUNDING_OF_FRAMES
        else:
            periods = np.zeros(sample.shape[1]) + (0 if metric.periods is None else metric.periods)
            steps = even_steps(sample) if standardize else none
            features = cls(np.empty((0, 2), np.intp), np.empty((0, 4), np.intp), periods, none, none, steps)
            raw = on_circles(sample, periods)
            least = ROUNDING * abs(raw).max(axis=0)
        centre, deviations = raw.mean(axis=0, dtype=float), raw.std(axis=0, dtype=float)
        if not (varying := deviations > least).any():
            raise InputError(
                "All frames that carry weight are identical, so there is nothing to map. "
                "Check the selection (one atom has no shape) and the range of frames."
            )
        scale = np.ones(len(centre))
        if standardize and metric.name != "rmsd":  # a column that is constant here may still mark a rare state
            scale /= np.where(varying, widths(raw, deviations, features.periods), np.maximum(abs(centre), 1))
        features = replace(features, centre=centre, scale=scale)
        for block in features.blocks:
            total = np.linalg.norm(scale[block] * deviations[block]) * len(features.blocks) ** 0.5
            scale[block] *= 1 / total if varying[block].any() else 0
        return features

    def describe(self) -> str:
        """Empty for columns, which have names of their own."""
        if len(self.periods):
            return ""
        torsions = f" and {counted(len(self.quadruples), 'torsion')}" * bool(len(self.quadruples))
        atoms = len(np.union1d(self.pairs, self.quadruples))
        return f"{counted(len(self.pairs), 'distance')}{torsions} among {atoms:,} atoms"

    @property
    def blocks(self) -> list[slice]:
        """Features of one kind. Each kind has the same total variance, however many there are of it."""
        edges = sorted({0, len(self.pairs), len(self.centre)})
        return list(map(slice, edges, edges[1:]))

    def __call__(self, data: np.ndarray) -> np.ndarray:
        """(rows, features) float32."""
        return np.concatenate([panels.values for panels, _, _ in self._batches(data, self._no_axes)])

    def lengths(self, data: np.ndarray) -> np.ndarray:
        return self.project(data, self._no_axes)[1]

    @staticmethod
    def outliers(lengths: np.ndarray) -> np.ndarray:
        far = outliers.are_far(lengths, 10)
        return far & outliers.are_few(far.sum(), len(far) / 50)

    def project(self, data: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """features @ axes.T for float32 `axes`, and the length of each row of features."""
        coordinates, lengths = zip(*(batch[1:] for batch in self._batches(data, axes)), strict=True)
        return np.concatenate(coordinates), np.concatenate(lengths)

    @property
    def _no_axes(self) -> np.ndarray:
        return np.empty((0, len(self.centre)), np.float32)

    def _batches(self, data: np.ndarray, axes: np.ndarray) -> Iterator[tuple[Panels, np.ndarray, np.ndarray]]:
        of_frames = not len(self.periods)
        centre, scale = (self.centre, self.scale) if of_frames else (0 * self.centre, 0 * self.scale + 1)
        centre, scale = centre.astype(np.float32), scale.astype(np.float32)
        for span in spans(len(data), 16 * (1 + _NUMBERS_PER_BATCH // (16 * len(centre)))):
            if of_frames:
                panels = Panels.of_internal_coordinates(data[span], self.pairs, self.quadruples)
            else:  # float32 may hold a column's values only once they are centred and scaled
                panels = Panels.of(((on_circles(data[span], self.periods) - self.centre) * self.scale).clip(-1e9, 1e9))
            yield panels, *panels.project(centre, scale, axes)


@dataclass(frozen=True)
class LinearCoordinates:
    """features @ axes.T"""

    features: Features
    axes: np.ndarray

    def __call__(self, data: np.ndarray) -> np.ndarray:
        """(rows, axes) float32."""
        return self.with_lengths(data)[0]

    def dithered(self, data: np.ndarray, first_row: int) -> np.ndarray:
        """The same, with each value of a column that moves in steps spread over its step."""
        return self(dithered(data, self.features.steps, first_row))

    def with_lengths(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.features.project(data, self._rounded)

    @cached_property
    def _rounded(self) -> np.ndarray:
        return np.ascontiguousarray(self.axes, np.float32)

    def to_tree(self) -> Tree:
        return dict(vars(self.features)) | {"axes": self.axes}

    @classmethod
    def from_tree(cls, tree: Tree) -> "LinearCoordinates":
        return cls(Features(**{name: value for name, value in tree.items() if name != "axes"}), tree["axes"])
