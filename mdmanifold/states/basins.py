"""Basins as sets of frames: their populations, free energies, errors, transitions and typical frames."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.landscape.density import Density
from mdmanifold.options.landscape import BasinOptions
from mdmanifold.states.watershed import find_catchments
from mdmanifold.weights import bootstrap as uncertainty

_REPLICATES = 2000
_DEEPEST_CORE = 2.0
"""A basin's core reaches halfway up to its lowest way out, and at most this many kT."""
_BOUNDARY_ERROR = 0.05
"""The standard error of a boundary, in the chance of reaching either side. It is what other landmarks move it by."""
_BOUNDARY_DRAWS = 100
_SPILL = 0.05
"""A run with less than this share of a basin's usual population only brushed it: basins overlap on any map."""


@dataclass(frozen=True)
class Tally:
    """What one system, or all together, says about each basin. An error is NaN where it cannot be determined."""

    populations: np.ndarray
    transitions: np.ndarray
    """[from, to]: arrivals in one basin's core when the last core visited was another's."""
    exchanging: np.ndarray
    """Whether a basin was both reached from the most populated one and left for it, directly or through others."""
    replicates: np.ndarray
    """(replicates, basins) resampled populations."""

    @property
    def population_errors(self) -> np.ndarray:
        settled = self.exchanging & (self.exchanging.sum() > 1 or len(self.populations) == 1)
        return np.where(settled, self.replicates.std(axis=0), np.nan)

    @property
    def delta_f(self) -> np.ndarray:
        """-ln(p / p_first), in kT."""
        return np.log(self.populations[0] / self.populations)

    @property
    def delta_f_errors(self) -> np.ndarray:
        errors = np.where(self.exchanging, np.log(self.replicates / self.replicates[:, :1]).std(axis=0), np.nan)
        errors[0] = 0
        return errors


