import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mdmanifold as mm
from mdmanifold.frames.tables.table import read_table
from mdmanifold.weights.metadynamics.hills import read_hills
from mdmanifold.weights.metadynamics.potential import Potential
from tests.support.metadynamics import ENERGY, GRID, KT, TRUE_DIFFERENCE, simulate, write_plumed


@pytest.fixture(scope="module")
def run():
    return simulate()[0]


@pytest.fixture(scope="module")
def walkers():
    return simulate(500, walkers=3, seed=1)


def ensemble(tables, **options):
    return mm.free_energy(tables, "x", **{"temperature": 300} | options).analysis.subject.ensemble


def difference(found):
    right = found.points[:, 0] > 0
    return KT * np.log(found.weights[~right].sum() / found.weights[right].sum())


def assert_true_bias(found, bias):
    """ln(w) is V / kT less a c(t) that only rises, and slowly."""
    offset = np.asarray(bias) / KT - found.given.log_weight
    assert np.quantile(np.abs(np.diff(offset)), 0.95) < 0.1


def slow_bias(centres, covariances, heights, periods, points, felt, stretched):
    offsets = points[:, None] - centres
    offsets -= periods * np.round(offsets / np.where(periods, periods, 1))
    half = 0.5 * np.einsum("phi,hij,phj->ph", offsets, np.linalg.inv(covariances), offsets)
    drop = np.exp(-6.25) * stretched
    shapes = np.where(half < 6.25, (np.exp(-half) - drop) / (1 - drop), 0)
    return (shapes * (np.arange(len(heights)) < felt[:, None])) @ heights


@given(
    periodic=st.lists(st.booleans(), min_size=1, max_size=3),
    adaptive=st.booleans(),
    kind=st.sampled_from(["gaussian", "stretched-gaussian"]),
    seed=st.integers(0, 99),
)
def test_the_bias_is_the_plain_sum_of_earlier_hills(tmp_path_factory, periodic, adaptive, kind, seed):
    random, names, count = np.random.default_rng(seed), list("abc"[: len(periodic)]), 40
    scale = np.array([1, 50, 0.01])[: len(names)]
    centres, points = (random.uniform(0, 2, (n, len(names))) * scale for n in (count, 200))
    lower = np.tril(random.uniform(-0.1, 0.1, (count, len(names), len(names))), -1) * adaptive
    lower = (lower + np.eye(len(names)) * random.uniform(0.15, 0.22, (count, 1, 1))) * scale[:, None]
    pairs = zip(*np.tril_indices(len(names)), strict=True)
    widths = {f"sigma_{names[i]}" + f"_{names[j]}" * adaptive: lower[:, i, j] for i, j in pairs if adaptive or i == j}
    heights = random.uniform(0.5, 1, count)
    table = pd.DataFrame({"time": np.arange(1.0, count + 1), **dict(zip(names, centres.T, strict=True)), **widths})
    ends = {}
    for name, period in zip(names, 2 * scale * periodic, strict=True):
        ends |= {f"min_{name}": 0, f"max_{name}": period} if period else {}
    path = tmp_path_factory.mktemp("hills") / "HILLS"
    (hills,) = read_hills(
        read_table(write_plumed(path, table.assign(height=heights, biasf=-1), kerneltype=kind, **ends))
    )

    time = random.integers(0, count + 3, len(points))
    covariances, felt = lower @ lower.transpose(0, 2, 1), np.clip(time - 1, 0, count)
    expected = slow_bias(centres, covariances, heights, 2 * scale * periodic, points, felt, kind != "gaussian")
    assert Potential(hills).grow(points, hills.count_before(time)) == pytest.approx(expected, abs=0.015)


def test_the_offset_is_that_of_tiwary_and_parrinello(run):
    (hills,) = read_hills(read_table(run.hills))
    potential = Potential(hills)
    (corrected,) = potential.grow(np.zeros((1, 1)), np.array([len(hills)]), KT)
    bias = potential.at(potential.axes[0][:, None])
    offset = KT * np.log(np.exp(6 / 5 * bias / KT).sum() / np.exp(bias / 5 / KT).sum())
    assert potential.at(np.zeros((1, 1)))[0] - corrected == pytest.approx(offset, abs=1e-3)


@pytest.mark.parametrize("factor", [6.0, None])
def test_hills_give_the_true_free_energy(factor):
    (run,) = simulate(factor=factor, height=0.6 if factor else 0.2)
    found = ensemble(run.colvar[["time", "x"]], hills=run.hills)
    assert_true_bias(found, run.colvar["metad.bias"])
    assert difference(found) == pytest.approx(TRUE_DIFFERENCE, abs=0.5)
    assert difference(ensemble(run.colvar, unbiased=True)) < TRUE_DIFFERENCE - 2


