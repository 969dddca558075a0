"""The ways in which exp(V / kT) is the wrong weight: a bias that changes, and runs that see only a part."""

from collections.abc import Sequence

import numpy as np

from mdmanifold.frames.runs.spans import rows_of

_BLOCKS = 10


def growth(bias: np.ndarray, points: np.ndarray) -> float:
    """How much the bias changes over the run at a fixed place: the median over places of its slope against time.

    Zero unless the change is steady. Comparing like with like tells a growing bias from a system that drifts uphill.
    """
    if len(bias) < 2 * _BLOCKS:
        return 0.0
    cells = _cells(points, _bins(len(bias), points.shape[1], 8), np.ones(len(bias)))
    counts = np.maximum(np.bincount(cells), 1)
    time, bias = (
        values - (np.bincount(cells, values) / counts)[cells] for values in (np.linspace(0, 1, len(bias)), bias)
    )
    spread = np.bincount(cells, time**2)
    revisited = spread > 0.005 * counts  # a place seen for one short stretch says nothing about time
    means = np.array([block.mean() for block in np.array_split(bias, _BLOCKS)])
    if not revisited.any() or np.ptp(means) < 1e-6 or abs(np.corrcoef(np.arange(_BLOCKS), means)[0, 1]) < 0.65:
        return 0.0
    return float(np.median(np.bincount(cells, time * bias)[revisited] / spread[revisited]))


def mismatch(first: slice, second: slice, bias: np.ndarray, points: np.ndarray) -> float:
    """The RMS difference between two stretches' mean bias, over the places that both visit."""
    rows, length = np.r_[first, second], first.stop - first.start
    cells = _cells(points[rows], _bins(len(rows), points.shape[1], 12), np.ones(len(rows)))
    cells = 2 * cells + (np.arange(len(rows)) >= length)
    counts, sums = (np.bincount(cells, each, cells.max() // 2 * 2 + 2).reshape(-1, 2) for each in (None, bias[rows]))
    shared = counts.min(axis=1)
    gaps = np.diff(sums / np.maximum(counts, 1))[:, 0]
    return float(np.sqrt(shared @ gaps**2 / max(shared.sum(), 1)))


def shares_seen(runs: Sequence[slice], log_weight: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Per run, the share of the pooled equilibrium population that lies in places the run has visited."""
    rows = rows_of(runs)
    weight = np.exp(log_weight[rows])
    bins = _bins(min(run.stop - run.start for run in runs), points.shape[1], 12)
    edges = np.cumsum([run.stop - run.start for run in runs])[:-1]
    shares = []
    for resolution in (weight, np.ones(len(rows))):  # fine where the population is, then where the frames are
        cells = _cells(points[rows], bins, resolution)
        population = np.bincount(cells, weight) / weight.sum()
        shares.append([population[np.unique(visited)].sum() for visited in np.split(cells, edges)])
    return np.min(shares, axis=0)


def _bins(rows: int, dimensions: int, most: int) -> int:
    """Per axis, so that a cell holds some tens of rows."""
    return int(np.clip((rows / 30) ** (1 / dimensions), 2, most ** (2 / dimensions)))


def _cells(points: np.ndarray, bins: int, weight: np.ndarray) -> np.ndarray:
    """Each point's cell on a grid whose slabs hold equal weight."""
    cells = np.zeros(len(points), dtype=np.intp)
    sample = slice(None, None, len(points) // 50_000 + 1)
    for axis in points.T:
        edges = np.quantile(axis[sample], np.arange(1, bins) / bins, weights=weight[sample], method="inverted_cdf")
        cells = cells * bins + np.searchsorted(edges, axis)
    return cells
