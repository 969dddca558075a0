"""How the weights tie a system's runs together, and how that is kept in `Weights.fitted`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mdmanifold.record import Tree, Weights
from mdmanifold.weights.multistate.mbar import Mbar

SUPPLIED: Tree = {"links_runs": True}
"""For weights that the user made, which say how much each run counts."""


@dataclass(frozen=True)
class Coupling:
    """One system's windows or temperatures."""

    kind: Literal["window", "temperature"]
    names: list[str]
    """Per ensemble, for messages."""
    mbar: Mbar | None
    """None where there is one ensemble."""
    relative_kt: float = 1.0
    """The kT at which its weights hold, over that of the job."""


def links_runs(weights: Weights | None) -> bool:
    return weights is not None and bool(weights.fitted.get("links_runs"))


def as_fitted(systems: Sequence[Coupling]) -> Tree:
    """Systems go by number, since a label could be any text."""
    trees = (vars(each) | {"mbar": each.mbar and each.mbar.to_tree()} for each in systems)
    return {"couplings": {str(number): tree for number, tree in enumerate(trees)}}


def couplings(weights: Weights | None) -> list[Coupling]:
    """Per system; empty for other kinds of weights."""
    stored = {} if weights is None else weights.fitted.get("couplings", {})
    trees = (stored[str(number)] for number in range(len(stored)))
    return [Coupling(**tree | {"mbar": tree["mbar"] and Mbar.from_tree(tree["mbar"])}) for tree in trees]