class Partition:
    """The frames of an ensemble shared out among basins, which are numbered from 0, most populated first."""

    def __init__(self, density: Density, options: BasinOptions):
        if not options.min_depth >= 0:
            raise InputError(f"--min-depth is {options.min_depth}. Give a depth in kT, 0 or more.")
        self.density, self.ensemble, self._options = density, density.ensemble, options
        catchments = find_catchments(density, options.min_depth)
        populations = np.bincount(catchments.basin_of_cell[density.cells], self.ensemble.weights)
        order = np.argsort(-populations, kind="stable")[: np.count_nonzero(populations)]
        number = np.zeros(len(catchments.minima), dtype=np.int16)
        number[order] = np.arange(len(order))

        self.by_distance = catchments.by_distance
        self.basin_of_cell = number[catchments.basin_of_cell]
        self.labels = self.basin_of_cell[density.cells]
        self._chances = catchments.chances[:, order]
        self.minima, self.depths = catchments.minima[order], catchments.depths[order]
        self.positions = density.lattice.centres(self.minima)
        floor = catchments.floors[order] - np.minimum(catchments.depths[order] / 2, _DEEPEST_CORE)
        self.in_core = (catchments.height >= floor[self.basin_of_cell])[density.cells]

        self.blocks: list[uncertainty.Blocks] = []
        self.systems: dict[str, Tally] = {}
        self._links = np.zeros((len(self), len(self)), dtype=bool)
        for name, runs in self.ensemble.systems.items():
            self.systems[name] = self._tally(name, runs)
        tallies = self.systems.values()
        self.pooled = Tally(
            populations[order],
            np.sum([tally.transitions for tally in tallies], axis=0),
            _exchanging_with(0, self._links),
            np.mean([tally.replicates for tally in tallies], axis=0),
        )

    def __len__(self) -> int:
        return len(self.minima)

    @cached_property
    def typical_rows(self) -> list[int]:
        """Per basin: a frame at its minimum, of good weight and fit, that is not merely passing through."""
        rows = []
        for basin, position in enumerate(self.positions):
            members = np.flatnonzero(self.labels == basin)
            closest = members[_smallest(self._distances(members, position), min(len(members) // 10 + 1, 200))]
            weights = self.ensemble.weights[closest]
            closest = closest[weights >= np.median(weights)]
            if self.ensemble.misfit is not None:
                closest = closest[_smallest(self.ensemble.misfit[closest], len(closest) // 4 + 1)]
            around = (closest[:, None] + np.arange(-2, 3)).clip(0, len(self.ensemble) - 1)
            staying = np.sqrt(self._distances(around.ravel(), position)).reshape(around.shape).sum(axis=1)
            rows.append(int(closest[staying.argmin()]))
        return rows

    def surface_blocks(self) -> list[uncertainty.Blocks]:
        """Blocks for the error map. They must also outlast slow drift within a basin, as seen in each coordinate."""
        if self._options.resample == "runs":
            return self.blocks
        ensemble = self.ensemble
        quadrants = sum((values > values.mean()) << axis for axis, values in enumerate(ensemble.points.T))
        drifting = (
            uncertainty.automatic_blocks(runs, np.asarray(quadrants), ensemble.weights, np.ones(4, dtype=bool))
            for runs in ensemble.systems.values()
        )
        pairs = zip(self.blocks, drifting, strict=True)
        return [max(pair, key=lambda blocks: blocks.inefficiency.max()) for pair in pairs]

    def sample(self, basin: int, size: int, runs: list[slice]) -> np.ndarray:
        """Up to `size` different rows of a basin, spread through `runs` in proportion to their weights."""
        members = np.concatenate([np.flatnonzero(self.labels[run] == basin) + run.start for run in runs])
        cumulative = np.cumsum(self.ensemble.weights[members])
        size = min(size, len(members))
        return np.unique(members[np.searchsorted(cumulative, (np.arange(size) + 0.5) / size * cumulative[-1])])

    def convergence(self, steps: int = 50) -> tuple[np.ndarray, np.ndarray]:
        """Shares of each run, and the (steps, basins) free energies in kT that the runs give up to there."""
        totals = np.zeros((steps, len(self)))
        for runs in self.ensemble.systems.values():
            sums = np.zeros(totals.size)
            for run in runs:
                step = np.arange(run.stop - run.start) * steps // (run.stop - run.start)
                sums += np.bincount(step * len(self) + self.labels[run], self.ensemble.weights[run], totals.size)
            so_far = sums.reshape(totals.shape).cumsum(axis=0)
            totals += so_far / np.maximum(so_far.sum(axis=1, keepdims=True), 1e-300)
        totals[totals == 0] = np.nan
        return np.arange(1, steps + 1) / steps, np.log(totals[:, :1] / totals)

    def _distances(self, rows: np.ndarray, position: np.ndarray) -> np.ndarray:
        return self.density.lattice.squared_distances(self.ensemble.points[rows], position)

    def _sums(self, runs: list[slice]) -> np.ndarray:
        """The weight in each basin."""
        return np.sum([np.bincount(self.labels[run], self.ensemble.weights[run], len(self)) for run in runs], axis=0)

    def _boundary_ratios(self, runs: list[slice]) -> np.ndarray:
        """(replicates, basins) factors on the populations from boundaries drawn elsewhere, alike for every system."""
        mass = self.density.histogram(self.ensemble.weights, runs).ravel()
        usual = np.bincount(self.basin_of_cell, mass, len(self))
        doubtful = (mass > 0) & (self._chances.max(axis=1) < 0.75)
        chances, mass = self._chances[doubtful], mass[doubtful]
        sure = usual - np.bincount(self.basin_of_cell[doubtful], mass, len(self))
        tilts = np.random.default_rng(0).normal(0, 2**0.5 * _BOUNDARY_ERROR, (_BOUNDARY_DRAWS, len(self)))
        drawn = sure + np.array([np.bincount((chances + tilt).argmax(axis=1), mass, len(self)) for tilt in tilts])
        ratios = np.divide(drawn, usual, out=np.ones_like(drawn), where=drawn * usual > 0)
        return np.tile(ratios, (_REPLICATES // _BOUNDARY_DRAWS, 1))

    def _tally(self, name: str, runs: list[slice]) -> Tally:
        resample = self._options.resample
        populations = self._sums(runs)
        populations /= populations.sum()
        transitions, links = _count_transitions([self.labels[run][self.in_core[run]] for run in runs], len(self))
        self._links |= links
        exchanging = _exchanging_with(int(populations.argmax()), links)
        if resample == "blocks":
            blocks = uncertainty.automatic_blocks(runs, self.labels, self.ensemble.weights, exchanging)
        elif resample == "runs" and len(runs) > 1:
            blocks = uncertainty.whole_runs(runs, len(self))
        else:
            raise InputError(
                f"--resample {resample} cannot be used on {name or 'this map'}, which has {len(runs)} run(s). "
                "Use --resample blocks, or --resample runs with two or more replicas."
            )
        sums = np.array([self._sums(piece) for piece in blocks.pieces])
        drawn = blocks.resample(sums, _REPLICATES, seed=len(self.blocks))
        self.blocks.append(blocks)
        ratios = np.divide(drawn, populations, out=np.ones_like(drawn), where=populations > 0)
        replicates = populations * ratios ** blocks.widening() * self._boundary_ratios(runs)
        return Tally(populations, transitions, exchanging, replicates / replicates.sum(axis=1, keepdims=True))


def _count_transitions(visits: list[np.ndarray], n_basins: int) -> tuple[np.ndarray, np.ndarray]:
    """From each run's sequence of cores: the transition counts, and which of them show a real exchange."""
    counts = np.array([np.bincount(cores, minlength=n_basins) for cores in visits])
    usual = counts.sum(axis=0) / max(counts.sum(), 1)
    transitions, links = np.zeros((n_basins, n_basins), dtype=int), np.zeros((n_basins, n_basins), dtype=bool)
    for cores, count in zip(visits, counts, strict=True):
        changes = np.flatnonzero(cores[1:] != cores[:-1])
        pairs = cores[changes].astype(int) * n_basins + cores[changes + 1]
        found = np.bincount(pairs, minlength=transitions.size).reshape(transitions.shape)
        transitions += found
        reached = count >= _SPILL * usual * len(cores)
        links |= (found > 0) & np.outer(reached, reached)
    return transitions, links


def _exchanging_with(basin: int, links: np.ndarray) -> np.ndarray:
    reach = links | np.eye(len(links), dtype=bool)
    for _ in range(len(links).bit_length()):
        reach = reach @ reach
    return reach[basin] & reach[:, basin]


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argpartition(values, count - 1)[:count])
