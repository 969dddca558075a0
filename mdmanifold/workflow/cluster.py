"""From inputs to clusters, and their analysis."""

from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from mdmanifold.embedding.estimator import require_count
from mdmanifold.errors import InputError, collected_warnings, warn
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.clusters import ClusterOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import BasinOptions, SurfaceOptions
from mdmanifold.states.clusters.clustering import Clustering
from mdmanifold.states.clusters.daura import by_cutoff
from mdmanifold.states.clusters.leading import leading_states
from mdmanifold.states.clusters.medoids import by_count
from mdmanifold.states.kinetics.equilibrium import at_equilibrium
from mdmanifold.states.states import States
from mdmanifold.weights.ensemble import Ensemble
from mdmanifold.weights.multistate.temperatures import wanted_energy
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.subjects.clustered import ClusteredSubject

KINDS = ClusterOptions, SurfaceOptions, *Job.KINDS

_FEWEST_LISTED, _MOST_LISTED, _MOST_MEDOIDS = 10, 100, 3000
_PROBED = 200


class ClusterAnalysis(Analysis):
    """Its `states` are the first `listed` clusters, and then any others as one."""

    subject: ClusteredSubject

    def __init__(self, subject: ClusteredSubject, options: Options) -> None:
        asked = options[ClusterOptions]
        super().__init__(subject, options.replaced(BasinOptions(resample=asked.resample)))
        self._asked = asked
        found = self._clustered()
        found = replace(found, method=found.method + " Atoms counted by their mass." * asked.mass_weighted)
        self._number(found, subject.ensemble)
        if (settled := at_equilibrium(self._states).ensemble).flows:
            self._number(self.clustering, settled)

    @cached_property
    def states(self) -> States:
        return self._states

    @cached_property
    def typical_rows(self) -> list[int]:
        """The clusters' centres."""
        return [*self.clustering.centres[: self.listed].tolist(), *self.states.typical_rows(None)[self.listed :]]

    @cached_property
    def positions(self) -> np.ndarray:
        """Of the centres. The others have no one place."""
        positions = self.subject.ensemble.points[self.typical_rows].astype(float)
        positions[self.listed :] = np.nan
        return positions

    def _number(self, found: Clustering, ensemble: Ensemble) -> None:
        self.clustering, asked = found.by_population(ensemble.weights), self._asked
        large = int((np.bincount(found.labels, ensemble.weights) >= 1 / _MOST_LISTED).sum())
        most = asked.listed or min(asked.count or max(large, _FEWEST_LISTED), _MOST_LISTED)
        self._states = leading_states(self.clustering, ensemble, self.subject.state_space(), most)
        self.listed = most if self._states.names else len(self._states)

    def _clustered(self) -> Clustering:
        subject, cutoff = self.subject, self._asked.cutoff
        given = subject.rows, subject.metric, subject.ensemble.weights
        if cutoff is None:
            return by_count(*given, self._asked.count or 1)
        found = by_cutoff(*given, float(cutoff), subject.distance_unit)
        if len(found.centres) == 1:
            warn(f"All frames are in one cluster, so the cutoff is too long to tell any apart. {self._scale()}")
        elif len(found.centres) == len(found.labels):
            warn(f"No two frames are within the cutoff, so each is a cluster. {self._scale()}")
        return found

    def _scale(self) -> str:
        rows, unit = self.subject.rows, self.subject.distance_unit
        index = np.arange(0, len(rows), -(-len(rows) // _PROBED))
        distances = self.subject.metric.targets(rows[index], index).square(rows[index])
        low, high = np.quantile(distances[np.triu_indices(len(index), 1)], [0.05, 0.95])
        return f"Most distances lie between {low:.2g} and {f'{high:.2g} {unit}'.strip()}."


def make_clusters(inputs: Any, options: Options, client: Any = None) -> ClusterAnalysis:
    _check(options[ClusterOptions])
    with collected_warnings() as messages:
        job = Job(inputs, options)
        with job.running(client) as client:
            unit = wanted_energy(options[BiasOptions], options[EnergyOptions]).unit()
            subject = ClusteredSubject(job, unit, options[ClusterOptions].mass_weighted, client)
            analysis = ClusterAnalysis(subject, options)
    subject.warnings = tuple(messages)
    return analysis


def _check(asked: ClusterOptions) -> None:
    if (asked.cutoff is None) == (asked.count is None):
        raise InputError("Give either a cutoff, as in --cutoff 0.2, or a number of clusters, as in --count 5.")
    if asked.cutoff is not None and not (isinstance(asked.cutoff, Real) and 0 < asked.cutoff < np.inf):
        raise InputError(f"--cutoff is {asked.cutoff!r}. Give a positive distance; an RMSD is in nm.")
    for flag, value, most in ("--count", asked.count, _MOST_MEDOIDS), ("--listed", asked.listed, _MOST_LISTED):
        if value is not None:
            require_count(value, flag)
            if value > most:
                raise InputError(f"{flag} is {value:,}, and can be at most {most:,}.")
