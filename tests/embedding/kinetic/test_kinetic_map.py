import mdtraj
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import mdmanifold as mm
from mdmanifold.distances.rows import ArrayRows
from mdmanifold.embedding.kinetic import linear_stage
from mdmanifold.embedding.kinetic.basis import WalkBasis
from mdmanifold.embedding.kinetic.pairs import Pairs
from mdmanifold.parallel import spans
from tests.support.hinged_protein import hinged_protein
from tests.support.series import correlation, relaxing, switching


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(data, runs=None, **settings):
    model = mm.KineticMap(metric="rmsd" if data.ndim == 3 else "euclidean", **settings)
    return model, model.embed_rows(ArrayRows(data, runs))


def share_nearest_own_centre(points, labels):
    centres = [points[labels == label].mean(axis=0) for label in np.unique(labels)]
    return np.mean(cdist(points, centres).argmin(axis=1) == labels)


def test_covariances_against_their_definition(rng):
    values, weights = relaxing(rng, 3000, 5, columns=4).astype(np.float32) + 3, rng.random(3000)
    rows = ArrayRows(values, [slice(0, 1000), slice(1000, 3000)])
    even, odd = Pairs.starting_at(rows, np.arange(3000), np.ones(3000), weights, 7).folds(rows, np.asarray)
    starts = np.r_[:993, 1000:2993]
    both = np.cov(
        values[np.r_[starts, starts + 7]].T,
        values[np.r_[starts + 7, starts]].T,
        bias=True,
        aweights=np.tile(np.sqrt(weights[starts] * weights[starts + 7]), 2),
    )
    np.testing.assert_allclose((even + odd).instant, both[:4, :4], atol=1e-5)
    np.testing.assert_allclose((even + odd).lagged, both[:4, 4:], atol=1e-5)


def test_the_basis_against_its_definition(rng):
    points = rng.standard_normal((500, 3), np.float32)
    basis, mixtures = WalkBasis.covering(points, 30, rng), rng.normal(size=(30, 2))
    squares = cdist(points, basis.landmarks, "sqeuclidean")
    own, theirs = np.sort(squares)[:, :5], np.sort(cdist(basis.landmarks, basis.landmarks) ** 2)[:, 1:6]
    steps = np.exp(-squares / np.sqrt(np.outer(own.mean(axis=1), theirs.mean(axis=1))))
    steps /= steps.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(basis(points), steps, atol=1e-5)
    np.testing.assert_allclose(basis.combine(points, mixtures)[0], steps @ mixtures, atol=1e-5)


def test_a_harmonic_well_gives_hermite_polynomials_and_their_eigenvalues(rng):
    x = relaxing(rng, 40_000, 20)
    model, placed = fitted(x, lag=10)
    np.testing.assert_allclose(model.eigenvalues_, np.exp([-10 / 20, -20 / 20]), atol=0.03)
    np.testing.assert_allclose(placed.cv.std(axis=0), model.eigenvalues_, rtol=0.01)
    assert correlation(placed.cv[:, 0], x[:, 0]) > 0.99 and correlation(placed.cv[:, 1], x[:, 0] ** 2) > 0.95
    assert model.n_slow_ == 2 and not placed.outside.any()  # the third has exp(-30 / 20), which is under 0.3


@pytest.mark.parametrize("shape", [(300, 3), (1000, 100), (500, 1500), (10_000, 5)])
def test_white_noise_resolves_nothing(rng, shape):
    model, placed = fitted(rng.normal(size=shape))
    assert placed.slow.shape == (shape[0], 0) and model.lag_ == 1
    assert placed.cv.std(axis=0).min() > 0.1


def test_geometry_supplies_what_time_does_not(rng):
    state, wide = switching(rng, 8000, 50), rng.normal(size=(8000, 1))
    data = np.hstack([state[:, None] + rng.normal(0, 0.1, (8000, 1)), wide + rng.normal(0, 0.1, (8000, 3))])
    model, placed = fitted(data)
    assert model.n_slow_ == 1 and abs(model.eigenvalues_[1]) < 0.05
    assert correlation(placed.cv[:, 0], state) > 0.99 and correlation(placed.cv[:, 1], wide[:, 0]) > 0.99
    assert correlation(placed.space[:, 1], wide[:, 0]) > 0.99


