"""A free-energy surface as a text grid, which PLUMED, gnuplot and NumPy read."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from mdmanifold.export.text import is_marked, mark
from mdmanifold.formats.outputs import claim, writing
from mdmanifold.landscape.surface import Grid

_PI = {-np.pi: "-pi", np.pi: "pi", 2 * np.pi: "2pi"}


def names_a_grid(path: str | os.PathLike[str]) -> bool:
    return Path(path).suffix.lower() in (".dat", ".txt", ".grid")


def claim_grid(path: str | os.PathLike[str], inputs: Iterable[object] = ()) -> Path:
    return claim(path, partial(is_marked, "grid"), inputs)


def save_grid(path: str | os.PathLike[str], grid: Grid, further: Mapping[str, Grid]) -> Path:
    """Only an earlier grid of ours is replaced."""
    path = claim_grid(path)
    with writing(path) as file:
        write_grid(file, grid, further)
    return path


def write_grid(path: Path, grid: Grid, further: Mapping[str, Grid] | None = None) -> None:
    """As `plumed sum_hills` writes it: the first axis varies fastest, and nbins counts the points on an axis.

    `further` grids become last columns, with nan where they are not known.
    """
    names, further = list(map(_word, grid.names)), further or {}
    # PLUMED wants a periodic axis to begin at its lowest value. A histogram's counts cannot be moved there.
    moved = [axis for axis, period in enumerate(grid.periods) if period and grid.smoothed]
    axes = [values - (axis in moved) * grid.lattice.step[axis] / 2 for axis, values in enumerate(grid.axes)]
    energy, *others = (_between_cells(each.values, moved) for each in (grid, *further.values()))
    ceiling = np.floor(np.nanmax(energy)) + 1  # PLUMED reads neither NaN nor a further column
    energy = np.nan_to_num(energy, nan=ceiling)
    slopes = [_slope(energy, axis, grid.lattice.step[axis], bool(period)) for axis, period in enumerate(grid.periods)]
    fields = [*names, "file.free", *(f"der_{name}" for name in names), *map(_word, further)]
    lines = [f"#! FIELDS {' '.join(fields)}"]
    for name, axis, period in zip(names, axes, grid.periods, strict=True):
        low, high = map(_limit, (axis[0], axis[0] + period if period else axis[-1]))
        lines += [f"#! SET min_{name} {low}", f"#! SET max_{name} {high}", f"#! SET nbins_{name} {len(axis)}"]
        lines.append(f"#! SET periodic_{name} {'true' if period else 'false'}")
    lines.append(f"{mark('grid')} Free energy in {grid.unit}. The highest value, {ceiling:g}, marks unsampled space.")
    points = np.stack([*np.meshgrid(*axes, indexing="ij"), energy, *slopes, *others], axis=-1)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.write("\n".join(lines) + "\n")
        for block in points.reshape(len(points), -1, len(fields)).swapaxes(0, 1):
            np.savetxt(file, block, fmt="%.12g")
            file.write("\n")


def _between_cells(values: np.ndarray, axes: list[int]) -> np.ndarray:
    for axis in axes:
        values = (values + np.roll(values, 1, axis)) / 2
    return values


def _slope(values: np.ndarray, axis: int, step: float, periodic: bool) -> np.ndarray:
    if periodic:
        return (np.roll(values, -1, axis) - np.roll(values, 1, axis)) / (2 * step)
    return np.asarray(np.gradient(values, step, axis=axis))


def _limit(value: float) -> str:
    """PLUMED compares a periodic axis's limits with those of its variable as text."""
    return next((word for size, word in _PI.items() if abs(value - size) < 1e-5), f"{round(value, 14) + 0:.12g}")


def _word(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("_") or "x"
