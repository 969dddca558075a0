"""The temperature, and the unit of free energies."""

from dataclasses import dataclass
from typing import Literal

from mdmanifold import units
from mdmanifold.errors import InputError


@dataclass(frozen=True, kw_only=True)
class EnergyOptions:
    temperature: float | None = None
    """Temperature of the simulation in kelvin. Without it, or --kt, energies are in kT."""
    kt: float | None = None
    """The thermal energy, always in kJ/mol, in place of a temperature."""
    energy_unit: Literal["kT", "kJ/mol", "kcal/mol"] | None = None
    """Unit of free energies. By default kJ/mol where the temperature is known, else kT."""
    unbiased: bool = False
    """The input looks biased, and is not: let every frame count equally."""

    @property
    def thermal_energy(self) -> float | None:
        """kT in kJ/mol, where it is known."""
        return units.thermal_energy(self.temperature, self.kt)

    def unit(self) -> units.EnergyUnit:
        """The unit to report in. Raises `InputError` where these settings contradict each other."""
        if self.temperature is not None and 0 < self.temperature < 50:
            raise InputError(
                f"--temperature is in kelvin. For {self.temperature:g} Celsius, give {self.temperature + 273.15:g}. "
                f"For a run at {self.temperature:g} K, give --kt {units.BOLTZMANN * self.temperature:.6g} instead."
            )
        return units.energy_unit(self.energy_unit, self.thermal_energy)
