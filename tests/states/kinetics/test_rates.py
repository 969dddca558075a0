import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.kinetics.committor import committor, transition_state
from mdmanifold.states.kinetics.counts import Counts
from mdmanifold.states.kinetics.passage_times import is_bound
from mdmanifold.states.kinetics.rates import MOST_STATES, Rates
from tests.support.markov import chain, states_of, transition_matrix, true_passage_times

SHARES = [0.5, 0.3, 0.2]
MATRIX = transition_matrix(SHARES, {(0, 1): 0.012, (1, 2): 0.004})
APART = ~np.eye(3, dtype=bool)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rates_of(runs, **options):
    states = states_of(runs, **options)
    ensemble = states.ensemble
    return Rates(states, ensemble.runs, ensemble.blocks("", states.labels, np.ones(len(states), bool)))


@pytest.mark.parametrize(("runs", "starts"), [(1, SHARES), (50, [0.8, 0.1, 0.1])])
def test_intervals_hold_the_true_times(rng, runs, starts):
    lifetimes, passages = [], []
    for _ in range(250):
        rates = rates_of([chain(rng, MATRIX, 5000 // runs, start) for start in rng.choice(3, runs, p=starts)])
        lifetimes.append((rates.lifetimes[0] - 1 / (1 - np.diag(MATRIX))) / rates.lifetimes[1])
        passages.append((rates.passage_times[0] - true_passage_times(MATRIX))[APART] / rates.passage_times[1][APART])
    assert 0.92 <= np.mean(np.abs(lifetimes) < 1.96) <= 0.98
    assert 0.92 <= np.mean(np.abs(passages) < 1.96) <= 0.98


def test_stays_of_very_uneven_length_widen_the_errors(rng):
    stays = rng.geometric(1 / rng.choice([3, 300], 2000, p=[0.9, 0.1]))
    means, errors = rates_of([np.repeat(np.arange(2000) % 2, stays)]).lifetimes
    assert errors == pytest.approx([stays.std() / np.sqrt(1000)] * 2, rel=0.35)
    assert (errors > 2 * means / np.sqrt(1000)).all()


def test_timescales_are_those_of_deeptime(rng):
    msm = pytest.importorskip("deeptime.markov.msm")
    runs = [chain(rng, MATRIX, 10_000, 0) for _ in range(3)]
    model = rates_of(runs).relaxation
    for lag, times in zip(model.lags[:4], model.implied, strict=False):
        assert times[:2] == pytest.approx(msm.MaximumLikelihoodMSM(lagtime=int(lag)).fit_fetch(runs).timescales(), 0.01)
    assert model.lag == 1
    assert model.test.passed


def test_flicker_lengthens_the_lag(rng):
    labels = chain(rng, transition_matrix([0.5, 0.5], {(0, 1): 0.0005}), 400_000, 0)
    model = rates_of([labels ^ (rng.random(len(labels)) < 0.01)]).relaxation
    assert model.implied[0, 0] < 30
    assert model.timescales[0][0] == pytest.approx(500, rel=0.3)


def test_a_hidden_trap_fails_the_chapman_kolmogorov_test(rng):
    hidden = chain(rng, transition_matrix([0.3, 0.3, 0.4], {(0, 1): 0.003, (1, 2): 0.0002}), 400_000, 0)
    assert not rates_of([np.minimum(hidden, 1)]).relaxation.test.passed
    assert rates_of([hidden]).relaxation.test.passed


def test_a_state_that_is_never_left_spares_the_other_times(rng):
    labels = chain(rng, transition_matrix([0.5, 0.5], {(0, 1): 0.01}), 10_000, 0)
    rates = rates_of([np.append(labels, [2] * 100)])
    assert rates.passage_times[0][[0, 1], [1, 0]] == pytest.approx(rates_of([labels]).lifetimes[0], rel=0.02)
    assert np.isnan([rates.lifetimes[0][2], *rates.passage_times[0][2, :2]]).all()


def test_no_time_is_given_where_most_attempts_are_lost():
    rates = rates_of([np.repeat([0, end], 50) for end in [1] * 9 + [2]])
    assert rates.passage_times[0][0, 1] == pytest.approx(55, rel=0.02)
    assert np.isnan(rates.passage_times[0][0, 2])


def test_states_beyond_the_model_keep_their_lifetimes(rng):
    rates = rates_of([np.repeat(np.tile(np.arange(MOST_STATES + 10), 5), 10)])
    assert rates.lifetimes[0][:-1] == pytest.approx(10)
    assert rates.passage_times[0][0, [3, -1]] == pytest.approx([30, np.nan], nan_ok=True)


@pytest.mark.parametrize("change", ["stride", "gap", "missing time", "single precision"])
def test_uneven_times_give_the_same_rates(rng, change):
    labels = chain(rng, transition_matrix([0.5, 0.5], {(0, 1): 0.002}), 200_000, 0)
    time, kept = 3.0 * np.arange(len(labels)), np.ones(len(labels), bool)
    if change == "stride":
        kept[100_000:] = np.arange(100_000) % 10 == 0
    elif change == "gap":
        time[100_000:] += 1e7
    elif change == "missing time":
        time[[0, 500]] = np.nan
    else:
        time = (time + 1e8).astype(np.float32).astype(float)
    even, uneven = rates_of([labels]), rates_of([labels[kept]], time=time[kept])
    assert (even.clock.unit, uneven.clock.unit) == ("frames", "ps")
    assert uneven.lifetimes[0] == pytest.approx(3 * even.lifetimes[0], rel=0.04)
    assert uneven.relaxation.timescales[0] == pytest.approx(3 * even.relaxation.timescales[0], rel=0.04)
    assert uneven.relaxation.test.passed


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=30), min_size=1, max_size=8), st.integers(1, 9))
def test_pairs_are_counted_within_runs(runs, lag):
    states, expected = states_of(runs), np.zeros((4, 4))
    for run in runs:
        np.add.at(expected, (np.array(run[:-lag], int), np.array(run[lag:], int)), 1)
    origin = states.ensemble.origin
    counts = Counts.of(states.labels, 4, RowClock.of(origin, states.ensemble.runs), lag, origin.run_starts)
    assert np.array_equal(counts.total, expected)


