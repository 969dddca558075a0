"""Each state in a chemist's terms, from a small sample of its frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from mdmanifold.errors import InputError, collected_warnings
from mdmanifold.states.explanation import Evidence, associate, centres_and_widths, distinguishing
from mdmanifold.states.states import States
from mdmanifold.words import listed
from mdmanifold.workflow.subjects.base import Subject
from mdmanifold.workflow.subjects.features import FeatureSet

Found = TypeVar("Found")
Sampled = tuple[FeatureSet, np.ndarray]
"""Features, and their values in all the sampled rows."""

_SAMPLED, _FEWEST, _MOST = 1000, 24, 200
"""Frames in all, and of each state."""
_MOSTLY = 0.5**0.5
"""The correlation ratio at which a feature accounts for half of a variance."""
_SHORTLIST, _STEPS = 20, 32
_STEADY = 0.9
"""The share of that ratio which a curve must reach that only rises, or only falls."""
_MERITS = {"contacts": 0.85, "distances": 0.85}
"""The best of thousands of pairs is partly luck, and says less than a torsion or the size of the molecule."""


@dataclass(frozen=True)
class Summary:
    """A feature in each state."""

    name: str
    unit: str
    centres: np.ndarray
    """Means; circular ones for an angle."""
    widths: np.ndarray
    """Standard deviations."""


class Descriptions:
    """Each part is worked out when it is first asked for. Without the frames, the coordinates have to do."""

    def __init__(self, subject: Subject, states: States, typical_rows: Sequence[int]) -> None:
        self._subject, self._states, self._typical = subject, states, np.array(typical_rows)
        size, every_row = int(np.clip(_SAMPLED // len(states), _FEWEST, _MOST)), [slice(0, len(states.labels))]
        self._samples = [states.sample(state, size, every_row) for state in range(len(states))]
        self.problem = ""
        """Why the frames could not be read, once that has been tried."""

    @cached_property
    def traits(self) -> list[str]:
        """What marks each out, as in "phi ALA2 -77°, psi ALA2 151°"; or the condition that defines it."""
        if self._states.conditions:
            return list(self._states.conditions)
        subject = self._subject
        if self.contacts is not None and not subject.shows_observables:
            return [_touched(shares) for shares in self.contacts]
        sampled = (not subject.shows_observables and self._candidates) or self._sampled(subject.coordinate_set())
        summaries, periods, merits = zip(*(each for one in sampled for each in self._summarised(*one)), strict=True)
        centres, widths = (np.array([getattr(s, part) for s in summaries]).T for part in ("centres", "widths"))
        picks = distinguishing(centres, widths, np.array(periods), np.array(merits))
        if subject.shows_observables:
            picks = [list(range(len(summaries)))] * len(picks)
        return [", ".join(_trait(summaries[i], state) for i in sorted(own)) for state, own in enumerate(picks)]

    @cached_property
    def contacts(self) -> list[dict[str, float]] | None:
        return self._subject.contacts(self._states)

    @property
    def names(self) -> list[str]:
        given = self._states.names or [""] * len(self._states)
        return [name or self.traits[state] for state, name in enumerate(given)]

    @cached_property
    def spreads(self) -> tuple[list[float | None], str]:
        """The median distance of each one's frames from its typical frame, and the unit. For molecules, an RMSD."""
        found = self._readable(lambda: self._subject.spreads(self._typical, self._samples))
        return ([float(np.median(each)) for each in found[0]], found[1]) if found else ([None] * len(self._typical), "")

    @cached_property
    def observables(self) -> list[Summary]:
        """Those of the whole molecule, and the user's own. Without a reference, rmsd and q say little."""
        names = None if self._subject.reference is not None else ["rg", "helix", "sheet"]
        sampled = self._readable(lambda: self._sampled(*self._subject.observable_sets(names))) or []
        return [summary for one in sampled for summary, _, _ in self._summarised(*one)]

    @cached_property
    def follows(self) -> dict[str, str]:
        """For each of a map's own coordinates on the surface: a feature with which it rises or falls, if any."""
        subject, states = self._subject, self._states
        if subject.shows_observables or not self._candidates:
            return {}
        rows, sizes = np.concatenate(self._samples), np.array([len(rows) for rows in self._samples])
        labels, shares = states.labels[rows], np.bincount(states.labels, states.ensemble.weights)
        evidence = Evidence(rows, (shares / sizes)[labels], subject.ensemble.points[rows].astype(float), labels)
        scores: dict[str, dict[str, float]] = {}
        for features, values in self._candidates:
            found = associate(evidence, values, features.periods, features.least_range, []).coordinates
            for coordinate, cv, ratios in zip(subject.ensemble.coordinates, evidence.cv.T, found, strict=True):
                for i in np.argsort(-ratios, kind="stable")[: min(np.count_nonzero(ratios >= _MOSTLY), _SHORTLIST)]:
                    steady, straight = _trends(cv, values[:, i], features.periods[i], evidence.weights)
                    if steady >= _STEADY * ratios[i]:
                        score = (steady + straight) * _MERITS.get(features.kind, 1.0)
                        scores.setdefault(coordinate.name, {})[features.names[i]] = score
        return {name: max(own, key=own.__getitem__) for name, own in scores.items()}

    @cached_property
    def _candidates(self) -> list[Sampled]:
        """DSSP would take longer than all the rest."""
        subject = self._subject
        names = ["rg"] if subject.reference is None else ["rg", "rmsd", "q"]
        sets = chain(subject.observable_sets(names), subject.features_for(self._states))
        return self._readable(lambda: self._sampled(*sets)) or []

    def _sampled(self, *sets: FeatureSet) -> list[Sampled]:
        return [(features, features.read(np.concatenate(self._samples))) for features in sets]

    def _summarised(self, features: FeatureSet, values: np.ndarray) -> list[tuple[Summary, float, float]]:
        """Each with its period and merit. A contact becomes its distance."""
        as_given = features.distances if features.contact_distance else np.asarray
        parts = np.split(values, np.cumsum([len(rows) for rows in self._samples])[:-1])
        each = [centres_and_widths(as_given(part), features.periods) for part in parts]
        centres, widths = np.transpose(each, (1, 2, 0))
        names, units, merit = features.names, features.units, _MERITS.get(features.kind, 1.0)
        if features.contact_distance:
            names, units = [name.replace("contact", "distance", 1) for name in names], ["nm"] * len(names)
        summaries = map(Summary, names, units, centres, widths)
        return [(summary, period, merit) for summary, period in zip(summaries, features.periods, strict=True)]

    def _readable(self, read: Callable[[], Found]) -> Found | None:
        """Files that have moved are no reason to withhold the populations. Those that the user names now must work."""
        try:
            with collected_warnings(withheld=True):
                return read()
        except InputError as error:
            if any(given is not None for name, given in vars(self._subject.asked).items() if name != "observables"):
                raise
            self.problem = str(error)
            return None


