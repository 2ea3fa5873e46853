"""Facts about a task instance's tries: which failed, and which never reached a worker."""

from __future__ import annotations

from typing import Any, Collection

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, same_task
from airflow_meta_plugin.db.tables import Tables

_RECORDS_OF_TRIES = ("task_fail", "task_instance_history")


def failed_without_starting(reader: Reader, tasks: Collection[TaskRef]) -> set[TaskRef]:
    """Those of these task instances whose last try failed in the queue. One statement, or none for no tasks."""
    if not tasks:
        return set()
    ti = reader.tables.task_instance
    # Matched by id lists and sorted out below: a term for each task would pass SQLite's limit on expressions.
    candidates = [ti.c[name].in_({getattr(task, name) for task in tasks}) for name in ("dag_id", "run_id", "task_id")]
    statement = sa.select(*(ti.c[name] for name in TASK_KEY)).where(*candidates, failed_in_the_queue(reader.tables))
    return {Ref.task(*row) for row in reader.rows(statement)}.intersection(tasks)


def failed_in_the_queue(tables: Tables) -> Any:
    """The condition on `task_instance` that its last try failed before any worker started it.

    Such a try keeps the start and the host of the try before, so `queued_dttm` is later than `start_date`. But that
    is also true of a deferred task that has resumed. The queue is blamed only where a record shows that the start
    belongs to an earlier try. Before Airflow 2.10, a success that was cleared leaves no such record.
    """
    ti = tables.task_instance
    # Setting a task's state by hand, as the scheduler does when it gives up on a queued task, fills in both dates.
    dated_without_a_host = sa.and_(ti.c.start_date == ti.c.end_date, sa.func.coalesce(ti.c.hostname, "") == "")
    start_is_older = sa.and_(ti.c.queued_dttm > ti.c.start_date, _an_earlier_try_has_its_start(tables))
    return sa.and_(
        ti.c.state.in_(["failed", "up_for_retry"]),
        ti.c.queued_dttm.isnot(None),
        sa.or_(ti.c.start_date.is_(None), dated_without_a_host, start_is_older),
    )


def _an_earlier_try_has_its_start(tables: Tables) -> Any:
    ti = tables.task_instance
    records = [tables[name].alias(f"earlier_{name}") for name in _RECORDS_OF_TRIES if tables.has(name)]
    return sa.or_(
        *(
            sa.exists()
            .where(same_task(each, ti), each.c.start_date == ti.c.start_date, each.c.end_date < ti.c.queued_dttm)
            .correlate(ti.source)
            for each in records
        )
    )
