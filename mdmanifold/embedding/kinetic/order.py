"""Telling a table that was sorted, by a class or by a column, from a time series."""

from collections.abc import Sequence

import numpy as np

_BLOCKS = 200


def looks_sorted(slow: np.ndarray, runs: Sequence[slice]) -> bool:
    """Whether the rows pass through the (rows, k) slow coordinates only once.

    The k slowest functions along a line, or among k + 1 classes, each swing from high to low at most k times.
    """
    size = max(len(slow) // _BLOCKS, 1)
    starts = np.concatenate([np.arange(run.start, max(run.stop - size + 1, run.start + 1), size) for run in runs])
    means = np.add.reduceat(slow, starts, dtype=float) / np.diff(starts, append=len(slow))[:, None]
    for column in means.T:
        sides = np.digitize(column, column.min() + np.ptp(column) * np.array([1 / 3, 2 / 3]))
        if np.count_nonzero(np.diff(sides[sides != 1])) > slow.shape[1]:
            return False
    return True
