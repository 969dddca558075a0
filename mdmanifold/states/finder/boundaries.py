"""Boundaries between states, where diffusion along the axis between two is as likely to reach one as the other.

On a flat saddle the lowest density is wherever the noise puts it. The committor depends on the whole saddle instead.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mdmanifold.parallel import ordered_map
from mdmanifold.states.finder.valleys import ValleyTest

_BINS = 64
_EDGES = np.linspace(-0.5, 1.5, _BINS + 1)
"""Along the axis between two states, whose means are at 0 and 1."""
_KERNEL = np.exp(-0.5 * (np.subtract.outer(_EDGES[1:], _EDGES[1:]) / 0.04) ** 2)
_KERNEL /= _KERNEL.sum(axis=0)


class Assignment(NamedTuple):
    """Per row."""

    state: np.ndarray
    rival: np.ndarray
    """The neighbouring state that it is likeliest to reach instead."""
    committor: np.ndarray
    """The chance of reaching its own state before the rival."""


def assign(test: ValleyTest, labels: np.ndarray, near: np.ndarray, points: np.ndarray, cell: np.ndarray) -> Assignment:
    """Share out `points` by the boundaries between the `labels` of the test's own.

    `near` is (cells, states): those that a cell's frames may belong to. Their neighbours can only cast doubt, since a
    flat boundary may also cut the far end of a bent state.
    """
    groups = [test.group(np.flatnonzero(labels == state)) for state in range(near.shape[1])]

    @cache
    def profile(first: int, second: int) -> tuple[np.ndarray, float, np.ndarray]:
        """An axis and its origin, and at `_EDGES` along it the chance of reaching the second state first.

        Fisher's axis tends to confirm the boundary that it was fitted to, so the plain one is tried too. The better
        is that with the higher resistance.
        """
        start, end = groups[first], groups[second]
        rows, gap = np.append(start.rows, end.rows), end.mean - start.mean
        axes, weights = np.array([test.axis(start, end)[0], gap / (gap @ gap + 1e-300)]), test.weights[rows]
        origins = axes @ start.mean
        along = axes @ test.points[rows].T - origins[:, None]
        bins = np.clip((along - _EDGES[0]) / (_EDGES[1] - _EDGES[0]) + 1, 0, _BINS + 1).astype(np.intp)
        masses = np.array([np.bincount(each, weights, _BINS + 2)[1:-1] for each in bins]) @ _KERNEL
        peaks = masses.reshape(2, 2, -1).argmax(axis=2) + [0, _BINS // 2]
        between = (peaks[:, :1] <= np.arange(_BINS)) & (np.arange(_BINS) <= peaks[:, 1:])
        resistances = (between / (masses + 0.1 * weights.min() + 1e-300)).cumsum(axis=1)
        best = resistances[:, -1].argmax()
        return axes[best], origins[best], np.append(0, resistances[best] / resistances[best, -1])

    rivalling = near @ (near.T @ near)
    out = Assignment(np.empty(len(cell), np.int16), np.empty(len(cell), np.int16), np.ones(len(cell), np.float32))
    members = np.split(np.argsort(cell, kind="stable"), np.cumsum(np.bincount(cell, minlength=len(near)))[:-1])

    def fill(index: int) -> None:
        rows, states = members[index], np.flatnonzero(rivalling[index])
        inside = points[rows] if len(states) > 1 else points[:0]
        worst, rivals = np.full((len(states), len(rows)), 1, np.float32), np.repeat(states[:, None], len(rows), axis=1)
        for first, second in combinations(range(len(states)), 2):
            if not near[index, states[[first, second]]].any():
                continue
            axis, origin, committors = profile(states[first], states[second])
            ahead = np.interp(inside @ axis - origin, _EDGES, committors)
            for own, other, chance in (first, second, 1 - ahead), (second, first, ahead):
                worse = (chance < worst[own]) & (near[index, states[other]] | (chance > 0.5))
                rivals[own, worse], worst[own, worse] = states[other], chance[worse]
        worst[~near[index, states]] = -1
        best = worst.argmax(axis=0), np.arange(len(rows))
        out.state[rows], out.rival[rows], out.committor[rows] = states[best[0]], rivals[best], worst[best]

    list(ordered_map(fill, range(len(near))) if len(cell) > 100_000 else map(fill, range(len(near))))
    return out
