"""How frames are clustered."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    cutoff: float | None = None
    """Daura's method, as gmx cluster -method gromos: an RMSD in nm, or a distance in the features' own unit."""
    count: int | None = None
    """Find exactly so many clusters, by weighted medoids."""
    mass_weighted: bool = False
    """Count atoms by their mass in the RMSD and its fit, as GROMACS does."""
    listed: int | None = None
    """How many get errors, rates and structures; the rest are summed up. By default 10, or all that hold 1%."""
    resample: Literal["blocks", "runs"] = "blocks"
    """What the error bars resample: blocks of automatic length, or whole replicas."""
