"""Small cells of the full space, from which states are put together."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from mdmanifold.distances.metrics import Metric
from mdmanifold.parallel import ordered_map, spans
from mdmanifold.sampling import farthest_points, stratified_sample

_MOST_CELLS, _FRAMES_PER_CELL = 64, 12
_FITTED = 8000  # frames that place the centres
_TESTED, _FEWEST_TESTED = 30_000, 200  # frames in all, and in a cell


@dataclass(frozen=True)
class Cells:
    of_row: np.ndarray
    touching: np.ndarray
    """(cells, cells): whether some frame has them as its two nearest."""
    sample: np.ndarray
    """Ascending rows that represent all: each cell thinned alike, but a rare one less."""
    sample_weights: np.ndarray


def divide(points: np.ndarray, weights: np.ndarray) -> Cells:
    """By k-means. Half of its starts are farthest points, so that a rare state has a cell of its own."""
    rng, usable = np.random.default_rng(0), np.flatnonzero(weights)
    count = int(np.clip(len(usable) // _FRAMES_PER_CELL, 2, min(_MOST_CELLS, 32 * points.shape[1])))
    fair = usable[stratified_sample(len(usable), _FITTED, rng)]
    centres = points[fair[stratified_sample(len(fair), count // 2, rng)]]
    gaps = np.where(weights > 0, _assign(points, centres)[1], 0)
    far = np.argpartition(-gaps, min(_FITTED // 4, len(gaps) - 1))[: _FITTED // 4]
    remote = points[far]
    picks = farthest_points(lambda pick: np.linalg.norm(remote - remote[pick], axis=1), gaps[far], count // 2)
    fitted = points[np.union1d(fair, far[picks])].astype(float)
    centres = np.vstack([centres, remote[picks]])
    for _ in range(6):
        cell = np.unique(_assign(fitted, centres)[0], return_inverse=True)[1]
        centres = np.array([np.bincount(cell, column) for column in fitted.T]).T / np.bincount(cell)[:, None]
    centres = centres[np.unique(_assign(fitted, centres)[0])]
    of_row = _assign(points, centres)[0]
    sample, stands_for = _thinned(usable, of_row[usable], rng)
    two = (
        Metric("euclidean")
        .targets(centres, np.arange(len(centres)))
        .block(points[sample])
        .nearest(min(2, len(centres)))[0]
    )
    touching = minimum_spanning_tree(np.linalg.norm(centres - centres[:, None], axis=2)).toarray() > 0
    touching[two[:, 0], two[:, -1]] = True
    return Cells(of_row, touching | touching.T, sample, weights[sample] * stands_for)


def _assign(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    targets = Metric("euclidean").targets(centres, np.arange(len(centres)))
    cells, gaps = zip(*ordered_map(lambda rows: targets.assign(points[rows]), spans(len(points), 1 << 15)), strict=True)
    return np.concatenate(cells, dtype=np.int16), np.concatenate(gaps)


def _thinned(rows: np.ndarray, cell: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    chance = np.clip(_FEWEST_TESTED / np.maximum(np.bincount(cell), 1), min(_TESTED / len(rows), 1), 1)
    taken = rng.random(len(rows), np.float32) < chance.astype(np.float32)[cell]
    return rows[taken], 1 / chance[cell[taken]]
