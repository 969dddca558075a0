"""Precomputed distance matrices: as text with or without frame labels, as .npy, or from `mdmanifold matrix`."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, require_memory
from mdmanifold.frames.tables.table import read_table
from mdmanifold.parallel import spans

_ROUNDING = 1e-2  # of the largest distance: single-precision RMSD leaves about this much between a frame and itself


def read_matrix(source: Any, widths: tuple[int, ...] | None) -> tuple[np.ndarray, str]:
    """The matrix and its unit. It must be square, or have one of `widths` columns."""
    suffix = Path(source).suffix.lower() if isinstance(source, str | os.PathLike) else None
    unit = ""
    if suffix in (".h5", ".hdf5"):
        name, (matrix, unit) = os.fspath(source), _read_hdf5(source)
    else:
        table = read_table(source)
        name, columns = (
            table.name,
            [column for column in table.values if table.left_out.get(column) not in ("text", "empty")],
        )
        allowed = widths or (len(table.values),)
        if len(columns) - 1 in allowed and (len(columns) not in allowed or columns[0] in table.left_out):
            first = table.numbers(columns[:1])[:, 0]
            columns = columns[1:] if (np.diff(first) > 0).all() else columns  # frame numbers or times
        # An array is used where it lies, since a copy in double precision would triple the memory.
        in_place = suffix == ".npy" or isinstance(source, np.ndarray)
        matrix = table.values[columns].to_numpy() if in_place else table.numbers(columns)
    if matrix.shape[1] not in (widths or (len(matrix),)):
        needed = f"a column for each of the map's {widths[0]:,} frames" if widths else "as many columns as rows"
        raise InputError(
            f"{name} has {len(matrix):,} rows and {matrix.shape[1]:,} columns, but a matrix of distances needs "
            f"{needed}. For a table of features, leave out --precomputed."
        )
    return matrix, unit


def check_distances(matrix: np.ndarray, name: str, square: bool) -> None:
    blocks = spans(len(matrix), max(1, 4_000_000 // matrix.shape[1]))
    for rows in blocks:
        valid = np.isfinite(matrix[rows])
        if not valid.all():
            row, column = np.argwhere(~valid)[0] + (rows.start, 0)
            raise InputError(f"{name} has {matrix[row, column]} in row {row + 1}, column {column + 1}. Correct it.")
    if matrix.min() < 0:
        raise InputError(f"{name} holds negative numbers, down to {matrix.min():g}, so they are not distances.")
    if not square:
        return
    tolerance = _ROUNDING * float(matrix.max())
    if matrix.diagonal().max() > tolerance:
        raise InputError(
            f"The diagonal of {name} reaches {matrix.diagonal().max():g}, but a frame's distance to itself is 0. "
            "Convert similarities to distances; for a table of features, leave out --precomputed."
        )
    for rows in blocks:
        gaps = np.abs(np.subtract(matrix[rows, rows.start :], matrix[rows.start :, rows].T, dtype=np.float64))
        if gaps.max() > tolerance:
            row, column = np.add(np.unravel_index(gaps.argmax(), gaps.shape), rows.start)
            raise InputError(
                f"{name} is not symmetric: row {row + 1}, column {column + 1} has {matrix[row, column]:g}, and its "
                f"mirror image {matrix[column, row]:g}. Give the whole matrix, with both triangles."
            )


def _read_hdf5(path: str | os.PathLike[str]) -> tuple[np.ndarray, str]:
    from mdmanifold.checked_hdf5 import check_texts, opening

    try:
        with opening(path) as file:
            check_texts(file)
            dataset = file["matrix"]
            require_memory(
                dataset.nbytes, f"The matrix in {path}", "Give the trajectory itself, which needs no matrix."
            )
            return dataset[()].reshape(len(dataset), -1), str(dataset.attrs.get("unit", ""))
    except OSError as error:
        raise InputError(
            f"{path} holds no /matrix, or is damaged ({error}). Write one with mdmanifold matrix."
        ) from error
