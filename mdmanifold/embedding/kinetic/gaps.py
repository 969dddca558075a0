"""Room for states that are far apart, but exchange faster than motions that lead nowhere."""

import numpy as np

from mdmanifold.embedding.linear.moments import principal_axes
from mdmanifold.embedding.space.columns import widths


def gap_stretch(points: np.ndarray, n_slow: int, components: np.ndarray) -> np.ndarray:
    """A square matrix: `points` @ it leaves room for a gap along any of the principal `components`.

    A fast motion is short in a kinetic distance, so that cells of that space would straddle its gap. A component is
    stretched, if need be, to a deviation of its gap less the greatest gap that the first `n_slow` columns show. So slow
    states come first, and are not shattered by every side chain that flips.
    """
    centred = points - points.mean(axis=0, dtype=float)
    variances, axes = principal_axes(covariance := centred.T @ centred / len(points), 1e-10)
    mixtures = (axes / variances) @ axes.T @ (centred.T @ components)
    found, slow = centred @ mixtures, centred[:, :n_slow]
    shares = slow.std(axis=0) / slow.std(axis=0).max(initial=1e-100)
    wanted = _gaps(found) - (_gaps(slow) * shares).max(initial=0)
    mixtures /= found.std(axis=0) + 1e-100
    motions = covariance @ mixtures
    more = np.maximum(wanted / (np.linalg.norm(motions, axis=0) + 1e-100) - 1, 0)
    return np.eye(len(covariance)) + (mixtures * more) @ motions.T


def _gaps(values: np.ndarray) -> np.ndarray:
    """Per column: 0 for a Gaussian, about 1 for two that are six deviations apart, and 4 at most."""
    deviations = values.std(axis=0)
    return 2 * (deviations / widths(values, deviations, np.zeros(len(deviations))) - 1)
