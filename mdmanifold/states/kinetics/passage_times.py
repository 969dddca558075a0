"""Lifetimes and mean first-passage times, from the steps between consecutive frames.

A stay that the end of a run cuts short adds its time and no exit, so short runs give the same rates as long ones.
Stays between two frames are missed. Where many are, a time is only an upper bound, and its error is NaN.
"""

import numpy as np

from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.kinetics.counts import Counts, block_offsets, relative_error

_MOST_LOST = 0.25
"""No time is given for a passage if more than this share of its attempts end in states that were never left."""
_MOST_UNRESOLVED = 0.25
"""A time is a bound if more than this share of it depends on exchanges that the frames do not resolve."""


def lifetimes(
    labels: np.ndarray, size: int, clock: RowClock, block_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per state: the time spent in it over the number of exits, and the error. NaN if it was never left."""
    rows, later, spans = clock.pairs(0)
    source = labels[rows].astype(int)
    left = source != labels[later]
    steps = np.bincount(source, minlength=size).clip(1)
    source += block_offsets(rows, block_starts, size)
    times = np.bincount(source, spans, len(block_starts) * size).reshape(-1, size)
    exits = np.bincount(source[left], minlength=times.size).reshape(times.shape)
    count = np.where(exits.any(axis=0), exits.sum(axis=0), np.nan)
    means = times.sum(axis=0) / count
    errors = means * relative_error((1 - count / (steps + 1)) / count, (times / means - exits) / count)
    pairs = np.bincount(source % size * size + labels[later], minlength=size**2).reshape(size, size)
    return _bounded(means, errors, (pairs * _unresolved(pairs)).sum(axis=1) / count)


def passage_times(counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """[from, to] solutions of m_i = t_i + sum over k of P_ik m_k with m_to = 0, and their errors. NaN if unknown."""
    from scipy.sparse.csgraph import shortest_path

    size = len(counts.total)
    means, errors = np.full((2, size, size), np.nan)
    doubtful, unresolved = np.zeros((size, size)), _unresolved(counts.total)
    reaches = np.isfinite(shortest_path(counts.total > 0, unweighted=True))
    for target in np.flatnonzero(counts.total.any(axis=0) | counts.total.any(axis=1)):
        means[target, target] = errors[target, target] = 0
        able = np.flatnonzero(reaches[:, target])
        sources, within = able != target, counts.among(able)
        steps, matrix = within.visits[sources], within.transition_matrix[sources]
        stays = np.linalg.inv(np.eye(len(steps)) - matrix[:, sources])
        mean = np.zeros(len(able))
        spent = stays * (within.times.sum(axis=0)[sources] / steps)
        mean[sources] = spent.sum(axis=1)

        gains = mean - mean[sources, None]  # what each step adds to the time still to go
        scatter = (matrix * gains**2).sum(axis=1) - (matrix * gains).sum(axis=1) ** 2
        excess = within.times[:, sources] + np.einsum("bkl,kl->bk", within.blocks[:, sources], gains)
        effect = stays / steps / mean[sources, None]
        error = relative_error(effect**2 @ (steps * scatter.clip(0)), excess @ effect.T)

        rows = able[sources]
        all_steps = counts.transition_matrix[rows]
        known = np.linalg.solve(np.eye(len(rows)) - all_steps[:, rows], all_steps[:, target]) >= 1 - _MOST_LOST
        means[rows[known], target], errors[rows[known], target] = mean[sources][known], (mean[sources] * error)[known]
        doubtful[rows, target] = spent @ unresolved[rows, target] / mean[sources]
    return _bounded(means, errors, doubtful)


def _unresolved(pairs: np.ndarray) -> np.ndarray:
    """[from, to]: the transitions, in these counts of consecutive frames, between states that relax within a frame.

    That is where the smaller eigenvalue of the two states' part of the transition matrix is under 1/e.
    """
    totals = pairs.sum(axis=1)
    matrix = pairs / totals.clip(1)[:, None]
    staying = np.diag(matrix) + (totals == 0)
    memory = np.add.outer(staying, staying) / 2
    memory -= np.sqrt(np.subtract.outer(staying, staying) ** 2 / 4 + matrix * matrix.T)
    return (memory < np.exp(-1)) & (pairs > 0) & ~np.eye(len(pairs), dtype=bool)


def _bounded(means: np.ndarray, errors: np.ndarray, unresolved: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A time with too great an `unresolved` share becomes the top of its 95% interval."""
    bound = unresolved > _MOST_UNRESOLVED
    return np.where(bound, means + 1.96 * errors, means), np.where(bound, np.nan, errors)


def is_bound(times: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return np.isfinite(times) & np.isnan(errors)
