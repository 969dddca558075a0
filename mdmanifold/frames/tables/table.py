"""Tables of numbers, one row a frame: which columns are features, which is time, and which are periodic."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.errors import InputError, require_memory
from mdmanifold.frames.runs.clock import Clock, mended
from mdmanifold.frames.runs.within import Runs
from mdmanifold.frames.tables import columns as meaning
from mdmanifold.words import abridged

if TYPE_CHECKING:  # trajectories pass through `is_table`, and should not wait for pandas
    import pandas as pd

    from mdmanifold.frames.tables.formats import Kind, Sheet

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xvg", ".colvar", ".xlsx", ".xls", ".ods"}
_MOLECULE_SUFFIXES = re.compile(
    r"\.(pdb\w*|ent|gro|g96|xyz|(mm)?cif|(md)?crd|trj|lammps\w*|dump|psf|prmtop|parm7|top|itp|ndx|mol2|rst7?|inpcrd|arc"
    r"|pqr|xtc|trr|dcd|nc|ncdf|netcdf|h5|hdf5|tpr|gz)"
)
_REPLICA = re.compile(r"(run|rep(lica)?|walker|window|sim(ulation)?|traj(ectory)?)[\W_]*\d+", re.IGNORECASE)
_DAMAGED_NUMBER = r"(?!\d+\.\d+\.\d+$)\W{0,2}\d[\d,. ]*[.,]\d+\s?[^\d_]{0,8}"  # 1.5 nm or 1,234.5, but no date


@dataclass(frozen=True)
class Table:
    name: str
    """For messages."""
    values: "pd.DataFrame"
    """Every row of the file, and every column under a unique name. `runs` says which rows count."""
    time: np.ndarray | None
    """Per row, in ps."""
    domains: dict[str, tuple[float, float]]
    """The lowest and highest value of each periodic column."""
    left_out: dict[str, str]
    """The columns that are not features unless asked for, each with what it holds."""
    unreadable: dict[str, "pd.Series"]
    """Text found in columns of numbers, by row. `values` has NaN there."""
    kind: "Kind" = "array"
    settings: dict[str, str] = field(default_factory=dict)
    """What the header says: PLUMED's `#! SET` lines, or an xvg file's title, subtitle and ylabel."""
    steps: np.ndarray | None = None
    """Per row, from a column that counts steps or frames."""
    turns: dict[str, float] = field(default_factory=dict)
    """A full turn, for each column whose unit is one of angle."""
    lost_times: tuple[int, ...] = ()
    """The rows whose time is damaged. `time` has them one step after the row before."""

    @cached_property
    def runs(self) -> Runs:
        """By a column that names each row's walker, if the clock does not contradict it; and by the clock."""
        clock, n_rows = self.steps if self.time is None else self.time, len(self.values)
        walkers = [name for name, role in self.left_out.items() if role in ("label", "text")]
        is_rama = self.kind == "xvg" and list(self.values.columns[:2]) == ["Phi", "Psi"]  # its residues take turns
        walkers = [name for name in walkers if is_rama or meaning.RUN.fullmatch(name.lower())]
        if not walkers or (clock is not None and (np.diff(clock) > 0).all()):
            return Runs(range(n_rows)) if clock is None else Runs.of(clock, self.peek, self.name)
        walker, names = self.values[walkers[0]].factorize(use_na_sentinel=False)
        if clock is None and (count := meaning.round_length(walker)):
            return Runs.from_pieces([np.arange(first, n_rows, count) for first in range(count)])
        each = np.split(np.argsort(walker, kind="stable"), np.bincount(walker).cumsum()[:-1])
        if clock is None:
            in_blocks = 2 * len(names) <= n_rows and meaning.in_blocks(walker)
            return Runs.from_pieces(each) if in_blocks else Runs(range(n_rows))
        return Runs.from_pieces([run for rows in each for run in Runs.among(rows, clock, self.peek, self.name).rows])

    @property
    def clock(self) -> Clock:
        """In ps, or else in steps."""
        return Clock.of(self.steps) if self.time is None else replace(Clock.of(self.time), lost=self.lost_times)

    def subject(self) -> str:
        """What a file says that it is of, apart from its columns' names. Replicas have the same."""
        title = " ".join(self.settings.get(key, "") for key in ("title", "subtitle") if self.kind == "xvg")
        return _REPLICA.sub("", title).rpartition(": ")[2].strip()

    @property
    def features(self) -> list[str]:
        return [name for name in self.values if name not in self.left_out]

    def period(self, name: str) -> float:
        """As the file states it; else 0."""
        return float(np.ptp(self.domains.get(name, (0, 0))))

    @cached_property
    def measured(self) -> list[str]:
        """The columns of features and of biases."""
        return [name for name in self.values if self.left_out.get(name) in (None, "bias or weight")]

    def peek(self, rows: np.ndarray, names: Sequence[str] = ()) -> np.ndarray:
        """Finite numbers that tell these rows apart. A bias may change where a row is written twice."""
        names = list(names) or self.features or self.measured
        return np.nan_to_num(self.values.iloc[rows][names[:64]].to_numpy(float, na_value=np.nan), posinf=0, neginf=0)

    def pick(self, columns: str | Sequence[str | int] | None) -> list[str]:
        """Resolve names, numbers from 1 and ranges such as 2-8, separated by commas. By default, every feature."""
        names = list(self.values.columns)
        if columns is None:
            if not (picked := self.features):
                raise InputError(f"{self.name} has no column of features. {self.listing()} Choose with --columns.")
            return picked
        if isinstance(columns, str):
            columns = [columns] if columns in names else columns.split(",")
        picked = [name for word in columns for name in self._resolve(str(word).strip(), names)]
        for name in picked:
            if self.left_out.get(name) in ("text", "empty"):
                raise InputError(f"{self.name}: the column {name!r} holds no numbers. {self.listing()}")
        if not picked or len(set(picked)) < len(picked):
            raise InputError(f"{self.name}: name each column once, not {columns}. {self.listing()}")
        return picked

    def numbers(self, columns: Sequence[str], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(rows, columns) float64, refusing anything that is not a finite number. `rows` are positions in `values`."""
        part = self.values[list(columns)].iloc[rows]
        require_memory(17 * part.size, f"Holding {self.name}", "Take fewer rows with --stride, or fewer --columns.")
        array = np.array(part.to_numpy(dtype=np.float64, na_value=np.nan), order="C")
        finite = np.isfinite(array)
        if not finite.all():
            row, column = divmod(int(np.argmin(finite)), finite.shape[1])
            name, number = columns[column], part.index[row]
            text = self.unreadable[name].get(number) if name in self.unreadable else None
            found = repr(text) if text else "infinite" if np.isinf(array[row, column]) else "empty or NaN"
            raise InputError(
                f"{self.name}: {name!r} is {found} in data row {number + 1:,} (frame {number:,}), where a plain number "
                "is needed. Correct or delete that row, or use other columns."
            )
        return array

    def listing(self) -> str:
        """A sentence that numbers the columns."""
        entries = [
            f"{number} {name}" + (f" ({self.left_out[name]})" if name in self.left_out else "")
            for number, name in enumerate(self.values.columns, 1)
        ]
        return f"Its columns are: {abridged(entries, 24)}."

    def _resolve(self, word: str, names: list[str]) -> list[str]:
        if span := re.fullmatch(r"(\d+)(?:-(\d+))?", word, re.ASCII):
            first, last = int(span[1]), int(span[2] or span[1])
            if 1 <= first <= last <= len(names):
                return names[first - 1 : last]
        for simplify in (str, str.casefold, lambda name: re.sub(r"\s*[(\[].*", "", name).casefold()):
            matches = [name for name in names if simplify(name) == simplify(word)]
            if len(matches) == 1:
                return matches
        raise InputError(f"{self.name} has no column {word!r}. {self.listing()}")


def is_table(path: str | os.PathLike[str]) -> bool:
    """Whether to read the file as a table. COLVAR files have any name, so other text counts unless it is a molecule."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in _TABLE_SUFFIXES:
        return True
    if _MOLECULE_SUFFIXES.fullmatch(suffix):
        return False
    try:
        if suffix == ".npy":
            return np.lib.format.open_memmap(path, mode="r").ndim != 3
        with path.open("rb") as file:
            return b"\0" not in file.read(4096)
    except (OSError, ValueError):
        return suffix == ".npy"


def read_table(source: Any) -> Table:
    """Read a file, or wrap an array or a DataFrame, which is left unchanged."""
    import pandas as pd

    from mdmanifold.frames.tables.formats import Sheet, array_sheet, read_sheet

    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return _interpret(read_sheet(Path(source)), os.fspath(source))
    if isinstance(source, pd.DataFrame | pd.Series):
        cells = pd.DataFrame(source)
        if cells.empty:
            raise InputError("The DataFrame is empty. A table has one row a frame.")
        cells = cells.reset_index(drop=not meaning.TIME.fullmatch(str(cells.index.name).lower()))
        header = [title if isinstance(title, str) else "" for title in cells.columns]
        return _interpret(Sheet(cells, header, "text" if any(header) else "array"), "<DataFrame>")
    return _interpret(array_sheet(np.asanyarray(source), "<array>"), "<array>")


def side_by_side(tables: list[Table]) -> list[Table]:
    """Tables of different quantities, such as rmsd.xvg and gyrate.xvg, as one. Other tables stay as they are."""
    if subjects := distinct_subjects(tables):
        named = [_named_after(table, subject) for table, subject in zip(tables, subjects, strict=True)]
        tables = named if len(set(subjects)) == len(tables) else tables
    first, features = tables[0], [name for table in tables for name in table.features]
    if len(set(features)) < len(features) or any(table.time is None for table in tables):
        return tables
    for table in tables[1:]:
        assert first.time is not None and table.time is not None
        if len(table.time) != len(first.time) or not np.allclose(table.time, first.time, rtol=1e-6):
            ranges = (f"{len(t):,} rows from {t[0]:g} to {t[-1]:g} ps" for t in (first.time, table.time))
            raise InputError(
                f"{first.name} and {table.name} hold different columns, but not for the same frames: "
                f"{' and '.join(ranges)}. Write both for the same frames."
            )
        added = {name: table.values[name].to_numpy() for name in table.features}
        domains, turns = first.domains | table.domains, first.turns | table.turns
        first = replace(first, values=first.values.assign(**added), domains=domains, turns=turns)
    return [first]


def distinct_subjects(tables: Sequence[Table]) -> list[str]:
    """What each is of, where tables with the same columns are of different things, as phi.xvg and psi.xvg are."""
    if len({tuple(table.values.columns) for table in tables}) > 1:
        return []
    stems = [found[0] if (found := meaning.ANGLE.search(Path(table.name).stem)) else "" for table in tables]
    torsions = [stem if stem.lower().startswith(("phi", "psi", "chi", "omega")) else "" for stem in stems]
    return next((each for each in ([t.subject() for t in tables], torsions) if all(each) and len(set(each)) > 1), [])


def _named_after(table: Table, subject: str) -> Table:
    features = table.features
    new = {name: f"{subject} {name}" if len(features) > 1 else subject for name in features}
    return replace(
        table,
        values=table.values.rename(columns=new),
        domains={new.get(name, name): domain for name, domain in table.domains.items()},
        turns={new.get(name, name): turn for name, turn in table.turns.items()},
    )


def _interpret(sheet: "Sheet", name: str) -> Table:
    names: dict[str, None] = {}
    for number, title in enumerate(sheet.header, 1):
        title = f"column {number}" if not title or title.isdigit() else title
        names[f"{title} (column {number})" if title in names else title] = None
    values = sheet.cells.set_axis(list(names), axis=1)
    domains = {values.columns[column]: domain for column, domain in sheet.domains.items()}
    if sheet.kind == "array":
        return Table(name, values, None, domains, {}, {})

    left_out, unreadable, time, lost, counters = {}, {}, None, np.empty(0, int), []
    for position, column in enumerate(names):
        title = sheet.header[position].lower().strip('# "')  # pandas keeps both on OpenMM's first name
        if values[column].dtype.kind not in "biuf":
            numbers, unreadable[column] = _coerce(values[column])
            if numbers is None:
                left_out[column] = "text"
                continue
            values[column] = numbers
        array = values[column].to_numpy(dtype=np.float64, na_value=np.nan)
        role = sheet.roles.get(position) or ("bookkeeping" if meaning.is_progress(title) else None)
        role = role or meaning.role(array, title, position == 0 and len(names) > 1, position in sheet.quoted)
        if role and not (role == "empty" and len(unreadable.get(column, ()))):
            left_out[column] = role
        if role == "time" and time is None:
            time, lost = mended(array * meaning.ps_per_unit(title))
            time = time if time is not None and np.ptp(time) > 0 else None
        elif role == "counter" and (meaning.STEP.fullmatch(title) or title.startswith("time") or position == 0):
            counters.append((bool(meaning.STEP.fullmatch(title)), array))
    steps = mended(max(counters, key=lambda counter: counter[0])[1])[0] if counters else None
    features = [column for column in names if column not in left_out]
    if not any(sheet.header) and len(features) > 1 and features[-1] == values.columns[-1]:
        last = values[features[-2:]].to_numpy(np.float64, na_value=np.nan)
        if np.isfinite(last).all() and meaning.may_be_classes(last) and meaning.in_blocks(last[:, -1]):
            left_out[features[-1]] = "label"
    of_axis = meaning.period_of_unit(sheet.settings.get("ylabel", "")) if sheet.kind == "xvg" else 0
    turns = {column: turn for column in list(names) if (turn := meaning.period_of_unit(column) or of_axis)}
    steps = steps if steps is not None and np.ptp(steps) > 0 else None
    return Table(
        name,
        values,
        time,
        domains,
        left_out,
        unreadable,
        sheet.kind,
        sheet.settings,
        steps,
        turns,
        tuple(lost.tolist()),
    )


def _coerce(cells: "pd.Series") -> tuple["pd.Series | None", "pd.Series"]:
    """A column's numbers, or None if it is one of text; and the cells that are not numbers."""
    import pandas as pd

    text = cells.dropna().astype(str).str.strip()
    text = text[text != ""]
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    others = text[numbers.isna()]
    sample = others.iloc[:200]
    numeric = 2 * len(others) <= len(text) or 2 * sample.str.fullmatch(_DAMAGED_NUMBER).sum() > len(sample)
    return numbers.reindex(cells.index) if numeric or (numbers.dropna() % 1 != 0).any() else None, others
