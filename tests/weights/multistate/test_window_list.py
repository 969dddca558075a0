import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdmanifold.errors import InputError
from mdmanifold.weights.multistate.window_list import read_window_list

NAMES = ["a.dat", "with space.xvg", "7", "wé#1"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("windows")
    for name in NAMES:
        (folder / name).touch()
    return folder


@given(
    rows=st.lists(st.lists(st.floats(0, 1e9), min_size=4, max_size=4), min_size=1, max_size=4),
    dimensions=st.sampled_from([1, 2]),
    gap=st.sampled_from([" ", "\t", "   ", "\N{NO-BREAK SPACE}"]),
    ending=st.sampled_from(["\n", "\r\n", " \n\n", " # 1 2\n", " 10\n"]),
    start=st.sampled_from(["", "\ufeff", "# path centre k\n", "  "]),
    quote=st.sampled_from(["", '"']),
)
def test_a_list_reads_back_however_it_is_typed(folder, rows, dimensions, gap, ending, start, quote):
    numbers = np.array(rows)[:, : 2 * dimensions] * np.repeat([-1, 1], dimensions)
    lines = [gap.join([quote + name + quote, *map(str, row)]) for name, row in zip(NAMES, numbers, strict=False)]
    (folder / "list").write_bytes((start + ending.join(lines) + ending).encode())
    listed = read_window_list(folder / "list")
    assert listed.series == [folder / name for name in NAMES[: len(rows)]]
    assert np.array_equal(np.hstack([listed.centres, listed.force_constants]), numbers)


@given(st.one_of(st.binary(), st.text('a.dt 7\n#-1e,"\0n').map(str.encode)))
def test_anything_else_is_read_or_refused(folder, content):
    (folder / "list").write_bytes(content)
    try:
        listed = read_window_list(folder / "list")
    except InputError as error:
        assert "list" in str(error)
    else:
        assert np.isfinite(listed.centres).all() and (listed.force_constants >= 0).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "lists no windows"),
        ("a.dat 1,5 200", "line 1: cannot read"),
        ("a.dat nan 200", "line 1: cannot read"),
        ("a.dat 1 -200", "negative force constant"),
        ("a.dat 1 200\n7 1 2 200 200", "line 2 has 2 coordinate"),
        ("a.dat 1 200\n./a.dat 2 200", "again"),
        ("b.dat 1 200", "no file .*b.dat"),
    ],
)
def test_a_bad_line_is_named(folder, text, message):
    (folder / "list").write_text(text)
    with pytest.raises(InputError, match=message):
        read_window_list(folder / "list")
