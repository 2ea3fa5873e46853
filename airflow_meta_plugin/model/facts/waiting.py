"""Reads what waiting tasks have on record: pokes, requeues and open questions."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Collection

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import is_pending_requeue, reschedule_try_number, reschedules_with_tasks
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.sql.conditions import TASK_KEY
from airflow_meta_plugin.model.facts.rows import Pokes, RunKey, TaskKey, columns

# A sensor in reschedule mode goes through all of these for each poke.
POKING_STATES = ("up_for_reschedule", "scheduled", "queued", "running")


def pokes(reader: Reader, runs: Collection[RunKey]) -> dict[TaskKey, Pokes]:
    """Of each unfinished sensor in these runs that has been rescheduled."""
    ti, poke = reader.tables.task_instance, reader.tables.task_reschedule
    current_try = ti.c.try_number
    if not BEHAVIOUR.numbers_tries_when_scheduled:
        current_try += sa.case((ti.c.state == "running", 0), else_=1)
    first = sa.func.min(sa.case((reschedule_try_number(reader) >= current_try, poke.c.start_date)))
    key = columns(ti, TASK_KEY)
    statement = (
        sa.select(*key, first, sa.func.max(poke.c.reschedule_date))
        .select_from(reschedules_with_tasks(reader.tables))
        .where(ti.c.dag_id.in_({run[0] for run in runs}), ti.c.run_id.in_({run[1] for run in runs}))
        .where(ti.c.state.in_(POKING_STATES))
        .group_by(*key)
    )
    return {row[:4]: Pokes(*row[4:]) for row in reader.rows(statement)}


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
