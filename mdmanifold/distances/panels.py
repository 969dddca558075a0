"""Features as the kernels hold them, a few frames side by side. Arguments and results are plain arrays."""

from typing import Self

import numpy as np

from mdmanifold.kernels.distances import features
from mdmanifold.kernels.simd import LANES, aligned_empty, as_panels


class Panels:
    """(frames, features) in float32."""

    def __init__(self, lanes: np.ndarray, count: int) -> None:
        self.lanes, self.count = lanes, count

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        return cls(as_panels(values), len(values))

    @classmethod
    def of_internal_coordinates(cls, frames: np.ndarray, pairs: np.ndarray, quadruples: np.ndarray) -> Self:
        """Of (frames, atoms, 3): log distances of `pairs`, then cosines and sines of the torsions `quadruples`."""
        frames = frames.reshape(len(frames), -1, 3)
        if frames.dtype != np.float32:  # centre before rounding: the molecule may be far from the origin
            frames = frames - frames[:, :1]
        flat = np.require(frames.reshape(len(frames), -1), np.float32, ["C", "W"])
        lanes = aligned_empty(-(-len(frames) // LANES), len(pairs) + 2 * len(quadruples), LANES)
        features.internal_coordinates(flat, pairs, quadruples, aligned_empty(flat.shape[1], LANES), lanes)
        return cls(lanes, len(frames))

    @property
    def values(self) -> np.ndarray:
        return self.lanes.transpose(0, 2, 1).reshape(len(self.lanes) * LANES, self.lanes.shape[1])[: self.count]

    def project(self, centre: np.ndarray, scale: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In place: x = (values - centre) * scale. Returns x @ axes.T and each x's length, for float32 arguments.

        Unlike BLAS, it gives a frame the same rounding wherever it stands.
        """
        count = len(axes)
        if spare := -count % features.AXES_TOGETHER:
            axes = np.concatenate([axes, np.zeros((spare, axes.shape[1]), np.float32)])
        out = aligned_empty(len(self.lanes), len(axes) + 1, LANES)
        features.project(self.lanes, centre, scale, axes, out)
        values = Panels(out, self.count).values
        return values[:, :count], np.sqrt(values[:, -1])
