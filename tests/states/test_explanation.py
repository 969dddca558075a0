import numpy as np
import pytest

from mdmanifold.states.explanation import Evidence, associate, distinguishing


def scores(cv, features, periods, labels=None, weights=None):
    labels = np.zeros(len(cv), dtype=int) if labels is None else labels
    weights = np.full(len(cv), 1 / len(cv)) if weights is None else weights / weights.sum()
    evidence = Evidence.draw(cv[:, None], labels, weights, 6000)
    pairs = [(0, 1)] if labels.any() else []
    return associate(evidence, np.column_stack(features)[evidence.rows], np.array(periods, dtype=float), 0.0, pairs)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_straight_line_scores_its_correlation_and_noise_nothing(rng):
    x, noise, other = rng.normal(size=(3, 6000))
    found = scores(0.8 * x + 0.6 * noise, [x, other, np.ones(6000)], [0, 0, 0]).coordinates[0]
    assert found[0] == pytest.approx(0.8, abs=0.02)
    assert found[1:].max() < 0.08


def test_a_parabola_is_seen_though_it_has_no_correlation(rng):
    x = rng.uniform(-1, 1, 6000)
    assert scores(x**2, [x], [0]).coordinates[0, 0] > 0.99


def test_an_angle_scores_the_same_wherever_its_cut_lies(rng):
    angle = rng.normal(0, 0.05, 6000)
    across_the_cut = (angle + 2 * np.pi) % (2 * np.pi) - np.pi
    found = scores(angle, [angle, across_the_cut], [2 * np.pi] * 2)
    assert found.coordinates[0] == pytest.approx(1, abs=0.005)
    assert np.abs(found.typical[0]) == pytest.approx([0, np.pi], abs=0.01)


def test_a_rare_basin_is_told_apart_by_the_right_feature(rng):
    labels = np.zeros(200_000, dtype=int)
    labels[5000:5040] = 1
    telling, partial, idle = rng.normal(size=(3, len(labels))) + np.outer([10, 1.5, 0], labels)
    found = scores(labels * 1.0, [idle, partial, telling], [0, 0, 0], labels)
    assert np.argsort(found.separations[0, 1]).tolist() == [0, 1, 2]
    assert found.separations[0, 1][2] == pytest.approx(1)
    assert found.typical[:, 2] == pytest.approx([0, 10], abs=0.5)


def test_weights_decide_which_frames_count(rng):
    x, y = rng.normal(size=(2, 6000))
    first_half = np.arange(6000) < 3000
    found = scores(np.where(first_half, x, y), [x, y], [0, 0], weights=np.where(first_half, 1, 1e-9))
    assert found.coordinates[0] == pytest.approx([1, 0], abs=0.12)


def test_a_state_is_marked_out_by_as_few_features_as_tell_it_from_all_others():
    centres = np.array([[0, 0, 179, 5], [10, 0, -179, 5], [0, 10, 178, 5.0]])
    picks = distinguishing(centres, np.ones((3, 4)), np.array([0, 0, 360, 0]), np.ones(4))
    assert picks == [[0, 1], [0], [1]]
