"""How bad each wait is, given all that it waits for."""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from typing import Iterator, Mapping, NamedTuple, Sequence

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.causes import Cause, Node, Role, Wait
from airflow_meta_plugin.diagnose.codes import CLEARS, CODES, FINE, NEEDS_ACTION, SEVERITY, UNKNOWN, Outlook


@dataclass
class WaitGraph:
    causes: dict[Ref, list[Cause]] = field(default_factory=dict)
    # Only those that can decide the wait.
    members: dict[Wait, Sequence[Node]] = field(default_factory=dict)


class Rank(NamedTuple):
    severity: int
    # How many waits lie between it and something that waits for nothing.
    depth: int

    @property
    def outlook(self) -> Outlook:
        return (CLEARS, UNKNOWN, NEEDS_ACTION, NEEDS_ACTION)[self.severity]


# Of a node that is blocked by a dependency cycle. Worse than any outlook, so that a chain leads into the cycle.
_IN_A_CYCLE = Rank(SEVERITY[NEEDS_ACTION] + 1, 0)


def rank(graph: WaitGraph, known: Mapping[Node, Rank]) -> dict[Node, Rank]:
    """Ranks the mildest nodes first, as Dijkstra's algorithm does. Those never reached wait for a cycle."""
    floors: dict[Node, int] = {}
    unranked: dict[Node, int] = {}
    dependents: dict[Node, list[Node]] = defaultdict(list)
    ready: list[tuple[int, int, int, Node]] = []
    order = count()
    for node, floor, needs in _needs(graph):
        floors[node] = floor
        unranked[node] = min(len(needs), 1) if isinstance(node, Wait) and node.any_of else len(needs)
        if not needs:
            ready.append((floor, 0, next(order), node))
        for each in needs:
            dependents[each].append(node)
    ready += [(*known[node], next(order), node) for node in dependents if known.get(node, _IN_A_CYCLE) != _IN_A_CYCLE]
    heapq.heapify(ready)
    ranks = dict.fromkeys(floors, _IN_A_CYCLE)
    while ready:
        severity, depth, _, node = heapq.heappop(ready)
        ranks[node] = Rank(severity, depth)
        for dependent in dependents.get(node, ()):
            unranked[dependent] -= 1
            if unranked[dependent] == 0:
                heapq.heappush(ready, (max(severity, floors[dependent]), depth + 1, next(order), dependent))
    return ranks


def _needs(graph: WaitGraph) -> Iterator[tuple[Node, int, Sequence[Node]]]:
    """Each node with its own severity, and what it waits for."""
    for subject, causes in graph.causes.items():
        holding = [cause for cause in causes if cause.role not in (Role.LATER, Role.MOVING)]
        floor = max(map(_own_severity, holding), default=0)
        sure = (cause for cause in holding if not cause.guess)
        counted = (cause for cause in sure if cause.role is Role.DELEGATES or cause.own_outlook is not FINE)
        yield subject, floor, [cause.wait for cause in counted if cause.wait]
    for wait, members in graph.members.items():
        yield wait, SEVERITY[wait.outlook], members


def _own_severity(cause: Cause) -> int:
    return SEVERITY[UNKNOWN if cause.guess else CODES[cause.code].for_others or cause.own_outlook]