def in_words(value: float, unit: str, width: float | None = None) -> str:
    """Lengths in angstrom.

    >>> in_words(1.234, "nm", 0.05), in_words(-76.6, "degrees"), in_words(0.12345, "")
    ('12.3 ± 0.5 Å', '-77°', '0.123')
    """
    scale, digits, suffix = {"nm": (10, ".1f", " Å"), "degrees": (1, ".0f", "°")}.get(unit, (1, ".3g", f" {unit}"))
    shown = [
        format(scale * value, "z" + digits),
        *([] if width is None else [format(scale * width, digits.replace("3", "2"))]),
    ]
    return " ± ".join(shown) + suffix.rstrip()


def _trends(cv: np.ndarray, feature: np.ndarray, period: float, weights: np.ndarray) -> tuple[float, float]:
    """The correlations of `cv` with a monotonic curve through its means along a feature, and with a straight line.

    An angle is cut open at its widest gap.
    """
    if period:
        around = np.sort(feature % period)
        gaps = np.diff(around, append=around[0] + period)
        feature = (feature - (around + gaps / 2)[gaps.argmax()]) % period
    order = np.argsort(feature)
    order = order[weights[order] > 0]
    cv, feature, weights = cv[order], feature[order], weights[order]
    step = np.arange(len(cv)) * min(_STEPS, len(cv)) // len(cv)
    means = np.bincount(step, weights * cv) / np.bincount(step, weights)
    fits = [(np.maximum.accumulate(m) + np.minimum.accumulate(m[::-1])[::-1])[step] for m in (means, -means)]
    spread = np.cov([cv, *fits, feature], aweights=weights)
    rising, falling, straight = abs(spread[0, 1:]) / np.sqrt(spread[0, 0] * np.diag(spread)[1:] + 1e-300)
    return max(rising, falling), straight


def _touched(shares: dict[str, float]) -> str:
    return listed([f"{residue} {share:.0%}" for residue, share in shares.items()], 5) or "no lasting contact"


def _trait(summary: Summary, state: int) -> str:
    return f"{summary.name.removeprefix('distance ')} {in_words(summary.centres[state], summary.unit)}"
