"""Which row of a bias or weight table belongs to which frame."""

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.runs import Rewinds
from mdmanifold.frames.tables.table import Table
from mdmanifold.record import Origin

NO_ROW = -1


def join(table: Table, origin: Origin, rows: slice) -> np.ndarray:
    """Positions in `table.values` for the rows of one input: by time where both have it, else by counting.

    Only the input's very last frame may get `NO_ROW`, since a killed run leaves its files one step apart.
    """
    source = int(origin.trajectory[rows.start])
    file, length, frame, time = origin.files[source], origin.lengths[source], origin.frame[rows], origin.time[rows]
    same_count = len(table.values) == length
    if table.time is None or np.isnan(time).any():
        if not same_count:
            timeless = table.name if table.time is None else file
            raise InputError(
                f"{table.name} has {len(table.values):,} rows and {file} has {length:,} frames. {timeless} holds no "
                "times, so they are paired in order and the counts must match. Give one row for each frame."
            )
        return frame

    # Trajectories store time in single precision, and engines add up a single-precision step.
    tolerance = 3e-7 * np.abs(time) + 1e-3 * np.median(np.abs(np.diff(table.time))) + 1e-6
    if same_count and (np.abs(table.time[frame] - time) <= tolerance).all():
        return frame
    rewinds, several_runs = Rewinds.of(table.time), np.ptp(origin.run_of(np.array([rows.start, rows.stop - 1]))) > 0
    if rewinds.interleaved or (several_runs and len(rewinds.run_starts)):
        raise InputError(
            f"{table.name} holds several rows for the same time, as when walkers or runs share a file, so it cannot "
            f"be matched to {file}. Give each run a file of its own."
        )
    positions = _nearest(table.time, time)
    missing = np.abs(table.time[positions] - time) > tolerance
    if missing[-1] and missing.sum() == 1 < len(frame) and frame[-1] == length - 1 and time[-1] > table.time.max():
        positions[-1], missing[-1] = NO_ROW, False
    if missing.any():
        raise InputError(
            f"{table.name} ({_describe(table.time)}) has no row for {missing.sum():,} of the {len(time):,} frames "
            f"taken from {file} ({_describe(time)}), the first at {time[missing][0]:.10g} ps. "
            + _remedy(table.time, time, frame, missing)
        )
    if (time == frame).all() and table.time.max() > 1.5 * length:
        warn(
            f"The times in {file} are its frame numbers, as after a conversion from DCD, and {table.name} goes on to "
            f"{table.time.max():.10g} ps. Unless the frames really are 1 ps apart, they get the wrong rows: use the "
            "original file with --dt."
        )
    return positions


def _nearest(table_time: np.ndarray, time: np.ndarray) -> np.ndarray:
    """Of rows with the same time, the later."""
    times, from_end = np.unique(table_time[::-1], return_index=True)
    return len(table_time) - 1 - from_end[np.searchsorted((times[1:] + times[:-1]) / 2, time)]


def _describe(time: np.ndarray) -> str:
    step = f", every {np.median(np.diff(time)):.6g} ps" if len(time) > 1 else ""
    return f"{time.min():.10g} to {time.max():.10g} ps{step}"


def _remedy(table_time: np.ndarray, time: np.ndarray, frame: np.ndarray, missing: np.ndarray) -> str:
    found = np.flatnonzero(~missing)
    if len(found) > 1 and len(set(np.diff(found))) == 1:
        if found[1] - found[0] == 1:
            return (
                f"Check that the two belong together, or take the frames it covers with "
                f"--begin {time[found[0]]:.10g} --end {time[found[-1]]:.10g}."
            )
        if table_time.max() + time[found[1]] - time[found[0]] > time.max():
            return (
                "A bias cannot be interpolated between rows. Take the frames that have one with "
                f"--skip {frame[found[0]]} --stride {frame[found[1]] - frame[found[0]]}."
            )
    return "Check that the two files come from the same run, and that the table's times are in ps."
