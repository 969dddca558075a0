"""The one test of what is a state: is there a valley in the density between two groups of frames?

The frames are projected on Fisher's axis between the groups, in a space that is linear in the features. A marginal of
a single well is then single-peaked, whereas a non-linear map makes ripples of its own. Windows on that axis are
compared by a likelihood ratio of their counts, in independent frames.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mdmanifold.weights.bootstrap import statistical_inefficiency

SIGNIFICANT = 4.0
"""Standard errors. Many windows of many pairs are tried, on an axis that was fitted to the same frames."""

_FAIR = 2000  # frames that stand for a side
_PEAKED = 1.1  # a skewed well's peak, over the density of its middle quarter
_REACHES = np.inf, 0.8, 0.4  # separations
_STRAIGHT = 0.9  # a cosine, above which foreshortening is less than any valley
_BINS = 32
"""From half a separation before one group's mean to half a separation beyond the other's."""
_START, _STOP = np.array([(at, at + n) for n in (1, 2, 4, 8, 14) for at in range(0, _BINS - n + 1, 1 + n // 4)]).T
_WINDOWS = 1.0 * ((_START[:, None] < np.arange(_BINS + 2)) & (np.arange(_BINS + 2) <= _STOP[:, None]))
_LOWER, _UPPER = _START / (_BINS / 2) - 0.5, _STOP / (_BINS / 2) - 0.5
_WIDTH = _UPPER - _LOWER
_BETWEEN = np.flatnonzero((_START >= _BINS // 4 - 2) & (_STOP <= 3 * _BINS // 4 + 2))
_ON_SIDE = _START[_BETWEEN, None] >= _STOP, _STOP[_BETWEEN, None] <= _START


@dataclass(frozen=True)
class Group:
    """Some frames in order of time, with their weighted moments."""

    rows: np.ndarray
    weight: float
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray, rows: np.ndarray) -> "Group":
        shares = weights[rows] / (total := weights[rows].sum())
        centred = points[rows] - (mean := shares @ points[rows])
        return cls(rows, total, mean, (centred.T * shares) @ centred)

    @classmethod
    def union(cls, groups: Iterable["Group"]) -> "Group":
        rows, weights, means, covariances = zip(*(vars(group).values() for group in groups), strict=True)
        shares = np.array(weights) / sum(weights)
        gaps = np.array(means) - (mean := shares @ means)
        covariance = np.tensordot(shares, covariances, 1) + (gaps.T * shares) @ gaps
        return cls(np.sort(np.concatenate(rows), kind="stable"), sum(weights), mean, covariance)


class ValleyTest:
    """Per point: `runs` numbers its run; `strata` and `errors` are as `Ensemble.strata` and `weight_errors` give."""

    def __init__(
        self,
        points: np.ndarray,
        weights: np.ndarray,
        cell: np.ndarray,
        min_depth: float,
        runs: np.ndarray,
        strata: np.ndarray,
        errors: np.ndarray,
    ) -> None:
        self._runs, self._strata, self._errors = runs, strata, errors
        self.points, self.weights, self._least_ratio = points.astype(float), weights, np.exp(min_depth)
        self.cells = {index: self.group(np.flatnonzero(cell == index)) for index in np.unique(cell).tolist()}
        variances = self.points.var(axis=0)
        # The covariance of a typical cell steadies the axis between groups of very few frames.
        self._noise = np.mean([group.covariance for group in self.cells.values()], axis=0)
        self._noise += 1e-9 * np.diag(np.where(variances > 0, variances, 1))

    def group(self, rows: np.ndarray) -> Group:
        return Group.of(self.points, self.weights, rows)

    def within(self, first: Group, second: Group) -> np.ndarray:
        """The covariance within the groups, each counting equally."""
        doubt = len(first.mean) / min(len(first.rows), len(second.rows))
        return (first.covariance + second.covariance) / 2 + self._noise * (doubt + 1e-6)

    def axis(self, first: Group, second: Group) -> tuple[np.ndarray, float]:
        """Fisher's axis, scaled to put the means 1 apart, and their distance in standard deviations."""
        gap = second.mean - first.mean
        direction = np.linalg.solve(self.within(first, second), gap)
        square = max(float(direction @ gap), 1e-300)
        return direction / square, square**0.5

    def evidence(self, first: Group, second: Group, bends: bool = True) -> float:
        """Standard errors by which the less certain side rises above the valley; 0 where there is none.

        Without `bends`, a bent well can pass for two.
        """
        rows = np.concatenate([first.rows, second.rows])
        axis, separation = self.axis(first, second)
        points, weights = self.points[rows] - first.mean, self.weights[rows]
        along = points @ axis
        bins = np.clip(np.floor((along + 0.5) * (_BINS / 2)) + 1, 0, _BINS + 1).astype(np.intp)
        mass, squares = (_WINDOWS @ np.bincount(bins, each, _BINS + 2) for each in (weights, weights**2))
        at_most, floor = self._best_valley(
            mass, squares, np.ones((2, len(mass))), (np.inf, np.inf), np.empty((len(mass), 0))
        )
        if at_most < SIGNIFICANT:  # even if every frame were independent; the rest only ranks such pairs
            return at_most / 2
        middle = (_LOWER[floor] + _UPPER[floor]) / 2
        pass_, step = points[_WINDOWS[floor, bins] > 0], (second.mean - first.mean) / separation
        order = np.argsort(rows, kind="stable")
        sides = order[along[order] < middle], order[along[order] >= middle]
        inefficiencies = [
            _inefficiencies(abs(along[side] - middle), self._strata[rows[side]], reach)
            for side, reach in zip(sides, (middle - _LOWER, _UPPER - middle), strict=True)
        ]
        ceilings = [
            separation * _narrowest_section(points[side], weights[side], pass_, step) if bends else np.inf
            for side in sides
        ]
        errors = np.reshape([np.bincount(bins, weights * e, _BINS + 2) for e in self._errors[rows].T], (-1, _BINS + 2))
        errors = _WINDOWS @ errors.T / np.maximum(mass, 1e-300)[:, None]
        follows = (np.diff(rows[order]) == 1) & (np.diff(self._runs[rows[order]]) == 0)
        leap = min(at_most, _leap(along[order] - middle, follows))
        return max(self._best_valley(mass, squares, inefficiencies, ceilings, errors)[0], leap)

    def _best_valley(
        self,
        mass: np.ndarray,
        squares: np.ndarray,
        inefficiencies: Iterable[np.ndarray],
        ceilings: Sequence[float],
        errors: np.ndarray,
    ) -> tuple[float, int]:
        """The greatest evidence for any window, and that window. No side's density counts above its ceiling.

        `errors` are the (windows, some) parts of the error that the weights themselves give to ln mass.
        """
        peaks = np.flatnonzero(squares)
        if not len(peaks):
            return 0.0, 0
        unit = squares / np.maximum(mass, 1e-300)  # the weight of a frame there
        low, low_width = mass[_BETWEEN, None], _WIDTH[_BETWEEN, None]
        # A few frames of next to no weight, as from a hot replica, do not show that heavy ones would not come.
        low_unit, low_count = unit[_BETWEEN, None], low**2 / np.maximum(squares[_BETWEEN, None], 1e-300)
        low_unit = np.maximum(low_unit, unit[peaks] * np.exp(-low_count / 2))
        variance = ((errors[_BETWEEN, None] - errors[peaks]) ** 2).sum(axis=2)
        evidence = np.full(len(low), np.inf)
        for on_side, inefficiency, ceiling in zip(_ON_SIDE, inefficiencies, ceilings, strict=True):
            width = np.maximum(_WIDTH[peaks], mass[peaks] / ceiling)
            rises = on_side[:, peaks] & (mass[peaks] / width > self._least_ratio * low / low_width)
            if not rises.any():
                return 0.0, 0
            deviance = _deviance(mass[peaks] / unit[peaks], width / unit[peaks], low / low_unit, low_width / low_unit)
            depth = np.log(mass[peaks] / width) - np.log(low / low_width + 1e-300)
            deviance = np.where(rises, deviance, 0) / inefficiency[peaks]
            deviance /= 1 + deviance * variance / np.where(rises, depth, 1) ** 2  # the two variances add
            evidence = np.minimum(evidence, deviance.max(axis=1))
        return float(max(evidence.max(), 0) ** 0.5), _BETWEEN[evidence.argmax()]


