"""A run as a graph: one node a task or task group, with the path from each blocked task back to what blocks it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import Iterable, Mapping

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.lineage.ordering import mapping_length
from airflow_meta_plugin.lineage.rows import Instance
from airflow_meta_plugin.model.structure import DagStructure

_FAILURES = frozenset({"failed", "upstream_failed"})
_WORST_FIRST = (
    *("failed", "upstream_failed", "up_for_retry", "running", "up_for_reschedule", "deferred", "awaiting_input"),
    *("queued", "scheduled", "none", "success", "skipped", "removed"),
)


@dataclass(frozen=True)
class Badges:
    failed_tries: int = 0
    reschedules: int = 0
    xcoms: int = 0


@dataclass(frozen=True)
class TaskNode:
    task_id: str
    # The ids of the groups that it is in, outermost first.
    groups: list[str]
    # Of a mapped task, the worst state of its indexes.
    state: str
    states: dict[str, int]
    mapping_length: int | None
    upstream: list[str]
    badges: Badges
    # "failed" or "waiting" if the trouble starts here, "held" if it comes from upstream, and None if there is none.
    cause: str | None
    # The upstream tasks that hold it up.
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
class Fold:
    """Stands for the tasks from `first_task` to `last_task`, in dependency order, of a very large run."""

    # Appears in `upstream` and `held_by`, in place of their ids.
    fold_id: str
    first_task: str
    last_task: str
    state: str
    states: dict[str, int]
    badges: Badges
    cause: str | None
    upstream: list[str]
    held_by: list[str]


@dataclass(frozen=True)
class RunGraph:
    tasks: list[TaskNode]
    groups: list[GroupNode]
    folds: list[Fold]
    # How many tasks have each cause, folded or not.
    causes: dict[str, int]


def worst_state(states: Iterable[str | None]) -> str:
    return next(iter(count_states(states)))


def count_states(states: Iterable[str | None]) -> dict[str, int]:
    """The worst first. A state that we do not know is an unfinished one."""
    rank = {state: position for position, state in enumerate(_WORST_FIRST)}
    counted = Counter(state or "none" for state in states)
    return dict(sorted(counted.items(), key=lambda item: rank.get(item[0], rank["queued"])))


def run_graph(by_task: Mapping[str, list[Instance]], structure: DagStructure, *, run_has_ended: bool) -> RunGraph:
    """`by_task` is in dependency order. `with_badges` completes the result."""
    nodes: dict[str, TaskNode] = {}
    # Kept as sets, because a run can have a million edges.
    failed: set[str] = set()
    unfinished: set[str] = set()
    troubled: set[str] = set()
    for task_id, indexes in by_task.items():
        task = structure.tasks.get(task_id)
        upstream = [each for each in (task.upstream if task else ()) if each in nodes]
        states = count_states(each.state for each in indexes)
        state = next(iter(states))
        blocking = failed if state in _FAILURES else unfinished if state == "none" else set()
        blockers = blocking.intersection(upstream)
        # A running task is not in trouble, so nothing is marked for a task that only waits for one.
        held_by = sorted(blockers & troubled)
        cause = "held" if held_by else _own_cause(state, can_run=not (blockers or run_has_ended))
        if _FAILURES.intersection(states):
            failed.add(task_id)
        if set(states).difference(FINISHED):
            unfinished.add(task_id)
        if cause:
            troubled.add(task_id)
        nodes[task_id] = TaskNode(
            task_id=task_id,
            groups=list(task.groups) if task else [],
            state=state,
            states=states,
            mapping_length=mapping_length(indexes),
            upstream=upstream,
            badges=Badges(),
            cause=cause,
            held_by=held_by,
        )
    causes = Counter(node.cause for node in nodes.values() if node.cause)
    return RunGraph(list(nodes.values()), [], [], dict(causes))


def with_badges(graph: RunGraph, badges: Mapping[str, Badges]) -> RunGraph:
    """Also adds the groups, which sum up their tasks' badges."""
    tasks = [replace(task, badges=badges[task.task_id]) if task.task_id in badges else task for task in graph.tasks]
    return replace(graph, tasks=tasks, groups=_groups(tasks))


def _own_cause(state: str, *, can_run: bool) -> str | None:
    if state == "failed":
        return "failed"
    return "waiting" if can_run and state != "running" and state not in FINISHED else None


def _groups(tasks: Iterable[TaskNode]) -> list[GroupNode]:
    members: dict[tuple[str, ...], list[TaskNode]] = {}
    for task in tasks:
        for depth in range(len(task.groups)):
            members.setdefault(tuple(task.groups[: depth + 1]), []).append(task)
    return [GroupNode(path[-1], tasks[0].task_id, list(path[:-1]), *sum_up(tasks)) for path, tasks in members.items()]


def sum_up(tasks: list[TaskNode]) -> tuple[str, dict[str, int], Badges, str | None]:
    """The `state`, `states`, `badges` and `cause` of a node that stands for these tasks."""
    states, causes = count_states(task.state for task in tasks), {task.cause for task in tasks}
    badges = Badges(
        sum(task.badges.failed_tries for task in tasks),
        sum(task.badges.reschedules for task in tasks),
        sum(task.badges.xcoms for task in tasks),
    )
    cause = next((each for each in ("failed", "waiting", "held") if each in causes), None)
    return next(iter(states)), states, badges, cause
