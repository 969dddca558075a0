"""The kinetic map."""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.distances.landmarks import DEFAULT_COUNT
from mdmanifold.distances.mapped import MappedRows, gather
from mdmanifold.distances.rows import ArrayRows, Rows
from mdmanifold.embedding.estimator import (
    Embedding,
    Placement,
    SpaceOfRows,
    draw_seed,
    fixed_signs,
    require_count,
    require_landmarks,
)
from mdmanifold.embedding.kinetic.basis import WalkBasis, landmark_errors
from mdmanifold.embedding.kinetic.layout import drawn_in, fit_layout
from mdmanifold.embedding.kinetic.linear_stage import MOST_SLOW, LinearStage, fit_linear_stage, leftover_axes
from mdmanifold.embedding.kinetic.variational import resolved
from mdmanifold.embedding.linear.moments import Moments
from mdmanifold.embedding.space.features import LinearCoordinates
from mdmanifold.errors import InputError
from mdmanifold.parallel import single_threaded_blas
from mdmanifold.words import abridged, counted

_LANDMARKS, _POINTS_PER_LANDMARK = 256, 10
_RIDGE = 1000
_REACH = 1.5  # times the greatest length of features, and distance to a landmark, that was seen


@dataclass(eq=False, repr=False)
class KineticMap(Embedding):
    """The coordinates that change most slowly in time, which need not be those that move farthest.

    TICA of the features gives a space in which distance is the kinetic distance. There, one step of a diffusion map's
    walk to each landmark gives a smooth basis p(x). The coordinates are the combinations v . p(x) that solve
    C(lag) v = eigenvalue C(0) v, each with its eigenvalue as its standard deviation. Only those are kept that stay
    correlated on held-out frames; where they are fewer than `n_components`, principal components supply the rest.

    The rows of X are one run; `mdmanifold.embed` takes several, and pairs no frames across them.

    Parameters
    ----------
    n_components : dimensions of the map.
    lag : in frames. By default, the shortest power of two by which all but the slowest ten motions have died away.
    metric : "euclidean" for columns of features, or "rmsd" for frames, whose distances and torsions are then taken.
    periods : of the columns: one for all, or one each with 0 where not periodic.
    standardize : give the columns a common width, so that their units do not matter.
    n_landmarks : "auto" (256), a number, or "all"; at most 2,048, and one for every ten samples.

    Attributes
    ----------
    embedding_ : (samples, n_components) coordinates of the fitted samples.
    n_slow_ : the number of coordinates that time resolves: at most 10, or `n_components` if that is more.
    eigenvalues_ : each coordinate's correlation at the lag.
    spectrum_ : the leading correlations on held-out frames.
    lag_ : as used.
    """

    n_components: int = 2
    _: KW_ONLY
    lag: int | None = None
    metric: str = "euclidean"
    periods: Any = None
    standardize: bool = True
    n_landmarks: int | str = "auto"
    random_state: Any = 0

    has_own_space = True

    def check_settings(self) -> None:
        super().check_settings()
        if self.distance.name == "precomputed":
            raise InputError("The kinetic map needs features or frames, and a precomputed matrix holds only distances.")
        if self.lag is not None:
            require_count(self.lag, "The lag, in frames,")
        require_landmarks(self.n_landmarks)

    def _fit_rows(self, rows: Rows, weights: np.ndarray) -> Placement:
        self._fit(rows, weights)
        return self.place_rows(rows)

    def embed_if_resolved(self, rows: Rows) -> Placement | None:
        """As `embed_rows`, but it places nothing where time resolves nothing."""
        self._start(rows)
        with single_threaded_blas():
            self._fit(rows, np.broadcast_to(1.0, len(rows)))
        return self.place_rows(rows) if self.n_slow_ else None

    def _fit(self, rows: Rows, weights: np.ndarray) -> None:
        vars(self).pop("_parts", None)
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        linear = fit_linear_stage(rows, weights, self.distance, self.standardize, self.lag, self.n_components)
        self.projection_, self.lag_, self.stretch_ = linear.projection.to_tree(), int(linear.lag), linear.stretch
        asked = int({"auto": _LANDMARKS, "all": DEFAULT_COUNT}.get(str(self.n_landmarks), self.n_landmarks))
        count = min(asked, DEFAULT_COUNT, max(len(linear.points) // _POINTS_PER_LANDMARK, 2))
        basis = WalkBasis.covering(linear.points, count, rng)
        self.landmarks_, self.spacing_ = basis.landmarks, basis.spacing
        widest_gap = max(basis.gaps(linear.points).max(), np.median(basis.spacing))
        self.reach_ = _REACH * np.array([linear.longest, widest_gap])
        slow = self._fit_slow(linear, basis)
        self._fit_geometry(linear, slow)
        self.layout_ = fit_layout(slow * self.correlations_, linear.points, linear.weights, basis, seed)
        errors = landmark_errors(linear.points, slow[:, : self.n_components], count, rng)
        self.landmark_error_ = np.pad(errors, (0, self.n_components - len(errors))).tolist()
        self.chosen_features_ = linear.projection.features.describe()
        self.notes_ += self._findings()

    def _findings(self) -> list[str]:
        described = [f"Described the frames by {self.chosen_features_}."] * bool(self.chosen_features_)
        rest = [f"cv{number + 1}" for number in range(self.n_slow_, self.n_components)]
        supplied = f"; geometry supplies {abridged(rest, 4)}" * bool(rest)
        count = counted(self.n_slow_, "slow coordinate") if self.n_slow_ else "no coordinate"
        return [*described, f"Time resolves {count} at a lag of {counted(self.lag_, 'frame')}{supplied}."]

    def _fit_slow(self, linear: LinearStage, basis: WalkBasis) -> np.ndarray:
        points = ArrayRows(linear.points)
        folds, most = linear.pairs.folds(points, basis), max(MOST_SLOW, self.n_components)
        self.correlations_, mixtures, self.spectrum_ = resolved(folds, linear.pairs.independent, most, _RIDGE)
        # The basis sums to 1, so a shift of its coefficients centres a combination.
        mixtures = (mixtures - reduce(add, folds).mean @ mixtures) * self.correlations_
        slow = gather(MappedRows(points, lambda data: basis.combine(data, mixtures)[0]))
        signs = fixed_signs(slow, linear.weights)
        self.mixtures_, self.n_slow_ = mixtures * signs, len(signs)
        self.chosen_ = np.arange(min(self.n_slow_, self.n_components))
        return slow * signs

    def _fit_geometry(self, linear: LinearStage, slow: np.ndarray) -> None:
        """Set `geometry_`, which gives the coordinates beyond the slow ones from those and the linear space."""
        both, n_slow = np.hstack([slow, linear.points]), self.n_slow_
        used = np.ones(both.shape[1])
        used[n_slow : n_slow + min(n_slow, linear.n_resolved)] = 0  # the slow coordinates have taken their place
        moments = Moments.of(both * used, linear.weights)
        taken = np.eye(both.shape[1], n_slow) / self.correlations_
        wanted = max(self.n_components - n_slow, 0)
        axes = leftover_axes(moments.covariance, taken, wanted) * used[:, None]
        if missing := wanted - axes.shape[1]:
            self.notes_.append(f"The frames vary in only {self.n_components - missing} direction(s); the rest is zero.")
        axes = np.pad(axes, ((0, 0), (0, missing)))
        axes *= fixed_signs(rest := (both - moments.mean) @ axes, linear.weights)
        self.geometry_, self.offset_ = axes.T, moments.mean @ axes
        early, late, weights = rest[linear.pairs.early], rest[linear.pairs.late], linear.pairs.weights
        of_rest = 2 * weights @ (early * late) / np.maximum(weights @ (early**2 + late**2), 1e-300)
        self.eigenvalues_ = np.append(self.correlations_, of_rest)[: self.n_components]

    @cached_property
    def _parts(self) -> tuple[LinearCoordinates, WalkBasis]:
        return LinearCoordinates.from_tree(self.projection_), WalkBasis(self.landmarks_, self.spacing_)

    @property
    def _stretch(self) -> np.ndarray:
        """A file need not hold one."""
        return vars(self).get("stretch_", np.eye(self.landmarks_.shape[1]))

    def _space(self) -> SpaceOfRows | None:
        projection = LinearCoordinates.from_tree(self.projection_)
        stretched = LinearCoordinates(projection.features, self._stretch.T @ projection.axes)
        return stretched.dithered if projection.features.steps.any() else None

    def place(self, data: np.ndarray) -> Placement:
        (projection, basis), count = self._parts, len(self.landmarks_)
        space, lengths = projection.with_lengths(data)
        combined, gaps = basis.combine(space, np.hstack([self.mixtures_, self.layout_[:count]]))
        slow, layout = combined[:, :-2], combined[:, -2:] + Block.of(drawn_in(space)).times(self.layout_[count:].T)
        cv = slow[:, : self.n_components]
        if len(self.geometry_):
            cv = np.hstack([cv, Block.of(np.hstack([slow, space])).times(self.geometry_) - self.offset_])
        outside = (lengths > self.reach_[0]) | (gaps > self.reach_[1])
        stretched = Block.of(space).times(self._stretch.T).astype(np.float32, copy=False)
        return Placement(cv, gaps, outside, stretched, slow.astype(np.float32), layout.astype(np.float32))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_parts"}
