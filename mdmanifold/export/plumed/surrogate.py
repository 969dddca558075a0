"""Smooth formulas, simple enough for PLUMED, that are fitted to a map's stored coordinates.

A kernel formula is cv(x) = sum_j X_j exp(-lambda_j d_j^2) / sum_j exp(-lambda_j d_j^2), where d_j is the distance to
reference frame j. Each lambda_j follows the spacing of the references there: with a single one, a map that has a
tight state and a diffuse one, as in folding, is missed by three times as much.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from mdmanifold.distances.metrics import Metric
from mdmanifold.export.plumed.sample import Error, Targets
from mdmanifold.sampling import farthest_points

_AMPLE = 0.06
_MOST_DIMENSIONS = 48
_REFERENCE_COUNTS = (64, 128, 256, 512, 1024)
_STEEPNESSES: tuple[float, ...] = (0.25, 0.5, 1.0, 2.0)
_LARGEST_EXPONENT = 150  # exp underflows at 745, which leaves room for frames twice as far away as any yet seen


@dataclass(frozen=True)
class LinearFormula:
    """cv = features @ slopes + constants."""

    slopes: np.ndarray
    constants: np.ndarray
    predicted: np.ndarray
    error: Error


@dataclass(frozen=True)
class KernelFormula:
    references: np.ndarray
    """Their rows in the sample."""
    lambdas: np.ndarray
    """Per reference. They take few distinct values, since PLUMED needs an action for each."""
    values: np.ndarray
    """X: (references, components)."""
    predicted: np.ndarray
    error: Error


def fit_linear(features: np.ndarray, targets: Targets, is_linear: bool) -> LinearFormula:
    """Where the map `is_linear`, a fit to every frame recovers its very axes, and none need be held out."""
    rows = targets.real if is_linear else targets.fitted
    centre, offset = features[rows].mean(axis=0), targets.cv[rows].mean(axis=0)
    # Aligned coordinates have six directions that hold only rounding, which must not be amplified.
    slopes = _ridge(features[rows] - centre, targets.cv[rows] - offset, [1e-7 if is_linear else 1e-4])[0]
    predicted = (features - centre) @ slopes + offset
    return LinearFormula(slopes, offset - centre @ slopes, predicted, targets.error(predicted))


def principal_axes(features: np.ndarray) -> np.ndarray | None:
    """(features, few) directions of most variance, which make kernels cheap; None where features are few already."""
    count = features.shape[1]
    if count <= _MOST_DIMENSIONS:
        return None
    return eigh(np.cov(features, rowvar=False), subset_by_index=[count - _MOST_DIMENSIONS, count - 1])[1][:, ::-1]


def fit_kernels(data: np.ndarray, metric: Metric, targets: Targets) -> KernelFormula:
    """The formula with the fewest references that is amply faithful; failing that, the last worth its cost."""
    candidates = np.flatnonzero(targets.fitted)
    pool, gaps = metric.targets(data[candidates], np.arange(len(candidates))), np.full(len(candidates), np.inf)
    # By turns a random frame and the one farthest from those chosen, so that any first few cover the data.
    most, shuffled = _REFERENCE_COUNTS[-1], np.random.default_rng(0).permutation(len(candidates))
    picks = farthest_points(lambda i: pool.block(data[candidates[[i]]]).values[0], gaps, most, alternate=shuffled)
    order = candidates[picks]
    squares = np.square(metric.targets(data[order], order).matrix(data), dtype=np.float64)
    best, steepnesses = None, _STEEPNESSES
    for count in sorted({min(count, len(order)) for count in _REFERENCE_COUNTS}):
        trials = {each: _fit(squares[:, :count], order[:count], each, targets) for each in steepnesses}
        steepness = min(trials, key=lambda each: trials[each].error.worst)
        steepnesses = tuple(each for each in _STEEPNESSES if 0.5 <= each / steepness <= 2)
        if best is None or trials[steepness].error.worst < 0.93 * best.error.worst:
            best = trials[steepness]
        if best.error.worst < _AMPLE or count >= 4 * len(best.references):
            break
    assert best is not None
    return best


def _fit(squares: np.ndarray, references: np.ndarray, steepness: float, targets: Targets) -> KernelFormula:
    spacing = np.sort(squares[references], axis=1)[:, min(3, len(references) - 1)]
    widths = np.maximum(spacing / steepness, squares.max() / _LARGEST_EXPONENT)
    lambdas = 2.0 ** (np.floor(-2 * np.log2(widths)) / 2)
    shares = np.exp(-lambdas * squares)
    shares /= shares.sum(axis=1, keepdims=True)
    cv, formulas = targets.cv[targets.fitted], []
    for deviations in _ridge(shares[targets.fitted], cv - cv.mean(axis=0), [1e-7, 1e-5, 1e-3]):
        predicted = shares @ (values := deviations + cv.mean(axis=0))
        formulas.append(KernelFormula(references, lambdas, values, predicted, targets.error(predicted)))
    return min(formulas, key=lambda formula: formula.error.worst)


def _ridge(basis: np.ndarray, targets: np.ndarray, penalties: list[float]) -> list[np.ndarray]:
    """Least squares for each penalty, which is relative to the mean square of a basis function."""
    gram, moments = basis.T @ basis, basis.T @ targets
    identity = np.eye(len(gram)) * np.trace(gram) / len(gram)
    return [cho_solve(cho_factor(gram + penalty * identity), moments) for penalty in penalties]
