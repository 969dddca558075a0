import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.tables.table_frames import open_tables
from mdmanifold.options.inputs import InputOptions

POINTS = np.random.default_rng(0).normal(size=(23, 3))
TABLE = pd.DataFrame(POINTS, columns=["a", "b", "c"])
DISTANCES = cdist(POINTS, POINTS)


def opened(*inputs, recipe=None, **options):
    return open_tables(inputs, InputOptions(**options), recipe)


def data_of(frames):
    return frames.read(slice(0, len(frames))).data


def test_every_row_leads_back_to_its_own_table_and_frame(tmp_path):
    TABLE.to_csv(tmp_path / "one.csv", index=False)
    frames = pickle.loads(pickle.dumps(opened(tmp_path / "one.csv", -TABLE[["c", "b", "a"]][:9], skip=2, stride=3)))
    origin = frames.origin()
    assert origin.frame.tolist() == [*range(2, 23, 3), *range(2, 9, 3)]
    assert origin.runs == (0, 1)
    assert np.isnan(origin.time).all()
    np.testing.assert_allclose(data_of(frames), POINTS[origin.frame] * (1 - 2 * origin.trajectory[:, None]))
    np.testing.assert_allclose(frames.take(np.array([8, 0])), [-POINTS[5], POINTS[2]])


def test_restart_parts_are_one_run_and_ranges_go_by_time():
    timed = TABLE.assign(time=2.0 * np.arange(23))
    frames = opened(timed[:12], timed[10:], begin=4, end=40, columns="b")
    chunk = frames.read(slice(0, len(frames)))
    assert frames.origin().time.tolist() == list(range(4, 41, 2))
    assert chunk.data[:, 0].tolist() == POINTS[2:21, 1].tolist()
    assert frames.origin().runs == (0, 0)


def test_periods_come_from_the_file_unless_given(tmp_path):
    path = tmp_path / "COLVAR"
    path.write_text("#! FIELDS time phi d\n#! SET min_phi -pi\n#! SET max_phi pi\n0 0.5 1.5\n1 0.7 1.2\n")
    assert opened(path).space.periods.tolist() == [2 * np.pi, 0]
    assert opened(path, period=360).space.periods.tolist() == [360, 360]
    assert opened(path, period=0).space.periods is None


def test_a_column_that_may_hold_classes_is_pointed_out():
    with pytest.warns(InputWarning, match="If it labels classes"):
        opened(np.column_stack([np.sin(np.arange(60)), np.arange(60) // 20]))


def test_new_tables_are_measured_as_the_map_was():
    recipe = opened(TABLE, columns="c,a", period=5).recipe
    again = opened(TABLE.assign(d=1.5), recipe=recipe)
    assert data_of(again).tolist() == POINTS[:, [2, 0]].tolist()
    assert again.space.periods.tolist() == [5, 5]
    assert data_of(opened(POINTS[:, :2], recipe=recipe)).shape == (23, 2)
    with pytest.raises(InputError, match=r"uses 2 columns \(c, a\)"):
        opened(TABLE[["a", "b"]], recipe=recipe)


def test_options_for_trajectories_are_refused():
    with pytest.raises(InputError, match="--select is for trajectories"):
        opened(TABLE, select="name CA")


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["matrix"] = DISTANCES.astype(np.float32)


LABELS = [f"frame{number}" for number in range(23)]
MATRIX_FILES = {
    "bare.txt": lambda path: np.savetxt(path, DISTANCES),
    "single.npy": lambda path: np.save(path, DISTANCES.astype(np.float32)),
    "numbered.csv": lambda path: pd.DataFrame(DISTANCES).to_csv(path),
    "named.csv": lambda path: pd.DataFrame(DISTANCES, LABELS, LABELS).to_csv(path),
    "cpptraj.dat": lambda path: np.savetxt(
        path, np.column_stack([np.arange(1, 24), DISTANCES]), header=f"Frame {' '.join(map(str, range(1, 24)))}"
    ),
    "ours.h5": write_hdf5,
}


@pytest.mark.parametrize("name", MATRIX_FILES)
def test_a_matrix_loses_the_same_rows_and_columns(tmp_path, name):
    MATRIX_FILES[name](tmp_path / name)
    frames = opened(tmp_path / name, precomputed=True, skip=2, stride=3)
    assert frames.space.metric == "precomputed"
    np.testing.assert_allclose(data_of(frames), DISTANCES[2::3, 2::3], rtol=1e-6)


def test_frames_evenly_spaced_on_a_line_keep_their_first_column(tmp_path):
    line = np.abs(np.arange(8.0)[:, None] - np.arange(8))
    np.savetxt(tmp_path / "line.txt", line)
    assert data_of(opened(tmp_path / "line.txt", precomputed=True)).tolist() == line.tolist()


def test_new_rows_of_distances_go_to_the_frames_of_the_map():
    recipe = opened(DISTANCES, precomputed=True, stride=2).recipe
    for new in (DISTANCES[:5], DISTANCES[:5, ::2]):
        assert data_of(opened(new, recipe=recipe)).tolist() == DISTANCES[:5, ::2].tolist()


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (POINTS, "23 rows and 3 columns"),
        (np.triu(DISTANCES), "not symmetric"),
        (np.exp(-DISTANCES), "diagonal"),
        (-DISTANCES, "negative"),
        (np.where(np.eye(23, k=2), np.nan, DISTANCES), "nan in row 1, column 3"),
    ],
)
def test_what_is_no_distance_matrix_is_refused(matrix, cause):
    with pytest.raises(InputError, match=cause):
        opened(matrix, precomputed=True)
