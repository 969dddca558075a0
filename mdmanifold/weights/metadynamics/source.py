"""Weights from hills: w = exp((V(s, t) - c(t)) / kT), where V is the sum of the hills before t."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.tables.table import Table, read_table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.units import BOLTZMANN, KJ_PER_MOL
from mdmanifold.weights.bias import Columns, bias_per_kt, methods_text, open_columns, refuse_windows
from mdmanifold.weights.metadynamics.hills import Hills, read_hills
from mdmanifold.weights.metadynamics.history import History, history_of
from mdmanifold.weights.metadynamics.potential import Potential
from mdmanifold.weights.source import Coverage, WeightSource, normalised
from mdmanifold.weights.tables.companions import are_tables, as_tables, paired, read_companions, unpaired_notes
from mdmanifold.words import counted

_LOST_HILLS = 100  # a killed run may not have written its last ones


@dataclass(frozen=True)
class Metadynamics(WeightSource):
    history: History
    tables: tuple[Table, ...]
    """With the biased variables, for each input or for all. Without any, the hills' centres serve."""
    further: Columns | None
    """Other biases, such as walls."""
    kt: float
    unit: str

    def weigh(self, origin: Origin, coverage: Coverage) -> tuple[Weights, tuple[str, ...]]:
        runs, history = origin.run_spans(), self.history
        systems = len(origin.systems())
        if (history.by_run and len(history.stretches) != len(runs)) or systems > len(history.biases):
            sets = (
                f"{len(history.stretches)} sets of hills {history.how}"
                if history.stretches[1:]
                else "hills are one set"
            )
            raise InputError(
                f"The {sets}, and cannot be paired with {counted(len(runs), 'run')} of {counted(systems, 'system')}. "
                "Give the frames and the hills of the same runs, in the same order."
            )
        points, time = self._from_tables(origin) if self.tables else self._from_centres(origin)
        everything = [slice(0, len(time))]
        own = zip(history.stretches, runs, strict=True) if history.by_run else [(history.biases[0], everything[0])]
        for hills, run in own:
            _refuse_other_run(hills, points[run][np.isfinite(time[run])], time[run][np.isfinite(time[run])])
        for hills, clock, run in zip(history.stretches, history.clocks, runs, strict=False):
            time[run] = np.interp(time[run], hills.time, clock)
        bias, groups = np.full(len(time), np.nan), runs if len(history.biases) > 1 else everything
        for hills, group in zip(history.biases, groups, strict=True):
            rows = group.start + np.flatnonzero(np.isfinite(time[group]))
            bias[rows] = Potential(hills).grow(points[rows], hills.count_before(time[rows]), self.kt)
        if self.further is not None:
            bias += self.further.values(origin)[0]

        log_weight = np.nan_to_num(bias / self.kt, nan=-np.inf)
        for hills, group in zip(history.biases, groups, strict=True):
            log_weight[group] = normalised(log_weight[group], hills.name)
        if len(groups) > 1:
            refuse_windows(origin, log_weight, cache(lambda: np.nan_to_num(points[:, :2])))
        return Weights(log_weight, methods_text(corrected=True)), (*self._notes(), *unpaired_notes(bias))

    def _notes(self) -> list[str]:
        first, count = self.history.biases[0], sum(map(len, self.history.biases))
        kind = f"well-tempered with a bias factor of {1 / first.tempering[0]:g}" if first.tempering[0] else "untempered"
        notes = [
            f"Frames are weighted by exp((V - c(t)) / kT), where V is the sum of up to {counted(count, 'hill')} on "
            f"{', '.join(first.variables)}, {kind}, with kT = {self.kt:.4g} {self.unit}."
        ]
        if len(self.history.stretches) > 1:
            notes.append(f"The {len(self.history.stretches)} sets of hills {self.history.how}.")
        if self.further is not None:
            notes.append(f"Added to that bias: {', '.join(each.name for each in self.further.files[0].columns)}.")
        return notes

    def _from_tables(self, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
        """Per row: the variables and the time; NaN where a table has no row."""
        variables = self.history.stretches[0].variables
        points, time = np.full((len(origin.frame), len(variables)), np.nan), np.full(len(origin.frame), np.nan)
        for index, rows, positions in paired(self.tables, origin):
            table = self.tables[index]
            points[rows] = table.numbers(variables, positions)
            time[rows] = origin.time[rows] if table.time is None else table.time[positions]
            if np.isnan(time[rows]).any():
                raise InputError(
                    f"{table.name} holds no times, so it is not known which hills each frame felt. Give a table with "
                    "PLUMED's time column, or the time between frames with --dt."
                )
        return points, time

    def _from_centres(self, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
        """A hill stands where its walker was, so it places a frame of the same time."""
        runs, points = origin.run_spans(), np.empty((len(origin.frame), len(self.history.stretches[0].variables)))
        own = self.history.stretches if len(self.history.stretches) == len(runs) else self.history.biases
        for number, run in enumerate(runs):
            hills, time = own[min(number, len(own) - 1)], origin.time[run]
            rows = hills.count_before(time).clip(max=len(hills) - 1)
            placed = (np.abs(hills.time[rows] - time) < 0.02 * hills.pace) | (time < hills.time[0])
            if len(own) != len(runs) or not placed[:-1].all() or not np.diff(hills.time).all():
                raise InputError(
                    f"{hills.name} does not say where each frame was on {', '.join(hills.variables)}. Give a table "
                    "with those columns, such as the run's COLVAR, with --bias."
                )
            points[run] = np.where(placed[:, None], hills.centres[rows], np.nan)
        return points, np.where(np.isnan(points[:, 0]), np.nan, origin.time)


def open_hills(options: BiasOptions, energy: EnergyOptions, inputs: Sequence[Any]) -> Metadynamics:
    files = [read_hills(read_table(source)) for source in as_tables(options.hills)]
    history = history_of(files)
    kt, first, law = bias_per_kt(options.bias_unit, energy), history.stretches[0], history.tempering
    if law and not law.allows(kt):
        meanings = (f"{law.kt * size / BOLTZMANN:.0f} K if they are in {unit}" for unit, size in KJ_PER_MOL.items())
        raise InputError(
            f"The heights in {first.name} fall as with kT = {law.kt:.4g}, not {kt:.4g} {options.bias_unit}: "
            f"that is {', or '.join(meanings)}. Check --temperature and --bias-unit, and give every walker's --hills."
        )
    tables = read_companions(options.bias, inputs, "--bias") if options.bias is not None or are_tables(inputs) else ()
    if lacking := [(table, name) for table in tables for name in first.variables if name not in table.values]:
        table, name = lacking[0]
        if options.bias is not None:
            raise InputError(f"The hills are on {name!r}, and {table.name} has no such column. {table.listing()}")
        tables = ()
    further = None if options.bias_column is None else open_columns(replace(options, hills=None), energy, inputs)
    for name in [column.name for file in further.files for column in file.columns] if further else ():
        if name.endswith((".rbias", ".rct")) or "meta" in name.lower():
            raise InputError(f"{name} is the bias that --hills gives. With --hills, name only others, such as walls.")
    return Metadynamics(history, tables, further, kt, options.bias_unit)


def _refuse_other_run(hills: Hills, points: np.ndarray, time: np.ndarray) -> None:
    if time.max() > hills.time[-1] + max(_LOST_HILLS * hills.pace, 0.01 * np.ptp(hills.time)):
        raise InputError(
            f"The hills in {hills.name} end at {hills.time[-1]:.10g} ps, and the frames go on to {time.max():.10g} ps. "
            "Give the hills of the later parts too, and check that both count time in ps."
        )
    # Where a frame and a hill share a step, the hill of one of the walkers stands on the frame.
    first, last = hills.count_before(time), np.searchsorted(hills.time, time + 0.01 * hills.pace)
    rows = np.flatnonzero(last > first)
    rows = rows[:: len(rows) // 1000 + 1]
    if len(rows):
        walkers = (np.minimum(first[rows] + walker, last[rows] - 1) for walker in range((last - first)[rows].max()))
        apart = np.min([np.abs(hills.offsets(points[rows], each)).max(axis=1) for each in walkers], axis=0)
        if np.mean(apart > 0.2) > 0.25:
            raise InputError(
                f"The hills in {hills.name} do not stand where the frames of the same times are. Check that both come "
                f"from the same run, with the same clock and the same unit of {', '.join(hills.variables)}, and give "
                "every walker's --hills."
            )
