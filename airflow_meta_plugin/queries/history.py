"""Queries that look back over many tries and runs."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.recency import written_since
from airflow_meta_plugin.db.sql.conditions import in_scope, same_task
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, query, task_key

_ONE_FAILURE = sa.literal_column("1").label("failures")


@query(
    Message("Which tasks fail most often?"),
    how_to_read=Message(
        "`failures` counts failed tries, including those that a retry then saved. Many failures in few `runs` are one "
        "bad day; about as many runs as failures is a flaky task. On Airflow 3, a try that was cleared before it "
        "finished is recorded as failed too."
    ),
    when_empty=Message("No try failed in this period."),
    reads=("task_fail", "task_instance_history", "task_instance"),
    also_reads=("dag_run", "log"),
    parameters=(*BY_TASK, *BY_TIME),
)
def failure_ranking(context: QueryContext) -> Any:
    context.default_window(timedelta(days=7))
    tries = (_failures_from_task_fail if context.tables.has("task_fail") else _failures_from_history)(context).subquery(
        "tries"
    )
    failures = sa.func.sum(tries.c.failures).label("failures")
    return (
        sa.select(
            tries.c.dag_id,
            tries.c.task_id,
            failures,
            sa.func.count(tries.c.run_id.distinct()).label("runs"),
            sa.func.max(tries.c.end_date).label("last_failure"),
        )
        .group_by(tries.c.dag_id, tries.c.task_id)
        .order_by(failures.desc(), tries.c.dag_id, tries.c.task_id)
    )


def _failures_from_task_fail(context: QueryContext) -> Any:
    fail, ti = context.tables.task_fail, context.tables.task_instance
    reports = sa.func.count()
    starts = sa.func.count(sa.func.coalesce(fail.c.start_date, fail.c.end_date).distinct())
    # Reports that share a start are either retries that failed in the queue, or one lost try reported again.
    # Only the number of tries that Airflow counts tells which.
    tries = ti.c.try_number + sa.case((ti.c.state == "success", -1), (ti.c.queued_dttm > ti.c.start_date, 1), else_=0)
    at_most = sa.select(tries).where(same_task(fail, ti)).correlate(fail.source).scalar_subquery()
    # The first case spares nearly all the look-ups of the task.
    failures = sa.case(
        (reports == 1, reports), (reports <= at_most, reports), (starts > at_most, starts), else_=at_most
    )
    recorded = (
        sa.select(*task_key(fail), sa.func.max(fail.c.end_date).label("end_date"), failures.label("failures"))
        .where(*context.task_filters(fail), *_in_window(context, fail, "end_date"))
        .group_by(*task_key(fail))
    )
    same_try = sa.or_(fail.c.start_date == ti.c.start_date, fail.c.end_date == ti.c.end_date)
    return sa.union_all(recorded, _failed_now(context).where(~sa.exists().where(same_task(fail, ti), same_try)))


def _failures_from_history(context: QueryContext) -> Any:
    history, ti = context.tables.task_instance_history, context.tables.task_instance
    # Clearing a task that never ran leaves a "failed" try 0.
    recorded = sa.select(*task_key(history), history.c.end_date, _ONE_FAILURE).where(
        history.c.state.in_(["failed", "up_for_retry"]),
        history.c.try_number > 0,
        *context.task_filters(history),
        *context.between(history.c.end_date),
    )
    copied = sa.exists().where(same_task(history, ti), history.c.try_number == ti.c.try_number)
    log = context.tables.log
    readable = in_scope(log.c.dag_id, context.viewer.scope(Resource.EVENTS))
    failed_events = (log.c.event == "failed", readable, *_in_window(context, log, "dttm"))
    only_logged = (each.where(*failed_events) for each in (_failed_in_the_queue(context), _before_numbers(context)))
    return sa.union_all(recorded, _failed_now(context).where(~copied), *only_logged)


def _failed_in_the_queue(context: QueryContext) -> Any:
    """A try that fails before it starts, and is retried, reaches only the event log."""
    log, history, ti = context.tables.log, context.tables.task_instance_history, context.tables.task_instance
    if not context.viewer.scope(Resource.EVENTS).permitted:
        context.notes.append(
            Message("Retried tries that failed before they started are left out: you may not read Audit Logs.")
        )
    return (
        sa.select(*task_key(log), sa.func.max(log.c.dttm), _ONE_FAILURE)
        .join_from(log, ti, same_task(log, ti) & (log.c.try_number < ti.c.try_number))
        .where(*context.task_filters(log))
        .where(~sa.exists().where(same_task(history, log), history.c.try_number == log.c.try_number))
        .group_by(*task_key(log), log.c.try_number)
    )


def _before_numbers(context: QueryContext) -> Any:
    """The upgrade to Airflow 3 drops `task_fail`, so of a try retried before 2.10 only an unnumbered event is left."""
    tables = context.tables
    log, history, run, ti = tables.log, tables.task_instance_history, tables.dag_run, tables.task_instance
    # A person's request to mark a task failed has the same name, but no map index.
    its_task = (log.c[name] == ti.c[name] for name in ("dag_id", "task_id", "map_index"))
    # A lost try can be reported more than once.
    reports, earlier_tries = sa.func.count(), sa.func.max(ti.c.try_number) - 1
    failures = sa.case((reports < earlier_tries, reports), else_=earlier_tries)
    return (
        sa.select(*task_key(ti), sa.func.max(log.c.dttm), failures)
        .join_from(log, run, (run.c.dag_id == log.c.dag_id) & (run.c.logical_date == log.c.logical_date))
        .join(ti, sa.and_(ti.c.run_id == run.c.run_id, *its_task))
        .where(log.c.try_number.is_(None), *context.task_filters(ti))
        # A try that still has a row is counted there.
        .where(ti.c.try_number > 1, log.c.dttm < ti.c.start_date)
        .where(~sa.exists().where(same_task(history, ti), history.c.start_date <= log.c.dttm))
        .group_by(*task_key(ti))
    )


def _in_window(context: QueryContext, table: Table, column: str) -> list[Any]:
    """For a table that is only appended to."""
    return [*context.between(table.c[column]), written_since(context.reader, table, column, context.values["since"])]


def _failed_now(context: QueryContext) -> Any:
    """The newest try is not always recorded elsewhere, as when a person or a script marks it failed."""
    ti = context.tables.task_instance
    return sa.select(*task_key(ti), ti.c.end_date, _ONE_FAILURE).where(
        ti.c.state.in_(["failed", "up_for_retry"]), *context.task_filters(ti), *context.between(ti.c.end_date)
    )


@query(
    Message("Which sensors keep being rescheduled?"),
    how_to_read=Message(
        "One row a sensor's task instance, the most pokes first. While its `state` is `up_for_reschedule`, it pokes "
        "again at `reschedule_date`; a date in the past means that it is not being scheduled. Sensors in poke mode "
        "and deferred ones leave no rows."
    ),
    when_empty=Message("No sensor in reschedule mode found its condition unmet in this period."),
    reads=("task_instance", "task_reschedule"),
    parameters=(*BY_TASK, *BY_TIME),
)
def sensor_reschedules(context: QueryContext) -> Any:
    poke, ti = context.tables.task_reschedule, context.tables.task_instance
    context.default_window(timedelta(days=7))
    # Counted and ranked first, so that only the page's tasks are looked up.
    owner = [poke.c.ti_id] if poke.has("ti_id") else task_key(poke)
    counts = sa.select(
        *owner,
        sa.func.count().label("reschedules"),
        sa.func.min(poke.c.end_date).label("first_poke"),
        sa.func.max(poke.c.end_date).label("last_poke"),
        sa.func.max(poke.c.reschedule_date).label("reschedule_date"),
    ).where(*_in_window(context, poke, "end_date"))
    if not poke.has("ti_id"):
        counts = counts.where(*context.task_filters(poke))
    elif not context.scope.everything or context.equal(ti, "dag_id", "run_id", "task_id"):
        counts = counts.where(poke.c.ti_id.in_(sa.select(ti.c.id).where(*context.task_filters(ti))))

    def most_first(of: Any) -> list[Any]:
        return [of.reschedules.desc(), of.last_poke.desc(), *(of[column.name] for column in owner)]

    pokes = (
        counts.group_by(*owner).order_by(*most_first(counts.selected_columns)).limit(context.wanted).subquery("pokes")
    )
    return (
        sa.select(*task_key(ti), ti.c.state, *list(pokes.c)[len(owner) :])
        .join_from(pokes, ti, pokes.c.ti_id == ti.c.id if poke.has("ti_id") else same_task(pokes, ti))
        .where(*context.task_filters(ti))
        .order_by(*most_first(pokes.c))
    )
