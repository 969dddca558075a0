"""Which frames of which inputs are the rows of a job, and which run each belongs to. Nothing else decides that."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, pairwise

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.runs.between import Alike, Part, copied_runs, find_copies, link_parts
from mdmanifold.frames.runs.clock import Clock
from mdmanifold.frames.runs.within import Runs, as_array
from mdmanifold.options.inputs import InputOptions
from mdmanifold.record import Origin
from mdmanifold.words import abridged, counted

_COUNT_AGAIN = "Those frames count again, so the error bars are too small. Give each run once."


@dataclass(frozen=True)
class Timeline:
    """What choosing rows needs to know of one input."""

    name: str
    """As `Origin.files`."""
    length: int
    clock: Clock
    system: object = None
    """Only inputs of the same system can continue one another."""
    runs: Runs | None = None
    """Of a table, whose columns may say more than its clock."""
    in_steps: bool = False
    """Whether the clock counts steps or frames, which order the rows but are no time."""
    copied: int = 0
    """How many rows of a table are copies of earlier ones."""


@dataclass(frozen=True)
class Likeness:
    """How to tell whether two frames are the same."""

    peek: Callable[[int, np.ndarray], np.ndarray]
    """Given an input and ascending frames: (frames, few) numbers, comparable within a system."""
    alike: Alike


@dataclass(frozen=True)
class ChosenFrames:
    """The chosen frames. Its size follows the number of inputs, not of rows. Inputs are numbered as given."""

    timelines: tuple[Timeline, ...]
    frames: tuple[range | np.ndarray, ...]
    """Per input: the frames taken, in the order of their rows."""
    labels: tuple[str, ...]
    runs: tuple[int, ...]
    order: tuple[int, ...]
    """Every input, in the order of their rows."""
    run_starts: np.ndarray
    notes: tuple[str, ...] = ()
    dt_given: bool = False

    @classmethod
    def recorded(cls, origin: Origin, timelines: Sequence[Timeline]) -> "ChosenFrames":
        """The rows of a finished map, as they were chosen then."""
        spans, inputs = origin.input_spans(), range(len(timelines))
        frames = tuple(np.asarray(origin.frame[spans.get(index, slice(0))], np.int64) for index in inputs)
        order = (*spans, *(index for index in inputs if index not in spans))
        return cls(tuple(timelines), frames, origin.labels, origin.runs, order, origin.run_starts)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each input of `order`. The last entry is the number of rows."""
        return np.cumsum([0, *(len(self.frames[index]) for index in self.order)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def locate(self, rows: slice | np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
        """Ascending `rows`, a stretch at a time: its input, its place among `rows`, and its frames, which ascend."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        if len(rows) and not 0 <= rows[0] <= rows[-1] < len(self):
            raise IndexError(f"Rows {rows[0]} to {rows[-1]} were asked for, and there are {len(self)}.")
        edges = np.searchsorted(rows, self.starts)
        for rank in np.flatnonzero(np.diff(edges)).tolist():
            index, first = self.order[rank], edges[rank]
            taken, local = self.frames[index], rows[first : edges[rank + 1]] - self.starts[rank]
            frames = taken.start + taken.step * local if isinstance(taken, range) else taken[local]
            for start, stop in pairwise([0, *(np.flatnonzero(np.diff(frames) < 0) + 1), len(frames)]):
                yield index, slice(first + start, first + stop), frames[start:stop]

    def origin(self) -> Origin:
        frames = {index: as_array(self.frames[index]) for index in self.order}
        return Origin(
            files=tuple(line.name for line in self.timelines),
            labels=self.labels,
            runs=self.runs,
            lengths=tuple(line.length for line in self.timelines),
            trajectory=np.repeat(np.array(self.order, np.int32), np.diff(self.starts)),
            frame=np.concatenate(list(frames.values())),
            time=np.concatenate([self.timelines[index].clock.stated(taken) for index, taken in frames.items()]),
            run_starts=self.run_starts,
            dt_given=self.dt_given,
        )


def choose_rows(
    timelines: Sequence[Timeline], options: InputOptions, likeness: Likeness | None = None, separate: bool = False
) -> ChosenFrames:
    """Apply label, dt, skip, begin, end and stride, and find the runs. Of two repeated frames the later counts.

    `separate` inputs, such as umbrella windows, are never parts or copies of one another.
    """
    labels = (options.label,) if isinstance(options.label, str) else tuple(options.label or [""] * len(timelines))
    _check(options, labels, len(timelines))
    bundles = [[index] for index in range(len(timelines))] if separate else _bundles(timelines, labels)
    lines = [_as_one_file([timelines[index] for index in bundle]) for bundle in bundles]
    parts = [
        _part(line, labels[bundle[0]], options.dt, likeness, bundle)
        for line, bundle in zip(lines, bundles, strict=True)
    ]
    repeats = {} if separate else find_copies(parts)
    # A wildcard picks up a second file unasked. Objects in memory are named one by one, and their rows are expected.
    copies = {copy: original for copy, original in repeats.items() if not parts[copy].name.startswith("<")}
    links = {} if separate else link_parts(parts, list(copies))
    chains = _chains(len(parts), links, copies)

    chosen, frames = list(timelines), list[range | np.ndarray]([range(0)] * len(timelines))
    runs, order, run_starts, n_rows, missed = [0] * len(timelines), list[int](), list[int](), 0, list[str]()
    for number, chain in enumerate(chains):
        lengths = [links[unit][1] if unit in links else len(parts[unit]) for unit in chain]
        clocks = _clocks([lines[unit] for unit in chain], [parts[unit] for unit in chain], lengths, options.dt)
        run_starts.append(first_row := n_rows)
        for unit, clock, length in zip(chain, clocks, lengths, strict=True):
            bundle, kept, places = bundles[unit], parts[unit].runs.kept, _places(parts[unit], clock, length, options)
            taken = places if isinstance(kept, range) else kept[as_array(places)]
            if parts[unit].runs.starts:
                run_starts += (n_rows + np.searchsorted(as_array(places), parts[unit].runs.starts)).tolist()
            for index, its_clock, its_frames in _unbundled(bundle, clock, taken):
                chosen[index] = Timeline(timelines[index].name, timelines[index].length, its_clock)
                frames[index], runs[index] = its_frames, number
                order.append(index)
            n_rows += len(taken)
        if n_rows == first_row:
            missed.append(
                f"No frame of {parts[chain[0]].name} lies between --begin and --end: its run goes from "
                f"{clocks[0].start:g} to {clocks[-1].at(lines[chain[-1]].length - 1):g} ps."
            )
    if not n_rows:
        raise InputError(f"{missed[0]} Give times in ps within that range.")
    for message in (*missed, *_copies_within(lines, parts)):
        warn(message)
    for copy in sorted(repeats.keys() - copies.keys()):
        warn(f"Input {bundles[copy][0] + 1} is a copy of frames in another. {_COUNT_AGAIN}")
    for number, (copy, original) in enumerate(copies.items(), len(chains)):
        warn(
            f"{parts[copy].name} is a copy of frames in {parts[original].name}, so it was left out: counted twice, "
            "they would shrink the error bars. To map both, give each its own --label."
        )
        for index in bundles[copy]:
            runs[index] = number
            order.append(index)
    starts = np.setdiff1d(run_starts, n_rows)
    notes = (*_notes_on_files(lines, parts, options.dt), *_notes_on_parts(bundles, parts, links, chains))
    dt_given = options.dt is not None
    return ChosenFrames(tuple(chosen), tuple(frames), labels, tuple(runs), tuple(order), starts, notes, dt_given)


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


def _bundles(timelines: Sequence[Timeline], labels: Sequence[str]) -> list[list[int]]:
    """The inputs, with files of one frame each taken together. Frames dumped at an interval are put in order."""
    bundles = []
    kinds = [(line.system, label) if line.length == 1 else None for line, label in zip(timelines, labels, strict=True)]
    for kind, group in groupby(range(len(timelines)), kinds.__getitem__):
        members = list(group)
        if kind is None:
            bundles += [[index] for index in members]
            continue
        times = np.array([timelines[index].clock.start for index in members])
        steps = np.diff(np.sort(times))
        dumped = len(members) > 3 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.01)
        bundles.append([members[place] for place in np.argsort(times)] if dumped else members)
    return bundles


def _as_one_file(lines: Sequence[Timeline]) -> Timeline:
    if len(lines) == 1:
        return lines[0]
    clock = Clock.of(np.array([line.clock.start for line in lines]))
    name = f"{lines[0].name} and the {counted(len(lines) - 1, 'file')} after it"
    is_series = clock.uneven is None or (np.diff(clock.uneven) != 0).all()  # else structures from here and there
    runs = None if is_series else Runs(range(len(lines)))
    return Timeline(name, len(lines), clock, lines[0].system, runs, lines[0].in_steps)


def _unbundled(
    bundle: list[int], clock: Clock, taken: range | np.ndarray
) -> list[tuple[int, Clock, range | np.ndarray]]:
    """Each input with its clock and frames, in the order of their rows."""
    if len(bundle) == 1:
        return [(bundle[0], clock, taken)]
    times, places = clock.stated(np.arange(len(bundle))), as_array(taken)
    return [
        (bundle[place], Clock(float(times[place]), 0.0), frames)
        for group, frames in ((places, range(1)), (np.setdiff1d(range(len(bundle)), places), range(0)))
        for place in group
    ]


def _overrides(dt: float | None, line: Timeline) -> bool:
    """Whether --dt says something other than the file. A converter's 0, 1, 2... may also start again and again."""
    agrees = not line.in_steps and dt is not None and np.isclose(line.clock.step, dt, rtol=1e-3)
    return dt is not None and not (agrees and (line.runs is not None or not line.clock.counts_frames))


def _part(line: Timeline, label: str, dt: float | None, likeness: Likeness | None, bundle: list[int]) -> Part:
    def each_file(frames: np.ndarray) -> np.ndarray:
        assert likeness is not None
        return np.concatenate([likeness.peek(bundle[frame], np.zeros(1, np.int64)) for frame in frames])

    peek = None if likeness is None else each_file if len(bundle) > 1 else partial(likeness.peek, bundle[0])
    clock, runs = line.clock, line.runs
    if runs is None and (times := clock.uneven) is not None:
        if _overrides(dt, line):
            clock = Clock()
        else:
            runs = Runs.of(times, peek or (lambda frames: np.zeros((len(frames), 1))), line.name)
    runs = runs or Runs(range(line.length))
    family, alike = (line.system, label, line.in_steps), likeness.alike if likeness else lambda *_: False
    return Part(line.name, Clock() if runs.coarse else clock, runs, family, peek, alike)


def _chains(n_parts: int, links: dict[int, tuple[int, int]], copies: dict[int, int]) -> list[list[int]]:
    """The parts of each run, in order. Runs come in the order in which they were first named."""
    continuing = {late for late, _ in links.values()}
    chains = [[unit] for unit in range(n_parts) if unit not in continuing and unit not in copies]
    for chain in chains:
        while chain[-1] in links:
            chain.append(links[chain[-1]][0])
    return sorted(chains, key=min)


def _clocks(lines: list[Timeline], parts: list[Part], lengths: list[int], dt: float | None) -> list[Clock]:
    """Of the parts of one run. With --dt, a run starts at 0."""
    if dt is None or not any(_overrides(dt, line) or part.runs.coarse for line, part in zip(lines, parts, strict=True)):
        return [Clock() if line.in_steps else part.clock for line, part in zip(lines, parts, strict=True)]
    clocks = []
    for line, part, earlier in zip(lines, parts, np.cumsum([0, *lengths]).tolist(), strict=False):
        times = None
        if part.runs.starts or len(part) < line.length:
            times = np.zeros(line.length)
            for frames in part.runs.rows:
                times[frames] = dt * (earlier + np.arange(len(frames)))
        clocks.append(Clock(dt * earlier, dt, times))
    return clocks


def _places(part: Part, clock: Clock, length: int, options: InputOptions) -> range | np.ndarray:
    """Which of the first `length` of a part's frames are taken."""
    if options.skip >= len(part):
        raise InputError(
            f"--skip {options.skip} leaves nothing of {part.name}, which has {counted(len(part), 'frame')}. "
            "Skip fewer: it counts frames, and applies to each input."
        )
    if options.begin is None and options.end is None:
        return range(options.skip, length, options.stride)
    if not clock.known:
        raise InputError(
            f"{part.name} holds no times, so --begin and --end cannot apply. "
            "Give the time between frames with --dt, or count in frames with --skip."
        )
    places = np.arange(options.skip, length)
    times = clock.at(part.frames(places))
    begin, end = -np.inf if options.begin is None else options.begin, np.inf if options.end is None else options.end
    inside = places[(times + clock.slack(times) >= begin) & (times - clock.slack(times) <= end)]
    if len(inside) and inside[-1] - inside[0] + 1 == len(inside):
        return range(inside[0], inside[-1] + 1, options.stride)
    return inside[:: options.stride]


def _copies_within(lines: Sequence[Timeline], parts: Sequence[Part]) -> Iterator[str]:
    for line, part in zip(lines, parts, strict=True):
        if line.copied:
            yield f"{counted(line.copied, 'row')} of {line.name} are a copy of earlier ones. {_COUNT_AGAIN}"
        elif line.runs is None and (count := copied_runs(part)):
            yield f"{line.name} repeats an earlier run {counted(count, 'time')}. {_COUNT_AGAIN}"


def _notes_on_files(lines: Sequence[Timeline], parts: Sequence[Part], dt: float | None) -> Iterator[str]:
    pairs = list(zip(lines, parts, strict=True))
    if superseded := sum(line.length - len(part) for line, part in pairs):
        yield f"Dropped {counted(superseded, 'row')} that a restart wrote again."
    if several := [part for part in parts if part.runs.starts]:
        how = ", whose rows alternate there" * any(part.runs.interleaved for part in several)
        count = sum(len(part.runs.starts) + 1 for part in several)
        yield f"Found {count} runs in {_named(several)}{how}."
    timed = [line for line in lines if line.clock.known and not line.in_steps and line.length > 1]
    if dt is not None and (others := [line for line in timed if not np.isclose(line.clock.step, dt, rtol=1e-3)]):
        note = f"--dt {dt:g} replaced the times in {_named(others)}"
        if len(timed) < len(lines):  # it may have been meant for the others alone
            warn(f"{note}, which were {others[0].clock.step:g} ps apart. It applies to every input.")
        yield f"{note}."
    if dt is None and (coarse := [part for part in parts if part.runs.coarse]):
        yield f"The times in {_named(coarse)} have too few digits to tell frames apart. --dt gives new ones."
    if lost := sum(len(line.clock.lost) for line in lines):
        yield f"The time of {counted(lost, 'frame')} is damaged."


def _named(inputs: Sequence[Timeline | Part]) -> str:
    return abridged([os.path.basename(each.name) for each in inputs], 3)


def _notes_on_parts(
    bundles: list[list[int]], parts: Sequence[Part], links: dict[int, tuple[int, int]], chains: list[list[int]]
) -> Iterator[str]:
    if singles := sum(len(bundle) for bundle in bundles if len(bundle) > 1):
        yield f"Took {singles:,} files of one frame each as the frames of one file."
    if links:
        repeated = sum(len(parts[unit]) - kept for unit, (_, kept) in links.items())
        ordered = " in the order of their times" * any(late != early + 1 for early, (late, _) in links.items())
        yield (
            f"Joined {sum(map(len, chains))} restart parts into {counted(len(chains), 'run')}{ordered}, "
            f"and dropped {counted(repeated, 'repeated frame')}."
        )
    elif len(chains) > 1:
        yield f"Took the {len(chains)} inputs as independent runs."
