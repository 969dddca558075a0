"""The torsions and distances from which a sparse formula chooses."""

from dataclasses import dataclass

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.export.plumed.sample import Sample
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.recipes import AtomRecipe
from mdmanifold.frames.rereading import Reread
from mdmanifold.frames.trajectory_frames import TrajectoryFrames
from mdmanifold.sampling import evenly_spaced

_MOST_ATOMS, _MOST_PAIRS, _MOST_TORSIONS = 72, 2600, 1000


@dataclass(frozen=True)
class Candidate:
    name: str
    atoms: np.ndarray
    """The four of a torsion or the two of a distance, counted from 0 in the full system."""
    turns: int = 0
    """How often a torsion repeats itself in a full turn; 0 for a distance."""


@dataclass(frozen=True)
class Candidates:
    all: list[Candidate]
    columns: np.ndarray
    """(structures, columns) float32: the cosine and sine of each torsion, and each distance in nm."""
    owners: np.ndarray
    """Per column: its candidate."""


def measure_candidates(reread: Reread, frames: TrajectoryFrames, sample: Sample, xyz: np.ndarray) -> Candidates:
    """Those at the map's atoms, whose coordinates in the sample are `xyz`."""
    torsions, angles = _torsions(reread, frames, sample, xyz)
    assert isinstance(frames.recipe, AtomRecipe)
    pairs, labels, atoms = _pairs(frames.measure), frames.recipe.identity.labels, sample.atoms(frames)
    distances = [Candidate(f"distance {labels[a]}-{labels[b]}", atoms[[a, b]]) for a, b in pairs.tolist()]
    phases = angles * np.array([torsion.turns for torsion in torsions], np.float32)
    columns = np.hstack([np.cos(phases), np.sin(phases), measured("distances", pairs, xyz)])
    owners = np.append(np.arange(len(torsions)), np.arange(len(torsions) + len(distances)))
    return Candidates(torsions + distances, columns, owners)


def measured(kind: str, tuples: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """(frames, tuples): "torsions" in radians or "distances" in nm."""
    values = np.empty((len(xyz), len(tuples)), np.float32)
    if len(tuples):
        Measure(kind, np.arange(xyz.shape[1]), tuples=tuples).fill(xyz, values)  # type: ignore[arg-type]
    return values


def _torsions(
    reread: Reread, frames: TrajectoryFrames, sample: Sample, xyz: np.ndarray
) -> tuple[list[Candidate], np.ndarray]:
    own = sample.atoms(frames)
    if frames.measure.kind != "torsions":
        try:
            other = reread.frames("torsions", side_chains=True)
        except InputError:  # a cluster of atoms has none
            return [], np.empty((len(xyz), 0), np.float32)
        assert isinstance(other, TrajectoryFrames)
        frames, xyz = other, sample.xyz(other)
    measure, quadruples = frames.measure, sample.atoms(frames)[frames.measure.tuples]
    # Two short runs differ in many ways by chance, so torsions that the map cannot see are left out.
    seen = np.isin(quadruples, own).sum(axis=1) >= [4 if name.startswith("chi") else 1 for name in measure.torsions]
    kept = np.flatnonzero(seen)[evenly_spaced(seen.sum(), _MOST_TORSIONS)]
    torsions = [Candidate(measure.torsions[i], quadruples[i], round(2 * np.pi / measure.periods[i])) for i in kept]
    return torsions, measured("torsions", measure.tuples[kept], xyz)


def _pairs(measure: Measure) -> np.ndarray:
    """The map's own, or else those among its atoms and from them to the atoms that it superposes on."""
    if measure.kind in ("distances", "contacts"):
        return measure.tuples[evenly_spaced(len(measure.tuples), _MOST_PAIRS)]
    others = np.setdiff1d(measure.fit, measure.measured)
    own = measure.measured[evenly_spaced(len(measure.measured), _MOST_ATOMS // (2 if len(others) else 1))]
    atoms = np.append(own, others[evenly_spaced(len(others), _MOST_ATOMS - len(own))])
    first, second = np.triu_indices(len(atoms), 1)
    return atoms[np.column_stack([first, second])[first < len(own)]]
