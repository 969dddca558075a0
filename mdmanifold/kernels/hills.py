"""The bias of metadynamics on a grid of three axes, of which the first two may have a single point."""

import numpy as np

from mdmanifold.kernels.jit import kernel

CUTOFF = 6.25
"""PLUMED ends a hill where half its squared distance, in widths, reaches this."""


@kernel
def add_hills(
    grid: np.ndarray,
    periodic: np.ndarray,
    centres: np.ndarray,
    precisions: np.ndarray,
    reaches: np.ndarray,
    heights: np.ndarray,
    drops: np.ndarray,
) -> None:
    """Add height * (exp(-x'Px / 2) - drop) within each hill's cutoff. All lengths are in cells from the first point."""
    longest, floor = max(grid.shape), np.exp(-CUTOFF)
    cells, counts = np.empty((3, longest), np.uint32), np.empty(3, np.int64)
    offsets, factors = np.empty((3, longest)), np.empty((3, longest))
    for hill in range(len(heights)):
        p, height, drop = precisions[hill], heights[hill], drops[hill]
        for axis in range(3):
            size, centre = grid.shape[axis], centres[hill, axis]
            reach = min(reaches[hill, axis], size / 2) if periodic[axis] else reaches[hill, axis]
            first, last = int(np.ceil(centre - reach)), int(np.floor(centre + reach))
            first, last = (
                (first, min(last, first + size - 1)) if periodic[axis] else (max(first, 0), min(last, size - 1))
            )
            counts[axis], cell = max(last - first + 1, 0), first % size
            for i in range(counts[axis]):
                cells[axis, i], offsets[axis, i] = cell, first + i - centre
                factors[axis, i] = np.exp(-0.5 * p[axis, axis] * offsets[axis, i] ** 2)
                cell = cell + 1 if cell + 1 < size else 0
        tilted = p[0, 1] != 0 or p[0, 2] != 0 or p[1, 2] != 0
        for i in range(counts[0]):
            for j in range(counts[1]):
                x, y, row = offsets[0, i], offsets[1, j], grid[cells[0, i], cells[1, j]]
                outer = factors[0, i] * factors[1, j]
                if tilted:
                    start, slope = p[0, 0] * x * x + 2 * p[0, 1] * x * y + p[1, 1] * y * y, p[0, 2] * x + p[1, 2] * y
                    for k in range(counts[2]):
                        half = 0.5 * (start + offsets[2, k] * (2 * slope + p[2, 2] * offsets[2, k]))
                        if half < CUTOFF:
                            row[cells[2, k]] += height * (np.exp(-half) - drop)
                elif outer > floor:
                    for k in range(counts[2]):
                        value = outer * factors[2, k]
                        row[cells[2, k]] += height * (value - drop) if value > floor else 0.0


@kernel
def interpolate(grid: np.ndarray, periodic: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """Cubically, at (n, 3) points given in cells. Beyond a non-periodic axis the edge continues."""
    cells, shares = np.zeros((3, 4), np.int64), np.ones((3, 4))
    taps = [4 if size > 1 else 1 for size in grid.shape]
    for point in range(len(points)):
        for axis in range(3):
            size, x = grid.shape[axis], points[point, axis]
            if size > 1:
                x = x % size if periodic[axis] else min(max(x, 0.0), size - 1.0)
                t = x - int(x)
                shares[axis, 0], shares[axis, 1] = -t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2
                shares[axis, 2], shares[axis, 3] = -(t + 1) * t * (t - 2) / 2, (t + 1) * t * (t - 1) / 6
                for i in range(4):
                    cell = int(x) + i - 1
                    cells[axis, i] = cell % size if periodic[axis] else min(max(cell, 0), size - 1)
        total = 0.0
        for i in range(taps[0]):
            for j in range(taps[1]):
                for k in range(taps[2]):
                    total += shares[0, i] * shares[1, j] * shares[2, k] * grid[cells[0, i], cells[1, j], cells[2, k]]
        out[point] = total


@kernel
def replay(
    grid: np.ndarray, periodic: np.ndarray, hills: tuple, points: np.ndarray, felt: np.ndarray, out: np.ndarray
) -> None:
    """Add the hills, as `add_hills` takes them, and read each point off when its first `felt` are in. `felt` rises."""
    centres, precisions, reaches, heights, drops = hills
    added = start = 0
    while added < len(heights) or start < len(points):
        now, stop = felt[start] if start < len(points) else len(heights), start
        while stop < len(points) and felt[stop] == now:
            stop += 1
        new = slice(added, now)
        add_hills(grid, periodic, centres[new], precisions[new], reaches[new], heights[new], drops[new])
        interpolate(grid, periodic, points[start:stop], out[start:stop])
        added, start = now, stop
