"""What all methods share. Their own options are in `embedding/registry.py`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class MapOptions:
    components: int = 2
    """Dimensions of the map."""
    landmarks: int | Literal["auto", "all"] = "auto"
    """Frames to fit the map on; the rest are placed on it. "auto" takes up to 2,048, or 256 for a kinetic map."""
    seed: int = 0
    """Seed of every random choice."""
