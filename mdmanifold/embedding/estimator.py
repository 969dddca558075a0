"""What all methods share: "fit these rows", "place this chunk", and a fitted state that can be stored."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from mdmanifold.distances.metrics import Metric
from mdmanifold.distances.rows import Rows
from mdmanifold.errors import InputError
from mdmanifold.parallel import single_threaded_blas
from mdmanifold.record import Tree

_UNSTORED = "embedding_", "feature_names_in_"
_STORED_NAMES = {"outlier_": "stray"}  # in files, where it is not the attribute's name less its underscore


SpaceOfRows = Callable[[np.ndarray, int], np.ndarray]
"""From a chunk of rows, and the number of its first, to their linear coordinates."""


class Placement(NamedTuple):
    """Per row."""

    cv: np.ndarray
    misfit: np.ndarray
    """How badly the map represents the frame; each method defines it. Zero is perfect."""
    outside: np.ndarray
    """Whether the frame is unlike any that the map was fitted to, or is an outlier among them."""
    space: np.ndarray | None = None
    slow: np.ndarray | None = None
    layout: np.ndarray | None = None
    """These three are as in `Record`."""


class Embedding(ABC):
    """A method's fitted state is its attributes that end in an underscore: arrays or JSON values."""

    n_components: int
    metric: str = "euclidean"
    periods: Any = None
    has_own_space = False
    space: SpaceOfRows | None = None
    """For a method without a linear space of its own: gives `Placement.space`, in the same pass over the rows."""

    @abstractmethod
    def _fit_rows(self, rows: Rows, weights: np.ndarray) -> Placement: ...

    @abstractmethod
    def place(self, data: np.ndarray) -> Placement:
        """Place a chunk of checked rows, each independently of the others."""

    def check_settings(self) -> None:
        require_count(self.n_components, "The number of components")

    def check_size(self, shape: tuple[int, ...]) -> None:
        """Refuse, before any are read, rows that are too few to map or too many for the memory."""
        if self.periods is not None and (np.shape(self.periods) not in ((), shape[1:]) or np.min(self.periods) < 0):
            raise InputError(f"periods must be one number, or one for each of {shape[1]} features, and not negative.")
        if shape[0] < 2:
            raise InputError(f"A map needs at least 2 frames, and there is {shape[0]} sample. Take more frames.")

    def embed_rows(self, rows: Rows, weights: np.ndarray | None = None) -> Placement:
        """Fit to rows that need not be in memory, and place them all."""
        self._start(rows)
        with single_threaded_blas():
            placement = self._fit_rows(rows, checked_weights(weights, len(rows)))
        self.embedding_ = placement.cv
        return placement

    def _start(self, rows: Rows) -> None:
        self.check_settings()
        self.check_size(rows.shape)
        if self.metric == "precomputed":
            _check_distances(rows)
        self.n_features_in_ = int(np.prod(rows.shape[1:]))
        self.notes_: list[str] = []

    def place_rows(self, rows: Rows) -> Placement:
        return Placement(*collect(rows, partial(_place, self._bare(), self._space())))

    def _bare(self) -> Self:
        """Only the model, to travel to a cluster."""
        return type(self).from_tree(self.to_tree())

    def _space(self) -> SpaceOfRows | None:
        return self.space

    @classmethod
    def parameter_names(cls) -> list[str]:
        return list(inspect.signature(cls).parameters)

    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameter_names()}

    def to_tree(self) -> Tree:
        fitted = [name for name in vars(self) if name.endswith("_") and name[0] != "_" and name not in _UNSTORED]
        state = {_STORED_NAMES.get(name, name[:-1]): getattr(self, name) for name in fitted}
        parameters = {name: None if name == "random_state" else value for name, value in self.parameters().items()}
        return {"parameters": parameters, "state": state}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        embedding, attributes = cls(**tree["parameters"]), {stored: name for name, stored in _STORED_NAMES.items()}
        vars(embedding).update({attributes.get(name, f"{name}_"): value for name, value in tree["state"].items()})
        return embedding

    @property
    def distance(self) -> Metric:
        return Metric(self.metric, None if self.periods is None else np.asarray(self.periods, float))


def collect(rows: Rows, function: Callable[[np.ndarray, int], list[np.ndarray]]) -> list[np.ndarray]:
    """For all rows: the arrays that `function` gives for a chunk of them and the number of its first."""
    whole: list[np.ndarray] = []
    pieces, starts = rows.pieces(), range(0, len(rows), rows.piece_size)
    with single_threaded_blas():
        for piece, part in zip(pieces, rows.map(function, pieces, starts, label="Placing frames"), strict=True):
            whole = whole or [np.empty((len(rows), *each.shape[1:]), each.dtype) for each in part]
            for array, values in zip(whole, part, strict=True):
                array[piece] = values
    return whole


def _place(model: Embedding, space: SpaceOfRows | None, data: np.ndarray, first_row: int) -> list[np.ndarray]:
    placed = model.place(data)
    placed = placed._replace(misfit=placed.misfit.astype(np.float32, copy=False))
    if space is not None:
        placed = placed._replace(space=space(data, first_row).astype(np.float32, copy=False))
    return [array for array in placed if array is not None]


def require_count(value: object, name: str, least: int = 1) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_landmarks(value: object) -> None:
    if value not in ("auto", "all"):
        require_count(value, "The number of landmarks, unless it is 'auto' or 'all',", least=2)


def draw_seed(random_state: Any) -> int:
    """From whatever scikit-learn takes as a random state."""
    state = random_state if hasattr(random_state, "randint") else np.random.RandomState(random_state)
    return int(state.randint(2**31))


def fixed_signs(coordinates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Per column of centred coordinates, the sign that turns its longer tail to the positive side."""
    skew = weights @ (coordinates * abs(coordinates))
    symmetric = abs(skew) <= 1e-4 * (weights @ coordinates**2)
    first_clear = (abs(coordinates) > 0.1 * abs(coordinates).max(axis=0)).argmax(axis=0)
    return np.where(np.where(symmetric, coordinates[first_clear, np.arange(len(skew))], skew) < 0, -1.0, 1.0)


def checked_weights(weights: Any, n_rows: int) -> np.ndarray:
    if weights is None:
        return np.broadcast_to(1.0, n_rows)
    weights = np.asarray(weights, float)
    if weights.shape != (n_rows,):
        raise InputError(f"There must be one weight for each of the {n_rows} samples, not shape {weights.shape}.")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("Weights must be finite and not negative, and at least one weight must be above zero.")
    return weights


def _check_distances(rows: Rows) -> None:
    if rows.shape != (len(rows), len(rows)):
        raise InputError(f"A precomputed distance matrix must be square, and this one has shape {rows.shape}.")
    some = np.unique(np.linspace(0, len(rows) - 1, 64).astype(int))
    corner = rows[some][:, some]
    if max(abs(corner - corner.T).max(), np.diagonal(corner).max()) > 0.02 * corner.max():
        raise InputError(
            "A precomputed matrix must be symmetric and zero on its diagonal. "
            "Is this one of similarities, or only a triangle?"
        )
