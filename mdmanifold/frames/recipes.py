"""What a map remembers of how its frames were measured: atoms, columns of tables, or a matrix of distances."""

from dataclasses import dataclass

import numpy as np

from mdmanifold.frames.features.exchange import Exchange
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.ligands.measure import LigandMeasure
from mdmanifold.frames.topology.pairing import Identity
from mdmanifold.record import Recipe, Tree


@dataclass(frozen=True)
class AtomRecipe(Recipe):
    identity: Identity
    measure: Measure
    structure: np.ndarray
    """The atoms in the map's first frame."""
    exchange: Exchange | None = None

    has_atoms = True

    def describe(self) -> str:
        return self.measure.describe()

    def to_tree(self) -> Tree:
        tree = {"identity": dict(vars(self.identity)), "measure": self.measure.to_tree(), "structure": self.structure}
        return tree | {"exchange": dict(vars(self.exchange))} if self.exchange else tree


@dataclass(frozen=True)
class TableRecipe(Recipe):
    columns: list[str]
    periods: np.ndarray

    def describe(self) -> str:
        return f"{len(self.columns):,} tabulated features"

    def to_tree(self) -> Tree:
        return {"kind": "table"} | vars(self)


@dataclass(frozen=True)
class MatrixRecipe(Recipe):
    width: int
    """Of the whole matrix."""
    taken: np.ndarray
    """Its frames that are the map's."""

    has_features = False

    def describe(self) -> str:
        return "a precomputed matrix of distances"

    def to_tree(self) -> Tree:
        return {"kind": "matrix"} | vars(self)


def ligand_measure(recipe: Recipe) -> LigandMeasure | None:
    return recipe.measure if isinstance(recipe, AtomRecipe) and isinstance(recipe.measure, LigandMeasure) else None


def recipe_from_tree(tree: Tree) -> Recipe:
    if "kind" not in tree:
        exchange = Exchange(**tree["exchange"]) if "exchange" in tree else None
        measure = (LigandMeasure if tree["measure"]["kind"] == "ligand" else Measure).from_tree(tree["measure"])
        return AtomRecipe(Identity(**tree["identity"]), measure, tree["structure"], exchange)
    kind = {"table": TableRecipe, "matrix": MatrixRecipe}[tree["kind"]]
    return kind(**{name: value for name, value in tree.items() if name != "kind"})
