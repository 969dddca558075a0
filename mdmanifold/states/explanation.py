"""How well single features account for a coordinate, or tell two basins apart.

Both scores are correlation ratios: the feature is cut into bins, and the score is the square root of the share of the
variance that knowing the bin removes. That assumes no straight line, and an angle may cross its cut.
"""

from dataclasses import dataclass

import numpy as np

from mdmanifold.angles import wrapped
from mdmanifold.parallel import spans
from mdmanifold.weights.ensemble import effective_sample_size

_FEWEST_PER_BASIN = 300
_MOST_BINS = 36
_MOST_TRAITS, _MOST_RIVALS = 3, 30
_WORTH_SAYING = 0.25
"""A further trait must remove this much of the confusion with some other state."""


@dataclass(frozen=True)
class Evidence:
    """The rows to look at, and what features are compared with."""

    rows: np.ndarray
    weights: np.ndarray
    """Per chosen row, summing to 1, and making up for the rows left out."""
    cv: np.ndarray
    labels: np.ndarray

    @classmethod
    def draw(cls, cv: np.ndarray, labels: np.ndarray, weights: np.ndarray, size: int) -> "Evidence":
        """About `size` rows spread through the run, with enough from even the rarest basin."""
        chosen, stands_for = [], []
        for basin in range(labels.max() + 1):
            members = np.flatnonzero((labels == basin) & (weights > 0))
            count = min(len(members), max(size * len(members) // len(labels), _FEWEST_PER_BASIN))
            chosen.append(members[np.arange(count) * len(members) // count])
            stands_for.append(weights[chosen[-1]] * weights[members].sum() / weights[chosen[-1]].sum())
        order = np.argsort(np.concatenate(chosen))
        rows = np.concatenate(chosen)[order]
        return cls(rows, np.concatenate(stands_for)[order], cv[rows].astype(float), labels[rows])

    def means(self, values: np.ndarray, pair: tuple[int, int]) -> tuple[float, float]:
        """Of a value for each chosen row, in two basins."""
        first, second = (float(np.average(values, weights=self.weights * (self.labels == basin))) for basin in pair)
        return first, second


@dataclass(frozen=True)
class Associations:
    coordinates: np.ndarray
    """(coordinates, features): 0 for unrelated, 1 where the feature fixes the coordinate; |r| for a straight line."""
    separations: dict[tuple[int, int], np.ndarray]
    """By pair of basins, per feature: 0 where its distributions in the two are equal, 1 where they do not overlap."""
    gaps: dict[tuple[int, int], np.ndarray]
    """Likewise: how far apart its means are, as a share of its range. It ranks features that separate equally well."""
    typical: np.ndarray
    """(basins, features) means; circular means for angles."""


def associate(
    evidence: Evidence, features: np.ndarray, periods: np.ndarray, least_range: float, pairs: list[tuple[int, int]]
) -> Associations:
    """Score the (rows, features) values. A feature that moves less than `least_range` is not magnified to fill it."""
    from scipy.sparse import csr_array

    weights = evidence.weights
    centred = evidence.cv - weights @ evidence.cv
    membership = (evidence.labels[:, None] == np.arange(evidence.labels.max() + 1)) * weights[:, None]
    membership /= membership.sum(axis=0)
    columns = np.column_stack([weights, centred * weights[:, None], membership])
    size, basin_sizes = effective_sample_size(weights), effective_sample_size(membership)
    n_bins, n_cv = int(np.clip(np.sqrt(size), 3, _MOST_BINS)), centred.shape[1]

    coordinates, typical = np.empty((n_cv, len(periods))), np.empty((len(basin_sizes), len(periods)))
    separations = {pair: np.empty(len(periods)) for pair in pairs}
    gaps = {pair: np.empty(len(periods)) for pair in pairs}
    for part in spans(len(periods), 256):
        values, period = features[:, part].astype(float), periods[part]
        typical[:, part] = _means(values, period, membership)
        bins = _bins(values, period, least_range, n_bins) + np.arange(len(period)) * n_bins
        starts = np.arange(len(bins) + 1) * len(period)
        in_bin = csr_array((np.ones(bins.size), bins.ravel(), starts), shape=(len(bins), len(period) * n_bins))
        sums = (columns.T @ in_bin).reshape(-1, len(period), n_bins)
        mass, moments, shares = sums[0], sums[1 : 1 + n_cv], sums[1 + n_cv :]

        variance = np.maximum(weights @ centred**2, 1e-300)[:, None]
        coordinates[:, part] = _beyond_chance(_ratio(moments**2, mass).sum(axis=-1) / variance, mass, size)
        for first, second in pairs:  # the two basins count equally, whatever their populations
            both = shares[first] + shares[second]
            explained = _ratio((shares[first] - shares[second]) ** 2, both).sum(axis=-1) / 2
            pair_size = 4 / (1 / basin_sizes[first] + 1 / basin_sizes[second])
            separations[first, second][part] = _beyond_chance(explained, both, pair_size)
            gaps[first, second][part] = np.abs((shares[first] - shares[second]) @ np.arange(n_bins)) / n_bins
    return Associations(coordinates, separations, gaps, typical)


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _beyond_chance(explained: np.ndarray, mass: np.ndarray, size: float) -> np.ndarray:
    """The square root of R^2, adjusted for what so many occupied bins would explain of pure noise."""
    freedom = np.maximum(size - np.count_nonzero(mass, axis=-1), 1)
    return np.sqrt(np.clip(1 - (1 - explained) * max(size - 1, 1) / freedom, 0, 1)).round(6)


def _means(values: np.ndarray, periods: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A row of means for each column of `weights`."""
    means, angular = weights.T @ values, periods > 0
    turns = 2 * np.pi / periods[angular]
    means[:, angular] = np.angle(weights.T @ np.exp(1j * values[:, angular] * turns)) / turns
    return means


def _bins(values: np.ndarray, periods: np.ndarray, least_range: float, count: int) -> np.ndarray:
    """Equal bins over each column's range. An angle's range is taken around its mean, wherever its cut lies."""
    angular = periods > 0
    centre = _means(values, periods, np.ones((len(values), 1)))[0, angular]
    values = values.copy()
    values[:, angular] = (values[:, angular] - centre + periods[angular] / 2) % periods[angular]
    values -= values.min(axis=0)
    return np.minimum(_ratio(values * count, np.maximum(values.max(axis=0), least_range)), count - 1).astype(np.int32)


def centres_and_widths(values: np.ndarray, periods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per column of (rows, features): the mean, circular for an angle, and the standard deviation around it."""
    centres = _means(values, periods, np.full((len(values), 1), 1 / len(values)))[0]
    return centres, np.sqrt(np.mean(wrapped(values - centres, periods) ** 2, axis=0))


def distinguishing(centres: np.ndarray, widths: np.ndarray, periods: np.ndarray, merit: np.ndarray) -> list[list[int]]:
    """For each state: a few of the (states, features) that together tell it from the others, the most telling first.

    A feature leaves two states confused to the extent of 1 / (1 + d^2 / 4), where d is the gap between their centres
    over their joint width. Each pick removes as much as it can of the confusion left, times its `merit`.
    """
    picks = []
    for state, (centre, width) in enumerate(zip(centres, widths, strict=True)):
        rivals = np.delete(np.arange(len(centres)), state)[:_MOST_RIVALS]
        gaps = wrapped(centres[rivals] - centre, periods) ** 2
        told = _ratio(gaps, gaps + 4 * (widths[rivals] ** 2 + width**2))
        confusion, chosen = np.ones(len(rivals)), list[int]()
        while len(chosen) < min(_MOST_TRAITS, len(merit)):
            gains = merit * (confusion @ told)
            gains[chosen] = -1
            best = int(gains.argmax())
            if chosen and (confusion * told[:, best]).max(initial=0) < _WORTH_SAYING:
                break
            chosen.append(best)
            confusion *= 1 - told[:, best]
        picks.append(chosen)
    return picks
