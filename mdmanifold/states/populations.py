"""The states' populations and free energies, with errors from a bootstrap."""

from dataclasses import dataclass, replace

import numpy as np

from mdmanifold.frames.runs.spans import rows_of
from mdmanifold.states.kinetics.equilibrium import shares_so_far
from mdmanifold.states.states import States
from mdmanifold.states.transitions import count_transitions, exchanging_with
from mdmanifold.weights.bootstrap import Blocks

_REPLICATES, _MOST_REFITS = 2000, 8
_BOUNDARY_ERROR = 0.05
"""The standard error of a boundary, in membership. It is what other landmarks move it by."""
_BOUNDARY_DRAWS = 100
_FORGETFUL = 5
"""Runs that each leave a state this often have forgotten whether they began in it."""


@dataclass(frozen=True)
class Populations:
    """What one system, or all together, says about each state. An error is NaN where it cannot be determined."""

    shares: np.ndarray
    transitions: np.ndarray
    """[from, to]: arrivals in one state's core when the last core visited was another's."""
    visits: np.ndarray
    """Those arrivals, and the runs that begin there."""
    exchanging: np.ndarray
    """Whether a state was both reached from the most populated one and left for it, directly or through others."""
    replicates: np.ndarray
    """(replicates, states) resampled populations."""

    @property
    def errors(self) -> np.ndarray:
        settled = self.exchanging & (self.exchanging.sum() > 1 or len(self.shares) == 1)
        return np.where(settled, self.replicates.std(axis=0), np.nan)

    @property
    def intervals(self) -> np.ndarray:
        """(states, 2): where 95% of the resampled populations lie."""
        return np.where(np.isnan(self.errors), np.nan, np.quantile(self.replicates, [0.025, 0.975], axis=0)).T

    @property
    def delta_f(self) -> np.ndarray:
        """-ln(p / p_first), in kT."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(self.shares[0] / self.shares)

    @property
    def delta_f_errors(self) -> np.ndarray:
        return self.delta_f_replicates.std(axis=0)

    @property
    def delta_f_replicates(self) -> np.ndarray:
        """NaN for a state that does not exchange with the first."""
        known = self.exchanging & self.exchanging[0]
        known[0] = self.shares[0] > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(known, np.log(self.replicates[:, :1] / self.replicates), np.nan)


class Sampling:
    """What the runs say about the states: system by system, and with every system counting equally."""

    def __init__(self, states: States, resample: str) -> None:
        self.states, self.blocks, self.systems = states, list[Blocks](), dict[str, Populations]()
        ensemble, labels, size = states.ensemble, states.labels, len(states)
        all_links = np.zeros((size, size), bool)
        for seed, (name, runs) in enumerate(ensemble.systems.items()):
            rows = rows_of(runs)
            shares = np.bincount(labels[rows], ensemble.weights[rows], size)
            shares = shares / shares.sum()
            transitions, links, visits = count_transitions(states, [] if ensemble.exchanges(name) else runs)
            if states.between is not None and not ensemble.exchanges(name):
                _link_between(states, runs, shares, links, visits)
            links |= ensemble.links(name, labels, size)
            exchanging = exchanging_with(int(shares.argmax()), links)
            blocks = ensemble.replicas(name, size) if resample == "runs" else ensemble.blocks(name, labels, exchanging)
            self.blocks.append(blocks)
            drawn = ensemble.resample(name, blocks, labels, size, _REPLICATES, seed)
            ratios = np.divide(drawn, shares, out=np.ones_like(drawn), where=shares > 0)
            replicates = shares * ratios ** blocks.widening() * _boundary_ratios(states, rows)
            replicates /= replicates.sum(axis=1, keepdims=True)
            if len(runs) > 1 and not ensemble.is_reweighted:
                short = transitions.sum(axis=1) < _FORGETFUL * len(runs)
                doubt = short * _doubt_of_starts(replicates, labels[rows], transitions, name in ensemble.flows)
                replicates *= np.exp(doubt * np.random.default_rng([seed, 1]).normal(size=replicates.shape))
                replicates /= replicates.sum(axis=1, keepdims=True)
            self.systems[name] = Populations(shares, transitions, visits, exchanging, replicates)
            all_links |= links
        self.pooled = Populations(
            np.bincount(states.labels, states.ensemble.weights),
            np.sum([each.transitions for each in self.systems.values()], axis=0),
            np.sum([each.visits for each in self.systems.values()], axis=0),
            exchanging_with(0, all_links),
            np.mean([each.replicates for each in self.systems.values()], axis=0),
        )


def convergence(states: States, steps: int = 50) -> tuple[np.ndarray, np.ndarray]:
    """Shares of each run, and the (steps, states) free energies in kT that the runs give up to there."""
    ensemble = states.ensemble
    steps = min(steps, _MOST_REFITS) if ensemble.flows else steps
    totals = sum(
        shares_so_far(states, name, steps)
        if name in ensemble.flows
        else ensemble.partial_shares(name, states.labels, len(states), np.tri(steps))
        for name in ensemble.systems
    ) + np.zeros((steps, len(states)))
    totals[totals == 0] = np.nan
    return np.arange(1, steps + 1) / steps, np.log(totals[:, :1] / totals)


def _link_between(states: States, runs: list[slice], shares: np.ndarray, links: np.ndarray, visits: np.ndarray) -> None:
    """Add the state without a core. It is tied to one other alone, lest wandering into it count as a passage."""
    _, steps, stays = count_transitions(replace(states, in_core=np.ones_like(states.in_core)), runs)
    between, largest = states.between, np.where(np.arange(len(states)) == states.between, -1, shares).argmax()
    links[between, largest] = links[largest, between] = exchanging_with(int(largest), steps)[between]
    visits[between] = stays[between]


def _doubt_of_starts(replicates: np.ndarray, labels: np.ndarray, transitions: np.ndarray, modelled: bool) -> np.ndarray:
    """Per state: the error that ln population still lacks, since runs need not begin in a fair sample of the states.

    A state's odds are its rate of entry over that of exit, so their logarithm has a variance of about
    1 / entries + 1 / exits. Unless the frames are `modelled`, counting them is also off by ln(entries / exits).
    """
    inside = np.bincount(labels, minlength=len(transitions))
    entries, exits = transitions.sum(axis=0), transitions.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        lacking = 1 / entries + 1 / exits - 1 / inside - 1 / (len(labels) - inside)
        lacking = (lacking - np.log(replicates / (1 - replicates)).var(axis=0)).clip(0)
        lacking += 0 if modelled else np.log(entries / exits) ** 2
    return np.sqrt(np.nan_to_num(lacking, posinf=0) * (1 - inside / len(labels)))  # the others' make up the rest


def _boundary_ratios(states: States, rows: np.ndarray) -> np.ndarray:
    """(replicates, states) factors on the populations from boundaries drawn elsewhere, alike for every system."""
    count, weights = len(states), states.ensemble.weights[rows]
    mass = np.bincount(states.microstates[rows], weights, len(states.memberships))
    usual = np.bincount(states.labels[rows], weights, count)
    doubtful = (mass > 0) & (states.memberships.max(axis=1) < 0.75)
    memberships, mass = states.memberships[doubtful], mass[doubtful]
    sure = usual - np.bincount(memberships.argmax(axis=1), mass, count)
    tilts = np.random.default_rng(0).normal(0, 2**0.5 * _BOUNDARY_ERROR, (_BOUNDARY_DRAWS, count))
    drawn = sure + np.array([np.bincount((memberships + tilt).argmax(axis=1), mass, count) for tilt in tilts])
    ratios = np.divide(drawn, usual, out=np.ones_like(drawn), where=drawn * usual > 0)
    return np.tile(ratios, (_REPLICATES // _BOUNDARY_DRAWS, 1))
