"""Which row of a bias or weight table belongs to which frame. Times pair them only where both are on one clock."""

import os
from dataclasses import dataclass

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.runs.clock import ROUNDING, Clock
from mdmanifold.frames.runs.within import as_array
from mdmanifold.frames.tables.table import Table
from mdmanifold.record import Origin

NO_ROW = -1

_IN_ORDER = "If the rows are those frames, one for one, give the true time between frames with --dt"
_ONE_ROW_EACH = "Give a table with exactly one row for each frame, and the time between frames with --dt."


@dataclass(frozen=True)
class _Frames:
    """Those taken from one input, and the clock of the whole file as far as they show it."""

    file: str
    length: int
    frame: np.ndarray
    time: np.ndarray
    clock: Clock
    run_length: int
    """Frames in all the parts of its run."""
    assumed_start: bool
    """Whether its first frame is at time 0 only because --dt puts it there."""

    @classmethod
    def of(cls, origin: Origin, rows: slice) -> "_Frames":
        source, frame, time = int(origin.trajectory[rows.start]), origin.frame[rows], origin.time[rows]
        known, clock = np.isfinite(time), Clock()
        if known.any():
            step = np.median(np.diff(time[known]) / np.diff(frame[known])) if known.sum() > 1 else np.nan
            first = known.argmax()
            clock = Clock(float(time[first] - (frame[first] * step if frame[first] else 0)), float(step))
            if not known.all():
                time = np.where(
                    known, time, np.interp(frame, frame[known], (time - step * frame)[known]) + step * frame
                )
        run_length = np.sum(origin.lengths, where=np.equal(origin.runs, origin.runs[source]))
        assumed = origin.dt_given and abs(clock.start) < 1e-6
        return cls(origin.files[source], origin.lengths[source], frame, time, clock, int(run_length), assumed)

    def __str__(self) -> str:
        return f"{self.file} ({_describe(self.time)})"


def join(table: Table, origin: Origin, rows: slice) -> np.ndarray:
    """Positions in `table.values` for the rows of one input: by time where both have it, else by counting.

    Only the input's very last frame may get `NO_ROW`, since a killed run leaves its files one step apart.
    """
    frames = _Frames.of(origin, rows)
    same_count = len(table.values) == frames.length
    if same_count and os.path.abspath(table.name) == frames.file:
        return frames.frame
    if table.time is None or np.isnan(frames.time).any():
        return _in_order(table, frames, table.name if table.time is None else frames.file)
    # Trajectories store time in single precision, and engines add up a single-precision step.
    spacing = _spacing(table.time)
    tolerance = 2.5 * ROUNDING * np.abs(frames.time) + 1e-3 * spacing + 1e-6
    if same_count and (np.abs(table.time[frames.frame] - frames.time) <= tolerance).all():
        return frames.frame
    if table.runs.coarse:
        return _in_order(table, frames, table.name)
    current = as_array(table.runs.kept)
    time = table.time[current]
    stated = frames.assumed_start or (origin.dt_given and not np.isclose(spacing, frames.clock.step, rtol=0.01))
    if stated and frames.length in (len(current), len(table.values)):
        return _in_order(table, frames, frames.file)
    if (np.diff(frames.time) < 0).any() and len(np.unique(frames.time)) < len(frames.time):
        raise InputError(
            f"The times in {frames.file} start again, so its frames cannot be matched to the rows of {table.name}. "
            "Give each run a file of its own; or, if a converter wrote those times, the true time between frames "
            "with --dt."
        )
    if table.runs.starts and (np.diff(time) <= 0).any():
        # A run that was given up early and begun again is the only other run that cannot be the frames' own.
        rivals = any(table.time[run[-1]] >= frames.time.max() for run in table.runs.rows[:-1])
        if rivals or table.runs.interleaved:
            raise _several_runs(table, frames)
    _check_clocks(table.name, time, frames, origin)

    positions = _nearest(time, frames.time)
    off = np.abs(time[positions] - frames.time)
    missing = off > np.minimum(tolerance, spacing / 2 or np.inf)
    positions = current[positions]
    if ROUNDING * np.abs(time).max() > spacing > 0 and (off[~missing] > 0.01 * spacing).any():
        raise InputError(
            f"{frames} is so late in its run that rounding moves its times by as much as the {spacing:g} ps between "
            f"the rows of {table.name}, so a frame could get its neighbour's. {_ONE_ROW_EACH}"
        )
    is_last = frames.frame[-1] == frames.length - 1 and frames.time[-1] > time.max()
    if is_last and missing[-1] and missing.sum() == 1 < len(missing):
        positions[-1], missing[-1] = NO_ROW, False
    if missing.any():
        raise InputError(
            f"{table.name} ({_describe(time)}) has no row for {missing.sum():,} of the {len(missing):,} frames taken "
            f"from {frames}, the first at {frames.time[missing][0]:.10g} ps. {_remedy(time, frames, missing)}"
        )
    return positions


def _in_order(table: Table, frames: _Frames, timeless: str) -> np.ndarray:
    """The frames may hold those that a restart wrote again, as the table does, or lack them."""
    current = as_array(table.runs.kept)
    if frames.length not in (len(table.values), len(current)):
        raise InputError(
            f"{table.name} has {len(current):,} rows and {frames.file} has {frames.length:,} frames. {timeless} holds "
            "no usable times, so they are paired in order and the counts must match. Give one row for each frame."
        )
    if table.runs.interleaved and not (table.name.startswith("<") and frames.file.startswith("<")):
        raise _several_runs(table, frames)
    return frames.frame if len(table.values) == frames.length else current[frames.frame]


