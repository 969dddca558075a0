"""The one optimiser of all stress maps: stochastic annealing to leave poor minima, then L-BFGS to settle."""

from collections import deque
from collections.abc import Callable

import numpy as np

from mdmanifold.distances.stress import Stress
from mdmanifold.embedding.classical import rough_scaling
from mdmanifold.parallel import ordered_map
from mdmanifold.progress import track

_ATTEMPTS = 2
_SCHEDULE = (0.45, 0.1, 10_000), (0.1, 0.02, 5000), (0.02, 0.002, 1000)  # first rate, last rate, steps
_MEMORY = 8  # of L-BFGS


def polish(problem: Stress, start: np.ndarray, curvature: np.ndarray) -> tuple[float, np.ndarray]:
    """The nearest minimum's value, and its (components, points) map. `curvature` is an estimate for each point."""
    tolerance = 2e-4 if len(problem.targets) > 1000 else 1e-6  # more digits cost a small map next to nothing
    return _lbfgs(problem.evaluate, start, 1 / (problem.weights * curvature), tolerance)


def anneal(problem: Stress, components: int, rng: np.random.Generator) -> np.ndarray:
    """A map near the best minimum of Sammon's stress.

    Clusters find their arrangement while the rate falls to a tenth of the extent, so most steps are spent there. A run
    still ends in a poor one now and then, so the better of two is taken. The last steps calm them for that comparison.
    """
    extent = float(np.quantile(problem.targets.values[:: 1 + len(problem.targets) // 16], 0.95))
    start = rough_scaling(problem.targets.values, problem.weights, components)
    rates = extent * np.concatenate([np.geomspace(*stage) for stage in _SCHEDULE])

    def attempt(seed: np.random.Generator) -> tuple[float, np.ndarray]:
        coordinates = _cool(problem, start, rates, seed)
        return problem.evaluate(coordinates)[0], coordinates

    least, cooled = min(ordered_map(attempt, rng.spawn(_ATTEMPTS)), key=lambda result: result[0])
    return start if problem.evaluate(start)[0] < least / 2 else cooled  # flat data are already mapped exactly


def _cool(problem: Stress, start: np.ndarray, rates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Pivots in proportion to their weights. Steps of the golden ratio cover them more evenly than chance does.
    edges = np.cumsum(problem.weights)
    pivots = np.searchsorted(edges, (rng.random() + np.arange(len(rates)) * (5**0.5 - 1) / 2) % 1 * edges[-1])
    return problem.descend(start + rng.normal(0, rates[-1] / 10, start.shape), pivots, rates)


def _lbfgs(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]], x: np.ndarray, diagonal: np.ndarray, tolerance: float
) -> tuple[float, np.ndarray]:
    """Limited-memory BFGS with a diagonal preconditioner, until five steps together gain less than `tolerance`.

    SciPy's takes no preconditioner, and its own work per step exceeds the kernel's.
    """
    value, gradient = evaluate(x)
    values, gain = deque([value], maxlen=6), 1.0
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    for _ in track(range(2000), "Refining the map"):
        step, shares = -gradient, []
        for moved, changed, curvature in reversed(history):
            shares.append(np.vdot(moved, step) / curvature)
            step -= shares[-1] * changed
        step *= gain * diagonal
        for moved, changed, curvature in history:
            step += (shares.pop() - np.vdot(changed, step) / curvature) * moved
        for _attempt in range(8):
            new_value, new_gradient = evaluate(x + step)
            if new_value < value:
                break
            step *= 0.25
        else:
            break
        changed = new_gradient - gradient
        if (curvature := float(np.vdot(step, changed))) > 0:
            history.append((step, changed, curvature))
            gain = curvature / float(np.vdot(changed, diagonal * changed))
        x, value, gradient = x + step, new_value, new_gradient
        values.append(value)
        if len(values) == values.maxlen and values[0] - value <= tolerance * value:
            break
    return value, x
