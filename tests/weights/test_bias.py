from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.runs import first_rows
from mdmanifold.frames.tables.table import read_table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin
from mdmanifold.weights import opening
from mdmanifold.weights.ensemble import effective_sample_size
from mdmanifold.weights.opening import open_weights

COLVAR = Path(__file__).parents[2] / "test_trajectories" / "ala2" / "COLVAR"
GROUP = np.arange(400) >= 200
LN_10 = np.log(10)


def origin_of(*times, runs=None, labels=None, taken=slice(None)):
    frames = [np.arange(len(time))[taken] for time in times]
    runs, taken_times = runs or tuple(range(len(times))), [np.asarray(time, dtype=float)[taken] for time in times]
    return Origin(
        files=tuple(f"run{number}.xtc" for number in range(len(times))),
        labels=labels or ("",) * len(times),
        runs=runs,
        lengths=tuple(map(len, times)),
        trajectory=np.repeat(np.arange(len(times)), list(map(len, frames))),
        frame=np.concatenate(frames),
        time=np.concatenate(taken_times),
        run_starts=first_rows(runs, taken_times),
    )


def weigh(origin, points=None, energy=None, **options):
    source = open_weights(BiasOptions(**options), energy or EnergyOptions(kt=2.0), origin.files)
    noise = np.random.default_rng(0).normal(size=(len(origin.frame), 2))
    weights, notes = opening.weigh(source, origin, lambda: noise if points is None else points)
    return weights.log_weight, notes


def colvar_text(time, **columns):
    rows = np.column_stack([time, *columns.values()])
    lines = (" ".join(f"{value:.6f}" for value in row) + "\n" for row in rows)
    return f"#! FIELDS time {' '.join(columns).replace('_', '.')}\n" + "".join(lines)


def difference(log_weight, group):
    return np.logaddexp.reduce(log_weight[~group]) - np.logaddexp.reduce(log_weight[group])


@pytest.fixture(scope="module")
def metad():
    return read_table(COLVAR).values


@pytest.mark.parametrize(
    "options",
    [
        {"weights": np.where(GROUP, 10.0, 1.0)},
        {"weights": pd.DataFrame({"x": GROUP * 0.5, "logweight": GROUP * LN_10 + 900}), "weight_column": "logweight"},
        {"bias": GROUP * 2 * LN_10},
        {"bias": GROUP * 2 * LN_10 + 5000},
        {"bias": GROUP * 2 * LN_10 / 4.184, "bias_unit": "kcal/mol"},
        {"bias": GROUP * LN_10, "bias_unit": "kT"},
        {"bias": pd.DataFrame({"a": GROUP * LN_10, "b": GROUP * LN_10, "c": 7.5 * GROUP}), "bias_column": ["a", "b"]},
    ],
)
def test_weights_of_one_to_ten_by_every_route(options):
    points = GROUP[:, None] * 10 + np.random.default_rng(0).normal(size=(400, 2))
    log_weight, notes = weigh(origin_of(np.arange(400)), points, **options)
    assert difference(log_weight, GROUP) == pytest.approx(-LN_10)
    assert np.exp(log_weight).mean() == pytest.approx(1)
    assert notes[-1] == "Effective sample size: 240 of 400 frames."


def test_an_unbiased_job_has_no_weights():
    assert open_weights(BiasOptions(), EnergyOptions(temperature=300), ["run.xtc"]) is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bias": pd.DataFrame({"a.bias": [1.0, 2.0], "b.rbias": [3.0, 1.0]})}, "--bias-column.*b.rbias"),
        ({"weights": [COLVAR], "weight_column": "metad.rbias"}, "an energy, not a weight"),
        ({"bias": [COLVAR], "bias_column": ["opes.bias"]}, "no column 'opes.bias'"),
        ({"bias": [COLVAR], "bias_column": ["metad.bias", "metad.rbias"]}, "do not add up"),
        ({"bias": [COLVAR, COLVAR], "bias_column": ["metad.rbias"]}, "one for each input"),
        ({"bias_column": ["metad.rbias"]}, "--bias FILE"),
        ({"bias": [COLVAR], "weights": [COLVAR]}, "not both"),
    ],
)
def test_mistakes_are_found_before_any_frame_is_read(options, cause):
    with pytest.raises(InputError, match=cause):
        open_weights(BiasOptions(**options), EnergyOptions(temperature=500), ["run.xtc"])


