"""The free energy that hills state by themselves: F = -V / (1 - 1 / gamma), as `plumed sum_hills` gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin
from mdmanifold.units import KJ_PER_MOL
from mdmanifold.weights.metadynamics.hills import read_hills
from mdmanifold.weights.metadynamics.history import history_of
from mdmanifold.weights.metadynamics.potential import Potential
from mdmanifold.weights.metadynamics.source import Metadynamics


def as_own_frames(
    tables: Sequence[Any], columns: str | None, bias: BiasOptions, energy: EnergyOptions
) -> tuple[str, BiasOptions, EnergyOptions]:
    """The options for HILLS files that are the input too. Exact well-tempered heights tell the temperature."""
    files = list(map(read_hills, tables))
    if energy.thermal_energy is None and bias.bias_unit in KJ_PER_MOL:
        law = history_of(files).tempering
        if law and law.exact:
            energy = replace(energy, kt=law.kt * KJ_PER_MOL[bias.bias_unit])
    return columns or ",".join(files[0][0].variables), replace(bias, hills=bias.hills or list(tables)), energy


def sum_of_hills(source: Metadynamics, origin: Origin, axes: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """F / kT on the grid of `axes`, from the hills up to the last frame, with their other variables integrated out.

    None where the sum is not that free energy: for separate biases, adaptive widths, or other coordinates.
    """
    (hills, *others), kt = source.history.biases, source.kt
    if others or hills.adaptive or not set(axes) <= set(hills.variables):
        return None
    if not source.history.clocks:
        hills = hills[~(hills.time > origin.time.max() + 0.01 * hills.pace)]
    potential = Potential(replace(hills, heights=hills.heights / (1 - hills.tempering)))
    potential.grow(hills.centres[:0], np.empty(0, int))
    every = dict(axes) | {
        name: axis for name, axis in zip(hills.variables, potential.axes, strict=True) if name not in axes
    }
    mesh = dict(zip(every, np.meshgrid(*every.values(), indexing="ij"), strict=True))
    values = potential.at(np.column_stack([mesh[name].ravel() for name in hills.variables])) / kt
    return np.asarray(-np.logaddexp.reduce(values.reshape(*map(len, axes.values()), -1), axis=-1))
