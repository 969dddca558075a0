"""Formulas in all that a map was made from. They follow it further than a sparse one, at a far greater cost."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from mdmanifold.distances.metrics import Metric
from mdmanifold.embedding.kinetic.kinetic_map import KineticMap
from mdmanifold.embedding.registry import METHODS, restore
from mdmanifold.errors import InputError
from mdmanifold.export.plumed.sample import Error, Targets
from mdmanifold.export.plumed.script import PlumedInput, as_in_pdb
from mdmanifold.export.plumed.surrogate import fit_kernels, fit_linear, principal_axes
from mdmanifold.export.plumed.walk import WalkFormula
from mdmanifold.frames.features.measure import Measure
from mdmanifold.parallel import spans
from mdmanifold.record import Record
from mdmanifold.words import counted

_MOST_FEATURES = 3000
_EXACT = 0.03
# Microseconds that PLUMED takes, with derivatives, for each of these.
_FEATURE, _PRODUCT, _KERNEL, _RMSD, _RMSD_ATOM = 0.6, 0.01, 0.8, 2.0, 0.025


@dataclass(frozen=True)
class FullFormula:
    """Of one coordinate."""

    how: str
    """Completes "cv1 is computed"."""
    values: np.ndarray
    """For each structure of the sample."""
    error: Error
    microseconds: float
    write: Callable[[PlumedInput, list[int]], None]
    """Adds the actions for some coordinates, by number from 0. Those fitted together share it, and their actions."""


def fit_full(
    record: Record, measure: Measure, atoms: np.ndarray, xyz: np.ndarray, targets: Targets, columns: list[int]
) -> dict[int, FullFormula]:
    """For these columns of the map. `xyz` holds `atoms` in the structures of the sample."""
    # PLUMED does not relabel symmetric atoms, so the formula must be fitted to frames without that step.
    measure = replace(measure, symmetries=(), reference=as_in_pdb(measure.reference))
    if isinstance(model := restore(record.model), KineticMap):
        return _by_walk(WalkFormula.of(model, measure), atoms, xyz, targets, columns)
    if measure.kind == "rmsd" and not len(measure.fit):
        return _by_rmsd(atoms[measure.measured], np.ascontiguousarray(xyz[:, measure.measured]), targets, columns)
    return _by_features(measure, atoms, xyz, targets, columns, METHODS[record.model.method].is_linear)


def _by_walk(
    walk: WalkFormula, atoms: np.ndarray, xyz: np.ndarray, targets: Targets, columns: list[int]
) -> dict[int, FullFormula]:
    batches = (np.hstack([_features(each, xyz[part]) for each in walk.measures]) for part in spans(len(xyz), 1000))
    predicted = np.vstack([walk(features) for features in batches])

    def write(script: PlumedInput, wanted: list[int]) -> None:
        labels = [label for measure in walk.measures for label in script.features(measure, atoms)]
        labels[: walk.n_logarithms] = script.logarithms(labels[: walk.n_logarithms])
        script.walk(script.project(labels, walk.axes), walk, wanted)

    (count, dimensions), landmarks, error = walk.axes.shape, len(walk.landmarks), targets.error(predicted)
    how = f"as the map does, from {counted(count, 'feature')} and {counted(landmarks, 'landmark')}"
    cost = _cost_of_kernels(count, dimensions, landmarks)
    return {column: FullFormula(how, predicted[:, column], error.of(column), cost, write) for column in columns}


def _by_rmsd(atoms: np.ndarray, xyz: np.ndarray, targets: Targets, columns: list[int]) -> dict[int, FullFormula]:
    kernels = fit_kernels(xyz, Metric("rmsd"), targets.of(columns))
    count = len(kernels.references)

    def write(script: PlumedInput, wanted: list[int]) -> None:
        values = {column: kernels.values[:, columns.index(column)] for column in wanted}
        script.property_maps(atoms, xyz[kernels.references], kernels.lambdas, values)

    how, cost = f"from the RMSD to {count:,} reference frames", count * (_RMSD + _RMSD_ATOM * len(atoms))
    return {
        column: FullFormula(how, kernels.predicted[:, place], kernels.error.of(place), cost, write)
        for place, column in enumerate(columns)
    }


def _by_features(
    measure: Measure, atoms: np.ndarray, xyz: np.ndarray, targets: Targets, columns: list[int], is_linear: bool
) -> dict[int, FullFormula]:
    features = _features(measure, xyz)
    count, linear = features.shape[1], fit_linear(features, targets.of(columns), is_linear)

    @cache
    def labels(script: PlumedInput) -> list[str]:
        return script.features(measure, atoms)

    def write_linear(script: PlumedInput, wanted: list[int]) -> None:
        for column in wanted:
            place = columns.index(column)
            script.linear(column, labels(script), linear.slopes[:, place], linear.constants[place])

    how = f"as a linear combination of {counted(count, 'feature')}"
    formulas = {
        column: FullFormula(how, linear.predicted[:, place], linear.error.of(place), _FEATURE * count, write_linear)
        for place, column in enumerate(columns)
    }
    curved = [column for column in columns if formulas[column].error.worst > _EXACT]
    if not curved:
        return formulas
    axes = principal_axes(features[targets.real])
    points = features if axes is None else features @ axes
    kernels = fit_kernels(points, Metric("euclidean"), targets.of(curved))

    def write_kernels(script: PlumedInput, wanted: list[int]) -> None:
        values = {column: kernels.values[:, curved.index(column)] for column in wanted}
        coordinates = labels(script) if axes is None else script.project(labels(script), axes)
        script.kernels(coordinates, points[kernels.references], kernels.lambdas, values)

    references = len(kernels.references)
    how = f"from the distance in {counted(count, 'feature')} to {references:,} reference frames"
    cost = _cost_of_kernels(count, points.shape[1], references)
    for place, column in enumerate(curved):
        if (error := kernels.error.of(place)).worst < 0.8 * formulas[column].error.worst:
            formulas[column] = FullFormula(how, kernels.predicted[:, place], error, cost, write_kernels)
    return formulas


def _cost_of_kernels(features: int, dimensions: int, references: int) -> float:
    return _FEATURE * features + _KERNEL * references + _PRODUCT * dimensions * (features + references)


def _features(measure: Measure, xyz: np.ndarray) -> np.ndarray:
    """As `PlumedInput.features` computes them."""
    positions = measure.kind in ("rmsd", "xyz")
    count = 3 * len(measure.measured) if positions else len(measure.tuples)
    if count > _MOST_FEATURES:
        raise InputError(
            f"This map has {count:,} features, and a PLUMED input with more than {_MOST_FEATURES:,} would be too slow "
            "to simulate with. Make the map from fewer atoms, or by RMSD."
        )
    values = np.empty((len(xyz), count), np.float32)
    (replace(measure, kind="xyz") if positions else measure).fill(xyz.copy(), values)
    if measure.kind != "torsions":
        return values.astype(np.float64)
    phases = values * (2 * np.pi / measure.periods)
    return np.hstack([np.cos(phases), np.sin(phases)])
