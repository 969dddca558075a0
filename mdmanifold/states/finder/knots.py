"""Small tight groups within a diffuse state, such as a site that a roaming ligand found once.

Cells are too coarse for them: one holds the knot and enough loose frames to blur its valley. The test is the usual one.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from mdmanifold.states.finder.valleys import SIGNIFICANT, ValleyTest
from mdmanifold.states.states import States

_SEARCHED, _TESTED = 2000, 20_000  # frames
_NEIGHBOURS = 12
_EXTENT = 2.5  # times the median distance of a knot's frames from its centre
_TRIED = 8


def with_knots(states: States, state: int, eligible: np.ndarray, min_depth: float) -> States:
    """With a further state for each knot among the `eligible` rows of `state` that a valley sets apart from it."""
    ensemble, points = states.ensemble, states.points
    labels, in_core, count = states.labels.copy(), states.in_core.copy(), len(states)
    usable = (labels == state) & (ensemble.weights > 0)
    searched = _thinned(np.flatnonzero(usable & eligible), _SEARCHED)
    if len(searched) <= _NEIGHBOURS:
        return states
    radii = np.partition(cdist(points[searched], points[searched]), _NEIGHBOURS, axis=1)[:, _NEIGHBOURS]
    # Frames also crowd together about the middle of the state, so a knot is tight for its distance from there.
    middle = np.median(points[_thinned(np.flatnonzero(usable), _TESTED)], axis=0)
    looseness = radii / (np.linalg.norm(points[searched] - middle, axis=1) + 1e-30)
    for _ in range(_TRIED):
        if not np.isfinite(looseness[seed := looseness.argmin()]):
            break
        rows = np.flatnonzero(usable)
        inside = _grown(points[rows], points[searched[seed]], radii[seed])
        if inside.mean() > 0.5:  # it has no edge, and nor will looser ones
            break
        looseness[np.isin(searched, rows[inside])] = looseness[seed] = np.inf
        if _evidence(states, rows[inside], rows[~inside], min_depth) >= SIGNIFICANT:
            labels[rows[inside]], in_core[rows[inside]], usable[rows[inside]] = count, True, False
            count += 1
    memberships = np.pad(states.memberships, ((0, 0), (0, count - len(states))))
    return replace(states, labels=labels, in_core=in_core, memberships=memberships)


def _grown(points: np.ndarray, centre: np.ndarray, radius: float) -> np.ndarray:
    """Which points belong to the knot that has this densest part."""
    for _ in range(4):
        distances = np.linalg.norm(points - centre, axis=1)
        inside = distances <= max(radius, distances.min())
        centre, radius = points[inside].mean(axis=0), _EXTENT * np.median(distances[inside])
    return inside


def _evidence(states: States, knot: np.ndarray, rest: np.ndarray, min_depth: float) -> float:
    if min(len(knot), len(rest)) <= _NEIGHBOURS:
        return 0.0
    ensemble, sides = states.ensemble, [_thinned(knot, _TESTED), _thinned(rest, _TESTED)]
    rows = np.union1d(*sides)
    in_rest = np.isin(rows, sides[1])
    weights = ensemble.weights[rows] * np.where(in_rest, len(rest) / len(sides[1]), len(knot) / len(sides[0]))
    noise = ensemble.origin.run_of(rows), ensemble.strata(rows), ensemble.weight_errors(rows)
    test = ValleyTest(states.points[rows], weights, in_rest.astype(int), min_depth, *noise)
    return test.evidence(test.cells[0], test.cells[1])


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: 1 + len(rows) // most]
