"""Which distances and torsions describe a molecule. Its frames alone tell, so any kind of molecule is served."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

_MOST_ATOMS = 1024
_PAIRS_PER_ATOM, _FEWEST_PAIRS, _MOST_PAIRS = 8, 500, 3000
_FRAMES = 16  # that show which atoms stay together


def choose_internal_coordinates(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (frames, atoms, 3): the atoms of (distances, 2) and of (torsions, 4)."""
    atoms = np.arange(0, frames.shape[1], 1 + (frames.shape[1] - 1) // _MOST_ATOMS)
    return atoms[_pairs(len(atoms))], atoms[_torsions(frames[:: 1 + len(frames) // _FRAMES, atoms])]


def _pairs(n_atoms: int) -> np.ndarray:
    """All pairs of a few atoms, else a fixed draw. It favours neighbours in the chain, which show local changes."""
    pairs = np.column_stack(np.triu_indices(n_atoms, 1))
    count = int(np.clip(_PAIRS_PER_ATOM * n_atoms, _FEWEST_PAIRS, _MOST_PAIRS))
    if len(pairs) <= count:
        return pairs
    waits = np.random.default_rng(0).exponential(np.sqrt(pairs[:, 1] - pairs[:, 0]))
    return pairs[np.sort(np.argpartition(waits, count)[:count])]


def _torsions(frames: np.ndarray) -> np.ndarray:
    """One about each inner link of the shortest tree: the bonds, or the steps from one C-alpha or bead to the next."""
    distances = np.array([pdist(frame) for frame in frames])
    links = _shortest_tree(squareform(distances.mean(axis=0) + 2 * distances.std(axis=0)))
    degree = links.sum(axis=1)

    def outer(atom: int, other: int) -> int:
        """The neighbour that leads on, rather than one that ends a branch."""
        neighbours = np.flatnonzero(links[atom])
        return max(neighbours[neighbours != other], key=degree.__getitem__)

    inner = np.argwhere(np.triu(links) & np.outer(degree > 1, degree > 1))
    return np.array([[outer(b, c), b, c, outer(c, b)] for b, c in inner], np.intp).reshape(-1, 4)


def _shortest_tree(lengths: np.ndarray) -> np.ndarray:
    """Its symmetric links, by Prim's method. SciPy's would sort all the lengths first."""
    links, joined = np.zeros(lengths.shape, bool), np.zeros(len(lengths), bool)
    gap, nearest, last = np.full(len(lengths), np.inf), np.zeros(len(lengths), np.intp), 0
    for _ in range(len(lengths) - 1):
        joined[last], gap[last] = True, np.inf
        closer = (lengths[last] < gap) & ~joined
        gap[closer], nearest[closer] = lengths[last, closer], last
        last = int(gap.argmin())
        links[last, nearest[last]] = True
    return links | links.T
