"""Passages from one state's core to another's, and which states they connect."""

import numpy as np

from mdmanifold.frames.runs.spans import rows_of, run_numbers
from mdmanifold.states.states import States

_SPILL = 0.05
"""A run with less than this share of a state's usual population only brushed it: states overlap on any map."""


def count_transitions(states: States, runs: list[slice]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The [from, to] counts within these runs, which of them show a real exchange, and each state's visits."""
    rows, run, size = rows_of(runs), run_numbers(runs), len(states)
    in_core = states.in_core[rows]
    cores, run = states.labels[rows[in_core]].astype(int), run[in_core]
    held = np.bincount(run * size + cores, minlength=len(runs) * size).reshape(len(runs), size)
    reached = held >= _SPILL * np.outer(held.sum(axis=1), held.sum(axis=0) / max(held.sum(), 1))
    changes = np.flatnonzero((cores[1:] != cores[:-1]) & (run[1:] == run[:-1]))
    source, target = cores[changes], cores[changes + 1]
    transitions = np.bincount(source * size + target, minlength=size**2).reshape(size, size)
    real, links = reached[run[changes], source] & reached[run[changes], target], np.zeros((size, size), bool)
    links[source[real], target[real]] = True
    firsts = cores[np.flatnonzero(np.diff(run, prepend=-1))]
    return transitions, links, transitions.sum(axis=0) + np.bincount(firsts, minlength=size)


def components(links: np.ndarray) -> np.ndarray:
    """Per state: a number that it shares with those that it both reaches and is reached from, by any way."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(links, connection="strong")[1]


def exchanging_with(state: int, links: np.ndarray) -> np.ndarray:
    component = components(links)
    return component == component[state]
