"""Rows with their weights, runs and systems: what every population and free energy is counted from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.record import Origin, Weights


@dataclass(frozen=True)
class Ensemble:
    origin: Origin
    given: Weights | None = None

    def __len__(self) -> int:
        return len(self.origin.frame)

    @cached_property
    def runs(self) -> list[slice]:
        return self.origin.run_spans()

    @cached_property
    def systems(self) -> dict[str, list[slice]]:
        return self.origin.systems()

    @cached_property
    def weights(self) -> np.ndarray:
        """Per row, summing to 1. Every system has the same total, however long it ran."""
        weights = np.ones(len(self))
        for name, runs in self.systems.items():
            if self.given is not None:
                largest = max(self.given.log_weight[run].max() for run in runs)
                if largest == -np.inf:
                    raise InputError(f"Every frame of {name or 'this map'} has a weight of 0. Check the weights.")
                for run in runs:
                    weights[run] = np.exp(self.given.log_weight[run] - largest)
            total = sum(weights[run].sum() for run in runs) * len(self.systems)
            for run in runs:
                weights[run] /= total
        return weights

    @cached_property
    def effective_size(self) -> float:
        return effective_sample_size(self.weights)

    def runs_like(self, row: int) -> list[slice]:
        """The runs of the system that a row belongs to."""
        return next(runs for runs in self.systems.values() if any(run.start <= row < run.stop for run in runs))


def effective_sample_size(weights: np.ndarray) -> Any:
    """Kish's (sum w)^2 / sum w^2, down the first axis. It takes no account of correlation in time."""
    return weights.sum(axis=0) ** 2 / np.einsum("i...,i...->...", weights, weights)
