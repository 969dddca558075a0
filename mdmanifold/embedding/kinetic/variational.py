"""The combinations of a basis that change most slowly, and how many of them are more than chance."""

from functools import reduce
from operator import add

import numpy as np
from scipy.linalg import eigh

from mdmanifold.embedding.kinetic.pairs import Covariances
from mdmanifold.embedding.linear.moments import principal_axes

RESOLVED = 0.3
"""The correlation that a motion must keep over the lag to count as slower than it."""
_STANDARD_ERRORS = 4


def slowest(covariances: Covariances, count: int, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """Falling autocorrelations, and up to `count` (functions, combinations) that are uncorrelated, of variance 1.

    They solve C(lag) v = eigenvalue (C(0) + R) v. R is as if each function also held `ridge` frames of pure noise, of
    the mean variance, so that a chance event of a few frames does not pass for a slow motion.
    """
    instant, lagged = covariances.instant, covariances.lagged
    width, variance = len(instant), np.trace(instant) / len(instant)
    if not (count and variance > 0):
        return np.empty(0), np.empty((width, 0))
    damped = instant + np.diag(variance * (ridge * covariances.grain + 1e-4))
    vectors = eigh(lagged, damped, subset_by_index=[max(width - count, 0), width - 1], check_finite=False)[1]
    variances, axes = principal_axes(vectors.T @ instant @ vectors, 1e-4)
    vectors = vectors @ (axes / np.sqrt(variances))
    values, mixtures = np.linalg.eigh(vectors.T @ lagged @ vectors)
    return values[::-1], vectors @ mixtures[:, ::-1]


def held_out(folds: list[Covariances], count: int, ridge: float) -> np.ndarray:
    """The falling autocorrelations that the slowest combinations of one fold have in the other."""
    if len(folds) < 2:
        return np.empty(0)
    found = []
    for fitted, tested in folds, folds[::-1]:
        vectors = slowest(fitted, count, ridge)[1]
        # Each counts only with what it adds to those before it, or several could share in one real motion.
        instant = vectors.T @ tested.instant @ vectors + 1e-6 * np.eye(vectors.shape[1])
        vectors = np.linalg.solve(np.linalg.cholesky(instant), vectors.T).T
        found.append(np.sort(np.einsum("ij,ij->j", vectors, tested.lagged @ vectors))[::-1])
    shared = min(map(len, found))
    return (found[0][:shared] + found[1][:shared]) / 2


def resolved(
    folds: list[Covariances], independent: int, most: int, ridge: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `slowest` of both folds, for as many as stay correlated on held-out pairs; and all held-out correlations."""
    tested = held_out(folds, most, ridge)
    count = np.count_nonzero(tested > max(RESOLVED, _STANDARD_ERRORS / np.sqrt(independent)))
    return *slowest(reduce(add, folds), int(count), ridge), tested
