"""Several methods on one reading of the data."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from mdmanifold.distances.mapped import MappedRows
from mdmanifold.embedding.landmark_embedding import LandmarkEmbedding, embed_together
from mdmanifold.embedding.quality import TrueDistances
from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError, collected_warnings
from mdmanifold.options.keywords import Options
from mdmanifold.options.method import MapOptions
from mdmanifold.record import Record
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.plan import Material, Plan, metric_of
from mdmanifold.workflow.reading import ReadRows


def compare_methods(
    inputs: Any, methods: Sequence[str] | str | None, options: Options, client: Any = None
) -> tuple[dict[str, Record], list[str]]:
    """Each method's map, and notes on them all."""
    names = [name.strip() for name in methods.split(",")] if isinstance(methods, str) else methods
    plans = Plan.for_methods(list(dict.fromkeys(names or METHODS)), options)
    with collected_warnings() as warnings:
        results, notes = _fit_all(plans, Job(inputs, options), options, client, bool(names))
    return {name: replace(record, warnings=tuple(warnings)) for name, record in results.items()}, notes


def _fit_all(
    plans: list[Plan], job: Job, options: Options, client: Any, named: bool
) -> tuple[dict[str, Record], list[str]]:
    if job.reading.precomputed and not named:
        plans = [plan for plan in plans if not METHODS[plan.method].needs_features]
    for plan in plans:
        plan.check_input(job)
    with job.running(client) as client:
        of_kind = {plan.needs_columns(job): plan for plan in plans}
        frames = {kind: plan.open(job, client) for kind, plan in of_kind.items()}
        # Aligned coordinates serve both kinds of method, since superposing a frame changes none of its RMSDs.
        source = ReadRows(frames[max(frames)], client, len(plans) * options[MapOptions].components)
        for plan in plans:
            plan.estimator(frames[plan.needs_columns(job)])
        kept = source.kept(len(plans))
        rows = {
            kind: kept if each.space.shape == kept.shape[1:] else MappedRows(kept, _as_frames)
            for kind, each in frames.items()
        }
        weighing = job.weigh(source, kept)
        true_distances = TrueDistances(rows[min(frames)], metric_of(frames[min(frames)]))
        materials = {kind: Material(job, source, frames[kind], rows[kind], weighing, true_distances) for kind in frames}
        results: dict[str, Record] = {}
        errors = []
        notes = [*source.notes(), *weighing.notes]
        shared: dict[str, tuple[Record, list[str]]] = {}
        for kind, material in materials.items():
            with suppress(InputError):  # fitted one by one, they will show which it was
                shared |= _fit_on_landmarks([plan for plan in plans if plan.needs_columns(job) == kind], material)
        first, last = materials[min(frames)], materials[max(frames)]
        if first.points is not None and np.array_equal(first.space.axes, last.space.axes):
            last.points = first.points
        for plan in plans:
            try:
                record, own = shared.get(plan.method) or plan.fit(materials[plan.needs_columns(job)])
            except InputError as error:
                errors.append(error)
                notes.append(f"{METHODS[plan.method].title} was left out: {error}")
                continue
            results[plan.method] = record
            notes += [f"{METHODS[plan.method].title}: {note}" for note in own]
    if not results:
        raise errors[0]
    return results, notes


def _fit_on_landmarks(plans: list[Plan], material: Material) -> dict[str, tuple[Record, list[str]]]:
    """As `Plan.fit`, for those of the methods that can share their landmarks and the distances to them."""
    maps = [(plan, each) for plan in plans if isinstance(each := plan.estimator(material.frames), LandmarkEmbedding)]
    if len(maps) < 2 or len(material.rows) <= maps[0][1].landmark_count(len(material.rows)):
        return {}
    maps[0][1].space = material.space.dithered
    placements = embed_together([each for _, each in maps], material.rows, material.weights)
    material.points = placements[0].space
    return {
        plan.method: (plan.record(material, each, placement), each.notes_)
        for (plan, each), placement in zip(maps, placements, strict=True)
    }


def _as_frames(aligned: np.ndarray) -> np.ndarray:
    return aligned.reshape(len(aligned), -1, 3)