def test_a_bias_needs_a_temperature():
    with pytest.raises(InputError, match="--temperature"):
        open_weights(BiasOptions(bias=[COLVAR], bias_column=["metad.rbias"]), EnergyOptions(), ["run.xtc"])


def test_negative_weights_are_refused_and_zero_is_allowed():
    with pytest.raises(InputError, match="negative"):
        weigh(origin_of(range(3)), weights=[1.0, -1.0, 2.0])
    assert np.exp(weigh(origin_of(range(3)), weights=[1.0, 0.0, 2.0])[0]) == pytest.approx([1, 0, 2])


@pytest.mark.filterwarnings("ignore::mdmanifold.errors.InputWarning")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    rows_per_frame=st.integers(1, 5),
    killed=st.integers(20, 35),
    lost=st.integers(0, 15),
    start=st.sampled_from([0, 1e6]),
    stride=st.integers(1, 3),
    cut=st.integers(0, 14),
)
def test_join_by_time_through_a_restart(tmp_path_factory, rows_per_frame, killed, lost, start, stride, cut):
    time = start + np.arange(40 * rows_per_frame) * 0.4
    bias = np.sin(np.arange(len(time)) * 2.0)
    stop, restart = killed * rows_per_frame, (killed - lost) * rows_per_frame
    abandoned = np.where(np.arange(stop) < restart, bias[:stop], 99)
    path = tmp_path_factory.mktemp("join") / "COLVAR"
    half_line = f"{time[-1] + 0.4:.6f} 0.123456"[:cut]
    path.write_text(colvar_text(time[:stop], v=abandoned) + colvar_text(time[restart:], v=bias[restart:]) + half_line)

    taken = slice(3, None, stride)
    log_weight, _ = weigh(origin_of(time[::rows_per_frame].astype(np.float32), taken=taken), bias=[path])
    assert np.ptp(log_weight - bias[::rows_per_frame][taken] / 2) < 1e-5


def test_a_table_that_does_not_cover_the_frames_is_refused_with_both_ranges():
    table = pd.DataFrame({"time": np.arange(51.0), "v": 0.5})
    with pytest.raises(InputError, match=r"0 to 50 ps.*0 to 99 ps.*--begin 0 --end 50"):
        weigh(origin_of(np.arange(100)), bias=table)
    with pytest.raises(InputError, match="--skip 0 --stride 2"):
        weigh(origin_of(np.arange(101) / 2), bias=table)


def test_a_last_frame_written_after_the_last_row_has_no_weight():
    log_weight, notes = weigh(origin_of(np.arange(52)), bias=pd.DataFrame({"time": np.arange(51.0), "v": 0.5}))
    assert np.isfinite(log_weight).tolist() == [True] * 51 + [False]
    assert "beyond the last row" in " ".join(notes)


def test_frames_without_time_are_paired_in_order_and_counts_must_match():
    origin = origin_of(np.full(10, np.nan), taken=slice(2, None, 3))
    assert np.diff(weigh(origin, weights=2.0 ** np.arange(10))[0]) == pytest.approx([np.log(8)] * 2)
    with pytest.raises(InputError, match=r"11 rows.*10 frames"):
        weigh(origin, bias=pd.DataFrame({"time": np.arange(11.0), "v": 0.5}))


def test_restart_parts_share_one_table_and_one_normalisation():
    table = pd.DataFrame({"time": np.arange(12.0), "v": [0.0] * 6 + [2.0] * 6})
    log_weight, _ = weigh(origin_of(range(0, 6, 2), range(6, 12, 2), runs=(0, 0)), bias=table)
    assert log_weight - log_weight[0] == pytest.approx([0, 0, 0, 1, 1, 1])


