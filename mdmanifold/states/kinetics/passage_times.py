"""Lifetimes and mean first-passage times, from the steps between consecutive frames.

A stay that the end of a run cuts short adds its time and no exit, so short runs give the same rates as long ones.
"""

import numpy as np

from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.kinetics.counts import Counts, relative_error

_MOST_LOST = 0.25
"""No time is given for a passage if more than this share of its attempts end in states that were never left."""


def lifetimes(
    labels: np.ndarray, size: int, clock: RowClock, block_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per state: the time spent in it over the number of exits, and the error. NaN if it was never left."""
    rows, later, spans = clock.pairs(0)
    source = labels[rows].astype(int)
    left = source != labels[later]
    steps = np.bincount(source, minlength=size).clip(1)
    source += np.repeat(np.arange(len(block_starts)) * size, np.diff(rows.searchsorted(block_starts), append=len(rows)))
    times = np.bincount(source, spans, len(block_starts) * size).reshape(-1, size)
    exits = np.bincount(source[left], minlength=times.size).reshape(times.shape)
    count = np.where(exits.any(axis=0), exits.sum(axis=0), np.nan)
    means = times.sum(axis=0) / count
    return means, means * relative_error((1 - count / (steps + 1)) / count, (times / means - exits) / count)


def passage_times(counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """[from, to] solutions of m_i = t_i + sum over k of P_ik m_k with m_to = 0, and their errors. NaN if unknown."""
    from scipy.sparse.csgraph import shortest_path

    size = len(counts.total)
    means, errors = np.full((2, size, size), np.nan)
    reaches = np.isfinite(shortest_path(counts.total > 0, unweighted=True))
    for target in np.flatnonzero(counts.total.any(axis=0) | counts.total.any(axis=1)):
        means[target, target] = errors[target, target] = 0
        able = np.flatnonzero(reaches[:, target])
        sources, within = able != target, counts.among(able)
        steps, matrix = within.visits[sources], within.transition_matrix[sources]
        stays = np.linalg.inv(np.eye(len(steps)) - matrix[:, sources])
        mean = np.zeros(len(able))
        mean[sources] = stays @ (within.times.sum(axis=0)[sources] / steps)

        gains = mean - mean[sources, None]  # what each step adds to the time still to go
        scatter = (matrix * gains**2).sum(axis=1) - (matrix * gains).sum(axis=1) ** 2
        excess = within.times[:, sources] + np.einsum("bkl,kl->bk", within.blocks[:, sources], gains)
        effect = stays / steps / mean[sources, None]
        error = relative_error(effect**2 @ (steps * scatter.clip(0)), excess @ effect.T)

        rows = able[sources]
        all_steps = counts.transition_matrix[rows]
        known = np.linalg.solve(np.eye(len(rows)) - all_steps[:, rows], all_steps[:, target]) >= 1 - _MOST_LOST
        means[rows[known], target], errors[rows[known], target] = mean[sources][known], (mean[sources] * error)[known]
    return means, errors
