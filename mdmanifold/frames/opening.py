"""From the user's inputs and options to `Frames`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.features.design import Design, design, follow_recipe
from mdmanifold.frames.fingerprints import fingerprint
from mdmanifold.frames.inputs import Input, as_list, is_path, is_trajectory_file, open_inputs, require_file
from mdmanifold.frames.ligands.design import design_ligand, ligand_hint
from mdmanifold.frames.periodic.probe import PROBE_FRAMES
from mdmanifold.frames.recipes import AtomRecipe, MatrixRecipe
from mdmanifold.frames.runs.timeline import Likeness, Timeline, choose_rows
from mdmanifold.frames.source import Frames
from mdmanifold.frames.systems import Systems
from mdmanifold.frames.tables.table import is_table
from mdmanifold.frames.topology.expressions import read_index, select
from mdmanifold.frames.topology.selection import default_selection, within_group
from mdmanifold.frames.trajectory_frames import TrajectoryFrames
from mdmanifold.options.inputs import InputOptions
from mdmanifold.record import Recipe, Source
from mdmanifold.sampling import evenly_spaced

_FEATURES = ("rmsd", "xyz", "torsions", "distances", "contacts")
_FILE_PRECISION = 0.002  # nm: what saving a frame in another format can change a distance by


def open_frames(
    inputs: Any, options: InputOptions, recipe: Recipe | None = None, client: Any = None, separate: bool = False
) -> Frames:
    """Open one input or a list, and check what can be checked before the long work.

    With the `recipe` of a saved map, frames are measured as that map's were, their atoms paired by identity.
    `separate` inputs, such as umbrella windows, are never parts or copies of one another.
    """
    items = as_list(inputs)
    if not items:
        raise InputError("No input was given. Name at least one trajectory or table.")
    if options.precomputed or isinstance(recipe, MatrixRecipe) or holds_tables(items):
        from mdmanifold.frames.tables.table_frames import open_tables

        return open_tables(items, options, recipe, separate)
    if not isinstance(recipe, AtomRecipe | None):
        raise InputError("This map was made from a table, so a trajectory cannot be placed on it. Give a table.")
    return open_trajectories(items, options, recipe, client, separate)[1]


def open_trajectories(
    items: Sequence[Any],
    options: InputOptions,
    recipe: AtomRecipe | None = None,
    client: Any = None,
    separate: bool = False,
) -> tuple[Systems, TrajectoryFrames]:
    """As `open_frames`, with the systems, in which other atoms can then be read."""
    _check(options, is_projection=recipe is not None)
    opened = open_inputs(items, as_list(options.top), client)
    timelines = [Timeline(i.reader.name, i.reader.n_frames, i.reader.clock, i.molecules.signature) for i in opened]
    likeness = Likeness(lambda index, frames: _some_distances(opened[index], frames), _same_distances)
    systems = Systems(opened, choose_rows(timelines, options, likeness, separate))
    source = Source(
        tuple(item.topology_name for item in opened),
        np.array([item.molecules.signature for item in opened]),
        np.array([fingerprint(item.reader, len(opened)) for item in opened]),
    )
    if recipe is not None:
        return systems, frames_of(systems, follow_recipe(systems, recipe), source)
    first, groups = systems.all[0], read_index(options.index)
    fit = None if options.fit is None else select(options.fit, "--fit", first.molecules, groups)
    chosen = None if options.select is None else select(options.select, "--select", first.molecules, groups)
    if options.ligand is not None:
        ligand = select(options.ligand, "--ligand", first.molecules, groups)
        return systems, frames_of(systems, design_ligand(systems, ligand, chosen), source)
    if opened[0].group is None:
        selected = chosen or default_selection(first.molecules, first.probe)
    else:
        selected = within_group(opened[0].group, chosen, first.molecules, first.probe)
    if len(selected.atoms) == 1 and fit is None and options.features != "torsions":
        warn("One atom has no shape, so all frames are alike. Select more, or give its surroundings with --fit.")
    plan = design(systems, selected, fit, options)
    notes = [*plan.notes, *ligand_hint(first, selected.atoms, is_chosen=chosen is not None)]
    return systems, frames_of(systems, replace(plan, notes=notes), source)


def holds_tables(items: Sequence[Any]) -> bool:
    tables = [_is_table(item) for item in items]
    if any(tables) and not all(tables):
        raise InputError("The inputs mix tables and trajectories, which cannot share a map. Give one kind.")
    return tables[0]


def _is_table(item: Any) -> bool:
    if is_path(item):
        return not is_trajectory_file(item) and is_table(require_file(item))
    return item.ndim < 3 if isinstance(item, np.ndarray) else hasattr(item, "iloc")


def frames_of(systems: Systems, plan: Design, source: Source) -> TrajectoryFrames:
    notes = [*plan.notes, *systems.rows.notes, *plan.whole.notes]
    space = plan.measure.space(plan.identity.labels)
    frames = TrajectoryFrames(plan.whole, plan.measure, space, notes, source, plan.recipe())
    for _ in plan.whole.batches(evenly_spaced(len(frames), PROBE_FRAMES)):  # a blow-up usually lasts to the end
        pass
    return frames


@cache
def _some_pairs(n_atoms: int) -> tuple[np.ndarray, np.ndarray]:
    """Atoms a few places apart: those to read, and (2, pairs) places among them."""
    first = evenly_spaced(n_atoms, 64)
    atoms, places = np.unique([first, (first + min(5, n_atoms // 2)) % n_atoms], return_inverse=True)
    return atoms, places.reshape(2, -1)


def _some_distances(item: Input, frames: np.ndarray) -> np.ndarray:
    """Fitting and wrapping leave them as they are. The first atoms of a file are the quickest to decode."""
    atoms, (first, second) = _some_pairs(min(item.reader.n_atoms, 4096))
    xyz, boxes = item.reader.checked_read(frames, atoms)
    vectors = xyz[:, first] - xyz[:, second]
    with np.errstate(all="ignore"):  # a frame that blew up is reported when it is measured
        if (np.linalg.det(boxes) > 1).all():  # in nm^3: less is no real box
            vectors -= np.rint(vectors @ np.linalg.inv(boxes)) @ boxes
        squares = np.square(vectors).sum(axis=2)
    return np.sqrt(np.where(np.isfinite(squares), squares, 0))


def _same_distances(values: np.ndarray, others: np.ndarray, neighbours: np.ndarray) -> bool:
    """Some may differ, as they do where a molecule is broken in a file that has lost its box."""
    moving = np.abs(values - neighbours) > 2 * _FILE_PRECISION
    same = ((np.abs(values - others) <= _FILE_PRECISION) & moving).sum(axis=1) > 0.9 * moving.sum(axis=1)
    return bool(same.mean() >= 0.5 and same[-4:].any())


def _check(options: InputOptions, is_projection: bool) -> None:
    features = options.features or "rmsd"
    if features not in _FEATURES:
        raise InputError(f'There are no features called "{features}". Choose from {", ".join(_FEATURES)}.')
    if options.contact_distance is not None and not 0 < options.contact_distance < np.inf:
        raise InputError(f"--contact-distance is in nm and must be positive, not {options.contact_distance:g}.")
    if options.ligand is not None and not is_projection and (options.features or options.fit):
        raise InputError(
            "--ligand measures contacts with the receptor, so it goes with neither --fit nor --features. Leave those "
            "out, or give the ligand to --select instead."
        )
    unused = {
        "columns": "it is for tables",
        "period": "it is for tables",
        "side_chains": features != "torsions" and "it is for --features torsions",
        "contact_distance": features != "contacts" and "it is for --features contacts",
        "fit": features == "torsions" and "torsions need no superposition",
    }
    if is_projection:
        unused |= dict.fromkeys(
            ["select", "ligand", "fit", "reference", "features"], "the map decides what is measured"
        )
    for name, reason in unused.items():
        if reason and getattr(options, name) is not None and getattr(options, name) is not False:
            warn(f"--{name.replace('_', '-')} has no effect here: {reason}.")
