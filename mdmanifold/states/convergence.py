"""Whether the runs were long enough, by one yardstick: free energies that are known, and that stay put, to 0.5 kT.

Besides the states, it is applied to halves of the space, where a drift within a single state shows.
"""

from dataclasses import dataclass

import numpy as np

from mdmanifold.frames.runs.spans import ends_of, rows_of, run_numbers
from mdmanifold.states.populations import Populations, Sampling
from mdmanifold.weights.bootstrap import statistical_inefficiency

TOLERANCE = 0.5
"""In kT."""
MAJOR = 0.05
"""The population from which a state bears on the verdict."""
FEWEST_VISITS = 5
"""An error from fewer is itself too uncertain."""
FEWEST_SAMPLES = 4 / TOLERANCE**2
"""From n independent frames, the free energy between two equal halves is known to 2 / sqrt(n)."""
_FALSE_ALARMS = 0.01
_MOST_ROWS = 8192
_MOST_REPLICAS = 20
"""More runs than this are an ensemble of short ones, which are not expected to agree."""


@dataclass(frozen=True)
class Difference:
    """Parts of the runs that disagree about a population."""

    state: int | None
    """None for a region within the states."""
    shares: np.ndarray
    """Per part."""


@dataclass(frozen=True)
class Verdict:
    """Of one system."""

    ordered: bool
    present: np.ndarray
    """Per state: whether the system is ever in it."""
    major: np.ndarray
    """Those that bear on the verdict."""
    never_left: np.ndarray
    undersampled: np.ndarray
    samples: float
    """The independent frames that the slowest coordinate has had; infinite where that cannot be asked."""
    drift: Difference | None
    """Between the runs' first and second halves."""
    replicas_compared: bool
    disagreement: Difference | None
    lengthening: float
    """How many times as long the runs must be for their errors. NaN if a major state has not been both ways."""

    @property
    def steady(self) -> bool:
        return self.samples >= FEWEST_SAMPLES and not self.drift and not self.disagreement

    @property
    def converged(self) -> bool:
        return self.steady and not self.undersampled[self.major].any()

    @property
    def more(self) -> float:
        """The simulation still needed, as a multiple of what there is. What drifts needs at least as much again."""
        return 0.0 if self.converged else float(np.maximum(self.lengthening - 1, 0.1 if self.steady else 1))


def judge(sampling: Sampling, points: np.ndarray, system: str, ordered: bool) -> Verdict:
    """`ordered` says whether the frames are in time order. If not, they can neither drift nor make visits."""
    states, found = sampling.states, sampling.systems[system]
    ensemble, runs = states.ensemble, states.ensemble.systems[system]
    rows, run, late = _thinned(runs)
    major = found.shares >= MAJOR
    major[found.shares.argmax()] = True
    # Windows, temperatures and runs with weights of their own each sample another distribution.
    alike = not ensemble.links(system, np.zeros(len(ensemble), int), 1).any()
    never_left, visits = np.zeros_like(major), found.visits
    if ordered and alike:
        entries, exits = found.transitions.sum(axis=0), found.transitions.sum(axis=1)
        cored = np.arange(len(states)) != states.between
        never_left = cored & (visits > 0) & (exits == 0) & (found.shares > 0)
        # A state that fills up may be major at equilibrium. One that drains may only seem not to be.
        held = np.bincount(states.labels[rows], minlength=len(states)) / len(rows)
        held = held if system in ensemble.flows else found.shares
        major |= never_left | (held * np.maximum(entries / exits.clip(1), 1) >= MAJOR)
        visits = np.where(cored, np.minimum(visits, np.minimum(entries, exits) + 1), visits)  # starts tell nothing
    needs = (_errors(found) / TOLERANCE) ** 2
    alone = major & (major.sum() == 1)  # rare states cannot move its population much, however seldom they come
    if ordered and alike:
        needs = np.maximum(needs, ~alone * FEWEST_VISITS / visits.clip(1))
    if found.exchanging.sum() == 1:
        needs[~alone] = np.nan

    samples, drift, disagreement = float(sum(run.stop - run.start for run in runs)), None, None
    compared = alike and system not in ensemble.flows and 1 < len(runs) <= _MOST_REPLICAS
    watched = np.flatnonzero(major & found.exchanging)
    members, weights = states.labels[rows, None] == watched, ensemble.weights[rows]
    if ordered and alike:
        ranks = _ranks(points[rows])
        within = [_ranks(points[rows[inside]]) for inside in members.T if 0 < inside.sum() < len(rows)]
        samples = float(min(_independent_samples(series) for each in (ranks, *within) for series in each.T))
        if system not in ensemble.flows:
            regions = np.hstack([members, ranks > 0, np.abs(ranks) > 0.25])
            drift = _difference(regions, weights, late, watched)
    elif ordered:
        drift = _refitted_drift(sampling, system, watched)
    if compared:
        regions = np.hstack([members, ranks > 0]) if ordered else members
        disagreement = _difference(regions, weights, run, watched)
    lengthening = np.max(needs[major], initial=FEWEST_SAMPLES / samples)
    present = found.shares > 0
    undersampled = present & ~(needs <= 1)
    return Verdict(
        ordered, present, major, never_left, undersampled, samples, drift, compared, disagreement, float(lengthening)
    )


