"""Choosing the frames that a viewer shows, within a budget of atoms, and gathering what is known of each."""

from dataclasses import replace
from typing import Any

import numpy as np

from mdmanifold import views
from mdmanifold.export.chemiscope import LOCAL_ENERGY, Property, ShownFrames
from mdmanifold.export.drawing import broadside, drawing_of
from mdmanifold.frames.recipes import AtomRecipe, ligand_measure
from mdmanifold.landscape import surface
from mdmanifold.landscape.density import Density
from mdmanifold.landscape.projection import Coordinate, Projection
from mdmanifold.parallel import spans
from mdmanifold.words import time_scale
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subjects.features import Feature
from mdmanifold.workflow.subjects.maps import MapSubject

_MOST_FRAMES = 4000
_CELLS = 64
_BATCH_ATOMS = 5_000_000
_MOST_FEATURES = 6
_RESERVED = "basin", "state", "system", "file", LOCAL_ENERGY
_OUTLYING = 0.005  # of the frames, at each end of a colour scale


def choose_frames(analysis: Analysis, features: list[str], budget: int) -> ShownFrames:
    """`budget` is the number of atoms that all the structures together may have."""
    subject = analysis.map_subject
    record, origin = subject.record, subject.record.origin
    molecules: list[dict[str, Any]] = []
    drawn: list[tuple[np.ndarray, int]] = []
    system_of = np.zeros(len(origin.files), dtype=int)
    if subject.has_structures:
        system_of = np.unique(record.source.signatures, return_inverse=True)[1]
        present, first_rows = np.unique(system_of[origin.trajectory], return_index=True)
        system_of = np.searchsorted(present, system_of)
        for row in first_rows:
            frame = subject.structures([row])
            atoms, molecule = drawing_of(frame, _ligand(subject, origin.trajectory[row]))
            drawn.append((atoms, frame.n_atoms))
            molecules.append(molecule)
    sizes = [molecule["size"] for molecule in molecules]
    count = min(_MOST_FRAMES, max(1, (budget - 6 * sum(sizes)) // max(sizes, default=1)))  # names cost six frames
    plane, typical = _plane(analysis), _typical_by_system(analysis)
    rows = _rows(plane.points, [*analysis.typical_rows, *(row for each in typical for row in each.values())], count)
    place = {row: index for index, row in enumerate(rows.tolist())}

    systems = system_of[origin.trajectory[rows]]
    xyz: dict[int, np.ndarray] = {}
    for system, (atoms, solute_size) in enumerate(drawn):
        ascending = np.sort(rows[systems == system])
        for batch in spans(len(ascending), max(1, _BATCH_ATOMS // solute_size)):
            xyz.update(zip(ascending[batch], 10 * subject.structures(ascending[batch]).xyz[:, atoms], strict=True))

    # A table's column may be called like one of our own properties.
    names = [f"{c.name} (column)" if c.name in _RESERVED else c.name for c in plane.coordinates]
    axes = list(map(Feature, names, plane.points[rows].T, (c.unit for c in plane.coordinates)))
    own = [
        Feature(name, values, record.cv_unit) for name, values in zip(record.cv_names, record.cv[rows].T, strict=True)
    ]
    properties = {feature.name: _measured(feature) for feature in [*own, *axes]}
    extra = _properties(analysis, plane, features, rows)
    properties |= {name: each for name, each in extra.items() if name not in properties}
    colourings = [name for name, each in extra.items() if each.can_colour and name != "state"]
    x, y, *_ = (*(axis.name for axis in axes), LOCAL_ENERGY if LOCAL_ENERGY in extra else "frame")
    visited, molecule_of = np.unique(systems, return_inverse=True)
    return ShownFrames(
        rows=rows,
        typical=[{system: place[row] for system, row in each.items() if row in place} for each in typical],
        properties=properties,
        axes=(x, y),
        colourings=colourings or [x],
        molecules=[molecules[system] for system in visited] if drawn else [],
        molecule_of=molecule_of.tolist(),
        xyz=broadside([xyz[row] for row in rows]) if drawn else [],
    )


def covering_rows(points: np.ndarray, most: int) -> np.ndarray:
    """A row from each occupied cell of the finest grid that has no more than `most` of them."""
    scaled = (points - points.min(axis=0)) / np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    rows = np.random.default_rng(0).permutation(len(points))  # or every row would come from the start of the run
    for cells in np.geomspace(_CELLS, 1, 19):
        cell = np.floor(scaled[rows] * cells * 0.999999).astype(np.int16) @ (_CELLS ** np.arange(points.shape[1]))
        rows = rows[np.unique(cell, return_index=True)[1]]
        if len(rows) <= most:
            break
    return rows


def _ligand(subject: MapSubject, source: int) -> list[int]:
    """Its atoms in the structures of one input, if the map is of a ligand."""
    recipe, reread = subject.record.recipe, subject.reread
    if not isinstance(recipe, AtomRecipe) or ligand_measure(recipe) is None:
        return []
    found = recipe.identity.find(reread.systems.all[reread.systems.of_input[source]].molecules)
    return np.flatnonzero(np.isin(reread.solute(source), found[recipe.measure.measured])).tolist()


def _plane(analysis: Analysis) -> Projection:
    """The layout, on which every state has room, unless the states are those of coordinates that the user chose."""
    record = analysis.map_subject.record
    if record.layout is None or analysis.states.points is not record.space:
        return analysis.ensemble
    return replace(analysis.ensemble, points=record.layout, coordinates=(Coordinate("map1"), Coordinate("map2")))


def _typical_by_system(analysis: Analysis) -> list[dict[str, int]]:
    states, origin = analysis.states, analysis.subject.origin
    typical = [{origin.labels[origin.trajectory[row]]: row} for row in analysis.typical_rows]
    for system, runs in states.ensemble.systems.items():
        for state in np.unique(np.concatenate([states.labels[run] for run in runs])):
            if system not in typical[state]:
                sample = states.sample(state, 200, runs)
                typical[state][system] = int(sample[states.squared_distances(sample, state).argmin()])
    return typical


def _rows(points: np.ndarray, typical: list[int], count: int) -> np.ndarray:
    """The typical frames, then every corner of the map, and then frames as they are spread."""
    random, first = np.random.default_rng(0), len(set(typical))
    spread = random.choice(len(points), min(count, len(points)), replace=False)
    ranked = np.concatenate([typical, covering_rows(points, count // 2), spread]).astype(np.intp)
    rows = ranked[np.sort(np.unique(ranked, return_index=True)[1])][:count]
    return np.concatenate([rows[:first], random.permutation(rows[first:])])


def _properties(analysis: Analysis, plane: Projection, features: list[str], rows: np.ndarray) -> dict[str, Property]:
    subject, origin = analysis.subject, analysis.subject.origin
    inputs, numbers = origin.trajectory[rows], (analysis.states.labels[rows] + 1).tolist()
    properties = {"basin": Property(numbers), "state": Property([f"basin {number}" for number in numbers])}
    if not subject.suspected_bias:
        properties[LOCAL_ENERGY] = _local_energy(analysis, plane, rows)
    if any(origin.labels):
        properties["system"] = Property([origin.labels[index] for index in inputs])
    if not np.isnan(origin.time[rows]).any():
        size, unit = time_scale(float(origin.time[rows].max()), "ps")
        properties["time"] = _whole_range((origin.time[rows] / size).round(12), unit)
    properties["frame"] = _whole_range(origin.frame[rows])
    properties["file"] = Property([origin.short_names[index] for index in inputs])
    shown = features[:_MOST_FEATURES]
    for name, feature in zip(shown, subject.measure(shown, rows), strict=True):
        properties.setdefault(name, _measured(feature))
    return properties


def _local_energy(analysis: Analysis, plane: Projection, rows: np.ndarray) -> Property:
    """Each frame on its own system's surface."""
    unit, drawing, origin = analysis.subject.unit, analysis.drawing, plane.origin
    density = analysis.density if plane is analysis.ensemble else Density(plane, drawing.bins, drawing.smoothing)
    labels, energy = np.array(origin.labels)[origin.trajectory[rows]], np.full(len(rows), np.nan)
    for system, grid in surface.system_free_energies(density, unit).items():
        # A frame too isolated for the surface to cover is as rare as any that it does cover.
        rarest = np.nanmax(grid.values, initial=0)
        energy[labels == system] = np.nan_to_num(grid.at(plane.points[rows[labels == system]]), nan=rarest)
    top = drawing.max_energy or views.landscape.scale_top(
        surface.free_energy(density, unit), density.counts, unit.per_kt
    )
    return Property(_rounded(energy), unit.name, (0.0, top))


def _measured(feature: Feature) -> Property:
    domain = Coordinate.spanning(feature.name, feature.values, feature.period).domain
    low, high = domain or np.quantile(feature.values, [_OUTLYING, 1 - _OUTLYING])
    if low == high:
        low, high = feature.values.min(), feature.values.max()
    return Property(_rounded(feature.values), feature.unit, (float(low), float(high)), feature.cyclic)


def _whole_range(values: np.ndarray, unit: str = "") -> Property:
    return Property(values.tolist(), unit, (float(values.min()), float(values.max())))


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values.tolist()]
