"""What the basins show, in the words and numbers that the page prints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from mdmanifold.views.listing import Listing

Plot = Callable[[Any], object]
"""Draws on the matplotlib axes that it is given."""


@dataclass(frozen=True)
class Numbers:
    """Of one basin in one system, as they are printed. Empty where they do not apply."""

    population: str = ""
    free_energy: str = ""
    lifetime: str = ""


@dataclass(frozen=True)
class State:
    name: str
    details: Sequence[str] = ()
    numbers: dict[str, Numbers] = field(default_factory=dict)
    """By system."""
    undersampled: bool = False


@dataclass(frozen=True)
class Finding:
    """Frames that look biased give only the states' names."""

    states: list[State]
    verdict: Sequence[str]
    converged: bool = False
    notes: Sequence[str] = ()
    networks: Sequence[Plot] = ()
    comparison: Sequence[Listing] = ()
    tables: Sequence[Listing] = ()
    checks: Sequence[Plot] = ()
    """Of the convergence and the rates."""
    has_rates: bool = False
