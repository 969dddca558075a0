import numpy as np
import pytest
from deeptime.decomposition import TICA
from scipy.signal import lfilter
from scipy.spatial.distance import cdist, pdist
from scipy.stats import norm, spearmanr
from sklearn import decomposition, manifold
from sklearn.datasets import load_iris
from sklearn.preprocessing import PolynomialFeatures

import mdmanifold as mm
from mdmanifold.distances import landmarks
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import ArrayRows
from mdmanifold.embedding.diffusion import diffusion_map as diffusion
from mdmanifold.embedding.quality import TrueDistances, correlation_rows

STRESSES = {
    "sammon": lambda d, length: (d - length) ** 2 / d,
    "left-bregman": lambda d, length: 2 * (length * np.log(length / d) - length + d),
    "right-bregman": lambda d, length: 2 * (d * np.log(d / length) - d + length),
}


def stress_of(points, cv, kind="sammon"):
    d, lengths = pdist(points), pdist(cv)
    return STRESSES[kind](d[d > 0], lengths[d > 0]).sum() / d.sum()


def assert_same_up_to_signs(found, expected, tolerance):
    signs = np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=tolerance * np.ptp(expected))


def slow_series(n, memories, seed=0):
    noise = np.random.default_rng(seed).normal(size=(len(memories), n))
    return np.column_stack([lfilter([(1 - a * a) ** 0.5], [1, -a], x) for a, x in zip(memories, noise, strict=True)])


def test_sammon_of_iris():
    iris = load_iris().data
    model = mm.Sammon().fit(iris)
    assert model.stress_ == pytest.approx(stress_of(iris, model.embedding_), rel=1e-4)
    assert model.stress_ <= 0.0041
    assert mm.Sammon().fit(np.unique(iris, axis=0)).stress_ <= 0.00397


@pytest.mark.parametrize("kind", ["left-bregman", "right-bregman"])
def test_each_bregman_map_beats_sammon_on_its_own_stress(kind):
    iris = load_iris().data
    model = mm.Sammon(stress=kind).fit(iris)
    assert model.stress_ == pytest.approx(stress_of(iris, model.embedding_, kind), rel=1e-3)
    assert model.stress_ < 0.999 * stress_of(iris, mm.Sammon().fit_transform(iris), kind)


@pytest.mark.parametrize("components", [1, 2, 3])
def test_sammon_reproduces_data_that_fit(components):
    points = np.random.default_rng(0).normal(size=(80, components))
    np.testing.assert_allclose(pdist(mm.Sammon(components).fit_transform(points)), pdist(points), atol=1e-3)


def test_sketch_map_lowers_the_stress_that_it_reports():
    points, clusters = mm.datasets.clustered_swiss_roll(400)

    def score(cv):
        high, low = (1 - (1 + (2 ** (a / 6) - 1) * (pdist(x) / 8) ** a) ** (-6 / a) for x, a in ((points, 4), (cv, 2)))
        return np.mean((high - low) ** 2)

    model = mm.SketchMap(sigma=8, a_high=4, b_high=6, a_low=2, b_low=6).fit(points)
    assert model.stress_ == pytest.approx(score(model.embedding_), rel=1e-3)
    assert model.stress_ < 0.7 * score(mm.Sammon().fit_transform(points))
    cv = mm.SketchMap().fit_transform(points)
    assert (clusters[np.argsort(cdist(cv, cv))[:, 1]] == clusters).mean() > 0.8


def test_diffusion_eigenvalues_of_a_gaussian():
    points = norm.ppf((np.arange(400) + 0.5) / 400)[:, None]
    model = mm.DiffusionMap(3, bandwidth=0.04, skip_harmonics=False).fit(points)
    np.testing.assert_allclose(model.eigenvalues_, [0.98999368, 0.98123758, 0.97463649], atol=1e-7)


def test_weights_give_the_rates_of_the_unbiased_process():
    points = 2 * norm.ppf((np.arange(400) + 0.5) / 400)
    points = points[abs(points) < 4.5]
    model = mm.DiffusionMap(3, bandwidth=0.04, skip_harmonics=False)
    model.fit(points[:, None], sample_weight=np.exp(-3 * points**2 / 8))
    np.testing.assert_allclose(-4 * np.log(model.eigenvalues_) / 0.04, [1, 2, 3], rtol=0.03)


