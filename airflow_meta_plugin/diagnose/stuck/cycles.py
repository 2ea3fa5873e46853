"""Sensors that seem to wait for each other only because of the dates that are assumed for them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Callable, Mapping, Sequence

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import RunRef, TaskRef
from airflow_meta_plugin.diagnose.causes import Cause, Node, Redactable, Role
from airflow_meta_plugin.diagnose.codes import UNKNOWN
from airflow_meta_plugin.diagnose.stuck.ranking import WaitGraph
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.facts.store import Facts

# Waits that the DAGs' authors wrote, unlike those for a pool or a limit. A cycle of these would stop every run.
_BY_DESIGN = ("external_pending", "child_run_pending", "upstream_pending", "running")


def guesses_on_cycles(facts: Facts, graph: WaitGraph, check_time: Callable[[], None]) -> dict[Cause, Run]:
    """The sensors with an assumed date that wait, in the end, for themselves; and the run that each watches."""
    holding = [cause for causes in graph.causes.values() for cause in causes if cause.role is not Role.LATER]
    guesses = [cause for cause in holding if cause.code == "external_pending" and cause.guess]
    if not guesses:
        return {}
    edges: dict[Node, list[Node]] = {wait: list(members) for wait, members in graph.members.items()}
    for cause in holding:
        if cause.wait and cause.code in _BY_DESIGN:
            edges.setdefault(cause.subject, []).append(cause.wait)
    cyclic = _without_dead_ends(edges)
    return {
        cause: run
        for cause in guesses
        if isinstance(watched := cause.culprits[0], (RunRef, TaskRef)) and _leads_back(cyclic, cause, check_time)
        if (run := facts.runs[watched.dag_id, watched.run_id])
    }


def _without_dead_ends(edges: Mapping[Node, Sequence[Node]]) -> dict[Node, Sequence[Node]]:
    """Only the nodes from which a cycle can be reached."""
    open_ends = {node: sum(each in edges for each in targets) for node, targets in edges.items()}
    sources = defaultdict(list)
    for node, targets in edges.items():
        for each in targets:
            sources[each].append(node)
    dead = [node for node, ends in open_ends.items() if not ends]
    while dead:
        for source in sources[dead.pop()]:
            open_ends[source] -= 1
            if not open_ends[source]:
                dead.append(source)
    return {node: targets for node, targets in edges.items() if open_ends[node]}


def _leads_back(edges: Mapping[Node, Sequence[Node]], sensor: Cause, check_time: Callable[[], None]) -> bool:
    check_time()
    seen: set[Node] = set()
    frontier: set[Node] = set(edges.get(sensor.subject, ()))
    while frontier and sensor.subject not in frontier:
        seen |= frontier
        frontier = {each for node in frontier for each in edges.get(node, ())} - seen
    return bool(frontier)


def doubted(facts: Facts, sensor: Cause) -> Cause:
    """For a sensor on such a cycle whose target has an earlier run, which it may mean. The chain ends at it."""
    watched = sensor.culprits[0]
    cycle = Message(
        "What this sensor waits for seems to be waiting for the sensor in turn. Either one of the sensors in this "
        "cycle is waiting for an earlier run, or they are deadlocked."
    )
    advice = Message(
        "Each sensor's log shows the logical date that it is waiting for. If one is waiting for an earlier run, see "
        "why that run is late. If none is, end one of the sensors by hand and change the DAGs."
    )
    # Both start together, and the one with the offset usually passes at its first poke.
    is_new = facts.is_recent(sensor.since.shown if isinstance(sensor.since, Redactable) else sensor.since)
    return replace(
        sensor,
        summary=sentences(sensor.summary, Redactable(watched, cycle)),
        advice=Redactable(watched, advice, None),
        wait=None,
        outlook=UNKNOWN,
        role=Role.LIKELY_NORMAL if is_new else Role.HOLDS,
    )
