"""The multistate Bennett acceptance ratio: one set of weights from runs in several ensembles.

Ensemble k has the reduced energy u_k, and made a frame x with the probability P_k = exp(g_k - u_k(x)) / D(x), where D
is the sum of the numerators. The offsets g maximise the likelihood that each frame came from its own run's ensemble,
and a frame's weight without any u is then 1 / D. Each pass computes the P anew, so memory follows the frames alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from mdmanifold import kernels
from mdmanifold.angles import wrapped
from mdmanifold.parallel import ordered_map, single_threaded_blas, spans
from mdmanifold.record import Tree
from mdmanifold.weights.bootstrap import statistical_inefficiency
from mdmanifold.words import cited

CITATION = cited(
    "M. R. Shirts and J. D. Chodera, Statistically optimal analysis of samples from multiple equilibrium states, "
    "J. Chem. Phys. 129, 124105 (2008)."
)
_MOST_STEPS = 600
_FRAMES_FOR_A_START = 1000  # of each ensemble
_FRAMES_FOR_ERRORS = 100_000
_SETTLED = 1e-4
"""The squared length of the last Newton step, in standard errors of the offsets."""


@dataclass(frozen=True)
class Potentials:
    """u_k(x) = sum over dimensions of a_k (x - c_k)^2 + b_k (x - c_k), in kT, with x - c the short way round."""

    terms: np.ndarray
    """(3, dimensions, ensembles): c, a and b."""
    periods: np.ndarray
    """Per dimension; 0 where it has none."""

    def __len__(self) -> int:
        return self.terms.shape[2]

    def energies(self, values: np.ndarray, ensembles: np.ndarray) -> np.ndarray:
        """Of (..., dimensions) values in the ensembles that they broadcast with."""
        centres, quadratic, linear = self.terms.swapaxes(1, 2)[:, ensembles]
        apart = wrapped(values - centres, self.periods)
        return (apart * (quadratic * apart + linear)).sum(axis=-1)

    def scaled(self, factors: np.ndarray) -> "Potentials":
        """With each dimension's energy times its factor."""
        return replace(self, terms=np.concatenate([self.terms[:1], self.terms[1:] * factors[:, None]]))


