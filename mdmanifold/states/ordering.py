"""Whether rows follow each other in time, decided from the rows themselves: times can be missing, or made up."""

from collections.abc import Sequence

import numpy as np

from mdmanifold.frames.runs.spans import ends_of

_FALSE_ALARMS = 1e-4
_MOST_ROWS, _STRETCH = 65_536, 32


def in_time_order(points: np.ndarray, runs: Sequence[slice]) -> bool:
    """Whether rows of the (rows, few) `points` resemble the next row more than they do others of the same run.

    The test is on the lag-1 autocovariance of each column, and of its distance from the median, which shows states
    that differ only in width. Shuffled rows, independent samples and runs of one or two frames all fail it.
    """
    from scipy.special import ndtri

    starts, stops = ends_of(runs)
    ends = np.cumsum(stops - starts)
    step = _STRETCH * -(-ends[-1] // _MOST_ROWS)
    taken = (np.arange(0, ends[-1], step)[:, None] + np.arange(_STRETCH)).ravel()
    taken = taken[taken < ends[-1]]
    run = np.searchsorted(ends, taken, "right")
    values = np.asarray(points[taken + (stops - ends)[run]], float).reshape(len(taken), -1)
    values = np.hstack([values, np.abs(values - np.median(values, axis=0))])

    _, firsts, run, sizes = np.unique(run, return_index=True, return_inverse=True, return_counts=True)
    values -= values[firsts][run]  # so that a constant is exactly zero
    values -= (np.add.reduceat(values, firsts) / sizes[:, None])[run]
    pairs = np.flatnonzero((np.diff(taken) == 1) & (np.diff(run) == 0) & (sizes[run[1:]] > 2))
    now, then = values[pairs], values[pairs + 1]
    products = now * then + (now**2 + then**2) / (2 * sizes[run[pairs], None] - 2)  # of mean 0 in any shuffled run
    threshold = -ndtri(_FALSE_ALARMS / values.shape[1])
    return bool(np.any(products.sum(axis=0) > threshold * np.linalg.norm(products, axis=0)))
