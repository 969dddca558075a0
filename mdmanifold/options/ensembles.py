"""Runs in several ensembles: umbrella windows, or temperatures."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class EnsembleOptions:
    windows: str | None = None
    """Umbrella windows: a line "path centre k" or "path x y kx ky" for each. The bias is k/2 (x - centre)^2."""
    window_column: str | None = None
    """The restrained column of the windows' series, or two with a comma. By default, what follows the centres."""
    run_temperature: list[float] | None = None
    """Temperature of a run in kelvin: once per input. --temperature is then where the results are wanted."""
    energy: list[str] | None = None
    """File with the potential energy, in --bias-unit: once per input. Optional where the input tables hold it."""
    energy_column: str | None = None
    """Column of the potential energy, by name or number from 1."""

    @property
    def has_ensembles(self) -> bool:
        """Whether each input has its own, so that no two are parts of one run."""
        kelvins = self.run_temperature if isinstance(self.run_temperature, Iterable) else ()
        return self.windows is not None or len(set(kelvins)) > 1
