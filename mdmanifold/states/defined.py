"""States that the user defines by conditions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.states.conditions import Condition, Quantities, parse, unit_of
from mdmanifold.states.states import States
from mdmanifold.weights.ensemble import Ensemble
from mdmanifold.words import counted

OTHER, REST = "other", "none of these"
"""The name and the condition of the frames in no named state."""


def definitions(given: Any) -> dict[str, Condition]:
    """From "NAME=CONDITION", a list of those, or a dictionary."""
    found: dict[str, Condition] = {}
    for entry in given.items() if isinstance(given, Mapping) else [given] if isinstance(given, str) else given or ():
        name, text = map(str, entry) if isinstance(given, Mapping) else _named(str(entry))
        if not name.strip() or not name.isprintable():
            raise InputError(f"A state needs a name of printable characters, not {name!r}.")
        if name.casefold() == OTHER:
            raise InputError(f"The frames in no named state are called {OTHER!r}. Give yours another name.")
        if name in found:
            raise InputError(f"Two states are called {name!r}. To make them one, join their conditions with 'or'.")
        found[name] = parse(text)
    return found


def names_in(conditions: Mapping[str, Condition]) -> list[str]:
    return list(dict.fromkeys(name for condition in conditions.values() for name in condition.names()))


def define_states(
    ensemble: Ensemble, points: np.ndarray, conditions: Mapping[str, Condition], quantities: Quantities
) -> States:
    """In the order given, then "other". A frame that meets several conditions belongs to the first."""
    names, notes = list(conditions), []
    labels = np.full(len(ensemble), len(names), np.int16)
    texts = [condition.text(quantities) for condition in conditions.values()]
    for state, (name, condition) in enumerate(conditions.items()):
        inside = condition.holds(quantities)
        earlier = labels[inside & (labels < state)]
        labels[inside & (labels > state)] = state
        rivals = " or ".join(repr(names[index]) for index in np.unique(earlier))
        if not ensemble.weights[labels == state].any():
            why = f"all that meet its condition are already in {rivals}. Name the narrower state first."
            why = why if len(earlier) else f"none has {texts[state]}. {_ranges(condition.names(), quantities)}"
            raise InputError(f"The state {name!r} has no frame: {why}")
        if len(earlier):
            notes.append(f"Left to {rivals}, as named first: {counted(len(earlier), 'frame')} that also fit {name!r}.")
    rest = labels == len(names)
    has_other = bool(ensemble.weights[rest].any())
    labels[rest] = len(names) if has_other else 0  # frames without weight make no state
    between = len(names) if has_other and len(names) > 1 else None
    size = len(names) + has_other
    microstates, memberships = sharp_microstates(ensemble, points, labels, size)
    listing = "; ".join(f"{name}, {text}" for name, text in zip(names, texts, strict=True))
    return States(
        ensemble,
        labels,
        in_core=labels != between,
        microstates=microstates,
        memberships=memberships,
        points=points,
        method=f"States were defined by conditions: {listing}.",
        notes=tuple(notes),
        names=(*names, OTHER)[:size],
        conditions=(*texts, REST)[:size],
        between=between,
    )


def sharp_microstates(
    ensemble: Ensemble, points: np.ndarray, labels: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each state's part of each cell, and their memberships, for states whose boundaries are not in doubt."""
    from mdmanifold.states.finder.cells import divide

    cells = divide(points, ensemble.weights).of_row.astype(int)
    parts, microstates = np.unique(cells * size + labels, return_inverse=True)
    return microstates, np.eye(size)[parts % size]


def _named(entry: str) -> tuple[str, str]:
    name, sign, text = entry.partition("=")
    if not sign or name.endswith(("<", ">", "!")) or text.startswith("="):
        raise InputError(f'--state is {entry!r}. Give a name and a condition, as in --state "compact=rg < 1.3".')
    return name.strip(), text


def _ranges(names: Sequence[str], quantities: Quantities) -> str:
    each = (quantities[name] for name in names)
    return " ".join(
        f"{q.name} goes from {q.values.min():.4g} to {f'{q.values.max():.4g} {unit_of(q)}'.strip()}." for q in each
    )
