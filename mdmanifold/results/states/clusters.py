"""The clusters that users hold."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from mdmanifold import views
from mdmanifold.errors import InputError
from mdmanifold.results.states.basins import Basins
from mdmanifold.results.states.folder import sample_structures, save_basins
from mdmanifold.results.states.tables import Basin, as_dataframe
from mdmanifold.views.listing import Listed, Listing, json_values
from mdmanifold.words import counted, with_numbered_references
from mdmanifold.workflow.cluster import ClusterAnalysis

if TYPE_CHECKING:
    import mdtraj
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Clusters(Listed, Sequence[Basin]):
    """Every cluster, most populated first: `clusters[0]` is number 1, and its frame is its centre.

    Only the first `listed` have errors, rates and names. Those come from `leading`, as do all attributes of `Basins`
    that are not named here. There, one last basin stands for all the `other` clusters.
    """

    def __init__(self, analysis: ClusterAnalysis) -> None:
        self.analysis, self.leading, self.listed = analysis, Basins(analysis), analysis.listed
        self.labels: np.ndarray = analysis.clustering.labels
        """Per frame: its cluster's index in this sequence, which is the cluster's number less 1."""
        self.centres: np.ndarray = analysis.clustering.centres
        """Per cluster: the row with the least weighted sum of distances to the others in it."""
        self.sizes: np.ndarray = np.bincount(self.labels)
        """Per cluster: its number of frames."""
        self.populations: np.ndarray = np.bincount(self.labels, analysis.states.ensemble.weights)
        self.other: Basin | None = self.leading[-1] if len(self.leading) > self.listed else None

    def __len__(self) -> int:
        return len(self.centres)

    @overload
    def __getitem__(self, index: int) -> Basin: ...
    @overload
    def __getitem__(self, index: slice) -> list[Basin]: ...
    def __getitem__(self, index: int | slice) -> Basin | list[Basin]:
        return self._all[index]

    def __getattr__(self, name: str) -> Any:
        if name == "leading" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.leading, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self.leading)})

    @property
    def method(self) -> str:
        """For a methods section, with the reference."""
        text, (reference,) = with_numbered_references(self.analysis.clustering.method)
        return f"{text} [1] {reference}"

    @property
    def notes(self) -> list[str]:
        """What a reader must know before quoting these numbers."""
        return self.leading.notes

    def structure(self, number: int) -> "mdtraj.Trajectory":
        """The centre of any cluster: the whole, aligned, all-atom solute."""
        return self.analysis.subject.structures([self._centre(number)])

    def sample(self, number: int, size: int = 100) -> "mdtraj.Trajectory":
        """Up to `size` frames of any cluster, drawn by weight from the system that its centre is in."""
        every_cluster = replace(self.analysis.states, labels=self.labels)
        return sample_structures(self.analysis.subject, every_cluster, self._centre(number), size)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The frames in the colours of their clusters. `leading.plot` draws the free energy instead."""
        return views.clusters.plot(self.analysis, ax)

    def figure(self, errors: bool = False) -> "Figure":
        """That plot as a figure that pyplot does not hold; or, with `errors`, the populations and their convergence."""
        return views.clusters.figure(self.analysis, errors)

    def save(self, folder: str | os.PathLike[str], samples: int = 0) -> dict[str, Any]:
        """Write each listed cluster's centre and `samples` of its frames, the figures, and every frame's cluster.

        Returns `to_dict()` with the structures' paths filled in.
        """
        kinetics = list(self.leading.kinetics.values())
        own = self.listed, self.labels, (self.figure(), self.figure(errors=True))
        return save_basins(self.analysis, self.to_dict(), folder, samples, kinetics, None, None, *own)

    def to_dict(self) -> dict[str, Any]:
        """As JSON values: those of `Basins`, with every cluster in "basins"."""
        described = self.leading.to_dict()
        listed, other = described["basins"][: self.listed], described["basins"][self.listed :]
        blank = dict.fromkeys(listed[0]) | {"determined": False}
        return described | {
            "basins": [*listed, *(blank | vars(each) for each in self[self.listed :])],
            "sizes": self.sizes.tolist(),
            "listed": self.listed,
            "other": other[0] if other else None,
            "method": self.method,
        }

    def to_dataframe(self) -> "pd.DataFrame":
        """A row per cluster, indexed by its number. A free energy that is not determined is NaN."""
        return as_dataframe(self).assign(size=self.sizes)

    def listings(self) -> list[Listing]:
        found = (
            f"{counted(len(self), 'cluster')} in {counted(len(self.labels), 'frame')}. Each is a basin below, with its "
            "centre as the typical frame."
        )
        return [Listing(found, notes=[self.method]), *self.leading.listings()]

    @cached_property
    def _all(self) -> list[Basin]:
        subject, shares = self.analysis.subject, self.populations
        with np.errstate(divide="ignore"):
            energies = json_values((np.log(shares[0]) - np.log(shares)) * subject.unit.per_kt)
        blank: dict[str, Any] = dict.fromkeys(each.name for each in fields(Basin)) | {"name": "", "well_sampled": False}
        rest: Iterator[dict[str, Any]] = (
            vars(subject.frame(self.centres[n])) | {"number": n + 1, "population": share, "delta_f": energies[n]}
            for n, share in enumerate(shares[self.listed :].tolist(), self.listed)
        )
        return [*self.leading[: self.listed], *(Basin(**blank | known) for known in rest)]

    def _centre(self, number: int) -> int:
        if not 1 <= number <= len(self):
            raise InputError(f"There is no cluster {number}. They are numbered from 1 to {len(self):,}.")
        return int(self.centres[number - 1])
