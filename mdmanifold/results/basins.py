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
from mdmanifold.results.kinetics import KEYS, Kinetics
from mdmanifold.results.passage import Passage
from mdmanifold.states.kinetics.clock import Clock
from mdmanifold.states.kinetics.rates import Rates
from mdmanifold.states.ordering import in_time_order
from mdmanifold.states.populations import Populations
from mdmanifold.states.states import States
from mdmanifold.views.listing import NOT_DETERMINED, Listed, Listing, json_values, with_error, with_time_error
from mdmanifold.words import counted, listed
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subject import Frame

if TYPE_CHECKING:
    import mdtraj
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEW_ENTRIES = 5
_MOST_IN_SUMMARY = 8
_SPREAD_SAMPLE = 1000


@dataclass(frozen=True)
class Basin(Frame):
    """A state. `row`, `file`, `frame`, `time` and `position` are those of its most typical frame."""

    number: int
    """From 1, most populated first, as on the plots."""
    population: float
    population_error: float | None
    population_interval: tuple[float, float] | None
    """Of 95%. Unlike 1.96 errors on either side, it stays between 0 and 1."""
    delta_f: float
    """-kT ln(population / that of basin 1). It is a free energy only where `delta_f_error` is not None."""
    delta_f_error: float | None
    """A standard error, such that 1.96 of it gives a 95% interval. None where the data cannot determine it."""
    visits: int | None
    """Stays in it, with those at the ends of runs. None where the frames are not in time order."""
    lifetime: float | None
    """The mean stay, from reaching its core until reaching another's, in the basins' `time_unit`."""
    lifetime_error: float | None
    spread: float
    """Its frames' median distance from its centre, in the space where the basins were found."""


@dataclass(frozen=True)
class Share:
    """One system's population of one basin, and its shift from the first system's."""

    system: str
    basin: int
    population: float
    population_error: float | None
    shift: float
    shift_error: float | None
    visits: int | None
    lifetime: float | None
    lifetime_error: float | None


