"""Queries about work that is slower than usual, or later than promised."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message, left_out
from airflow_meta_plugin.core.parameters import DAG_ID, RUN_ID, Parameter, duration, integer
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import Settings
from airflow_meta_plugin.core.viewer import Resource, missing_permission
from airflow_meta_plugin.db.sql.conditions import in_scope, latest_first
from airflow_meta_plugin.db.tables import Tables
from airflow_meta_plugin.model.durations import SlowThreshold, slow_tasks
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, columns, query

PERCENT = Parameter(
    "percent", Message("At least this percentage of the usual duration; by default `slower_percent`"), integer(100)
)
AT_LEAST = Parameter("at_least", Message("And slower by at least this much; by default `slower_by_seconds`"), duration)


def _configured_threshold(settings: Settings) -> dict[str, Any]:
    threshold = SlowThreshold.configured(settings)
    return {"percent": threshold.percent, "at_least": threshold.margin}


@query(
    Message("Which tasks are suddenly slower than they used to be?"),
    how_to_read=Message(
        "Compares each task's latest successful or running try, from its DAG's last 10 runs, with `usual_duration`. "
        "That is the mean of its last 5 successes in the 9 runs before. A `ratio` of 3 means three times as long. "
        "Tasks with fewer than 3 such successes, and tries that were deferred, are left out. Each index of a mapped "
        "task is compared with the same index."
    ),
    when_empty=Message(
        "No task is that much slower than usual. Tasks with fewer than 3 earlier successes were not compared."
    ),
    reads=("task_instance", "dag_run"),
    parameters=(*BY_TASK, PERCENT, AT_LEAST, *BY_TIME),
    configured=_configured_threshold,
)
def slower_tasks(context: QueryContext) -> Any:
    threshold = SlowThreshold(context.values["percent"], context.values["at_least"])
    return slow_tasks(context.reader, context.now, context.task_filter, threshold)


def _without_slas(tables: Tables) -> Message | None:
    if tables.has("sla_miss"):
        return None
    return Message(
        "Airflow 3 removed SLAs and the table `sla_miss`. Deadline alerts replace them: see {query}.",
        query=Ref.named("query", "missed_deadlines"),
    )


def _without_deadlines(tables: Tables) -> Message | None:
    if tables.has("sla_miss"):
        return Message("Airflow 2 has SLAs instead of deadlines: see {query}.", query=Ref.named("query", "sla_misses"))
    if not (tables.has("deadline") and tables.deadline.has("missed")):
        return Message("Airflow records which deadlines were missed only from version 3.2.")
    return None


@query(
    Message("Which tasks missed their SLA?"),
    how_to_read=Message(
        "`timestamp` is when Airflow noticed the miss. An SLA counts from the end of the run's data interval, not from "
        "the task's start, and only scheduled runs are checked. An empty `run_id` means that the run had not been "
        "created."
    ),
    when_empty=Message(
        "No SLA miss is recorded. Airflow checks only tasks that set `sla`, and only if `check_slas` is on."
    ),
    reads=("sla_miss",),
    also_reads=("dag_run",),
    parameters=(*BY_TASK, *BY_TIME),
    unavailable=_without_slas,
)
def sla_misses(context: QueryContext) -> Any:
    miss, run = context.tables.sla_miss, context.tables.dag_run
    runs = context.viewer.scope(Resource.RUNS)
    if not runs.permitted:
        context.notes.append(left_out(Message("Run ids"), missing_permission(Resource.RUNS)))
    its_run = sa.and_(
        run.c.dag_id == miss.c.dag_id, run.c.logical_date == miss.c.logical_date, in_scope(run.c.dag_id, runs)
    )
    return (
        sa.select(
            miss.c.dag_id, run.c.run_id, *columns(miss, "task_id logical_date timestamp email_sent notification_sent")
        )
        .join_from(miss, run, its_run, isouter=True)
        .where(*context.filters(miss, "task_id"), *context.equal(run, "run_id"), *context.between(miss.c.timestamp))
        .order_by(*latest_first(miss.c.timestamp), miss.c.dag_id, miss.c.task_id, miss.c.logical_date)
    )


@query(
    Message("Which runs missed their deadline?"),
    how_to_read=Message(
        "One row per missed deadline, the latest first. Compare `deadline_time` with the run's `end_date`. An "
        "empty `end_date` means that the run has still not ended."
    ),
    when_empty=Message("No missed deadline is recorded. Airflow checks only DAGs that set `deadline`."),
    reads=("deadline",),
    also_reads=("dag_run",),
    parameters=(DAG_ID, RUN_ID, *BY_TIME),
    unavailable=_without_deadlines,
)
def missed_deadlines(context: QueryContext) -> Any:
    deadline, run = context.tables.deadline, context.tables.dag_run
    return (
        sa.select(*columns(run, "dag_id run_id state logical_date"), deadline.c.deadline_time, run.c.end_date)
        .join_from(deadline, run, run.c.id == deadline.c.dagrun_id)
        .where(deadline.c.missed, *context.filters(run, "run_id"), *context.between(deadline.c.deadline_time))
        .order_by(deadline.c.deadline_time.desc(), deadline.c.id)
    )
