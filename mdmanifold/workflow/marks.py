"""Places on a surface that the user names: positions, and structures to put on the map."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.landscape.paths import nearest_rows
from mdmanifold.workflow.analysis import Analysis
from mdmanifold.workflow.subjects.base import Frame, Subject

Marks = Mapping[str, Any] | Sequence[str | os.PathLike[str]] | str | os.PathLike[str]


def nearest_frame(analysis: Analysis, point: Any) -> Frame:
    subject = analysis.subject
    return subject.frame(nearest_rows(analysis.density, _points(subject, point)[:1], subject.ensemble.runs)[0])


def place_marks(subject: Subject, mark: Marks) -> dict[str, np.ndarray]:
    """From names to (n, dimensions) points. A string is a file, "name=file" or "name=x,y"."""
    if not isinstance(mark, Mapping):
        words = [os.fspath(word) for word in ([mark] if isinstance(mark, str | os.PathLike) else mark)]
        pairs = [(Path(w).stem, w) if os.path.exists(w) or "=" not in w else w.split("=", 1) for w in words]
        stems = [name for name, _ in pairs]
        mark = {name if stems.count(name) == 1 else what: what for name, what in pairs}
    return {
        str(name): _points(subject, what) if _is_position(what) else subject.place(what) for name, what in mark.items()
    }


def _points(subject: Subject, given: Any) -> np.ndarray:
    names = [coordinate.name for coordinate in subject.ensemble.coordinates]
    points = (
        np.array(given.split(",") if isinstance(given, str) else given, float, ndmin=2) if _is_position(given) else None
    )
    if points is None or points.shape[1:] != (len(names),) or not np.isfinite(points).all():
        example = ",".join(["0.5", "-1.2"][: len(names)])
        raise InputError(f"{given} is no position on {' and '.join(names)}. Give one as in {example}.")
    return points


def _is_position(given: Any) -> bool:
    if not isinstance(given, str | Sequence | np.ndarray | float | int):
        return False
    try:
        return np.array(given.split(",") if isinstance(given, str) else given, float).ndim < 3
    except (TypeError, ValueError):
        return False
