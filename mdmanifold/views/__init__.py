"""Figures and listings. No science.

`views.landscape` and the like are imported on first use, since matplotlib takes longer to load than many jobs to run.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import clusters, kinetics, landscape, overlays, quality, style

__all__ = ["clusters", "kinetics", "landscape", "overlays", "quality", "style"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