def _several_runs(table: Table, frames: _Frames) -> InputError:
    return InputError(
        f"{table.name} holds several rows for the same time, as when walkers or runs share a file, so it cannot "
        f"be matched to {frames.file}. Give each run a file of its own."
    )


def _check_clocks(name: str, time: np.ndarray, frames: _Frames, origin: Origin) -> None:
    """Equal numbers on two clocks are no match, so this does not depend on which of the frames are taken."""
    own, spacing, span = frames.clock, _spacing(time), np.ptp(time)
    differ = f"The clocks of {name} ({_describe(time)}) and {frames}"
    if abs(spacing / own.step - 1) > 0.01:
        counts = [count for count in {frames.length, frames.run_length} if abs(len(time) - count) <= 1 + count / 100]
        if counts and abs(span / (own.step * frames.run_length) - 1) > 0.1:
            hint = "" if own.counts_frames else f" ({own.step:g}, if their own times are right)"
            raise InputError(
                f"{differ} differ: there are {len(time):,} rows for {counts[0]:,} frames, but at other times. "
                "`plumed driver` and converters write frame numbers where they know no time. "
                + (f"{_IN_ORDER}{hint}, and they are paired in order." if len(time) == frames.length else _ONE_ROW_EACH)
            )
    elif len(time) == frames.length and abs(time[0] - own.start) > spacing / 2 + ROUNDING * abs(own.start):
        raise InputError(
            f"{differ} may differ: there are as many rows as frames, but they start at {time[0]:.10g} and "
            f"{own.start:.10g} ps. If the rows are those frames, one for one, delete the table's column of times. "
            "If both clocks are right, delete the rows that have no frame."
        )
    end = own.start + own.step * (frames.run_length - 1)
    # Only a table that ends with the frames shows that the first of them is at time 0.
    early = time.max() + 1.001 * max(spacing, own.step) < own.at(frames.length - 1)
    if frames.assumed_start and (early or time.max() - end > 0.999 * own.step):
        raise InputError(
            f"--dt puts the first frame of {frames.file} at time 0, but OpenMM, NAMD and Amber write it one interval "
            f"later, and {name} ends at {time.max():.10g} ps, not with the frames at {end:.10g}. Either could be "
            "meant. Cut the two files to exactly one row for each frame, starting with the row at "
            f"{own.step:.10g} ps for those engines. If the frames' own times are right, leave out --dt instead."
        )
    numbered, counted = own.counts_frames or (own.step == 1 and own.start < 0), Clock(time[0], spacing).counts_frames
    if not (numbered or counted):
        return
    longer = time.max() > 1.05 * max(end, np.nanmax(origin.time)) + 2
    shorter = time.max() + spacing < 0.95 * own.at(frames.length - 1)
    if numbered and not origin.dt_given and (longer or (shorter and not counted)):
        raise InputError(
            f"{differ} may differ: the frames' times are their numbers, as after a conversion from DCD, and the table "
            "ends elsewhere. Give the true time between frames with --dt, even if it is 1."
        )
    if counted and not np.isclose(own.step, 1) and (longer or (shorter and frames.time.max() <= time.max())):
        raise InputError(
            f"{differ} may differ: the table's times are 0, 1, 2 and so on, and it ends elsewhere. If `plumed driver` "
            f"wrote them, they are frame numbers: run it on this very file with --timestep {own.step:.10g}. If they "
            "are true times, cut the longer of the two files to end where the other does."
        )


def _nearest(table_time: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Of rows with the same time, the later."""
    times, from_end = np.unique(table_time[::-1], return_index=True)
    return len(table_time) - 1 - from_end[np.searchsorted((times[1:] + times[:-1]) / 2, time)]


def _spacing(time: np.ndarray) -> float:
    steps = np.diff(time)
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def _describe(time: np.ndarray) -> str:
    return f"{time.min():.10g} to {time.max():.10g} ps" + f", every {_spacing(time):.6g} ps" * (len(time) > 1)


def _remedy(table_time: np.ndarray, frames: _Frames, missing: np.ndarray) -> str:
    """Leaving frames out would hide a difference between the clocks, so it is advised only where none is likely."""
    found, own, spacing = np.flatnonzero(~missing), frames.clock, _spacing(table_time)
    counted = own.counts_frames or Clock(table_time[0], spacing).counts_frames
    limit = 1.1 if counted and not np.isclose(spacing, own.step) else 10
    covered = (np.ptp(table_time) + spacing) / (own.step * np.array([frames.length, frames.run_length]))
    one_clock = ((1 / limit < covered) & (covered < limit)).any() and not (frames.assumed_start and table_time[0] > 0)
    if one_clock and len(found) > 1 and len(set(np.diff(found))) == 1:
        time, frame = frames.time[found], frames.frame[found]
        if found[1] - found[0] == 1:
            return (
                "Check that the two belong together, or take the frames it covers with "
                f"--begin {time[0]:.10g} --end {time[-1]:.10g}."
            )
        if table_time.max() + time[1] - time[0] > frames.time.max():
            return (
                "A bias cannot be interpolated between rows. Take the frames that have one with "
                f"--skip {frame[0]} --stride {frame[1] - frame[0]}."
            )
    return (
        "Their clocks may differ. Check that the two come from the same run, and that both hold times in ps: "
        "`plumed driver` and converters write frame numbers where they know no time."
    )
