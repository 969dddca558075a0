"""From the loader's frames to rows that a method can pass over: read on demand, or read once and kept."""

import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import prod
from typing import Any, TypeVar

import numpy as np

from mdmanifold.distances.rows import ArrayRows, Piece, Rows
from mdmanifold.errors import InputError, require_memory
from mdmanifold.frames.source import Frames
from mdmanifold.parallel import cluster_map, ordered_map

R = TypeVar("R")

_MOST_IN_MEMORY = 250e6  # bytes
_SPOOLING = 2e-9  # seconds a byte, to write it to a temporary file and read it back
_BYTES_PER_ROW = 144
"""At the peak of a job, beyond 16 for each component."""


class ReadRows(Rows):
    """Every pass reads the inputs again, here or on a cluster. A whole pass also counts the repairs."""

    def __init__(self, frames: Frames, client: Any = None, components: int = 2) -> None:
        remedy = "Make the map from every n-th frame with a stride, then project the inputs on it a few at a time."
        require_memory(len(frames) * (_BYTES_PER_ROW + 16 * components), f"A map of {len(frames):,} frames", remedy)
        self.frames, self.client, self.shape = frames, client, (len(frames), *frames.space.shape)
        self.origin = frames.origin()
        self.runs, self._repaired = self.origin.run_spans(), 0

    def __getitem__(self, piece: Piece) -> np.ndarray:
        return _read(self.frames, _unchanged, (piece,))[0]

    def map(
        self, function: Callable[..., R], pieces: Sequence[Piece], *extras: Sequence[Any], label: str | None = None
    ) -> Iterable[R]:
        whole = all(isinstance(piece, slice) for piece in pieces) and pieces == self.pieces()
        run = ordered_map if self.client is None else partial(cluster_map, self.client)
        results = run(partial(_read, self.frames, function), list(zip(pieces, *extras, strict=True)), label)
        repaired = 0
        for piece, (result, count) in zip(pieces, results, strict=True):
            repaired += count
            if whole and piece is pieces[-1]:
                self._repaired = repaired
            yield result

    def notes(self) -> tuple[str, ...]:
        repair = f"{self._repaired:,} of {len(self):,} frames were broken across the periodic box, and were made whole."
        return (*self.frames.notes, repair) if self._repaired else self.frames.notes

    def in_memory(self) -> ArrayRows:
        if self.frames.space.metric == "precomputed":  # it is in memory already
            return ArrayRows(self[:], self.runs)
        first = self[:1]
        table = f"A table of {len(self):,} by {prod(self.shape[1:]):,}"
        require_memory(first.nbytes * len(self), table, "Take fewer frames.")
        data = np.empty(self.shape, first.dtype)
        for piece, part in zip(self.pieces(), self.map(_unchanged, self.pieces(), label="Reading"), strict=True):
            data[piece] = part
        return ArrayRows(data, self.runs)

    def kept(self, methods: int = 1) -> Rows:
        """The same rows for the passes of so many methods, decoded only once where that is possible and saves time."""
        n_bytes = self[:1].nbytes * len(self)
        if self.client is not None:
            return self
        if n_bytes <= _MOST_IN_MEMORY or self.frames.space.metric == "precomputed":
            return self.in_memory()
        has_room = n_bytes < shutil.disk_usage(tempfile.gettempdir()).free / 2
        return _SpooledRows(self) if has_room and self._seconds_per_byte() * methods > _SPOOLING else self

    def _seconds_per_byte(self) -> float:
        """Of reading, at best. A solute alone is decoded faster than it is written; one in water is not."""
        rates = []
        for piece in self.pieces()[:3]:
            start = time.perf_counter()
            n_bytes = self[piece].nbytes
            rates.append((time.perf_counter() - start) / n_bytes)
        return min(rates)


def _unchanged(data: np.ndarray) -> np.ndarray:
    return data


def _read(frames: Frames, function: Callable[..., R], task: tuple[Any, ...]) -> tuple[R, int]:
    piece, *extras = task
    if not isinstance(piece, slice):
        return function(frames.take(piece), *extras), 0
    chunk = frames.read(slice(*piece.indices(len(frames))[:2]))
    return function(chunk.data, *extras), chunk.repaired


class _SpooledRows(Rows):
    """Rows in a temporary file without a name, which not even a killed process leaves behind."""

    def __init__(self, source: ReadRows) -> None:
        self.shape, self.runs, self._first = source.shape, source.runs, source[:1]
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)
        try:
            for data in source.map(_unchanged, source.pieces(), label="Reading"):
                self._file.write(data.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Could not keep the frames in {tempfile.gettempdir()}: {error}. Free some space there, or name "
                "another folder in TMPDIR."
            ) from error

    def __getitem__(self, piece: Piece) -> np.ndarray:
        index = np.arange(*piece.indices(len(self))) if isinstance(piece, slice) else piece
        out = np.empty((len(index), *self.shape[1:]), self._first.dtype)
        starts = np.flatnonzero(np.diff(index, prepend=-2) != 1).tolist()
        with self._lock:
            for start, stop in zip(starts, [*starts[1:], len(index)], strict=False):
                self._file.seek(int(index[start]) * self._first.nbytes)
                self._file.readinto(out[start:stop].data)
        return out
