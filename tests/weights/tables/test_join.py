"""Each frame gets its own row, or there is a refusal; and following a refusal's advice gives it its own row."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

from mdmanifold.errors import InputError
from mdmanifold.frames.runs.clock import Clock
from mdmanifold.frames.runs.timeline import Timeline, choose_rows
from mdmanifold.frames.tables.table import read_table
from mdmanifold.options.inputs import InputOptions
from mdmanifold.weights.tables.join import NO_ROW, join


def joined(stamps, table_time, **options):
    """The frames taken, and their rows. `stamps` are the frames' times as their file has them."""
    line = Timeline("run.xtc", len(stamps), Clock.of(np.asarray(stamps, np.float32)))
    origin = choose_rows([line], InputOptions(**options)).origin()
    table = pd.DataFrame({"v": np.random.default_rng(0).normal(size=len(table_time))})
    table = table if np.isnan(table_time).all() else table.assign(time=table_time)
    rows = join(read_table(table), origin, slice(0, len(origin.frame)))
    return origin.frame[rows != NO_ROW], rows[rows != NO_ROW]


def advice(message, true_step):
    options = {name: float(value) for name, value in re.findall(r"--(begin|end) ([-\d.e+]+\d|\d)", message)}
    options |= {name: int(value) for name, value in re.findall(r"--(skip|stride) (\d+)", message)}
    return options | ({"dt": true_step} if "--dt" in message else {})


CLOCKS = {
    "true": lambda time: time,
    "numbers": lambda time: np.arange(len(time), dtype=float),
    "numbers again and again": lambda time: np.arange(len(time)) % 100.0,
    "ns": lambda time: time / 1000,
    "steps": lambda time: time * 500,
    "none": lambda time: time * np.nan,
}


@pytest.mark.parametrize(
    ("frame_clock", "table_clock"),
    [("true", name) for name in ("true", "numbers", "ns", "steps")]
    + [(name, "true") for name in ("numbers", "numbers again and again", "none")],
)
def test_no_advice_leads_to_a_wrong_pairing(frame_clock, table_clock):
    solved = 0
    for step, ratio, share, own in product([0.2, 2, 8], [1, 0.25, 2], [1, 0.6], [{}, {"skip": 150}, {"stride": 4}]):
        if table_clock != "true" and ratio != 1:
            continue  # a program that knows no time writes a row for each frame
        frames, rows = step * np.arange(401), step * ratio * np.arange(int(400 * share / ratio) + 1)
        options = dict(own)
        for _ in range(3):
            try:
                taken, found = joined(CLOCKS[frame_clock](frames), CLOCKS[table_clock](rows), **options)
            except InputError as error:
                options |= advice(str(error), step)
                continue
            np.testing.assert_allclose(rows[found], frames[taken], err_msg=f"{step, ratio, share, options}")
            solved += 1
            break
        else:
            assert not (ratio == share == 1), "a row for each frame can always be paired"
    assert solved


@pytest.mark.parametrize("options", [{}, {"end": 80}, {"stride": 8}])
@pytest.mark.parametrize("numbered", ["frames", "rows"])
def test_frame_numbers_are_no_clock_whichever_frames_are_taken(numbered, options):
    clocks = np.arange(201.0), 8.0 * np.arange(201)
    with pytest.raises(InputError, match=r"clocks .* differ") as refusal:
        joined(*clocks[:: 1 if numbered == "frames" else -1], **options)
    assert not re.search("--begin|--end|--stride", str(refusal.value))


def test_true_picoseconds_can_be_confirmed():
    with pytest.raises(InputError, match="--dt, even if it is 1"):
        joined(np.arange(50), np.arange(200.0))
    assert joined(np.arange(50), np.arange(0, 49.5, 0.5), dt=1)[1].tolist() == list(range(0, 100, 2))


@pytest.mark.parametrize(("first", "count"), [(0, 51), (0, 200), (1, 200), (0, 40), (1, 40)])
def test_a_first_frame_that_may_be_one_interval_late_is_not_guessed(first, count):
    timeless, rows = np.full(50, np.nan), 2.0 * np.arange(first, count)
    with pytest.raises(InputError, match=r"Either could be meant.*one row for each frame.*row at 2 ps.*leave out --dt"):
        joined(timeless, rows, dt=2, skip=5, end=60)
    cut = rows[rows >= 2][:50]
    frames, found = joined(timeless[: len(cut)], cut, dt=2, skip=5)
    assert cut[found].tolist() == (2.0 * (frames + 1)).tolist()
    frames, found = joined(2.0 * np.arange(50), rows, skip=5, end=60)
    assert rows[found].tolist() == (2.0 * frames).tolist()


def test_as_many_rows_as_frames_from_another_start_is_a_question_with_two_right_answers():
    frames, rows = 2.0 * np.arange(1, 51), 2.0 * np.arange(50)
    with pytest.raises(InputError, match=r"delete the table's column of times.*delete the rows that have no frame"):
        joined(frames, rows, end=50)
    assert joined(frames, rows * np.nan)[1].tolist() == list(range(50))
    assert joined(frames, rows[1:])[1].tolist() == list(range(49))


@pytest.mark.parametrize("start", [3e7, 3e7 + 1, 5e7 + 3])
def test_frames_late_in_a_run_get_their_own_rows_or_none(start):
    frames, rows = start + np.arange(200), start + np.arange(-5, 205)
    assert joined(frames, rows)[1].tolist() == list(range(5, 205))
    drift = float(np.float32(0.002)) / 0.002  # an engine's time is its steps times a single-precision step
    with pytest.raises(InputError, match=r"neighbour's.*one row for each frame"):
        joined(frames, rows * drift)
    assert joined(frames, frames * drift, dt=1)[1].tolist() == list(range(200))


def test_a_frame_with_a_damaged_time_keeps_its_row():
    assert joined(np.where(np.arange(20) == 7, np.nan, 4 * np.arange(20)), 2.0 * np.arange(39))[1][7] == 14


def test_frames_without_times_may_hold_or_lack_what_a_restart_wrote_again():
    rows = 2.0 * np.r_[0:30, 25:40]
    assert joined(np.full(45, np.nan), rows)[1].tolist() == list(range(45))
    assert joined(np.full(40, np.nan), rows)[1].tolist() == [*range(25), *range(30, 45)]


def test_runs_that_share_a_file_never_lend_each_other_rows():
    run = 2.0 * np.arange(40)
    for frames, rows in [(run, np.tile(run, 2)), (run, np.repeat(run, 2)), (np.tile(run, 2), run)]:
        with pytest.raises(InputError, match="each run a file of its own"):
            joined(frames, rows)
    assert joined(np.tile(run, 2), np.tile(run, 2))[1].tolist() == list(range(80))
    assert joined(run, np.r_[run[:9], run])[1].tolist() == list(range(9, 49))


@pytest.mark.parametrize("count", [61, 201])
def test_a_table_that_may_count_the_frames_of_another_file_is_refused(count):
    frames = 5.0 * np.arange(21)
    with pytest.raises(InputError, match=r"this very file with --timestep 5\..*cut the longer"):
        joined(frames, np.arange(float(count)), end=50)
    assert joined(frames, frames, end=50)[1].tolist() == list(range(11))
    assert joined(frames[frames < count], np.arange(min(count, 101.0)), end=50)[1].tolist() == list(range(0, 51, 5))
