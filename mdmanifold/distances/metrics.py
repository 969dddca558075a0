"""How rows are compared. Later code sees only blocks of distances, so no method has an RMSD twin."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from mdmanifold.distances.block import Block
from mdmanifold.errors import InputError, require_memory
from mdmanifold.kernels.distances import blocks, pseudo_atoms
from mdmanifold.kernels.distances.euclidean import euclidean_block
from mdmanifold.kernels.distances.rmsd import centre, rmsd_block
from mdmanifold.kernels.simd import FAR, aligned_empty, as_panels, in_lanes, padded
from mdmanifold.parallel import for_each, spans, thread_count

_OPERATIONS_PER_TASK = 1e9  # a few hundredths of a second, so that Ctrl-C is prompt


class Targets(ABC):
    """A fixed set of rows, packed for measuring other rows against."""

    count: int
    width = 1
    """Numbers read per pair."""
    _plain: tuple[Any, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as plain rows, since the packing suits only this processor's vector width."""
        return type(self), self._plain

    @abstractmethod
    def fill(self, rows: np.ndarray, count: int, out: np.ndarray) -> None:
        """Write the distances to the first `count` targets into out[:, :count], which is C-contiguous float32."""

    def block(self, rows: np.ndarray, count: int | None = None) -> Block:
        """Distances to the (first `count`) targets."""
        count = self.count if count is None else count
        out = aligned_empty(len(rows), padded(count))
        self.fill(rows, count, out)
        out[:, count:] = FAR
        return Block(out, count)

    @property
    def block_height(self) -> int:
        """Rows whose block stays in cache from one kernel to the next."""
        return 24 * max(1, 8192 // self.count)

    def slabs(self, rows: np.ndarray) -> list[slice]:
        """A split of the rows into tasks: short, and enough of them for every thread."""
        height = min(_OPERATIONS_PER_TASK / (self.count * (3 * self.width + 100)), len(rows) / (4 * thread_count()))
        return spans(len(rows), 48 * max(1, int(height) // 48))

    def assign(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest target, and its distance to it."""
        index, gap = zip(*(self.block(rows[s]).nearest() for s in spans(len(rows), self.block_height)), strict=True)
        return np.concatenate(index)[:, 0], np.concatenate(gap)[:, 0]

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """(rows, targets) distances, on all cores."""
        out = _allocate(len(rows), self.count)
        for_each(lambda slab: self.fill(rows[slab], self.count, out[slab]), self.slabs(rows), "Measuring distances")
        return out

    def square(self, rows: np.ndarray) -> np.ndarray:
        """Distances among the targets' own rows: one triangle is computed, and mirrored."""
        return self._square(rows, self.count)

    def square_block(self, rows: np.ndarray) -> Block:
        return Block(self._square(rows, padded(self.count)), self.count)

    def _square(self, rows: np.ndarray, n_columns: int) -> np.ndarray:
        out = _allocate(self.count, n_columns)
        out[:, self.count :] = FAR
        self._fill_square(rows, out)
        np.fill_diagonal(out, 0)
        return out

    def _fill_square(self, rows: np.ndarray, out: np.ndarray) -> None:
        def fill(slab: slice) -> None:
            self.fill(rows[slab], slab.stop, out[slab])
            blocks.mirror(out, slab.start, slab.stop)

        for_each(fill, self.slabs(rows)[::-1], "Measuring distances")


def require_matrix_memory(n_rows: int, n_columns: int) -> None:
    remedy = "Take fewer frames with a stride, or make a map on landmarks, which needs no such matrix."
    require_memory(4 * n_rows * n_columns, f"A matrix of {n_rows:,} by {n_columns:,} distances", remedy)


def _allocate(n_rows: int, n_columns: int) -> np.ndarray:
    require_matrix_memory(n_rows, n_columns)
    return aligned_empty(n_rows, n_columns)


class _RmsdTargets(Targets):
    def __init__(self, frames: np.ndarray) -> None:
        self._plain, self.width = (frames,), frames[0].size
        self.centred, norms = centred(frames)
        self.count, self.norms = len(frames), in_lanes(norms)
        self.panels = as_panels(self.centred.transpose(0, 2, 1).reshape(len(frames), -1))

    def fill(self, rows: np.ndarray, count: int, out: np.ndarray) -> None:
        rmsd_block(*centred(rows), self.centred, self.panels, self.norms, count, out)


class _PseudoAtomTargets(Targets):
    def __init__(self, frames: np.ndarray, basis: np.ndarray) -> None:
        self._plain, self.count, self.width = (frames, basis), len(frames), frames[0].size // 8 + len(basis)
        self.size, columns = len(basis), -len(basis) % pseudo_atoms.COLUMNS
        self.basis = in_lanes(np.pad(basis.T, ((0, 0), (0, columns))))
        self.centred, shorts, measures = self._reduced(frames)
        self.panels, self.measures = as_panels(shorts.reshape(len(frames), -1)), as_panels(measures)

    def _reduced(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        full, norms = centred(frames)
        shorts, measures = np.zeros((len(full), -(-self.size // 2), 3, 2), np.int16), aligned_empty(len(full), 3)
        pseudo_atoms.reduce(full, norms, self.basis, self.size, aligned_empty(3, self.basis.shape[1]), shorts, measures)
        return full, shorts.view(np.float32)[..., 0], measures

    def fill(self, rows: np.ndarray, count: int, out: np.ndarray) -> None:
        pseudo_atoms.rmsd_block(*self._reduced(rows), self.centred, self.panels, self.measures, count, out)


def centred(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frames as (frames, 3, atoms) float32 about the origin, and half the sum of squares of each."""
    frames = frames.reshape(len(frames), -1, 3)
    if frames.dtype != np.float32:  # centre before rounding: the molecule may be far from the origin
        frames = frames - frames.mean(axis=1, keepdims=True)
    frames = np.require(frames, np.float32, ["C", "W"])
    out, norms = np.empty((len(frames), 3, frames.shape[1]), np.float32), np.empty(len(frames), np.float32)
    centre(frames, out, norms)
    return out, norms


class _EuclideanTargets(Targets):
    def __init__(self, rows: np.ndarray, periods: np.ndarray | None) -> None:
        self._plain, self.width = (rows, periods), rows.shape[1]
        self.count, self.middle = len(rows), np.median(rows[:: 1 + len(rows) // 64], axis=0)
        self.periods = np.empty(0) if periods is None else np.where(periods > 0, periods, [np.inf] * rows.shape[1])
        self.panels = as_panels(self._rounded(rows))

    def _rounded(self, rows: np.ndarray) -> np.ndarray:
        """As float32, which keeps small differences only near the origin."""
        moved = rows - self.middle
        if len(self.periods):
            periodic = np.isfinite(self.periods)
            moved[:, periodic] -= self.periods[periodic] * np.rint(moved[:, periodic] / self.periods[periodic])
        if max(moved.max(), -moved.min()) > FAR / 1000:
            raise InputError(f"The values differ by more than {FAR / 1000:.0e}. Rescale them, or remove such rows.")
        return np.ascontiguousarray(moved, np.float32)

    def fill(self, rows: np.ndarray, count: int, out: np.ndarray) -> None:
        euclidean_block(self._rounded(rows), self.panels, self.periods.astype(np.float32), count, out)


class _GivenTargets(Targets):
    """Each row already holds its distances to all the frames of the fit; the targets are some of those columns."""

    def __init__(self, columns: np.ndarray) -> None:
        self._plain, self.count, self.columns = (columns,), len(columns), columns
        self.leading = np.array_equal(columns, np.arange(len(columns)))

    def fill(self, rows: np.ndarray, count: int, out: np.ndarray) -> None:
        out[:, :count] = rows[:, :count] if self.leading else rows.take(self.columns[:count], axis=1)

    def _fill_square(self, rows: np.ndarray, out: np.ndarray) -> None:
        for_each(lambda slab: self.fill(rows[slab], self.count, out[slab]), self.slabs(rows))


@dataclass(frozen=True)
class Metric:
    name: str
    periods: np.ndarray | None = None
    pseudo_atoms: np.ndarray | None = None
    """Orthonormal (pseudo-atoms, atoms) weights, which make RMSD quick and approximate: see `with_pseudo_atoms`."""

    def __post_init__(self) -> None:
        if self.name not in {"euclidean", "rmsd", "precomputed"}:
            raise InputError(f"metric must be 'euclidean', 'rmsd' or 'precomputed', not {self.name!r}.")

    def targets(self, rows: np.ndarray, index: np.ndarray) -> Targets:
        """Pack `rows`, which are the rows `index` of the input."""
        if self.name == "precomputed":
            return _GivenTargets(index)
        if self.name == "euclidean":
            return _EuclideanTargets(rows, self.periods)
        return _RmsdTargets(rows) if self.pseudo_atoms is None else _PseudoAtomTargets(rows, self.pseudo_atoms)


def rmsd_matrix(frames: Any, other: Any = None) -> np.ndarray:
    """RMSD after optimal superposition, without reflection, for all pairs of frames.

    `frames` and `other` are each an `mdtraj.Trajectory` or a (frames, atoms, 3) array in nm, and are taken as they
    are: molecules must be whole. The result is (len(frames), len(other)) float32, within 1e-4 nm of the exact value.
    Without `other` it is square and symmetric.

    >>> rod = [[0, 0, 0], [1, 0, 0]]
    >>> longer_and_turned = [[0, 0, 0], [0, 2, 0]]
    >>> rmsd_matrix([rod, longer_and_turned]).tolist()
    [[0.0, 0.5], [0.5, 0.0]]
    """
    frames = _checked_frames(frames, "frames")
    if other is None:
        return _RmsdTargets(frames).square(frames)
    other = _checked_frames(other, "other")
    if frames.shape[1] != other.shape[1]:
        raise InputError(f"frames has {frames.shape[1]} atoms and other has {other.shape[1]}. Select the same atoms.")
    return _RmsdTargets(other).matrix(frames)


def _checked_frames(frames: Any, name: str) -> np.ndarray:
    xyz = np.asarray(getattr(frames, "xyz", frames))
    if xyz.ndim != 3 or xyz.shape[2] != 3 or not xyz.size:
        raise InputError(f"{name} must be a trajectory or a (frames, atoms, 3) array, but has shape {xyz.shape}.")
    finite = np.isfinite(xyz).all(axis=(1, 2))
    if not finite.all():
        raise InputError(f"Frame {finite.argmin()} of {name} holds NaN or infinite coordinates. Leave it out.")
    return xyz
