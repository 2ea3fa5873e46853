"""Facts about a task instance's tries: which failed, and which never reached a worker."""

from __future__ import annotations

from datetime import timedelta
from typing import Any, Collection

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.sql.conditions import in_scope, same_task, task_key
from airflow_meta_plugin.db.sql.reuse import among_given_tasks, built_once, ids_of
from airflow_meta_plugin.db.tables import Table, Tables
from airflow_meta_plugin.model.task_filter import TaskFilter

RECORDS_OF_TRIES = ("task_fail", "task_instance_history")
# As states, and as events in the log.
FAILED = ("failed", "up_for_retry")
# Marking a run as failed skips its tasks within this time of setting its end.
WITH_THE_RUN = timedelta(seconds=2)
_ONE_FAILURE = sa.literal_column("1").label("failures")


def failed_without_starting(reader: Reader, tasks: Collection[TaskRef]) -> set[TaskRef]:
    """Those of these task instances whose last try failed in the queue. One statement, or none for no tasks."""
    if not tasks:
        return set()
    return {Ref.task(*row) for row in reader.rows(_never_started(reader), **ids_of(tasks))}.intersection(tasks)


@built_once
def _never_started(reader: Reader) -> Any:
    ti = reader.tables.task_instance
    return sa.select(*task_key(ti)).where(*among_given_tasks(ti), failed_in_the_queue(reader.tables))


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
        ti.c.state.in_(FAILED),
        ti.c.queued_dttm.isnot(None),
        sa.or_(ti.c.start_date.is_(None), dated_without_a_host, start_is_older),
    )


def _an_earlier_try_has_its_start(tables: Tables) -> Any:
    ti = tables.task_instance
    records = [tables[name].alias(f"earlier_{name}") for name in RECORDS_OF_TRIES if tables.has(name)]
    return sa.or_(
        *(
            sa.exists()
            .where(same_task(each, ti), each.c.start_date == ti.c.start_date, each.c.end_date < ti.c.queued_dttm)
            .correlate(ti.source)
            for each in records
        )
    )


def failed_tries(reader: Reader, wanted: TaskFilter, readable_events: Scope, logged: Any = None) -> Any:
    """A subquery that counts each failed try once. Add up `failures`: a task instance can have several rows.

    Its other columns are the task instance's key and `end_date`. `logged` is a condition that narrows the event log.
    """
    tables = reader.tables
    if not tables.has("task_fail"):
        return _from_history_and_log(reader, wanted, readable_events, logged).subquery("tries")
    reported = _from_task_fail(reader, wanted)
    if wanted.dag_id is None or wanted.run_id is None:
        return reported.subquery("tries")
    # `task_fail` lacks a try that was marked failed and then cleared, and `airflow db clean` can empty it.
    # For one run the other records are cheap to read too, and whichever knows of more failures is right.
    counts = (reported, _from_history_and_log(reader, wanted, readable_events, logged))
    both = sa.union_all(*(_per_instance(each.subquery(), sa.func.sum) for each in counts))
    return _per_instance(both.subquery(), sa.func.max).subquery("tries")


def _per_instance(tries: Any, combine: Any) -> Any:
    figures = (sa.func.max(tries.c.end_date).label("end_date"), combine(tries.c.failures).label("failures"))
    return sa.select(*task_key(tries), *figures).group_by(*task_key(tries))


def _from_task_fail(reader: Reader, wanted: TaskFilter) -> Any:
    tables = reader.tables
    fail, ti = tables.task_fail, tables.task_instance
    reports = sa.func.count()
    starts = sa.func.count(sa.func.coalesce(fail.c.start_date, fail.c.end_date).distinct())
    # Rows that share a start are either retries that failed in the queue, or one lost try that was reported again.
    # Only the try number tells which.
    at_most = sa.select(most_failures(tables)).where(same_task(fail, ti)).correlate(fail.source).scalar_subquery()
    # The first case saves looking up the task instance for nearly every row.
    failures = sa.case(
        (reports == 1, reports),
        (reports <= at_most, reports),
        (starts <= at_most, at_most),
        else_=starts,
    )
    recorded = (
        sa.select(*task_key(fail), sa.func.max(fail.c.end_date).label("end_date"), failures.label("failures"))
        .where(*_records_of(tables, wanted, fail), *wanted.on_time_of_writing(reader, fail, "end_date"))
        .group_by(*task_key(fail))
    )
    same_try = sa.or_(fail.c.start_date == ti.c.start_date, fail.c.end_date == ti.c.end_date)
    return sa.union_all(recorded, _failed_now(ti, wanted).where(~sa.exists().where(same_task(fail, ti), same_try)))


