"""States as sets of frames, however they were found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdmanifold.weights.ensemble import Ensemble


@dataclass(frozen=True)
class States:
    """The rows of an ensemble shared out among states, which are numbered from 0."""

    ensemble: Ensemble
    labels: np.ndarray
    in_core: np.ndarray
    """Per row: whether it is so far inside its state that getting there is an arrival."""
    microstates: np.ndarray
    """Per row: the small set of similar frames that it belongs to."""
    memberships: np.ndarray
    """(microstates, states): how surely each lies in each state."""
    points: np.ndarray
    """(rows, few) coordinates in which the states are compact."""
    method: str
    """How they were found, for a methods paragraph."""
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Per state, where they were given or have a meaning; "" for one that is to be described."""
    conditions: tuple[str, ...] = ()
    """Per state, where the user defined them. Such states keep their order."""
    between: int | None = None
    """A state without a core: frames in it are on their way from one of the others."""

    def __len__(self) -> int:
        return self.memberships.shape[1]

    @cached_property
    def visited(self) -> np.ndarray:
        """Per row: the state for kinetics. A frame `between` the others counts for the last that its run was in."""
        if self.between is None:
            return self.labels
        known = self.labels != self.between
        known[self.ensemble.origin.run_starts] = True
        return self.labels[np.maximum.accumulate(np.arange(len(known)) * known)]

    def squared_distances(self, rows: np.ndarray, state: int) -> np.ndarray:
        """From some rows to the centre of a state."""
        gaps = self.points[rows] - self._centres[state]
        return np.einsum("ij,ij->i", gaps, gaps)

    @cached_property
    def _centres(self) -> np.ndarray:
        weights = self.ensemble.weights * (self.in_core + 1e-6)
        sums = [np.bincount(self.labels, weights * column, len(self)) for column in self.points.T]
        return (sums / np.maximum(np.bincount(self.labels, weights, len(self)), 1e-300)).T.astype(self.points.dtype)

    def typical_rows(self, misfit: np.ndarray | None) -> list[int]:
        """Per state: a frame at its centre, of good weight and fit, that is not merely passing through."""
        rows = []
        for state in range(len(self)):
            members = np.flatnonzero(self.labels == state)
            closest = members[_smallest(self.squared_distances(members, state), min(len(members) // 10 + 1, 200))]
            weights = self.ensemble.weights[closest]
            closest = closest[weights >= np.median(weights)]
            if misfit is not None:
                closest = closest[_smallest(misfit[closest], len(closest) // 4 + 1)]
            around = (closest[:, None] + np.arange(-2, 3)).clip(0, len(self.ensemble) - 1)
            staying = np.sqrt(self.squared_distances(around.ravel(), state)).reshape(around.shape).sum(axis=1)
            rows.append(int(closest[staying.argmin()]))
        return rows

    def sample(self, state: int, size: int, runs: list[slice]) -> np.ndarray:
        """Up to `size` different rows of a state, spread through `runs` in proportion to their weights."""
        members = np.concatenate([np.flatnonzero(self.labels[run] == state) + run.start for run in runs])
        cumulative = np.cumsum(self.ensemble.weights[members])
        size = min(size, len(members))
        return np.unique(members[np.searchsorted(cumulative, (np.arange(size) + 0.5) / size * cumulative[-1])])


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argpartition(values, count - 1)[:count])
