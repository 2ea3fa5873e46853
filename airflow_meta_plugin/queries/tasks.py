"""Queries about task instances, as they stand now."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core import states
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import Parameter, duration, one_of
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.records import run_date
from airflow_meta_plugin.db.sql.conditions import instant, latest_first, same_run, seconds_between, task_key
from airflow_meta_plugin.model.facts.progress import RUNNING, running_since_in_sql
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, columns, query
from airflow_meta_plugin.queries.marks import marked_failed_in_period

TASK_STATE = Parameter("state", Message("A task state, such as failed"), one_of(*states.FINISHED, *states.UNFINISHED))
LONGER_THAN = Parameter(
    "longer_than", Message("Running for at least this long, such as 30m. By default `long_running_seconds`"), duration
)


def logical_date_of(context: QueryContext, tasks: Any) -> Any:
    """Airflow 2 needs it to open an old run, or a task's log."""
    run = context.tables.dag_run
    return sa.select(run.c.logical_date).where(same_run(run, tasks)).scalar_subquery().label("logical_date")


@query(
    Message("What did each task of a run do?"),
    how_to_read=Message(
        "One row per task instance, in the order they started, showing the latest try. Without `run_id` this is "
        "the DAG's latest run. An empty `state` means that the task is waiting for its upstream tasks, or for "
        "its run to start."
    ),
    when_empty=Message(
        "There is no run, or the run has no tasks. A run gets no tasks if its logical date is before the tasks' "
        "`start_date`."
    ),
    reads=("dag_run", "task_instance"),
    parameters=(*BY_TASK, TASK_STATE),
)
def run_tasks(context: QueryContext) -> Any:
    run, ti = context.tables.dag_run, context.tables.task_instance
    if context.values["run_id"] is None:
        _choose_latest_run(context)
    return (
        sa.select(
            *task_key(ti),
            *columns(ti, "state try_number start_date end_date duration operator hostname pool queue"),
            run.c.state.label("run_state"),
            run.c.logical_date,
        )
        .join_from(run, ti, same_run(run, ti))
        .where(*context.task_filters(ti), *context.equal(ti, "state"))
        .order_by(ti.c.dag_id, ti.c.start_date.is_(None), ti.c.start_date, ti.c.task_id, ti.c.map_index)
    )


def _choose_latest_run(context: QueryContext) -> None:
    run = context.tables.dag_run
    runs = sa.select(run.c.dag_id, run.c.run_id).where(*context.filters(run))
    # A run that is dated ahead has done nothing yet, so it is the latest only when there is no other.
    due = runs.where(run_date(run) <= context.now).order_by(run_date(run).desc(), run.c.id.desc())
    latest = context.reader.first(due) or context.reader.first(runs.order_by(run_date(run), run.c.id))
    if latest is None:
        return
    note = (
        Message("This is {run}, the latest run of {dag}.", run=Ref.run(*latest), dag=Ref.dag(latest.dag_id))
        if context.values["dag_id"]
        else Message(
            "This is the latest run of any DAG, {run} of {dag}. Set `dag_id` to choose.",
            run=Ref.run(*latest),
            dag=Ref.dag(latest.dag_id),
        )
    )
    context.notes.append(note)
    context.values.update(dag_id=latest.dag_id, run_id=latest.run_id)


@query(
    Message("Which tasks have failed and will not be retried?"),
    how_to_read=Message(
        "Tasks whose state is `failed` now, the latest first. For tasks that passed on a retry, see `failure_ranking`. "
        "A task that somebody marked as failed keeps its old `end_date`, so `since` and `until` also look at "
        "`updated_at`. A try that never reached a worker keeps the `hostname` and `start_date` of the try before it."
    ),
    when_empty=Message("No task is in the state `failed`."),
    reads=("task_instance",),
    also_reads=("dag_run",),
    parameters=(*BY_TASK, *BY_TIME),
)
def failed_tasks(context: QueryContext) -> Any:
    ti = context.tables.task_instance
    times = columns(ti, "end_date updated_at" if ti.has("updated_at") else "end_date")
    in_period = [sa.and_(*bounds) for bounds in map(context.between, times) if bounds]
    if context.values["since"] and not ti.has("updated_at"):
        in_period.append(marked_failed_in_period(context))
    return (
        sa.select(*task_key(ti), *columns(ti, "state try_number start_date end_date duration operator hostname"))
        .add_columns(logical_date_of(context, ti), ti.optional("updated_at"))
        .where(ti.c.state == "failed", *context.task_filters(ti))
        .where(*[sa.or_(*in_period)] if in_period else [])
        .order_by(*latest_first(ti.c.end_date), *task_key(ti))
    )


@query(
    Message("Which tasks have waited longest for a worker?"),
    how_to_read=Message(
        "A `queued` task has its pool slot and is with the executor; seconds of waiting are normal. Minutes mean that "
        "no worker serves its `queue`, that the workers are full, or that the message was lost. Tasks held back "
        "by a pool or a limit are `scheduled`, and are not here."
    ),
    when_empty=Message("No task is waiting for a worker."),
    reads=("task_instance",),
    also_reads=("dag_run",),
    parameters=(*BY_TASK, *BY_TIME),
)
def queued_tasks(context: QueryContext) -> Any:
    ti = context.tables.task_instance
    return (
        sa.select(
            *task_key(ti),
            ti.c.queued_dttm,
            seconds_between(ti.c.queued_dttm, instant(context.now)).label("waiting_seconds"),
            *columns(ti, "queue pool priority_weight operator queued_by_job_id external_executor_id"),
            logical_date_of(context, ti),
        )
        .where(ti.c.state == "queued", *context.task_filters(ti), *context.between(ti.c.queued_dttm))
        .order_by(ti.c.queued_dttm.is_(None), ti.c.queued_dttm, *task_key(ti))
    )


@query(
    Message("Which tasks have been running for too long?"),
    how_to_read=Message(
        "Tasks in the state `running`, the longest first. Each holds a worker and its pool slots. Deferred tasks, and "
        "sensors in reschedule mode, are not running while they wait and are not here. For a task that has resumed, "
        "the time counts from when it was last queued."
    ),
    when_empty=Message("No task has been running for that long."),
    reads=("task_instance",),
    also_reads=("dag_run",),
    parameters=(*BY_TASK, LONGER_THAN, *BY_TIME),
    configured=lambda settings: {"longer_than": timedelta(seconds=settings[RUNNING])},
)
def long_running_tasks(context: QueryContext) -> Any:
    ti = context.tables.task_instance
    return (
        sa.select(
            *task_key(ti),
            ti.c.start_date,
            seconds_between(running_since_in_sql(ti), instant(context.now)).label("running_seconds"),
            *columns(ti, "try_number operator hostname pid pool queue"),
            logical_date_of(context, ti),
        )
        .where(ti.c.state == "running", running_since_in_sql(ti) <= context.now - context.values["longer_than"])
        .where(*context.task_filters(ti), *context.between(ti.c.start_date))
        .order_by(running_since_in_sql(ti), *task_key(ti))
    )
