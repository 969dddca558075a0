"""Maps and free-energy landscapes from molecular-dynamics trajectories.

Names are imported on first use, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mdmanifold.errors import InputError, InputWarning
from mdmanifold.version import __version__

if TYPE_CHECKING:
    from mdmanifold import datasets
    from mdmanifold.distances.metrics import rmsd_matrix
    from mdmanifold.embedding.transformers import (
        PCA,
        TICA,
        DiffusionMap,
        Isomap,
        KineticMap,
        PolynomialPCA,
        Sammon,
        SketchMap,
    )
    from mdmanifold.results.jobs import cluster, compare, embed, matrix
    from mdmanifold.results.result import Result, load
    from mdmanifold.results.surface import free_energy

_MODULES = {
    "DiffusionMap": "embedding.transformers",
    "Isomap": "embedding.transformers",
    "KineticMap": "embedding.transformers",
    "PCA": "embedding.transformers",
    "PolynomialPCA": "embedding.transformers",
    "Result": "results.result",
    "Sammon": "embedding.transformers",
    "SketchMap": "embedding.transformers",
    "TICA": "embedding.transformers",
    "cluster": "results.jobs",
    "compare": "results.jobs",
    "embed": "results.jobs",
    "free_energy": "results.surface",
    "load": "results.result",
    "matrix": "results.jobs",
    "rmsd_matrix": "distances.metrics",
}

__all__ = [
    "PCA", "TICA", "DiffusionMap", "InputError", "InputWarning", "Isomap", "KineticMap", "PolynomialPCA", "Result",
    "Sammon", "SketchMap", "__version__", "cluster", "compare", "datasets", "embed", "free_energy", "load",
    "matrix", "rmsd_matrix",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module(f"{__name__}.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
