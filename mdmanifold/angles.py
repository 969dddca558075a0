"""Quantities that are periodic."""

import numpy as np


def wrapped(differences: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The short way round, along the last axis. A period of 0 stands for none.

    >>> wrapped(np.array([350.0, 350.0]), np.array([360, 0]))
    array([-10., 350.])
    """
    if not np.any(periods):
        return differences
    return differences - periods * np.rint(differences / np.where(periods, periods, np.inf))
