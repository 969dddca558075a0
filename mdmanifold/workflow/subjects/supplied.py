"""The user's own observables: tables matched to the rows by time, and arrays."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.inputs import as_list
from mdmanifold.frames.tables.columns import period_shown
from mdmanifold.frames.tables.table import Table, read_table
from mdmanifold.record import Origin
from mdmanifold.weights.tables.companions import paired
from mdmanifold.words import counted
from mdmanifold.workflow.subjects.features import Feature


def supplied_features(given: Any, origin: Origin) -> tuple[list[Feature], list[str]]:
    """With a value for every row; and notes. Like tables come once for each input, or once for all."""
    features, notes, groups = list[Feature](), list[str](), dict[tuple[str, ...], list[Table]]()
    for name, source in _entries(given):
        if name and np.ndim(source) == 1 and len(source) == len(origin.frame):
            features.append(_of_rows(name, source))
            continue
        table = read_table(
            np.asarray(source)[:, None] if np.ndim(source) == 1 and not hasattr(source, "iloc") else source
        )
        groups.setdefault((name,) if name else ("", table.subject(), *table.pick(None)), []).append(table)
    for (name, *_), tables in groups.items():
        found, beyond = _of_tables(name, tables, origin)
        features += found
        if beyond:
            notes.append(f"{tables[0].name} ends one frame early, so {counted(beyond, 'frame')} got the row before.")
    names = [feature.name for feature in features]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"Two of the observables given are called {twice!r}. Name them, as in --observables NAME=FILE."
        )
    return features, notes


def supplied_paths(given: Any) -> list[Any]:
    return [source for _, source in _entries(given) if isinstance(source, str | os.PathLike)]


def _entries(given: Any) -> Iterator[tuple[str, Any]]:
    """Each table or array, with the name that the user gave it or nothing."""
    if isinstance(given, Mapping):
        for name, sources in given.items():
            several = (
                isinstance(sources, list | tuple) and sources and not isinstance(sources[0], int | float | np.number)
            )
            yield from ((str(name), source) for source in (sources if several else [sources]))
        return
    for source in as_list(given):
        if isinstance(source, str) and "=" in source and not os.path.exists(source):
            name, _, path = source.partition("=")
            yield name.strip(), path
        else:
            yield "", source


def _of_rows(name: str, given: Any) -> Feature:
    values = np.asarray(given)
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise InputError(f"The observable {name!r} must hold a finite number for every frame.")
    return Feature(name, values.astype(float), period=period_shown(values, name, 0))


def _of_tables(name: str, tables: Sequence[Table], origin: Origin) -> tuple[list[Feature], int]:
    """And how many final frames lie one step beyond their table, as after a run was killed."""
    first, columns = tables[0], [table.pick(None) for table in tables]
    if len(tables) not in (1, len(origin.files)) or len(set(map(len, columns))) > 1:
        raise InputError(
            f"{counted(len(tables), 'table')} hold the same observables as {first.name}, for "
            f"{counted(len(origin.files), 'input')}. Give one for each input, in the same order, all with the same "
            "columns. If they are different quantities, name them, as in --observables NAME=FILE."
        )
    values, missing = np.empty((len(origin.frame), len(columns[0]))), np.ones(len(origin.frame), bool)
    for index, rows, positions in paired(tables, origin):
        values[rows], missing[rows] = tables[index].numbers(columns[index], positions), False
    values[missing] = values[np.flatnonzero(missing) - 1]
    features = []
    for column, own in zip(columns[0], values.T, strict=True):
        title = column if not name else name if len(columns[0]) == 1 else f"{name} {column}"
        period = first.period(column) or period_shown(own, title, first.turns.get(column, 0))
        features.append(Feature(title, own, period=float(period)))
    return features, int(missing.sum())
