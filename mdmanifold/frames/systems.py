"""The inputs of a job, grouped by topology, and the same atoms found in each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mdmanifold.frames.features.exchange import SAMPLED_ROWS, Exchange, chain_orders
from mdmanifold.frames.inputs import Input
from mdmanifold.frames.periodic.probe import PROBE_FRAMES, SURVEY_FRAMES, Probe
from mdmanifold.frames.periodic.repair import plan_repair
from mdmanifold.frames.readers.reader import Reader
from mdmanifold.frames.runs.timeline import ChosenFrames
from mdmanifold.frames.topology.atom_order import check_names, in_trajectory_order
from mdmanifold.frames.topology.lengths import check_unit
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.frames.trajectory_frames import WholeFrames
from mdmanifold.sampling import evenly_spaced


@dataclass(frozen=True)
class System:
    molecules: Molecules
    probe: Probe


class Systems:
    def __init__(self, inputs: Sequence[Input], rows: ChosenFrames) -> None:
        self.inputs, self.rows = inputs, rows
        distinct = list({id(item.molecules): item.molecules for item in inputs}.values())
        self.of_input = [distinct.index(item.molecules) for item in inputs]
        self.all = []
        for system, molecules in enumerate(distinct):
            probe = Probe(self._spread(system, PROBE_FRAMES), self._spread(system, SURVEY_FRAMES))
            check_unit(molecules, probe)
            self.all.append(System(in_trajectory_order(molecules, probe), probe))

    def _spread(self, system: int, count: int) -> list[tuple[Reader, np.ndarray]]:
        members = np.flatnonzero(np.take(self.of_input, self.rows.order) == system)
        counts = np.diff(self.rows.starts)[members]
        if not counts.any():
            return [(self.inputs[self.rows.order[members[0]]].reader, np.zeros(1, np.int64))]
        own, ends = evenly_spaced(counts.sum(), count), counts.cumsum()
        member = np.searchsorted(ends, own, side="right")
        located = self.rows.locate(own - ends[member] + self.rows.starts[members[member] + 1])
        return [(self.inputs[index].reader, frames) for index, _, frames in located]

    def whole(self, atoms: Sequence[np.ndarray]) -> WholeFrames:
        """`atoms` holds, per system, the same atoms in the same order."""
        repairs = [plan_repair(s.molecules, own, s.probe) for s, own in zip(self.all, atoms, strict=True)]
        for system, own in zip(self.all, atoms, strict=True):
            check_names(system.molecules, own, system.probe)
        return WholeFrames(self.rows, [item.reader for item in self.inputs], [repairs[s] for s in self.of_input])

    def by_role(self, atoms: Sequence[np.ndarray], *groups: np.ndarray) -> WholeFrames:
        """As `whole`, with identical chains named for their roles if they exchange them.

        `groups` are atoms of the first system that are used differently, such as those fitted and those measured.
        Chains that differ in these are told apart by the user, and keep their names.
        """
        whole, uses = self.whole(atoms), np.array([np.isin(atoms[0], group) for group in (atoms[0], *groups)]).T
        orders = chain_orders([system.molecules for system in self.all], atoms, uses, whole.first_frame)
        if len(orders) < 2:
            return whole
        sample = whole.take(evenly_spaced(len(self.rows), SAMPLED_ROWS))
        return replace(whole, exchange=Exchange.learn(orders, sample))
