import json

import numpy as np
import pandas as pd
import pytest

import mdmanifold as mm
from mdmanifold.cli.app import run
from mdmanifold.errors import InputError, InputWarning

KT = 2.494339
X = np.linspace(0, 4, 8001)
CENTRES = np.linspace(1, 3, 17)


def double_well(x, height=6):
    return height * (((x - 2) / 0.7) ** 2 - 1) ** 2 + x


def draw(rng, centre, k, length, height=6):
    energy = double_well(X, height) + k / 2 / KT * (X - centre) ** 2
    cumulative = np.cumsum(np.exp(energy.min() - energy))
    return np.interp(rng.random(length), cumulative / cumulative[-1], X)


def write(folder, centres=CENTRES, k=600.0, stated=None, layout=None, height=6, length=500):
    """`layout` gives the header and the columns from the window's number, times and values."""
    rng, lines = np.random.default_rng(0), []
    for number, centre in enumerate(centres):
        time, x = 0.5 * np.arange(length), draw(rng, centre, k, length, height)
        header, *columns = layout(number, time, x) if layout else ("#! FIELDS time d", time, x)
        np.savetxt(folder / f"w{number}.dat", np.transpose(columns), "%.8g", header=header, comments="")
        lines.append("w{}.dat {} {}\n".format(number, *stated(centre, k) if stated else (centre, k)))
    (folder / "windows.txt").write_text("".join(lines))
    return folder / "windows.txt"


def profile(windows, **options):
    return mm.free_energy(windows=windows, **{"temperature": 300, "energy_unit": "kT"} | options)


def test_a_high_barrier_is_found_and_shown_whole(tmp_path):
    surface = profile(write(tmp_path, np.linspace(1, 3, 41), 4000, height=25))
    x = np.linspace(1.2, 2.8, 50)
    assert np.std(surface.at(x) - double_well(x, 25)) < 0.25
    axes = surface.figure(errors=True).axes
    assert axes[0].get_ylim()[1] > 25
    assert "Overlap of the windows" in [ax.get_title() for ax in axes]
    density, (_, second) = np.exp(-double_well(X, 25)), surface.basins()
    assert abs(second.delta_f - np.log(density[X < 2].sum() / density[X > 2].sum())) < 3 * second.delta_f_error < 2


def test_real_periodic_windows_through_the_command(data, tmp_path, capsys):
    options = ["--windows", str(data / "umbrella" / "windows.dat"), "--temperature", "300", "--begin", "10", "--json"]
    assert run(["fes", *options, "--errors", "-o", str(tmp_path / "fes.dat")]) == 0
    found = json.loads(capsys.readouterr().out)
    assert KT * np.log(1 / found["basins"][-1]["population"] - 1) == pytest.approx(7.61, abs=0.05)
    assert 0.5 < found["basins"][-1]["delta_f_error"] < 2
    assert np.sum(found["overlap"][""]["matrix"], axis=1) == pytest.approx(1, abs=1e-4)
    assert np.loadtxt(tmp_path / "fes.dat").shape == (len(found["error"]), 4)
    assert run(["basins", *options]) == 0
    assert json.loads(capsys.readouterr().out)["basins"][-1]["delta_f"] == found["basins"][-1]["delta_f"]


def noise(x):
    return np.random.default_rng(len(x)).normal(2, 0.3, len(x))


@pytest.mark.parametrize(
    "layout",
    [
        lambda n, t, x: ("", t, x),
        lambda n, t, x: ("", x),
        lambda n, t, x: ('@ xaxis label "Time (ps)"\n@ s0 legend "1"\n@ s1 legend "1 ref"', t, x, 0 * x + CENTRES[n]),
        lambda n, t, x: ("# step d", 1000 * t, x),
        lambda n, t, x: ("#! FIELDS time other d", t, noise(x), x),
        lambda n, t, x: ("#! FIELDS time d", t + 250 * n, x),
    ],
    ids=["plain", "one column", "pullx", "colvars", "second column", "continued times"],
)
def test_every_kind_of_series_gives_the_same(tmp_path, layout):
    expected = profile(write(tmp_path))
    found = profile(write(tmp_path, layout=layout))
    assert found.grid.values == pytest.approx(expected.grid.values, nan_ok=True)
    assert len(found.analysis.subject.ensemble.runs) == len(CENTRES)


