"""Stress between target distances D and distances L on a map: its gradient, annealing, and placing single frames.

Coordinates are (components, points), filled up to whole vectors, where the weights are zero. `axes` is the tuple
(0, 1, ...), whose length tells the compiler how many components there are. `form` is (kind, floor, sigma, a, b): the
floor keeps D and L away from zero, and the rest shape sketch-map's sigmoid for L.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from mdmanifold.kernels.jit import inlined, kernel
from mdmanifold.kernels.simd import LANES, exp, load, log, rough_inverse_root, splat, spread, store, total, zeros_for

SAMMON, LEFT_BREGMAN, RIGHT_BREGMAN, SKETCH = range(4)

Form = tuple[int, float, float, float, float]


@inlined
def _sigmoid(r: Any, sigma: float, a: float, b: float, gain: float) -> Any:
    """s(r) = 1 - (1 + gain (r / sigma)^a)^(-b / a), and r ds/dr."""
    r *= 1 / sigma
    power = gain * (r * r if a == 2 else exp(a * log(r)))
    rest = exp((-b / a) * log(1 + power))
    return 1 - rest, b * rest * power / (1 + power)


@kernel
def to_sigmoid(block: np.ndarray, sigma: float, a: float, b: float) -> None:
    gain = 2 ** (a / b) - 1
    for at in range(0, block.size, LANES):
        store(block, at, _sigmoid(max(load(block, at), 1e-9 * sigma), sigma, a, b, gain)[0])


@inlined
def _pair(target: Any, squared: Any, form: Form, gain: float) -> Any:
    """A pair's stress e, and (de/dL) / 2L."""
    kind, floor, sigma, a, b = form
    squared += floor * floor
    length = math.sqrt(squared)
    if kind == SKETCH:
        value, slope = _sigmoid(length, sigma, a, b, gain)
        return (value - target) * (value - target), (value - target) * slope / squared
    target = max(target, floor)
    excess = length - target
    if kind == SAMMON:
        pull = excess / (target * length)
        return pull * excess * length, pull
    ratio = log(length / target)
    if kind == LEFT_BREGMAN:
        return 2 * (length * ratio - excess), ratio / length
    return 2 * (excess - target * ratio), excess / squared


@inlined
def _squared_length(coordinates: np.ndarray, j: int, points: np.ndarray, i: int, axes: tuple[int, ...]) -> Any:
    squared = splat(0)
    for k in range(len(axes)):
        gap = load(coordinates, k * coordinates.shape[1] + j) - spread(points, k * points.shape[1] + i)
        squared += gap * gap
    return squared


@kernel
def add_gradient(
    targets: np.ndarray,
    weights: np.ndarray,
    coordinates: np.ndarray,
    axes: tuple[int, ...],
    form: Form,
    first: int,
    last: int,
    gradient: np.ndarray,
) -> float:
    """The weighted stress of rows first..last of the lower triangle. Half its gradient is added to `gradient`."""
    width, stress, gain = coordinates.shape[1], 0.0, 2 ** (form[3] / form[4]) - 1
    for i in range(first, last):
        row_stress, pulls, own = splat(0), zeros_for(axes), weights[i]
        for j in range(0, i + 1, LANES):
            # The vector that holds the diagonal meets each of its pairs twice.
            weight = load(weights, j) * (own if j + LANES <= i else own * np.float32(0.5))
            squared = _squared_length(coordinates, j, coordinates, i, axes)
            energy, pull = _pair(load(targets, i * width + j), squared, form, gain)
            row_stress += weight * energy
            for k in range(len(axes)):
                force = weight * pull * (load(coordinates, k * width + j) - spread(coordinates, k * width + i))
                store(gradient, k * width + j, load(gradient, k * width + j) + force)
                pulls = tuple_setitem(pulls, k, pulls[k] + force)
        stress += total(row_stress)
        for k in range(len(axes)):
            gradient[k, i] -= total(pulls[k])
    return stress


