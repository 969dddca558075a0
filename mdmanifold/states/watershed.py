"""Basins on the grid: minima that could be noise are merged across their saddle."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.landscape.density import Density, convolve
from mdmanifold.landscape.lattice import Lattice
from mdmanifold.landscape.projection import Coordinate, Projection
from mdmanifold.states.committor import solve_committors
from mdmanifold.states.states import States
from mdmanifold.weights.bootstrap import statistical_inefficiency

_STRETCHES = 24
"""The run is cut into this many stretches, to see whether a barrier shows in all of them or by chance in one."""
_STANDARD_ERRORS = 2.5
_RIPPLE = 1.25
"""In kT. The deepest minimum that a map might make by itself."""
_SHORTEST_STAY = 10
"""In frames, on average, for states that only a profile shows."""
_DEEP = 2.5
"""In kT. So deep a minimum is a basin even if it was visited only once."""
_APART = 9
"""In kT. Hardly a frame lies between so deep a minimum and the rest."""
_FEWEST_SAMPLES = 20
"""Independent ones, in a basin of a map that was bent to fit its frames."""


@dataclass(frozen=True)
class Catchments:
    height: np.ndarray
    """ln p per cell, finite everywhere."""
    committors: np.ndarray
    """(cells, basins): of reaching each basin first. A cell belongs to the likeliest."""
    minima: np.ndarray
    """Per basin: its lowest cell."""
    floors: np.ndarray
    """Per basin: the greatest `height` in it."""
    depths: np.ndarray
    """Per basin: kT from its minimum up to its lowest way out; infinite for a lone basin."""
    by_distance: bool = False
    """The surface has one minimum, and these are rings around it. Heights are then those of that profile."""

    @cached_property
    def basin_of_cell(self) -> np.ndarray:
        return self.committors.argmax(axis=1)


def _relief(density: Density, smoothed: np.ndarray) -> np.ndarray:
    """ln p per cell. Empty space falls off with distance from the frames, so it drains to the nearest of them."""
    lattice = density.lattice
    slopes = [np.exp(-lattice.separations(axis) / 0.01) for axis in range(len(lattice.shape))]
    return np.log(smoothed + 1e-200 * convolve((density.counts > 0).astype(float), slopes)).ravel()


def find_basins(density: Density, min_depth: float) -> tuple[States, np.ndarray]:
    """The basins, most populated first, and the cell of each one's minimum."""
    if not min_depth >= 0:
        raise InputError(f"--min-depth is {min_depth}. Give a depth in kT, 0 or more.")
    found, ensemble, lattice = _find_catchments(density, min_depth), density.ensemble, density.lattice
    populations = np.bincount(found.basin_of_cell[density.cells], ensemble.weights)
    order = np.argsort(-populations, kind="stable")[: np.count_nonzero(populations)]
    number = np.zeros(len(found.minima), dtype=np.int16)
    number[order] = np.arange(len(order))
    positions, floor = lattice.centres(found.minima[order]), found.floors - np.minimum(found.depths / 2, 2)
    notes = []
    if found.by_distance:
        notes.append(
            "Only one minimum stands out from the noise, but frames also stay for long on the plateau around it. "
            "The basins are told apart by their distance from that minimum."
        )
    elif marginal := [str(basin + 1) for basin in np.flatnonzero(found.depths[order] < 0.8)]:
        notes.append(
            f"Basin {', '.join(marginal)}: less than 0.8 kT deep, so another map or seed may merge them with a "
            "neighbour."
        )
    where = " of the profile on the log-distance from the deepest point" * found.by_distance
    return States(
        ensemble,
        number[found.basin_of_cell[density.cells]],
        (found.height >= floor[found.basin_of_cell])[density.cells],
        density.cells,
        found.committors[:, order],
        lambda rows, basin: lattice.squared_distances(ensemble.points[rows], positions[basin]),
        f"Basins are those minima{where} whose depth exceeds the statistical noise. Each frame belongs to the one "
        "that diffusion from there is likeliest to reach first.",
        tuple(notes),
    ), found.minima[order]


def _find_catchments(density: Density, min_depth: float) -> Catchments:
    """The surface's basins. Where it has only one, the rings around its minimum in which frames stay, if any.

    A state that owes its weight to its breadth, as an unfolded one does, is often a plateau on the map. It becomes a
    minimum in the profile on the logarithm of the distance from the compact state.
    """
    whole, lattice, ensemble = _flood(density, min_depth, density.ensemble), density.lattice, density.ensemble
    if len(whole.minima) > 1 or len(lattice.shape) == 1:
        return whole

    def log_distance(points: np.ndarray) -> np.ndarray:
        squares = lattice.squared_distances(points, lattice.centres(whole.minima)[0])
        return np.log(squares + np.sum(density.width**2))[:, None] / 2

    points = log_distance(ensemble.points)
    profile = Density(replace(ensemble, points=points, coordinates=(Coordinate("distance"),), landmarks=0))
    rings = _flood(profile, min_depth, ensemble)
    changes = np.count_nonzero(np.diff(rings.basin_of_cell[profile.cells]))
    if not 0 < changes * _SHORTEST_STAY < len(points):  # mere geometry can also pile frames up at one distance
        return whole
    cells = profile.lattice.locate(log_distance(lattice.centres(np.arange(lattice.size))))[0]
    off_ring = np.abs(cells - rings.minima[:, None])
    minima = np.where(off_ring <= off_ring.min(axis=1, keepdims=True) + 2, whole.height, -np.inf).argmax(axis=1)
    minima[rings.basin_of_cell[cells[whole.minima[0]]]] = whole.minima[0]
    return Catchments(
        rings.height[cells], rings.committors[cells], minima, rings.floors, rings.depths, by_distance=True
    )


