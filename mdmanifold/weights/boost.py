"""Weights of accelerated MD and GaMD, by the second cumulant of the boost.

The mean of exp(dV / kT) is set by a few frames. Where dV is nearly Gaussian, that mean is
exp(mean + variance / 2) of dV / kT, which is worked out here for each region of the coordinates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.tables.table import Table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.units import BOLTZMANN, KJ_PER_MOL
from mdmanifold.weights.bias import bias_per_kt, column_words
from mdmanifold.weights.source import Coverage, WeightSource, normalised
from mdmanifold.weights.tables.columns import BOOST, boost_kt
from mdmanifold.weights.tables.companions import paired, read_companions, unpaired_notes
from mdmanifold.words import cited

_METHOD = "by the second cumulant of the boost potential " + cited(
    "Y. Miao, W. Sinko, L. Pierce, D. Bucher, R. C. Walker and J. A. McCammon, Improved reweighting of accelerated "
    "molecular dynamics simulations for free energy calculation, J. Chem. Theory Comput. 10, 2677 (2014)."
)
_FEWEST = 40  # frames in a region
_GAUSSIAN, _DOUBTFUL, _HOPELESS = 0.01, 0.1, 0.25  # anharmonicities; an exponential distribution has 0.42
_RUNS_DIFFER = 0.05
"""The share of the boost's variance in a region that lies between runs, beyond which their boosts are not the same."""


@dataclass(frozen=True)
class Boosts(WeightSource):
    tables: tuple[Table, ...]
    columns: tuple[list[str], ...]
    """Per table: those that add up to the boost."""
    kts: tuple[float, ...]
    """Per table: kT in their unit."""

    def weigh(self, origin: Origin, coverage: Coverage) -> tuple[Weights, tuple[str, ...]]:
        boost = np.full(len(origin.frame), np.nan)
        for index, rows, positions in paired(self.tables, origin):
            boost[rows] = self.tables[index].numbers(self.columns[index], positions).sum(axis=1) / self.kts[index]
            _refuse_plain_start(boost[rows], origin.frame[rows], self.tables[index].name)
        points = np.asarray(coverage(), dtype=np.float64).reshape(len(boost), -1)
        log_weight, excess, width = np.full(len(boost), -np.inf), np.zeros(len(boost)), np.zeros(len(boost))
        for spans in origin.systems().values():
            runs = [span.start + np.flatnonzero(np.isfinite(boost[span])) for span in spans]
            for alike in _alike(runs, boost, points):
                log_weight[alike], excess[alike], width[alike] = second_cumulant(boost[alike], points[alike])
                log_weight[alike] = normalised(log_weight[alike], self.tables[0].name)
        notes = (
            f"Frames are weighted by the second cumulant of the boost, {' + '.join(self.columns[0])}, which is "
            f"{np.nanmean(boost):.3g} kT on average and varies by {np.sqrt(np.mean(width**2)):.2g} kT within a region.",
            _judged(excess, width, self.tables[0].name),
            *unpaired_notes(boost),
        )
        return Weights(normalised(log_weight, self.tables[0].name), _METHOD), notes


def open_boosts(options: BiasOptions, energy: EnergyOptions, inputs: Sequence[Any]) -> Boosts:
    tables = read_companions(options.boost, inputs, "--boost")
    columns, kts = zip(*(_boost_of(table, options, energy) for table in tables), strict=True)
    return Boosts(tables, columns, kts)


