"""Counts, lists, times and citations as they are written in messages."""

import re
from collections.abc import Sequence

_PICOSECONDS = {"s": 1e12, "ms": 1e9, "µs": 1e6, "ns": 1e3, "ps": 1.0}


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "atom"), counted(1200, "atom")
    ('1 atom', '1,200 atoms')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 6) -> str:
    """
    >>> listed(["a", "b", "c", "d"], most=2)
    'a, b and 2 more'
    """
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def abridged(entries: Sequence[str], most: int) -> str:
    return ", ".join(entries if len(entries) <= most else [*entries[: most - 2], "...", entries[-1]])


def time_scale(time: float, unit: str) -> tuple[float, str]:
    """The size and name of the unit that suits a time in "ps". Any other unit is kept."""
    suited = ((size, name) for name, size in _PICOSECONDS.items() if unit == "ps" and time >= 0.9995 * size)
    return next(suited, (1.0, unit))


def time_text(time: float, unit: str, digits: int = 3) -> str:
    """
    >>> time_text(127_100_000, "ps"), time_text(0.25, "ps"), time_text(44_512, "frames"), time_text(1, "frames")
    ('127 µs', '0.25 ps', '44,500 frames', '1 frame')
    """
    size, name = time_scale(time, unit)
    number = _rounded(time / size, digits)
    return f"{number} {'frame' if (number, name) == ('1', 'frames') else name}".rstrip()


def _rounded(value: float, digits: int) -> str:
    return f"{float(f'{value:.{digits}g}'):,.12g}"


def cited(reference: str) -> str:
    """A reference within a methods text, to be replaced by its number."""
    return f"[[{reference}]]"


def with_numbered_references(text: str) -> tuple[str, list[str]]:
    """
    >>> with_numbered_references(f"PCA {cited('Pearson (1901).')} twice {cited('Pearson (1901).')}")
    ('PCA [1] twice [1]', ['Pearson (1901).'])
    """
    marked = re.compile(r"\[\[(.*?)\]\]")
    references = list(dict.fromkeys(marked.findall(text)))
    return marked.sub(lambda match: f"[{references.index(match[1]) + 1}]", text), references
