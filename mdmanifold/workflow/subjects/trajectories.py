"""Trajectories as the subject of an analysis, seen along observables and without a map."""

from collections.abc import Sequence
from typing import Any

from mdmanifold.errors import collected_warnings
from mdmanifold.frames.opening import open_trajectories
from mdmanifold.frames.rereading import Reread
from mdmanifold.landscape.projection import Projection
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import InputOptions, RowOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import BasinOptions, SourceOptions
from mdmanifold.weights.multistate.temperatures import wanted_energy
from mdmanifold.weights.weighing import Weigher
from mdmanifold.workflow.subjects.base import columns_of_states
from mdmanifold.workflow.subjects.reread import RereadSubject


class TrajectorySubject(RereadSubject):
    has_structures = True

    def __init__(self, inputs: Sequence[Any], columns: str | None, options: Options):
        asked, energy, bias = options[SourceOptions], options[EnergyOptions], options[BiasOptions]
        self.unit, self.reference = wanted_energy(bias, energy).unit(), asked.reference
        with collected_warnings() as messages:
            weigher = Weigher(bias, energy, inputs, options[RowOptions].period)
            reading = InputOptions(top=asked.top, select=asked.select, **vars(options[RowOptions]))
            systems, frames = open_trajectories(inputs, reading, separate=bias.has_ensembles)
            super().__init__(frames.origin(), asked)
            self.source, self._reread = frames.source, Reread(self.origin, frames.source, frames.recipe, systems)
            self.notes = (*systems.rows.notes, *frames.whole.notes)
            points, coordinates = self._along(columns or columns_of_states(options[BasinOptions]) or "rmsd,rg")
            given, weight_notes, self.suspected_bias = weigher.weigh(frames, self.origin, lambda: points)
        self.ensemble = Projection(self.origin, given, points=points, coordinates=coordinates)
        self.note(*weight_notes)
        self.warnings = tuple(messages)

    @property
    def reread(self) -> Reread:
        return self._reread
