"""Several methods on one reading of the data."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Piece, Rows
from mdmanifold.embedding.quality import TrueDistances
from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError
from mdmanifold.options.keywords import Options
from mdmanifold.options.method import MapOptions
from mdmanifold.record import Record
from mdmanifold.workflow.embed import Plan
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.reading import ReadRows


def compare_methods(
    inputs: Any, methods: Sequence[str] | str | None, options: Options, client: Any = None
) -> tuple[dict[str, Record], list[str]]:
    """Each method's map, and notes on them all."""
    names = [name.strip() for name in methods.split(",")] if isinstance(methods, str) else methods
    plans = Plan.for_methods(list(dict.fromkeys(names or METHODS)), options)
    job = Job(inputs, options)
    if job.reading.precomputed and not names:
        plans = [plan for plan in plans if not plan.needs_features]
    with job.running(client) as client:
        frames = {kind: plan.open(job, client) for kind, plan in {plan.needs_features: plan for plan in plans}.items()}
        # Aligned coordinates serve both kinds of method, since superposing a frame changes none of its RMSDs.
        source = ReadRows(frames[max(frames)], client, len(plans) * options[MapOptions].components)
        for plan in plans:
            plan.estimator(frames[plan.needs_features])
        kept = source.kept()
        rows = {kind: kept if each.space.shape == kept.shape[1:] else _AsFrames(kept) for kind, each in frames.items()}
        weighing = job.weigh(source, kept)
        space = frames[min(frames)].space
        true_distances = TrueDistances(rows[min(frames)], Metric(space.metric, space.periods))
        results: dict[str, Record] = {}
        notes = [*source.notes(), *weighing.notes]
        for plan in plans:
            kind = plan.needs_features
            try:
                record, own = plan.fit(job, source, frames[kind], rows[kind], weighing, true_distances)
            except InputError as error:
                if not results:
                    raise
                notes.append(f"{METHODS[plan.method].title} was left out: {error}")
                continue
            results[plan.method] = record
            notes += [f"{METHODS[plan.method].title}: {note}" for note in own]
    return results, notes


class _AsFrames(Rows):
    """Aligned-coordinate features as (atoms, 3) frames."""

    def __init__(self, rows: Rows) -> None:
        self._rows, self.runs, self.shape = rows, rows.runs, (len(rows), rows.shape[1] // 3, 3)

    def __getitem__(self, piece: Piece) -> np.ndarray:
        return _on_frames(np.asarray, self._rows[piece])

    def map(self, function: Any, pieces: Sequence[Piece], *extras: Sequence[Any], label: str | None = None) -> Any:
        return self._rows.map(partial(_on_frames, function), pieces, *extras, label=label)


def _on_frames(function: Any, features: np.ndarray, *extras: Any) -> Any:
    return function(features.reshape(len(features), -1, 3), *extras)
