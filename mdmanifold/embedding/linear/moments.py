"""Weighted means and covariances that are gathered a piece at a time and merged."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Moments:
    weight: float
    mean: np.ndarray
    scatter: np.ndarray
    """The weighted sum of outer products about the mean."""

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "Moments":
        weight = float(weights.sum())
        first = values[weights.argmax()]
        centred = values - first  # so that a constant has no variance at all
        centred -= (shift := np.ascontiguousarray(weights) @ centred / (weight or 1))
        if (weights != 1).any():
            centred *= np.sqrt(weights)[:, None]
        return cls(weight, first + shift, centred.T @ centred)

    def __add__(self, other: "Moments") -> "Moments":
        """After Chan, Golub and LeVeque: no large sums cancel."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / (weight or 1)
        scatter = self.scatter + other.scatter + np.outer(gap, gap * (self.weight * share))
        return Moments(weight, self.mean + share * gap, scatter)

    @property
    def covariance(self) -> np.ndarray:
        return self.scatter / self.weight


def on_circles(data: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """A float64 copy: the plain columns, then the cosines and the sines of the angles times their circles' radii."""
    values, periodic = data.astype(float), periods > 0
    if not periodic.any():
        return values
    radius = periods[periodic] / (2 * np.pi)
    angles = values[:, periodic] / radius
    return np.hstack([values[:, ~periodic], radius * np.cos(angles), radius * np.sin(angles)])


def principal_axes(covariance: np.ndarray, floor: float = 1e-12) -> tuple[np.ndarray, np.ndarray]:
    """Falling variances and (features, axes) directions, without those below `floor` times the largest."""
    variances, axes = np.linalg.eigh(covariance)
    real = np.flatnonzero(variances > floor * max(variances[-1], 0))[::-1]
    return variances[real], axes[:, real]
