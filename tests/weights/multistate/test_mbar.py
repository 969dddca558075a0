import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import logsumexp, ndtr

from mdmanifold.record import Origin, Weights
from mdmanifold.weights.ensemble import Ensemble
from mdmanifold.weights.multistate import checks, mbar
from mdmanifold.weights.multistate.coupling import SUPPLIED, Coupling, as_fitted


def harmonic_windows(seed, windows=10, length=400, keep=0.0, k=16.0):
    """On the potential x^2 / 2, in kT, where every window is a Gaussian."""
    rng, centres = np.random.default_rng(seed), np.linspace(-2, 2, windows)
    noise = lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=(windows, length + 50)))[:, 50:]
    values = (k * centres[:, None] / (k + 1) + noise / np.sqrt(k + 1)).reshape(-1, 1)
    runs = [slice(start, start + length) for start in range(0, len(values), length)]
    samples = mbar.Samples(values, np.repeat(np.arange(windows), length), np.ones(len(values)), mbar.steps_of(runs))
    return samples, mbar.Potentials(np.array([[centres], [np.full(windows, k / 2)], [np.zeros(windows)]]), np.zeros(1))


def ensemble_of(samples, weights):
    count, length = samples.owners.max() + 1, np.bincount(samples.owners)[0]
    frame = np.tile(np.arange(length), count)
    per_input = ("",) * count, ("",) * count, tuple(range(count)), (length,) * count
    return Ensemble(Origin(*per_input, samples.owners, frame, frame * 1.0, np.arange(count) * length), weights)


def joined(samples, potentials, stride=1):
    """The offsets are from all samples, and the ensemble's frames are every `stride`th."""
    samples = replace(samples, steps=samples.steps // stride)
    solution, log_weight = mbar.carried_over(
        mbar.solve(samples, potentials)[0], samples, samples[::stride].thinned(999)
    )
    return ensemble_of(samples[::stride], Weights(log_weight, fitted=as_fitted([Coupling("window", [], solution)])))


def test_it_equals_self_consistent_iteration():
    samples, potentials = harmonic_windows(0, 6, 100, k=6)
    energies, free = potentials.energies(samples.values[:, None], np.arange(6)), np.zeros(6)
    for _ in range(400):
        expected = -logsumexp(free - energies, axis=1)
        free = -logsumexp(expected[:, None] - energies, axis=0)
    solution, log_weight = mbar.solve(samples, potentials)
    assert np.ptp(log_weight - expected) < 0.01
    chances = 100 * np.exp(free - energies + expected[:, None])
    assert solution.overlap == pytest.approx(chances.T @ chances / chances.sum(axis=0)[:, None], abs=1e-3)


def test_part_of_the_runs_gives_what_solving_again_would():
    samples, potentials = harmonic_windows(1)
    labels, first = (samples.values[:, 0] > 1).astype(int), samples.steps < 200
    whole, weights = joined(samples, potentials), np.exp(mbar.solve(samples[first], potentials)[1])
    again, fixed = (np.average(labels[first], weights=each) for each in (weights, whole.weights[first]))
    assert abs(whole.partial_shares("", labels, 2, np.eye(2))[0, 1] - again) < 0.15 * abs(fixed - again)


@pytest.mark.parametrize("stride", [1, 5])
def test_intervals_hold_the_truth_in_correlated_windows(stride):
    deviations = []
    for seed in range(200):
        samples, potentials = harmonic_windows(seed, keep=0.7)
        ensemble, labels = joined(samples, potentials, stride), (samples.values[::stride, 0] > 1).astype(int)
        blocks = ensemble.blocks("", labels, np.ones(2, bool))
        error = np.diff(np.log(ensemble.resample("", blocks, labels, 2, 300, 0))).std() * blocks.widening().max()
        deviations.append((np.diff(np.log(np.bincount(labels, ensemble.weights))) - np.log(ndtr(-1) / ndtr(1))) / error)
    assert 0.92 <= np.mean(np.abs(deviations) < 1.96) <= 0.98


@pytest.mark.parametrize(("windows", "length", "keep"), [(2, 20, 0), (4, 50, 0.9), (10, 30, 0.95), (10, 200, 0.98)])
def test_right_force_constants_stand_however_poor_the_runs(windows, length, keep):
    for seed in range(25):
        (factor,), (error,) = mbar.apparent_factors(*harmonic_windows(seed, windows, length, keep, 4), np.ones(1))
        assert not checks.is_contradicted(factor, error), seed


def test_memory_does_not_follow_windows_times_frames():
    samples, potentials = harmonic_windows(0, 200, 500, k=2500)
    mbar.solve(*harmonic_windows(0))
    tracemalloc.start()
    mbar.solve(samples, potentials)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 200 * len(samples.values) / 5


def test_thinning_a_large_label_hardly_changes_what_its_errors_need():
    samples, potentials = harmonic_windows(0, length=40_000)
    solution, log_weight = mbar.solve(samples, potentials)
    labels, weights = (samples.values[:, 0] > 1).astype(int), np.exp(log_weight)
    chances = np.exp(solution.offsets - potentials.energies(samples.values[:, None], np.arange(10))) * weights[:, None]
    exact = (np.eye(2)[labels].T * weights) @ chances
    assert (np.abs(solution.makers(weights, labels, 2) - exact).sum(axis=1) < 0.02 * exact.sum(axis=1)).all()


def test_what_links_states():
    samples, potentials = harmonic_windows(0)
    along, hidden = (samples.values[:, 0] > 0).astype(int), (samples.owners > 4).astype(int)
    ensemble = joined(samples, potentials)
    assert ensemble.links("", along, 2).all()
    assert not ensemble.links("", hidden, 2)[0, 1]
    equal = np.zeros(len(along))
    assert ensemble_of(samples, Weights(equal, fitted=SUPPLIED)).links("", hidden, 2).all()
    assert not ensemble_of(samples, Weights(equal)).links("", along, 2).any()
