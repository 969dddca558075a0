"""Pieces of HTML. Text is escaped here; what is called `parts` is HTML already."""

from collections.abc import Iterable
from html import escape

from mdmanifold.views.listing import Listing

_FITS_A_PHONE = 46  # characters in a row of a table


def element(tag: str, *parts: str, kind: str = "", **attributes: object) -> str:
    """
    >>> element("p", "a", "b", kind="note", data_frame=3)
    '<p class="note" data-frame="3">ab</p>'
    """
    pairs = ({"class": kind} if kind else {}) | {name.replace("_", "-"): value for name, value in attributes.items()}
    written = "".join(f' {name}="{escape(str(value))}"' for name, value in pairs.items())
    return f"<{tag}{written}>{''.join(parts)}</{tag}>"


def text(tag: str, words: str, kind: str = "", **attributes: object) -> str:
    return element(tag, escape(words), kind=kind, **attributes)


def paragraphs(sentences: Iterable[str], kind: str = "") -> str:
    return "".join(text("p", sentence, kind) for sentence in sentences)


def section(name: str, heading: str, *parts: str) -> str:
    return element("section", text("h2", heading), *parts, id=name) if any(parts) else ""


def wrapping(*parts: str) -> str:
    """Side by side, as far as there is room."""
    return element("div", *parts, kind="wrapping") if any(parts) else ""


def table(listing: Listing) -> str:
    """On a phone, each row of a wide one becomes a paragraph in which every cell has its heading."""
    width = sum(max(map(len, column)) + 2 for column in zip(listing.header, *listing.rows, strict=True))
    head = element("thead", element("tr", *(text("th", name) for name in listing.header)))
    rows = (
        element("tr", *(text("td", cell, data_of=name) for name, cell in zip(listing.header, row, strict=True)))
        for row in listing.rows
    )
    grid = element("table", head, element("tbody", *rows), kind="wide" * (width > _FITS_A_PHONE))
    title = text("p", listing.title, "title") * bool(listing.title)
    return element("div", title, grid * bool(listing.rows), paragraphs(listing.notes, "note"), kind="listing")