def test_hills_alone_are_frames_and_tell_their_temperature(run):
    subject = mm.free_energy(run.hills).analysis.subject
    assert subject.unit == ("kJ/mol", pytest.approx(KT, rel=1e-3))
    assert difference(subject.ensemble) == pytest.approx(TRUE_DIFFERENCE, abs=0.5)


def test_hills_place_frames_that_lack_their_variable(run):
    other = run.colvar[1::2].assign(y=lambda table: 3 * table["x"])[["time", "y"]]
    found = mm.free_energy(other, hills=run.hills, temperature=300).analysis.subject.ensemble
    assert found.weights == pytest.approx(ensemble(run.colvar[1::2], hills=run.hills).weights)


def test_frames_between_hills_need_a_table_and_the_table_mends_it(run):
    colvar = pd.concat([run.colvar, run.colvar.assign(time=run.colvar["time"] + 0.25)]).sort_values("time")
    frames = colvar[["time"]].assign(x2=colvar["x"])
    with pytest.raises(mm.InputError, match="such as the run's COLVAR, with --bias"):
        mm.free_energy(frames, hills=run.hills, temperature=300)
    found = mm.free_energy(frames, hills=run.hills, bias=colvar, temperature=300).analysis.subject.ensemble
    assert difference(found) == pytest.approx(TRUE_DIFFERENCE, abs=0.6)


def test_a_trajectory_is_placed_by_a_table_or_by_the_hills(data, tmp_path):
    source = data / "ala2" / "COLVAR"
    table = read_table(source).values[:400]
    # One hill on each frame: the weights must follow the frames' angles, whichever input brings them.
    hills = table[["time", "phi", "psi"]][1:].assign(sigma_phi=0.3, sigma_psi=0.3, height=0.1, biasf=-1)
    ends = {f"{side}_{name}": end for name in ("phi", "psi") for side, end in (("min", "-pi"), ("max", "pi"))}
    job = {"hills": write_plumed(tmp_path / "HILLS", hills, **ends), "temperature": 500, "end": table["time"].max()}
    job |= {"top": data / "ala2/ala2.gro", "method": "pca"}
    with_table = mm.embed(data / "ala2/metad.xtc", bias=write_plumed(tmp_path / "COLVAR", table, **ends), **job)
    assert np.ptp(with_table.log_weight) > 0.2
    assert mm.embed(data / "ala2/metad.xtc", **job).log_weight == pytest.approx(with_table.log_weight)


def test_walkers_in_files_of_their_own_or_in_one(walkers, tmp_path):
    frames, hills = [each.colvar for each in walkers], [each.hills for each in walkers]
    found = ensemble(frames, hills=hills)
    assert_true_bias(found, pd.concat(frames)["metad.bias"])
    assert difference(found) == pytest.approx(TRUE_DIFFERENCE, abs=0.5)
    in_step = write_plumed(tmp_path / "mpi", pd.concat(hills).sort_values("time", kind="stable"))
    for shared in (in_step, write_plumed(tmp_path / "cat", *hills)):
        assert ensemble(frames, hills=shared).weights == pytest.approx(found.weights)


def test_walkers_that_start_at_different_hours_are_ordered_by_the_wall_clock(run):
    rows = np.arange(len(run.hills))
    second = (rows > 600) & (rows % 3 > 0)
    frames, hills = [], []
    for own in (~second, second):
        time = np.arange(1, own.sum() + 1) / 2
        frames.append(run.colvar[own].assign(time=time))
        hills.append(run.hills[own].assign(time=time, clock=1_700_000_000 + rows[own]))
    expected = ensemble(run.colvar, hills=run.hills).weights
    assert ensemble(frames, hills=hills).weights == pytest.approx(np.r_[expected[~second], expected[second]], rel=1e-3)


def test_independent_runs_keep_their_own_hills(run):
    (other,) = simulate(seed=5)
    found = ensemble([run.colvar, other.colvar], hills=[run.hills, other.hills])
    assert 2 * found.weights[:1500] == pytest.approx(ensemble(run.colvar, hills=run.hills).weights)


def test_restarts(run, tmp_path):
    expected = ensemble(run.colvar, hills=run.hills).weights
    parts = [write_plumed(tmp_path / name, part) for name, part in (("b", run.hills[900:]), ("a", run.hills[:900]))]
    assert ensemble(run.colvar, hills=parts).weights == pytest.approx(expected)

    def restarted(table, back):
        return table[:900], table[900:].assign(time=table["time"][900:] - back)

    def weighed(back):
        files = (write_plumed(tmp_path / name, *restarted(table, back)) for name, table in vars(run).items())
        return ensemble(next(files), hills=next(files))

    assert weighed(450).weights == pytest.approx(expected, rel=1e-3)  # the clock starts again
    # From a checkpoint: the frames of the lost steps go, and their hills stay.
    assert_true_bias(weighed(50), run.colvar["metad.bias"].drop(range(800, 900)))


