import re
import shutil

import mdtraj as md
import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.frames.opening import open_frames
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import InputOptions
from mdmanifold.weights.weighing import Weigher
from tests.support.metadynamics import ENERGY, GRID, KT, TRUE_DIFFERENCE, simulate, write_plumed
from tests.weights.test_boost import boosted, write_log, write_weights


def weighing(inputs, temperature=None, unbiased=False, **reading):
    inputs = inputs if isinstance(inputs, list) else [inputs]
    frames = open_frames(inputs, InputOptions(**reading))
    weigher = Weigher(BiasOptions(), EnergyOptions(temperature=temperature, unbiased=unbiased), inputs)
    return weigher.weigh(frames, frames.origin(), lambda: frames.read(slice(0, len(frames))).data)


def suspicion(inputs, **options):
    return weighing(inputs, **options).suspected_bias


def flattened(n=4000, **names):
    """A run under a static bias that levels the wells. `names` are its columns, as factors on that bias."""
    bias = -0.8 * np.minimum(ENERGY, 6 * KT)
    density = np.exp(-(ENERGY + bias) / KT)
    picks = np.random.default_rng(0).choice(len(GRID), n, p=density / density.sum())
    columns = {name.replace("__", "."): factor * bias[picks] for name, factor in names.items()}
    return pd.DataFrame({"time": np.arange(n) / 2, "x": GRID[picks], **columns})


def difference(x, log_weight):
    return KT * (np.logaddexp.reduce(log_weight[x < 0]) - np.logaddexp.reduce(log_weight[x > 0]))


def followed(message, source, **options):
    """The free energy with the first remedy of a message."""
    remedy = re.search(r"[Aa]dd (--.*?)(?: and --temperature|\. )", message)[1]
    named = {flag.replace("-", "_"): value for flag, value in re.findall(r"--([\w-]+) (\S+)", remedy)}
    found = mm.free_energy(source, "x", temperature=300, **named | options).analysis.subject.ensemble
    return difference(found.points[:, 0], found.given.log_weight)


@pytest.mark.parametrize(
    "columns",
    [
        {"metad__rbias": 1, "metad__bias": 3},
        {"opes__bias": 1, "opes__rct": 0.1},
        {"b__bias": 1, "b__zed": 0.1, "uwall__bias": 0.01},
        {"a__rbias": 0.5, "opes__bias": 0.5},
        {"opes__bias": 1, "ene": -1, "pot__bias": -1},
        {"logweight": 1 / KT},
        {"rw__logweight": 1 / KT, "restraint__bias": 1},
    ],
)
def test_a_column_whose_meaning_is_certain_is_used_by_itself(columns):
    table = flattened(**columns)
    found = weighing(table, temperature=300, columns="x")
    assert not found.suspected_bias
    assert difference(table["x"], found.weights.log_weight) == pytest.approx(TRUE_DIFFERENCE, abs=0.3)
    assert weighing(table, temperature=300, unbiased=True, columns="x") == (None, (), "")


@pytest.mark.parametrize(
    ("columns", "temperature"),
    [
        ({"metad__rbias": 1}, None),
        ({"opes__bias": 1}, None),
        ({"restraint__bias": 1}, 300),
        ({"bias": 1}, 300),
        ({"metad__rbias": 0.5, "restraint__bias": 0.5}, 300),
    ],
)
def test_any_other_bias_is_suspected_and_the_remedy_is_right(columns, temperature, tmp_path):
    path = write_plumed(tmp_path / "COLVAR", flattened(**columns))
    found, names = weighing(path, temperature, columns="x"), [name.replace("__", ".") for name in columns]
    assert found.weights is None
    assert all(word in found.suspected_bias for word in (*names, "--unbiased"))
    assert followed(found.suspected_bias, path, bias_column=names) == pytest.approx(TRUE_DIFFERENCE, abs=0.3)


def test_a_column_of_weights_is_suspected_unless_it_is_a_feature():
    table = flattened(weight=1 / KT).assign(weight=lambda table: np.exp(table["weight"]))
    assert followed(suspicion(table, columns="x"), table) == pytest.approx(TRUE_DIFFERENCE, abs=0.3)
    assert not suspicion(table, columns="x,weight")


