"""A matrix of distances or features, as users hold it."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mdmanifold.formats.hdf5 import holds, write_matrix
from mdmanifold.formats.outputs import claim, writing
from mdmanifold.record import MatrixRecord
from mdmanifold.views.listing import Listed, Listing


@dataclass(frozen=True, repr=False)
class Matrix(Listed, MatrixRecord):
    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it as /matrix of an HDF5 file. Only an earlier matrix of ours is replaced."""
        path = claim_matrix(path, self.origin.files)
        with writing(path) as partial_file:
            write_matrix(partial_file, self)
        return path

    def to_dict(self) -> dict[str, Any]:
        return {"shape": self.values.shape, "unit": self.unit, "columns": self.columns, "notes": self.notes}

    def listings(self) -> list[Listing]:
        n_rows, n_columns = self.values.shape
        what = f"{n_columns:,} features" if self.columns else f"All distances{f' ({self.unit})' * bool(self.unit)}"
        return [Listing(f"{what} of {n_rows:,} frames.", notes=self.notes)]


def claim_matrix(path: str | os.PathLike[str], inputs: Any) -> Path:
    return claim(path, partial(holds, "matrix"), inputs)
