"""The methods by name. Looking one up imports nothing heavy."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from mdmanifold.record import Tree

if TYPE_CHECKING:
    from mdmanifold.embedding.estimator import Embedding


@dataclass(frozen=True)
class Method:
    title: str
    location: str
    keeps_unit: bool
    """Whether distances on the map have the unit of the true distances."""

    @property
    def estimator(self) -> "type[Embedding]":
        return resolve_name(f"mdmanifold.embedding.{self.location}")


METHODS = {
    "diffusion": Method("Diffusion map", "diffusion.diffusion_map:DiffusionMap", keeps_unit=False),
    "sammon": Method("Sammon map", "stress.sammon:Sammon", keeps_unit=True),
    "sketchmap": Method("Sketch-map", "stress.sketchmap:SketchMap", keeps_unit=False),
    "isomap": Method("Isomap", "isomap:Isomap", keeps_unit=True),
    "pca": Method("PCA", "linear.pca:PCA", keeps_unit=True),
    "polypca": Method("Polynomial PCA", "linear.pca:PolynomialPCA", keeps_unit=False),
    "tica": Method("TICA", "linear.tica:TICA", keeps_unit=False),
}


def restore(model: Tree) -> "Embedding":
    """The fitted estimator of a `Record.model`."""
    return METHODS[model["method"]].estimator.from_tree(model)
