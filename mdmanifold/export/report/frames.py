"""The frames of the clickable map, as the page's scripts take them."""

import base64
import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from mdmanifold.export.chemiscope import LOCAL_ENERGY, Property, ShownFrames
from mdmanifold.export.report.finding import Finding
from mdmanifold.export.report.opening import category_colours
from mdmanifold.record import Origin
from mdmanifold.views import style
from mdmanifold.words import time_text
from mdmanifold.workflow.analysis import Analysis

LOCAL_LABEL = "Local free energy, \N{MINUS SIGN}kT ln p"


def frames_for_page(shown: ShownFrames, finding: Finding, analysis: Analysis) -> dict[str, Any]:
    origin, follows = analysis.subject.origin, analysis.descriptions.follows
    properties, systems = shown.properties, list(origin.systems())
    step = max([0.01, *(float(np.abs(xyz).max()) / 32000 for xyz in shown.xyz)])
    orders: dict[str, list[Any]] = {
        "basin": list(range(1, len(finding.states) + 1)),
        "system": systems,
        "file": list(dict.fromkeys(origin.short_names)),
    }
    return {
        "axes": [
            {"title": _title(name, properties[name], follows.get(name)), "values": properties[name].values}
            for name in shown.axes
        ],
        "colourings": [_colouring(name, properties[name], orders.get(name)) for name in shown.colourings],
        "captions": [_caption(origin, row) for row in shown.rows],
        "basin": [number - 1 for number in properties["basin"].values],
        "system": [systems.index(origin.labels[index]) for index in origin.trajectory[shown.rows]],
        "systems": systems,
        "local": {"label": LOCAL_LABEL} | vars(properties[LOCAL_ENERGY]) if LOCAL_ENERGY in properties else None,
        "basins": [
            {
                "name": state.name,
                "colours": colours,
                "frame": next(iter(typical.values()), None),
                "frames": [typical.get(system) for system in systems],
                "energies": [each.free_energy for each in state.numbers.values()],
            }
            for state, typical, colours in zip(
                finding.states, shown.typical, category_colours(len(finding.states)), strict=True
            )
        ],
        # Each system's names once and 8 bytes an atom for each frame, a tenth of the size of chemiscope's own format.
        "molecules": shown.molecules,
        "moleculeOf": shown.molecule_of,
        "step": step,
        "xyz": [base64.b64encode(np.rint(xyz / step).astype("<i2").tobytes()).decode() for xyz in shown.xyz],
    }


def _title(name: str, of: Property, follows: str | None = None) -> str:
    name = LOCAL_LABEL if name == LOCAL_ENERGY else name
    return name + f" ({of.unit})" * bool(of.unit) + f", mostly {follows}" * bool(follows)


def _colouring(name: str, of: Property, categories: list[Any] | None) -> dict[str, Any]:
    entry = {"name": name, "title": _title(name, of)}
    if of.limits is None and categories:
        present = set(of.values)
        names = categories if name != "file" else [each for each in categories if each in present]
        colours = [fill for fill, _ in category_colours(len(names))]
        return entry | {"values": list(map(names.index, of.values)), "categories": names, "colours": colours}
    scale = style.ENERGY_COLOURS if name == LOCAL_ENERGY else style.ANGLE_COLOURS if of.cyclic else colormaps["viridis"]
    colours = list(
        map(to_hex, scale(np.linspace(0, 0.85 if name == LOCAL_ENERGY else 1, 64)))
    )  # pale dots would vanish
    return entry | {"values": of.values, "limits": of.limits, "cyclic": of.cyclic, "colours": colours}


def _caption(origin: Origin, row: int) -> str:
    source, time = origin.trajectory[row], float(origin.time[row])
    when = "" if math.isnan(time) else time_text(time, "ps", 9)
    return ", ".join(
        filter(None, [origin.labels[source], origin.short_names[source], f"frame {origin.frame[row]}", when])
    )
