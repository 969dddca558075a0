"""The map that users hold."""

import os
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.embedding.registry import METHODS
from mdmanifold.errors import InputError, import_extra
from mdmanifold.formats.hdf5 import holds, read_record, write_record
from mdmanifold.formats.outputs import claim, writing
from mdmanifold.record import Record
from mdmanifold.results.landscape import LandscapeMethods
from mdmanifold.results.quality import Quality
from mdmanifold.results.sharing import SharingMethods
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.views.saving import claim_figure

if TYPE_CHECKING:
    import pandas
    import xarray

    from mdmanifold.embedding.transformers import Transformer


class Result(LandscapeMethods, SharingMethods, Listed):
    """A map: the coordinates of every frame, where each came from, and the model that places more.

    Attributes
    ----------
    cv : (frames, components) coordinates, in input order.
    trajectory, frame : per row, the index into `files`, and the frame's index within that file.
    time : per row, in ps; NaN where the input has no real time.
    log_weight : per row, for biased runs; else None.
    settings, notes : the job's options, and what was done to the input.
    """

    def __init__(self, record: Record, inputs: Any = None) -> None:
        self.record, self.inputs = record, inputs
        self.cv, self.log_weight, self.settings, self.notes = (
            record.cv,
            record.log_weight,
            record.settings,
            record.notes,
        )
        origin = record.origin
        self.files, self.trajectory, self.frame, self.time = origin.files, origin.trajectory, origin.frame, origin.time

    @cached_property
    def quality(self) -> Quality:
        return Quality(self.record)

    @cached_property
    def model(self) -> "Transformer":
        """The fitted scikit-learn transformer."""
        from mdmanifold.embedding import transformers

        name = METHODS[self.record.model["method"]].estimator.__name__
        return getattr(transformers, name).from_tree(self.record.model)

    def project(self, inputs: Any, *, client: Any = None, **options: Any) -> "Result":
        """Place new frames on this map, without its original trajectories. Takes `embed`'s input and bias options.

        Atoms are paired by identity. Frames unlike any that the map has seen are flagged in `quality.outside`.
        """
        from mdmanifold.workflow.project import project

        return Result(*project(self.record, inputs, client, options))

    def save(self, path: str | os.PathLike[str], *, plot: bool = False) -> Path:
        """Write the HDF5 file, and with `plot` the free energy beside it. Only earlier outputs of ours are replaced."""
        path = claim_map(path, self.files, plot)
        surface = self.free_energy()
        with writing(path) as partial_file:
            write_record(partial_file, self.record, surface.grid)
            if plot:
                surface.save(plot_beside(path))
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
            "method": self.record.model["method"],
            "frames": len(self.cv),
            "components": self.cv.shape[1],
            "files": list(self.files),
            "notes": list(self.notes),
            "quality": self.quality.to_dict(),
            "settings": self.settings,
        }

    def listings(self) -> list[Listing]:
        quality, runs = self.quality, len(self.record.origin.run_spans())
        names = self.record.origin.short_names
        source = ", ".join(names) if len(names) <= 3 else f"{len(names):,} inputs"
        title = f"{METHODS[self.record.model['method']].title} of {len(self.cv):,} frames from {source}"
        title += f" ({runs:,} runs)" * (runs > 1)
        if self.settings.get("projected"):
            title += ", placed on an earlier map"
        used = [f"{quality.landmarks:,} landmarks"] if quality.landmarks else []
        used += [f"{name} {value:.4g}" for name in ("bandwidth", "lag") if (value := getattr(quality, name))]
        used += [f"{name} {value:.3g}" for name, value in (quality.sigmoid or {}).items()]
        title += f", with {', '.join(used)}." if used else "."
        return [Listing(title, notes=self.notes), *quality.listings()]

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
