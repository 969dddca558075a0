"""How a free-energy surface is estimated, and how its basins are found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class SurfaceOptions:
    bins: int | str | None = None
    """Grid cells along each axis: one number, or one per axis, as in 30,50."""
    smoothing: float = 1.0
    """Kernel width as a multiple of the automatic one. 0 gives a plain histogram."""
    max_energy: float | None = None
    """Top of the colour scale, in the energy unit."""


@dataclass(frozen=True, kw_only=True)
class FinderOptions:
    min_depth: float = 0.4
    """A valley shallower than this, in kT, sets no states apart however well it is sampled."""
    resample: Literal["blocks", "runs"] = "blocks"
    """What the error bars resample: blocks of automatic length, or whole replicas."""
    state: list[str] | None = None
    """Define a state, as in "compact=rg < 1.3": nm and degrees, or a table's own units. May be repeated."""


@dataclass(frozen=True, kw_only=True)
class BasinOptions(FinderOptions):
    """Apart, since `explain` has another --count."""

    count: int | None = None
    """Find exactly so many states. By default, as many as the data show."""


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    trajectory: list[str] | None = None
    """Where the map's input files are now, if they have moved: once per input, in their order."""
    top: list[str] | None = None
    """The topology of trajectories; for a map, only if it has moved."""
    reference: str | None = None
    """The structure that rmsd and q refer to. By default the map's own --reference, else the first frame."""
    select: str | None = None
    """The atoms of rmsd, rg and q, in mdtraj syntax. By default the map's, or ones that suit the molecule."""
    observables: list[str] | None = None
    """A table of your own observables, matched by time: FILE or NAME=FILE, once per input. May be repeated."""
