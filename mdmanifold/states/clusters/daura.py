"""Clusters by a cutoff: Daura's method, as GROMACS carries it out."""

from functools import partial

import numpy as np

from mdmanifold.distances.all_pairs import AllPairs
from mdmanifold.distances.metrics import Metric, Targets
from mdmanifold.distances.rows import Rows
from mdmanifold.parallel import spans
from mdmanifold.states.clusters.clustering import (
    LANDMARKS,
    MOST_EXACT,
    Clustering,
    centres_of,
    landmarks,
    members_of,
    positive,
)
from mdmanifold.words import cited

_DAURA = "Daura et al., Angew. Chem. Int. Ed. 38, 236 (1999)."
_SEEDS_AT_ONCE = 2048


def by_cutoff(rows: Rows, metric: Metric, weights: np.ndarray, cutoff: float, unit: str = "") -> Clustering:
    """The frame with the most weight closer than `cutoff` is a seed, and takes those frames. Repeat with the rest.

    As in GROMACS, a frame that has been taken can still be the seed of others. Of very many frames, landmarks choose
    the seeds; each frame joins the first within the cutoff, and those that find none are clustered in their turn.
    """
    weights, labels, exact = positive(weights), np.full(len(rows), -1), len(rows) <= MOST_EXACT
    while len(free := np.flatnonzero(labels < 0)):
        index, own = landmarks(free, weights, len(free) if exact else LANDMARKS)
        found, seeds = AllPairs(rows, metric, index).cover(cutoff, own)
        first = labels.max() + 1
        labels[index] = first + found
        for span in spans(len(seeds), _SEEDS_AT_ONCE) if len(index) < len(free) else ():
            _join(
                rows, metric.targets(rows[index[seeds[span]]], index[seeds[span]]), cutoff, first + span.start, labels
            )
    method = (
        f"Frames were clustered by Daura's method {cited(_DAURA)}, with a cutoff of {f'{cutoff:g} {unit}'.strip()}."
    )
    note = (
        f"Beyond {MOST_EXACT:,} frames, {LANDMARKS:,} landmarks choose the seeds. Every frame is still within the "
        f"cutoff of its seed, but a seed can win over one that would take up to about {2 / LANDMARKS**0.5:.1%} more of "
        "the population, and later clusters then differ too."
    )
    return Clustering(
        labels, centres_of(rows, metric, members_of(labels), weights, exact), method, (note,) * (not exact)
    )


def _join(rows: Rows, seeds: Targets, cutoff: float, first_label: int, labels: np.ndarray) -> None:
    if len(free := np.flatnonzero(labels < 0)):
        parts = rows.map(partial(_first_within, seeds, cutoff), rows.pieces(free), label="Assigning frames")
        found = np.concatenate([*parts])
        labels[free[found >= 0]] = first_label + found[found >= 0]


def _first_within(seeds: Targets, cutoff: float, data: np.ndarray) -> np.ndarray:
    within = seeds.block(data).values < cutoff
    return np.where(within.any(axis=1), within.argmax(axis=1), -1)
