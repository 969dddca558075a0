"""Small tables of results, as aligned text for a terminal and as HTML for a notebook or a page."""

import html
import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdmanifold.words import time_scale as time_scale
from mdmanifold.words import time_text as time_text

NOT_DETERMINED = "not determined"


@dataclass(frozen=True)
class Listing:
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()

    def text(self) -> str:
        table = [self.header, *self.rows] if self.header else []
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [("  " + "   ".join(map(str.ljust, row, widths))).rstrip() for row in table]
        return "\n".join([textwrap.fill(self.title, 110), *lines, *(textwrap.fill(note, 110) for note in self.notes)])

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        table = f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>" if self.header else ""
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
        return f"<p>{html.escape(self.title)}</p>{table}{notes}"


class Listed:
    """Gives an object its text and notebook forms from its `listings`."""

    def listings(self) -> list[Listing]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(listing.text() for listing in self.listings())

    def _repr_html_(self) -> str:
        return "".join(listing.html() for listing in self.listings())


def with_error(value: float, error: float | None, sign: str = "") -> str:
    """A value rounded to its error's second digit.

    >>> with_error(12.6312, 0.2345), with_error(3.0, None)
    ('12.63 ± 0.23', 'not determined')
    """
    if error is None:
        return NOT_DETERMINED
    if error < 1e-9:
        return f"{value:{sign}.3g}"
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:{sign}.{decimals}f} ± {error:.{decimals}f}"


def with_time_error(time: float | None, error: float | None, unit: str) -> str:
    """A time whose interval would reach zero is given only roughly. One without an error is an upper bound.

    >>> with_time_error(44_512, 3100, "ps"), with_time_error(44_512, 31_000, "ps"), with_time_error(1234, 167, "")
    ('44.5 ± 3.1 ns', 'about 45 ns', '1,230 ± 170')
    >>> with_time_error(10.3, None, "ps")
    'under 10 ps'
    """
    if time is None or math.isnan(time):
        return NOT_DETERMINED
    if error is None or math.isnan(error):
        return f"under {time_text(time, unit, 2)}"
    if 1.96 * error >= time:
        return f"about {time_text(time, unit, 2)}"
    size, name = time_scale(time, unit)
    place = 1 - math.floor(math.log10(max(error, 1e-3 * time) / size))
    return " ± ".join(f"{round(x / size, place):,.{max(place, 0)}f}" for x in (time, error)) + f" {name}".rstrip()


def json_values(values: Any) -> Any:
    """Arrays as lists, with None for what is not finite."""
    if isinstance(values, np.ndarray | float):
        return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]
    return values
