"""The equilibrium of runs that are too short to reach it, from a Markov model of the microstates.

Such runs still say how likely each step is. The model's stationary distribution then gives each microstate its weight.
"""

from dataclasses import dataclass, replace

import numpy as np

from mdmanifold.frames.runs.spans import by_file, ends_of, rows_of
from mdmanifold.states.kinetics.clock import RowClock
from mdmanifold.states.ordering import in_time_order
from mdmanifold.states.states import States
from mdmanifold.states.transitions import components
from mdmanifold.weights.bootstrap import whole_runs
from mdmanifold.weights.ensemble import Ensemble
from mdmanifold.weights.flow import Flow

_FEWEST_RUNS = 6
"""Fewer cannot show a net flow: five go the same way by chance once in 16 times."""
_FALSE_ALARMS = 0.05
_LAGS = 0.2, 0.5, 0.8
"""As shares of a typical run. A short lag keeps some memory of where the runs began, and a long one has few pairs."""
_DEAREST, _MOST_UNUSED = 1.75, 0.02
"""A longer lag is taken unless it multiplies the error by more, or leaves more of the pairs unconnected."""
_ENOUGH_ROWS = 50_000
_MOST_CELLS = 2000
"""With more microstates than this, the model is of the states alone."""


def may_flow(ensemble: Ensemble) -> bool:
    """False where the runs can be seen to need no model without finding their states."""
    return not ensemble.is_reweighted and any(len(runs) >= _FEWEST_RUNS for runs in ensemble.systems.values())


def at_equilibrium(states: States) -> States:
    """The same states with `flows` for each system that needs them. Found ones are again most populated first.

    One does if its runs end elsewhere than they begin, in some state or coordinate, unless they are long: they
    soon forget it, and the model moves its average by less than the error. Replicas from one structure are often so.
    """
    systems = states.ensemble.systems if may_flow(states.ensemble) else {}
    flows = {name: flow for name, runs in systems.items() if (flow := _flow(states, runs))}
    if not flows:
        return states
    ensemble = replace(states.ensemble, flows=flows)
    if states.conditions:
        return replace(states, ensemble=ensemble)
    order = np.argsort(-np.bincount(states.labels, ensemble.weights, len(states)), kind="stable")
    labels = np.argsort(order).astype(states.labels.dtype)[states.labels]
    names = tuple(states.names[state] for state in order) if states.names else ()
    return replace(states, ensemble=ensemble, labels=labels, memberships=states.memberships[:, order], names=names)


