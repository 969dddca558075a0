"""The main job: from inputs to a map, by a given method or by the one that suits them."""

from dataclasses import replace
from typing import Any

import numpy as np

from mdmanifold.embedding.kinetic.kinetic_map import KineticMap
from mdmanifold.embedding.kinetic.order import looks_sorted
from mdmanifold.embedding.quality import TrueDistances
from mdmanifold.embedding.registry import AUTO, METHODS, MethodOptions, given_options, methods_with
from mdmanifold.errors import keeping_warnings, warn
from mdmanifold.options.keywords import Options
from mdmanifold.options.method import MapOptions
from mdmanifold.record import Record
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.plan import Material, Plan, metric_of
from mdmanifold.workflow.reading import ReadRows

KINDS = MapOptions, MethodOptions, *Job.KINDS

_FEWEST_PAIRS = 400  # of consecutive frames; fewer cannot show a weak correlation to be more than chance
_ENSEMBLES = "windows are restrained and replicas may be swapped, so time is no guide"


@keeping_warnings
def make_map(inputs: Any, method: str, options: Options, client: Any = None) -> Record:
    given = sorted(given_options(options[MethodOptions]), key=lambda option: len(methods_with(option)))
    # Without a setting to go by, frames are opened as for the diffusion map, which suits the kinetic map too.
    named = method if method != AUTO else methods_with(given[0])[0] if given else "diffusion"
    (plan,) = Plan.for_methods([named], options)
    job = Job(inputs, options)
    with job.running(client) as client:
        source = ReadRows(plan.open(job, client), client, options[MapOptions].components)
        plan.estimator(source.frames)
        rows = source.kept()
        weighing = job.weigh(source, rows)
        material = Material(job, source, source.frames, rows, weighing, TrueDistances(rows, metric_of(source.frames)))
        if method == AUTO and not given:
            return _kinetic_or_diffusion(material, options)
        if job.separate and "lag" in METHODS[named].estimator.parameter_names():
            warn(f"{METHODS[named].title} goes by time, but {_ENSEMBLES}. Use --method diffusion.")
        record = plan.fit(material)[0]
        return _explained(record, f"{given[0].flag} is a setting of it.") if method == AUTO else record


def _kinetic_or_diffusion(material: Material, options: Options) -> Record:
    if not (reason := _why_not_kinetic(material)):
        plan = Plan("kinetic", options)
        estimator = plan.estimator(material.frames)
        assert isinstance(estimator, KineticMap)
        placement = estimator.embed_if_resolved(material.rows)
        may_be_any_table = not material.frames.recipe.has_atoms and np.isnan(material.source.origin.time).all()
        if placement is None or placement.slow is None:
            reason = "no motion outlasts the step from one frame to the next, so they are unordered or far apart"
        elif may_be_any_table and looks_sorted(placement.slow, material.rows.runs):
            reason = "the rows have no times and never return to earlier values, as in a table that was sorted"
        else:
            why = "the frames are unbiased and in time order. --method diffusion goes by geometry alone."
            return _explained(plan.record(material, estimator, placement), why)
    return _explained(Plan("diffusion", options).fit(material)[0], f"{reason}.")


def _why_not_kinetic(material: Material) -> str:
    reading, rows = material.job.reading, material.rows
    if reading.precomputed or reading.features == "rmsd":
        return "the frames are compared by distances, and a kinetic map needs features"
    if material.job.separate:
        return _ENSEMBLES
    if material.weighing.suspected_bias or (material.weights is not None and (material.weights < 1).any()):
        return "a bias changes how fast the frames move, so time is no guide"
    if (pairs := len(rows) - len(rows.runs)) < _FEWEST_PAIRS:
        return f"a kinetic map needs {_FEWEST_PAIRS} pairs of consecutive frames, and these have {pairs:,}"
    return ""


def _explained(record: Record, reason: str) -> Record:
    return replace(record, notes=(*record.notes, f"{METHODS[record.model.method].title} chosen: {reason}"))
