"""What both ways of clustering share: their result, the centres, and landmarks for very many frames."""

from dataclasses import dataclass, replace

import numpy as np

from mdmanifold.distances.all_pairs import AllPairs
from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Rows
from mdmanifold.progress import track

MOST_EXACT = 128_000
"""Frames. One bit for each of their pairs takes 2 GB."""
LANDMARKS = 50_000
_LANDMARKS_OF_A_CENTRE = 8000


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray
    """Per row: its cluster, from 0."""
    centres: np.ndarray
    """Per cluster: the row with the least weighted sum of distances to the others in it."""
    method: str
    """For a methods paragraph."""
    notes: tuple[str, ...] = ()

    def by_population(self, weights: np.ndarray) -> "Clustering":
        """Numbered from the most populated. Equals keep their order."""
        order = np.argsort(-np.bincount(self.labels, weights), kind="stable")
        return replace(self, labels=np.argsort(order)[self.labels], centres=self.centres[order])


def positive(weights: np.ndarray) -> np.ndarray:
    """The largest is 1, so that equal weights add up without rounding. Frames without weight get next to none."""
    return np.maximum(weights / weights.max(), 1e-200)


def landmarks(index: np.ndarray, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` of the rows `index`, and the weight that each stands for.

    Half are drawn evenly and half by weight, so they are worth at least half as many independent draws by weight.
    """
    own = weights[index]
    if len(index) <= count:
        return index, own
    chances = (own / own.sum() + 1 / len(own)) / 2
    draws = (np.arange(count) + np.random.default_rng(0).random(count)) / count
    taken, times = np.unique(np.cumsum(chances)[:-1].searchsorted(draws), return_counts=True)
    return index[taken], positive(times * own[taken] / chances[taken])


def members_of(labels: np.ndarray) -> list[np.ndarray]:
    """The ascending rows of each label."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])


def centres_of(rows: Rows, metric: Metric, groups: list[np.ndarray], weights: np.ndarray, exact: bool) -> np.ndarray:
    """Of each group of rows: the one with the least weighted sum of distances to the others."""

    def centre(members: np.ndarray) -> int:
        if len(members) <= 2:
            return members[weights[members].argmax()]
        index, own = landmarks(members, weights, len(members) if exact else _LANDMARKS_OF_A_CENTRE)
        return index[AllPairs(rows, metric, index).distance_sums(own).argmin()]

    return np.fromiter(track(map(centre, groups), "Finding centres", len(groups)), np.intp)
