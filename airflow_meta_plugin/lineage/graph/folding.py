"""Keeps the page of a very large run small: most of its tasks are folded into a few nodes that count them."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from typing import Iterable, Mapping

from airflow_meta_plugin.lineage.graph.nodes import Fold, RunGraph, TaskNode, sum_up
from airflow_meta_plugin.lineage.ordering import UNREMARKABLE, neighbours, state_rank
from airflow_meta_plugin.lineage.rows import Instance
from airflow_meta_plugin.model.structure import DagStructure

MOST_TASKS = 1000
MOST_EDGES = 3000
_KEPT_AT_EACH_END = 3
_KEPT_FOR_THEIR_STATE = 12
# These only follow from the state of other tasks.
_NOT_A_CAUSE = (None, "upstream_failed", *UNREMARKABLE)


def tasks_to_show(
    by_task: Mapping[str, list[Instance]], structure: DagStructure | None, graph: RunGraph | None
) -> list[str]:
    """All of them or, of a very large run, the first, the last and some that failed, wait or run. In their order."""
    task_ids = list(by_task)
    edges = sum(len(neighbours(task_id, structure)[0]) for task_id in task_ids)
    if len(task_ids) == 1 or (len(task_ids) <= MOST_TASKS and edges <= MOST_EDGES):
        return task_ids
    causes = {task.task_id for task in graph.tasks if task.cause in ("failed", "waiting")} if graph else set()
    notable = [each for each in task_ids if each in causes or by_task[each][0].state not in _NOT_A_CAUSE]
    notable.sort(key=lambda each: (each not in causes, state_rank(by_task[each][0].state)))
    kept = {*task_ids[:_KEPT_AT_EACH_END], *notable[:_KEPT_FOR_THEIR_STATE], *task_ids[-_KEPT_AT_EACH_END:]}
    return [each for each in task_ids if each in kept]


def folded(graph: RunGraph, shown: list[str]) -> RunGraph:
    """Tasks that are next to each other in dependency order share a fold, so the folds cannot form a cycle."""
    if len(shown) == len(graph.tasks):
        return graph
    drawn_as = {task_id: task_id for task_id in shown}
    stretches = [list(tasks) for kept, tasks in groupby(graph.tasks, lambda task: task.task_id in drawn_as) if not kept]
    # No task id can hold a "#".
    members = {f"#{number}": tasks for number, tasks in enumerate(stretches, 1)}
    drawn_as.update((task.task_id, fold_id) for fold_id, tasks in members.items() for task in tasks)

    def linked_nodes(node_id: str, links: Iterable[list[str]]) -> list[str]:
        return sorted({drawn_as[task_id] for task_id in set().union(*links)} - {node_id})

    def relinked(task: TaskNode) -> TaskNode:
        upstream, held_by = (linked_nodes(task.task_id, [each]) for each in (task.upstream, task.held_by))
        return replace(task, groups=[], upstream=upstream, held_by=held_by)

    def fold(fold_id: str, tasks: list[TaskNode]) -> Fold:
        upstream = linked_nodes(fold_id, (task.upstream for task in tasks))
        held_by = linked_nodes(fold_id, (task.held_by for task in tasks))
        return Fold(fold_id, tasks[0].task_id, tasks[-1].task_id, *sum_up(tasks), upstream, held_by)

    return replace(
        graph,
        tasks=[relinked(task) for task in graph.tasks if drawn_as[task.task_id] == task.task_id],
        groups=[],
        folds=[fold(*each) for each in members.items()],
    )
