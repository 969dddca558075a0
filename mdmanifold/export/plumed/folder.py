"""From a saved map to a folder in which PLUMED computes the same coordinates."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import depth_first_order

from mdmanifold.distances.metrics import Metric
from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError, warn
from mdmanifold.export.plumed.script import INPUT, PlumedInput, as_in_pdb, is_our_plumed_file
from mdmanifold.export.plumed.surrogate import FAITHFUL, Error, Sample, fit_kernels, fit_linear, principal_axes
from mdmanifold.export.viewer_frames import covering_rows
from mdmanifold.formats.outputs import claim, write_folder
from mdmanifold.frames.features.measure import Measure
from mdmanifold.frames.repair import Repair
from mdmanifold.frames.trajectory_frames import TrajectoryFrames
from mdmanifold.record import Record
from mdmanifold.sampling import stratified_sample
from mdmanifold.workflow.map_subject import MapSubject

_MOST_FRAMES, _FEWEST_FRAMES = 12_000, 20
_MOST_COORDINATES = 50_000_000
_MOST_FEATURES = 3000
_USELESS = 0.5  # error; the formula then misses a quarter of a coordinate's variance
_EXACT = 0.03
_REMEDY = "A diffusion map of many frames usually exports well, and PCA and TICA export exactly."


def export_plumed(subject: MapSubject, folder: Path, system: str | None) -> tuple[list[str], dict[str, float]]:
    """Write the folder. Returns what a user must know about it, and each coordinate's relative error."""
    record = subject.record
    if not record.recipe.has_atoms:
        raise InputError(
            "This map was made from a table, so PLUMED cannot compute it from atoms. Embed the trajectory itself."
        )
    if folder.exists():
        if not folder.is_dir():
            raise InputError(f"{folder} is a file, and a PLUMED input needs a folder. Choose another name.")
        claim(folder / INPUT, is_our_plumed_file)
    frames = subject.reread.frames()
    assert isinstance(frames, TrajectoryFrames)
    source = _input_of(record, system)
    repair = frames.whole.repairs[source]
    same_system = np.array([each is repair for each in frames.whole.repairs])
    rows, sample = _sample(record, np.flatnonzero(same_system[record.origin.trajectory]), len(repair.atoms))
    xyz = frames.whole.take(rows)

    script = PlumedInput()
    if repair.ignored_box is None and len(repair.carried) > 1:
        script.make_whole(_paths(repair, xyz[0]))
    # PLUMED does not relabel symmetric atoms, so the formula must be fitted to frames without that step.
    measure = replace(frames.measure, symmetries=(), reference=as_in_pdb(frames.measure.reference))
    how, error = _add_formula(script, measure, repair.atoms, xyz, sample, METHODS[record.model.method].is_linear)

    def listed(values: np.ndarray) -> str:
        return ", ".join(f"{value:.3f} for {name}" for name, value in zip(record.cv_names, values, strict=True))

    accuracy = (
        f"RMS error against the stored coordinates, as a share of their standard deviation: {listed(error.stored)}. "
        f"On frames that were not fitted: {listed(error.new)}."
    )
    if error.worst > _USELESS:
        raise InputError(f"This map cannot be exported faithfully: no smooth formula follows it. {accuracy} {_REMEDY}")
    notes = [
        f"It computes {', '.join(record.cv_names)} {how}.",
        accuracy,
        f"Atom numbers count from 1 in the {frames.whole.readers[source].n_atoms:,} atoms of "
        f"{os.path.basename(record.origin.files[source])}. If that file was stripped of atoms that come before these, "
        "they are not the simulation's numbers.",
    ]
    if repair.ignored_box is not None:
        notes.append(
            "The trajectory's box is meaningless, so molecules are not made whole: add WHOLEMOLECULES for that."
        )
    if error.worst > FAITHFUL:
        rough = ", ".join(np.array(record.cv_names)[error.larger > FAITHFUL])
        notes.append(f"For {rough} this is not a faithful copy of the map, only a smooth approximation. {_REMEDY}")
        warn(
            f"{rough} cannot be exported faithfully: the error reaches {error.worst:.2f}, and the limit is {FAITHFUL}."
        )
    files = {name: text.encode(errors="replace") for name, text in script.files(len(record.cv_names), notes).items()}
    write_folder(folder, files, is_our_plumed_file)
    return notes, dict(zip(record.cv_names, error.stored.tolist(), strict=True))


