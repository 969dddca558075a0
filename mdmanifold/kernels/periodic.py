"""Nearest periodic images in any triclinic cell, and molecules made whole with them.

A cell is a (7, 3) array: three shortest lattice vectors, their inverse matrix, and a row that holds the length of the
shortest one, the volume, and 1 if they are skewed. A box that spans no volume gives a cell of zeros.
"""

import numpy as np

from mdmanifold.kernels.jit import inlined, kernel

REPAIRED = 1
STILL_BROKEN = 2
NOT_FINITE = 4
ALL_ZERO = 8
COLLAPSED = 16

_MOST_POINTS = 256  # of the pieces already placed, that a loose piece is compared with
_APART = 0.06**2  # nm²: atoms with a longer link never coincide, as a virtual site and its atom may


@inlined
def _dot(cell: np.ndarray, i: int, j: int) -> float:
    return cell[i, 0] * cell[j, 0] + cell[i, 1] * cell[j, 1] + cell[i, 2] * cell[j, 2]


@inlined
def _shorten(cell: np.ndarray, i: int, times_next: float, times_last: float) -> bool:
    """Subtract multiples of the other two vectors from vector i, if that shortens it."""
    j, k = (i + 1) % 3, (i + 2) % 3
    x = cell[i, 0] - times_next * cell[j, 0] - times_last * cell[k, 0]
    y = cell[i, 1] - times_next * cell[j, 1] - times_last * cell[k, 1]
    z = cell[i, 2] - times_next * cell[j, 2] - times_last * cell[k, 2]
    if not x * x + y * y + z * z < 0.999999 * _dot(cell, i, i):
        return False
    cell[i, 0], cell[i, 1], cell[i, 2] = x, y, z
    return True


@inlined
def _cofactor(cell: np.ndarray, i: int, j: int) -> float:
    a, b, p, q = (i + 1) % 3, (i + 2) % 3, (j + 1) % 3, (j + 2) % 3
    return cell[a, p] * cell[b, q] - cell[a, q] * cell[b, p]


@inlined
def _volume(cell: np.ndarray) -> float:
    return cell[0, 0] * _cofactor(cell, 0, 0) + cell[0, 1] * _cofactor(cell, 0, 1) + cell[0, 2] * _cofactor(cell, 0, 2)


