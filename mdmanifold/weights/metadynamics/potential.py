"""The sum of hills as it grows. It is kept on a fine grid, so the cost is that of the hills plus that of the frames."""

from itertools import pairwise

import numpy as np

from mdmanifold import kernels
from mdmanifold.errors import InputError
from mdmanifold.weights.metadynamics.hills import Hills

_CELLS_PER_WIDTH = {1: 16.0, 2: 4.0, 3: 2.5}
_COARSEST = 1.5  # cells in a width
_MOST_CELLS = 1 << 24
_LEAST_AROUND = 64  # cells in a period; a hill wider than its circle has a ridge on the far side


class Potential:
    """Starts empty. Energies are in the unit of the hills."""

    def __init__(self, hills: Hills) -> None:
        if (dimensions := len(hills.variables)) > 3:
            raise _too_large(hills, f"{dimensions} variables, and at most 3 can be summed")
        variances = np.diagonal(hills.covariances, axis1=1, axis2=2)
        precisions = np.linalg.inv(hills.covariances) if hills.adaptive else np.eye(dimensions) / variances[:, None]
        reaches = np.sqrt(2 * kernels.hills.CUTOFF * variances)
        narrow = np.quantile(np.diagonal(precisions, axis1=1, axis2=2), 0.98, axis=0) ** -0.5
        ends = zip((hills.centres - reaches).min(axis=0), (hills.centres + reaches).max(axis=0), strict=True)
        self._low, high = np.transpose([domain or its for domain, its in zip(hills.domains, ends, strict=True)])
        periodic, widths = np.array([bool(domain) for domain in hills.domains]), (high - self._low) / narrow
        fineness = min(_CELLS_PER_WIDTH[dimensions], (_MOST_CELLS / widths.prod()) ** (1 / dimensions))
        if fineness < _COARSEST:
            raise _too_large(hills, f"a range of {' x '.join(f'{width:,.0f}' for width in widths)} widths")
        cells = np.maximum(np.ceil(widths * fineness), _LEAST_AROUND * periodic).astype(int)

        self.hills, self._step, self._missing = hills, (high - self._low) / cells, 3 - dimensions
        self._grid = np.zeros((*[1] * self._missing, *(cells + ~periodic)))
        self._periodic = np.pad(periodic, (self._missing, 0))
        drops = np.exp(-kernels.hills.CUTOFF) * hills.stretched
        self._in_cells = (
            self._padded((hills.centres - self._low) / self._step),
            np.pad(precisions * np.outer(self._step, self._step), [(0, 0), *[(self._missing, 0)] * 2]),
            self._padded(reaches / self._step),
            hills.heights / (1 - drops),
            drops,
        )

    @property
    def axes(self) -> list[np.ndarray]:
        sizes = self._grid.shape[self._missing :]
        return [low + step * np.arange(size) for low, step, size in zip(self._low, self._step, sizes, strict=True)]

    def grow(self, points: np.ndarray, felt: np.ndarray, kt: float | None = None) -> np.ndarray:
        """Add all the hills, and give the bias V at each of (n, variables) points when its first `felt` were in.

        With `kt`, that is V - c(t).
        """
        order, total = np.argsort(felt, kind="stable"), len(self.hills)
        counts, places, bias = felt[order], self._places(points[order]), np.empty(len(felt))
        # c(t) rises ever more slowly, so it is worked out at ever longer intervals.
        pauses = np.linspace(0, 1, int(np.clip(2e7 / self._grid.size, 30, 400))) ** 2
        edges, offsets = np.unique(np.round(pauses * total).astype(int)), [0.0]
        for start, stop in pairwise(edges):
            rows = slice(*np.searchsorted(counts, [start + (start > 0), stop + 1]))
            hills = tuple(values[start:stop] for values in self._in_cells)
            kernels.hills.replay(self._grid, self._periodic, hills, places[rows], counts[rows] - start, bias[rows])
            offsets.append(self._offset(kt, self.hills.tempering[stop - 1]) if kt else 0.0)
        bias[order] = bias - np.interp(counts, edges, offsets)
        return bias

    def at(self, points: np.ndarray) -> np.ndarray:
        values = np.empty(len(points))
        kernels.hills.interpolate(self._grid, self._periodic, self._places(points), values)
        return values

    def _offset(self, kt: float, tempering: float) -> float:
        """c = kT ln [integral of exp(-F / kT) over that of exp(-(F + V) / kT)], with F = -V / (1 - 1 / gamma)."""
        top = self._grid.max()
        depth = ((self._grid - top) / (kt * (1 - tempering))).astype(np.float32).ravel()
        sums = (np.exp(np.maximum(depth * np.float32(power), -80)).sum(dtype=np.float64) for power in (1, tempering))
        return float(top + kt * np.log(next(sums) / next(sums)))

    def _places(self, points: np.ndarray) -> np.ndarray:
        points = points if self.hills.interval is None else points.clip(*self.hills.interval)
        return self._padded((points - self._low) / self._step)

    def _padded(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.pad(values, [(0, 0), (self._missing, 0)]))


def _too_large(hills: Hills, size: str) -> InputError:
    return InputError(
        f"The hills in {hills.name} span {size}. Compute the final bias at every frame with plumed driver, and give "
        "that with --bias in place of --hills."
    )
