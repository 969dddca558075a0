"""Stand-ins for the few atoms of a saved map that a new system lacks, such as the C-beta of a residue now glycine."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Completion:
    """Each missing atom is held where the map's first frame has it, relative to three nearby atoms."""

    present: np.ndarray
    """Per atom of the map."""
    anchors: np.ndarray
    """(missing atoms, 3): places among the atoms that are present."""
    offsets: np.ndarray
    """(missing atoms, 3): along the anchors' axes."""

    @classmethod
    def of(cls, structure: np.ndarray, present: np.ndarray) -> "Completion":
        known, lacking = structure[present], structure[~present]
        anchors = np.array([_anchors(known, atom) for atom in lacking])
        return cls(present, anchors, np.einsum("mij,mj->mi", _axes(known[anchors]), lacking - known[anchors[:, 0]]))

    def __call__(self, xyz: np.ndarray) -> np.ndarray:
        """From (frames, present atoms, 3) to (frames, all atoms, 3)."""
        complete, corners = np.empty((len(xyz), len(self.present), 3), np.float32), xyz[:, self.anchors]
        complete[:, self.present] = xyz
        complete[:, ~self.present] = corners[:, :, 0] + np.einsum("mi,fmij->fmj", self.offsets, _axes(corners))
        return complete


def _anchors(known: np.ndarray, atom: np.ndarray) -> list[int]:
    """The two nearest atoms, and the nearest that is well off their line."""
    first, second, *others = np.argsort(np.linalg.norm(known - atom, axis=1))[:20]
    along, arms = _unit(known[second] - known[first]), _unit(known[others] - known[first])
    return [first, second, others[np.argmax(np.abs(arms @ along) < 0.9)]]


def _axes(corners: np.ndarray) -> np.ndarray:
    """Orthonormal rows (..., 3, 3) from triangles (..., 3, 3)."""
    along = _unit(corners[..., 1, :] - corners[..., 0, :])
    normal = _unit(np.cross(along, corners[..., 2, :] - corners[..., 0, :]))
    return np.stack([along, np.cross(normal, along), normal], axis=-2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
