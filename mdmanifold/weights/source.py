"""What every source of weights is: files that were checked at once, and give weights when the frames are known."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.record import Origin, Weights

Coverage: TypeAlias = Callable[[], np.ndarray]
"""Gives (rows, 1 or 2) unweighted coordinates, to tell which ground a run has covered. It may have to fit a map."""


class WeightSource(ABC):
    @abstractmethod
    def weigh(self, origin: Origin, coverage: Coverage) -> tuple[Weights, tuple[str, ...]]:
        """The rows' weights, and what was done, a sentence each."""


def normalised(log_weight: np.ndarray, name: str) -> np.ndarray:
    """With a mean weight of 1. `name` is the file to blame where no frame has any."""
    if log_weight.max() == -np.inf:
        raise InputError(f"{name} gives every frame a weight of zero. Check the column.")
    shifted = log_weight - log_weight.max()
    return shifted - np.log(np.exp(shifted).mean())
