"""What each kind of table file says about its columns: PLUMED, Colvars, GROMACS, cpptraj, NumPy and plain text."""

import codecs
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from mdmanifold.errors import InputError, require_memory
from mdmanifold.frames.tables.text import parse_text

_CPPTRAJ_TORSION = re.compile(r"(phi|psi|omega|chi(p|n|\d)|alpha|beta|gamma|delta|epsilon|zeta|nu\d):\d+")
_COLVARS = re.compile(rb"\s*#\s+step\s.*\n(?: +\d+ .*\d\.\d{14}e)?")
_COLVARS_EXTRA = re.compile(r"(?:r|v|vr|fa|ft|x0|Ep|Ek)_(.+)|W_.+")

Kind = Literal["plumed", "colvars", "xvg", "text", "array"]


@dataclass(frozen=True)
class Sheet:
    """A file's cells, before any column is given a meaning."""

    cells: pd.DataFrame
    header: list[str]
    """Per column; empty where it has no name."""
    kind: Kind
    domains: dict[int, tuple[float, float]] = field(default_factory=dict)
    """Per periodic column, counted from 0."""
    quoted: frozenset[int] = frozenset()
    roles: dict[int, str] = field(default_factory=dict)
    """Per column that the format itself says is no feature."""
    settings: dict[str, str] = field(default_factory=dict)
    """As `Table.settings`."""


def read_sheet(path: Path) -> Sheet:
    try:
        if path.suffix.lower() == ".npy":
            return array_sheet(_read_npy(path), str(path))
        require_memory(4 * path.stat().st_size, f"Reading {path}", "Save it as .npy, or with fewer rows.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if b"\0" in content:
        raise InputError(f"{path} is not UTF-8 text: it holds zero bytes. Save the table as CSV in UTF-8, or as .npy.")
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    content = content.replace("\N{MINUS SIGN}".encode(), b"-").replace("\N{NO-BREAK SPACE}".encode(), b" ")
    if re.search(rb"(?m)^#! FIELDS", content[:100_000]):
        sheet = _read_plumed(content, str(path))
    elif path.suffix.lower() == ".xvg" or re.search(rb"(?m)^@\s*(xaxis|title|TYPE)", content[:100_000]):
        sheet = _read_xvg(content, str(path))
    elif (start := _COLVARS.match(content)) and (path.suffix.lower() == ".traj" or start[0].endswith(b"e")):
        sheet = _read_colvars(content, str(path))
    else:
        sheet = _read_plain(content, str(path))
    if sheet is None or sheet.cells.empty:
        raise InputError(
            f"{path} holds no rows of numbers. A table has one row a frame, with numbers separated by commas, "
            "semicolons, tabs or spaces."
        )
    return sheet


def array_sheet(array: np.ndarray, name: str) -> Sheet:
    if array.dtype.names:
        return Sheet(pd.DataFrame(array), list(array.dtype.names), "text")
    if array.ndim not in (1, 2) or array.size == 0 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{name} is an array of {array.dtype} with shape {array.shape}. A table holds real numbers, "
            "one row a frame."
        )
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(float), np.nan)
    cells = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False).reshape(len(array), -1), copy=False)
    return Sheet(cells, [""] * cells.shape[1], "array")


def _read_npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(
            f"{path} is not a complete .npy file of numbers ({error}). Write it with numpy.save."
        ) from error


def _sections(content: bytes, is_header: Callable[[list[bytes]], bool]) -> Iterator[tuple[list[bytes], bytes]]:
    """The text under each commented header that differs from the one before, with that header's words.

    Blank lines stand for the text above, which keeps the line numbers in messages true.
    """
    words, start = list[bytes](), 0
    for comment in re.finditer(rb"#(.*)", content):
        found = comment[1].split()
        if found != words and is_header(found):
            if words:
                yield words, b"\n" * content.count(b"\n", 0, start) + content[start : comment.start()]
                start = comment.start()
            words = found
    yield words, b"\n" * content.count(b"\n", 0, start) + content[start:]