def shares_so_far(states: States, system: str, steps: int) -> np.ndarray:
    """(steps, states) populations of a system with a flow, from the model of ever more of each run."""
    frames = _Discretised(states, states.ensemble.systems[system])
    whole, curves = frames.clock, []
    in_state = _table(frames.cells[frames.rows], states.labels[frames.rows], (len(frames.held), len(states)))
    share_of_run = states.ensemble.flows[system].lag / whole.typical_duration
    for step in range(1, steps + 1):
        frames.clock = replace(
            whole, stops=whole.starts + np.minimum(-(-whole.lengths * step // steps) + 1, whole.lengths)
        )
        curves.append(frames.model(share_of_run).flow.factors @ in_state / len(frames.rows))
    return np.array(curves)


def _flow(states: States, runs: list[slice]) -> Flow | None:
    if len(runs) < _FEWEST_RUNS:
        return None
    by_state, by_axis = _flowing(states, runs)
    if not (by_state.any() or by_axis.any()) or not in_time_order(states.points, runs):
        return None
    frames = _Discretised(states, runs)
    some = frames.rows[:: -(-len(frames.rows) // _ENOUGH_ROWS)]
    cells, size = frames.cells[some], len(frames.held)
    values = *(states.labels[some] == state for state in np.flatnonzero(by_state)), *states.points[some].T[by_axis]
    means = np.array([np.bincount(cells, x - x.mean(), size) for x in values]) / np.bincount(cells, None, size).clip(1)
    first = best = frames.model(_LAGS[0])
    errors = first.errors(means)
    if not frames.remember(means) and (np.abs(means @ (first.weights - frames.held)) <= errors).all():
        return None
    for model in map(frames.model, _LAGS[1:]):
        if np.mean(model.errors(means) > _DEAREST * errors) > 0.5 or model.unused > first.unused + _MOST_UNUSED:
            break
        best = model
    return best.flow


def _flowing(states: States, runs: list[slice]) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the states and coordinates in which the runs' last frames differ from their first beyond chance."""
    from scipy.special import ndtri

    first, last = ends_of(runs) - [[0], [1]]
    start, end, size = states.labels[first], states.labels[last], len(states)
    left, entered = (np.bincount(ends[start != end], minlength=size) for ends in (start, end))
    by_state = np.abs(entered - left) > -ndtri(_FALSE_ALARMS / 4 / max(size - 1, 1)) * np.sqrt(entered + left)
    moves = states.points[last].astype(float) - states.points[first]
    by_axis = np.abs(moves.sum(axis=0)) > -ndtri(_FALSE_ALARMS / 4 / moves.shape[1]) * np.linalg.norm(moves, axis=0)
    return by_state, by_axis


@dataclass(frozen=True)
class _Model:
    flow: Flow
    weights: np.ndarray
    """Per cell: the frames that it would hold at equilibrium."""
    changes: np.ndarray
    """(blocks, cells): in those weights, if a block counts once more."""
    unused: float
    """The share of the pairs that lead into cells from which none lead back."""

    def errors(self, means: np.ndarray) -> np.ndarray:
        """Of the weighted sums of values whose (values, cells) means are given."""
        centred = means - (means @ self.weights / self.weights.sum())[:, None]
        return np.linalg.norm(centred @ self.changes.T, axis=1)


class _Discretised:
    """A system's frames, in the cells of a Markov model and the blocks of a bootstrap."""

    def __init__(self, states: States, runs: list[slice]):
        self.rows, origin = rows_of(runs), states.ensemble.origin
        # Whether a run was continued in another file may depend on where it had got to.
        self.clock = RowClock.of(origin, by_file(runs, origin.trajectory))
        # A microstate on a boundary is split by state, which remembers the side that its frames came from.
        split = states.microstates.astype(int) * len(states) + states.labels
        seen = np.bincount(split) > 0
        self.cells = (np.cumsum(seen) - 1)[split] if seen.sum() <= _MOST_CELLS else states.labels.astype(int)
        later_starts = [piece[0].start for piece in whole_runs(runs, 1).pieces[1:]]
        self.blocks, size = len(later_starts) + 1, int(self.cells.max()) + 1
        self.block = np.repeat(np.arange(self.blocks), np.diff([0, *later_starts, len(self.cells)]))
        self.by_block = _table(self.block[self.rows], self.cells[self.rows], (self.blocks, size))
        self.held = self.by_block.sum(axis=0)

    def remember(self, means: np.ndarray) -> bool:
        """Whether any of the values with these (values, cells) means has a correlation above e^-2 at the first lag."""
        now, later, _ = self.clock.pairs(_LAGS[0] * self.clock.typical_duration)
        pairs = _table(self.cells[now], self.cells[later], (len(self.held),) * 2) / len(now)
        first, last = pairs.sum(axis=1), pairs.sum(axis=0)
        before, after = means - (means @ first)[:, None], means - (means @ last)[:, None]
        scale = np.sqrt((before**2 @ first) * (after**2 @ last))
        return bool((np.sum(before @ pairs * after, axis=1) > np.exp(-2) * scale).any())

    def model(self, share_of_run: float) -> _Model:
        """Sets of cells that do not exchange both ways each keep their share of the frames."""
        now, later, spans = self.clock.pairs(share_of_run * self.clock.typical_duration)
        block, source, target, size = self.block[now], self.cells[now], self.cells[later], len(self.held)
        component = components(_table(source, target, (size, size)) > 0)
        weights, changes, influence = self.held.astype(float), *np.zeros((2, self.blocks, size))
        for number in np.flatnonzero(np.bincount(component) > 1):
            kept = component == number
            within, index, held = kept[source] & kept[target], np.cumsum(kept) - 1, self.held[kept]
            stationary, shifts = _stationary(block[within], index[source[within]], index[target[within]], self.blocks)
            weights[kept], changes[:, kept] = stationary * held.sum(), shifts * held.sum()
            counted = self.by_block[:, kept] / held - self.by_block[:, kept].sum(axis=1, keepdims=True) / held.sum()
            influence[:, kept] = shifts / stationary - counted
        factors = weights / self.held.clip(1)
        flow = Flow(self.rows, self.cells[self.rows], factors, influence, float(spans.mean()), self.clock.unit)
        return _Model(flow, weights, changes, float(np.mean(component[source] != component[target])))


def _stationary(
    block: np.ndarray, source: np.ndarray, target: np.ndarray, blocks: int
) -> tuple[np.ndarray, np.ndarray]:
    """The solution of p P = p for these pairs, and its (blocks, cells) change dp = p dP (1 - P + 1 1')^-1 by block."""
    size = int(source.max()) + 1
    counts = _table(source, target, (size, size))
    matrix = counts / counts.sum(axis=1, keepdims=True)
    inverse = np.linalg.inv(np.eye(size) - matrix + 1)
    stationary = inverse.sum(axis=0).clip(1e-300)
    flux = (stationary / counts.sum(axis=1))[source]
    out, into = (_table(block, cells, (blocks, size), flux) for cells in (source, target))
    return stationary, (into - out @ matrix) @ inverse


def _table(
    row: np.ndarray, column: np.ndarray, shape: tuple[int, int], weights: np.ndarray | None = None
) -> np.ndarray:
    return np.bincount(row * shape[1] + column, weights, shape[0] * shape[1]).reshape(shape)
