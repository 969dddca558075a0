"""The map that users hold."""

import os
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError, import_extra
from mdmanifold.formats.hdf5 import holds, read_record, write_record
from mdmanifold.formats.outputs import claim, writing
from mdmanifold.frames.inputs import as_list, is_path
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import SourceOptions
from mdmanifold.record import Record
from mdmanifold.results.explanation import Explanation
from mdmanifold.results.quality import Quality
from mdmanifold.results.sharing import Export, export, widget, write_report
from mdmanifold.results.states.basins import Basins
from mdmanifold.results.surface import Surface
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.views.saving import claim_figure, save_figure
from mdmanifold.workflow.analysis import MAP_KINDS, Analysis
from mdmanifold.workflow.subjects.base import Frame
from mdmanifold.workflow.subjects.maps import MapSubject

if TYPE_CHECKING:
    import mdtraj
    import pandas
    import xarray
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from mdmanifold.embedding.transformers import Transformer


class Result(Listed):
    """A map: the coordinates of every frame, where each came from, and the model that places more.

    Attributes
    ----------
    cv : (frames, components) coordinates, run after run.
    slow, layout : of a kinetic map, (frames, few) slow coordinates and their (frames, 2) Sammon map; else None.
    trajectory, frame : per row, the index into `files`, and the frame's index within that file.
    time : per row, in ps; NaN where the input has no real time.
    log_weight : per row, for biased runs; else None.
    settings, notes : the job's options, and what was done to the input.

    Methods that read the frames again take `trajectory` and `top`, for when those have moved since the map was made.
    """

    def __init__(self, record: Record, inputs: Any = None) -> None:
        self.record = record
        self._inputs = None if all(map(is_path, as_list(inputs))) else inputs  # no path leads back to an object
        self.cv, self.log_weight = record.cv, record.log_weight
        self.slow, self.layout = record.slow, record.layout
        self.settings, self.notes = record.settings, record.notes
        origin = record.origin
        self.files, self.trajectory, self.frame, self.time = origin.files, origin.trajectory, origin.frame, origin.time

    @cached_property
    def quality(self) -> Quality:
        return Quality(self.record)

    @cached_property
    def model(self) -> "Transformer":
        """The fitted scikit-learn transformer."""
        from mdmanifold.embedding import transformers

        name = METHODS[self.record.model.method].estimator.__name__
        return getattr(transformers, name).from_tree(self.record.model.fitted)

    def project(self, inputs: Any, *, client: Any = None, **options: Any) -> "Result":
        """Place new frames on this map, without its original trajectories. Takes `embed`'s input and bias options.

        Atoms are paired by identity. Frames unlike any that the map has seen are flagged in `quality.outside`.
        """
        from mdmanifold.workflow.project import KINDS, project

        return Result(project(self.record, inputs, Options.from_keywords(options, *KINDS), client), inputs)

    def free_energy(self, columns: str | None = None, **options: Any) -> Surface:
        """The free-energy surface, F = -kT ln p, on `columns` ("cv1,cv3" or "rmsd,rg"; by default the first two).

        The keywords are the options of `mdmanifold fes`: temperature, kt, energy_unit, bins, smoothing, max_energy,
        min_depth, count, state, resample, reference, select and observables. The temperature and the unit default to
        those that the map was made with.
        """
        return Surface(self._analysis(columns, options))

    def basins(self, columns: str | None = None, **options: Any) -> Basins:
        """The states, with populations, free energies, rates, errors and structures.

        They are found in the full space; with `columns`, in just those coordinates. `count` asks for so many.
        `state` defines them instead, as in {"compact": "rg < 1.3"}.
        """
        return Basins(self._analysis(columns, options))

    def explain(self, columns: str | None = None, *, count: int = 5, **options: Any) -> Explanation:
        """The `count` features that best account for each coordinate, and tell basins and systems apart.

        `columns` and the other keywords say how the basins are found, as for `basins`.
        """
        return Explanation(self._analysis(columns, options), count)

    def nearest_frame(self, point: Sequence[float] | float, columns: str | None = None) -> Frame:
        """The frame closest to a point on the map, with its `row`, `file`, `frame` and `time`."""
        return self.free_energy(columns).nearest_frame(point)

    def structures(self, rows: Sequence[int] | int, trajectory: Any = None, top: Any = None) -> "mdtraj.Trajectory":
        """The frames of these rows of the map as whole, aligned, all-atom solutes."""
        return self._subject(trajectory, top).structures(self._rows(rows))

    def feature(
        self, name: str, rows: Sequence[int] | None = None, trajectory: Any = None, top: Any = None, **options: Any
    ) -> np.ndarray:
        """Per row: "rmsd", "rg", "q", "helix", "sheet", "distance ALA2.CA-LYS9.NZ", or a feature as `explain` names it.

        Lengths are in nm and torsions in degrees. The keywords are reference, select and observables.
        """
        asked = Options.from_keywords(options | {"trajectory": trajectory, "top": top}, SourceOptions)
        subject = MapSubject(self.record, None, asked, self._inputs)
        return subject.feature(name, self._rows(slice(None) if rows is None else rows)).values

    def export(
        self,
        path: str | os.PathLike[str] | None = None,
        format: str | None = None,
        *,
        system: str | None = None,
        columns: str | None = None,
        formula: str = "sparse",
        **options: Any,
    ) -> Export:
        """Write the map for another program. By default `format` follows the name, and `path` is an unused one.

        "csv" and "colvar" have a row for each frame, "grid" is the free-energy surface as PLUMED writes it, and
        "chemiscope" a sample of frames with structures. "plumed" is a folder whose plumed.dat computes the
        coordinates, with the atom numbers of `system` (a label; by default the first). Its `formula` is "sparse"
        where that is faithful, or always "full". Its commented bias is along `columns`, by default cv1.
        """
        analysis = self._analysis(columns, options)
        return export(analysis, path, format, system, formula=formula, bias_columns=columns is not None)

    def report(self, path: str | os.PathLike[str] | None = None, *, columns: str | None = None, **options: Any) -> Path:
        """Write one HTML page that works offline: the map linked to structures, the findings and the methods."""
        return write_report(self._analysis(columns, options), path)

    def view(self, *, columns: str | None = None, **options: Any) -> Any:
        """A notebook widget: click on the map to see that frame."""
        return widget(self._analysis(columns, options))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The free-energy surface; only the frames, where they look biased."""
        from mdmanifold.views import overview, style

        with style.drawing_on(ax) as ax:
            return overview.plot(self._overview, ax)

    def figure(self) -> "Figure":
        """The states, numbered, on the surface and on the layout of a kinetic map."""
        from mdmanifold.views import overview

        return overview.figure(self._overview)

    def save(self, path: str | os.PathLike[str], *, plot: bool = False) -> Path:
        """Write the HDF5 file, and with `plot` the free energy beside it. Only earlier outputs of ours are replaced."""
        path = claim_map(path, self.files, plot)
        analysis = self._overview
        with writing(path) as partial_file:
            write_record(partial_file, self.record, None if analysis.subject.suspected_bias else analysis.grid)
            if plot:
                save_figure(self.figure(), plot_beside(path))
        return path

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row per frame: its origin, coordinates, weight and misfit."""
        import pandas

        origin = self.record.origin
        named = {"file": origin.files} | ({"label": origin.labels} if any(origin.labels) else {})
        texts = {name: pandas.Categorical(values)[self.trajectory] for name, values in named.items()}
        return pandas.DataFrame(texts | self._per_row() | dict(zip(self.record.cv_names, self.cv.T, strict=True)))

    def to_xarray(self) -> "xarray.Dataset":
        """The same, with `cv` over the dimensions "row" and "component", as in the HDF5 file."""
        xarray = import_extra("xarray", "xarray", "to_xarray")
        variables = {name: ("row", values) for name, values in self._per_row().items()}
        cv = ("row", "component"), self.cv, {"unit": self.record.cv_unit}
        named = {"files": ("input", list(self.files)), "labels": ("input", list(self.record.origin.labels))}
        return xarray.Dataset({"cv": cv} | variables | named, {"component": self.record.cv_names})

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON values."""
        return {
            "method": self.record.model.method,
            "frames": len(self.cv),
            "components": self.cv.shape[1],
            "files": list(self.files),
            "notes": list(self.notes),
            "warnings": list(self.record.warnings),
            "suspected_bias": self.record.suspected_bias or None,
            "states": None if self.record.suspected_bias else self.basins().to_dict(observables=False),
            "quality": self.quality.to_dict(),
            "settings": self.settings,
        }

    def listings(self) -> list[Listing]:
        quality, runs = self.quality, len(self.record.origin.run_spans())
        names = self.record.origin.short_names
        source = ", ".join(names) if len(names) <= 3 else f"{len(names):,} inputs"
        title = f"{METHODS[self.record.model.method].title} of {len(self.cv):,} frames from {source}"
        title += f" ({runs:,} runs)" * (runs > 1)
        if self.record.is_projected:
            title += ", placed on an earlier map"
        used = [f"{quality.landmarks:,} landmarks"] if quality.landmarks else []
        used += [f"{name} {value:.4g}" for name in ("bandwidth", "lag") if (value := getattr(quality, name))]
        used += [f"{name} {value:.3g}" for name, value in (quality.sigmoid or {}).items()]
        title += f", with {', '.join(used)}." if used else "."
        notes = [*self.notes, *(f"Warning: {warning}" for warning in self.record.warnings)]
        suspicion = self._overview.subject.suspected_bias
        return [
            Listing(title, notes=notes),
            *quality.listings(),
            Listing(suspicion) if suspicion else self.basins().summary(),
        ]

    def _rows(self, rows: Any) -> np.ndarray:
        try:
            return np.atleast_1d(np.arange(len(self.record.cv))[rows])
        except IndexError as error:
            raise InputError(f"This map has rows 0 to {len(self.record.cv) - 1}: {error}.") from error

    def _subject(self, trajectory: Any, top: Any) -> MapSubject:
        return MapSubject(self.record, None, Options(SourceOptions(trajectory=trajectory, top=top)), self._inputs)

    @cached_property
    def _overview(self) -> Analysis:
        return Analysis(self._subject(None, None), Options())

    def _analysis(self, columns: str | None, keywords: dict[str, Any]) -> Analysis:
        if columns is None and not keywords:
            return self._overview
        options = Options.from_keywords(keywords, *MAP_KINDS)
        return Analysis(MapSubject(self.record, columns, options, self._inputs), options)

    def _per_row(self) -> dict[str, np.ndarray]:
        weights = {} if self.log_weight is None else {"log_weight": self.log_weight}
        flags = {"misfit": self.quality.misfit, "outside": self.quality.outside}
        return {"trajectory": self.trajectory, "frame": self.frame, "time": self.time} | weights | flags


def load(path: str | os.PathLike[str]) -> Result:
    """Open a map written by `mdmanifold embed`, `mdmanifold project` or `Result.save`."""
    return Result(read_record(path))


def plot_beside(path: Path) -> Path:
    return path.with_suffix(".png")


def claim_map(path: str | os.PathLike[str], inputs: Any, plot: bool) -> Path:
    """Check, before the long work, that a map and its plot may be written."""
    if Path(path).suffix.lower() in (".png", ".pdf", ".svg"):
        raise InputError(f"{os.fspath(path)} names a figure. End the name with .h5; the plot is written beside it.")
    path = claim(path, partial(holds, "cv"), inputs)
    if plot:
        claim_figure(plot_beside(path), inputs)
    return path
