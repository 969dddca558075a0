"""The methods paragraph of a report: what was done, with the settings as used, and the literature to cite."""

from mdmanifold.embedding.registry import METHODS, as_used
from mdmanifold.frames.recipes import AtomRecipe, TableRecipe, ligand_measure
from mdmanifold.record import Record
from mdmanifold.states.convergence import MAJOR, TOLERANCE
from mdmanifold.units import BOLTZMANN, KJ_PER_MOL
from mdmanifold.version import __version__
from mdmanifold.words import cited, counted, listed, time_text, with_numbered_references
from mdmanifold.workflow.analysis import Analysis

_MOST_NAMED = 12
_RATES = (
    "A transition was counted when a run went from one basin's core to another's. A lifetime is the time in a basin "
    "over the number of exits, and mean first-passage times follow from the transition matrix between consecutive "
    "frames. Relaxation times are those of a Markov model of the basins, checked by the Chapman-Kolmogorov test "
    + cited(
        "J.-H. Prinz, H. Wu, M. Sarich, B. Keller, M. Senne, M. Held, J. D. Chodera, C. Schütte and F. Noé, Markov "
        "models of molecular kinetics: generation and validation, J. Chem. Phys. 134, 174105 (2011)."
    )
    + "."
)
_CONVERGENCE = (
    f"The runs count as converged if every basin of {MAJOR:.0%} or more has a free energy known to {TOLERANCE} kT, "
    "and nothing drifts."
)


def methods_paragraph(analysis: Analysis, has_rates: bool) -> tuple[str, list[str]]:
    """The text, and the references that it cites by their numbers from 1."""
    record = analysis.map_subject.record
    parts = [_map(record), *_weights(analysis), analysis.states.method]
    if not analysis.subject.suspected_bias:
        parts += [_populations(analysis), *[_RATES] * has_rates, _CONVERGENCE, _surface(analysis)]
    text, references = with_numbered_references(" ".join(parts))
    return f"{_input(record)} {text}", references


def _input(record: Record) -> str:
    settings = record.settings
    times = {name: time_text(settings[name], "ps", 9) for name in ("begin", "end", "dt") if settings.get(name)}
    choices = {
        "without the first {:,} frames of each file": settings.get("skip") or None,
        "with frames {} apart": times.get("dt"),
        "from {}": times.get("begin"),
        "up to {}": times.get("end"),
        "taking one frame in {:,}": None if settings.get("stride", 1) == 1 else settings["stride"],
    }
    chosen = ", ".join(words.format(value) for words, value in choices.items() if value is not None)
    described = METHODS[record.model.method].features(as_used(record)) or record.recipe.describe()
    return (
        f"We analysed {len(record.cv):,} frames from {counted(len(record.origin.run_spans()), 'run')}"
        f"{f' ({chosen})' if chosen else ''} with mdmanifold {__version__}.{_systems(record)} "
        f"Frames were described by {described}.{_measured(record)}"
    )


def _systems(record: Record) -> str:
    sizes = {name: sum(run.stop - run.start for run in runs) for name, runs in record.origin.systems().items()}
    named = ", ".join(f"{name} ({counted(size, 'frame')})" for name, size in sizes.items())
    return f" They are of {len(sizes)} systems, which share one map and one set of basins: {named}." * (len(sizes) > 1)


def _measured(record: Record) -> str:
    recipe, settings = record.recipe, record.settings
    if isinstance(recipe, TableRecipe):
        angles = [name for name, period in zip(recipe.columns, recipe.periods, strict=True) if period]
        periodic = f" (periodic: {listed(angles, _MOST_NAMED)})" * bool(angles)
        return f" The columns were {listed(list(recipe.columns), _MOST_NAMED)}{periodic}."
    if not isinstance(recipe, AtomRecipe):
        return ""
    labels, measure = recipe.identity.labels, recipe.measure
    if ligand := ligand_measure(recipe):
        return (
            f" The ligand was {_atoms([labels[atom] for atom in ligand.measured])}, "
            f"and the receptor ran from {ligand.residue_names[0]} to {ligand.residue_names[-1]}."
        )
    if measure.torsions:
        text = f" The torsions were {listed(list(measure.torsions), _MOST_NAMED)}"
    else:
        text = f" The atoms were {_atoms([labels[atom] for atom in measure.measured])}"
    text += f", selected by “{settings.get('select')}”" * bool(settings.get("select"))
    return text + (
        f"; superposition used {_atoms([labels[atom] for atom in measure.fit])}." if len(measure.fit) else "."
    )


def _atoms(labels: list[str]) -> str:
    """
    >>> _atoms(["ALA1.N", "ALA1.CA", "GLY2.N", "GLY2.CA", "SER3.CA"])
    'N, CA of ALA1, GLY2, SER3'
    """
    residues, _, names = (list(dict.fromkeys(each)) for each in zip(*(x.rpartition(".") for x in labels), strict=True))
    where = ", ".join(residues)
    if len(residues) > _MOST_NAMED:
        where = f"{len(residues):,} residues from {residues[0]} to {residues[-1]}"
    return listed(names, _MOST_NAMED) + f" of {where}" * bool(where)


def _map(record: Record) -> str:
    how, count = METHODS[record.model.method].text(as_used(record)), counted(record.cv.shape[1], "coordinate")
    if record.is_projected:
        return f"They were placed on {count} that had been obtained from other frames by {how}."
    landmarks = record.quality.get("landmarks", 0)
    fitted = f" The map was fitted on {landmarks:,} landmark frames, and every frame was then placed on it."
    layout = " The layout, map1 and map2, is a Sammon map of the slow coordinates." * (record.layout is not None)
    return f"They were reduced to {count} by {how}.{fitted if landmarks else ''}{layout}"


def _weights(analysis: Analysis) -> list[str]:
    ensemble = analysis.ensemble
    if ensemble.flows:
        return ["The runs had a net flow, so frames were weighted by the stationary distribution of a Markov model."]
    if ensemble.given is None:
        return []
    return [
        f"Frames were weighted {ensemble.given.method}; the effective sample size is {ensemble.effective_size:,.0f}."
    ]


def _populations(analysis: Analysis) -> str:
    unit, blocks = analysis.subject.unit, sum(len(each.pieces) for each in analysis.sampling.blocks)
    kelvin = f" at {unit.per_kt * KJ_PER_MOL[unit.name] / BOLTZMANN:.4g} K" if unit.name in KJ_PER_MOL else ""
    ensemble = analysis.ensemble
    if any(ensemble.relative_kt(name) != 1 for name in ensemble.systems):
        kelvin = " at its own temperature"
    within = " in each system" * (len(ensemble.systems) > 1)
    pieces = "whole runs" if analysis.basin_options.resample == "runs" else "blocks of frames"
    return (
        f"A basin's population P is the summed weight of its frames, and its free energy is \N{MINUS SIGN}kT "
        f"ln(P / P₁){within}{kelvin}, where P₁ is that of basin 1. Standard errors come from a Bayesian bootstrap "
        f"over {blocks:,} {pieces}, and include the uncertainty of the boundaries."
    )


def _surface(analysis: Analysis) -> str:
    grid, smoothing = analysis.grid, analysis.drawing.smoothing
    estimate = "an adaptive kernel density estimate" if grid.smoothed else "a histogram"
    widened = f", with {smoothing:g} times the automatic kernel width" * (smoothing not in (0, 1))
    return (
        f"The local free energy, \N{MINUS SIGN}kT ln p, is from {estimate} of all frames on "
        f"{' and '.join(grid.names)}, in {' by '.join(map(str, grid.lattice.shape))} cells{widened}."
    )