class Basins(Listed, Sequence[Basin]):
    """The states of a surface, most populated first: `basins[0]` is basin number 1."""

    def __init__(self, analysis: Analysis):
        self.analysis, self._sampling, self._subject = analysis, analysis.sampling, analysis.subject
        self.energy_unit = self._subject.unit.name
        self.labels: np.ndarray = analysis.states.labels
        """Per frame: its basin's index in this sequence, which is the basin's number less 1."""
        self.transitions: np.ndarray = self._sampling.pooled.transitions
        """[from, to] counts of passages from one basin's core to another's, within runs."""

        states, found, per_kt = analysis.states, self._sampling.pooled, self._subject.unit.per_kt
        self._ordered = in_time_order(getattr(states, "points", self._subject.ensemble.points), states.ensemble.runs)
        self._has_transitions = self._ordered and not any(map(states.ensemble.is_coupled, states.ensemble.systems))
        self.kinetics: dict[str, Kinetics] = {
            name: Kinetics(Rates(states, runs, blocks), name if len(states.ensemble.systems) > 1 else "")
            for (name, runs), blocks in zip(states.ensemble.systems.items(), self._sampling.blocks, strict=True)
            if not self._why_no_rates
        }
        """Per system; empty where the frames are biased or not in time order."""
        self._only = next(iter(self.kinetics.values())) if len(self.kinetics) == 1 else None
        columns = {
            "population": found.shares,
            "population_error": found.errors,
            "delta_f": found.delta_f * per_kt,
            "delta_f_error": found.delta_f_errors * per_kt,
            "spread": _spreads(states),
        } | self._stays(found, self._only)
        values, intervals = {name: json_values(column) for name, column in columns.items()}, found.intervals
        self._basins = [
            Basin(
                **vars(self._subject.frame(row)),
                **{name: column[index] for name, column in values.items()},
                number=index + 1,
                population_interval=None if np.isnan(intervals[index, 0]) else tuple(intervals[index].tolist()),
            )
            for index, row in enumerate(states.typical_rows(self._subject.misfit))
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
    def time_unit(self) -> str:
        """Either "ps", or "frames" where the input has no times."""
        ensemble = self._subject.ensemble
        return self._only.time_unit if self._only else Clock.of(ensemble.origin, ensemble.runs).unit

    @property
    def passage_time(self) -> np.ndarray:
        """[from, to] mean first-passage times. Like all rates here, NaN if not determined, or with several systems."""
        return self._only.passage_time if self._only else np.full((len(self), len(self)), np.nan)

    @property
    def passage_time_error(self) -> np.ndarray:
        return self._only.passage_time_error if self._only else self.passage_time

    @property
    def timescales(self) -> np.ndarray:
        """The slowest relaxation times."""
        return self._only.timescales if self._only else np.empty(0)

    @property
    def timescale_errors(self) -> np.ndarray:
        return self._only.timescale_errors if self._only else np.empty(0)

    @property
    def lag(self) -> float | None:
        """Of the Markov model that gives `timescales`."""
        return self._only.lag if self._only else None

    @property
    def markovian(self) -> bool | None:
        """Whether that model passes the Chapman-Kolmogorov test. None where there is nothing to test."""
        return self._only.markovian if self._only else None

    @property
    def warnings(self) -> list[str]:
        """Those given while the input was read and mapped."""
        return list(self._subject.warnings)

    @cached_property
    def systems(self) -> list[Share]:
        """Each system's population of each basin; empty where there is only one system."""
        systems = self._sampling.systems
        first, shares = next(iter(systems.values())), []
        for name, found in systems.items() if len(systems) > 1 else ():
            errors, shifts = found.errors, found.shares - first.shares
            unknown = np.isnan(errors + first.errors) & (found is not first)
            shift_errors = np.where(unknown, np.nan, (found.replicates - first.replicates).std(axis=0))
            columns = {"population": found.shares, "population_error": errors, "shift": shifts}
            columns |= {"shift_error": shift_errors} | self._stays(found, self.kinetics.get(name))
            values = zip(*map(json_values, columns.values()), strict=True)
            shares += [Share(name, number, *each) for number, each in enumerate(values, 1)]
        return shares

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before quoting these numbers."""
        notes = []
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
        if rare := [str(b.number) for b in self[1:] if b.delta_f_error and b.visits and b.visits < _FEW_ENTRIES]:
            notes.append(f"Basin {', '.join(rare)}: entered fewer than {_FEW_ENTRIES} times, so the errors are rough.")
        elif len(self) > 1 and not all(blocks.long_enough for blocks in self._sampling.blocks):
            notes.append("The runs are only a few correlation times long, so the errors are rough.")
        if self.systems:
            notes.append("Each system counts equally here, however long it ran.")
        if self._why_no_rates and len(self) > 1:
            notes.append(self._why_no_rates)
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
        return {
            "energy_unit": self.energy_unit,
            "basins": basins,
            "systems": systems,
            **{name: json_values(getattr(self, name)) for name in KEYS},
            "kinetics": {name: each.to_dict() for name, each in self.kinetics.items()} if systems else {},
            "notes": self.notes,
            "warnings": self.warnings,
        }

    def to_dataframe(self) -> "pd.DataFrame":
        """A row per basin, indexed by its number. A free energy that is not determined is NaN."""
        import pandas as pd

        table = pd.DataFrame(map(asdict, self)).set_index("number")
        table = table.astype(
            dict.fromkeys(["time", "population_error", "delta_f_error", "lifetime", "lifetime_error"], float)
        )
        table.loc[table["delta_f_error"].isna(), "delta_f"] = np.nan
        return table[[*table.columns[5:], *table.columns[:5]]]

    def listings(self) -> list[Listing]:
        names = self.analysis.grid.names
        rows = [
            [
                str(basin.number),
                _population(basin),
                with_error(basin.delta_f, basin.delta_f_error),
                *(f"{value:.3g}" for value in basin.position),
                self._subject.cite(basin),
            ]
            for basin in self
        ]
        header = ["basin", "population (%)", f"free energy ({self.energy_unit})", *names, "typical frame"]
        notes = [*self.notes, *(f"Warning: {text}" for text in self.warnings)]
        listings = [Listing(self._title(), header, rows, notes)]
        if self._has_transitions and len(self) > 1:
            listings.append(self._transitions_listing())
        if self.systems:
            listings.append(self._systems_listing())
        if self.systems and self.kinetics and len(self) > 1:
            by_basin = (self.systems[index :: len(self)] for index in range(len(self)))
            rows = [[str(each[0].basin), *(self._stay_cells(share)[1] for share in each)] for each in by_basin]
            listings.append(Listing("Lifetimes by system:", ["basin", *self.kinetics], rows))
        return listings + [listing for each in self.kinetics.values() for listing in each.listings()]

    def summary(self) -> Listing:
        """The populations and lifetimes alone, and of many basins only the first."""
        shown, rest = self[:_MOST_IN_SUMMARY], self[_MOST_IN_SUMMARY:]
        header, rows = ["basin", "population (%)"], [[str(basin.number), _population(basin)] for basin in shown]
        if self._only and len(self) > 1:
            header += ["visits", "lifetime"]
            rows = [[*row, *self._stay_cells(basin)] for row, basin in zip(rows, shown, strict=True)]
        others = f"The other {len(rest)} hold {100 * sum(basin.population for basin in rest):.2g}% together."
        return Listing(self._title(), header, rows, [others] * bool(rest))

    @cached_property
    def _why_no_rates(self) -> str:
        if self._subject.ensemble.is_reweighted:
            return "The frames are reweighted, so their transitions are no measure of kinetics, and give no rates."
        if self._subject.suspected_bias:
            return "The frames look biased, so their transitions are no measure of kinetics, and give no rates."
        if not self._ordered:
            return "No frame resembles the next more than any other: they are not in time order, and give no rates."
        return ""

    def _stays(self, found: Populations, kinetics: Kinetics | None) -> dict[str, np.ndarray]:
        unknown = np.full(len(found.shares), np.nan)
        visits = found.visits if self._has_transitions else unknown
        lifetimes, errors = kinetics.rates.lifetimes if kinetics else (unknown, unknown)
        return {"visits": visits, "lifetime": lifetimes, "lifetime_error": errors}

    def _stay_cells(self, stay: Basin | Share) -> list[str]:
        return [f"{stay.visits:,}", with_time_error(stay.lifetime, stay.lifetime_error, self.time_unit)]

    def _title(self) -> str:
        brackets = any("(" in _population(basin) for basin in self)
        return f"{counted(len(self), 'basin')}, with standard errors{' or (95% intervals)' * brackets}:"

    def _transitions_listing(self) -> Listing:
        header = ["basin", "visits", "lifetime"][: 3 if self._only else 2]
        rows = []
        for basin, counts in zip(self, self.transitions, strict=True):
            targets = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            exits = listed([f"{counts[target]:,} to {target + 1}" for target in targets], 4)
            rows.append([*[str(basin.number), *self._stay_cells(basin)][: len(header)], exits or "none"])
        return Listing("Transitions are counted between the basins' cores:", [*header, "transitions"], rows)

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


def _spreads(states: States) -> np.ndarray:
    every_row = [slice(0, len(states.labels))]
    samples = (states.sample(state, _SPREAD_SAMPLE, every_row) for state in range(len(states)))
    return np.sqrt([np.median(states.squared_distances(rows, state)) for state, rows in enumerate(samples)])


def _population(basin: Basin) -> str:
    """With its interval where the error would suggest one that goes beyond 0 or 100%."""
    share, error = basin.population, basin.population_error
    if error is None or basin.population_interval is None or 1.96 * error <= min(share, 1 - share) + 1e-9:
        return _percent(share, error)
    low, high = (100 * end for end in basin.population_interval)
    digits = 2 if share < 0.5 else 3
    return f"{100 * share:.{digits}g} ({low:.{digits}g} to {high:.{digits}g})"


def _percent(population: float, error: float | None) -> str:
    return f"{100 * population:.3g}" if error is None else with_error(100 * population, 100 * error)
