"""Finds the recent end of a table whose times have no index, without losing a row of it."""

from __future__ import annotations

from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import run_date
from airflow_meta_plugin.db.tables import Table

# Hosts' clocks differ, and a row is written a little after the time in it.
_OUT_OF_ORDER = timedelta(hours=1)
# How far back from the newest id to look: each step is a quarter longer, so twice too much is never read.
STEPS_BACK = [round(1000 * 1.25**power) for power in range(70)]
_STEPS_AT_ONCE = 26
_RUNS_CREATED_BEFORE = 20
_RUNS_SEARCHED = 1000


def written_since(reader: Reader, table: Table, column: str, since: datetime | None) -> Any:
    """A range of ids that holds every row from `since` on, of a table that is only appended to.

    It holds some older rows too, so a condition on the time is still needed.
    """
    newest = since and reader.value(sa.select(sa.func.max(table.c.id)))
    marks = [newest - step for step in STEPS_BACK if step < newest] if newest else []
    # Most periods are recent, and finding those should not cost more as history grows.
    for start in range(0, len(marks), _STEPS_AT_ONCE):
        old = _written_before(reader, table, column, marks[: start + _STEPS_AT_ONCE], since)
        # The last but one, so that a single row with a wrong time hides nothing.
        if len(old) > 1:
            return table.c.id > old[-2]
    return sa.true()


def _written_before(reader: Reader, table: Table, column: str, ids: list[int], since: Any) -> list[int]:
    """The lowest of `ids`, up to the first row that may be as late as `since`."""
    time = table.c[column]
    probes = reader.rows(sa.select(table.c.id, time).where(table.c.id.in_(ids), time.isnot(None)).order_by(table.c.id))
    return [row[0] for row in takewhile(lambda row: since - row[1] >= _OUT_OF_ORDER, probes)]


def logged_since_creation(reader: Reader, dag_id: str, run_id: str) -> Any:
    """A range of `log` that holds all events of a run, so that its DAG's earlier events are not read.

    No column keeps when a run was created. A clear renews `queued_at`, but not that of the runs created before it.
    Should all of those be cleared too, dates stand in: a scheduled run is not created before its date, nor this run
    before that one.
    """
    run = reader.tables.dag_run
    own = reader.first(
        sa.select(run.c.id, run.c.start_date, _earliest_date(run).label("date")).where(
            run.c.dag_id == dag_id, run.c.run_id == run_id
        )
    )
    if own is None:
        return sa.true()
    earlier = run.alias("earlier")
    scheduled = (
        sa.select(_earliest_date(earlier))
        .where(earlier.c.id.between(own.id - _RUNS_SEARCHED, own.id), earlier.c.run_type == "scheduled")
        .order_by(earlier.c.id.desc())
        .limit(1)
    )
    before = sa.select(run.c.queued_at, scheduled.scalar_subquery().label("scheduled")).where(run.c.id <= own.id)
    runs = reader.rows(before.order_by(run.c.id.desc()).limit(_RUNS_CREATED_BEFORE))
    by_date = max(filter(None, (own.date, runs[0].scheduled)), default=None)
    times = [by_date, own.start_date, *(each.queued_at for each in runs)]
    return written_since(reader, reader.tables.log, "dttm", min(filter(None, times), default=None))


def _earliest_date(run: Table) -> Any:
    """A timetable may start a run as its interval begins, and the upgrade to Airflow 3 sets `run_after` to its end."""
    return sa.case((run.c.logical_date < run_date(run), run.c.logical_date), else_=run_date(run))


def floor_of_latest(reader: Reader, times: Any, count: int) -> datetime | None:
    """A time that the `count` latest rows all reach, given a statement for the times of any sample of the rows.

    The database then has only those to sort. None if the sample is too small.
    """
    sample = times.subquery()
    time = next(iter(sample.c))
    return reader.value(sa.select(time).where(time.isnot(None)).order_by(time.desc()).offset(count - 1).limit(1))
