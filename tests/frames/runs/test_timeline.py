"""Ranges, restart parts and replicas."""

import pickle

import mdtraj as md
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.opening import open_frames
from mdmanifold.frames.runs.clock import Clock
from mdmanifold.frames.runs.timeline import Timeline, choose_rows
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


def timed(lab, n_frames, step=2.0):
    run = lab.protein(lab.sequence[:3], n_frames)
    run.time = step * np.arange(n_frames)
    return run


def saved(folder, **runs):
    for name, run in runs.items():
        run.save(str(folder / name.replace("_", ".")))
    return [str(folder / name.replace("_", ".")) for name in runs]


def data_of(frames):
    return frames.read(slice(None)).data


@given(order=st.permutations(range(5)), overlap=st.integers(0, 3), stride=st.integers(1, 3))
@settings(max_examples=25, deadline=None, derandomize=True)
def test_parts_in_any_order_are_one_run_and_keep_their_numbers(order, overlap, stride):
    parts = [np.arange(20 * part, 20 * part + 20 + overlap) for part in order]
    origin, _ = origin_of(*parts, stride=stride)
    assert origin.run_starts.tolist() == [0]
    assert (np.diff(origin.time) > 0).all()
    assert len(origin.time) == 100 + overlap or stride > 1
    assert origin.time.tolist() == [parts[i][frame] for i, frame in zip(origin.trajectory, origin.frame, strict=True)]


def test_parts_of_several_replicas_find_their_own_by_the_repeated_frame(lab, tmp_path):
    one, other = timed(lab, 30), timed(lab, 30)
    paths = saved(tmp_path, a_trr=one[15:], b_trr=other[:16], c_trr=one[:16], d_trr=other[15:])
    paths = [paths[index] for index in (1, 0, 2, 3)]  # so that the times agree with the wrong pairs
    frames = lab.open(paths, top=one.topology)
    assert frames.origin().run_starts.tolist() == [0, 30]
    np.testing.assert_array_equal(data_of(frames), data_of(lab.open([other, one])))


@pytest.mark.parametrize(
    ("names", "runs"),
    [
        ("r1/md.part2 r1/md r2/md.part2 r2/md", (0, 0, 1, 1)),
        ("part2_a part2_b part1_b part1_a", (0, 1, 1, 0)),
        ("w x y z", (0, 1, 2, 3)),
    ],
)
def test_parts_that_repeat_no_frame_go_by_their_names_or_stay_apart(names, runs):
    late = {"r1/md.part2", "r2/md.part2", "part2_a", "part2_b", "w", "x"}
    timelines = [Timeline(name, 10, Clock(10.0 * (name in late), 1.0)) for name in names.split()]
    assert choose_rows(timelines, InputOptions()).runs == runs


def test_separate_inputs_are_never_joined():
    timelines = [Timeline(f"window{index}", 11, Clock(10.0 * index, 1.0)) for index in (1, 0, 2)]
    origin = choose_rows(timelines, InputOptions(), separate=True).origin()
    assert (origin.run_starts.tolist(), origin.trajectory[::11].tolist()) == ([0, 11, 22], [0, 1, 2])


@pytest.mark.parametrize("copy", ["trr", "dcd", "thinned", "second half", "fitted", "same file"])
def test_a_copy_of_a_run_is_left_out(lab, tmp_path, copy):
    run, replica = timed(lab, 40), timed(lab, 40)
    replica.xyz[0] = run.xyz[0]
    again = {"thinned": run[::5], "second half": run[20:], "fitted": run[:].superpose(replica)}.get(copy, run)
    name = {"dcd": "again_dcd", "same file": "run_xtc"}.get(copy, "again_trr")
    paths = [*saved(tmp_path, run_xtc=run, replica_xtc=replica), *saved(tmp_path, **{name: again})]
    with pytest.warns(InputWarning, match=r"is a copy of frames in .*run.xtc"):
        origin = lab.open(paths, top=run.topology).origin()
    assert (origin.run_starts.tolist(), len(origin.frame)) == ([0, 40], 80)
    assert len(lab.open(paths, top=run.topology, label=["a", "a", "b"])) == 80 + len(again)


def test_short_runs_of_a_small_broken_molecule_are_no_copies(data):
    run = md.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")[:1500]
    frames = open_frames([run[start : start + 10] for start in range(0, 1500, 10)], InputOptions())
    assert "copy" not in " ".join(frames.notes)
    assert frames.origin().run_starts.tolist() == [0]


def test_a_copy_that_was_made_whole_is_noticed(data):
    run = md.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")[:40]
    broken = run[:]
    broken.xyz[:, ::2] += run.unitcell_vectors[:, None, 0]
    with pytest.warns(InputWarning, match="Input 2 is a copy"):
        open_frames([run, broken], InputOptions())


def test_a_copy_in_memory_keeps_its_rows_and_is_pointed_out(lab):
    with pytest.warns(InputWarning, match="Input 2 is a copy"):
        assert len(lab.open([run := timed(lab, 10), run[:]])) == 20


