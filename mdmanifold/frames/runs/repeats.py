"""Stretches of a table that repeat earlier rows, as when one run is appended to itself."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from mdmanifold.frames.runs.within import Runs, as_array

_WINDOW = 32
_DISTINCT = 25
"""A copy has so many different rows. Counts and flags take few values, and repeat long sequences by chance."""


def repeated_rows(runs: Runs, columns: Iterable[np.ndarray], peek: Callable[[np.ndarray], np.ndarray]) -> int:
    """How many there are. They are sought in `columns`, a few of the table's, and `peek` confirms them."""
    kept, marks = as_array(runs.kept), np.zeros(len(runs.kept), np.uint64)
    for column in columns:
        marks = _mixed(marks + column[kept].view(np.uint64))
    is_copy = np.zeros(len(kept), bool)
    for start, stop, lag in _candidates(marks):
        if is_copy[start:stop].all() or (marks[start:stop] != marks[start - lag : stop - lag]).any():
            continue
        tried = np.arange(start, stop, (stop - start) // 256 + 1)
        if len(np.unique(marks[start:stop])) >= _DISTINCT and (peek(kept[tried]) == peek(kept[tried - lag])).all():
            differing = np.r_[lag - 1, np.flatnonzero(marks[lag:] != marks[:-lag]) + lag, len(marks)]
            after = differing.searchsorted(start)
            is_copy[differing[after - 1] + 1 : differing[after]] = True
    return int(is_copy.sum())


def _candidates(marks: np.ndarray) -> Iterator[list[int]]:
    """Stretches of rows whose windows all came first the same number of rows earlier: start, stop and that lag."""
    sums = np.cumsum(_mixed(3 * marks[:-1] + marks[1:]))
    windows = sums[_WINDOW:] - sums[:-_WINDOW]
    if np.diff(np.sort(windows)).all():
        return
    _, first, kind = np.unique(windows, return_index=True, return_inverse=True)
    lags = np.arange(len(windows)) - first[kind]
    edges = np.r_[0, np.flatnonzero(np.diff(lags)) + 1, len(lags)]
    starts, stops, lags = edges[:-1] + 1, edges[1:] + _WINDOW + 1, lags[edges[:-1]]
    changes = np.cumsum(np.r_[False, marks[1:] != marks[:-1]])
    likely = (lags > 0) & (changes[stops - 1] - changes[starts] >= _DISTINCT) & (stops - starts >= 2 * _DISTINCT)
    yield from np.column_stack([starts, stops, lags])[likely].tolist()


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """A hash of each, so that sums of different numbers differ."""
    numbers = (numbers ^ (numbers >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return numbers ^ (numbers >> 29)