def most_failures(tables: Tables) -> Any:
    """How many of a task instance's tries can have failed, by its try number."""
    ti = tables.task_instance
    if BEHAVIOUR.numbers_tries_when_scheduled:
        not_failed = ("success", "running", "scheduled", "queued", "deferred", "up_for_reschedule")
        return ti.c.try_number - sa.case((ti.c.state.in_(not_failed), 1), else_=0)
    # Before 2.10, a try that fails in the queue gets a number only if it is retried.
    unnumbered = sa.and_(ti.c.state == "failed", failed_in_the_queue(tables))
    return ti.c.try_number + sa.case((ti.c.state.in_(["success", "running"]), -1), (unnumbered, 1), else_=0)


def _from_history_and_log(reader: Reader, wanted: TaskFilter, readable_events: Scope, logged: Any) -> Any:
    tables = reader.tables
    ti, log = tables.task_instance, tables.log
    if tables.has("task_instance_history"):
        history = tables.task_instance_history
        # Clearing a task that never ran leaves a "failed" try 0.
        archived = sa.select(*task_key(history), history.c.end_date, _ONE_FAILURE).where(
            history.c.state.in_(FAILED),
            history.c.try_number > 0,
            *_records_of(tables, wanted, history),
            *wanted.on_time(history.c.end_date),
        )
        is_archived = sa.exists().where(same_task(history, ti), history.c.try_number == ti.c.try_number)
        counts = [archived, _failed_now(ti, wanted).where(~is_archived)]
        only_logged = [_logged_with_a_number(tables, wanted), _logged_without_a_number(tables, wanted)]
    else:
        counts, only_logged = [_failed_now(ti, wanted)], [_logged_without_a_number(tables, wanted)]
    if readable_events.permitted:
        events = [log.c.event.in_(FAILED), in_scope(log.c.dag_id, readable_events)]
        events += wanted.on_time_of_writing(reader, log, "dttm") if logged is None else [logged]
        counts += [each.where(*events) for each in only_logged]
    return sa.union_all(*counts)


def _logged_with_a_number(tables: Tables, wanted: TaskFilter) -> Any:
    """A try that fails in the queue, and is retried, is not copied to the history."""
    log, history, ti = tables.log, tables.task_instance_history, tables.task_instance
    return (
        sa.select(*task_key(log), sa.func.max(log.c.dttm), _ONE_FAILURE)
        .join_from(log, ti, same_task(log, ti) & (log.c.try_number < ti.c.try_number))
        # Try 0 never ran. Saying so spares a lookup in the log for each task that is on its first try.
        .where(*wanted.on_tasks(log), log.c.try_number > 0, ti.c.try_number > 1)
        .where(~sa.exists().where(same_task(history, log), history.c.try_number == log.c.try_number))
        .group_by(*task_key(log), log.c.try_number)
    )


def _logged_without_a_number(tables: Tables, wanted: TaskFilter) -> Any:
    """Tries retried before Airflow 2.10. The upgrade to Airflow 3 drops `task_fail`, and leaves only their events."""
    log, run, ti = tables.log, tables.dag_run, tables.task_instance
    # A person's request to mark a task failed has the same event name, but no map index.
    its_task = (log.c[name] == ti.c[name] for name in ("dag_id", "task_id", "map_index"))
    # A lost try can be reported more than once.
    reports, earlier_tries = sa.func.count(), sa.func.max(ti.c.try_number) - 1
    failures = sa.case((reports < earlier_tries, reports), else_=earlier_tries)
    earlier = (
        sa.select(*task_key(ti), sa.func.max(log.c.dttm), failures)
        .join_from(log, run, (run.c.dag_id == log.c.dag_id) & (run.c.logical_date == log.c.logical_date))
        .join(ti, sa.and_(ti.c.run_id == run.c.run_id, *its_task))
        .where(*wanted.on_tasks(ti), ti.c.try_number > 1, log.c.dttm < ti.c.start_date)
        .group_by(*task_key(ti))
    )
    if not tables.has("task_instance_history"):
        return earlier
    history = tables.task_instance_history
    is_archived = sa.exists().where(same_task(history, ti), history.c.start_date <= log.c.dttm)
    return earlier.where(log.c.try_number.is_(None), ~is_archived)


def _failed_now(ti: Table, wanted: TaskFilter) -> Any:
    """The newest try is not always recorded elsewhere, as when a person or a script marks it failed."""
    return sa.select(*task_key(ti), ti.c.end_date, _ONE_FAILURE).where(
        ti.c.state.in_(FAILED), *wanted.on_tasks(ti), *wanted.on_time(ti.c.end_date)
    )


def _records_of(tables: Tables, wanted: TaskFilter, records: Table) -> list[Any]:
    """The indexes of `task_fail` and the history have the task before the run, so one run is found by its tasks."""
    if wanted.dag_id is None or wanted.run_id is None:
        return wanted.on_tasks(records)
    ti = tables.task_instance.alias("of_run")
    return [*wanted.on_tasks(records), records.c.task_id.in_(sa.select(ti.c.task_id).where(*wanted.on_tasks(ti)))]
