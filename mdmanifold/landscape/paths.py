"""The lowest-barrier path between two cells of a surface, and the frames nearest to places on the map."""

import numpy as np

from mdmanifold.landscape.density import Density
from mdmanifold.landscape.lattice import Lattice

_CHUNK = 1 << 15


def lowest_barrier_path(lattice: Lattice, in_kt: np.ndarray, start: int, end: int) -> np.ndarray:
    """The cells from `start` to `end` whose highest free energy is lowest, keeping to the valley floor elsewhere.

    Unsampled cells (NaN) count as higher than any other, so they are crossed only where there is no way round.
    """
    from scipy.sparse import csgraph, csr_array

    energy = np.nan_to_num(in_kt.ravel(), nan=np.nanmax(in_kt) + 1)
    neighbours = lattice.neighbours()
    here, there = np.divmod(np.unique(np.arange(lattice.size) * lattice.size + neighbours), lattice.size)
    here, there = np.array([here, there], np.int32)[:, here < there]  # older SciPy takes no 64-bit indices
    top = np.maximum(energy[here], energy[there])

    def route(costs: np.ndarray, usable: np.ndarray | slice, spanning: bool) -> np.ndarray:
        graph = csr_array((costs[usable], (here[usable], there[usable])), shape=(lattice.size, lattice.size))
        graph = csgraph.minimum_spanning_tree(graph) if spanning else graph
        towards_end = csgraph.dijkstra(graph, directed=False, indices=end, return_predecessors=True)[1]
        cells = [start]
        while cells[-1] != end:
            cells.append(towards_end[cells[-1]])
        return np.array(cells)

    # A minimum spanning tree holds a path with the lowest possible highest point, but one that wanders.
    barrier = energy[route(top + 1, slice(None), spanning=True)].max()
    lengths = np.sqrt(lattice.squared_distances(lattice.centres(here), lattice.centres(there)))
    return route(lengths * (1 + top) ** 2, top <= barrier, spanning=False)


def nearest_rows(density: Density, targets: np.ndarray, runs: list[slice]) -> np.ndarray:
    """For each of the (n, dimensions) targets, the row of `runs` closest to it as the plot shows distance."""
    points, lattice = density.ensemble.points, density.lattice
    best, rows = np.full(len(targets), np.inf), np.zeros(len(targets), dtype=int)
    parts = (
        slice(start, min(start + _CHUNK, run.stop)) for run in runs for start in range(run.start, run.stop, _CHUNK)
    )
    for part in parts:
        for index, target in enumerate(targets):
            distances = lattice.squared_distances(points[part], target)
            closest = distances.argmin()
            if distances[closest] < best[index]:
                best[index], rows[index] = distances[closest], part.start + closest
    return rows