def test_a_file_that_holds_a_run_twice_keeps_its_frames_and_says_so(data, tmp_path):
    run = md.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")[:80]
    run.time = 2.0 * (np.arange(80) % 40)
    twice, replicas = saved(tmp_path, twice_xtc=run[:40].join(run[:40]), replicas_xtc=run)
    with pytest.warns(InputWarning, match="repeats an earlier run"):
        assert len(open_frames([twice], InputOptions(top=[data / "ala2/ala2.gro"]))) == 80
    assert len(open_frames([replicas], InputOptions(top=[data / "ala2/ala2.gro"]))) == 80


@pytest.mark.parametrize("options", [{}, {"skip": 2, "stride": 3}, {"dt": 5, "begin": 20}])
def test_files_of_one_frame_are_as_one_file(lab, tmp_path, options):
    run = timed(lab, 12)
    singles = saved(tmp_path, **{f"s{index}_pdb": frame for index, frame in enumerate(run)})
    apart, together = lab.open(singles, **options), lab.open(saved(tmp_path, all_pdb=run), **options)
    np.testing.assert_array_equal(data_of(apart), data_of(together))
    np.testing.assert_array_equal(apart.origin().time, together.origin().time)
    np.testing.assert_array_equal(apart.origin().trajectory, together.origin().frame)
    assert apart.origin().run_starts.tolist() == [0]


def test_dumped_frames_are_put_in_order_and_other_structures_are_not():
    assert origin_of(*([time] for time in (0, 1, 10, 11, *range(2, 10))))[0].time.tolist() == list(range(12))
    assert origin_of([50], [0], [7], [0])[0].trajectory.tolist() == [0, 1, 2, 3]


def test_dt_overrides_the_times_of_a_file():
    for dt in (1, 2):
        origin, _ = origin_of(np.arange(400) % 100, dt=dt)
        assert (origin.run_starts.tolist(), origin.time.tolist()) == ([0], list(range(0, 400 * dt, dt)))
    origin, notes = origin_of(np.arange(10, 21), np.arange(11), dt=4, begin=60)
    assert origin.time.tolist() == list(range(60, 81, 4))
    assert "--dt 4 replaced" in notes
    assert origin_of(100 + 4 * np.arange(5), dt=4)[0].time[0] == 100
    with pytest.warns(InputWarning, match="applies to every input"):
        origin_of(np.arange(5), np.zeros(5), dt=3)


@pytest.mark.parametrize("stamp", [np.nan, np.inf, 0, -3e38, 1e30])
def test_one_damaged_time_is_the_only_one_lost(stamp):
    times = np.where(np.arange(50) == 30, stamp, 2.0 * np.arange(50))
    origin, _ = origin_of(times, 100 + 2 * np.arange(10), begin=10)
    np.testing.assert_array_equal(origin.time, np.where(np.arange(5, 60) == 30, np.nan, 2 * np.arange(5, 60)))
    assert origin.run_starts.tolist() == [0]


@given(start=st.integers(2 * 10**7, 6 * 10**7), length=st.integers(50, 300), step=st.sampled_from([0.5, 1]))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_times_that_single_precision_rounds_together_are_recovered(start, length, step):
    times = start + step * np.arange(length)
    np.testing.assert_allclose(origin_of(times)[0].time, times, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("times", "frames", "starts"),
    [
        (np.r_[0:30, 25:40], np.r_[0:25, 30:45], [0]),
        (np.r_[0:30, 0:20, 15:30], np.r_[0:45, 50:65], [0, 30]),
        (np.r_[0:30, 60:90], np.r_[0:60], [0, 30]),
        (np.r_[0:30, 31:60], np.r_[0:59], [0]),
        (np.tile(np.r_[0:5], 20), np.r_[0:100], list(range(0, 100, 5))),
        (np.r_[0, 3, 4, 9, 20, 22, 37, 12, 13, 19, 40], np.r_[0:11], [0, 7]),
        (np.random.default_rng(0).permutation(60), np.r_[0:60], [0]),
    ],
    ids=["restart", "cat", "missing part", "missing frame", "short runs", "picked frames", "shuffled"],
)
def test_runs_within_one_file(times, frames, starts):
    origin, _ = origin_of(times)
    assert (origin.frame.tolist(), origin.run_starts.tolist()) == (frames.tolist(), starts)


def test_walkers_merged_into_one_trajectory_are_taken_apart(lab, tmp_path):
    one, other = timed(lab, 30), timed(lab, 30)
    (path,) = saved(tmp_path, merged_trr=one.join(other)[np.arange(60).reshape(2, 30).T.ravel()])
    frames = lab.open(path, top=one.topology, stride=2)
    assert frames.origin().run_starts.tolist() == [0, 15]
    np.testing.assert_array_equal(data_of(frames), data_of(lab.open([one, other], stride=2)))
