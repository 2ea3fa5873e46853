"""Who cleared or marked what: puts each logged request with the task instances that it was for."""

from __future__ import annotations

from typing import Iterable

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.lineage.results import Event
from airflow_meta_plugin.lineage.rows import TaskKey
from airflow_meta_plugin.model.actions import Action
from airflow_meta_plugin.model.structure import DagStructure


def run_requests(actions: Iterable[Action]) -> list[Event]:
    return [
        _event(action, Message("the whole run") if action.whole_run else _unsure_target(action))
        for action in actions
        if action.whole_run or not action.tasks or not action.names_the_run
    ]


def task_requests(
    actions: Iterable[Action], tasks: list[TaskKey], structure: DagStructure | None
) -> dict[TaskKey, list[Event]]:
    events: dict[TaskKey, list[Event]] = {task: [] for task in tasks}
    for action in actions:
        if not action.names_the_run:
            continue
        reached = _reached_tasks(action, structure)
        for task_id, map_index in tasks:
            if action.whole_run:
                target = Message("the whole run")
            elif (task_id, map_index) in action.tasks or (task_id, None) in action.tasks:
                target = Message("this task")
            elif task_id in reached:
                target = reached[task_id]
            else:
                continue
            events[task_id, map_index].append(_event(action, target))
    return events


def _reached_tasks(action: Action, structure: DagStructure | None) -> dict[str, Message]:
    """The upstream or downstream tasks that a request also covers."""
    reached: dict[str, Message] = {}
    if structure is None:
        return reached
    for task_id in (each for each, _ in action.tasks if each in structure.tasks):
        if action.upstream:
            target = Message("{task} and its upstream tasks", task=Code(task_id))
            reached.update(dict.fromkeys(structure.relatives(task_id, "upstream"), target))
        if action.downstream:
            target = Message("{task} and its downstream tasks", task=Code(task_id))
            reached.update(dict.fromkeys(structure.relatives(task_id, "downstream"), target))
    return reached


def _unsure_target(action: Action) -> Message:
    if action.names_the_run:
        return Message("tasks of this run")
    return Message("tasks of this DAG (the log does not say of which run)")


def _event(action: Action, target: Message) -> Event:
    owner = action.owner or Message("Somebody")
    if action.verb == "mark":
        text = Message(
            "{owner} asked to mark {target} as {state}.", owner=owner, target=target, state=Code(action.state or "")
        )
    elif action.only_failed:
        text = Message("{owner} asked to clear {target}, but only what had failed.", owner=owner, target=target)
    else:
        text = Message("{owner} asked to clear {target}.", owner=owner, target=target)
    return Event(action.time, action.event, action.owner, text)
