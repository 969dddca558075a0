"""A run that is given several times is pointed out, and rows that agree by chance are no copy."""

import numpy as np
import pandas as pd
import pytest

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


@pytest.mark.parametrize("how", THRICE)
def test_copies_keep_their_rows_with_a_warning(how):
    with pytest.warns(InputWarning, match="a copy.*count again"):
        assert len(open_frames(THRICE[how], InputOptions())) == sum(map(len, THRICE[how]))


def test_only_the_copied_rows_are_counted():
    with pytest.warns(InputWarning, match="3,000 rows"):
        open_frames([np.vstack([A, A, B, B]).round(2)], InputOptions())


@pytest.mark.filterwarnings("error")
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
    assert len(open_frames([values], InputOptions())) == len(values)
