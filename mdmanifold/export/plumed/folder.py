"""From a saved map to a folder in which PLUMED computes the same coordinates."""

import os
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import depth_first_order

from mdmanifold import units
from mdmanifold.errors import InputError, warn
from mdmanifold.export.plumed import remarks
from mdmanifold.export.plumed.formulas import USELESS, Coordinate, choose_formulas
from mdmanifold.export.plumed.metadynamics import BiasAxis, bias_actions
from mdmanifold.export.plumed.sample import FAITHFUL, Sample
from mdmanifold.export.plumed.script import INPUT, PlumedInput, is_our_plumed_file
from mdmanifold.formats.outputs import claim, write_folder
from mdmanifold.frames.periodic.repair import Repair
from mdmanifold.frames.trajectory_frames import TrajectoryFrames
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import from_settings
from mdmanifold.record import Record
from mdmanifold.workflow.subjects.maps import MapSubject

_REMEDY = (
    "A diffusion map of many frames usually exports well. Kinetic maps, PCA and TICA export exactly, unless they have "
    "thousands of features."
)


def export_plumed(
    subject: MapSubject,
    folder: Path,
    system: str | None,
    formula: str = "sparse",
    bias_columns: bool = False,
) -> tuple[list[str], dict[str, float]]:
    """Write the folder. Returns what a user must know about it, and each coordinate's relative error.

    The bias is along cv1, or with `bias_columns` along the subject's one or two coordinates.
    """
    record = subject.record
    if formula not in ("sparse", "full"):
        raise InputError(f"The formula is {formula!r}, but it must be 'sparse' or 'full'.")
    if not record.recipe.has_atoms:
        raise InputError(
            "This map was made from a table, so PLUMED cannot compute it from atoms. Embed the trajectory itself."
        )
    if record.contacts is not None:
        raise InputError(
            "A ligand's map goes by the closest atoms of each residue, which give PLUMED no smooth force. Map the "
            'ligand with --select "resname LIG" --fit "name CA" --features distances, and export that.'
        )
    if folder.exists():
        if not folder.is_dir():
            raise InputError(f"{folder} is a file, and a PLUMED input needs a folder. Choose another name.")
        claim(folder / INPUT, is_our_plumed_file)
    frames, source = subject.reread.frames(), _input_of(record, system)
    assert isinstance(frames, TrajectoryFrames)
    if source in frames.whole.completions:
        raise InputError("This system lacks some of the map's atoms, which PLUMED needs. Embed it, and export that.")
    if frames.whole.exchange is not None:
        raise InputError(
            "This map names identical chains for their roles in each frame, which PLUMED cannot do. Map one chain, "
            'as with --select "chainid 0 and name CA", and export that.'
        )
    sample, repair = Sample(record, subject.reread, frames, source), frames.whole.repairs[source]
    coordinates = choose_formulas(record, subject.reread, frames, sample, formula == "full")
    accuracy, worst = remarks.accuracy(coordinates), max(each.error.worst for each in coordinates)
    if worst > USELESS:
        raise InputError(f"This map cannot be exported faithfully: no smooth formula follows it. {accuracy} {_REMEDY}")

    names = [each.name for each in subject.ensemble.coordinates] if bias_columns else record.cv_names[:1]
    pushed, kt = [coordinates[record.cv_names.index(name)] for name in names], _thermal_energy(subject)
    axes = [BiasAxis(each.pushed, each.pushed_values[sample.targets.real]) for each in pushed]
    if constant := [axis.label for axis in axes if not axis.width]:
        raise InputError(f"{constant[0]} is the same in every frame, so nothing can be biased along it.")
    notes = [
        *map(remarks.formula, coordinates),
        accuracy,
        remarks.beyond_the_frames(coordinates),
        *remarks.bias(pushed, axes, kt is not None),
        f"Atom numbers count from 1 in the {frames.whole.readers[source].n_atoms:,} atoms of "
        f"{os.path.basename(record.origin.files[source])}. If that file was stripped of atoms that come before these, "
        "they are not the simulation's numbers.",
    ]
    if repair.ignored_box is not None:
        notes.append(
            "The trajectory's box is meaningless, so molecules are not made whole: add WHOLEMOLECULES for that."
        )
    if rough := ", ".join(each.name for each in coordinates if each.error.worst > FAITHFUL):
        notes.append(f"For {rough} this is not a faithful copy of the map, only a smooth approximation. {_REMEDY}")
        warn(f"{rough} cannot be exported faithfully: the error reaches {worst:.2f}, and the limit is {FAITHFUL}.")
    script = PlumedInput()
    if repair.ignored_box is None and len(repair.carried) > 1 and not all(each.is_of_torsions for each in coordinates):
        script.make_whole(_paths(repair, frames.whole.take(sample.rows[:1])[0]))
    _add_formulas(script, coordinates, axes, kt, has_box=repair.ignored_box is None)
    files = script.files(record.cv_names, notes)
    write_folder(folder, {name: text.encode(errors="replace") for name, text in files.items()}, is_our_plumed_file)
    return notes, {each.name: float(each.error.stored[0]) for each in coordinates}


def _add_formulas(
    script: PlumedInput, coordinates: list[Coordinate], axes: list[BiasAxis], kt: float | None, has_box: bool
) -> None:
    """The bias comes as early as it can: hundreds of idle actions before it would cost as much as it does."""
    cheap = []
    for each in coordinates:
        if each.sparse:
            script.sparse_sum(each.pushed, each.sparse, has_box)
            if each.sparse.curve and not each.full:
                script.curve(each.name, each.pushed, each.sparse.curve)
            cheap.append(each.pushed if each.full else each.name)
    needs_full = any(axis.label == each.name and each.full for axis in axes for each in coordinates)
    if not needs_full:
        script.commented_bias(bias_actions(axes, cheap, kt))
    writers = {column: each.full.write for column, each in enumerate(coordinates) if each.full}
    for write in dict.fromkeys(writers.values()):
        write(script, [column for column, own in writers.items() if own is write])
    if needs_full:
        script.commented_bias(bias_actions(axes, [each.name for each in coordinates], kt))


def _thermal_energy(subject: MapSubject) -> float | None:
    """kT in kJ/mol. A temperature that is given now shows in the unit."""
    if subject.unit.name in units.KJ_PER_MOL:
        return subject.unit.per_kt * units.KJ_PER_MOL[subject.unit.name]
    return from_settings(EnergyOptions, subject.record.settings).thermal_energy


def _input_of(record: Record, system: str | None) -> int:
    labels = record.origin.labels
    if system is not None and system not in labels:
        known = ", ".join(dict.fromkeys(filter(None, labels))) or "none, since it was made without --label"
        raise InputError(f"This map has no system {system!r}. Its systems are: {known}.")
    return 0 if system is None else labels.index(system)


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