@kernel
def reduce_cells(boxes: np.ndarray, cells: np.ndarray) -> None:
    """Fill `cells` (frames, 7, 3), given as zeros, from `boxes` (frames, 3, 3), by Minkowski reduction."""
    for frame in range(len(boxes)):
        cell = cells[frame]
        for entry in range(9):
            cell[entry // 3, entry % 3] = boxes[frame, entry // 3, entry % 3]
        if not 1e-9 < abs(_volume(cell)) < 1e30:
            for entry in range(9):
                cell[entry // 3, entry % 3] = 0.0
            continue
        skewed = shortened = abs(_dot(cell, 0, 1)) + abs(_dot(cell, 0, 2)) + abs(_dot(cell, 1, 2)) > 1e-9
        while shortened:
            shortened = False
            for i in range(3):
                j, k = (i + 1) % 3, (i + 2) % 3
                shortened |= _shorten(cell, i, np.rint(_dot(cell, i, j) / _dot(cell, j, j)), 0.0)
                shortened |= _shorten(cell, i, 0.0, np.rint(_dot(cell, i, k) / _dot(cell, k, k)))
                for signs in range(4):
                    shortened |= _shorten(cell, i, 1.0 - 2 * (signs & 1), 1.0 - (signs & 2))
        volume = _volume(cell)
        for i in range(3):
            for j in range(3):
                cell[3 + j, i] = _cofactor(cell, i, j) / volume
        cell[6, 0] = np.sqrt(min(_dot(cell, 0, 0), _dot(cell, 1, 1), _dot(cell, 2, 2)))
        cell[6, 1], cell[6, 2] = abs(volume), skewed


@inlined
def _lattice_point(cell: np.ndarray, a: float, b: float, c: float) -> tuple:
    return (
        a * cell[0, 0] + b * cell[1, 0] + c * cell[2, 0],
        a * cell[0, 1] + b * cell[1, 1] + c * cell[2, 1],
        a * cell[0, 2] + b * cell[1, 2] + c * cell[2, 2],
    )


@inlined
def _rounded_point(cell: np.ndarray, x: float, y: float, z: float) -> tuple:
    a = np.rint(x * cell[3, 0] + y * cell[4, 0] + z * cell[5, 0])
    b = np.rint(x * cell[3, 1] + y * cell[4, 1] + z * cell[5, 1])
    c = np.rint(x * cell[3, 2] + y * cell[4, 2] + z * cell[5, 2])
    return _lattice_point(cell, a, b, c)


@kernel
def nearest_point(cell: np.ndarray, x: float, y: float, z: float) -> tuple:
    """The lattice point nearest to (x, y, z), and its squared distance."""
    p, q, r = _rounded_point(cell, x, y, z)
    best = (x - p) ** 2 + (y - q) ** 2 + (z - r) ** 2
    # Rounding is not enough in a skewed cell. In a reduced one, a point that no neighbour improves on is the nearest.
    moved = cell[6, 2] > 0
    while moved and 4 * best > cell[6, 0] ** 2:
        moved = False
        for neighbour in range(13):  # the other thirteen lie opposite
            u, v, w = _lattice_point(cell, neighbour // 9 - 1.0, neighbour // 3 % 3 - 1.0, neighbour % 3 - 1.0)
            along = (x - p) * u + (y - q) * v + (z - r) * w
            gain = 2 * abs(along) - (u * u + v * v + w * w)
            if gain > 1e-9 * best:
                sign = 1.0 if along > 0 else -1.0
                p, q, r, best, moved = p + sign * u, q + sign * v, r + sign * w, best - gain, True
    return p, q, r, best


@inlined
def _between(frame: np.ndarray, atom: int, other: int) -> tuple:
    """The vector to `atom` from `other`."""
    i, j = np.uint64(atom), np.uint64(other)
    return (
        np.float64(frame[i, 0] - frame[j, 0]),
        np.float64(frame[i, 1] - frame[j, 1]),
        np.float64(frame[i, 2] - frame[j, 2]),
    )


@kernel
def separations(xyz: np.ndarray, cells: np.ndarray, atoms: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (frames, pairs, 3) with the shortest vectors to `atoms` from `others`."""
    for index in range(len(xyz)):
        frame, cell = xyz[index], cells[index]
        for pair in range(len(atoms)):
            x, y, z = _between(frame, atoms[pair], others[pair])
            p, q, r, _ = nearest_point(cell, x, y, z)
            out[index, pair, 0], out[index, pair, 1], out[index, pair, 2] = x - p, y - q, z - r


@kernel
def count_clashes(xyz: np.ndarray, cells: np.ndarray, radius: float, counts: np.ndarray) -> None:
    """Add to `counts` (frames, 2) the pairs within a short `radius`: as they lie, and only across the box."""
    for index in range(len(xyz)):
        frame, cell = xyz[index], cells[index]
        for atom in range(len(frame)):
            for other in range(atom):
                x, y, z = _between(frame, atom, other)
                p, q, r = _rounded_point(cell, x, y, z)
                if (x - p) ** 2 + (y - q) ** 2 + (z - r) ** 2 < radius * radius:
                    counts[index, int(abs(p) + abs(q) + abs(r) > 1e-6)] += 1


@inlined
def _move(frame: np.ndarray, atom: int, p: float, q: float, r: float) -> None:
    frame[atom, 0] -= p
    frame[atom, 1] -= q
    frame[atom, 2] -= r


@inlined
def _join(
    frame: np.ndarray, cell: np.ndarray, pieces: np.ndarray, order: np.ndarray, points: np.ndarray, reach: float
) -> int:
    """Move each piece to where its usual contact holds, or else to where it comes closest to the pieces before it."""
    flags = 0
    for piece in range(1, len(pieces) - 1):
        p = q = r = 0.0
        best = np.inf
        if pieces[piece, 2] >= 0:
            x, y, z = _between(frame, pieces[piece, 2], pieces[piece, 3])
            p, q, r, best = nearest_point(cell, x, y, z)
        if best > reach * reach:
            for own in range(pieces[piece, 1], pieces[piece + 1, 1]):
                for placed in range(min(pieces[piece, 1], _MOST_POINTS)):
                    x, y, z = _between(frame, points[own], points[placed])
                    u, v, w, distance = nearest_point(cell, x, y, z)
                    if distance < best:
                        p, q, r, best = u, v, w, distance
        if abs(p) + abs(q) + abs(r) > 1e-6:
            flags = REPAIRED
            for place in range(pieces[piece, 0], pieces[piece + 1, 0]):
                _move(frame, order[place], p, q, r)
    return flags


@kernel
def make_whole(
    xyz: np.ndarray,
    cells: np.ndarray,
    order: np.ndarray,
    parents: np.ndarray,
    limits: np.ndarray,
    pieces: np.ndarray,
    points: np.ndarray,
    reach: float,
    status: np.ndarray,
) -> None:
    """Repair `xyz` (frames, atoms, 3) in place, and set each frame's `status` flags.

    Atom `order[i]` goes to the image nearest atom `parents[i]`. `limits[i]` holds two squared lengths: up to the first
    the link is certainly whole, and beyond the second it is certainly broken. A piece is a set of linked atoms. Its row
    in `pieces` holds where it starts in `order`, where it starts in `points` (atoms that stand for its shape), and its
    usual contact: an atom of its own, or -1, and one of an earlier piece. A last row marks the ends.
    """
    numbers = xyz.reshape(len(xyz), 3 * xyz.shape[1])
    least_total = 0.0  # of the squared links, were the bonds a fifth of their length
    for link in range(len(order)):
        least_total += limits[link, 0] / 25 if limits[link, 1] < np.inf else 0.0
    for index in range(len(xyz)):
        frame, cell = xyz[index], cells[index]
        size, flags = np.float32(0), 0
        for place in range(numbers.shape[1]):
            size += abs(numbers[index, place])
        if not size < 1e15 or (size == 0 and len(frame) > 1):
            status[index] = ALL_ZERO if size == 0 else NOT_FINITE
            continue
        total, half_width = 0.0, cell[6, 0] ** 2 / 4 if cell[6, 1] > 0 else np.inf
        for link in range(len(order)):
            x, y, z = _between(frame, order[link], parents[link])
            length = x * x + y * y + z * z
            if length > min(limits[link, 0], half_width):
                p, q, r, length = nearest_point(cell, x, y, z)
                if abs(p) + abs(q) + abs(r) > 1e-6:
                    _move(frame, order[link], p, q, r)
                    flags |= REPAIRED
                if length > limits[link, 1]:
                    flags |= STILL_BROKEN
            if length < 1e-10 and limits[link, 0] > _APART:
                flags |= COLLAPSED
            total += length
        if total < least_total:
            flags |= COLLAPSED
        if cell[6, 1] > 0:
            flags |= _join(frame, cell, pieces, order, points, reach)
        status[index] = flags
