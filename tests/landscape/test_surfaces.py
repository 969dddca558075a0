import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdmanifold.errors import InputError
from mdmanifold.landscape.density import Density
from mdmanifold.results.surface import free_energy


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def deviation(grid, exact):
    """From the exact free energy, zeroed where that is low; and the exact free energy."""
    truth = exact(*np.meshgrid(*grid.axes, indexing="ij"))
    difference = grid.values - truth
    return difference - np.nanmean(difference[truth < 1]), truth


def minimum(grid):
    index = np.unravel_index(np.nanargmin(grid.values), grid.values.shape)
    return [axis[i] for axis, i in zip(grid.axes, index, strict=True)]


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("smoothing", [0, 1])
def test_a_gaussian_gives_a_parabola(rng, dimensions, smoothing):
    grid = free_energy(rng.normal(size=(200_000, dimensions)), smoothing=smoothing).grid
    difference, truth = deviation(grid, lambda *x: np.sum(np.square(x), axis=0) / 2)
    assert np.nanmin(grid.values) == 0
    assert grid.unit == "kT"
    assert np.sqrt(np.mean(difference[truth < 3] ** 2)) < 0.12


def test_smoothing_does_not_lower_a_steep_reweighted_barrier(rng):
    def exact(x, y):
        return 5 * (1 - np.cos(2 * x)) + 3 * (1 - np.cos(y))

    points = rng.uniform(-np.pi, np.pi, (20_000, 2))
    grid = free_energy(points, period=2 * np.pi, weights=np.exp(-exact(*points.T))).grid
    difference, truth = deviation(grid, exact)
    assert abs(difference[truth > 8].mean()) < 0.1


def test_the_histogram_is_numpys(rng):
    points, weights = rng.normal(size=(3000, 2)), rng.random(3000)
    grid = free_energy(points, weights=weights, smoothing=0, bins=(12, 17)).grid
    bounds = np.column_stack([grid.lattice.low, grid.lattice.high])
    counts = np.histogram2d(*points.T, bins=(12, 17), range=bounds, weights=weights)[0]
    np.testing.assert_allclose(np.nan_to_num(np.exp(-grid.values)), counts / counts.max(), atol=1e-12)
    assert np.array_equal(np.isnan(grid.values), counts == 0)


def test_smoothing_is_the_sum_of_a_gaussian_on_each_frame(rng):
    density = Density(free_energy(rng.normal(size=(150, 2))).analysis.subject.ensemble, bins=60)
    lattice = density.lattice
    cells, frames = lattice.centres(np.arange(lattice.size)), lattice.centres(density.cells)
    scaled = (cells[:, None] - frames) / (density.width * lattice.extent)
    expected = np.exp(-0.5 * np.sum(scaled**2, axis=-1)).mean(axis=1) / np.prod(2.5066283 * density.width * 60)
    np.testing.assert_allclose(density.smooth(density.mass).ravel(), expected, atol=1e-8)


def test_the_surface_holds_each_states_population_even_when_one_is_a_point(rng):
    points = np.concatenate([rng.normal(size=(9000, 2)), np.full((1000, 2), 12.0)])
    grid = free_energy(points).grid
    mass = np.nan_to_num(np.exp(-grid.values))
    assert mass[grid.axes[0] > 8].sum() / mass.sum() == pytest.approx(0.1, abs=0.003)
    assert np.count_nonzero(mass[grid.axes[0] > 8]) > 50  # wide enough to see


def test_an_off_diagonal_blob_is_not_transposed(rng):
    points = np.concatenate([rng.normal([8, 1], 0.3, (4000, 2)), rng.uniform(0, 10, (4000, 2))])
    surface = free_energy(rng.permutation(points), bins="30,50")
    assert surface.grid.values.shape == surface.error.values.shape == (30, 50)
    assert minimum(surface.grid) == pytest.approx([8, 1], abs=0.3)
    assert minimum(surface.error) == pytest.approx([8, 1], abs=0.8)
    assert surface.at([8, 1]) < 1 < surface.at([1, 8])


