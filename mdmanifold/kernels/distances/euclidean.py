"""Euclidean distances between a block of rows and packed targets.

Differences are squared directly. Expanding the square into a matrix product would lose the small distances.
"""

import math
from typing import Any

import numpy as np

from mdmanifold.kernels.jit import inlined, kernel
from mdmanifold.kernels.simd import LANES, load, multiply_add, splat, spread, store

_TOGETHER = 4
_CACHED_FLOATS = 65_536  # of targets, to stay in the second-level cache while rows pass by


@inlined
def _add_square(sums: Any, difference: Any, periods: np.ndarray, column: int) -> Any:
    if len(periods):
        difference = min(abs(difference), spread(periods, column) - abs(difference))
    return multiply_add(difference, difference, sums)


@kernel
def euclidean_block(rows: np.ndarray, panels: np.ndarray, periods: np.ndarray, count: int, out: np.ndarray) -> None:
    """Fill out[:, :count]. `periods` is empty, or per column: infinite, or a period into which values are wrapped."""
    width, last, n_panels = rows.shape[1], len(rows) - 1, -(-count // LANES)
    spare = np.empty(LANES, np.float32)
    cached = max(1, _CACHED_FLOATS // (width * LANES))
    for first_panel in range(0, n_panels, cached):
        for top in range(0, len(rows), _TOGETHER):
            p, q, r, s = top * width, min(top + 1, last) * width, min(top + 2, last) * width, min(top + 3, last) * width
            for panel in range(first_panel, min(first_panel + cached, n_panels)):
                a = b = c = d = splat(0)
                for column in range(width):
                    targets = load(panels, (panel * width + column) * LANES)
                    a = _add_square(a, targets - spread(rows, p + column), periods, column)
                    b = _add_square(b, targets - spread(rows, q + column), periods, column)
                    c = _add_square(c, targets - spread(rows, r + column), periods, column)
                    d = _add_square(d, targets - spread(rows, s + column), periods, column)
                sums, left = (a, b, c, d), panel * LANES
                for k in range(min(_TOGETHER, len(rows) - top)):
                    if left + LANES <= count:
                        store(out, (top + k) * out.shape[1] + left, math.sqrt(sums[k]))
                    else:
                        store(spare, 0, math.sqrt(sums[k]))
                        for lane in range(count - left):
                            out[top + k, left + lane] = spare[lane]
