"""The basins that users hold."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.results.states import tables
from mdmanifold.results.states.folder import sample_structures, save_basins
from mdmanifold.results.states.kinetics import KEYS, Kinetics
from mdmanifold.results.states.passage import Passage
from mdmanifold.results.states.tables import Basin, Share
from mdmanifold.states.convergence import judge
from mdmanifold.states.defined import REST
from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.kinetics.committor import committor
from mdmanifold.states.kinetics.passage_times import is_bound
from mdmanifold.states.kinetics.rates import Rates
from mdmanifold.states.ordering import in_time_order
from mdmanifold.states.populations import Populations, convergence
from mdmanifold.views import verdict
from mdmanifold.views.descriptions import description_table
from mdmanifold.views.listing import Listed, Listing, json_values
from mdmanifold.words import listed
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subjects.base import Frame

if TYPE_CHECKING:
    import mdtraj
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Basins(Listed, Sequence[Basin]):
    """The states of a surface, most populated first or as they were defined: `basins[0]` is basin number 1."""

    def __init__(self, analysis: Analysis):
        self.analysis, self._sampling, self._subject = analysis, analysis.sampling, analysis.subject
        states, found, per_kt = analysis.states, self._sampling.pooled, self._subject.unit.per_kt
        self._ensemble = ensemble = states.ensemble
        self.energy_unit = self._subject.unit.name
        self.labels: np.ndarray = states.labels
        """Per frame: its basin's index in this sequence, which is the basin's number less 1."""
        self.transitions: np.ndarray = found.transitions
        """[from, to] counts of passages from one basin's core to another's, within runs."""

        points = states.points
        self._ordered = in_time_order(points, ensemble.runs)
        self._has_visits = self._ordered and not any(map(ensemble.is_coupled, ensemble.systems))
        self._verdicts = {name: judge(self._sampling, points, name, self._ordered) for name in ensemble.systems}
        self.kinetics: dict[str, Kinetics] = {
            name: Kinetics(Rates(states, runs, blocks), self._sampling.systems[name], self._called(name))
            for (name, runs), blocks in zip(ensemble.systems.items(), self._sampling.blocks, strict=True)
            if not self._why_no_rates
        }
        """Per system; empty where the frames are biased or not in time order."""
        self._only = next(iter(self.kinetics.values())) if len(self.kinetics) == 1 else None

        columns = self._columns(found, self._only) | {
            "delta_f": json_values(found.delta_f * per_kt),
            "delta_f_error": json_values(found.delta_f_errors * per_kt),
            "name": analysis.descriptions.names,
            "contacts": [*(analysis.descriptions.contacts or repeat(None, len(states)))],
            "spread": analysis.descriptions.spreads[0],
            "well_sampled": (~np.any([each.undersampled for each in self._verdicts.values()], axis=0)).tolist(),
        }
        self._basins = [
            Basin(**vars(self._subject.frame(row)), number=index + 1, **_row(columns, index))
            for index, row in enumerate(analysis.typical_rows)
        ]

    def __len__(self) -> int:
        return len(self._basins)

    @overload
    def __getitem__(self, index: int) -> Basin: ...
    @overload
    def __getitem__(self, index: slice) -> list[Basin]: ...
    def __getitem__(self, index: int | slice) -> Basin | list[Basin]:
        return self._basins[index]

    @property
    def time_unit(self) -> str:
        """Either "ps", or "frames" where the input has no times."""
        return self._clock.unit

    @property
    def spread_unit(self) -> str:
        """Either "nm", or nothing for the columns of a table."""
        return self.analysis.descriptions.spreads[1]

    @cached_property
    def observables(self) -> dict[str, dict[str, Any]]:
        """By name: the `unit`, and per basin the `mean` and `std`, from a sample of its frames."""
        return {
            each.name: {"unit": each.unit, "mean": each.centres.tolist(), "std": each.widths.tolist()}
            for each in self.analysis.descriptions.observables
        }

    @property
    def passage_time(self) -> np.ndarray:
        """[from, to] mean first-passage times. Like all rates here, NaN if not determined, or with several systems."""
        return self._only.passage_time if self._only else np.full((len(self), len(self)), np.nan)

    @property
    def passage_time_error(self) -> np.ndarray:
        return self._only.passage_time_error if self._only else self.passage_time

    @property
    def passage_time_is_bound(self) -> np.ndarray:
        """Where the frames are too far apart to give more than an upper bound, which has no error."""
        return is_bound(self.passage_time, self.passage_time_error)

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
    def converged(self) -> bool:
        """Whether every basin of 5% or more has a free energy known to 0.5 kT, and nothing drifts."""
        return all(each.converged for each in self._verdicts.values())

    @cached_property
    def verdict(self) -> list[str]:
        """On convergence, in words: the reasons, what is undersampled, and how much more simulation is needed."""
        return [
            sentence
            for name, each in self._verdicts.items()
            for sentence in verdict.sentences(each, self._clock_of(name), self._called(name))
        ]

    @property
    def more_simulation(self) -> float | None:
        """About how much would bring the errors under 0.5 kT, in `time_unit`. None where that cannot be told."""
        more = sum(each.more * self._clock_of(name).duration for name, each in self._verdicts.items())
        return json_values(float(more))

    @property
    def equilibrium_from_transitions(self) -> bool:
        """Whether the runs have a net flow, so that a Markov model gives the populations, not the count of frames."""
        return bool(self._ensemble.flows)

    @cached_property
    def convergence(self) -> dict[str, np.ndarray]:
        """The `time` used of the longest run, and the (times, basins) `delta_f` that the runs give up to there."""
        shares, curves = convergence(self.analysis.states)
        return {"time": shares * self._clock.longest, "delta_f": curves * self._subject.unit.per_kt}

    @property
    def warnings(self) -> list[str]:
        """Those given while the input was read and mapped."""
        return list(self._subject.warnings)

    @cached_property
    def systems(self) -> list[Share]:
        """Each system's population and free energy of each basin; empty where there is only one system."""
        systems = self._sampling.systems
        first, shares = next(iter(systems.values())), []
        first_energies, first_drawn = self._free_energies(next(iter(systems)))
        for name, found in systems.items() if len(systems) > 1 else ():
            shifts = found.shares - first.shares
            unknown = np.isnan(found.errors + first.errors) & (found is not first)
            shift_errors = np.where(unknown, np.nan, (found.replicates - first.replicates).std(axis=0))
            columns = self._columns(found, self.kinetics.get(name))
            columns |= {"shift": shifts.tolist(), "shift_error": json_values(shift_errors)}
            energies, drawn = self._free_energies(name)
            columns |= {"delta_f": json_values(energies), "delta_f_error": json_values(drawn.std(axis=0))}
            columns["delta_delta_f"] = json_values(energies - first_energies)
            columns["delta_delta_f_error"] = json_values((drawn - first_drawn).std(axis=0))
            shares += [Share(name, index + 1, **_row(columns, index)) for index in range(len(self))]
        return shares

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know before quoting these numbers."""
        notes = []
        states = self.analysis.states
        if len(self) == 1 and not (states.conditions or states.notes):
            notes.append(
                "No barrier on this map stands out from the noise. A longer run or another method may show one."
            )
        notes += states.notes
        notes += self._flow_notes() + self._bound_notes()
        if apart := [str(basin.number) for basin in self if basin.delta_f_error is None and not self.systems]:
            notes.append(
                f"No run goes both ways between basin 1 and basin {listed(apart, 12)}. Their populations only show "
                "where the runs happened to be, so the difference in free energy is not determined."
            )
        if len(self) > 1 and not all(blocks.long_enough for blocks in self._sampling.blocks):
            notes.append("The runs are only a few correlation times long, so the errors are rough.")
        if self.systems:
            notes.append("Each system counts equally here, however long it ran.")
        if self._why_no_rates and len(self) > 1:
            notes.append(self._why_no_rates)
        elif states.between is not None:
            notes.append("A stay lasts until another named state is reached, so 'other' has no lifetime of its own.")
        elif states.conditions[-1:] == (REST,):
            notes.append(
                "Every step over the limit of a single named state ends a stay, so its lifetime may be far too short. "
                "Name a second state, with a gap between the two."
            )
        return notes

    def structure(self, number: int | str) -> "mdtraj.Trajectory":
        """The most typical frame of a basin, given by number or name: the whole, aligned, all-atom solute."""
        return self._subject.structures([self._numbered(number).row])

    def sample(self, number: int | str, size: int = 100) -> "mdtraj.Trajectory":
        """Up to `size` frames of a basin, drawn by weight from the system that its typical frame is in."""
        return sample_structures(self._subject, self.analysis.states, self._numbered(number).row, size)

    def committor(self, start: int | str, end: int | str) -> np.ndarray:
        """Per frame: its chance of reaching the core of basin `end` before that of `start`. NaN where not known."""
        start, end = self._ends(start, end)
        self._need_rates()
        if self.analysis.states.between in (start - 1, end - 1):
            raise InputError("A committor goes from one named state to another, and 'other' lies between them.")
        each_system = [
            committor(self.analysis.states, each.rates.clock, start - 1, end - 1, name not in self._ensemble.flows)
            for name, each in self.kinetics.items()
        ]
        return np.fmax.reduce(each_system)

    def path(self, start: int | str, end: int | str) -> Passage:
        """The lowest-barrier path between two basins, by number or name, and the transition state between them."""
        first, last = ends = self._ends(start, end)
        has_rates = self.kinetics and self.analysis.states.between not in (first - 1, last - 1)
        rows = self[first - 1].row, self[last - 1].row
        return Passage(self.analysis, ends, rows, self.committor(first, last) if has_rates else None)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """The surface with its basins numbered. The options are those of `Surface.plot`."""
        return views.landscape.plot(self.analysis, ax, basins=True, **options)

    def plot_convergence(self, ax: "Axes | None" = None) -> "Axes":
        """Each basin's free energy against the time used of each run. It should level off inside its band."""
        return views.landscape.plot_convergence(self.analysis, ax)

    def plot_network(self, ax: "Axes | None" = None) -> "Axes":
        """As `Kinetics.plot_network`. For one of several systems, use `kinetics[name]`."""
        return self._single().plot_network(ax)

    def plot_timescales(self, ax: "Axes | None" = None) -> "Axes":
        return self._single().plot_timescales(ax)

    def plot_chapman_kolmogorov(self, ax: "Axes | None" = None) -> "Axes":
        return self._single().plot_chapman_kolmogorov(ax)

    def figure(self, **options: Any) -> "Figure":
        """As `Surface.figure`, with the basins numbered."""
        return views.landscape.figure(self.analysis, basins=True, **options)

    def save(
        self,
        folder: str | os.PathLike[str],
        samples: int = 0,
        path: Passage | None = None,
        nearest: Frame | None = None,
    ) -> dict[str, Any]:
        """Write each basin's structure, `samples` of its frames, the figures and each frame's basin to a folder.

        A `path` and a `nearest` frame are written too. Returns `to_dict()` with the structures' paths filled in.
        """
        kinetics = list(self.kinetics.values())
        return save_basins(self.analysis, self.to_dict(path, nearest), folder, samples, kinetics, path, nearest)

    def to_dict(
        self, path: Passage | None = None, nearest: Frame | None = None, *, observables: bool = True
    ) -> dict[str, Any]:
        """As JSON values. The `observables` take a moment to measure."""
        basins = [
            asdict(basin) | {"determined": basin.delta_f_error is not None, "structure": None, "transitions": counts}
            for basin, counts in zip(self, self.transitions.tolist(), strict=True)
        ]
        systems = [asdict(share) for share in self.systems]
        return {
            "energy_unit": self.energy_unit,
            "basins": basins,
            "spread_unit": self.spread_unit,
            **({"observables": self.observables} if observables else {}),
            "systems": systems,
            **{name: json_values(getattr(self, name)) for name in KEYS},
            "kinetics": {name: each.to_dict() for name, each in self.kinetics.items()} if systems else {},
            "converged": self.converged,
            "verdict": self.verdict,
            "more_simulation": self.more_simulation,
            "convergence": {name: json_values(values) for name, values in self.convergence.items()},
            "equilibrium_from_transitions": self.equilibrium_from_transitions,
            "notes": self.notes,
            "warnings": self.warnings,
            **({"path": path.to_dict()} if path else {}),
            **({"nearest": vars(nearest) | {"basin": int(self.labels[nearest.row]) + 1}} if nearest else {}),
        }

    def to_dataframe(self) -> "pd.DataFrame":
        """A row per basin, indexed by its number. A free energy that is not determined is NaN."""
        return tables.as_dataframe(self)

    def listings(self) -> list[Listing]:
        notes = [*self.notes, *(f"Warning: {text}" for text in self.warnings)]
        axes, cite = self.analysis.grid.names, self._subject.cite
        unit, names = None if self.systems else self.energy_unit, self.analysis.states.names
        listings = [
            tables.population_table(self, names, unit, axes, cite, notes),
            description_table(self.analysis),
        ]
        if self._has_visits and len(self) > 1:
            with_core = self[: self.analysis.states.between]
            listings.append(tables.transition_table(with_core, self.transitions[: len(with_core)], self.time_unit))
        if self.systems:
            units = {name: each.time_unit for name, each in self.kinetics.items()}
            listings += tables.system_tables(self.systems, self.energy_unit, units)
        listings += [listing for each in self.kinetics.values() for listing in each.listings()]
        return [*listings, Listing(self.verdict[0], notes=self.verdict[1:])]

    def summary(self) -> Listing:
        """The populations, lifetimes, names and verdict alone, and of many basins only the first."""
        notes = [*self._flow_notes(), *self._bound_notes(), *self.verdict]
        return tables.summary_table(self, self.time_unit, self.spread_unit, notes)

    @cached_property
    def _clock(self) -> RowClock:
        return self._only.rates.clock if self._only else RowClock.of(self._ensemble.origin, self._ensemble.runs)

    def _clock_of(self, system: str) -> RowClock:
        return (
            RowClock.of(self._ensemble.origin, self._ensemble.systems[system]) if self._called(system) else self._clock
        )

    def _called(self, system: str) -> str:
        """A system's name, where one is needed."""
        return system if len(self._ensemble.systems) > 1 else ""

    @cached_property
    def _why_no_rates(self) -> str:
        if self._subject.ensemble.is_reweighted:
            return "The frames are reweighted, so their transitions are no measure of kinetics, and give no rates."
        if not self._ordered:
            return "No frame resembles the next more than any other: they are not in time order, and give no rates."
        return ""

    def _need_rates(self) -> None:
        if self._why_no_rates:
            raise InputError(self._why_no_rates)

    def _single(self) -> Kinetics:
        self._need_rates()
        if self._only is None:
            raise InputError(
                f"Each system has its own kinetics. Use kinetics[{next(iter(self.kinetics))!r}] and so on."
            )
        return self._only

    def _flow_notes(self) -> list[str]:
        notes = []
        for name, flow in self._ensemble.flows.items():
            frames, shares = (
                np.bincount(self.labels[flow.rows], minlength=len(self)),
                self._sampling.systems[name].shares,
            )
            basin = np.abs(frames / len(flow.rows) - shares).argmax()
            example = f" Basin {basin + 1} has {frames[basin] / len(flow.rows):.0%} of the frames." * (len(self) > 1)
            notes.append(verdict.flow_note(flow, self._called(name)) + example)
        return notes

    def _bound_notes(self) -> list[str]:
        if not any(is_bound(*each.rates.lifetimes).any() for each in self.kinetics.values()):
            return []
        return ["A time given as 'under' is an upper bound, as stays are missed between frames. Save them more often."]

    def _free_energies(self, system: str) -> tuple[np.ndarray, np.ndarray]:
        """Above basin 1, at the system's own temperature, and their replicates. NaN where not determined."""
        found, per_kt = self._sampling.systems[system], self._subject.unit.per_kt * self._ensemble.relative_kt(system)
        drawn = found.delta_f_replicates * per_kt
        return np.where(np.isnan(drawn[0]), np.nan, found.delta_f * per_kt), drawn

    def _columns(self, found: Populations, kinetics: Kinetics | None) -> dict[str, list[Any]]:
        """What `Basin` and `Share` have in common."""
        unknown = [None] * len(found.shares)
        lifetimes, errors = kinetics.rates.lifetimes if kinetics else np.full((2, len(unknown)), np.nan)
        return {
            "population": found.shares.tolist(),
            "population_error": json_values(found.errors),
            "population_interval": [None if None in ends else tuple(ends) for ends in json_values(found.intervals)],
            "visits": found.visits.tolist() if self._has_visits else unknown,
            "lifetime": json_values(lifetimes),
            "lifetime_error": json_values(errors),
            "lifetime_is_bound": is_bound(lifetimes, errors).tolist(),
        }

    def _ends(self, start: int | str, end: int | str) -> tuple[int, int]:
        if (first := self._numbered(start).number) == (last := self._numbered(end).number):
            raise InputError(f"A path needs two different basins, and both are {start}.")
        return first, last

    def _numbered(self, number: int | str) -> Basin:
        if isinstance(number, str):
            if number not in (names := [basin.name for basin in self]):
                raise InputError(f"No basin is called {number!r}. Give its number, or one of {listed(names)}.")
            return self[names.index(number)]
        if not 1 <= number <= len(self):
            raise InputError(f"There is no basin {number}. This map's basins are numbered from 1 to {len(self)}.")
        return self[number - 1]


def _row(columns: dict[str, list[Any]], index: int) -> dict[str, Any]:
    return {name: column[index] for name, column in columns.items()}
