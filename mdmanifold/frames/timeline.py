"""Which frames of which inputs are the rows of a job, and which inputs are parts of one run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.runs import first_rows
from mdmanifold.options.inputs import InputOptions
from mdmanifold.record import Origin
from mdmanifold.words import counted

_ROUNDING = 1.2e-7  # of a time stored in single precision, relative


@dataclass(frozen=True)
class Clock:
    """The times of an input's frames, in ps. Evenly spaced times take no memory."""

    start: float = np.nan
    step: float = np.nan
    uneven: np.ndarray | None = None

    @classmethod
    def of(cls, times: np.ndarray | None) -> "Clock":
        """Times that are missing, or that never advance, are unknown."""
        if times is None or len(times) == 0 or not np.isfinite(times).all():
            return cls()
        if len(times) > 1 and times.min() == times.max():
            return cls()
        start = float(str(times[0]))  # the shortest decimal, so that 0.1 in single precision stays 0.1
        step = (float(str(times[-1])) - start) / max(len(times) - 1, 1)
        even = cls(start, float(f"{step:.6g}"))
        if np.allclose(even.at(np.arange(len(times))), times, rtol=_ROUNDING, atol=0):
            return even
        return cls(start, float(np.median(np.diff(times))), np.array(times, dtype=np.float64))

    @property
    def known(self) -> bool:
        return not np.isnan(self.start)

    def at(self, frames: np.ndarray | int) -> np.ndarray:
        """NaN where time is unknown."""
        return self.start + self.step * np.asarray(frames) if self.uneven is None else np.asarray(self.uneven[frames])


@dataclass(frozen=True)
class Timeline:
    """What choosing rows needs to know of one input."""

    name: str
    """As `Origin.files`."""
    length: int
    clock: Clock
    system: object = None
    """Only inputs of the same system can continue one another."""


