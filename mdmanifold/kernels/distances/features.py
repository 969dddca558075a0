"""Features of many frames at once. A panel (features, LANES) holds one frame in each lane."""

import math
from typing import Any

import numpy as np

from mdmanifold.kernels.jit import inlined, kernel
from mdmanifold.kernels.simd import LANES, load, log, multiply_add, splat, spread, store

AXES_TOGETHER = 6


@inlined
def _step(atoms: np.ndarray, start: int, end: int) -> Any:
    i, j = 3 * LANES * start, 3 * LANES * end
    return (
        load(atoms, j) - load(atoms, i),
        load(atoms, j + LANES) - load(atoms, i + LANES),
        load(atoms, j + 2 * LANES) - load(atoms, i + 2 * LANES),
    )


@kernel
def internal_coordinates(
    frames: np.ndarray, pairs: np.ndarray, quadruples: np.ndarray, atoms: np.ndarray, panels: np.ndarray
) -> None:
    """Fill `panels` with the log distances of `pairs`, then the cosines and the sines of the torsions `quadruples`.

    `frames` is (frames, 3 * atoms), and `atoms` is scratch of shape (3 * atoms, LANES).
    """
    for panel in range(len(panels)):
        for lane in range(LANES):
            frame = frames[min(panel * LANES + lane, len(frames) - 1)]
            for column in range(len(frame)):
                atoms[column, lane] = frame[column]
        at = panel * panels.shape[1] * LANES
        for pair in range(len(pairs)):
            x, y, z = _step(atoms, pairs[pair, 0], pairs[pair, 1])
            square = x * x + y * y + z * z
            store(panels, at + pair * LANES, 0.5 * log(max(square, 1e-12)))
        at += len(pairs) * LANES
        for torsion in range(len(quadruples)):
            ax, ay, az = _step(atoms, quadruples[torsion, 0], quadruples[torsion, 1])
            bx, by, bz = _step(atoms, quadruples[torsion, 1], quadruples[torsion, 2])
            cx, cy, cz = _step(atoms, quadruples[torsion, 2], quadruples[torsion, 3])
            mx, my, mz = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            nx, ny, nz = by * cz - bz * cy, bz * cx - bx * cz, bx * cy - by * cx
            cosine = mx * nx + my * ny + mz * nz
            sine = (ax * nx + ay * ny + az * nz) * math.sqrt(bx * bx + by * by + bz * bz)
            inverse = 1 / math.sqrt(max(cosine * cosine + sine * sine, 1e-30))
            store(panels, at + torsion * LANES, cosine * inverse)
            store(panels, at + (len(quadruples) + torsion) * LANES, sine * inverse)


@kernel
def project(panels: np.ndarray, centre: np.ndarray, scale: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
    """Standardise `panels` in place, to (panels - centre) * scale, and fill `out` (panels, axes + 1, LANES).

    It gets their products with `axes` (a multiple of AXES_TOGETHER, features), and last their squared lengths.
    """
    width = panels.shape[1]
    for panel in range(len(panels)):
        at, to, squares = panel * width * LANES, panel * out.shape[1] * LANES, splat(0)
        for j in range(width):
            x = (load(panels, at + j * LANES) - spread(centre, j)) * spread(scale, j)
            store(panels, at + j * LANES, x)
            squares = multiply_add(x, x, squares)
        store(out, to + len(axes) * LANES, squares)
        for first in range(0, len(axes), AXES_TOGETHER):
            a = b = c = d = e = f = splat(0)
            for j in range(width):
                x, k = load(panels, at + j * LANES), first * width + j
                a, b = multiply_add(x, spread(axes, k), a), multiply_add(x, spread(axes, k + width), b)
                c, d = multiply_add(x, spread(axes, k + 2 * width), c), multiply_add(x, spread(axes, k + 3 * width), d)
                e, f = multiply_add(x, spread(axes, k + 4 * width), e), multiply_add(x, spread(axes, k + 5 * width), f)
            sums = a, b, c, d, e, f
            for axis in range(AXES_TOGETHER):
                store(out, to + (first + axis) * LANES, sums[axis])
