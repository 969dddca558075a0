"""Which formula computes each coordinate of a map, and which value a bias should act on."""

from dataclasses import dataclass

import numpy as np

from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError
from mdmanifold.export.plumed.candidates import measure_candidates
from mdmanifold.export.plumed.full import FullFormula, fit_full
from mdmanifold.export.plumed.sample import FAITHFUL, Error, Sample
from mdmanifold.export.plumed.sparse import SparseFormula, fit_sparse
from mdmanifold.frames.rereading import Reread
from mdmanifold.frames.trajectory_frames import TrajectoryFrames
from mdmanifold.record import Record

USELESS = 0.5
"""The error at which a formula misses a quarter of a coordinate's variance."""
_STAND_IN = 0.3  # error; a sum that holds nine tenths of the variance is pushed in place of a costly formula


@dataclass(frozen=True)
class Coordinate:
    """At least one of the formulas is given. With both, the full one computes it and the sparse one is for the bias."""

    name: str
    sparse: SparseFormula | None
    full: FullFormula | None

    @property
    def error(self) -> Error:
        formula = self.full or self.sparse
        assert formula is not None
        return formula.error

    @property
    def is_of_torsions(self) -> bool:
        return bool(self.sparse and not self.full and all(term.turns for term, _ in self.sparse.terms))

    @property
    def pushed(self) -> str:
        """The label of what a bias acts on."""
        return f"{self.name}_sum" if self.sparse and (self.full or self.sparse.curve) else self.name

    @property
    def pushed_values(self) -> np.ndarray:
        """For each structure of the sample."""
        if self.sparse:
            return self.sparse.sums
        assert self.full is not None
        return self.full.values


def choose_formulas(
    record: Record, reread: Reread, frames: TrajectoryFrames, sample: Sample, only_full: bool
) -> list[Coordinate]:
    xyz, columns, is_linear = sample.xyz(frames), range(len(record.cv_names)), METHODS[record.model.method].is_linear
    sparse: dict[int, SparseFormula] = {}
    if not only_full:
        candidates = measure_candidates(reread, frames, sample, xyz)
        fits = {column: fit_sparse(candidates, sample.targets.of([column])) for column in columns}
        sparse = {column: fit for column, fit in fits.items() if fit.terms and fit.error.worst <= USELESS}

    # A linear map is always computed exactly, where PLUMED can hold its features.
    wanting = [each for each in columns if is_linear or each not in sparse or sparse[each].error.worst > FAITHFUL]
    try:
        full = fit_full(record, frames.measure, sample.atoms(frames), xyz, sample.targets, wanting) if wanting else {}
    except InputError:  # too many features
        if len(sparse) < len(columns):
            raise
        full = {}
    return [_settled(name, sparse.get(column), full.get(column)) for column, name in enumerate(record.cv_names)]


def _settled(name: str, sparse: SparseFormula | None, full: FullFormula | None) -> Coordinate:
    if sparse and full:
        if full.error.worst > max(FAITHFUL, 0.8 * sparse.error.worst):
            full = None
        elif sparse.error.worst > _STAND_IN or full.microseconds < 2 * sparse.microseconds:
            sparse = None
    return Coordinate(name, sparse, full)
