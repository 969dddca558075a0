"""The width of the diffusion kernel: local scales, or one bandwidth for all frames."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

SCALE_NEIGHBOURS = 20
"""A local scale s is the RMS distance to so many landmarks. Counting frames instead would blur rare states."""
LOCAL_STEEPNESS = 2
"""The kernel is exp(-2 D^2 / (s_i s_j))."""
TAIL = 1e-5
"""The weight of a slowly falling term of the kernel, which orders groups that never meet by their distance."""
_LINK = 1e-4


def kernel_sum_curve(distances: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Rows of bandwidths h, the mean of exp(-D^2 / h) over pairs, and the slope of its logarithm against ln h."""
    some = slice(None, None, 1 + len(counts) // 512)
    squares, weights = distances[some].astype(float) ** 2, np.outer(counts[some], counts)
    apart = squares > 0
    histogram, edges = np.histogram(np.log(squares[apart]), 512, weights=weights[apart])
    bandwidths = np.exp(np.linspace(edges[0] - 2, edges[-1] + 2, 200))
    exponents = np.exp((edges[1:] + edges[:-1]) / 2) / bandwidths[:, None]
    sums = weights[~apart].sum() + np.exp(-exponents) @ histogram
    return np.array([bandwidths, sums / weights.sum(), (exponents * np.exp(-exponents)) @ histogram / sums])


def linked_groups(kernel: np.ndarray) -> np.ndarray:
    """Per point, its group: the walk as good as never steps from one group to another."""
    return connected_components(csr_array(kernel > _LINK), directed=False)[1]
