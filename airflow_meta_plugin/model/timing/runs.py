"""When a run was due, and how long its DAG's runs usually take from then.

The usual length is the median of the last 9 successful runs, if there are at least 3. A mean would be spoilt for days
by one run that waited all night to be cleared.
"""

from __future__ import annotations

from datetime import datetime, timedelta
from statistics import median_low
from typing import Any, NamedTuple, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import RunRef
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import run_date
from airflow_meta_plugin.db.sql.conditions import seconds_between
from airflow_meta_plugin.db.sql.hints import by_date
from airflow_meta_plugin.db.sql.reuse import built_once, given
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.durations import FEWEST_SUCCESSES
from airflow_meta_plugin.model.facts.rows import Run, columns, run_columns
from airflow_meta_plugin.model.facts.store import GRACE
from airflow_meta_plugin.model.timing.tries import first_start_of_given_run

USUAL_RUNS = 9
# A run is late by this share of its usual length, but within these bounds.
_LATE_SHARE, _LEAST_DELAY, _MOST_DELAY = 0.2, timedelta(seconds=20), timedelta(minutes=15)


class TimedRun(NamedTuple):
    run: Run
    # None if the row has no usable date.
    due: datetime | None
    # See `counted_from`.
    counted_from: datetime | None

    def end(self, now: datetime) -> datetime | None:
        """Now, for a live run."""
        end = now if self.run.is_live else usable(self.run.end_date)
        return max(end, self.due) if end and self.due else None

    def length(self, now: datetime) -> timedelta | None:
        end = self.end(now)
        return end - self.due if end and self.due else None

    @property
    def length_as_example(self) -> timedelta | None:
        """What it adds to the usual length, if it succeeded."""
        end = usable(self.run.end_date) if self.run.state == "success" else None
        return end - self.counted_from if end and self.counted_from and end >= self.counted_from else None


class Usual(NamedTuple):
    length: timedelta
    # Those nearest to the usual length come first.
    runs: list[TimedRun]

    def is_late(self, length: timedelta) -> bool:
        return length - self.length >= max(_LEAST_DELAY, min(self.length * _LATE_SHARE, _MOST_DELAY))


def usual_of(earlier: Sequence[TimedRun]) -> Usual | None:
    """From runs that are listed newest first. None with too little history."""
    examples = [(length, each) for each in earlier if (length := each.length_as_example) is not None][:USUAL_RUNS]
    if len(examples) < FEWEST_SUCCESSES:
        return None
    median = median_low(length for length, _ in examples)
    return Usual(median, [each for _, each in sorted(examples, key=lambda pair: abs(pair[0] - median))])


def usable(time: datetime | None) -> datetime | None:
    return time if time and is_plausible(time) and time.year > 1970 else None


def word(text: str) -> Any:
    """A constant in the statement's text: old SQLAlchemy sends bound values of window functions in the wrong order."""
    return sa.literal_column(f"'{text}'")


def number(value: float) -> Any:
    return sa.literal_column(str(round(value)))


def due(run: Table) -> Any:
    """When its schedule or its assets called for the run. For any other: when it was created, or its date if later."""
    created, date = sa.func.coalesce(run.c.queued_at, run.c.start_date), run_date(run)
    by_schedule = date if run.has("run_after") else run.c.data_interval_end
    # No task starts before the logical date.
    planned = sa.case((run.c.logical_date > date, run.c.logical_date), else_=date) if run.has("run_after") else date
    was_waited_for = sa.and_(planned > created, run.c.end_date.is_(None) | (planned <= run.c.end_date))
    return sa.case(
        (run.c.run_type == word("scheduled"), sa.func.coalesce(by_schedule, created)),
        (run.c.run_type.in_([word("asset_triggered"), word("dataset_triggered")]), date),
        (was_waited_for, planned),
        else_=created,
    )


def counted_from(run: Table) -> Any:
    """As `due`, without the waits that say nothing about how long a DAG takes.

    Those are the waits of a backfill, and of a date that is caught up on or run again: one that was queued only after
    the next interval had ended, or a day late if the schedule has no intervals. Such runs take turns, so they count
    from their start, and this is NULL until then.
    """
    interval = sa.func.nullif(seconds_between(run.c.data_interval_start, run.c.data_interval_end), number(0))
    created = sa.func.coalesce(run.c.queued_at, run.c.start_date)
    is_old_date = seconds_between(due(run), created) > sa.func.coalesce(interval, number(86400))
    return sa.case(((run.c.run_type == word("backfill")) | is_old_date, run.c.start_date), else_=due(run))


