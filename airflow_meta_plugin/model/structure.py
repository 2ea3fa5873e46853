"""What scheduling depends on in a serialized DAG. No template field or other argument of a task is kept."""

from __future__ import annotations

import heapq
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property
from typing import Any, Hashable, Iterator, Literal
from weakref import WeakValueDictionary

from airflow_meta_plugin.db.payloads.sensor_source import OFFSET_ARGUMENTS
from airflow_meta_plugin.db.release.scheduling import DagDefaults
from airflow_meta_plugin.sources.timetables import StoredSchedule, stored_schedule

_ID = re.compile(r"[\w.-]{1,250}")
_OLD_RULE_NAMES = {"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}
_BRANCHING_TYPES = re.compile("Branch|ShortCircuit|LatestOnly")
_REPEATING_TIMETABLES = re.compile(r"^airflow\.timetables\.\w+\.(Multiple)?(Cron|Delta)")
_EXPANSION_KEYS = ("expand_input", "op_kwargs_expand_input", "mapped_kwargs", "mapped_op_kwargs")
TARGET_FIELDS = ("external_dag_id", "external_task_id", "external_task_ids", "external_task_group_id", "trigger_dag_id")


@dataclass(frozen=True)
class Target:
    """What a sensor watches, or a trigger task starts. With no task and no group, it is a whole run."""

    dag_id: str
    task_ids: tuple[str, ...] = ()
    group_id: str | None = None


@dataclass(frozen=True)
class TaskStructure:
    task_id: str
    upstream: tuple[str, ...]
    downstream: tuple[str, ...]
    # The ids of the task groups around it, outermost first.
    groups: tuple[str, ...]
    operator: str
    trigger_rule: str
    start_date: datetime | None
    end_date: datetime | None
    depends_on_past: bool
    ignore_first_depends_on_past: bool
    wait_for_downstream: bool
    execution_timeout: timedelta | None
    # Only Airflow 2 checks it.
    sla: timedelta | None
    retries: int
    retry_delay: timedelta
    # What each retry multiplies the delay by; 0 for none.
    backoff: float
    max_retry_delay: timedelta | None
    max_active_tis_per_dag: int | None
    max_active_tis_per_dagrun: int | None
    is_setup: bool
    is_teardown: bool
    is_empty: bool
    is_sensor: bool
    has_templates: bool
    # A sensor that gives up its slot between pokes.
    reschedules: bool
    can_skip: bool
    is_mapped: bool
    # The innermost mapped task group around it.
    mapped_group: str | None
    # The tasks whose output it, or else that group, expands over.
    mapped_inputs: tuple[str, ...]
    # "sensor" if it watches another DAG, "trigger" if it starts one.
    link: str | None
    # None if only rendering tells.
    target: Target | None
    # None if this version does not store it.
    waits_for_child: bool | None


@dataclass(frozen=True, eq=False)
class DagStructure:
    """DAGs that are built alike share one object, so `is` tells whether two have the same structure."""

    tasks: dict[str, TaskStructure]
    catchup: bool
    start_date: datetime | None
    end_date: datetime | None
    run_timeout: timedelta | None
    # A cron or interval schedule, which only an end date ends.
    repeats: bool
    schedule: StoredSchedule
    # Its `default_args` shift the dates that its sensors want.
    has_default_offset: bool

    @cached_property
    def dependency_order(self) -> list[str]:
        """Each task after its upstreams."""
        waiting = {task_id: len(task.upstream) for task_id, task in self.tasks.items()}
        ready = sorted(task_id for task_id, count in waiting.items() if count == 0)
        order = []
        while ready:
            order.append(heapq.heappop(ready))
            for follower in self.tasks[order[-1]].downstream:
                waiting[follower] -= 1
                if waiting[follower] == 0:
                    heapq.heappush(ready, follower)
        return order

    @cached_property
    def has_setups(self) -> bool:
        return any(task.is_setup for task in self.tasks.values())

    @cached_property
    def with_slas(self) -> list[TaskStructure]:
        return [task for task in self.tasks.values() if task.sla]

    @cached_property
    def depending_on_past(self) -> list[TaskStructure]:
        return [task for task in self.tasks.values() if task.depends_on_past]

    @cached_property
    def linked(self) -> list[TaskStructure]:
        """The tasks that watch or trigger another DAG."""
        return [task for task in self.tasks.values() if task.link]

    def relatives(self, task_id: str, direction: Literal["upstream", "downstream"]) -> set[str]:
        """All the tasks upstream or downstream of this one, however far."""
        found: set[str] = set()
        frontier = [task_id]
        while frontier:
            nearest = set(getattr(self.tasks[frontier.pop()], direction)) - found
            found |= nearest
            frontier += nearest
        return found


_IN_USE: WeakValueDictionary[Hashable, DagStructure] = WeakValueDictionary()


def parse_structure(document: dict[str, Any], defaults: DagDefaults) -> DagStructure:
    dag = document["dag"]
    common = document.get("client_defaults", {}).get("tasks", {})
    stored = (task.get("__var", task) for task in dag["tasks"])
    tasks = {task["task_id"]: {**common, **task, **task.get("partial_kwargs", {})} for task in stored}
    upstream: dict[str, list[str]] = {task_id: [] for task_id in tasks}
    for task_id, task in tasks.items():
        for follower in task.get("downstream_task_ids", ()):
            upstream[follower].append(task_id)
    groups = dict(_groups_by_task(dag.get("task_group") or dag.get("_task_group") or {}, ()))
    dates = {key: dag[key] for key in ("start_date", "end_date") if key in dag}
    links = {each.get("dependency_id"): each.get("dependency_type") for each in dag.get("dag_dependencies") or ()}
    structures = {
        task_id: _task({**dates, **task}, upstream[task_id], groups.get(task_id, ()), links.get(task_id), defaults)
        for task_id, task in tasks.items()
    }
    starts = [task.start_date for task in structures.values() if task.start_date]
    ends = [task.end_date for task in structures.values() if task.end_date]
    parsed = DagStructure(
        structures,
        catchup=bool(dag.get("catchup", defaults.catchup)),
        start_date=min(starts, default=_time(dag.get("start_date"))),
        end_date=max(ends) if ends and len(ends) == len(structures) else _time(dag.get("end_date")),
        run_timeout=_duration(dag.get("dagrun_timeout")),
        repeats=_repeats(dag),
        schedule=stored_schedule(dag),
        has_default_offset=any(name in OFFSET_ARGUMENTS for name in _names(dag.get("default_args"))),
    )
    return _IN_USE.setdefault(tuple({**vars(parsed), "tasks": tuple(structures.values())}.values()), parsed)


def _task(
    task: dict[str, Any], upstream: list[str], groups: tuple[Any, ...], link: str | None, defaults: DagDefaults
) -> TaskStructure:
    rule = str(task.get("trigger_rule", "all_success"))
    operator = str(task.get("task_type") or task.get("_task_type"))
    backoff = task.get("retry_exponential_backoff") or 0
    mapped_group: dict[str, Any] = next((group for group in reversed(groups) if group.get("is_mapped")), {})
    expanding = task if task.get("_is_mapped") else mapped_group
    expansion = [expanding[key] for key in _EXPANSION_KEYS if key in expanding]
    if link not in ("sensor", "trigger"):
        link = {"ExternalTaskSensor": "sensor", "TriggerDagRunOperator": "trigger"}.get(operator)
    return TaskStructure(
        task_id=task["task_id"],
        upstream=tuple(sorted(upstream)),
        downstream=tuple(sorted(task.get("downstream_task_ids", ()))),
        groups=tuple(group["id"] for group in groups),
        operator=operator,
        trigger_rule=_OLD_RULE_NAMES.get(rule, rule),
        start_date=_time(task.get("start_date")),
        end_date=_time(task.get("end_date")),
        depends_on_past=bool(task.get("depends_on_past")),
        ignore_first_depends_on_past=task.get("ignore_first_depends_on_past", defaults.ignore_first_depends_on_past),
        wait_for_downstream=bool(task.get("wait_for_downstream")),
        execution_timeout=_duration(task.get("execution_timeout")),
        sla=_duration(task.get("sla")),
        retries=_limit(task.get("retries", defaults.retries)) or 0,
        retry_delay=_duration(task.get("retry_delay", defaults.retry_delay)) or timedelta(0),
        backoff=2 if backoff is True else float(backoff),
        max_retry_delay=_duration(task.get("max_retry_delay")),
        max_active_tis_per_dag=_limit(task.get("max_active_tis_per_dag")),
        max_active_tis_per_dagrun=_limit(task.get("max_active_tis_per_dagrun")),
        is_setup=bool(task.get("is_setup")),
        is_teardown=bool(task.get("is_teardown")),
        is_empty=bool(task.get("_is_empty")),
        is_sensor="reschedule" in task or bool(task.get("_is_sensor")) or link == "sensor",
        has_templates=bool(task.get("template_fields")),
        reschedules=bool(task.get("reschedule")) or task.get("mode") == "reschedule",
        can_skip=bool(task.get("_can_skip_downstream") or _BRANCHING_TYPES.search(operator)),
        is_mapped=bool(task.get("_is_mapped")),
        mapped_group=mapped_group.get("id"),
        mapped_inputs=tuple(sorted(set(_referenced_tasks(expansion)))),
        link=link,
        target=target_in(task) if link and not any(name in TARGET_FIELDS for name in _names(expansion)) else None,
        waits_for_child=bool(task["wait_for_completion"]) if "wait_for_completion" in task else None,
    )


def target_in(fields: dict[str, Any]) -> Target | None:
    """From a task's stored or rendered fields. None unless each is a plain id, and so holds no template."""
    dag_id = fields.get("external_dag_id") or fields.get("trigger_dag_id")
    group_id = fields.get("external_task_group_id") or None
    task_ids = _bare(fields.get("external_task_ids")) or list(filter(None, [fields.get("external_task_id")]))
    if not dag_id or not isinstance(task_ids, list):
        return None
    if not all(isinstance(each, str) and _ID.fullmatch(each) for each in (dag_id, group_id or dag_id, *task_ids)):
        return None
    return Target(str(dag_id), tuple(task_ids), group_id)


def _groups_by_task(group: dict[str, Any], around: tuple[Any, ...]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    for child_id, (kind, child) in group.get("children", {}).items():
        if kind == "taskgroup":
            yield from _groups_by_task(child, (*around, {**child, "id": child_id}))
        else:
            yield child, around


def _nested(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _nested(each)


def _names(expansion: Any) -> Iterator[str]:
    return (name for each in _nested(expansion) for name in each)


def _referenced_tasks(expansion: Any) -> Iterator[str]:
    references = (each["__var"] for each in _nested(expansion) if each.get("__type") == "xcomref")
    return (each["task_id"] for reference in references for each in _nested(reference) if "task_id" in each)


def _repeats(dag: dict[str, Any]) -> bool:
    if "timetable" in dag:
        return bool(_REPEATING_TIMETABLES.match(dag["timetable"]["__type"]))
    return dag.get("schedule_interval", "@daily") not in (None, "@once", "@continuous", "Dataset")


def _bare(value: Any) -> Any:
    return value.get("__var") if isinstance(value, dict) else value


def _time(value: Any) -> datetime | None:
    return None if value is None else datetime.fromtimestamp(_bare(value), timezone.utc)


def _duration(value: Any) -> timedelta | None:
    return None if value is None else timedelta(seconds=_bare(value))


def _limit(value: Any) -> int | None:
    return None if value is None else int(value)
