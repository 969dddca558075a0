"""The columns of a table as a space in which neither their units nor their rounding matter."""

import numpy as np

from mdmanifold.embedding.linear.moments import on_circles
from mdmanifold.sampling import even_steps

_SAMPLE = 20_000
ROUNDING = 1e-12
"""Of a column's size: a smaller deviation is no variation."""


def column_space(points: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """(rows, columns) as float32 coordinates of width 1. An angle gives two, and a constant column zeros.

    `periods` is per column, with 0 where it is not periodic.
    """
    raw = on_circles(dithered(points, even_steps(points)), periods)
    raw -= (centre := raw.mean(axis=0))
    deviations = raw.std(axis=0)
    width = widths(raw[:: 1 + len(raw) // _SAMPLE], deviations, periods)
    return (raw / np.where(deviations > ROUNDING * abs(centre), width, np.inf)).astype(np.float32)


def dithered(points: np.ndarray, steps: np.ndarray, first_row: int = 0) -> np.ndarray:
    """With uniform noise of one step in each column, lest each value of a count be a state.

    A row's noise depends on its number alone, and not on how the rows were cut into chunks.
    """
    if not steps.any():
        return points
    stream = np.random.PCG64(0).advance(first_row * len(steps))
    return points + steps * (np.random.Generator(stream).random(points.shape) - 0.5)


def widths(raw: np.ndarray, deviations: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Per column of `on_circles`: the deviation of a Gaussian of the same entropy, or half the radius of its circle.

    A gap adds to a column's deviation but not to its entropy, so that columns with several peaks stand out.
    """
    steps = np.diff(np.quantile(raw, np.linspace(0.02, 0.98, 25), axis=0), axis=0)
    found = np.exp(np.log(np.maximum(steps, 1e-300)).mean(axis=0)) / 0.15  # a Gaussian's typical step
    found = np.maximum(found, deviations / 3)
    radii = np.tile(periods[periods > 0], 2) / (2 * np.pi)
    found[len(found) - len(radii) :] = radii / 2
    return found
