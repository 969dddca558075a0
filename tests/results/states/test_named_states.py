import json
import shutil

import mdtraj as md
import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.errors import InputError
from tests.support.series import correlation, relaxing

STEP = 2.0
ENDS = {"left": "x < -0.8", "right": "x > 0.8"}


def hopping(n_frames, stays, seed=0):
    """Two wells at -1 and 1, so broad that frames often stray into the gap. And each frame's well."""
    rng = np.random.default_rng(seed)
    ends = np.cumsum(rng.geometric(1 / np.tile(stays, n_frames)))
    well = np.searchsorted(ends, np.arange(n_frames), "right") % 2
    x = 2 * well - 1 + rng.normal(0, 0.3, n_frames)
    return pd.DataFrame({"time": STEP * np.arange(n_frames), "x": x, "y": rng.normal(size=n_frames)}), well


def printed(capsys, *arguments):
    assert run([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def table():
    return hopping(20_000, [50, 150])[0]


@pytest.fixture(scope="module")
def ala2(data):
    return mm.embed(data / "ala2/run2.xtc", top=data / "ala2/ala2.gro", method="pca", features="torsions")


def test_named_states_keep_their_order_and_stays_go_from_one_to_another(table):
    basins = mm.free_energy(table, state=ENDS).basins()
    shares = [(table.x < -0.8).mean(), (table.x > 0.8).mean(), (table.x.abs() <= 0.8).mean()]
    assert [basin.name for basin in basins] == ["left", "right", "other"]
    assert [basin.population for basin in basins] == pytest.approx(shares)
    assert [basin.delta_f for basin in basins] == pytest.approx(np.log(shares[0] / np.array(shares)))
    assert all(basin.delta_f_error > 0 for basin in basins[1:])
    for basin, stay in zip(basins, [50, 150], strict=False):
        assert basin.lifetime == pytest.approx(STEP * stay, abs=2.5 * basin.lifetime_error)
    assert basins[2].lifetime is None
    assert basins.passage_time[0, 1] == pytest.approx(basins[0].lifetime)
    assert np.isnan(basins.passage_time[2]).all()
    assert basins.converged


def test_wandering_into_the_gap_does_not_join_two_states():
    runs = [hopping(2000, [1e7, 1e7], seed)[0] for seed in range(2)]
    runs[1]["x"] *= -1
    basins = mm.free_energy(runs, state=ENDS).basins()
    assert basins[1].delta_f_error is None
    assert not basins.converged


def test_a_single_state_is_set_against_the_rest(table):
    basins = mm.free_energy(table, state="left=x < 0").basins()
    inside = (table.x < 0).to_numpy()
    assert basins[0].lifetime == pytest.approx(STEP * inside[:-1].sum() / (inside[:-1] & ~inside[1:]).sum())
    assert basins[1].lifetime > basins[0].lifetime
    assert len(mm.free_energy(table, state="all=x < 99").basins()) == 1


def test_overlapping_and_empty_conditions(table):
    basins = mm.free_energy(table, state=["far=x > 1", "right=x > 0"]).basins()
    assert basins[1].population == pytest.approx(table.x.between(0, 1).mean())
    assert f"{(table.x > 1).sum():,} frames that also fit 'right'" in " ".join(basins.notes)
    for state, message in (["a=x > 0", "b=x > 1"], "already in 'a'"), ("a=x > 13", "x goes from -2"):
        with pytest.raises(InputError, match=message):
            mm.free_energy(table, state=state).basins()
    with pytest.raises(InputError, match="Leave one out"):
        mm.free_energy(table, state=ENDS, count=2).basins()


def test_the_command_writes_named_states_of_a_wide_table(table, tmp_path, capsys):
    table.assign(z=table.y**2).to_csv(tmp_path / "t.csv", index=False)
    states = ["--state", "<b>$1^$=x < -0.8", "--state", "right=x > 0.8"]
    found = printed(capsys, "basins", tmp_path / "t.csv", *states, "-o", tmp_path / "out", "--path", "right,1")
    assert [basin["name"] for basin in found["basins"]] == ["<b>$1^$", "right", "other"]
    frames = pd.read_csv(tmp_path / "out/frames.csv")
    assert np.array_equal(frames.basin == 1, table.x < -0.8)
    for labels in frames.last_named[frames.last_named < 3], frames.basin[frames.basin < 3]:
        assert (labels.diff() == 1).sum() == found["basins"][0]["transitions"][1]
    assert "<b>" not in mm.free_energy(table, state=states[1]).basins()._repr_html_()


def test_each_system_has_its_own_free_energies():
    (first, a), (second, b) = hopping(20_000, [20, 60], 1), hopping(10_000, [40, 20], 2)
    state = ["left=x < 0", "right=x >= 0"]
    basins = mm.free_energy([first, second], label=["wild", "mutant"], state=state, kt=2.5).basins()
    _, wild, _, mutant = basins.systems
    expected = [2.5 * np.log((1 - well.mean()) / well.mean()) for well in (a, b)]
    assert [wild.delta_f, mutant.delta_f] == pytest.approx(expected, abs=0.03)
    assert mutant.delta_delta_f == pytest.approx(2.5 * np.log(6), abs=2.5 * mutant.delta_delta_f_error)
    assert mutant.delta_delta_f_error == pytest.approx(np.hypot(wild.delta_f_error, mutant.delta_f_error), rel=0.1)
    assert not any("free energy" in title for title in basins.listings()[0].header)


def test_a_system_that_never_reaches_the_reference_has_no_free_energies():
    first, second = hopping(4000, [20, 60])[0], hopping(4000, [1e7, 1e7])[0]
    basins = mm.free_energy([first, second], label=["a", "b"], state=["right=x > 0.8", "left=x < -0.8"]).basins()
    assert [share.delta_f_error is None for share in basins.systems] == [False] * 3 + [True] * 3
    assert "not determined" in repr(basins)
    json.dumps(basins.to_dict(), allow_nan=False)


def test_explain_tells_systems_apart_and_finds_nothing_between_replicas():
    first, second, third = (hopping(3000, [5, 5], seed)[0] for seed in range(3))
    found = mm.embed([first, second.assign(y=second.y + 3), third], label=list("abc"), method="pca").explain()
    assert found.between_systems["a", "b"][0].feature == "y"
    assert found.to_dict()["systems a-b"][0]["means"] == pytest.approx((0, 3), abs=0.1)
    assert found.between_systems["a", "c"][0].score < 0.1


def test_a_basin_is_named_for_its_torsions_and_its_spread_is_an_rmsd(ala2):
    basins, phi = ala2.basins(), ala2.feature("phi")
    rare = next(basin for basin in basins if 0 < phi[basin.row] < 120)
    assert rare.name.startswith("phi ALA2 ")
    assert float(rare.name.split()[2].rstrip("°,")) == pytest.approx(
        np.median(phi[basins.labels == rare.number - 1]), abs=8
    )
    frames = ala2.structures([rare.row, *np.flatnonzero(basins.labels == rare.number - 1)])
    heavy = frames.topology.select("not element H")
    assert rare.spread == pytest.approx(np.median(md.rmsd(frames, frames, 0, heavy)), rel=0.15)


def test_states_of_a_map_go_by_its_torsions_in_degrees(ala2):
    basins, phi, psi = ala2.basins(state="alpha=phi < 0 and -120 < psi ALA2 < 50"), *map(ala2.feature, ["phi", "psi"])
    assert np.array_equal(basins.labels == 0, (phi < 0) & (psi > -120) & (psi < 50))
    assert -120 < np.degrees(md.compute_psi(basins.structure("alpha"))[1][0, 0]) < 50


def test_without_the_trajectories_basins_are_named_by_the_map(data, tmp_path):
    copy = shutil.copy(data / "ala2/run2.xtc", tmp_path / "run.xtc")
    saved = mm.embed(copy, top=data / "ala2/ala2.gro", method="pca", stride=4).save(tmp_path / "cv.h5")
    copy.unlink()
    basins = mm.load(saved).basins()
    assert basins[0].spread is None
    assert basins[0].name.startswith("cv")
    assert "has moved" in " ".join(repr(basins).split())
    with pytest.raises(InputError, match="has moved"):
        mm.load(saved).basins(state="a=phi < 0")


def test_rmsd_against_rg_is_one_command_with_or_without_a_map(data, tmp_path, capsys):
    files, native = [data / "folding/folding.xtc"], data / "folding/native.pdb"
    asked = ["--columns", "rmsd,rg", "--reference", native, "--state", "folded=rmsd < 4 A"]
    direct = printed(capsys, "basins", *files, "--top", native, "--stride", 8, *asked, "-o", tmp_path / "out")
    result = mm.embed(files, top=native, stride=8, method="pca")
    mapped = printed(capsys, "basins", result.save(tmp_path / "cv.h5"), *asked)
    assert [basin["population"] for basin in direct["basins"]] == [basin["population"] for basin in mapped["basins"]]
    structure = md.load(direct["basins"][0]["structure"])
    position = [md.rmsd(structure, md.load(native))[0], md.compute_rg(structure)[0]]
    assert direct["basins"][0]["position"] == pytest.approx(position, abs=1e-3)
    assert direct["observables"]["q"]["mean"][0] > 0.6 > direct["observables"]["q"]["mean"][1]

    ax = result.free_energy("rmsd,rg", reference=native).figure(mark=native, color_by="q").axes[0]
    assert ax.texts[0].xy == pytest.approx((0, md.compute_rg(md.load(native))[0]), abs=1e-4)
    found = result.explain(count=50, reference=native, state="folded=q > 0.5").between_basins[1, 2]
    contact = next(each for each in found if each.distances)
    assert found[0].feature == "q"
    distances, folded = (
        result.feature(contact.feature.replace("contact", "distance")),
        result.feature("q", reference=native) > 0.5,
    )
    assert contact.distances == pytest.approx([distances[folded].mean(), distances[~folded].mean()], rel=0.01)
    assert contact.means[0] == pytest.approx((distances[folded] < 0.8).mean(), abs=0.01)


def test_the_users_tables_are_matched_by_time(data, tmp_path):
    files = {"inputs": data / "ala2/metad.xtc", "top": data / "ala2/ala2.gro"}
    result = mm.embed(**files, begin=500, stride=7, method="pca", unbiased=True)
    theirs = result.feature("plumed phi", observables=f"plumed={data / 'ala2/COLVAR'}")
    assert np.cos(theirs - np.radians(result.feature("phi"))).min() > 0.99

    time = np.arange(0, 20_001, 0.5)
    pd.DataFrame({"Time (ns)": time / 1000, "Area (nm^2)": time**2}).to_csv(tmp_path / "area.csv", index=False)
    assert result.feature("area", observables=tmp_path / "area.csv") == pytest.approx(result.time**2)
    pd.DataFrame({"time": time[:5000], "area": time[:5000]}).to_csv(tmp_path / "short.csv", index=False)
    with pytest.raises(InputError, match="has no row for"):
        result.feature("area", observables=tmp_path / "short.csv")


def test_the_users_arrays_serve_everywhere(table):
    result = mm.embed(table, method="pca", stride=2)
    for values in np.arange(20_000), np.arange(0, 20_000, 2):  # per frame of the input, or per row of the map
        assert np.array_equal(result.feature("n", observables={"n": values}), result.frame)
    own = {"observables": {"twin": 3 * result.cv[:, 0] + 1}}
    assert result.free_energy("twin,cv2", **own).grid.names == ("twin", "cv2")
    assert result.basins(state="low=twin < 1", **own)[0].population == pytest.approx((result.cv[:, 0] < 0).mean())
    assert result.explain(**own)["cv1"][0].feature == "twin"
    with pytest.raises(InputError, match="counts must match"):
        result.feature("n", observables={"n": np.arange(7.0)})


def test_a_coordinate_is_said_to_follow_a_feature_only_if_it_does(ala2):
    assert set(ala2.free_energy().analysis.follows.values()) <= {"phi ALA2", "psi ALA2"}
    assert "cv1" in ala2.free_energy().analysis.follows
    assert ala2.free_energy("phi,psi").analysis.follows == {}
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(3000, 1)) * 0.4 + rng.normal(size=(3000, 40))
    assert mm.embed(shared, method="pca").free_energy().analysis.follows == {}


def test_a_coordinate_does_not_follow_a_feature_in_which_it_is_a_hump():
    slow = relaxing(np.random.default_rng(0), 20_000, 20)
    result = mm.embed(slow)
    assert correlation(result.cv[:, 1], slow[:, 0] ** 2) > 0.9
    assert list(result.free_energy().analysis.follows) == ["cv1"]


def test_a_map_whose_reference_is_gone_is_still_explained(data, tmp_path):
    native = shutil.copy(data / "folding/native.pdb", tmp_path / "native.pdb")
    files = {"inputs": data / "folding/folding.xtc", "top": data / "folding/native.pdb"}
    result = mm.embed(**files, reference=native, stride=40, method="pca")
    native.unlink()
    assert result.explain()["cv1"]
    assert result.plot().get_xlabel().startswith("cv1")
    with pytest.raises(InputError, match="does not exist"):
        result.feature("rmsd")
