"""How inputs belong together: as the parts of one run, as copies of one another, or not at all."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby

import numpy as np

from mdmanifold.frames.runs.clock import Clock
from mdmanifold.frames.runs.within import Peek, Runs, as_array

_PROBES = 16
_MOST_RUNS = 100  # in one file, that are compared: each costs some reads

Alike = Callable[[np.ndarray, np.ndarray, np.ndarray], bool]
"""Given what `Peek` shows of some frames, of others, and of the first ones' neighbours: whether the others are those
same frames. The neighbours tell which numbers move at all."""


@dataclass(frozen=True)
class Part:
    """One input, with its own runs decided."""

    name: str
    clock: Clock
    runs: Runs
    family: object
    """Only inputs of the same atoms and label can belong together."""
    peek: Peek | None
    alike: Alike

    def frames(self, places: np.ndarray) -> np.ndarray:
        kept = self.runs.kept
        return kept.start + places if isinstance(kept, range) else kept[places]

    def times(self, places: np.ndarray) -> np.ndarray:
        return self.clock.at(self.frames(places))

    def before(self, time: np.ndarray | float) -> np.ndarray:
        """How many of its frames precede these times."""
        time = np.asarray(time) - np.maximum(self.clock.slack(time), self.clock.step / 100)
        if self.clock.uneven is None and self.clock.step > 0 and isinstance(self.runs.kept, range):
            return np.clip(np.ceil((time - self.clock.start) / self.clock.step), 0, len(self)).astype(int)
        return np.searchsorted(self.clock.at(as_array(self.runs.kept)), time)

    def values(self, places: np.ndarray) -> np.ndarray:
        assert self.peek is not None
        if isinstance(self.runs.kept, range) and (places[1:] > places[:-1]).all():
            return self.peek(self.frames(places))
        frames, order = np.unique(self.frames(places), return_inverse=True)
        return self.peek(frames)[order]

    @cached_property
    def span(self) -> tuple[float, float]:
        """Its first and last time; NaN unless time only rises."""
        if self.clock.uneven is not None and (np.diff(self.clock.at(as_array(self.runs.kept))) <= 0).any():
            return np.nan, np.nan
        first, last = self.times(np.array([0, len(self) - 1])).tolist()
        return first, last

    def __len__(self) -> int:
        return len(self.runs.kept)


def find_copies(parts: Sequence[Part]) -> dict[int, int]:
    """The inputs whose frames another holds too, each with that other: in any format, whole, in part or thinned."""
    copies: dict[int, int] = {}
    pair = cache(lambda index, place: parts[index].values(np.array([place, place + 1])))
    for family in _families(parts, lambda index: len(parts[index]) >= 4 and parts[index].peek is not None):
        family.sort(key=lambda index: -len(parts[index]))
        spans = np.array([parts[index].span for index in family])
        seconds = np.array([parts[index].times(np.array([1]))[0] for index in family])
        # Replicas share their first frame, so the second is looked for: at its place, and at its time.
        searches = [(dict.fromkeys(family, 1), set(family), False)]
        for time in np.unique(seconds[np.isfinite(spans[:, 0])]):
            around = [family[k] for k in np.flatnonzero((spans[:, 0] <= time) & (time < spans[:, 1]))]
            if len({(parts[index].clock.start, parts[index].clock.step) for index in around}) > 1:
                places = {index: min(int(parts[index].before(time)), len(parts[index]) - 2) for index in around}
                searches.append((places, {family[k] for k in np.flatnonzero(seconds == time)}, True))
        for places, sought, by_time in searches:
            inputs = list(places)
            first, second = np.stack([pair(*each) for each in places.items()], axis=1)
            few = np.ascontiguousarray(first[:, :: first.shape[1] // 8 + 1].T)
            for rank, index in enumerate(inputs):
                if rank and index in sought and index not in copies:
                    nearest = np.abs(few[:, :rank] - few[:, rank, None]).sum(axis=0).argmin()
                    apart, usual = (np.abs(each - first[rank]).sum() for each in (first[nearest], second[rank]))
                    if apart <= usual / 4 and _holds(parts[inputs[nearest]], parts[index], by_time):
                        copies[index] = copies.get(inputs[nearest], inputs[nearest])
    return copies


def copied_runs(part: Part) -> int:
    """How many of an input's runs are copies of its others."""
    if not 0 < len(part.runs.starts) < _MOST_RUNS:
        return 0
    return len(find_copies([replace(part, runs=Runs(frames)) for frames in part.runs.rows]))


