"""The ways a result leaves the package: as files for other programs, as a web page, and as a notebook widget."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mdmanifold.errors import InputError, import_extra
from mdmanifold.export import chemiscope, text
from mdmanifold.export.grid import write_grid
from mdmanifold.export.report import page
from mdmanifold.export.report.contents import report_page
from mdmanifold.export.viewer_frames import choose_frames
from mdmanifold.formats.outputs import Destination, claim, writing
from mdmanifold.results.basins import Basins
from mdmanifold.results.explanation import Explanation
from mdmanifold.results.quality import Quality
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
    record = analysis.map_subject.record
    destination = Destination(path, "report.html")
    claim(destination.likely, page.is_our_report, record.origin.files)
    viewer, explanation, quality = page.viewer_script(), _explanation(analysis), Quality(record)
    shown = _shown(analysis, explanation, _ATOMS_IN_PAGE)
    meanings = explanation.listings() if explanation else []
    html = report_page(analysis, Basins(analysis).listings(), meanings, quality.listings()[0], shown, viewer)
    with destination.reserved() as target, writing(target) as file:
        file.write_bytes(html.encode(errors="replace"))
    return target


def widget(analysis: Analysis) -> Any:
    viewer = import_extra("chemiscope", "report", "The viewer")
    shown = page.as_plain_text(_shown(analysis, _explanation(analysis), _ATOMS_IN_NOTEBOOK))
    dataset, mode = shown.dataset("map"), "default" if shown.molecules else "map"
    return viewer.show(dataset["structures"], properties=dataset["properties"], settings=dataset["settings"], mode=mode)


def _explanation(analysis: Analysis) -> Explanation | None:
    return Explanation(analysis) if analysis.map_subject.record.recipe.has_features else None


def _shown(analysis: Analysis, explanation: Explanation | None, budget: int) -> chemiscope.ShownFrames:
    rankings = list(explanation.values()) if explanation else []
    best = dict.fromkeys(ranking[rank].feature for rank in range(2) for ranking in rankings if rank < len(ranking))
    return choose_frames(analysis, list(best), budget)
