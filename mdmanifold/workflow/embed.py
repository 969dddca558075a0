"""The main job: from inputs to a map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.estimator import Embedding, require_count
from mdmanifold.embedding.quality import Referee, assess
from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError
from mdmanifold.frames.opening import open_frames
from mdmanifold.frames.source import Frames
from mdmanifold.options.keywords import as_keywords, as_settings, refuse_unknown, take
from mdmanifold.options.method import MapOptions, MethodName, MethodOptions
from mdmanifold.record import Record
from mdmanifold.results.result import Result
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.reading import ReadRows

_PARAMETERS = {
    "components": "n_components",
    "landmarks": "n_landmarks",
    "seed": "random_state",
    "neighbors": "n_neighbors",
}
"""scikit-learn's names for our options."""


def embed(inputs: Any, *, method: MethodName = "diffusion", client: Any = None, **options: Any) -> Result:
    """Make a map of trajectories or tables.

    `inputs` is a path, an `mdtraj.Trajectory`, an MDAnalysis `Universe` or `AtomGroup`, an array, a DataFrame, or a
    list of them. `method` is "diffusion", "sammon", "sketchmap", "isomap", "pca", "polypca" or "tica". `client` is a
    Dask client to run on. The other keywords are the options of `mdmanifold embed`, with underscores for hyphens:
    top, select, features, skip, stride, components, landmarks, temperature, bias, bias_column, seed and so on.

    >>> from mdmanifold.datasets import alanine_dipeptide
    >>> trajectory, topology = alanine_dipeptide()
    >>> embed(trajectory, top=topology, stride=10).cv.shape
    (501, 2)
    """
    refuse_unknown(options, MapOptions, MethodOptions, *Job.KINDS)
    (plan,) = Plan.for_methods([method], options)
    job = Job.of(inputs, options)
    with job.running(client) as client:
        source = ReadRows(plan.open(job, client), client, plan.map.components)
        estimator = plan.estimator(source.frames)
        rows = source.kept()
        log_weight, weight_notes = job.log_weights(source, rows)
        referee = Referee(rows, estimator.distance)
        record = plan.fit(job, source, source.frames, rows, log_weight, weight_notes, referee)
    return Result(record, job.live_inputs)


@dataclass(frozen=True)
class Plan:
    """A method with its settings."""

    method: str
    map: MapOptions
    own: MethodOptions

    @classmethod
    def for_methods(cls, methods: Sequence[str], keywords: dict[str, Any]) -> list["Plan"]:
        """Takes its own options out of the keywords. A setting that none of the methods has is a mistake."""
        common, own = take(MapOptions, keywords), take(MethodOptions, keywords)
        require_count(common.seed, "The seed", least=0)
        for method in methods:
            if method not in METHODS:
                raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
        for name in (name for name, value in as_keywords(own).items() if value is not None):
            owner = next(method for method in METHODS if _PARAMETERS.get(name, name) in _parameters_of(method))
            if owner not in methods:
                raise InputError(
                    f"--{name.replace('_', '-')} is a setting of --method {owner}, not of {', '.join(methods)}. "
                    "Choose that method, or leave the setting out."
                )
        plans = [cls(method, common, own) for method in methods]
        for plan in plans:
            plan._unfitted().check_settings()
        return plans

    @property
    def needs_features(self) -> bool:
        return "metric" not in _parameters_of(self.method)

    def open(self, job: Job, client: Any) -> Frames:
        """The frames as this method takes them: where it cannot use RMSD, as aligned coordinates."""
        if not self.needs_features:
            return open_frames(job.inputs, job.reading, client=client)
        if job.reading.precomputed:
            raise InputError(
                f"{METHODS[self.method].title} needs features, and a precomputed matrix holds only distances. "
                "Use --method diffusion, sammon, sketchmap or isomap."
            )
        features = "xyz" if job.reading.features in (None, "rmsd") else job.reading.features
        return open_frames(job.inputs, replace(job.reading, features=features), client=client)

    def estimator(self, frames: Frames) -> Embedding:
        estimator = self._unfitted(metric=frames.space.metric, periods=frames.space.periods)
        estimator.check_size((len(frames), *frames.space.shape))
        return estimator

    def fit(
        self,
        job: Job,
        source: ReadRows,
        frames: Frames,
        rows: Rows,
        log_weight: np.ndarray | None,
        weight_notes: Sequence[str],
        referee: Referee,
    ) -> Record:
        estimator = self.estimator(frames)
        weights = None if log_weight is None else np.exp(log_weight - log_weight.max())
        placement = estimator.embed_rows(rows, weights)
        return Record(
            cv=placement.cv,
            origin=source.origin,
            log_weight=log_weight,
            settings={"method": self.method} | as_settings(self.map, self.own) | job.settings,
            cv_unit=frames.space.unit if METHODS[self.method].keeps_unit else "",
            source=frames.source,
            recipe=frames.recipe,
            model={"method": self.method, "distance_unit": frames.space.unit} | estimator.to_tree(),
            quality=assess(estimator, placement, rows, weights, referee),
            notes=(*source.notes(), *weight_notes, *estimator.notes_),
        )

    def _unfitted(self, **more: Any) -> Embedding:
        given = {_PARAMETERS.get(name, name): value for name, value in (as_keywords(self.map, self.own) | more).items()}
        known = _parameters_of(self.method)
        return METHODS[self.method].estimator(**{k: v for k, v in given.items() if k in known and v is not None})


def _parameters_of(method: str) -> list[str]:
    return METHODS[method].estimator.parameter_names()
