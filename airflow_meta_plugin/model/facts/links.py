"""What a sensor watches in another DAG, and which run a task has triggered."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Collection, NamedTuple, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped, plain_json
from airflow_meta_plugin.db.payloads.sensor_source import SENSOR, Offset
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.model.facts.rows import Run, RunKey, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.serialized import StructureKey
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
    # False if the dates are a guess.
    exact: bool
    # Only then are the accepted states known too.
    from_trigger: bool = False


def target_of(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Target | None:
    return structure.target or facts.targets.get((run.id, task.task_id, task.map_index))


def watch_of(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Watch | None:
    target = target_of(facts, run, task, structure)
    awaited = facts.awaited.get(task.trigger_id) if task.state == "deferred" and task.trigger_id else None
    if target and awaited and awaited.logical_dates:
        return Watch(
            target, awaited.logical_dates, awaited.allowed_states or ["success"], exact=True, from_trigger=True
        )
    dates, exact = wanted_dates(facts, run, structure, task.map_index)
    # A sensor on its own DAG waits for an earlier run, so its own date is the one assumption sure to be wrong.
    if target is None or not dates or (target.dag_id == task.dag_id and not exact):
        return None
    return Watch(target, dates, ["success"], exact)


def wanted_dates(facts: Facts, run: Run, sensor: TaskStructure, map_index: int) -> tuple[Sequence[datetime], bool]:
    """Also whether they are known. If not, the run's own date stands in."""
    known = facts.poked_dates.get((run.id, sensor.task_id, map_index)) or shifted(
        run, offset_in_source(facts, run, sensor)
    )
    return known or shifted(run, timedelta(0)), bool(known)


def own_date(run: Run) -> datetime | None:
    return run.logical_date or run.run_after


def shifted(run: Run, offset: Offset) -> Sequence[datetime]:
    date = own_date(run)
    try:
        return [date - offset] if date and isinstance(offset, timedelta) else ()
    except OverflowError:
        return ()


def source_key(run: Run) -> StructureKey:
    """Only a run that is pinned to a bundle version keeps to old code."""
    return run.dag_id, run.created_dag_version_id if run.bundle_version else None


def offset_in_source(facts: Facts, run: Run, sensor: TaskStructure) -> Offset:
    source, dag = facts.sensor_sources.get(source_key(run)), facts.structure(run)
    # A subclass can set an offset of its own, and each map index can have another.
    if (
        not (source and dag)
        or dag.has_default_offset
        or sensor.operator != SENSOR
        or sensor.is_mapped
        or sensor.mapped_group
    ):
        return None
    return source.offset_of(sensor.task_id, sensor.target.dag_id if sensor.target else None)


def child_run_key(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> RunKey | None:
    """The run that this try triggered. Only an XCom records it."""
    run_id = facts.decisions_of(run).child_runs.get((task.task_id, task.map_index))
    target = target_of(facts, run, task, structure) if run_id else None
    return (target.dag_id, run_id) if target and run_id else None


def child_run(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Run | None:
    key = child_run_key(facts, run, task, structure) if structure.link != "sensor" else None
    return facts.runs[key] if key else None
