"""Binned kernel density with an automatic width that widens where frames are scarce.

Frames are counted into cells once, and everything else works on the grid, so its cost does not grow with the run.
"""

from collections.abc import Sequence

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.landscape.lattice import Lattice
from mdmanifold.landscape.projection import Projection
from mdmanifold.parallel import single_threaded_blas
from mdmanifold.sampling import even_steps

# Widths are standard deviations, as shares of the grid's extent.
_NARROWEST = {1: 0.005, 2: 0.009}
"""By dimension. It keeps a state visible when the map squeezes it to a point."""
_WIDEST_ADAPTED = 0.035
_FRAMES_WANTED = 60
"""A kernel is widened until it covers about this many frames."""
_LEVELS = 4
_DEFAULT_BINS = {1: 400, 2: 200}
_MOST_BINS = 1000


class Density:
    """The probability per cell. `smoothing` multiplies the automatic width; 0 gives the histogram."""

    def __init__(self, ensemble: Projection, bins: int | Sequence[int] | str | None = None, smoothing: float = 1.0):
        if not 0 <= smoothing < np.inf:
            raise InputError(f"--smoothing is {smoothing}. Give a positive multiple of the automatic width, or 0.")
        self.ensemble = ensemble
        self.smoothing = smoothing
        self.lattice = Lattice.around(ensemble, _grid_shape(bins, ensemble, smoothing > 0))
        self.cells, self.outliers = self.lattice.locate(ensemble.points)
        self.counts, self.mass = self.histogram(None), self.histogram(ensemble.weights)
        automatic = _automatic_width(self.lattice, self.mass, _sample_size(ensemble))
        self.width = np.maximum(automatic, 0.8 * even_steps(ensemble.points) / self.lattice.extent) * smoothing
        self._levels = self._split_by_scarcity() if smoothing else []

    def histogram(self, weights: np.ndarray | None, runs: Sequence[slice] = (slice(None),)) -> np.ndarray:
        """The sum of `weights` in each cell, or the count for None, over the rows of `runs`."""
        total = np.zeros(self.lattice.size)
        for run in runs:
            cells, outliers = self.cells[run], np.flatnonzero(self.outliers[run])
            amounts = None if weights is None else weights[run]
            if len(outliers):
                cells, amounts = np.delete(cells, outliers), None if amounts is None else np.delete(amounts, outliers)
            total += np.bincount(cells, amounts, total.size)
        return total.reshape(self.lattice.shape)

    def smooth(self, histogram: np.ndarray, power: int = 1) -> np.ndarray:
        """Spread each cell's content by that cell's kernel, raised to `power`."""
        if not self._levels:
            return histogram
        return np.sum(
            [
                convolve(histogram * share, kernels if power == 1 else [kernel**power for kernel in kernels])
                for share, kernels in self._levels
            ],
            axis=0,
        )

    def estimate(self, mass: np.ndarray) -> np.ndarray:
        """The probability per cell, from a histogram of weights, or from each of a stack.

        Plain smoothing lowers barriers, as mass slides off steep slopes. Tilting each kernel by the square root of a
        first estimate cancels that, exactly so on a constant slope, and still conserves the mass.
        """
        if not self._levels:
            return mass
        tilt = np.sqrt(self.smooth(mass))
        sources = ((mass * share / (convolve(tilt, kernels) + 1e-300), kernels) for share, kernels in self._levels)
        return tilt * sum(convolve(source, kernels) for source, kernels in sources)

    def support(self, counts: np.ndarray) -> np.ndarray:
        """At least 1 where these frames sample the grid: a frame is close, and more than one is within reach."""
        if not self._levels:
            return counts
        reach = np.clip(0.6 * self.width, 0.012, 0.025)
        closeness = convolve((counts > 0).astype(float), _gaussians(self.lattice, reach, unit_sum=False)) / np.exp(-2)
        smoothed = self.smooth(counts)
        lone_frame = np.prod([kernel[0, 0] for kernel in self._levels[-1][1]])
        # On a coarse grid, or with very few frames, a lone frame is all there is to show.
        enough = min(1.5 * lone_frame, 0.02 * smoothed.max())
        return np.minimum(closeness, smoothed / enough) if enough else closeness

    def _split_by_scarcity(self) -> list[tuple[np.ndarray, list[np.ndarray]]]:
        """A few kernels from narrow to wide, each with the share of every cell's content that it spreads."""
        widest = np.maximum(self.width, _WIDEST_ADAPTED * self.smoothing)
        if np.allclose(widest, self.width):
            return [(np.ones(self.lattice.shape), _gaussians(self.lattice, self.width))]
        widths = np.geomspace(self.width, widest, _LEVELS)
        level = np.zeros(self.lattice.shape)
        for width in widths[:-1]:
            covered = convolve(self.counts, _gaussians(self.lattice, width, unit_sum=False))
            level += np.clip(np.log2(_FRAMES_WANTED / np.maximum(covered, 1)), 0, 1)
        return [
            (np.maximum(1 - np.abs(level - index), 0), _gaussians(self.lattice, width))
            for index, width in enumerate(widths)
        ]


