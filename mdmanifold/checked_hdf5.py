"""Plain HDF5 files in which damage is noticed, and never hangs the reader.

Three kinds of bytes need a checksum each. Headers have one in the layout of HDF5 1.10. Arrays get zlib's. Texts lie
in the "global heap", for which HDF5 has none, so theirs are kept in an attribute.
"""

import io
import json
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mdmanifold.errors import InputError

_TEXT_CHECKSUMS = "text_checksums"
_CHUNK_BYTES = 1 << 20
_HEAP_SIGNATURE, _HEAP_HEADER = b"GCOL\x01", 16


@contextmanager
def creating(path: Path) -> Iterator[h5py.File]:
    """A new file. Add its arrays with `store`."""
    # A Python file makes a full disk an ordinary OSError, and needs no lock. Without a cache of chunks, that error
    # comes at once, and not when a dataset is closed, where h5py would drop it.
    with path.open("w+b") as stream, h5py.File(stream, "w", libver=("v110", "v110"), rdcc_nbytes=0) as file:
        yield file
        file.attrs[_TEXT_CHECKSUMS] = np.bytes_(json.dumps(_text_checksums(file)))  # of fixed length: in no heap


def store(group: h5py.Group, name: str, values: np.ndarray) -> h5py.Dataset:
    if values.ndim == 0 or values.size == 0:  # these cannot be chunked, but fit in the header
        layout = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        layout.set_layout(h5py.h5d.COMPACT)
        return group.create_dataset(name, data=values, dcpl=layout)
    rows = math.ceil(len(values) / math.ceil(values.nbytes / _CHUNK_BYTES))
    # Level 0 compresses nothing, and is fast. HDF5's own Fletcher checksum would pass a chunk that is all zeros.
    return group.create_dataset(name, data=values, chunks=(rows, *values.shape[1:]), compression=0)


@contextmanager
def opening(path: str | os.PathLike[str]) -> Iterator[h5py.File]:
    """For reading, whoever else has the file open. Whatever goes wrong with it is an `OSError`."""
    try:
        with _GuardedFile(io.FileIO(path)) as stream, h5py.File(stream, "r") as file:
            yield file
    except (InputError, OSError):
        raise
    except Exception as error:  # h5py reports damage as nearly any built-in kind
        raise OSError(str(error)) from error


def check_texts(file: h5py.File) -> None:
    """Texts that were added since the file was written pass, as do files without checksums."""
    written = json.loads(file.attrs[_TEXT_CHECKSUMS]) if _TEXT_CHECKSUMS in file.attrs else {}
    for name, checksum in _text_checksums(file).items() if written else ():
        if written.get(name, checksum) != checksum:
            raise OSError(
                f"the text in {name} is not what was written; if you edited it, delete the attribute {_TEXT_CHECKSUMS}"
            )


def _text_checksums(file: h5py.File) -> dict[str, int]:
    texts: dict[str, Any] = {}

    def collect(path: str, item: h5py.Group | h5py.Dataset) -> None:
        for name in item.attrs:
            if not name.startswith("DIMENSION_") and item.attrs.get_id(name).dtype == object:
                texts[f"/{path}@{name}"] = item.attrs[name]
        if isinstance(item, h5py.Dataset) and item.dtype == object:
            texts[f"/{path}"] = item[()]

    collect("", file)
    file.visititems(collect)
    return {name: zlib.crc32(ascii(np.asarray(text, object).tolist()).encode()) for name, text in texts.items()}


class _GuardedFile(io.BufferedReader):
    """Looks over each global heap as HDF5 reads it. On an entry of size 0, HDF5 would loop for ever."""

    def readinto(self, buffer: Any) -> int:
        start, view = self.tell(), memoryview(buffer).cast("B")
        count = super().readinto(view)
        if view[: len(_HEAP_SIGNATURE)] == _HEAP_SIGNATURE:
            self._check_heap(start)
        return count

    def _check_heap(self, start: int) -> None:
        """The heap's header ends with its size. Each entry's header has its index, and likewise its size."""
        end, entry = start + self._header(start)[1], start + _HEAP_HEADER
        while entry + _HEAP_HEADER <= end:
            index, size = self._header(entry)
            length = _HEAP_HEADER + -(-size // 8) * 8 if index else size  # index 0 is free space, header included
            if not 0 < length <= end - entry:
                raise OSError(f"its texts are broken at byte {entry:,}")
            entry += length

    def _header(self, position: int) -> tuple[int, int]:
        self.seek(position)
        header = self.read(_HEAP_HEADER)
        return int.from_bytes(header[:2], "little"), int.from_bytes(header[8:], "little")