def _by_name(parts: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([cells.loc[:, ~cells.columns.duplicated()] for cells in parts], ignore_index=True)


def _read_colvars(content: bytes, name: str) -> Sheet | None:
    """A new header comes whenever a variable or a bias is added or removed. A vector is written as ( x , y , z )."""
    parts = []
    for words, section in _sections(content, lambda words: words[:1] == [b"step"]):
        fields = [word.decode(errors="replace") for word in words]
        if b"(" in section and (row := re.search(rb"(?m)^[ \t]*\d.*", section)):
            sizes = [cell.count(b",") + 1 for cell in re.findall(rb"\(.*?\)|\S+", row[0])]
            fields = [
                f"{title}.{part + 1}" if size > 1 else title
                for title, size in zip(fields, sizes + [1] * len(fields), strict=False)
                for part in range(size)
            ]
            section = section.translate(bytes.maketrans(b"(,)", b"   "))
        # Colvars cuts long names short, so two may be alike.
        fields = [f"{title} (column {n + 1})" if title in fields[:n] else title for n, title in enumerate(fields)]
        if parsed := parse_text(section, name, len(fields)):
            parts.append(parsed.cells.set_axis(fields, axis=1))
    if not parts:
        return None
    header, roles = list((cells := _by_name(parts)).columns), {}
    for column, title in enumerate(header):
        if title.startswith("E_"):
            roles[column] = "bias or weight"
        elif (extra := _COLVARS_EXTRA.fullmatch(title)) and any(other.startswith(extra[1] or "") for other in header):
            roles[column] = "bookkeeping"
    return Sheet(cells, header, "colvars", roles=roles)


def _read_plain(content: bytes, name: str) -> Sheet | None:
    """Files joined with cat may list their columns in different orders."""
    sheet = _read_section(content, name)
    if sheet is None or content.count(b"#") < 2:
        return sheet

    def names_columns(words: list[bytes]) -> bool:
        named = set(re.findall(r"\w+", b" ".join(words).decode(errors="replace")))
        return bool(own) and 3 * len(named & own) >= 2 * max(len(named), len(own))

    own = set(re.findall(r"\w+", " ".join(sheet.header)))
    sections = [section for _, section in _sections(content, names_columns)]
    sheets = [each for section in sections if (each := _read_section(section, name))] if len(sections) > 1 else []
    if len(sheets) < 2 or not all(all(each.header) for each in sheets):
        return sheet
    cells = _by_name([each.cells.set_axis(each.header, axis=1) for each in sheets])
    return replace(sheets[0], cells=cells, header=list(cells.columns))


def _read_section(content: bytes, name: str) -> Sheet | None:
    parsed = parse_text(content, name)
    if parsed is None:
        return None
    cells, header, quoted = parsed.cells, parsed.header or [""] * parsed.cells.shape[1], parsed.quoted
    if len(header) < cells.shape[1]:  # R's row names are not a column
        cells, quoted = cells.iloc[:, 1:], frozenset(column - 1 for column in quoted)
    domains = {
        column: (0.0, 360.0) if (pd.to_numeric(cells.iloc[:, column], errors="coerce") > 180).any() else (-180.0, 180.0)
        for column, title in enumerate(header)
        if header[0] == "Frame" and _CPPTRAJ_TORSION.fullmatch(title)
    }
    return Sheet(cells, header, "text", domains, quoted)


def _read_plumed(content: bytes, name: str) -> Sheet | None:
    """Each restart writes a new header, perhaps with other fields, and perhaps straight after half a line."""
    parts, lines_above = [], 0
    for section in re.split(rb"(?=#! FIELDS)", content) if content.count(b"#! FIELDS") > 1 else [content]:
        if title := re.search(rb"#! FIELDS(.*)", section):
            fields = title[1].decode(errors="replace").split()
            # The blank lines keep the line numbers in messages true.
            if parsed := parse_text(b"\n" * lines_above + section, name, len(fields)):
                parts.append(parsed.cells.set_axis(fields, axis=1))
        lines_above += section.count(b"\n")
    if not parts:
        return None
    header = list((cells := _by_name(parts)).columns)
    lines = re.findall(rb"#! SET +(\S+) +(\S+)", content)
    settings = {key.decode(errors="replace"): value.decode(errors="replace") for key, value in lines}
    domains = {
        column: (_plumed_number(settings[f"min_{key}"], name), _plumed_number(settings[f"max_{key}"], name))
        for column, key in enumerate(header)
        if {f"min_{key}", f"max_{key}"} <= settings.keys() and settings.get(f"periodic_{key}") != "false"
    }
    return Sheet(cells, header, "plumed", domains, settings=settings)


def _plumed_number(text: str, name: str) -> float:
    """A number, or a multiple of pi such as -pi, 2pi or 2*pi."""
    match = re.fullmatch(r"([-+]?)(\d*\.?\d*)\*?pi(?:/([1-9]\d*))?", text.lower())
    try:
        return float(match[1] + (match[2] or "1")) * math.pi / float(match[3] or 1) if match else float(text)
    except ValueError:
        raise InputError(f"{name}: cannot read the limit {text!r} in a '#! SET' line. Write it as a number.") from None


def _read_xvg(content: bytes, name: str) -> Sheet | None:
    """Data sets that & separates become columns, as long as they share their first."""
    sections = re.split(rb"\n\s*&.*", content) if b"&" in content else [content]
    sets = [parsed.cells for section in sections if (parsed := parse_text(section, name))]
    if not sets:
        return None
    if not all(cells[0].equals(sets[0][0]) for cells in sets):
        raise InputError(
            f"{name} holds {len(sets)} data sets, separated by &, with different first columns. "
            "Put the set you want in a file of its own."
        )
    cells = pd.concat([sets[0], *(cells.iloc[:, 1:] for cells in sets[1:])], axis=1, ignore_index=True)

    def texts(key: str) -> list[str]:
        found = re.findall(rf'@\s*{key}\s+"(.*)"'.encode(), content)
        return [_without_fonts(text.decode(errors="replace")) for text in found]

    values = texts(r"(?:s\d+\s+legend|legend\s+string\s+\d+)") or texts(r"yaxis\s+label")
    header = [*(texts(r"xaxis\s+label")[-1:] or [""]), *values, *[""] * cells.shape[1]][: cells.shape[1]]
    keys = {"title": "title", "subtitle": "subtitle", "ylabel": r"yaxis\s+label"}
    settings = {key: found[0] for key, pattern in keys.items() if (found := texts(pattern))}
    domains = dict.fromkeys((0, 1), (-180.0, 180.0)) if header[:2] == ["Phi", "Psi"] else {}  # gmx rama
    with_average = settings.get("title", "").startswith("Average Angle") and len(header) > 2  # gmx angle -all
    return Sheet(cells, header, "xvg", domains, roles={1: "average"} if with_average else {}, settings=settings)


def _without_fonts(text: str) -> str:
    """Grace writes the mu of microseconds as an m in its Symbol font."""
    text = re.sub(r"(\\x|\\8|\\f\{(Symbol|12)\})m(\\f\{.*?\}|\\\d)(?=s\b)|\\mu ?(?=s\b)", "µ", text)
    return re.sub(r"\\(f\{.*?\}|.)", "", text).strip()
