"""RMSD in which each atom counts by its mass, in the fit and in the mean."""

from dataclasses import dataclass

import numpy as np

from mdmanifold.distances.metrics import Metric, Targets


@dataclass(frozen=True, kw_only=True)
class MassWeighted(Metric):
    """sqrt(sum of m |x - y|^2 / sum of m), after the superposition that makes it least."""

    masses: np.ndarray

    def targets(self, rows: np.ndarray, index: np.ndarray) -> Targets:
        return _MassWeightedTargets(rows, self.masses)


class _MassWeightedTargets(Targets):
    def __init__(self, frames: np.ndarray, masses: np.ndarray) -> None:
        self._plain, self._shares = (frames, masses), (masses / masses.sum()).astype(np.float32)[:, None]
        self._targets = Metric("rmsd").targets(self._scaled(frames), np.arange(len(frames)))
        self.count, self.width = self._targets.count, self._targets.width

    def fill(self, rows: np.ndarray, count: int, out: np.ndarray) -> None:
        self._targets.fill(self._scaled(rows), count, out)

    def _scaled(self, frames: np.ndarray) -> np.ndarray:
        """Frames with that plain RMSD. Each atom's opposite keeps their centroid at the centre of mass."""
        centred = frames - (frames * self._shares).sum(axis=1, keepdims=True)
        scaled = centred * np.sqrt(self._shares * len(self._shares))
        return np.concatenate([scaled, -scaled], axis=1)
