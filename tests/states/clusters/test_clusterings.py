import numpy as np
import pytest
from scipy.spatial.distance import cdist

from mdmanifold import InputError
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import ArrayRows
from mdmanifold.parallel import using_threads
from mdmanifold.states.clusters import clustering, daura, medoids

EUCLIDEAN = Metric("euclidean")


@pytest.fixture
def blobs():
    """Points, their blob, and weights that turn the blobs' order around."""
    rng = np.random.default_rng(0)
    blob = rng.choice(3, 3000, p=[0.6, 0.3, 0.1])
    return 20 * np.eye(3)[blob] + rng.normal(size=(3000, 3)), blob, 10.0**blob * rng.uniform(0.5, 1, 3000)


def test_weights_decide_the_seeds():
    rows = ArrayRows(np.arange(5.0)[:, None])
    assert daura.by_cutoff(rows, EUCLIDEAN, np.ones(5), 1.5).labels.tolist() == [0, 0, 0, 1, 1]
    found = daura.by_cutoff(rows, EUCLIDEAN, np.array([0, 0, 1, 1, 9.0]), 1.5)
    assert (found.labels.tolist(), found.centres.tolist()) == ([1, 1, 0, 0, 0], [4, 0])


@pytest.mark.parametrize("count", [1, 3, 8])
def test_each_frame_has_its_nearest_medoid_and_each_medoid_is_its_clusters_best(blobs, count):
    points, blob, weights = blobs
    found = medoids.by_count(ArrayRows(points), EUCLIDEAN, weights, count)
    assert np.array_equal(found.labels, cdist(points, points[found.centres]).argmin(axis=1))
    for members, centre in zip(clustering.members_of(found.labels), found.centres, strict=True):
        assert members[(cdist(points[members], points[members]) @ weights[members]).argmin()] == centre
    assert count != 3 or np.array_equal(found.by_population(weights).labels, 2 - blob)


def test_more_medoids_than_different_frames_are_refused():
    with pytest.raises(InputError, match="only 2 of the frames differ"):
        medoids.by_count(ArrayRows(np.tile([[0.0], [1.0]], (10, 1))), EUCLIDEAN, np.ones(20), 3)


def test_threads_change_nothing(blobs):
    found = []
    for threads in 1, 3:
        with using_threads(threads):
            found.append(daura.by_cutoff(ArrayRows(blobs[0]), EUCLIDEAN, blobs[2], 1.0))
    assert np.array_equal(found[0].labels, found[1].labels)
    assert np.array_equal(found[0].centres, found[1].centres)


def test_landmarks_stand_for_the_weights(blobs):
    _, blob, weights = blobs
    index, own = clustering.landmarks(np.arange(3000), weights, 1000)
    shares = np.bincount(blob, weights) / weights.sum()
    assert np.bincount(blob[index], own) / own.sum() == pytest.approx(shares, abs=0.03)


def test_beyond_the_limit_every_frame_is_still_clustered(blobs, monkeypatch):
    points, blob, weights = blobs
    points[7] = 100
    exact = daura.by_cutoff(ArrayRows(points), EUCLIDEAN, weights, 2.0)
    monkeypatch.setattr(daura, "MOST_EXACT", 1000)
    monkeypatch.setattr(daura, "LANDMARKS", 500)
    monkeypatch.setattr(daura, "_SEEDS_AT_ONCE", 5)
    monkeypatch.setattr(medoids, "MOST_EXACT", 1000)
    found = daura.by_cutoff(ArrayRows(points), EUCLIDEAN, weights, 2.0)
    assert "500 landmarks" in found.notes[0]
    assert not exact.notes
    first, best = (weights[each.labels == 0].sum() / weights.sum() for each in (found, exact))
    assert best - 2 / 500**0.5 < first <= best
    assert all(cdist(points, points[rows]).max(axis=1).min() < 2 for rows in clustering.members_of(found.labels))
    found = medoids.by_count(ArrayRows(points), EUCLIDEAN, weights, 3).by_population(weights)
    assert np.array_equal(np.delete(found.labels, 7), np.delete(2 - blob, 7))
    assert "landmarks" in found.notes[0]