def test_a_wall_that_is_never_touched_is_no_bias():
    assert not suspicion(flattened(wall__bias=0, wall__force2=0), columns="x")


def test_a_bias_that_was_lost_is_suspected():
    assert "metad.rbias" in suspicion(flattened(metad__rbias=np.nan), temperature=300, columns="x")


def test_one_biased_table_among_plain_ones_is_suspected():
    assert "metad.rbias" in suspicion(
        [flattened(), flattened(3000, metad__rbias=1)[500:]], temperature=300, columns="x", label=["a", "b"]
    )


def test_the_records_of_other_programs_are_suspected(tmp_path):
    x, boost = boosted(200)
    colvars, pull = tmp_path / "md.colvars.traj", tmp_path / "pullx.xvg"
    for name in ("E_meta", "fa_phi"):
        np.savetxt(colvars, np.c_[np.arange(200) * 500, x, boost], ["%d", "%f", "%f"], header=f"step phi {name}")
        assert name in suspicion(colvars, columns="phi")
    np.savetxt(colvars, np.c_[np.arange(200) * 500, x, boost], ["%d", "%f", "%f"], header="step phi psi")
    assert not suspicion(colvars, columns="phi")
    np.savetxt(pull, np.c_[np.arange(200), x], header='@    title "Pull COM"\n@ xaxis label "Time (ps)"', comments="")
    assert "--windows" in suspicion(pull)
    assert "--boost" in suspicion(write_log(tmp_path / "gamd.log", boost), columns="3")


@pytest.fixture(scope="module")
def run():
    return simulate()[0]


def test_hills_as_a_table_are_never_unweighted(run):
    assert "--hills" in suspicion(run.hills, columns="x")
    found = weighing(run.hills, temperature=300, columns="x").weights
    assert difference(run.hills["x"], found.log_weight) == pytest.approx(TRUE_DIFFERENCE, abs=0.5)


def test_a_growing_bias_leads_to_the_hills_the_final_bias_or_the_late_frames(run):
    with pytest.raises(mm.InputError, match=r"still growing.*--hills"):
        mm.free_energy(run.colvar, "x", bias_column="metad.bias", temperature=300)
    found = mm.free_energy(run.colvar, "x", hills=run.hills, temperature=300).analysis.subject.ensemble
    assert difference(run.colvar["x"], found.given.log_weight) == pytest.approx(TRUE_DIFFERENCE, abs=0.5)
    shapes = np.exp(-0.5 * ((run.colvar[["x"]].to_numpy() - run.hills["x"].to_numpy()) / 0.15) ** 2)
    final = shapes @ run.hills["height"].to_numpy() * 5 / 6
    for options in ({"bias": final, "skip": 300}, {"bias_column": "metad.bias", "skip": 1270}):
        found = mm.free_energy(run.colvar, "x", temperature=300, **options).analysis.subject.ensemble
        assert difference(found.points[:, 0], found.given.log_weight) == pytest.approx(TRUE_DIFFERENCE, abs=0.7)


def test_a_table_beside_the_hills_of_its_run(run, tmp_path):
    write_plumed(tmp_path / "HILLS", run.hills)
    own = write_plumed(tmp_path / "own", run.colvar[["time", "x"]])
    assert followed(suspicion(own), own) == pytest.approx(TRUE_DIFFERENCE, abs=0.5)
    other = run.colvar[["time"]].assign(x=run.colvar["x"].to_numpy()[::-1])
    assert not suspicion(write_plumed(tmp_path / "as_long", other))


def test_a_column_beside_the_boosts_of_its_run(tmp_path):
    x, boost = boosted(300)
    write_weights(tmp_path / "weights.dat", boost)
    for count in (300, 200):
        np.savetxt(tmp_path / "psi.dat", x[:count])
        assert ("--boost" in suspicion(tmp_path / "psi.dat")) == (count == 300)


