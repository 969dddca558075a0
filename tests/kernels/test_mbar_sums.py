import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from mdmanifold.kernels.mbar import add_derivatives, add_probabilities


@pytest.mark.parametrize("factors", [0, 2])
def test_sums_equal_those_of_the_whole_matrix(factors):
    rng, frames, size = np.random.default_rng(0), 200, 9
    values, periods, offsets = rng.uniform(-4, 4, (frames, 2)), np.array([0, 2 * np.pi]), rng.normal(size=size)
    terms = np.array([rng.uniform(-3, 3, (2, size)), rng.uniform(0, 3, (2, size)), rng.normal(size=(2, size))])
    owners, counts, steps = rng.integers(size, size=frames), rng.random(frames), rng.integers(4, size=frames)

    apart = values[:, :, None] - terms[0]
    apart[:, 1] = (apart[:, 1] + np.pi) % (2 * np.pi) - np.pi
    energies = terms[1] * apart**2 + terms[2] * apart
    logits = offsets - energies.sum(axis=1)
    chances, every = softmax(logits, axis=1), np.arange(frames)
    slopes = np.concatenate([np.broadcast_to(np.eye(size), (frames, size, size)), -energies[:, :factors]], axis=1)
    excess = slopes - np.einsum("npk,nk->np", slopes, chances)[:, :, None]

    totals, scores, upper = np.empty(frames), np.zeros((4, size + factors)), np.zeros((size + factors,) * 2)
    likelihood = add_derivatives(values, owners, counts, steps, terms, periods, offsets, totals, scores, upper)
    assert totals == pytest.approx(logsumexp(logits, axis=1))
    assert likelihood == pytest.approx(counts @ (logits[every, owners] - totals))
    assert scores == pytest.approx(np.eye(4)[steps].T @ (counts[:, None] * excess[every, :, owners]), abs=1e-6)
    assert upper == pytest.approx(np.triu(np.einsum("n,nk,npk,nqk->pq", counts, chances, excess, excess)), abs=1e-5)

    sums = np.zeros((4, size))
    add_probabilities(values, counts, steps, terms, periods, offsets, sums)
    assert sums == pytest.approx(np.eye(4)[steps].T @ (counts[:, None] * chances), abs=1e-8)