def _deviance(count: np.ndarray, exposure: np.ndarray, other: np.ndarray, other_exposure: np.ndarray) -> np.ndarray:
    """Twice the log-likelihood ratio of two Poisson counts having different rates."""
    rate = (count + other) / (exposure + other_exposure)
    return 2 * (count * np.log(count / (rate * exposure)) + other * np.log(other / (rate * other_exposure) + 1e-300))


def _inefficiencies(distances: np.ndarray, strata: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Per window of a side: how many frames are worth one, given how far it reaches from the valley.

    Only the motion between the two counts. So one long stay counts for as often as it goes to and fro, and slow
    changes farther out do not hide a valley.
    """
    found = np.empty(len(reach))
    for limit in _REACHES:
        series, own = distances[distances <= limit], strata[distances <= limit]
        means = np.bincount(own, series) / np.maximum(np.bincount(own), 1)
        found[reach <= limit] = statistical_inefficiency(series - means[own]) if len(series) else 1
    return found


def _leap(places: np.ndarray, follows: np.ndarray) -> float:
    """The width of the empty gap at 0, in usual steps, if a run crossed it. `follows` marks the steps that were taken.

    Slow motion makes valleys by chance, but leaves frames all along its way. So a gap that was leapt is real, however
    correlated the frames of a brief stay beyond it are.
    """
    beyond, steps = places > 0, np.diff(places)
    crossing = np.diff(beyond)
    within = [steps[follows & ~crossing & (beyond[1:] == side)] for side in (False, True)]
    if not (follows & crossing).any() or not all(map(len, within)):
        return 0.0
    usual = max(np.mean(each**2) for each in within) ** 0.5
    return (places[beyond].min() - places[~beyond].max()) / (usual + 1e-300)


def _narrowest_section(points: np.ndarray, weights: np.ndarray, pass_: np.ndarray, step: np.ndarray) -> float:
    """The weight per `step`, one standard deviation from side to side, where a side is cut across its length.

    A bent well, such as a ring, is foreshortened on the axis, which piles its frames up. But it is no better connected
    there than across the supposed valley. Length that it shares with the pass does not count.
    """
    if min(len(points), len(pass_)) <= points.shape[1] or points.shape[1] == 1:  # a bent well has frames all along it
        return np.inf
    cumulative = np.cumsum(weights)
    fair = points[np.searchsorted(cumulative, (np.arange(_FAIR) + 0.5) / _FAIR * cumulative[-1])]
    covariances, chord = [np.cov(fair.T), np.cov(pass_.T)], fair.mean(axis=0) - pass_.mean(axis=0)
    lengthwise = np.vstack([np.linalg.eigh(covariances)[1][..., -1], chord / np.linalg.norm(chord)])
    own, shared = np.einsum("di,kij,dj->kd", lengthwise, covariances, lengthwise)
    along = lengthwise @ fair.T / np.sqrt(np.minimum(own, np.maximum(shared, step @ step)) + 1e-300)[:, None]
    reach = np.quantile(abs(along - np.median(along, axis=1, keepdims=True)), 0.25, axis=1)
    bent = abs(lengthwise @ step) < _STRAIGHT * np.linalg.norm(step)
    return _PEAKED * cumulative[-1] / 8 / reach[bent].max(initial=1e-12)
