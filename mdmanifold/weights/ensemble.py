"""Rows with their weights, runs and systems: what every population and free energy is counted from."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.runs.spans import rows_of, values_of
from mdmanifold.record import Origin, Weights
from mdmanifold.weights.bootstrap import Blocks, automatic_blocks, parallel_blocks, whole_runs
from mdmanifold.weights.flow import Flow
from mdmanifold.weights.multistate.coupling import Coupling, couplings, links_runs
from mdmanifold.weights.multistate.mbar import Mbar, steps_of

_ERROR_PARTS = 12
_BRUSHED = 0.01
"""A run with less than this share of a state's usual frames was not in it: states overlap on any map."""


@dataclass(frozen=True)
class Ensemble:
    """`system` is a key of `systems`, and `labels` give every row of the ensemble a number below `count`."""

    origin: Origin
    given: Weights | None = None
    flows: dict[str, Flow] = field(default_factory=dict)
    """Of the systems whose unbiased runs are too short to have reached equilibrium."""

    def __len__(self) -> int:
        return len(self.origin.frame)

    @cached_property
    def runs(self) -> list[slice]:
        return self.origin.run_spans()

    @cached_property
    def systems(self) -> dict[str, list[slice]]:
        return self.origin.systems()

    @cached_property
    def weights(self) -> np.ndarray:
        """Per row, summing to 1. Every system has the same total, however long it ran."""
        weights = np.ones(len(self))
        for name, runs in self.systems.items():
            if self.given is not None:
                largest = max(self.given.log_weight[run].max() for run in runs)
                if largest == -np.inf:
                    raise InputError(f"Every frame of {name or 'this map'} has a weight of 0. Check the weights.")
                for run in runs:
                    weights[run] = np.exp(self.given.log_weight[run] - largest)
            if flow := self.flows.get(name):
                weights[flow.rows] = flow.weights
            total = sum(weights[run].sum() for run in runs) * len(self.systems)
            for run in runs:
                weights[run] /= total
        return weights

    @cached_property
    def effective_size(self) -> float:
        return effective_sample_size(self.weights)

    def runs_like(self, row: int) -> list[slice]:
        """The runs of the system that a row belongs to."""
        return next(runs for runs in self.systems.values() if any(run.start <= row < run.stop for run in runs))

    @cached_property
    def couplings(self) -> dict[str, Coupling]:
        """Of the systems that were given windows or temperatures."""
        return dict(zip(self.systems, couplings(self.given), strict=False))

    @cached_property
    def is_reweighted(self) -> bool:
        """False also where every system merely keeps its own temperature."""
        return self.given is not None and not (self.couplings and not self.given.log_weight.any())

    def is_coupled(self, system: str) -> bool:
        """Whether MBAR joins its runs, which then need no transitions to say how much each state holds."""
        return self._mbar(system) is not None

    def exchanges(self, system: str) -> bool:
        """Whether its runs may swap replicas, so that a change of state from row to row is no transition."""
        return self.is_coupled(system) and self.couplings[system].kind == "temperature"

    def relative_kt(self, system: str) -> float:
        """Its kT over that of the energy unit."""
        return self.couplings[system].relative_kt if self.couplings else 1.0

    def links(self, system: str, labels: np.ndarray, count: int) -> np.ndarray:
        """(count, count): the states whose ratio the weights fix, with or without transitions between them.

        Weights that were supplied are taken at their word. MBAR knows only what the biases depend on, and cannot see
        a barrier elsewhere, so there a run must have had frames in both states.
        """
        runs = self.systems[system]
        supplied = len(runs) > 1 and links_runs(self.given)
        if not (supplied or self.is_coupled(system)):
            return np.zeros((count, count), bool)
        frames = np.array([np.bincount(labels[run], self.weights[run] > 0, count) for run in runs])
        usual = np.outer(frames.sum(axis=1), frames.sum(axis=0) / frames.sum())
        visits = (frames.sum(axis=0, keepdims=True) > 0) if supplied else frames > _BRUSHED * usual
        return visits.T @ visits

    def strata(self, rows: np.ndarray) -> np.ndarray:
        """Per row: its run, where the weights say how much that run counts; else 0. Such runs differ by design."""
        fixed = links_runs(self.given) or any(map(self.is_coupled, self.systems))
        return self.origin.run_of(rows) if fixed else np.zeros(len(rows), np.intp)

    def weight_errors(self, rows: np.ndarray) -> np.ndarray:
        """(rows, some) independent parts of the error that MBAR's offsets give to ln weight; none without MBAR."""
        errors = np.zeros((len(rows), _ERROR_PARTS * any(map(self.is_coupled, self.systems))))
        for system, runs in self.systems.items():
            if (mbar := self._mbar(system)) is not None:
                own = rows_of(runs)
                inside = np.isin(rows, own)
                errors[inside] = mbar.weight_errors(np.searchsorted(own, rows[inside]), _ERROR_PARTS)
        return errors

    def blocks(self, system: str, labels: np.ndarray, watched: np.ndarray) -> Blocks:
        """Blocks that outlast the memory of the labels for which `watched` is true."""
        runs, count = self.systems[system], len(watched)
        if system in self.flows:
            return whole_runs(runs, count)
        if (mbar := self._mbar(system)) is None:
            return automatic_blocks(runs, labels, self.weights, watched)
        sums = self._sums_by_part(system, labels, count, len(mbar.shifts)) * watched
        changes = sums - mbar.shifts @ self._makers(system, labels, count).T * watched
        return parallel_blocks(runs, changes - np.outer(changes.sum(axis=1), sums.sum(axis=0) / (sums.sum() or 1)))

    def replicas(self, system: str, count: int) -> Blocks:
        """Whole runs as blocks."""
        runs, name = self.systems[system], system or "this map"
        if self.is_coupled(system):
            raise InputError(
                f"--resample runs cannot be used on {name}, whose runs are {self.couplings[system].kind}s and not "
                "replicas of each other. Leave it out."
            )
        if len(runs) < 2:
            raise InputError(
                f"--resample runs cannot be used on {name}, which has {len(runs)} run(s). "
                "Use --resample blocks, or --resample runs with two or more replicas."
            )
        return whole_runs(runs, count)

    def resample(
        self, system: str, blocks: Blocks, labels: np.ndarray, count: int, replicates: int, seed: int
    ) -> np.ndarray:
        """(replicates, count) shares of the system's weight. `blocks` are from `blocks` or `replicas`."""
        sums = np.zeros((len(blocks.pieces), count))
        for total, piece in zip(sums, blocks.pieces, strict=True):
            total += np.bincount(values_of(labels, piece), values_of(self.weights, piece), count)
        factors = blocks.draw(replicates, seed)
        shares = self._shares(system, labels, sums, factors)
        if flow := self.flows.get(system):
            shares *= flow.corrections(labels, count, factors)
            shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def partial_shares(self, system: str, labels: np.ndarray, count: int, parts: np.ndarray) -> np.ndarray:
        """(n, count) shares of the system's weight, where each of (n, steps) `parts` picks equal parts of every run."""
        return self._shares(system, labels, self._sums_by_part(system, labels, count, parts.shape[1]), parts)

    def _mbar(self, system: str) -> Mbar | None:
        return self.couplings[system].mbar if self.couplings else None

    def _makers(self, system: str, labels: np.ndarray, count: int) -> np.ndarray:
        mbar, runs = self._mbar(system), self.systems[system]
        assert mbar is not None
        return mbar.makers(values_of(self.weights, runs), values_of(labels, runs), count)

    def _sums_by_part(self, system: str, labels: np.ndarray, count: int, parts: int) -> np.ndarray:
        runs = self.systems[system]
        if (mbar := self._mbar(system)) is None:
            part = np.concatenate([np.arange(run.stop - run.start) * parts // (run.stop - run.start) for run in runs])
        else:
            part = steps_of(runs) * parts // len(mbar.shifts)
        sums = np.bincount(part * count + values_of(labels, runs), values_of(self.weights, runs), parts * count)
        return sums.reshape(parts, count)

    def _shares(self, system: str, labels: np.ndarray, sums: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """With each of the (parts, count) `sums` times its factor, and MBAR's offsets refitted by one Newton step."""
        drawn = factors @ sums
        if (mbar := self._mbar(system)) is not None:
            of_step = factors[:, np.arange(len(mbar.shifts)) * len(sums) // len(mbar.shifts)]
            shifts = of_step @ mbar.shifts / np.maximum(of_step.mean(axis=1, keepdims=True), 1e-300)
            changes = shifts @ self._makers(system, labels, sums.shape[1]).T / np.maximum(sums.sum(axis=0), 1e-300)
            drawn *= np.exp(-changes.clip(-200, 200))
        return drawn / np.maximum(drawn.sum(axis=1, keepdims=True), 1e-300)


def effective_sample_size(weights: np.ndarray) -> Any:
    """Kish's (sum w)^2 / sum w^2, down the first axis. It takes no account of correlation in time."""
    return weights.sum(axis=0) ** 2 / np.einsum("i...,i...->...", weights, weights)
