"""The tasks that started last. No index orders tasks by time, so they are found through the recent runs."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core import states
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.db.recency import floor_of_latest, written_since
from airflow_meta_plugin.db.records import is_live
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, same_run, task_key
from airflow_meta_plugin.db.sql.hints import through_runs
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, columns, query
from airflow_meta_plugin.queries.tasks import TASK_STATE, logical_date_of

# With no more runs than this, every task is read.
FEW_RUNS = 1000
# Few tasks have these states, so the index on `state` finds them in runs of any age.
_FOUND_BY_STATE = ("failed", "running")
# A skipped task or an empty operator logs no event, so its run is found by the event of a task shortly before it.
_BEFORE_A_SILENT_START = timedelta(minutes=10)
# For a viewer with only some DAGs, reading all their tasks is cheaper than reading more of the event log than this.
LONGEST_WINDOW_OF_A_TEAM = timedelta(days=1)


@query(
    Message("Which tasks started most recently?"),
    how_to_read=Message(
        "Newest start first. If the top row is old although work is due, nothing is being started: look at the "
        "scheduler's heartbeat and at the queued tasks. Skipped and upstream-failed tasks get dates without running."
    ),
    when_empty=Message("No task has started."),
    reads=("task_instance",),
    also_reads=("dag_run", "log"),
    parameters=(*BY_TASK, TASK_STATE, *BY_TIME),
)
def latest_tasks(context: QueryContext) -> Any:
    ti = context.tables.task_instance
    started = (
        sa.select(*task_key(ti), *columns(ti, "state try_number start_date end_date duration operator hostname"))
        .where(*context.task_filters(ti), *context.equal(ti, "state"))
        .where(ti.c.start_date.isnot(None), *context.between(ti.c.start_date))
    )
    sample = _sample(context, started)
    if sample is None:
        return started.add_columns(logical_date_of(context, ti)).order_by(ti.c.start_date.desc(), *task_key(ti))
    newest, floor = sample
    context.notes.append(
        Message(
            "To stay fast, this looks only at failed and running tasks, at new and unfinished runs, and at runs with "
            "an event since {time}. It can miss an old run that a script changed. Set `dag_id` or `since` to read "
            "every task.",
            time=floor,
        )
    )
    runs, recent = _touched_runs(context, newest, floor), started.where(ti.c.start_date >= floor)
    of_runs = through_runs(recent.where(same_run(runs, ti)), runs)
    tasks = sa.union(of_runs, recent.where(ti.c.state.in_(_FOUND_BY_STATE))).subquery("tasks")
    by_start = (tasks.c.start_date.desc(), *(tasks.c[name] for name in TASK_KEY))
    return sa.select(tasks, logical_date_of(context, tasks)).order_by(*by_start)


def _sample(context: QueryContext, started: Any) -> tuple[Any, datetime] | None:
    """The newest runs, and a time after which enough of their tasks started to fill the page. None: read all tasks."""
    run, ti = context.tables.dag_run, context.tables.task_instance
    is_narrowed = any(context.values[name] for name in ("dag_id", "run_id", "since", "until"))
    if is_narrowed or context.values["state"] in ("failed", *states.UNFINISHED):
        return None
    newest = sa.select(run.c.dag_id, run.c.run_id).where(*context.filters(run)).order_by(run.c.id.desc())
    if context.reader.first(newest.offset(FEW_RUNS)) is None:
        return None
    # The larger sample is for when most of the newest runs are still queued.
    for runs in (2 * context.wanted, 2 * context.wanted + FEW_RUNS):
        sample = newest.limit(runs).subquery("newest")
        times = through_runs(started.with_only_columns(ti.c.start_date).where(same_run(ti, sample)), sample)
        floor = floor_of_latest(context.reader, times, context.wanted)
        if floor is not None:
            return (
                (sample, floor) if context.scope.everything or context.now - floor < LONGEST_WINDOW_OF_A_TEAM else None
            )
    return None


def _touched_runs(context: QueryContext, newest: Any, floor: datetime) -> Any:
    """The runs in which a task may have started since `floor`."""
    run, log, ti = (
        context.tables.dag_run.alias("touched"),
        context.tables.log,
        context.tables.task_instance.alias("beating"),
    )
    runs, since = sa.select(run.c.dag_id, run.c.run_id), floor - _BEFORE_A_SILENT_START
    # A task that is run or marked by hand leaves its run's row as it was.
    name = "run_id" if log.has("run_id") else "logical_date"
    in_period = (log.c.dttm >= since, written_since(context.reader, log, "dttm", since))
    logged = sa.select(log.c.dag_id, log.c[name]).where(*in_period).distinct().subquery("logged")
    named = runs.where(run.c.dag_id == logged.c.dag_id, run.c[name] == logged.c[name])
    touched = [sa.select(newest), runs.where(is_live(run)), named]
    # Airflow 3.1 logs no event for a task that starts and succeeds, but every start is a heartbeat.
    if ti.has("last_heartbeat_at"):
        touched.append(sa.select(ti.c.dag_id, ti.c.run_id).where(ti.c.last_heartbeat_at >= since))
    return sa.union(*touched).subquery("runs")
