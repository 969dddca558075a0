"""How to reweight a biased run."""

from dataclasses import dataclass
from typing import Literal

from mdmanifold.options.ensembles import EnsembleOptions


@dataclass(frozen=True, kw_only=True)
class BiasOptions(EnsembleOptions):
    bias: list[str] | None = None
    """File with the bias potential, such as a PLUMED COLVAR: once per input. Needs the temperature."""
    bias_column: list[str] | None = None
    """Column of the bias, by name or number from 1. Several are summed."""
    bias_unit: Literal["kJ/mol", "kcal/mol", "kT"] = "kJ/mol"
    """Unit of the bias, of force constants and of potential energies."""
    hills: list[str] | None = None
    """PLUMED's HILLS file, from which the bias and c(t) are worked out. Once per walker. Needs the temperature."""
    boost: list[str] | None = None
    """The gamd.log of GaMD or aMD, or PyReweighting's weights.dat: once per input, or one for all inputs."""
    weights: list[str] | None = None
    """File with a weight for each frame, such as from MBAR: once per input, or one for all inputs."""
    weight_column: str | None = None
    """Column of the weights, by name or number from 1. One named like logweight holds their logarithms."""

    @property
    def names_bias(self) -> bool:
        """Whether these say how the runs were biased. Temperatures alone do not."""
        given = self.bias, self.bias_column, self.hills, self.boost, self.weights, self.weight_column, self.windows
        return any(each is not None for each in given)
