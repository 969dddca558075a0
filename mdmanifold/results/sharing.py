"""The ways a result leaves the package: as files for other programs, as a web page, and as a notebook widget."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mdmanifold.errors import InputError, import_extra
from mdmanifold.export import chemiscope, text
from mdmanifold.export.grid import write_grid
from mdmanifold.export.report import page
from mdmanifold.export.report.finding import Finding, Numbers, State
from mdmanifold.export.viewer_frames import choose_frames
from mdmanifold.formats.outputs import Destination, claim, writing
from mdmanifold.results.explanation import Explanation
from mdmanifold.results.quality import Quality
from mdmanifold.results.states.basins import Basins
from mdmanifold.results.states.kinetics import Kinetics
from mdmanifold.results.states.tables import Basin, Share, population_text, system_tables
from mdmanifold.views.listing import NOT_DETERMINED, Listing, with_error, with_time_error
from mdmanifold.workflow.analysis import Analysis

_DEFAULT_NAMES = {
    "csv": "cv.csv",
    "colvar": "cv.colvar",
    "grid": "fes.dat",
    "plumed": "plumed",
    "chemiscope": "cv.json",
}
_FORMAT_BY_SUFFIX = {".csv": "csv", ".colvar": "colvar", ".json": "chemiscope", ".gz": "chemiscope"}
_ATOMS_IN_PAGE = 1_400_000  # 11 MB, beside 3 MB of viewer and at most 3 MB of figures and tables
_ATOMS_IN_FILE = 600_000
_ATOMS_IN_NOTEBOOK = 150_000
_BIASED = (
    "No populations, free energies or lifetimes: these frames look biased, and have no weights. The basins and the "
    "map show only where the run went."
)


@dataclass(frozen=True)
class Export(os.PathLike[str]):
    """What an export wrote. It can stand for its path."""

    path: Path
    notes: list[str] = field(default_factory=list)
    errors: dict[str, float] = field(default_factory=dict)
    """For PLUMED, per coordinate: the RMS error against the stored values over their standard deviation.

    It holds for structures like the map's frames, and says nothing of those that a biased run reaches.
    """

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return "\n".join([f"Wrote {self.path}", *self.notes])


def export(
    analysis: Analysis, path: str | os.PathLike[str] | None, format: str | None, system: str | None, **plumed: Any
) -> Export:
    """`plumed` are further arguments of `export_plumed`."""
    format = format or _FORMAT_BY_SUFFIX.get(Path(path or "").suffix.lower())
    if format not in _DEFAULT_NAMES:
        raise InputError(f"Say what to export with --format: {', '.join(_DEFAULT_NAMES)}.")
    with Destination(path, _DEFAULT_NAMES[format]).reserved() as target:
        return _export(analysis, target, format, system, plumed)


def _export(analysis: Analysis, target: Path, format: str, system: str | None, plumed: dict[str, Any]) -> Export:
    record = analysis.map_subject.record
    if format == "plumed":
        from mdmanifold.export.plumed.folder import export_plumed

        return Export(target, *export_plumed(analysis.map_subject, target, system, **plumed))
    recognisers = {"csv": text.is_our_csv, "chemiscope": chemiscope.is_our_chemiscope}
    claim(target, recognisers.get(format, partial(text.is_marked, format)), record.origin.files)
    with writing(target) as file:
        if format == "csv":
            text.write_csv(file, record, analysis.states.labels + 1)
        elif format == "colvar":
            text.write_colvar(file, record)
        elif format == "grid":
            write_grid(file, analysis.grid)
        else:
            shown = _shown(analysis, _explanation(analysis), _ATOMS_IN_FILE)
            chemiscope.write_chemiscope(file, shown.dataset(target.name), target.suffix.lower() == ".gz")
            return Export(target, [f"It holds {len(shown.rows):,} of the {len(record.cv):,} frames."])
    return Export(target)


def write_report(analysis: Analysis, path: str | os.PathLike[str] | None) -> Path:
    from mdmanifold.export.report.contents import report_page

    record = analysis.map_subject.record
    destination = Destination(path, "report.html")
    claim(destination.likely, page.is_our_report, record.origin.files)
    viewer, explanation, quality = page.viewer_script(), _explanation(analysis), Quality(record)
    shown = _shown(analysis, explanation, _ATOMS_IN_PAGE)
    meanings = explanation.listings()[:-1] if explanation else []  # the last describes the basins, as the finding does
    html = report_page(analysis, _finding(analysis), meanings, quality.listings()[0], shown, viewer)
    with destination.reserved() as target, writing(target) as file:
        file.write_bytes(html.encode(errors="replace"))
    return target


def widget(analysis: Analysis) -> Any:
    viewer = import_extra("chemiscope", "report", "The viewer")
    shown = _shown(analysis, _explanation(analysis), _ATOMS_IN_NOTEBOOK).as_plain_text()
    dataset, mode = shown.dataset("map"), "default" if shown.molecules else "map"
    return viewer.show(dataset["structures"], properties=dataset["properties"], settings=dataset["settings"], mode=mode)


def _explanation(analysis: Analysis) -> Explanation | None:
    return Explanation(analysis) if analysis.map_subject.record.recipe.has_features else None


def _shown(analysis: Analysis, explanation: Explanation | None, budget: int) -> chemiscope.ShownFrames:
    rankings = list(explanation.values()) if explanation else []
    best = dict.fromkeys(ranking[rank].feature for rank in range(2) for ranking in rankings if rank < len(ranking))
    return choose_frames(analysis, list(best), budget)


def _finding(analysis: Analysis) -> Finding:
    if reason := analysis.subject.suspected_bias:
        return Finding([State(name) for name in analysis.descriptions.names], [_BIASED, reason])
    basins = Basins(analysis)
    moving = [each for each in basins.kinetics.values() if each.populations.transitions.any()]
    units = {name: each.time_unit for name, each in basins.kinetics.items()}
    comparison = system_tables(basins.systems, basins.energy_unit, units) if basins.systems else []
    populations, *tables, _ = basins.listings()  # its notes and the verdict come first on the page
    header = [name.replace("free energy", "free energy of the basin") for name in populations.header]
    checks = [plot for each in moving for plot in (each.plot_timescales, each.plot_chapman_kolmogorov)]
    return Finding(
        states=[_state(basins, basin) for basin in basins],
        verdict=basins.verdict,
        converged=basins.converged,
        notes=[*_largest_shifts(basins), *basins.notes, *_doubts(moving)],
        networks=[each.plot_network for each in moving],
        comparison=comparison,
        tables=[
            Listing(populations.title, header, populations.rows),
            *(each for each in tables if each not in comparison),
        ],
        checks=[*[basins.plot_convergence] * (len(basins) > 1), *checks],
        has_rates=bool(moving),
    )


def _largest_shifts(basins: Basins) -> Iterator[str]:
    first, *others = basins.analysis.ensemble.systems
    for system in others if len(basins) > 1 else ():
        shares = sorted((each for each in basins.systems if each.system == system), key=lambda each: -abs(each.shift))
        changes = (
            f"basin {each.basin} from {each.population - each.shift:z.0%} to {each.population:.0%} "
            f"({with_error(100 * each.shift, each.shift_error and 100 * each.shift_error, '+')})"
            for each in shares[:3]
        )
        yield f"From {first} to {system}, the populations that change most: {'; '.join(changes)}."
        if any(each.shift_error is None for each in shares[:3]):
            yield "A change that is not determined may only show where the runs were started."


def _doubts(kinetics: list[Kinetics]) -> Iterator[str]:
    """On the times of systems that do not pass the Chapman-Kolmogorov test."""
    for each in (each for each in kinetics if not each.markovian):
        for note in (note for listing in each.listings() for note in listing.notes[-1:]):
            yield f"On the rates{f' of {each.system}' * bool(each.system)}: {note}"


def _state(basins: Basins, basin: Basin) -> State:
    shares = {share.system: share for share in basins.systems if share.basin == basin.number}
    trait = basins.analysis.descriptions.traits[basin.number - 1]
    detail = f"Touches {trait}" if basin.contacts and not basins.analysis.subject.shows_observables else trait
    numbers = {
        system: _numbers(basins, system, shares.get(system, basin)) for system in basins.analysis.ensemble.systems
    }
    return State(basin.name, [detail] * (trait != basin.name), numbers, not basin.well_sampled)


def _numbers(basins: Basins, system: str, of: Basin | Share) -> Numbers:
    if not of.population:
        return Numbers()
    population, energy = population_text(of), with_error(of.delta_f or 0, of.delta_f_error)
    kinetics = basins.kinetics.get(system) if len(basins) > 1 else None
    return Numbers(
        population.replace(" (", "% (") if "(" in population else f"{population}%",
        energy if energy == NOT_DETERMINED else f"{energy} {basins.energy_unit}",
        with_time_error(of.lifetime, of.lifetime_error, kinetics.time_unit) if kinetics else "",
    )
