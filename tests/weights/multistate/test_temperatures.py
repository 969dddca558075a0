"""Two states with an enthalpy and an entropy between them, in a bath of harmonic modes."""

import json

import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.errors import InputError
from mdmanifold.units import BOLTZMANN

MODES, ENTHALPY, ENTROPY = 200, 15.0, 0.04  # kJ/mol, and per kelvin
LADDER = np.geomspace(290, 420, 7)


def delta_f(kelvin):
    return ENTHALPY - kelvin * ENTROPY


def simulate(kelvin, seed=0, length=2000):
    rng, kt = np.random.default_rng([seed, int(np.mean(kelvin))]), BOLTZMANN * kelvin
    upper = rng.random(length) < 1 / (1 + np.exp(delta_f(kelvin) / kt))
    energy = ENTHALPY * upper + rng.gamma(MODES / 2, kt, length) - 18_000
    return pd.DataFrame({"time": np.arange(length) * 1.0, "x": 10 * upper + rng.normal(size=length), "ene": energy})


def basins(tables, **options):
    return mm.free_energy(tables, "x", **{"run_temperature": LADDER, "energy_column": "ene"} | options).basins()


@pytest.mark.parametrize("kelvin", [280, 300, 340])
def test_a_ladder_gives_any_temperature_that_it_reaches(kelvin):
    _, second = basins(list(map(simulate, LADDER)), temperature=kelvin)
    assert abs(second.delta_f - delta_f(kelvin)) < 3 * second.delta_f_error < 0.7


def test_energies_in_files_of_their_own_and_exchanges_that_are_no_transitions(tmp_path, capsys):
    arguments = []
    for number, kelvin in enumerate(LADDER):
        table, paths = simulate(kelvin), [str(tmp_path / f"{kind}{number}.csv") for kind in "xe"]
        table[["time", "x"]][::2].to_csv(paths[0], index=False)
        table.assign(ene=table.ene / 4.184)[["time", "ene"]].to_csv(paths[1], index=False)
        arguments += [paths[0], "--energy", paths[1], "--run-temperature", str(kelvin)]
    arguments += ["--temperature", "300", "--energy-unit", "kJ/mol", "--json"]
    assert run(["basins", *arguments]) == 1
    assert "--bias-unit kcal/mol" in " ".join(capsys.readouterr().err.split())
    assert run(["basins", *arguments, "--bias-unit", "kcal/mol"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert abs(found["basins"][1]["delta_f"] - delta_f(300)) < 3 * found["basins"][1]["delta_f_error"]
    assert not np.any([basin["transitions"] for basin in found["basins"]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"temperature": 200}, r"do not support 200 K.*reach from about 2\d\d to 4\d\d K"),
        ({"temperature": None}, "Add --temperature"),
        ({"energy_column": None}, "only by their potential energy"),
        ({"run_temperature": LADDER[::-1]}, "order of the inputs"),
        ({"run_temperature": LADDER[:3]}, "3 run temperatures for 7 inputs"),
        ({"run_temperature": -LADDER}, "positive"),
        ({"run_temperature": None}, "Add --run-temperature"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(InputError, match=message):
        basins(list(map(simulate, LADDER)), **{"temperature": 300} | options)


def test_a_gap_is_named():
    with pytest.raises(InputError, match="gap between 310 K and 900 K"):
        basins(list(map(simulate, [300, 310, 900])), run_temperature=[300, 310, 900], temperature=300)


@pytest.mark.parametrize("wanted", [None, 300])
def test_labelled_systems_keep_their_temperatures(wanted):
    options = {"run_temperature": [280, 330], "label": ["cold", "hot"], "energy_column": None, "temperature": wanted}
    tables = [simulate(280), simulate(330)]
    surface = mm.free_energy(tables, "x", bins=2, smoothing=0, **options)
    for table, kelvin, label in zip(tables, options["run_temperature"], options["label"], strict=True):
        share = np.mean(table.x > 5)
        expected = BOLTZMANN * kelvin * np.log((1 - share) / share)
        assert np.diff(surface.systems[label].values) == pytest.approx([expected], abs=0.01)
        found = next(each for each in surface.basins().systems if (each.system, each.basin) == (label, 2))
        assert found.delta_f == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("kelvin", [300, 340])
def test_multithermal_opes(kelvin):
    """Its frames are a mixture of temperatures, and its bias turns that back into the thermostat's."""
    kelvins = np.random.default_rng(1).choice(LADDER, 12_000)
    table, betas = simulate(kelvins, length=len(kelvins)), 1 / (BOLTZMANN * LADDER)
    log_partition = np.log1p(np.exp(-betas * delta_f(LADDER))) - MODES / 2 * np.log(betas)
    exponents = np.outer(table.ene + 18_000, betas[0] - betas) - log_partition
    table["opes.bias"] = -np.logaddexp.reduce(exponents, axis=1) / betas[0]
    _, second = basins(table, run_temperature=LADDER[0], bias_column="opes.bias", temperature=kelvin)
    assert abs(second.delta_f - delta_f(kelvin)) < 3 * second.delta_f_error < 0.7


def test_hot_frames_between_a_few_cold_ones_make_no_valleys():
    rng, ladder = np.random.default_rng(0), np.geomspace(290, 420, 20)
    points = [rng.standard_t(2, (300, 2)).clip(-40, 40) for _ in ladder]
    energies = [rng.gamma(2000, BOLTZMANN * kelvin, 300) for kelvin in ladder]
    assert len(mm.free_energy(points, run_temperature=ladder, energy=energies, temperature=300).basins()) == 1
