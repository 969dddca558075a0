"""The page as a reader meets it. Chromium has WebGL, and Firefox goes without."""

import io
import re

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread
from scipy.spatial.distance import cdist

import mdmanifold as mm
from mdmanifold.views.listing import with_error
from mdmanifold.views.style import category_colours
from tests.support import browsers

pytest.importorskip("chemiscope")
pytestmark = pytest.mark.xdist_group("browsers")

LABELS = ["<b>$wild$</b> %{x}", "</script><img src=x onerror=alert(1)>"]
DESKTOP, PHONE, PAPER = (1300, 800), (390, 700), (720, 800)
OPTIONS = {"max_energy": 12, "min_depth": 0.7}
BOXES = "selector => [...document.querySelectorAll(selector)].map(node => node.getBoundingClientRect().toJSON())"
ON_TOP = """() => {
    map.svg.scrollIntoView();
    const { left, top } = map.svg.getBoundingClientRect();
    const spots = map.spots.filter((_, index) => index % 3 === 0);
    return spots.map(([x, y]) => map.dots.indexOf(document.elementFromPoint(left + x, top + y))).filter(n => n >= 0);
}"""
FILLS = "() => map.dots.map(dot => dot.getAttribute('fill'))"
ATOMS = "() => molecule.viewer.selectedAtoms({}).map(atom => [atom.x, atom.y, atom.z])"


@pytest.fixture(scope="module")
def result(data):
    runs = [data / "ala2/run1.xtc", data / "ala2/run2.xtc"]
    return mm.embed(runs, top=data / "ala2/ala2.gro", skip=1, stride=25, dt=4000, label=LABELS, temperature=500)


@pytest.fixture(scope="module")
def basins(result):
    return result.basins(**OPTIONS)


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    return result.report(tmp_path_factory.mktemp("report") / "report.html", **OPTIONS)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, report, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("browser")) as tab:
        tab.open(report)
        yield tab


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def tab(request, browser):
    browser.resize(*request.param)
    yield browser
    assert not browser.faults


@pytest.fixture
def rows(tab, result):
    """Of the map, for each dot."""
    points = np.transpose(tab.js("() => data.axes.map(axis => axis.values)"))
    return cdist(points, result.layout).argmin(axis=1)


def click(tab, target):
    spot = tab.centre(target) if isinstance(target, str) else target
    tab.drag(spot, spot)


def loneliest_dot(tab):
    spots = np.array(tab.js("() => map.spots"))
    labels = np.array(tab.js("() => [...map.marks.querySelectorAll('.label')].map(n => [n.getCTM().e, n.getCTM().f])"))
    room = np.minimum(np.sort(cdist(spots, spots), axis=1)[:, 1], cdist(spots, labels).min(axis=1) - 12)
    return int(room.argmax())


def on_screen(tab, index):
    tab.centre("#map")
    box = tab.js(BOXES, "#map")[0]
    return np.add(tab.js("index => map.spots[index]", index), [box["left"], box["top"]]).tolist()


def test_the_finding_comes_first(tab, basins):
    cards = tab.js("() => [...document.querySelectorAll('article')].map(card => card.innerText)")
    assert len(cards) == len(basins) == len(tab.js(BOXES, "article img")) > 1
    assert all(basin.name in card and "Lifetime" in card for basin, card in zip(basins, cards, strict=True))
    assert all(label in cards[0] for label in LABELS)
    assert basins.verdict[0] in tab.text("#verdict")
    assert len(tab.js(BOXES, "#finding figure img")) == 2
    assert tab.js("() => [...document.querySelectorAll('section')].map(each => each.id)")[:3] == [
        "finding",
        "comparison",
        "explore",
    ]


def test_no_time_or_system_hides_another(tab, result, rows):
    seen = rows[tab.js(ON_TOP)]
    assert len(seen) > 150
    for half in result.trajectory == 0, result.time < np.median(result.time):
        assert half[seen].mean() == pytest.approx(half.mean(), abs=0.1)
    tab.choose("system", LABELS[0])
    assert set(result.trajectory[rows[tab.js(ON_TOP)]]) == {0}
    tab.choose("system", "all systems")


