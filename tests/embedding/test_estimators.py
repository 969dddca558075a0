"""What every method owes its users."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import mdmanifold as mm
from mdmanifold.distances.rows import ArrayRows
from mdmanifold.parallel import using_threads

ON_DISTANCES = [mm.DiffusionMap, mm.Sammon, mm.SketchMap, mm.Isomap]
ALL = [*ON_DISTANCES, mm.PCA, mm.PolynomialPCA, mm.TICA, mm.KineticMap]


def not_for_time_series(estimator):
    if isinstance(estimator, mm.TICA | mm.KineticMap):
        return {"check_sample_weight_equivalence_on_dense_data": "Repeating a row changes the time series."}
    return {}


@parametrize_with_checks(
    [method() for method in ALL] + [method(metric="precomputed") for method in ON_DISTANCES],
    expected_failed_checks=not_for_time_series,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def wandering(n, seed=0):
    """A slow, bounded path through five dimensions."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 40, n)
    path = np.column_stack([3 * np.sin(t / 3), 1.5 * np.sin(1.3 * t), np.zeros((n, 3))])
    return path + rng.normal(0, 0.15, (n, 5))


def make(method, **settings):
    return method(**{name: value for name, value in settings.items() if name in method().get_params()})


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("n_landmarks", ["all", 200])
def test_frames_are_placed_alike_singly_together_and_on_any_threads(method, n_landmarks):
    points = wandering(700)
    points.flags.writeable = False
    with using_threads(1):
        alone = make(method, n_landmarks=n_landmarks).fit_transform(points)
    with using_threads(3):
        model = make(method, n_landmarks=n_landmarks).fit(points)
    np.testing.assert_allclose(model.embedding_, alone, atol=1e-9)
    np.testing.assert_allclose(model.transform(points), alone, atol=1e-9)
    np.testing.assert_allclose([model.transform([point])[0] for point in points[::50]], alone[::50], atol=1e-9)


@pytest.mark.parametrize("method", ALL)
def test_duplicates_share_a_point(method):
    points = wandering(150)
    cv = method().fit_transform(np.vstack([points, points[:40], points[:40] + 1e-7]))
    assert np.isfinite(cv).all()
    np.testing.assert_allclose(cv[150:190], cv[:40], atol=1e-9)
    np.testing.assert_allclose(cv[190:], cv[:40], atol=1e-3 * np.ptp(cv))


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("n", [3, 100])
def test_points_on_a_line_keep_their_order(method, n):
    cv = method().fit_transform(np.linspace(1, 2, n)[:, None] ** 2 * [1, 2, 3])
    assert np.isfinite(cv).all() and abs(np.corrcoef(cv[:, 0], np.arange(n))[0, 1]) > 0.9


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("n", [10, 3000])
def test_identical_frames_are_refused(method, n):
    with pytest.raises(mm.InputError, match="identical"):
        method().fit(np.full((n, 4), 0.1))


@pytest.mark.parametrize("method", ALL)
@pytest.mark.parametrize("n_landmarks", ["all", 300])
def test_one_far_outlier_is_flagged_and_changes_nothing(method, n_landmarks):
    points = wandering(900)
    clean = make(method, n_landmarks=n_landmarks, lag=3).fit_transform(points)
    points[400] = [0, 0, 300, 0, 0]
    placed = make(method, n_landmarks=n_landmarks, lag=3).embed_rows(ArrayRows(points))
    assert np.flatnonzero(placed.outside).tolist() == [400]
    for before, after in zip(np.delete(clean, 400, 0).T, np.delete(placed.cv, 400, 0).T, strict=True):
        assert abs(np.corrcoef(before, after)[0, 1]) > 0.97


@pytest.mark.parametrize("method", ALL)
def test_new_frames_are_flagged_only_outside_what_was_seen(method):
    model = method().fit(wandering(600))
    assert model.place(wandering(600, seed=1)).outside.mean() < 0.01
    assert model.place(wandering(50) + np.array([0, 0, 0, 4, 0])).outside.all()


@pytest.mark.parametrize("method", ON_DISTANCES)
@pytest.mark.parametrize("n_landmarks", ["all", 150])
def test_the_three_metrics_agree(method, n_landmarks):
    rng = np.random.default_rng(0)
    frames = rng.normal(size=(8, 3)) + (0.05 * wandering(400) @ rng.normal(size=(5, 24))).reshape(-1, 8, 3)
    direct = make(method, metric="rmsd", n_landmarks=n_landmarks, skip_harmonics=False).fit_transform(frames)
    given = make(method, metric="precomputed", n_landmarks=n_landmarks, skip_harmonics=False).fit_transform(
        mm.rmsd_matrix(frames)
    )
    for first, second in zip(direct.T, given.T, strict=True):
        assert abs(np.corrcoef(first, second)[0, 1]) > 0.995


@pytest.mark.parametrize("method", ALL)
def test_angles_wrap(method):
    angles = wandering(400)[:, :2] / 2
    straight = method(periods=2 * np.pi).fit_transform(angles)
    wrapped = method(periods=2 * np.pi).fit(angles).transform(angles % (2 * np.pi))
    np.testing.assert_allclose(wrapped, straight, atol=1e-3)


@pytest.mark.parametrize("method", ON_DISTANCES)
def test_an_exact_map_beyond_memory_is_refused(method):
    with pytest.raises(mm.InputError, match=r"GB.*landmarks"):
        method(n_landmarks="all").fit(np.zeros((5_000_000, 1)))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (mm.Sammon(0), "components"),
        (mm.Sammon(stress="kruskal"), "left-bregman"),
        (mm.Sammon(metric="cosine"), "euclidean"),
        (mm.Sammon(metric="precomputed"), "square"),
        (mm.Isomap(n_landmarks="some"), "landmarks"),
        (mm.DiffusionMap(bandwidth=-1), "bandwidth"),
        (mm.DiffusionMap(alpha=2), "alpha"),
        (mm.SketchMap(sigma=0), "sigma"),
        (mm.TICA(lag=500), "no pairs"),
        (mm.PCA(periods=[1, 2]), "periods"),
    ],
)
def test_bad_settings_are_named(estimator, message):
    with pytest.raises(mm.InputError, match=message):
        estimator.fit(abs(wandering(50)))
