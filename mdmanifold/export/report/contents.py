"""What goes into a report, and in which order."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from mdmanifold.embedding.registry import METHODS
from mdmanifold.export.chemiscope import Tour
from mdmanifold.export.report import page as report
from mdmanifold.export.report.methods_paragraph import MethodsParagraph
from mdmanifold.record import Record
from mdmanifold.results.quality import Quality
from mdmanifold.words import abridged

if TYPE_CHECKING:
    from mdmanifold.results.basins import Basins
    from mdmanifold.results.explanation import Explanation


def report_page(record: Record, basins: "Basins", explanation: "Explanation | None", tour: Tour, viewer: str) -> str:
    names, quality, methods = record.origin.short_names, Quality(record), MethodsParagraph(record, basins)
    surface = report.image(basins.figure(), "The free-energy surface, with its basins numbered")
    sections = {"Free energy and basins": report.side_by_side(surface, basins._repr_html_())}
    if explanation is not None:
        sections["What the coordinates mean"] = report.side_by_side(*(each.html() for each in explanation.listings()))
    (scores,) = quality.listings()
    words, table = report.bullets(scores.notes), replace(scores, title="", notes=()).html()
    diagnostics = report.image(quality.figure(), "Diagnostic plots of the map")
    sections["How far the map can be trusted"] = report.side_by_side(words, table) + diagnostics
    sections["Methods"] = report.paragraph(methods.text) + report.bullets(methods.references, "ol")
    sections["What was done to the input"] = report.bullets([_without_folders(note, record) for note in record.notes])

    shown = "all" if len(tour.rows) == len(record.cv) else f"{len(tour.rows):,} of the"
    return report.page(
        title=f"{METHODS[record.model['method']].title} of {abridged(names, 4)}",
        subtitle=f"Click on a point to see its frame; drag to zoom. Shown: {shown} {len(record.cv):,} frames.",
        tour=tour,
        captions=[_caption(record, names, row, basins.labels[row] + 1) for row in tour.rows],
        basins=min(len(basins), len(tour.rows)),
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
    paths = {*record.origin.files, *record.source.get("topologies", ())}
    for path in sorted(paths, key=len, reverse=True):
        note = note.replace(path, path.replace("\\", "/").rpartition("/")[2])
    return note
