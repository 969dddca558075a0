import pickle

import mdtraj
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

import mdmanifold as mm
from mdmanifold.distances import pseudo_atoms
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import ArrayRows
from mdmanifold.kernels.distances.pseudo_atoms import DOUBT


def turned(frames, rng):
    rotations = Rotation.random(len(frames), random_state=rng).as_matrix()
    return (frames @ rotations + rng.normal(size=(len(frames), 1, 3))).astype(np.float32)


def measured(metric, rows, targets):
    return metric.targets(targets, np.arange(len(targets))).matrix(rows)


def chosen_for(frames):
    return pseudo_atoms.with_pseudo_atoms(Metric("rmsd"), ArrayRows(frames), 10**6)


@pytest.fixture(scope="module")
def folding(data):
    with mdtraj.open(str(data / "folding/folding.xtc")) as file:
        return file.read(stride=7)[0]


@given(
    n_atoms=st.sampled_from([1, 2, 3, 10, 62, 131]),
    share=st.sampled_from([0.1, 0.6, 1]),
    shape=st.sampled_from([(1, 1, 1), (1, 1, 0), (1, 0, 0), (30, 30, 30), (0, 0, 0)]),
    noise=st.sampled_from([0, 1e-4, 1e-2, 0.1, 1]),
    counts=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    seed=st.integers(0, 1000),
)
def test_any_pseudo_atoms_keep_every_pair_within_the_bound(n_atoms, share, shape, noise, counts, seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=(n_atoms, 3))
    first, second = (turned((base + noise * rng.normal(size=(n, n_atoms, 3))) * shape, rng) for n in counts)
    second[::2] *= -1  # mirror images
    basis = np.linalg.qr(np.hstack([base - base.mean(axis=0), rng.normal(size=(n_atoms, n_atoms))]))[0].T
    found = measured(Metric("rmsd", pseudo_atoms=basis[: int(np.ceil(share * n_atoms))]), first, second)
    exact = mm.rmsd_matrix(first, second)
    assert (abs(found - exact) <= (0.01 if share == 1 else DOUBT * 0.55) * found + 1e-4).all()


def test_real_frames_are_measured_closely_and_alike_wherever_they_stand(folding):
    metric, rows, targets = chosen_for(folding), folding[1::4], folding[::4]
    assert len(metric.pseudo_atoms) < 50
    found = measured(metric, rows, targets)
    errors = abs(found / mm.rmsd_matrix(rows, targets) - 1)
    assert np.median(errors) < 1e-3 and np.quantile(errors, 0.99) < 0.02
    travelled = pickle.loads(pickle.dumps(metric.targets(targets, np.arange(len(targets)))))
    np.testing.assert_array_equal(travelled.matrix(rows[77:78]), found[77:78])


def test_duplicates_and_states_that_the_pseudo_atoms_never_saw(folding):
    rng, metric, seen = np.random.default_rng(0), chosen_for(folding), folding[:50]
    assert np.diagonal(measured(metric, turned(seen, rng), seen)).max() < 1e-5
    assert not np.diagonal(measured(metric, seen, seen)).any()
    unseen = turned(seen[0, rng.permutation(62)] + rng.normal(0, 0.02, (20, 62, 3)), rng)
    np.testing.assert_allclose(measured(metric, unseen, unseen), mm.rmsd_matrix(unseen), atol=1e-4)
    np.testing.assert_allclose(measured(metric, unseen, seen), mm.rmsd_matrix(unseen, seen), rtol=0.05)


def test_none_are_taken_for_a_small_job_or_for_atoms_that_move_independently(folding):
    assert pseudo_atoms.with_pseudo_atoms(Metric("rmsd"), ArrayRows(folding), 1000).pseudo_atoms is None
    assert chosen_for(np.random.default_rng(0).normal(size=(512, 500, 3))).pseudo_atoms is None


@pytest.mark.parametrize("method", [mm.DiffusionMap, mm.Sammon, mm.Isomap])
def test_maps_stay_the_same(method, folding, monkeypatch):
    frames = np.concatenate([folding, folding[:20]])
    frames[500:512] = folding[500] + np.random.default_rng(0).normal(0, [[[0.02]]], (12, 62, 3))
    frames[500:512, 20:40:2] += 1.5  # a rare state, in detail that few pseudo-atoms would blur
    exact = method(metric="rmsd").fit(frames)
    monkeypatch.setattr(pseudo_atoms, "_LEAST_WORK", 0)
    quick = method(metric="rmsd").fit(frames)
    assert exact.pseudo_atoms_ is None and quick.pseudo_atoms_ is not None
    assert np.corrcoef(exact.embedding_.T, quick.embedding_.T).diagonal(2).min() > 0.99
    assert abs(quick.embedding_ - exact.embedding_)[500:512].max() < 0.05 * np.ptp(exact.embedding_)
    np.testing.assert_array_equal(quick.embedding_[-20:], quick.embedding_[:20])
    np.testing.assert_array_equal(method.from_tree(quick.to_tree()).place(frames[:99]).cv, quick.embedding_[:99])
    if method is mm.Sammon:
        d = mm.rmsd_matrix(folding[:500])[np.triu_indices(500, 1)]
        first, second = (((d - pdist(each.embedding_[:500])) ** 2 / d).sum() for each in (exact, quick))
        assert second == pytest.approx(first, rel=0.01)