def latest_runs(run: Table, statement: Any, dag_id: Any, count: int) -> list[Any]:
    """One DAG's last runs by logical date and, on Airflow 3, its last without one. Each part reads one index."""
    of_dag, date = statement.where(run.c.dag_id == dag_id).limit(count), run.c.logical_date
    dated = by_date(of_dag, run).where(date.isnot(None)).order_by(date.desc())
    return [dated, of_dag.where(date.is_(None)).order_by(run.c.id.desc())] if run.has("run_after") else [dated]


def has_succeeded(run: Table) -> Any:
    return sa.and_(run.c.state == word("success"), run.c.end_date >= counted_from(run))


def read_with_usual(reader: Reader, run: Run) -> tuple[TimedRun, Usual | None]:
    """In one statement. A live run is compared with the latest successes, and an ended one with those before it."""
    values = {"key": run.id, "dag_id": run.dag_id, "run_id": run.run_id, "date": run.run_after or run.logical_date}
    found = _newest_first(reader.rows(_with_earlier_runs(reader, run.is_live, run.run_type == "scheduled"), **values))
    timed = next((each for each in found if each.run.id == run.id), TimedRun(run, None, None))
    return timed, usual_of([each for each in found if each is not timed])


@built_once
def _with_earlier_runs(reader: Reader, is_live: bool, is_scheduled: bool) -> Any:
    run, other = reader.tables.dag_run, reader.tables.dag_run.alias("example")
    own = _select(run, None if is_scheduled else first_start_of_given_run(reader)).where(run.c.id == given("key"))
    earlier = _select(other).where(has_succeeded(other), other.c.id != given("key"))
    if not is_live:
        is_older = run_date(other) < given("date")
        # Any other run can have any date, as a backfill does.
        earlier = earlier.where(is_older if is_scheduled else is_older | (other.c.id < given("key")))
    return union_of([own, *latest_runs(other, earlier, given("dag_id"), USUAL_RUNS)])


def read_recent(reader: Reader, dag_id: str, count: int) -> list[TimedRun]:
    """At least the last `count` runs, and enough successes to give the oldest of them a usual length. Newest first."""
    return _newest_first(reader.rows(_recent_runs(reader, count), dag_id=dag_id))


@built_once
def _recent_runs(reader: Reader, count: int) -> Any:
    run, dag_id = reader.tables.dag_run.alias("example"), given("dag_id")
    successes = latest_runs(run, _select(run).where(has_succeeded(run)), dag_id, count + USUAL_RUNS)
    return union_of([*latest_runs(run, _select(run), dag_id, count), *successes])


def union_of(statements: list[Any]) -> Any:
    """Each keeps its own order and limit."""
    return sa.union_all(*(sa.select(each.subquery()) for each in statements))


def asset_source(reader: Reader, run: Run) -> tuple[RunRef, str, int] | None:
    """The run, task id and map index that sent the last update that this run was started by."""
    event, link = reader.tables.asset_event, reader.tables.dagrun_asset_event
    names = ("source_dag_id", "source_run_id", "source_task_id", "source_map_index")
    consumed = sa.select(*columns(event, names)).where(link.c.event_id == event.c.id, link.c.dag_run_id == run.id)
    row = reader.first(consumed.order_by(event.c.timestamp.desc(), event.c.id.desc()))
    return (RunRef("run", row[0], row[1]), row[2], row[3]) if row and all(row[:3]) else None


def _select(run: Table, first_task: Any = None) -> Any:
    # Typed, as PostgreSQL takes a bare NULL in a subquery for text.
    unknown = sa.case((sa.false(), run.c.start_date))
    present = (each for each in run_columns(run) if run.has(each.name))
    trace = unknown if first_task is None else first_task
    return sa.select(*present, due(run).label("due"), counted_from(run).label("counted"), trace.label("first_task"))


def _newest_first(rows: list[Any]) -> list[TimedRun]:
    found = {row.id: _timed(row) for row in rows}
    return sorted(found.values(), key=lambda each: (each.run.run_after or each.run.logical_date, each.run.id))[::-1]


def _timed(row: Any) -> TimedRun:
    run = Run._make(map(row._mapping.get, Run._fields))
    started = usable(run.start_date)
    stated = usable(row.due) or usable(run.queued_at) or started
    date, first_task = usable(run.run_after or run.logical_date), usable(row.first_task)
    if stated and first_task and first_task < stated:
        # A clear has reset `queued_at`. A run's date is the time of its creation, unless somebody chose another.
        stated = date if date and timedelta(0) <= first_task - date <= GRACE else first_task
    logical_date = usable(run.logical_date)
    if stated and started and logical_date and logical_date <= started < stated:
        # A timetable may start a run as its interval begins.
        stated = max(logical_date, min(usable(run.queued_at) or started, started))
    counted = usable(row.counted)
    return TimedRun(run, stated, stated if counted is None or row.counted == row.due else counted)