def test_a_wall_is_added_to_the_hills(run):
    colvar = run.colvar.assign(**{"wall.bias": np.maximum(run.colvar["x"], 0)})
    plain, walled = (ensemble(colvar, hills=run.hills, bias_column=name) for name in (None, "wall.bias"))
    assert np.ptp(walled.given.log_weight - plain.given.log_weight - colvar["wall.bias"] / KT) < 1e-9


def test_another_unit_is_noticed_and_its_remedy_is_right(run):
    in_kcal = run.hills.assign(height=run.hills["height"] / 4.184)
    with pytest.raises(mm.InputError, match=r"300 K if they are in kcal/mol.*--bias-unit"):
        ensemble(run.colvar, hills=in_kcal)
    found = ensemble(run.colvar, hills=in_kcal, bias_unit="kcal/mol")
    assert found.weights == pytest.approx(ensemble(run.colvar, hills=run.hills).weights, rel=1e-4)


def test_hills_that_do_not_belong_are_refused(run, walkers):
    mistakes = [
        (run.colvar, {"hills": run.hills, "temperature": 350}, "300 K if they are in kJ/mol"),
        (run.colvar[700:], {"hills": run.hills[700:]}, "each part of a restarted run"),
        (run.colvar, {"hills": run.hills[:700]}, "end at 350 ps"),
        (walkers[0].colvar, {"hills": walkers[0].hills}, "walker's"),
        (walkers[0].colvar, {"hills": [each.hills for each in walkers[:2]]}, "walker's"),
        (walkers[0].colvar, {"hills": run.hills}, "the same run"),
        (run.colvar.assign(x=run.colvar["x"] * 10), {"hills": run.hills}, "same unit of x"),
        (run.colvar[["x"]], {"hills": run.hills}, "holds no times"),
        (run.colvar, {"hills": run.colvar}, "not a HILLS file"),
        (run.colvar, {"hills": run.hills.assign(sigma_x=0.0)}, "no width"),
        (run.colvar, {"hills": run.hills, "bias_column": "metad.bias"}, "name only others"),
        (run.colvar, {"hills": run.hills, "weights": run.colvar}, "either --hills or --weights"),
    ]
    for frames, options, cause in mistakes:
        with pytest.raises(mm.InputError, match=cause):
            ensemble(frames, **options)


def test_the_surface_of_hills_is_their_sum(run):
    for count in (1500, 300):
        grid, hills = mm.free_energy(run.hills, end=count / 2).grid, run.hills[:count]
        points, every = grid.axes[0][:, None], np.full(len(grid.axes[0]), count)
        widths = np.full((count, 1, 1), 0.15**2)
        total = slow_bias(hills[["x"]].to_numpy(), widths, hills["height"].to_numpy(), np.zeros(1), points, every, True)
        assert grid.values == pytest.approx(total.max() - total, abs=0.01)
    sampled = np.abs(GRID) < 1.2
    assert np.std(mm.free_energy(run.hills).at(GRID[sampled]) - ENERGY[sampled]) < 1


@pytest.mark.skipif(shutil.which("plumed") is None, reason="needs plumed")
def test_the_surface_of_hills_is_that_of_plumed(tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"time": np.arange(1.0, 201), "phi": random.uniform(-3, 3, 200), "d": random.random(200)})
    table = table.assign(sigma_phi=0.35, sigma_d=0.1, height=1.2, biasf=8)
    header = {"multivariate": "false", "kerneltype": "stretched-gaussian", "min_phi": "-pi", "max_phi": "pi"}
    grid = mm.free_energy(write_plumed(tmp_path / "HILLS", table, **header), "phi", temperature=300, bins=50).grid
    command = f"plumed sum_hills --hills HILLS --idw phi --kt {KT} --bin 100,200"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True, timeout=60)
    theirs = np.loadtxt(tmp_path / "fes.dat")[1::2, 1]
    assert grid.values == pytest.approx(theirs - theirs.min(), abs=0.02)


def test_the_hills_of_walkers_and_restarts_are_summed_whole(run, walkers, tmp_path):
    def surface(tables, **options):
        return mm.free_energy(tables, temperature=300, **options).at(GRID[np.abs(GRID) < 1.2])

    hills = [each.hills for each in walkers]
    expected = surface(hills)
    assert np.std(expected - ENERGY[np.abs(GRID) < 1.2]) < 1
    in_step = write_plumed(tmp_path / "mpi", pd.concat(hills).sort_values("time", kind="stable"))
    for shared in (in_step, write_plumed(tmp_path / "cat", *hills)):
        assert surface(shared) == pytest.approx(expected, abs=0.01)
    for back in (50, 450):
        later = run.hills[900:].assign(time=run.hills["time"][900:] - back)
        found = surface(write_plumed(tmp_path / "HILLS", run.hills[:900], later))
        assert np.std(found - surface(run.hills)) < 0.1
