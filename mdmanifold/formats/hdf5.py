"""The HDF5 files: format 2, which h5py and xarray open without this package. docs/file-format.md describes it."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from mdmanifold.checked_hdf5 import check_texts, creating, opening, store
from mdmanifold.errors import InputError
from mdmanifold.formats import format1
from mdmanifold.frames.recipes import recipe_from_tree
from mdmanifold.record import Contacts, MatrixRecord, Model, Origin, Record, Source, Tree, Weights
from mdmanifold.version import __version__

if TYPE_CHECKING:
    from mdmanifold.landscape.surface import Grid

FORMAT, FORMAT_VERSION = "mdmanifold", 2
_OPTIONAL = {"space": "space", "slow": "slow", "layout": "map"}
"""Arrays with a row for each frame that only some maps have, and how their columns' names start."""


def holds(dataset: str, path: Path) -> bool:
    """Whether the file is one of ours with this main dataset, "cv" or "matrix"."""
    try:
        with opening(path) as file:
            return _is_ours(file) and dataset in file
    except OSError:
        return False


def write_record(path: Path, record: Record, grid: "Grid | None") -> None:
    with _creating(path, record.origin, record.settings, record.notes) as file:
        _write_table(file, "cv", record.cv, "component", record.cv_names).attrs["unit"] = record.cv_unit
        for name, prefix in _OPTIONAL.items():
            if (values := getattr(record, name)) is not None:
                names = [f"{prefix}{number + 1}" for number in range(values.shape[1])]
                _write_table(file, name, values, f"{name}_component", names)
        file.attrs.update(warnings=json.dumps(record.warnings), suspected_bias=json.dumps(record.suspected_bias))
        if record.weights is not None:
            _write_along(file, "log_weight", record.weights.log_weight, "row")
            _write_tree(file, "weights", {"method": record.weights.method, "fitted": record.weights.fitted})
        named = {"method": record.model.method, "distance_unit": record.model.distance_unit}
        _write_tree(file, "model", named | record.model.fitted | {"recipe": record.recipe.to_tree()})
        _write_tree(file, "source", vars(record.source))
        _write_tree(file, "quality", record.quality)
        if record.contacts is not None:
            _write_tree(file, "contacts", vars(record.contacts))
        if grid is None:
            return
        surface = file.create_group("free_energy")
        for name, axis in zip(grid.names, grid.axes, strict=True):
            store(surface, name, axis).make_scale(name)
        surface.attrs["unit"] = grid.unit
        _write_along(surface, "values", grid.values, *grid.names).attrs["unit"] = grid.unit


def write_matrix(path: Path, record: MatrixRecord) -> None:
    with _creating(path, record.origin, record.settings, record.notes) as file:
        if record.columns:
            matrix = _write_table(file, "matrix", record.values, "feature", record.columns)
        else:
            _add_dimension(file, "other_row", len(record.values))
            matrix = _write_along(file, "matrix", record.values, "row", "other_row")
        matrix.attrs["unit"] = record.unit


def read_record(path: str | os.PathLike[str]) -> Record:
    if not os.path.isfile(path):
        raise InputError(f"There is no file {os.fspath(path)}. Check the name, or make a map with `mdmanifold embed`.")
    try:
        with opening(path) as file:
            if not _is_ours(file) or "cv" not in file:
                what = "a matrix, not a map" if _is_ours(file) else "an HDF5 file, but not one written by mdmanifold"
                raise InputError(f"{os.fspath(path)} is {what}. Make a map of it with `mdmanifold embed`.")
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{os.fspath(path)} has format {version}, from a newer mdmanifold. Upgrade to open it."
                )
            check_texts(file)
            return _checked(_read(file))
    except OSError as error:
        raise InputError(
            f"{os.fspath(path)} is not a map made by `mdmanifold embed`, or it is damaged or unreadable ({error})."
        ) from error


def _read(file: h5py.File) -> Record:
    files, labels = (tuple(file[name].asstr(errors="surrogateescape")) for name in ("files", "labels"))
    runs, lengths = (tuple(file[name][:].tolist()) for name in ("runs", "lengths"))
    trajectory, frame, time = (file[name][:] for name in ("trajectory", "frame", "time"))
    settings, notes = json.loads(file.attrs["settings"]), tuple(json.loads(file.attrs["notes"]))
    model, source = _read_tree(file["model"]), _read_tree(file["source"])
    starts = file["run_starts"][:] if "run_starts" in file else format1.run_starts(runs, trajectory, time)
    weights = None
    if "log_weight" in file:
        described = _read_tree(file["weights"]) if "weights" in file else format1.weights(settings, notes)
        weights = Weights(file["log_weight"][:], **described)
    return Record(
        cv=file["cv"][:],
        origin=Origin(files, labels, runs, lengths, trajectory, frame, time, starts),
        source=Source(**{field.name: source[field.name] for field in fields(Source) if field.name in source}),
        recipe=recipe_from_tree(model.pop("recipe")),
        model=Model(model.pop("method"), model.pop("distance_unit"), model),
        weights=weights,
        settings=settings,
        cv_unit=file["cv"].attrs["unit"],
        quality=_read_tree(file["quality"]),
        notes=notes,
        warnings=tuple(json.loads(file.attrs.get("warnings", "[]"))),
        suspected_bias=json.loads(file.attrs.get("suspected_bias", '""')),
        contacts=Contacts(**_read_tree(file["contacts"])) if "contacts" in file else None,
        **{name: file[name][:] for name in _OPTIONAL if name in file},
    )


