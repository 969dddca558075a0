"""Diffusion maps."""

from numbers import Real
from typing import Any

import numpy as np

from mdmanifold.distances.landmarks import DEFAULT_COUNT, Landmarks
from mdmanifold.distances.metrics import nearest, neighbourhood_radius, row_products
from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.diffusion.bandwidth import (
    LOCAL_STEEPNESS,
    SCALE_NEIGHBOURS,
    TAIL,
    kernel_sum_curve,
    linked_groups,
)
from mdmanifold.embedding.diffusion.coordinate_choice import marks_strays, without_repeats
from mdmanifold.embedding.diffusion.walk import GUARD_VECTORS, Triangle, Walk, solve_walk
from mdmanifold.embedding.estimator import STRAY_FRAMES, Placement
from mdmanifold.embedding.landmark_embedding import BlockPlacer, LandmarkEmbedding, by_slab, groups_note
from mdmanifold.errors import InputError
from mdmanifold.kernels.affinity import to_affinity
from mdmanifold.kernels.simd import FAR, in_lanes
from mdmanifold.parallel import ordered_map, spans

_SQUARE_LIMIT = 4096  # frames of an exact map; beyond it only a float32 triangle is held
_STRAY_ROUNDS = 3
_MOST_GROUPS = 20


class DiffusionMap(LandmarkEmbedding):
    """Coordinates along which a random walk between similar frames moves most slowly.

    The walk steps from i to j in proportion to K_ij w_j / (K w)_j^alpha. The coordinates are its right eigenvectors,
    of unit variance, times eigenvalue^diffusion_time. New frames are placed by Nystrom's formula.

    Parameters
    ----------
    n_components : dimensions of the map.
    bandwidth : "local" scales the kernel to each frame's neighbourhood and needs no tuning. A number is h in
        K = exp(-D^2 / h), and "auto" takes the h at which the sum of K grows fastest.
    alpha : 0 keeps the influence of the sampled density, 1 removes it, and 0.5 mimics diffusion in the free energy.
    diffusion_time : steps of the walk.
    skip_harmonics : pass over eigenvectors that are functions of earlier ones.
    metric : "euclidean", "rmsd" or "precomputed".
    periods : of Euclidean features: one for all, or one each with 0 where not periodic.
    n_landmarks : "auto" (all of up to 2,048 samples, else that many), a number, or "all".

    Attributes
    ----------
    embedding_ : (samples, n_components) coordinates of the fitted samples.
    eigenvalues_ : of the returned coordinates. With local scales they are not rates.
    spectrum_, chosen_ : all computed eigenvalues below the trivial 1, and the positions of those returned.
    bandwidth_ : h, or None with local scales.
    bandwidth_curve_ : with "auto": rows of h, the mean of K, and the slope of that log-log curve.
    """

    _bytes_per_pair = 22

    def __init__(
        self,
        n_components: int = 2,
        *,
        bandwidth: float | str = "local",
        alpha: float = 0.5,
        diffusion_time: float = 1,
        skip_harmonics: bool = True,
        metric: str = "euclidean",
        periods: Any = None,
        n_landmarks: int | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.bandwidth = bandwidth
        self.alpha = alpha
        self.diffusion_time = diffusion_time
        self.skip_harmonics = skip_harmonics
        self.metric = metric
        self.periods = periods
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def check_settings(self) -> None:
        super().check_settings()
        width = self.bandwidth
        if width not in ("local", "auto") and not (isinstance(width, Real) and 0 < float(width) < np.inf):
            raise InputError(f"The bandwidth must be 'local', 'auto' or a positive number, not {width!r}.")
        if not 0 <= self.alpha <= 1:
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha!r}.")
        if not 0 <= self.diffusion_time < np.inf:
            raise InputError(f"The diffusion time must be 0 or more, not {self.diffusion_time!r}.")

    def _memory(self, count: int, exact: bool) -> float:
        return 2.1 * count**2 if exact and count > _SQUARE_LIMIT else super()._memory(count, exact)

    def _fit_rows(self, rows: Rows, weights: np.ndarray) -> Placement:
        if _SQUARE_LIMIT < len(rows) <= self._landmark_count(len(rows)):
            return self._fit_triangle(rows, weights)
        return super()._fit_rows(rows, weights)

    def _fit_landmarks(self, landmarks: Landmarks, distances: np.ndarray, rows: Rows) -> None:
        kernel = self._kernel_among(landmarks, distances)
        # A landmark's own frames do not lie on it. Taking them to would slow the walk, and mix close eigenvectors.
        np.fill_diagonal(kernel, np.exp(-((landmarks.radii * self.factors_) ** 2)) + self.tail_)
        count = 4 * self.n_components + 6
        for attempt in range(_STRAY_ROUNDS):
            walk = solve_walk(kernel, np.where(self.stray_, 0, landmarks.shares), self.alpha, count)
            spoilt = self._choose_coordinates(walk, rows)
            if not spoilt.any() or attempt == _STRAY_ROUNDS - 1:
                break
            # Strays also distort the other vectors near them, so solve again without them.
            sizes = abs(walk.vectors[:, spoilt]) * ~self.stray_[:, None]
            self.stray_ |= (sizes > 0.2 * sizes.max(axis=0)).any(axis=1)
        if walk.values[0] > 0.999:
            kept = ~self.stray_
            self.notes_ += groups_note(linked_groups(kernel[kept][:, kept]), landmarks.counts[kept])
        self._note_repeats()

    def _kernel_among(self, landmarks: Landmarks, distances: np.ndarray) -> np.ndarray:
        """Settle the kernel's width, and return the kernel as a square float64 matrix."""
        n = len(landmarks)
        self.bandwidth_: float | None = None
        if self.bandwidth == "local":
            self.tail_, self.least_scale_ = TAIL, 0.01 * float(np.median(self.spacing_))
            self.scale_masses_ = ~self.stray_ / min(SCALE_NEIGHBOURS, np.count_nonzero(~self.stray_))
            self.factors_ = by_slab(self._factors, distances)
            return self._to_kernel(distances, self.factors_)[:, :n].astype(float)
        if self.bandwidth == "auto":
            self.bandwidth_curve_ = kernel_sum_curve(distances, landmarks.counts)
            self.bandwidth_ = float(self.bandwidth_curve_[0, self.bandwidth_curve_[2].argmax()])
        else:
            self.bandwidth_ = float(self.bandwidth)
        while True:
            self.tail_, self.factors_ = 0.0, np.full(n, self.bandwidth_**-0.5, np.float32)
            group = linked_groups(self._to_kernel(in_lanes(distances), self.factors_)[:, :n])
            sizes = np.bincount(group, landmarks.counts)
            self.stray_ = (sizes <= min(STRAY_FRAMES, sizes.max() / 10))[group]
            lost = landmarks.counts[self.stray_].sum() / landmarks.counts.sum()
            if lost <= 0.05 and len(np.unique(group[~self.stray_])) <= min(_MOST_GROUPS, n // 2):
                break
            if self.bandwidth != "auto":
                raise InputError(
                    f"The bandwidth {self.bandwidth_:g} is too small: it breaks the frames into {len(sizes):,} "
                    f"unconnected groups. Neighbours here need about {np.quantile(self.spacing_, 0.9) ** 2:.2g} or "
                    "more (a squared distance, in nm^2 for RMSD). Or leave the bandwidth out, for local scales."
                )
            self.bandwidth_ *= 2
        self.tail_ = TAIL * (np.ptp(group[~self.stray_]).item() > 0)
        return self._to_kernel(distances, self.factors_)[:, :n].astype(float)

    def _factors(self, block: np.ndarray) -> np.ndarray:
        """Per row, f of the kernel exp(-D^2 f_i f_j)."""
        if self.bandwidth_ is not None:
            return np.full(len(block), self.bandwidth_**-0.5, np.float32)
        scales = np.maximum(neighbourhood_radius(block, self.scale_masses_, 1), self.least_scale_)
        return LOCAL_STEEPNESS**0.5 / scales

    def _to_kernel(self, block: np.ndarray, row_factors: np.ndarray) -> np.ndarray:
        to_affinity(block, row_factors, in_lanes(self.factors_, self.factors_[0]), self.tail_)
        return block

    def _stepper(self, values: np.ndarray) -> BlockPlacer:
        """From distances to the mean of the landmarks' `values` after one step of the walk, and the rows' factors."""
        vectors = in_lanes(np.vstack([np.ones(len(values)), values.T]) * self.attraction_)
        # A frame whose nearest landmark is a stray must still reach those that the walk visits.
        unvisited = np.flatnonzero(self.attraction_ == 0)

        def step(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            factors = self._factors(block)
            block[:, unvisited] = FAR
            sums = row_products(self._to_kernel(block, factors), vectors)
            return sums[:, 1:] / sums[:, :1], factors

        return step

    def _choose_coordinates(self, walk: Walk, rows: Rows) -> np.ndarray:
        """Keep the best vectors of a walk. Return which of those passed over on the way mark stray frames."""
        self.attraction_, self.spectrum_ = walk.attraction, walk.values
        real = walk.values > 0
        step, counts = self._stepper(walk.vectors), np.where(self.stray_, 0, self.landmark_counts_)

        def values_after(points: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
            later = rows.later(self.landmark_index_[points], lag)
            if self.exact_:
                position = np.full(len(rows) + 1, -1)
                position[self.landmark_index_] = np.arange(len(counts))
                return points[position[later] >= 0], walk.vectors[position[later][position[later] >= 0]]
            points, later = points[later >= 0], later[later >= 0]
            blocks = ordered_map(lambda span: step(self._targets.block(rows[later[span]]))[0], spans(len(later), 96))
            return points, np.vstack([walk.vectors[:0], *blocks]) / np.where(real, walk.values, 1)

        few = fleeting = np.zeros_like(real)
        if self.bandwidth in ("local", "auto"):
            few, fleeting = marks_strays(walk.vectors, counts, values_after)
        usable = real & ~few & ~fleeting
        chosen = np.flatnonzero(usable).tolist()
        if self.skip_harmonics:
            chosen = without_repeats(walk, usable, self.n_components)
        self.independent_ = len(chosen)
        rest = [column for column in np.argsort(~usable, kind="stable").tolist() if column not in chosen]
        self.chosen_ = np.array([*chosen, *rest][: self.n_components])
        self.eigenvalues_, self.vectors_ = walk.values[self.chosen_], walk.vectors[:, self.chosen_]
        self._candidates = walk.vectors
        if len(chosen) < self.n_components:
            return real & ~usable
        return few & (np.arange(len(few)) < self.chosen_.max())

    def _note_repeats(self) -> None:
        if self.independent_ < self.n_components:
            self.notes_.append(f"The coordinates after cv{self.independent_} only repeat earlier ones.")

    def _block_placer(self) -> BlockPlacer:
        step = self._stepper(self._moments())
        return lambda block: self._from_moments(step(block)[0])

    def _moments(self) -> np.ndarray:
        return np.column_stack([self.vectors_, (self.vectors_**2).sum(axis=1)])

    def _from_moments(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coordinates, and as misfit how widely a frame's neighbours are scattered over the map."""
        scatter = np.maximum(means[:, -1] - (means[:, :-1] ** 2).sum(axis=1), 0) / self.n_components
        growth = np.where(self.eigenvalues_ > 0, self.eigenvalues_, 1) ** (self.diffusion_time - 1)
        return means[:, :-1] * growth, np.sqrt(scatter)

    def _fit_triangle(self, rows: Rows, weights: np.ndarray) -> Placement:
        """The exact map of many frames. A map on landmarks gives it its scales, its strays and a start."""
        pilot = DiffusionMap(**self.parameters())
        pilot.notes_, pilot.n_features_in_ = [], self.n_features_in_
        few = pilot._choose(DEFAULT_COUNT, rows, weights)
        try:
            pilot.fit_landmarks(few, rows)
        except InputError:  # a bandwidth too small for landmarks may still join all the frames
            pilot.bandwidth = "local"
            pilot.fit_landmarks(few, rows)
        data, count = rows[:], int(min(pilot.chosen_.max() + 1 + GUARD_VECTORS, np.count_nonzero(pilot.spectrum_)))
        step = pilot._stepper(pilot._candidates[:, :count])

        def survey(span: slice) -> tuple[np.ndarray, ...]:
            block = pilot._targets.block(data[span])
            return nearest(block)[0][:, 0], *step(block)

        surveys = ordered_map(survey, spans(len(rows), pilot._targets.block_height))
        owner, start, factors = map(np.concatenate, zip(*surveys, strict=True))
        self.__dict__.update(pilot.to_fitted_state(), exact_=True, factors_=factors)
        self.spacing_, self.stray_ = pilot.spacing_[owner], pilot.stray_[owner]
        if self.bandwidth == "local":
            self.scale_masses_ = np.bincount(pilot.landmark_index_, pilot.scale_masses_, len(rows))
        elif self.bandwidth != "auto":
            self.bandwidth_, self.factors_ = float(self.bandwidth), np.full_like(factors, float(self.bandwidth) ** -0.5)
            self.tail_ *= pilot.bandwidth == self.bandwidth
        self._keep(Landmarks.of_all(data, weights))

        def block(slab: slice) -> np.ndarray:
            return self._to_kernel(self._targets.block(data[slab], slab.stop), self.factors_[slab])

        slabs = spans(len(rows), 96)
        kernel = Triangle(slabs, list(ordered_map(block, slabs, "Measuring distances")))
        walk = solve_walk(kernel, np.where(self.stray_, 0, self.landmark_weights_), self.alpha, count, start)
        self._choose_coordinates(walk, rows)
        sums = kernel @ (np.column_stack([np.ones(len(rows)), self._moments()]) * self.attraction_[:, None])
        return Placement(*self._from_moments(sums[:, 1:] / sums[:, :1]), self.stray_)
