"""The runs in which a task can have failed lately, found without reading every failure there has ever been."""

from __future__ import annotations

from typing import Any, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.executor import STATE_MISMATCH
from airflow_meta_plugin.db.sql.conditions import same_run, task_key
from airflow_meta_plugin.db.sql.hints import starting_from, through_runs
from airflow_meta_plugin.db.tables import Table, Tables
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.model.tries import FAILED

HEARTBEAT_TIMEOUT, STUCK_IN_THE_QUEUE = "heartbeat timeout", "stuck in queued tries exceeded"
SCHEDULER_EVENTS = (HEARTBEAT_TIMEOUT, STUCK_IN_THE_QUEUE, STATE_MISMATCH)
NEWEST_RUNS = 300
_NEWEST_REPORTS = 20_000


def newest_reports(fail: Table, wanted: TaskFilter) -> list[Any]:
    """Conditions for the period on `task_fail`, which has no index on its times."""
    newest = sa.select(sa.func.max(fail.alias("all_reports").c.id)).scalar_subquery()
    return [fail.c.id.between(newest - _NEWEST_REPORTS, newest), *wanted.on_time(fail.c.end_date)]


def recent_runs(tables: Tables, wanted: TaskFilter, reported: list[Any]) -> Any:
    """The newest runs, and those with a failure that a worker or the scheduler recorded in the period.

    In an older run, that misses a task that was marked failed or cut off by the run's timeout.
    `reported` are the conditions for the period on `task_fail`.
    """
    run, ti, log = tables.dag_run, tables.task_instance, tables.log

    def keys(table: Any) -> Any:
        return sa.select(table.c.dag_id, table.c.run_id)

    found = [keys(keys(run).order_by(run.c.id.desc()).limit(NEWEST_RUNS).subquery("newest_runs"))]
    if tables.has("task_fail"):
        found.append(keys(tables.task_fail).where(*reported))
    elif ti.has("last_heartbeat_at"):
        has_failed = sa.case((ti.c.state.in_(FAILED) | (ti.c.try_number > 1), 1), else_=0) == 1
        found.append(keys(ti).where(*wanted.on_time(ti.c.last_heartbeat_at), has_failed))
    if log.has("run_id"):
        found.append(keys(log).where(log.c.event.in_(SCHEDULER_EVENTS), *wanted.on_time(log.c.dttm)))
    return sa.union(*found).subquery("recent")


def rows_of_runs(reader: Reader, runs: Any, table: Table, names: Sequence[str]) -> Any:
    """A table's rows for these runs, by its index on the run."""
    columns = [*task_key(table), *(table.c[name] for name in names)]
    if reader.dialect != "postgresql":
        statement = sa.select(*columns).join_from(runs, table, same_run(runs, table))
        hinted = through_runs(statement, runs) if table.name == "task_instance" else starting_from(statement, runs)
        return hinted.subquery("of_runs")
    # The offset keeps the planner from turning this into a plain join, so it has to start from the runs.
    own = sa.select(*columns).where(same_run(table, runs)).correlate(runs).offset(0).lateral("of_run")
    return sa.select(own).select_from(sa.join(runs, own, sa.true())).subquery("of_runs")
