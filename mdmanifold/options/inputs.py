"""What to read, and what to measure in it."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class RowOptions:
    label: list[str] | None = None
    """The system that an input belongs to: once per input."""
    skip: int = 0
    """Frames to leave out at the start of each input."""
    stride: int = 1
    """Take every n-th frame of each input."""
    begin: float | None = None
    """First time to use, in ps."""
    end: float | None = None
    """Last time to use, in ps."""
    dt: float | None = None
    """Time between frames in ps. It replaces any times that the inputs hold."""
    period: float | None = None
    """For tables of angles: their period."""


@dataclass(frozen=True, kw_only=True)
class InputOptions(RowOptions):
    top: list[str] | None = None
    """Topology file: once for all inputs, or once per input."""
    select: str | None = None
    """Atoms to measure, in mdtraj syntax. By default they are chosen to suit the molecule."""
    ligand: str | None = None
    """Map the poses of these atoms on their receptor, which is every polymer, or else --select."""
    fit: str | None = None
    """Atoms to superpose on, where they differ from those measured."""
    reference: str | None = None
    """Structure to superpose on, and that rmsd and q refer to. By default, the first frame."""
    index: str | None = None
    """GROMACS index file. Its groups can be used by name in selections."""
    features: Literal["rmsd", "xyz", "torsions", "distances", "contacts"] | None = None
    """What to compare frames by. By default, distances and torsions for a kinetic map, else RMSD."""
    side_chains: bool = False
    """For torsions: add the side chains' to the backbone's."""
    contact_distance: float | None = None
    """For contacts: the distance in nm at which one counts half. By default 0.8 between residues, else 0.45."""
    columns: str | None = None
    """For tables: the columns to use, as names or numbers from 1, separated by commas."""
    precomputed: bool = False
    """The table is a square matrix of distances."""
