"""Shortest paths on a graph of neighbours."""

import numpy as np

from mdmanifold.kernels.jit import kernel
from mdmanifold.kernels.simd import FAR, LANES, lane_bits, load, splat, spread, store


@kernel
def shortest_paths(
    starts: np.ndarray, neighbours: np.ndarray, lengths: np.ndarray, first_source: int, out: np.ndarray
) -> None:
    """Fill a vector of columns of `out` with the path lengths from those nodes to all, in a graph in CSR form.

    The sources share the lanes of a vector, and a queue revisits a node whenever any lane has improved.
    """
    n = len(starts) - 1
    found, queue, waiting = np.empty(n * LANES, np.float32), np.empty(n, np.intp), np.zeros(n, np.bool_)
    for node in range(n):
        store(found, node * LANES, splat(FAR))
    head = size = 0
    for source in range(first_source, min(first_source + LANES, n)):
        found[source * LANES + source - first_source] = 0
        queue[size], waiting[source], size = source, True, size + 1
    while size:
        node = queue[head]
        waiting[node], head, size = False, (head + 1) % n, size - 1
        here = load(found, node * LANES)
        for edge in range(starts[node], starts[node + 1]):
            other = neighbours[edge]
            via, known = here + spread(lengths, edge), load(found, other * LANES)
            store(found, other * LANES, min(via, known))
            if lane_bits(via < known) and not waiting[other]:
                queue[(head + size) % n], waiting[other], size = other, True, size + 1
    for node in range(n):
        store(out, node * out.shape[1] + first_source, load(found, node * LANES))


@kernel
def shortest_via(paths: np.ndarray, index: np.ndarray, distance: np.ndarray, out: np.ndarray) -> None:
    """out[row] = min over k of distance[row, k] + paths[index[row, k]]."""
    width = paths.shape[1]
    for row in range(len(index)):
        for k in range(index.shape[1]):
            start, step = index[row, k] * width, distance[row, k]
            for j in range(0, width, LANES):
                via = load(paths, start + j) + step
                store(out, row * width + j, min(via, load(out, row * width + j)) if k else via)
