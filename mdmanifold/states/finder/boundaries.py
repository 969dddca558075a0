"""Boundaries between states, where diffusion along the axis between two is as likely to reach one as the other.

On a flat saddle the lowest density is wherever the noise puts it. The committor depends on the whole saddle instead.
"""

from typing import NamedTuple

import numpy as np

from mdmanifold.parallel import for_each, spans
from mdmanifold.states.finder.valleys import ValleyTest

_BINS, _FINE = 64, 1024
_KERNEL = np.exp(-0.5 * (np.subtract.outer(np.arange(_BINS), np.arange(_BINS)) / 1.3) ** 2)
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
    pairs = np.argwhere(np.triu(near.T @ near, 1))
    axes, origins, tables = _profiles(test, labels, pairs)
    count = len(cell)
    out = Assignment(np.empty(count, np.int16), np.empty(count, np.int16), np.full(count, -1, np.float32))

    def fill(span: slice) -> None:
        for state in range(near.shape[1]):
            rows, (own, end) = span.start + np.flatnonzero(near[cell[span], state]), np.nonzero(pairs == state)
            inside, rival, worst = points[rows], np.full(len(rows), state, np.int16), np.ones(len(rows), np.float32)
            places = ((axes[own].astype(inside.dtype) @ inside.T).T - origins[own].astype(inside.dtype)).T
            for pair, side, along in zip(own, end, _bins(places, _FINE), strict=True):
                other, chance = pairs[pair, 1 - side], (tables[pair] if side else 1 - tables[pair])[along]
                worse = (chance < worst) & ((chance > 0.5) | near[:, other][cell[rows]])
                rival[worse], worst[worse] = other, chance[worse]
            wins = worst > out.committor[rows]
            out.state[rows[wins]], out.rival[rows[wins]], out.committor[rows[wins]] = state, rival[wins], worst[wins]

    for_each(fill, spans(count, 1 << 16))
    return out


def _profiles(test: ValleyTest, labels: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per pair: an axis, its origin, and in fine bins along it the chance of reaching the second state first.

    Fisher's axis tends to confirm the boundary that it was fitted to, so the plain one is tried too. The better is
    that with the higher resistance between the two peaks.
    """
    groups = [test.group(np.flatnonzero(labels == state)) for state in range(labels.max() + 1)]
    means = np.array([group.mean for group in groups])
    gaps = means[pairs[:, 1]] - means[pairs[:, 0]]
    fisher = np.reshape([test.axis(groups[first], groups[second])[0] for first, second in pairs], gaps.shape)
    axes = np.stack([fisher, gaps / (np.sum(gaps**2, axis=1, keepdims=True) + 1e-300)], axis=1)
    origins = np.einsum("pad,pd->pa", axes, means[pairs[:, 0]])
    masses = np.zeros((len(pairs), 2, _BINS))
    for state, group in enumerate(groups):
        inside, weights = test.points[group.rows].T, test.weights[group.rows]
        for pair in np.nonzero(pairs == state)[0]:
            bins = _bins(axes[pair] @ inside - origins[pair, :, None], _BINS)
            masses[pair] += [np.bincount(each, weights, _BINS + 2)[1:-1] for each in bins]
    masses = masses @ _KERNEL
    peaks = masses.reshape(-1, 2, 2, _BINS // 2).argmax(axis=3) + np.array([0, _BINS // 2])
    between = (peaks[..., :1] <= np.arange(_BINS)) & (np.arange(_BINS) <= peaks[..., 1:])
    lightest = np.array([test.weights[group.rows].min() for group in groups])[pairs].min(axis=1, initial=np.inf)
    resistances = between / (masses + 0.1 * lightest[:, None, None] + 1e-300)
    best = np.arange(len(pairs)), resistances.sum(axis=2).argmax(axis=1)
    fine = np.pad(resistances[best].repeat(_FINE // _BINS, axis=1), ((0, 0), (1, 1)))
    tables = (fine.cumsum(axis=1) - fine / 2) / fine.sum(axis=1, keepdims=True)
    return axes[best], origins[best], tables.astype(np.float32)


def _bins(places: np.ndarray, count: int) -> np.ndarray:
    """Of `count` from -0.5 to 1.5 on an axis that has the two means at 0 and 1, and one more at each end."""
    return np.clip(places * (count / 2) + (count / 4 + 1), 0, count + 1).astype(np.intp)
