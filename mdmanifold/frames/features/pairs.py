"""Which pairs of atoms give distances and contacts."""

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.topology.molecules import Residue

MOST_COLUMNS = 250_000
MOST_CANDIDATES = 5_000_000  # pairs that are searched for contacts
_ALL_CONTACTS = 5_000  # up to this many pairs are all kept
_RESIDUE_CONTACT, _ATOM_CONTACT = 0.8, 0.45  # nm
_NEIGHBOURS = 2  # residues along a chain, which always touch


def choose_distances(measure: Measure, n_rows: int) -> np.ndarray:
    return _all_pairs(measure, MOST_COLUMNS, "distances", n_rows)


def choose_contacts(
    measure: Measure, residues: list[Residue], sample: np.ndarray, distance: float | None, n_rows: int
) -> tuple[np.ndarray, float]:
    """Pairs and contact distance, given each atom's residue. `sample` shows which of many pairs ever come close."""
    pairs = _all_pairs(measure, MOST_CANDIDATES, "contacts", n_rows)
    residue, chain = np.array([(own.index, own.chain) for own in residues]).T
    if distance is None:
        one_per_residue = any(len(np.unique(residue[side])) == len(np.unique(side)) > 1 for side in pairs.T)
        distance = _RESIDUE_CONTACT if one_per_residue else _ATOM_CONTACT
    first, second = pairs.T
    apart = np.abs(residue[first] - residue[second])
    in_one_chain = (chain[first] == chain[second]) & (chain[first] >= 0)
    distant = apart > np.where(in_one_chain, _NEIGHBOURS, 0)
    pairs = next(kept for kept in (pairs[distant], pairs[apart > 0], pairs) if len(kept))
    if len(pairs) > _ALL_CONTACTS:
        lengths, closest = np.empty((1, len(pairs)), np.float32), np.full(len(pairs), np.inf, np.float32)
        distances = Measure("distances", measure.measured, tuples=pairs)
        for frame in sample:
            distances.fill(frame[None], lengths)
            np.minimum(closest, lengths[0], out=closest)
        pairs = pairs[closest <= max(1.5 * distance, np.sort(closest)[_ALL_CONTACTS - 1])]
    _refuse_beyond(len(pairs), MOST_COLUMNS, "contacts", n_rows)
    return pairs, float(distance)


def _all_pairs(measure: Measure, most: int, kind: str, n_rows: int) -> np.ndarray:
    """Among the measured atoms; or, where other atoms are fitted, from the measured atoms to those."""
    own, others = measure.measured, np.setdiff1d(measure.fit, measure.measured)
    count = len(own) * len(others) or len(own) * (len(own) - 1) // 2
    if not count:
        raise InputError(f"One atom has no {kind}. Select more, or name its surroundings with --fit.")
    _refuse_beyond(count, most, kind, n_rows)
    if len(others):
        return np.column_stack([np.repeat(own, len(others)), np.tile(others, len(own))])
    return own[np.column_stack(np.triu_indices(len(own), 1))]


def _refuse_beyond(count: int, most: int, kind: str, n_rows: int) -> None:
    if count > most:
        raise InputError(
            f"These atoms give {count:,} {kind} in each frame, and the limit is {most:,}. They would need "
            f"{4e-6 * count:,.1f} MB of memory a frame, {4e-9 * count * n_rows:,.1f} GB for the {n_rows:,} frames. "
            'Select fewer atoms, as with --select "name CA", or use the default features, which take any number.'
        )