@pytest.mark.parametrize(
    ("dropped", "column"), [([], "metad.rbias"), ([], "metad.bias"), (["metad.rbias"], "metad.bias")]
)
def test_metadynamics_is_corrected_by_c_of_t(metad, dropped, column):
    origin = origin_of(metad["time"], taken=slice(1000, None))
    table = metad.drop(columns=dropped)
    log_weight, _ = weigh(origin, energy=EnergyOptions(temperature=500), bias=table, bias_column=[column])
    assert np.ptp(log_weight - metad["metad.rbias"][1000:] / 4.15723) < 0.05
    assert 4.15723 * difference(log_weight, metad["phi"][1000:].between(0, 2.2).to_numpy()) == pytest.approx(
        12.6, abs=0.6
    )


@pytest.mark.parametrize("skip", [0, 1000, 5000])
def test_a_growing_bias_without_its_correction_is_refused(metad, skip):
    origin = origin_of(metad["time"], taken=slice(skip, None))
    points, energy = metad[["phi", "psi"]].to_numpy()[skip:], EnergyOptions(temperature=500)
    with pytest.raises(InputError, match=r"still growing.*CALC_RCT"):
        weigh(origin, points, energy, bias=metad["metad.bias"].to_numpy())
    weigh(origin, points, energy, bias=metad["metad.rbias"].to_numpy())


def test_opes_is_not_corrected_and_unnamed_columns_are_not_used():
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.random(50) for name in ("pot.bias", "b.bias", "b.rct", "b.zed")})
    log_weight, notes = weigh(origin_of(range(50)), bias=table, bias_column=["b.bias"])
    assert np.ptp(log_weight - table["b.bias"] / 2) < 1e-12
    assert "not named: pot.bias" in " ".join(notes)


def test_offsets_between_replicas_cancel(metad):
    parts = [metad[start : start + 2000] for start in range(1000, 9000, 2000)]
    origin, points = origin_of(*[range(2000)] * 4), pd.concat(parts)[["phi", "psi"]].to_numpy()

    def pooled(offsets):
        biases = [part["metad.rbias"].to_numpy() + offset for part, offset in zip(parts, offsets, strict=True)]
        return weigh(origin, points, EnergyOptions(temperature=500), bias=biases)[0]

    assert pooled([0, 40, -15, 300]) == pytest.approx(pooled([0, 0, 0, 0]))


@pytest.mark.parametrize(("windows", "spacing"), [(2, 3), (3, 2), (12, 2), (30, 1)])
def test_umbrella_windows_are_refused_and_their_mbar_weights_are_kept(windows, spacing):
    random = np.random.default_rng(1)
    offsets = random.normal(size=(windows, 1000))
    position = (offsets + spacing * np.arange(windows)[:, None]).ravel()
    origin, points = origin_of(*[range(1000)] * windows), np.column_stack([position, random.normal(size=len(position))])
    with pytest.raises(InputError, match=r"umbrella windows.*MBAR.*--weights"):
        weigh(origin, points, bias=list(offsets**2))

    weights = np.repeat(np.arange(1.0, windows + 1), 1000)
    for given_weights in (weights, np.split(weights, windows)):
        assert np.exp(weigh(origin, points, weights=given_weights)[0]) == pytest.approx(weights / weights.mean())


@pytest.mark.parametrize("windows", [5, 24])
def test_windows_joined_into_one_run_are_refused(windows):
    offsets = np.random.default_rng(1).normal(size=(windows, 700))
    position = (offsets + 2.5 * np.arange(windows)[:, None]).ravel()
    with pytest.raises(InputError, match="one place after another"):
        weigh(origin_of(range(len(position))), position[:, None], bias=offsets.ravel() ** 2 / 2)
    weigh(
        origin_of(range(len(position))), np.random.default_rng(2).permutation(position), bias=offsets.ravel() ** 2 / 2
    )


def test_different_systems_need_not_cover_the_same_ground():
    origin = origin_of(range(200), range(200), labels=("wild type", "mutant"))
    points = GROUP[:, None] * 10 + np.random.default_rng(0).normal(size=(400, 2))
    assert weigh(origin, points, bias=[np.zeros(200), np.ones(200)])[0] == pytest.approx(np.zeros(400))


def test_a_few_frames_with_all_the_weight_bring_a_warning():
    with pytest.warns(InputWarning, match="only 2 frames"):
        log_weight, _ = weigh(origin_of(range(400)), weights=np.where(np.arange(400) < 2, 1e9, 1))
    assert effective_sample_size(np.exp(log_weight)) == pytest.approx(2)
