"""Runs as slices of the rows, as `Origin.run_spans` gives them."""

from collections.abc import Sequence

import numpy as np


def ends_of(runs: Sequence[slice]) -> np.ndarray:
    """(2, runs): their starts and their stops."""
    return np.array([(run.start, run.stop) for run in runs], int).reshape(-1, 2).T


def rows_of(runs: Sequence[slice]) -> np.ndarray:
    """
    >>> rows_of([slice(5, 7), slice(0, 3)])
    array([5, 6, 0, 1, 2])
    """
    starts, stops = ends_of(runs)
    return np.arange((stops - starts).sum()) + np.repeat(stops - np.cumsum(stops - starts), stops - starts)


def run_numbers(runs: Sequence[slice]) -> np.ndarray:
    """Beside `rows_of`: each row's run, as an index into `runs`."""
    starts, stops = ends_of(runs)
    return np.repeat(np.arange(len(runs)), stops - starts)


def values_of(values: np.ndarray, runs: Sequence[slice]) -> np.ndarray:
    """`values[rows_of(runs)]`, without the indices."""
    return np.concatenate([values[run] for run in runs])


def by_file(runs: Sequence[slice], file_of_row: np.ndarray) -> list[slice]:
    """Ascending runs, cut wherever they go on in another file.

    >>> by_file([slice(0, 3)], np.array([0, 0, 1, 2]))
    [slice(0, 2, None), slice(2, 3, None)]
    """
    starts, stops = ends_of(runs)
    cuts = np.setdiff1d(np.flatnonzero(np.diff(file_of_row)) + 1, starts)
    cuts = cuts[(cuts > starts[0]) & (cuts < stops[starts.searchsorted(cuts) - 1])]
    return [*map(slice, np.union1d(starts, cuts).tolist(), np.union1d(stops, cuts).tolist())]
