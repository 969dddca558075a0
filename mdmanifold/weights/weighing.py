"""A job's weights: those asked for, those that its tables leave no doubt about, or a reason to distrust equal ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from mdmanifold.errors import InputError
from mdmanifold.frames.source import Frames
from mdmanifold.frames.tables.table import Table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.weights.bias import column_words
from mdmanifold.weights.opening import open_weights, weigh
from mdmanifold.weights.source import Coverage, WeightSource
from mdmanifold.weights.suspicion import neighbours, records, restraints
from mdmanifold.weights.tables.columns import certain_biases, certain_weights, holds_hills
from mdmanifold.weights.tables.companions import are_tables


def features_beside_weights(options: BiasOptions, inputs: Sequence[Any]) -> list[str] | None:
    """The input tables' features, less those that the options name as a bias, weight or energy. None if none is."""
    sources = (
        (options.bias_column, options.bias if options.boost is None else options.boost),
        (options.weight_column, options.weights),
        (options.energy_column, options.energy),
    )
    named = [column_words(column) for column, file in sources if column is not None and file is None]
    if not (named and are_tables(inputs) and (table := records.read_quietly(inputs[0]))):
        return None
    weighing = [name for words in named for name in table.pick(words)]
    features = [name for name in table.features if name not in weighing]
    return features if 0 < len(features) < len(table.features) else None


class Weighing(NamedTuple):
    """What a job found out about its frames' weights, for the fields of `Record` with these names."""

    weights: Weights | None = None
    notes: tuple[str, ...] = ()
    suspected_bias: str = ""


class Weigher:
    """Checks what can be checked without the frames."""

    def __init__(
        self, options: BiasOptions, energy: EnergyOptions, inputs: Sequence[Any], period: float | None = None
    ) -> None:
        if energy.unbiased and options.names_bias:
            raise InputError("--unbiased says that there was no bias, but a bias or weights are given too.")
        self._options, self._energy, self._inputs = options, energy, inputs
        self.source = open_weights(options, energy, inputs, period)

    def weigh(self, frames: Frames, origin: Origin, coverage: Coverage) -> Weighing:
        reason = ""
        if not (self._options.names_bias or self._energy.unbiased or frames.space.metric == "precomputed"):
            tables = list(map(records.recorded_table, self._inputs))
            try:
                if source := self._certain_source(tables):
                    found, self.source = weigh(source, origin, coverage), source
                    return Weighing(*found)
            except InputError as error:  # nobody asked for these weights, so a map is still made without them
                reason = f"The table records a bias, which cannot be used as it is. {error}"
            reason = reason or self._suspicion(tables, frames, origin)
        weights, notes = (None, ()) if self.source is None else weigh(self.source, origin, coverage)
        return Weighing(weights, notes, reason and f"{reason} If the run was not biased, add --unbiased.")

    def _certain_source(self, given: Sequence[Table | None]) -> WeightSource | None:
        tables: list[Any] = [table for table in given if table is not None]
        if len(tables) < len(given):
            return None
        options = self._options
        known = self._energy.thermal_energy or options.bias_unit == "kT" or options.run_temperature is not None
        if known and all(holds_hills(list(table.values.columns)) for table in tables):
            options = replace(options, hills=tables)
        elif known and all(map(certain_biases, tables)):
            options = replace(options, bias=tables)
        elif all(map(certain_weights, tables)):
            options = replace(options, weights=tables)
        else:
            return None
        return open_weights(options, self._energy, tables)

    def _suspicion(self, tables: Sequence[Table | None], frames: Frames, origin: Origin) -> str:
        in_tables = (records.in_table(table, frames.space.names) for table in tables if table is not None)
        recorded = next(filter(None, in_tables), "") or neighbours.beside(self._inputs, frames, origin)
        return recorded or ("" if self.source else restraints.windows(frames, origin))  # temperatures differ by right
