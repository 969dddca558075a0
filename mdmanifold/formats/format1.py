"""What the first release did not store, worked out from what it did."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mdmanifold.frames.runs import first_rows
from mdmanifold.record import Tree
from mdmanifold.weights.bias import methods_text


def run_starts(runs: Sequence[int], trajectory: np.ndarray, time: np.ndarray) -> np.ndarray:
    return first_rows(runs, np.split(time, np.searchsorted(trajectory, range(1, len(runs)))))


def weights(settings: dict[str, Any], notes: Sequence[str]) -> Tree:
    if not (settings.get("bias") or settings.get("bias_column")):
        return {}
    return {"method": methods_text(corrected=any("rbias" in note or "c(t)" in note for note in notes))}
