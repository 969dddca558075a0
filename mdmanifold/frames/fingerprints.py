"""Marks by which an input is known again: after a copy or a move, and after a simulation has added to it."""

import os
import zlib

from mdmanifold.frames.readers.reader import Reader
from mdmanifold.sampling import evenly_spaced

_JOB_BYTES, _LEAST_BYTES = 1 << 27, 1 << 18  # that are checked: of all inputs together, and of each
_BLOCKS = 64
_HEADER = 32  # bytes in which DCD and NetCDF count their frames


def fingerprint(reader: Reader, n_inputs: int, size: int | None = None) -> tuple[int, int]:
    """A size, and a checksum of the input or of samples from a large one. Given an earlier size, of that much."""
    budget, checksum = max(_JOB_BYTES // n_inputs, _LEAST_BYTES), 0
    if reader.name.startswith("<"):
        size, atoms = min(size or reader.n_frames, reader.n_frames), evenly_spaced(reader.n_atoms, 64)
        return size, zlib.crc32(reader.read(evenly_spaced(size, 256), atoms)[0].tobytes())
    size = size or os.path.getsize(reader.name)
    step = size // _BLOCKS + 1
    with open(reader.name, "rb", buffering=0) as file:
        for start in range(_HEADER, size, step):
            file.seek(start)
            checksum = zlib.crc32(file.read(min(step, size - start, budget // _BLOCKS)), checksum)
    return size, checksum