def _errors(found: Populations) -> np.ndarray:
    """Of each free energy against the most populated state's, in kT."""
    first = found.shares.argmax()
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = np.log(found.replicates / found.replicates[:, first, None]).std(axis=0)
    errors[~found.exchanging] = np.nan
    return errors


def _thinned(runs: list[slice]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evenly spaced rows, each one's run, and whether it is in that run's second half.

    The runs are shuffled, so that listing them by where they began does not look like a slow change.
    """
    runs = [runs[index] for index in np.random.default_rng(0).permutation(len(runs))]
    rows, run = rows_of(runs), run_numbers(runs)
    taken = np.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS)).astype(int)
    rows, run = rows[taken], run[taken]
    return rows, run, (2 * rows >= ends_of(runs).sum(axis=0)[run]).astype(int)


def _ranks(values: np.ndarray) -> np.ndarray:
    """From -1/2 to 1/2, along each coordinate. Ranks keep a rare, distant state from outweighing the rest."""
    ordered = np.sort(values, axis=0)
    ends = [each.searchsorted(x) + each.searchsorted(x, "right") for each, x in zip(ordered.T, values.T, strict=True)]
    return np.transpose(ends) / (2 * len(values)) - 0.5


def _independent_samples(series: np.ndarray) -> float:
    inefficiency = statistical_inefficiency(series - series.mean())
    return len(series) / inefficiency if inefficiency > 1 else np.inf


def _difference(regions: np.ndarray, weights: np.ndarray, part: np.ndarray, states: np.ndarray) -> Difference | None:
    """The first of the (rows, regions) whose share differs among the parts by more than both the tolerance and chance.

    Chance is an analysis of variance, from the fluctuations within the parts. The first regions are `states`.
    """
    from scipy.special import fdtrc

    part, weights = part[weights > 0], weights[held := weights > 0]
    part = np.unique(part, return_inverse=True)[1]
    order = np.argsort(part, kind="stable")
    part, weights, regions = part[order], weights[order], regions[held][order]
    totals = np.bincount(part, weights)
    sizes = totals**2 / np.bincount(part, weights**2)
    for index, inside in enumerate(regions.T if len(totals) > 1 else ()):
        shares = np.bincount(part, weights * inside) / totals
        mean, odds = sizes @ shares / sizes.sum(), (shares * sizes + 0.5) / ((1 - shares) * sizes + 0.5)
        if np.ptp(np.log(odds)) <= TOLERANCE:
            continue
        inefficiency = statistical_inefficiency(weights / weights.mean() * (inside - shares[part]))
        inefficiency *= 1 + 4 * inefficiency * len(shares) / sizes.sum()  # a part's own mean hides some of its memory
        ratio = sizes @ (shares - mean) ** 2 / (len(shares) - 1) / (mean * (1 - mean) * inefficiency)
        freedom = max(sizes.sum() / inefficiency / 3, 1)  # the inefficiency is a sum over about three times itself
        if fdtrc(len(shares) - 1, freedom, ratio) < _FALSE_ALARMS / regions.shape[1]:
            return Difference(int(states[index]) if index < len(states) else None, shares)
    return None


def _refitted_drift(sampling: Sampling, system: str, watched: np.ndarray) -> Difference | None:
    """For runs that only their weights join. Each half is weighed afresh, and its error taken from its own scatter."""
    from scipy.special import stdtr

    states, parts = sampling.states, 10
    shares = states.ensemble.partial_shares(system, states.labels, len(states), np.eye(parts))[:, watched]
    halves = shares.reshape(2, parts // 2, -1)
    means, error = halves.mean(axis=1), np.sqrt(halves.var(axis=1, ddof=1).sum(axis=0) / (parts // 2))
    odds = np.log((means + 1e-6) / (1 - means + 1e-6))
    chance = 2 * stdtr(parts - 2, -np.abs(means[1] - means[0]) / error.clip(1e-12))
    drifting = np.flatnonzero((np.ptp(odds, axis=0) > TOLERANCE) & (chance < _FALSE_ALARMS / max(len(watched), 1)))
    return Difference(int(watched[drifting[0]]), means[:, drifting[0]]) if len(drifting) else None
