"""Choosing the pseudo-atoms that make a large job's RMSDs quick. `kernels.pseudo_atoms` has the equation."""

import numpy as np

from mdmanifold.distances.mapped import gather
from mdmanifold.distances.metrics import Metric, centred
from mdmanifold.distances.rows import Rows
from mdmanifold.kernels.distances.pseudo_atoms import DOUBT
from mdmanifold.parallel import single_threaded_blas
from mdmanifold.sampling import stratified_sample

_LEAST_WORK = 1e9  # pairs times atoms, about a tenth of a second: a smaller job would not repay the choice
_SAMPLE = 512  # frames; half of them make the pseudo-atoms, and the others test them
_SIZES = 32, 40, 48, 64, 96, 128, 192, 256
_NEIGHBOURS = 4
_NEAR_ERROR = 0.01
"""The root mean square relative error allowed between nearest neighbours. That of all pairs is a few times smaller."""
_ROOT_COST, _PRECISE_COST = 20, 6
"""In atoms of the exact kernel: of solving a pair's quartic, and of an atom in a pair that is measured again."""


def with_pseudo_atoms(metric: Metric, rows: Rows, n_targets: int) -> Metric:
    """For measuring all rows against so many targets: RMSD on the quickest set of pseudo-atoms that is accurate.

    It is `metric` itself where that is not RMSD, where the job is small, or where no set would be quicker.
    """
    n_atoms = int(np.prod(rows.shape[1:])) // 3
    if metric.name != "rmsd" or len(rows) < _SAMPLE or len(rows) * n_targets * (n_atoms + _ROOT_COST) < _LEAST_WORK:
        return metric
    sample = gather(rows, stratified_sample(len(rows), _SAMPLE, np.random.default_rng(0)))
    test, index = sample[1::2], np.arange(_SAMPLE // 2)
    exact = metric.targets(test, index).square(test)
    with single_threaded_blas():
        basis = _leading_combinations(sample[::2], min(n_atoms, _SIZES[-1]))
        frames, norms = centred(test)
        held = np.square(frames.reshape(-1, n_atoms) @ basis.T, dtype=float).reshape(len(test), 3, -1).sum(axis=1)
    left_out = np.sqrt(np.maximum(2 * norms[:, None] - held.cumsum(axis=1), 0) / n_atoms)
    apart = np.where(exact > 0, exact, np.inf)

    def cost(size: int) -> float:
        doubtful = 2 * np.outer(left_out[:, size - 1], left_out[:, size - 1]) > DOUBT * apart**2
        return size / 2 + _PRECISE_COST * n_atoms * float(doubtful.mean())

    near = index[:, None], np.argpartition(apart, _NEIGHBOURS)[:, :_NEIGHBOURS]
    for price, size in sorted((cost(size), size) for size in {min(size, len(basis)) for size in _SIZES}):
        if price < 0.75 * n_atoms:
            quick = Metric("rmsd", pseudo_atoms=basis[:size])
            errors = (quick.targets(test, index).square(test) - exact)[near] / apart[near]
            if np.sqrt(np.mean(errors**2)) <= _NEAR_ERROR:
                return quick
    return metric


def _leading_combinations(sample: np.ndarray, count: int) -> np.ndarray:
    """(count, atoms) leading singular vectors of the frames' coordinates. Frames need not be superposed for them."""
    frames, norms = centred(sample)
    columns = (frames / np.sqrt(np.maximum(norms, 1e-30))[:, None, None]).reshape(-1, frames.shape[2]).astype(float)
    if columns.shape[1] <= len(columns):
        vectors = np.linalg.eigh(columns.T @ columns)[1][:, ::-1][:, :count]
    else:
        vectors = np.linalg.qr(columns.T @ np.linalg.eigh(columns @ columns.T)[1][:, ::-1][:, :count])[0]
    return np.ascontiguousarray(vectors.T, np.float32)