def test_the_two_free_energies_have_two_names(tab, result, basins, rows):
    tab.point_at(on_screen(tab, index := loneliest_dot(tab)))
    system, basin = LABELS[result.trajectory[rows[index]]], basins.labels[rows[index]] + 1
    share = next(each for each in basins.systems if (each.system, each.basin) == (system, basin))
    assert f"Free energy of the basin: {with_error(share.delta_f, share.delta_f_error)} kJ/mol" in tab.text("#hover")
    assert re.search(r"Local free energy, \WkT ln p: [\d.]+ kJ/mol", tab.text("#hover"))
    assert re.search("Free energy of the basin.*population.*Local free energy.*on this map", tab.text("#energies"))


def test_the_copied_methods_are_whole(tab):
    copied = tab.js("() => { getSelection().selectAllChildren(element('methods')); return String(getSelection()); }")
    tab.js("() => getSelection().empty()")
    text, *references = filter(None, copied.strip().removeprefix("Methods").splitlines())
    assert [line.split()[0] for line in references] == re.findall(r"\[\d\]", text) != []
    for words in (*LABELS, "2 systems", "CA, CB of ACE1, ALA2, NME3", "ln(P / P₁)", "0.7 kT deep", "number of exits"):
        assert words in text


def test_categories_have_a_legend_and_basins_their_numbers(tab, result, basins, rows):
    colours = np.array([to_hex(each) for each in category_colours(len(basins))])
    numbers = [str(basin.number) for basin in basins]
    for name, values, legend in ("system", result.trajectory, LABELS), ("basin", basins.labels, numbers):
        tab.choose("colouring", name)
        assert tab.js(FILLS) == colours[values[rows]].tolist()
        assert tab.js("() => [...element('key').querySelectorAll('span')].map(each => each.textContent)") == legend
        assert not tab.js(BOXES, ".bar")
    assert tab.js("() => [...map.marks.querySelectorAll('.label')].map(each => each.textContent)") == numbers
    click(tab, "#map .label:nth-of-type(3)")
    assert f"frame {basins[1].frame}," in tab.text("#frame")


def test_the_colour_scale_ends_at_max_energy(tab):
    tab.choose("colouring", "local free energy")
    energies, fills = np.array(tab.js("() => data.local.values")), np.array(tab.js(FILLS))
    assert len(set(fills[energies >= 12])) == 1
    assert set(fills[energies >= 12]).isdisjoint(fills[energies < 11.5])
    assert tab.js("() => [...document.querySelectorAll('.bar span')].map(tick => tick.style.left)")[-1] == "83.3333%"


def test_each_system_has_its_panel_and_its_buttons(tab, result, basins, rows):
    panels = tab.js(BOXES, "#comparison img")
    assert len(panels) == 3
    assert all(box["width"] > 340 and box["height"] > 240 for box in panels)
    for system, label in enumerate(LABELS):
        click(tab, f"#typical div:nth-child({system + 1}) button:nth-of-type(2)")
        row = rows[tab.js("() => map.picked")]
        assert (result.trajectory[row], basins.labels[row]) == (system, 1)
        assert tab.text("#frame").startswith(label)


def test_nothing_is_cut_off(tab):
    width = tab.js("() => document.documentElement.clientWidth")
    assert all(box["left"] >= 0 and box["right"] <= width for box in tab.js(BOXES, "body :not(svg *, canvas)"))
    overflowing = "node => node.scrollWidth > node.clientWidth + 1"
    assert not tab.js(f"() => [...document.querySelectorAll('.listing, article, .controls')].some({overflowing})")


