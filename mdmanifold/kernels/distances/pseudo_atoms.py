"""Approximate RMSD from pseudo-atoms: a few orthonormal combinations C = U X of the atoms X, which turn as X does.

With r = |X|^2 - |C|^2 for the part of a frame that they leave out, and to within 2 sqrt(r_a r_b),

    atoms * RMSD^2 = min over R of |C_a - C_b R|^2 + r_a + r_b.

The parts left out of two unrelated frames are nearly orthogonal, so the error is far below that bound. Where the bound
is a large share of the result they may be related, as in duplicates, and the pair is measured on all atoms.

Pseudo-atoms are held as int16, two to a float32, in a unit of each frame's own. That doubles the rate of products, and
moves an RMSD by about 1e-5 of the radius of gyration. A frame's three `measures` are that unit, its norm, and sqrt(r).
"""

import math
from typing import Any

import numpy as np

from mdmanifold.kernels.distances.rmsd import (
    ATOM_BLOCK,
    TILE,
    TOGETHER,
    mean_square,
    precise_rmsd,
    settle_roots,
    to_quartic,
)
from mdmanifold.kernels.jit import inlined, kernel
from mdmanifold.kernels.simd import LANES, add_short_products, from_integers, lane_bits, load, splat, spread, store

DOUBT = 0.25
"""The share of a squared RMSD that its bound may reach."""
COLUMNS = 4 * LANES
"""The basis is filled up to a multiple of so many pseudo-atoms."""

_LENGTH = 32_000  # of a frame, in its unit: each number fits an int16, and each sum of products an int32
_SLACK = 0.005  # the last step leaves an error of about its square


