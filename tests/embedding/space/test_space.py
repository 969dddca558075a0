import mdtraj
import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist, pdist, squareform
from scipy.spatial.transform import Rotation

import mdmanifold as mm
from mdmanifold.distances import rows
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import ArrayRows
from mdmanifold.embedding.space.columns import column_space
from mdmanifold.embedding.space.internal import _shortest_tree, choose_internal_coordinates
from mdmanifold.embedding.space.principal import leading_axes, principal_space, restore_space
from tests.support.series import correlation, relaxing


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def space_of(data, metric="euclidean", periods=None, standardize=True):
    return restore_space(principal_space(ArrayRows(data), Metric(metric, periods), standardize).to_tree()).dithered(
        data, 0
    )


def test_phi_and_psi_are_found_from_the_frames_alone(data):
    frames = mdtraj.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")[:300].make_molecules_whole()
    frames = frames.atom_slice(frames.top.select("not element H"))
    torsions = choose_internal_coordinates(frames.xyz)[1].tolist()
    assert len(torsions) == 4
    assert (
        mdtraj.compute_phi(frames)[0][0].tolist() in torsions and mdtraj.compute_psi(frames)[0][0].tolist() in torsions
    )


@pytest.mark.parametrize("n_atoms", [2, 3, 62, 300, 2500])
def test_a_chain_is_covered_by_a_bounded_number_of_features(rng, n_atoms):
    frames = np.cumsum(rng.normal(size=(20, n_atoms, 3)), axis=1)
    pairs, torsions = choose_internal_coordinates(frames)
    assert len(pairs) <= 3000 and len(torsions) <= 1024
    assert np.diff(np.r_[-1, np.unique(pairs), n_atoms]).max() <= 6


def test_the_space_of_frames_ignores_how_they_lie(rng):
    frames = rng.normal(size=(12, 3)) + (rng.normal(0, 0.05, (400, 36)) / np.arange(1, 37) * 5).reshape(-1, 12, 3)
    turned = frames @ Rotation.random(400, rng).as_matrix() + rng.normal(0, 100, (400, 1, 3))
    np.testing.assert_allclose(space_of(turned, "rmsd"), space_of(frames, "rmsd"), atol=1e-2)


def test_features_of_one_unit_keep_their_distances(rng):
    points = rng.normal(size=(300, 4)) * [5, 3, 1, 0.1]
    assert correlation(pdist(space_of(points, standardize=False)), pdist(points)) > 0.9999
    np.testing.assert_allclose(pdist(space_of(cdist(points, points), "precomputed")), pdist(points), atol=1e-3)


def test_a_column_with_two_peaks_leads_whatever_its_unit(rng):
    table, state = rng.normal(size=(5000, 40)), rng.random(5000) < 0.3
    table[:, 7] += 6 * state
    table[100] = 1e4
    space = space_of(table * 10 ** rng.uniform(-6, 6, 40))
    assert space.shape == (5000, 12) and correlation(np.delete(space[:, 0], 100), np.delete(state, 100)) > 0.85


def test_angles_wrap(rng):
    angles = rng.normal(0, [50, 20], (500, 2))
    np.testing.assert_allclose(
        space_of(angles % 360, periods=np.array(360)), space_of(angles, periods=np.array(360)), atol=1e-3
    )


@pytest.mark.parametrize("method", ["kinetic", "pca"])
def test_the_levels_of_a_count_leave_no_gaps(rng, method, monkeypatch):
    counts = np.round(2 * relaxing(rng, 3000, 5))
    result = mm.embed(counts, method=method)
    for space in result.record.space, column_space(counts, np.zeros(1)):
        assert np.diff(np.sort(space[:, 0])[300:-300]).max() < 0.05 * space.std()  # a tenth of a step
        assert correlation(space[:, 0], counts[:, 0]) > 0.98
    monkeypatch.setattr(rows, "_NUMBERS_PER_PIECE", 100)
    np.testing.assert_array_equal(result.project(counts).record.space, result.record.space)


def test_columns_lose_their_units_and_angles_their_cut(rng):
    points = np.column_stack([rng.normal(size=2000), np.full(2000, 0.1), rng.normal(0, 20, 2000)])
    space = column_space(points, np.array([0, 0, 360]))
    assert space.shape == (2000, 4) and space[:, 0].std() == pytest.approx(1, abs=0.1) and not space[:, 1].any()
    converted = np.column_stack([1e-9 * points[:, :2], np.radians(points[:, 2] % 360)])
    np.testing.assert_allclose(column_space(converted, np.array([0, 0, 2 * np.pi])), space, atol=1e-4)


def test_all_geometric_methods_share_one_space(data):
    job = {"inputs": data / "folding/folding.xtc", "top": data / "folding/native.pdb", "stride": 40}
    first, second = (mm.embed(**job, method=method).record.space for method in ("pca", "isomap"))
    np.testing.assert_allclose(first, second, atol=1e-3)


def test_geometry_alone_shows_the_folded_state(data):
    result = mm.embed(data / "folding/folding.xtc", top=data / "folding/native.pdb", method="pca")
    shares = np.bincount(result.basins().labels) / len(result.cv)
    assert len(shares) > 1 and shares.max() == pytest.approx(0.5, abs=0.06)


def test_subspace_iteration_against_the_singular_vectors(rng):
    values = (rng.normal(size=(600, 400)) * 0.9 ** np.arange(400)).astype(np.float32)
    exact = np.linalg.svd(values.astype(float), full_matrices=False)[2][:5]
    np.testing.assert_allclose(abs(leading_axes(values, 5) @ exact.T), np.eye(5), atol=1e-2)


@pytest.mark.parametrize("count", [1, 2, 60])
def test_the_shortest_tree_against_scipy(count):
    lengths = squareform(pdist(np.random.default_rng(0).normal(size=(count, 3))))
    links = minimum_spanning_tree(lengths).toarray() > 0
    np.testing.assert_array_equal(_shortest_tree(lengths), links | links.T)
