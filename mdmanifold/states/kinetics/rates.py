"""One system's kinetics, each part worked out when it is first asked for."""

from functools import cached_property

import numpy as np

from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.kinetics.counts import Counts
from mdmanifold.states.kinetics.passage_times import lifetimes, passage_times
from mdmanifold.states.kinetics.relaxation import Relaxation
from mdmanifold.states.states import States
from mdmanifold.weights.bootstrap import Blocks

MOST_STATES = 50
"""In a Markov model. Any further states enter it as one."""


class Rates:
    """Of runs that are unbiased and in time order. Times are in `clock.unit`, and NaN where not determined.

    A time with an error of NaN is an upper bound.
    """

    def __init__(self, states: States, runs: list[slice], blocks: Blocks):
        self.states, self.clock = states, RowClock.of(states.ensemble.origin, runs)
        self._block_starts = np.array([piece[0].start for piece in blocks.pieces])
        self._coreless = np.arange(len(states)) == states.between

    @cached_property
    def lifetimes(self) -> tuple[np.ndarray, np.ndarray]:
        """Per state, with errors."""
        means, errors = both = np.array(
            lifetimes(self.states.visited, len(self.states), self.clock, self._block_starts)
        )
        both[:, self._coreless] = np.nan
        return means, errors

    @cached_property
    def passage_times(self) -> tuple[np.ndarray, np.ndarray]:
        """[from, to], with errors."""
        means, errors = both = np.full((2, len(self.states), len(self.states)), np.nan)
        found = np.array(passage_times(Counts.of(*self._modelled(), self.clock, 0, self._block_starts)))
        both[:, :MOST_STATES, :MOST_STATES] = found[:, :MOST_STATES, :MOST_STATES]
        both[:, self._coreless] = both[:, :, self._coreless] = np.nan
        return means, errors

    @cached_property
    def relaxation(self) -> Relaxation:
        return Relaxation(*self._modelled(), self.clock, self._block_starts)

    def _modelled(self) -> tuple[np.ndarray, int]:
        return np.minimum(self.states.visited, MOST_STATES), min(len(self.states), MOST_STATES + 1)
