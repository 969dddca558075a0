"""What goes into a report, and in which order."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from mdmanifold import views
from mdmanifold.embedding.registry import METHODS
from mdmanifold.export.chemiscope import ShownFrames
from mdmanifold.export.report import pictures
from mdmanifold.export.report.finding import Finding
from mdmanifold.export.report.folders import WithoutFolders
from mdmanifold.export.report.frames import LOCAL_LABEL, frames_for_page
from mdmanifold.export.report.markup import element, paragraphs, section, table, text, wrapping
from mdmanifold.export.report.methods_paragraph import methods_paragraph
from mdmanifold.export.report.opening import finding_section
from mdmanifold.export.report.page import page
from mdmanifold.views.listing import NOT_DETERMINED, Listing
from mdmanifold.words import abridged, counted
from mdmanifold.workflow.analysis import Analysis

_TWO_ENERGIES = (
    f"“Free energy of the basin” comes from its population, and is the one to quote. “{LOCAL_LABEL}” says only how "
    "crowded a spot is on this map: a small, tight basin looks deep, and another map gives other values."
)
_APART = "Where a basin's free energy is not determined, its local one cannot be compared with the others' either."
_LAYOUT = "On this layout every basin has room, and frames that are slow to interconvert lie far apart."


def report_page(
    analysis: Analysis, finding: Finding, meanings: list[Listing], scores: Listing, shown: ShownFrames, viewer: str
) -> str:
    subject = analysis.map_subject
    record, origin, clean = subject.record, subject.origin, WithoutFolders(subject)
    finding = replace(
        finding, verdict=list(map(clean, finding.verdict)), notes=list(map(clean, [*finding.notes, *subject.notes]))
    )

    def tables(listings: Sequence[Listing]) -> str:
        return wrapping(*(table(replace(each, notes=list(map(clean, each.notes)))) for each in listings))

    energies = [] if subject.suspected_bias else [_TWO_ENERGIES]
    surfaces = _figures([views.landscape.figure(analysis, basins=True) for _ in energies], "The local free energy")
    checks = [
        pictures.plotted(plot, views.style.PANEL, "A check of the convergence or the rates") for plot in finding.checks
    ]
    compared = bool(finding.comparison)
    methods, references = methods_paragraph(analysis, finding.has_rates)
    opening = [
        finding_section(finding, shown, list(map(clean, subject.warnings))),
        section("comparison", "The systems compared", surfaces * compared, tables(finding.comparison)),
    ]
    rest = [
        section("basins", "Free energies and rates", surfaces * (not compared), tables(finding.tables)),
        section("checks", "Checks of the convergence and the rates", wrapping(*checks)),
        section("meaning", "What the coordinates mean", tables(meanings)),
        section(
            "quality",
            "How far the map can be trusted",
            tables([replace(scores, title="")]),
            _figures([views.quality.figure(record)], "A diagnostic plot of the map"),
        ),
        section(
            "methods",
            "Methods",
            text("p", clean(methods)),
            paragraphs((f"[{number}] {each}" for number, each in enumerate(references, 1)), "reference"),
        ),
        section("input", "What was done to the input", _list(map(clean, record.notes))),
    ]
    systems, runs = list(origin.systems()), counted(len(origin.run_spans()), "run")
    sample = f"It shows {len(shown.rows):,} frames, and rare ones by preference." * (len(shown.rows) < len(record.cv))
    numbers = [each for state in finding.states for each in state.numbers.values()]
    words = {
        "title": f"{METHODS[record.model.method].title} of {abridged(origin.short_names, 4)}",
        "subtitle": f"{counted(len(record.cv), 'frame')} from {runs}" + f" of {abridged(systems, 6)}" * any(systems),
        "guide": f"Click on a point to see its frame. {_LAYOUT * (shown.axes[0] == 'map1')} {sample}",
        "energies": " ".join(energies + [_APART] * any(each.free_energy == NOT_DETERMINED for each in numbers)),
    }
    parts = {"opening": "\n".join(opening), "rest": "\n".join(rest)}
    return page(words, parts, frames_for_page(shown, finding, analysis), viewer * bool(shown.molecules))


def _figures(figures: Iterable[Figure], description: str) -> str:
    return wrapping(*(image for figure in figures for image in pictures.panels(figure, description)))


def _list(items: Iterable[str]) -> str:
    entries = [text("li", item) for item in items]
    return element("ul", *entries) * bool(entries)
