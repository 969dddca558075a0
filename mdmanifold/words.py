"""Counts, lists and citations as they are written in messages."""

import re
from collections.abc import Sequence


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
