"""Each frame's chance of reaching one state before another, from where the frames of its microstate went."""

import numpy as np

from mdmanifold.frames.runs.spans import rows_of, run_numbers
from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.states import States

_NEAR_HALF = 0.1
_MOST_FRAMES = 100


def committor(states: States, clock: RowClock, start: int, end: int, reversible: bool) -> np.ndarray:
    """Per row: the chance of reaching the core of `end` before that of `start`. NaN where the runs do not tell.

    It solves q(microstate) = the mean of q where its frames stop. They stop in either core, or at the end of their
    run, so nothing need be Markovian but that last step. At equilibrium, runs are `reversible` and also read backwards.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import breadth_first_order
    from scipy.sparse.linalg import spsolve

    stretches = [*map(slice, clock.starts, clock.stops)]
    rows, stretch = rows_of(stretches), run_numbers(stretches)
    size, labels = len(states.memberships), np.where(states.in_core[rows], states.labels[rows], -1)
    cells = np.select([labels == start, labels == end], [size, size + 1], states.microstates[rows].astype(int))
    moves = np.hstack([_stops(cells[::way], stretch[::way], size) for way in (1, -1)[: 1 + reversible]])
    source, target = np.append(moves, [[size + 1], [size]], axis=1)  # so that one search finds all that reach a core
    counts = coo_array((np.ones(len(source)), (source, target)), (size + 2, size + 2)).tocsr()

    free = np.setdiff1d(breadth_first_order(counts.T, size, return_predecessors=False), [size, size + 1])
    of_cell = np.append(np.full(size, np.nan), [0, 1])
    if len(free):
        within, ends, index = counts[free][:, free], counts[free][:, size:].toarray(), np.arange(len(free))
        leaving = coo_array((within.sum(axis=1) + ends.sum(axis=1), (index, index)))
        of_cell[free] = spsolve((leaving - within).tocsc(), ends[:, 1]).clip(0, 1)
    values = np.full(len(states.labels), np.nan)
    values[rows] = of_cell[cells]
    return values


def transition_state(committors: np.ndarray, runs: list[slice]) -> np.ndarray:
    """Rows of these runs with a committor near 1/2, spread evenly over all such rows."""
    rows = rows_of(runs)
    rows = rows[np.abs(committors[rows] - 0.5) <= _NEAR_HALF]
    count = min(len(rows), _MOST_FRAMES)
    return rows[((np.arange(count) + 0.5) * len(rows) / max(count, 1)).astype(int)]


def _stops(cells: np.ndarray, stretch: np.ndarray, size: int) -> np.ndarray:
    """(2, n): the cell of each frame outside the two cores, which are the last two cells, and where it stops."""
    stopping = (cells >= size) | np.append(stretch[1:] != stretch[:-1], True)
    stops, moving = np.flatnonzero(stopping), np.flatnonzero(~stopping)
    return cells[np.array([moving, stops[np.searchsorted(stops, moving)]])]
