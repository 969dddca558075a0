"""From the options and the systems to what is measured: the atoms that all systems have, and the features of those."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, warn
from mdmanifold.frames.features.measure import Measure, upright
from mdmanifold.frames.features.pairs import choose_contacts, choose_distances
from mdmanifold.frames.features.symmetry import Symmetry, find_swaps
from mdmanifold.frames.features.torsions import bonded, find_torsions
from mdmanifold.frames.inputs import names_its_atoms, open_inputs
from mdmanifold.frames.recipes import AtomRecipe
from mdmanifold.frames.runs.timeline import Timeline, choose_rows
from mdmanifold.frames.systems import System, Systems
from mdmanifold.frames.topology.completion import Completion
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.frames.topology.pairing import Identity
from mdmanifold.frames.topology.residues import Kind
from mdmanifold.frames.topology.selection import Selection, describe, residue_ranges
from mdmanifold.frames.trajectory_frames import WholeFrames
from mdmanifold.options.inputs import InputOptions
from mdmanifold.sampling import evenly_spaced
from mdmanifold.words import counted, listed

_MOST_MISSING = 0.15  # of a saved map's atoms, that a new system may lack
_SAMPLED_ROWS = 256  # from which ligand poses and possible contacts are learnt


@dataclass(frozen=True)
class Design:
    identity: Identity
    """Of the atoms that are read, in the first system."""
    whole: WholeFrames
    measure: Measure
    notes: list[str]
    structure: np.ndarray | None = None
    """The atoms in the first frame of the map, if that is not the first of these rows."""

    def recipe(self) -> AtomRecipe:
        structure = self.whole.first_frame() if self.structure is None else self.structure
        return AtomRecipe(self.identity, self.measure, structure, self.whole.exchange)


def follow_recipe(systems: Systems, recipe: AtomRecipe) -> Design:
    identity, structure = recipe.identity, recipe.structure
    found = [identity.find(system.molecules) for system in systems.all]
    completions = {}
    for index, (system, atoms) in enumerate(zip(systems.all, found, strict=True)):
        if not (missing := identity.missing(atoms)):
            continue
        lack = f"{system.molecules.name} lacks {len(missing):,} of the map's {len(atoms):,} atoms ({listed(missing)})."
        remedy = "Embed the systems together to leave out what they do not share."
        if system.molecules.anonymous:
            raise InputError("The input does not name its atoms, so they cannot be paired with the map's. Give --top.")
        if recipe.measure.kind == "ligand" and (atoms[recipe.measure.measured] < 0).any():
            raise InputError(f"{lack} A ligand's map needs the whole ligand, and as many copies. Embed it separately.")
        if len(missing) > _MOST_MISSING * len(atoms):
            raise InputError(f"{lack} {remedy}")
        warn(f"{lack} They are held next to their neighbours as in the map's first frame. {remedy}")
        completions[index] = Completion.of(structure, atoms >= 0)
    whole = systems.whole([atoms[atoms >= 0] for atoms in found])
    by_input = {index: completions[system] for index, system in enumerate(systems.of_input) if system in completions}
    notes = [f"Measured the map's {counted(len(identity.labels), 'atom')}, paired by chain, sequence and name."]
    notes += [
        f"Stood in for {listed(identity.missing(found[i]))}, which {systems.all[i].molecules.name} lacks."
        for i in completions
    ]
    return Design(
        identity, replace(whole, completions=by_input, exchange=recipe.exchange), recipe.measure, notes, structure
    )


def design(systems: Systems, selected: Selection, fit: Selection | None, options: InputOptions) -> Design:
    """Selections are of the first system. Their atoms are found in the others by identity."""
    kind, molecules = options.features or "rmsd", systems.all[0].molecules
    if kind == "torsions":
        return _design_torsions(systems, selected, options.side_chains)
    found, notes = in_every_system(systems, np.union1d(selected.atoms, fit.atoms) if fit else selected.atoms)
    found = found[:, (found >= 0).all(axis=0)]
    selected = _common(selected, found[0], systems)
    measure = Measure(kind, np.searchsorted(found[0], selected.atoms))
    whole = systems.by_role(list(found), selected.atoms, (fit or selected).atoms)
    plan = Design(Identity.of(molecules, found[0]), whole, measure, notes)
    if fit or kind == "xyz":
        plan = _with_fit(plan, systems, _common(fit or selected, found[0], systems), options.reference)
        plan = _with_symmetries(plan, systems.all[0])
    what = describe(molecules, selected)
    if kind in ("distances", "contacts"):
        plan = _with_pairs(plan, molecules, options.contact_distance)
        pairs, scale = plan.measure.tuples, plan.measure.contact_distance
        where = "among" if np.isin(pairs, measure.measured).all() else "to the fitted atoms from"
        what = f"{counted(len(pairs), kind[:-1])}{f' within {scale:g} nm' if scale else ''} {where} {what}"
    return replace(plan, notes=[f"Measured {what}.", *plan.notes])


def _with_fit(plan: Design, systems: Systems, fit: Selection, source: Any) -> Design:
    places = np.searchsorted(plan.identity.indices, fit.atoms)
    if len(places) < min(3, len(plan.identity.indices)):
        raise InputError(f"--fit {fit.phrase} gives {counted(len(places), 'atom')}, and a fit needs 3. Select more.")
    if source is None:
        reference, target = upright(plan.whole.first_frame()[places]), "the first frame"
    else:
        reference, target = _reference(source, systems, fit.atoms)
    by = "those atoms" if np.array_equal(places, plan.measure.measured) else describe(systems.all[0].molecules, fit)
    measure = replace(plan.measure, fit=places, reference=reference)
    return replace(plan, measure=measure, notes=[f"Superposed every frame on {target} by {by}.", *plan.notes])


def _with_symmetries(plan: Design, first: System) -> Design:
    """Atoms that the fit holds in place keep their names."""
    atoms = plan.identity.indices
    free = atoms[np.setdiff1d(plan.measure.measured, plan.measure.fit)]
    ligands = [residue for residue in first.molecules.residues_of(free) if residue.kind is Kind.OTHER]
    sets = [swaps for residue in ligands for swaps in find_swaps(residue, free, first.probe)]
    if not sets:
        return plan
    sample, symmetries = _sampled(plan), []
    for members, swaps in sets:
        symmetries.append(Symmetry.learn(np.searchsorted(atoms, members), swaps, sample))
        symmetries[-1].relabel(sample)
    swapping = np.unique(np.concatenate([members[(swaps != swaps[0]).any(axis=0)] for members, swaps in sets]))
    note = f"Let {len(swapping)} symmetry-equivalent atoms of {residue_ranges(first.molecules, swapping)} swap places."
    return replace(plan, measure=replace(plan.measure, symmetries=tuple(symmetries)), notes=[*plan.notes, note])


def _with_pairs(plan: Design, molecules: Molecules, contact_distance: float | None) -> Design:
    n_rows = len(plan.whole.rows)
    if plan.measure.kind == "distances":
        return replace(plan, measure=replace(plan.measure, tuples=choose_distances(plan.measure, n_rows)))
    residues = [molecules.residues[index] for index in molecules.residue_of[plan.identity.indices]]
    pairs, scale = choose_contacts(plan.measure, residues, _sampled(plan), contact_distance, n_rows)
    return replace(plan, measure=replace(plan.measure, tuples=pairs, contact_distance=scale))


def _design_torsions(systems: Systems, selected: Selection, side_chains: bool) -> Design:
    first = systems.all[0]
    torsions = find_torsions(first.molecules, first.molecules.residues_of(selected.atoms), side_chains, first.probe)
    asked, places = np.unique(np.array([atoms for _, atoms, _ in torsions], dtype=np.int64), return_inverse=True)
    found, notes = in_every_system(systems, asked)
    places = places.reshape(-1, 4)
    kept = np.asarray((found[:, places] >= 0).all(axis=(0, 2)))
    for system, own in zip(systems.all[1:], found[1:], strict=True):
        theirs = [(name, own[atoms], period) for (name, _, period), atoms in zip(torsions, places, strict=True)]
        kept[kept] = bonded([torsion for torsion, ok in zip(theirs, kept, strict=True) if ok], system.probe)
    if not kept.any():
        raise InputError(
            f"Found no torsion in {describe(first.molecules, selected)} in {first.molecules.name}: a torsion needs "
            "four bonded atoms in every system. Select more residues, or use --features distances."
        )
    used, quadruples = np.unique(places[kept], return_inverse=True)
    names, _, periods = zip(*(torsion for torsion, ok in zip(torsions, kept, strict=True) if ok), strict=True)
    measure = Measure(
        "torsions", np.arange(len(used)), tuples=quadruples.reshape(-1, 4), torsions=names, periods=np.array(periods)
    )
    kinds = listed(list(dict.fromkeys(name.split()[0] for name in names)), 20)
    note = f"Measured {counted(len(names), 'torsion')} ({kinds}) of {residue_ranges(first.molecules, selected.atoms)}."
    return Design(
        Identity.of(first.molecules, asked[used]), systems.by_role(list(found[:, used])), measure, [note, *notes]
    )


def in_every_system(systems: Systems, atoms: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """(systems, atoms): each atom's index in each system, or -1. And a report."""
    first, *others = (system.molecules for system in systems.all)
    if not others:
        return atoms[None], []
    identity = Identity.of(first, atoms)
    found, notes = np.array([atoms, *(identity.find(molecules) for molecules in others)]), []
    for molecules, own in zip(others, found[1:], strict=True):
        missing = identity.missing(own)
        paired = counted(len(own) - len(missing), "atom")
        note = f"Paired {paired} of {first.name} with those of {molecules.name} by chain, sequence and name"
        note += f"; left out {len(missing):,} that the latter lacks ({listed(missing)})" if missing else ""
        notes.append(note + _surplus(first, molecules) + ".")
    return found, notes


