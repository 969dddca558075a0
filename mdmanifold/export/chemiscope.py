"""A sample of a map's frames with their structures, as chemiscope's viewer takes it. Lengths here are in angstrom."""

import gzip
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

_META = {"description": "Exported by mdmanifold: a sample of the frames of a map."}
_MOST_CATEGORIES = 20  # the viewer's own limit

LOCAL_ENERGY = "local free energy"
"""The property that holds -kT ln p on the map shown."""


@dataclass(frozen=True)
class Property:
    values: list[Any]
    """Per frame shown: all numbers, or all text."""
    unit: str = ""
    limits: tuple[float, float] | None = None
    """The ends of its colour scale, which outliers may pass. None for categories."""
    cyclic: bool = False

    @property
    def can_colour(self) -> bool:
        distinct = len(set(self.values))
        return distinct > 1 and (not isinstance(self.values[0], str) or distinct <= _MOST_CATEGORIES)


@dataclass(frozen=True)
class ShownFrames:
    """The frames that a viewer can visit."""

    rows: np.ndarray
    """Of the map. The typical frames come first, and the rest are shuffled, so that no time or system hides another."""
    typical: list[dict[str, int]]
    """Per basin, by system: the place in `rows` of its typical frame. The first is that of the whole basin."""
    properties: dict[str, Property]
    axes: tuple[str, str]
    colourings: list[str]
    """The properties worth colouring by, the default first."""
    molecules: list[dict[str, Any]]
    """Per system: what its structures share, such as names and bonds. Empty for a map of a table."""
    molecule_of: list[int]
    xyz: list[np.ndarray]
    """Per frame: (atoms, 3)."""

    def dataset(self, name: str) -> dict[str, Any]:
        """In chemiscope's JSON format."""
        properties = {
            title: {"target": "structure", "values": each.values} | ({"units": each.unit} if each.unit else {})
            for title, each in self.properties.items()
        }
        first = next(name for name in [*self.colourings, self.axes[0]] if self.properties[name].limits)
        limits = dict(zip(("min", "max"), self.properties[first].limits or (), strict=True))
        drawing: dict[str, Any] = {axis: {"property": name} for axis, name in zip("xy", self.axes, strict=True)}
        drawing["color"] = {"property": first, "palette": "viridis"} | limits
        # Its colour bar is always continuous. Categories get a legend only as symbols.
        for category in ("state", "system"):
            if category in self.properties and self.properties[category].can_colour:
                drawing["symbol"] = category
        return {
            "meta": _META | {"name": name},
            "structures": self._structures(),
            "properties": properties,
            "settings": {"map": drawing | {"size": {"factor": 30}, "markerOutline": False}},
        }

    def as_plain_text(self) -> "ShownFrames":
        """The viewer's plots read tags, entities and %{...} in any name. A zero-width space stops them."""

        def plain(value: Any) -> Any:
            return re.sub(r"([<&%])", "\\1\u200b", value) if isinstance(value, str) else value

        properties = {
            plain(name): replace(each, values=list(map(plain, each.values)), unit=plain(each.unit))
            for name, each in self.properties.items()
        }
        axes = plain(self.axes[0]), plain(self.axes[1])
        return replace(self, properties=properties, axes=axes, colourings=list(map(plain, self.colourings)))

    def _structures(self) -> list[dict[str, Any]]:
        if not self.molecules:  # the format has no map without structures
            return [{"size": 1, "names": ["X"], "x": [0.0], "y": [0.0], "z": [0.0]}] * len(self.rows)
        molecules = [{key: value for key, value in each.items() if key != "ligand"} for each in self.molecules]
        return [
            molecules[molecule] | dict(zip("xyz", xyz.T.astype(float).round(2).tolist(), strict=True))
            for molecule, xyz in zip(self.molecule_of, self.xyz, strict=True)
        ]


def write_chemiscope(path: Path, dataset: dict[str, Any], compressed: bool) -> None:
    text = json.dumps(dataset, separators=(",", ":"), allow_nan=False).encode()
    path.write_bytes(gzip.compress(text, 5, mtime=0) if compressed else text)


def is_our_chemiscope(path: Path) -> bool:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return _META["description"].encode() in file.read(200)
    except (OSError, EOFError):
        return False
