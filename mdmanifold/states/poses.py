"""A ligand's states: poses, which hold on to the same residues, and one state for all the rest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from mdmanifold.options.landscape import BasinOptions
from mdmanifold.record import Contacts
from mdmanifold.states.cores import core_to_core, find_cores
from mdmanifold.states.finder.knots import with_knots
from mdmanifold.states.states import States
from mdmanifold.words import counted

UNBOUND = "unbound"

_STEADY = 2.0
"""A pose has a residue whose mean closeness, 1 - r / REACH, is this many standard deviations above nothing."""
_IN_POSE, _LEFT = 0.25, 0.02
"""Shares of a pose's closeness to its residues: a frame in it keeps more than the first, and one with less than
the second has left it, even where no valley says so."""
_CORE = 0.9  # of a pose's frames, those most like it
_LEAST_LISTED = 0.05
_NAMED = 3  # residues
_MOST_TRIED = 8  # groups beyond --count, since some may be no pose


def find_poses(find: Callable[[BasinOptions], States], options: BasinOptions, contacts: Contacts) -> States:
    """`find` gives the groups of frames that valleys set apart. Those that stay by some residue are poses."""
    found, touches = find(replace(options, count=None)), _touching(contacts).sum(axis=1) > 0
    for diffuse in np.flatnonzero(~_steady_means(found, _closeness(contacts)).any(axis=1)).tolist():
        found = with_knots(found, diffuse, touches, options.min_depth)
    states = _poses_among(found, contacts)
    wanted, notes = len(states) if options.count is None else options.count, _remarks(states, contacts)
    if wanted != len(states):
        groups = find(options)
        states = _joined(states, groups, contacts) if wanted < len(states) else states
    for count in range(wanted - 1, wanted + _MOST_TRIED):
        if len(states) < wanted and len(more := _poses_among(find(replace(options, count=count)), contacts)) <= wanted:
            states = max(states, more, key=len)
    if len(states) < wanted:
        notes.append(f"--count is {wanted}, but no more states were found: the unbound one is never divided.")
    return replace(states, notes=(*states.notes, *notes))


def occupancies(states: States, contacts: Contacts) -> list[dict[str, float]]:
    """Per state: the weighted share of its frames in which each residue is touched, largest first, down to 5%."""
    shares = _means(states.labels, states.ensemble.weights, len(states), _touching(contacts))
    return [
        {contacts.names[i]: round(float(own[i]), 4) for i in np.argsort(-own, kind="stable") if own[i] >= _LEAST_LISTED}
        for own in shares
    ]


def _poses_among(found: States, contacts: Contacts) -> States:
    ensemble, closeness, unbound = found.ensemble, _closeness(contacts), len(found)
    weights, patterns = ensemble.weights, _steady_means(found, closeness)
    steady = patterns > 0
    labels, in_core = np.full(len(ensemble), unbound, np.int16), np.zeros(len(ensemble), bool)
    most_kept = np.zeros(len(ensemble), np.float32)
    for pose in np.flatnonzero(steady.any(axis=1)):
        kept = closeness @ patterns[pose] / (patterns[pose] @ patterns[pose])
        np.maximum(most_kept, kept, out=most_kept)
        members = np.flatnonzero((found.labels == pose) & (kept > _IN_POSE))
        labels[members] = pose
        in_core[members] = found.in_core[members] & _typical(closeness[members][:, steady[pose]], weights[members])
    beyond_valley = found.in_core & (steady.sum(axis=1) == 0)[found.labels]
    has_left = most_kept < np.where(beyond_valley, _IN_POSE, _LEFT)
    if not weights[has_left].any():
        return _named(found, found.labels, found.in_core, contacts)
    # This makes all frames core where stays are no longer than the step between frames, or frames are in no order.
    in_core = find_cores(labels, _usual_exits(labels), np.where(in_core | has_left, 1, 0.5), ensemble.origin.run_starts)
    if ensemble.given is None:
        labels = core_to_core(labels, in_core, ensemble.runs)
    return _named(found, labels, in_core, contacts)


def _steady_means(states: States, closeness: csr_array) -> np.ndarray:
    """(states, residues): the mean closeness where it is steady, else 0."""
    weights = states.ensemble.weights
    means, squares = (_means(states.labels, weights, len(states), each) for each in (closeness, closeness.power(2)))
    return np.where(means**2 > _STEADY**2 * (squares - means**2), means, 0).astype(np.float32)


def _joined(states: States, groups: States, contacts: Contacts) -> States:
    """Each state goes whole to the group that has most of it. A group is unbound if its largest member is."""
    weights = states.ensemble.weights
    homes = np.array([np.bincount(groups.labels, weights * (states.labels == s)).argmax() for s in range(len(states))])
    if UNBOUND in states.names and homes[unbound := states.names.index(UNBOUND)] not in homes[:unbound]:
        homes[homes == homes[unbound]] = len(groups)
    return _named(groups, homes[states.labels], states.in_core, contacts)


def _usual_exits(labels: np.ndarray) -> np.ndarray:
    """Per row: the other state that most often follows its own."""
    steps, counts = np.flatnonzero(np.diff(labels)), np.zeros((labels.max() + 1,) * 2, int)
    np.add.at(counts, (labels[steps], labels[steps + 1]), 1)
    return counts.argmax(axis=1)[labels]


def _typical(closeness: csr_array, weights: np.ndarray) -> np.ndarray:
    """Which of a pose's frames are most like its mean. A ligand that drifts through the site is seldom so like it."""
    mean = weights @ closeness / weights.sum()
    squares = closeness.power(2).sum(axis=1) - 2 * (closeness @ mean)
    order = np.argsort(squares)
    return squares <= squares[order[np.searchsorted(np.cumsum(weights[order]), _CORE * weights.sum())]]


