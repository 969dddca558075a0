"""Methods that work on distances: each supplies "fit these landmarks" and "place this block"."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.distances.landmarks import DEFAULT_COUNT, Landmarks, choose_landmarks, every_frame
from mdmanifold.distances.metrics import Metric, Targets
from mdmanifold.distances.pseudo_atoms import with_pseudo_atoms
from mdmanifold.distances.rows import Rows
from mdmanifold.embedding import outliers
from mdmanifold.embedding.estimator import (
    Embedding,
    Placement,
    SpaceOfRows,
    checked_weights,
    collect,
    draw_seed,
    require_landmarks,
)
from mdmanifold.errors import InputError, require_memory
from mdmanifold.parallel import single_threaded_blas, spans

BlockPlacer = Callable[[Block], tuple[np.ndarray, np.ndarray]]
"""From a block of distances to the landmarks, which it may overwrite, to coordinates and misfits."""

_DERIVED = "_targets", "_prepared"  # rebuilt from the fitted state, to suit the processor


@dataclass(eq=False, repr=False)
class LandmarkEmbedding(Embedding):
    n_components: int = 2
    _: KW_ONLY
    metric: str = "euclidean"
    periods: Any = None
    n_landmarks: int | str = "auto"
    random_state: Any = 0

    _bytes_per_pair = 4.0
    """Memory of a fit, per entry of the square matrix of landmarks."""

    @abstractmethod
    def _fit_landmarks(self, landmarks: Landmarks, distances: Block, rows: Rows) -> None:
        """Fit, given their square block of distances, which may be overwritten."""

    @abstractmethod
    def _block_placer(self) -> BlockPlacer: ...

    @property
    def distance(self) -> Metric:
        """A map keeps its pseudo-atoms, if it has any, so that new frames are measured as its own were."""
        return replace(super().distance, pseudo_atoms=getattr(self, "pseudo_atoms_", None))

    def check_settings(self) -> None:
        super().check_settings()
        require_landmarks(self.n_landmarks)

    def landmark_count(self, n_rows: int) -> int:
        return min(n_rows, int({"auto": DEFAULT_COUNT, "all": n_rows}.get(str(self.n_landmarks), self.n_landmarks)))

    def check_size(self, shape: tuple[int, ...]) -> None:
        super().check_size(shape)
        n_rows, count = shape[0], self.landmark_count(shape[0])
        job = f"An exact map of {count:,} frames" if count == n_rows else f"A map on {count:,} landmarks"
        remedy = f"Use fewer landmarks: the default, {DEFAULT_COUNT:,}, suits any number of frames."
        held = count * (12 * prod(shape[1:]) if self.metric != "precomputed" else 0)
        require_memory(self._memory(count, exact=count == n_rows) + held, job, remedy)

    def _memory(self, count: int, exact: bool) -> float:
        return count**2 * max(self._bytes_per_pair, 0 if exact else 9)

    def _fit_rows(self, rows: Rows, weights: np.ndarray) -> Placement:
        self.fit_landmarks(self._choose(self.landmark_count(len(rows)), rows, weights), rows)
        return self.place_rows(rows)

    def _choose(self, count: int, rows: Rows, weights: np.ndarray) -> Landmarks:
        self.seed_ = draw_seed(self.random_state)
        self.exact_ = count >= len(rows)
        self.pseudo_atoms_ = with_pseudo_atoms(super().distance, rows, count).pseudo_atoms
        if self.exact_:
            return every_frame(rows, self.distance, weights)
        return choose_landmarks(rows, self.distance, count, weights, self._rng())

    def fit_landmarks(self, landmarks: Landmarks, rows: Rows) -> None:
        distances = self._distances_among(landmarks)
        original = distances.map(lambda block: block.nearest()[0][:, 0])
        if (original != np.arange(len(original))).any():
            landmarks = landmarks.merged(original)
            distances = self._distances_among(landmarks)
        if len(landmarks) < 2:
            raise InputError(
                "All frames that carry weight are identical, so there is nothing to map. "
                "Check the selection (one atom has no shape) and the range of frames."
            )
        self.spacing_, self.outlier_ = outliers.among_landmarks(distances, landmarks.counts)
        self._keep(landmarks)
        self._fit_landmarks(landmarks, distances, rows)

    def _keep(self, landmarks: Landmarks) -> None:
        self.landmark_index_, self.landmark_radii_ = landmarks.index, landmarks.radii
        self.landmark_counts_, self.landmark_weights_ = landmarks.counts, landmarks.shares
        self.landmarks_ = np.empty((len(landmarks), 0)) if self.metric == "precomputed" else landmarks.data
        for name in _DERIVED:
            self.__dict__.pop(name, None)

    def _distances_among(self, landmarks: Landmarks) -> Block:
        return self.distance.targets(landmarks.data, landmarks.index).square_block(landmarks.data)

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed_)

    @cached_property
    def _targets(self) -> Targets:
        return self.distance.targets(self.landmarks_, self.landmark_index_)

    @cached_property
    def _prepared(self) -> tuple[np.ndarray, BlockPlacer]:
        return outliers.landmark_cutoffs(self.spacing_, self.outlier_), self._block_placer()

    def place(self, data: np.ndarray) -> Placement:
        return Placement(*_place_on([self], None, data, 0))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}


def embed_together(maps: Sequence[LandmarkEmbedding], rows: Rows, weights: np.ndarray | None) -> list[Placement]:
    """As `embed_rows` of each, with one choice of landmarks and one pass of distances to them.

    The maps agree in their metric, seed and number of landmarks, which is less than that of the rows.
    The `space` is that of the first.
    """
    first, count = maps[0], maps[0].landmark_count(len(rows))
    for each in maps:
        each._start(rows)
    with single_threaded_blas():
        landmarks = first._choose(count, rows, checked_weights(weights, len(rows)))
        for each in maps:
            each.seed_, each.exact_, each.pseudo_atoms_ = first.seed_, first.exact_, first.pseudo_atoms_
            each.fit_landmarks(landmarks, rows)
    arrays = collect(rows, partial(_place_on, [each._bare() for each in maps], first.space))
    return [Placement(*arrays[at : at + 3], *arrays[3 * len(maps) :]) for at in range(0, 3 * len(maps), 3)]


def _place_on(
    maps: Sequence[LandmarkEmbedding], space: SpaceOfRows | None, data: np.ndarray, first_row: int
) -> list[np.ndarray]:
    """The cv, misfit and outside of each of some maps with the same landmarks, then any space."""
    n, targets = len(data), maps[0]._targets
    outs = [(np.empty((n, each.n_components)), np.empty(n, np.float32), np.empty(n, bool)) for each in maps]
    for span in spans(n, targets.block_height):
        block = targets.block(data[span])
        closest, gap = block.nearest()
        for each, (cv, misfit, outside) in zip(maps, outs, strict=True):
            cutoffs, place_block = each._prepared
            outside[span] = gap[:, 0] > cutoffs[closest[:, 0]]
            cv[span], misfit[span] = place_block(block if each is maps[-1] else Block.of(block.values))
    arrays: list[np.ndarray] = [array for out in outs for array in out]
    return arrays if space is None else [*arrays, space(data, first_row).astype(np.float32, copy=False)]


def groups_note(group: np.ndarray, counts: np.ndarray) -> list[str]:
    """What to tell the user if the landmarks fall into several groups."""
    shares = np.sort(np.bincount(group, counts))[::-1] / counts.sum()
    if len(shares) == 1:
        return []
    listed = ", ".join(f"{100 * share:.3g}%" for share in shares[:5]) + ", ..." * (len(shares) > 5)
    return [
        f"The frames form {len(shares)} disconnected groups ({listed}) with no frames between them. "
        "The map tells them apart, but not the way or the barrier from one to another."
    ]
