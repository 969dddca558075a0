"""What Sammon maps and sketch-maps share: the search for the best minimum, orientation and placement."""

from abc import abstractmethod

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.distances.stress import Stress
from mdmanifold.embedding.estimator import fixed_signs
from mdmanifold.embedding.landmark_embedding import BlockPlacer, LandmarkEmbedding
from mdmanifold.embedding.stress.optimiser import anneal, polish
from mdmanifold.kernels.distances import stress

_STARTS = 4  # nearest landmarks from which to try placing a frame


class StressMap(LandmarkEmbedding):
    @abstractmethod
    def _form(self) -> stress.Form: ...

    @abstractmethod
    def _to_targets(self, block: Block) -> np.ndarray:
        """Turn distances, in place, into what the map reproduces. Return each row's share of the stress's divisor."""

    def _sammon_map(self, distances: Block, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The least Sammon stress found, its (components, points) map, and each point's curvature under that stress."""
        n, rng = len(distances), self._rng()
        self.floor_ = 1e-3 * float(np.median(self.spacing_))
        problem = Stress(distances, weights, (stress.SAMMON, self.floor_, 1.0, 1.0, 1.0))
        some = np.unique(rng.choice(n, 128, p=weights / weights.sum()))
        curvature = weights.sum() * (1 / np.maximum(distances.values[some], self.spacing_)).mean(axis=0)
        return *polish(problem, anneal(problem, self.n_components, rng), curvature), curvature

    def _orient(self, coordinates: np.ndarray, weights: np.ndarray) -> None:
        """Keep the map, centred and turned to its principal axes, on which outliers have no say."""
        weights = np.where(self.outlier_, 0, weights)
        centred = coordinates.T - np.average(coordinates.T, axis=0, weights=weights)
        turned = centred @ np.linalg.eigh((centred.T * weights) @ centred)[1][:, ::-1]
        self.coordinates_ = turned * fixed_signs(turned, weights)

    def _block_placer(self) -> BlockPlacer:
        def place_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
            starts = block.nearest(min(_STARTS, len(self.coordinates_)))
            divisor = self._to_targets(block)
            cv, stresses = Stress(block, self.landmark_weights_, self._form()).place(self.coordinates_.T, *starts)
            return cv, np.sqrt(np.maximum(stresses, 0) / divisor)

        return place_block
