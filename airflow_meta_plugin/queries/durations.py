"""Compares each task's duration with its own in earlier runs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import Parameter, duration, integer
from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.records import latest_runs_first, run_date
from airflow_meta_plugin.db.sql.conditions import instant, latest_first, same_run, seconds_between
from airflow_meta_plugin.db.sql.hints import by_date, through_runs
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, query, task_key

PERCENT = Parameter("percent", Message("At least this percentage of the usual duration"), integer(100), "200")
AT_LEAST = Parameter("at_least", Message("And slower by at least this much"), duration, "30s")
_RUNS_LOOKED_AT = 10
_SUCCESSES_COMPARED = 5
_FEWEST_SUCCESSES = 3


@query(
    Message("Which tasks are suddenly slower than they used to be?"),
    how_to_read=Message(
        "Each task's latest success, or its running try, against the mean of up to 5 of its own successes before that, "
        "within its DAG's last 10 runs. `ratio` 3 is three times as long. A task with fewer than 3 earlier "
        "successes is left out, as is a try that was deferred. Each index of a mapped task is compared with the "
        "same index."
    ),
    when_empty=Message("No task with enough history is that much slower than usual."),
    reads=("task_instance", "dag_run"),
    parameters=(*BY_TASK, PERCENT, AT_LEAST, *BY_TIME),
)
def slower_tasks(context: QueryContext) -> Any:
    timed = _timed_against_history(context).subquery("timed")
    ratio = (timed.c.duration / sa.func.nullif(timed.c.usual_duration, 0, type_=sa.Float)).label("ratio")
    run_id = context.values["run_id"]
    return (
        sa.select(*(column for column in timed.c if column.name != "recency"), ratio)
        .where(
            timed.c.run_id == run_id if run_id else timed.c.recency == 1,
            timed.c.successes_compared >= _FEWEST_SUCCESSES,
            _slower(context, timed.c.duration, timed.c.usual_duration),
            *context.between(timed.c.start_date),
        )
        .order_by(*latest_first(ratio), timed.c.dag_id, timed.c.task_id, timed.c.map_index)
    )


def _timed_against_history(context: QueryContext) -> Any:
    ti = context.tables.task_instance
    took = sa.case(
        (ti.c.state == "running", seconds_between(ti.c.start_date, instant(context.now))), else_=ti.c.duration
    )
    # Not a bound value: old SQLAlchemy sends those of a window function and of its frame in the wrong order.
    succeeded_in = sa.case((ti.c.state == sa.literal_column("'success'"), ti.c.duration))
    # Only a task whose longest try is that much slower than its shortest is worth sorting by run.
    uneven = _of_last_runs(context, sa.select(ti.c.dag_id, ti.c.task_id), _last_runs(context))
    suspects = context.reader.rows(
        uneven.group_by(ti.c.dag_id, ti.c.task_id).having(
            _slower(context, sa.func.max(took), sa.func.min(succeeded_in))
        )
    )
    runs = _last_runs(replace(context, scope=Scope.of(each.dag_id for each in suspects)))
    own: dict[str, Any] = {"partition_by": [ti.c.dag_id, ti.c.task_id, ti.c.map_index], "order_by": runs.c.position}
    earlier = {**own, "rows": (1, _SUCCESSES_COMPARED)}
    timed = sa.select(
        *task_key(ti),
        ti.c.state,
        ti.c.start_date,
        sa.type_coerce(took, sa.Float).label("duration"),
        sa.func.avg(succeeded_in, type_=sa.Float).over(**earlier).label("usual_duration"),
        sa.func.count(succeeded_in).over(**earlier).label("successes_compared"),
        sa.func.row_number().over(**own).label("recency"),
    )
    return _of_last_runs(context, timed, runs).where(ti.c.task_id.in_(sorted({each.task_id for each in suspects})))


def _of_last_runs(context: QueryContext, tasks: Any, runs: Any) -> Any:
    ti = context.tables.task_instance
    return (
        through_runs(tasks, runs)
        .join_from(runs, ti, same_run(ti, runs))
        # Queued again after its start, it was rescheduled or deferred: its time is waiting, not work.
        .where(ti.c.queued_dttm.is_(None) | (ti.c.queued_dttm <= ti.c.start_date))
        .where(
            runs.c.position <= _RUNS_LOOKED_AT, ti.c.state.in_(["success", "running"]), *context.equal(ti, "task_id")
        )
    )


def _slower(context: QueryContext, duration: Any, usual: Any) -> Any:
    return sa.and_(
        duration * 100 >= usual * context.values["percent"],
        duration >= usual + context.values["at_least"].total_seconds(),
    )


def _last_runs(context: QueryContext) -> Any:
    """Each DAG's runs that have started, numbered back from the latest, or from the one asked for."""
    run = context.tables.dag_run
    started = (run.c.state != "queued", *context.filters(run))
    runs = _numbered(run.c.dag_id, run.c.run_id, latest_runs_first(run)).where(*started)
    if context.values["run_id"]:
        chosen = run.alias("chosen")
        runs = runs.join_from(run, chosen, chosen.c.dag_id == run.c.dag_id)
        runs = runs.where(*context.equal(chosen, "run_id"), run_date(run) <= run_date(chosen))
    elif context.values["until"]:
        runs = runs.where(run.c.start_date <= context.values["until"])
    elif run.has("run_after") or context.reader.dialect == "sqlite":
        # No index has Airflow 3's order of runs, and SQLite has no lateral join.
        cutoff = _cutoffs(context)
        late_enough = cutoff.c.date.is_(None) | (run_date(run) >= cutoff.c.date)
        runs = runs.join_from(cutoff, run, run.c.dag_id == cutoff.c.dag_id).where(late_enough)
    else:
        dags = _dags_with_runs(context).subquery("dags")
        latest = _latest_by_index(context, dags.c.dag_id).lateral("latest")
        runs = _numbered(dags.c.dag_id, latest.c.run_id, [latest.c.date.desc()]).join_from(dags, latest, sa.true())
    return runs.subquery("last_runs")


def _numbered(dag_id: Any, run_id: Any, order: list[Any]) -> Any:
    return sa.select(dag_id, run_id, sa.func.row_number().over(partition_by=dag_id, order_by=order).label("position"))


def _dags_with_runs(context: QueryContext) -> Any:
    each = context.tables.dag_run.alias("each_dag")
    return sa.select(each.c.dag_id).where(*context.filters(each)).group_by(each.c.dag_id)


def _latest_by_index(context: QueryContext, dag_id: Any) -> Any:
    """One DAG's latest runs by logical date."""
    run = context.tables.dag_run.alias("late")
    return (
        by_date(sa.select(run.c.run_id, run_date(run).label("date")), run)
        .where(run.c.dag_id == dag_id, run.c.state != "queued", run.c.logical_date.isnot(None))
        .order_by(run.c.logical_date.desc())
        .limit(_RUNS_LOOKED_AT)
        .correlate(dag_id.table)
    )


def _cutoffs(context: QueryContext) -> Any:
    """A date that enough of each DAG's runs reach, if it has that many, so that its older runs need no sorting."""
    dags = _dags_with_runs(context)
    some = _latest_by_index(context, dags.selected_columns.dag_id).subquery("some_runs")
    date = sa.select(sa.case((sa.func.count() == _RUNS_LOOKED_AT, sa.func.min(some.c.date)))).scalar_subquery()
    return dags.add_columns(date.label("date")).subquery("cutoffs")
