import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.weights.boost import anharmonicity, second_cumulant

KCAL = 0.0019872043 * 300
GAMD_HEADER = """\
  # Gaussian Accelerated Molecular Dynamics log file
  # All energy terms stored in units of kcal/mol
  # ntwx,total_nstep,Unboosted-Potential-Energy,Unboosted-Dihedral-Energy,Total-Force-Weight,Dihedral-Force-Weight,\
Boost-Energy-Potential,Boost-Energy-Dihedral
"""
TRUE_DIFFERENCE = (8 + 2.0**2 / 2) - (7 + 1.0**2 / 2)  # kT; the boosted run has both states equally often


def boosted(n=20_000, seed=0):
    random = np.random.default_rng(seed)
    right = random.random(n) < 0.5
    return random.normal(4 * right - 2, 0.3), random.normal(np.where(right, 7, 8), np.where(right, 1, 2))


def write_log(path, boost):
    steps, rest = 500 * np.arange(1, len(boost) + 1), np.ones((len(boost), 4)) * [-3000, 12, 0.9, 0.8]
    rows = np.column_stack([np.full(len(boost), 500), steps, rest, np.outer(boost * KCAL, [0.7, 0.3])])
    np.savetxt(path, rows, ["%d"] * 2 + ["%.6f"] * 6, header=GAMD_HEADER.rstrip(), comments="")
    return path


def write_weights(path, boost):
    np.savetxt(path, np.column_stack([boost, np.arange(len(boost)), boost * KCAL]), "%.6f")
    return path


def difference(tables, **options):
    found = mm.free_energy(tables, **{"temperature": 300} | options).analysis.subject.ensemble
    right = found.points[:, 0] > 0
    return np.log(found.weights[~right].sum() / found.weights[right].sum())


@pytest.mark.parametrize("write", [write_log, write_weights])
def test_both_files_give_the_true_free_energy(write, tmp_path):
    x, boost = boosted(8000)
    assert difference(x, boost=write(tmp_path / "boosts", boost)) == pytest.approx(TRUE_DIFFERENCE, abs=0.2)


def test_a_boost_that_is_alike_everywhere_changes_nothing():
    x, _ = boosted()
    boost = pd.DataFrame({"dv": np.random.default_rng(1).normal(9, 2, len(x))})
    assert difference(x, boost=boost, bias_column="dv", bias_unit="kT") == pytest.approx(0, abs=0.2)


def test_a_boost_that_the_coordinates_fix_gives_exact_weights():
    points = np.random.default_rng(0).uniform(-1, 1, (10_000, 2))
    boost = 2 * np.square(points).sum(axis=1)
    assert np.std(second_cumulant(boost, points)[0] - boost) < 0.01


def test_the_weights_are_as_uneven_as_the_answer_is_uncertain():
    found, stated = [], []
    for seed in range(60):
        x, boost = boosted(4000, seed)
        weights = np.exp(second_cumulant(boost, x[:, None])[0])
        shares = np.where(x < 0, weights / weights[x < 0].sum(), -weights / weights[x > 0].sum())
        found.append(np.log(weights[x < 0].sum() / weights[x > 0].sum()))
        stated.append(shares @ shares)
    assert np.mean(found) == pytest.approx(TRUE_DIFFERENCE, abs=0.1)
    assert np.sqrt(np.mean(stated)) == pytest.approx(np.std(found), rel=0.3)


def test_runs_with_boosts_of_their_own_are_not_mixed():
    (x, boost), (y, other) = boosted(), boosted(seed=1)
    tables = [pd.DataFrame({"dv": boost}), pd.DataFrame({"dv": other + 10})]
    found = difference([x, y], boost=tables, bias_column="dv", bias_unit="kT")
    assert found == pytest.approx(TRUE_DIFFERENCE, abs=0.15)


def test_anharmonicity():
    random = np.random.default_rng(0)
    assert anharmonicity(random.normal(5, 3, 20_000)) < 0.002
    assert anharmonicity(random.random(20_000)) == pytest.approx(np.log(2 * np.pi * np.e / 12) / 2, abs=0.05)


def test_a_boost_far_from_gaussian_gives_no_free_energy():
    x, _ = boosted()
    boost = pd.DataFrame({"dv": np.random.default_rng(1).exponential(3, len(x))})
    with pytest.raises(mm.InputError, match="far from Gaussian"):
        difference(x, boost=boost, bias_column="dv", bias_unit="kT")


def test_the_plain_start_of_gamd_is_refused_and_skipping_it_is_right(tmp_path):
    x, boost = boosted(8000)
    boost[:500] = 0
    with pytest.raises(mm.InputError, match="--skip 500"):
        difference(x, boost=write_log(tmp_path / "gamd.log", boost))
    assert difference(x, boost=tmp_path / "gamd.log", skip=500) == pytest.approx(TRUE_DIFFERENCE, abs=0.2)


def test_weights_dat_of_another_temperature_is_refused_and_its_energies_serve(tmp_path):
    x, boost = boosted(8000)
    path = write_weights(tmp_path / "weights.dat", boost * 350 / 300)
    with pytest.raises(mm.InputError, match=r"300 K, not 350 K.*--bias-column 3 --bias-unit kcal/mol"):
        difference(x, boost=path, temperature=350)
    found = difference(x, boost=path, temperature=350, bias_column="3", bias_unit="kcal/mol")
    assert found == pytest.approx(TRUE_DIFFERENCE, abs=0.2)


@pytest.mark.parametrize("write", [write_log, write_weights])
def test_boosts_are_not_taken_for_weights(write, tmp_path):
    x, boost = boosted(200)
    path = write(tmp_path / "boosts", boost)
    for options in ({"weights": path}, {"weights": path, "weight_column": "1"}, {"bias": path, "bias_column": "3"}):
        with pytest.raises(mm.InputError, match="with --boost"):
            difference(x, **options)


def test_own_weights_may_stand_beside_a_boost():
    x, boost = boosted(400)
    table = pd.DataFrame({"x": x, "boost": boost, "weight": np.where(x < 0, np.e, 1)})
    assert difference(table, columns="x", weight_column="weight") == pytest.approx(1, abs=0.2)
    with pytest.raises(mm.InputError, match="an energy"):
        difference(table, columns="x", weight_column="boost")


def test_a_table_of_unknown_layout_is_not_guessed_at():
    with pytest.raises(mm.InputError, match="--bias-column"):
        difference(boosted(200)[0], boost=pd.DataFrame({"dv": boosted(200)[1]}))
