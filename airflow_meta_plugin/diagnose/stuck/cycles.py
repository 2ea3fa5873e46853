"""Sensors that seem to wait for each other only because of the dates that are assumed for them."""

from __future__ import annotations

from typing import Mapping

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.causes import Cause, Node, Redactable, Wait
from airflow_meta_plugin.diagnose.codes import UNKNOWN
from airflow_meta_plugin.model.facts.store import Facts

_ACROSS_RUNS = ("external_pending", "child_run_pending")
# Waits that the DAGs' authors wrote, unlike those for a pool or a limit. A circle of these would stop every run.
_BY_DESIGN = (*_ACROSS_RUNS, "upstream_pending", "running")


def doubt_cycles(facts: Facts, causes: Mapping[Ref, list[Cause]]) -> None:
    """Ends the chain at a sensor on such a circle, if the DAG that it watches has an earlier run that it may mean."""
    across = [cause for found in causes.values() for cause in found if cause.code in _ACROSS_RUNS and not cause.later]
    awaited = {_run_key(culprit) for cause in across for culprit in cause.culprits}
    circling = {
        cause: run
        for cause in across
        if cause.code == "external_pending" and cause.inferred and _run_key(cause.subject) in awaited
        if _leads_back(causes, cause) and (run := facts.runs[_run_key(cause.culprits[0])])
    }
    facts.previous.load(circling.values())
    for cause, run in circling.items():
        if facts.previous[run]:
            _doubt(facts, cause)


def _run_key(ref: Ref) -> tuple[str, str]:
    return ref.dag_id or "", ref.run_id or ""


def _leads_back(causes: Mapping[Ref, list[Cause]], sensor: Cause) -> bool:
    seen: set[Node] = set()
    frontier: set[Node] = set(sensor.culprits)
    while frontier and sensor.subject not in frontier:
        seen |= frontier
        frontier = {each for node in frontier for each in _awaited_by(causes, node)} - seen
    return bool(frontier)


def _awaited_by(causes: Mapping[Ref, list[Cause]], node: Node) -> list[Node]:
    if isinstance(node, Wait):
        return list(node.members)
    return [cause.wait for cause in causes.get(node, ()) if cause.wait and cause.code in _BY_DESIGN and not cause.later]


def _doubt(facts: Facts, sensor: Cause) -> None:
    watched = sensor.culprits[0]
    circle = Message(
        "That in turn seems to wait for this sensor, so either a sensor in the circle wants an earlier run, "
        "or they are deadlocked."
    )
    advice = Message(
        "Each sensor's log has the date that it wants. If one wants an earlier run, see why that is late. "
        "If none does, end one of them by hand and change the DAGs."
    )
    sensor.summary = sentences(sensor.summary, Redactable(watched, circle))
    sensor.advice = Redactable(watched, advice, None)
    sensor.wait, sensor.outlook = None, UNKNOWN
    # Both start together, and the one with the offset usually passes at its first look.
    sensor.quiet = facts.is_recent(sensor.since.shown if isinstance(sensor.since, Redactable) else sensor.since)
