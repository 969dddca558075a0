"""Placing new frames on a finished map."""

from dataclasses import replace
from typing import Any

from mdmanifold.embedding.quality import frame_quality
from mdmanifold.embedding.registry import restore
from mdmanifold.embedding.space.principal import restore_space
from mdmanifold.errors import keeping_warnings
from mdmanifold.frames.opening import open_frames
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import Options, from_settings
from mdmanifold.record import Record
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.plan import contacts_of
from mdmanifold.workflow.reading import ReadRows

KINDS = Job.KINDS


@keeping_warnings
def project(saved: Record, inputs: Any, options: Options, client: Any = None) -> Record:
    """The new frames' record, which keeps the map's model."""
    bias, energy, then = options[BiasOptions], options[EnergyOptions], from_settings(EnergyOptions, saved.settings)
    if bias.bias is None and bias.bias_column is None and energy.thermal_energy is None:
        # A bias needs its own run's temperature; plain frames are shown in the map's unit.
        unit = energy.energy_unit or then.energy_unit
        options = options.replaced(replace(then, energy_unit=unit, unbiased=energy.unbiased))
    job = Job(inputs, options, stated=energy)
    with job.running(client) as client:
        rows = ReadRows(
            open_frames(job.inputs, job.reading, saved.recipe, client, separate=job.separate), client, saved.cv.shape[1]
        )
        weighing = job.weigh(rows, rows)
        estimator = restore(saved.model)
        if "space" in saved.model.fitted:
            estimator.space = restore_space(saved.model.fitted["space"]).dithered
        kept = rows if saved.contacts is None else rows.kept()
        placement = estimator.place_rows(kept)
        return replace(
            saved,
            cv=placement.cv,
            space=placement.space,
            slow=placement.slow,
            layout=placement.layout,
            contacts=contacts_of(rows.frames, kept),
            origin=rows.origin,
            weights=weighing.weights,
            suspected_bias=weighing.suspected_bias,
            settings=saved.settings | job.settings | {"projected": True},
            source=rows.frames.source,
            quality=frame_quality(placement, rows),
            notes=(*rows.notes(), *weighing.notes),
        )
