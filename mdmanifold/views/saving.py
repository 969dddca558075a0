"""Figure files. Each carries a mark in its metadata, so that a later run knows that it may replace it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.formats.outputs import claim, writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARK = "mdmanifold figure"
_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"metadata": {"Software": _MARK}, "pil_kwargs": {"compress_level": 2}},
    ".pdf": {"metadata": {"Creator": _MARK, "CreationDate": None}},
    ".svg": {"metadata": {"Creator": _MARK, "Date": None}},
}


def is_our_figure(path: str | os.PathLike[str]) -> bool:
    path = Path(path)
    try:
        return path.suffix.lower() in _FORMATS and _MARK.encode() in path.read_bytes()
    except OSError:
        return False


def claim_figure(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Path:
    """Check, before the long work, that a figure can be written to `path`."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot write a figure to {path}. End its name with .png, .pdf or .svg.")
    return claim(path, is_our_figure, inputs)


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> Path:
    """Write a PNG (300 dpi), PDF or SVG, by the name's ending. Only an earlier figure of ours is replaced."""
    path = claim_figure(path)
    with writing(path) as partial:
        write_figure(figure, partial, path.suffix.lower())
    return path


def write_figure(figure: "Figure", path: Path, suffix: str = ".png") -> None:
    """Straight to `path`, for a caller that guards the output itself."""
    with views.style.styled():
        figure.savefig(path, format=suffix[1:], dpi=300, **_FORMATS[suffix])
