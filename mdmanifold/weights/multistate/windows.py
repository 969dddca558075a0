"""Umbrella windows: runs held at different places by k/2 (x - centre)^2."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.runs.spans import rows_of
from mdmanifold.frames.tables.table import Table, read_table
from mdmanifold.frames.tables.table_frames import open_tables
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import InputOptions
from mdmanifold.parallel import ordered_map
from mdmanifold.record import Origin, Weights
from mdmanifold.weights.bias import bias_per_kt
from mdmanifold.weights.multistate import mbar
from mdmanifold.weights.multistate.coupling import Coupling, as_fitted
from mdmanifold.weights.multistate.mbar import Potentials, Samples
from mdmanifold.weights.multistate.window_checks import WindowChecks, misfit
from mdmanifold.weights.multistate.window_list import WindowList, read_window_list
from mdmanifold.weights.source import Coverage, WeightSource, normalised
from mdmanifold.weights.tables.companions import paired
from mdmanifold.words import counted

_FAR_FROM_WINDOW = 10  # kT above nearly all of the bias that the run has later


@dataclass(frozen=True)
class Windows(WeightSource):
    listed: WindowList
    tables: list[Table]
    columns: list[str]
    """The restrained ones, as the first table names them."""
    periods: np.ndarray
    unit: str
    per_kt: float

    def weigh(self, origin: Origin, coverage: Coverage) -> tuple[Weights, tuple[str, ...]]:
        steps, systems, notes = np.empty(len(origin.frame), np.intp), [], []
        for runs in origin.systems().values():
            steps[rows_of(runs)] = mbar.steps_of(runs)
        spans, log_weight = origin.input_spans(), np.empty(len(steps))
        series = {
            window: self._series(window, positions, steps[spans[window]], origin.lengths[window])
            for window, _, positions in paired(self.tables, origin)
        }
        for label, runs in origin.systems().items():
            rows = rows_of(runs)
            own = [window for window in spans if (origin.labels[window] if origin.labels else "") == label]
            frames, sampled = (Samples.joined(parts) for parts in zip(*map(series.__getitem__, own), strict=True))
            coupling, found, remarks = self._join(frames, sampled, label)
            log_weight[rows] = normalised(found, self.listed.name)
            systems.append(coupling)
            notes += [f"{label}: {remark}" if label else remark for remark in remarks]
        if unused := int(np.isneginf(log_weight).sum()):
            notes.append(
                f"Gave no weight to {counted(unused, 'frame')} from before a run reached its window, or after its "
                "series ends. Leave out the rest of the equilibration with --begin or --skip."
            )
        summary = (
            f"Joined {counted(len(self.tables), 'umbrella window')} on {' and '.join(self.columns)} by MBAR, with the "
            f"bias k/2 (x - centre)^2 in {self.unit}."
        )
        method = f"across {len(self.tables)} umbrella windows by MBAR {mbar.CITATION}"
        return Weights(log_weight, method, as_fitted(systems)), (summary, *notes)

    def _potentials(self, windows: np.ndarray) -> Potentials:
        centres, stiffness = self.listed.centres[windows].T, self.listed.force_constants[windows].T / self.per_kt
        return Potentials(np.ascontiguousarray([centres, stiffness / 2, np.zeros_like(centres)]), self.periods)

    def _distinct(self, window_of_row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One window for each different bias, in order of their centres, and every window's place among these."""
        present, place = np.flatnonzero(np.bincount(window_of_row)), np.zeros(len(self.tables), np.intp)
        biases = np.hstack([self.listed.centres, self.listed.force_constants])[present]
        _, first, place[present] = np.unique(biases, axis=0, return_index=True, return_inverse=True)
        return present[first], place

    def _series(self, window: int, positions: np.ndarray, steps: np.ndarray, length: int) -> tuple[Samples, Samples]:
        """A window's frames; and all the rows of its series over their time, which may be many more."""
        table, rows = self.tables[window], positions
        if len(table.values) > length and len(positions):
            current = np.concatenate(table.runs.rows)
            rows = np.union1d(positions, current[(current >= positions[0]) & (current <= positions[-1])])
        values = table.numbers(_counterparts(self.columns, self.tables[0], table), rows)
        # Windows often start from one structure. Its frames would count for other windows, and hide a gap.
        bias = self._potentials(np.array([window])).energies(values, np.array(0))
        arrived = np.maximum.accumulate(bias <= np.quantile(bias[len(bias) // 2 :], 0.99) + _FAR_FROM_WINDOW)
        latest = np.searchsorted(positions, rows, "right") - 1
        sampled = Samples(values, np.full(len(rows), window), arrived.astype(float), steps[latest])
        if len(rows) == len(positions) == len(steps):
            return sampled, sampled
        frames = sampled[np.searchsorted(rows, positions)[np.arange(len(steps)).clip(max=len(positions) - 1)]]
        frames.counts[len(positions) :] = 0
        return frames, sampled

    def _join(self, frames: Samples, sampled: Samples, label: str) -> tuple[Coupling, np.ndarray, list[str]]:
        windows, place = self._distinct(sampled.owners)
        frames, sampled = (replace(each, owners=place[each.owners]) for each in (frames, sampled))
        potentials, paths = self._potentials(windows), [os.path.abspath(path) for path in self.listed.series]
        folder = os.path.commonpath(list(map(os.path.dirname, paths)))
        names = [os.path.relpath(paths[window], folder) for window in windows]
        title = self.listed.name + (f", for {label}" if label else "")
        checks = WindowChecks(title, names, self.columns, self.unit, sampled, potentials)
        checks.refuse_missing_period()
        if several := len(windows) > 1:
            checks.refuse_contradicted_constants()
        checks.refuse_impossible_widths()
        solution, log_weight = mbar.solve(sampled, potentials)
        notes = checks.of_solution(solution, log_weight) if several else []
        if not np.array_equal(frames.counts, sampled.counts):
            solution, log_weight = mbar.carried_over(solution, sampled, frames)
        if len(sampled.counts) > len(frames.counts):
            notes.append(
                f"The windows' offsets are from all {len(sampled.counts):,} rows of their series in that time."
            )
        return Coupling("window", names, solution if several else None), log_weight, notes


def open_windows(options: BiasOptions, energy: EnergyOptions, inputs: Sequence[Any], period: float | None) -> Windows:
    """`inputs` are the windows' trajectories or tables, or none where their series are all that is needed."""
    if not isinstance(options.windows, str | os.PathLike):
        raise InputError("Give --windows the path of one file, which lists the windows.")
    for name, value in vars(options).items():
        if value is not None and name not in ("windows", "window_column", "bias_unit"):
            raise InputError(
                f"--{name.replace('_', '-')} cannot be combined with --windows, whose weights follow from the "
                "restraints alone, at one --temperature. Leave it out."
            )
    listed, per_kt = read_window_list(options.windows), bias_per_kt(options.bias_unit, energy)
    _refuse_temperature_column(listed, energy.temperature)
    if inputs:
        _check_order(listed, inputs)
    tables = list(ordered_map(read_table, listed.series))
    dimensions = listed.centres.shape[1]
    if options.window_column is None:
        columns = _restrained(listed, tables, period)
    elif len(columns := tables[0].pick(str(options.window_column))) != dimensions:
        raise InputError(
            f"The windows of {listed.name} have {counted(dimensions, 'coordinate')}, and --window-column names "
            f"{len(columns)}. {tables[0].listing()}"
        )
    reading = InputOptions(columns=",".join(columns), period=period)
    periods = open_tables(tables, reading, separate=True).space.periods
    return Windows(
        listed, tables, columns, np.zeros(dimensions) if periods is None else periods, options.bias_unit, per_kt
    )


def _refuse_temperature_column(listed: WindowList, temperature: float | None) -> None:
    """WHAM's longest line for one coordinate looks like one for two. No slope would show it if k never changes."""
    if listed.centres.shape[1] == 2 and not np.ptp(listed.centres[:, 1]):
        third, last = listed.force_constants.T
        if (last == temperature).all() and (third != last).all():
            raise InputError(
                f'{listed.name}: the lines seem to be "path centre k correlation-time temperature", and four numbers '
                'are read as "x y kx ky". Leave out the last two columns.'
            )


def _counterparts(columns: list[str], first: Table, table: Table) -> list[str]:
    """By name, or else by position."""
    names = list(first.values.columns)
    return table.pick([name if name in table.values else names.index(name) + 1 for name in columns])


def _restrained(listed: WindowList, tables: list[Table], period: float | None) -> list[str]:
    """The first columns after time, as WHAM has it, unless others follow the centres much more closely."""
    first, dimensions = tables[0], listed.centres.shape[1]
    features = [name for name in first.pick(None) if all(name in table.values for table in tables)]
    features = [name for name in features or first.pick(None) if first.values[name].std() != 0]
    if len(features) < dimensions:
        raise InputError(
            f"The windows of {listed.name} have {counted(dimensions, 'coordinate')}, and {first.name} has "
            f"{len(features)} to offer. {first.listing()} Name them with --window-column."
        )
    held = np.flatnonzero(listed.force_constants.all(axis=1))
    if len(features) == 1 or not len(held) or not all(name in table.values for name in features for table in tables):
        return features[:dimensions]
    parts = [
        table.values.iloc[:: len(table.values) // 50 + 1][features].to_numpy(float)
        for table in map(tables.__getitem__, held)
    ]
    values, centres = np.concatenate(parts).T, np.repeat(listed.centres[held], list(map(len, parts)), axis=0).T
    periods = [period or first.period(name) or 360.0 for name in features]
    misfits = np.array([[misfit(x, c, its) for x, its in zip(values, periods, strict=True)] for c in centres])
    misfits = np.nan_to_num(misfits, nan=np.inf) * np.where(np.eye(*misfits.shape), 1, 2)
    best = min(permutations(range(len(features)), dimensions), key=lambda each: misfits[range(dimensions), each].sum())
    return [features[column] for column in best]


def _check_order(listed: WindowList, inputs: Sequence[Any]) -> None:
    if len(inputs) != len(listed.series):
        raise InputError(
            f"{listed.name} lists {counted(len(listed.series), 'window')}, for {counted(len(inputs), 'input')}. "
            "Give one input for each, in the order of its lines."
        )
    names = [each.name if isinstance(each, Table) else each for each in inputs]
    if not all(isinstance(name, str | os.PathLike) for name in names):
        return
    given, wanted = _numbers_in(names), _numbers_in(listed.series)
    if given != wanted and sorted(given) == sorted(wanted):
        place = next(index for index, pair in enumerate(zip(given, wanted, strict=True)) if pair[0] != pair[1])
        raise InputError(
            f"Input {place + 1} is {names[place]}, and window {place + 1} of {listed.name} is {listed.series[place]}. "
            "Give the inputs in the order of its lines: a shell sorts 10 before 2."
        )


def _numbers_in(paths: Sequence[Any]) -> list[tuple[int, ...]]:
    """Those that differ from path to path."""
    numbers = [tuple(map(int, re.findall(r"\d+", os.fspath(path)))) for path in paths]
    varying = [column for column in zip(*numbers, strict=False) if len(set(column)) > 1]
    return list(zip(*varying, strict=True))