def _named(found: States, labels: np.ndarray, in_core: np.ndarray, contacts: Contacts) -> States:
    """Most populated first. The label after the last of `found` is the unbound state's."""
    weights = found.ensemble.weights
    populations = np.bincount(labels, weights, len(found) + 1)
    order = np.argsort(-populations, kind="stable")[: np.count_nonzero(populations)]
    number = np.zeros(len(populations), np.int16)
    number[order] = np.arange(len(order))
    labels, count = number[labels], len(order)
    keys, microstates = np.unique(found.microstates.astype(np.int64) * count + labels, return_inverse=True)
    patterns, touched = (_means(labels, weights, count, values(contacts)) for values in (_closeness, _touching))
    touched = touched >= _LEAST_LISTED
    patterns[touched.any(axis=1, keepdims=True) & ~touched] = 0
    sites = [UNBOUND if old == len(found) else _site(own, contacts) for old, own in zip(order, patterns, strict=True)]
    names = [f"{site} ({sites[:i].count(site) + 1})" if sites.count(site) > 1 else site for i, site in enumerate(sites)]
    method = (
        f"{found.method} A state was taken as a pose if the ligand kept a steady distance from some residue. All other "
        "frames, and those with under a quarter of their pose's closeness to such residues, were called unbound."
    )
    memberships = np.eye(count)[keys % count]
    return States(
        found.ensemble, labels, in_core, microstates, memberships, found.points, method, found.notes, tuple(names)
    )


def _remarks(states: States, contacts: Contacts) -> list[str]:
    names, labels, weights = states.names, states.labels, states.ensemble.weights
    if UNBOUND not in names:
        return ["The ligand never leaves the receptor, so these frames give no time or free energy of unbinding."]
    is_unbound = labels == names.index(UNBOUND)
    remarks = ["The ligand stays nowhere for long enough to make a pose."] * (len(names) == 1)
    residues, rows = _touching(contacts).T.tocsr().nonzero()
    residues, rows = residues[is_unbound[rows]], rows[is_unbound[rows]]
    if len(rows):
        starts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | (np.diff(residues, prepend=-1) != 0))
        lengths, share = np.diff(starts, append=len(rows)), weights[np.unique(rows)].sum() / weights[is_unbound].sum()
        remarks.append(
            f"In {share:.0%} of the unbound frames the ligand touches the receptor, but in no pose. Its longest such "
            f"touch is of {contacts.names[residues[starts[lengths.argmax()]]]}, for {counted(lengths.max(), 'frame')}."
        )
    return remarks + ["The unbound state's population and lifetime hold for this concentration."] * (len(names) > 1)


def _site(closeness: np.ndarray, contacts: Contacts) -> str:
    closest = np.argsort(-closeness, kind="stable")[:_NAMED]
    return "at " + ", ".join(contacts.names[index] for index in np.sort(closest[closeness[closest] > 0]))


def _closeness(contacts: Contacts) -> csr_array:
    """(rows, residues): it falls to nothing where residues cease to be near."""
    return _matrix(contacts, 1 - contacts.distances * np.float32(contacts.STEP / contacts.REACH))


def _touching(contacts: Contacts) -> csr_array:
    return _matrix(contacts, contacts.distances <= round(contacts.TOUCHING / contacts.STEP))


def _matrix(contacts: Contacts, values: np.ndarray) -> csr_array:
    """(rows, residues), from a value for each of the contacts."""
    shape = len(contacts.starts) - 1, len(contacts.names)
    starts = contacts.starts.astype(np.int32 if len(values) < 2**31 else np.int64)  # the indices take its type
    return csr_array((values.astype(np.float32), contacts.residues, starts), shape)


def _means(labels: np.ndarray, weights: np.ndarray, count: int, values: csr_array) -> np.ndarray:
    """(states, residues)"""
    shares = weights / np.maximum(np.bincount(labels, weights, count), 1e-300)[labels]
    return np.array([(shares * (labels == state)) @ values for state in range(count)])
