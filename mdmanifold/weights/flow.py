"""Weights that bring short runs with a net flow to equilibrium. `states/kinetics/equilibrium.py` finds them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Flow:
    """Of one system."""

    rows: np.ndarray
    cells: np.ndarray
    """Per row of `rows`: its state in the Markov model."""
    factors: np.ndarray
    """Per cell: its stationary probability over its share of the frames."""
    influence: np.ndarray
    """(blocks, cells): the change in ln factor if one of the blocks of `whole_runs` counts once more."""
    lag: float
    time_unit: str

    @property
    def weights(self) -> np.ndarray:
        """Per row of `rows`, with a mean of 1."""
        return self.factors[self.cells]

    def corrections(self, labels: np.ndarray, count: int, multiples: np.ndarray) -> np.ndarray:
        """(n, count) factors on each label's weight, from refitting the model to (n, blocks) multiples of blocks."""
        from scipy.sparse import coo_array

        mass = coo_array((self.weights, (labels[self.rows], self.cells)), (count, len(self.factors)))
        changes = (multiples / multiples.mean(axis=1, keepdims=True) - 1) @ (mass.tocsr() @ self.influence.T).T
        return np.exp((changes / np.maximum(mass.sum(axis=1), 1e-300)).clip(-200, 200))