@dataclass(frozen=True)
class Samples:
    """One system's frames."""

    values: np.ndarray
    """(frames, dimensions): what the energies depend on."""
    owners: np.ndarray
    """Per frame: the ensemble of its run."""
    counts: np.ndarray
    """Per frame: how many it stands for within its ensemble. 0 leaves it out."""
    steps: np.ndarray
    """Per frame: as `steps_of` gives them."""

    def __getitem__(self, rows: slice | np.ndarray) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def thinned(self, each: int) -> "Samples":
        """About so many frames of each ensemble, or all where there are not many more."""
        taken = _every(np.bincount(self.owners) // each, self.owners)
        return self[taken[self.counts[taken] > 0]]


@dataclass(frozen=True)
class Mbar:
    """The solution, with what its errors need."""

    values: np.ndarray
    potentials: Potentials
    offsets: np.ndarray
    shared: np.ndarray
    """(ensembles, ensembles): the sum of P_i P_j over frames, which counts the frames that either could have made."""
    shifts: np.ndarray
    """(steps, ensembles): the derivative of the offsets by how much each step of the runs counts."""

    @property
    def overlap(self) -> np.ndarray:
        """[i, j]: the probability that a frame of ensemble i is taken for one of j. Rows sum to 1."""
        return self.shared / self.shared.sum(axis=1, keepdims=True)

    def makers(self, weights: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
        """(count, ensembles): the sum of weight times P under each label, which is minus its derivative by g.

        Only errors depend on it, so the frames of a large label are thinned.
        """
        sums, potentials = np.zeros((count, len(self.offsets))), self.potentials
        sizes = np.bincount(labels, minlength=count)
        taken = _every(sizes // max(_FRAMES_FOR_A_START // 2, _FRAMES_FOR_ERRORS // len(sizes.nonzero()[0])), labels)
        for some in spans(len(taken), 1 << 16):
            frames = self.values[taken[some]], weights[taken[some]], labels[taken[some]].astype(np.intp)
            kernels.mbar.add_probabilities(*frames, potentials.terms, potentials.periods, self.offsets, sums)
        sums *= (np.bincount(labels, weights, count) / np.maximum(sums.sum(axis=1), 1e-300))[:, None]
        return sums

    def weight_errors(self, frames: np.ndarray, parts: int) -> np.ndarray:
        """(frames, parts): what each of equal parts of the runs does to ln weight, through the offsets."""
        shifts = np.array([each.sum(axis=0) for each in np.array_split(self.shifts, parts)])
        errors = np.empty((len(frames), parts))
        for some in spans(len(frames), 4096):
            few, count = replace(self, values=self.values[frames[some]]), some.stop - some.start
            errors[some] = few.makers(np.ones(count), np.arange(count), count) @ -shifts.T
        return errors

    def to_tree(self) -> Tree:
        return vars(self) | {"potentials": dict(vars(self.potentials))}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Mbar":
        parts: Tree = tree | {"potentials": Potentials(**tree["potentials"])}
        return cls(**parts)


def steps_of(runs: Sequence[slice]) -> np.ndarray:
    """Per row of these runs: in which of some hundred equal parts of its run it lies."""
    lengths = [run.stop - run.start for run in runs]
    count = min(_MOST_STEPS, int(np.median(lengths)))
    return np.concatenate([np.arange(length) * count // length for length in lengths])


def solve(samples: Samples, potentials: Potentials) -> tuple[Mbar, np.ndarray]:
    """The solution, and per frame the logarithm of its weight where u = 0."""
    few = samples.thinned(_FRAMES_FOR_A_START)
    start = _maximise(few, potentials, _rough_offsets(few, potentials)).parameters
    start += np.log(np.bincount(samples.owners, samples.counts) / np.bincount(few.owners, few.counts))
    found = _maximise(samples, potentials, start)
    shared = np.diag(np.bincount(samples.owners, samples.counts) - found.scores.sum(axis=0)) - found.information
    shifts = (found.scores - found.scores.mean(axis=0)) @ _inverse(found.information, len(potentials))
    with np.errstate(divide="ignore"):
        log_weight = np.log(samples.counts) - found.log_totals
    return Mbar(samples.values, potentials, found.parameters, shared, shifts), log_weight


def carried_over(solution: Mbar, solved: Samples, others: Samples) -> tuple[Mbar, np.ndarray]:
    """As `solve` would give for other frames of the same runs, but with the free energies that are known already."""
    size = len(solution.offsets)
    before, now = (np.bincount(each.owners, each.counts, size) for each in (solved, others))
    offsets = solution.offsets + np.log(now / before + 1e-300)
    with np.errstate(divide="ignore"):
        log_weight = np.log(others.counts) - _evaluate(others, solution.potentials, offsets).log_totals
    return replace(solution, values=others.values, offsets=offsets), log_weight


def apparent_factors(samples: Samples, potentials: Potentials, guess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per dimension: the factor on the energies that fits the frames best, and its relative standard error.

    Where two ensembles overlap, the logarithm of their ratio of frames must follow u_i - u_j with a slope of 1,
    whatever the system. The error is the greatest of those from counting, from time, and from ensemble to ensemble,
    since runs that are stuck in different places also change the slope.
    """
    size, few, guessed = len(potentials), samples.thinned(2 * _FRAMES_FOR_A_START), potentials.scaled(guess)
    found = _maximise(few, guessed, np.append(_rough_offsets(few, guessed), np.ones(len(guess))))
    inverse = _inverse(found.information, size)[:, size:]
    in_time = found.scores @ inverse
    by_ensemble = _evaluate(replace(few, steps=few.owners), guessed, found.parameters).scores @ inverse
    variances = [
        np.diag(inverse[size:]),
        np.array([series @ series * statistical_inefficiency(series) for series in in_time.T]),
        (by_ensemble**2).sum(axis=0) * size / (size - 1),
    ]
    return guess * found.parameters[size:], np.sqrt(np.max(variances, axis=0))


def medians(samples: Samples, potentials: Potentials) -> np.ndarray:
    """(ensembles, dimensions): where each one's frames lie."""
    apart = wrapped(samples.values - potentials.terms[0].T[samples.owners], potentials.periods)
    rows = np.split(np.argsort(samples.owners, kind="stable"), np.cumsum(np.bincount(samples.owners))[:-1])
    middles = [np.quantile(apart[each], 0.5, 0, weights=samples.counts[each], method="inverted_cdf") for each in rows]
    return potentials.terms[0].T + middles


def spanning_tree(costs: np.ndarray) -> list[tuple[int, int]]:
    """The edges of the cheapest one, each from a node that earlier edges have reached."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    order, parents = breadth_first_order(minimum_spanning_tree(costs - costs.min() + 1), 0, directed=False)
    return [(int(parents[node]), int(node)) for node in order[1:]]


def _every(strides: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The rows at multiples of their group's stride."""
    return np.flatnonzero(np.arange(len(groups), dtype=np.uint32) % strides.clip(1).astype(np.uint32)[groups] == 0)


class _Point(NamedTuple):
    parameters: np.ndarray
    """The offsets, perhaps followed by a factor for each dimension."""
    likelihood: float
    scores: np.ndarray
    """(steps, parameters): the gradient."""
    information: np.ndarray
    log_totals: np.ndarray
    """Per frame: ln D."""


def _evaluate(samples: Samples, potentials: Potentials, parameters: np.ndarray) -> _Point:
    size, offsets, factors = len(parameters), parameters[: len(potentials)], parameters[len(potentials) :]
    potentials = potentials.scaled(factors) if len(factors) else potentials
    log_totals, steps = np.empty(len(samples.values)), samples.steps.max() + 1

    def sums(rows: slice) -> tuple[float, np.ndarray, np.ndarray]:
        frames, out = vars(samples[rows]).values(), (np.zeros((steps, size)), np.zeros((size, size)))
        model = potentials.terms, potentials.periods, offsets
        return kernels.mbar.add_derivatives(*frames, *model, log_totals[rows], *out), *out

    likelihood, scores, upper = 0.0, np.zeros((steps, size)), np.zeros((size, size))
    for part in ordered_map(sums, spans(len(log_totals), 1 << 16)):
        likelihood, scores, upper = likelihood + part[0], scores + part[1], upper + part[2]
    return _Point(parameters, likelihood, scores, upper + np.triu(upper, 1).T, log_totals)


def _maximise(samples: Samples, potentials: Potentials, start: np.ndarray) -> _Point:
    """By Newton's method, with halved steps where need be. The likelihood is concave. Factors change relatively."""
    point, size = _evaluate(samples, potentials, start), len(potentials)
    for _ in range(100):
        gradient = point.scores.sum(axis=0)
        # Where ensembles do not meet there is no curvature, and the step would have no bound.
        step = _inverse(point.information, size, ridge=1e-3 * np.abs(gradient[:size]).max()) @ gradient
        if step @ gradient < _SETTLED:
            break
        for length in 0.5 ** np.arange(20):
            change = length * step
            change[size:] *= point.parameters[size:]
            trial = _evaluate(samples, potentials, point.parameters + change)
            if trial.likelihood > point.likelihood:
                break
        else:
            break
        point = trial
    return point


def _inverse(information: np.ndarray, size: int, ridge: float = 0.0) -> np.ndarray:
    """A constant added to the `size` offsets changes nothing, so their sum is held."""
    matrix = information + (ridge + 1e-9) * np.eye(len(information))
    matrix[:size, :size] += 1
    with single_threaded_blas():
        return np.linalg.inv(matrix)


def _rough_offsets(samples: Samples, potentials: Potentials) -> np.ndarray:
    """From the energy gaps between neighbours, by the trapezoid rule along a tree."""
    energies = potentials.energies(medians(samples, potentials)[:, None], np.arange(len(potentials)))
    gaps = energies - np.diag(energies)[:, None]
    free = np.zeros(len(potentials))
    for known, new in spanning_tree(np.abs(gaps + gaps.T)):
        free[new] = free[known] + (gaps[known, new] - gaps[new, known]) / 2
    return free + np.log(np.bincount(samples.owners, samples.counts))
