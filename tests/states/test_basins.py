from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal

import mdmanifold as mm
from mdmanifold.errors import InputError
from mdmanifold.landscape.lattice import Lattice
from mdmanifold.landscape.paths import lowest_barrier_path
from mdmanifold.results.surface import free_energy
from mdmanifold.states.populations import convergence
from mdmanifold.weights.bootstrap import automatic_blocks, statistical_inefficiency


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def hopping(rng, length, stay=40, share=0.3):
    """A Markov chain that spends `share` of its time in state 1, `stay` frames at a time on average."""
    states = (np.arange(length // stay * 4 + 20) + (rng.random() < share)) % 2
    return np.repeat(states, rng.geometric(1 / np.where(states, stay, stay * (1 - share) / share)))[:length]


def placed(rng, states, dimensions=2, apart=10):
    points = rng.normal(size=(len(states), dimensions))
    points[:, 0] += apart * np.asarray(states)
    return points


@pytest.mark.parametrize("dimensions", [1, 2])
def test_three_states_are_found_with_their_frames(rng, dimensions):
    states = rng.choice(3, 10_000, p=[0.7, 0.28, 0.02])
    points = placed(rng, states, dimensions)
    basins = free_energy(points).basins()
    assert np.array_equal(basins.labels, states)
    assert [basin.population for basin in basins] == pytest.approx(np.bincount(states) / 10_000)
    for index, basin in enumerate(basins):
        assert basin.position == tuple(points[basin.frame])
        assert basin.position[0] == pytest.approx(10 * index, abs=0.7)


@pytest.mark.parametrize("length", [50, 2000, 100_000])
def test_noise_makes_no_basins(rng, length):
    wandering = signal.lfilter([1], [1, -0.9], rng.normal(size=(length, 2)), axis=0)
    for points in (rng.random((length, 2)), rng.standard_t(3, (length, 2)), wandering):
        assert len(free_energy(points).basins()) == 1


@pytest.mark.parametrize("route", ["weights", "log weights", "bias"])
def test_weights_of_one_to_ten_give_kt_ln_10(rng, route):
    import pandas as pd

    states = np.arange(4000) % 2
    table = pd.DataFrame(placed(rng, states, apart=14), columns=["x", "y"])
    table = table.assign(w=10.0**states, logweight=np.log(10) * states, v=2.5 * np.log(10) * states)
    options = {"weights": {"weight_column": "w"}, "log weights": {"weight_column": "logweight"}}
    surface = free_energy(table, "x,y", kt=2.5, **options.get(route, {"bias_column": ["v"]}))
    assert surface.basins()[1].delta_f == pytest.approx(2.5 * np.log(10))
    assert np.diff(surface.at([[14, 0], [0, 0]])) == pytest.approx(2.5 * np.log(10), abs=0.4)
    assert "no measure of kinetics" in " ".join(repr(surface.basins()).split())


def test_frames_of_no_weight_make_no_basin(rng):
    states = rng.choice(3, 3000)
    basins = free_energy(placed(rng, states), weights=(states != 1) * 1.0).basins()
    assert [round(basin.position[0], -1) for basin in basins] in ([0, 20], [20, 0])


def test_smoothing_and_units_leave_the_basins_alone(rng):
    points = placed(rng, hopping(rng, 5000), apart=5)
    expected = free_energy(points, temperature=300).basins()[1]
    assert free_energy(points, temperature=300, smoothing=5, bins=50).basins()[1] == expected
    in_kcal = free_energy(points, temperature=300, energy_unit="kcal/mol").basins()[1]
    assert (4.184 * in_kcal.delta_f, 4.184 * in_kcal.delta_f_error) == pytest.approx(
        (expected.delta_f, expected.delta_f_error)
    )


def test_transitions_are_counted_between_cores_and_within_runs(rng):
    runs = [np.repeat([0, 1, 0, 1], [900, 300, 900, 300]), np.repeat([0, 1], [900, 300])]
    basins = free_energy([placed(rng, states, apart=7) for states in runs]).basins()
    assert basins.transitions.tolist() == [[0, 3], [1, 0]]


def test_intervals_cover_the_truth_of_a_correlated_series(rng):
    deviations = []
    for _ in range(150):
        basin = free_energy(placed(rng, hopping(rng, 6000), dimensions=1)).basins()[1]
        deviations.append((basin.delta_f - np.log(0.7 / 0.3)) / basin.delta_f_error)
    assert 0.9 <= np.mean(np.abs(deviations) < 1.96) <= 0.99
    assert 0.8 < np.std(deviations) < 1.15


def test_replicas_can_be_resampled_whole(rng):
    runs = [placed(rng, hopping(rng, 3000), dimensions=1) for _ in range(20)]
    shares = [np.mean(run > 5) for run in runs]
    expected = np.std(shares, ddof=1) / np.sqrt(20)
    assert free_energy(runs, resample="runs").basins()[1].population_error == pytest.approx(1.07 * expected, rel=0.1)
    with pytest.raises(InputError, match="two or more replicas"):
        free_energy(runs[0], resample="runs").basins()


def test_the_error_map_matches_the_scatter_between_repeats(rng):
    surfaces = [free_energy(rng.normal(size=(3000, 1))) for _ in range(40)]
    masses = [np.nansum(np.exp(-surface.grid.values)) * surface.grid.lattice.step[0] for surface in surfaces]
    values = [surface.at([0.0, 1.5]) + np.log(mass) for surface, mass in zip(surfaces, masses, strict=True)]
    errors = [surface.error.at([0.0, 1.5]) for surface in surfaces[:8]]
    assert np.mean(errors, axis=0) == pytest.approx(np.std(values, axis=0), rel=0.3)


@pytest.mark.parametrize("apart", [4, 12])
def test_runs_that_never_leave_their_basin_determine_nothing(rng, apart):
    surface = free_energy([placed(rng, [state] * 4000, apart=apart) for state in (0, 1, 0)])
    basins = surface.basins()
    assert (basins[1].delta_f_error, basins[1].population_error) == (None, None)
    assert "not determined" in repr(basins).splitlines()[3]
    assert np.isnan(basins.to_dataframe().loc[2, "delta_f"])
    assert np.isnan(surface.error.at([apart, 0]))


def test_one_crossing_without_return_determines_nothing_but_spares_other_basins(rng):
    states = np.concatenate([np.full(500, 2), hopping(rng, 8000)])
    basins = free_energy(placed(rng, states)).basins()
    assert [basin.delta_f_error is None for basin in basins] == [False, False, True]


def test_convergence_ends_at_the_reported_free_energy(rng):
    states = hopping(rng, 5000)
    surface = free_energy(placed(rng, states, apart=14))
    shares, curves = convergence(surface.analysis.states)
    assert curves[-1, 1] == pytest.approx(surface.basins()[1].delta_f)
    assert curves[shares == 0.5, 1] == pytest.approx(np.log(1 / states[:2500].mean() - 1))


def test_statistical_inefficiency_of_an_autoregressive_series(rng):
    series = signal.lfilter([1], [1, -0.9], rng.normal(size=200_000))
    assert statistical_inefficiency(series - series.mean()) == pytest.approx(1.9 / 0.1, rel=0.1)


@given(st.lists(st.integers(1, 400), min_size=1, max_size=60))
def test_blocks_hold_every_row_once(lengths):
    runs = [slice(*ends) for ends in pairwise(np.cumsum([0, *lengths]))][::2]
    labels = np.random.default_rng(0).integers(2, size=sum(lengths))
    blocks = automatic_blocks(runs, labels, np.ones(len(labels)), np.array([True, True]))
    rows = np.arange(len(labels))
    taken = [rows[part] for piece in blocks.pieces for part in piece]
    assert np.array_equal(np.concatenate(taken), np.concatenate([rows[run] for run in runs]))


@given(st.integers(0, 10**6))
def test_a_path_rises_no_higher_than_the_flood_that_joins_its_ends(seed):
    field = np.random.default_rng(seed).random((9, 13))
    cells = lowest_barrier_path(Lattice(np.zeros(2), np.ones(2), (9, 13), (False, False)), field, 0, 116)

    def joined(level):
        lakes = ndimage.label(field <= level, np.ones((3, 3)))[0]
        return lakes[0, 0] == lakes[-1, -1] != 0

    assert field.ravel()[cells].max() == next(filter(joined, np.sort(field.ravel())))
    assert np.abs(np.diff(np.unravel_index(cells, field.shape))).max() == 1


def test_the_path_takes_the_lower_of_two_ways_round(rng):
    def exact(x):
        return -3 * np.cos(2 * x) - 0.3 * np.cos(x) + 2 * np.sin(x)

    angles = rng.uniform(-np.pi, np.pi, (40_000, 1))
    path = free_energy(angles, period=2 * np.pi, weights=np.exp(-exact(angles[:, 0]))).basins().path(1, 2)
    way = exact(np.linspace(-np.pi, 0, 500))
    assert path.barrier == pytest.approx(way.max() - way.min(), abs=0.2)
    assert all(frame.position[0] < 0.1 for frame in path.frames)


def test_a_path_through_unsampled_space_has_no_barrier(rng):
    basins = free_energy(placed(rng, hopping(rng, 3000), apart=30)).basins()
    assert basins.path(1, 2).barrier is None
    with pytest.raises(InputError, match="no basin 3"):
        basins.path(1, 3)


def test_the_nearest_frame_may_lie_across_a_periodic_edge():
    surface = free_energy(np.array([[-179.0], [0.0], [170.0]]), period=360)
    assert surface.nearest_frame(179).frame == 0
    with pytest.raises(InputError, match="no position"):
        surface.nearest_frame("1,2")


def test_the_steps_of_a_count_are_not_basins(rng):
    contacts = rng.binomial(30, np.where(hopping(rng, 50_000), 0.85, 0.25))
    assert len(free_energy(contacts[:, None] / 30).basins()) == 2


def test_errors_cover_the_truth_where_the_saddle_is_flat(rng):
    deviations = []
    for _ in range(30):
        wells = rng.normal(rng.choice([-1, 1], 12_000), 0.1)
        basins = free_energy(rng.permutation(np.append(wells, rng.uniform(-1, 1, 8000)))[:, None]).basins()
        deviations.append(basins[1].delta_f / basins[1].delta_f_error)
    assert np.mean(np.abs(deviations) < 1.96) >= 0.9


def test_slow_swings_in_one_well_make_no_basins(rng):
    swings = signal.lfilter([1], [1, -0.98], rng.normal(size=(5, 2000, 8)), axis=1) / np.arange(1, 9) ** 0.7
    assert [len(mm.embed(run).basins()) for run in swings].count(1) >= 4
