from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdmanifold.errors import InputError
from mdmanifold.states.conditions import parse
from mdmanifold.states.defined import definitions
from mdmanifold.workflow.subjects.features import Feature

NAMES = ["rg", "phi ALA2", "distance A:G1.C1'-B:G2.P", "metad.rbias", "2nd", "Rg (sum)", "this and that", "größe"]
VALUES = dict(zip(NAMES, np.random.default_rng(0).integers(-5, 6, (len(NAMES), 300)).astype(float), strict=True))
PLAIN = {name: Feature(name, values) for name, values in VALUES.items()}
SIGNS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal}


@st.composite
def comparisons(draw):
    """A text, and where it holds."""
    name, sign, number = draw(st.sampled_from(NAMES)), draw(st.sampled_from(list(SIGNS))), draw(st.integers(-5, 5))
    written = f'"{name}"' if name in NAMES[5:7] or draw(st.booleans()) else name
    space, digits = draw(st.sampled_from(["", " ", " \t"])), draw(st.sampled_from(["d", ".1f", "+.2e"]))
    forms = [
        ([written, sign, format(number, digits)], SIGNS[sign](VALUES[name], number)),
        ([format(number, digits), sign, written], SIGNS[sign](number, VALUES[name])),
        ([str(number), "<", written, "<=", "3"], (number < VALUES[name]) & (VALUES[name] <= 3)),
        (["3", ">", written, ">=", str(number)], (number <= VALUES[name]) & (VALUES[name] < 3)),
    ]
    words, holds = draw(st.sampled_from(forms))
    return space.join(words), holds


def combined(parts):
    return st.one_of(
        parts.map(lambda a: (f"not({a[0]})", ~a[1])),
        st.tuples(parts, parts).map(lambda p: (f"({p[0][0]}) AND ({p[1][0]})", p[0][1] & p[1][1])),
        st.tuples(parts, parts).map(lambda p: (f"{p[0][0]} or {p[1][0]}", p[0][1] | p[1][1])),
    )


@settings(max_examples=100)
@given(st.recursive(comparisons(), combined, max_leaves=6))
def test_a_condition_holds_where_its_logic_says(case):
    assert np.array_equal(parse(case[0]).holds(PLAIN), case[1])


@settings(max_examples=200)
@given(st.text() | st.lists(st.sampled_from([*"()<>=!&|\"' ", "and", "not", "rg", "1", "-2e3", "nm"])).map(" ".join))
def test_any_text_is_understood_or_refused(text):
    with suppress(InputError):
        assert parse(text).names()


def test_not_binds_closer_than_and_and_that_than_or():
    a, b, c = (VALUES[name] > 0 for name in NAMES[:2] + NAMES[3:4])
    assert np.array_equal(parse("not rg > 0 and phi  ALA2 > 0 | metad.rbias > 0").holds(PLAIN), (~a & b) | c)


@pytest.mark.parametrize("text", ["150 < x < -170", "150 < x < 190", "-210 < x < -170", "2.618 rad < x < -170°"])
def test_a_range_of_an_angle_may_cross_the_cut(text):
    angle = Feature("x", np.array([140.0, 160, -175, -160, 0]), "degrees", 360)
    assert parse(text).holds({"x": angle}).tolist() == [False, True, True, False, False]
    assert parse("-180 <= x <= 180").holds({"x": angle}).all()


def test_units_are_converted_or_refused():
    known = {
        "rg": Feature("rg", np.array([1.2, 1.4]), "nm"),
        "psi": Feature("psi", np.array([0.8, 0.9]), "", 2 * np.pi),
    }
    for text in "rg < 1.3", "rg < 13 Å", "rg<13A", "rg ≤ 1.3 nm", "psi < 50 deg", "psi < 0.87":
        assert parse(text).holds(known).tolist() == [True, False]
    assert parse("13 A > rg").text(known) == "rg < 1.3 nm"
    for text, message in ("rg < 5 deg", "rg is in nm"), ("-120 < psi < 50", "in radians.*'-120 deg'"):
        with pytest.raises(InputError, match=message):
            parse(text).holds(known)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["rg <= 1"], "a name and a condition"),
        (["=rg < 1"], "needs a name"),
        (["Other=rg < 1"], "another name"),
        (["a=rg < 1", "a=rg > 2"], "Two states"),
        (["a="], "a name is expected at its end"),
        (["a=rg < 1,3"], "a number.*in place of '1,3'"),
        (["a=rg = 1"], "'=' is no comparison"),
        (["a=1 < rg > 2"], "the same way"),
        (["a=(rg < 1"], r"'\)' is expected"),
        (["a=" + "(" * 5000], "nested"),
        (["a=len(rg) < 1"], "in quotes"),
    ],
)
def test_mistakes_are_named(entries, message):
    with pytest.raises(InputError, match=message):
        definitions(entries)
