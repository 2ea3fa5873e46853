"""One summary for each running run, counted in SQL, so that a backlog's tasks need not be loaded."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Hashable, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import in_run_state
from airflow_meta_plugin.db.sql.conditions import in_scope, same_run
from airflow_meta_plugin.db.sql.digest import digest
from airflow_meta_plugin.db.sql.hints import through_runs
from airflow_meta_plugin.db.tables import Table


class RunSummary(NamedTuple):
    # Equal for two runs whose tasks have the same ids, states, pools and executors, and changed equally recently.
    digest: Hashable = None
    unfinished: int = 0
    # When the longest wait of a task with a state began.
    since: datetime | None = None
    # Of the tasks that wait for a retry: when the first and the last failed, and how many set their own delay.
    first_failure: datetime | None = None
    last_failure: datetime | None = None
    own_delays: int = 0


def run_summaries(reader: Reader, dags: Scope, recently: datetime) -> dict[int, RunSummary]:
    """By `dag_run.id`. A run without tasks has none."""
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    finished, retrying = ti.c.state.in_(FINISHED), ti.c.state == "up_for_retry"
    scheduled = _first_of(ti, "scheduled_dttm", "updated_at")
    touched = (_first_of(ti, "updated_at") > recently) | (ti.c.end_date > recently)
    recency = sa.case(
        (finished, sa.case((ti.c.end_date > recently, 1), else_=0)),
        (ti.c.state == "scheduled", sa.case((scheduled > recently, 1), (scheduled <= recently, 0))),
        else_=sa.case((touched, 1), else_=0),
    )
    has_started = sa.case((ti.c.start_date.is_(None), 0), else_=1)
    pattern = (ti.c.task_id, ti.c.map_index, ti.c.state, ti.c.pool, ti.c.pool_slots, ti.optional("executor"))
    waiting_since = sa.case(
        (finished | ti.c.state.is_(None), sa.null()),
        (ti.c.state == "scheduled", scheduled),
        (ti.c.state == "queued", ti.c.queued_dttm),
        else_=ti.c.start_date,
    )
    failure = sa.case((retrying, ti.c.end_date))
    own_delay = ti.c.end_date.is_(None) | _first_of(ti, "retry_delay_override").isnot(None)
    statement = (
        sa.select(
            run.c.id,
            digest(reader, *pattern, recency, has_started),
            sa.func.count(sa.case((finished, sa.null()), else_=1)),
            sa.func.min(waiting_since, type_=ti.c.start_date.type),
            sa.func.min(failure),
            sa.func.max(failure),
            sa.func.count(sa.case((retrying & own_delay, 1))),
        )
        .where(same_run(ti, run), in_run_state(run, "running"), in_scope(run.c.dag_id, dags))
        .group_by(run.c.id)
    )
    return {row[0]: RunSummary._make(row[1:]) for row in reader.rows(through_runs(statement, run))}


def _first_of(ti: Table, *names: str) -> Any:
    """The first of these columns that this Airflow has, and that is not NULL."""
    present = [ti.c[name] for name in names if ti.has(name)]
    if not present:
        return sa.case((sa.false(), ti.c.start_date))
    return sa.func.coalesce(*present) if len(present) > 1 else present[0]