@kernel
def anneal(
    targets: np.ndarray, coordinates: np.ndarray, axes: tuple[int, ...], pivots: np.ndarray, rates: np.ndarray
) -> None:
    """Stochastic descent of Sammon's stress: every point mends min(rate / D, 1) of its error to each pivot in turn.

    Lengths are blurred by about the rate. Otherwise a point that lies on its pivot is flung off in a direction that
    rounding decides, and the same frames, merely rotated, end in another minimum.
    """
    width = coordinates.shape[1]
    for step in range(len(pivots)):
        i, rate = pivots[step], splat(rates[step])
        for j in range(0, width, LANES):
            target = load(targets, i * width + j)
            per_length = rough_inverse_root(_squared_length(coordinates, j, coordinates, i, axes) + 0.4 * rate * rate)
            root = rough_inverse_root(max(target, rate))
            share = rate * root * root * (1 - target * per_length)
            for k in range(len(axes)):
                x = load(coordinates, k * width + j)
                store(coordinates, k * width + j, x - share * (x - spread(coordinates, k * width + i)))


@kernel
def _point_stress(
    targets: np.ndarray,
    row: int,
    weights: np.ndarray,
    coordinates: np.ndarray,
    axes: tuple[int, ...],
    form: Form,
    point: np.ndarray,
    gradient: np.ndarray,
) -> float:
    width, gain = coordinates.shape[1], 2 ** (form[3] / form[4]) - 1
    stress, pulls = splat(0), zeros_for(axes)
    for j in range(0, width, LANES):
        squared = _squared_length(coordinates, j, point, 0, axes)
        energy, pull = _pair(load(targets, row * width + j), squared, form, gain)
        stress += load(weights, j) * energy
        for k in range(len(axes)):
            force = load(weights, j) * pull * (spread(point, k) - load(coordinates, k * width + j))
            pulls = tuple_setitem(pulls, k, pulls[k] + force)
    for k in range(len(axes)):
        gradient[k] = 2 * total(pulls[k])
    return np.float64(total(stress))


@inlined
def _update_inverse_hessian(inverse: np.ndarray, step: np.ndarray, change: np.ndarray, product: np.ndarray) -> None:
    curvature = projected = 0.0
    for k in range(len(step)):
        product[k] = 0
        for m in range(len(step)):
            product[k] += inverse[k, m] * change[m]
        curvature, projected = curvature + step[k] * change[k], projected + change[k] * product[k]
    for k in range(len(step)):
        for m in range(len(step)):
            if curvature > 0:
                mixed = step[k] * product[m] + product[k] * step[m]
                inverse[k, m] += ((1 + projected / curvature) * step[k] * step[m] - mixed) / curvature
            else:
                inverse[k, m] *= 2


@kernel
def place(
    targets: np.ndarray,
    weights: np.ndarray,
    coordinates: np.ndarray,
    axes: tuple[int, ...],
    form: Form,
    starts: np.ndarray,
    spacing: np.ndarray,
    out: np.ndarray,
    stresses: np.ndarray,
) -> None:
    """Put each row where its own stress is least, by BFGS from the best of its `starts`, which are landmarks.

    `spacing` is the row's distance to the first of them: the length of a first step. At zero, it takes that point.
    """
    n = len(axes)
    trial, inverse = np.empty((n, 1), np.float32), np.empty((n, n))
    gradient, new, step, product = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for row in range(len(targets)):
        best, settled = np.inf, spacing[row] <= form[1]
        for start in range(1 if settled else starts.shape[1]):
            for k in range(n):
                trial[k, 0] = coordinates[k, starts[row, start]]
            stress = _point_stress(targets, row, weights, coordinates, axes, form, trial, new)
            if stress < best:
                best, steepness = stress, 1e-60
                for k in range(n):
                    out[row, k], gradient[k], steepness = trial[k, 0], new[k], steepness + new[k] * new[k]
        for k in range(n):
            for m in range(n):
                inverse[k, m] = (k == m) * 0.3 * spacing[row] / math.sqrt(steepness)
        shrink = 1.0
        for _ in range(0 if settled else 60):
            length = 0.0
            for k in range(n):
                step[k] = 0
                for m in range(n):
                    step[k] -= shrink * inverse[k, m] * gradient[m]
                trial[k, 0], length = out[row, k] + step[k], length + step[k] * step[k]
            if length < (2e-3 * spacing[row]) ** 2:
                break
            stress = _point_stress(targets, row, weights, coordinates, axes, form, trial, new)
            if stress < best:
                best, shrink = stress, 1.0
                for k in range(n):
                    out[row, k], gradient[k], new[k] = trial[k, 0], new[k], new[k] - gradient[k]
                _update_inverse_hessian(inverse, step, new, product)
            else:
                shrink *= 0.3
        stresses[row] = best