@pytest.mark.parametrize("smoothing", [0, 1])
def test_unsampled_space_has_no_value(rng, smoothing):
    points = rng.random((50, 2))
    grid = free_energy(points, bins=100, smoothing=smoothing).grid
    cells = np.stack(np.meshgrid(*grid.axes, indexing="ij"), axis=-1)
    nearest = np.linalg.norm(cells[:, :, None] - points, axis=-1).min(axis=-1)
    assert np.isnan(grid.values[nearest > 0.08]).all()
    assert np.isnan(grid.values).mean() > 0.5
    assert np.nanmin(grid.values) == 0


def test_a_colvar_declares_which_axis_is_periodic(rng, tmp_path):
    rows = np.column_stack([np.arange(5000), rng.vonmises(np.pi, 6, 5000), rng.normal(size=5000)])
    header = "FIELDS time phi d\nSET min_phi -pi\nSET max_phi pi"
    np.savetxt(tmp_path / "COLVAR", rows, header=header, comments="#! ")
    surface = free_energy(tmp_path / "COLVAR")
    assert surface.grid.periods == pytest.approx((2 * np.pi, 0))
    assert surface.at([[-3.14, 0], [3.14, 0]]) == pytest.approx(0, abs=0.15)
    assert len(surface.basins()) == 1


def test_one_far_frame_does_not_squeeze_the_rest(rng):
    points = rng.normal(size=(5000, 2))
    points[77] = [500, 0]
    surface = free_energy(points)
    assert surface.grid.axes[0].max() < 6
    assert "1 outlying frame" in repr(surface)


def test_a_far_rare_state_stays_on_the_grid(rng):
    points = rng.normal(size=(24_000, 2))
    points[500:520] = rng.normal([60, 0], 0.2, (20, 2))
    surface = free_energy(points)
    assert np.isfinite(surface.at([60, 0]))
    assert np.flatnonzero(surface.basins().labels).tolist() == list(range(500, 520))


@settings(max_examples=10)
@given(scale=st.sampled_from([1e-7, 0.3, 1e6]), shift=st.floats(-100, 100), offset=st.floats(-5000, 5000))
def test_the_surface_ignores_units_origin_and_a_constant_in_the_bias(scale, shift, offset):
    rng = np.random.default_rng(1)
    points, bias = rng.normal(size=(500, 2)), rng.normal(size=500)
    expected = free_energy(points, bias=bias, temperature=300, bins=40).grid.values
    found = free_energy((points + shift) * scale, bias=bias + offset, temperature=300, bins=40).grid.values
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_longer_run_does_not_distort_a_comparison(rng):
    def run(length, share):
        return rng.normal(size=(length, 2)) + np.outer(rng.random(length) < share, [8, 0])

    surface = free_energy([run(100_000, 0.2), run(10_000, 0.6)], label=["wild type", "mutant"])
    change = surface.differences["mutant"].at([[0, 0], [8, 0]])
    assert change == pytest.approx([np.log(0.8 / 0.4), np.log(0.2 / 0.6)], abs=0.2)
    basins = surface.basins()
    assert basins[0].population == pytest.approx(0.6, abs=0.01)
    share = basins.systems[-1]
    assert (share.system, share.basin) == ("mutant", 2)
    assert share.shift == pytest.approx(0.4, abs=0.02)
    assert share.shift_error == pytest.approx(np.sqrt(0.24 / 10_000 + 0.16 / 100_000), rel=0.35)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": "ten"}, "--bins"),
        ({"bins": (3, 4, 5)}, "--bins"),
        ({"bins": 10**6}, "--bins"),
        ({"smoothing": -1}, "--smoothing"),
        ({"max_energy": 0}, "--max-energy"),
        ({"columns": "1,2,3"}, "one or two columns"),
    ],
)
def test_bad_options_are_named(rng, options, message):
    with pytest.raises(InputError, match=message):
        free_energy(rng.random((20, 3)), **({"columns": "1,2"} | options))


@given(st.text(alphabet="0123456789,-. x²", max_size=6))
def test_any_bins_text_gives_its_grid_or_a_message(text):
    points = np.random.default_rng(0).random((20, 2))
    try:
        shape = free_energy(points, bins=text, smoothing=0).grid.values.shape
    except InputError as error:
        assert "--bins" in str(error)
    else:
        assert set(shape) == set(map(int, text.split(",")))


def test_a_system_without_weight_is_named(rng):
    with pytest.raises(InputError, match="mutant"):
        free_energy([rng.random((50, 1))] * 2, label=["wild type", "mutant"], weights=np.repeat([1.0, 0.0], 50))
