"""Tables as engines and their users write them: which rows count, which are runs, and which columns are features."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.tables.table import read_table, side_by_side
from mdmanifold.frames.tables.table_frames import open_tables
from mdmanifold.options.inputs import InputOptions

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(40, 2)).round(4)
ANGLES = (RANDOM.normal([[175, -60]], [[25, 15]], (2000, 2)) + 180) % 360 - 180


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")

    def write(name, *lines):
        (folder / name).write_text("".join(lines))
        return folder / name

    return write


def opened(*inputs, **options):
    return open_tables(inputs, InputOptions(**options))


def runs_of(frames):
    return [frames.read(run).data.tolist() for run in frames.origin().run_spans()]


def text(rows):
    return "".join(" ".join(f"{value:.5f}" for value in row) + "\n" for row in rows)


def xvg(title, values, x="Time (ps)", y="Angle (degrees)"):
    rows = np.column_stack([np.arange(len(values)), values])
    return f'@ title "{title}"\n@ xaxis label "{x}"\n@ yaxis label "{y}"\n' + text(rows)


def walkers(count, trapped, length=300):
    """Each as a table. They hop between two wells, or the last stays in the second and the others in the first."""
    random = np.random.default_rng(count)
    wells = np.cumsum(random.random((count, length)) < 0.03, axis=1) % 2
    wells = np.arange(count)[:, None] == count - 1 + 0 * wells if trapped else wells
    return [
        pd.DataFrame({"time": np.arange(length), "x": random.normal(3 * well, 0.3), "y": random.normal(0, 1, length)})
        for well in wells
    ]


def merged(tables, by="time"):
    return pd.concat(tables, ignore_index=True).sort_values(by, kind="stable", ignore_index=True)


@pytest.mark.parametrize("trapped", [True, False])
@pytest.mark.parametrize("count", [2, 4, 16])
def test_walkers_merged_by_time_are_as_if_joined_by_cat(count, trapped):
    tables = walkers(count, trapped)
    frames = opened(table := merged(tables), stride=count)
    assert runs_of(frames) == runs_of(opened(pd.concat(tables), stride=count))
    assert len(runs_of(frames)) == count
    np.testing.assert_array_equal(frames.read(slice(None)).data, table[["x", "y"]].to_numpy()[frames.origin().frame])


def test_walkers_that_write_in_turns_or_end_early_are_never_mixed():
    tables = walkers(3, trapped=True)
    in_turns = pd.concat([table[start : start + 50] for start in range(0, 300, 50) for table in tables])
    assert runs_of(opened(in_turns)) == runs_of(opened(*tables))
    runs = runs_of(opened(merged([tables[0][:200], *tables[1:]])))
    assert sum(map(len, runs)) == 800
    assert all(np.ptp(np.array(run)[:, 0]) < 2.5 for run in runs)


@pytest.mark.parametrize("trapped", [True, False])
def test_walkers_in_changing_order_are_refused_until_they_are_named(trapped):
    tables = walkers(4, trapped)
    table = merged([each.assign(walker=n, luck=RANDOM.random(300)) for n, each in enumerate(tables)], ["time", "luck"])
    with pytest.raises(InputError, match=r'cannot be told apart.*"walker"'):
        opened(table[["time", "x", "y"]])
    assert sorted(runs_of(opened(table.drop(columns="luck")))) == sorted(runs_of(opened(*tables)))


def test_times_with_too_few_digits_are_not_taken_for_walkers():
    (table,) = walkers(1, trapped=False, length=2000)
    coarse = table.assign(time=(table["time"] / 10).round())
    assert runs_of(opened(coarse)) == runs_of(opened(table))
    assert np.isnan(opened(coarse).origin().time).all()
    assert opened(coarse, dt=0.1).origin().time[-1] == pytest.approx(199.9)


def test_the_residues_of_gmx_rama_are_runs_of_their_own(write):
    rows = (f"{phi} {psi} {['ALA-2', 'GLY-3', 'ALA-2'][row % 3]}\n" for row, (phi, psi) in enumerate(POINTS))
    path = write("rama.xvg", '@ xaxis label "Phi"\n@ yaxis label "Psi"\n', *rows)
    assert runs_of(opened(path)) == [POINTS[first::3].tolist() for first in range(3)]


@pytest.mark.parametrize("clock", ["Time (ps)", "Step"])
def test_an_openmm_log_loses_its_superseded_rows_and_its_bookkeeping(write, clock):
    header = (
        f'#"Progress (%)","{clock}","Potential Energy (kJ/mole)","Speed (ns/day)","Elapsed Time (s)","Time Remaining"\n'
    )
    written = [(step, 99.5) if step > 20 else (step, step / 2) for step in range(1, 29)]
    written += [(step, step / 2) for step in range(21, 41)]
    rows = (
        f"{2.5 * step}%,{500 * step},{value},{97.5 + step % 3},{step * 0.7},1:{step:02}\n" for step, value in written
    )
    frames = opened(write("log.csv", header, *rows))
    assert runs_of(frames) == [[[step / 2] for step in range(1, 41)]]
    assert frames.origin().frame.tolist() == [*range(20), *range(28, 48)]
    assert "Dropped 8 rows" in " ".join(frames.notes)
    assert runs_of(opened(pd.read_csv(frames.origin().files[0]))) == runs_of(frames)


def colvars(rows, names=("dist", "rmsd"), times=1):
    def cell(name, row):
        known = {"dist": f"{POINTS[row, 0]:.14e}", "rmsd": f"{POINTS[row, 1]:.14e}", "axis": "( 1.0 , 0.0 , 0.5 )"}
        return known.get(name, f"{row / 7:.14e}")

    lines = (f"{500 * row:12d}   " + "  ".join(cell(name, row) for name in names) + "\n" for row in rows)
    return "#       step   " + "   ".join(names) + "\n" + "".join(line * times for line in lines)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    layouts=st.lists(st.permutations(["dist", "rmsd", "axis", "E_meta", "fa_dist"]), min_size=2, max_size=2),
    absent=st.sampled_from(["", "axis", "E_meta"]),
    restart=st.integers(12, 20),
    times=st.integers(1, 3),
    name=st.sampled_from(["md.colvars.traj", "renamed.dat"]),
)
def test_colvars_columns_are_matched_by_name_and_rows_count_once(write, layouts, absent, restart, times, name):
    first = colvars(range(20), [column for column in layouts[0] if column != absent])
    path = write(name, first, colvars(range(restart, 40), layouts[1], times))
    assert runs_of(opened(path, columns="dist,rmsd")) == [POINTS.tolist()]
    assert sorted(read_table(path).pick(None)) == ["axis.1", "axis.2", "axis.3", "dist", "rmsd"]


def test_colvars_parts_are_joined_by_their_steps_which_are_no_time(write):
    parts = write("md.part2.traj", colvars(range(20, 40))), write("md.traj", colvars(range(21)))
    assert runs_of(opened(*parts)) == [POINTS.tolist()]
    assert np.isnan(opened(*parts).origin().time).all()
    assert opened(*parts, dt=2).origin().time.tolist() == list(range(0, 80, 2))


def test_commented_headers_in_another_order_are_matched_by_name(write):
    path = write("joined.dat", "# a b\n", text(POINTS[:20]), "# a note\n# b a\n", text(POINTS[20:, ::-1]))
    assert runs_of(opened(path)) == [POINTS.tolist()]


@pytest.mark.parametrize("unit", ["\\xm\\f{}s", "\\8m\\4s", "\\mus", "us", "µs", "microseconds"])
def test_microseconds_however_they_are_spelled(write, unit):
    assert read_table(write("rmsd.xvg", xvg("RMSD", POINTS[:, 0], x=f"Time ({unit})"))).time[1] == 1e6


@pytest.mark.parametrize("clock", ["#Frame", "Time(tau)"])
def test_a_clock_in_an_unknown_unit_is_no_feature_and_no_time(write, clock):
    table = read_table(write("rms.dat", f"{clock} a b\n", text(np.column_stack([np.arange(40) / 100, POINTS]))))
    assert (table.pick(None), table.time) == (["a", "b"], None)


def test_a_temperature_is_no_clock():
    assert read_table(pd.DataFrame({"T": np.repeat([300.5, 310, 320], 30), "x": 0.5})).pick(None) == ["T", "x"]


def test_one_damaged_time_is_the_only_one_lost():
    time = np.where(np.arange(40) == 7, np.nan, np.arange(40))
    np.testing.assert_array_equal(opened(pd.DataFrame({"time": time, "x": POINTS[:, 0]})).origin().time, time)


def test_angles_are_periodic_by_their_unit_their_name_or_their_seam(write):
    with_average = xvg("Average Angle: both", np.column_stack([ANGLES.mean(axis=1), ANGLES]))
    assert opened(write("dih.xvg", with_average)).space.periods.tolist() == [360, 0]
    assert opened(ANGLES).space.periods.tolist() == [360, 0]
    assert opened(np.radians(ANGLES) % (2 * np.pi) - np.pi).space.periods is None
    assert opened(np.radians(ANGLES + 180)).space.periods.tolist() == [2 * np.pi, 0]
    assert opened(pd.DataFrame({"chi1": [-170.0, 60, 175]})).space.periods.tolist() == [360]
    assert opened(pd.DataFrame({"twist (deg)": [-120.0, 60, 190]})).space.periods.tolist() == [360]
    assert opened(ANGLES, period=0).space.periods is None


def test_other_numbers_are_never_taken_for_angles():
    random = np.random.default_rng(1)
    for size in (100, 1000, 10_000):
        for values in (random.normal(0, random.uniform(0.7, 1.2, 200), (size, 200)), random.uniform(-3, 3, (size, 9))):
            assert opened(values).space.periods is None
    assert opened(pd.DataFrame({"rotation (deg)": 50.0 * POINTS[:, 0] + 100 * np.arange(40)})).space.periods is None


@pytest.mark.parametrize(("scale", "wrong", "right"), [(1, 2 * np.pi, 360), (np.pi / 180, 360, 2 * np.pi)])
def test_a_period_in_the_wrong_unit_is_refused(scale, wrong, right):
    with pytest.raises(InputError, match="does not fit --period"):
        opened(scale * ANGLES, period=wrong)
    assert opened(scale * ANGLES).space.periods[0] == opened(scale * ANGLES, period=right).space.periods[0] == right


@pytest.mark.parametrize(
    ("names", "titles"), [("ab", ["Average Angle: phi", "Average Angle: psi"]), (["phi", "psi"], "xx")]
)
def test_files_of_different_angles_are_two_axes_and_never_replicas(write, names, titles):
    paths = [write(f"{name}.xvg", xvg(*each)) for name, *each in zip(names, titles, ANGLES.T, strict=True)]
    frames = opened(*side_by_side(list(map(read_table, paths))))
    assert (frames.space.names, frames.space.periods[0], len(frames)) == (("phi", "psi"), 360, 2000)
    with pytest.raises(InputError, match=r"holds phi and .* holds psi.*--label"):
        opened(*paths)
    assert len(opened(*paths, label=["one", "one"])) == 4000


def test_replicas_stay_replicas(write):
    paths = [write(f"phi{n}.xvg", xvg(f"phi, run {n}", ANGLES[n::2, 0])) for n in (0, 1)]
    paths = [path.rename(path.with_name(f"phi_rep{n}.xvg")) for n, path in enumerate(paths)]
    assert len(runs_of(opened(*side_by_side(list(map(read_table, paths)))))) == 2


def test_columns_of_other_names_are_not_pooled_by_their_numbers():
    tables = [pd.DataFrame({name: values}) for name, values in zip(("rmsd", "rg"), POINTS.T, strict=True)]
    with pytest.raises(InputError, match=r"holds rmsd and .* holds rg"):
        opened(*tables, columns="1")


def test_a_table_saved_twice_counts_once(write):
    paths = (
        write("a.dat", "# x y\n", text(POINTS)),
        write("a.csv", pd.DataFrame(POINTS, columns=["x", "y"]).round(3).to_csv()),
    )
    with pytest.warns(InputWarning, match="is a copy"):
        assert runs_of(opened(*paths)) == [POINTS.tolist()]


def test_replicas_that_share_a_schedule_or_only_count_are_no_copies():
    pulled = [pd.DataFrame({"centre": 500.5 * np.arange(40), "x": values}) for values in POINTS.T]
    counts = [pd.DataFrame({"bonds": RANDOM.poisson(mean, 200)}) for mean in [0.05, 1] * 20]
    for tables in (pulled, counts):
        assert "copy" not in " ".join(opened(*tables).notes)


def test_a_last_column_of_sorted_classes_is_no_feature(write):
    path = write("seeds.txt", text(np.column_stack([ANGLES[:90, 1], np.arange(90) // 30])))
    assert read_table(path).pick(None) == ["column 1"]
