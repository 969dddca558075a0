"""Classical scaling: the linear map from squared distances to the coordinates that best keep their inner products."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from mdmanifold.embedding.estimator import fixed_signs

_DENSE_LIMIT = 200
_FEW_POINTS = 64


def classical_scaling(
    squares: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From (points, points) squared distances: the variances, a (count, points) projection and a (points,) centre.

    Any point with squared distances s to these lies at projection @ (s - centre) (Gower's formula). Components that
    the distances do not have are zero.
    """
    n, weights = len(squares), weights / weights.sum()
    root = np.sqrt(weights)[:, None]

    def inner_products(vectors: np.ndarray) -> np.ndarray:
        vectors = root * vectors.reshape(n, -1)
        product = squares @ (vectors - np.outer(weights, vectors.sum(axis=0)))
        return -0.5 * root * (product - weights @ product)

    if n <= max(_DENSE_LIMIT, 3 * count):
        values, vectors = np.linalg.eigh(inner_products(np.eye(n)))
    else:
        operator = LinearOperator((n, n), inner_products, dtype=float)
        values, vectors = eigsh(operator, count, which="LA", v0=np.cos(np.arange(n)), tol=1e-10)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    real = np.count_nonzero(values > 1e-7 * values[0])
    variances, projection = np.zeros(count), np.zeros((count, n))
    variances[:real], projection[:real] = values[:real], (-0.5 * root * vectors[:, :real] / np.sqrt(values[:real])).T
    centre = squares @ weights
    projection *= fixed_signs(squares @ projection.T - centre @ projection.T, weights)[:, None]
    return variances, projection, centre


def rough_scaling(distances: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """(count, points) coordinates from (points, points) distances: a few points are scaled, the rest triangulated."""
    few = np.arange(0, len(distances), 1 + len(distances) // max(_FEW_POINTS, 8 * count))
    squares = distances[few].astype(float) ** 2
    _, projection, centre = classical_scaling(squares[:, few], weights[few], count)
    return projection @ (squares - centre[:, None])
