"""Time series with known answers. Times are in frames."""

import numpy as np
from scipy.signal import lfilter


def relaxing(rng, length, time, columns=1):
    """(length, columns) motion in a harmonic well, of variance 1, whose correlation falls as exp(-lag / time)."""
    memory = np.exp(-1 / time)
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal((length, columns)), axis=0)


def switching(rng, length, time, populations=(0.5, 0.5)):
    """A Markov chain's states. At a rate of 1 / time the state is drawn afresh, which obeys detailed balance."""
    return rng.choice(len(populations), length, p=populations)[np.cumsum(rng.random(length) < 1 / time) % length]


def correlation(first, second):
    return abs(np.corrcoef(first, second)[0, 1])
