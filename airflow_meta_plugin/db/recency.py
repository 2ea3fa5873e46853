"""Finds a table's recent rows through its ids, because its time column has no index."""

from __future__ import annotations

from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import run_date
from airflow_meta_plugin.db.sql.reuse import built_once, given, given_list, of_given_run
from airflow_meta_plugin.db.tables import Table

# How far times may be out of id order: clocks differ, and a row is written a little after its time.
_OUT_OF_ORDER = timedelta(hours=1)
# Distances back from the newest id at which to sample a row's time. Each is 25% longer than the last, so the range
# found is less than twice the size needed.
STEPS_BACK = [round(1000 * 1.25**power) for power in range(70)]
_STEPS_AT_ONCE = 26
_RUNS_CREATED_BEFORE = 20
_RUNS_SEARCHED = 1000


def written_since(reader: Reader, table: Table, column: str, since: datetime | None) -> Any:
    """A condition on `id` that keeps every row written from `since` on, for an append-only table.

    It keeps some older rows too, so the caller still needs a condition on the time.
    """
    last_left_out = id_before(reader, table, column, since)
    return sa.true() if last_left_out is None else table.c.id > last_left_out


def after_given_id(table: Table, has_one: bool) -> Any:
    """The same for a `built_once` statement. `after` is the id, if `id_before` has found one."""
    return table.c.id > given("after") if has_one else sa.true()


def id_before(reader: Reader, table: Table, column: str, since: datetime | None) -> int | None:
    newest = since and reader.value(_newest_id(reader, table.name))
    marks = [newest - step for step in STEPS_BACK if step < newest] if newest else []
    # Most periods are recent, and finding those should not cost more as history grows.
    for start in range(0, len(marks), _STEPS_AT_ONCE):
        old = _written_before(reader, table, column, marks[: start + _STEPS_AT_ONCE], since)
        # Go back one sample further, so that a single row with a wrong time cannot hide recent rows.
        if len(old) > 1:
            return old[-2]
    return None


def _written_before(reader: Reader, table: Table, column: str, ids: list[int], since: Any) -> list[int]:
    """The sampled ids, lowest first, whose rows are clearly older than `since`. Stops at the first that is not."""
    probes = reader.rows(_times_by_id(reader, table.name, column), ids=ids)
    return [row[0] for row in takewhile(lambda row: since - row[1] >= _OUT_OF_ORDER, probes)]


@built_once
def _newest_id(reader: Reader, table: str) -> Any:
    return sa.select(sa.func.max(reader.tables[table].c.id))


@built_once
def _times_by_id(reader: Reader, table: str, column: str) -> Any:
    key, time = reader.tables[table].c.id, reader.tables[table].c[column]
    return sa.select(key, time).where(key.in_(given_list("ids")), time.isnot(None)).order_by(key)


def log_id_before_creation(reader: Reader, dag_id: str, run_id: str) -> int | None:
    """All events of the run have a higher id. None if that leaves out nothing.

    No column records when a run was created, and clearing a run resets `queued_at`. So this takes the earliest
    `queued_at` of the run and the runs created just before it. In case those were all cleared too, it also uses the
    date of the last scheduled run up to this one, since a scheduled run is never created before its date.
    """
    runs = reader.rows(_runs_created_up_to(reader), dag_id=dag_id, run_id=run_id)
    if not runs:
        return None
    own = runs[0]
    by_date = max(filter(None, (own.date, own.scheduled)), default=None)
    times = [by_date, own.start_date, *(each.queued_at for each in runs)]
    return id_before(reader, reader.tables.log, "dttm", min(filter(None, times), default=None))


@built_once
def _runs_created_up_to(reader: Reader) -> Any:
    """The given run comes first."""
    run = reader.tables.dag_run
    own, earlier = run.alias("own"), run.alias("earlier")
    own_id = sa.select(own.c.id).where(of_given_run(own)).scalar_subquery()
    scheduled = (
        sa.select(_earliest_date(earlier))
        .where(earlier.c.id.between(own_id - _RUNS_SEARCHED, own_id), earlier.c.run_type == "scheduled")
        .order_by(earlier.c.id.desc())
        .limit(1)
    )
    times = (run.c.queued_at, run.c.start_date, _earliest_date(run).label("date"))
    before = sa.select(*times, scheduled.scalar_subquery().label("scheduled")).where(run.c.id <= own_id)
    return before.order_by(run.c.id.desc()).limit(_RUNS_CREATED_BEFORE)


def _earliest_date(run: Table) -> Any:
    """The earliest that a scheduled run can have been created.

    A timetable may start a run as its interval begins, yet the upgrade to Airflow 3 sets `run_after` to the interval's
    end.
    """
    return sa.case((run.c.logical_date < run_date(run), run.c.logical_date), else_=run_date(run))


def floor_of_latest(reader: Reader, times: Any, count: int) -> datetime | None:
    """A lower bound for the times of the `count` latest rows, so that the database sorts only rows above it.

    `times` selects the times of any sample of the rows. Returns None if the sample has fewer than `count`.
    """
    sample = times.subquery()
    time = next(iter(sample.c))
    return reader.value(sa.select(time).where(time.isnot(None)).order_by(time.desc()).offset(count - 1).limit(1))