def _input_of(record: Record, system: str | None) -> int:
    labels = record.origin.labels
    if system is not None and system not in labels:
        known = ", ".join(dict.fromkeys(filter(None, labels))) or "none, since it was made without --label"
        raise InputError(f"This map has no system {system!r}. Its systems are: {known}.")
    return 0 if system is None else labels.index(system)


def _sample(record: Record, rows: np.ndarray, n_atoms: int) -> tuple[np.ndarray, Sample]:
    """A fair sample, part of it held out, and frames from every corner of the map so that rare states are fitted."""
    if len(rows) < _FEWEST_FRAMES:
        raise InputError(f"A PLUMED input is fitted to the frames, and {len(rows)} are too few. Embed more frames.")
    size, random = min(_MOST_FRAMES, _MOST_COORDINATES // (3 * n_atoms)), np.random.default_rng(0)
    fair = rows[stratified_sample(len(rows), size, random)]
    held_out = fair[stratified_sample(len(fair), len(fair) // 6, random)]
    taken = np.union1d(fair, rows[covering_rows(record.cv[rows, :2], size // 10)])
    spread = record.cv.std(axis=0, dtype=np.float64)
    cv = record.cv[taken].astype(np.float64)
    return taken, Sample(cv, np.isin(taken, held_out), np.where(spread > 0, spread, 1), len(rows))


def _add_formula(
    script: PlumedInput, measure: Measure, atoms: np.ndarray, xyz: np.ndarray, sample: Sample, is_linear: bool
) -> tuple[str, Error]:
    if measure.kind == "rmsd" and not len(measure.fit):
        xyz = np.ascontiguousarray(xyz[:, measure.measured])
        kernels = fit_kernels(xyz, Metric("rmsd"), sample)
        script.property_maps(atoms[measure.measured], xyz[kernels.references], kernels)
        return f"from the RMSD to {len(kernels.references):,} reference frames", kernels.error

    features = _features(measure, xyz)
    labels, linear = script.features(measure, atoms), fit_linear(features, sample, is_linear)
    if linear.error.worst > _EXACT:
        axes = principal_axes(features)
        points = features if axes is None else features @ axes
        kernels = fit_kernels(points, Metric("euclidean"), sample)
        if kernels.error.worst < 0.8 * linear.error.worst:
            script.kernels(
                labels if axes is None else script.project(labels, axes), points[kernels.references], kernels
            )
            return f"from the distance in its features to {len(kernels.references):,} reference frames", kernels.error
    script.linear(labels, linear)
    return f"as linear combinations of {len(labels):,} features", linear.error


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
    (replace(measure, kind="xyz") if positions else measure).fill(xyz, values)
    if measure.kind != "torsions":
        return values.astype(np.float64)
    phases = values * (2 * np.pi / measure.periods)
    return np.hstack([np.cos(phases), np.sin(phases)])


def _paths(repair: Repair, xyz: np.ndarray) -> list[np.ndarray]:
    """The loader's links between atoms, as paths that each start at an atom already placed."""
    pieces = np.split(repair.order, repair.pieces[1:-1, 0])

    def middle(piece: np.ndarray) -> int:
        known = np.flatnonzero(np.isin(repair.wanted, piece))
        return repair.wanted[known[np.linalg.norm(xyz[known] - xyz[known].mean(axis=0), axis=1).argmin()]]

    joins = [
        (own, other) if own >= 0 else (middle(piece), middle(pieces[0]))
        for piece, (own, other) in zip(pieces[1:], repair.pieces[1:-1, 2:], strict=True)
    ]
    links = np.vstack([np.column_stack([repair.order, repair.parents]), *joins])
    graph = coo_array((np.ones(len(links)), links.T.astype(np.int32)), shape=(len(repair.carried),) * 2)
    order, parents = depth_first_order(graph, repair.order[0], directed=False)
    paths = [[order[0]]]
    for atom in order[1:]:
        if paths[-1][-1] != parents[atom]:
            paths.append([parents[atom]])
        paths[-1].append(atom)
    return [repair.carried[path] for path in paths]
