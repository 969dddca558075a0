"""Inputs as the subject of a clustering: read as for a map, and seen along two principal components."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdmanifold.distances.masses import MassWeighted
from mdmanifold.distances.metrics import Metric
from mdmanifold.embedding.space.principal import principal_space
from mdmanifold.errors import InputError
from mdmanifold.frames.opening import holds_tables, open_frames, open_trajectories
from mdmanifold.frames.recipes import AtomRecipe
from mdmanifold.frames.rereading import Reread
from mdmanifold.frames.source import Frames
from mdmanifold.frames.systems import Systems
from mdmanifold.frames.topology.molecules import mdtraj_element
from mdmanifold.landscape.projection import Projection
from mdmanifold.options.landscape import SourceOptions
from mdmanifold.parallel import spans
from mdmanifold.states.clusters.clustering import MOST_EXACT
from mdmanifold.units import EnergyUnit
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.plan import contacts_of
from mdmanifold.workflow.reading import ReadRows
from mdmanifold.workflow.subjects.features import Feature, FeatureSet
from mdmanifold.workflow.subjects.reread import RereadSubject


class ClusteredSubject(RereadSubject):
    """A table of one or two columns is seen along those."""

    def __init__(self, job: Job, unit: EnergyUnit, mass_weighted: bool, client: Any = None) -> None:
        frames, content = _open(job, client)
        source, space = ReadRows(frames, client), frames.space
        super().__init__(source.origin, SourceOptions())
        self.unit, self.source, self.reference = unit, frames.source, job.reading.reference
        self.has_structures, self.distance_unit = frames.recipe.has_atoms, space.unit
        self._reread = Reread(self.origin, frames.source, frames.recipe, content)
        self.metric = _by_mass(frames, content) if mass_weighted else Metric(space.metric, space.periods)
        self.rows = source.in_memory() if len(source) <= MOST_EXACT else source.kept()
        self.near = contacts_of(frames, self.rows)

        self.shows_observables = not self.has_structures and space.metric == "euclidean" and len(space.names) <= 2
        principal = principal_space(self.rows, self.metric, standardize=False)
        pieces = spans(len(source), source.piece_size)
        self._points = np.concatenate([*self.rows.map(principal.dithered, pieces, [each.start for each in pieces])])
        if self.shows_observables:
            axes = self._columns.columns(list(range(len(space.names))), np.arange(len(source)))
        else:
            axes = [Feature(f"pc{n}", values.astype(float)) for n, values in enumerate(self._points.T[:2], 1)]
        self._in_every_row |= {axis.name: axis for axis in axes}
        points, coordinates = self._along([axis.name for axis in axes])

        weighing = job.weigh(source, self.rows)
        if weighing.suspected_bias:
            raise InputError(weighing.suspected_bias)
        self.ensemble = Projection(self.origin, weighing.weights, points=points, coordinates=coordinates)
        self.note(*source.notes(), *weighing.notes)

    @property
    def reread(self) -> Reread:
        return self._reread

    def state_space(self) -> np.ndarray:
        return self._points

    def feature_sets(self) -> Iterator[FeatureSet]:
        return iter([self.coordinate_set()]) if self.metric.name == "precomputed" else super().feature_sets()

    def spreads(self, centres: np.ndarray, groups: Sequence[np.ndarray]) -> tuple[list[np.ndarray], str]:
        if self.metric.name != "precomputed":
            return super().spreads(centres, groups)
        return [distances[rows] for distances, rows in zip(self.rows[centres], groups, strict=True)], ""


def _by_mass(frames: Frames, content: Systems | Frames) -> Metric:
    if frames.space.metric != "rmsd":
        raise InputError("--mass-weighted is for the RMSD of trajectories, without --features or --fit. Leave it out.")
    assert isinstance(content, Systems)
    assert isinstance(frames.recipe, AtomRecipe)
    molecules = content.all[0].molecules
    atoms = frames.recipe.identity.find(molecules)[frames.recipe.measure.measured]
    symbols = {
        atom: symbol
        for residue in molecules.residues_of(atoms)
        for atom, symbol in zip(residue.atoms, residue.template.elements, strict=True)
    }
    masses = np.array([mdtraj_element(symbols.get(atom, "")).mass for atom in atoms])
    if not masses.all():
        raise InputError(
            f"--mass-weighted needs elements, and {np.sum(masses == 0):,} of the {len(masses):,} atoms have none, as "
            "beads and virtual sites do. Leave it out, or --select other atoms."
        )
    return MassWeighted("rmsd", masses=masses)


def _open(job: Job, client: Any) -> tuple[Frames, Systems | Frames]:
    """The frames, and what they are read again from."""
    reading = job.reading
    if reading.precomputed or holds_tables(job.inputs):
        frames = open_frames(job.inputs, reading, separate=job.separate)
        return frames, frames
    if reading.fit is None and reading.features != "xyz":  # the reference then only serves rmsd and q
        reading = replace(reading, reference=None)
    systems, frames = open_trajectories(job.inputs, reading, client=client, separate=job.separate)
    return frames, systems
