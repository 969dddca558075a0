import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.sparse import random_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, pdist, squareform

from mdmanifold.distances.block import Block
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.stress import Stress
from mdmanifold.kernels.distances import stress

sizes, seeds = st.integers(1, 70), st.integers(0, 1000)


@given(sizes, sizes, st.integers(1, 20), st.booleans(), seeds)
def test_euclidean_distances(n_rows, n_targets, width, periodic, seed):
    rng = np.random.default_rng(seed)
    rows, targets = (1e6 + 5 * rng.normal(size=(n, width)) for n in (n_rows, n_targets))
    periods = rng.choice([0, 2 * np.pi, 1], width) * periodic
    gaps = rows[:, None] - targets
    gaps -= periods * np.rint(gaps / np.where(periods > 0, periods, np.inf))
    found = Metric("euclidean", periods if periodic else None).targets(targets, np.arange(n_targets)).matrix(rows)
    np.testing.assert_allclose(found, np.linalg.norm(gaps, axis=2), atol=1e-5)


@given(sizes, st.integers(5, 300), seeds)
def test_row_reductions(n_rows, width, seed):
    rng = np.random.default_rng(seed)
    values, vectors = rng.random((n_rows, width), np.float32).round(2), rng.normal(size=(3, width))
    block, ordered = Block.of(values), np.sort(values)
    index, distance = block.nearest(4)
    np.testing.assert_array_equal(index, np.argsort(values, kind="stable")[:, :4])
    np.testing.assert_array_equal(distance, ordered[:, :4])
    radius = block.neighbourhood_radius(np.ones(width), 5)
    np.testing.assert_allclose(radius, np.sqrt((ordered[:, :5] ** 2).mean(axis=1)), rtol=0.01, atol=1e-7)
    np.testing.assert_allclose(block.times(vectors), values @ vectors.T, atol=1e-4)


def test_affinity():
    rng = np.random.default_rng(0)
    distances, rows, columns = 6 * rng.random((9, 50)), rng.random(9, np.float32), 1 + rng.random(50)
    t = distances**2 * rows[:, None] * columns
    t -= t.min(axis=1, keepdims=True)
    block = Block.of(distances).to_affinity(rows, columns, 1e-5)
    np.testing.assert_allclose(block.values, np.exp(-t) + 1e-5 / (1 + t), rtol=1e-5)


def test_shortest_paths():
    graph = random_array((45, 45), density=0.15, rng=0, dtype=np.float32)
    graph = (graph + graph.T).tocsr()
    paths, expected = Block.of_shortest_paths(graph.indptr, graph.indices, graph.data), shortest_path(graph)
    np.testing.assert_allclose(paths.values, expected, rtol=1e-5)
    block = Block.of(np.ones((1, 45)))
    block.values[0, [3, 7]] = 0.1, 0.2
    block.to_geodesics(paths, 2)
    np.testing.assert_allclose(block.values[0], np.minimum(expected[3] + 0.1, expected[7] + 0.2), rtol=1e-5)


def sigmoid(r, sigma, a, b):
    return 1 - (1 + (2 ** (a / b) - 1) * (r / sigma) ** a) ** (-b / a)


TERMS = {
    stress.SAMMON: lambda d, length: (d - length) ** 2 / d,
    stress.LEFT_BREGMAN: lambda d, length: 2 * (length * np.log(length / d) - length + d),
    stress.RIGHT_BREGMAN: lambda d, length: 2 * (d * np.log(d / length) - d + length),
    stress.SKETCH: lambda d, length: (d - sigmoid(length, 1.5, 2, 6)) ** 2,
}


@pytest.mark.parametrize("kind", TERMS)
@pytest.mark.parametrize("components", [2, 3])
def test_stress_and_its_gradient(kind, components):
    rng = np.random.default_rng(0)
    targets, weights, points = 0.1 + rng.random(37 * 18), 0.5 + rng.random(37), rng.normal(size=(components, 37))

    def slow(points):
        return squareform(np.outer(weights, weights), checks=False) @ TERMS[kind](targets, pdist(points.T))

    problem = Stress(Block.of(squareform(targets)), weights, (kind, 1e-6, 1.5, 2.0, 6.0))
    value, gradient = problem.evaluate(points)
    steps = 1e-6 * np.eye(points.size).reshape(-1, *points.shape)
    assert value == pytest.approx(slow(points), rel=1e-5)
    np.testing.assert_allclose(
        gradient.ravel(), [(slow(points + s) - slow(points - s)) / 2e-6 for s in steps], atol=1e-3
    )


def test_placement_finds_the_minimum():
    rng = np.random.default_rng(0)
    landmarks, new = rng.normal(size=(60, 3)) * [3, 2, 0.5], rng.normal(size=(20, 3)) * [3, 2, 0.5]
    distances, weights, flat = cdist(new, landmarks), 0.5 + rng.random(60), landmarks[:, :2]
    block = Block.of(distances)
    out, values = Stress(block, weights, (stress.SAMMON, 1e-6, 1.0, 1.0, 1.0)).place(flat.T, *block.nearest(4))
    for d, start, point, value in zip(distances, new[:, :2], out, values, strict=True):
        best = minimize(lambda x, d=d: weights @ TERMS[stress.SAMMON](d, np.linalg.norm(flat - x, axis=1)), start)
        np.testing.assert_allclose(point, best.x, atol=0.02)
        assert value == pytest.approx(best.fun, rel=1e-3, abs=1e-3)
