"""The inputs of a job, grouped by topology, and the same atoms found in each group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.frames.inputs import Input
from mdmanifold.frames.probe import PROBE_FRAMES, Probe, evenly_spaced
from mdmanifold.frames.repair import plan_repair
from mdmanifold.frames.timeline import ChosenFrames
from mdmanifold.frames.topology.atom_order import in_trajectory_order
from mdmanifold.frames.topology.molecules import Molecules
from mdmanifold.frames.trajectory_frames import BROKEN_REMEDY, WholeFrames
from mdmanifold.kernels import periodic


@dataclass(frozen=True)
class System:
    molecules: Molecules
    probe: Probe


class Systems:
    def __init__(self, inputs: Sequence[Input], rows: ChosenFrames) -> None:
        self.inputs, self.rows = inputs, rows
        distinct = list({id(item.molecules): item.molecules for item in inputs}.values())
        self.of_input = [distinct.index(item.molecules) for item in inputs]
        probes = map(self._probe, range(len(distinct)))
        self.all = [
            System(in_trajectory_order(given, probe), probe) for given, probe in zip(distinct, probes, strict=True)
        ]

    def _probe(self, system: int) -> Probe:
        members = np.flatnonzero(np.array(self.of_input) == system)
        counts = np.diff(self.rows.starts)[members]
        if not counts.any():
            return Probe([(self.inputs[members[0]].reader, np.zeros(1, np.int64))])
        own, ends = evenly_spaced(counts.sum(), PROBE_FRAMES), counts.cumsum()
        member = np.searchsorted(ends, own, side="right")
        located = self.rows.locate(own - ends[member] + self.rows.starts[members[member] + 1])
        return Probe([(self.inputs[index].reader, frames) for index, _, frames in located])

    def whole(self, atoms: Sequence[np.ndarray]) -> WholeFrames:
        """`atoms` holds, per system, the same atoms in the same order."""
        repairs = [plan_repair(s.molecules, own, s.probe) for s, own in zip(self.all, atoms, strict=True)]
        for system, repair in zip(self.all, repairs, strict=True):
            status = [(r.name, frames, repair.read(r, frames)[1]) for r, frames in system.probe.frames]
            broken = [(name, f) for name, frames, flags in status for f in frames[flags & periodic.STILL_BROKEN > 0]]
            if len(broken) > max(1, sum(len(frames) for _, frames, _ in status) // 4):  # reading warns of a few
                raise InputError(
                    f"Molecules are broken in frame {broken[0][1]} of {broken[0][0]} and in others: bonded atoms lie "
                    f"far apart and cannot be rejoined. {BROKEN_REMEDY}"
                )
        return WholeFrames(self.rows, [item.reader for item in self.inputs], [repairs[s] for s in self.of_input])