def test_two_coordinates_of_which_one_is_periodic(tmp_path):
    rng, lines, header = np.random.default_rng(0), [], "#! FIELDS time d a\n#! SET min_a -pi\n#! SET max_a pi"
    angles = np.linspace(-np.pi, np.pi, 2001)
    for centre in np.linspace(1, 3, 9):
        for angle in np.linspace(-np.pi, np.pi, 8, endpoint=False):
            chances = np.exp(-np.cos(angles) - 8 / KT * ((angles - angle + np.pi) % (2 * np.pi) - np.pi) ** 2)
            columns = np.arange(300), draw(rng, centre, 200, 300, 3), rng.choice(angles, 300, p=chances / chances.sum())
            np.savetxt(tmp_path / f"{len(lines)}.dat", np.transpose(columns), "%.6g", header=header, comments="")
            lines.append(f"{len(lines)}.dat {centre} {angle} 200 16\n")
    (tmp_path / "windows.txt").write_text("".join(lines))
    points = rng.uniform([1.2, -np.pi], [2.8, np.pi], (200, 2))
    found = profile(tmp_path / "windows.txt").at(points)
    assert np.std(found - double_well(points[:, 0], 3) - np.cos(points[:, 1])) < 0.25
    (tmp_path / "windows.txt").write_text("".join(lines).replace(" 16\n", " 8\n"))
    with pytest.raises(InputError, match=r"constants on a\. .*without the half"):
        profile(tmp_path / "windows.txt")


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        (lambda c, k: (c, k / 4.184), "--bias-unit kcal/mol"),
        (lambda c, k: (c, k / 2), "without the half"),
        (lambda c, k: (c, k * 3282.8), "k is for radians, and the series are in degrees"),
        (lambda c, k: (c, k / 418.4), "k is for angstroms.*kcal/mol"),
        (lambda c, k: (10 * c, k / 100), "centres seem to be in angstroms"),
        (lambda c, k: (2.9 if c == 1.25 else c, k), "w2.dat lies around"),
        (lambda c, k: (4 - c, k), "does not follow"),
    ],
)
def test_a_list_that_the_frames_contradict_is_refused(tmp_path, stated, cause):
    with pytest.raises(InputError, match=cause):
        profile(write(tmp_path, stated=stated))


def test_soft_springs_on_a_steep_landscape_are_no_mistake(tmp_path):
    surface, x = profile(write(tmp_path, np.linspace(-4, 1, 9), 20, height=25)), np.linspace(1.15, 1.35, 9)
    assert np.std(surface.at(x) - double_well(x, 25)) < 0.15


@pytest.mark.filterwarnings("ignore:The weights leave")
def test_windows_that_end_on_a_slope_still_give_a_sharp_barrier(tmp_path):
    surface, x = profile(write(tmp_path, np.linspace(1.7, 2.3, 13), 4000, height=25)), np.linspace(1.75, 2.25, 20)
    assert np.std(surface.at(x) - double_well(x, 25)) < 0.2


def test_mistakes_that_leave_no_slope_to_test(tmp_path):
    with pytest.raises(InputError, match=r"as wide as.*k is for radians"):
        profile(write(tmp_path, [1.5], stated=lambda c, k: (c, 3282.8 * k)))
    with pytest.raises(InputError, match="Leave out the last two columns"):
        profile(write(tmp_path, stated=lambda c, k: (c, f"{k} 0 300")))


def test_a_gap_is_named_also_where_all_windows_start_from_one_structure(tmp_path):
    windows = write(
        tmp_path, np.delete(CENTRES, [4, 5, 6, 7]), layout=lambda n, t, x: ("# time d", t, np.append(1.3, x[1:]))
    )
    with pytest.raises(InputError, match=r"gap between w3.dat \(centre 1.375\) and w4.dat \(centre 2\)"):
        profile(windows)


def test_thin_overlap_draws_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="overlap by only"):
        profile(write(tmp_path, np.delete(CENTRES, 8)))


def test_a_map_keeps_its_windows(tmp_path):
    windows = write(tmp_path, layout=lambda n, t, x: ("#! FIELDS time d e", t, x, 2 * x))
    inputs = [tmp_path / f"w{number}.dat" for number in range(len(CENTRES))]
    mm.embed(inputs, method="pca", components=1, windows=windows, temperature=300).save(tmp_path / "cv.h5")
    saved, direct = mm.free_energy(tmp_path / "cv.h5").basins()[1], profile(windows, energy_unit=None).basins()[1]
    assert saved.delta_f == pytest.approx(direct.delta_f, abs=0.02)
    assert saved.delta_f_error == pytest.approx(direct.delta_f_error, rel=0.2)
    with pytest.raises(InputError, match="order of its lines: a shell"):
        mm.embed(sorted(inputs), windows=windows, temperature=300)
    with pytest.raises(InputError, match="17 windows, for 2 inputs"):
        mm.embed(inputs[:2], windows=windows, temperature=300)


def test_few_frames_get_their_offsets_from_the_whole_series(tmp_path):
    windows = write(tmp_path, length=481)
    expected = profile(windows).basins()[1]
    tables = [pd.DataFrame(np.loadtxt(tmp_path / f"w{n}.dat")[::6], columns=["time", "d"]) for n in range(len(CENTRES))]
    found = profile(windows, source=tables).basins()[1]
    assert found.delta_f == pytest.approx(expected.delta_f, abs=0.1)
    assert found.delta_f_error < profile(windows, stride=6).basins()[1].delta_f_error


def test_weights_from_elsewhere_link_the_windows(tmp_path):
    surface = profile(write(tmp_path))
    ensemble = surface.analysis.subject.ensemble
    found = mm.free_energy(np.split(ensemble.points, len(CENTRES)), weights=ensemble.weights).basins()[1]
    assert found.delta_f == pytest.approx(surface.basins()[1].delta_f, abs=0.01)
    assert found.delta_f_error > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bias_column": "d"}, "cannot be combined"),
        ({"temperature": None}, "--temperature"),
        ({"resample": "runs"}, "not replicas"),
    ],
)
def test_options_that_do_not_fit(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        repr(profile(write(tmp_path), **options).basins())
