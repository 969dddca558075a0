"""The basins that users hold."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.results.basin_folder import sample_structures, save_basins
from mdmanifold.results.passage import Passage
from mdmanifold.views.listing import NOT_DETERMINED, Listed, Listing, with_error
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subject import Frame

if TYPE_CHECKING:
    import mdtraj
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEW_ENTRIES = 5
_MOST_IN_MATRIX = 10


@dataclass(frozen=True)
class Basin(Frame):
    """A state. `row`, `file`, `frame`, `time` and `position` are those of its most typical frame."""

    number: int
    """From 1, most populated first, as on the plots."""
    population: float
    population_error: float | None
    delta_f: float
    """-kT ln(population / that of basin 1). It is a free energy only where `delta_f_error` is not None."""
    delta_f_error: float | None
    """A standard error, such that 1.96 of it gives a 95% interval. None where the data cannot determine it."""


@dataclass(frozen=True)
class Share:
    """One system's population of one basin, and its shift from the first system's."""

    system: str
    basin: int
    population: float
    population_error: float | None
    shift: float
    shift_error: float | None


class Basins(Listed, Sequence[Basin]):
    """The states of a surface, most populated first: `basins[0]` is basin number 1."""

    def __init__(self, analysis: Analysis):
        self.analysis, self._sampling, self._subject = analysis, analysis.sampling, analysis.subject
        self.energy_unit = self._subject.unit.name
        self.labels: np.ndarray = analysis.states.labels
        """Per frame: its basin's index in this sequence, which is the basin's number less 1."""
        self.transitions: np.ndarray = self._sampling.pooled.transitions
        """[from, to] counts of passages from one basin's core to another's, within runs."""

        counted, per_kt = self._sampling.pooled, self._subject.unit.per_kt
        figures = zip(
            counted.shares,
            counted.errors,
            counted.delta_f * per_kt,
            counted.delta_f_errors * per_kt,
            strict=True,
        )
        self._basins = [
            Basin(*vars(self._subject.frame(row)).values(), number, *map(_known, values))  # type: ignore[call-arg]
            for number, (row, values) in enumerate(
                zip(analysis.states.typical_rows(self._subject.misfit), figures, strict=True), 1
            )
        ]

    def __len__(self) -> int:
        return len(self._basins)

    @overload
    def __getitem__(self, index: int) -> Basin: ...
    @overload
    def __getitem__(self, index: slice) -> list[Basin]: ...
    def __getitem__(self, index: int | slice) -> Basin | list[Basin]:
        return self._basins[index]

    @cached_property
    def systems(self) -> list[Share]:
        """Each system's population of each basin; empty where there is only one system."""
        systems = self._sampling.systems
        first, shares = next(iter(systems.values())), []
        for name, counted in systems.items() if len(systems) > 1 else ():
            errors, shifts = counted.errors, counted.shares - first.shares
            unknown = np.isnan(errors + first.errors) & (counted is not first)
            shift_errors = np.where(unknown, np.nan, (counted.replicates - first.replicates).std(axis=0))
            shares += [
                Share(name, basin + 1, float(population), _known(error), float(shift), _known(shift_error))
                for basin, (population, error, shift, shift_error) in enumerate(
                    zip(counted.shares, errors, shifts, shift_errors, strict=True)
                )
            ]
        return shares

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before quoting these numbers."""
        notes, entries = [], self.transitions.sum(axis=0)
        if len(self) == 1:
            notes.append(
                "No barrier on this map stands out from the noise. A longer run or another method may show one."
            )
        notes += self.analysis.states.notes
        if apart := [str(basin.number) for basin in self if basin.delta_f_error is None]:
            notes.append(
                f"No run goes both ways between basin 1 and basin {', '.join(apart)}. Their populations only show "
                "where the runs happened to be, so the difference in free energy is not determined."
            )
        if rare := [str(b.number) for b in self[1:] if b.delta_f_error and entries[b.number - 1] < _FEW_ENTRIES]:
            notes.append(f"Basin {', '.join(rare)}: entered fewer than {_FEW_ENTRIES} times, so the errors are rough.")
        elif len(self) > 1 and not all(blocks.long_enough for blocks in self._sampling.blocks):
            notes.append("The runs are only a few correlation times long, so the errors are rough.")
        if self.systems:
            notes.append("Each system counts equally here, however long it ran.")
        return notes

    def structure(self, number: int) -> "mdtraj.Trajectory":
        """The most typical frame of a basin: the whole, aligned, all-atom solute."""
        return self._subject.structures([self._numbered(number).row])

    def sample(self, number: int, size: int = 100) -> "mdtraj.Trajectory":
        """Up to `size` frames of a basin, drawn by weight from the system that its typical frame is in."""
        return sample_structures(self.analysis, self._numbered(number).row, size)

    def path(self, start: int, end: int) -> Passage:
        """The lowest-barrier path between two basins, given by number."""
        first, last = self._numbered(start), self._numbered(end)
        if first is last:
            raise InputError(f"A path needs two different basins, and both are {start}.")
        return Passage(self.analysis, (start, end), (first.row, last.row))

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """The surface with its basins numbered. The options are those of `Surface.plot`."""
        return views.landscape.plot(self.analysis, ax, basins=True, **options)

    def plot_convergence(self, ax: "Axes | None" = None) -> "Axes":
        """Each basin's free energy against the share of the runs used. It should level off inside its band."""
        return views.landscape.plot_convergence(self.analysis, ax)

    def figure(self, **options: Any) -> "Figure":
        """As `Surface.figure`, with the basins numbered."""
        return views.landscape.figure(self.analysis, basins=True, **options)

    def save(self, folder: str | os.PathLike[str], samples: int = 0) -> dict[str, Any]:
        """Write each basin's structure, `samples` of its frames, the figures and each frame's basin to a folder.

        Returns `to_dict()` with the structures' paths filled in.
        """
        return save_basins(self.analysis, self.to_dict(), folder, samples)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values."""
        basins = [
            asdict(basin) | {"determined": basin.delta_f_error is not None, "structure": None, "transitions": counts}
            for basin, counts in zip(self, self.transitions.tolist(), strict=True)
        ]
        systems = [asdict(share) for share in self.systems]
        notes = [*self.notes, self._transitions_title()]
        return {"energy_unit": self.energy_unit, "basins": basins, "systems": systems, "notes": notes}

    def to_dataframe(self) -> "pd.DataFrame":
        """A row per basin, indexed by its number. A free energy that is not determined is NaN."""
        import pandas as pd

        table = pd.DataFrame(map(asdict, self)).set_index("number")
        table = table.astype(dict.fromkeys(["time", "population_error", "delta_f_error"], float))
        table.loc[table["delta_f_error"].isna(), "delta_f"] = np.nan
        return table[[*table.columns[5:], *table.columns[:5]]]

    def listings(self) -> list[Listing]:
        names = self.analysis.grid.names
        rows = [
            [
                str(basin.number),
                _percent(basin.population, basin.population_error),
                with_error(basin.delta_f, basin.delta_f_error),
                *(f"{value:.3g}" for value in basin.position),
                self._subject.cite(basin),
            ]
            for basin in self
        ]
        title = f"{len(self)} basin{'s' * (len(self) > 1)}, with standard errors:"
        header = ["basin", "population (%)", f"free energy ({self.energy_unit})", *names, "typical frame"]
        listings = [Listing(title, header, rows, self.notes)]
        if 1 < len(self) <= _MOST_IN_MATRIX:
            counts = [
                [f"from {start + 1}", *("-" if end == start else str(count) for end, count in enumerate(row))]
                for start, row in enumerate(self.transitions)
            ]
            listings.append(Listing(self._transitions_title(), ["", *(f"to {b.number}" for b in self)], counts))
        return listings + ([self._systems_listing()] if self.systems else [])

    def _transitions_title(self) -> str:
        biased = self._subject.ensemble.given is not None
        caveat = " The frames are reweighted, so these counts are no measure of kinetics." if biased else ""
        return f"Transitions are counted between the basins' cores.{caveat}"

    def _systems_listing(self) -> Listing:
        first, *others = self._sampling.systems
        rows = []
        for basin in self:
            shares = self.systems[basin.number - 1 :: len(self)]
            populations = [_percent(share.population, share.population_error) for share in shares]
            shifts = [with_error(100 * s.shift, s.shift_error and 100 * s.shift_error, "+") for s in shares[1:]]
            rows.append([str(basin.number), *populations, *shifts])
        unsure = any(NOT_DETERMINED in row for row in rows)
        notes = ["A shift is not determined where either system does not both enter and leave that basin."] * unsure
        header = ["basin", first, *others, *(f"{name} - {first}" for name in others)]
        return Listing("Populations by system (%):", header, rows, notes)

    def _numbered(self, number: int) -> Basin:
        if not 1 <= number <= len(self):
            raise InputError(f"There is no basin {number}. This map's basins are numbered from 1 to {len(self)}.")
        return self[number - 1]


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def _percent(population: float, error: float | None) -> str:
    return f"{100 * population:.3g}" if error is None else with_error(100 * population, 100 * error)
