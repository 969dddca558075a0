"""One subject's surface and states, each worked out when it is first asked for."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from mdmanifold.checked_hdf5 import opening
from mdmanifold.errors import InputError
from mdmanifold.formats.hdf5 import read_record
from mdmanifold.frames.inputs import is_path, is_trajectory_file, suffix_of
from mdmanifold.frames.opening import holds_tables
from mdmanifold.frames.tables.table import is_table
from mdmanifold.landscape import surface
from mdmanifold.landscape.density import Density
from mdmanifold.landscape.projection import Projection
from mdmanifold.landscape.surface import Grid
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import RowOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import BasinOptions, SourceOptions, SurfaceOptions
from mdmanifold.states.kinetics.equilibrium import at_equilibrium, may_flow
from mdmanifold.states.populations import Sampling
from mdmanifold.states.states import States
from mdmanifold.weights.bootstrap import Blocks
from mdmanifold.workflow.subjects.base import Subject
from mdmanifold.workflow.subjects.descriptions import Descriptions
from mdmanifold.workflow.subjects.maps import MapSubject

MAP_KINDS = EnergyOptions, SurfaceOptions, BasinOptions, SourceOptions
TABLE_KINDS = RowOptions, BiasOptions


class Analysis:
    def __init__(self, subject: Subject, options: Options) -> None:
        self.subject, self.drawing, self.basin_options = subject, options[SurfaceOptions], options[BasinOptions]
        if (top := self.drawing.max_energy) is not None and not 0 < top < np.inf:
            raise InputError(f"--max-energy is {top}. Give a positive energy in {subject.unit.name}.")

    @property
    def map_subject(self) -> MapSubject:
        """For the jobs that only a saved map allows."""
        assert isinstance(self.subject, MapSubject)
        return self.subject

    @cached_property
    def ensemble(self) -> Projection:
        """The subject's, brought to equilibrium if its runs are short and have a net flow."""
        given = self.subject.ensemble
        return replace(given, flows=self.states.ensemble.flows) if may_flow(given) else given

    @cached_property
    def density(self) -> Density:
        if self.subject.suspected_bias:
            raise InputError(self.subject.suspected_bias)
        return Density(self.ensemble, self.drawing.bins, self.drawing.smoothing)

    @cached_property
    def automatic_density(self) -> Density:
        """Positions and paths are always found on this, so how the surface is drawn cannot move them."""
        as_drawn = self.drawing.bins is None and self.drawing.smoothing == 1
        return self.density if as_drawn else Density(self.density.ensemble)

    @cached_property
    def recorded(self) -> np.ndarray | None:
        return self.subject.recorded_surface(self.density.lattice)

    @cached_property
    def grid(self) -> Grid:
        if (recorded := self.recorded) is None:
            return surface.free_energy(self.density, self.subject.unit)
        return surface.grid_of(self.density, self.subject.unit, recorded - recorded.min(), np.ones(recorded.shape))

    @cached_property
    def states(self) -> States:
        return at_equilibrium(self.subject.states(self.basin_options))

    @cached_property
    def typical_rows(self) -> list[int]:
        return self.states.typical_rows(self.subject.misfit)

    @cached_property
    def descriptions(self) -> Descriptions:
        return Descriptions(self.subject, self.states, self.typical_rows)

    @cached_property
    def positions(self) -> np.ndarray:
        """(states, dimensions): where on the surface each one's frames are densest."""
        fields = self._state_densities(self.automatic_density)
        return self.automatic_density.lattice.centres(fields.argmax(axis=1))

    @cached_property
    def territories(self) -> np.ndarray:
        """(cells,) the state whose frames are densest in each cell of `density`."""
        return self._state_densities(self.density).argmax(axis=0)

    @property
    def follows(self) -> dict[str, str]:
        """For the coordinates of a map that mostly follow one feature: its name."""
        return self.descriptions.follows

    @cached_property
    def sampling(self) -> Sampling:
        if self.subject.suspected_bias:
            raise InputError(self.subject.suspected_bias)
        return Sampling(self.states, self.basin_options.resample)

    @cached_property
    def error(self) -> Grid:
        known = self.sampling.pooled.exchanging[self.territories]
        errors = surface.error_map(self.density, self._surface_blocks())
        errors[~known.reshape(errors.shape)] = np.nan
        return surface.grid_of(self.density, self.subject.unit, errors, self.grid.support)

    @cached_property
    def systems(self) -> dict[str, Grid]:
        return surface.system_free_energies(self.density, self.subject.unit)

    @property
    def differences(self) -> dict[str, Grid]:
        (_, first), *others = self.systems.items()
        return {name: surface.difference(grid, first) for name, grid in others}

    def _state_densities(self, density: Density) -> np.ndarray:
        """(states, cells)"""
        lattice, cells = density.lattice, self.states.labels.astype(np.intp) * density.lattice.size + density.cells
        masses = np.bincount(cells, density.ensemble.weights, len(self.states) * lattice.size)
        return np.array([density.smooth(mass).ravel() for mass in masses.reshape(-1, *lattice.shape)])

    def _surface_blocks(self) -> list[Blocks]:
        """They must also outlast slow drift within a basin, as seen in each coordinate."""
        if self.basin_options.resample == "runs":
            return self.sampling.blocks
        ensemble = self.ensemble
        quadrants = sum((values > values.mean()) << axis for axis, values in enumerate(ensemble.points.T))
        drifting = (ensemble.blocks(name, np.asarray(quadrants), np.ones(4, dtype=bool)) for name in ensemble.systems)
        pairs = zip(self.sampling.blocks, drifting, strict=True)
        return [max(pair, key=lambda blocks: blocks.inefficiency.max()) for pair in pairs]


