"""The kinds of table file, and what each says about its columns: PLUMED, GROMACS, cpptraj, NumPy and plain text."""

import codecs
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from mdmanifold.errors import InputError, require_memory
from mdmanifold.frames.tables.text import parse_text

_CPPTRAJ_TORSION = re.compile(r"(phi|psi|omega|chi(p|n|\d)|alpha|beta|gamma|delta|epsilon|zeta|nu\d):\d+")


@dataclass(frozen=True)
class Sheet:
    """A file's cells, before any column is given a meaning."""

    cells: pd.DataFrame
    header: list[str]
    """Per column; empty where it has no name."""
    kind: Literal["plumed", "xvg", "text", "array"]
    domains: dict[int, tuple[float, float]] = field(default_factory=dict)
    """Per periodic column, counted from 0."""
    quoted: frozenset[int] = frozenset()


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


def _read_plain(content: bytes, name: str) -> Sheet | None:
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
                cells = parsed.cells.set_axis(fields, axis=1)
                parts.append(cells.loc[:, ~cells.columns.duplicated()])
        lines_above += section.count(b"\n")
    if not parts:
        return None
    cells = pd.concat(parts, ignore_index=True)
    header = list(cells.columns)
    limits = {
        (side, key.decode(errors="replace")): _plumed_number(value.decode(errors="replace"), name)
        for side, key, value in re.findall(rb"#! SET (min|max)_(\S+) +(\S+)", content)
    }
    domains = {
        column: (limits[b"min", key], limits[b"max", key])
        for column, key in enumerate(header)
        if (b"min", key) in limits and (b"max", key) in limits and f"periodic_{key} false".encode() not in content
    }
    return Sheet(cells, header, "plumed", domains)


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
        return [re.sub(r"\\(f\{.*?\}|.)", "", text.decode(errors="replace")).strip() for text in found]  # Grace's fonts

    values = texts(r"(?:s\d+\s+legend|legend\s+string\s+\d+)") or texts(r"yaxis\s+label")
    header = [*(texts(r"xaxis\s+label")[-1:] or [""]), *values, *[""] * cells.shape[1]][: cells.shape[1]]
    ramachandran = header[:2] == ["Phi", "Psi"]
    return Sheet(cells, header, "xvg", dict.fromkeys((0, 1), (-180.0, 180.0)) if ramachandran else {})
