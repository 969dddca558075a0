"""Diffusion maps."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from mdmanifold.distances.block import Block, Triangle
from mdmanifold.distances.landmarks import DEFAULT_COUNT, Landmarks
from mdmanifold.distances.rows import Rows
from mdmanifold.embedding.classical import rough_scaling
from mdmanifold.embedding.diffusion import bandwidth as widths
from mdmanifold.embedding.diffusion.coordinate_choice import Choice, localised, transient, without_repeats
from mdmanifold.embedding.diffusion.walk import GUARD_VECTORS, Kernel, solve_walk
from mdmanifold.embedding.estimator import Placement, fixed_signs
from mdmanifold.embedding.landmark_embedding import BlockPlacer, LandmarkEmbedding, groups_note
from mdmanifold.embedding.outliers import are_few
from mdmanifold.errors import InputError
from mdmanifold.parallel import ordered_map, spans

_SQUARE_LIMIT = 4096  # frames of an exact map; beyond it only a rounded triangle is held
_OUTLIER_ROUNDS = 3
_MOST_GROUPS = 20


@dataclass(eq=False, repr=False, kw_only=True)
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
    skip_harmonics : pass over eigenvectors that are functions of earlier ones, and of those with nearly equal
        eigenvalues take the mixture that adds most to the map. Without it the coordinates are plain eigenvectors.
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

    bandwidth: float | str = "local"
    alpha: float = 0.5
    diffusion_time: float = 1
    skip_harmonics: bool = True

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
        return (
            1.1 * count**2 + super()._memory(DEFAULT_COUNT, exact=False)
            if exact and count > _SQUARE_LIMIT
            else super()._memory(count, exact)
        )

    def _holds_triangle(self, rows: Rows) -> bool:
        return _SQUARE_LIMIT < len(rows) <= self.landmark_count(len(rows))

    def _fit_rows(self, rows: Rows, weights: np.ndarray) -> Placement:
        if not self._holds_triangle(rows):
            return super()._fit_rows(rows, weights)
        # Coarse to fine: landmarks give the scales, the outliers and a start.
        self.fit_landmarks(self._choose(DEFAULT_COUNT, rows, weights), rows)
        kernel, start = self._triangle_kernel(rows[:], weights)
        self._solve(kernel, rows, start.shape[1], start)
        self._note_repeats()
        sums = kernel @ self._weighted(self._moments()).T
        return Placement(*self._from_moments(sums[:, 1:] / sums[:, :1]), self.outlier_)

    def _note_repeats(self) -> None:
        if self.independent_ < self.n_components:
            self.notes_.append(f"The coordinates after cv{self.independent_} only repeat earlier ones.")

    def _fit_landmarks(self, landmarks: Landmarks, distances: Block, rows: Rows) -> None:
        if self.bandwidth == "local" or not self._set_bandwidth(distances, required=not self._holds_triangle(rows)):
            self._set_local_scales(distances)
        self._positions = rough_scaling(distances.values, np.where(self.outlier_, 1e-30, landmarks.shares), 16).T
        kernel = self._to_kernel(distances, self.factors_).values.astype(float)
        # A landmark's own frames do not lie on it. Taking them to would slow the walk, and mix close eigenvectors.
        np.fill_diagonal(kernel, np.exp(-((landmarks.radii * self.factors_) ** 2)) + self.tail_)
        for attempt in range(_OUTLIER_ROUNDS):
            marks = self._solve(kernel, rows, 4 * self.n_components + 6)
            if not marks.any() or attempt == _OUTLIER_ROUNDS - 1:
                break
            # Outliers also distort the other vectors near them, so solve again without them.
            sizes = abs(self._candidates[:, marks]) * ~self.outlier_[:, None]
            self.outlier_ |= (sizes > 0.2 * sizes.max(axis=0)).any(axis=1)
        if self.spectrum_[0] > 0.999:
            kept = ~self.outlier_
            self.notes_ += groups_note(widths.linked_groups(kernel[kept][:, kept]), landmarks.counts[kept])
        if not self._holds_triangle(rows):
            self._note_repeats()

    def _set_local_scales(self, distances: Block) -> None:
        self.bandwidth_: float | None = None
        self.tail_, self.least_scale_ = widths.TAIL, 0.01 * float(np.median(self.spacing_))
        self.scale_masses_ = ~self.outlier_ / min(widths.SCALE_NEIGHBOURS, np.count_nonzero(~self.outlier_))
        self.factors_ = distances.map(self._factors)

    def _set_bandwidth(self, distances: Block, required: bool) -> bool:
        """Take one bandwidth for all frames. Return whether it connects the landmarks."""
        counts = self.landmark_counts_
        if self.bandwidth == "auto":
            self.bandwidth_curve_ = curve = widths.kernel_sum_curve(distances.values, counts)
        self.bandwidth_ = float(curve[0, curve[2].argmax()] if self.bandwidth == "auto" else self.bandwidth)
        while True:
            self.tail_, self.factors_ = 0.0, self._factors(distances)
            group = widths.linked_groups(self._to_kernel(Block.of(distances.values), self.factors_).values)
            sizes = np.bincount(group, counts)
            outlier = are_few(sizes, sizes.max() / 10)[group]
            n_groups = len(np.unique(group[~outlier]))
            if counts[outlier].sum() / counts.sum() <= 0.05 and n_groups <= min(_MOST_GROUPS, len(counts) // 2):
                self.outlier_, self.tail_ = outlier, widths.TAIL * (n_groups > 1)
                return True
            if self.bandwidth != "auto":
                break
            self.bandwidth_ *= 2
        if required:
            raise InputError(
                f"The bandwidth {self.bandwidth_:g} is too small: it breaks the frames into {len(sizes):,} "
                f"unconnected groups. Neighbours here need about {np.quantile(self.spacing_, 0.9) ** 2:.2g} or "
                "more (a squared distance, in nm^2 for RMSD). Or leave the bandwidth out, for local scales."
            )
        return False

    def _factors(self, block: Block) -> np.ndarray:
        """Per row, f of the kernel exp(-D^2 f_i f_j)."""
        if self.bandwidth_ is not None:
            return np.full(len(block), self.bandwidth_**-0.5, np.float32)
        scales = np.maximum(block.neighbourhood_radius(self.scale_masses_, 1), self.least_scale_)
        return widths.LOCAL_STEEPNESS**0.5 / scales

    def _to_kernel(self, block: Block, row_factors: np.ndarray) -> Block:
        return block.to_affinity(row_factors, self.factors_, self.tail_)

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        """(1 + columns, landmarks): the kernel's products with these are a mean's divisor and its sums."""
        return (np.vstack([np.ones(len(values)), values.T]) * self.attraction_).astype(np.float32, order="C")

    def _stepper(self, values: np.ndarray) -> BlockPlacer:
        """From distances to the mean of the landmarks' `values` after one step of the walk, and the rows' factors."""
        # A frame whose nearest landmark is an outlier must still reach those that the walk visits.
        vectors, unvisited = self._weighted(values), np.s_[:, np.flatnonzero(self.attraction_ == 0)]

        def step(block: Block) -> tuple[np.ndarray, np.ndarray]:
            factors = self._factors(block)
            sums = self._to_kernel(block.exclude(unvisited), factors).times(vectors)
            return sums[:, 1:] / sums[:, :1], factors

        return step

    def _solve(self, kernel: Kernel, rows: Rows, count: int, start: np.ndarray | None = None) -> np.ndarray:
        """Keep the best vectors of the walk. Return which of those passed over on the way mark outliers."""
        walk = solve_walk(kernel, np.where(self.outlier_, 0, self.landmark_weights_), self.alpha, count, start)
        self.attraction_, self.spectrum_, self._candidates = walk.attraction, walk.values, walk.vectors
        real = walk.values > 0
        counts = np.where(self.outlier_, 0, self.landmark_counts_)

        def values_after(points: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
            later = rows.later(self.landmark_index_[points], lag)
            if self.exact_:
                position = np.full(len(rows) + 1, -1)
                position[self.landmark_index_] = np.arange(len(counts))
                return points[position[later] >= 0], walk.vectors[position[later][position[later] >= 0]]
            points, later, step = points[later >= 0], later[later >= 0], self._stepper(walk.vectors)
            blocks = ordered_map(lambda span: step(self._targets.block(rows[later[span]]))[0], spans(len(later), 96))
            return points, np.vstack([walk.vectors[:0], *blocks]) / np.where(real, walk.values, 1)

        def choose(usable: np.ndarray) -> Choice:
            if self.skip_harmonics:
                return without_repeats(walk, usable, self.n_components, self._positions)
            return Choice(np.flatnonzero(usable)[: self.n_components].tolist(), np.eye(len(usable)))

        rare = few = np.zeros_like(real)
        if self.bandwidth_ is None or self.bandwidth == "auto":
            rare, few = localised(walk.vectors, counts)
        choice = choose(usable := real & ~few)
        if (rare & choice.used).any():  # only then is it worth reading more frames
            choice = choose(usable := usable & ~transient(walk.vectors, counts, rare, values_after))
        chosen, self._used = choice.columns, choice.used
        self.independent_ = len(chosen)
        rest = [column for column in np.argsort(~usable, kind="stable").tolist() if column not in chosen]
        self.chosen_ = np.array([*chosen, *rest][: self.n_components])
        mixtures = choice.mixtures[:, self.chosen_]
        self.eigenvalues_, self.vectors_ = walk.values @ mixtures**2, walk.vectors @ mixtures
        self.vectors_ *= fixed_signs(self.vectors_, walk.stationary)
        if len(chosen) < self.n_components:
            return real & ~usable
        return few & (np.arange(len(few)) < self.chosen_.max())

    def _triangle_kernel(self, data: np.ndarray, weights: np.ndarray) -> tuple[Triangle, np.ndarray]:
        """Make every frame a landmark. Return their kernel, and the present eigenvectors extended to them."""
        last = max([self.chosen_.max() + GUARD_VECTORS, *np.flatnonzero(self._used)])
        count = int(min(last + 1, np.count_nonzero(self.spectrum_)))
        step, targets, n = self._stepper(self._candidates[:, :count]), self._targets, len(data)

        def extend(span: slice) -> tuple[np.ndarray, ...]:
            block = targets.block(data[span])
            return block.nearest()[0][:, 0], *step(block)

        parts = ordered_map(extend, spans(n, targets.block_height))
        owner, start, self.factors_ = map(np.concatenate, zip(*parts, strict=True))
        self.exact_, self.spacing_, self.outlier_ = True, self.spacing_[owner], self.outlier_[owner]
        self._positions = self._positions[owner]
        if self.bandwidth == "local":
            self.scale_masses_ = np.bincount(self.landmark_index_, self.scale_masses_, n)
        elif self.bandwidth_ is None:  # too small for the landmarks, it may still join all the frames
            self.bandwidth_, self.tail_ = float(self.bandwidth), 0.0
            self.factors_[:] = self.bandwidth_**-0.5
        self._keep(Landmarks.of_all(data, weights))
        targets = self._targets
        return Triangle(n, lambda s: self._to_kernel(targets.block(data[s], s.stop), self.factors_[s])), start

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
