import gzip
import json
import re
import shutil
import subprocess
from dataclasses import replace

import mdtraj as md
import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.tables.table import read_table
from mdmanifold.results.result import Result

needs_plumed = pytest.mark.skipif(shutil.which("plumed") is None, reason="plumed is not on PATH")


@pytest.fixture(scope="module")
def ala2(data):
    return mm.embed(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro", stride=8, temperature=500, method="diffusion")


@pytest.fixture(scope="module")
def weighted():
    """Two systems from tables, on a map that is not symmetric in its axes."""
    random = np.random.default_rng(0)
    tables = [random.beta([1, 2], [3, 2], (size, 2)) * [3, 1] for size in (700, 500)]
    return mm.embed(tables, method="pca", label=["=1+1", 'b, "c"'], weights=random.random(1200))


def driver(folder, *arguments):
    done = subprocess.run(["plumed", "driver", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


def error_of_plumed(result, folder, trajectory, source=0):
    driver(folder, "--mf_xtc", trajectory)
    printed, rows = read_table(folder / "COLVAR"), result.trajectory == source
    assert printed.pick(None) == result.record.cv_names
    cv = printed.numbers(printed.pick(None), result.frame[rows])
    return np.sqrt(np.mean((cv - result.cv[rows]) ** 2, axis=0)) / result.cv.std(axis=0)


def test_csv_has_every_frame_and_no_formula(weighted, tmp_path):
    table = pd.read_csv(weighted.export(tmp_path / "cv.csv"))
    np.testing.assert_allclose(table[["cv1", "cv2"]], weighted.cv, rtol=1e-7)
    np.testing.assert_allclose(table["log_weight"], weighted.log_weight, rtol=1e-7)
    assert table["frame"].tolist() == weighted.frame.tolist()
    assert table["basin"].tolist() == (weighted.basins().labels + 1).tolist()
    assert table["system"].unique().tolist() == ["'=1+1", 'b, "c"']


@pytest.mark.parametrize("format", ["csv", "colvar"])
def test_exported_rows_read_back_as_the_coordinates(ala2, tmp_path, format):
    table = read_table(ala2.export(tmp_path / "rows.txt", format))
    np.testing.assert_allclose(table.numbers(table.pick(None)), ala2.cv, rtol=1e-7)
    assert table.time.tolist() == ala2.time.tolist()


def test_grid_is_not_transposed_and_follows_the_unit(ala2, tmp_path):
    grid = ala2.free_energy(bins="30,50").grid
    table = read_table(ala2.export(tmp_path / "fes.dat", "grid", bins="30,50", energy_unit="kcal/mol")).values
    np.testing.assert_allclose(table["cv1"][:30], grid.axes[0])
    energy = table["file.free"].where(table["file.free"] < table["file.free"].max()).to_numpy().reshape(50, 30).T
    np.testing.assert_allclose(4.184 * energy, grid.values, atol=1e-8)


@needs_plumed
@pytest.mark.parametrize("columns", ["cv1,cv2", "cv1"])
def test_plumed_reads_the_grid_and_the_colvar(weighted, tmp_path, columns):
    weighted.export(tmp_path / "cv.colvar")
    grid = tmp_path / "fes.dat"
    weighted.export(grid, "grid", columns=columns)
    grid.write_text(grid.read_text().replace("file.free", "fes.bias"))
    reads = "".join(f"{name}: READ FILE=cv.colvar VALUES={name} IGNORE_TIME IGNORE_FORCES\n" for name in ("cv1", "cv2"))
    (tmp_path / "plumed.dat").write_text(
        f"{reads}fes: EXTERNAL ARG={columns} FILE=fes.dat\nPRINT ARG=fes.bias FILE=out\n"
    )
    driver(tmp_path, "--noatoms")
    expected = weighted.free_energy(columns).at(weighted.cv[:, : columns.count("cv")])
    assert np.nanmedian(np.abs(np.loadtxt(tmp_path / "out")[:, 1] - expected)) < 0.05


def test_chemiscope_holds_the_right_whole_frames_in_angstrom(ala2, tmp_path):
    chemiscope = pytest.importorskip("chemiscope")
    dataset = json.loads(gzip.decompress(ala2.export(tmp_path / "cv.json.gz").path.read_bytes()))
    chemiscope.create_input(dataset["structures"], properties=dataset["properties"], settings=dataset["settings"])
    values = {name: np.array(each["values"]) for name, each in dataset["properties"].items()}
    rows = np.searchsorted(ala2.frame, values["frame"])
    np.testing.assert_allclose(values["cv1"], ala2.cv[rows, 0], rtol=1e-5)
    xyz = np.array([[each[axis] for axis in "xyz"] for each in dataset["structures"]]).transpose(0, 2, 1)
    assert mm.rmsd_matrix(xyz / 10, ala2.structures(rows)).diagonal().max() < 1e-3


@pytest.mark.parametrize("format", ["csv", "colvar", "grid", "chemiscope"])
def test_only_an_earlier_export_of_the_same_kind_is_replaced(weighted, tmp_path, format):
    path = tmp_path / "out"
    weighted.export(path, format)
    weighted.export(path, format)
    with pytest.raises(InputError, match="will not be replaced"):
        weighted.export(path, "grid" if format == "colvar" else "colvar")
    path.write_text("#! FIELDS time cv1 cv2\n0 1.5 2.5\n")
    with pytest.raises(InputError, match="will not be replaced"):
        weighted.export(path, format)


def test_without_a_name_nothing_is_replaced(weighted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    weighted.save("cv.h5")
    assert [run(["export", "cv.h5", "--format", "csv"]) for _ in range(2)] == [0, 0]
    assert capsys.readouterr().out == "Wrote cv.csv\nWrote cv_2.csv\n"
    assert run(["export", "cv.h5", "--format", "plumed"]) == 1
    assert "made from a table" in capsys.readouterr().err


@needs_plumed
@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({}, 0.1),
        ({"method": "diffusion", "landmarks": 400}, 0.1),
        ({"method": "sammon", "landmarks": 400}, 0.1),
        ({"method": "diffusion", "features": "torsions", "landmarks": 400}, 0.1),
        ({"features": "torsions", "method": "tica"}, 1e-3),
        ({"features": "distances", "method": "pca"}, 1e-3),
        ({"method": "pca", "components": 3}, 1e-3),
    ],
)
def test_plumed_computes_the_coordinates_from_raw_frames(data, tmp_path, options, limit):
    trajectory = tmp_path / "raw.xtc"
    md.load(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro")[::5].save_xtc(str(trajectory))
    result = mm.embed(trajectory, top=data / "ala2/ala2.gro", **options)
    stated = result.export(tmp_path, "plumed").errors
    measured = error_of_plumed(result, tmp_path, trajectory)
    assert measured.max() < limit
    assert measured == pytest.approx(list(stated.values()), abs=2e-3)


@needs_plumed
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "diffusion", "landmarks": 500},
        {"method": "pca", "features": "contacts", "select": "resid 0 to 19"},
    ],
)
def test_plumed_follows_folding(data, tmp_path, options):
    trajectory = tmp_path / "folding.xtc"
    md.load(data / "folding/folding.xtc", top=data / "folding/native.pdb")[::8].save_xtc(str(trajectory))
    result = mm.embed(trajectory, top=data / "folding/native.pdb", **options)
    result.export(tmp_path, "plumed")
    assert error_of_plumed(result, tmp_path, trajectory).max() < 0.1


