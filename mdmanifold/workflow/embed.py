"""The main job: from inputs to a map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.estimator import Embedding, require_count
from mdmanifold.embedding.quality import TrueDistances, assess
from mdmanifold.embedding.registry import METHODS, OPTIONS, MethodOptions, methods_with
from mdmanifold.errors import InputError
from mdmanifold.frames.opening import open_frames
from mdmanifold.frames.source import Frames
from mdmanifold.options.keywords import Options
from mdmanifold.options.method import MapOptions
from mdmanifold.record import Model, Record
from mdmanifold.workflow.job import Job, Weighing
from mdmanifold.workflow.reading import ReadRows

KINDS = MapOptions, MethodOptions, *Job.KINDS


def make_map(inputs: Any, method: str, options: Options, client: Any = None) -> Record:
    (plan,) = Plan.for_methods([method], options)
    job = Job(inputs, options)
    with job.running(client) as client:
        source = ReadRows(plan.open(job, client), client, options[MapOptions].components)
        estimator = plan.estimator(source.frames)
        rows = source.kept()
        weighing = job.weigh(source, rows)
        return plan.fit(job, source, source.frames, rows, weighing, TrueDistances(rows, estimator.distance))[0]


@dataclass(frozen=True)
class Plan:
    """A method with its settings."""

    method: str
    options: Options

    @classmethod
    def for_methods(cls, methods: Sequence[str], options: Options) -> list["Plan"]:
        """A setting that none of the methods has is a mistake."""
        require_count(options[MapOptions].seed, "The seed", least=0)
        for method in methods:
            if method not in METHODS:
                raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
        for name, option in OPTIONS.items():
            if getattr(options[MethodOptions], name) is not None and set(methods).isdisjoint(methods_with(option)):
                raise InputError(
                    f"--{name.replace('_', '-')} is a setting of --method {' or '.join(methods_with(option))}, not of "
                    f"{', '.join(methods)}. Choose that method, or leave the setting out."
                )
        plans = [cls(method, options) for method in methods]
        for plan in plans:
            plan._unfitted().check_settings()
        return plans

    @property
    def needs_features(self) -> bool:
        return "metric" not in METHODS[self.method].estimator.parameter_names()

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
        weighing: Weighing,
        true_distances: TrueDistances,
    ) -> tuple[Record, list[str]]:
        """The map, and those of its notes that are the method's own."""
        estimator, weights = self.estimator(frames), weighing.weights
        weight = None if weights is None else np.exp(weights.log_weight - weights.log_weight.max())
        placement = estimator.embed_rows(rows, weight)
        record = Record(
            cv=placement.cv,
            origin=source.origin,
            weights=weighing.weights,
            suspected_bias=weighing.suspected_bias,
            settings={"method": self.method} | self.options.settings(MapOptions, MethodOptions) | job.settings,
            cv_unit=frames.space.unit if METHODS[self.method].keeps_unit else "",
            source=frames.source,
            recipe=frames.recipe,
            model=Model(self.method, frames.space.unit, estimator.to_tree()),
            quality=assess(estimator, placement, rows, weight, true_distances),
            notes=(*source.notes(), *weighing.notes, *estimator.notes_),
        )
        return record, estimator.notes_

    def _unfitted(self, **more: Any) -> Embedding:
        method, common, own = METHODS[self.method], self.options[MapOptions], self.options[MethodOptions]
        given = {"n_components": common.components, "n_landmarks": common.landmarks, "random_state": common.seed}
        given |= more | {option.parameter or option.name: getattr(own, option.name) for option in method.options}
        known = method.estimator.parameter_names()
        return method.estimator(**{name: value for name, value in given.items() if name in known and value is not None})
