"""Several methods on one reading of the data."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Piece, Rows
from mdmanifold.embedding.quality import Referee
from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError
from mdmanifold.options.keywords import refuse_unknown
from mdmanifold.options.method import MapOptions, MethodOptions
from mdmanifold.results.result import Result
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.views.saving import save_figure
from mdmanifold.workflow.embed import Plan
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.reading import ReadRows

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Comparison(Listed, Mapping[str, Result]):
    """From each method's name to its map. All are scored against the same true distances."""

    def __init__(self, results: dict[str, Result], notes: Sequence[str]) -> None:
        self._results, self.notes = results, tuple(notes)

    def __getitem__(self, method: str) -> Result:
        return self._results[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def to_dict(self) -> dict[str, Any]:
        return {"methods": {name: result.quality.to_dict() for name, result in self.items()}, "notes": list(self.notes)}

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row of scores per method."""
        import pandas

        return pandas.DataFrame.from_dict(self.to_dict()["methods"], orient="index").dropna(axis=1, how="all")

    def listings(self) -> list[Listing]:
        def number(value: float | None, form: str) -> str:
            return "-" if value is None else format(value, form)

        rows = [
            [
                name,
                number(quality.trustworthiness, ".3f"),
                number(quality.continuity, ".3f"),
                number(quality.stress, ".3g"),
                number(quality.gap, ".2g"),
                number(max(quality.landmark_error or (), default=None), ".1%"),
                ", ".join(quality.durations()),
            ]
            for name, quality in ((name, result.quality) for name, result in self.items())
        ]
        header = "method", "trustworthiness", "continuity", "stress", "gap", "landmark error", "correlation times"
        first = next(iter(self.values()))
        advice = (
            "Trustworthiness and continuity say how well neighbours are kept (1 is perfect). A coordinate with a long "
            "correlation time follows a slow motion. Stresses and gaps cannot be compared between methods."
        )
        dimension = first.quality.intrinsic_dimension
        title = f"{len(first.cv):,} frames" + (
            f", which spread in about {dimension:.0f} dimension(s)." if dimension else "."
        )
        return [Listing(title, notes=self.notes), Listing("Scores", header, rows, [advice])]

    def figure(self) -> "Figure":
        """A free-energy plot per method, as a figure that pyplot does not hold."""
        from mdmanifold.views import style

        with style.styled():
            figure, axes = style.new_figure(len(self), columns=4 if len(self) > 6 else 2 if len(self) == 4 else 3)
            for (name, result), ax in zip(self.items(), axes, strict=True):
                result.free_energy().plot(ax).set_title(METHODS[name].title)
        return figure

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write that figure as PNG, PDF or SVG."""
        return save_figure(self.figure(), path)


def compare(inputs: Any, *, methods: Sequence[str] | str | None = None, **options: Any) -> Comparison:
    """Make a map with each of `methods` (by default, all that suit the input). Takes `embed`'s keywords."""
    client = options.pop("client", None)
    refuse_unknown(options, MapOptions, MethodOptions, *Job.KINDS)
    names = [name.strip() for name in methods.split(",")] if isinstance(methods, str) else methods
    plans = Plan.for_methods(list(dict.fromkeys(names or METHODS)), options)
    job = Job.of(inputs, options)
    if job.reading.precomputed and not names:
        plans = [plan for plan in plans if not plan.needs_features]
    with job.running(client) as client:
        frames = {kind: plan.open(job, client) for kind, plan in {plan.needs_features: plan for plan in plans}.items()}
        # Aligned coordinates serve both kinds of method, since superposing a frame changes none of its RMSDs.
        source = ReadRows(frames[max(frames)], client, len(plans) * plans[0].map.components)
        for plan in plans:
            plan.estimator(frames[plan.needs_features])
        kept = source.kept()
        rows = {kind: kept if each.space.shape == kept.shape[1:] else _AsFrames(kept) for kind, each in frames.items()}
        log_weight, weight_notes = job.log_weights(source, kept)
        space = frames[min(frames)].space
        referee = Referee(rows[min(frames)], Metric(space.metric, space.periods))
        results: dict[str, Result] = {}
        notes = [*source.notes(), *weight_notes]
        for plan in plans:
            kind = plan.needs_features
            try:
                record = plan.fit(job, source, frames[kind], rows[kind], log_weight, weight_notes, referee)
            except InputError as error:
                if not results:
                    raise
                notes.append(f"{METHODS[plan.method].title} was left out: {error}")
                continue
            results[plan.method] = Result(record, job.live_inputs)
            notes += [f"{METHODS[plan.method].title}: {note}" for note in record.model["state"]["notes"]]
    return Comparison(results, notes)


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
