"""The ways into a landscape: from a result, from a saved map, or from columns of tables."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.tables.table import is_table
from mdmanifold.options.bias import BiasOptions
from mdmanifold.options.energy import EnergyOptions
from mdmanifold.options.keywords import refuse_unknown, take
from mdmanifold.options.landscape import BasinOptions, SurfaceOptions, TableOptions
from mdmanifold.record import Record
from mdmanifold.results.basins import Basins
from mdmanifold.results.explanation import Explanation
from mdmanifold.results.surface import Surface
from mdmanifold.workflow.subjects import Frame, MapSubject, Subject, TableSubject

if TYPE_CHECKING:
    import mdtraj


class LandscapeMethods:
    """What a result can say about its landscape.

    Every method takes `trajectory` and `top`, for when the trajectories have moved since the map was made.
    """

    record: Record
    inputs: Any
    project: Any

    def free_energy(self, columns: str | None = None, **options: Any) -> Surface:
        """The free-energy surface, F = -kT ln p, on `columns` ("cv1" or "cv1,cv3"; by default the first two).

        The keywords are the options of `mdmanifold fes`: temperature, kt, energy_unit, bins, smoothing, max_energy,
        min_depth and resample. The temperature and the unit default to those that the map was made with.
        """
        return _surface(self._subject(columns, options), options)

    def basins(self, columns: str | None = None, **options: Any) -> Basins:
        """The states of that surface, with populations, free energies, errors and structures."""
        return self.free_energy(columns, **options).basins()

    def explain(self, columns: str | None = None, *, count: int = 5, **options: Any) -> Explanation:
        """The `count` torsions and contacts that best account for each coordinate and each difference between basins.

        `columns` and the other keywords say how the basins are found, as for `basins`.
        """
        subject = self._subject(columns, options)
        return Explanation(subject, _surface(subject, options).partition.labels, count)

    def nearest_frame(self, point: Sequence[float] | float, columns: str | None = None) -> Frame:
        """The frame closest to a point on the map, with its `row`, `file`, `frame` and `time`."""
        return self.free_energy(columns).nearest_frame(point)

    def structures(self, rows: Sequence[int] | int, trajectory: Any = None, top: Any = None) -> "mdtraj.Trajectory":
        """The frames of these rows of the map as whole, aligned, all-atom solutes."""
        return self._subject(None, {"trajectory": trajectory, "top": top}).structures(self._rows(rows))

    def feature(
        self, name: str, rows: Sequence[int] | None = None, trajectory: Any = None, top: Any = None
    ) -> np.ndarray:
        """Per row, a feature as `explain` names it. Torsions are in degrees."""
        subject = self._subject(None, {"trajectory": trajectory, "top": top})
        return subject.feature(name, self._rows(slice(None) if rows is None else rows)).values

    def _rows(self, rows: Any) -> np.ndarray:
        try:
            return np.atleast_1d(np.arange(len(self.record.cv))[rows])
        except IndexError as error:
            raise InputError(f"This map has rows 0 to {len(self.record.cv) - 1}: {error}.") from error

    def _subject(self, columns: str | None, options: dict[str, Any]) -> MapSubject:
        inputs, top = options.pop("trajectory", None), options.pop("top", None)
        energy = take(EnergyOptions, options)

        def project(structures: Any) -> Record:
            return self.project(structures).record

        return MapSubject(self.record, columns, energy, project, self.inputs if inputs is None else inputs, top)


def free_energy(source: Any, columns: str | None = None, **options: Any) -> Surface:
    """The free-energy surface of a saved map, or of one or two columns of tables.

    `source` is a file, an array, a DataFrame or a list of them. The keywords are the options of `mdmanifold fes`.

    >>> angles = np.random.default_rng(0).vonmises(3.0, 4.0, (5000, 1))
    >>> len(free_energy(angles, period=2 * np.pi).basins())
    1
    """
    sources = list(source) if isinstance(source, list | tuple) else [source]
    rows, bias = take(TableOptions, options), take(BiasOptions, options)
    if all(not isinstance(item, str | os.PathLike) or is_table(item) for item in sources):
        if any([options.pop("trajectory", None), options.pop("top", None)]):
            raise InputError(
                f"--trajectory and --top are for a saved map, and {sources[0]} is a table. Leave them out."
            )
        return _surface(TableSubject(sources, columns, take(EnergyOptions, options), rows, bias), options)

    from mdmanifold.results.result import load

    result = load(sources[0])
    if len(sources) > 1:
        raise InputError(
            f"{sources[0]} is a saved map, and a surface takes only one. To compare runs, give them all to "
            "`mdmanifold embed`, each with a --label."
        )
    if rows != TableOptions() or bias != BiasOptions():
        raise InputError(
            f"{sources[0]} is a saved map, whose frames, systems and weights are fixed. Options such as --skip, "
            "--label and --bias are for tables; for a map, give them to `mdmanifold embed`."
        )
    return result.free_energy(columns, **options)


def _surface(subject: Subject, options: dict[str, Any]) -> Surface:
    drawing, finding = take(SurfaceOptions, options), take(BasinOptions, options)
    refuse_unknown(options, EnergyOptions, SurfaceOptions, BasinOptions)
    return Surface(subject, drawing, finding)
