"""The structures that a formula is fitted to and tested on."""

from dataclasses import dataclass, replace

import numpy as np

from mdmanifold.embedding.registry import restore
from mdmanifold.errors import InputError
from mdmanifold.export.viewer_frames import covering_rows
from mdmanifold.frames.rereading import Reread
from mdmanifold.frames.trajectory_frames import TrajectoryFrames
from mdmanifold.record import Record
from mdmanifold.sampling import stratified_sample

FAITHFUL = 0.1
"""The largest RMS error, as a share of a coordinate's standard deviation, at which a formula counts as the map."""
_MOST_FRAMES, _FEWEST_FRAMES = 12_000, 20
_MOST_COORDINATES = 50_000_000
_STRETCHES = 120  # every sixth is held out whole, since a frame's neighbours in time would give it away
_BLENDS = 200


@dataclass(frozen=True)
class Error:
    """Per coordinate: the RMS error over the standard deviation."""

    stored: np.ndarray
    """On all the map's frames."""
    held_out: np.ndarray
    """On stretches of them that had no part in the fit."""
    between: np.ndarray
    """On blends of two frames. No formula is chosen by it: the map itself is a guess there."""

    @property
    def larger(self) -> np.ndarray:
        return np.maximum(self.stored, self.held_out)

    @property
    def worst(self) -> float:
        return float(self.larger.max())

    def of(self, column: int) -> "Error":
        return Error(self.stored[[column]], self.held_out[[column]], self.between[[column]])


@dataclass(frozen=True)
class Targets:
    """The map's coordinates for frames to fit on, frames to measure the error on, and blends, which are neither."""

    cv: np.ndarray
    fitted: np.ndarray
    """A mask, as is `held_out`."""
    held_out: np.ndarray
    spread: np.ndarray
    """The standard deviation of each coordinate over the whole map."""
    total: int
    """Frames in the whole map."""

    @property
    def real(self) -> np.ndarray:
        return self.fitted | self.held_out

    def of(self, columns: list[int]) -> "Targets":
        return replace(self, cv=self.cv[:, columns], spread=self.spread[columns])

    def error(self, predicted: np.ndarray) -> Error:
        squares = ((predicted - self.cv) / self.spread) ** 2
        fitted, unseen = squares[self.fitted], squares[self.held_out].mean(axis=0)
        stored = (fitted.sum(axis=0) + (self.total - len(fitted)) * unseen) / self.total
        return Error(np.sqrt(stored), np.sqrt(unseen), np.sqrt(squares[~self.real].mean(axis=0)))


class Sample:
    """Frames of one system, followed by blends: structures about halfway between two superposed frames.

    A bias drives a run to where no frame has been. Blends are all that can be known of such places beforehand.
    """

    def __init__(self, record: Record, reread: Reread, frames: TrajectoryFrames, source: int) -> None:
        repairs, self._source, random = frames.whole.repairs, source, np.random.default_rng(0)
        own = np.flatnonzero(np.array([each is repairs[source] for each in repairs])[record.origin.trajectory])
        if len(own) < _FEWEST_FRAMES:
            raise InputError(f"A PLUMED input is fitted to the frames, and {len(own)} are too few. Embed more frames.")
        size = min(_MOST_FRAMES, _MOST_COORDINATES // (3 * len(repairs[source].atoms)))
        fair = stratified_sample(len(own), size, random)
        corners = covering_rows(record.cv[own, :2], max(min(size, len(own)) // 20, 4))
        # Frames from every corner of the map are fitted, so that no rare state is left out.
        held_out = np.setdiff1d(fair[np.arange(len(fair)) * min(_STRETCHES, len(fair)) // len(fair) % 6 == 3], corners)
        taken = np.union1d(fair, corners)
        self.rows = own[taken]

        ends = own[[random.choice(corners, _BLENDS), random.choice(fair, _BLENDS)]]
        first, second = reread.structures(ends.ravel()).xyz.reshape(2, _BLENDS, -1, 3)
        self._blends = first + (second - first) * random.uniform(0.25, 0.75, (_BLENDS, 1, 1)).astype(np.float32)
        self._solute = reread.solute(source)

        cv = np.vstack([record.cv[self.rows], restore(record.model).place(self._measured_blends(frames)).cv])
        spread, is_held_out = record.cv.std(axis=0, dtype=np.float64), np.isin(taken, held_out)
        fitted, unseen = (np.pad(mask, (0, _BLENDS)) for mask in (~is_held_out, is_held_out))
        self.targets = Targets(cv.astype(np.float64), fitted, unseen, np.where(spread > 0, spread, 1), len(own))

    def atoms(self, frames: TrajectoryFrames) -> np.ndarray:
        """Those that `frames` reads, counted from 0 in the full system."""
        return frames.whole.repairs[self._source].atoms

    def xyz(self, frames: TrajectoryFrames) -> np.ndarray:
        """(frames and blends, atoms, 3), whole."""
        return np.concatenate([frames.whole.take(self.rows), self._blended(frames)])

    def _blended(self, frames: TrajectoryFrames) -> np.ndarray:
        return self._blends.take(np.searchsorted(self._solute, self.atoms(frames)), axis=1)

    def _measured_blends(self, frames: TrajectoryFrames) -> np.ndarray:
        data = np.empty((_BLENDS, *frames.space.shape), np.float32)
        frames.measure.fill(self._blended(frames), data)
        return data
