"""A kinetic map's own formula, in the terms in which PLUMED can compute it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from mdmanifold.embedding.kinetic.basis import NEIGHBOURS
from mdmanifold.embedding.kinetic.kinetic_map import KineticMap
from mdmanifold.embedding.space.features import LinearCoordinates
from mdmanifold.frames.features.measure import Measure


@dataclass(frozen=True)
class WalkFormula:
    """cv = sum_j K_j values_j / sum_j K_j + y @ slopes, with y = features @ axes.

    K_j = exp(-|y - landmarks_j|^2 / (s spacing_j)), and s is the RMS distance to the nearest few landmarks.
    """

    measures: list[Measure]
    """They give the features, in this order."""
    n_logarithms: int
    """Of so many first features, the logarithm is taken."""
    axes: np.ndarray
    landmarks: np.ndarray
    spacing: np.ndarray
    values: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, model: KineticMap, measure: Measure) -> "WalkFormula":
        projection = LinearCoordinates.from_tree(model.projection_)
        features, places = projection.features, measure.measured
        axes = projection.axes.T.astype(np.float64) * features.scale[:, None]
        shift, measures = features.centre @ axes, [measure]
        if not len(features.periods):
            periods = np.full(len(features.quadruples), 2 * np.pi)
            measures = [Measure("distances", places, tuples=places[features.pairs])]
            if len(periods):
                measures.append(Measure("torsions", places, tuples=places[features.quadruples], periods=periods))
        elif measure.kind == "torsions":
            axes *= np.tile(measure.periods, 2)[:, None] / (2 * np.pi)
        elif measure.kind == "rmsd":
            axes /= np.sqrt(len(places))
        # The coordinates beyond the slow ones are linear in those and in y.
        n_slow, n_copied = model.n_slow_, min(model.n_slow_, model.n_components)
        mixing = np.hstack(
            [np.eye(n_slow + len(shift), n_copied), np.reshape(model.geometry_, (-1, n_slow + len(shift))).T]
        )
        slopes = mixing[n_slow:]
        values = model.mixtures_ @ mixing[:n_slow] - np.append(np.zeros(n_copied), model.offset_) - shift @ slopes
        spacing = np.asarray(model.spacing_, np.float64)
        return cls(measures, len(features.pairs), axes, model.landmarks_ + shift, spacing, values, slopes)

    @property
    def neighbours(self) -> int:
        return min(NEIGHBOURS, len(self.landmarks))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        distances, others = np.hsplit(features, [self.n_logarithms])
        points = np.hstack([np.log(distances.clip(1e-6)), others]) @ self.axes
        squares = cdist(points, self.landmarks, "sqeuclidean")
        scales = np.sqrt(np.sort(squares, axis=1)[:, : self.neighbours].mean(axis=1, keepdims=True) + 1e-12)
        exponents = squares / scales / self.spacing
        kernels = np.exp(exponents.min(axis=1, keepdims=True) - exponents)
        return kernels @ self.values / kernels.sum(axis=1, keepdims=True) + points @ self.slopes
