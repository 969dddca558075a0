"""The rows of trajectories: decoded, made whole and measured, a cache-sized batch at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mdmanifold import kernels
from mdmanifold.errors import InputError
from mdmanifold.frames.features.exchange import Exchange
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.periodic.repair import BROKEN_REMEDY, Repair
from mdmanifold.frames.readers.reader import Reader
from mdmanifold.frames.runs.timeline import ChosenFrames
from mdmanifold.frames.source import Chunk, Frames, Space
from mdmanifold.frames.topology.completion import Completion
from mdmanifold.record import Recipe, Source
from mdmanifold.words import listed

_BATCH_ATOMS = 1 << 17  # that are carried through the stages together
_BATCH_FILE_ATOMS = 1 << 22  # that the frames of a batch hold in the file, whose pages take memory meanwhile


def _problem(status: int) -> str:
    """With a place for the frame."""
    periodic = kernels.periodic
    faults = {
        periodic.NOT_FINITE: "The coordinates in {} are NaN or infinite, as after a blow-up.",
        periodic.ALL_ZERO: "The coordinates in {} are all zero, as after a failed write.",
        periodic.COLLAPSED: "Bonded atoms lie on top of one another in {}, as after a failed write or in another unit.",
        periodic.STILL_BROKEN: "Molecules are broken in {}: bonded atoms lie far apart and cannot be rejoined. "
        + BROKEN_REMEDY,
    }
    return next(text for flag, text in faults.items() if status & flag)


@dataclass(frozen=True)
class WholeFrames:
    """Some atoms in every row, made whole."""

    rows: ChosenFrames
    readers: Sequence[Reader]
    repairs: Sequence[Repair]
    """Per input; those of one system are one object."""
    completions: Mapping[int, Completion] = field(default_factory=dict)
    """For the inputs that lack some of the atoms."""
    exchange: Exchange | None = None
    """Where identical chains take turns at their roles."""

    @property
    def notes(self) -> list[str]:
        notes = []
        for repair in {id(repair): repair for repair in self.repairs}.values():
            if repair.ignored_box is not None:
                name = next(f.name for f, own in zip(self.readers, self.repairs, strict=True) if own is repair)
                edges = " x ".join(f"{edge:.2g}" for edge in repair.ignored_box)
                notes.append(f"Ignored the box in {name}: {edges} nm is too small to be real.")
            if repair.fitted:
                names = listed([reader.name for reader in repair.fitted])
                notes.append(f"Ignored the box in {names}: the frames were fitted, which does not turn the box.")
        if self.exchange is not None:
            notes.append("Identical chains exchange roles, so each frame's chains were named for their roles.")
        return notes

    def batches(self, rows: slice | np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray, np.ndarray]]:
        """For ascending rows: a place among them, coordinates (frames, atoms, 3), cells, and status flags."""
        for index, place, frames in self.rows.locate(rows):
            reader, repair = self.readers[index], self.repairs[index]
            # Far apart, each frame brings in the pages around it.
            passed = min(reader.n_atoms * (frames[-1] - frames[0]) // len(frames), _BATCH_ATOMS)
            size = max(1, min(_BATCH_ATOMS // len(repair.carried), _BATCH_FILE_ATOMS // max(reader.n_atoms, passed)))
            for start in range(0, len(frames), size):
                batch = frames[start : start + size]
                xyz, cells, status = repair.read(reader, batch)
                if status.max() > kernels.periodic.REPAIRED:
                    place_of_first = np.argmax(status > kernels.periodic.REPAIRED)
                    raise self._fault(index, int(batch[place_of_first]), status[place_of_first])
                xyz = self.completions[index](xyz) if index in self.completions else xyz
                if self.exchange is not None:
                    self.exchange.relabel(xyz)
                yield slice(place.start + start, place.start + start + len(batch)), xyz, cells, status

    def take(self, rows: np.ndarray) -> np.ndarray:
        return self.take_with_cells(rows)[0]

    def take_with_cells(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distinct, places = np.unique(rows, return_inverse=True)
        _, xyz, cells, _ = zip(*self.batches(distinct), strict=True)
        return np.concatenate(xyz)[places], np.concatenate(cells)[places]

    def first_frame(self) -> np.ndarray:
        return self.take(np.zeros(1, np.int64))[0]

    def _fault(self, index: int, frame: int, status: int) -> InputError:
        problem = _problem(status)
        clock, ways = self.rows.timelines[index].clock, [f"the frames after it with --skip {frame + 1}"]
        if frame and np.isfinite(end := float(clock.at(frame - 1))):
            ways.append(f"those before it with --end {end:.10g}")
        elif frame:
            ways.append(f"those before it with --dt and an --end of {frame - 1} times that step")
        where = f"frame {frame} of {self.readers[index].name}"
        return InputError(f"{problem.format(where)} If only part of the file is affected, keep {', or '.join(ways)}.")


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
        for place, xyz, cells, status in self.whole.batches(rows):
            self.measure.fill(xyz, data[place], cells)
            repaired += int(np.count_nonzero(status & kernels.periodic.REPAIRED))
        return data, repaired
