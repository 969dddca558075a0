"""From the options to the source of weights that they ask for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.weights.bias import open_columns
from mdmanifold.weights.boost import open_boosts
from mdmanifold.weights.ensemble import effective_sample_size
from mdmanifold.weights.metadynamics.source import open_hills
from mdmanifold.weights.multistate.temperatures import open_temperatures
from mdmanifold.weights.multistate.windows import open_windows
from mdmanifold.weights.source import Coverage, WeightSource

_FEW_SAMPLES = 100


def open_weights(
    options: BiasOptions, energy: EnergyOptions, inputs: Sequence[Any], period: float | None = None
) -> WeightSource | None:
    """Read and check the files that weights come from; None where the options ask for none.

    `inputs` are the job's: paths, objects in memory, or `Table`s.
    """
    if options.windows is not None or options.window_column is not None:
        return open_windows(options, energy, inputs, period)
    if any(each is not None for each in (options.run_temperature, options.energy, options.energy_column)):
        return open_temperatures(options, energy, inputs, lambda own: _open_bias(options, own, inputs))
    return _open_bias(options, energy, inputs)


def _open_bias(options: BiasOptions, energy: EnergyOptions, inputs: Sequence[Any]) -> WeightSource | None:
    """The source for runs at one temperature, each of which covers the whole landscape."""
    given = [name for name in ("hills", "boost", "weights", "weight_column") if getattr(options, name) is not None]
    given += ["bias"] * (options.boost is not None and options.bias is not None)
    if len(given) > 1 and given[0] != "weights":
        raise InputError(f"Give either --{given[0]} or --{given[1].replace('_', '-')}: each gives the weights alone.")
    if options.hills is not None:
        return open_hills(options, energy, inputs)
    if options.boost is not None:
        return open_boosts(options, energy, inputs)
    return open_columns(options, energy, inputs)


def weigh(source: WeightSource, origin: Origin, coverage: Coverage) -> tuple[Weights, tuple[str, ...]]:
    """A source's weights and notes, and last a note of how many frames they are worth."""
    weights, notes = source.weigh(origin, coverage)
    rows, effective = len(weights.log_weight), effective_sample_size(np.exp(weights.log_weight))
    if effective < min(_FEW_SAMPLES, rows / 10):
        warn(
            f"The weights leave an effective sample of only {effective:,.0f} frames, so free energies will be "
            "noisy. Check the temperature and the unit of the bias, and --skip the start of the run."
        )
    return weights, (*notes, f"Effective sample size: {effective:,.0f} of {rows:,} frames.")
