"""Tables with one state, and with two."""

import numpy as np
from scipy.signal import lfilter


def correlated(rng, length, dimensions, memory):
    """Motion in a harmonic well of unit width, with this correlation from one frame to the next."""
    noise = rng.normal(size=(length + 3000, dimensions))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=0)[3000:]


def ring(rng, angles):
    return np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 0.1, (len(angles), 2))


def two_gaussians(rng, length, dimensions, share, apart=4):
    truth, points = rng.random(length) < share, rng.normal(size=(length, dimensions))
    points[:, 0] += apart * truth
    return points, truth


ONE_STATE = {
    "Gaussian, 1 by 0.1": lambda rng: rng.normal(size=(5000, 2)) * [1, 0.1],
    "Gaussian in 10 dimensions": lambda rng: rng.normal(size=(5000, 10)),
    "Uniform box": lambda rng: rng.random((5000, 3)),
    "Noisy ring": lambda rng: ring(rng, rng.uniform(0, 2 * np.pi, 5000)),
    "Diffusion round a ring": lambda rng: ring(rng, rng.normal(0, 0.2, 5000).cumsum()),
    "Slow harmonic well": lambda rng: correlated(rng, 5000, 6, 0.99),
}
