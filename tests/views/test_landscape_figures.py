import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist

import mdmanifold as mm
from mdmanifold.errors import InputError
from mdmanifold.results.surface import free_energy
from mdmanifold.views.saving import is_our_figure
from mdmanifold.views.style import ENERGY_COLOURS, colour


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
    assert figure.axes[1].get_ylabel() == "Local free energy, \N{MINUS SIGN}kT ln p (kJ/mol)"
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


def test_a_plot_takes_a_colour_map_and_a_label(points):
    surface = free_energy(points, bins=40)
    dots, bar = surface.figure(color_by=points[:, 0], cmap="magma", label="$x$ (nm)").axes
    assert (dots.collections[0].cmap.name, bar.get_ylabel()) == ("magma", r"\$x\$ (nm)")
    assert surface.figure(cmap="magma").axes[0].collections[0].cmap.name == "magma"
    with pytest.raises(InputError, match="no colour map"):
        surface.figure(cmap="nonesuch")


@pytest.mark.parametrize("meet", [False, True])
def test_groups_that_never_meet_are_grey(meet):
    rng = np.random.default_rng(0)
    runs = [rng.normal((0, 0), 1, (4000, 2)), rng.normal((12, 0), 1, (1000, 2))]
    figure = free_energy(rng.permutation(np.vstack(runs)) if meet else runs).figure()
    main, other = colours_at(figure, [(0.3, 0.3), (12.3, 0.3)])
    assert np.ptp(main) > 0.1
    assert (np.ptp(other) > 0.1) == meet
    assert any("cannot be compared" in text.get_text() for text in figure.axes[0].texts) != meet


def test_numbers_hide_neither_minima_nor_each_other():
    rng = np.random.default_rng(0)
    centres = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (2, 1), (30, 30)])
    figure = free_energy(rng.normal(centres[rng.integers(7, size=7000)], 0.05), bins=600).figure(basins=True)
    FigureCanvasAgg(figure).draw()
    ax = figure.axes[0]
    discs = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert len(discs) == 7
    assert not any(disc.contains(*spot) for disc in discs for spot in ax.transData.transform(centres))
    assert pdist([disc.get_points().mean(axis=0) for disc in discs]).min() > 0.85 * discs[0].width


def test_the_figure_of_a_map_shows_each_frames_basin(points):
    result = mm.embed(points, method="pca")
    lines, labels = result.figure().axes[0].lines, result.basins().labels
    for basin in 0, 1:
        drawn = [line.get_xdata() for line in lines if np.allclose(line.get_color(), colour(basin))]
        np.testing.assert_array_equal(np.sort(np.concatenate(drawn)), np.sort(result.cv[labels == basin, 0]))