@pytest.mark.parametrize("as_triangle", [False, True])
def test_diffusion_against_the_textbook(as_triangle, monkeypatch):
    if as_triangle:
        monkeypatch.setattr(diffusion, "_SQUARE_LIMIT", 100)
        monkeypatch.setattr(diffusion, "DEFAULT_COUNT", 100)
    rng = np.random.default_rng(0)
    points, weights = rng.random((500, 2)) * [3, 2], 0.5 + rng.random(500)
    kernel = np.exp(-(cdist(points, points) ** 2) / 0.3)
    walk = kernel * weights / (kernel @ weights) ** 0.7
    degree = walk.sum(axis=1)
    values, vectors = (each.real for each in np.linalg.eig(walk / degree[:, None]))
    leading = np.argsort(-values)[1:3]
    stationary = degree * weights / (kernel @ weights) ** 0.7
    vectors = vectors[:, leading] / np.sqrt(np.average(vectors[:, leading] ** 2, axis=0, weights=stationary))
    model = mm.DiffusionMap(bandwidth=0.3, alpha=0.7, diffusion_time=3, skip_harmonics=False, n_landmarks="all")
    cv = model.fit_transform(points, sample_weight=weights)
    np.testing.assert_allclose(model.eigenvalues_, values[leading], atol=1e-5)
    assert_same_up_to_signs(cv, vectors * values[leading] ** 3, 1e-3)
    np.testing.assert_allclose(model.transform(points), cv, atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "n", "least"),
    [(mm.DiffusionMap(), 2000, (0.98, 0.75)), (mm.Isomap(), 2000, (0.98, 0.97)), (mm.Isomap(), 6000, (0.98, 0.97))],
)
def test_the_swiss_roll_unrolls(estimator, n, least):
    points, truth = mm.datasets.swiss_roll(n)
    for found, true, bound in zip(estimator.fit_transform(points).T, truth.T, least, strict=True):
        assert abs(spearmanr(found, true)[0]) >= bound


def test_pca_and_harmonics_do_not_unroll_it():
    points, truth = mm.datasets.swiss_roll()
    assert abs(spearmanr(mm.PCA().fit_transform(points), truth[:, 0])[0][2, :2]).max() < 0.5
    assert abs(spearmanr(mm.DiffusionMap(skip_harmonics=False).fit_transform(points)[:, 1], truth[:, 1])[0]) < 0.2


def test_the_automatic_bandwidth_finds_the_dimension():
    model = mm.DiffusionMap(bandwidth="auto").fit(np.random.default_rng(0).random((800, 2)))
    bandwidths, _, slopes = model.bandwidth_curve_
    assert model.bandwidth_ == bandwidths[slopes.argmax()] and 2 * slopes.max() == pytest.approx(2, abs=0.3)


def test_a_bandwidth_far_too_small_is_refused():
    with pytest.raises(mm.InputError, match="too small"):
        mm.DiffusionMap(bandwidth=1e-6).fit(mm.datasets.swiss_roll(500)[0])


@pytest.mark.parametrize("estimator", [mm.DiffusionMap(), mm.DiffusionMap(bandwidth=1), mm.Isomap()])
def test_groups_that_never_meet(estimator):
    group = np.arange(600) // 200
    cv = estimator.fit_transform(np.random.default_rng(0).random((600, 3)) + np.outer(group**2, [20, 0, 0]))
    assert (group[np.argsort(cdist(cv, cv))[:, 1]] == group).all()
    assert "3 disconnected groups" in estimator.notes_[0]


def test_a_few_outliers_take_no_coordinate():
    points = slow_series(6000, [0.99, 0.9, 0, 0]) * [3, 1, 0.2, 0.2]
    clean = mm.DiffusionMap().fit_transform(points)
    outliers = np.arange(12) * 400 + 100
    points[outliers] = np.random.default_rng(0).normal([0, 0, 6, 0], 0.05, (12, 4))
    cv = mm.DiffusionMap().fit_transform(points)
    assert abs(np.corrcoef(np.delete(cv, outliers, 0).T, np.delete(clean, outliers, 0).T).diagonal(2)).min() > 0.95


def test_a_rare_state_of_a_long_input_gets_landmarks_and_its_weight():
    points = np.random.default_rng(0).normal(size=(120_000, 3))
    points[70_000:70_008] += 12
    chosen = landmarks.choose_landmarks(
        ArrayRows(points), Metric("euclidean"), 300, np.ones(len(points)), np.random.default_rng(0)
    )
    assert chosen.counts.sum() == pytest.approx(len(points))
    assert chosen.counts[chosen.data[:, 0] > 7].sum() == pytest.approx(8, abs=3)


def test_isomap_against_scikit_learn():
    points, new = mm.datasets.swiss_roll(600)[0], mm.datasets.swiss_roll(50, seed=1)[0]
    ours, theirs = mm.Isomap().fit(points), manifold.Isomap(n_neighbors=10).fit(points)
    assert_same_up_to_signs(ours.embedding_, theirs.embedding_, 1e-4)
    assert_same_up_to_signs(ours.transform(new), theirs.transform(new), 1e-4)


