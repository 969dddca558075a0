import json

import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from tests.support.markov import chain, transition_matrix

MATRIX = transition_matrix([0.7, 0.3], {(0, 1): 0.006})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def placed(rng, states):
    return (8 * states + rng.normal(size=len(states)))[:, None]


def test_the_folder_lets_others_repeat_the_kinetics(rng, tmp_path, capsys):
    x = np.convolve(8 * chain(rng, MATRIX, 10_006, 0), np.ones(7) / 7, "valid") + rng.normal(size=10_000)
    table = tmp_path / "COLVAR"
    np.savetxt(table, np.column_stack([5e4 * np.arange(len(x)), x]), header="! FIELDS time x", comments="#")
    run(["basins", str(table), "--path", "1,2", "-o", str(tmp_path / "out")])
    assert "µs" in capsys.readouterr().out
    found, frames = json.loads((tmp_path / "out/basins.json").read_text()), pd.read_csv(tmp_path / "out/frames.csv")
    counts = pd.crosstab(frames["basin"].to_numpy()[:-1], frames["basin"].to_numpy()[1:]).to_numpy()
    first, second = found["basins"]
    assert (first["transitions"][1], second["transitions"][0]) == (counts[0, 1], counts[1, 0])
    assert first["lifetime"] == pytest.approx(5e4 * counts[0].sum() / counts[0, 1])
    assert found["passage_time"][0] == pytest.approx([0, first["lifetime"]])
    assert (found["time_unit"], found["converged"], "kinetics.png" in found["files"]) == ("ps", True, True)
    assert frames["committor"].corr(pd.Series(x)) > 0.9
    assert np.mean([frame["position"] for frame in found["path"]["transition_state"]]) == pytest.approx(4, abs=1)


@pytest.mark.parametrize("kind", ["shuffled", "weighted"])
def test_frames_without_true_time_get_no_rates(rng, kind):
    x = placed(rng, chain(rng, MATRIX, 5000, 0))
    surface = mm.free_energy(rng.permutation(x)) if kind == "shuffled" else mm.free_energy(x, weights=rng.random(5000))
    basins = surface.basins()
    found = json.loads(json.dumps(basins.to_dict(), allow_nan=False))
    assert (found["timescales"], found["passage_time"][0][1], basins[0].lifetime) == ([], None, None)
    assert basins.path(1, 2).committor is None
    with pytest.raises(mm.InputError, match="give no rates"):
        basins.plot_network()


def test_each_system_has_its_own_rates(rng):
    faster = transition_matrix([0.7, 0.3], {(0, 1): 0.024})
    runs = [placed(rng, chain(rng, matrix, 20_000, 0)) for matrix in (MATRIX, faster)]
    basins = mm.free_energy(runs, label=["slow", "fast"]).basins()
    assert [share.lifetime for share in basins.systems[1::2]] == pytest.approx([50, 12.5], rel=0.2)
    assert basins.kinetics["fast"].passage_time[1, 0] == pytest.approx(basins.systems[3].lifetime)
    assert basins[0].lifetime is None
    assert "Lifetimes by system" in repr(basins)


def test_a_whole_number_of_picoseconds_between_frames(rng):
    x = placed(rng, chain(rng, MATRIX, 3000, 0))
    assert mm.free_energy(x, dt=2000).basins().timescales == pytest.approx(2000 * mm.free_energy(x).basins().timescales)


def test_times_in_frames_do_not_change_with_the_stride(rng):
    x = placed(rng, chain(rng, MATRIX, 30_000, 0))
    every, some = (mm.free_energy(x, stride=stride).basins() for stride in (1, 3))
    assert some.time_unit == "frames"
    assert some[0].lifetime == pytest.approx(every[0].lifetime, rel=0.1)


def test_short_runs_give_the_surface_and_rates_of_equilibrium(rng):
    surface = mm.free_energy([placed(rng, chain(rng, MATRIX, 40, 1)) for _ in range(800)])
    basins = surface.basins()
    assert basins.equilibrium_from_transitions
    assert (round(basins[0].position[0] / 8), basins[0].population) == pytest.approx((0, 0.7), abs=0.07)
    assert np.diff(surface.at([0.0, 8.0])) == pytest.approx(basins[1].delta_f, abs=0.2)
    assert [basin.lifetime for basin in basins] == pytest.approx([117, 50], rel=0.25)


def test_the_interval_of_a_state_seen_once_stays_above_zero(rng):
    basins = mm.free_energy(placed(rng, np.repeat([0, 1, 0], [3000, 400, 3000]))).basins()
    low, high = basins[1].population_interval
    assert 0 < low < basins[1].population < high < 1
    assert "Undersampled: basins 1, 2" in basins.summary().text()
    assert not basins.converged


def test_an_unresolved_lifetime_is_printed_as_a_bound(rng):
    labels = chain(rng, transition_matrix([0.4, 0.3, 0.3], {(0, 1): 0.16, (1, 2): 0.003}), 10_000, 0)
    basins = mm.free_energy(placed(rng, labels), dt=4).basins()
    found = basins.to_dict(observables=False)
    assert sorted(each["lifetime_is_bound"] for each in found["basins"]) == [False, True, True]
    assert all((each["lifetime_error"] is None) == each["lifetime_is_bound"] for each in found["basins"])
    assert np.sum(found["passage_time_is_bound"]) == 2
    assert all(words in basins.summary().text() for words in ("under 10 ps", "more often"))
