"""Runs that are split, joined or ordered as people really do it give the right free energy, or none."""

from dataclasses import replace

import mdtraj as md
import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.frames.rereading import reopen

GRID = np.linspace(-2, 2, 4001)
ENERGY = 4 * (GRID**2 - 1) ** 2 + GRID


def sampled(bias, start=0, seed=0):
    density = np.exp(-ENERGY - bias)
    picks = np.random.default_rng(seed).choice(len(GRID), 4000, p=density / density.sum())
    return pd.DataFrame({"time": start + np.arange(4000), "x": GRID[picks], "wall.bias": bias[picks]})


def reweighted(tables):
    return mm.free_energy(tables, "x", bias_column="wall.bias", bias_unit="kT").basins()


@pytest.mark.parametrize("form", ["one table", "continued times"])
def test_umbrella_windows_are_not_taken_for_one_run(form):
    centres = enumerate(np.linspace(-1.2, 1.2, 5))
    windows = [sampled(5 * (GRID - centre) ** 2, 4000 * number * (form != "one table")) for number, centre in centres]
    with pytest.raises(mm.InputError, match="MBAR"):
        reweighted(pd.concat(windows) if form == "one table" else windows)


def test_parts_with_one_bias_are_one_run_even_if_each_sees_only_a_part():
    run = sampled(-0.8 * ENERGY.clip(max=6))
    run[["x", "wall.bias"]] = run[["x", "wall.bias"]].to_numpy()[np.argsort(np.sign(run["x"]), kind="stable")]
    truth = np.log(np.exp(-ENERGY[GRID < 0]).sum() / np.exp(-ENERGY[GRID > 0]).sum())
    assert reweighted([run[:1500], run[1500:]])[1].delta_f == pytest.approx(truth, abs=0.15)


def test_runs_appended_to_one_file_make_no_transitions():
    rng = np.random.default_rng(0)
    runs = [pd.DataFrame({"time": range(2000), "x": rng.normal(centre, 0.15, 2000)}) for centre in (-1, 1, -1)]
    assert mm.free_energy(pd.concat(runs)).basins()[1].delta_f_error is None


def test_parts_in_the_shells_order_keep_their_own_bias(data):
    run = md.load(data / "ala2/metad.xtc", top=data / "ala2/ala2.gro")
    job = {"bias": data / "ala2/COLVAR", "bias_column": "metad.rbias", "temperature": 500, "method": "pca"}
    expected = mm.embed(run, **job).log_weight
    found = mm.embed([run[5000:], run[:5000]], **job)
    np.testing.assert_allclose(found.log_weight, expected, atol=1e-9)
    assert found.trajectory[[0, -1]].tolist() == [1, 0]


def test_a_basin_folder_keeps_insertion_codes_and_never_loses_an_input(data, tmp_path):
    lines = [line for line in (data / "folding/native.pdb").read_text().splitlines() if line.startswith("ATOM")]
    lines[10] = f"{lines[9][:26]}A{lines[10][27:]}"
    (tmp_path / "top.pdb").write_text("\n".join(lines) + "\nEND\n")
    job, folder = {"method": "pca", "progress": False}, tmp_path / "states"
    mm.embed(data / "folding/folding.xtc", top=tmp_path / "top.pdb", stride=20, **job).basins().save(folder, samples=50)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    closer = mm.embed(folder / "basin_1.xtc", top=folder / "basin_1.pdb", **job)
    assert "62 atoms" in closer.notes[0]
    with pytest.raises(mm.InputError, match="is an input"):
        closer.basins().save(folder)
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_tables_of_different_quantities_are_joined_by_their_times():
    both = sampled(0 * GRID).assign(y=np.cos(np.arange(4000)))[["time", "x", "y"]]
    apart = mm.free_energy([both[["time", "x"]], both[["time", "y"]]])
    np.testing.assert_array_equal(apart.grid.values, mm.free_energy(both).grid.values)
    with pytest.raises(mm.InputError, match="0 to 3999 ps and 100 rows from 0 to 99 ps"):
        mm.free_energy([both[["time", "x"]], both[["time", "y"]][:100]])


def test_every_option_stays_with_its_input_when_parts_are_put_in_order(data, tmp_path):
    run = md.load(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro")[:120]
    smaller = run[60:].atom_slice(run.topology.select("not element H"))
    pieces = {"b2": smaller[30:], "a2": run[30:60], "a1": run[:31], "b1": smaller[:31]}
    for name, piece in pieces.items():
        piece.save(tmp_path / f"{name}.xtc")
        piece[0].save(tmp_path / f"{name}.pdb")
    paths, tops = ([tmp_path / f"{name}{suffix}" for name in pieces] for suffix in (".xtc", ".pdb"))
    weights = [1 + piece.time for piece in pieces.values()]
    job = {"label": [name[0] for name in pieces], "weights": weights, "method": "pca"}
    mm.embed(paths, top=tops, **job).save(tmp_path / "map.h5")

    result = mm.load(tmp_path / "map.h5")
    np.testing.assert_array_equal(result.time, np.roll(run.time, 60))
    assert result.trajectory[::30].tolist() == [3, 0, 2, 1]
    assert np.ptp(result.log_weight - np.log(1 + result.time)) < 1e-6
    again = reopen(result.record, paths, tops)
    for row, frame in [(45, smaller[45]), (100, run[40])]:
        found = again.structures([row])
        np.testing.assert_allclose(*(md.compute_phi(each)[1] for each in (found, frame)), atol=0.02)


def test_a_table_is_read_again_by_the_rows_that_its_map_took(tmp_path):
    table = sampled(0 * GRID)[["time", "x"]][:300].assign(y=np.cos(np.arange(300)))
    pd.concat([table[:200].assign(y=table["y"][:150]).fillna(9), table[150:]]).to_csv(tmp_path / "log.csv", index=False)
    record = mm.embed(tmp_path / "log.csv", method="pca").record
    assert record.origin.frame[150] == 200
    counted_without_repeats = replace(record.origin, frame=np.arange(300), lengths=(300,))  # as in format 1
    for origin in (record.origin, counted_without_repeats):
        found = reopen(replace(record, origin=origin)).frames().read(slice(None)).data
        np.testing.assert_allclose(found, table[["x", "y"]], atol=1e-12)
