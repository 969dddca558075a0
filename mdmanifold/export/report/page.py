"""The report: one HTML file that needs no network. Its viewer is the one in the chemiscope package."""

import base64
import html
import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.errors import import_extra
from mdmanifold.export.chemiscope import Property, ShownFrames
from mdmanifold.export.text import opening
from mdmanifold.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BUTTONS = 12
_FIGURE_PIXELS = 1800


def viewer_script() -> str:
    package = files(import_extra("chemiscope", "report", "The report"))
    return (package / "sphinx" / "static" / "chemiscope.min.js").read_text(encoding="utf-8")


def page(
    title: str,
    subtitle: str,
    shown: ShownFrames,
    captions: list[str],
    basins: int,
    sections: dict[str, str],
    viewer: str,
) -> str:
    """`sections` maps headings to HTML, which must be escaped already. Everything else is plain text."""
    own = files("mdmanifold.export.report")
    payload = _payload(as_plain_text(shown)) | {"captions": captions, "basins": min(basins, _MOST_BUTTONS)}
    return Template((own / "report.html").read_text(encoding="utf-8")).substitute(
        title=html.escape(title),
        subtitle=html.escape(subtitle),
        sections="\n".join(f"<h2>{html.escape(heading)}</h2>\n{body}" for heading, body in sections.items()),
        version=__version__,
        tour=json.dumps(payload, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        viewer=_within_script(viewer),
        script=(own / "report.js").read_text(encoding="utf-8"),
        licences=_within_script(_licences()),
    )


def is_our_report(path: Path) -> bool:
    return '<meta name="generator" content="mdmanifold report">' in opening(path)


def as_plain_text(shown: ShownFrames) -> ShownFrames:
    """The viewer's plots read tags, entities and %{...} in any name. A zero-width space stops them."""

    def plain(value: Any) -> Any:
        return re.sub(r"([<&%])", "\\1\u200b", value) if isinstance(value, str) else value

    properties = {
        plain(name): Property(list(map(plain, p.values)), plain(p.unit)) for name, p in shown.properties.items()
    }
    return replace(shown, properties=properties, colourings=list(map(plain, shown.colourings)))


def image(figure: "Figure", description: str) -> str:
    buffer = io.BytesIO()
    with views.style.styled():
        figure.savefig(buffer, format="png", dpi=min(200, _FIGURE_PIXELS / max(figure.get_size_inches())))
    source = base64.b64encode(buffer.getvalue()).decode()
    width = round(125 * figure.get_figwidth())
    return f'<img alt="{html.escape(description)}" width="{width}" src="data:image/png;base64,{source}">'


def paragraph(text: str) -> str:
    return f"<p>{html.escape(text)}</p>"


def bullets(items: Sequence[str], tag: str = "ul") -> str:
    return f"<{tag}>" + "".join(f"<li>{html.escape(item)}</li>" for item in items) + f"</{tag}>"


def side_by_side(*parts: str) -> str:
    return '<div class="columns">' + "".join(f"<div>{part}</div>" for part in parts if part) + "</div>"


def _payload(shown: ShownFrames) -> dict[str, Any]:
    """Each system's names once and 8 bytes an atom for each frame, a tenth of the size of chemiscope's own format."""
    step = max([0.01, *(float(np.abs(xyz).max()) / 32000 for xyz in shown.xyz)])
    structures = [
        {"size": len(xyz), "data": base64.b64encode(np.rint(xyz.T / step).astype("<i2").tobytes()).decode()}
        for xyz in shown.xyz
    ]
    return {
        "dataset": shown.dataset("map", structures or [{"size": 1, "data": ""}] * len(shown.rows)),
        "molecules": shown.molecules,
        "moleculeOf": shown.molecule_of,
        "step": step,
        "colourings": shown.colourings,
    }


def _within_script(text: str) -> str:
    """These would end the element, or change how the browser looks for its end."""
    return re.sub(r"<(?=/script|script|!--)", r"\\x3c", text, flags=re.IGNORECASE)


def _licences() -> str:
    """The viewer's licence asks that it go with every copy."""
    from importlib.metadata import distribution

    paths = [path for path in distribution("chemiscope").files or () if "LICENSE" in path.name]
    return "\n\n".join(path.read_text(encoding="utf-8") for path in paths)
