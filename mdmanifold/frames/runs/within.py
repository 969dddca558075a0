"""How the frames of one file form runs. A restart repeats a little; a return to about the start is another run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mdmanifold.errors import InputError

_NEW_RUN = 0.2  # of the time that a run has covered
_GAP = 0.05  # of the time that a file covers: so much is missing only where a part is
_SAMPLED_ROWS = 2000

Peek = Callable[[np.ndarray], np.ndarray]
"""Given ascending frames: (frames, few) numbers that tell one frame from another."""


@dataclass(frozen=True)
class Runs:
    """The frames of one file, run after run, without those that a restart wrote again. The later ones count."""

    kept: range | np.ndarray
    starts: tuple[int, ...] = ()
    """The places in `kept`, after the first, at which another run begins."""
    interleaved: bool = False
    """Whether the runs take turns in the file, as walkers do that share one."""
    coarse: bool = False
    """Whether the times have too few digits to tell one frame from the next."""

    @classmethod
    def of(cls, time: np.ndarray, peek: Peek, name: str) -> "Runs":
        steps, many = np.diff(time), 2 + len(time) // 10
        ties = np.flatnonzero(steps == 0)
        if len(ties) > many:
            tried = _spread(ties, 64)
            if np.mean((peek(tried) == peek(tried + 1)).all(axis=1)) < 0.9:
                return _sharing_times(time, peek, name)
            return cls.among(np.delete(np.arange(len(time)), ties), time, peek, name)
        new_runs, restarts = _rewinds(time)
        if len(new_runs) and len(restarts):
            counts = np.unique(time, return_counts=True)[1]
            if counts.mean() > 1.5 and (np.diff(counts) <= 0).all():  # walkers that each write a few rows at a time
                return _sharing_times(time, peek, name)
        step = _regular_step(steps)
        if step is None:  # frames that were picked or shuffled: none is a repeat
            back = np.flatnonzero(steps < 0) + 1
            return cls(range(len(time)), tuple(back.tolist()) if len(back) <= many else ())
        gaps = np.flatnonzero(steps > max(10 * step, _GAP * np.ptp(time))) + 1
        if not len(restarts):
            return cls(range(len(time)), tuple(np.union1d(new_runs, gaps).tolist()))
        pieces = []
        for start, stop in pairwise([0, *np.union1d(new_runs, gaps).tolist(), len(time)]):
            earliest_later = np.minimum.accumulate(time[start:stop][::-1])[::-1]
            pieces.append(start + np.flatnonzero(time[start:stop] < np.append(earliest_later[1:], np.inf) - step / 100))
        return cls.from_pieces(pieces)

    @classmethod
    def among(cls, frames: np.ndarray, time: np.ndarray, peek: Peek, name: str) -> "Runs":
        """The runs that some ascending frames form on their own."""
        runs = cls.of(time[frames], lambda places: peek(frames[places]), name)
        return replace(runs, kept=frames[as_array(runs.kept)])

    @classmethod
    def from_pieces(cls, pieces: Sequence[np.ndarray]) -> "Runs":
        kept = np.concatenate(pieces)
        starts = np.cumsum([len(piece) for piece in pieces[:-1]], dtype=int)
        return cls(kept, tuple(starts.tolist()), interleaved=bool((np.diff(kept) < 0).any()))

    @property
    def rows(self) -> list[np.ndarray]:
        """The frames of each run."""
        return np.split(as_array(self.kept), self.starts)


def as_array(frames: range | np.ndarray) -> np.ndarray:
    return np.arange(frames.start, frames.stop, frames.step) if isinstance(frames, range) else frames


def first_rows(runs: Sequence[int], times: Sequence[np.ndarray]) -> np.ndarray:
    """Each run's first row, for rows that can no longer be rearranged. Per input: its run's number, and its times."""
    starts = np.cumsum([0, *map(len, times)])
    between = starts[np.flatnonzero(np.diff(runs, prepend=-1))]
    within = [
        start + _rewinds(time)[0]
        for start, time in zip(starts, times, strict=False)
        if np.count_nonzero(np.diff(time) <= 0) <= 2 + len(time) // 10
    ]
    return np.setdiff1d(np.concatenate([between, *within]), starts[-1])


def _rewinds(time: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames at which another run begins, and those at which a run goes back to a checkpoint."""
    back = np.flatnonzero(time[1:] <= time[:-1]) + 1
    is_new, began = np.zeros(len(back), bool), time[:1].sum()
    for index, (reached, returned) in enumerate(zip(time[back - 1].tolist(), time[back].tolist(), strict=True)):
        if returned - began < _NEW_RUN * (reached - began):
            is_new[index], began = True, returned
    return back[is_new], back[~is_new]


def _regular_step(steps: np.ndarray) -> float | None:
    """An engine writes at an interval, so most steps equal the one before."""
    forward = steps[steps > 0]
    if not len(forward) or 2 * np.isclose(forward[1:], forward[:-1], rtol=0.01, atol=0).sum() < len(forward) - 1:
        return None
    return float(np.median(forward))


def _spread(items: np.ndarray, most: int) -> np.ndarray:
    return items[:: len(items) // most + 1]


def _sharing_times(time: np.ndarray, peek: Peek, name: str) -> Runs:
    """Several frames for each time: walkers that keep their order, or one run whose clock has too few digits.

    Independent walkers' squared steps add up to the squared step of their sum, in whatever order they are written.
    That tells how far a walker moves, and so whether the k-th frame of each time is always the same walker's.
    """
    order, counts = np.argsort(time, kind="stable"), np.unique(time, return_counts=True)[1]
    firsts, width = np.cumsum(counts) - counts, int(np.bincount(counts, counts * (counts > 1)).argmax())
    whole = firsts[:-1][(counts[:-1] == width) & (counts[1:] == width)]
    tried = _spread(whole if len(whole) else firsts[firsts + 2 * width <= len(time)], max(_SAMPLED_ROWS // width, 16))
    if len(tried):
        frames, places = np.unique(order[tried[:, None] + np.arange(2 * width)], return_inverse=True)
        values = peek(frames).astype(np.float64)
        values = (values / np.maximum(values.std(axis=0), 1e-300))[places.reshape(len(tried), -1)]
        moves = values[:, width:] - values[:, :width]
        by_place, by_sum = np.mean(moves**2, axis=1), moves.sum(axis=1) ** 2 / width
        by_row, excess = np.mean(np.diff(values[:, : width + 1], axis=1) ** 2), by_sum - by_place
        allowed = np.maximum(5 * excess.std(axis=0) / len(tried) ** 0.5, 0.25 * by_place.mean(axis=0))
        changes = np.flatnonzero(np.diff(counts)) + 1  # where a walker joins or ends, the others change places
        keep_order = (np.abs(excess.mean(axis=0)) <= allowed).all() and by_place.mean() <= 1.2 * by_row
        if keep_order and len(changes) <= 2 * width:
            stages = zip(np.split(order, firsts[changes]), counts[np.append(0, changes)], strict=True)
            return Runs.from_pieces([rows[walker::count] for rows, count in stages for walker in range(count)])
        if by_sum.mean() > 0.8 * by_row and (np.diff(time) >= 0).all():
            return Runs(range(len(time)), coarse=True)
    raise InputError(
        f"{name} holds up to {counts.max()} frames for one time, as when walkers share a file, and their order "
        "changes, so they cannot be told apart. Give each walker's own file, join those end to end with cat, or number "
        'the walkers in a column named "walker".'
    )
