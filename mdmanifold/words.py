"""Counts and lists as they are written in messages."""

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
