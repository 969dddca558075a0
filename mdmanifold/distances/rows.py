"""Rows of data that a method passes over a piece at a time, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any, TypeVar

import numpy as np

from mdmanifold.parallel import ordered_map, spans

R = TypeVar("R")
Piece = slice | np.ndarray

_NUMBERS_PER_PIECE = 500_000


class Rows(ABC):
    shape: tuple[int, ...]
    """(rows, ...)"""
    runs: Sequence[slice]
    """The rows of each run, within which one row follows another in time."""

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def __getitem__(self, piece: Piece) -> np.ndarray: ...

    @property
    def piece_size(self) -> int:
        return int(np.clip(_NUMBERS_PER_PIECE // prod(self.shape[1:]), 96, 2400))

    def pieces(self, index: np.ndarray | None = None) -> Sequence[Piece]:
        """A split of all rows, or of the rows `index`."""
        if index is None:
            return spans(len(self), self.piece_size)
        return [index[span] for span in spans(len(index), self.piece_size)]

    def later(self, index: np.ndarray, lag: int) -> np.ndarray:
        """The rows `lag` after the given ones, or -1 where that leaves their run."""
        stops = np.array([run.stop for run in self.runs])
        same_run = np.searchsorted(stops, index, "right") == np.searchsorted(stops, index + lag, "right")
        return np.where(same_run & (index + lag >= 0), index + lag, -1)

    def map(
        self, function: Callable[..., R], pieces: Sequence[Piece], *extras: Sequence[Any], label: str | None = None
    ) -> Iterable[R]:
        """Yield `function(data, *extras)` for each piece in order. `function` must pickle, to run on a cluster."""
        tasks = list(zip(pieces, *extras, strict=True))
        return ordered_map(lambda task: function(self[task[0]], *task[1:]), tasks, label)


class ArrayRows(Rows):
    def __init__(self, data: np.ndarray, runs: Sequence[slice] | None = None) -> None:
        self.data, self.shape, self.runs = data, data.shape, runs or [slice(0, len(data))]

    def __getitem__(self, piece: Piece) -> np.ndarray:
        return self.data[piece]
