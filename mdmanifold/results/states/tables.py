"""One basin's numbers, and the tables that they are printed in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from mdmanifold.views.listing import NOT_DETERMINED, Listing, with_error, with_time_error
from mdmanifold.words import counted, listed
from mdmanifold.workflow.subjects.base import Frame
from mdmanifold.workflow.subjects.descriptions import in_words

if TYPE_CHECKING:
    import pandas as pd

_MOST_IN_SUMMARY = 8


@dataclass(frozen=True)
class Basin(Frame):
    """A state. `row`, `file`, `frame`, `time` and `position` are those of its most typical frame."""

    number: int
    """From 1, as on the plots."""
    name: str
    """As it was given; or what marks the state out, in angstrom and degrees."""
    population: float
    population_error: float | None
    population_interval: tuple[float, float] | None
    """Of 95%. Unlike 1.96 errors on either side, it stays between 0 and 1."""
    delta_f: float
    """-kT ln(population / that of basin 1). It is a free energy only where `delta_f_error` is not None, and there
    is one system. Several each have their own, in `Share`."""
    delta_f_error: float | None
    """A standard error, such that 1.96 of it gives a 95% interval. None where the data cannot determine it."""
    visits: int | None
    """Stays in it, with those at the ends of runs. None where the frames are not in time order."""
    lifetime: float | None
    """The mean stay, from reaching its core until reaching another's, in the basins' `time_unit`."""
    lifetime_error: float | None
    lifetime_is_bound: bool
    """Whether stays are missed between frames, so that `lifetime` is only an upper bound, and has no error."""
    spread: float | None
    """Its frames' median RMSD from its structure in nm, or distance in a table's columns. None if they have moved."""
    contacts: dict[str, float] | None = field(hash=False)
    """For a ligand: the share of its frames within 0.4 nm of each residue's heavy atoms, down to 5%."""
    well_sampled: bool
    """Whether its free energy is known to 0.5 kT, from at least five visits, in each system that it is seen in."""


@dataclass(frozen=True)
class Share:
    """One system's population and free energy of one basin, and their changes from the first system's."""

    system: str
    basin: int
    population: float
    population_error: float | None
    population_interval: tuple[float, float] | None
    delta_f: float | None
    """Above basin 1, at the system's own temperature; None where that is not determined."""
    delta_f_error: float | None
    shift: float
    shift_error: float | None
    delta_delta_f: float | None
    """`delta_f` less the first system's."""
    delta_delta_f_error: float | None
    visits: int | None
    lifetime: float | None
    lifetime_error: float | None
    lifetime_is_bound: bool


