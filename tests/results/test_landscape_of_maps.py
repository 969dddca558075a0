import json
import shutil
from dataclasses import replace

import mdtraj as md
import numpy as np
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.errors import InputError
from mdmanifold.results.result import Result


@pytest.fixture(scope="module")
def ala2(data):
    return mm.embed(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro", skip=3, stride=2, temperature=500)


@pytest.fixture(scope="module")
def metad(data):
    bias = {"bias": data / "ala2/COLVAR", "bias_column": "metad.rbias", "temperature": 500}
    return mm.embed(data / "ala2/metad.xtc", top=data / "ala2/ala2.gro", begin=2000, **bias)


@pytest.fixture
def saved(ala2, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return str(ala2.save("cv.h5"))


def phi(structures):
    return md.compute_phi(structures)[1][:, 0]


def printed(capsys, *arguments):
    assert run([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_reweighted_metadynamics_gives_the_known_free_energy(metad):
    basins = metad.basins()
    (rare,) = (basin for basin in basins if 0 < phi(basins.structure(basin.number))[0] < 2.2)
    assert 2 <= len(basins) <= 5
    assert 4.157 * np.log(1 / rare.population - 1) == pytest.approx(12.6, abs=0.6)
    assert 0.05 < rare.delta_f_error < 1.5


def test_weights_hold_only_at_their_own_temperature(metad, ala2):
    assert metad.free_energy(kt=4.157).grid.unit == "kJ/mol"
    with pytest.raises(InputError, match="do not hold at"):
        metad.free_energy(temperature=300)
    with pytest.raises(InputError, match="do not hold at"):
        ala2.basins(temperature=250)


@pytest.mark.parametrize("method", ["diffusion", "pca"])
def test_a_folding_protein_has_a_folded_and_an_unfolded_basin(data, method):
    native = md.load(data / "folding/native.pdb")
    pairs = np.loadtxt(data / "folding/native_contacts.txt", dtype=int)
    basins = mm.embed(data / "folding/folding.xtc", top=data / "folding/native.pdb", method=method).basins()
    limits = 1.2 * md.compute_distances(native, pairs)
    q = [np.mean(md.compute_distances(basins.structure(basin.number), pairs) < limits) for basin in basins]
    assert min(q) < 0.55
    assert max(q) > 0.7
    assert 0.35 < basins[int(np.argmax(q))].population < 0.65


def test_explain_names_phi_and_then_psi(saved, capsys):
    found = printed(capsys, "explain", saved)
    assert [found[name][0]["feature"] for name in ("cv1", "cv2")] == ["phi ALA2", "psi ALA2"]
    assert found["basins 1-3"][0]["feature"] == "phi ALA2"
    assert found["basins 1-3"][0]["means"][1] == pytest.approx(60, abs=10)


def test_a_map_of_a_table_is_explained_by_its_columns(tmp_path):
    values = np.random.default_rng(0).normal(size=(400, 3)) * [1, 9, 3]
    np.savetxt(tmp_path / "t.csv", values, delimiter=",", header="a,b,c", comments="")
    result = mm.embed(tmp_path / "t.csv", method="pca")
    assert [ranking[0].feature for ranking in result.explain().values()] == ["b", "c"]
    assert result.basins().save(tmp_path / "out")["basins"][0]["structure"] is None


def test_features_and_structures_are_those_of_their_rows(ala2, data):
    rows = [4000, 7, 1234]
    raw = md.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")[ala2.frame[rows]]
    assert ala2.feature("phi", rows) == pytest.approx(np.degrees(phi(raw)), abs=0.01)
    assert phi(ala2.structures(rows)) == pytest.approx(phi(raw), abs=1e-3)
    assert ala2.nearest_frame(ala2.cv[1234]).frame == ala2.frame[1234]


def test_a_marked_structure_lies_where_its_frame_does(ala2, tmp_path):
    ala2.structures(500).save_pdb(str(tmp_path / "start.pdb"))
    ax = ala2.free_energy().figure(mark=tmp_path / "start.pdb").axes[0]
    assert ax.texts[0].get_text() == "start"
    assert ax.texts[0].xy == pytest.approx(ala2.cv[500], abs=0.1)


def test_any_one_or_two_coordinates_can_be_taken(ala2):
    wide = Result(replace(ala2.record, cv=ala2.cv[:, [0, 1, 0]]))
    assert np.array_equal(wide.free_energy("3,cv2").grid.values, ala2.free_energy().grid.values, equal_nan=True)
    assert wide.free_energy("cv2").grid.names == ("cv2",)
    with pytest.raises(InputError, match="cv1, cv2, cv3"):
        wide.free_energy("cv4")


def test_the_folder_holds_the_frames_that_are_reported(saved, data, capsys):
    found = printed(capsys, "basins", saved, "-o", "états", "--samples", 8, "--path", "1,2", "--nearest", "-0.2,1")
    raw = md.load(data / "ala2/run1.xtc", top=data / "ala2/ala2.gro")
    assert found["energy_unit"] == "kJ/mol"
    assert sum(basin["population"] for basin in found["basins"]) == pytest.approx(1)
    for entry in [*found["basins"], found["nearest"]]:
        structure = md.load(entry["structure"])
        assert structure.n_atoms == 22
        assert np.ptp(structure.xyz, axis=1).max() < 1.2  # whole
        assert phi(structure) == pytest.approx(phi(raw[entry["frame"]]), abs=0.01)
    rare = found["basins"][2]
    assert (phi(md.load(shutil.copy(rare["sample"], "sample.xtc"), top=rare["structure"])) > 0).all()
    assert len(md.load(found["path"]["structures"])) == len(found["path"]["frames"])
    labels = np.loadtxt("états/frames.csv", delimiter=",", skiprows=1, usecols=range(3), dtype=int)
    assert labels[rare["row"]].tolist() == [0, rare["frame"], 3]


def test_a_second_run_replaces_its_own_files_and_no_others(saved, tmp_path, capsys):
    printed(capsys, "basins", saved, "-o", "out", "--bins", 30)
    (tmp_path / "out/notes.txt").write_text("mine")
    assert len(printed(capsys, "basins", saved, "-o", "out", "--bins", 30, "--min-depth", 6)["basins"]) == 2
    assert not (tmp_path / "out/basin_3.pdb").exists()
    (tmp_path / "out/basin_1.pdb").write_text("edited")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert run(["basins", saved, "-o", "out", "--bins", "30"]) == 1
    assert "basin_1.pdb" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before
    assert before[tmp_path / "out/notes.txt"] == b"mine"


def test_moved_trajectories_are_asked_for_and_wrong_ones_refused(data, tmp_path, capsys):
    first = shutil.copy(data / "ala2/run2.xtc", tmp_path / "first.xtc")
    saved = str(mm.embed(first, top=data / "ala2/ala2.gro", method="pca").save(tmp_path / "cv.h5"))
    moved = str(shutil.move(first, tmp_path / "second.xtc"))
    assert run(["basins", saved, "-o", str(tmp_path / "out")]) == 1
    assert "--trajectory" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert run(["explain", saved, "--trajectory", str(data / "ala2/run1.xtc")]) == 1
    assert printed(capsys, "explain", saved, "--trajectory", moved)["cv1"][0]["feature"] == "psi ALA2"


def test_kcal_is_a_factor_through_every_command(saved, capsys):
    joules, calories = (
        printed(capsys, "fes", saved, "--bins", "30,50", "--energy-unit", unit) for unit in ("kJ/mol", "kcal/mol")
    )
    assert (joules["figure"], calories["figure"]) == ("fes.png", "fes_2.png")
    assert np.shape(joules["values"]) == (30, 50)
    np.testing.assert_allclose(np.array(joules["values"], float), 4.184 * np.array(calories["values"], float))
    basin = printed(capsys, "basins", saved, "--energy-unit", "kcal/mol")["basins"][2]
    assert 4.184 * basin["delta_f"] == pytest.approx(joules["basins"][2]["delta_f"])


def test_fes_reweights_columns_of_a_colvar(data, tmp_path, capsys):
    bias = ["--bias-column", "metad.rbias", "--temperature", 500, "--begin", 2000]
    found = printed(capsys, "fes", data / "ala2/COLVAR", "--columns", "phi", *bias, "-o", tmp_path / "phi.svg")
    assert 4.157 * np.log(1 / found["basins"][-1]["population"] - 1) == pytest.approx(12.6, abs=0.6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fes", "-o", "fes.jpg"], ".png, .pdf or .svg"),
        (["fes", "--skip", "10"], "mdmanifold embed"),
        (["fes", "--color-by", "chi9"], "no feature 'chi9'"),
        (["basins", "--path", "1"], "--path 1,3"),
        (["basins", "--samples", "5"], "-o DIR"),
        (["basins", "--nearest", "left"], "no position"),
        (["basins", "-o", "cv.h5"], "is a file"),
    ],
)
def test_mistakes_get_a_message_and_write_nothing(saved, tmp_path, capsys, arguments, message):
    assert run([arguments[0], saved, *arguments[1:]]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["cv.h5"]
