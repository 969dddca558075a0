"""Cells are joined, closest first, until a valley lies between any two groups that touch. Those are the states."""

from dataclasses import dataclass, replace
from functools import cache
from heapq import heappop, heappush
from itertools import combinations, compress, count

import numpy as np

from mdmanifold.errors import InputError
from mdmanifold.states.finder.valleys import SIGNIFICANT, Group, ValleyTest

_STARTS = 3  # principal axes from which to try halving a group


@dataclass(frozen=True, eq=False)
class Node:
    group: Group
    cells: list[int]
    parts: tuple["Node", ...] = ()
    evidence: float = -1
    """For the likeliest valley within it."""

    def joined(self, other: "Node", evidence: float) -> "Node":
        best = max(evidence, self.evidence, other.evidence)
        return Node(Group.union([self.group, other.group]), self.cells + other.cells, (self, other), best)


class Hierarchy:
    def __init__(self, test: ValleyTest, touching: np.ndarray) -> None:
        self._test, self._touching = test, touching

    def candidates(self) -> list[Node]:
        """Groups of whole cells that may be states."""
        return self._solve([Node(group, [cell]) for cell, group in self._test.cells.items()])

    def confirmed(self, nodes: list[Node], rows: list[np.ndarray], bends: bool = True) -> list[Node]:
        """The nodes, given these rows each, and joined where the test finds no valley between them."""
        given = [replace(node, group=self._test.group(own)) for node, own in zip(nodes, rows, strict=True)]
        return self._join(given, bends)

    def cut(self, nodes: list[Node], wanted: int) -> list[Node]:
        """Fewer states by giving up the least certain valleys, or more by splitting at the likeliest of the rest."""

        @cache
        def certainty(pair: tuple[Node, Node]) -> tuple[bool, float]:
            first, second = pair
            return not self._touch(first, second), self._test.evidence(first.group, second.group)

        while len(nodes) > wanted:
            first, second = min(combinations(nodes, 2), key=certainty)
            nodes = [*(node for node in nodes if node not in (first, second)), first.joined(second, SIGNIFICANT)]
        while len(nodes) < wanted:
            node = max(nodes, key=lambda node: (node.evidence, node.group.weight))
            if not node.parts:
                raise InputError(f"--count is {wanted}, and these frames give {len(nodes)} states at most. Lower it.")
            nodes = [*(other for other in nodes if other is not node), *node.parts]
        return nodes

    def _touch(self, first: Node, second: Node) -> bool:
        return bool(self._touching[first.cells][:, second.cells].any())

    def _solve(self, leaves: list[Node]) -> list[Node]:
        """Small groups show no valleys, so a state may be swallowed piece by piece. Seen whole, it stands out again."""
        states = []
        for node in self._join(leaves):
            halves = self._halves([leaf for leaf in leaves if leaf.cells[0] in node.cells], node.group)
            states += [state for half in halves for state in self._solve(half)] or [node]
        return self._join(states)

    def _join(self, given: list[Node], bends: bool = False) -> list[Node]:
        nodes: dict[Node, None] = {}
        waiting: list[tuple[float, int, Node, Node]] = []
        serial = count()

        def add(node: Node) -> None:
            near = set(np.flatnonzero(self._touching[node.cells].any(axis=0)).tolist())
            for other in (other for other in nodes if not near.isdisjoint(other.cells)):
                heappush(waiting, (self._test.axis(node.group, other.group)[1], next(serial), node, other))
            nodes[node] = None

        for node in given:
            add(node)
        while waiting:
            *_, first, second = heappop(waiting)
            if first not in nodes or second not in nodes:
                continue
            evidence = self._test.evidence(first.group, second.group, bends=bends)
            if evidence < SIGNIFICANT:
                del nodes[first], nodes[second]
                add(first.joined(second, evidence))
        return list(nodes)

    def _halves(self, leaves: list[Node], whole: Group) -> list[list[Node]]:
        """Two sets of these cells with a valley between them, if discriminant analysis finds any."""
        groups, tried = [leaf.group for leaf in leaves], set()
        means = np.array([group.mean for group in groups])
        for start in np.linalg.eigh(whole.covariance)[1].T[::-1][:_STARTS]:
            beyond, halves = (means - whole.mean) @ start > 0, None
            while np.ptp(beyond * 1) and (split := (beyond == beyond[0]).tobytes()) not in tried:
                tried.add(split)
                halves = ~beyond, beyond
                first, second = (Group.union(compress(groups, half)) for half in halves)
                axis, separation = self._test.axis(first, second)
                beyond = (means - first.mean) @ axis > 0.5 + np.log(first.weight / second.weight) / separation**2
            if halves and self._test.evidence(first, second, bends=False) >= SIGNIFICANT:
                return [list(compress(leaves, half)) for half in halves]
        return []
