"""What a map's coordinates and basins mean, as users hold it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.states.explanation import Evidence, associate
from mdmanifold.views.descriptions import description_table
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subjects.descriptions import in_words
from mdmanifold.workflow.subjects.features import FeatureSet
from mdmanifold.workflow.subjects.maps import MapSubject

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
    """How well a feature tells two basins or systems apart: 1 where its values in the two never overlap."""

    means: tuple[float, float]
    """In each. For a contact, the share of the frames in which it is formed."""
    unit: str
    distances: tuple[float, float] | None = None
    """For a contact: the mean distance in each, in nm."""

    def in_words(self) -> str:
        if self.distances is None:
            return " and ".join(in_words(mean, self.unit) for mean in self.means)
        apart = " and ".join(in_words(distance, "nm") for distance in self.distances)
        return f"{apart}; in contact {self.means[0]:.0%} and {self.means[1]:.0%}"


class Explanation(Listed, Mapping[str, list[Score]]):
    """For each coordinate's name, the features that follow it, best first.

    `between_basins` is by pair of numbers, and `between_systems` by pair of labels.
    """

    def __init__(self, analysis: Analysis, count: int = 5):
        subject, labels, self._analysis = analysis.map_subject, analysis.states.labels, analysis
        if count < 1:
            raise InputError(f"--count is {count}. Give the number of features to list.")
        sets = [*subject.features_for(analysis.states), *subject.observable_sets()]
        self._scored = Counter[str]()
        for features in sets:
            self._scored[features.kind] += len(features.names)
        scores, differences = _rank(sets, subject, labels, count)
        self._scores = dict(zip(subject.record.cv_names, scores, strict=True))
        if (contacts := analysis.descriptions.contacts) is not None:
            differences = {
                (a, b): _of_residues(found, contacts[a] | contacts[b]) for (a, b), found in differences.items()
            }
        self.between_basins = {(first + 1, second + 1): found for (first, second), found in differences.items()}
        self.between_systems: dict[tuple[str, str], list[Difference]] = {}
        if len(subject.ensemble.systems) > 1:
            system = subject.feature("system", np.arange(len(labels)))
            for (first, second), found in _rank(sets, subject, system.values, count)[1].items():
                self.between_systems[system.categories[first], system.categories[second]] = found

    def __getitem__(self, name: str) -> list[Score]:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values: a ranking for each coordinate, and for pairs under "basins 1-2", "systems A-B" and so on."""
        pairs = {f"basins {first}-{second}": found for (first, second), found in self.between_basins.items()}
        pairs |= {f"systems {first}-{second}": found for (first, second), found in self.between_systems.items()}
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
        scored = ", ".join(f"{kind} ({size:,})" for kind, size in self._scored.items())
        title = f"What each coordinate follows, among the {scored}. 1: fixed by it alone; 0: unrelated."
        listings = [Listing(title, ["coordinate", "feature", "score"], rows, notes)]
        if self.between_basins:
            listings.append(_differences("basins", self.between_basins, 3))
        if self.between_systems:
            listings.append(_differences("systems", self.between_systems, None))
        return [*listings, description_table(self._analysis)]


def _rank(
    sets: Sequence[FeatureSet], subject: MapSubject, labels: np.ndarray, count: int
) -> tuple[list[list[Score]], dict[tuple[int, int], list[Difference]]]:
    """The best features for each coordinate, and for each pair of groups of rows."""
    pairs = [(a, b) for a, b in combinations(range(labels.max() + 1), 2) if a == 0 or b < _BASINS_IN_ALL_PAIRS]
    scores: list[list[Score]] = [[] for _ in subject.record.cv_names]
    differences: dict[tuple[int, int], list[Difference]] = {pair: [] for pair in pairs}
    for features in sets:
        names = features.names
        size = int(np.clip(_MOST_VALUES // len(names), _FEWEST_ROWS, _MOST_ROWS))
        evidence = Evidence.draw(subject.record.cv, labels, subject.ensemble.weights, size)
        values = features.read(evidence.rows)
        found = associate(evidence, values, features.periods, features.least_range, pairs)
        for ranking, row in zip(scores, found.coordinates, strict=True):
            ranking += [Score(names[index], float(row[index])) for index in _best(names, row, row, count)]
        for pair, row in found.separations.items():
            for index in _best(names, row, found.gaps[pair], count):
                means, distances = tuple(found.typical[pair, index].tolist()), None
                if features.contact_distance:
                    contacts = values[:, index]
                    means, distances = (evidence.means(x, pair) for x in (contacts > 0.5, features.distances(contacts)))
                differences[pair].append(
                    Difference(names[index], float(row[index]), means, features.units[index], distances)
                )
    return (
        [sorted(found, key=_falling)[:count] for found in scores],
        {pair: sorted(found, key=_falling)[:count] for pair, found in differences.items()},
    )


def _of_residues(ranking: list[Difference], touched: Collection[str]) -> list[Difference]:
    """Without a ligand's contacts with other residues, unless there is nothing else."""
    ends = tuple(f"-{residue}" for residue in touched)
    return [each for each in ranking if each.distances is None or each.feature.endswith(ends)] or ranking


def _differences(what: str, rankings: Mapping[Any, list[Difference]], most: int | None) -> Listing:
    rows = [
        [f"{first} and {second}" * (rank == 0), entry.feature, f"{entry.score:.2f}", entry.in_words()]
        for (first, second), ranking in rankings.items()
        for rank, entry in enumerate(ranking[:most])
    ]
    return Listing(f"What tells the {what} apart (1: no overlap):", [what, "feature", "score", "mean in each"], rows)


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
