"""Recognises runs that are in the same trouble although their DAGs differ.

In most of a backlog, the tasks that have a state and are unfinished, the run's heads, all wait in the same way. Every
other unfinished task only waits for them, and so shares their root cause whatever the DAG looks like.
"""

from __future__ import annotations

from typing import Hashable
from weakref import WeakKeyDictionary

from airflow_meta_plugin.diagnose.stuck.rules.tasks.trigger_rules import waits_only_by_rule
from airflow_meta_plugin.model.facts.reading.backlog import TaskPattern
from airflow_meta_plugin.model.structure import DagStructure, TaskStructure

_IS_RECENT = -2
_HANDED_ON = ("scheduled", "queued", "running")
_CHECKED_AGAIN = ("up_for_retry", "up_for_reschedule")
# After upstream tasks that have succeeded or are unfinished, these wait for all of them and then let the task run.
_PATIENT_RULES = ("all_success", "all_done", "none_failed", "none_failed_min_one_success", "none_skipped")
# Kept as long as the structure is.
_PATIENT_TASKS: WeakKeyDictionary[DagStructure, frozenset[str]] = WeakKeyDictionary()


def way_of_waiting(structure: DagStructure, tasks: list[TaskPattern]) -> Hashable:
    """Equal for runs whose heads the rules cannot tell apart. None unless the run is as simple as described above."""
    succeeded = {task[0] for task in tasks if task[2] == "success"}
    unfinished = {task[0] for task in tasks if task[2] != "success"}
    if not succeeded | unfinished <= structure.tasks.keys():
        return None
    followers = [structure.tasks[task[0]] for task in tasks if task[2] is None]
    patient = _patient_tasks(structure) if followers else ()
    if any(task.task_id not in patient or unfinished.isdisjoint(task.upstream) for task in followers):
        return None
    just_ended = {task[0] for task in tasks if task[2] == "success" and task[_IS_RECENT]}
    heads: set[Hashable] = set()
    asleep, wholly_succeeded = 0, succeeded - unfinished
    for task_id, _, state, *rest in (task for task in tasks if task[2] not in (None, "success")):
        task = structure.tasks[task_id]
        if not (state in _HANDED_ON or (state in _CHECKED_AGAIN and _may_run(structure, task, wholly_succeeded))):
            return None
        just_freed = state in _CHECKED_AGAIN and not just_ended.isdisjoint(task.upstream)
        heads.add((state, *rest, just_freed, *_settings_of(task)))
        asleep += state == "up_for_reschedule"
    return (heads.pop(), asleep, bool(followers), bool(succeeded)) if len(heads) == 1 else None


def _patient_tasks(structure: DagStructure) -> frozenset[str]:
    if structure not in _PATIENT_TASKS:
        ids = (task_id for task_id, task in structure.tasks.items() if _follows_its_upstream(structure, task))
        _PATIENT_TASKS[structure] = frozenset(ids)
    return _PATIENT_TASKS[structure]


def _follows_its_upstream(structure: DagStructure, task: TaskStructure) -> bool:
    return task.trigger_rule in _PATIENT_RULES and not task.depends_on_past and waits_only_by_rule(structure, task)


def _may_run(structure: DagStructure, task: TaskStructure, succeeded: set[str]) -> bool:
    if not task.upstream:
        return not task.depends_on_past
    return _follows_its_upstream(structure, task) and succeeded.issuperset(task.upstream)


def _settings_of(task: TaskStructure) -> tuple[Hashable, ...]:
    retries = task.retry_delay, task.backoff, task.max_retry_delay
    return *retries, task.depends_on_past, task.is_empty, task.is_sensor, task.has_templates, task.link, task.target
