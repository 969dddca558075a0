"""What goes into a report, and in which order."""

import math
from dataclasses import replace

from mdmanifold import views
from mdmanifold.embedding.registry import METHODS
from mdmanifold.export.chemiscope import ShownFrames
from mdmanifold.export.report import page as report
from mdmanifold.export.report.methods_paragraph import methods_paragraph
from mdmanifold.record import Record
from mdmanifold.views.listing import Listing
from mdmanifold.words import abridged
from mdmanifold.workflow.analysis import Analysis


def report_page(
    analysis: Analysis, basins: list[Listing], meanings: list[Listing], scores: Listing, shown: ShownFrames, viewer: str
) -> str:
    record = analysis.map_subject.record
    names, (methods, references) = record.origin.short_names, methods_paragraph(analysis)
    figure = views.landscape.figure(analysis, basins=True)
    surface = report.image(figure, "The free-energy surface, with its basins numbered")
    sections = {"Free energy and basins": report.side_by_side(surface, "".join(each.html() for each in basins))}
    if meanings:
        sections["What the coordinates mean"] = report.side_by_side(*(each.html() for each in meanings))
    words, table = report.bullets(scores.notes), replace(scores, title="", notes=()).html()
    diagnostics = report.image(views.quality.figure(record), "Diagnostic plots of the map")
    sections["How far the map can be trusted"] = report.side_by_side(words, table) + diagnostics
    sections["Methods"] = report.paragraph(methods) + report.bullets(references, "ol")
    sections["What was done to the input"] = report.bullets([_without_folders(note, record) for note in record.notes])
    count = "all" if len(shown.rows) == len(record.cv) else f"{len(shown.rows):,} of the"
    return report.page(
        title=f"{METHODS[record.model.method].title} of {abridged(names, 4)}",
        subtitle=f"Click on a point to see its frame; drag to zoom. Shown: {count} {len(record.cv):,} frames.",
        shown=shown,
        captions=[_caption(record, names, row, analysis.states.labels[row] + 1) for row in shown.rows],
        basins=min(len(analysis.states), len(shown.rows)),
        sections=sections,
        viewer=viewer,
    )


def _caption(record: Record, names: list[str], row: int, basin: int) -> str:
    origin = record.origin
    source, time = origin.trajectory[row], origin.time[row]
    parts = [
        origin.labels[source],
        names[source],
        f"frame {origin.frame[row]}",
        "" if math.isnan(time) else f"{time:.10g} ps",
    ]
    return ", ".join([*filter(None, parts), f"basin {basin}"])


def _without_folders(note: str, record: Record) -> str:
    """The page is for sending to others, who have no business with this machine's folders."""
    paths = {*record.origin.files, *record.source.topologies}
    for path in sorted(paths, key=len, reverse=True):
        note = note.replace(path, path.replace("\\", "/").rpartition("/")[2])
    return note