def test_a_click_brings_that_very_frame_into_view(tab, result, rows):
    click(tab, on_screen(tab, index := loneliest_dot(tab)))
    row, source = rows[index], result.trajectory[rows[index]]
    when = f"{result.time[row] / 1e6:.9g} µs"
    assert tab.text("#frame").startswith(f"{LABELS[source]}, run{source + 1}.xtc, frame {result.frame[row]}, {when}")
    height = tab.js("() => innerHeight")
    assert all(box["top"] > -1 and box["bottom"] < height + 1 for box in tab.js(BOXES, "#map, #structure, #frame"))
    if isinstance(tab, browsers.Chromium):
        assert mm.rmsd_matrix(np.array([tab.js(ATOMS)]) / 10, result.structures([row])).item() < 1e-3
    else:
        assert len(tab.js(BOXES, "#structure img")) == 1
        assert "Without WebGL" in tab.text("#structure")


def test_on_paper_the_map_and_the_molecule_lie_apart(tab):
    """Printing lays the page out anew without running its scripts, so all is measured in that same moment."""
    tab.js("() => { map.draw = () => {}; }")
    tab.set_printing(True)
    tab._resize(*PAPER)
    tab.wait_for(f"innerWidth === {PAPER[0]} && matchMedia('print').matches")
    axes, molecule = tab.js(BOXES, "#axes, #structure > :is(canvas, img)")
    tab.set_printing(False)
    tab.js("() => { delete map.draw; map.draw(); }")
    assert axes["right"] <= molecule["left"] < molecule["right"] <= PAPER[0]
    assert min(axes["width"], molecule["width"]) > 250


def test_the_menu_and_the_colours_agree_after_back(tab, tmp_path):
    (tmp_path / "other.html").write_text("<!DOCTYPE html><meta charset=utf-8><p>Elsewhere")
    tab.choose("colouring", "time")
    by_time = tab.js(FILLS)
    tab.leave_and_come_back(tmp_path / "other.html")
    menu = tab.js("() => element('colouring').value")
    assert tab.text("#key b") == {"time": "time (µs)", "basin": "basin"}[menu]
    assert (tab.js(FILLS) == by_time) == (menu == "time")


def test_every_button_acts_and_reset_undoes_it(tab):
    def spans():
        return np.ptp(tab.js("() => map.ranges"), axis=1)

    whole = spans()
    assert tab.js("() => [...document.querySelectorAll('button:not([data-frame])')].map(each => each.id)") == [
        "closer",
        "farther",
        "reset",
    ]
    for button, factor in ("#closer", 0.5), ("#reset", 1), ("#farther", 2), ("#reset", 1):
        click(tab, button)
        np.testing.assert_allclose(spans(), factor * whole)
    x, y = tab.centre("#map")
    tab.drag((x - 40, y - 40), (x + 40, y + 40))
    assert (spans() < 0.4 * whole).all()
    click(tab, "#reset")
    np.testing.assert_allclose(spans(), whole)


def test_times_have_sensible_units(tab):
    assert not re.search(r"\d{5,} [pn]s|e\+\d+ [pn]s", tab.text("body"))
    assert re.search(r"Lifetime\s+(under|[\d.,]+ ±) [\d.,]+ [nµ]s", tab.text("article"))


def inked_share(tab):
    picture = imread(io.BytesIO(tab.page.locator("#structure").screenshot()))
    return np.mean(picture[5:-5, 5:-5, :3].min(axis=2) < 0.8)


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_molecules_beads_and_tables_are_drawn(browser, report, data, tmp_path):
    browser.resize(*DESKTOP)
    assert inked_share(browser) > 0.02
    beads = mm.embed(data / "folding/folding.xtc", top=data / "folding/native.pdb", stride=250, method="pca")
    browser.open(beads.report(tmp_path / "beads.html"))
    assert browser.js("() => molecule.viewer.selectedAtoms({}).flatMap(atom => atom.bonds).length") == 2 * 61
    assert inked_share(browser) > 0.02
    table = mm.embed(np.random.default_rng(0).normal(size=(100, 3)), method="pca")
    browser.open(table.report(tmp_path / "table.html"))
    click(browser, on_screen(browser, index := loneliest_dot(browser)))
    assert browser.js("() => map.picked") == index
    assert browser.js(BOXES, "#structure")[0]["width"] == 0
    assert not browser.faults
    browser.open(report)
