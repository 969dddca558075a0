"""Free-energy surfaces, F = -kT ln p: of all frames, of each system, and the differences between systems."""

from dataclasses import dataclass, replace

import numpy as np

from mdmanifold.landscape.density import Density
from mdmanifold.landscape.lattice import Lattice
from mdmanifold.landscape.projection import Coordinate
from mdmanifold.parallel import ordered_map, single_threaded_blas, spans
from mdmanifold.units import EnergyUnit
from mdmanifold.weights.bootstrap import Blocks

_REPLICATES = {1: 1000, 2: 64}
"""By dimension. An error is uncertain by 1 / sqrt(2 replicates) of itself; those of a profile cost little."""
_SUPPORT_FOR_DIFFERENCE = 3
"""A difference doubles the noise, so it is shown only well inside both systems' sampled regions."""


@dataclass(frozen=True)
class Grid:
    """An energy on a regular grid of one or two coordinates."""

    lattice: Lattice
    coordinates: tuple[Coordinate, ...]
    unit: str
    unmasked: np.ndarray
    """As `values`, but continued into unsampled space by the kernel's tails. May be infinite."""
    support: np.ndarray
    """At least 1 where the space is sampled."""
    smoothed: bool
    """False for a histogram."""

    @property
    def values(self) -> np.ndarray:
        """Indexed [x, y]; NaN where unsampled."""
        return np.where((self.support >= 1) & np.isfinite(self.unmasked), self.unmasked, np.nan)

    @property
    def axes(self) -> tuple[np.ndarray, ...]:
        """The cells' centres along each coordinate."""
        return self.lattice.axes

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(coordinate.name for coordinate in self.coordinates)

    @property
    def periods(self) -> tuple[float, ...]:
        """Per axis: its period, or 0."""
        return tuple(coordinate.period for coordinate in self.coordinates)

    def at(self, points: np.ndarray) -> np.ndarray:
        """The value at each of (n, dimensions) points; NaN where unsampled."""
        cells, outside = self.lattice.locate(np.asarray(points, dtype=float).reshape(-1, len(self.coordinates)))
        return np.where(outside, np.nan, self.values.ravel()[cells])


def grid_of(density: Density, unit: EnergyUnit, in_kt: np.ndarray, support: np.ndarray) -> Grid:
    coordinates = density.ensemble.coordinates
    return Grid(density.lattice, coordinates, unit.name, in_kt * unit.per_kt, support, density.smoothing > 0)


def free_energy(density: Density, unit: EnergyUnit) -> Grid:
    """Of all frames, zero at the minimum."""
    return _relative(density, unit, [(density.estimate(density.mass), density.support(density.counts))])[0]


def system_free_energies(density: Density, unit: EnergyUnit) -> dict[str, Grid]:
    """Of each system, normalised on its own and smoothed by the same kernels. Zero is the lowest point of any."""
    ensemble = density.ensemble
    fields = [
        (density.estimate(density.histogram(ensemble.weights, runs)), density.support(density.histogram(None, runs)))
        for runs in ensemble.systems.values()
    ]
    grids = zip(ensemble.systems, _relative(density, unit, fields), strict=True)
    return {name: replace(grid, unmasked=grid.unmasked * ensemble.relative_kt(name)) for name, grid in grids}


def difference(grid: Grid, reference: Grid) -> Grid:
    """`grid` minus `reference`, where both are sampled."""
    with np.errstate(invalid="ignore"):
        change = grid.unmasked - reference.unmasked
    support = np.minimum(grid.support, reference.support) / (_SUPPORT_FOR_DIFFERENCE if grid.smoothed else 1)
    return Grid(grid.lattice, grid.coordinates, grid.unit, change, support, grid.smoothed)


def _relative(density: Density, unit: EnergyUnit, fields: list[tuple[np.ndarray, np.ndarray]]) -> list[Grid]:
    highest = max(probability[support >= 1].max(initial=0) for probability, support in fields)
    with np.errstate(divide="ignore"):
        return [
            grid_of(density, unit, np.log(highest) - np.log(probability), support) for probability, support in fields
        ]


def error_map(density: Density, systems: list[Blocks]) -> np.ndarray:
    """The standard error of -ln p in each cell, in kT."""
    ensemble, shape, size = density.ensemble, density.lattice.shape, density.lattice.size
    cells, masses = np.where(density.outliers, size, density.cells), np.zeros((_REPLICATES[len(shape)], size))
    for seed, (name, blocks) in enumerate(zip(ensemble.systems, systems, strict=True)):
        masses += ensemble.resample(name, blocks, cells, size + 1, len(masses), seed)[:, :size]

    def log_probability(some: slice) -> np.ndarray:
        return np.log(density.estimate(masses[some].reshape(-1, *shape)) + 1e-300)

    with single_threaded_blas():
        stacks = ordered_map(log_probability, spans(len(masses), 50_000 // size + 1))
        spread = np.concatenate(list(stacks)).std(axis=0, ddof=1)
    return spread * np.max([blocks.widening().max() for blocks in systems])
