"""The default method: kinetic where time supports it, else the diffusion map, and it says why."""

import h5py
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mdmanifold as mm
from tests.support.series import correlation, relaxing, switching


@pytest.fixture(scope="module")
def state():
    return switching(np.random.default_rng(0), 900, 20)


@pytest.fixture(scope="module")
def series(state):
    return np.column_stack(
        [1e-3 * (6 * state + relaxing(np.random.default_rng(1), 900, 0.5, 2).T[0]), np.arange(900) ** 3 % 97]
    )


def assert_chosen(result, method, reason):
    assert result.to_dict()["method"] == result.settings["method"] == method
    assert reason in result.notes[-1] and result.notes[-1] in str(result).replace("\n", " ")


def test_a_series_without_times_gets_a_kinetic_map(series, state, tmp_path):
    result = mm.embed(series)
    assert_chosen(result, "kinetic", "time order")
    assert correlation(result.cv[:, 0], state) > 0.97
    with h5py.File(result.project(series[:50]).save(tmp_path / "cv.h5")) as file:
        np.testing.assert_allclose(file["slow"][:, 0], result.cv[:50, 0], atol=1e-6)
        assert file["layout"].shape == (50, 2)


def test_many_short_runs_are_enough_together(series, state):
    result = mm.embed(np.split(series, 180))
    assert_chosen(result, "kinetic", "time order")
    assert correlation(result.cv[:, 0], state) > 0.97


def test_without_usable_time_it_is_the_diffusion_map(series, state):
    shuffled = np.random.default_rng(0).permutation(series)
    assert_chosen(result := mm.embed(shuffled), "diffusion", "no motion outlasts")
    np.testing.assert_array_equal(result.cv, mm.embed(shuffled, method="diffusion").cv)
    assert result.record.slow is result.record.layout is None and result.record.space.shape == (900, 2)
    assert_chosen(mm.embed(series[:300]), "diffusion", "these have 299")
    assert_chosen(mm.embed(series, bias=1.0 * state, temperature=300), "diffusion", "a bias")
    assert_chosen(mm.embed(cdist(series, series), precomputed=True), "diffusion", "needs features")


def test_a_sorted_table_is_no_time_series(series, state):
    for key in state, series[:, 1]:
        table = np.random.default_rng(0).permutation(np.column_stack([series, key]))
        assert_chosen(mm.embed(table[np.argsort(table[:, 2], kind="stable"), :2]), "diffusion", "sorted")
    excursion = np.random.default_rng(0).normal(size=(2000, 2))
    excursion[700:730] += 10
    assert_chosen(mm.embed(excursion), "kinetic", "time order")


@pytest.mark.parametrize(("name", "method"), [("alpha", "diffusion"), ("degree", "polypca"), ("lag", "kinetic")])
def test_a_setting_selects_its_method(series, name, method):
    assert_chosen(mm.embed(series[:200], **{name: 1}), method, f"--{name} is a setting")


def test_a_kinetic_map_that_was_asked_for_says_what_time_could_not_do(series, tmp_path):
    result = mm.embed(np.random.default_rng(0).permutation(series), method="kinetic")
    assert "Time resolves no coordinate at a lag of 1 frame; geometry supplies cv1, cv2." in result.notes
    assert mm.load(result.save(tmp_path / "cv.h5")).record.slow.shape == (900, 0)
    with pytest.raises(mm.InputError, match="needs features"):
        mm.embed(cdist(series, series), method="kinetic", precomputed=True)


def test_given_features_and_atoms_are_honoured(data):
    job = {"inputs": data / "ala2/run2.xtc", "top": data / "ala2/ala2.gro", "stride": 4}
    assert mm.embed(**job, features="torsions").model.n_features_in_ == 2
    assert "among 22 atoms" in mm.embed(**job, select="all").model.chosen_features_
    assert_chosen(mm.embed(**job, features="rmsd"), "diffusion", "needs features")