def as_dataframe(basins: Sequence[Basin]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(map(vars, basins)).set_index("number")
    table = table.astype(
        dict.fromkeys(["time", "population_error", "delta_f_error", "lifetime", "lifetime_error", "spread"], float)
    )
    table.loc[table["delta_f_error"].isna(), "delta_f"] = np.nan
    return table[[*table.columns[5:], *table.columns[:5]]]


def population_table(
    basins: Sequence[Basin],
    names: Sequence[str],
    energy_unit: str | None,
    axes: Sequence[str],
    cite: Callable[[Frame], str],
    notes: list[str],
) -> Listing:
    """`names` are those that were given. Without an `energy_unit` the basins pool systems, and have no free energy."""
    rows = [
        [
            f"{basin.number} {name}".rstrip(),
            population_text(basin),
            *[with_error(basin.delta_f, basin.delta_f_error)] * bool(energy_unit),
            *(f"{value:.3g}" for value in basin.position),
            cite(basin),
        ]
        for basin, name in zip(basins, names or [""] * len(basins), strict=True)
    ]
    header = ["basin", "population (%)", *[f"free energy ({energy_unit})"] * bool(energy_unit), *axes, "typical frame"]
    return Listing(_title(basins), header, rows, notes)


def summary_table(basins: Sequence[Basin], time_unit: str, spread_unit: str, notes: list[str]) -> Listing:
    shown, rest = basins[:_MOST_IN_SUMMARY], basins[_MOST_IN_SUMMARY:]
    header, stays = _stays(shown, time_unit) if any(basin.lifetime for basin in basins) else ([], [[]] * len(shown))
    spreads = [[] if basin.spread is None else [in_words(basin.spread, spread_unit)] for basin in shown]
    rows = [
        [str(basin.number), population_text(basin), *stay, *spread, basin.name]
        for basin, stay, spread in zip(shown, stays, spreads, strict=True)
    ]
    others = [f"The other {len(rest)}: {100 * sum(basin.population for basin in rest):.2g}% together."] * bool(rest)
    header = ["basin", "population (%)", *header, *["spread"] * len(spreads[0]), "what marks it out"]
    return Listing(_title(basins), header, rows, [*others, *notes])


def transition_table(basins: Sequence[Basin], transitions: np.ndarray, time_unit: str) -> Listing:
    (header, stays), rows = _stays(basins, time_unit), []
    for basin, stay, counts in zip(basins, stays, transitions, strict=True):
        targets = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        exits = listed([f"{counts[target]:,} to {target + 1}" for target in targets], 4)
        rows.append([str(basin.number), *stay, exits or "none"])
    return Listing("Transitions are counted between the basins' cores:", ["basin", *header, "transitions"], rows)


def system_tables(shares: Sequence[Share], energy_unit: str, time_units: dict[str, str]) -> list[Listing]:
    """Populations, free energies, and the lifetimes of the systems in `time_units`."""
    first, *others = dict.fromkeys(share.system for share in shares)
    count = len(shares) // (1 + len(others))
    populations, energies, lifetimes = [], [], []
    for basin in range(count):
        each = shares[basin::count]
        shifts = [with_error(100 * s.shift, s.shift_error and 100 * s.shift_error, "+") for s in each[1:]]
        populations.append([str(basin + 1), *map(population_text, each), *shifts])
        changes = [with_error(s.delta_delta_f or 0, s.delta_delta_f_error, "+") for s in each[1:]]
        energies.append([str(basin + 1), *(with_error(s.delta_f or 0, s.delta_f_error) for s in each), *changes])
        times = (with_time_error(s.lifetime, s.lifetime_error, time_units[s.system]) for s in each if time_units)
        lifetimes.append([str(basin + 1), *times])
    unsure = any(NOT_DETERMINED in row for row in populations)
    notes = ["A shift is not determined where either system does not both enter and leave that basin."] * unsure
    header = ["basin", first, *others, *(f"{name} - {first}" for name in others)]
    tables = [Listing("Populations by system (%):", header, populations, notes)]
    if count > 1:
        tables.append(Listing(f"Free energies above basin 1, by system ({energy_unit}):", header, energies[1:]))
    if any(share.lifetime for share in shares):
        tables.append(Listing("Lifetimes by system:", ["basin", first, *others], lifetimes))
    return tables


def _title(basins: Sequence[Basin]) -> str:
    brackets = any("(" in population_text(basin) for basin in basins)
    return f"{counted(len(basins), 'basin')}, with standard errors{' or (95% intervals)' * brackets}:"


def _stays(basins: Sequence[Basin], time_unit: str) -> tuple[list[str], list[list[str]]]:
    if not any(basin.lifetime for basin in basins):
        return ["visits"], [[f"{basin.visits:,}"] for basin in basins]
    rows = [[f"{b.visits:,}", with_time_error(b.lifetime, b.lifetime_error, time_unit)] for b in basins]
    return ["visits", "lifetime"], rows


def population_text(of: Basin | Share) -> str:
    """With its interval where the error would suggest one that goes beyond 0 or 100%."""
    share, error = of.population, of.population_error
    if error is None or of.population_interval is None:
        return f"{100 * share:.3g}"
    if 1.96 * error <= min(share, 1 - share) + 1e-9:
        return with_error(100 * share, 100 * error)
    middle, low, high = (_percent(each) for each in (share, *of.population_interval))
    return f"{middle} ({low} to {high})"


def _percent(share: float) -> str:
    """To two digits of its distance from 0 or 100."""
    return f"{100 * share:.{max(1 - int(np.floor(np.log10(max(100 * min(share, 1 - share), 1e-3)))), 0)}f}"
