"""PLUMED's HILLS files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mdmanifold.angles import wrapped
from mdmanifold.errors import InputError
from mdmanifold.frames.tables.table import Table
from mdmanifold.weights.tables.columns import holds_hills

_STRETCHED = {"gaussian": False, "truncated-gaussian": False, "stretched-gaussian": True}
_PER_HILL = ("time", "centres", "covariances", "heights", "tempering", "stretched")


@dataclass(frozen=True)
class Hills:
    """In the order in which they were added."""

    name: str
    variables: tuple[str, ...]
    domains: tuple[tuple[float, float] | None, ...]
    """Per variable: its ends, if it is periodic."""
    interval: tuple[float, float] | None
    """Beyond METAD's INTERVAL, the bias is constant."""
    adaptive: bool

    time: np.ndarray
    """Frames after this time feel the hill."""
    centres: np.ndarray
    """(hills, variables)."""
    covariances: np.ndarray
    """(hills, variables, variables)."""
    heights: np.ndarray
    """As added to the bias. The file holds them over 1 - 1 / gamma, so that they sum to the free energy."""
    tempering: np.ndarray
    """1 / gamma, where gamma is the bias factor; 0 in plain metadynamics."""
    stretched: np.ndarray
    """Whether the hill falls to zero at its cutoff, as since PLUMED 2.8."""
    wall_clock: np.ndarray | None
    """In seconds. Only walkers that each have a file write it."""

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | np.ndarray) -> "Hills":
        clock = None if self.wall_clock is None else self.wall_clock[rows]
        return replace(self, wall_clock=clock, **{field: getattr(self, field)[rows] for field in _PER_HILL})

    @cached_property
    def pace(self) -> float:
        """The time between a walker's hills."""
        steps = np.diff(np.unique(self.time))
        return float(np.median(steps)) if len(steps) else 1.0

    def count_before(self, time: np.ndarray) -> np.ndarray:
        """How many hills a frame feels: not yet the one that is added at its own step."""
        return np.searchsorted(self.time, time - 0.01 * self.pace)

    def offsets(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From the centres of hills `rows` to the points, the short way round, in widths of those hills."""
        offsets = wrapped(points - self.centres[rows], np.array([np.ptp(domain or 0) for domain in self.domains]))
        return offsets / np.sqrt(np.diagonal(self.covariances[rows], axis1=1, axis2=2))


def read_hills(table: Table) -> list[Hills]:
    """A file's stretches: a new one starts wherever its clock starts again."""
    names = list(table.values.columns)
    if not holds_hills(names) or "time" not in names:
        raise InputError(
            f"{table.name} is not a HILLS file of PLUMED, with times, widths and heights. {table.listing()}"
        )
    variables = [name for name in names if f"sigma_{name}" in names or f"sigma_{name}_{name}" in names]
    kind, adaptive = table.settings.get("kerneltype", "stretched-gaussian"), f"sigma_{variables[0]}" not in names
    if kind not in _STRETCHED:
        raise InputError(f"{table.name} holds hills of the type {kind!r}. Known are {', '.join(_STRETCHED)}.")
    time, heights, factors = table.numbers(["time", "height", "biasf"]).T
    tempering = np.divide(1, factors, out=np.zeros(len(time)), where=factors > 1)
    limits = [table.settings.get(f"{side}_int") for side in ("lower", "upper")]
    hills = Hills(
        table.name,
        tuple(variables),
        tuple(map(table.domains.get, variables)),
        (float(limits[0]), float(limits[1])) if limits[0] and limits[1] else None,
        adaptive,
        time,
        table.numbers(variables),
        _covariances(table, variables, adaptive),
        heights * (1 - tempering),
        tempering,
        np.full(len(time), _STRETCHED[kind]),
        table.numbers(["clock"])[:, 0] if "clock" in names else None,
    )
    starts = [0]
    for row in np.flatnonzero(np.diff(time) < 0) + 1:
        if time[row] <= time[starts[-1]] + hills.pace / 2:
            starts.append(int(row))
    return [_through_restarts(hills[start:stop]) for start, stop in pairwise([*starts, len(time)])]


def joined(stretches: Sequence[Hills], clocks: Sequence[np.ndarray]) -> Hills:
    """As one bias, where `clocks` are the times of each stretch's hills on a common clock."""
    first = stretches[0]
    for other in stretches[1:]:
        if (other.variables, other.domains) != (first.variables, first.domains):
            raise InputError(
                f"{first.name} has hills on {', '.join(first.variables)}, and {other.name} on "
                f"{', '.join(other.variables)}, or with other periods. Files given with --hills must share one bias."
            )
    fields: dict[str, Any] = {
        field: np.concatenate([getattr(each, field) for each in stretches]) for field in _PER_HILL
    }
    fields["time"] = np.concatenate(clocks)
    return replace(first, wall_clock=None, **fields)[np.argsort(fields["time"], kind="stable")]


def _covariances(table: Table, variables: list[str], adaptive: bool) -> np.ndarray:
    """Adaptive hills are written as the lower Cholesky factor."""
    lower = np.zeros((len(table.values), len(variables), len(variables)))
    for row, column in zip(*np.tril_indices(len(variables)), strict=True):
        if adaptive or row == column:
            name = f"sigma_{variables[row]}_{variables[column]}" if adaptive else f"sigma_{variables[row]}"
            lower[:, row, column] = table.numbers(table.pick([name]))[:, 0]
    if not (widths := np.diagonal(lower, axis1=1, axis2=2)).min() > 0:
        row = widths.min(axis=1).argmin() + 1
        raise InputError(f"{table.name}: the hill in data row {row:,} has no width. Correct or delete that row.")
    return np.einsum("hik,hjk->hij", lower, lower)


def _through_restarts(hills: Hills) -> Hills:
    """A run that goes back to a checkpoint reads the whole file, so it feels the hills of the lost steps at once."""
    resumed = np.minimum.accumulate(hills.time[::-1])[::-1]
    lost = resumed < hills.time
    if not lost.any():
        return hills
    time = np.where(lost, resumed - 0.9 * hills.pace, hills.time)
    return replace(hills, time=time)[np.argsort(time, kind="stable")]
