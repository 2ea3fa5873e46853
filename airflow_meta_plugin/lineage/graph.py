"""A run as a graph: one node a task or task group, and the path from what is held up back to its cause."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import Any, Iterable, Mapping

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.lineage.ordering import mapping_length
from airflow_meta_plugin.model.structure import DagStructure

_FAILURES = frozenset({"failed", "upstream_failed"})
_MOST_TELLING_FIRST = (
    *("failed", "upstream_failed", "up_for_retry", "running", "up_for_reschedule", "deferred", "awaiting_input"),
    *("queued", "scheduled", "none", "success", "skipped", "removed"),
)


@dataclass(frozen=True)
class Badges:
    failed_tries: int
    reschedules: int
    xcoms: int


@dataclass(frozen=True)
class TaskNode:
    task_id: str
    # The ids of the groups that it is in, outermost first.
    groups: list[str]
    # Of a mapped task, the most telling state of its indexes.
    state: str
    states: dict[str, int]
    mapping_length: int | None
    upstream: list[str]
    badges: Badges
    # "failed" or "waiting" where a path starts, "held" further along it, and None off it.
    cause: str | None
    # The upstream tasks through which the path comes.
    held_by: list[str]


@dataclass(frozen=True)
class GroupNode:
    group_id: str
    first_task: str
    groups: list[str]
    state: str
    # Counted in tasks, not indexes.
    states: dict[str, int]
    badges: Badges
    cause: str | None


@dataclass(frozen=True)
class RunGraph:
    tasks: list[TaskNode]
    groups: list[GroupNode]


def telling_state(states: Iterable[str | None]) -> str:
    return next(iter(count_states(states)))


def count_states(states: Iterable[str | None]) -> dict[str, int]:
    """The most telling first. A state that we do not know is an unfinished one."""
    rank = {state: position for position, state in enumerate(_MOST_TELLING_FIRST)}
    counted = Counter(state or "none" for state in states)
    return dict(sorted(counted.items(), key=lambda item: rank.get(item[0], rank["queued"])))


def run_graph(
    by_task: Mapping[str, list[Any]], structure: DagStructure, badges: Mapping[str, Badges], *, run_has_ended: bool
) -> RunGraph:
    """`by_task` is in dependency order."""
    nodes: dict[str, TaskNode] = {}
    for task_id, indexes in by_task.items():
        task = structure.tasks.get(task_id)
        upstream = [nodes[each] for each in (task.upstream if task else ()) if each in nodes]
        states = count_states(each.state for each in indexes)
        state = next(iter(states))
        cause, held_by = _cause(state, upstream, run_has_ended)
        nodes[task_id] = TaskNode(
            task_id=task_id,
            groups=list(task.groups) if task else [],
            state=state,
            states=states,
            mapping_length=mapping_length(indexes),
            upstream=[each.task_id for each in upstream],
            badges=badges[task_id],
            cause=cause,
            held_by=held_by,
        )
    return RunGraph(list(nodes.values()), _groups(nodes.values()))


def _cause(state: str, upstream: list[TaskNode], run_has_ended: bool) -> tuple[str | None, list[str]]:
    """A task that is simply running is no cause, so what waits only for it is on no path."""
    if state in _FAILURES:
        holding = [each for each in upstream if _FAILURES.intersection(each.states)]
    else:
        holding = [each for each in upstream if state == "none" and set(each.states).difference(FINISHED)]
    held_by = [each.task_id for each in holding if each.cause]
    if held_by:
        return "held", held_by
    if state == "failed":
        return "failed", []
    waits = not (holding or run_has_ended or state == "running" or state in FINISHED)
    return "waiting" if waits else None, []


def _groups(tasks: Iterable[TaskNode]) -> list[GroupNode]:
    members: dict[tuple[str, ...], list[TaskNode]] = {}
    for task in tasks:
        for depth in range(len(task.groups)):
            members.setdefault(tuple(task.groups[: depth + 1]), []).append(task)
    return [_group(path, inside) for path, inside in members.items()]


def _group(path: tuple[str, ...], tasks: list[TaskNode]) -> GroupNode:
    states, causes = count_states(task.state for task in tasks), {task.cause for task in tasks}
    badges = Badges(
        sum(task.badges.failed_tries for task in tasks),
        sum(task.badges.reschedules for task in tasks),
        sum(task.badges.xcoms for task in tasks),
    )
    cause = next((each for each in ("failed", "waiting", "held") if each in causes), None)
    return GroupNode(path[-1], tasks[0].task_id, list(path[:-1]), next(iter(states)), states, badges, cause)
