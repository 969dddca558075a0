"""A method with its settings, and the rows that it is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.estimator import Embedding, Placement, require_count
from mdmanifold.embedding.quality import TrueDistances, assess
from mdmanifold.embedding.registry import METHODS, MethodOptions, given_options, methods_with
from mdmanifold.embedding.space.principal import Space, principal_space
from mdmanifold.errors import InputError
from mdmanifold.frames.opening import open_frames
from mdmanifold.frames.recipes import AtomRecipe, ligand_measure
from mdmanifold.frames.source import Frames
from mdmanifold.options.keywords import Options
from mdmanifold.options.method import MapOptions
from mdmanifold.record import Contacts, Model, Record
from mdmanifold.workflow.job import Job, Weighing
from mdmanifold.workflow.reading import ReadRows


@dataclass
class Material:
    """Frames that have been read and weighed, with what all maps of them share."""

    job: Job
    source: ReadRows
    frames: Frames
    rows: Rows
    weighing: Weighing
    true_distances: TrueDistances
    points: np.ndarray | None = None
    """The rows in `space`, once a map has placed them."""

    @cached_property
    def weights(self) -> np.ndarray | None:
        given = self.weighing.weights
        return None if given is None else np.exp(given.log_weight - given.log_weight.max())

    @cached_property
    def space(self) -> Space:
        """Coordinates that were aligned on themselves count as frames, so that all methods find the same states."""
        measure = self.frames.recipe.measure if isinstance(self.frames.recipe, AtomRecipe) else None
        are_frames = measure is not None and measure.kind == "xyz" and np.array_equal(measure.fit, measure.measured)
        metric = Metric("rmsd") if are_frames else metric_of(self.frames)
        return principal_space(self.rows, metric, _has_any_units(self.frames))


def contacts_of(frames: Frames, rows: Rows) -> Contacts | None:
    """Where the rows are a ligand's."""
    if (measure := ligand_measure(frames.recipe)) is None:
        return None
    counts, residues, distances = map(np.concatenate, zip(*rows.map(measure.near, rows.pieces()), strict=True))
    return Contacts(np.append(0, np.cumsum(counts)), residues, distances, measure.residue_names)


def metric_of(frames: Frames) -> Metric:
    return Metric(frames.space.metric, frames.space.periods)


def _has_any_units(frames: Frames) -> bool:
    return not frames.recipe.has_atoms


@dataclass(frozen=True)
class Plan:
    method: str
    options: Options

    @classmethod
    def for_methods(cls, methods: Sequence[str], options: Options) -> list["Plan"]:
        """A setting that none of the methods has is a mistake."""
        require_count(options[MapOptions].seed, "The seed", least=0)
        for method in methods:
            if method not in METHODS:
                raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
        for option in given_options(options[MethodOptions]):
            if set(methods).isdisjoint(methods_with(option)):
                raise InputError(
                    f"{option.flag} is a setting of --method {' or '.join(methods_with(option))}, not of "
                    f"{', '.join(methods)}. Choose that method, or leave the setting out."
                )
        plans = [cls(method, options) for method in methods]
        for plan in plans:
            plan._unfitted().check_settings()
        return plans

    def needs_columns(self, job: Job) -> bool:
        """Whether RMSD is of no use to it, so that it takes aligned coordinates instead."""
        method = METHODS[self.method]
        takes_frames = "metric" in method.estimator.parameter_names()
        return not takes_frames or (method.needs_features and job.reading.features == "rmsd")

    def check_input(self, job: Job) -> None:
        if job.reading.precomputed and METHODS[self.method].needs_features:
            raise InputError(
                f"{METHODS[self.method].title} needs features, and a precomputed matrix holds only distances. "
                "Use --method diffusion, sammon, sketchmap or isomap."
            )

    def open(self, job: Job, client: Any) -> Frames:
        self.check_input(job)
        aligned = self.needs_columns(job) and job.reading.features in (None, "rmsd") and job.reading.ligand is None
        return open_frames(
            job.inputs,
            replace(job.reading, features="xyz") if aligned else job.reading,
            client=client,
            separate=job.separate,
        )

    def estimator(self, frames: Frames) -> Embedding:
        space = frames.space
        estimator = self._unfitted(metric=space.metric, periods=space.periods, standardize=_has_any_units(frames))
        estimator.check_size((len(frames), *space.shape))
        return estimator

    def fit(self, material: Material) -> tuple[Record, list[str]]:
        """The map, and those of its notes that are the method's own."""
        estimator = self.estimator(material.frames)
        if not estimator.has_own_space and material.points is None:
            estimator.space = material.space.dithered
        placement = estimator.embed_rows(material.rows, material.weights)
        if estimator.space is not None:
            material.points = placement.space
        return self.record(material, estimator, placement), estimator.notes_

    def record(self, material: Material, estimator: Embedding, placement: Placement) -> Record:
        frames, weighing, fitted = material.frames, material.weighing, estimator.to_tree()
        settings = {"method": self.method} | self.options.settings(MapOptions, MethodOptions) | material.job.settings
        if not estimator.has_own_space:
            fitted["space"] = material.space.to_tree()
        return Record(
            cv=placement.cv,
            space=placement.space if estimator.has_own_space else material.points,
            slow=placement.slow,
            layout=placement.layout,
            contacts=contacts_of(frames, material.rows),
            origin=material.source.origin,
            weights=weighing.weights,
            suspected_bias=weighing.suspected_bias,
            settings=settings,
            cv_unit=frames.space.unit if METHODS[self.method].keeps_unit else "",
            source=frames.source,
            recipe=frames.recipe,
            model=Model(self.method, frames.space.unit, fitted),
            quality=assess(estimator, placement, material.rows, material.weights, material.true_distances),
            notes=(*material.source.notes(), *weighing.notes, *estimator.notes_),
        )

    def _unfitted(self, **more: Any) -> Embedding:
        method, common, own = METHODS[self.method], self.options[MapOptions], self.options[MethodOptions]
        given = {"n_components": common.components, "n_landmarks": common.landmarks, "random_state": common.seed}
        given |= more | {option.parameter or option.name: getattr(own, option.name) for option in method.options}
        known = method.estimator.parameter_names()
        return method.estimator(**{name: value for name, value in given.items() if name in known and value is not None})
