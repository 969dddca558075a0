"""A run that is given several times counts once, and rows that agree by chance are no copy."""

import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.errors import InputWarning
from mdmanifold.frames.opening import open_frames
from mdmanifold.options.inputs import InputOptions

RANDOM = np.random.default_rng(0)
STATE = np.cumsum(RANDOM.random(1500) < 0.01) % 2
A, B = RANDOM.normal(size=(2, 1500, 2)) + np.outer(STATE, [8, 0])
TIMED = pd.DataFrame({"time": np.arange(1500.0), "x": A[:, 0], "y": A[:, 1]})
THRICE = {
    "list": [A] * 3,
    "stacked": [np.tile(A, (3, 1))],
    "times start again": [pd.concat([TIMED] * 3)],
    "times go on": [pd.concat([TIMED] * 3).assign(time=np.arange(4500.0))],
    "in part": [np.vstack([A, A[700:], A[:60]])],
}


def opened(inputs, **options):
    frames = open_frames(inputs, InputOptions(**options))
    return frames.data, frames.origin().run_starts.tolist(), frames.notes


@pytest.mark.parametrize("options", [{}, {"dt": 2, "stride": 7}])
@pytest.mark.parametrize("how", THRICE)
def test_copies_are_left_out(how, options):
    with pytest.warns(InputWarning, match="a copy"):
        values, starts, notes = opened(THRICE[how], **options)
    np.testing.assert_array_equal(values, A[:: options.get("stride")])
    assert starts == [0]
    assert "restart" not in " ".join(notes)


def test_what_follows_a_copy_is_another_run():
    with pytest.warns(InputWarning, match="3,000 rows"):
        values, starts, _ = opened([np.vstack([A, A, B, B]).round(2)])
    np.testing.assert_array_equal(values, np.vstack([A, B]).round(2))
    assert starts == [0, 1500]


def test_copies_leave_errors_and_weights_as_they_were():
    table = TIMED.assign(logweight=0.1 * A[:, 1])
    once = mm.embed(table, landmarks=50)
    with pytest.warns(InputWarning, match="a copy"):
        thrice = mm.embed(pd.concat([table] * 3), landmarks=50)
    np.testing.assert_array_equal(thrice.log_weight, once.log_weight)
    assert [b.population_error for b in thrice.basins()] == [b.population_error for b in once.basins()]


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.integers(0, 2, (50_000, 1)),
        np.cumsum(RANDOM.random((50_000, 6)) < 0.003, axis=0) % 2,
        RANDOM.poisson(0.3, (50_000, 2)),
        np.cumsum(RANDOM.integers(-1, 2, (50_000, 1)), axis=0),
        np.repeat(A, 3, axis=0),
        np.vstack([A, A[5:6], B]),
        np.column_stack([np.tile(A[:, 0], 2), np.r_[A[:, 1], B[:, 1]]]),
        np.ones((200, 2)),
    ],
)
def test_flags_counts_and_single_rows_are_no_copies(values):
    assert len(opened([values])[0]) == len(values)
