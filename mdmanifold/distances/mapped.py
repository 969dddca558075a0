"""Rows that are computed from other rows, wherever those are kept."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from mdmanifold.distances.rows import Piece, R, Rows


class MappedRows(Rows):
    """`function` takes a chunk of `rows`, and treats each by itself. It must pickle, to run on a cluster."""

    def __init__(self, rows: Rows, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self._rows, self._function = rows, function
        self.shape, self.runs = (len(rows), *self[:1].shape[1:]), rows.runs

    def __getitem__(self, piece: Piece) -> np.ndarray:
        return self._function(self._rows[piece])

    @property
    def piece_size(self) -> int:
        return self._rows.piece_size

    def map(
        self, function: Callable[..., R], pieces: Sequence[Piece], *extras: Sequence[Any], label: str | None = None
    ) -> Iterable[R]:
        return self._rows.map(partial(_composed, function, self._function), pieces, *extras, label=label)


def gather(rows: Rows, index: np.ndarray | None = None) -> np.ndarray:
    """All rows, or the rows `index`, computed on all cores."""
    out, start = np.empty((len(rows if index is None else index), *rows.shape[1:]), rows[:1].dtype), 0
    for part in rows.map(np.asarray, rows.pieces(index)):
        out[start : start + len(part)] = part
        start += len(part)
    return out


def _composed(outer: Callable[..., R], inner: Callable[[np.ndarray], np.ndarray], data: np.ndarray, *extras: Any) -> R:
    return outer(inner(data), *extras)
