"""What is computed from a whole frame to give a row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from mdmanifold import kernels
from mdmanifold.frames.features.symmetry import Symmetry
from mdmanifold.frames.source import Space
from mdmanifold.record import Tree


def _no_indices() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Measure:
    """All indices are places among the atoms that are read for the map."""

    kind: Literal["rmsd", "xyz", "torsions", "distances", "contacts", "ligand"]
    measured: np.ndarray
    fit: np.ndarray = field(default_factory=_no_indices)
    """If any, every frame is superposed on `reference` by these atoms, and not again for each pair."""
    reference: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    symmetries: tuple[Symmetry, ...] = ()
    tuples: np.ndarray = field(default_factory=_no_indices)
    """Per column: the four atoms of a torsion, or the two of a distance or contact."""
    torsions: tuple[str, ...] = ()
    periods: np.ndarray = field(default_factory=lambda: np.empty(0))
    contact_distance: float = 0.0

    def to_tree(self) -> Tree:
        tree = {name: getattr(self, name) for name in self.__dataclass_fields__}
        symmetries = {str(index): dict(vars(symmetry)) for index, symmetry in enumerate(self.symmetries)}
        return tree | {"torsions": list(self.torsions), "symmetries": symmetries}

    @classmethod
    def from_tree(cls, tree: Tree) -> "Measure":
        saved = tree.get("symmetries", {})
        symmetries = tuple(Symmetry(**saved[str(index)]) for index in range(len(saved)))
        return replace(cls(**tree), torsions=tuple(tree["torsions"]), symmetries=symmetries)

    def describe(self) -> str:
        atoms, count = f"{len(self.measured):,} atoms", f"{len(self.tuples):,}"
        fitted = f"superposition of {len(self.fit):,} atoms on a reference"
        return {
            "rmsd": f"the RMSD of {atoms} after {fitted if len(self.fit) else 'optimal superposition of each pair'}",
            "xyz": f"the coordinates of {atoms} after {fitted}",
            "torsions": f"{count} torsion angles",
            "distances": f"{count} distances among {atoms}",
            "contacts": f"{count} smooth contacts, 1 / (1 + (r / {self.contact_distance:g} nm)⁶), among {atoms}",
        }[self.kind]

    def space(self, labels: list[str]) -> Space:
        """`labels` names each atom that is read."""
        if self.kind == "torsions":
            return Space("euclidean", (len(self.torsions),), self.torsions, self.periods, "rad")
        if self.kind in ("distances", "contacts"):
            names = tuple(f"{self.kind[:-1]} {labels[a]}-{labels[b]}" for a, b in self.tuples.tolist())
            return Space("euclidean", (len(names),), names, unit="nm" if self.kind == "distances" else "")
        if not len(self.fit):
            return Space("rmsd", (len(self.measured), 3), unit="nm")
        names = tuple(f"{axis} {labels[atom]}" for atom in self.measured.tolist() for axis in "xyz")
        return Space("euclidean", (len(names),), names, unit="nm")

    def place(self, xyz: np.ndarray) -> np.ndarray:
        """Superpose whole frames (frames, atoms, 3) and relabel symmetric atoms, in place."""
        if len(self.fit):
            superpose(xyz, self.fit, self.reference)
        for symmetry in self.symmetries:
            symmetry.relabel(xyz)
        return xyz

    def fill(self, xyz: np.ndarray, rows: np.ndarray, cells: np.ndarray | None = None) -> None:
        """Write the float32 `rows` for whole frames, which are changed. Only a ligand needs their periodic `cells`."""
        self.place(xyz)
        if self.kind == "torsions":
            cosines = np.empty_like(rows)
            kernels.geometry.torsion_legs(xyz, self.tuples, rows, cosines)
            np.arctan2(rows, cosines, out=rows)
            twofold = np.flatnonzero(self.periods < 6)
            rows[:, twofold] -= np.pi * np.rint(rows[:, twofold] / np.pi)
        elif self.kind in ("distances", "contacts"):
            kernels.geometry.pair_distances(
                xyz, self._runs, self.contact_distance, np.empty((3, xyz.shape[1]), np.float32), rows
            )
        else:
            chosen = xyz if len(self.measured) == xyz.shape[1] else xyz.take(self.measured, axis=1)
            # After a common fit, the Euclidean distance between rows scaled so is the RMSD.
            scale = len(self.measured) ** -0.5 if self.kind == "rmsd" and len(self.fit) else 1
            np.multiply(chosen.reshape(rows.shape), np.float32(scale), out=rows)

    @cached_property
    def _runs(self) -> np.ndarray:
        """The pairs as rows of: an atom, its first partner, the number of consecutive partners."""
        starts = np.flatnonzero((np.diff(self.tuples, axis=0, prepend=-2) != [0, 1]).any(axis=1))
        return np.column_stack([self.tuples[starts], np.diff(starts, append=len(self.tuples))])


def superpose(xyz: np.ndarray, fit: np.ndarray, reference: np.ndarray) -> None:
    """Move frames (frames, atoms, 3) in place, so that their `fit` atoms best match `reference` (fit atoms, 3)."""
    centre = reference.mean(axis=0, dtype=np.float64)
    kernels.geometry.superpose(xyz, fit, np.ascontiguousarray(reference - centre), np.empty((2, 4, 4)))
    if np.abs(centre).max() > 1e-6:
        xyz += centre.astype(np.float32)


def upright(structure: np.ndarray) -> np.ndarray:
    """Centred, and turned to an orientation that depends on its shape alone, not on how it lay in the box."""
    centred = structure - structure.mean(axis=0, dtype=np.float64)
    # Two fixed mixtures of the atoms give two directions. Principal axes would leave their signs open.
    phases = np.outer([1.0, 2.4], np.arange(len(centred)) + 0.5) ** 2
    axes, triangle = np.linalg.qr((np.cos(phases) @ centred).T)
    first, second = (axes * np.where(np.diag(triangle) < 0, -1, 1)).T
    return centred @ np.column_stack([first, second, np.cross(first, second)])
