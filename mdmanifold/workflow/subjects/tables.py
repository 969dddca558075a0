"""Columns of tables as the subject of an analysis."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mdmanifold.errors import InputError, collected_warnings
from mdmanifold.frames.tables.table import read_table, side_by_side
from mdmanifold.frames.tables.table_frames import open_tables
from mdmanifold.landscape.lattice import Lattice
from mdmanifold.landscape.projection import Coordinate, Projection
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.inputs import InputOptions, RowOptions
from mdmanifold.options.keywords import Options
from mdmanifold.options.landscape import BasinOptions, SourceOptions
from mdmanifold.weights.metadynamics.source import Metadynamics
from mdmanifold.weights.metadynamics.surface import as_own_frames, sum_of_hills
from mdmanifold.weights.multistate.temperatures import wanted_energy
from mdmanifold.weights.multistate.windows import Windows
from mdmanifold.weights.tables.columns import holds_hills
from mdmanifold.weights.weighing import Weigher
from mdmanifold.words import abridged
from mdmanifold.workflow.subjects.base import Subject, columns_of_states
from mdmanifold.workflow.subjects.features import Feature, FeatureSet


class TableSubject(Subject):
    """One or two columns of tables, taken as they are."""

    def __init__(self, inputs: Sequence[Any], columns: str | None, options: Options):
        with collected_warnings() as messages:
            self._read(inputs, columns, options)
        self.warnings = tuple(messages)

    def _read(self, inputs: Sequence[Any], columns: str | None, options: Options) -> None:
        energy, rows, bias = options[EnergyOptions], options[RowOptions], options[BiasOptions]
        inputs = list(map(read_table, inputs))
        of_hills = bool(inputs) and all(holds_hills(list(table.values.columns)) for table in inputs)
        if of_hills := of_hills and not (energy.unbiased or replace(bias, hills=None).names_bias or bias.has_ensembles):
            columns, bias, energy = as_own_frames(inputs, columns, bias, energy)
        self.unit = wanted_energy(bias, energy).unit()
        if rows.label is None and not bias.has_ensembles and not re.fullmatch(r"[\d,\s-]+", str(columns)):
            inputs = side_by_side(inputs)
        weigher = Weigher(bias, energy, inputs, rows.period)
        if isinstance(weigher.source, Windows) and not inputs:
            inputs, columns = weigher.source.tables, columns or ",".join(weigher.source.columns)
        if columns is None and options[BasinOptions].state and inputs and len(inputs[0].pick(None)) > 2:
            columns = columns_of_states(options[BasinOptions])
        self._inputs, self._options = inputs, InputOptions(columns=columns, **vars(rows))
        frames = open_tables(self._inputs, self._options, separate=bias.has_ensembles)
        features, table = FeatureSet.of(frames), frames.read(slice(0, len(frames)))
        names = frames.space.names
        if len(names) > 2:
            raise InputError(
                f"A surface takes one or two columns, not {len(names)} ({abridged(names, 12)}). Choose them as in "
                f'--columns "{names[0]},{names[1]}", or make a map of them all with `mdmanifold embed`.'
            )
        coordinates = tuple(map(Coordinate.spanning, names, table.data.T, features.periods))
        super().__init__(origin := frames.origin(), options[SourceOptions])
        given, weight_notes, self.suspected_bias = weigher.weigh(frames, origin, lambda: table.data)
        self.ensemble = Projection(origin, given, points=table.data, coordinates=coordinates)
        self.notes = (*frames.notes, *weight_notes)
        self._of_hills = weigher.source if of_hills else None

    def recorded_surface(self, lattice: Lattice) -> np.ndarray | None:
        """The sum of the hills, where they are the input."""
        if not isinstance(self._of_hills, Metadynamics):
            return None
        names = [coordinate.name for coordinate in self.ensemble.coordinates]
        return sum_of_hills(self._of_hills, self.ensemble.origin, dict(zip(names, lattice.axes, strict=True)))

    def _measured(self, names: Sequence[str], rows: np.ndarray) -> list[Feature]:
        """The surface's own columns keep the period that they were given."""
        own, found = self.coordinate_set(), []
        for name in names:
            options = replace(self._options, columns=name, period=None)
            column = FeatureSet.of(open_tables(self._inputs, options, origin=self.origin))
            shown = column.names[0] in own.names
            found += own.columns(own.find(column.names[0]), rows) if shown else column.columns([0], rows)
        return found
