from dataclasses import replace

import numpy as np
import pytest

from mdmanifold.states.convergence import judge
from mdmanifold.states.kinetics.equilibrium import at_equilibrium
from mdmanifold.states.populations import Sampling, convergence
from tests.support.markov import chain, states_of, transition_matrix

MATRIX = transition_matrix([0.4, 0.6], {(0, 1): 0.005})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def runs_of(rng, count, length, from_second):
    return [chain(rng, MATRIX, length, int(start)) for start in rng.random(count) < from_second]


def test_short_runs_give_the_equilibrium_with_honest_errors(rng):
    deviations = []
    for _ in range(100):
        found = Sampling(at_equilibrium(states_of(runs_of(rng, 200, 50, 0.1))), "blocks").pooled
        deviations.append((found.delta_f[1] - np.log(0.6 / 0.4)) / found.delta_f_errors[1])
    assert abs(np.mean(deviations)) < 0.3
    assert 0.8 < np.std(deviations) < 1.2


def test_states_are_numbered_by_their_equilibrium_and_level_off_early(rng):
    counted = states_of(runs_of(rng, 3000, 50, 0.1))
    states = at_equilibrium(counted)
    assert np.array_equal(states.labels, 1 - counted.labels)
    assert np.array_equal(states.memberships[states.microstates].argmax(axis=1), states.labels)
    assert convergence(states)[1][2:, 1] == pytest.approx(np.log(0.6 / 0.4), abs=0.25)


@pytest.mark.parametrize(("count", "length", "from_second"), [(1, 5000, 0), (200, 50, 0.6), (10, 10_000, 0)])
def test_runs_without_a_flow_that_matters_are_counted_as_they_are(rng, count, length, from_second):
    each = [states_of(runs_of(rng, count, length, from_second)) for _ in range(20)]
    assert sum(at_equilibrium(states) is states for states in each) >= 18


def test_a_flow_within_one_state_is_undone(rng):
    paths = np.full((1000, 30), 1.5) * np.sign(rng.random((1000, 1)) - 0.2)
    for step in range(1, 30):
        paths[:, step] = 0.95 * paths[:, step - 1] + np.sqrt(1 - 0.95**2) * rng.normal(size=1000)
    x = paths.ravel()
    cells = np.digitize(x, np.linspace(-2.4, 2.4, 20))
    states = at_equilibrium(states_of(list(np.zeros((1000, 30), int)), x[:, None], microstates=cells))
    assert x.mean() > 0.4
    assert states.ensemble.weights @ x == pytest.approx(0, abs=0.12)


def test_runs_that_were_continued_only_from_one_state(rng):
    pieces = chain(rng, MATRIX, 200_000, 0).reshape(-1, 50)
    kept = np.flatnonzero((pieces[:, 0] == 0) | (rng.random(len(pieces)) < 0.15))
    states = states_of(list(pieces[kept]))
    origin = replace(states.ensemble.origin, run_starts=50 * np.flatnonzero(np.diff(kept, prepend=-2) > 1))
    states = at_equilibrium(replace(states, ensemble=replace(states.ensemble, origin=origin)))
    assert states.ensemble.weights @ (states.labels == 0) == pytest.approx(pieces.mean(), abs=0.05)


def test_a_flow_without_return_determines_nothing(rng):
    states = at_equilibrium(states_of([1 * (np.arange(100) >= end) for end in rng.integers(1, 200, 50)] + [[0]]))
    assert np.isnan(Sampling(states, "blocks").pooled.errors).all()


@pytest.mark.parametrize(("count", "length"), [(20, 60), (10, 150)])
def test_a_few_short_runs_from_one_state_claim_no_more_than_their_transitions_tell(rng, count, length):
    misses = converged = 0
    for _ in range(40):
        runs = [chain(rng, transition_matrix([0.5, 0.5], {(0, 1): 0.005}), length, 0) for _ in range(count)]
        sampling = Sampling(at_equilibrium(states_of(runs)), "blocks")
        low, high = sampling.pooled.intervals[0]
        misses += low > 0.5 or high < 0.5
        converged += judge(sampling, sampling.states.points, "", ordered=True).converged
    assert misses <= 4
    assert converged <= 2
