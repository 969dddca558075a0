import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from mdmanifold.distances.all_pairs import AllPairs, best_medoids
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import ArrayRows


def pairs_of(data, metric="euclidean", index=None):
    return AllPairs(ArrayRows(data), Metric(metric), np.arange(len(data)) if index is None else index)


def slow_cover(near, weights):
    labels, seeds = np.full(len(near), -1), []
    while (free := labels < 0).any():
        held = near[:, free] @ weights[free]
        best = np.flatnonzero(held == held.max())
        seed = best[free[best].argmax()]
        labels[near[seed] & free] = len(seeds)
        seeds.append(seed)
    return labels.tolist(), seeds


@given(st.sampled_from([1, 2, 63, 64, 65, 191, 192, 193, 400]), st.integers(1, 40), st.booleans(), st.integers(0, 99))
def test_the_cover_is_that_of_a_slow_search(n, cutoff, weighted, seed):
    """Whole numbers give ties, repeated rows, and distances of exactly the cutoff."""
    rng = np.random.default_rng(seed)
    data, weights = rng.integers(0, 30, (n, 2)).astype(float), rng.integers(1, 2 + 8 * weighted, n).astype(float)
    found = pairs_of(data).cover(cutoff, weights)
    assert tuple(each.tolist() for each in found) == slow_cover(cdist(data, data) < cutoff, weights)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_some_rows_over_several_tiles(metric):
    rng = np.random.default_rng(0)
    data, index = rng.integers(0, 60, (2000, 2)).astype(float), np.sort(rng.choice(2000, 1700, replace=False))
    distances, weights = cdist(data[index], data[index]), rng.integers(1, 9, 1700).astype(float)
    pairs = pairs_of(cdist(data, data) if metric == "precomputed" else data, metric, index)
    assert tuple(each.tolist() for each in pairs.cover(13, weights)) == slow_cover(distances < 13, weights)
    assert pairs.distance_sums(weights) == pytest.approx(distances @ weights, rel=1e-6)


def test_a_row_that_was_taken_can_be_the_seed_of_others():
    data = np.array([[0, 0], [-0.9, 0], [-0.9, 0], [-0.9, 0], [0.9, 0], [1, 0.9], [1, -0.9]])
    labels, seeds = pairs_of(data).cover(1, np.ones(7))
    assert (labels.tolist(), seeds.tolist()) == ([0, 0, 0, 0, 0, 1, 1], [0, 4])


@pytest.mark.parametrize(("cutoff", "count"), [(1e-300, 70), (1e300, 1)])
def test_extreme_cutoffs(cutoff, count):
    assert len(pairs_of(np.arange(70.0)[:, None]).cover(cutoff, np.ones(70))[1]) == count


@given(st.integers(1, 6), st.integers(0, 99))
def test_no_swap_improves_the_medoids(count, seed):
    rng = np.random.default_rng(seed)
    data, weights = rng.normal(size=(30, 2)), rng.exponential(size=30)
    matrix = cdist(data, data).astype(np.float32)
    medoids = best_medoids(matrix, weights, np.arange(count))
    swaps = ([*np.delete(medoids, old), new] for old in range(count) for new in range(30))
    assert min(matrix[each].min(axis=0) @ weights for each in swaps) == pytest.approx(matrix[medoids].min(0) @ weights)
