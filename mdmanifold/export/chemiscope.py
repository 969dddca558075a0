"""A sample of a map's frames with their structures, as chemiscope's viewer takes it. Lengths here are in angstrom."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

_META = {"description": "Exported by mdmanifold: a sample of the frames of a map."}
_MOST_CATEGORIES = 20  # the viewer's own limit


@dataclass(frozen=True)
class Property:
    values: list[Any]
    """Per frame shown: all numbers, or all text."""
    unit: str = ""

    @property
    def can_colour(self) -> bool:
        return not isinstance(self.values[0], str) or len(set(self.values)) <= _MOST_CATEGORIES


@dataclass(frozen=True)
class ShownFrames:
    """The frames that a viewer can visit."""

    rows: np.ndarray
    """Of the map. The basins' typical frames come first, in the basins' order."""
    properties: dict[str, Property]
    axes: tuple[str, str]
    colourings: list[str]
    """The properties worth colouring by, the default first."""
    molecules: list[dict[str, Any]]
    """Per system: what its structures share, such as names and bonds. Empty for a map of a table."""
    molecule_of: list[int]
    xyz: list[np.ndarray]
    """Per frame: (atoms, 3)."""

    def dataset(self, name: str, structures: list[dict[str, Any]] | None = None) -> dict[str, Any]:
        """In chemiscope's JSON format. `structures` replaces the full ones, for a page that builds them on demand."""
        properties = {
            title: {"target": "structure", "values": each.values} | ({"units": each.unit} if each.unit else {})
            for title, each in self.properties.items()
        }
        colour = {"property": self.colourings[0], "palette": "viridis"}
        drawing = {"x": {"property": self.axes[0]}, "y": {"property": self.axes[1]}, "color": colour}
        return {
            "meta": _META | {"name": name},
            "structures": self._structures() if structures is None else structures,
            "properties": properties,
            "settings": {"map": drawing | {"size": {"factor": 30}, "markerOutline": False}},
        }

    def _structures(self) -> list[dict[str, Any]]:
        if not self.molecules:  # the format has no map without structures
            return [{"size": 1, "names": ["X"], "x": [0.0], "y": [0.0], "z": [0.0]}] * len(self.rows)
        return [
            self.molecules[molecule] | dict(zip("xyz", xyz.T.astype(float).round(2).tolist(), strict=True))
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
