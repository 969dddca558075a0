"""Sammon's map, and its two Bregman forms."""

from dataclasses import dataclass

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.distances.landmarks import Landmarks
from mdmanifold.distances.rows import Rows
from mdmanifold.distances.stress import Stress
from mdmanifold.embedding.stress.optimiser import polish
from mdmanifold.embedding.stress.stress_map import StressMap
from mdmanifold.errors import InputError
from mdmanifold.kernels.distances.stress import LEFT_BREGMAN, RIGHT_BREGMAN, SAMMON, Form

_KINDS = {"sammon": SAMMON, "left-bregman": LEFT_BREGMAN, "right-bregman": RIGHT_BREGMAN}


@dataclass(eq=False, repr=False, kw_only=True)
class Sammon(StressMap):
    """A map whose distances L match the true distances D, the short ones most closely.

    It minimises sum w_i w_j e / sum w_i w_j D over pairs, where e is, by `stress`:

    - "sammon": (D - L)^2 / D
    - "left-bregman": 2 (L ln(L / D) - L + D), which punishes tearing neighbours apart less
    - "right-bregman": 2 (D ln(D / L) - D + L), which punishes laying distant frames together more

    Parameters
    ----------
    n_components : dimensions of the map, whose unit is that of the distances.
    metric : "euclidean", "rmsd" or "precomputed".
    periods : of Euclidean features: one for all, or one each with 0 where not periodic.
    n_landmarks : "auto" (all of up to 2,048 samples, else that many), a number, or "all".

    Attributes
    ----------
    embedding_ : (samples, n_components) coordinates of the fitted samples.
    stress_ : among the weighted landmarks.

    >>> import mdmanifold as mm
    >>> mm.Sammon().fit([[0, 0], [3, 0], [0, 4]]).stress_ < 1e-6
    True
    """

    stress: str = "sammon"

    def check_settings(self) -> None:
        super().check_settings()
        if self.stress not in _KINDS:
            raise InputError(f"stress must be one of {', '.join(_KINDS)}, not {self.stress!r}.")

    def _form(self) -> Form:
        return _KINDS[self.stress], self.floor_, 1.0, 1.0, 1.0

    def _to_targets(self, block: Block) -> np.ndarray:
        return block.times(self.landmark_weights_[None])[:, 0]

    def _fit_landmarks(self, landmarks: Landmarks, distances: Block, rows: Rows) -> None:
        weights = landmarks.shares
        value, coordinates, curvature = self._sammon_map(distances, weights)
        if self.stress != "sammon":
            value, coordinates = polish(Stress(distances, weights, self._form()), coordinates, curvature)
        self._orient(coordinates, weights)
        divisor = weights @ distances.map(self._to_targets) / 2
        self.stress_ = max(float(value / divisor), 0.0)
