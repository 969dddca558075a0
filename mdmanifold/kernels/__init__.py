"""Compiled loops. Arrays in, arrays out; each runs on one core and releases the GIL.

`kernels.periodic` and the like are imported on first use, since opening a saved map or a table need not wait for numba.
"""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import contacts, geometry, hills, mbar, periodic, xtc

__all__ = ["contacts", "geometry", "hills", "mbar", "periodic", "xtc"]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
