"""Passages from one state's core to another's, and which states they connect."""

import numpy as np

from mdmanifold.states.states import States

_SPILL = 0.05
"""A run with less than this share of a state's usual population only brushed it: states overlap on any map."""


def count_transitions(states: States, runs: list[slice]) -> tuple[np.ndarray, np.ndarray]:
    """The [from, to] counts within these runs, and which of them show a real exchange."""
    visits, n_states = [states.labels[run][states.in_core[run]] for run in runs], len(states)
    counts = np.array([np.bincount(cores, minlength=n_states) for cores in visits])
    usual = counts.sum(axis=0) / max(counts.sum(), 1)
    transitions, links = np.zeros((n_states, n_states), dtype=int), np.zeros((n_states, n_states), dtype=bool)
    for cores, count in zip(visits, counts, strict=True):
        changes = np.flatnonzero(cores[1:] != cores[:-1])
        pairs = cores[changes].astype(int) * n_states + cores[changes + 1]
        found = np.bincount(pairs, minlength=transitions.size).reshape(transitions.shape)
        transitions += found
        reached = count >= _SPILL * usual * len(cores)
        links |= (found > 0) & np.outer(reached, reached)
    return transitions, links


def exchanging_with(state: int, links: np.ndarray) -> np.ndarray:
    """Which states are both reached from this one and left for it, directly or through others."""
    from scipy.sparse.csgraph import connected_components

    component = connected_components(links, connection="strong")[1]
    return component == component[state]
