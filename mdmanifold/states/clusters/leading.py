"""Clusters as `States`. There may be thousands, so only the leading ones are each a state, and the rest are one."""

import numpy as np

from mdmanifold.states.clusters.clustering import Clustering
from mdmanifold.states.defined import OTHER, sharp_microstates
from mdmanifold.states.states import States
from mdmanifold.weights.ensemble import Ensemble
from mdmanifold.words import counted


def leading_states(clustering: Clustering, ensemble: Ensemble, points: np.ndarray, listed: int) -> States:
    """The first `listed` of clusters that are in order of population. If at least two are left, they are "other"."""
    labels, shares = clustering.labels, np.bincount(clustering.labels, ensemble.weights)
    size = min(int(np.count_nonzero(shares)), listed + 1)
    has_other, notes = np.count_nonzero(shares) > size, list(clustering.notes)
    notes.append("Clusters go by distance alone, with or without a barrier. Every step over a boundary ends a stay.")
    if has_other:
        singles = np.count_nonzero(np.bincount(labels)[listed:] == 1)
        notes.append(
            f"Here {size} stands for all {len(shares) - listed:,} clusters from {size} on, "
            f"{f'{singles:,}' if singles else 'none'} of them single frames. --listed sets where these begin."
        )
    elif len(shares) > size:
        notes.append(f"Not listed: {counted(len(shares) - size, 'cluster')} of frames without weight.")
    labels = np.minimum(labels, size - 1).astype(np.int16)
    microstates, memberships = sharp_microstates(ensemble, points, labels, size)
    names = (*[""] * listed, OTHER) if has_other else ()
    in_core = np.ones(len(labels), bool)
    return States(ensemble, labels, in_core, microstates, memberships, points, clustering.method, tuple(notes), names)