@inlined
def _add_scaled(sums: Any, factor: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return sums[0] + factor * a, sums[1] + factor * b, sums[2] + factor * c, sums[3] + factor * d


@inlined
def _project(frames: np.ndarray, row: int, basis: np.ndarray, out: np.ndarray) -> None:
    """out += frames[row] @ basis. Unlike BLAS, it gives a frame the same rounding wherever it stands."""
    (n_atoms, width), zero = basis.shape, splat(0)
    for left in range(0, width, COLUMNS):
        for start in range(0, n_atoms, ATOM_BLOCK):
            x = y = z = (zero, zero, zero, zero)
            for atom in range(start, min(start + ATOM_BLOCK, n_atoms)):
                at, own = atom * width + left, 3 * row * n_atoms + atom
                a, b = load(basis, at), load(basis, at + LANES)
                c, d = load(basis, at + 2 * LANES), load(basis, at + 3 * LANES)
                x = _add_scaled(x, spread(frames, own), a, b, c, d)
                y = _add_scaled(y, spread(frames, own + n_atoms), a, b, c, d)
                z = _add_scaled(z, spread(frames, own + 2 * n_atoms), a, b, c, d)
            for k in range(4):
                at = left + k * LANES
                store(out, at, load(out, at) + x[k])
                store(out, at + width, load(out, at + width) + y[k])
                store(out, at + 2 * width, load(out, at + 2 * width) + z[k])


@kernel
def reduce(
    frames: np.ndarray,
    norms: np.ndarray,
    basis: np.ndarray,
    size: int,
    work: np.ndarray,
    shorts: np.ndarray,
    measures: np.ndarray,
) -> None:
    """From centred frames and an (atoms, columns) basis, fill (frames, size / 2, 3, 2) `shorts` and their measures."""
    for row in range(len(frames)):
        for at in range(0, work.size, LANES):
            store(work, at, splat(0))
        _project(frames, row, basis, work)
        held = rounded = 0.0
        for axis in range(3):
            for k in range(size):
                held += np.float64(work[axis, k]) ** 2
        unit, left_out = np.float32(max(math.sqrt(held) / _LENGTH, 1e-15)), max(2.0 * norms[row] - held, 0.0)
        for axis in range(3):
            for k in range(size):
                whole = np.rint(work[axis, k] / unit)
                shorts[row, k >> 1, axis, k & 1], rounded = np.int16(whole), rounded + np.float64(whole) ** 2
        measures[row, 0], measures[row, 1] = unit, (rounded * unit * unit + left_out) / 2
        measures[row, 2] = math.sqrt(left_out)


@inlined
def _add_two(sums: Any, shorts: np.ndarray, at: int, x: Any, y: Any, z: Any) -> Any:
    u, v, w = spread(shorts, at), spread(shorts, at + 1), spread(shorts, at + 2)
    a, b, c = add_short_products(sums[0], u, x), add_short_products(sums[1], u, y), add_short_products(sums[2], u, z)
    d, e, f = add_short_products(sums[3], v, x), add_short_products(sums[4], v, y), add_short_products(sums[5], v, z)
    g, h, i = add_short_products(sums[6], w, x), add_short_products(sums[7], w, y), add_short_products(sums[8], w, z)
    return a, b, c, d, e, f, g, h, i


@inlined
def _keep(sums: Any, work: np.ndarray, slot: int) -> None:
    for k in range(9):
        store(work, (9 * slot + k) * LANES, from_integers(sums[k]))


@inlined
def _covariances(shorts: np.ndarray, row: int, panels: np.ndarray, panel: int, work: np.ndarray, slot: int) -> None:
    size, last, zero = panels.shape[1], len(shorts) - 1, splat(0)
    first, second, third = row * size, min(row + 1, last) * size, min(row + 2, last) * size
    a = b = c = (zero, zero, zero, zero, zero, zero, zero, zero, zero)
    for two in range(0, size, 3):
        at = (panel * size + two) * LANES
        x, y, z = load(panels, at), load(panels, at + LANES), load(panels, at + 2 * LANES)
        a = _add_two(a, shorts, first + two, x, y, z)
        if TOGETHER == 3:
            b, c = _add_two(b, shorts, second + two, x, y, z), _add_two(c, shorts, third + two, x, y, z)
    _keep(a, work, slot)
    if TOGETHER == 3:
        _keep(b, work, slot + 1)
        _keep(c, work, slot + 2)


@kernel
def rmsd_block(
    frames: np.ndarray,
    shorts: np.ndarray,
    measures: np.ndarray,
    targets: np.ndarray,
    panels: np.ndarray,
    panel_measures: np.ndarray,
    count: int,
    out: np.ndarray,
) -> None:
    """Fill out[:, :count]. The targets' shorts and measures are in panels, one target in each lane."""
    buffer, covariance = np.empty(9 * TILE * LANES + 16, np.float32), np.empty(9)
    work, per_atom = buffer[(16 - buffer.ctypes.data // 4 % 16) :], 2 / frames.shape[2]
    for top in range(0, len(frames), TILE):
        height = min(TILE, len(frames) - top)
        for left in range(0, count, LANES):
            for slot in range(0, height, TOGETHER):
                _covariances(shorts, top + slot, panels, left // LANES, work, slot)
            units, norms = load(panel_measures, 3 * left), load(panel_measures, 3 * left + LANES)
            for slot in range(height):
                unit, norm = spread(measures, 3 * (top + slot)), spread(measures, 3 * (top + slot) + 1)
                to_quartic(work, 9 * LANES * slot, unit * units / max(norm + norms, 1e-30))
            settle_roots(work, height, _SLACK)
            width, left_out = min(LANES, count - left), load(panel_measures, 3 * left + 2 * LANES) * per_atom
            for slot in range(height):
                row, at = top + slot, 9 * LANES * slot
                square, rounding = mean_square(work, at, (norms + spread(measures, 3 * row + 1)) * per_atom)
                doubtful = lane_bits(left_out * spread(measures, 3 * row + 2) + 12 * rounding > DOUBT * square)
                if width == LANES and not doubtful:
                    store(out, row * out.shape[1] + left, math.sqrt(square))
                    continue
                store(work, at, math.sqrt(square))
                for lane in range(width):
                    if doubtful >> lane & 1:
                        work[at + lane] = precise_rmsd(frames, row, targets, left + lane, covariance)
                    out[row, left + lane] = work[at + lane]
