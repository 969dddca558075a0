"""A passage goes from one state's core to another's, so that lingering on a boundary does not count."""

import numpy as np

_CORE = 0.99
"""The committor at which a frame has surely arrived."""
_BRUSH = 4
"""Frames in a core beyond which a stay is real, however rare such short ones should be."""


def find_cores(labels: np.ndarray, rivals: np.ndarray, committors: np.ndarray, run_starts: np.ndarray) -> np.ndarray:
    """Per row. Two states that exchange faster than frames were saved show no recrossings, and are all core."""
    count, some = int(labels.max()) + 1, slice(None, None, 1 + len(labels) // 100_000)
    # Between close neighbours hardly a frame is that sure, so a core is at least the surer half of its state.
    halves = [np.median(own) if len(own := committors[some][labels[some] == state]) else 1 for state in range(count)]
    least = np.minimum(np.array(halves, committors.dtype), _CORE)
    sure = committors >= least[labels]
    steps = sure[:-1] & sure[1:]
    steps[run_starts[1:] - 1] = False
    pairs = labels[:-1][steps].astype(np.intp) * count + labels[1:][steps]
    counts = np.bincount(pairs, minlength=count**2).reshape(count, count)
    leaving = counts / np.maximum(counts + np.diag(counts)[:, None], 1)
    persistence = np.clip(1 - leaving - leaving.T, 0, 1)
    return committors >= (persistence * (least[:, None] - 0.5) + 0.5 * (persistence > 0.1))[labels, rivals]


def core_to_core(labels: np.ndarray, in_core: np.ndarray, runs: list[slice]) -> np.ndarray:
    """Labels that change once in a passage. Its frames are shared between its two ends as their own labels are."""
    outside, starts = np.flatnonzero(~in_core), np.array([run.start for run in runs])
    if not len(outside):
        return labels
    run = np.searchsorted(starts, outside, "right") - 1
    begins = (np.diff(outside, prepend=-2) > 1) | (np.diff(run, prepend=-1) > 0)
    gap, first, last = np.cumsum(begins) - 1, outside[begins], outside[np.roll(begins, -1)]
    has_before, has_after = first > starts[run[begins]], last + 1 < np.append(starts[1:], len(labels))[run[begins]]
    before, after = labels[np.maximum(first - 1, 0)], labels[np.minimum(last + 1, len(labels) - 1)]
    before, after = np.where(has_before, before, after), np.where(has_after, after, before)
    for alone in np.flatnonzero(~has_before & ~has_after):
        before[alone] = after[alone] = np.bincount(labels[first[alone] : last[alone] + 1]).argmax()
    stays = np.bincount(gap, 0.5 + 0.5 * (labels[outside] == before[gap]) - 0.5 * (labels[outside] == after[gap]))
    labels = labels.copy()
    labels[outside] = np.where(outside - first[gap] + 0.5 < stays[gap], before[gap], after[gap])
    return labels


def without_brushes(labels: np.ndarray, in_core: np.ndarray, run_starts: np.ndarray) -> np.ndarray:
    """`in_core`, less the moments at which the tail of one state reaches into another's core.

    No boundary tells those from arrivals, but time does: they return at once, and more often than the state's longer
    stays allow. This is dynamical coring (Jain and Stock, 2014), with the least stay taken from the data.
    """
    rows = np.flatnonzero(in_core)
    if not len(rows):
        return in_core
    cores, run = labels[rows], np.searchsorted(run_starts, rows, "right")
    firsts = np.flatnonzero((np.diff(cores, prepend=-1) != 0) | (np.diff(run, prepend=-1) != 0))
    state, run, length = cores[firsts], run[firsts], np.diff(firsts, append=len(rows))
    returns = np.zeros(len(firsts), bool)
    returns[1:-1] = (state[:-2] == state[2:]) & (run[:-2] == run[2:])
    longest = np.zeros(state.max() + 1, int)
    for each in np.unique(state[returns]):
        longest[each] = _longest_brush(length[state == each], length[(state == each) & returns])
    kept = in_core.copy()
    kept[rows] = np.repeat(~returns | (length > longest[state]), length)
    return kept


def _longest_brush(stays: np.ndarray, returning: np.ndarray) -> int:
    """The length up to which most of the `returning` stays are more than the next longer ones lead to expect, or 0.

    The longest stays are no guide, since a state may be left at several rates.
    """
    longer = stays[stays > _BRUSH] - _BRUSH
    if longer.sum() <= stays[stays <= _BRUSH].sum():  # brief stays are what this state is made of
        return 0
    staying = 1 - (np.count_nonzero(longer <= _BRUSH) + 1) / (longer.clip(max=_BRUSH).sum() + 2)
    lengths = np.arange(1, _BRUSH + 1)
    expected = len(longer) / staying**_BRUSH * (1 - staying**lengths)
    excess = (returning <= lengths[:, None]).sum(axis=1) - 2 * expected
    best = excess.argmax()
    return int(lengths[best] * (excess[best] > 3 * np.sqrt(expected[best] + 1)))
