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
from mdmanifold.frames.source import Chunk, Frames, Space
from mdmanifold.frames.tables.matrices import check_distances, read_matrix
from mdmanifold.frames.tables.table import Table, read_table
from mdmanifold.frames.timeline import ChosenFrames, Clock, Timeline, choose_rows
from mdmanifold.options.inputs import InputOptions
from mdmanifold.record import Recipe, Source
from mdmanifold.words import abridged, counted

_ANGLE = re.compile(r"(?<![a-z])(phi|psi|chi|omega|dihedral|torsion)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class TableFrames(Frames):
    """Rows held in memory."""

    data: np.ndarray
    rows: ChosenFrames
    space: Space
    notes: tuple[str, ...]
    source: Source
    recipe: Recipe
    weight_columns: tuple[str, ...] = ()

    def read(self, rows: slice) -> Chunk:
        return Chunk(np.array(self.data[rows], dtype=np.float64, order="C"))

    def take(self, rows: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(self.data[rows], dtype=np.float64)


def open_tables(inputs: Sequence[Any], options: InputOptions, recipe: Recipe | None = None) -> Frames:
    """Open files, arrays or DataFrames. With a saved map's `recipe`, take the columns that it took."""
    for option in ("top", "select", "fit", "reference", "index", "features"):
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
    timelines = [
        Timeline(_name(source), len(table.values), Clock.of(table.time))
        for source, table in zip(inputs, tables, strict=True)
    ]

    def same_frame(index: int, frame: int) -> bool:
        row = tables[index].numbers(picked[index], np.array([frame]))
        return np.allclose(row, tables[index + 1].numbers(picked[index + 1], np.array([0])), rtol=1e-5)

    rows = choose_rows(timelines, options, same_frame)
    parts = [tables[index].numbers(picked[index], frames) for index, _, frames in rows.locate(slice(None))]
    data = parts[0] if len(parts) == 1 else np.concatenate(parts)
    periods = recipe.periods if recipe else _periods(tables, picked, options.period)
    _check_angles(tables[0].name, data, names, periods, declared=options.period is not None)
    if options.columns is None and recipe is None:
        _warn_of_classes(tables[0].name, data, names)
    return TableFrames(
        data,
        rows,
        Space("euclidean", (len(names),), tuple(names), periods if periods.any() else None),
        (*_notes(tables, picked[0], periods, chosen=options.columns is not None), *rows.notes),
        source=Source(checksum=zlib.crc32(data.data)),
        recipe=TableRecipe(names, periods),
        weight_columns=tuple(name for name in _weight_columns(tables[0]) if name not in picked[0]),
    )


def _weight_columns(table: Table) -> list[str]:
    named = [name for name, role in table.left_out.items() if role == "bias or weight"]
    return [name for name in named if re.search("bias|weight", name.lower()) and table.values[name].std() > 0]


def _name(source: Any) -> str:
    if isinstance(source, Table):
        return source.name if source.name.startswith("<") else _name(source.name)
    return str(Path(source).absolute()) if isinstance(source, str | os.PathLike) else f"<{type(source).__name__}>"


def _same_columns(table: Table, names: list[str], columns: str | None) -> list[str]:
    """A table's counterparts of `names`: by name where both sides have names, and only otherwise by position."""

    def unnamed(titles: list[str]) -> bool:
        return all(re.fullmatch(r"column \d+", title) for title in titles)

    picked = table.pick(columns)
    if set(picked) == set(names):
        return names
    if len(picked) == len(names) and (columns is not None or unnamed(picked) or unnamed(names)):
        if not (unnamed(picked) or unnamed(names)):
            warn(f"{table.name}: {abridged(picked, 4)} are taken as further values of {abridged(names, 4)}.")
        return picked
    if columns is None and not unnamed(names) and set(names) <= set(table.values.columns):
        return table.pick(names)
    raise InputError(
        f"The map uses {counted(len(names), 'column')} ({abridged(names, 12)}), and {table.name} does not match. "
        f"{table.listing()} Name the counterparts, in that order, with --columns."
    )


def _periods(tables: list[Table], picked: list[list[str]], period: float | None) -> np.ndarray:
    if period is not None:
        if not 0 <= period < np.inf:
            raise InputError(f"--period is {period:g}. Give 360 for degrees, 6.283185 for radians, or 0 for none.")
        return np.full(len(picked[0]), float(period))
    declared = np.array(
        [
            [np.ptp(table.domains.get(name, (0.0, 0.0))) for name in names]
            for table, names in zip(tables, picked, strict=True)
        ]
    )
    periods = declared.max(axis=0)
    for index, column in np.argwhere((declared > 0) & ~np.isclose(declared, periods)):
        raise InputError(
            f"{tables[index].name} gives {picked[index][column]!r} a period of {declared[index, column]:g}, and "
            f"another input gives it {periods[column]:g}. Convert them to the same unit."
        )
    return periods


def _check_angles(file: str, data: np.ndarray, names: list[str], periods: np.ndarray, declared: bool) -> None:
    spans = np.ptp(data, axis=0)
    for column in np.flatnonzero((periods > 0) & (spans > 4 * periods))[:1]:
        warn(
            f"{file}: {names[column]!r} spans {spans[column]:.4g}, far more than its period of {periods[column]:.4g}. "
            "Check that it is an angle, and in the unit of --period."
        )
    if declared:
        return
    for period in (2 * np.pi, 360):
        circling = np.flatnonzero((periods == 0) & (spans > 0.9 * period) & (spans < 1.001 * period))
        if angles := [names[column] for column in circling if _ANGLE.search(names[column])]:
            warn(
                f"{file} does not say that {abridged(angles, 4)} are periodic, so they were taken as plain numbers. "
                f"If they are angles, add --period {period:.7g}."
            )


def _warn_of_classes(file: str, data: np.ndarray, names: list[str]) -> None:
    """Many data sets end with a column of classes, which cannot be told from a count."""
    last = data[:, -1]
    if len(data) >= 50 and not (last % 1).any() and (data[:50, :-1] % 1).any() and 1 < len(np.unique(last)) <= 10:
        warn(
            f"{file}: {names[-1]!r} holds only a few whole numbers, and was used as a feature. If it labels classes, "
            "leave it out with --columns, which also takes ranges such as 1-7."
        )


def _notes(tables: list[Table], names: list[str], periods: np.ndarray, chosen: bool) -> list[str]:
    notes = [f"Took {counted(len(names), 'column')}: {abridged(names, 12)}."]
    left_out = [f"{name} ({role})" for name, role in tables[0].left_out.items() if name not in names]
    if left_out and not chosen:
        notes.append(f"Left out: {abridged(left_out, 8)}.")
    for period in np.unique(periods[periods > 0]):
        periodic = [name for name, its_period in zip(names, periods, strict=True) if its_period == period]
        notes.append(f"Periodic with period {period:.6g}: {abridged(periodic, 6)}.")
    if superseded := sum(table.length - len(table.values) for table in tables):
        notes.append(f"Dropped {counted(superseded, 'row')} that a restart wrote again.")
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
