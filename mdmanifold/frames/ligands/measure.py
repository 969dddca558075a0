"""A ligand's place on its receptor, as its closeness to each residue."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from mdmanifold import kernels
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.source import Space
from mdmanifold.record import Contacts, Tree
from mdmanifold.words import counted

REACH = Contacts.REACH


@dataclass(frozen=True, kw_only=True)
class LigandMeasure(Measure):
    """A row holds (1 - r / REACH)^2 for each residue and each part of the ligand, r being their closest approach.

    That has no plateau at short range, on which frames that merely brush the surface would pile up like a state.
    `measured` are the ligand's atoms, molecule by molecule. `fit` and `reference` only orient structures.
    """

    molecule_starts: np.ndarray
    """Where each molecule starts in `measured`, and where the last one ends."""
    parts: np.ndarray
    """Per measured atom. Copies of a molecule have the same parts."""
    part_names: list[str]
    receptor: np.ndarray
    residue_starts: np.ndarray
    """Likewise, in `receptor`."""
    residue_names: list[str]

    @classmethod
    def from_tree(cls, tree: Tree) -> "LigandMeasure":
        return cls(**{name: value for name, value in tree.items() if name not in ("torsions", "symmetries")})

    def describe(self) -> str:
        return (
            f"the closeness, (1 - r / {REACH:g} nm)² within {REACH:g} nm, of {counted(len(self.part_names), 'part')} "
            f"of the ligand to {counted(len(self.residue_names), 'residue')}, r being the least distance between "
            "their heavy atoms"
        )

    @property
    def pair_names(self) -> list[str]:
        return [f"{part}-{residue}" for residue in self.residue_names for part in self.part_names]

    def space(self, labels: list[str]) -> Space:
        names = tuple(f"closeness {pair}" for pair in self.pair_names)
        return Space("euclidean", (len(names),), names)

    def fill(self, xyz: np.ndarray, rows: np.ndarray, cells: np.ndarray | None = None) -> None:
        assert cells is not None
        self._approach(xyz, cells, REACH, rows)
        rows *= np.float32(-1 / REACH)
        rows += 1
        np.square(rows, out=rows)

    def distances(self, xyz: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """(frames, columns) in nm, however long."""
        rows = np.empty((len(xyz), len(self.residue_names) * len(self.part_names)), np.float32)
        self._approach(xyz, cells, 1e6, rows)
        return rows

    def near(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many residues are near in each row, which, and their distances as `Contacts` has them."""
        closest = reduce(np.maximum, (rows[:, part :: len(self.part_names)] for part in range(len(self.part_names))))
        row, residues = np.nonzero(closest)
        distances = np.ceil(REACH / Contacts.STEP * (1 - np.sqrt(closest[row, residues])))
        indices = residues.astype(np.min_scalar_type(len(self.residue_names)))
        return np.bincount(row, minlength=len(rows)), indices, distances.astype(np.uint8)

    def _approach(self, xyz: np.ndarray, cells: np.ndarray, reach: float, rows: np.ndarray) -> None:
        out = rows.reshape(len(rows), len(self.residue_names), len(self.part_names))
        kernels.contacts.closest_approaches(
            xyz, cells, self.receptor, self.residue_starts, self.measured, self.molecule_starts, self.parts, reach, out
        )
