import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.frames.tables.table import is_table, read_table

ROWS = [["0.0", "0.25", "-1.5"], ["2.0", "0.5", "3.125"], ["4.0", "1.75", "2.0"], ["6.0", "0.125", "-7.25"]]
FEATURES = [[0.25, -1.5], [0.5, 3.125], [1.75, 2.0], [0.125, -7.25]]
CLEAN = "\n".join(map(",".join, [["time", "a", "b"], *ROWS])) + "\n"
PLUMED_HEADER = "#! FIELDS time phi d metad.bias\n#! SET min_phi -pi\n#! SET max_phi pi\n"
QUICK = settings(max_examples=60, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def read(content, name="table.csv"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(folder / name)

    return read


def features(table):
    return table.numbers(table.pick(None))


def plumed_rows(times, value=1.0):
    return "".join(f" {time:.6f} {value:.6f} 2.000000 0.500000\n" for time in times)


AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "doubled tab": CLEAN.replace(",", "\t").replace("\t1.75", "\t\t1.75"),
    "spaces": CLEAN.replace(",", "   "),
    "bars": CLEAN.replace(",", "|"),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": '"' + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "title": "Run 3, at 300 K\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "settings above": "temperature,300\nsep=,\n" + CLEAN,
    "units row": CLEAN.replace("b\n", "b\nps,nm,nm\n"),
    "commented header": "# made by a script\n# " + CLEAN,
    "empty rows": CLEAN.replace("\n4.0", "\n\n,,\n  \n4.0") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "header repeated by cat": CLEAN.replace("\n4.0", "\ntime,a,b\n4.0"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "pandas index": "".join(f"{'' if n == 0 else n - 1},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(read, content):
    table = read(content)
    assert table.pick(None) == ["a", "b"]
    assert features(table).tolist() == FEATURES
    assert table.time.tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows of numbers"),
        ("time,a,b\n", "no rows of numbers"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("1.75", ""), "'a' is empty or NaN in data row 3"),
        (CLEAN.replace("1.75", "inf"), "'a' is infinite in data row 3"),
        (CLEAN.replace("1.75", "1.75 nm"), "'1.75 nm' in data row 3"),
        (CLEAN.replace("1.75", "1.75,9"), "line 4.*4 fields"),
        (CLEAN.replace(",", " ").replace("1.75", ""), "line 4.*2 fields"),
        ("oops,1.5\n0.5,2.5\n0.7,2.1\n0.1,2.2\n", "'oops' in data row 1"),
        ("1.5,2.5\nnan,nan\n0.7,2.1\n0.1,2.2\n", "NaN in data row 2"),
        ("1.5,2.5\n#N/A,2.5\n0.7,2.1\n0.1,2.2\n", "NaN in data row 2"),
        ('a,b\n1.5,"1,234.5"\n2.5,"2,234.5"\n0.5,"3,234.5"\n', "'1,234.5' in data row 1"),
        ("a\tb\n1,234\t5,678\n2,234\t6,678\n", "decimal mark or a thousands separator"),
        ("a\n1,25\n2,5\n3,75\n", "decimal mark or a separator"),
    ],
)
def test_damage_is_named(read, content, cause):
    with pytest.raises(InputError, match=f"table.csv.*{cause}"):
        features(read(content))


def test_a_spreadsheets_totals_are_no_frames(read):
    with pytest.warns(InputWarning, match="is no frame"):
        assert features(read(CLEAN + ",,\nTotal,2.625,-3.625\nMean,0.656,-0.906\n\n")).tolist() == FEATURES
    assert len(read("kind,x\nmin,0.5\nmax,1.5\nmin,0.25\n").values) == 3


def test_damage_in_an_unused_column_does_no_harm(read):
    table = read(CLEAN.replace("1.75", "?"))
    assert table.numbers(table.pick("b"))[:, 0].tolist() == [-1.5, 3.125, 2.0, -7.25]


def test_time_counters_labels_and_text_are_not_features(read):
    table = read("Frame,Time (ns),x,kind,cluster\n1,0.5,0.3,open,1\n2,1.0,0.1,shut,2\n3,1.5,0.7,open,1\n")
    assert table.pick(None) == ["x"]
    assert table.time.tolist() == [500, 1000, 1500]
    assert table.pick("cluster,time") == ["cluster", "Time (ns)"]
    with pytest.raises(InputError, match="'kind' holds no numbers"):
        table.pick("kind")


def test_an_unnamed_evenly_rising_first_column_is_no_feature_and_no_real_time(read):
    table = read("".join(f"{0.2 * row:.1f} {math.sin(row):.3f}\n" for row in range(20)), "bare.dat")
    assert table.pick(None) == ["column 2"]
    assert table.time is None


def test_columns_are_picked_by_name_number_and_range(read):
    table = read(CLEAN)
    assert table.pick("b, 2") == table.pick(["B", 2]) == ["b", "a"]
    assert table.pick("2-3") == ["a", "b"]
    for wrong in ("c", "0", "4"):
        with pytest.raises(InputError, match=r"no column.*1 time \(time\), 2 a, 3 b"):
            table.pick(wrong)


def test_r_row_names_and_factors(read):
    table = read('"x" "y" "group"\n"1" 0.5 1.5 "1"\n"2" 0.25 2.5 "1"\n"3" 0.75 3.5 "2"\n', "r.txt")
    assert table.pick(None) == table.pick("1,2") == ["x", "y"]
    assert features(table)[0].tolist() == [0.5, 1.5]


def test_numbered_header_is_not_a_row(read):
    assert features(read(pd.DataFrame(FEATURES).to_csv(index=False))).tolist() == FEATURES


def test_xvg_names_and_time_unit(read):
    header = '# gmx\n@ xaxis label "Time (ns)"\n@ yaxis label "Rg (nm)"\n@ s0 legend "Rg"\n@ s1 legend "Rg\\sX\\N"\n'
    table = read(header + "0 1.5 1.1\n0.5 1.6 1.2\n&\n", "gyrate.xvg")
    assert table.pick(None) == ["Rg", "RgX"]
    assert table.time.tolist() == [0, 500]


def test_xvg_sets_become_columns(read):
    table = read('@ xaxis label "Time (ps)"\n0 1.5\n2 1.6\n&\n@ with g1\n0 2.5\n2 2.6\n&\n', "proj.xvg")
    assert features(table).tolist() == [[1.5, 2.5], [1.6, 2.6]]


def test_torsions_of_gromacs_and_cpptraj_are_periodic(read):
    rama = read('@ xaxis label "Phi"\n@ yaxis label "Psi"\n-60.5 -40.1 ALA-2\n-70.2 140.9 GLY-3\n', "rama.xvg")
    assert rama.domains == {"Phi": (-180, 180), "Psi": (-180, 180)}
    cpptraj = read("#Frame  phi:2  dist\n 1 -52.7 3.5\n 2 -40.6 3.7\n", "multi.dat")
    assert cpptraj.domains == {"phi:2": (-180, 180)}
    assert cpptraj.pick(None) == ["phi:2", "dist"]


def test_colvar_periods_and_bias_columns(read):
    table = read(PLUMED_HEADER + plumed_rows(range(5)), "COLVAR")
    assert table.domains == {"phi": (-math.pi, math.pi)}
    assert table.pick(None) == ["phi", "d"]


def test_rows_written_again_after_a_restart_replace_the_earlier(read):
    cut = " 6.000000 1.000000 2.000000 0.5"
    swapped = (
        "#! FIELDS time d phi metad.bias\n 4.000000 2.000000 -1.000000 0.500000\n 5.000000 2.000000 -1.000000 0.5\n"
    )
    with pytest.warns(InputWarning, match="incomplete line"):
        table = read(PLUMED_HEADER + plumed_rows(range(6)) + cut + swapped, "COLVAR")
    (rows,) = table.runs.rows
    assert rows.tolist() == [0, 1, 2, 3, 6, 7]
    assert table.time[rows].tolist() == [0, 1, 2, 3, 4, 5]
    assert table.values["phi"][rows].tolist() == [1, 1, 1, 1, -1, -1]


def test_runs_joined_end_to_end_keep_their_rows(read):
    assert list(map(len, read((PLUMED_HEADER + plumed_rows(range(6))) * 2, "COLVAR").runs.rows)) == [6, 6]


@pytest.mark.filterwarnings("ignore::mdmanifold.errors.InputWarning")
@pytest.mark.parametrize("kept", range(1, 37))
def test_a_colvar_cut_anywhere_in_its_last_line_gives_no_wrong_number(read, kept):
    table = read(PLUMED_HEADER + plumed_rows(range(6)) + " 6.000000 1.123456 2.123456 0.123456"[:kept], "COLVAR")
    assert len(table.values) == 6 + (kept == 36)


def test_arrays_and_dataframes(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(12, dtype=">f4").reshape(6, 2))
    assert features(read_table(tmp_path / "a.npy")).shape == (6, 2)
    frame = pd.DataFrame({"time": [0, 1], "x": ["0.5", "1.5"], "name": ["a", "b"]}, index=[7, 3])
    before = frame.copy()
    assert features(read_table(frame)).tolist() == [[0.5], [1.5]]
    pd.testing.assert_frame_equal(frame, before)


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match=r"not a complete \.npy file of numbers"):
        read_table(tmp_path / "a.npy")


def test_what_counts_as_a_table(tmp_path):
    for name in ("COLVAR", "COLVAR.0", "a.CSV", "a.pdb", "a.XYZ"):
        (tmp_path / name).write_text("1 2\n")
    np.save(tmp_path / "xyz.npy", np.zeros((2, 4, 3)))
    assert sorted(path.name for path in tmp_path.iterdir() if is_table(path)) == ["COLVAR", "COLVAR.0", "a.CSV"]


@QUICK
@given(
    values=arrays(float, st.tuples(st.integers(2, 80), st.integers(2, 5)), elements=st.floats(-1e6, 1e6)),
    style=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", "."), ("|", ".")]),
    number_format=st.sampled_from(["%.5f", "%.8e"]),
    header=st.booleans(),
    title=st.sampled_from(["", "Results of run 7\n", "# a comment\n\n"]),
)
def test_any_table_that_pandas_writes_reads_back(read, values, style, number_format, header, title):
    frame = pd.DataFrame(values).add_prefix("x")
    table = read(
        title + frame.to_csv(sep=style[0], decimal=style[1], float_format=number_format, header=header, index=False)
    )
    np.testing.assert_allclose(table.numbers(list(table.values)), values, rtol=1e-8, atol=1e-5)


@pytest.mark.filterwarnings("ignore::mdmanifold.errors.InputWarning")
@settings(QUICK, max_examples=300)
@given(
    pieces=st.lists(
        st.sampled_from([*'\n\n\n,,;\t "#@&-.e', "1", "2.5", "3,5", "nan", "time", "True", "é", "#! FIELDS time a\n"]),
        max_size=40,
    ),
    name=st.sampled_from(["a.csv", "a.xvg"]),
)
def test_any_text_gives_finite_numbers_or_a_message(read, pieces, name):
    try:
        assert np.isfinite(features(read("".join(pieces), name))).all()
    except InputError as error:
        assert name in str(error)


@pytest.mark.parametrize("name", ["logw", "ln(w)", "ww.logweights", "bias (kJ/mol)", "Bias Energy", "bias_potential"])
def test_a_column_that_weighs_the_frames_is_no_feature(name):
    table = read_table(pd.DataFrame(FEATURES, columns=["molecular weight", name]))
    assert table.pick(None) == ["molecular weight"]


@pytest.mark.parametrize(("name", "step"), [("ns", 10), ("ps", 0.01), ("time_ns", 10), ("t", 0.01)])
def test_a_unit_alone_names_a_clock_if_it_rises(name, step):
    noise = np.random.default_rng(0).normal(size=100)
    table = read_table(pd.DataFrame({"x": noise, name: 0.01 * np.arange(100)}))
    assert (table.features, table.clock.step) == (["x"], pytest.approx(step))
    assert read_table(pd.DataFrame({"x": noise, "ns": noise})).features == ["x", "ns"]
