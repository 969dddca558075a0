"""The file that lists umbrella windows, in the metadata format of Grossfield's WHAM."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mdmanifold.errors import InputError

_FORMAT = 'Each line is "path centre k", or "path x y kx ky" for two coordinates, with spaces between.'
_DIMENSIONS = {2: 1, 3: 1, 4: 2, 5: 2}
"""By the count of numbers. The one more is WHAM's correlation time, which is measured here instead."""


@dataclass(frozen=True)
class WindowList:
    name: str
    series: list[Path]
    centres: np.ndarray
    """(windows, dimensions), as are the force constants."""
    force_constants: np.ndarray


def read_window_list(path: str | os.PathLike[str]) -> WindowList:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path given with --windows.") from error
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as that. {_FORMAT}") from None
    series: dict[str, Path] = {}
    rows: list[list[float]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (line := re.sub(r"(^|\s)#.*", "", line).strip()):
            continue
        where = f"{path}, line {number}"
        name, numbers = _split(line)
        if len(numbers) not in _DIMENSIONS or not all(map(math.isfinite, numbers)):
            raise InputError(f"{where}: cannot read {line[:80]!r}. {_FORMAT} A comment starts with #.")
        dimensions, file = _DIMENSIONS[len(numbers)], Path(path).parent / name
        if rows and len(rows[0]) != 2 * dimensions:
            raise InputError(
                f"{where} has {dimensions} coordinate(s), and earlier lines {len(rows[0]) // 2}. {_FORMAT}"
            )
        if min(numbers[dimensions : 2 * dimensions]) < 0:
            raise InputError(f"{where} has a negative force constant. {_FORMAT}")
        if not os.path.isfile(file):
            raise InputError(f"{where}: there is no file {file}. Paths are relative to the folder of {path}.")
        if series.setdefault(os.path.realpath(file), file) is not file:
            raise InputError(f"{where} names {name} again. Each window needs its own time series.")
        rows.append(numbers[: 2 * dimensions])
    if not rows:
        raise InputError(f"{path} lists no windows. {_FORMAT}")
    centres, force_constants = np.split(np.array(rows), 2, axis=1)
    return WindowList(os.fspath(path), list(series.values()), centres, force_constants)


def _split(line: str) -> tuple[str, list[float]]:
    """The path, which may hold spaces or be in quotes, and the numbers that end the line."""
    numbers: list[float] = []
    while len(parts := line.rsplit(maxsplit=1)) == 2:
        try:
            numbers.insert(0, float(parts[1].strip('"').replace("\N{MINUS SIGN}", "-")))
        except ValueError:
            break
        line = parts[0]
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", line), numbers
