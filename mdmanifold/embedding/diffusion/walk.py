"""The leading eigenvectors of a random walk on a kernel matrix."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, eigh
from scipy.linalg.blas import dtrsv
from scipy.sparse.linalg import LinearOperator, eigsh

from mdmanifold.distances.block import Triangle
from mdmanifold.embedding.estimator import fixed_signs
from mdmanifold.errors import InputError
from mdmanifold.progress import track

Kernel = np.ndarray | Triangle

_DIRECT_LIMIT = 300
_RESIDUAL = 5e-5
_MOST_PRODUCTS, _LARGEST_BASIS = 200, 160
GUARD_VECTORS = 3
"""The last columns of a start, which speed up the others and need not converge themselves."""


@dataclass(frozen=True)
class Walk:
    """P_ij = K_ij r_j / sum_j K_ij r_j. Points without weight are never visited, but get values like any new point."""

    attraction: np.ndarray
    """r = w / (K w)^alpha."""
    stationary: np.ndarray
    values: np.ndarray
    """Falling, without the trivial 1."""
    vectors: np.ndarray
    """(points, count) right eigenvectors, of unit variance under the stationary distribution."""


def solve_walk(kernel: Kernel, weights: np.ndarray, alpha: float, count: int, start: np.ndarray | None = None) -> Walk:
    """A triangle needs `start`, a (points, count) guess at the vectors. Vectors that do not exist are zero."""
    attraction = weights / (kernel @ weights) ** alpha
    attraction /= attraction.max()
    degree = kernel @ attraction
    stationary = attraction * degree / (attraction @ degree)
    factor, root = np.sqrt(attraction / degree), np.sqrt(stationary)
    found = min(count, int(np.count_nonzero(weights)) - 1)
    if isinstance(kernel, Triangle):
        assert start is not None
        values, vectors = _iterate(kernel, factor, root, root[:, None] * start)
    else:
        values, vectors = _decompose(kernel, factor, root, found)
    order = np.argsort(-values)[: min(found, np.count_nonzero(values > 1e-6))]
    values, vectors = np.minimum(values[order], 1), vectors[:, order]
    # One step of the walk, since dividing by the root would magnify the error of points with little weight.
    vectors = kernel @ (factor[:, None] * vectors * np.sqrt(attraction @ degree)) / degree[:, None] / values
    vectors *= fixed_signs(vectors, stationary)
    missing = count - len(values)
    return Walk(attraction, stationary, np.pad(values, (0, missing)), np.pad(vectors, ((0, 0), (0, missing))))


def _decompose(kernel: np.ndarray, factor: np.ndarray, root: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    n = len(kernel)
    symmetric = kernel * factor
    symmetric *= factor[:, None]
    if n <= max(_DIRECT_LIMIT, 4 * count):
        return eigh(symmetric - np.outer(root, root), subset_by_index=[n - max(count, 1), n - 1])
    # The values crowd below 1, where Lanczos crawls; those of the shifted inverse lie far apart.
    shift = 1 + 1e-5
    symmetric *= -1
    symmetric.flat[:: n + 1] += shift
    upper, _ = cho_factor(symmetric.T, overwrite_a=True, check_finite=False)

    def inverse(vector: np.ndarray) -> np.ndarray:
        solved = dtrsv(upper, dtrsv(upper, vector - root * (root @ vector), trans=1))
        return solved - root * (root @ solved)

    values, vectors = eigsh(LinearOperator((n, n), inverse, dtype=float), count, v0=np.cos(np.arange(n)), tol=1e-7)
    return shift - 1 / values, vectors


def _iterate(
    kernel: Triangle, factor: np.ndarray, root: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Block Lanczos, in Davidson's form. SciPy's LOBPCG needs twice the products, each a pass over gigabytes."""
    count = start.shape[1]
    basis, images, new = root[None], root[None], start.T  # the trivial vector maps to itself
    for _ in track(range(_MOST_PRODUCTS), "Finding eigenvectors"):
        for _ in range(2):
            new = np.linalg.qr((new - (new @ basis.T) @ basis).T)[0].T
        basis, images = np.vstack([basis, new]), np.vstack([images, factor * (kernel @ (factor * new).T).T])
        values, mixtures = np.linalg.eigh(basis[1:] @ images[1:].T)
        best = mixtures[:, -count:].T
        vectors = best @ basis[1:]
        new = best @ images[1:] - values[-count:, None] * vectors
        if np.linalg.norm(new - np.outer(new @ root, root), axis=1)[min(GUARD_VECTORS, count - 1) :].max() < _RESIDUAL:
            return values[-count:], vectors.T
        if len(basis) > max(_LARGEST_BASIS, 6 * count):
            kept = mixtures[:, -3 * count :].T
            basis, images = np.vstack([root, kept @ basis[1:]]), np.vstack([root, kept @ images[1:]])
    raise InputError("The exact diffusion map does not converge. Use a wider bandwidth, or landmarks.")
