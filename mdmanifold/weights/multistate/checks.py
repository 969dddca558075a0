"""Whether runs can be joined: do they overlap, and do their frames fit the ensembles that they are said to be from?"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from mdmanifold.errors import warn
from mdmanifold.units import KJ_PER_MOL
from mdmanifold.weights.multistate.mbar import Mbar, Samples, spanning_tree

_CERTAIN = 4  # standard errors
_SMALLEST_MISTAKE = 2
"""A missing half. A factor is held against the input only if it is nearer to this than to 1."""
_THIN = 0.03
"""The least overlap that is commonly advised."""


class Mistake(NamedTuple):
    factor: float
    """The true energies over those given."""
    cause: str


def is_contradicted(factor: float, error: float) -> bool:
    """Given an apparent factor on the energies, and its relative error."""
    matters = not _SMALLEST_MISTAKE**-0.5 < factor < _SMALLEST_MISTAKE**0.5
    return matters and abs(factor - 1) > _CERTAIN * error * abs(factor)


def likely_mistakes(factor: float, error: float, kinds: Sequence[Sequence[Mistake]]) -> list[Mistake]:
    """The fewest, and at most one of each kind, that explain an apparent factor. Empty if none do."""
    if factor <= 0 or error > 0.3:
        return []
    choices = [[each for each in choice if each] for choice in product(*([None, *kind] for kind in kinds))]
    misfits = [np.log(factor / np.prod([each.factor for each in choice])) / np.hypot(error, 0.07) for choice in choices]
    best = int(np.argmin([misfit**2 + 4 * len(choice) for misfit, choice in zip(misfits, choices, strict=True)]))
    return choices[best] if abs(misfits[best]) < 3 else []


def unit_mistakes(unit: str, what: str) -> list[Mistake]:
    """Of energies that were read in `unit`."""
    return [
        Mistake(size / KJ_PER_MOL[unit], f"the {what} are in {other}, not {unit}: give --bias-unit {other}")
        for other, size in KJ_PER_MOL.items()
        if unit in KJ_PER_MOL and other != unit
    ]


def meeting(mbar: Mbar) -> np.ndarray:
    """[i, j]: whether two ensembles share a frame. With less, their offset is uncertain by over 1 kT."""
    frames = mbar.shared.sum(axis=1)
    return mbar.shared >= np.minimum(1, _THIN * np.minimum.outer(frames, frames))


def groups(mbar: Mbar) -> np.ndarray:
    """Per ensemble: a number that those have in common which meet, directly or through others."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(meeting(mbar), directed=False)[1]


def stranger(mbar: Mbar, samples: Samples, log_weight: np.ndarray) -> int | None:
    """An ensemble whose run lies elsewhere than it should: MBAR credits it with a tenth of the frames it expects to."""
    step = len(log_weight) // 200_000 + 1
    rows = np.flatnonzero(samples.counts[::step]) * step
    few, size = samples[rows], len(mbar.offsets)
    own = np.exp(mbar.offsets[few.owners] - mbar.potentials.energies(few.values, few.owners) + log_weight[rows])
    expected = np.diag(mbar.overlap) * np.bincount(few.owners, few.counts, size)
    credit = (np.bincount(few.owners, own, size) + 1) / (expected + 1)
    return int(credit.argmin()) if credit.min() < 0.1 else None


def describe_overlap(mbar: Mbar, names: Sequence[str], remedy: str) -> str:
    """A note on the weakest link that no chain of better ones can avoid, which is warned of if it is thin."""
    mutual = np.maximum(mbar.overlap, mbar.overlap.T)
    links = spanning_tree(-mutual)
    first, second = sorted(min(links, key=lambda pair: mutual[pair]))
    least, pair = mutual[first, second], f"{names[first]} and {names[second]}"
    if least < _THIN:
        warn(f"{pair} overlap by only {least:.1%}, so free energies across them rest on few frames. {remedy}")
    typical = np.median([mutual[link] for link in links])
    return f"Neighbours overlap by {typical:.0%} as a rule, and least, by {least:.1%}, between {pair}."
