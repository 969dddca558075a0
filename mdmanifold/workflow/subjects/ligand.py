"""A ligand's distances to the residues of its receptor, read again to describe its poses."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from mdmanifold.frames.ligands.measure import LigandMeasure
from mdmanifold.frames.source import Frames
from mdmanifold.frames.trajectory_frames import TrajectoryFrames
from mdmanifold.record import Contacts
from mdmanifold.workflow.subjects.features import FeatureSet

_CLOSEST_PAIRS = 20
SPREAD = f"That RMSD is of the ligand's {_CLOSEST_PAIRS} shortest distances to residues there."


class LigandDistances:
    def __init__(self, frames: Frames) -> None:
        assert isinstance(frames, TrajectoryFrames) and isinstance(frames.measure, LigandMeasure)
        self._whole, self._measure = frames.whole, frames.measure

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """(rows, pairs) in nm."""
        distinct, places = np.unique(rows, return_inverse=True)
        batches = self._whole.batches(distinct)
        return np.concatenate([self._measure.distances(xyz, cells) for _, xyz, cells, _ in batches])[places]

    def as_contacts(self, residues: Collection[str] = ()) -> FeatureSet:
        """With these residues, or with all."""
        measure, scale = self._measure, Contacts.TOUCHING
        wanted = np.isin(measure.residue_names, list(residues or measure.residue_names)).repeat(len(measure.part_names))
        names = [f"contact {pair}" for pair in compress(measure.pair_names, wanted)]

        def read(rows: np.ndarray) -> np.ndarray:
            return 1 / (1 + (self(rows)[:, wanted] / scale) ** 6)

        return FeatureSet("contacts", names, read, [""] * len(names), np.zeros(len(names)), scale)

    def spreads(self, centres: np.ndarray, groups: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The RMSD of the distances that are shortest in each centre, which no swap of atoms or of copies changes."""
        found = []
        for centre, rows in zip(self(centres), groups, strict=True):
            pairs = np.argsort(centre)[:_CLOSEST_PAIRS]
            found.append(np.sqrt(np.square(self(rows)[:, pairs] - centre[pairs]).mean(axis=1)))
        return found
