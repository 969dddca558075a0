"""Sketch-map."""

from dataclasses import dataclass

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.distances.landmarks import Landmarks
from mdmanifold.distances.rows import Rows
from mdmanifold.distances.stress import Stress
from mdmanifold.embedding.stress.optimiser import polish
from mdmanifold.embedding.stress.stress_map import StressMap
from mdmanifold.errors import InputError
from mdmanifold.kernels.distances import stress


@dataclass(eq=False, repr=False, kw_only=True)
class SketchMap(StressMap):
    """A map that keeps near frames near and far frames far, and ignores the exact value of either distance.

    It minimises the mean of w_i w_j (s_high(D) - s_low(L))^2 over pairs, D being the true distance and L that on the
    map, with the sigmoid s(r) = 1 - (1 + (2^(a/b) - 1)(r / sigma)^a)^(-b/a).

    Parameters
    ----------
    n_components : dimensions of the map.
    sigma : the distance that divides near from far. By default, a third of all distances are shorter.
    a_high, b_high : how steeply s_high rises below and above sigma. By default, as steeply as the number of pairs
        grows with distance below sigma, within 2 to 8.
    a_low, b_low : the same for s_low. By default a_low is `n_components`, and b_low is b_high.
    metric : "euclidean", "rmsd" or "precomputed".
    periods : of Euclidean features: one for all, or one each with 0 where not periodic.
    n_landmarks : "auto" (all of up to 2,048 samples, else that many), a number, or "all".

    Attributes
    ----------
    embedding_ : (samples, n_components) coordinates of the fitted samples.
    stress_ : among the weighted landmarks.
    sigmoid_ : the five parameters as used, by name.
    """

    sigma: float | None = None
    a_high: float | None = None
    b_high: float | None = None
    a_low: float | None = None
    b_low: float | None = None

    def check_settings(self) -> None:
        super().check_settings()
        for name in "sigma", "a_high", "b_high", "a_low", "b_low":
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise InputError(f"Sketch-map's {name} must be a positive number, not {value!r}.")

    def _form(self) -> stress.Form:
        return stress.SKETCH, self.floor_, self.sigmoid_["sigma"], self.sigmoid_["a_low"], self.sigmoid_["b_low"]

    def _to_targets(self, block: Block) -> np.ndarray:
        block.to_sigmoid(self.sigmoid_["sigma"], self.sigmoid_["a_high"], self.sigmoid_["b_high"])
        return np.ones(len(block))

    def _choose_sigmoid(self, distances: np.ndarray, counts: np.ndarray) -> dict[str, float]:
        some = slice(None, None, 1 + len(counts) // 256)
        pairs, weights = distances[some], np.outer(counts[some], counts)
        levels = [0.05, 1 / 3]
        near, sigma = np.quantile(pairs[pairs > 0], levels, weights=weights[pairs > 0], method="inverted_cdf")
        dimension = np.clip(np.log(levels[1] / levels[0]) / max(np.log(sigma / near), 1e-3), 2, 8)
        b_high = self.b_high or dimension
        chosen = {"sigma": sigma, "a_high": dimension, "b_high": b_high, "a_low": self.n_components, "b_low": b_high}
        return {name: float(getattr(self, name) or value) for name, value in chosen.items()}

    def _fit_landmarks(self, landmarks: Landmarks, distances: Block, rows: Rows) -> None:
        weights = landmarks.shares
        self.sigmoid_ = self._choose_sigmoid(distances.values, landmarks.counts)
        # The sigmoids are flat at long range, so no force would mend a poor start. Sammon's map is a good one.
        _, start, _ = self._sammon_map(distances, weights)
        distances.map(self._to_targets)
        curvature = np.full(len(weights), 0.2 / self.sigmoid_["sigma"] ** 2)
        value, coordinates = polish(Stress(distances, weights, self._form()), start, curvature)
        self._orient(coordinates, weights)
        self.stress_ = float(2 * value / (weights.sum() ** 2 - weights @ weights))
