"""A plane on which every state has room."""

import numpy as np

from mdmanifold.distances.rows import ArrayRows
from mdmanifold.embedding.kinetic.basis import WalkBasis
from mdmanifold.embedding.stress.sammon import Sammon
from mdmanifold.sampling import stratified_sample

_LANDMARKS, _POINTS = 512, 6000
_WIDTH = 0.7  # of the linear space beside the slow coordinates, which alone would squeeze each state to a speck
_RIDGE = 0.1  # in points


def drawn_in(points: np.ndarray) -> np.ndarray:
    """Far points at the square root of their distance, since a rare state lies very far out in a kinetic distance."""
    return points / np.sqrt(np.sqrt(1 + np.einsum("ij,ij->i", points, points)))[:, None]


def fit_layout(slow: np.ndarray, space: np.ndarray, weights: np.ndarray, basis: WalkBasis, seed: int) -> np.ndarray:
    """The (functions, 2) mixtures of `basis(space)` and `drawn_in(space)` that follow a Sammon map of a sample.

    Placing every frame by its stress would cost more than the rest of the map, and leave a hole around each landmark.
    """
    landmarks = np.flatnonzero(basis.gaps(space) == 0)[:_POINTS]  # so that no rare state is left out
    some = np.union1d(stratified_sample(len(space), _POINTS, np.random.default_rng(seed)), landmarks)
    points = drawn_in(np.hstack([slow[some], _WIDTH * space[some]]))
    target = Sammon(n_landmarks=_LANDMARKS, random_state=seed).embed_rows(ArrayRows(points), weights[some]).cv
    design = np.hstack([basis(space[some]), drawn_in(space[some])], dtype=float)
    return np.linalg.solve(design.T @ design + _RIDGE * np.eye(design.shape[1]), design.T @ target)