def second_cumulant(boost: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per frame: ln(weight), its boost less its region's mean, and that region's standard deviation, all in kT."""
    regions = _regions(points, boost)
    counts = np.bincount(regions)

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.bincount(regions, values) / counts)[regions]

    excess = boost - mean(boost)
    variance = mean(excess**2) * (counts / np.maximum(counts - 1, 1))[regions]
    # A region's weight is shared out as exp(power * dV / kT). This power makes the shares as uneven as the cumulants
    # are uncertain, so that error bars hold that uncertainty. For a mild boost it is 1, and the weights are exact.
    power = np.sqrt(np.log1p(variance + variance**2 / 2 + 1e-12) / (variance + 1e-12))
    share = power * excess - np.log(mean(np.exp(power * excess)))
    noise = (variance + variance**2 / 2) / counts[regions]  # in an exponent, noise adds half its variance
    return boost - excess + variance / 2 - noise / 2 + share, excess, np.sqrt(variance)


def anharmonicity(values: np.ndarray) -> float:
    """The entropy of a Gaussian with their variance, less their own: 0 for a Gaussian, and positive for all else."""
    step = 3.5 * len(values) ** (-1 / 3)
    counts = np.unique(np.floor((values - values.mean()) / (step * values.std())), return_counts=True)[1]
    shares = counts / len(values)
    entropy = np.log(step) - shares @ np.log(shares) + (len(counts) - 1) / (2 * len(values))
    # Bins add a variance of their own.
    return max(float((1 + np.log(2 * np.pi * (1 + step**2 / 12))) / 2 - entropy), 0.0)


def _regions(points: np.ndarray, boost: np.ndarray) -> np.ndarray:
    """Each point's region. They hold equally many, enough to know the cumulants to about half a kT."""
    regions = _equal_cells(points, max(_FEWEST, np.sqrt(len(points))))
    variance = np.mean((boost - (np.bincount(regions, boost) / np.bincount(regions))[regions]) ** 2)
    return _equal_cells(points, max(_FEWEST, min(4 * variance + 2 * variance**2, len(points) / 16)))


def _equal_cells(points: np.ndarray, size: float) -> np.ndarray:
    """Slabs along the first axis, each cut along the next. Equal points stay together."""
    cells = np.zeros(len(points), np.int64)
    cuts = max(int((len(points) / size) ** (1 / points.shape[1])), 1)
    for values in points.T:
        ranks = np.unique(values, return_inverse=True)[1]
        keys = cells * len(points) + ranks
        ordered, counts = np.sort(keys), np.bincount(cells)
        within = np.searchsorted(ordered, keys) - (np.cumsum(counts) - counts)[cells]
        cells = np.unique(cells * cuts + within * cuts // counts[cells], return_inverse=True)[1]
    return cells


def _alike(runs: list[np.ndarray], boost: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
    """The rows of all runs together, unless each has a boost of its own, as GaMD runs that were tuned apart have."""
    rows = np.concatenate(runs)
    if len(runs) == 1:
        return [rows]
    excess, lengths = second_cumulant(boost[rows], points[rows])[1], np.array(list(map(len, runs)))
    between = np.sum(np.add.reduceat(excess, np.cumsum(lengths) - lengths) ** 2 / lengths)
    return runs if between > (_RUNS_DIFFER + 2 * len(runs) / len(rows)) * (excess @ excess) else [rows]


def _judged(excess: np.ndarray, width: np.ndarray, name: str) -> str:
    """Where the boost varies by less than kT, the higher cumulants are small whatever its shape."""
    matters = np.mean(width > 1) > 0.05
    rows = width > (1 if matters else 1e-9)
    value = anharmonicity(excess[rows] / width[rows]) if rows.sum() > 2 else 0.0
    stated = f"The boost's anharmonicity is {value:.2g}"
    if not matters:
        return f"{stated}, and it varies so little that the second cumulant suffices."
    if value > _HOPELESS:
        raise InputError(
            f"{stated} in {name}: it is far from Gaussian, so its second cumulant gives no free energy. Either it "
            "changed during the run, and the part before needs --skip, or the run needs a lower boost."
        )
    if value > _DOUBTFUL:
        warn(f"{stated}, so free energies may be off by more than their error bars. Run with a lower boost.")
    if value > _GAUSSIAN:
        return f"{stated}. Up to {_GAUSSIAN} counts as Gaussian; error bars leave out the higher cumulants."
    return f"{stated}, so it is as good as Gaussian and the second cumulant suffices."


def _refuse_plain_start(boost: np.ndarray, frames: np.ndarray, name: str) -> None:
    """GaMD gathers its statistics in plain MD first."""
    start = int(np.argmax(boost != 0))
    if start > max(_FEWEST, len(boost) / 100) and np.mean(boost[start:] == 0) < 0.1:
        raise InputError(
            f"{name} has no boost for its first {frames[start]:,} frames, and all frames must have the same one. "
            f"Keep only the production run, with --skip {frames[start]} or more."
        )


def _boost_of(table: Table, options: BiasOptions, energy: EnergyOptions) -> tuple[list[str], float]:
    """The columns that add up to the boost, and kT in their unit."""
    names = list(table.values.columns)
    if options.bias_column is not None:
        return table.pick(column_words(options.bias_column)), bias_per_kt(options.bias_unit, energy)
    if kt := boost_kt(table):
        made_at = kt * KJ_PER_MOL["kcal/mol"]
        if energy.thermal_energy and abs(energy.thermal_energy / made_at - 1) > 0.005:
            raise InputError(
                f"The first column of {table.name} was worked out for {made_at / BOLTZMANN:.0f} K, not "
                f"{energy.thermal_energy / BOLTZMANN:.0f} K. Correct --temperature or, if it is right, add "
                "--bias-column 3 --bias-unit kcal/mol."
            )
        return names[:1], 1.0
    if named := [name for name in names if BOOST.fullmatch(name)]:
        return named, bias_per_kt("kcal/mol", energy)
    raise InputError(
        f"{table.name} is neither a gamd.log with its header nor PyReweighting's weights.dat. Name the columns that "
        f"add up to the boost with --bias-column, and give their --bias-unit. {table.listing()}"
    )
