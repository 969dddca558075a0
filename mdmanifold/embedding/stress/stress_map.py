"""What Sammon maps and sketch-maps share: the search for the best minimum, orientation and placement."""

from abc import abstractmethod

import numpy as np

from mdmanifold.distances.metrics import nearest
from mdmanifold.embedding.estimator import fixed_signs
from mdmanifold.embedding.landmark_embedding import BlockPlacer, LandmarkEmbedding
from mdmanifold.embedding.stress.optimiser import StressProblem, anneal
from mdmanifold.kernels import stress
from mdmanifold.kernels.simd import in_lanes

_STARTS = 4  # nearest landmarks from which to try placing a frame


class StressMap(LandmarkEmbedding):
    @abstractmethod
    def _form(self) -> stress.Form: ...

    @abstractmethod
    def _to_targets(self, block: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Turn distances, in place, into what the map reproduces. Return each row's share of the stress's divisor."""

    def _sammon_map(self, distances: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The least Sammon stress found, its (components, points) map, and each point's stiffness under that stress."""
        n, rng = len(distances), self._rng()
        self.floor_ = 1e-3 * float(np.median(self.spacing_))
        problem = StressProblem(distances, weights, (stress.SAMMON, self.floor_, 1.0, 1.0, 1.0))
        some = np.unique(rng.choice(n, 128, p=weights / weights.sum()))
        stiffness = weights.sum() * (1 / np.maximum(distances[some, :n], self.spacing_)).mean(axis=0)
        return *problem.polish(anneal(problem, self.n_components, rng), stiffness), stiffness

    def _settle(self, coordinates: np.ndarray, weights: np.ndarray) -> None:
        """Keep the map, centred and turned to its principal axes, on which strays have no say."""
        weights = np.where(self.stray_, 0, weights)
        centred = coordinates.T - np.average(coordinates.T, axis=0, weights=weights)
        turned = centred @ np.linalg.eigh((centred.T * weights) @ centred)[1][:, ::-1]
        self.coordinates_ = turned * fixed_signs(turned, weights)

    def _block_placer(self) -> BlockPlacer:
        weights, coordinates = in_lanes(self.landmark_weights_), in_lanes(self.coordinates_.T)
        n_starts, axes = min(_STARTS, len(self.coordinates_)), tuple(range(self.n_components))

        def place_block(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            starts, gaps = nearest(block, n_starts)
            divisor = self._to_targets(block, weights)
            out, stresses = np.empty((len(block), self.n_components)), np.empty(len(block))
            stress.place(block, weights, coordinates, axes, self._form(), starts, gaps[:, 0].copy(), out, stresses)
            return out, np.sqrt(np.maximum(stresses, 0) / divisor)

        return place_block
