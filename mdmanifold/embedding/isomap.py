"""Isomap."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from mdmanifold.distances.block import Block
from mdmanifold.distances.landmarks import Landmarks
from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.classical import classical_scaling
from mdmanifold.embedding.estimator import require_count
from mdmanifold.embedding.landmark_embedding import BlockPlacer, LandmarkEmbedding, groups_note


@dataclass(eq=False, repr=False, kw_only=True)
class Isomap(LandmarkEmbedding):
    """Classical scaling of the lengths of shortest paths between neighbouring frames.

    Groups that share no neighbours are joined where they come closest, and `notes_` says so.

    Parameters
    ----------
    n_components : dimensions of the map, whose unit is that of the distances.
    n_neighbors : nearest landmarks that each is linked to.
    metric : "euclidean", "rmsd" or "precomputed".
    periods : of Euclidean features: one for all, or one each with 0 where not periodic.
    n_landmarks : "auto" (all of up to 2,048 samples, else that many), a number, or "all".

    Attributes
    ----------
    embedding_ : (samples, n_components) coordinates of the fitted samples.
    eigenvalues_ : the variance of each coordinate.
    spectrum_ : the same, for a few more coordinates.
    """

    _bytes_per_pair = 17

    n_neighbors: int = 10

    def check_settings(self) -> None:
        super().check_settings()
        require_count(self.n_neighbors, "The number of neighbours")

    def _fit_landmarks(self, landmarks: Landmarks, distances: Block, rows: Rows) -> None:
        n = len(landmarks)
        near = distances.map(lambda block: block.nearest(min(self.n_neighbors + 1, n))[0][:, 1:])
        ends = np.array([np.repeat(np.arange(n), near.shape[1]), near.ravel()])
        group = connected_components(_graph(ends, distances.values))[1]
        self.notes_ += groups_note(group, landmarks.counts)
        graph = _graph(np.hstack([ends, _bridges(group, distances.values)]), distances.values)
        self.graph_ = {"starts": graph.indptr, "neighbours": graph.indices, "lengths": graph.data}
        squares = Block.of_shortest_paths(**self.graph_).values.astype(float) ** 2
        weights = np.where(self.outlier_, 0, landmarks.shares)
        self.spectrum_, projection, self.centre_ = classical_scaling(squares, weights, self.n_components + 4)
        self.eigenvalues_, self.projection_ = self.spectrum_[: self.n_components], projection[: self.n_components]
        self.coordinates_ = squares @ self.projection_.T - self.projection_ @ self.centre_

    def _block_placer(self) -> BlockPlacer:
        paths, weights = Block.of_shortest_paths(**self.graph_), np.where(self.outlier_, 0, self.landmark_weights_)
        weights /= weights.sum()
        vectors = np.vstack([self.projection_, weights], dtype=np.float32)
        offset, variance = self.projection_ @ self.centre_, self.eigenvalues_.sum()

        def place_block(block: Block) -> tuple[np.ndarray, np.ndarray]:
            block.to_geodesics(paths, min(self.n_neighbors, len(paths)))
            block.values **= 2
            sums = block.times(vectors)
            coordinates = sums[:, :-1] - offset
            # The misfit compares the mean square of the paths to all landmarks with the same on the map.
            on_map = (coordinates**2).sum(axis=1) + variance
            return coordinates, np.sqrt(abs(1 - on_map / sums[:, -1]))

        return place_block


def _graph(ends: np.ndarray, distances: np.ndarray) -> csr_array:
    """The undirected graph of the (2, edges) ends."""
    i, j = np.divmod(
        np.unique([ends[0] * len(distances) + ends[1], ends[1] * len(distances) + ends[0]]), len(distances)
    )
    return coo_array((distances[i, j], (i, j)), shape=(len(distances),) * 2).tocsr()


def _bridges(group: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """The (2, groups - 1) ends of the shortest edges that join all groups, by Prim's algorithm."""
    n, ends = len(group), np.empty((2, group.max()), np.intp)
    joined, gap, partner, newest = np.zeros(n, bool), np.full(n, np.inf), np.zeros(n, np.intp), 0
    for bridge in ends.T:
        members = np.flatnonzero(group == group[newest])
        joined[members] = True
        closest = members[distances[members].argmin(axis=0)]
        lengths = distances[closest, np.arange(n)]
        partner, gap = np.where(lengths < gap, closest, partner), np.minimum(lengths, gap)
        newest = int(np.where(joined, np.inf, gap).argmin())
        bridge[:] = newest, partner[newest]
    return ends