@pytest.mark.parametrize(("runs", "reversible"), [(1, True), (2000, False)])
def test_the_committor_of_a_fair_walk_is_linear(rng, runs, reversible):
    walk = transition_matrix([1 / 9] * 9, {(site, site + 1): 0.05 for site in range(8)})
    sites = [chain(rng, walk, 30_000 // runs, start) for start in rng.integers(6, size=runs)]
    site = np.concatenate(sites)
    states = states_of([each // 5 for each in sites], microstates=site, in_core=site % 8 == 0)
    chances = committor(states, RowClock.of(states.ensemble.origin, states.ensemble.runs), 0, 1, reversible)
    assert chances == pytest.approx(site / 8, abs=0.04)
    assert set(site[transition_state(chances, states.ensemble.runs)]) == {4}


def test_frames_that_lead_to_neither_state_have_no_committor():
    states = states_of([[0, 0, 1, 1], [2, 2, 2]])
    chances = committor(states, RowClock.of(states.ensemble.origin, states.ensemble.runs), 0, 1, True)
    assert chances == pytest.approx([0, 0, 1, 1, np.nan, np.nan, np.nan], nan_ok=True)
    assert not len(transition_state(chances, states.ensemble.runs))


@pytest.mark.parametrize("stride", [1, 2])
def test_an_exchange_between_frames_gives_bounds_and_spares_the_slow_times(rng, stride):
    labels = chain(rng, transition_matrix([0.4, 0.3, 0.3], {(0, 1): 0.16, (1, 2): 0.003}), 40_000, 0)
    rates = rates_of([labels[::stride]])
    assert is_bound(*rates.lifetimes).tolist() == [True, True, False]
    assert np.argwhere(is_bound(*rates.passage_times)).tolist() == [[0, 1], [1, 0]]


def test_stays_of_a_few_frames_are_resolved_and_those_of_one_are_not(rng):
    rates = rates_of([chain(rng, transition_matrix([1 / 3, 2 / 3], {(0, 1): 1 / 9}), 5000, 0)])
    assert rates.lifetimes[0] == pytest.approx([3, 6], rel=0.1)
    assert np.isfinite([*rates.lifetimes[1], *rates.passage_times[1].ravel()]).all()
    assert is_bound(*rates_of([rng.integers(20, size=2000)]).lifetimes).all()
