"""Markov chains with known rates, and `States` built from their labels."""

import numpy as np

from mdmanifold.record import Origin
from mdmanifold.states.states import States
from mdmanifold.weights.ensemble import Ensemble


def transition_matrix(populations, flows):
    """Reversible, with `flows[i, j]` transitions a frame each way."""
    matrix = np.zeros((len(populations),) * 2)
    for (i, j), flow in flows.items():
        matrix[i, j], matrix[j, i] = flow / populations[i], flow / populations[j]
    return matrix + np.diag(1 - matrix.sum(axis=1))


def chain(rng, matrix, length, start):
    leaving, states, stays, total = 1 - np.diag(matrix), [], [], 0
    targets = np.cumsum(matrix - np.diag(np.diag(matrix)), axis=1)
    while total < length:
        states.append(start)
        stays.append(rng.geometric(leaving[start]))
        total += stays[-1]
        start = int(targets[start].searchsorted(rng.random() * targets[start, -1], "right"))
    return np.repeat(states, stays)[:length]


def true_passage_times(matrix):
    times = np.zeros(matrix.shape)
    for target in range(len(matrix)):
        rest = np.arange(len(matrix)) != target
        times[rest, target] = np.linalg.solve(np.eye(rest.sum()) - matrix[rest][:, rest], np.ones(rest.sum()))
    return times


def states_of(runs, points=None, time=None, microstates=None, in_core=None):
    """From each run's labels. By default the states are points, and their own microstates."""
    labels, lengths = np.concatenate(runs), [len(run) for run in runs]
    starts, size = np.cumsum([0, *lengths[:-1]]), labels.max() + 1
    trajectory = np.repeat(np.arange(len(runs)), lengths)
    origin = Origin(
        tuple(f"run{run}" for run in range(len(runs))),
        (),
        tuple(range(len(runs))),
        tuple(lengths),
        trajectory,
        np.arange(len(labels)) - starts[trajectory],
        np.full(len(labels), np.nan) if time is None else time,
        starts,
    )
    microstates = labels if microstates is None else microstates
    memberships = np.zeros((microstates.max() + 1, size))
    memberships[microstates, labels] = 1
    return States(
        ensemble=Ensemble(origin),
        labels=labels,
        in_core=np.ones(len(labels), bool) if in_core is None else in_core,
        microstates=microstates,
        memberships=memberships,
        points=labels[:, None].astype(float) if points is None else points,
        method="known",
    )
