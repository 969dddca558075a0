"""GROMACS XTC frames, from the bytes of a file.

A frame is a big-endian header (magic number, atoms, step, time, box, atoms again) and then either up to nine atoms as
floats, or a bit stream of integer coordinates. In the stream, an atom given within the frame's bounding box may be
followed by a run of atoms given as small steps. Three integers are packed as one number in mixed radix.

Every read is checked against the end of the data, so a damaged file gives a status and never a crash.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mdmanifold.kernels.jit import inlined, strict_kernel

MAGIC = 1995
_MAGIC_LARGE = 2023  # the same, with a 64-bit byte count
_HEADER = 56
_FIRST_STEP_BITS = 9
# The radix of a step that is packed in n bits, about 2^(n/3). The irregular entries are part of the format.
# fmt: off
_STEP_RADIX = np.array([
    0, 0, 0, 0, 0, 0, 0, 0, 0, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 101, 128, 161, 203, 256, 322, 406, 512, 645,
    812, 1024, 1290, 1625, 2048, 2580, 3250, 4096, 5060, 6501, 8192, 10321, 13003, 16384, 20642, 26007, 32768, 41285,
    52015, 65536, 82570, 104031, 131072, 165140, 208063, 262144, 330280, 416127, 524287, 660561, 832255, 1048576,
    1321122, 1664510, 2097152, 2642245, 3329021, 4194304, 5284491, 6658042, 8388607, 10568983, 13316085, 16777216,
])
# fmt: on


@intrinsic
def _load(context: object, data: types.Array, position: types.Integer) -> tuple:
    """Eight bytes at any alignment, in the machine's (little-endian) order."""

    def build(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(first, [arguments[1]]), ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.uint64(data, types.int64), build


@intrinsic
def _swap_bytes(context: object, word: types.Integer) -> tuple:
    return types.uint64(types.uint64), lambda context, builder, signature, arguments: builder.bswap(arguments[0])


@inlined
def _window(data: np.ndarray, bit: int) -> np.uint64:
    """At least 57 bits from `bit` on, the first of them highest. Zeros follow the end of the data."""
    byte = min(bit >> 3, len(data) - 8)
    return _swap_bytes(_load(data, byte)) << np.uint64(min(bit - 8 * byte, 63))


@inlined
def _bits(data: np.ndarray, bit: int, count: int) -> np.int64:
    return np.int64(_window(data, bit) >> np.uint64(64 - count))


@inlined
def _integer(data: np.ndarray, byte: int) -> np.int64:
    return np.int64(_window(data, 8 * byte)) >> 32


@inlined
def _real(data: np.ndarray, byte: int) -> np.float32:
    return np.int32(_integer(data, byte)).view(np.float32)


@inlined
def _packed(data: np.ndarray, bit: int, count: int) -> np.int64:
    """A number of 1 to 56 bits, stored lowest byte first, its last byte short."""
    window, whole = _window(data, bit), np.uint64((count - 1) & ~7)
    low = _swap_bytes(window) & ((np.uint64(1) << whole) - np.uint64(1))
    return np.int64(low | ((window << whole) >> (np.uint64(64 - count) + whole)) << whole)


@inlined
def _triple(data: np.ndarray, bit: int, count: int, radix_y: int, radix_z: int) -> tuple:
    """The digits of (x radix_y + y) radix_z + z."""
    if count <= 48:  # floating point divides faster, and the half keeps its rounding from reaching the quotient
        number = _packed(data, bit, count)
        rest = np.int64((number + 0.5) * (1.0 / radix_z))
        x = np.int64((number + 0.5) * (1.0 / (radix_y * radix_z)))
        return x, rest - x * radix_y, number - rest * radix_z
    high = _packed(data, bit + 24, count - 24)  # up to 72 bits: long division
    low = (high % radix_z << 24) + _packed(data, bit, 24)
    rest = (high // radix_z << 24) + low // radix_z
    return rest // radix_y, rest % radix_y, low % radix_z


@inlined
def _bit_length(value: int) -> int:
    length = 0
    while value >> length:
        length += 1
    return length


@inlined
def _stream_start(data: np.ndarray, start: int) -> int:
    return start + (96 if _integer(data, start) == _MAGIC_LARGE else 92)


@inlined
def _frame_end(data: np.ndarray, start: int, n_atoms: int) -> int:
    """Past the end of the data if the frame is cut, and -1 if no frame starts here."""
    if start + _HEADER > len(data):
        return len(data) + 1
    magic = _integer(data, start)
    if (magic != MAGIC and magic != _MAGIC_LARGE) or _integer(data, start + 52) != n_atoms:
        return -1
    if n_atoms <= 9:
        return start + _HEADER + 12 * n_atoms
    stream = _stream_start(data, start)
    if stream > len(data):
        return stream
    return stream + (_bits(data, 8 * (stream - 4), 32) + 3) // 4 * 4


@strict_kernel
def _holds_header(data: np.ndarray, start: int, end: int, n_atoms: int) -> bool:
    """Whether another frame starts within the one at `start`."""
    for byte in range(start + _HEADER, min(end, len(data) - _HEADER + 1), 4):
        if _integer(data, byte + 4) == n_atoms and _frame_end(data, byte, n_atoms) >= 0:
            return True
    return False


@strict_kernel
def scan(data: np.ndarray, start: int, n_atoms: int, offsets: np.ndarray, times: np.ndarray) -> tuple:
    """Fill in the offsets and times of complete frames from `start` on.

    Returns how many were found, where they end, and whether what follows is something other than a frame, whole or cut.
    """
    size = 0
    for frame in range(len(offsets)):
        end = _frame_end(data, start, n_atoms)
        # A damaged byte count leads past the end of the file, or by chance to a later frame.
        if end < 0 or ((end > len(data) or 2 * (end - start) > 3 * size) and _holds_header(data, start, end, n_atoms)):
            return frame, start, True
        if end > len(data):
            return frame, start, False
        offsets[frame], times[frame] = start, _real(data, start + 12)
        start, size = end, end - start
    return len(offsets), start, False


@inlined
def _unpack(data: np.ndarray, start: int, end: int, n_atoms: int, wanted: int, cells: np.ndarray) -> bool:
    """Integer coordinates of the first `wanted` atoms, and of up to ten more. False if the frame is damaged."""
    low_x, low_y, low_z = _integer(data, start + 60), _integer(data, start + 64), _integer(data, start + 68)
    size_x = _integer(data, start + 72) - low_x + 1
    size_y = _integer(data, start + 76) - low_y + 1
    size_z = _integer(data, start + 80) - low_z + 1
    if min(size_x, size_y, size_z) < 1:
        return False
    bits_x = bits_y = bits_z = 0
    apart = max(size_x, size_y, size_z) > 0xFFFFFF  # too large to pack as one number
    if apart:
        bits_x, bits_y, bits_z = (
            min(_bit_length(size_x), 32),
            min(_bit_length(size_y), 32),
            min(_bit_length(size_z), 32),
        )
        atom_bits = bits_x + bits_y + bits_z
    else:
        area = size_x * size_y
        above = (area >> 24) * size_z + ((area & 0xFFFFFF) * size_z >> 24)  # the volume can overflow 64 bits
        atom_bits = 24 + _bit_length(above) if above else _bit_length(area * size_z)
    step_bits = _integer(data, start + 84)
    bit = 8 * _stream_start(data, start)
    atom = run = 0
    while atom < wanted:
        if apart:
            x, y = _bits(data, bit, bits_x), _bits(data, bit + bits_x, bits_y)
            z = _bits(data, bit + bits_x + bits_y, bits_z)
        else:
            x, y, z = _triple(data, bit, atom_bits, size_y, size_z)
        x, y, z = x + low_x, y + low_y, z + low_z
        code = _bits(data, bit + atom_bits, 6)
        bit += atom_bits + 1
        change = 0
        if code >= 32:  # a new run length, and a change of step size for later runs
            run, change = (code - 32) // 3, (code - 32) % 3 - 1
            bit += 5
        if atom + run >= n_atoms or (run > 0 and not _FIRST_STEP_BITS <= step_bits < len(_STEP_RADIX)):
            return False
        # The first atom of a run comes before the atom it steps from, which packs water better.
        place = np.uint64(atom + min(run, 1))
        cells[place, 0], cells[place, 1], cells[place, 2] = x, y, z
        for member in range(run):
            radix = _STEP_RADIX[np.uint64(step_bits)]
            dx, dy, dz = _triple(data, bit, step_bits, radix, radix)
            bit += step_bits
            x, y, z = x + dx - (radix >> 1), y + dy - (radix >> 1), z + dz - (radix >> 1)
            place = np.uint64(atom + member + min(member, 1))
            cells[place, 0], cells[place, 1], cells[place, 2] = x, y, z
        atom += run + 1
        step_bits += change
    return bit <= 8 * end and (atom < n_atoms or bit > 8 * (end - 4))


@strict_kernel
def decode(
    data: np.ndarray,
    marks: np.ndarray,
    spacing: int,
    n_atoms: int,
    frames: np.ndarray,
    atoms: np.ndarray,
    cells: np.ndarray,
    xyz: np.ndarray,
    boxes: np.ndarray,
) -> int:
    """Fill `xyz` (frames, atoms, 3) and `boxes` (frames, 3, 3). Returns the place of a damaged frame, or -1.

    `marks` holds the offset of every `spacing`-th frame, `frames` and `atoms` ascend, and `cells` is int32 scratch of
    shape (last atom + 11, 3). Decoding stops after the last atom asked for.
    """
    current, start = -1, 0
    for row in range(len(frames)):
        mark = frames[row] // spacing
        if current < mark * spacing:
            current, start = mark * spacing, marks[mark]
        end = _frame_end(data, start, n_atoms)
        while current < frames[row] and 0 <= end <= len(data):
            current, start = current + 1, end
            end = _frame_end(data, start, n_atoms)
        if not 0 <= end <= len(data):
            return row
        for entry in range(9):
            boxes[row, entry // 3, entry % 3] = _real(data, start + 16 + 4 * entry)
        if n_atoms <= 9:
            for place in range(len(atoms)):
                for axis in range(3):
                    xyz[row, place, axis] = _real(data, start + _HEADER + 12 * atoms[place] + 4 * axis)
            continue
        precision = np.float64(_real(data, start + _HEADER))
        # Files that were joined may differ in precision, which is then a power of ten. Any other change is damage.
        if precision != _real(data, _HEADER) and precision != 10.0 ** np.rint(np.log10(precision)):
            return row
        if not _unpack(data, start, end, n_atoms, atoms[-1] + 1, cells):
            return row
        unit = np.float32(1.0 / precision)
        for place in range(len(atoms)):
            atom = np.uint64(atoms[place])
            for axis in range(3):
                xyz[row, place, axis] = np.float32(cells[atom, axis]) * unit
    return -1
