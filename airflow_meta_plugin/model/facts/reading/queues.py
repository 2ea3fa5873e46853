"""Reads what the newest runs show of each queue. Workers have no rows of their own."""

from __future__ import annotations

from datetime import datetime
from typing import Collection, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, same_run
from airflow_meta_plugin.db.sql.hints import through_runs
from airflow_meta_plugin.model.facts.rows import TaskKey, columns

# A task's times have no index, so its run's id stands in for them.
_NEWEST_RUNS = 200


class Activity(NamedTuple):
    """Of one queue on one host."""

    queue: str | None
    hostname: str | None
    # Of the tasks that a worker started: the latest time that one was queued, and that one started.
    last_queued: datetime | None
    last_start: datetime | None
    # Whether any of those lacks an `external_executor_id`.
    starts_without_id: int = 0
    last_end: datetime | None = None
    # When the latest task was queued that has failed, or has waited, without getting such an id.
    last_unsent: datetime | None = None


def activity(reader: Reader, schedulers: Collection[int], queued_before: datetime) -> list[Activity]:
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    runs = sa.select(run.c.dag_id, run.c.run_id).order_by(run.c.id.desc()).limit(_NEWEST_RUNS).subquery("runs")
    started = (ti.c.start_date >= ti.c.queued_dttm) & (ti.c.hostname != "")
    no_id = ti.c.external_executor_id.is_(None)
    waited = (ti.c.state == "queued") & (ti.c.queued_dttm < queued_before) & ti.c.queued_by_job_id.in_(schedulers)
    failed = ti.c.state.in_(["failed", "up_for_retry"]) & ti.c.start_date.is_(None)
    statement = (
        sa.select(
            ti.c.queue,
            ti.c.hostname,
            sa.func.max(sa.case((started, ti.c.queued_dttm))),
            sa.func.max(sa.case((started, ti.c.start_date))),
            sa.func.count(sa.case((started & no_id, 1))),
            sa.func.max(ti.c.end_date),
            sa.func.max(sa.case((no_id & (waited | failed), ti.c.queued_dttm))),
        )
        .where(same_run(ti, runs), ti.c.queued_dttm.isnot(None))
        .group_by(ti.c.queue, ti.c.hostname)
    )
    return [Activity(*row) for row in reader.rows(through_runs(statement, runs))]


def any_queued(reader: Reader, before: datetime) -> bool:
    ti = reader.tables.task_instance
    return bool(reader.first(sa.select(ti.c.state).where(ti.c.state == "queued", ti.c.queued_dttm <= before)))


def executor_ids(reader: Reader) -> dict[TaskKey, str]:
    """Of the tasks that a worker may have taken."""
    ti = reader.tables.task_instance
    statement = sa.select(*columns(ti, TASK_KEY), ti.c.external_executor_id).where(
        ti.c.state.in_(["queued", "running"]), ti.c.external_executor_id.isnot(None)
    )
    return {row[:4]: row[4] for row in reader.each(statement)}
