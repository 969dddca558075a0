"""The numbers that a map would be made from: all RMSDs, or the features."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mdmanifold.distances.metrics import Metric, require_matrix_memory
from mdmanifold.formats.hdf5 import holds, write_matrix
from mdmanifold.formats.outputs import claim, writing
from mdmanifold.frames.opening import open_frames
from mdmanifold.options.inputs import InputOptions
from mdmanifold.options.keywords import as_settings, refuse_unknown
from mdmanifold.options.run import RunOptions
from mdmanifold.record import Origin
from mdmanifold.views.listing import Listed, Listing
from mdmanifold.workflow.job import Job
from mdmanifold.workflow.reading import ReadRows


@dataclass(frozen=True, repr=False)
class Matrix(Listed):
    values: np.ndarray
    """(frames, frames) RMSDs, or (frames, features)."""
    unit: str
    columns: tuple[str, ...]
    """The features' names; empty for RMSDs."""
    origin: Origin
    settings: dict[str, Any]
    notes: tuple[str, ...]

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as /matrix of an HDF5 file. Only an earlier matrix of ours is replaced."""
        path = claim_matrix(path, self.origin.files)
        with writing(path) as partial_file:
            write_matrix(partial_file, self.values, self.unit, self.columns, self.origin, self.settings, self.notes)
        return path

    def to_dict(self) -> dict[str, Any]:
        return {"shape": self.values.shape, "unit": self.unit, "columns": self.columns, "notes": self.notes}

    def listings(self) -> list[Listing]:
        n_rows, n_columns = self.values.shape
        what = f"{n_columns:,} features" if self.columns else f"All distances{f' ({self.unit})' * bool(self.unit)}"
        return [Listing(f"{what} of {n_rows:,} frames.", notes=self.notes)]


def claim_matrix(path: str | os.PathLike[str], inputs: Any) -> Path:
    return claim(path, partial(holds, "matrix"), inputs)


def matrix(inputs: Any, *, client: Any = None, **options: Any) -> Matrix:
    """The square RMSD matrix of trajectories in nm, or their `features`. Takes `embed`'s input options."""
    refuse_unknown(options, InputOptions, RunOptions)
    job = Job.of(inputs, options)
    with job.running(client) as client:
        source = ReadRows(open_frames(job.inputs, job.reading, client=client), client)
        space, n = source.frames.space, len(source)
        square = job.reading.features in (None, "rmsd") and source.frames.recipe.get("kind") not in ("table", "matrix")
        if square:
            require_matrix_memory(n, n)
        values = source.in_memory().data
        if square:
            values = Metric(space.metric).targets(values, np.arange(n)).square(values)
        columns = () if square else space.names
        return Matrix(values, space.unit, columns, source.origin, as_settings(job.reading), source.notes())
