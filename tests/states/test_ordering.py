import numpy as np
import pytest
from scipy import signal

from mdmanifold.states.ordering import in_time_order


def cut(rows, length):
    return [slice(start, start + length) for start in range(0, rows, length)]


@pytest.mark.parametrize(("rows", "length"), [(300, 300), (5000, 10), (200_000, 200_000), (200_000, 50)])
def test_one_column_with_memory_shows_the_order(rows, length):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(rows, 3))
    points[:, 2] = signal.lfilter([1], [1, -0.6], points[:, 2])
    assert in_time_order(points, cut(rows, length))
    assert not in_time_order(rng.permutation(points), cut(rows, length))


@pytest.mark.parametrize("length", [1, 2, 3, 5, 100, 3000])
def test_files_of_independent_samples_are_not_in_order_however_they_differ(length):
    for rng in map(np.random.default_rng, range(10)):
        offsets = np.repeat(rng.normal(0, 10, (3000 // length, 4)), length, axis=0)
        points = offsets + rng.standard_t(2, (3000, 4)) * [1, 1, 1, 0]
        assert not in_time_order(points, cut(3000, length))


def test_states_that_differ_only_in_width_show_the_order():
    widths = np.repeat([1, 5] * 10, 100)[:, None]
    assert in_time_order(np.random.default_rng(0).normal(size=(2000, 2)) * widths, cut(2000, 2000))


def test_only_the_given_runs_are_looked_at():
    steps = np.random.default_rng(0).normal(size=(1000, 1))
    points = np.vstack([steps.cumsum(axis=0), steps])
    assert [in_time_order(points, [run]) for run in cut(2000, 1000)] == [True, False]
