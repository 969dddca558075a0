"""A job's weights: those asked for, those that its tables leave no doubt about, or a reason to distrust equal ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from mdmanifold.errors import InputError
from mdmanifold.frames.source import Frames
from mdmanifold.frames.tables.table import Table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.weights.columns import certain_biases, certain_weights
from mdmanifold.weights.opening import open_weights, weigh
from mdmanifold.weights.source import Coverage, WeightSource
from mdmanifold.weights.suspicion import records, restraints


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
        self._options, self._energy, self._inputs = options, energy, inputs
        self.source = open_weights(options, energy, inputs, period)

    def weigh(self, frames: Frames, origin: Origin, coverage: Coverage) -> Weighing:
        if self.source is not None:
            return Weighing(*weigh(self.source, origin, coverage))
        if self._energy.unbiased or frames.space.metric == "precomputed":
            return Weighing()
        tables = list(map(records.recorded_table, self._inputs))
        try:
            if source := self._certain_source(tables):
                return Weighing(*weigh(source, origin, coverage))
        except InputError as error:  # nobody asked for these weights, so a map is still made without them
            return _suspected(f"The table records a bias, which cannot be used as it is. {error}")
        in_tables = (records.in_table(table, frames.space.names) for table in tables if table is not None)
        return _suspected(
            next(filter(None, in_tables), "")
            or records.beside(self._inputs, frames.rows.timelines)
            or restraints.windows(frames, origin)
        )

    def _certain_source(self, given: Sequence[Table | None]) -> WeightSource | None:
        tables = [table for table in given if table is not None]
        if len(tables) < len(given):
            return None
        unit = self._options.bias_unit
        if (self._energy.thermal_energy or unit == "kT") and all(map(certain_biases, tables)):
            return open_weights(BiasOptions(bias=tables, bias_unit=unit), self._energy, tables)  # type: ignore[arg-type]
        if all(map(certain_weights, tables)):
            return open_weights(BiasOptions(weights=tables), self._energy, tables)  # type: ignore[arg-type]
        return None


def _suspected(reason: str) -> Weighing:
    return Weighing(suspected_bias=reason and f"{reason} If the run was not biased, add --unbiased.")
