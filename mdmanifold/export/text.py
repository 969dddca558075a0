"""A map as text: CSV, and a PLUMED COLVAR."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mdmanifold.record import Record

if TYPE_CHECKING:
    import pandas as pd

_CSV_HEADER = re.compile(r"trajectory,frame,time(,cv\d+)+(,log_weight)?,basin(,system)?,file\n")


def write_csv(path: Path, record: Record, basin: np.ndarray) -> None:
    """One row a frame. `basin` is each row's basin number."""
    origin = record.origin
    table = _rows(record, "log_weight").assign(basin=basin)
    if any(origin.labels):
        table["system"] = np.array([_as_text(label) for label in origin.labels], dtype=object)[origin.trajectory]
    table["file"] = np.array([_as_text(file) for file in origin.files], dtype=object)[origin.trajectory]
    table.to_csv(path, index=False, float_format="%.10g", lineterminator="\n", errors="replace")


def is_our_csv(path: Path) -> bool:
    return _CSV_HEADER.match(opening(path)) is not None


def write_colvar(path: Path, record: Record) -> None:
    """PLUMED needs a time in every row, so where time is unknown the column counts frames."""
    table = _rows(record, "logweight")
    timed = table["time"].notna().all()
    if not timed:
        table["time"] = table["frame"]
    table = table[[*table.columns[2:], "trajectory", "frame"]]
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"#! FIELDS {' '.join(table.columns)}\n")
        file.write(f"{mark('colvar')} Time {'is in ps' if timed else 'is unknown, and that column counts frames'}.\n")
        table.to_csv(file, sep=" ", header=False, index=False, float_format="%.10g", lineterminator="\n")


def mark(kind: str) -> str:
    """The comment by which a later export knows that it may replace a file."""
    return f"# Exported by mdmanifold as {kind}."


def is_marked(kind: str, path: Path) -> bool:
    return any(line.startswith(mark(kind)) for line in opening(path).splitlines())


def opening(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(4096)


def _rows(record: Record, weight_name: str) -> "pd.DataFrame":
    import pandas as pd

    origin = record.origin
    columns = {"trajectory": origin.trajectory, "frame": origin.frame, "time": origin.time}
    columns |= dict(zip(record.cv_names, record.cv.T, strict=True))
    return pd.DataFrame(columns if record.log_weight is None else columns | {weight_name: record.log_weight})


def _as_text(cell: str) -> str:
    """A line break would split the row, and a spreadsheet would run a cell that starts like a formula."""
    cell = " ".join(cell.splitlines())
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
