"""The report as one HTML file that needs no network. Molecules are drawn by the 3Dmol.js in the chemiscope package."""

import html
import json
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from mdmanifold.errors import import_extra
from mdmanifold.export.text import opening
from mdmanifold.version import __version__

_SCRIPTS = "map.js", "molecule.js", "report.js"


def viewer_script() -> str:
    package = files(import_extra("chemiscope", "report", "The report"))
    return (package / "sphinx" / "static" / "chemiscope.min.js").read_text(encoding="utf-8")


def page(words: dict[str, str], parts: dict[str, str], frames: dict[str, Any], viewer: str) -> str:
    """`words` are plain text and `parts` HTML, by their names in report.html. `viewer` is empty without molecules."""

    def own(name: str) -> str:
        return (files("mdmanifold.export.report") / name).read_text(encoding="utf-8")

    return Template(own("report.html")).substitute(
        {name: html.escape(text) for name, text in words.items()} | parts,
        style=own("report.css"),
        version=__version__,
        frames=json.dumps(frames, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        viewer=_within_script(viewer),
        script="\n".join(map(own, _SCRIPTS)),
        licences=_within_script(_licences()) if viewer else "",
    )


def is_our_report(path: Path) -> bool:
    return '<meta name="generator" content="mdmanifold report">' in opening(path)


def _within_script(text: str) -> str:
    """These would end the element, or change how the browser looks for its end."""
    return re.sub(r"<(?=/script|script|!--)", r"\\x3c", text, flags=re.IGNORECASE)


def _licences() -> str:
    """The viewer's licence asks that it go with every copy."""
    from importlib.metadata import distribution

    paths = [path for path in distribution("chemiscope").files or () if "LICENSE" in path.name]
    return "\n\n".join(path.read_text(encoding="utf-8") for path in paths)
