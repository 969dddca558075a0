"""Choosing the frames that a viewer shows, within a budget of atoms, and gathering what is known of each."""

from typing import Any

import numpy as np

from mdmanifold.export.chemiscope import Property, ShownFrames
from mdmanifold.export.drawing import drawing_of
from mdmanifold.parallel import spans
from mdmanifold.workflow.analysis import Analysis

_MOST_FRAMES = 4000
_CELLS = 64
_BATCH_ATOMS = 5_000_000
_MOST_FEATURES = 6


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
            atoms, molecule = drawing_of(frame)
            drawn.append((atoms, frame.n_atoms))
            molecules.append(molecule)
    sizes = [molecule["size"] for molecule in molecules]
    count = min(_MOST_FRAMES, max(1, (budget - 6 * sum(sizes)) // max(sizes, default=1)))  # names cost six frames
    rows = _rows(subject.ensemble.points, analysis.states.typical_rows(subject.misfit), count)

    systems = system_of[origin.trajectory[rows]]
    xyz: dict[int, np.ndarray] = {}
    for system, (atoms, solute_size) in enumerate(drawn):
        ascending = np.sort(rows[systems == system])
        for batch in spans(len(ascending), max(1, _BATCH_ATOMS // solute_size)):
            angstrom = 10 * subject.structures(ascending[batch]).xyz[:, atoms]
            xyz.update(zip(ascending[batch], angstrom - angstrom.mean(axis=1, keepdims=True), strict=True))

    properties = {
        name: Property(_rounded(values), record.cv_unit)
        for name, values in zip(record.cv_names, record.cv[rows].T, strict=True)
    }
    extra = _properties(analysis, features, rows)
    properties |= {name: each for name, each in extra.items() if name not in properties}
    colourings = [name for name, each in extra.items() if each.can_colour and len(set(each.values)) > 1]
    x, y, *_ = (*analysis.grid.names, "free energy")
    in_order = [xyz[row] for row in rows] if drawn else []
    visited, molecule_of = np.unique(systems, return_inverse=True)
    molecules = [molecules[system] for system in visited] if drawn else []
    return ShownFrames(rows, properties, (x, y), colourings or [x], molecules, molecule_of.tolist(), in_order)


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


def _rows(points: np.ndarray, typical: list[int], count: int) -> np.ndarray:
    """The typical frames, then every corner of the map, and then frames as they are spread."""
    random = np.random.default_rng(0)
    spread = random.choice(len(points), min(count, len(points)), replace=False)
    ranked = np.concatenate([typical, covering_rows(points, count // 2), spread]).astype(np.intp)
    rows = ranked[np.sort(np.unique(ranked, return_index=True)[1])][:count]
    return np.concatenate([rows[: len(typical)], np.sort(rows[len(typical) :])])


def _properties(analysis: Analysis, features: list[str], rows: np.ndarray) -> dict[str, Property]:
    grid, subject = analysis.grid, analysis.subject
    origin, inputs = subject.ensemble.origin, subject.ensemble.origin.trajectory[rows]
    # A frame too isolated for the surface to cover is as rare as any that it does cover.
    energy = np.nan_to_num(grid.at(subject.ensemble.points[rows]), nan=np.nanmax(grid.values))
    properties = {
        "free energy": Property(_rounded(energy), grid.unit),
        "basin": Property((analysis.states.labels[rows] + 1).tolist()),
    }
    if not np.isnan(origin.time[rows]).any():
        properties["time"] = Property(origin.time[rows].round(6).tolist(), "ps")
    properties["frame"] = Property(origin.frame[rows].tolist())
    if any(origin.labels):
        properties["system"] = Property([origin.labels[index] for index in inputs])
    names = origin.short_names
    properties["file"] = Property([names[index] for index in inputs])
    shown = features[:_MOST_FEATURES]
    for name, feature in zip(shown, subject.measure(shown, rows), strict=True):
        properties.setdefault(name, Property(_rounded(feature.values), feature.unit))
    return properties


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values.tolist()]
