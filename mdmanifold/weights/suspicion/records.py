"""What a table's own columns and header say of a bias, and the options that would give its weights."""

import os
from collections.abc import Sequence
from typing import Any

from mdmanifold.errors import InputError, collected_warnings
from mdmanifold.frames.inputs import is_trajectory_file
from mdmanifold.frames.tables.columns import LOG_WEIGHT
from mdmanifold.frames.tables.table import Table, is_table, read_table
from mdmanifold.weights.tables import columns
from mdmanifold.words import abridged

HEADER_BYTES = 8192
COLVARS_REMEDY = (
    "For a bias that has stopped changing, add {}--bias-column E_NAME, the engine's --bias-unit and --temperature; for "
    "umbrella windows, --windows FILE. For metadynamics or ABF, give your own --weights, or use Colvars' .pmf file."
)


def recorded_table(source: Any) -> Table | None:
    """An input as a table, unless it is none or its header shows that it has nothing to say of a bias."""
    if isinstance(source, str | os.PathLike):
        hinted = not is_trajectory_file(source) and is_table(source) and columns.HINT.search(header(source))
        return read_quietly(source) if hinted else None
    return read_quietly(source) if isinstance(source, Table) or hasattr(source, "iloc") else None


def in_table(table: Table, features: Sequence[str] = ()) -> str:
    """What an input table itself shows. Among `features`, a column called weight is taken for a measurement."""
    evidence, remedy = evidence_in(table, features, own=True)
    return evidence and f"{table.name} {evidence}. {remedy}"


def evidence_in(table: Table, features: Sequence[str], own: bool) -> tuple[str, str]:
    """What the table holds, and the options that give the weights."""
    name, telling = table.name, columns.telling_columns(table)
    telling = [each for each in telling if not (each in features and columns.WEIGHT.fullmatch(each))]
    if columns.holds_hills(list(table.values.columns)):
        return "holds the hills of metadynamics", f"Add --hills {name} and --temperature."
    if any(map(columns.BOOST.fullmatch, telling)) or (not own and columns.boost_kt(table)):
        return "holds the boosts of accelerated MD", f"Add --boost {name} and --temperature."
    if table.kind == "xvg" and table.settings.get("title", "").startswith("Pull"):
        return "was written by GROMACS's pull code", "For umbrella windows, add --windows FILE."
    if not telling:
        return "", ""
    held = f"has {abridged(telling, 6)}"
    bias, weights = ("", "") if own else (f"--bias {name} ", f"--weights {name} ")
    if certain := columns.certain_biases(table):
        return held, f"Add {bias}--bias-column {','.join(certain)} and --temperature."
    if given := [each for each in telling if columns.WEIGHT.fullmatch(each) or LOG_WEIGHT.fullmatch(each)]:
        return held, f"Add {weights}--weight-column {given[0]}."
    if table.kind == "colvars":
        return held, COLVARS_REMEDY.format(bias)
    return held, (
        f"For a bias that does not change with time, add {bias}--bias-column NAME and --temperature; for umbrella "
        f"windows, --windows FILE; for PLUMED's metadynamics, --hills FILE; else your own --weights."
    )


def header(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(HEADER_BYTES)
    except OSError:
        return b""


def read_quietly(source: Any) -> Table | None:
    """What is wrong with an input is said where it is read for its frames, and a neighbour is nobody's concern."""
    with collected_warnings(withheld=True):
        try:
            return read_table(source)
        except InputError:
            return None