def wrapped_dimer(folder, waters):
    """Two chains of beads that slide along each other, listed after the water, all wrapped into a skewed box."""
    random, topology = np.random.default_rng(0), md.Topology()
    solvent = topology.add_chain()
    for _ in range(waters):
        topology.add_atom("O", md.element.oxygen, topology.add_residue("HOH", solvent))
    for chain in (topology.add_chain(), topology.add_chain()):
        for number in range(1, 13):
            topology.add_atom("CA", md.element.carbon, topology.add_residue("ALA", chain, number))
    turn = np.arange(12) * 1.75
    helix = np.column_stack([0.23 * np.cos(turn), 0.23 * np.sin(turn), 0.15 * np.arange(12)])
    offsets = random.uniform([0.8, -0.1, -0.4], [1.0, 0.1, 0.4], (300, 1, 3))
    dimer = np.concatenate([np.broadcast_to(helix, (300, 12, 3)), helix + offsets], axis=1)
    xyz = np.concatenate([random.uniform(0, 3, (300, waters, 3)), dimer + random.uniform(0, 3, (300, 1, 3))], axis=1)
    box = np.array([[3.2, 0, 0], [0, 3.2, 0], [1.6, 1.6, 3.0]])
    frames = md.Trajectory((xyz @ np.linalg.inv(box)) % 1 @ box, topology)
    frames.unitcell_vectors = np.tile(box, (300, 1, 1))
    frames.save_xtc(str(folder / f"dimer{waters}.xtc"))
    frames[0].save_pdb(str(folder / f"dimer{waters}.pdb"))
    return folder / f"dimer{waters}.xtc", folder / f"dimer{waters}.pdb"


@needs_plumed
@pytest.mark.parametrize("options", [{}, {"select": "chainid 2", "fit": "chainid 1"}])
def test_plumed_joins_a_complex_and_uses_the_chosen_systems_numbers(tmp_path, options):
    trajectories, tops = zip(wrapped_dimer(tmp_path, 5), wrapped_dimer(tmp_path, 40), strict=True)
    result = mm.embed(list(trajectories), top=list(tops), label=["a", "b"], method="sammon", **options)
    result.export(tmp_path, "plumed", system="b")
    assert error_of_plumed(result, tmp_path, trajectories[1], source=1).max() < 0.1


