"""How long one task took in this run and in those before it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import UNMAPPED, TaskRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import latest_runs_first, run_date
from airflow_meta_plugin.db.sql.conditions import latest_first
from airflow_meta_plugin.model.durations import TimedTask, seconds_taken, timed_tasks
from airflow_meta_plugin.model.task_filter import TaskFilter

RECENT_RUNS = 25


@dataclass(frozen=True)
class Duration:
    run_id: str
    date: datetime
    # success, failed or running.
    state: str
    # Of the last try, so far if it is running; of a mapped task, its longest index.
    seconds: float


@dataclass(frozen=True)
class Durations:
    # Oldest first. A run in which the task did not run is left out.
    runs: list[Duration]
    # As `model.durations` defines it; of a mapped task, that of its longest index. None without enough history.
    usual: float | None


def load_durations(reader: Reader, task: TaskRef, now: datetime) -> Durations:
    run, ti = reader.tables.dag_run, reader.tables.task_instance
    of_dag, date = run.c.dag_id == task.dag_id, run_date(run)
    until = reader.value(sa.select(date).where(of_dag, run.c.run_id == task.run_id))
    latest = sa.select(run.c.run_id, date).where(of_dag, date <= until).order_by(*latest_runs_first(run))
    dates = {row[0]: row[1] for row in reader.rows(latest.limit(RECENT_RUNS))}
    rows = reader.rows(
        # Alphabetical order happens to put the worst state first: failed, running, success.
        sa.select(ti.c.run_id, sa.func.min(ti.c.state), sa.func.max(seconds_taken(ti, now)))
        .where(ti.c.dag_id == task.dag_id, ti.c.task_id == task.task_id, ti.c.run_id.in_(list(dates)))
        .where(ti.c.state.in_(["failed", "running", "success"]))
        .where(sa.true() if task.map_index in (None, UNMAPPED) else ti.c.map_index == task.map_index)
        .group_by(ti.c.run_id)
    )
    took = {run_id: (state, max(0.0, float(longest))) for run_id, state, longest in rows if longest is not None}
    runs = [Duration(run_id, dates[run_id], *took[run_id]) for run_id in reversed(dates) if run_id in took]
    return Durations(runs, _usual(reader, task, now))


def _usual(reader: Reader, task: TaskRef, now: datetime) -> float | None:
    timed = timed_tasks(reader, now, TaskFilter(dag_id=task.dag_id, run_id=task.run_id), {task.task_id})
    row = timed.selected_columns
    if task.map_index is not None:
        timed = timed.where(row.map_index == task.map_index)
    longest = reader.first(timed.order_by(*latest_first(row.duration), row.map_index))
    return TimedTask(*longest).usual_duration if longest else None
