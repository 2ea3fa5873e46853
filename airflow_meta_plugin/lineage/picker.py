"""Finding the run to look at."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.lookup import find_dag
from airflow_meta_plugin.db.recency import floor_of_latest
from airflow_meta_plugin.db.sql.conditions import contains_text, in_scope, latest_first
from airflow_meta_plugin.db.tables import Table

# An older failure is history, and must not push today's runs off the first page.
FAILURES_FIRST_FOR = timedelta(days=7)
_MAX_WORDS = 20


@dataclass(frozen=True)
class RunChoice:
    dag_id: str
    run_id: str
    state: str | None
    run_type: str
    logical_date: datetime | None
    start: datetime | None
    end: datetime | None


@dataclass(frozen=True)
class RunChoices:
    dag_id: str | None
    runs: list[RunChoice]
    limit: int
    offset: int
    truncated: bool


def choose_run(request: RequestContext, dag_id: str | None, search: str | None, limit: int, offset: int) -> RunChoices:
    """Recent failures first, then the most recently active runs."""
    dags = request.viewer.require(Resource.RUNS, Resource.TASKS)
    with request.db.read() as reader:
        run = reader.tables.dag_run
        names = ("dag_id", "run_id", "state", "run_type", "logical_date", "start_date", "end_date")
        statement = sa.select(*(run.c[name] for name in names)).where(in_scope(run.c.dag_id, dags))
        if dag_id is not None:
            dag_id = find_dag(reader, dags, dag_id)
            statement = statement.where(run.c.dag_id == dag_id)
        active = sa.func.coalesce(run.c.end_date, run.c.start_date, run.c.queued_at)
        just_failed = sa.and_(run.c.state == "failed", active >= request.now - FAILURES_FIRST_FOR)
        statement = statement.where(*(_mentions(run, word) for word in (search or "").split()[:_MAX_WORDS]))
        wanted = offset + limit + 1
        newest = statement.with_only_columns(active).order_by(run.c.id.desc()).limit(2 * wanted)
        floor = None if dag_id or search else floor_of_latest(reader, newest, wanted)
        rows = reader.rows(
            statement.where(sa.or_(just_failed, active >= floor) if floor else sa.true())
            .order_by(sa.case((just_failed, 0), else_=1), *latest_first(active), run.c.id.desc())
            .limit(limit + 1)
            .offset(offset)
        )
    return RunChoices(dag_id, [RunChoice(*row) for row in rows[:limit]], limit, offset, len(rows) > limit)


def _mentions(run: Table, word: str) -> Any:
    return sa.or_(contains_text(run.c.dag_id, word), contains_text(run.c.run_id, word), run.c.state == word.lower())