def _flood(density: Density, min_depth: float, on_map: Projection) -> Catchments:
    """Flood the surface from its lowest saddle up (persistence-based clustering), keeping only real minima apart."""
    smoothed = density.smooth(density.mass)  # untilted, so that its noise is known exactly
    height = _relief(density, smoothed)
    peaks, region = _climb(density.lattice, height)
    pairs, saddles = _saddles(density.lattice, height, region)
    noise = _Noise(density, smoothed, len(peaks))

    # `pool` joins everything that the flood has connected; `basin` joins only what was merged as noise.
    # Regions are numbered from the highest peak down, so the lower number always leads.
    pool, basin = np.arange(len(peaks)), np.arange(len(peaks))
    for (first, second), saddle in zip(pairs.tolist(), saddles.tolist(), strict=True):
        if pool[first] == pool[second]:
            continue
        if pool[first] > pool[second]:
            first, second = second, first
        shallower = pool[second]
        depth = height[peaks[shallower]] - height[saddle]
        is_noise = depth < min_depth or (depth < _DEEP and noise.explains_dip(peaks[shallower], saddle, depth))
        if not is_noise:
            well = (pool[region] == shallower) & (height > height[saddle])
            too_few = depth >= _DEEP and noise.explains_well(well)
            is_noise = too_few or (depth < _APART and _is_excursion(on_map, well[density.cells]))
        if is_noise and basin[second] == shallower:
            gives, takes = max(basin[first], shallower), min(basin[first], shallower)
            basin[basin == gives] = takes
        pool[pool == shallower] = pool[first]

    kept, basin = np.unique(basin, return_inverse=True)
    way_out = np.full(len(kept), -np.inf)
    crossing = basin[pairs[:, 0]] != basin[pairs[:, 1]]
    np.maximum.at(way_out, basin[pairs[crossing]], height[saddles[crossing], None])
    minima, depths = peaks[kept], height[peaks[kept]] - way_out
    committors = np.ones((len(height), 1))
    if len(kept) > 1:
        committors = solve_committors(density.lattice, height, minima, way_out + np.minimum(depths / 2, 1))
    return Catchments(height, committors, minima, height[minima], depths)


def _is_excursion(ensemble: Projection, frames: np.ndarray) -> bool:
    """Whether these frames only pass through. In a state, they go to and fro many times.

    A few slow swings within one state trace a thread through space, and a non-linear map bunches its bends into wells.
    """
    if not ensemble.landmarks:
        return False
    points = ensemble.points[frames]
    if len(points) < _FEWEST_SAMPLES:
        return True
    points = points[:: 1 + len(points) // 20_000]
    inefficiency = np.mean([statistical_inefficiency(series) for series in (points - points.mean(axis=0)).T])
    return bool(len(points) < _FEWEST_SAMPLES * inefficiency)


class _Noise:
    """Whether the depth of a minimum below a saddle is within its statistical error."""

    def __init__(self, density: Density, smoothed: np.ndarray, candidates: int):
        ensemble, weights = density.ensemble, density.ensemble.weights
        # A map ripples with the chance arrangement of its landmarks, and more frames do not average that away.
        landmarks = ensemble.landmarks
        self.rippling = np.sqrt(1.5 + max(ensemble.effective_size / landmarks, 1)) if landmarks else 1
        self.probability = smoothed.ravel()
        squares = density.histogram(weights**2)
        self.mass, self.squares = density.mass.ravel(), squares.ravel()
        self.variance = density.smooth(squares, power=2).ravel()
        edges = np.linspace(0, len(weights), _STRETCHES + 1).astype(int)
        self.stretches = np.array(
            [density.smooth(density.histogram(weights, [slice(*ends)])).ravel() for ends in pairwise(edges)]
        )
        # The more minima there are, the deeper the deepest chance one.
        self.threshold = 1 + np.sqrt(2 * np.log(candidates))

    def explains_well(self, cells: np.ndarray) -> bool:
        """A deep minimum is doubted only if too few frames lie in its cells."""
        return bool(self.mass[cells].sum() <= self.threshold * np.sqrt(self.squares[cells].sum()))

    def explains_dip(self, minimum: int, saddle: int, depth: float) -> bool:
        rise = self.probability[minimum] - self.probability[saddle]
        chance = self.threshold * np.sqrt(self.variance[minimum] + self.variance[saddle])
        if rise <= chance * (self.rippling if depth < _RIPPLE else 1):
            return True  # too few frames, even if each were independent
        shares = self.stretches[:, [minimum, saddle]] / self.probability[[minimum, saddle]]
        return bool(depth < _STANDARD_ERRORS * np.linalg.norm(shares[:, 0] - shares[:, 1]))


def _climb(lattice: Lattice, height: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The peaks, highest first, and for each cell the number of the peak that going uphill leads to."""
    order = np.argsort(-height, kind="stable")
    rank = np.argsort(order)  # has no ties, so level ground drains too
    uphill = order[rank[lattice.neighbours()].min(axis=0)]
    while not np.array_equal(further := uphill[uphill], uphill):
        uphill = further
    peak_ranks, region = np.unique(rank[uphill], return_inverse=True)
    return order[peak_ranks], region


def _saddles(lattice: Lattice, height: np.ndarray, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of touching regions with the highest cell on the way between them, highest first."""
    neighbours = lattice.neighbours()
    move, here = np.nonzero(region[neighbours] > region)
    there = neighbours[move, here]
    crossing = np.where(height[here] < height[there], here, there)
    order = np.argsort(-height[crossing], kind="stable")
    _, first = np.unique((region[here] * lattice.size + region[there])[order], return_index=True)
    best = order[np.sort(first)]
    return np.column_stack([region[here[best]], region[there[best]]]), crossing[best]
