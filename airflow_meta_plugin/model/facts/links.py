"""What a sensor watches in another DAG, and which run a task has triggered."""

from __future__ import annotations

from datetime import datetime
from typing import Collection, NamedTuple, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped, plain_json
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.model.facts.rows import Run, RunKey, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.structure import Target, TaskStructure, target_in


def rendered_targets(reader: Reader, tasks: Collection[tuple[int, str, int]]) -> dict[tuple[int, str, int], Target]:
    """By `dag_run.id`, task id and map index."""
    run, rendered = reader.tables.dag_run, reader.tables.rendered_task_instance_fields
    rows = reader.rows(
        sa.select(run.c.id, rendered.c.task_id, rendered.c.map_index, capped(rendered, "rendered_fields"))
        .where(same_run(run, rendered), run.c.id.in_({task[0] for task in tasks}))
        .where(rendered.c.task_id.in_({task[1] for task in tasks}))
    )
    fields = {tuple(row[:3]): plain_json(row.rendered_fields) for row in rows}
    targets = {key: target_in(each) for key, each in fields.items() if isinstance(each, dict)}
    return {key: target for key, target in targets.items() if target}


class Link(NamedTuple):
    """A task that watches or triggers another DAG."""

    run: Run
    task: Task
    structure: TaskStructure


class Watch(NamedTuple):
    target: Target
    dates: Sequence[datetime]
    accepted: Sequence[str]
    # Whether the dates are the sensor's own, read from its trigger.
    exact: bool


def target_of(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Target | None:
    return structure.target or facts.targets.get((run.id, task.task_id, task.map_index))


def watch_of(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Watch | None:
    target = target_of(facts, run, task, structure)
    awaited = facts.awaited.get(task.trigger_id) if task.state == "deferred" and task.trigger_id else None
    if target and awaited and awaited.logical_dates:
        return Watch(target, awaited.logical_dates, awaited.allowed_states or ["success"], exact=True)
    own_date = run.logical_date or run.run_after
    # A sensor on its own DAG waits for an earlier run, so its own date is the one assumption sure to be wrong.
    if target is None or own_date is None or target.dag_id == task.dag_id:
        return None
    return Watch(target, [own_date], ["success"], exact=False)


def child_run_key(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> RunKey | None:
    """The run that this try triggered. Only an XCom records it."""
    run_id = facts.decisions_of(run).child_runs.get((task.task_id, task.map_index))
    target = target_of(facts, run, task, structure) if run_id else None
    return (target.dag_id, run_id) if target and run_id else None


def child_run(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Run | None:
    key = child_run_key(facts, run, task, structure) if structure.link != "sensor" else None
    return facts.runs[key] if key else None
