"""From coordinates to `States`."""

from numbers import Integral

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.options.landscape import BasinOptions
from mdmanifold.parallel import single_threaded_blas
from mdmanifold.states.cores import core_to_core, find_cores, without_brushes
from mdmanifold.states.finder.boundaries import Assignment, assign
from mdmanifold.states.finder.cells import Cells, divide
from mdmanifold.states.finder.hierarchy import Hierarchy, Node
from mdmanifold.states.finder.lattice import off_lattice
from mdmanifold.states.finder.valleys import SIGNIFICANT, ValleyTest
from mdmanifold.states.states import States
from mdmanifold.weights.ensemble import Ensemble

_REDRAWN = 12  # times at most that the boundaries are drawn anew from the frames on each side
_DOUBTFUL = np.array([0.57, 0.67, 0.78, 0.9])
"""Committors that bound the microstates along a boundary."""


def find_states(
    ensemble: Ensemble, points: np.ndarray, options: BasinOptions, where: str, witness: np.ndarray | None = None
) -> States:
    """The states of (rows, few) `points`, most populated first. `where` names those coordinates.

    Where they are a non-linear map's, a valley must also show in the `witness`, which is linear in the features.
    """
    if not options.min_depth >= 0:
        raise InputError(f"--min-depth is {options.min_depth}. Give a depth in kT, 0 or more.")
    if options.count is not None and not (isinstance(options.count, Integral) and options.count > 0):
        raise InputError(f"--count is {options.count}. Give a number of states, 1 or more.")
    with single_threaded_blas():
        spread = off_lattice(points)
        cells = divide(spread, ensemble.weights)
        cell, weights = cells.of_row[cells.sample], cells.sample_weights
        noise = (
            ensemble.origin.run_of(cells.sample),
            ensemble.strata(cells.sample),
            ensemble.weight_errors(cells.sample),
        )
        test = ValleyTest(spread[cells.sample], weights, cell, options.min_depth, *noise)
        hierarchy = Hierarchy(test, cells.touching)
        nodes = hierarchy.candidates()
        for bends in False, True:
            if len(nodes) > 1:
                drawn = _drawn(test, cells, nodes, test.points, cell).state
                nodes = hierarchy.confirmed(nodes, [np.flatnonzero(drawn == n) for n in range(len(nodes))], bends)
        if witness is not None and options.count is None:
            linear = ValleyTest(off_lattice(witness)[cells.sample], weights, cell, options.min_depth, *noise)
            nodes = Hierarchy(linear, cells.touching).confirmed(nodes, [node.group.rows for node in nodes])
        certain = len(nodes)
        nodes = hierarchy.cut(nodes, options.count or certain)
        found = _drawn(test, cells, nodes, points, cells.of_row)
    starts = ensemble.origin.run_starts
    in_core = without_brushes(found.state, find_cores(*found, starts), starts)
    in_core |= (np.bincount(found.state, ensemble.weights * in_core) == 0)[found.state]  # or that state would vanish
    labels = found.state if ensemble.given is not None else core_to_core(found.state, in_core, ensemble.runs)
    order = np.argsort(-np.bincount(labels, ensemble.weights), kind="stable")
    microstates, memberships = _microstates(found, cells, len(nodes))
    method = (
        f"States were found in {where}: k-means cells were joined unless the density along Fisher's axis between them "
        f"had a valley at least {options.min_depth:g} kT deep and {SIGNIFICANT:g} standard errors beyond the noise of "
        "correlated frames. Boundaries lie where the committor along that axis is 1/2. Transitions were counted from "
        "core to core, with dynamical coring of up to 4 frames."
    )
    method += f" That hierarchy was cut at {options.count} states." * (options.count is not None)
    notes = [f"Valleys set only {certain} of these states apart; --count made the rest."] * (len(nodes) > certain)
    number = np.argsort(order).astype(np.int16)
    return States(ensemble, number[labels], in_core, microstates, memberships[:, order], points, method, tuple(notes))


def _drawn(test: ValleyTest, cells: Cells, states: list[Node], points: np.ndarray, of_row: np.ndarray) -> Assignment:
    """Cells have jagged borders, so the frames near one are shared out singly."""
    of_cell, cell = np.zeros(len(cells.touching), np.int16), cells.of_row[cells.sample]
    for state, node in enumerate(states):
        of_cell[node.cells] = state
    labels, usable, count = of_cell[cell], None, len(states)
    for state, node in enumerate(states):
        labels[node.group.rows] = state
    for _ in range(_REDRAWN):
        held = np.bincount(cell.astype(np.intp) * count + labels, minlength=len(of_cell) * count).reshape(-1, count)
        near = (cells.touching | np.eye(len(held), dtype=bool)) @ (held == held.max(axis=1, keepdims=True).clip(1))
        redrawn = assign(test, labels, near, test.points, cell).state
        if len(np.unique(redrawn)) < len(states):
            break
        usable, moved, labels = (labels, near), np.mean(labels != redrawn), redrawn
        if moved < 0.004:
            break
    if usable is None:
        return Assignment(of_cell[of_row], of_cell[of_row], np.ones(len(points), np.float32))
    return assign(test, *usable, points, of_row)


def _microstates(found: Assignment, cells: Cells, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each state's part of each cell, and slabs along each boundary. With their memberships."""
    slab, place = np.searchsorted(_DOUBTFUL, found.committor), cells.of_row.astype(np.int32)
    doubtful = slab < len(_DOUBTFUL)
    place[doubtful] = len(cells.touching) + found.rival[doubtful] * len(_DOUBTFUL) + slab[doubtful]
    key = place * count + found.state
    microstates = (np.cumsum(np.bincount(key) > 0, dtype=np.int32) - 1)[key]
    size, own = (int(microstates.max()) + 1) * count, np.maximum(found.committor, 0.5)
    sums = np.bincount(microstates * count + found.state, own, size)
    sums += np.bincount(microstates * count + found.rival, 1 - own, size)
    return microstates, sums.reshape(-1, count) / np.bincount(microstates)[:, None]
