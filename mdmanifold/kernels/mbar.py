"""MBAR's sums over frames, without its (ensembles, frames) matrix.

`terms` is (3, dimensions, ensembles): centres c, and the factors a and b of u = sum of a (x - c)^2 + b (x - c).
"""

import numpy as np

from mdmanifold.kernels.jit import inlined, kernel

_NEGLIGIBLE = -25.0  # the logarithm of a probability. Most windows are further than this from any one frame.


@inlined
def _probabilities(
    values: np.ndarray,
    row: int,
    terms: np.ndarray,
    periods: np.ndarray,
    offsets: np.ndarray,
    energies: np.ndarray,
    logits: np.ndarray,
    near: np.ndarray,
    shares: np.ndarray,
) -> tuple[int, float]:
    """Fill `near` with the ensembles that could have made a frame, and `shares` with the probability that each did.

    Returns their number, and ln sum of exp(offset - u).
    """
    for k in range(len(offsets)):
        logits[k] = offsets[k]
    for axis in range(len(periods)):
        x, period = values[row, axis], periods[axis]
        turns = 1 / period if period else 0.0
        for k in range(len(offsets)):
            apart = x - terms[0, axis, k]
            apart -= period * np.rint(apart * turns)
            energies[axis, k] = apart * (terms[1, axis, k] * apart + terms[2, axis, k])
            logits[k] -= energies[axis, k]
    top, count, total = logits[0], 0, 0.0
    for k in range(len(offsets)):
        top = logits[k] if logits[k] > top else top
    for k in range(len(offsets)):
        near[count] = k
        count += logits[k] - top > _NEGLIGIBLE
    for i in range(count):
        shares[i] = np.exp(logits[near[i]] - top)
        total += shares[i]
    for i in range(count):
        shares[i] /= total
    return count, top + np.log(total)


@kernel
def add_derivatives(
    values: np.ndarray,
    owners: np.ndarray,
    counts: np.ndarray,
    steps: np.ndarray,
    terms: np.ndarray,
    periods: np.ndarray,
    offsets: np.ndarray,
    log_totals: np.ndarray,
    scores: np.ndarray,
    information: np.ndarray,
) -> float:
    """The log-likelihood that each frame came from its owner; its gradient by step; and minus its Hessian.

    The parameters are the offsets and then, if `scores` has room for them, a factor on each dimension's energy.
    Only the upper triangle of `information` is added to.
    """
    size, likelihood = len(offsets), 0.0
    energies, means = np.empty((len(periods), size)), np.empty(len(periods))
    logits, near, shares = np.empty(size), np.empty(size, np.intp), np.empty(size)
    for row in range(len(values)):
        count, log_totals[row] = _probabilities(values, row, terms, periods, offsets, energies, logits, near, shares)
        times, owner, step = counts[row], owners[row], steps[row]
        likelihood += times * (logits[owner] - log_totals[row])
        scores[step, owner] += times
        for i in range(count):
            k, amount = near[i], times * shares[i]
            scores[step, k] -= amount
            information[k, k] += amount
            for j in range(i, count):
                information[k, near[j]] -= amount * shares[j]
        for axis in range(scores.shape[1] - size):
            means[axis] = 0
            for i in range(count):
                means[axis] += shares[i] * energies[axis, near[i]]
            scores[step, size + axis] += times * (means[axis] - energies[axis, owner])
            for i in range(count):
                excess = times * shares[i] * (energies[axis, near[i]] - means[axis])
                information[near[i], size + axis] -= excess
                for other in range(axis + 1):
                    information[size + other, size + axis] += excess * (energies[other, near[i]] - means[other])
    return likelihood


@kernel
def add_probabilities(
    values: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    terms: np.ndarray,
    periods: np.ndarray,
    offsets: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to out[label, ensemble] each frame's weight times the probability that the ensemble made it."""
    size = len(offsets)
    energies = np.empty((len(periods), size))
    logits, near, shares = np.empty(size), np.empty(size, np.intp), np.empty(size)
    for row in range(len(values)):
        count, _ = _probabilities(values, row, terms, periods, offsets, energies, logits, near, shares)
        for i in range(count):
            out[labels[row], near[i]] += weights[row] * shares[i]
