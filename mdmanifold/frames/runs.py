"""What a step back in time means. A restart repeats a little; a return to about the start is another run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_NEW_RUN = 0.2  # of the time that a run has covered


@dataclass(frozen=True)
class Rewinds:
    """How the rows of one file form runs."""

    run_starts: np.ndarray
    """The rows, after the first, at which another run begins."""
    restarts: np.ndarray
    """The rows at which a run goes back to a checkpoint."""
    interleaved: bool
    """Time goes back so often that the rows are not run after run, as when walkers share a file."""

    @classmethod
    def of(cls, time: np.ndarray) -> "Rewinds":
        back = np.flatnonzero(time[1:] <= time[:-1]) + 1
        if len(back) > 2 + len(time) // 10:
            return cls(back[:0], back[:0], interleaved=True)
        is_new, start = np.zeros(len(back), bool), 0
        for index, row in enumerate(back.tolist()):
            if time[row] - time[start] < _NEW_RUN * (time[row - 1] - time[start]):
                is_new[index], start = True, row
        return cls(back[is_new], back[~is_new], interleaved=False)

    def current_rows(self, time: np.ndarray) -> np.ndarray:
        """A mask without the rows that a restart wrote again. The later ones count."""
        current, starts = np.ones(len(time), bool), np.append(0, self.run_starts)
        for row in self.restarts.tolist():
            start = starts[np.searchsorted(starts, row) - 1]
            current[start:row] &= time[start:row] < time[row]
        return current


def first_rows(runs: Sequence[int], times: Sequence[np.ndarray]) -> np.ndarray:
    """Each run's first row, given per input the number that restart parts share and the times of its rows."""
    starts = np.cumsum([0, *map(len, times)])
    between = starts[np.flatnonzero(np.diff(runs, prepend=-1))]
    within = [start + Rewinds.of(time).run_starts for start, time in zip(starts, times, strict=False)]
    return np.setdiff1d(np.concatenate([between, *within]), starts[-1])
