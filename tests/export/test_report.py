import html
import io
import json
import re
import shutil

import mdtraj as md
import numpy as np
import pytest
from matplotlib.image import imread
from scipy.spatial.distance import cdist

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.errors import InputError
from mdmanifold.export.drawing import drawing_of
from mdmanifold.export.report.methods_paragraph import methods_paragraph

pytest.importorskip("chemiscope")

LABELS = ["<b>$wild$</b> %{x}", "</script><img src=x onerror=alert(1)>"]
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
POINT_ON_SCREEN = """index => {
    const plot = viewer.map._plot, { xaxis, yaxis } = plot._fullLayout, box = plot.getBoundingClientRect();
    const { x, y } = plot.data[0];
    return [box.left + xaxis._offset + xaxis.l2p(x[index]), box.top + yaxis._offset + yaxis.l2p(y[index])];
}"""
ATOMS_ON_SCREEN = """() => [...viewer.structure._cellsData.values()][0].viewer._current.model
    .selectedAtoms({}).map(atom => [atom.x, atom.y, atom.z])"""


@pytest.fixture(scope="module")
def two_runs(data):
    runs = [data / "ala2/run1.xtc", data / "ala2/run2.xtc"]
    return mm.embed(runs, top=data / "ala2/ala2.gro", stride=40, label=LABELS, temperature=500)


@pytest.fixture(scope="module")
def report(two_runs, tmp_path_factory):
    return two_runs.report(tmp_path_factory.mktemp("report") / "report.html")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if shutil.which("chromium") is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as session:
        yield session.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*QUIET, "--enable-unsafe-swiftshader"]
        )


@pytest.fixture
def visit(browser):
    """Opens a page with the network off, and afterwards checks that it asked for nothing and reported no error."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1300, "height": 800}), []
    page = context.new_page()
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def visit(path):
        page.goto(path.as_uri())
        page.wait_for_function("window.viewer", timeout=120_000)
        return page

    yield visit
    context.close()
    assert not faults


def tour_in(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def click_loneliest_point(page, path):
    properties = tour_in(path)["dataset"]["properties"]
    points = np.column_stack([properties["cv1"]["values"], properties["cv2"]["values"]])
    points /= np.ptp(points, axis=0)
    index = 1 + int(np.sort(cdist(points, points), axis=1)[1:, 1].argmax())
    before = page.inner_text("#frame")
    page.mouse.move(*page.evaluate(POINT_ON_SCREEN, index))
    page.wait_for_selector(".hovertext", state="attached")
    page.mouse.click(*page.evaluate(POINT_ON_SCREEN, index))
    page.wait_for_function("text => document.getElementById('frame').textContent !== text", arg=before)
    return properties["cv1"]["values"][index]


def inked_share(page):
    picture = imread(io.BytesIO(page.locator("#molecule #structure").screenshot()))
    return np.mean(picture[60:-20, 20:-20, :3].min(axis=2) < 0.8)


def test_a_click_shows_that_very_frame(two_runs, report, visit):
    page = visit(report)
    cv1 = click_loneliest_point(page, report)
    row = np.abs(two_runs.cv[:, 0] - cv1).argmin()
    source = two_runs.trajectory[row]
    caption = f"{LABELS[source]}, run{source + 1}.xtc, frame {two_runs.frame[row]}, {two_runs.time[row]:g} ps"
    assert page.inner_text("#frame").startswith(caption)
    shown = np.array([page.evaluate(ATOMS_ON_SCREEN)]) / 10
    assert mm.rmsd_matrix(shown, two_runs.structures([row])).item() < 1e-3
    assert inked_share(page) > 0.01

    page.select_option("#colouring", "system")
    assert page.evaluate("viewer.map.saveSettings().color.property") == "system"
    assert all(label in page.inner_text("#key").replace("\u200b", "") for label in LABELS)
    page.get_by_role("button", name="Basin 2").click()
    assert f"frame {two_runs.basins()[1].frame}," in page.inner_text("#frame")


def test_a_c_alpha_model_is_drawn_as_a_chain(data, tmp_path, visit):
    result = mm.embed(data / "folding/folding.xtc", top=data / "folding/native.pdb", stride=40, method="sammon")
    page = visit(result.report(tmp_path / "report.html"))
    assert len(tour_in(tmp_path / "report.html")["molecules"][0]["bonds"]) == 61
    assert inked_share(page) > 0.005


def test_a_map_of_a_table_has_a_page_without_structures(tmp_path, visit):
    mm.embed(np.random.default_rng(0).normal(size=(100, 3)), method="pca").report(tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    click_loneliest_point(page, tmp_path / "page.html")
    assert not page.is_visible("#molecule #structure")


def test_the_page_has_the_findings_and_no_folder_names(two_runs, report, data):
    text = report.read_text(encoding="utf-8")
    assert two_runs.basins()._repr_html_() in text
    assert all(html.escape(sentence) in text for sentence in two_runs.quality.sentences())
    assert all(words in text for words in ("at 500 K", "Coifman", "one frame in 40"))
    assert {"free energy", "basin", "time", "system", "phi ALA2"} <= set(tour_in(report)["colourings"])
    assert str(data) not in text
    assert not any(label in text for label in LABELS)


@pytest.mark.parametrize("method", ["sketchmap", "isomap", "polypca", "tica"])
def test_every_method_has_its_paragraph(method):
    result = mm.embed(np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=0), method=method)
    text, references = methods_paragraph(result.basins().analysis)
    assert re.findall(r"\[(\d)\]", text) == [str(n + 1) for n in range(len(references))]
    assert "None" not in text


def test_a_long_run_is_sampled_and_keeps_its_rare_corner(tmp_path):
    points = np.random.default_rng(0).normal(size=(100_000, 2))
    points[5000:5003] += 30
    properties = tour_in(mm.embed(points, method="pca").report(tmp_path / "page.html"))["dataset"]["properties"]
    assert len(properties["frame"]["values"]) == 4000
    assert {5000, 5001, 5002} & set(properties["frame"]["values"])


def test_a_large_protein_is_cut_to_the_backbone_of_each_chain():
    topology, xyz = md.Topology(), []
    chain = topology.add_chain()
    for number in range(300):
        residue = topology.add_residue("ALA", chain)
        for place, name in enumerate(["N", "CA", "C", "O", "CB", "HA"]):
            topology.add_atom(name, md.element.get_by_symbol(name[0]), residue)
            xyz.append(
                [0.39 * number + 0.13 * min(place, 2), 0.1 * (place > 2) + 5 * (number >= 200), 0.1 * (place > 3)]
            )
    atoms, molecule = drawing_of(md.Trajectory(np.array([xyz]), topology))
    assert len(atoms) == 1200
    assert len(set(molecule["chains"])) == 2


def test_a_foreign_page_is_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("distances.npy", cdist(*[np.random.default_rng(0).normal(size=(60, 2))] * 2))
    result = mm.embed("distances.npy", precomputed=True, method="sammon")
    result.save("cv.h5")
    assert [run(["report", "cv.h5", "-o", "a.html"]) for _ in range(2)] == [0, 0]
    (tmp_path / "a.html").write_text("<html>mine</html>")
    with pytest.raises(InputError, match="will not be replaced"):
        result.report("a.html")


@pytest.mark.filterwarnings("ignore:chemiscope.show only displays")
def test_the_notebook_viewer_links_the_map_to_structures(two_runs):
    dataset = json.loads(two_runs.view().value)
    assert len(dataset["structures"]) == len(dataset["properties"]["cv1"]["values"]) == len(two_runs.cv)
