"""Several maps of the same frames, as users hold them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdmanifold import views
from mdmanifold.embedding.registry import METHODS
from mdmanifold.record import Record
from mdmanifold.results.result import Result
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.views.saving import save_figure

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


class Comparison(Listed, Mapping[str, Result]):
    """From each method's name to its map. All are scored against the same true distances."""

    def __init__(self, records: dict[str, Record], notes: Sequence[str], inputs: Any = None) -> None:
        self._results, self.notes = {name: Result(record, inputs) for name, record in records.items()}, tuple(notes)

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
        with views.style.styled():
            figure, axes = views.style.new_figure(len(self), columns=4 if len(self) > 6 else 2 if len(self) == 4 else 3)
            drawn: dict[int, Result] = {}
            for (name, result), ax in zip(self.items(), axes, strict=True):
                # States are found in the linear space, which most methods share.
                result._overview.states = drawn.setdefault(id(result.record.space), result)._overview.states
                result.plot(ax).set_title(METHODS[name].title)
        return figure

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write that figure as PNG, PDF or SVG."""
        return save_figure(self.figure(), path)
