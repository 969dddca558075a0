import numpy as np
import pytest

from mdmanifold.states.convergence import judge
from mdmanifold.states.populations import Sampling
from tests.support.markov import chain, states_of, transition_matrix
from tests.support.series import relaxing


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def verdict_on(runs, points=None):
    states = states_of(runs, points)
    return judge(Sampling(states, "blocks"), states.points, "", ordered=True)


@pytest.mark.parametrize(("frames", "converged"), [(1, False), (10, False), (100, True)])
def test_a_few_unordered_frames_are_not_converged(rng, frames, converged):
    states = states_of([np.zeros(frames, int)], rng.normal(size=(frames, 2)))
    assert judge(Sampling(states, "blocks"), states.points, "", ordered=False).converged == converged


def hopping(rng, length, share=0.3, stay=20):
    return chain(rng, transition_matrix([1 - share, share], {(0, 1): share / stay}), length, int(rng.random() < share))


def one_state(points, runs=1):
    return verdict_on(list(np.zeros((runs, len(points) // runs), int)), points)


@pytest.mark.parametrize("runs", [1, 4, 50])
def test_a_random_walk_in_one_state_is_not_converged_and_a_well_is(rng, runs):
    walks = rng.normal(size=(20, runs, 4000 // runs, 2)).cumsum(axis=2).reshape(20, 4000, 2)
    assert sum(one_state(walk, runs).converged for walk in walks) <= 1
    assert sum(one_state(relaxing(rng, 4000, 20, 2), runs).converged for _ in range(80)) >= 76


@pytest.mark.parametrize("runs", [1, 5])
def test_many_visits_are_converged(rng, runs):
    assert sum(verdict_on([hopping(rng, 5000 // runs) for _ in range(runs)]).converged for _ in range(40)) >= 38


def test_a_walk_within_one_of_two_states_is_seen(rng):
    labels = hopping(rng, 5000)
    points = np.column_stack([labels, rng.normal(size=5000)])
    assert verdict_on([labels], points).converged
    points[:, 1] += labels * rng.normal(size=5000).cumsum()
    assert not verdict_on([labels], points).converged


def test_a_population_that_drifts_is_named(rng):
    verdict = verdict_on([np.append(hopping(rng, 20_000, 0.2), hopping(rng, 20_000, 0.45))])
    assert verdict.drift.shares == pytest.approx([0.8, 0.55], abs=0.04)
    assert not verdict.converged
    assert verdict.more >= 1


def test_replicas_that_disagree_are_named(rng):
    verdict = verdict_on([hopping(rng, 10_000, share) for share in (0.2, 0.2, 0.5)])
    assert sorted(verdict.disagreement.shares) == pytest.approx([0.5, 0.8, 0.8], abs=0.06)
    assert (verdict.drift, verdict.converged) == (None, False)


def test_a_rare_state_seen_once_is_undersampled_but_no_obstacle(rng):
    verdict = verdict_on([np.insert(hopping(rng, 5000), 2000, [2] * 50)])
    assert verdict.undersampled.tolist() == [False, False, True]
    assert verdict.converged


def test_a_dominant_state_needs_no_visits_but_states_that_never_meet_do():
    verdict = verdict_on([np.repeat([0, 1, 0], [3000, 30, 3000])], np.zeros((6030, 1)))
    assert (verdict.undersampled.tolist(), verdict.converged) == ([False, True], True)
    assert verdict_on([np.zeros(300, int), np.ones(200, int)] * 6).undersampled.all()


def test_the_advice_is_about_what_is_needed(rng):
    verdicts = [verdict_on([hopping(rng, 4000, 0.5, stay=500)]) for _ in range(60)]
    advised = int(4000 * (1 + np.nanmedian([verdict.more for verdict in verdicts])))
    assert 0.4 < np.mean([verdict_on([hopping(rng, advised, 0.5, stay=500)]).converged for _ in range(40)]) < 0.85
    assert np.isnan(verdict_on([np.repeat([0, 1], 500)]).more)


def test_a_rare_state_is_an_obstacle_only_if_it_was_never_left(rng):
    labels = hopping(rng, 5000)
    assert not verdict_on([np.append(labels, [2] * 50)]).converged
    assert verdict_on([np.append([2] * 50, labels)]).converged
    assert verdict_on([np.append(np.insert(labels, np.repeat([1000, 2000, 3000], 10), 2), [2] * 10)]).converged
