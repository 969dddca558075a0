import base64
import html
import io
import json
import re
import shutil
from dataclasses import replace

import mdtraj as md
import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from scipy.spatial.distance import cdist

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.errors import InputError
from mdmanifold.export.drawing import broadside, drawing_of
from mdmanifold.export.report.folders import WithoutFolders
from mdmanifold.export.report.methods_paragraph import methods_paragraph
from mdmanifold.results.result import Result
from tests.support.ligand import binding

pytest.importorskip("chemiscope")

LABELS = ["<b>$wild$</b> %{x}", "</script><img src=x onerror=alert(1)>"]


@pytest.fixture(scope="module")
def two_runs(data):
    runs = [data / "ala2/run1.xtc", data / "ala2/run2.xtc"]
    return mm.embed(runs, top=data / "ala2/ala2.gro", stride=40, label=LABELS, temperature=500)


def frames_in(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def part_of(path, name):
    section = re.search(f'<section id="{name}">(.*?)</section>', path.read_text(encoding="utf-8"), re.DOTALL)[1]
    return html.unescape(re.sub("<.*?>", "", section))


def test_warnings_open_the_page_without_their_folders(two_runs, data, tmp_path):
    warning = f"{data / 'ala2/run2.xtc'} <i>ends</i> early."
    page = Result(replace(two_runs.record, warnings=(warning,))).report(tmp_path / "report.html")
    text = page.read_text(encoding="utf-8")
    assert "Warning: run2.xtc <i>ends</i> early." in part_of(page, "finding")
    assert all(sentence in part_of(page, "quality") for sentence in two_runs.quality.sentences())
    assert all(words in part_of(page, "methods") for words in ("at 500 K", "one frame in 40"))
    assert {"local free energy", "time", "system", "phi ALA2"} <= {c["name"] for c in frames_in(page)["colourings"]}
    assert not any(words in text for words in (str(data), data.name, "<i>ends", *LABELS))


def test_folders_are_cut_from_every_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["my project/a/x.npy", "my project/b/x.npy"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True)
        np.save(name, np.random.default_rng(len(name)).normal(size=(30, 2)) + (name == names[0]))
    record = mm.embed(names, method="pca").record
    record = replace(record, settings=record.settings | {"windows": "../secret runs/windows.dat"})
    clean = WithoutFolders(Result(record).basins().analysis.map_subject)
    assert clean(f"Took {tmp_path / names[0]}, then {names[1]}.") == "Took a/x.npy, then b/x.npy."
    assert clean("From ../secret runs/windows.dat and ../secret runs/w1/COLVAR.") == "From windows.dat and COLVAR."
    assert clean("Read '/home/someone/HILLS' (C:\\runs\\HILLS).") == "Read 'HILLS' (HILLS)."
    assert clean(kept := "k/2 (x - centre)^2 in kJ/mol, P / P1, 1/2, quality/outside, exp(-d²/h)") == kept


def test_frames_that_look_biased_get_a_map_and_no_numbers(data, tmp_path):
    shutil.copy(data / "ala2/COLVAR", tmp_path)
    result = mm.embed(tmp_path / "COLVAR", columns="phi,psi", stride=20, method="pca")
    page = result.report(tmp_path / "page.html")
    assert "look biased" in part_of(page, "finding")
    assert "COLVAR has metad.bias" in part_of(page, "finding")
    assert "The columns were phi, psi (periodic: phi, psi)" in part_of(page, "methods")
    assert not re.search(f"Population|Converged|kT ln|{tmp_path.name}", page.read_text().partition("<script")[0])
    assert frames_in(page)["local"] is None


def test_the_users_states_and_axes_are_those_of_the_page(two_runs, tmp_path):
    states = {"left": "phi < 0", "right": "0.5 < phi < 120"}
    page = two_runs.report(tmp_path / "page.html", columns="phi", state=states)
    assert re.search("left.*Population.*phi ALA2 < 0°.*right", part_of(page, "finding"))
    assert [axis["title"][:8] for axis in frames_in(page)["axes"]] == ["phi ALA2", "Local fr"]


def test_a_column_may_be_called_basin(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["basin", "<b>$x$"])
    frames = frames_in(mm.embed(table, method="pca").report(tmp_path / "page.html", columns="basin,<b>$x$"))
    assert set(frames["basin"]) == {0}
    assert [axis["title"] for axis in frames["axes"]] == ["basin (column)", "<b>$x$"]


def test_each_pose_has_its_contacts_and_shows_its_ligand(tmp_path):
    run = binding(500, stays=(20, 30, 30), peptide=True)
    result = mm.embed(run.trajectory, ligand="chainid 1")
    page = result.report(tmp_path / "page.html")
    poses = [basin for basin in result.basins() if basin.name != "unbound"]
    assert len(poses) == 2
    assert all(f"Touches {next(iter(pose.contacts))}" in part_of(page, "finding") for pose in poses)
    assert re.search("The ligand was .*GLY1.*ARG4, and the receptor ran from", part_of(page, "methods"))
    (molecule,) = frames_in(page)["molecules"]
    assert molecule["ligand"] == np.flatnonzero(molecule["hetatom"]).tolist() == run.ligand.tolist()
    pictures = re.findall(r'typical structure[^>]*base64,(.*?)"', page.read_text(encoding="utf-8"))
    assert len(pictures) == 3
    for picture in pictures:
        pixels = imread(io.BytesIO(base64.b64decode(picture)))[..., :3]
        assert (np.abs(pixels - [0.85, 0.1, 0.6]).max(axis=2) < 0.03).sum() > 100


def test_doubts_about_the_rates_are_part_of_the_finding(tmp_path):
    random = np.random.default_rng(0)
    hidden = np.resize(np.repeat([True, False], 1000), 20_000)  # while it lasts, the first basin is never left
    labels = np.cumsum(random.random(len(hidden)) < 0.1) % 2
    for name, states, doubted in ("markov", labels, False), ("hidden", labels * hidden, True):
        result = mm.embed(8 * states[:, None] + random.normal(size=(len(states), 2)), method="pca")
        finding = part_of(result.report(tmp_path / f"{name}.html"), "finding")
        assert ("Chapman-Kolmogorov test fails" in finding) == doubted


@pytest.mark.parametrize("method", ["sketchmap", "isomap", "polypca", "tica"])
def test_every_method_has_its_paragraph(method):
    result = mm.embed(np.random.default_rng(0).normal(size=(200, 3)).cumsum(axis=0), method=method)
    text, references = methods_paragraph(result.basins().analysis, True)
    assert re.findall(r"\[(\d)\]", text) == [str(n + 1) for n in range(len(references))]
    assert "None" not in text


def test_a_long_run_is_sampled_and_keeps_its_rare_corner(tmp_path):
    points = np.random.default_rng(0).normal(size=(100_000, 2))
    points[5000:5003] += 30
    frames = frames_in(mm.embed(points, method="pca").report(tmp_path / "page.html"))
    colourings = {each["name"]: each for each in frames["colourings"]}
    assert len(frames["captions"]) == 4000
    assert {5000, 5001, 5002} & set(colourings["frame"]["values"])
    column = next(each for name, each in colourings.items() if name.startswith("column"))
    assert max(column["values"]) > 25 > 5 > column["limits"][1]


def test_structures_are_turned_to_the_viewer_and_never_mirrored():
    for seed in range(6):
        xyz = np.random.default_rng(seed).normal(size=(30, 3)) * [0.2, 3, 1]
        (turned,) = broadside([xyz])
        assert np.argsort(turned.std(axis=0)).tolist() == [2, 1, 0]
        assert np.linalg.det(turned[1:4] - turned[0]) == pytest.approx(np.linalg.det(xyz[1:4] - xyz[0]))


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


def test_chemiscope_gets_the_same_order_and_scale(two_runs, tmp_path):
    dataset = json.loads(two_runs.export(tmp_path / "cv.json", max_energy=9).path.read_text())
    values, settings = (
        {name: each["values"] for name, each in dataset["properties"].items()},
        dataset["settings"]["map"],
    )
    assert settings["color"] == {"property": "local free energy", "palette": "viridis", "min": 0, "max": 9}
    assert settings["symbol"] == "system"
    on_top = np.mean(np.array(values["system"][-200:]) == LABELS[0])
    assert on_top == pytest.approx(np.mean(two_runs.trajectory == 0), abs=0.1)
    assert abs(np.corrcoef(values["time"], range(len(values["time"])))[0, 1]) < 0.1
