"""Umbrella windows, known by how their runs lie: each is held in one place, and reaches into its neighbours'.

Free runs that overlap and have forgotten their start would spread over the same ground. Runs that sit in different
basins do not overlap, and runs too short to forget their start are not held.
"""

import numpy as np

from mdmanifold.frames.runs.spans import by_file
from mdmanifold.frames.source import Frames
from mdmanifold.record import Origin

_FEWEST_RUNS, _MOST_RUNS = 3, 256
_FEWEST_ROWS, _ROWS = 32, 128
_DRIFT = 0.5
"""How far a held run's mean may move from one half to the other, in standard deviations. A random walk's moves 2."""
_APART, _TOUCHING = 1.5, 5.0
"""Distances between two runs' means, in standard deviations along the line that joins them."""
_MOST_FEATURES = 256


def windows(frames: Frames, origin: Origin) -> str:
    for runs in origin.systems().values():
        # Windows that each start from the last one's checkpoint look like the parts of one run.
        parts = [part for part in by_file(runs, origin.trajectory) if part.stop - part.start >= _FEWEST_ROWS]
        if len(parts) < _FEWEST_RUNS or frames.space.metric == "precomputed":
            continue
        parts = parts[:: -(-len(parts) // _MOST_RUNS)]
        count = min(_ROWS, *(part.stop - part.start for part in parts)) // 2 * 2
        rows = np.array([np.linspace(part.start, part.stop - 1, count).astype(int) for part in parts])
        if lie_like_windows(linear_features(frames, rows)):
            return (
                f"Each of the {len(parts)} runs is held in one place and overlaps the next, as umbrella windows do. "
                "Add --windows FILE, or for runs at different temperatures --run-temperature and --energy."
            )
    return ""


def lie_like_windows(points: np.ndarray) -> bool:
    """Whether most of (runs, rows, features) are held, and lie in chains within which most pairs are apart."""
    from scipy.sparse.csgraph import connected_components

    early, late = np.split(points, 2, axis=1)
    starts, means = early.mean(axis=1), late.mean(axis=1)
    # [i, j] is run i seen along the line to run j. Lines are drawn from the first halves and all else is measured on
    # the second, since among many features some line separates any two samples.
    widths, gaps, drifts = np.empty((3, len(points), len(points)))
    for run, start in enumerate(starts):
        lines = starts - start
        widths[run] = (late[run] @ lines.T).std(axis=0)
        gaps[run] = np.sum((means - means[run]) * lines, axis=1)
        drifts[run] = np.abs(lines @ (means[run] - start))
    held = np.sum(drifts < _DRIFT * widths, axis=1) >= (len(points) - 1) / 2
    chains = connected_components(gaps < _TOUCHING * np.minimum(widths, widths.T))[1]
    apart = gaps > _APART * np.maximum(widths, widths.T)
    sizes = np.bincount(chains)
    pairs_apart = np.bincount(chains, np.sum(apart & (chains == chains[:, None]), axis=1))
    strung_out = (sizes >= _FEWEST_RUNS) & (3 * pairs_apart > 2 * sizes * (sizes - 1))
    return bool(held.mean() >= 0.75 and strung_out[chains].mean() >= 0.5)


def linear_features(frames: Frames, rows: np.ndarray) -> np.ndarray:
    """(runs, rows, few) for (runs, rows) row numbers, in which straight lines mean something."""
    random, space = np.random.default_rng(0), frames.space
    if space.metric == "rmsd":
        first, second = random.integers(space.shape[0], size=(2, _MOST_FEATURES))
        return np.array([np.linalg.norm(xyz[:, first] - xyz[:, second], axis=2) for xyz in map(frames.take, rows)])
    picked = random.permutation(space.shape[0])[:_MOST_FEATURES]
    values = np.array([frames.take(run)[:, picked] for run in rows], dtype=np.float64)
    periods = np.zeros(len(picked)) if space.periods is None else space.periods[picked]
    angles, plain = values[..., periods > 0] * (2 * np.pi / periods[periods > 0]), values[..., periods == 0]
    if not space.unit:  # a table's columns have units of their own
        widths = np.sqrt(plain.var(axis=1).mean(axis=0))
        plain = plain / np.where(widths > 0, widths, 1)
    return np.concatenate([plain, np.cos(angles), np.sin(angles)], axis=2)
