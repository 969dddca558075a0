"""Ranges, restart parts and replicas."""

import pickle

import numpy as np
import pytest

from mdmanifold.errors import InputError
from mdmanifold.frames.timeline import Clock, Timeline, choose_rows
from mdmanifold.options.inputs import InputOptions


def origin_of(*times, **options):
    timelines = [Timeline(f"part{i}", len(t), Clock.of(np.asarray(t, np.float32))) for i, t in enumerate(times)]
    rows = choose_rows(timelines, InputOptions(**options))
    return rows.origin(), " ".join(rows.notes)


def test_every_row_of_unequal_files_leads_back_to_its_frame(lab, tmp_path):
    runs = [lab.protein(lab.sequence[:3], n_frames) for n_frames in (23, 4, 11)]
    paths = [str(tmp_path / f"run{index}.dcd") for index in range(3)]
    for run, path in zip(runs, paths, strict=True):
        run.save(path)
    frames = lab.open(paths, top=runs[0].topology, skip=2, stride=3, label=["a", "b", "a"])
    chunk = frames.read(slice(None))
    origin = frames.origin()

    assert (origin.runs, origin.lengths, origin.labels, len(frames)) == ((0, 1, 2), (23, 4, 11), ("a", "b", "a"), 11)
    expected = [runs[run].xyz[frame] for run, frame in zip(origin.trajectory, origin.frame, strict=True)]
    np.testing.assert_allclose(chunk.data, expected, atol=1e-5)
    np.testing.assert_array_equal(frames.read(slice(6, 9)).data, chunk.data[6:9])


def test_restart_parts_are_one_run_without_repeats():
    origin, notes = origin_of(np.arange(0, 101), np.arange(100, 201), np.arange(195, 300), np.arange(300, 310))
    np.testing.assert_array_equal(origin.time, np.arange(310))
    assert origin.runs == (0, 0, 0, 0)
    assert origin.trajectory[195] == 2
    assert "7 repeated frames" in notes


def test_other_inputs_are_replicas():
    first = np.arange(100)
    assert origin_of(first, first)[0].runs == (0, 1)
    assert origin_of(first, first + 500)[0].runs == (0, 1)
    assert origin_of(first, first + 100, label=["apo", "holo"])[0].runs == (0, 1)
    assert origin_of(first, first + 10)[0].runs == (0, 1)


def test_a_long_overlap_is_a_restart_only_if_the_frames_are_the_same(lab):
    run, other = lab.protein(n_frames=30), lab.protein(n_frames=30)
    run.time = other.time = np.arange(30.0)
    assert len(lab.open([run[:20], run[5:]])) == 30
    assert len(lab.open([run[:20], other[5:]])) == 45


def test_begin_and_end_include_their_frames_despite_single_precision():
    origin, _ = origin_of(np.arange(100) * 0.1, begin=0.3, end=0.9, stride=2)
    np.testing.assert_array_equal(origin.frame, [3, 5, 7, 9])
    origin, _ = origin_of(np.arange(11), np.arange(10, 21), begin=15)
    np.testing.assert_array_equal(origin.time, np.arange(15, 21))
    np.testing.assert_array_equal(origin_of([0, 1, 5, 0, 1, 5], begin=1)[0].frame, [1, 2, 4, 5])


def test_times_too_large_for_single_precision_lose_no_frame():
    origin, _ = origin_of(2e7 + np.arange(101))
    np.testing.assert_array_equal(origin.time, 2e7 + np.arange(101))


def test_unknown_time_is_not_the_frame_number(lab):
    assert np.isnan(origin_of(np.zeros(5))[0].time).all()
    assert np.isnan(lab.open(lab.protein()).origin().time).all()
    np.testing.assert_array_equal(origin_of(np.zeros(5), dt=2, begin=4)[0].time, [4, 6, 8])
    with pytest.raises(InputError, match="--dt"):
        origin_of(np.zeros(5), begin=1)


@pytest.mark.parametrize("options", [{"skip": -1}, {"stride": 0}, {"dt": 0}, {"begin": 9}, {"label": ["a", "b"]}])
def test_bad_ranges_are_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        origin_of(np.arange(5), **options)


def test_a_billion_rows_take_little_memory():
    rows = choose_rows([Timeline(f"run{i}", 100_000, Clock(0.0, 1.0)) for i in range(10_000)], InputOptions())
    assert len(rows) == 10**9
    assert len(pickle.dumps(rows)) < 2e6
    assert [(index, *frames) for index, _, frames in rows.locate(slice(10**9 - 1, None))] == [(9999, 99_999)]
