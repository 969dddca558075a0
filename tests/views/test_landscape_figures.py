import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from mdmanifold.errors import InputError
from mdmanifold.results.surface import free_energy
from mdmanifold.views.saving import is_our_figure
from mdmanifold.views.style import ENERGY_COLOURS


@pytest.fixture
def points():
    rng = np.random.default_rng(0)
    return rng.normal(size=(2000, 2)) + np.outer(rng.random(2000) < 0.3, [6, 0])


def colours_at(figure, points):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255
    return [pixels[int(y), int(x)] for x, y in figure.axes[0].transData.transform(points)]


@pytest.mark.parametrize("smoothing", [0, 1])
def test_a_sharp_peak_has_the_minimums_colour_and_empty_space_none(smoothing):
    points = np.concatenate([np.tile([8.0, 1.0], (5000, 1)), np.random.default_rng(0).normal([1, 8], 0.6, (500, 2))])
    surface = free_energy(points, smoothing=smoothing, bins=60)
    lattice = surface.grid.lattice
    peak = lattice.centres(lattice.locate(points[:1])[0])[0]
    figure = surface.figure()
    figure.set_dpi(300)
    at_peak, between, mirrored = colours_at(figure, [peak, (4.5, 4.5), (8, 8)])
    assert at_peak == pytest.approx(ENERGY_COLOURS(0)[:3], abs=0.02)
    assert between.min() == mirrored.min() == 1


def test_a_plot_goes_on_the_callers_axes_and_leaves_their_settings(points):
    before = dict(matplotlib.rcParams)
    figure = Figure()
    ax = figure.add_subplot()
    assert free_energy(points, temperature=300).plot(ax, basins=True, mark={"start": (20, 0)}) is ax
    assert figure.axes[1].get_ylabel() == "Free energy (kJ/mol)"
    assert [text.get_text() for text in ax.texts] == ["start", "1", "2"]
    assert ax.get_xlim()[1] > 20
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")])
def test_only_our_own_figures_are_replaced(points, tmp_path, suffix, start):
    surface, ours, theirs = free_energy(points, bins=30), tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    surface.save(ours)
    assert ours.read_bytes().startswith(start)
    assert is_our_figure(ours)
    Figure().savefig(theirs)
    kept = theirs.read_bytes()
    with pytest.raises(InputError, match="will not be replaced"):
        surface.save(theirs)
    assert theirs.read_bytes() == kept


def test_users_text_stays_text(points, tmp_path):
    table = pd.DataFrame(points, columns=[r"$\nonsense$", "<b>y"])
    surface = free_energy([table, table + 0.5], label=["_$a^$", "<script>"], bins=30)
    drawn = surface.save(tmp_path / "systems.svg").read_text()
    assert r"$\nonsense$" in drawn
    assert "&lt;script&gt; \N{MINUS SIGN} _$a^$" in drawn
    assert "_$a^$" in surface.save(tmp_path / "frames.svg", color_by="system").read_text()
    page = surface._repr_html_() + surface.basins()._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page


def test_systems_share_axes_and_colours(points):
    figure = free_energy([points, points[:500] * 0.5], label=["a", "b"], bins=40).figure()
    first, second, change = figure.axes[:3]
    assert [ax.get_title() for ax in (first, second, change)] == ["a", "b", "b \N{MINUS SIGN} a"]
    assert first.axis() == second.axis() == change.axis()
    assert np.array_equal(first.collections[0].levels, second.collections[0].levels)


def test_frames_are_coloured_by_their_own_values(points):
    table = pd.DataFrame(points, columns=["x", "y"]).assign(q=points.sum(axis=1))
    surface = free_energy(table, "x,y", skip=7, stride=2)
    dots = surface.figure(color_by="q").axes[0].collections[0]
    np.testing.assert_allclose(dots.get_array(), dots.get_offsets().sum(axis=1))
    with pytest.raises(InputError, match="a number for each"):
        surface.figure(color_by=np.zeros(3))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [[[0, 0], [1, 2], [3, 1]], [[1, 1]] * 5, [[0, 5], [1, 5], [2, 5], [3, 5]], [[0], [1], [5]], [[2.0, 3.0]]],
    ids=["three", "identical", "flat", "one column", "one row"],
)
def test_the_least_data_still_draws(rows):
    surface = free_energy(np.array(rows, dtype=float), bins=40)
    FigureCanvasAgg(surface.figure(errors=True, basins=True)).draw()
    assert np.nanmin(surface.grid.values) == 0
    assert [basin.population for basin in surface.basins()] == pytest.approx([1])
