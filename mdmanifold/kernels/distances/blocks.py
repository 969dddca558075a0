"""What is asked of each row of a block of distances. Rows are whole vectors long, filled up with `FAR`."""

import math

import numpy as np

from mdmanifold.kernels.jit import kernel
from mdmanifold.kernels.simd import FAR, LANES, lane_bits, least, load, multiply_add, splat, total, where


@kernel
def mirror(matrix: np.ndarray, first: int, last: int) -> None:
    """Copy rows first..last of the lower triangle to the upper one."""
    for left in range(0, last, 16):
        for top in range(max(first, left), last, 16):
            for j in range(left, min(left + 16, last)):
                for i in range(max(top, j + 1), min(top + 16, last)):
                    matrix[np.uintp(j), np.uintp(i)] = matrix[np.uintp(i), np.uintp(j)]


@kernel
def nearest(block: np.ndarray, index: np.ndarray, distance: np.ndarray) -> None:
    """Fill each row of `index` and `distance` with its nearest columns, in order; among equals, the first."""
    width = block.shape[1]
    for row in range(len(block)):
        for rank in range(index.shape[1]):
            lowest = splat(np.inf)
            for at in range(row * width, (row + 1) * width, LANES):
                lowest = min(load(block, at), lowest)
            best, column = least(lowest), 0
            while lane_bits(load(block, row * width + column) > best) == (1 << LANES) - 1:
                column += LANES
            while block[row, column] > best:
                column += 1
            index[row, rank], distance[row, rank] = column, best
            block[row, column] = np.inf
        for rank in range(index.shape[1]):
            block[row, index[row, rank]] = distance[row, rank]


@kernel
def ranks(block: np.ndarray, index: np.ndarray, out: np.ndarray) -> None:
    """For each row's columns `index`: how many of the row's distances are shorter."""
    width = block.shape[1]
    for row in range(len(block)):
        for k in range(index.shape[1]):
            shorter = splat(0)
            for at in range(row * width, (row + 1) * width, LANES):
                shorter += where(load(block, at) < block[row, index[row, k]], 1, 0)
            out[row, k] = total(shorter)


@kernel
def neighbourhood_radius(block: np.ndarray, masses: np.ndarray, enclosed: float, out: np.ndarray) -> None:
    """The root mean square distance to the nearest `enclosed` mass, given a mass per column.

    The edge of that neighbourhood is found by repeated quartering; the mean depends on the edge only to second order.
    """
    width = block.shape[1]
    near = np.empty(width // LANES, np.intp)  # where the vectors start that may still hold a neighbour
    for row in range(len(block)):
        closest, minus_farthest = splat(FAR), splat(0)
        for j in range(0, width, LANES):
            d = where(load(masses, j) > 0, load(block, row * width + j), 0)
            closest, minus_farthest = min(where(d > 0, d, FAR), closest), min(0 - d, minus_farthest)
            near[j // LANES] = j
        high: float = -np.float64(least(minus_farthest))
        low: float = min(np.float64(least(closest)), high)
        count = len(near)
        while high > 1.01 * low:
            # Three edges cost no more than one, whose additions would only wait for each other.
            ratio, a, b, c = math.sqrt(math.sqrt(high / low)), splat(0), splat(0), splat(0)
            before, count = np.uintp(count), 0
            for k in range(before):
                j = near[np.uintp(k)]
                d, mass = load(block, row * width + j), load(masses, j)
                near[np.uintp(count)] = j
                count += lane_bits(d < high) != 0
                a, b = where(d < low * ratio, a + mass, a), where(d < low * ratio * ratio, b + mass, b)
                c = where(d < low * ratio * ratio * ratio, c + mass, c)
            low *= ratio ** ((total(a) < enclosed) + (total(b) < enclosed) + (total(c) < enclosed))
            high = low * ratio
        within = squares = splat(0)
        for k in range(count):
            j = near[k]
            d = load(block, row * width + j)
            mass = where(d < low, load(masses, j), 0)
            within, squares = within + mass, squares + mass * d * d
        out[row] = math.sqrt((total(squares) + max(enclosed - total(within), 0) * low * high) / enclosed)


@kernel
def row_products(block: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """out = block @ vectors.T. Unlike BLAS, it gives a row the same rounding wherever it stands in the block."""
    width, last = block.shape[1], len(block) - 1
    for p in range(0, len(block), 4):
        q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
        for k in range(len(vectors)):
            a = b = c = d = splat(0)
            for j in range(0, width, LANES):
                x = load(vectors, k * width + j)
                a, b = multiply_add(load(block, p * width + j), x, a), multiply_add(load(block, q * width + j), x, b)
                c, d = multiply_add(load(block, r * width + j), x, c), multiply_add(load(block, s * width + j), x, d)
            out[p, k], out[q, k], out[r, k], out[s, k] = total(a), total(b), total(c), total(d)