def link_parts(parts: Sequence[Part], left_out: Sequence[int]) -> dict[int, tuple[int, int]]:
    """For each input that another continues: that other, and how many of its own frames precede the restart.

    Where several replicas come in parts, the times fit in several ways. A repeated frame then decides; else the order
    given, if the times agree with it throughout; else the names.
    """
    links: dict[int, tuple[int, int]] = {}
    spans, usable = np.array([part.span for part in parts]), set(range(len(parts))).difference(left_out)
    steps = np.array([part.clock.step for part in parts])
    values = cache(lambda index, place: parts[index].values(np.array([place])))

    def repeats(early: int, late: int, kept: int) -> bool:
        if kept == len(parts[early]) or parts[early].peek is None:
            return False
        return parts[early].alike(values(early, kept), values(late, 0), values(early, kept - 1))

    for family in _families(parts, lambda index: index in usable and not np.isnan(spans[index, 0])):
        members, fits = np.array(family), list[tuple[int, int, int]]()
        starts, ends = spans[members].T
        for early in family if np.ptp(starts) else ():
            (start, end), reach = spans[early], 1.5 * np.maximum(steps[early], steps[members])
            later = np.flatnonzero((start < starts) & (starts <= end + reach) & (ends >= end))
            before = np.maximum(parts[early].before(starts[later]), 1)
            fits += ((early, late, kept) for late, kept in zip(members[later].tolist(), before.tolist(), strict=True))
        rivals = Counter(key for early, late, _ in fits for key in (early, ~late))
        candidates = []
        for early, late, kept in fits:
            # A restart repeats a little. Independent runs that cover largely the same times share no frame.
            brief = len(parts[early]) - kept <= max(1, min(len(parts[early]), len(parts[late])) // 4)
            proven = (not brief or rivals[early] + rivals[~late] > 2) and repeats(early, late, kept)
            if brief or proven:
                candidates.append((early, late, kept, proven))
        links |= _best_links(candidates, [part.name for part in parts])
    return links


def _best_links(candidates: list[tuple[int, int, int, bool]], names: list[str]) -> dict[int, tuple[int, int]]:
    in_order = {late for _, late, *_ in candidates} == {late for early, late, *_ in candidates if late == early + 1}

    def evidence(candidate: tuple[int, int, int, bool]) -> tuple[int, ...]:
        early, late, _, proven = candidate
        pair, follows = (names[early], names[late]), late == early + 1
        common = (len(os.path.commonprefix(both)) for both in (pair, [n[::-1] for n in pair]))  # noqa: RUF071
        return proven, in_order and follows, *common, follows

    links, ended, begun = dict[int, tuple[int, int]](), set[int](), set[int]()
    for _, equals in groupby(sorted(candidates, key=evidence, reverse=True), evidence):
        free = [(early, late, kept) for early, late, kept, _ in equals if early not in ended and late not in begun]
        earlier, later = Counter(each[0] for each in free), Counter(each[1] for each in free)
        links |= {early: (late, kept) for early, late, kept in free if earlier[early] == later[late] == 1}
        ended.update(earlier)  # where nothing decides, nothing is joined
        begun.update(later)
    return links


def _families(parts: Sequence[Part], eligible: Callable[[int], bool]) -> list[list[int]]:
    families = defaultdict(list)
    for index in filter(eligible, range(len(parts))):
        families[parts[index].family].append(index)
    return [family for family in families.values() if len(family) > 1]


def _holds(original: Part, copy: Part, by_time: bool) -> bool:
    own = np.unique(np.linspace(1, 0.95 * (len(copy) - 2), _PROBES).astype(int))
    places = original.before(copy.times(own)) if by_time else own
    if places.max() >= len(original):
        return False
    return copy.alike(copy.values(own), original.values(places), copy.values(own + 1))
