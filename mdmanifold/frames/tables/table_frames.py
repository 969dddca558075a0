"""Tables of features, and precomputed distance matrices, as the rows of a job."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.recipes import MatrixRecipe, TableRecipe
from mdmanifold.frames.runs.clock import Clock
from mdmanifold.frames.runs.repeats import repeated_rows
from mdmanifold.frames.runs.timeline import ChosenFrames, Likeness, Timeline, choose_rows
from mdmanifold.frames.source import Chunk, Frames, Space
from mdmanifold.frames.tables.columns import may_be_classes, period_shown
from mdmanifold.frames.tables.matrices import check_distances, read_matrix
from mdmanifold.frames.tables.table import Table, distinct_subjects, read_table
from mdmanifold.options.inputs import InputOptions
from mdmanifold.record import Origin, Recipe, Source
from mdmanifold.words import abridged, counted


@dataclass(frozen=True)
class TableFrames(Frames):
    """Rows held in memory."""

    data: np.ndarray
    rows: ChosenFrames
    space: Space
    notes: tuple[str, ...]
    source: Source
    recipe: Recipe

    def read(self, rows: slice) -> Chunk:
        return Chunk(np.array(self.data[rows], dtype=np.float64, order="C"))

    def take(self, rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.data[rows], dtype=np.float64)


def open_tables(
    inputs: Sequence[Any],
    options: InputOptions,
    recipe: Recipe | None = None,
    separate: bool = False,
    origin: Origin | None = None,
) -> Frames:
    """Open files, arrays or DataFrames. With a saved map's `recipe`, take its columns; with its `origin`, its rows.

    `separate` inputs, such as umbrella windows, are never parts or copies of one another.
    """
    for option in ("top", "select", "ligand", "fit", "reference", "index", "features"):
        if getattr(options, option) not in (None, [], "xyz"):
            raise InputError(
                f"--{option} is for trajectories, and {_name(inputs[0])} is a table. Choose features with --columns."
            )
    if isinstance(recipe, MatrixRecipe) or (options.precomputed and recipe is None):
        return _open_matrix(inputs, options, recipe)
    if not isinstance(recipe, TableRecipe | None):
        raise InputError(f"This map was made from trajectories, and {_name(inputs[0])} is a table. Give a trajectory.")
    if options.precomputed:
        raise InputError(f"This map was made from features, so it cannot place the distances in {_name(inputs[0])}.")

    tables = [read_table(source) for source in inputs]
    names = list(recipe.columns) if recipe else tables[0].pick(options.columns)
    picked = [_same_columns(table, names, options.columns) for table in tables]
    if origin is None:
        if recipe is None and options.label is None and not separate:
            _refuse_other_quantities(tables, picked)
        rows = _choose_rows(inputs, tables, options, separate)
    else:
        rows = ChosenFrames.recorded(origin, [Timeline(table.name, len(table.values), Clock()) for table in tables])
    parts = [tables[index].numbers(picked[index], frames) for index, _, frames in rows.locate(slice(None))]
    data = parts[0] if len(parts) == 1 else np.concatenate(parts)
    periods = recipe.periods if recipe else _periods(tables, picked, data, options.period)
    if options.columns is None and recipe is None and may_be_classes(data):
        warn(
            f"{tables[0].name}: {names[-1]!r} holds only a few whole numbers, and was used as a feature. If it labels "
            "classes, leave it out with --columns, which also takes ranges such as 1-7."
        )
    return TableFrames(
        data,
        rows,
        Space("euclidean", (len(names),), tuple(names), periods if periods.any() else None),
        (*_notes(tables, picked[0], periods, chosen=options.columns is not None), *rows.notes),
        source=Source(checksum=zlib.crc32(data.data)),
        recipe=TableRecipe(names, periods),
    )


def _choose_rows(inputs: Sequence[Any], tables: list[Table], options: InputOptions, separate: bool) -> ChosenFrames:
    """By all the measurements that the tables share, so that the rows are the same whichever columns are taken."""
    shared = set.intersection(*(set(table.measured) for table in tables))
    names = [name for name in tables[0].measured if name in shared]
    likeness = Likeness(lambda index, frames: tables[index].peek(frames, names), _same_rows) if names else None
    timelines = [_timeline(_name(source), table) for source, table in zip(inputs, tables, strict=True)]
    return choose_rows(timelines, options, likeness, separate)


def _timeline(name: str, table: Table) -> Timeline:
    names = table.features or table.measured
    columns = (table.values[each].to_numpy(float, na_value=np.nan) for each in names[:: len(names) // 8 + 1])
    copied = repeated_rows(table.runs, columns, table.peek)
    return Timeline(name, len(table.values), table.clock, runs=table.runs, in_steps=table.time is None, copied=copied)


def _same_rows(values: np.ndarray, others: np.ndarray, neighbours: np.ndarray) -> bool:
    """In every column that moves, to within the digits that one of the files may lack."""
    apart, usual = np.abs(values - others).max(axis=0), np.median(np.abs(values - neighbours), axis=0)
    return bool((usual > 0).any() and (apart <= 0.02 * usual + 1e-6 * np.abs(values).max(axis=0) * (usual == 0)).all())


def _name(source: Any) -> str:
    if isinstance(source, Table):
        return source.name if source.name.startswith("<") else _name(source.name)
    return str(Path(source).absolute()) if isinstance(source, str | os.PathLike) else f"<{type(source).__name__}>"


def _unnamed(titles: list[str]) -> bool:
    return all(re.fullmatch(r"column \d+", title) for title in titles)


def _same_columns(table: Table, names: list[str], columns: str | None) -> list[str]:
    """A table's counterparts of `names`: by name where both sides have names, and only otherwise by position."""
    picked = table.pick(columns)
    if set(picked) == set(names):
        return names
    if len(picked) == len(names) and (columns is not None or _unnamed(picked) or _unnamed(names)):
        return picked
    if (
        columns is None
        and set(names) <= set(table.values.columns)
        and (set(picked) < set(names) or not _unnamed(names))
    ):
        return table.pick(names)
    raise InputError(
        f"The map uses {counted(len(names), 'column')} ({abridged(names, 12)}), and {table.name} does not match. "
        f"{table.listing()} Name the counterparts, in that order, with --columns."
    )


