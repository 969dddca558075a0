"""The finder invents no state, and finds those that are there. benchmarks/states.py does the same with more seeds."""

import mdtraj as md
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import adjusted_rand_score

import mdmanifold as mm
from mdmanifold.states.cores import core_to_core
from mdmanifold.states.finder.boundaries import assign
from mdmanifold.states.finder.valleys import ValleyTest
from tests.support.hinged_protein import hinged_protein
from tests.support.landscapes import ONE_STATE, correlated, two_gaussians


@pytest.mark.parametrize("method", ["auto", "diffusion"])
@pytest.mark.parametrize("name", ONE_STATE)
def test_one_well_is_one_state(name, method):
    assert len(mm.embed(ONE_STATE[name](np.random.default_rng(100)), method=method, landmarks=256).basins()) == 1


def test_the_ripples_of_a_map_are_no_states_even_on_its_own_coordinates():
    points = np.random.default_rng(0).normal(size=(8000, 2)) * [1, 0.1]
    assert len(mm.embed(points, method="diffusion", landmarks=512).basins("cv1,cv2")) == 1


def test_one_bond_is_one_state(data):
    run = {"top": data / "folding/native.pdb", "select": "index 10 11", "landmarks": 256}
    assert len(mm.embed(data / "folding/folding.xtc", **run).basins()) == 1


def test_a_random_walk_is_unconverged():
    assert not mm.embed(np.random.default_rng(0).normal(size=(4000, 4)).cumsum(axis=0)).basins().converged


@pytest.mark.parametrize(("share", "dimensions"), [(0.2, 1), (0.2, 2), (0.5, 2), (0.8, 6)])
def test_two_gaussians_four_deviations_apart_are_two_states(share, dimensions):
    points, truth = two_gaussians(np.random.default_rng(100), 8000, dimensions, share)
    basins = mm.embed(points, method="pca", components=1).basins()
    assert [basin.population for basin in basins] == pytest.approx(sorted([share, 1 - share])[::-1], abs=0.03)
    assert adjusted_rand_score(basins.labels, truth) > 0.85


def test_a_state_that_the_picture_hides_is_found():
    rng = np.random.default_rng(0)
    points, truth = two_gaussians(rng, 4000, 3, 0.3, apart=7)
    result = mm.embed(points * [1, 30, 20], method="pca")
    assert len(result.basins("cv1,cv2")) == 1
    assert adjusted_rand_score(result.basins().labels, truth) > 0.99


def test_states_do_not_depend_on_a_columns_unit():
    points = two_gaussians(np.random.default_rng(0), 4000, 3, 0.3, apart=6)[0]
    labels = [mm.embed(points * unit, landmarks=256).basins().labels for unit in ([1, 1, 1], [0.01, 0.1, 500])]
    assert labels[0].max() == 1 and np.mean(labels[0] == labels[1]) > 0.999


def test_a_state_that_was_seen_once_is_listed():
    points = correlated(np.random.default_rng(0), 4000, 2, 0.9)
    points[3000:3400, 0] += 10
    basins = mm.free_energy(points).basins()
    assert (basins[1].population, basins[1].visits, basins.converged) == (pytest.approx(0.1), 1, False)


def test_twenty_frames_of_alanine_are_a_state(data):
    run = md.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")
    phi = md.compute_phi(run)[1][:, 0]
    rare = (phi > 0) & (phi < 2.2)
    start, kept = np.convolve(rare, np.ones(20), "valid").argmax(), ~rare
    kept[start : start + 20] = True
    labels = mm.embed(run[kept]).basins().labels
    assert np.array_equal(labels == labels.max(), rare[kept])


def test_slow_loops_are_the_states_of_a_protein_with_fast_hinges():
    protein = hinged_protein(seed=3)
    basins = mm.embed(protein.trajectory).basins()
    assert adjusted_rand_score(basins.labels, protein.labels) >= 0.95
    for basin in basins:
        assert basin.lifetime == pytest.approx(
            protein.lifetimes[protein.labels[basin.row]], abs=3 * basin.lifetime_error
        )


def test_count_cuts_one_hierarchy():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 6000)
    points = rng.normal(size=(6000, 2)) + np.outer(np.array([0, 5, 25])[truth], [1, 0])
    cuts = [mm.free_energy(points, count=count).basins() for count in (1, 2, 3, 4)]
    assert list(map(len, cuts)) == [1, 2, 3, 4]
    assert np.array_equal(cuts[1].labels, truth == 2)
    assert np.array_equal(cuts[2].labels, mm.free_energy(points).basins().labels)
    assert "--count made the rest" in " ".join(cuts[3].notes)
    for count, message in (0, "1 or more"), (5000, "at most"):
        with pytest.raises(mm.InputError, match=message):
            mm.free_energy(points, count=count).basins()


