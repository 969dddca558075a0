"""The records that a biased run leaves: in the input table itself, or in a file of the same run beside the input."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, collected_warnings
from mdmanifold.frames.inputs import is_trajectory_file
from mdmanifold.frames.tables.table import Table, is_table, read_table
from mdmanifold.frames.timeline import Timeline
from mdmanifold.weights import columns
from mdmanifold.words import abridged

_HEADER_BYTES = 8192
_ENGINE_RECORD = re.compile(rb'(?m)^#! FIELDS|^#\s*step\s|^\s*#.*Boost-Energy|^@\s*title\s+"Pull')
_PULLING = re.compile(rb'(?m)^@\s*title\s+"Pull')
_SAME_END = 0.02  # of a run's length: a killed run leaves its files some steps apart
_TIME_STEPS = np.array([0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 10, 20]) / 1000  # ps


def recorded_table(source: Any) -> Table | None:
    """An input as a table, unless it is none or its header shows that it has nothing to say of a bias."""
    if isinstance(source, str | os.PathLike):
        hinted = not is_trajectory_file(source) and is_table(source) and columns.HINT.search(_header(source))
        return _read_quietly(source) if hinted else None
    return _read_quietly(source) if isinstance(source, Table) or hasattr(source, "iloc") else None


def in_table(table: Table, features: Sequence[str] = ()) -> str:
    """What an input table itself shows. Among `features`, a column called weight is taken for a measurement."""
    evidence, remedy = _evidence(table, features, own=True)
    return evidence and f"{table.name} {evidence}. {remedy}"


def beside(inputs: Sequence[Any], timelines: Sequence[Timeline]) -> str:
    """What the folders of the inputs show. `timelines` are the inputs', in any order."""
    names = (each.name if isinstance(each, Table) else each for each in inputs)
    own = {os.path.abspath(name) for name in names if isinstance(name, str | os.PathLike)}
    records, table_of = cache(lambda folder: list(_records_in(folder))), cache(_read_quietly)
    for line in timelines:
        path = Path(os.path.abspath(line.name))
        if line.name.startswith("<") or str(path) not in own:
            continue
        for record, claimed in records(path.parent):
            if str(record) in own or (claimed and _stem(path) != _stem(record) and is_trajectory_file(path)):
                continue
            named_alike = is_trajectory_file(path) and _stem(record) == _stem(path)
            table = table_of(record) if named_alike or _may_match(record, line) else None
            if table is None or not (link := _link(table, line, named_alike)):
                continue
            evidence, remedy = _evidence(table, (), own=False)
            if evidence and (is_trajectory_file(path) or not _other_values(table, table_of(path))):
                return f"Beside {path.name} lies {record}, which {link} and {evidence}. {remedy}"
    return ""


def _evidence(table: Table, features: Sequence[str], own: bool) -> tuple[str, str]:
    """What the table holds, and the options that give the weights."""
    name, telling = table.name, columns.telling_columns(table)
    telling = [each for each in telling if not (each in features and columns.WEIGHT.fullmatch(each))]
    if columns.holds_hills(list(table.values.columns)):
        return "holds the hills of metadynamics", f"Add --hills {name} and --temperature."
    if any(map(columns.BOOST.fullmatch, telling)) or (not own and columns.boost_kt(table)):
        return "holds the boosts of accelerated MD", f"Add --boost {name} and --temperature."
    if _PULLING.search(_header(name)):
        return "was written by GROMACS's pull code", "For umbrella windows, add --windows FILE."
    if not telling:
        return "", ""
    held = f"has {abridged(telling, 6)}"
    bias, weights = ("", "") if own else (f"--bias {name} ", f"--weights {name} ")
    if certain := columns.certain_biases(table):
        return held, f"Add {bias}--bias-column {','.join(certain)} and --temperature."
    if given := [each for each in telling if columns.WEIGHT.fullmatch(each) or columns.LOG_WEIGHT.fullmatch(each)]:
        return held, f"Add {weights}--weight-column {given[0]}."
    unit = " Colvars writes the engine's unit, so check --bias-unit." * any(each[:2] == "E_" for each in telling)
    return held, (
        f"For a bias that does not change with time, add {bias}--bias-column NAME and --temperature; for umbrella "
        f"windows, --windows FILE; for PLUMED's metadynamics, --hills FILE; else your own --weights.{unit}"
    )


def _records_in(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Engines' records of a bias, each with whether it is named after a trajectory, and so belongs to no other."""
    try:
        files = sorted(Path(entry.path) for entry in os.scandir(folder) if entry.is_file())
    except OSError:
        return
    trajectories = {path for path in files if is_trajectory_file(path)}
    stems = set(map(_stem, trajectories))
    for path in files:
        if path not in trajectories:
            header = _header(path)
            if path.name == "weights.dat" or (_ENGINE_RECORD.search(header) and columns.HINT.search(header)):
                yield path, _stem(path) in stems


def _may_match(record: Path, line: Timeline) -> bool:
    """False if a PLUMED file's last line shows another run, which spares reading it whole."""
    if not line.clock.known or not _header(record).startswith(b"#! FIELDS time"):
        return True
    with record.open("rb") as file:
        file.seek(max(record.stat().st_size - _HEADER_BYTES, 0))
        times = re.findall(rb"\n\s*(\d+\.?\d*(?:e\+?\d+)?)\s", file.read())
    return not times or _ends_at(line, np.array([float(times[-1])]))


def _link(table: Table, line: Timeline, named_alike: bool) -> str:
    """Why the table is taken for a record of this run; empty if it is not."""
    if table.time is not None and line.clock.known:
        if _ends_at(line, table.time[-1:]):
            return "covers the same times"
    elif line.clock.known:
        steps = [table.values[name].iloc[-1] for name in ("step", "total_nstep") if name in table.values]
        if steps and _ends_at(line, steps[0] * _TIME_STEPS):
            return "covers the same steps"
    if table.time is None or not line.clock.known:
        rows = len(table.values)
        if any(abs(rows - every * line.length) <= every for every in (1, 2, 4, 5, 10)):
            return "has a row for each frame"
    return "has the same name" if named_alike else ""


def _ends_at(line: Timeline, ends: np.ndarray) -> bool:
    """The start is not compared, since trajectories are often cut there."""
    first, last = line.clock.at(np.array([0, line.length - 1]))
    return bool((np.abs(ends - last) <= max(_SAME_END * (last - first), 1.5 * np.nan_to_num(line.clock.step))).any())


def _other_values(record: Table, table: Table | None) -> bool:
    """Whether a quantity that both hold differs at the same times, as it does between two runs."""
    if table is None or table.time is None or record.time is None:
        return False
    _, here, there = np.intersect1d(table.time.round(4), record.time.round(4), return_indices=True)
    shared = [name for name in table.values if name in record.values and name not in table.left_out | record.left_out]
    for name in shared if len(here) else ():
        ours, theirs = table.values[name].to_numpy()[here], record.values[name].to_numpy()[there]
        if np.median(np.abs(ours - theirs)) <= 0.05 * ours.std():
            return False
    return bool(shared and len(here))


def _stem(path: Path) -> str:
    return re.sub(r"_pull[xf]$", "", path.name.partition(".")[0])


def _header(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(_HEADER_BYTES)
    except OSError:
        return b""


def _read_quietly(source: Any) -> Table | None:
    """What is wrong with an input is said where it is read for its frames, and a neighbour is nobody's concern."""
    with collected_warnings(withheld=True):
        try:
            return read_table(source)
        except InputError:
            return None