@dataclass(frozen=True)
class ChosenFrames:
    """The chosen frames. Its size follows the number of inputs, not of rows."""

    timelines: tuple[Timeline, ...]
    frames: tuple[range | np.ndarray, ...]
    """Per input: the frames taken, ascending."""
    labels: tuple[str, ...]
    runs: tuple[int, ...]
    notes: tuple[str, ...] = ()

    @cached_property
    def starts(self) -> np.ndarray:
        """Per input: its first row. The last entry is the number of rows."""
        return np.cumsum([0, *map(len, self.frames)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def locate(self, rows: slice | np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
        """For each input that holds some of the ascending `rows`: its index, their place among `rows`, their frames."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        if len(rows) and not 0 <= rows[0] <= rows[-1] < len(self):
            raise IndexError(f"Rows {rows[0]} to {rows[-1]} were asked for, and there are {len(self)}.")
        edges = np.searchsorted(rows, self.starts)
        for index in np.flatnonzero(np.diff(edges)).tolist():
            place, taken = slice(edges[index], edges[index + 1]), self.frames[index]
            local = rows[place] - self.starts[index]
            yield index, place, taken.start + taken.step * local if isinstance(taken, range) else taken[local]

    def origin(self) -> Origin:
        frames = [np.arange(f.start, f.stop, f.step) if isinstance(f, range) else f for f in self.frames]
        times = [line.clock.at(taken) for line, taken in zip(self.timelines, frames, strict=True)]
        return Origin(
            files=tuple(line.name for line in self.timelines),
            labels=self.labels,
            runs=self.runs,
            lengths=tuple(line.length for line in self.timelines),
            trajectory=np.repeat(np.arange(len(self.frames), dtype=np.int32), np.diff(self.starts)),
            frame=np.concatenate(frames),
            time=np.concatenate(times),
            run_starts=first_rows(self.runs, times),
        )


SameFrame = Callable[[int, int], bool]
"""Given an input and one of its frames: whether the next input starts with that very frame."""


def choose_rows(
    timelines: Sequence[Timeline], options: InputOptions, same_frame: SameFrame | None = None
) -> ChosenFrames:
    """Apply label, dt, skip, begin, end and stride, and join restart parts. Of two repeated frames the later counts."""
    labels = (options.label,) if isinstance(options.label, str) else tuple(options.label or [""] * len(timelines))
    _check(options, labels, len(timelines))
    runs, lengths = [0], [line.length for line in timelines]
    for index, (part, following) in enumerate(pairwise(timelines)):
        kept = _frames_before_restart(part, following) if labels[index] == labels[index + 1] else None
        # A restart repeats a little. Independent runs that cover largely the same times share no frame.
        if kept is not None and part.length - kept > max(1, min(part.length, following.length) // 4):
            kept = kept if same_frame and same_frame(index, kept) else None
        runs.append(runs[-1] + (kept is None))
        lengths[index] = part.length if kept is None else kept
    notes = []
    if runs[-1] + 1 < len(timelines):
        repeated = sum(line.length for line in timelines) - sum(lengths)
        notes.append(
            f"Joined {len(timelines)} restart parts into {counted(runs[-1] + 1, 'run')}, "
            f"and dropped {counted(repeated, 'repeated frame')}."
        )
    elif len(timelines) > 1:
        notes.append(f"Took the {len(timelines)} inputs as independent runs.")
    _warn_of_disorder(timelines, labels)
    timed = tuple(_with_step(line, options.dt) for line in timelines)
    frames = tuple(_frames_taken(line, length, options) for line, length in zip(timed, lengths, strict=True))
    _check_runs_have_rows(timed, frames, runs)
    return ChosenFrames(timed, frames, labels, tuple(runs), tuple(notes))


def _check(options: InputOptions, labels: Sequence[str], n_inputs: int) -> None:
    if options.skip < 0 or options.stride < 1:
        raise InputError(f"--skip must be 0 or more and --stride 1 or more, not {options.skip} and {options.stride}.")
    if options.dt is not None and not 0 < options.dt < np.inf:
        raise InputError(f"--dt is the time between frames in ps and must be positive, not {options.dt:g}.")
    for label in map(str, labels):
        if (legible := label.encode(errors="replace").decode()) != label:
            raise InputError(f"The label {legible!r} is not UTF-8. Save the script that gives it as UTF-8.")
    if len(labels) != n_inputs:
        raise InputError(
            f"Got {counted(len(labels), 'label')} for {counted(n_inputs, 'input')}. Give --label once per input."
        )


def _frames_before_restart(part: Timeline, following: Timeline) -> int | None:
    """How many frames of `part` precede `following`; None unless it is the same system, and its times continue."""
    if part.system != following.system:
        return None
    end, restart = float(part.clock.at(part.length - 1)), following.clock.start
    step = max(part.clock.step, following.clock.step)
    if not (part.clock.start < restart <= end + 1.5 * step and following.clock.at(following.length - 1) >= end):
        return None
    slack = min(_ROUNDING * abs(restart), step / 2)
    return int(np.flatnonzero(part.clock.at(np.arange(part.length)) < restart - slack).max(initial=0)) + 1


def _warn_of_disorder(timelines: Sequence[Timeline], labels: Sequence[str]) -> None:
    """A shell sorts md.part0002.xtc before md.xtc, and part10 before part2."""
    starts = [line.clock.start for line in timelines]
    if np.isnan(starts).any() or len(set(starts)) < len(starts):
        return
    for early, late in pairwise(np.argsort(starts).tolist()):
        part, following = timelines[early], timelines[late]
        if late != early + 1 and labels[early] == labels[late] and _frames_before_restart(part, following):
            warn(
                f"{following.name} continues the times of {part.name} but does not follow it among the inputs, so "
                "they count as independent runs. If they are parts of one run, give them in the order of their times."
            )
            return


def _with_step(line: Timeline, dt: float | None) -> Timeline:
    if dt is None:
        return line
    if not line.clock.known:
        return Timeline(line.name, line.length, Clock(0.0, dt), line.system)
    if line.length > 1 and not np.isclose(line.clock.step, dt, rtol=1e-3):
        warn(f"{line.name} holds its own times, {line.clock.step:g} ps apart, so --dt {dt:g} was not applied to it.")
    return line


def _frames_taken(line: Timeline, length: int, options: InputOptions) -> range | np.ndarray:
    if options.skip >= line.length:
        raise InputError(
            f"--skip {options.skip} leaves nothing of {line.name}, which has {counted(line.length, 'frame')}. "
            "Skip fewer: it counts frames, and applies to each input."
        )
    if options.begin is None and options.end is None:
        return range(options.skip, length, options.stride)
    if not line.clock.known:
        raise InputError(
            f"{line.name} holds no times, so --begin and --end cannot apply. "
            "Give the time between frames with --dt, or count in frames with --skip."
        )
    frames = np.arange(options.skip, length)
    times = line.clock.at(frames)
    slack = np.minimum(_ROUNDING * np.abs(times), abs(line.clock.step) / 2)
    begin, end = -np.inf if options.begin is None else options.begin, np.inf if options.end is None else options.end
    inside = frames[(times + slack >= begin) & (times - slack <= end)]
    if len(inside) and inside[-1] - inside[0] + 1 == len(inside):
        return range(inside[0], inside[-1] + 1, options.stride)
    return inside[:: options.stride]


def _check_runs_have_rows(timelines: Sequence[Timeline], frames: Sequence[range | np.ndarray], runs: list[int]) -> None:
    rows_per_run = np.bincount(runs, weights=[len(taken) for taken in frames])
    for run in np.flatnonzero(rows_per_run == 0):
        parts = [line for line, its_run in zip(timelines, runs, strict=True) if its_run == run]
        message = (
            f"No frame of {parts[0].name} lies between --begin and --end: its run goes from "
            f"{parts[0].clock.start:g} to {parts[-1].clock.at(parts[-1].length - 1):g} ps."
        )
        if not rows_per_run.any():
            raise InputError(f"{message} Give times in ps within that range.")
        warn(message)