@pytest.mark.parametrize("shape", [(6000, 8), (1200, 1600)])
def test_pca_against_scikit_learn(shape):
    points = 100 + np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1)
    expected = decomposition.PCA(3, svd_solver="covariance_eigh").fit_transform(points)
    assert_same_up_to_signs(mm.PCA(3).fit_transform(points), expected, 1e-5)


@pytest.mark.parametrize(("degree", "scale"), [(2, False), (3, True)])
def test_polynomial_pca_against_scikit_learn(degree, scale):
    points = mm.datasets.clustered_swiss_roll()[0]
    columns = (points - points.mean(axis=0)) / points.std(axis=0) if scale else points
    expected = decomposition.PCA(2).fit_transform(PolynomialFeatures(degree).fit_transform(columns))
    assert_same_up_to_signs(mm.PolynomialPCA(degree=degree, scale=scale).fit_transform(points), expected, 1e-8)


def test_polynomial_pca_leaves_outliers_out_and_reduces_wide_rows():
    points = np.random.default_rng(0).normal(size=(1000, 60)) / np.arange(1, 61)
    clean = mm.PolynomialPCA().fit(points)
    assert clean.components_.shape[1] <= 500
    points[:20, 5] += 8
    assert mm.PolynomialPCA().fit(points).eigenvalues_[0] > 10 * clean.eigenvalues_[0]
    assert mm.PolynomialPCA(outliers=0.05).fit(points).eigenvalues_[0] < 1.2 * clean.eigenvalues_[0]


def test_tica_against_deeptime_over_several_runs():
    points = slow_series(9000, [0.99, 0.9, 0.5, 0]) @ np.random.default_rng(1).normal(size=(4, 4))
    runs = [slice(0, 5500), slice(5500, 5503), slice(5503, 9000)]
    ours = mm.TICA(lag=5)
    cv = ours.embed_rows(ArrayRows(points, runs)).cv
    theirs = TICA(lagtime=5, dim=2, scaling=None).fit([points[runs[0]], points[runs[2]]]).fetch_model()
    np.testing.assert_allclose(ours.eigenvalues_, theirs.singular_values[:2], atol=1e-8)
    assert_same_up_to_signs(cv, theirs.transform(points), 1e-6)


def test_tica_chooses_a_lag_that_its_coordinates_outlast():
    assert mm.TICA().fit(slow_series(20_000, [0.995, 0.97, 0])).lag_ == 16  # 0.97^16 > 1/2 > 0.97^32


def test_quality_measures():
    rng = np.random.default_rng(0)
    points = rng.random((500, 3)) @ rng.normal(size=(3, 9))
    cv = mm.PCA().fit_transform(points)
    scores = TrueDistances(ArrayRows(points), Metric("euclidean")).scores(cv)
    assert scores["trustworthiness"] == pytest.approx(manifold.trustworthiness(points, cv, n_neighbors=10), abs=1e-5)
    assert scores["continuity"] == pytest.approx(manifold.trustworthiness(cv, points, n_neighbors=10), abs=1e-5)
    assert scores["intrinsic_dimension"] == pytest.approx(3, abs=0.5)
    series = slow_series(200_000, np.exp([-1 / 40, -1 / 3]))
    assert correlation_rows(series, ArrayRows(series)) == pytest.approx([40, 3], rel=0.1)


@pytest.mark.parametrize(("bandwidth", "landmarks"), [("local", 601), (0.01, 30)])
def test_a_kernel_held_as_a_triangle_gives_the_map_of_the_square(bandwidth, landmarks, monkeypatch):
    """Local scales are measured among the landmarks. The fixed bandwidth joins all frames, but not 30 of them."""
    x = np.linspace(0, 12, 601)
    points = np.column_stack([x, np.sin(x)])
    square = mm.DiffusionMap(1, bandwidth=bandwidth).fit_transform(points)
    monkeypatch.setattr("mdmanifold.embedding.diffusion.diffusion_map._SQUARE_LIMIT", 100)
    monkeypatch.setattr("mdmanifold.embedding.diffusion.diffusion_map.DEFAULT_COUNT", landmarks)
    triangle = mm.DiffusionMap(1, bandwidth=bandwidth).fit(points)
    assert triangle.exact_
    assert abs(np.corrcoef(square.T, triangle.embedding_.T)[0, 1]) > 0.999
    np.testing.assert_allclose(triangle.transform(points), triangle.embedding_, atol=1e-3)
