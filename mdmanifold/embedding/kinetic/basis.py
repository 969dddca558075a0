"""Smooth functions that cover a space: the steps of a diffusion map's walk from a point to each landmark."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.distances.landmarks import choose_landmarks
from mdmanifold.distances.metrics import Metric, Targets
from mdmanifold.distances.rows import ArrayRows
from mdmanifold.sampling import stratified_sample

NEIGHBOURS = 5
_POINTS_PER_LANDMARK = 16
_EUCLIDEAN = Metric("euclidean")


@dataclass(frozen=True)
class WalkBasis:
    """p_j(x) is proportional to exp(-|x - landmark j|^2 / (s(x) s_j)), where s is the distance to nearby landmarks."""

    landmarks: np.ndarray
    spacing: np.ndarray

    @classmethod
    def covering(cls, points: np.ndarray, count: int, rng: np.random.Generator) -> "WalkBasis":
        chosen = choose_landmarks(ArrayRows(points), _EUCLIDEAN, count, np.ones(len(points)), rng)
        landmarks = np.unique(chosen.data, axis=0)
        among = _EUCLIDEAN.targets(landmarks, np.arange(len(landmarks))).block(landmarks)
        return cls(landmarks, _root_mean_square(among.nearest(min(NEIGHBOURS + 1, len(landmarks)))[1][:, 1:]))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """(points, landmarks) float32."""
        values = self._affinities(points)[0].values
        values[values < 1e-9] = 0  # products of smaller numbers are subnormal, and very slow
        return values / values.sum(axis=1, keepdims=True)

    def combine(self, points: np.ndarray, mixtures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """self(points) @ mixtures, and each point's distance to the nearest landmark."""
        affinities, gaps = self._affinities(points)
        sums = affinities.times(np.vstack([np.ones(len(mixtures)), mixtures.T]))
        return sums[:, 1:] / sums[:, :1], gaps

    def gaps(self, points: np.ndarray) -> np.ndarray:
        return self._targets.assign(points)[1]

    def _affinities(self, points: np.ndarray) -> tuple[Block, np.ndarray]:
        block = self._targets.block(points)
        gaps = block.nearest(min(NEIGHBOURS, len(self.landmarks)))[1]
        return block.to_affinity(1 / _root_mean_square(gaps), 1 / self.spacing, 0.0), gaps[:, 0]

    @cached_property
    def _targets(self) -> Targets:
        return _EUCLIDEAN.targets(self.landmarks, np.arange(len(self.landmarks)))


def landmark_errors(points: np.ndarray, values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Per column of centred `values`: what a basis on other landmarks cannot reproduce of it, in its own deviation."""
    some = stratified_sample(len(points), _POINTS_PER_LANDMARK * count, rng)
    other, target = WalkBasis.covering(points[some], count, rng)(points[some]).astype(float), values[some]
    missed = other @ np.linalg.solve(other.T @ other + 1e-6 * np.eye(other.shape[1]), other.T @ target) - target
    return np.sqrt((missed**2).mean(axis=0) / (values**2).mean(axis=0))


def _root_mean_square(distances: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", distances, distances) / max(distances.shape[1], 1) + np.float32(1e-12))
