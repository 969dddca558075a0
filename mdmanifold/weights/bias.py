"""Frame weights of biased runs: w = exp((V - c(t)) / kT), normalised run by run, or weights given as they are."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.tables.table import Table, is_table, read_table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.units import KJ_PER_MOL
from mdmanifold.weights.checks import growth, mismatch, shares_seen
from mdmanifold.weights.join import NO_ROW, join
from mdmanifold.weights.source import Coverage, WeightSource, normalised
from mdmanifold.words import cited

_LOGARITHM = re.compile(r"(log|ln)[ _.(]?w(eights?)?\)?", re.IGNORECASE)
_GROWTH_ALLOWED = (-3.0, 1.0)  # kT over a run. A corrected bias falls a little while the first basin fills.
_LEAST_SHARE_SEEN = 0.9
_MISMATCH_ALLOWED = 1.0  # kT
_USE_MBAR = (
    "The biases alone do not say how much each run counts, so they cannot be pooled. Compute a weight for each frame "
    "with MBAR (for example with pymbar), and give those with --weights."
)


@dataclass(frozen=True)
class _Column:
    name: str
    sign: float = 1.0
    stationary: bool = False
    """Known not to grow with time."""


@dataclass(frozen=True)
class _File:
    table: Table
    columns: tuple[_Column, ...]


@dataclass(frozen=True)
class Columns(WeightSource):
    """Checked files of biases or weights, waiting for the frames."""

    files: tuple[_File, ...]
    """One per input, or one for all."""
    per_kt: float | None
    """kT in the unit of the bias; None for plain weights."""
    notes: tuple[str, ...]

    def weigh(self, origin: Origin, coverage: Coverage) -> tuple[Weights, tuple[str, ...]]:
        total, unproven = self._values(origin)
        notes = list(self.notes)
        if unmatched := np.count_nonzero(np.isnan(total)):
            notes.append(f"{unmatched} final frame(s) lie beyond the last row of their table and have no weight.")
        if self.per_kt is None:
            log_weight = normalised(np.nan_to_num(total, nan=-np.inf, neginf=-np.inf), self.files[0].table.name)
        else:
            points = cache(lambda: np.asarray(coverage(), dtype=np.float64).reshape(len(total), -1)[:, :2])
            log_weight = np.nan_to_num(total / self.per_kt, nan=-np.inf)
            for run in origin.run_spans():
                name = self._file(int(origin.trajectory[run.start])).table.name
                if np.ptp(unproven[run]) > self.per_kt:
                    bias, places = unproven[run] / self.per_kt, points()[run]
                    _refuse_growing(growth(bias, places), name)
                    _refuse_changed_bias(origin.files, origin.trajectory[run], bias, places)
                log_weight[run] = normalised(log_weight[run], name)
            _refuse_windows(origin, log_weight, points)
            if len(origin.run_spans()) > 1:
                notes.append("Each run's weights were normalised on their own, so offsets between biases cancel.")

        if self.per_kt is None:
            return Weights(log_weight), tuple(notes)
        corrected = any(column.name.endswith(("rbias", ".rct")) for file in self.files for column in file.columns)
        return Weights(log_weight, methods_text(corrected)), tuple(notes)

    def _file(self, source: int) -> _File:
        return self.files[source if len(self.files) > 1 else 0]

    def _values(self, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
        """Per row: the bias or log-weight, NaN where there is none; and the part of it that might be growing."""
        total, unproven = np.full(len(origin.frame), np.nan), np.zeros(len(origin.frame))
        starts = np.cumsum([0, *origin.lengths])
        shared = len(self.files) < len(origin.files)
        edges = np.searchsorted(origin.trajectory, np.arange(len(origin.files) + 1))
        by_time = not shared or (self.files[0].table.time is not None and _times_tell_inputs_apart(origin, edges))
        if not by_time and len(self.files[0].table.values) != starts[-1]:
            raise InputError(
                f"{self.files[0].table.name} has {len(self.files[0].table.values):,} rows, and the {len(origin.files)} "
                f"inputs have {starts[-1]:,} frames. Give one file for each input, in the same order."
            )
        for source in np.flatnonzero(np.diff(edges)).tolist():
            file, rows = self._file(source), slice(edges[source], edges[source + 1])
            positions = join(file.table, origin, rows) if by_time else starts[source] + origin.frame[rows]
            positions = positions[positions != NO_ROW]
            rows = slice(rows.start, rows.start + len(positions))
            if self.per_kt is None:
                total[rows] = _log_of_weights(file, positions)
            else:
                terms = file.table.numbers([column.name for column in file.columns], positions)
                total[rows] = terms @ [column.sign for column in file.columns]
                unproven[rows] = terms @ [0 if column.stationary else column.sign for column in file.columns]
        return total, unproven


def _times_tell_inputs_apart(origin: Origin, edges: np.ndarray) -> bool:
    """As those of restart parts do, in whatever order they are given."""
    spans = sorted((origin.time[start], origin.time[stop - 1]) for start, stop in pairwise(edges) if stop > start)
    return bool(np.isfinite(spans).all()) and all(early[1] <= late[0] for early, late in pairwise(spans))


def open_columns(options: BiasOptions, energy: EnergyOptions, inputs: Sequence[Any]) -> Columns | None:
    """Read and check the bias or weight files; None for an unbiased job.

    Where `inputs` are tables, a column may be named without a file, and is taken from them.
    """
    biased = options.bias is not None or options.bias_column is not None
    weighted = options.weights is not None or options.weight_column is not None
    if not (biased or weighted):
        return None
    if biased and weighted:
        raise InputError("Give either --bias or --weights, not both: weights already account for the bias.")
    flag, given, named = (
        ("bias", options.bias, options.bias_column) if biased else ("weights", options.weights, options.weight_column)
    )
    sources = list(inputs) if given is None else _as_list(given)
    if given is None and not (sources and all(map(_holds_columns, sources))):
        raise InputError(f"A column was named, but no file that holds it. Add --{flag} FILE.")
    if len(sources) not in (1, len(inputs)):
        raise InputError(
            f"There are {len(inputs)} inputs and {len(sources)} --{flag} files. Give one for each input, in the same "
            "order. Join the parts of a restarted run's COLVAR into one file, for example with cat."
        )
    paths = [os.path.realpath(source) for source in sources if isinstance(source, str | os.PathLike)]
    if given is not None and len(set(paths)) < len(paths):
        warn(
            f"One --{flag} file is given for several inputs. Inputs with the same times then get the same rows, "
            "so check that each has its own run's file. For the parts of one run, give the file once."
        )
    per_kt = bias_per_kt(options.bias_unit, energy) if biased else None
    words = None if named is None else ",".join(map(str, named if isinstance(named, list | tuple) else [named]))

    files, notes = [], []
    for source in sources:
        table = read_table(source)
        picked = _pick(table, words, "--bias-column" if biased else "--weight-column", several=biased)
        if per_kt is None:
            columns = [_Column(picked[0])]
            kind = "logarithms of weights" if _LOGARITHM.fullmatch(picked[0]) else "weights"
            notes.append(f"Frames are weighted by {picked[0]}, read as {kind}.")
        else:
            columns = _bias_columns(table, picked, notes)
            formula = " ".join(f"{'-' if c.sign < 0 else '+'} {c.name}" for c in columns).removeprefix("+ ")
            scale = "" if options.bias_unit == "kT" else f", with kT = {per_kt:.4g} {options.bias_unit}"
            notes.append(f"Frames are weighted by exp(V / kT), where V = {formula}, in {options.bias_unit}{scale}.")
        files.append(_File(table, tuple(columns)))
    return Columns(tuple(files), per_kt, tuple(dict.fromkeys(notes)))


def warn_of_unused(columns: Sequence[str]) -> None:
    """A column's name cannot settle it: PLUMED also calls a model's own potential a bias."""
    if columns:
        warn(
            f"The table has {', '.join(columns)}, but all frames count equally. If the run was biased, these are not "
            "its free energies: add --bias-column or --weight-column."
        )


def methods_text(corrected: bool) -> str:
    offset = "P. Tiwary and M. Parrinello, A time-independent free energy estimator for metadynamics, J. Phys. Chem. B "
    correction = f" less its time-dependent offset c(t) {cited(offset + '119, 736 (2015).')}"
    return "by exp(V/kT), where V is the bias" + correction * corrected


def _as_list(given: Any) -> list[Any]:
    """One table or several; a list of numbers is one table."""
    several = isinstance(given, list | tuple) and not all(isinstance(item, int | float | np.number) for item in given)
    return list(given) if several else [given]


def _holds_columns(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        return is_table(source)
    return isinstance(source, Table) or getattr(source, "ndim", 0) == 2


def bias_per_kt(unit: str, energy: EnergyOptions) -> float:
    if unit == "kT":
        return 1.0
    if unit not in KJ_PER_MOL:
        raise InputError(f"The unit of the bias must be kJ/mol, kcal/mol or kT, not {unit!r}.")
    if energy.thermal_energy is None:
        raise InputError(
            f"A bias in {unit} becomes a weight only at a known temperature. Add --temperature (in K) or --kt (in "
            "kJ/mol), as in the simulation."
        )
    return energy.thermal_energy / KJ_PER_MOL[unit]


def _pick(table: Table, words: str | None, flag: str, several: bool) -> list[str]:
    """Without a name, only a table that has one column to offer will do: a wrong guess would look like a result."""
    if words is None:
        picked = [name for name in table.values.columns if table.left_out.get(name) in (None, "bias or weight")]
    else:
        picked = table.pick(words)
    if len(picked) != 1 and (words is None or not several):
        raise InputError(f"Name {'the' if several else 'one'} column of {table.name} with {flag}. {table.listing()}")
    return picked


def _bias_columns(table: Table, picked: list[str], notes: list[str]) -> list[_Column]:
    """The terms of V. A metadynamics bias gets its c(t) correction where PLUMED has printed it."""
    present = set(table.values.columns)
    columns = []
    for name in picked:
        action, _, component = name.rpartition(".")
        corrected, offset = f"{action}.rbias", f"{action}.rct"
        if _LOGARITHM.fullmatch(name):
            raise InputError(
                f"{table.name}: {name} is not an energy. Give it as --weights with --weight-column {name}."
            )
        if component == "rct" or (component == "bias" and corrected in picked):
            raise InputError(
                f"{table.name}: the columns {', '.join(picked)} do not add up to a bias. Of metadynamics, name only "
                f"{corrected}; of OPES, only {action}.bias."
            )
        # OPES keeps its own bias level, and its rct is no correction.
        opes = "opes" in name.lower() or any(f"{action}.{part}" in present for part in ("zed", "neff", "nker"))
        if component == "bias" and not opes and present & {corrected, offset}:
            terms = [(corrected, 1)] if corrected in present else [(name, 1), (offset, -1)]
            columns += [_Column(term, sign, stationary=True) for term, sign in terms]
            notes.append(f"{name} grows during the run, so it was corrected by c(t).")
        else:
            columns.append(_Column(name, stationary=opes or name.endswith("rbias")))
    used = {column.name.rpartition(".")[0] for column in columns}
    others = [name for name in table.values.columns if name.endswith(".bias") and name[:-5] not in used]
    if active := [name for name in others if table.values[name].dtype.kind == "f" and table.values[name].std() > 0]:
        notes.append(f"Not counted as bias, since they were not named: {', '.join(active)}.")
    return columns


def _log_of_weights(file: _File, positions: np.ndarray) -> np.ndarray:
    name = file.columns[0].name
    if _LOGARITHM.fullmatch(name):
        values = np.full(len(positions), -np.inf)
        weighted = file.table.values[name].to_numpy()[positions] != -np.inf
        values[weighted] = file.table.numbers([name], positions[weighted])[:, 0]
        return values
    values = file.table.numbers([name], positions)[:, 0]
    if (values < 0).any():
        raise InputError(
            f"{file.table.name}: {name!r} holds negative numbers, such as {values.min():g}, so they are not weights. "
            "Give an energy with --bias, and logarithms of weights with --bias and --bias-unit kT."
        )
    with np.errstate(divide="ignore"):
        return np.log(values)


def _refuse_growing(change: float, name: str) -> None:
    if not _GROWTH_ALLOWED[0] < change < _GROWTH_ALLOWED[1]:
        raise InputError(
            f"The bias in {name} is still {'growing' if change > 0 else 'falling'}: in the same region it changes by "
            f"{abs(change):.1f} kT over the frames used, so exp(V / kT) is not their weight. Metadynamics needs its "
            "c(t) correction: have PLUMED print the rbias column (METAD with CALC_RCT), or compute the final bias for "
            "every frame with plumed driver. If the bias settles later in the run, --skip the part before."
        )


def _refuse_windows(origin: Origin, log_weight: np.ndarray, points: Callable[[], np.ndarray]) -> None:
    """Runs normalised one by one must each have seen the whole landscape. Different systems need not agree."""
    for runs in origin.systems().values():
        if len(runs) > 1 and (shares := shares_seen(runs, log_weight, points())).min() < _LEAST_SHARE_SEEN:
            file = origin.files[origin.trajectory[runs[shares.argmin()].start]]
            raise InputError(
                f"These biased runs each cover only part of the landscape, as umbrella windows do: a run in "
                f"{file} visits regions that hold {shares.min():.0%} of the population. {_USE_MBAR}"
            )


def _refuse_changed_bias(files: Sequence[str], file_of: np.ndarray, bias: np.ndarray, points: np.ndarray) -> None:
    """Umbrella windows that each start from the last one's checkpoint have the times of one restarted run."""
    edges = [0, *(1 + np.flatnonzero(np.diff(file_of))), len(bias)]
    parts = [slice(*ends) for ends in pairwise(edges)]
    if len(parts) < 2 or shares_seen(parts, np.zeros(len(bias)), points).min() >= _LEAST_SHARE_SEEN:
        return
    for part, following in pairwise(parts):
        if (gap := mismatch(part, following, bias, points)) > _MISMATCH_ALLOWED:
            first, second = (files[file_of[each.start]] for each in (part, following))
            raise InputError(
                f"{second} continues the times of {first}, but its bias differs by {gap:.1f} kT in the same regions, "
                f"as those of umbrella windows do. {_USE_MBAR} If the bias is the same, join the parts into one file."
            )