def _refuse_other_quantities(tables: list[Table], picked: list[list[str]]) -> None:
    subjects = distinct_subjects(tables) or ["" if _unnamed(names) else abridged(names, 4) for names in picked]
    named = [(table.name, subject) for table, subject in zip(tables, subjects, strict=True) if subject]
    for name, subject in named:
        if subject != named[0][1]:
            raise InputError(
                f"{named[0][0]} holds {named[0][1]} and {name} holds {subject}, so they cannot be pooled as replicas. "
                "To use both, make them the columns of one table; `fes` and `basins` do so if --columns is left out or "
                "gives names. If they are the same quantity, give each input a --label: the same one pools them."
            )


def _periods(tables: list[Table], picked: list[list[str]], data: np.ndarray, period: float | None) -> np.ndarray:
    """As --period gives them, or else a file's header, or else the columns' units and values."""
    if period is not None:
        if not 0 <= period < np.inf:
            raise InputError(f"--period is {period:g}. Give 360 for degrees, 6.283185 for radians, or 0 for none.")
        for name, values in zip(picked[0], data.T, strict=True) if period else ():
            if np.ptp(values) > 4 * period or 0 < period_shown(values, name, 0) < period / 4:
                raise InputError(
                    f"{tables[0].name}: {name!r} goes from {values.min():.4g} to {values.max():.4g}, which does not "
                    f"fit --period {period:.7g}. It applies to every column: give 360 for degrees or 6.283185 for "
                    "radians, or leave it out, and each angle gets its own."
                )
        return np.full(len(picked[0]), float(period))
    declared = np.array([list(map(table.period, names)) for table, names in zip(tables, picked, strict=True)])
    periods = declared.max(axis=0)
    for index, column in np.argwhere((declared > 0) & ~np.isclose(declared, periods)):
        raise InputError(
            f"{tables[index].name} gives {picked[index][column]!r} a period of {declared[index, column]:g}, and "
            f"another input gives it {periods[column]:g}. Convert them to the same unit."
        )
    spans = np.ptp(data, axis=0)
    circling = np.isclose(spans[:, None], [2 * np.pi, 360], rtol=0.1).any(axis=1)
    for column in np.flatnonzero((periods == 0) & (circling | np.isin(picked[0], list(tables[0].turns)))):
        name = picked[0][column]
        if tables[0].settings.get(f"periodic_{name}") != "false":
            periods[column] = period_shown(data[:, column], name, tables[0].turns.get(name, 0))
    return periods


def _notes(tables: list[Table], names: list[str], periods: np.ndarray, chosen: bool) -> list[str]:
    notes = [f"Took {counted(len(names), 'column')}: {abridged(names, 12)}."]
    left_out = [f"{name} ({role})" for name, role in tables[0].left_out.items() if name not in names]
    if left_out and not chosen:
        notes.append(f"Left out: {abridged(left_out, 8)}.")
    for period in np.unique(periods[periods > 0]):
        periodic = [name for name, its_period in zip(names, periods, strict=True) if its_period == period]
        notes.append(f"Periodic with period {period:.6g}: {abridged(periodic, 6)}.")
    return notes


def _open_matrix(inputs: Sequence[Any], options: InputOptions, recipe: MatrixRecipe | None) -> Frames:
    """A row holds its distances to the frames of the map: these same frames, unless there is a recipe."""
    name = _name(inputs[0])
    if len(inputs) > 1 or options.columns is not None or options.period is not None:
        raise InputError("--precomputed takes one matrix, whole. Give a single input, without --columns or --period.")
    matrix, unit = read_matrix(inputs[0], None if recipe is None else (recipe.width, len(recipe.taken)))
    check_distances(matrix, name, square=recipe is None)
    rows = choose_rows([Timeline(name, len(matrix), Clock())], options)
    frames = np.asarray(rows.frames[0])
    recipe = recipe or MatrixRecipe(len(matrix), frames)
    columns = recipe.taken if matrix.shape[1] == recipe.width else np.arange(matrix.shape[1])
    if (len(frames), len(columns)) != matrix.shape:
        matrix = matrix[np.ix_(frames, columns)]
    return TableFrames(
        matrix,
        rows,
        Space("precomputed", (len(columns),), unit=unit),
        (f"Took a matrix of distances from {counted(len(frames), 'frame')} to {len(columns):,}.",),
        source=Source(checksum=zlib.crc32(matrix[0].tobytes())),
        recipe=recipe,
    )
