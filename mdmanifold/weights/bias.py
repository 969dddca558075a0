"""Frame weights of biased runs: w = exp((V - c(t)) / kT), normalised run by run, or weights given as they are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.runs.spans import by_file
from mdmanifold.frames.tables.columns import BIAS, LOG_WEIGHT
from mdmanifold.frames.tables.table import Table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.record import Origin, Weights
from mdmanifold.units import KJ_PER_MOL
from mdmanifold.weights.multistate.coupling import SUPPLIED
from mdmanifold.weights.source import Coverage, WeightSource, normalised
from mdmanifold.weights.suspicion.changes import growth, mismatch, shares_seen
from mdmanifold.weights.suspicion.restraints import lie_like_windows
from mdmanifold.weights.tables.columns import BOOST, boost_kt, certain_biases, certain_weights, is_opes
from mdmanifold.weights.tables.companions import paired, read_companions, unpaired_notes
from mdmanifold.words import cited

_GROWTH_ALLOWED = (-3.0, 1.0)  # kT over a run. A corrected bias falls a little while the first basin fills.
_LEAST_SHARE_SEEN = 0.9
_MISMATCH_ALLOWED = 1.0  # kT
_PIECE, _MOST_PIECES = 96, 256
_USE_MBAR = (
    "The biases alone do not say how much each run counts, so they cannot be pooled. Give the windows' centres and "
    "force constants with --windows in place of the bias, or weights from MBAR with --weights."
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
        total, unproven = self.values(origin)
        notes = [*self.notes, *unpaired_notes(total)]
        if self.per_kt is None:
            log_weight = normalised(np.nan_to_num(total, nan=-np.inf, neginf=-np.inf), self.files[0].table.name)
            return Weights(log_weight, fitted=SUPPLIED), tuple(notes)
        points = cache(lambda: np.asarray(coverage(), dtype=np.float64).reshape(len(total), -1)[:, :2])
        log_weight = np.nan_to_num(total / self.per_kt, nan=-np.inf)
        for run in origin.run_spans():
            name = self._file(int(origin.trajectory[run.start])).table.name
            if np.ptp(unproven[run]) > self.per_kt:
                bias, places = unproven[run] / self.per_kt, points()[run]
                _refuse_growing(growth(bias, places), name)
                _refuse_joined_windows(places, name)
                _refuse_changed_bias(origin.files, origin.trajectory[run], bias, places)
            log_weight[run] = normalised(log_weight[run], name)
        refuse_windows(origin, log_weight, points)
        if len(origin.run_spans()) > 1:
            notes.append("Each run's weights were normalised on their own, so offsets between biases cancel.")

        corrected = any(column.name.endswith(("rbias", ".rct")) for file in self.files for column in file.columns)
        return Weights(log_weight, methods_text(corrected)), tuple(notes)

    def _file(self, source: int) -> _File:
        return self.files[source if len(self.files) > 1 else 0]

    def values(self, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
        """Per row: the bias or log-weight, NaN where there is none; and the part of it that might be growing."""
        total, unproven = np.full(len(origin.frame), np.nan), np.zeros(len(origin.frame))
        for index, rows, positions in paired([file.table for file in self.files], origin):
            file = self.files[index]
            if self.per_kt is None:
                total[rows] = _log_of_weights(file, positions)
            else:
                terms = file.table.numbers([column.name for column in file.columns], positions)
                total[rows] = terms @ [column.sign for column in file.columns]
                unproven[rows] = terms @ [0 if column.stationary else column.sign for column in file.columns]
        return total, unproven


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
    tables = read_companions(given, inputs, f"--{flag}")
    per_kt = bias_per_kt(options.bias_unit, energy) if biased else None
    words = None if named is None else column_words(named)

    files, notes = [], []
    for table in tables:
        if weighted or words is None or options.bias_unit == "kJ/mol":  # else exp(V / kT) is what was asked for
            _refuse_boosts(table, flag)
        picked = _pick(table, words, "--bias-column" if biased else "--weight-column", several=biased)
        if per_kt is None:
            if BIAS.fullmatch(picked[0]) or BOOST.fullmatch(picked[0]):
                raise InputError(
                    f"{table.name}: {picked[0]} is an energy, not a weight. Give it with --bias and --bias-column."
                )
            columns = [_Column(picked[0])]
            kind = "logarithms of weights" if LOG_WEIGHT.fullmatch(picked[0]) else "weights"
            notes.append(f"Frames are weighted by {picked[0]}, read as {kind}.")
        else:
            columns = _bias_columns(table, picked, notes)
            formula = " ".join(f"{'-' if c.sign < 0 else '+'} {c.name}" for c in columns).removeprefix("+ ")
            scale = "" if options.bias_unit == "kT" else f", with kT = {per_kt:.4g} {options.bias_unit}"
            notes.append(f"Frames are weighted by exp(V / kT), where V = {formula}, in {options.bias_unit}{scale}.")
        files.append(_File(table, tuple(columns)))
    return Columns(tuple(files), per_kt, tuple(dict.fromkeys(notes)))


def column_words(named: Any) -> str:
    """One column or several, separated by commas."""
    return ",".join(map(str, named if isinstance(named, list | tuple) else [named]))


def methods_text(corrected: bool) -> str:
    offset = "P. Tiwary and M. Parrinello, A time-independent free energy estimator for metadynamics, J. Phys. Chem. B "
    correction = f" less its time-dependent offset c(t) {cited(offset + '119, 736 (2015).')}"
    return "by exp(V/kT), where V is the bias" + correction * corrected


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
    """Without a name, the table must leave no doubt: a wrong guess would look like a result."""
    if words is None:
        if certain := certain_biases(table) if several else certain_weights(table):
            return certain
        picked = table.measured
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
        if LOG_WEIGHT.fullmatch(name):
            raise InputError(
                f"{table.name}: {name} is not an energy. Give it as --weights with --weight-column {name}."
            )
        if component == "rct" or (component == "bias" and corrected in picked):
            raise InputError(
                f"{table.name}: the columns {', '.join(picked)} do not add up to a bias. Of metadynamics, name only "
                f"{corrected}; of OPES, only {action}.bias."
            )
        if any(
            each.startswith(f"{action}.") and each.endswith("_cntr") and table.values[each].nunique() > 1
            for each in present
        ):
            raise InputError(
                f"{table.name}: the restraint {action} moves, so the run is not in equilibrium and exp(V / kT) is not "
                "its weight. Run umbrella windows from its frames, and give them with --windows."
            )
        # OPES keeps its own bias level, and its rct is no correction.
        opes = is_opes(name, table)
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


def _refuse_boosts(table: Table, flag: str) -> None:
    if boost_kt(table) or any("Boost-Energy" in name for name in table.values):
        raise InputError(
            f"{table.name} holds the boosts of accelerated MD, which are energies, and too large for exp(V / kT) to "
            f"be of use. Give it with --boost in place of --{flag}."
        )


def _log_of_weights(file: _File, positions: np.ndarray) -> np.ndarray:
    name = file.columns[0].name
    if LOG_WEIGHT.fullmatch(name):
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
            "c(t) correction: give PLUMED's --hills FILE in place of this column, or print rbias (METAD with "
            "CALC_RCT). If the bias settles later in the run, --skip the part before."
        )


def refuse_windows(origin: Origin, log_weight: np.ndarray, points: Callable[[], np.ndarray]) -> None:
    """Runs normalised one by one must each have seen the whole landscape. Different systems need not agree."""
    for runs in origin.systems().values():
        if len(runs) > 1 and (shares := shares_seen(runs, log_weight, points())).min() < _LEAST_SHARE_SEEN:
            file = origin.files[origin.trajectory[runs[shares.argmin()].start]]
            raise InputError(
                f"These biased runs each cover only part of the landscape, as umbrella windows do: a run in "
                f"{file} visits regions that hold {shares.min():.0%} of the population. {_USE_MBAR}"
            )


def _refuse_joined_windows(points: np.ndarray, name: str) -> None:
    """Where one ends is not known, so the run is cut into pieces so short that most lie within one."""
    pieces = min(len(points) // _PIECE, _MOST_PIECES)
    if pieces >= 8:
        rows = np.linspace(0, len(points) - 1, pieces * _PIECE).astype(int)
        if lie_like_windows(points[rows].reshape(pieces, _PIECE, -1)):
            raise InputError(
                f"The run in {name} is held at one place after another, as umbrella windows are. {_USE_MBAR}"
            )


def _refuse_changed_bias(files: Sequence[str], file_of: np.ndarray, bias: np.ndarray, points: np.ndarray) -> None:
    """Umbrella windows that each start from the last one's checkpoint have the times of one restarted run."""
    parts = by_file([slice(0, len(bias))], file_of)
    if len(parts) < 2 or shares_seen(parts, np.zeros(len(bias)), points).min() >= _LEAST_SHARE_SEEN:
        return
    for part, following in pairwise(parts):
        if (gap := mismatch(part, following, bias, points)) > _MISMATCH_ALLOWED:
            first, second = (files[file_of[each.start]] for each in (part, following))
            raise InputError(
                f"{second} continues the times of {first}, but its bias differs by {gap:.1f} kT in the same regions, "
                f"as those of umbrella windows do. {_USE_MBAR}"
            )