def convolve(field: np.ndarray, kernels: Sequence[np.ndarray]) -> np.ndarray:
    """Convolve with a separable kernel, given as one symmetric matrix per axis. `field` may be a stack of fields."""
    with single_threaded_blas():  # products this small are far slower on threads when the machine is busy
        return (kernels[0] @ field if len(kernels) == 2 else field) @ kernels[-1]


def _gaussians(lattice: Lattice, widths: np.ndarray, unit_sum: bool = True) -> list[np.ndarray]:
    kernels = []
    for axis, width in enumerate(widths):
        apart = np.minimum(lattice.separations(axis) / width, 6)
        kernel = np.where(apart < 6, np.exp(-0.5 * apart**2), 0)
        kernels.append(kernel / kernel[len(kernel) // 2].sum() if unit_sum else kernel)
    return kernels


def _automatic_width(lattice: Lattice, mass: np.ndarray, size: float) -> np.ndarray:
    """Scott's rule, h = 1.2 s n^(-1 / (d + 4)), with s the width of the peaks and not that of the whole cloud.

    s^2 = integral of p^2 over twice the integral of (dp/dx)^2, which for a Gaussian is its variance. It is measured on
    the density smoothed by h, so the two are iterated from a wide start. The factor 1.2 offsets the tilt's noise.
    """
    dimensions = len(lattice.shape)
    narrowest = min(max(_NARROWEST[dimensions], 0.45 * size ** (-1 / dimensions)), 0.08)  # the frames' spacing
    width = np.full(dimensions, 0.05)
    for _ in range(4):
        pilot = convolve(mass, _gaussians(lattice, width))
        slopes = np.array([np.sum(np.diff(pilot, axis=axis) ** 2) * n**2 for axis, n in enumerate(lattice.shape)])
        peak_width = np.sqrt(np.sum(pilot**2) / np.maximum(2 * slopes, 1e-300))
        width = np.clip(1.2 * np.minimum(peak_width, 0.25) * size ** (-1 / (dimensions + 4)), narrowest, 0.08)
    return width


def _sample_size(ensemble: Projection) -> float:
    """Windows sample everywhere alike, even where a few frames beyond the last one hold nearly all the weight."""
    windows = [len(each.names) for each in ensemble.couplings.values() if each.kind == "window"]
    return max(ensemble.effective_size, len(ensemble) / sum(windows) if windows else 0)


def _grid_shape(bins: int | Sequence[int] | str | None, ensemble: Projection, smoothed: bool) -> tuple[int, ...]:
    dimensions = len(ensemble.coordinates)
    if bins is None:
        for_histogram = int(np.clip(4 * _sample_size(ensemble) ** (1 / (dimensions + 2)), 10, 200))
        return (_DEFAULT_BINS[dimensions] if smoothed else for_histogram,) * dimensions
    words = bins.split(",") if isinstance(bins, str) else np.ravel(bins).astype(str)
    shape = tuple(int(word) if word.strip().isdecimal() else 0 for word in words)
    if len(shape) not in (1, dimensions) or not all(2 <= n <= _MOST_BINS for n in shape):
        raise InputError(
            f"--bins is {bins}. Give a whole number from 2 to {_MOST_BINS}, or one for each axis, as in 30,50."
        )
    return shape * (dimensions // len(shape))