def test_a_motion_that_no_linear_coordinate_shows(rng):
    ring, angle = switching(rng, 8000, 50), rng.uniform(0, 2 * np.pi, 8000)
    data = (1 + ring + rng.normal(0, 0.1, 8000))[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    assert correlation(fitted(data)[1].cv[:, 0], ring) > 0.99


@settings(max_examples=5)
@given(powers=st.lists(st.integers(-30, 30), min_size=3, max_size=3), shift=st.floats(-1e4, 1e4))
def test_units_and_origins_of_columns_do_not_matter(powers, shift):
    rng = np.random.default_rng(0)
    data = relaxing(rng, 2000, 2, columns=3) + np.outer(switching(rng, 2000, 40), [4, 1, 0])
    expected, found = fitted(data)[1], fitted((data + shift) * 10.0 ** np.array(powers))[1]
    np.testing.assert_allclose(found.space, expected.space, atol=1e-2)
    assert correlation(found.cv[:, 0], expected.cv[:, 0]) > 0.999


def test_pairs_never_cross_runs(rng):
    """Each run starts where the last one ended, and nothing else is correlated."""
    data = np.repeat(rng.normal(size=(1501, 2)), 2, axis=0)[1:-1]
    assert fitted(data)[0].n_slow_ > 0
    assert fitted(data, spans(3000, 2))[0].n_slow_ == 0


def test_the_lag_outlasts_fast_motions_but_not_the_runs(rng):
    state = switching(rng, 20_000, 400)
    data = relaxing(rng, 20_000, 10, columns=12) + np.outer(state, 6 * np.eye(12)[0])
    model, placed = fitted(data)
    assert model.lag_ == 16 and model.n_slow_ == 1 and correlation(placed.cv[:, 0], state) > 0.97
    assert fitted(data, spans(20_000, 10))[0].lag_ == 4


def test_twenty_frames_survive_the_sampling_of_a_long_input(rng, monkeypatch):
    monkeypatch.setattr(linear_stage, "_PAIRS", 4000)
    data, rare = rng.normal(size=(200_000, 3)), np.zeros(200_000, bool)
    rare[5000:5020] = True
    data[:, 0] += 6 * switching(rng, len(data), 200)
    data[:, 1] = 1e-6 * (data[:, 1] + 12 * rare)
    placed = fitted(data)[1]
    assert max(correlation(column, rare) for column in placed.slow.T) > 0.8
    assert cdist(placed.layout[rare], placed.layout[~rare][::20]).min() > 0.5


def test_the_loops_of_a_hinged_protein_are_found_with_any_seed():
    protein = hinged_protein(3000, transitions=40)
    first, second = (fitted(protein.trajectory.xyz, random_state=seed)[1] for seed in (0, 1))
    for points in first.cv, first.slow, first.space, first.layout, second.layout:
        assert share_nearest_own_centre(points, protein.labels) > 0.99
    assert np.corrcoef(first.cv.T, second.cv.T).diagonal(2).min() > 0.99
    by_geometry = mm.DiffusionMap(metric="rmsd", n_landmarks=256).fit_transform(protein.trajectory)
    assert share_nearest_own_centre(by_geometry, protein.labels) < 0.6


def test_the_loops_are_found_under_the_jitter_of_every_atom():
    protein = hinged_protein(4000, transitions=40, jitter=0.07)
    assert share_nearest_own_centre(fitted(protein.trajectory.xyz)[1].space, protein.labels) > 0.97


def test_folding_stays_slower_than_by_tica_on_held_out_frames(data):
    """The score is the sum of the three greatest squared autocorrelations, two frames on."""
    frames = mdtraj.load(data / "folding/folding.xtc", top=data / "folding/native.pdb")[:8320]
    distances = mdtraj.compute_distances(frames, 3 * np.column_stack(np.triu_indices(21, 1)))
    even, runs = np.arange(8320) // 416 % 2 == 0, spans(4160, 416)

    def score(coordinates):
        (slowest := mm.TICA(3, lag=2)).embed_rows(ArrayRows(coordinates, runs))
        return (slowest.eigenvalues_**2).sum()

    for half in even, ~even:
        slow = fitted(frames.xyz[half], runs)[0].place(frames.xyz[~half]).slow
        (tica := mm.TICA(5, lag=2)).embed_rows(ArrayRows(distances[half], runs))
        assert slow.shape[1] >= 5 and score(slow[:, :5]) > score(tica.transform(distances[~half])) + 0.15


def fast_states_among_slow_motions(rng, columns, separation):
    state = np.repeat(rng.integers(2, size=1500), 4)
    data = relaxing(rng, len(state), 30, columns=columns)
    data[:, -1] = rng.normal(size=len(state)) + separation * state
    return data, state


@pytest.mark.parametrize(("columns", "separation"), [(10, 10), (20, 6)])
def test_states_are_found_that_exchange_faster_than_many_gaussian_motions(rng, columns, separation):
    data, state = fast_states_among_slow_motions(rng, columns, separation)
    basins = mm.embed(data, method="kinetic").basins()
    assert len(basins) == 2 and correlation(basins.labels, state) > 0.99
    assert len(mm.embed(fast_states_among_slow_motions(rng, columns, 0)[0], method="kinetic").basins()) == 1


def test_a_fast_gap_is_not_stretched_beside_a_slow_one(rng):
    data, _ = fast_states_among_slow_motions(rng, 20, 10)
    assert np.linalg.norm(fitted(data)[0].stretch_, 2) > 3
    data[:, 0] = rng.normal(size=len(data)) + 12 * (np.arange(len(data)) // 500 % 2)
    np.testing.assert_array_equal(fitted(data)[0].stretch_, np.eye(12))