def _checked(record: Record) -> Record:
    """Earlier files have no checksums, and any file may have been edited."""
    origin = record.origin
    log_weight = np.zeros(len(record.cv)) if record.weights is None else record.weights.log_weight
    per_row = origin.trajectory, origin.frame, origin.time, log_weight
    if record.cv.ndim != 2 or record.cv.size == 0 or any(each.shape != record.cv.shape[:1] for each in per_row):
        raise OSError("/cv is no table with a row for each frame")
    if not np.isfinite(record.cv).all():
        raise OSError(f"/cv is NaN or infinite in row {np.argwhere(~np.isfinite(record.cv))[0, 0]:,}")
    if not np.isfinite(log_weight.max()):
        raise OSError("/log_weight is NaN or infinite")
    if origin.trajectory.min() < 0 or origin.trajectory.max() >= len(origin.files):
        raise OSError("/trajectory points outside /files")
    if (near := record.contacts) is not None and not (
        len(near.starts) == len(record.cv) + 1
        and np.diff(near.starts, prepend=0).min() >= 0
        and near.starts[-1] == len(near.residues) == len(near.distances)
        and 0 <= near.residues.min(initial=0) <= near.residues.max(initial=0) < len(near.names)
    ):
        raise OSError("/contacts does not list residues for each frame")
    return record


def _is_ours(file: h5py.File) -> bool:
    return str(file.attrs.get("format")) == FORMAT


@contextmanager
def _creating(path: Path, origin: Origin, settings: dict[str, Any], notes: Sequence[str]) -> Iterator[h5py.File]:
    with creating(path) as file:
        _add_dimension(file, "row", len(origin.frame))
        _add_dimension(file, "input", len(origin.files))
        _write_along(file, "trajectory", origin.trajectory, "row")
        _write_along(file, "frame", origin.frame, "row")
        _write_along(file, "time", origin.time, "row").attrs["unit"] = "ps"
        _add_dimension(file, "run", len(origin.run_starts))
        _write_along(file, "run_starts", origin.run_starts, "run")
        _write_along(file, "files", _texts(origin.files), "input")
        _write_along(file, "labels", _texts(origin.labels), "input")
        _write_along(file, "runs", np.array(origin.runs), "input")
        _write_along(file, "lengths", np.array(origin.lengths), "input")
        yield file
        # Last, so that what a killed process leaves behind is never taken for a result.
        file.attrs.update(settings=json.dumps(settings), notes=json.dumps(list(notes)), mdmanifold_version=__version__)
        file.attrs.update(format_version=FORMAT_VERSION, format=FORMAT)


def _texts(texts: Sequence[str]) -> np.ndarray:
    return np.array([text.encode(errors="surrogateescape") for text in texts], h5py.string_dtype())


def _add_dimension(file: h5py.File, name: str, length: int) -> None:
    """A scale without values, which takes no space. The wording is netCDF's mark for one."""
    file.create_dataset(name, (length,), "f4").make_scale(
        f"This is a netCDF dimension but not a netCDF variable.{length:10}"
    )


def _write_along(group: h5py.Group, name: str, values: np.ndarray, *dimensions: str) -> h5py.Dataset:
    dataset = store(group, name, values)
    for axis, dimension in zip(dataset.dims, dimensions, strict=True):
        axis.attach_scale(group[dimension])
        axis.label = dimension
    return dataset


def _write_table(file: h5py.File, name: str, values: np.ndarray, dimension: str, names: Sequence[str]) -> h5py.Dataset:
    store(file, dimension, _texts(names)).make_scale(dimension)
    return _write_along(file, name, values, "row", dimension)


def _write_tree(parent: h5py.Group, name: str, tree: Tree) -> None:
    """Arrays become datasets, branches that hold any become groups, and the rest is the group's attribute "json"."""
    group, plain = parent.create_group(name), {}
    for key, value in tree.items():
        if isinstance(value, np.ndarray):
            store(group, key, value)
        elif _has_arrays(value):
            _write_tree(group, key, value)
        else:
            plain[key] = value
    group.attrs["json"] = json.dumps(plain, default=lambda number: number.item())


def _has_arrays(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (isinstance(value, dict) and any(map(_has_arrays, value.values())))


def _read_tree(group: h5py.Group) -> Tree:
    branches = {key: _read_tree(item) if isinstance(item, h5py.Group) else item[...] for key, item in group.items()}
    return json.loads(group.attrs["json"]) | branches
