"""Runs at other temperatures than the results are wanted at: replica exchange, one hot run, or multithermal OPES."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.runs.spans import rows_of
from mdmanifold.frames.tables.table import Table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.units import BOLTZMANN
from mdmanifold.weights.bias import bias_per_kt
from mdmanifold.weights.ensemble import effective_sample_size
from mdmanifold.weights.multistate import checks, mbar
from mdmanifold.weights.multistate.coupling import Coupling, as_fitted
from mdmanifold.weights.multistate.mbar import Mbar, Potentials, Samples
from mdmanifold.weights.source import Coverage, WeightSource, normalised
from mdmanifold.weights.tables.companions import paired, read_companions, unpaired_notes
from mdmanifold.words import counted

_POTENTIAL = re.compile(r"(potential( energy)?|ene(rgy)?|e_?pot|eptot|poteng)\s*([(\[].*)?", re.IGNORECASE)
_FEWEST_FRAMES = 100
"""Effective ones. Fewer lie in the far tail of the energies, where their count and their errors mean little."""
_CHECK_ORDER = "Check that the temperatures are in the order of the inputs, and that each input stays at its own."


@dataclass(frozen=True)
class Temperatures(WeightSource):
    of_input: np.ndarray
    wanted: float
    """In kelvin, as are the inputs'."""
    energies: tuple[tuple[Table, str], ...]
    """Tables with their columns; none where every system stays at its temperature."""
    unit: str
    per_kt: float
    """At the wanted temperature."""
    bias: WeightSource | None
    """Gives the weights at the runs' own temperature."""

    def weigh(self, origin: Origin, coverage: Coverage) -> tuple[Weights, tuple[str, ...]]:
        if not self.energies:
            return self._kept(origin)
        energy = np.full(len(origin.frame), np.nan)
        for index, span, positions in paired([table for table, _ in self.energies], origin):
            table, column = self.energies[index]
            energy[span] = table.numbers([column], positions)[:, 0] / self.per_kt
        before, notes = self.bias.weigh(origin, coverage) if self.bias else (Weights(np.zeros(len(energy))), ())
        notes += tuple(unpaired_notes(energy))
        log_weight, systems = np.where(np.isnan(energy), -np.inf, before.log_weight), []
        for label, runs in origin.systems().items():
            rows = rows_of(runs)
            ladder = np.unique(self.of_input[np.unique(origin.trajectory[rows])])
            owners = np.searchsorted(ladder, self.of_input)[origin.trajectory[rows]]
            values, whose = np.nan_to_num(energy[rows] - np.nanmean(energy[rows])), f" of {label}" if label else ""
            names = [f"{each:g} K" for each in ladder]
            if len(ladder) > 1:
                samples = Samples(values[:, None], owners, np.exp(log_weight[rows]), mbar.steps_of(runs))
                solution, found = self._join(samples, ladder, names, whose)
                how = f"{len(ladder)} temperatures{whose}, {ladder[0]:g} to {ladder[-1]:g} K, were joined by MBAR and"
                overlap = [checks.describe_overlap(solution, names, "Add a temperature between them.")]
            else:
                solution, found = None, log_weight[rows] + (self.wanted / ladder[0] - 1) * values
                how, overlap = f"Frames{whose} at {names[0]} were", []
            self._refuse_unsupported(found, values, ladder, whose)
            log_weight[rows] = normalised(found, self.energies[0][0].name)
            systems.append(Coupling("temperature", names, solution))
            notes += (f"{how} reweighted to {self.wanted:.6g} K by {self.energies[0][1]}, in {self.unit}.", *overlap)
        method = f"to {self.wanted:.6g} K by their potential energy"
        method += f", across temperatures by MBAR {mbar.CITATION}" * any(each.mbar for each in systems)
        method = f"{before.method}, and {method}" if self.bias else method
        return Weights(log_weight, method, before.fitted | as_fitted(systems)), notes

    def _kept(self, origin: Origin) -> tuple[Weights, tuple[str, ...]]:
        """Without energies nothing can be reweighted, which is right only for systems that are to be compared."""
        own = {
            label: np.unique(self.of_input[[origin.trajectory[run.start] for run in runs]])
            for label, runs in origin.systems().items()
        }
        if len(own) == 1 or any(len(ladder) > 1 for ladder in own.values()):
            raise InputError(
                "Frames count at another temperature than their own only by their potential energy. Give --energy "
                "FILE for each input, or --energy-column where the inputs hold it. To compare temperatures side by "
                "side instead, give each its own --label."
            )
        systems = [Coupling("temperature", [f"{kelvin:g} K"], None, kelvin / self.wanted) for (kelvin,) in own.values()]
        listing = ", ".join(f"{label} at {system.names[0]}" for label, system in zip(own, systems, strict=True))
        weights = Weights(
            np.zeros(len(origin.frame)), "equally, each system at its own temperature", as_fitted(systems)
        )
        return weights, (f"Each system keeps its own temperature: {listing}.",)

    def _join(self, samples: Samples, ladder: np.ndarray, names: list[str], whose: str) -> tuple[Mbar, np.ndarray]:
        terms = np.zeros((3, 1, len(ladder)))
        terms[2, 0] = self.wanted / ladder - 1
        potentials = Potentials(terms, np.zeros(1))
        (factor,), (error,) = mbar.apparent_factors(samples, potentials, np.ones(1))
        if checks.is_contradicted(factor, error):
            causes = checks.likely_mistakes(factor, error, [checks.unit_mistakes(self.unit, "energies")])
            raise InputError(
                f"The energies{whose} contradict the temperatures: they shift from one to the next as if they were "
                f"{factor:.3g} ± {abs(factor) * error:.2g} times {self.energies[0][1]}. "
                + (
                    f"Most likely {causes[0].cause}."
                    if causes
                    else f"{_CHECK_ORDER} Check also the column, and its unit."
                )
            )
        solution, log_weight = mbar.solve(samples, potentials)
        if (odd := checks.stranger(solution, samples, log_weight)) is not None:
            raise InputError(f"The energies{whose} at {names[odd]} are not those of that temperature. {_CHECK_ORDER}")
        for below in np.flatnonzero(np.diff(checks.groups(solution)))[:1]:
            raise InputError(
                f"There is a gap between {names[below]} and {names[below + 1]}: the energies{whose} do not overlap, so "
                "nothing fixes how much each side counts. Add temperatures there, or leave out one side."
            )
        return solution, log_weight

    def _refuse_unsupported(self, log_weight: np.ndarray, energy: np.ndarray, ladder: np.ndarray, whose: str) -> None:
        def frames_at(kelvin: float) -> float:
            shifted = log_weight + (1 - self.wanted / kelvin) * energy
            return effective_sample_size(np.exp(shifted - shifted.max()))

        needed = min(_FEWEST_FRAMES, len(energy) / len(ladder) / 4)
        if np.isclose(ladder, self.wanted).any() or (found := frames_at(self.wanted)) >= needed:
            return
        tried = np.union1d(ladder, np.geomspace(ladder[0] / 4, ladder[-1] * 4, 200))
        supported = [kelvin for kelvin in tried if frames_at(kelvin) >= needed]
        reach = f"They reach from about {supported[0]:.0f} to {supported[-1]:.0f} K. " if supported else ""
        raise InputError(
            f"The energies{whose} do not support {self.wanted:.6g} K: there the frames are worth only "
            f"{found:.0f}, and {needed:.0f} are needed. {reach}Choose another --temperature, or simulate nearer to it."
        )


