"""When a live run's tasks will end, if each takes as long from here as it did in an earlier run."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import NamedTuple

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.model.facts.rows import RunTasks, Task
from airflow_meta_plugin.model.structure import DagStructure, TaskStructure
from airflow_meta_plugin.model.timing.runs import usable

_NO_TIME = timedelta(0)


class Example(NamedTuple):
    """A run that succeeded."""

    counted_from: datetime
    start: datetime | None
    end: datetime
    tasks: RunTasks


class Forecast(NamedTuple):
    end: datetime
    # Of the unfinished tasks.
    task_ends: dict[str, datetime]
    # How long a task has already gone on beyond its time in the example. Nothing tells when such a task will end.
    overrun: timedelta


def forecast(
    structure: DagStructure, tasks: RunTasks, due: datetime, start: datetime, example: Example, now: datetime
) -> Forecast:
    """`start` is when the run started, or can start."""
    then = {task_id: _times(list(rows.values())) for task_id, rows in example.tasks.items()}
    ended_then = {task_id: end for task_id, (_, end) in then.items() if end}
    ends: dict[str, datetime] = {}
    unfinished, overrun = {}, _NO_TIME
    for task_id in structure.dependency_order:
        task, rows = structure.tasks[task_id], list(tasks.get(task_id, {}).values())
        ready = _ready(task, ends) or start
        began, ended = _times(rows)
        if all(row.state in FINISHED for row in rows):
            ends[task_id] = min(ended or ready, now)
            continue
        began_then, end_then = then.get(task_id, (None, None))
        worked = end_then - began_then if began_then and end_then else _NO_TIME
        ready_then = _ready(task, ended_then) or example.start
        waited = max(began_then - ready_then, _NO_TIME) if began_then and ready_then else _NO_TIME
        is_under_way = any(row.state in ("running", "deferred", "success") for row in rows)
        if task.is_sensor and end_then:
            # What a sensor waits for tends to come at its usual time, however late the sensor starts.
            expected = max(ready, due + (end_then - example.counted_from))
        elif any(row.state == "up_for_retry" for row in rows):
            expected = max(now, min(ended or now, now) + task.retry_delay) + worked
        elif is_under_way and began:
            expected = min(began, now) + worked
        else:
            overrun = max(overrun, now - ready - waited)
            expected = max(now, ready + waited) + worked
        overrun = max(overrun, now - expected)
        ends[task_id] = unfinished[task_id] = max(now, expected)
    after_the_last = example.end - max(ended_then.values(), default=now)
    return Forecast(max(unfinished.values(), default=now) + max(after_the_last, _NO_TIME), unfinished, overrun)


def _ready(task: TaskStructure, ends: dict[str, datetime]) -> datetime | None:
    upstream = [ends[each] for each in task.upstream if each in ends]
    if not upstream or task.trigger_rule == "always":
        return None
    return min(upstream) if task.trigger_rule in ("one_success", "one_done") else max(upstream)


def _times(rows: list[Task]) -> tuple[datetime | None, datetime | None]:
    """The first start and the last end of a task's indexes. A cleared task still has the dates of its last try."""
    started = [row for row in rows if row.state not in (None, "scheduled", "queued")]
    start = min(filter(None, (usable(row.start_date) for row in started)), default=None)
    end = max(filter(None, (usable(row.end_date) for row in started)), default=None)
    return start, None if start and end and end < start else end