def test_trajectories_beside_the_records_of_a_bias(data, run, tmp_path):
    frames = md.load(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro")[:150]
    frames.time = np.arange(1, 151) * 5.0

    def suspected(name, part=slice(None)):
        frames[part].save(tmp_path / name)
        return suspicion(tmp_path / name, top=[data / "ala2/ala2.gro"])

    assert not suspected("md.xtc")
    for name, table in (("HILLS", run.hills), ("cv_values.txt", run.colvar)):
        write_plumed(tmp_path / name, table)
        assert name in suspected("md.xtc")
        assert name in suspected("without_start.xtc", slice(50, None))
        assert name in suspected("timeless.dcd")
        assert not suspected("shorter.xtc", slice(100))
        (tmp_path / name).unlink()
    write_plumed(tmp_path / "COLVAR", run.colvar[["time", "x"]])
    assert not suspected("md.xtc")
    write_log(tmp_path / "gamd.log", boosted(150)[1])
    assert "--boost" in suspected("timeless.dcd")
    shutil.move(tmp_path / "gamd.log", tmp_path / "md.log")
    assert "--boost" in suspected("md.xtc")
    assert not suspected("timeless.dcd")


def test_a_part_cut_from_a_biased_run_is_known_by_its_frames(data, tmp_path):
    shutil.copy(data / "ala2/COLVAR", tmp_path)
    for name in ("metad", "run1"):
        with md.open(str(data / f"ala2/{name}.xtc")) as file:
            file.read_as_traj(md.load(data / "ala2/ala2.gro").top, 500)[200:].save(tmp_path / "part.xtc")
        assert ("follows its frames" in suspicion(tmp_path / "part.xtc", top=[data / "ala2/ala2.gro"])) == (
            name == "metad"
        )


def test_colvars_shows_its_bias_in_the_state_file(tmp_path):
    path, state = tmp_path / "md.colvars.traj", "configuration {\n  step 9\n}\n\ncolvar {\n  name phi\n}\n\n"
    np.savetxt(path, np.c_[np.arange(200) * 500, boosted(200)[0]], ["%d", "%f"], header="step phi")
    (tmp_path / "md.colvars.state").write_text(state)
    assert not suspicion(path)
    (tmp_path / "md.colvars.state").write_text(state + "abf {\n  configuration {\n  }\n}\n")
    assert "(abf)" in suspicion(path)


def test_the_unbiased_example_is_not_blamed_for_its_neighbour(data):
    top = [data / "ala2/ala2.gro"]
    assert not suspicion([data / "ala2/run1.xtc", data / "ala2/run2.xtc"], top=top)
    assert "--bias-column metad.rbias" in suspicion(data / "ala2/metad.xtc", top=top)


def held_at(centres, n=400, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal([centre, 0], [1, 3], (n, 2)) for centre in centres]


@pytest.mark.parametrize("centres", [[0, 2.5, 5], range(12), range(0, 90, 3), [0, 3, 6, 40, 43, 46], [0, 3, 6, 9] * 2])
def test_windows_are_suspected(centres):
    assert "--windows" in suspicion(held_at(centres))


@pytest.mark.parametrize("centres", [[0] * 8, [0, 12, 24], [0, 0, 12, 24], [0, 12, 24] * 4, [0, 3] * 5, [0, 0.5, 1]])
def test_replicas_are_not_suspected_wherever_they_stay(centres):
    assert not suspicion(held_at(centres))


@pytest.mark.parametrize("runs", [3, 5, 40])
def test_short_runs_that_wander_are_not_suspected(runs):
    for seed in range(120 // (runs + 10)):
        walk = np.random.default_rng(seed).normal(size=(runs * 200, 1)).cumsum(axis=0)
        assert not suspicion(np.split(walk, runs))


def test_windows_with_their_bias_lead_to_the_true_free_energy(tmp_path):
    random, lines, paths = np.random.default_rng(0), [], []
    for centre in np.linspace(-1.4, 1.4, 15):
        bias = 100 * (GRID - centre) ** 2
        density = np.exp(-(ENERGY + bias) / KT)
        picks = random.choice(len(GRID), 600, p=density / density.sum())
        table = pd.DataFrame({"time": np.arange(600) / 2, "x": GRID[picks], "restraint.bias": bias[picks]})
        paths.append(write_plumed(tmp_path / f"w{len(paths)}", table))
        lines.append(f"{paths[-1].name} {centre} 200\n")
    (tmp_path / "windows").write_text("".join(lines))
    for options in ({}, {"bias_column": "restraint.bias"}):
        with pytest.raises(mm.InputError, match="--windows"):
            mm.free_energy(paths, "x", temperature=300, **options)
    found = mm.free_energy(paths, "x", temperature=300, windows=tmp_path / "windows").analysis.subject.ensemble
    assert difference(found.points[:, 0], found.given.log_weight) == pytest.approx(TRUE_DIFFERENCE, abs=0.8)


def test_a_suspected_map_is_made_and_gives_no_free_energy(tmp_path):
    path = tmp_path / "map.h5"
    mm.embed(flattened(600, metad__rbias=1), method="pca", components=1).save(path)
    with pytest.raises(mm.InputError, match=r"metad\.rbias"):
        mm.free_energy(path)
    assert np.nanmin(mm.free_energy(path, unbiased=True).grid.values) == 0


def test_a_map_keeps_its_temperature(tmp_path):
    mm.embed(flattened(600), method="pca", components=1, temperature=500).save(tmp_path / "map.h5")
    with pytest.raises(mm.InputError, match="500 K"):
        mm.free_energy(tmp_path / "map.h5", temperature=300)
    assert mm.free_energy(tmp_path / "map.h5", temperature=500).grid.unit == "kJ/mol"


def test_a_moving_restraint_gives_no_weights():
    table = flattened(pull__bias=1).assign(**{"pull.x_cntr": np.linspace(-1, 1, 4000)})
    with pytest.raises(mm.InputError, match="not in equilibrium"):
        mm.free_energy(table, "x", bias_column="pull.bias", temperature=300)


def test_one_file_for_two_runs_is_refused(tmp_path):
    table = flattened(b__bias=1)
    path, runs = write_plumed(tmp_path / "COLVAR", table), [table, table.assign(x=-table["x"])]
    with pytest.raises(mm.InputError, match="its own file"):
        mm.free_energy(runs, "x", bias=[path, path], bias_column="b.bias", temperature=300)


def test_unbiased_contradicts_a_bias():
    with pytest.raises(mm.InputError, match="--unbiased"):
        mm.free_energy(flattened(b__bias=1), "x", bias_column="b.bias", temperature=300, unbiased=True)


@pytest.mark.parametrize("name", ["Vbias", "dV", "dV (kJ/mol)"])
def test_short_names_of_a_bias_are_known(name, tmp_path):
    x, path = np.random.default_rng(0).normal(size=500), tmp_path / "run.csv"
    pd.DataFrame({"x": x, name: x**2 / 10}).to_csv(path, index=False)
    with pytest.raises(mm.InputError, match="--bias-column NAME"):
        mm.free_energy(path)
    weighted = mm.embed(path, bias_column=name, kt=1, method="pca", components=1)
    assert np.ptp(weighted.log_weight - x**2 / 10) < 1e-9


def test_a_temperature_that_may_be_celsius_is_refused():
    x = np.random.default_rng(0).normal(size=(500, 1))
    with pytest.raises(mm.InputError, match=r"give 310\.15\..*--kt 0\.307635"):
        mm.free_energy(x, temperature=37)
    warm, cold = mm.free_energy(x, temperature=310.15), mm.free_energy(x, kt=0.307635)
    assert warm.at([[1.5]]) / cold.at([[1.5]]) == pytest.approx(310.15 / 37, rel=1e-4)


@pytest.mark.parametrize("header, column", [("x y V", "V"), ("", "3")])
def test_a_column_named_as_the_bias_is_not_mapped_too(tmp_path, header, column):
    values = np.random.default_rng(0).normal(size=(600, 3))
    np.savetxt(path := tmp_path / "table.dat", values, header=header)
    options = {"method": "pca", "bias_column": column, "temperature": 300}
    saved = mm.load(mm.embed(path, **options).save(tmp_path / "cv.h5"))
    np.testing.assert_allclose(saved.cv, mm.embed(path, columns="1,2", **options).cv, atol=1e-6)
    np.testing.assert_allclose(saved.feature("y" if header else "column 2"), values[:, 1], atol=1e-6)
