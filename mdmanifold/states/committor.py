"""Boundaries between basins, where a walk on the surface is as likely to reach one as the other.

On a flat saddle the highest point is wherever the noise puts it. This boundary depends on the whole saddle instead.
"""

import numpy as np

from mdmanifold.landscape.lattice import Lattice

_LOWEST = 25
"""In kT below the highest density. All that is lower counts as level ground, lest the equations be singular."""


def solve_committors(lattice: Lattice, height: np.ndarray, minima: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(cells, basins): the chance that diffusion with the density exp(height) reaches each basin's well first.

    A well is the cells that are joined to its minimum and stand above its level.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components, laplacian
    from scipy.sparse.linalg import splu

    neighbours = lattice.neighbours()
    here, there = np.tile(np.arange(lattice.size), len(neighbours)), neighbours.ravel()
    lower, shape = np.minimum(height[here], height[there]), (lattice.size, lattice.size)
    committors = np.zeros((lattice.size, len(minima)))
    for basin, (minimum, level) in enumerate(zip(minima, levels, strict=True)):
        inside = lower > level
        lake = connected_components(coo_array((inside[inside], (here[inside], there[inside])), shape))[1]
        committors[lake == lake[minimum], basin] = 1
    free = np.flatnonzero(~committors.any(axis=1))
    conductance = np.exp(np.maximum(lower - height.max(), -_LOWEST)) * (here != there)
    flow = laplacian(coo_array((conductance, (here, there)), shape).tocsr()).tocsr()[free]
    committors[free] = splu(flow[:, free].tocsc(), "MMD_AT_PLUS_A").solve(-(flow @ committors))
    return committors