def test_lingering_on_a_boundary_is_no_transition():
    rng = np.random.default_rng(0)
    truth = np.arange(20_000) // 1000 % 2
    labels = mm.free_energy(rng.normal(5 * truth)[:, None]).basins().labels
    assert np.count_nonzero(np.diff(labels)) == 19 and adjusted_rand_score(labels, truth) > 0.99


def _changes(labels):
    return np.count_nonzero(np.diff(labels))


def _jumps(rng, lifetimes, visits):
    """A chain that leaves each state for any other."""
    order = np.cumsum(rng.integers(1, len(lifetimes), visits)) % len(lifetimes)
    return order.repeat(rng.geometric(1 / np.array(lifetimes)[order]))


def test_the_tail_of_a_broad_state_makes_no_transitions():
    rng = np.random.default_rng(0)
    truth = _jumps(rng, (100, 300), 100)
    labels = mm.free_energy(rng.normal(8 * truth, 1 + 2 * truth)[:, None]).basins().labels
    assert _changes(labels) == pytest.approx(_changes(truth), rel=0.1)


@pytest.mark.parametrize("long_ones", [0, 20])
def test_brief_stays_count_where_they_are_usual(long_ones):
    rng = np.random.default_rng(0)
    truth = np.concatenate([_jumps(rng, (3, 60), 400), _jumps(rng, (500, 60), 2 * long_ones)])
    labels = mm.free_energy(rng.normal(20 * truth)[:, None]).basins().labels
    assert _changes(labels) == pytest.approx(_changes(truth), rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_state_between_close_neighbours_has_a_core(seed):
    rng = np.random.default_rng(seed)
    truth = _jumps(rng, (20, 40, 80), 180)
    labels = mm.free_energy(rng.normal(5 * truth)[:, None]).basins().labels
    assert _changes(labels) == pytest.approx(_changes(truth), rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_brief_stay_beyond_a_leap_is_a_state(seed):
    points = correlated(np.random.default_rng(seed), 4000, 3, 0.72)
    points[2000:2012, 2] += 20
    assert len(mm.embed(points).basins()) == 2


def test_the_corners_of_binary_contacts_are_no_states():
    rng = np.random.default_rng(0)
    truth = _jumps(rng, (30, 60), 80)
    assert len(mm.embed(1.0 * (rng.random((4000, 6)) < 0.3)).basins()) == 1
    for contacts in rng.random((len(truth), 20)) < 0.1 + 0.8 * truth[:, None], truth[:, None]:
        assert adjusted_rand_score(mm.embed(1.0 * contacts).basins().labels, truth) > 0.98


def test_the_committor_is_the_summed_resistance():
    rng = np.random.default_rng(0)
    labels = (rng.random(200_000) < 0.3) * 1
    points, cell = rng.normal(4 * labels)[:, None], np.zeros(len(labels), int)
    places = np.linspace(0, 4, 401)
    test = ValleyTest(points, np.ones(len(labels)), cell, 0.4, cell, cell, np.empty((len(cell), 0)))
    found = assign(test, labels, np.ones((1, 2), bool), places[:, None], cell[:401])
    resistance = np.cumsum(1 / (0.7 * norm.pdf(places) + 0.3 * norm.pdf(places - 4)))
    ahead = np.where(found.state, found.committor, 1 - found.committor)
    np.testing.assert_allclose(ahead, resistance / resistance[-1], atol=0.02)


@settings(max_examples=100)
@given(st.lists(st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=12), min_size=1, max_size=4))
def test_labels_change_once_for_each_passage_between_cores(runs):
    labels, in_core = map(np.array, zip(*(row for run in runs for row in run), strict=True))
    ends = np.cumsum([0, *map(len, runs)])
    spans = list(map(slice, ends, ends[1:]))
    found = core_to_core(labels, in_core, spans)
    assert np.array_equal(found[in_core], labels[in_core])
    for run in spans:
        assert np.count_nonzero(np.diff(found[run])) == np.count_nonzero(np.diff(labels[run][in_core[run]]))


def test_slow_changes_within_a_side_do_not_hide_a_valley():
    rng = np.random.default_rng(0)
    fast, slow = rng.random(10_000) < 0.3, np.arange(10_000) // 2500 % 2
    points = rng.normal(np.where(fast, -5, 30 * slow))[:, None]
    assert len(mm.free_energy(points).basins()) == 3
