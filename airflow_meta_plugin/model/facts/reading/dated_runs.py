"""A DAG's runs by logical date, with their data intervals, and what the event log has on a date without one."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Collection, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.times import Period, is_plausible
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.hints import by_date, by_one_index
from airflow_meta_plugin.db.sql.reuse import built_once, given
from airflow_meta_plugin.model.facts.rows import Run, select_runs
from airflow_meta_plugin.sources.timetables import Occurrence

# A day of a schedule that runs every minute, with room for manual runs.
MOST_RUNS = 2000
RECENT_RUNS = 10
# The scheduler goes on from the latest run of these types.
_AUTOMATIC = ("scheduled", "backfill")


class DatedRun(NamedTuple):
    run: Run
    # The logical date or, for a run without one, when it was to start.
    date: datetime
    interval_end: datetime | None

    @property
    def is_automatic(self) -> bool:
        return self.run.run_type in _AUTOMATIC

    @property
    def occurrence(self) -> Occurrence:
        end = self.interval_end if self.interval_end and is_plausible(self.interval_end) else self.date
        return Occurrence(self.date, end, end)


class Surroundings(NamedTuple):
    # Oldest first.
    within: list[DatedRun]
    # The nearest scheduled or backfill runs outside the period.
    before: DatedRun | None
    after: DatedRun | None


def runs_of_period(reader: Reader, dag_id: str, period: Period) -> Surroundings:
    found = _dated(reader.each(_in_and_around(reader), dag_id=dag_id, start=period.start, end=period.end))
    return Surroundings(
        [each for each in found if period.start <= each.date <= period.end],
        next((each for each in found if each.date < period.start), None),
        next((each for each in found if each.date > period.end), None),
    )


def recent_runs(reader: Reader, dag_id: str) -> list[DatedRun]:
    """The latest scheduled runs, and the runs of other types since the first of them. Oldest first."""
    return _dated(reader.each(_recent(reader), dag_id=dag_id))


def _dated(rows: Any) -> list[DatedRun]:
    runs = ((Run._make(row[:-1]), row[-1]) for row in rows)
    dated = ((run, run.logical_date or run.run_after, end) for run, end in runs)
    found = {run.id: DatedRun(run, date, end) for run, date, end in dated if date and is_plausible(date)}
    return sorted(found.values(), key=lambda each: each.date)


def _of_dag(reader: Reader) -> Any:
    run = reader.tables.dag_run
    runs = by_date(select_runs(reader), run).add_columns(run.c.data_interval_end)
    return runs.where(run.c.dag_id == given("dag_id"))


def _together(*statements: Any) -> Any:
    return sa.union_all(*(sa.select(each.subquery()) for each in statements))


@built_once
def _in_and_around(reader: Reader) -> Any:
    run, runs = reader.tables.dag_run, _of_dag(reader)
    date, automatic = run.c.logical_date, runs.where(run.c.run_type.in_(_AUTOMATIC))
    within = [date.between(given("start"), given("end"))]
    if run.has("run_after"):
        within.append(date.is_(None) & run.c.run_after.between(given("start"), given("end")))
    return _together(
        *(runs.where(each).order_by(None).order_by(date).limit(MOST_RUNS) for each in within),
        automatic.where(date < given("start")).order_by(date.desc()).limit(1),
        automatic.where(date > given("end")).order_by(None).order_by(date).limit(1),
    )


@built_once
def _recent(reader: Reader) -> Any:
    run = reader.tables.dag_run
    date = run.c.logical_date
    latest = _of_dag(reader).where(date.isnot(None)).order_by(date.desc())
    scheduled = latest.where(run.c.run_type == "scheduled").limit(RECENT_RUNS)
    first = sa.select(sa.func.min(scheduled.subquery().c.logical_date)).scalar_subquery()
    return _together(scheduled, latest.where(run.c.run_type != "scheduled", date > first).limit(MOST_RUNS))


def last_event_of_run(
    reader: Reader, dag_id: str, run_id: str, logical_date: datetime, task_ids: Collection[str]
) -> datetime | None:
    """When one of these tasks last ran in a run that may be gone. The event log outlives it."""
    log = reader.tables.log
    of_run = log.c.run_id == run_id if log.has("try_number") else log.c.logical_date == logical_date
    # A person's request has no map index.
    ran = (log.c.dag_id == dag_id, log.c.task_id.in_(task_ids), of_run, log.c.map_index.isnot(None))
    return max(
        filter(None, reader.values(by_one_index(sa.select(log.c.dttm), log).where(*ran).limit(50))), default=None
    )
