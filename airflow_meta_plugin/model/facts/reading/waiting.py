"""Reads what waiting tasks have on record: pokes, requeues and open questions."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Collection

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import (
    is_pending_requeue,
    reschedule_try_number,
    reschedules_by_task,
    reschedules_with_tasks,
)
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.release.scheduling import missing_dag_retries
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, same_run, same_task, seconds_between
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.facts.rows import Pokes, RunKey, Task, TaskKey, columns


def empty_inputs(reader: Reader, run_keys: Collection[int]) -> dict[int, set[str]]:
    run, mapped = reader.tables.dag_run, reader.tables.task_map
    empty = sa.select(run.c.id, mapped.c.task_id).where(same_run(run, mapped), mapped.c.length == 0)
    found: dict[int, set[str]] = {}
    for run_key, task_id in reader.rows(empty.where(run.c.id.in_(list(run_keys)))):
        found.setdefault(run_key, set()).add(task_id)
    return found


def pokes(reader: Reader, sensors: Collection[Task]) -> dict[TaskKey, Pokes]:
    """For those of these sensors that have been rescheduled."""
    by_key = {task.key: task for task in sensors}
    found: dict[TaskKey, Pokes] = {}
    for key, try_number, first, last in _pokes_by_try(reader, sensors):
        if key in by_key:
            task, known = by_key[key], found.get(key, Pokes(None, last))
            lowered = not BEHAVIOUR.numbers_tries_when_scheduled and task.state != "running"
            is_current = try_number is None or try_number >= (task.try_number or 0) + lowered
            starts = filter(None, [known.first, first if is_current else None])
            found[key] = Pokes(min(starts, default=None), max(known.next, last))
    return found


def _pokes_by_try(reader: Reader, sensors: Collection[Task]) -> list[tuple[TaskKey, int | None, datetime, datetime]]:
    """Without a join on PostgreSQL, which with stale statistics would read a run's tasks again for each poke."""
    ti, poke = reader.tables.task_instance, reader.tables.task_reschedule
    span = (sa.func.min(poke.c.start_date), sa.func.max(poke.c.reschedule_date))

    def among_sensors(table: Table) -> Any:
        return sa.and_(*(table.c[name].in_({getattr(task, name) for task in sensors}) for name in TASK_KEY[:3]))

    if poke.has("ti_id"):
        # Airflow 3 keeps only the pokes of the current try.
        keys = {
            row.id: row[:4] for row in reader.rows(sa.select(*columns(ti, TASK_KEY), ti.c.id).where(among_sensors(ti)))
        }
        rows = reader.rows(sa.select(poke.c.ti_id, *span).where(poke.c.ti_id.in_(keys)).group_by(poke.c.ti_id))
        return [(keys[task_id], None, first, last) for task_id, first, last in rows]
    source, _, owner = reschedules_by_task(reader, among_sensors)
    numbered = sa.select(
        *columns(owner, TASK_KEY), reschedule_try_number(reader), poke.c.start_date, poke.c.reschedule_date
    )
    each = numbered.select_from(source).where(among_sensors(owner)).subquery("pokes")
    of_try = list(each.c)[:5]
    rows = reader.rows(
        sa.select(*of_try, sa.func.min(each.c.start_date), sa.func.max(each.c.reschedule_date)).group_by(*of_try)
    )
    return [(row[:4], *row[4:]) for row in rows]


def overslept_sensors(reader: Reader, cutoff: datetime) -> dict[RunKey, int]:
    """By run: how many sleeping sensors were due to poke by `cutoff`."""
    ti, poke = reader.tables.task_instance, reader.tables.task_reschedule
    late = (
        sa.select(ti.c.dag_id, ti.c.run_id)
        .select_from(reschedules_with_tasks(reader.tables))
        .where(ti.c.state == "up_for_reschedule")
        .group_by(*columns(ti, TASK_KEY))
        .having(sa.func.max(poke.c.reschedule_date) <= cutoff)
        .subquery("late")
    )
    return {row[:2]: row[2] for row in reader.rows(sa.select(*late.c, sa.func.count()).group_by(*late.c))}


def rescheduled_unrendered(reader: Reader, since: datetime) -> set[TaskKey]:
    """On Airflow 3: tasks that have been rescheduled as a worker without their DAG does it, and only since then.

    That is a few times, by a fixed delay, and before their templates were rendered. A sensor renders them to poke.
    """
    tables, retries = reader.tables, missing_dag_retries()
    ti, poke, rendered = tables.task_instance, tables.task_reschedule, tables.rendered_task_instance_fields
    run, newer = tables.dag_run, tables.dag_run.alias("newer")
    delay, seconds = seconds_between(poke.c.end_date, poke.c.reschedule_date), retries.delay.total_seconds()
    asleep = (
        sa.select(*columns(ti, TASK_KEY))
        .select_from(reschedules_with_tasks(tables))
        .where(ti.c.state == "up_for_reschedule", ti.c.map_index == UNMAPPED)
        .where(~sa.exists().where(same_task(rendered, ti)))
        .group_by(*columns(ti, TASK_KEY))
        .having(sa.func.count() <= retries.count, sa.func.min(poke.c.start_date) >= since)
        .having(sa.func.min(delay) >= seconds - 1, sa.func.max(delay) <= seconds)
        .subquery("asleep")
    )
    statement = sa.select(asleep).where(same_run(asleep, run))
    if retries.runs_with_rendered_fields > 0:
        place = sa.select(sa.func.count()).where(newer.c.dag_id == run.c.dag_id, newer.c.run_after >= run.c.run_after)
        statement = statement.where(place.scalar_subquery() <= retries.runs_with_rendered_fields)
    return set(reader.each(statement))


def runs_with_started_tasks(reader: Reader) -> list[RunKey]:
    """The runs in which a task may be waiting for another DAG."""
    ti = reader.tables.task_instance
    started = ti.c.state.in_(["up_for_reschedule", "deferred", "running"])
    return [row[:2] for row in reader.rows(sa.select(ti.c.dag_id, ti.c.run_id).where(started).distinct())]


def requeues(reader: Reader) -> dict[TaskKey, int]:
    ti, log = reader.tables.task_instance, reader.tables.log
    if not log.has("try_number"):
        return {}
    return _by_task(reader, sa.func.count(), ti.c.state == "queued", is_pending_requeue(log, ti))


def open_questions(reader: Reader) -> dict[TaskKey, datetime]:
    if not reader.tables.has("hitl_detail"):
        return {}
    ti, question = reader.tables.task_instance, reader.tables.hitl_detail
    asked = question.c.created_at if question.has("created_at") else ti.c.start_date
    unanswered = (question.c.ti_id == ti.c.id, question.c.responded_at.is_(None), ti.c.state == "deferred")
    return _by_task(reader, sa.func.max(asked), *unanswered)


def _by_task(reader: Reader, aggregate: Any, *conditions: Any) -> dict[TaskKey, Any]:
    key = columns(reader.tables.task_instance, TASK_KEY)
    return {row[:4]: row[4] for row in reader.rows(sa.select(*key, aggregate).where(*conditions).group_by(*key))}
