"""The ways a result leaves the package: as files for other programs, as a web page, and as a notebook widget."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdmanifold.errors import InputError, import_extra
from mdmanifold.formats.outputs import claim, unused_name, writing
from mdmanifold.record import Record

if TYPE_CHECKING:
    from mdmanifold.export.chemiscope import Tour
    from mdmanifold.results.basins import Basins
    from mdmanifold.results.explanation import Explanation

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
    """For PLUMED, per coordinate: the RMS error against the stored values over their standard deviation."""

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return "\n".join([f"Wrote {self.path}", *self.notes])


class SharingMethods:
    """Each method takes the keywords of `basins`, among them `trajectory` and `top` for inputs that have moved."""

    record: Record
    inputs: Any
    basins: Callable[..., "Basins"]
    explain: Callable[..., "Explanation"]
    free_energy: Callable[..., Any]

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        format: str | None = None,
        *,
        system: str | None = None,
        **options: Any,
    ) -> Export:
        """Write the map for another program. By default `format` follows the name, and `path` is an unused one.

        "csv" and "colvar" have a row for each frame, "grid" is the free-energy surface as PLUMED writes it, and
        "chemiscope" a sample of frames with structures. "plumed" is a folder whose plumed.dat computes the
        coordinates, with the atom numbers of `system` (a label; by default the first).
        """
        from mdmanifold.export import chemiscope, text

        format = format or _FORMAT_BY_SUFFIX.get(Path(path or "").suffix.lower())
        if format not in _DEFAULT_NAMES:
            raise InputError(f"Say what to export with --format: {', '.join(_DEFAULT_NAMES)}.")
        target = unused_name(_DEFAULT_NAMES[format]) if path is None else Path(path)
        if format == "plumed":
            from mdmanifold.export.plumed.folder import export_plumed

            inputs = self.inputs if options.get("trajectory") is None else options["trajectory"]
            return Export(target, *export_plumed(self.record, target, system, inputs, options.get("top")))

        recognisers = {"csv": text.is_our_csv, "chemiscope": chemiscope.is_our_chemiscope}
        claim(target, recognisers.get(format, partial(text.is_marked, format)), self.record.origin.files)
        with writing(target) as file:
            if format == "csv":
                text.write_csv(file, self.record, self.basins(**options).labels + 1)
            elif format == "colvar":
                text.write_colvar(file, self.record)
            elif format == "grid":
                text.write_grid(file, self.free_energy(**options).grid)
            else:
                tour = self._tour(options, _ATOMS_IN_FILE)[-1]
                chemiscope.write_chemiscope(file, tour.dataset(target.name), target.suffix.lower() == ".gz")
                return Export(target, [f"It holds {len(tour.rows):,} of the {len(self.record.cv):,} frames."])
        return Export(target)

    def report(self, path: str | os.PathLike[str] | None = None, **options: Any) -> Path:
        """Write one HTML page that works offline: the map linked to structures, the findings and the methods."""
        from mdmanifold.export.report.contents import report_page
        from mdmanifold.export.report.page import is_our_report, viewer_script

        target = claim(unused_name("report.html") if path is None else path, is_our_report, self.record.origin.files)
        viewer = viewer_script()
        page = report_page(self.record, *self._tour(options, _ATOMS_IN_PAGE), viewer)
        with writing(target) as file:
            file.write_bytes(page.encode(errors="replace"))
        return target

    def view(self, **options: Any) -> Any:
        """A notebook widget: click on the map to see that frame."""
        from mdmanifold.export.report.page import as_plain_text

        chemiscope = import_extra("chemiscope", "report", "The viewer")
        tour = as_plain_text(self._tour(options, _ATOMS_IN_NOTEBOOK)[-1])
        dataset = tour.dataset("map")
        mode = "default" if tour.molecules else "map"
        settings = dataset["settings"]
        return chemiscope.show(dataset["structures"], properties=dataset["properties"], settings=settings, mode=mode)

    def _tour(self, options: dict[str, Any], budget: int) -> tuple["Basins", "Explanation | None", "Tour"]:
        from mdmanifold.export.viewer_frames import plan_tour

        basins = self.basins(**options)
        explanation = None if self.record.recipe.get("kind") == "matrix" else self.explain(**options)
        return basins, explanation, plan_tour(basins, explanation, budget)
