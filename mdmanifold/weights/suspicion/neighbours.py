"""The records of a bias that lie in an input's folder, and whether they are of its run."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mdmanifold.frames.inputs import is_trajectory_file
from mdmanifold.frames.runs.timeline import Timeline
from mdmanifold.frames.source import Frames
from mdmanifold.frames.tables.table import Table
from mdmanifold.record import Origin
from mdmanifold.weights.suspicion.records import COLVARS_REMEDY, HEADER_BYTES, evidence_in, header, read_quietly
from mdmanifold.weights.suspicion.restraints import linear_features
from mdmanifold.weights.tables import columns

_ENGINE_RECORD = re.compile(rb'(?m)^#! FIELDS|^#\s*step\s|^\s*#.*Boost-Energy|^@\s*title\s+"Pull')
_COLVARS_BIAS = re.compile(rb"(?m)^(?!configuration|colvar|histogram)(\w+) \{")
_SAME_END = 0.02  # of a run's length: a killed run leaves its files some steps apart
_TIME_STEPS = np.array([0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 10, 20]) / 1000  # ps
_FEWEST_ROWS, _ROWS = 60, 600
_MOST_COMPARED = 64  # pairs of a record and an input, in a folder of very many


def beside(inputs: Sequence[Any], frames: Frames, origin: Origin) -> str:
    names = (each.name if isinstance(each, Table) else each for each in inputs)
    own = {Path(os.path.abspath(name)) for name in names if isinstance(name, str | os.PathLike)}
    records, table_of = cache(lambda folder: list(_records_in(folder))), cache(read_quietly)
    evidence_of = cache(lambda record: evidence_in(table, (), own=False) if (table := table_of(record)) else ("", ""))
    compared = 0
    for number, rows in origin.input_spans().items():
        line, path = frames.rows.timelines[number], Path(os.path.abspath(origin.files[number]))
        if origin.files[number].startswith("<") or path not in own:
            continue
        if found := _colvars_state(path):
            return found
        has_atoms = is_trajectory_file(path)
        for record, claimed, end in records(path.parent):
            named_alike = has_atoms and _stem(record) == _stem(path)
            if record in own or not (named_alike or _reaches(end, line)) or (table := table_of(record)) is None:
                continue
            evidence, remedy = evidence_of(record)
            if not evidence or (not has_atoms and _other_values(table, table_of(path))):
                continue
            by_length = not (claimed and has_atoms and _stem(record) not in _stem(path))
            link = _link(table, line, named_alike) if by_length else ""
            if not link and (compared := compared + 1) <= _MOST_COMPARED:
                link = _following(table, frames, origin, rows)
            if link:
                return f"Beside {path.name} lies {record}, which {link} and {evidence}. {remedy}"
    return ""


def _colvars_state(path: Path) -> str:
    """Colvars writes no bias into its table unless asked to, but always into the run's state file."""
    state = path.with_name(f"{path.name.removesuffix('.colvars.traj').removesuffix(path.suffix)}.colvars.state")
    if found := _COLVARS_BIAS.search(header(state)):
        return f"Beside {path.name} lies {state}, which holds a bias ({found[1].decode()}). {COLVARS_REMEDY.format('')}"
    return ""


def _following(table: Table, frames: Frames, origin: Origin, rows: slice) -> str:
    """For a part cut from a run: whether a variable in the table can be told from the frames of the same times."""
    if table.time is None:
        return ""
    _, here, there = np.intersect1d(origin.time[rows].round(3), table.time.round(3), return_indices=True)
    names = [name for name in table.features if not name.startswith(("sigma_", "height"))]
    if len(here) < _FEWEST_ROWS or not names:
        return ""
    picks = np.argsort(here)[:: -(-len(here) // _ROWS)]
    features = linear_features(frames, rows.start + here[picks][None])[0]
    values = table.peek(there[picks], names[:8])
    periods = np.array(list(map(table.period, names[:8])))
    angles = values[:, periods > 0] * (2 * np.pi / periods[periods > 0])
    # Steps, not values: any two slow series look related.
    given, wanted = (
        np.diff(each, axis=0) for each in (features, np.c_[values[:, periods == 0], np.cos(angles), np.sin(angles)])
    )
    half = len(given) // 2
    moments = given[:half].T @ given[:half]
    ridge = (0.01 * np.trace(moments) / len(moments) + 1e-30) * np.eye(len(moments))
    missed = wanted[half:] - given[half:] @ np.linalg.solve(moments + ridge, given[:half].T @ wanted[:half])
    return "follows its frames" if (missed.var(axis=0) < 0.3 * wanted[half:].var(axis=0)).any() else ""


def _records_in(folder: Path) -> Iterator[tuple[Path, bool, float]]:
    """Engines' records of a bias, each with whether it is named after a trajectory, and its last time."""
    try:
        files = sorted(Path(entry.path) for entry in os.scandir(folder) if entry.is_file())
    except OSError:
        return
    trajectories = {path for path in files if is_trajectory_file(path)}
    stems = set(map(_stem, trajectories))
    for path in files:
        if path not in trajectories:
            text = header(path)
            if path.name == "weights.dat" or (_ENGINE_RECORD.search(text) and columns.HINT.search(text)):
                yield path, _stem(path) in stems, _last_time(path, text)


def _last_time(record: Path, text: bytes) -> float:
    """From a PLUMED file's last line, which spares reading it whole. Infinite for others."""
    if not text.startswith(b"#! FIELDS time"):
        return np.inf
    with record.open("rb") as file:
        file.seek(max(record.stat().st_size - HEADER_BYTES, 0))
        times = re.findall(rb"\n\s*(\d+\.?\d*(?:e\+?\d+)?)\s", file.read())
    return float(times[-1]) if times else np.inf


def _reaches(end: float, line: Timeline) -> bool:
    return bool(not line.clock.known or end > line.clock.at(line.length - 1) or _ends_at(line, np.array([end])))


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
    shared = [name for name in table.features if name in record.features]
    for name in shared if len(here) else ():
        ours, theirs = table.values[name].to_numpy()[here], record.values[name].to_numpy()[there]
        if np.median(np.abs(ours - theirs)) <= 0.05 * ours.std():
            return False
    return bool(shared and len(here))


def _stem(path: Path) -> str:
    return re.sub(r"_pull[xf]$", "", path.name.partition(".")[0])
