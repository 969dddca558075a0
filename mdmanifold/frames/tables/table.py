"""Tables of numbers, one row a frame: which columns are features, which is time, and which are periodic."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.errors import InputError, require_memory, warn
from mdmanifold.frames.runs import Rewinds
from mdmanifold.words import abridged

if TYPE_CHECKING:  # trajectories pass through `is_table`, and should not wait for pandas
    import pandas as pd

    from mdmanifold.frames.tables.formats import Sheet

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xvg", ".colvar", ".xlsx", ".xls", ".ods"}
_MOLECULE_SUFFIXES = re.compile(
    r"\.(pdb\w*|ent|gro|g96|xyz|(mm)?cif|(md)?crd|trj|lammps\w*|dump|psf|prmtop|parm7|top|itp|ndx|mol2|rst7?|inpcrd|arc"
    r"|pqr|xtc|trr|dcd|nc|ncdf|netcdf|h5|hdf5|tpr|gz)"
)
_PS_PER_UNIT = {"fs": 1e-3, "ps": 1.0, "ns": 1e3, "us": 1e6, "µs": 1e6, "μs": 1e6, "ms": 1e9, "s": 1e12}
_TIME = re.compile(rf"(?:(?:sim\w*[ _])?time|t)[\s_./(\[]*(?:in )?({'|'.join(_PS_PER_UNIT)})?[)\]]?")
_COUNTER = re.compile(r"(frame|(time)?[ _]?step|index|idx|id|row|snapshot)s?([ _]?(no\.?|number|index|id))?|unnamed: 0")
_LABEL = re.compile(r"(label|class|cluster|state|basin|species|target|replica|run|walker|traj(ectory)?)s?([ _]?id)?")
_BIAS = re.compile(r".*[._](r?bias|rct|work|zed|neff|nker|acc|force2)|r?bias|(log_?)?weights?")
_DAMAGED_NUMBER = r"(?!\d+\.\d+\.\d+$)\W{0,2}\d[\d,. ]*[.,]\d+\s?[^\d_]{0,8}"  # 1.5 nm or 1,234.5, but no date


@dataclass(frozen=True)
class Table:
    name: str
    """For messages."""
    values: "pd.DataFrame"
    """Every column, under a unique name. The index is each row's number in the file, from 0."""
    length: int
    """ChosenFrames in the file, with those that a restart has superseded and `values` therefore lacks."""
    time: np.ndarray | None
    """Per row, in ps."""
    domains: dict[str, tuple[float, float]]
    """The lowest and highest value of each periodic column."""
    left_out: dict[str, str]
    """The columns that are not features unless asked for, each with what it holds."""
    unreadable: dict[str, "pd.Series"]
    """Text found in columns of numbers, by row. `values` has NaN there."""

    def pick(self, columns: str | Sequence[str | int] | None) -> list[str]:
        """Resolve names, numbers from 1 and ranges such as 2-8, separated by commas. By default, every feature."""
        names = list(self.values.columns)
        if columns is None:
            picked = [name for name in names if name not in self.left_out]
            if not picked:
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
        cells = cells.reset_index(drop=not _TIME.fullmatch(str(cells.index.name).lower()))
        header = [title if isinstance(title, str) else "" for title in cells.columns]
        return _interpret(Sheet(cells, header, "text" if any(header) else "array"), "<DataFrame>")
    return _interpret(array_sheet(np.asanyarray(source), "<array>"), "<array>")


def side_by_side(tables: list[Table]) -> list[Table]:
    """Tables of different quantities, such as rmsd.xvg and gyrate.xvg, as one. Other tables stay as they are."""
    first, features = tables[0], [name for table in tables for name in table.values if name not in table.left_out]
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
        added = {name: table.values[name].to_numpy() for name in table.values if name not in table.left_out}
        first = replace(first, values=first.values.assign(**added), domains=first.domains | table.domains)
    return [first]


def _interpret(sheet: "Sheet", name: str) -> Table:
    names: dict[str, None] = {}
    for number, title in enumerate(sheet.header, 1):
        title = f"column {number}" if not title or title.isdigit() else title
        names[f"{title} (column {number})" if title in names else title] = None
    values = sheet.cells.set_axis(list(names), axis=1)
    domains = {values.columns[column]: domain for column, domain in sheet.domains.items()}
    if sheet.kind == "array":
        return Table(name, values, len(values), None, domains, {}, {})

    left_out, unreadable, time = {}, {}, None
    for position, column in enumerate(names):
        if values[column].dtype.kind not in "biuf":
            numbers, unreadable[column] = _coerce(values[column])
            if numbers is None:
                left_out[column] = "text"
                continue
            values[column] = numbers
        array = values[column].to_numpy(dtype=np.float64, na_value=np.nan)
        title = sheet.header[position].lower().lstrip("# ")
        role = _role(array, title, first=position == 0 and len(names) > 1, quoted=position in sheet.quoted)
        if role and not (role == "empty" and len(unreadable.get(column, ()))):
            left_out[column] = role
        if role == "time" and not np.isfinite(array).all():
            row = np.argmin(np.isfinite(array)) + 1
            warn(f"{name}: {column!r} is not a number in data row {row:,}, so that column gives no times.")
        elif role == "time" and time is None and np.ptp(array) > 0:
            unit = _TIME.fullmatch(title)
            time = array * _PS_PER_UNIT[(unit and unit[1]) or "ps"]

    length = len(values)
    if time is not None and sheet.kind in ("plumed", "xvg"):
        current = Rewinds.of(time).current_rows(time)
        values, time = (values, time) if current.all() else (values[current], time[current])
    return Table(name, values, length, time, domains, left_out, unreadable)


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


def _role(array: np.ndarray, title: str, first: bool, quoted: bool) -> str | None:
    """What a column of numbers holds, if not a feature."""
    present = array[np.isfinite(array)]
    if not len(present):
        return "empty" if np.isnan(array).all() else None
    steps = np.diff(present)
    whole = bool((present == np.round(present)).all())
    if _TIME.fullmatch(title) and (title != "t" or (len(steps) and np.mean(steps > 0) > 0.9)):
        return "time"
    if _COUNTER.fullmatch(title) and whole:
        return "counter"
    step = np.median(steps) if first and len(steps) >= 3 and (whole or not title) else 0
    if step > 0 and np.mean(np.abs(steps - step) < 0.01 * step) > 0.9:
        return "counter"
    if whole and (quoted or _LABEL.fullmatch(title)):
        return "label"
    return "bias or weight" if _BIAS.fullmatch(title) else None