def _surplus(first: Molecules, other: Molecules) -> str:
    """Words for the solute residues that only the other system has."""
    residues = [r for r in other.residues if r.chain >= 0 or r.kind is Kind.OTHER]
    anchors = np.array([max(r.atom("CA", "BB", "C1'", "C", "N"), r.start) for r in residues], dtype=np.int64)
    extra = anchors[Identity.of(other, anchors).find(first) < 0]
    return f"; left out {residue_ranges(other, extra)}, which only the latter has" if len(extra) else ""


def _common(selection: Selection, common: np.ndarray, systems: Systems) -> Selection:
    atoms = np.intersect1d(selection.atoms, common)
    if not len(atoms):
        names = listed([system.molecules.name for system in systems.all])
        raise InputError(
            f"None of the atoms taken ({selection.phrase}) is in all of {names}: atoms are paired by chain, sequence "
            "and name. Select atoms that the systems share, or map them separately."
        )
    return Selection(atoms, selection.phrase)


def _sampled(plan: Design) -> np.ndarray:
    return plan.measure.place(plan.whole.take(evenly_spaced(len(plan.whole.rows), _SAMPLED_ROWS)))


def _reference(source: Any, systems: Systems, fit: np.ndarray) -> tuple[np.ndarray, str]:
    """The fit atoms, whole, in the first frame of `source`, which may be another system. And its name."""
    (item,) = open_inputs([source], [] if names_its_atoms(source) else [systems.inputs[0].molecules])
    alone = Systems([item], choose_rows([Timeline(item.reader.name, 1, item.reader.clock)], InputOptions()))
    identity = Identity.of(systems.all[0].molecules, fit)
    atoms = identity.find(alone.all[0].molecules)
    if missing := identity.missing(atoms):
        raise InputError(
            f"The reference {item.reader.name} lacks {counted(len(missing), 'atom')} of those to superpose on: "
            f"{listed(missing)}. Give a complete structure, or leave these atoms out with --fit."
        )
    return alone.whole([atoms]).first_frame().astype(np.float64), item.reader.name
