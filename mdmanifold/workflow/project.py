"""Placing new frames on a finished map."""

from dataclasses import replace
from typing import Any

from mdmanifold.embedding.quality import frame_quality
from mdmanifold.embedding.registry import restore
from mdmanifold.frames.opening import open_frames
from mdmanifold.options.keywords import refuse_unknown
from mdmanifold.record import Record
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.reading import ReadRows


def project(saved: Record, inputs: Any, client: Any, options: dict[str, Any]) -> tuple[Record, list[Any] | None]:
    """The new frames' record, which keeps the map's model, and the inputs if they are in memory."""
    refuse_unknown(options, *Job.KINDS)
    biased = options.get("bias") is not None or options.get("bias_column") is not None
    if not biased and options.get("temperature") is None and options.get("kt") is None:
        # A bias needs its own run's temperature; plain frames are shown in the map's unit.
        inherited = {name: saved.settings.get(name) for name in ("temperature", "kt", "energy_unit")}
        options = options | {name: value for name, value in inherited.items() if options.get(name) is None}
    job = Job.of(inputs, options)
    with job.running(client) as client:
        rows = ReadRows(open_frames(job.inputs, job.reading, saved.recipe, client), client, saved.cv.shape[1])
        log_weight, weight_notes = job.log_weights(rows, rows)
        placement = restore(saved.model).place_rows(rows)
        record = replace(
            saved,
            cv=placement.cv,
            origin=rows.origin,
            log_weight=log_weight,
            settings=saved.settings | job.settings | {"projected": True},
            source=rows.frames.source,
            quality=frame_quality(placement, rows),
            notes=(*rows.notes(), *weight_notes),
        )
    return record, job.live_inputs
