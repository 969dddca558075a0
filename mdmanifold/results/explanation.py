"""What a map's coordinates and basins mean, as users hold it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.states.explanation import Evidence, associate
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.workflow.analysis import Analysis

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_MOST_ROWS, _FEWEST_ROWS = 6000, 500
_MOST_VALUES = 40_000_000
_BASINS_IN_ALL_PAIRS = 5
"""Beyond these, a basin is compared with the first alone."""
_WEAK = 0.5


@dataclass(frozen=True)
class Score:
    feature: str
    score: float
    """From 0 to 1: the correlation ratio, which for a straight line is |r|."""


@dataclass(frozen=True)
class Difference(Score):
    """How well a feature tells two basins apart: 1 where its values in the two never overlap."""

    means: tuple[float, float]
    """In each basin. A contact's is near 1 where it is formed."""
    unit: str


class Explanation(Listed, Mapping[str, list[Score]]):
    """For each coordinate's name, the features that follow it, best first. `between_basins` is by pair of numbers."""

    def __init__(self, analysis: Analysis, count: int = 5):
        subject, labels = analysis.map_subject, analysis.states.labels
        if count < 1:
            raise InputError(f"--count is {count}. Give the number of features to list.")
        pairs = [
            (first, second)
            for first, second in combinations(range(labels.max() + 1), 2)
            if first == 0 or second < _BASINS_IN_ALL_PAIRS
        ]
        scores: dict[str, list[Score]] = {name: [] for name in subject.record.cv_names}
        differences: dict[tuple[int, int], list[Difference]] = {pair: [] for pair in pairs}
        self._scored: list[str] = []
        for features in subject.feature_sets():
            names = features.frames.space.names
            self._scored.append(f"{features.kind} ({len(names):,})")
            size = int(np.clip(_MOST_VALUES // len(names), _FEWEST_ROWS, _MOST_ROWS))
            evidence = Evidence.draw(subject.record.cv, labels, subject.ensemble.weights, size)
            values = features.frames.take(evidence.rows)
            found = associate(evidence, values, features.periods, features.least_range, pairs)
            for ranking, row in zip(scores.values(), found.coordinates, strict=True):
                ranking += [Score(names[index], float(row[index])) for index in _best(names, row, row, count)]
            for (first, second), row in found.separations.items():
                means = found.typical[[first, second]].T * features.scale
                differences[first, second] += [
                    Difference(names[index], float(row[index]), tuple(means[index].tolist()), features.unit)
                    for index in _best(names, row, found.gaps[first, second], count)
                ]
        self._scores = {name: sorted(found, key=_falling)[:count] for name, found in scores.items()}
        self.between_basins = {
            (first + 1, second + 1): sorted(found, key=_falling)[:count]
            for (first, second), found in differences.items()
        }

    def __getitem__(self, name: str) -> list[Score]:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values: a ranking for each coordinate, and for each pair of basins under "basins 1-2" and so on."""
        pairs = {f"basins {first}-{second}": found for (first, second), found in self.between_basins.items()}
        return {name: [vars(score) for score in found] for name, found in (self._scores | pairs).items()}

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([{"of": name} | entry for name, ranking in self.to_dict().items() for entry in ranking])

    def plot(self, ax: "Axes | None" = None, *, coordinate: str = "cv1") -> "Axes":
        """A bar for each of a coordinate's best features."""
        names, scores = [entry.feature for entry in self[coordinate]], [entry.score for entry in self[coordinate]]
        with views.style.drawing_on(ax) as ax:
            views.overlays.draw_ranking(ax, coordinate, names, scores)
        return ax

    def listings(self) -> list[Listing]:
        rows = [
            [name * (rank == 0), entry.feature, f"{entry.score:.2f}"]
            for name, ranking in self.items()
            for rank, entry in enumerate(ranking)
        ]
        weak = [name for name, ranking in self.items() if ranking[0].score < _WEAK]
        notes = [f"No single feature accounts for {', '.join(weak)}."] if weak else []
        title = (
            f"What each coordinate follows, among the {' and '.join(self._scored)}. 1: fixed by it alone; 0: unrelated."
        )
        listings = [Listing(title, ["coordinate", "feature", "score"], rows, notes)]
        rows = [
            [
                f"{first} and {second}" * (rank == 0),
                entry.feature,
                f"{entry.score:.2f}",
                f"{round(entry.means[0], 3):.3g} and {round(entry.means[1], 3):.3g} {entry.unit}",
            ]
            for (first, second), ranking in self.between_basins.items()
            for rank, entry in enumerate(ranking[:3])
        ]
        title = "What tells the basins apart (1: no overlap):"
        return listings + ([Listing(title, ["basins", "feature", "score", "mean in each"], rows)] if rows else [])


def _best(names: Sequence[str], scores: np.ndarray, tie_break: np.ndarray, count: int) -> list[int]:
    """Of the contacts between two residues, which all tell the same story, only the best is kept."""
    best: dict[str, int] = {}
    for index in np.lexsort((-tie_break, -scores)):
        name = names[index]
        best.setdefault(re.sub(r"\.[^-]*", "", name) if name.startswith("contact ") else name, index)
        if len(best) == count:
            break
    return list(best.values())


def _falling(entry: Score) -> float:
    return -entry.score
