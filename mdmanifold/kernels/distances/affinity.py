"""The diffusion map's kernel."""

import numpy as np

from mdmanifold.kernels.jit import kernel
from mdmanifold.kernels.simd import LANES, exp, least, load, load_fraction, splat, spread, store, store_fraction, total

_COLUMNS = 1024


@kernel
def to_affinity(block: np.ndarray, row_factors: np.ndarray, column_factors: np.ndarray, tail: float) -> None:
    """Replace each distance D with exp(-t) + tail / (1 + t), where t = D^2 * row factor * column factor.

    Each row's smallest t, which is zero for a landmark, is subtracted first, so that a far frame keeps its nearest
    neighbours instead of underflowing.
    """
    width = block.shape[1]
    for row in range(len(block)):
        lowest, factor = splat(np.inf), row_factors[row]
        for j in range(0, width, LANES):
            d = load(block, row * width + j)
            t = (d * factor) * (d * load(column_factors, j))
            store(block, row * width + j, t)
            lowest = min(t, lowest)
        shift = least(lowest)
        for at in range(row * width, (row + 1) * width, LANES):
            t = load(block, at) - shift
            store(block, at, exp(0 - t) + tail / (1 + t))


@kernel
def to_fractions(block: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, block.size, LANES):
        store_fraction(out, at, load(block, at))


@kernel
def add_symmetric_product(block: np.ndarray, first: int, vectors: np.ndarray, out: np.ndarray) -> None:
    """Add to out = vectors @ K what rows first... of a symmetric K give, with their mirror image left of `first`.

    `block` comes from `to_fractions`, and `first` is a whole number of vectors. Four rows are read from memory once,
    and from cache for each vector.
    """
    width, last = block.shape[1], len(block) - 1
    for row in range(0, len(block), 4):
        p, q, r, s = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
        for left in range(0, width, _COLUMNS):
            for k in range(len(vectors)):
                at, a, b, c, d = k * vectors.shape[1], splat(0), splat(0), splat(0), splat(0)
                # Rows past the last repeat it, and count for nothing.
                t, u = spread(vectors, at + first + p), spread(vectors, at + first + q) * np.float32(q > p)
                v = spread(vectors, at + first + r) * np.float32(r > q)
                w = spread(vectors, at + first + s) * np.float32(s > r)
                for j in range(left, min(left + _COLUMNS, width), LANES):
                    e, f = load_fraction(block, p * width + j), load_fraction(block, q * width + j)
                    g, h = load_fraction(block, r * width + j), load_fraction(block, s * width + j)
                    x = load(vectors, at + j)
                    a, b, c, d = a + e * x, b + f * x, c + g * x, d + h * x
                    if j < first:
                        store(out, at + j, load(out, at + j) + e * t + f * u + g * v + h * w)
                sums = total(a), total(b), total(c), total(d)
                for i in range(min(4, len(block) - row)):
                    out[k, first + row + i] += sums[i]