def test_a_map_that_no_formula_follows_is_flagged_or_refused(ala2, tmp_path):
    few = replace(ala2.record, cv=ala2.cv + np.random.default_rng(0).normal(size=ala2.cv.shape) * [0, 0.2])
    with pytest.warns(InputWarning, match="cv2 cannot be exported faithfully"):
        Result(few).export(tmp_path / "rough", "plumed")
    assert "not a faithful copy" in (tmp_path / "rough/plumed.dat").read_text()
    with pytest.raises(InputError, match="cannot be exported faithfully"):
        Result(replace(few, cv=few.cv[::-1])).export(tmp_path / "useless", "plumed")
    assert not (tmp_path / "useless").exists()


def test_an_edited_plumed_input_is_never_replaced(ala2, tmp_path):
    ala2.export(tmp_path, "plumed")
    ala2.export(tmp_path, "plumed")
    with (tmp_path / "plumed.dat").open("a") as file:
        file.write("RESTRAINT ARG=cv1 AT=0 KAPPA=10\n")
    with pytest.raises(InputError, match="will not be replaced"):
        ala2.export(tmp_path, "plumed")


@pytest.fixture(scope="module")
def two_basins(data):
    runs = [data / "ala2_300K" / f"{side}_phi.xtc" for side in ("negative", "positive")]
    return mm.embed(runs, top=data / "ala2/ala2.gro", temperature=300)


@pytest.fixture(scope="module")
def biased(data, tmp_path_factory):
    """Raw frames from all over the Ramachandran plot, as a trajectory and as its file."""
    frames = md.load(data / "ala2/metad.xtc", top=data / "ala2/ala2.gro")[::20]
    frames.save_xtc(str(path := tmp_path_factory.mktemp("biased") / "biased.xtc"))
    return frames, path


def uncomment(folder):
    text = (folder / "plumed.dat").read_text()
    block = re.search(r"(?ms)^# metad:.*^# ENDPLUMED", text)[0]
    (folder / "plumed.dat").write_text(text.replace(block, re.sub(r"(?m)^# ", "", block)))
    return block


@needs_plumed
def test_two_basins_give_a_coordinate_that_rises_all_the_way_between_them(two_basins, biased, tmp_path):
    export, (frames, path) = two_basins.export(tmp_path, "plumed"), biased
    driver(tmp_path, "--mf_xtc", path)
    cv, phi = np.loadtxt(tmp_path / "COLVAR")[:, 1], md.compute_phi(frames)[1][:, 0]
    gap = np.flatnonzero(abs(phi) < 0.8)
    gap = gap[phi[gap].argsort()]
    slopes = (cv[gap[10:]] - cv[gap[:-10]]) / (phi[gap[10:]] - phi[gap[:-10]]) * np.sign(two_basins.cv[-1, 0])
    assert 0.3 < slopes.min() < slopes.max() < 1.5
    assert "No frame has cv1 between" in str(export)

    # The error on the map's own frames is far too low here, and the export says so.
    measured = np.sqrt(np.mean((cv - two_basins.project(frames).cv[:, 0]) ** 2)) / two_basins.cv[:, 0].std()
    blends = float(re.search(r"blends of two frames it is (\S+) for cv1", str(export))[1])
    assert 2 * export.errors["cv1"] < min(measured, blends)
    assert blends == pytest.approx(measured, rel=0.5)


@needs_plumed
@pytest.mark.parametrize(
    ("options", "pushed"), [({}, "cv1"), ({"formula": "full"}, "cv1"), ({"columns": "cv1,cv2"}, "cv1,cv2_sum")]
)
def test_the_bias_runs_as_it_is_once_uncommented(two_basins, biased, tmp_path, options, pushed):
    two_basins.export(tmp_path, "plumed", **options)
    block = uncomment(tmp_path)
    assert f"METAD ARG={pushed} " in block
    assert "TEMP=300 " in block
    driver(tmp_path, "--mf_xtc", biased[1], "--trajectory-stride", "250", "--dump-forces", "forces")
    printed = read_table(tmp_path / "COLVAR").values
    assert len(printed) == 251
    assert (printed["metad.bias"] - printed["metad.rbias"]).iloc[-1] > 1
    assert (printed["lower.bias"] + printed["upper.bias"]).median() == 0
    assert "nan" not in (tmp_path / "forces").read_text()


def test_a_temperature_is_never_guessed(two_basins, tmp_path):
    unknown = Result(replace(two_basins.record, settings=two_basins.record.settings | {"temperature": None}))
    assert "No --temperature was given" in str(unknown.export(tmp_path / "a", "plumed"))
    assert "TEMP" not in uncomment(tmp_path / "a")
    unknown.export(tmp_path / "b", "plumed", temperature=310, energy_unit="kcal/mol")
    assert "TEMP=310 " in uncomment(tmp_path / "b")


@needs_plumed
@pytest.mark.parametrize(
    "options", [{"components": 4}, {"features": "torsions"}, {"features": "distances"}, {"fit": "resid 0 1"}]
)
def test_the_full_formula_of_a_kinetic_map_holds_on_frames_it_never_saw(data, biased, tmp_path, options):
    result = mm.embed(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro", method="kinetic", stride=6, **options)
    assert max(result.export(tmp_path, "plumed", formula="full").errors.values()) < 2e-3
    assert error_of_plumed(result.project(biased[0]), tmp_path, biased[1]).max() < 2e-3