def analyse_map(path: str | os.PathLike[str], columns: str | None, options: Options) -> Analysis:
    return Analysis(MapSubject(read_record(path), columns, options), options)


def analyse(sources: Sequence[Any], columns: str | None, options: Options) -> Analysis:
    """Of one saved map, of trajectories, or of tables."""
    if not sources and options[BiasOptions].windows is None:
        raise InputError(
            "There is no input. Name a saved map, trajectories or tables, or give umbrella windows with --windows."
        )
    asked = options[SourceOptions]
    if not sources or not _is_map(sources[0]):
        if sources and not all(map(_is_table, sources)) and not holds_tables(sources):
            from mdmanifold.workflow.subjects.trajectories import TrajectorySubject

            if asked.trajectory is not None:
                raise InputError(
                    "--trajectory says where a saved map's inputs are now. Name all trajectories as inputs."
                )
            return Analysis(TrajectorySubject(sources, columns, options), options)
        from mdmanifold.workflow.subjects.tables import TableSubject

        for name in (name for name, given in vars(asked).items() if given is not None and name != "observables"):
            table = sources[0] if sources and is_path(sources[0]) else "the input"
            raise InputError(f"--{name} is for a saved map or for trajectories, and {table} is a table. Leave it out.")
        return Analysis(TableSubject(sources, columns, options), options)
    analysis = analyse_map(sources[0], columns, options)
    if len(sources) > 1:
        raise InputError(
            f"{sources[0]} is a saved map, and a surface takes only one. To compare runs, give them all to "
            "`mdmanifold embed`, each with a --label."
        )
    if any(options[kind] != kind() for kind in TABLE_KINDS):
        raise InputError(
            f"{sources[0]} is a saved map, whose frames, systems and weights are fixed. Options such as --skip, "
            "--label and --bias are for tables and trajectories; for a map, give them to `mdmanifold embed`."
        )
    return analysis


def _is_map(item: Any) -> bool:
    """mdtraj's trajectories end in .h5 too. A file that is nothing else is left to the reader of maps to explain."""
    if not is_path(item) or is_table(item):
        return False
    if suffix_of(item) in (".h5", ".hdf5"):
        with suppress(OSError), opening(Path(item)) as file:
            return "coordinates" not in file
        return True
    return not (is_trajectory_file(item) or suffix_of(item) == ".npy")


def _is_table(item: Any) -> bool:
    """Lists of numbers are tables here, and a missing file is left to the reader of tables to explain."""
    return is_table(item) if is_path(item) else isinstance(item, list | tuple | Real)
