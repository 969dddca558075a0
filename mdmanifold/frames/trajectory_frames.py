"""The rows of trajectories: decoded, made whole and measured, a cache-sized batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.readers.reader import Reader
from mdmanifold.frames.repair import Repair
from mdmanifold.frames.source import Chunk, Frames, Space
from mdmanifold.frames.timeline import ChosenFrames
from mdmanifold.frames.topology.completion import Completion
from mdmanifold.kernels import periodic
from mdmanifold.record import Recipe, Source

_BATCH_ATOMS = 1 << 17  # that are carried through the stages together
_BATCH_FILE_ATOMS = 1 << 22  # that the frames of a batch hold in the file, whose pages take memory meanwhile

BROKEN_REMEDY = (
    "The box is missing or is not the simulation's, or the topology lists the atoms in another order. "
    "Use the engine's own output, which has the box, with its topology."
)


@dataclass(frozen=True)
class WholeFrames:
    """Some atoms in every row, made whole."""

    rows: ChosenFrames
    readers: Sequence[Reader]
    repairs: Sequence[Repair]
    """Per input; those of one system are one object."""
    completions: Mapping[int, Completion] = field(default_factory=dict)
    """For the inputs that lack some of the atoms."""
    _warned: set[int] = field(default_factory=set)

    def batches(self, rows: slice | np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For ascending rows: a place among them, coordinates (frames, atoms, 3), and the repair's status flags."""
        for index, place, frames in self.rows.locate(rows):
            reader, repair = self.readers[index], self.repairs[index]
            # Far apart, each frame brings in the pages around it.
            passed = min(reader.n_atoms * (frames[-1] - frames[0]) // len(frames), _BATCH_ATOMS)
            size = max(1, min(_BATCH_ATOMS // len(repair.carried), _BATCH_FILE_ATOMS // max(reader.n_atoms, passed)))
            for start in range(0, len(frames), size):
                batch = frames[start : start + size]
                try:
                    xyz, status = repair.read(reader, batch)
                except InputError:
                    raise
                except (OSError, TypeError, ValueError) as error:  # the last two: the mapped file is too short now
                    raise InputError(
                        f"{reader.name} is damaged, or changed while it was read ({error}). Check it and try again."
                    ) from error
                if status.max() > periodic.REPAIRED:
                    self._report(index, batch, status)
                xyz = self.completions[index](xyz) if index in self.completions else xyz
                yield slice(place.start + start, place.start + start + len(batch)), xyz, status

    def take(self, rows: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(rows, return_inverse=True)
        return np.concatenate([xyz for _, xyz, _ in self.batches(distinct)])[places]

    def first_frame(self) -> np.ndarray:
        return self.take(np.zeros(1, np.int64))[0]

    def _report(self, index: int, frames: np.ndarray, status: np.ndarray) -> None:
        name = self.readers[index].name
        invalid = np.flatnonzero(status & (periodic.NOT_FINITE | periodic.ALL_ZERO))
        if len(invalid):
            all_zero = status[invalid[0]] & periodic.ALL_ZERO
            cause = "are all zero, as after a failed write" if all_zero else "are NaN or infinite, as after a blow-up"
            raise InputError(
                f"The coordinates in frame {frames[invalid[0]]} of {name} {cause}. "
                "Leave that frame out with --skip, --begin or --end, or cut the file before it."
            )
        if index not in self._warned:
            self._warned.add(index)
            first = frames[np.argmax(status & periodic.STILL_BROKEN)]
            warn(
                f"In frame {first} of {name}, and perhaps in others, bonded atoms lie far apart and cannot be "
                f"rejoined, so its distances are wrong. {BROKEN_REMEDY}"
            )


class TrajectoryFrames(Frames):
    def __init__(
        self, whole: WholeFrames, measure: Measure, space: Space, notes: Sequence[str], source: Source, recipe: Recipe
    ) -> None:
        self.whole, self.rows, self.measure, self.space = whole, whole.rows, measure, space
        self.notes, self.source, self.recipe = tuple(notes), source, recipe

    def read(self, rows: slice) -> Chunk:
        return Chunk(*self._measured(rows, len(range(len(self))[rows])))

    def take(self, rows: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(np.asarray(rows, dtype=np.int64), return_inverse=True)
        return self._measured(distinct, len(distinct))[0][places]

    def _measured(self, rows: slice | np.ndarray, count: int) -> tuple[np.ndarray, int]:
        data, repaired = np.empty((count, *self.space.shape), np.float32), 0
        for place, xyz, status in self.whole.batches(rows):
            self.measure.fill(xyz, data[place])
            repaired += int(np.count_nonzero(status & periodic.REPAIRED))
        return data, repaired