def wanted_energy(options: BiasOptions, energy: EnergyOptions) -> EnergyOptions:
    """Where nothing is to be reweighted, --temperature is by default that of the first run."""
    if energy.thermal_energy is not None or options.run_temperature is None or _has_energies(options):
        return energy
    return replace(energy, temperature=float(_kelvins(options.run_temperature)[0]))


def open_temperatures(
    options: BiasOptions,
    energy: EnergyOptions,
    inputs: Sequence[Any],
    open_bias: Callable[[EnergyOptions], WeightSource | None],
) -> WeightSource | None:
    """`open_bias` gives what other weights the options ask for, at a temperature."""
    if options.run_temperature is None:
        raise InputError("Energies reweight from one temperature to another. Add --run-temperature for each input.")
    kelvins, energy = _kelvins(options.run_temperature), wanted_energy(options, energy)
    if len(kelvins) not in (1, len(inputs)):
        raise InputError(
            f"Got {counted(len(kelvins), 'run temperature')} for {counted(len(inputs), 'input')}. "
            "Give --run-temperature once per input."
        )
    if energy.thermal_energy is None:
        raise InputError("Add --temperature, in K: it is where the results are wanted, whatever the runs' own.")
    wanted = energy.thermal_energy / BOLTZMANN
    bias = open_bias(replace(energy, temperature=float(kelvins[0]), kt=None))
    if np.allclose(kelvins, wanted, rtol=1e-4):
        return bias
    if bias is not None and np.ptp(kelvins):
        raise InputError(
            "Biased runs at different temperatures cannot be joined, since each one's bias would be needed at the "
            "others' frames. Take the runs of one temperature."
        )
    tables = read_companions(options.energy, inputs, "--energy") if _has_energies(options) else ()
    energies = tuple((table, _energy_column(table, options.energy_column)) for table in tables)
    if energies and options.bias_unit == "kT":
        raise InputError("Energies in kT do not say at which temperature. Give them in kJ/mol or kcal/mol.")
    if bias is not None and not energies:
        raise InputError(
            f"The bias gives weights at {kelvins[0]:g} K. For {wanted:.6g} K, add the potential energy with "
            "--energy-column, and --energy FILE where the inputs do not hold it."
        )
    of_input = np.broadcast_to(kelvins, len(inputs))
    return Temperatures(of_input, wanted, energies, options.bias_unit, bias_per_kt(options.bias_unit, energy), bias)


def _has_energies(options: BiasOptions) -> bool:
    return options.energy is not None or options.energy_column is not None


def _kelvins(given: Any) -> np.ndarray:
    try:
        kelvins = np.array(given, dtype=float).ravel()
    except (TypeError, ValueError):
        kelvins = np.array([])
    if not (len(kelvins) and np.isfinite(kelvins).all() and kelvins.min() > 0):
        raise InputError(f"--run-temperature is {given}, but it must be a positive number, in kelvin.")
    return kelvins


def _energy_column(table: Table, word: str | None) -> str:
    picked = table.pick(None if word is None else str(word))
    if len(picked) > 1 and word is None:
        picked = [name for name in picked if _POTENTIAL.fullmatch(name)]
    if len(picked) != 1:
        raise InputError(f"Name the potential energy of {table.name} with --energy-column. {table.listing()}")
    return picked[0]
