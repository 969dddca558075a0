"""A passage goes from one state's core to another's, so that lingering on a boundary does not count."""

import numpy as np

_CORE = 0.99
"""The committor at which a frame has surely arrived."""


def find_cores(labels: np.ndarray, rivals: np.ndarray, committors: np.ndarray, run_starts: np.ndarray) -> np.ndarray:
    """Per row. Two states that exchange faster than frames were saved show no recrossings, and are all core."""
    count, sure = int(labels.max()) + 1, committors >= _CORE
    steps = sure[:-1] & sure[1:]
    steps[run_starts[1:] - 1] = False
    pairs = labels[:-1][steps].astype(np.intp) * count + labels[1:][steps]
    counts = np.bincount(pairs, minlength=count**2).reshape(count, count)
    leaving = counts / np.maximum(counts + np.diag(counts)[:, None], 1)
    persistence = np.clip(1 - leaving - leaving.T, 0, 1)
    return committors >= (persistence * (_CORE - 0.5) + 0.5 * (persistence > 0.1))[labels, rivals]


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
