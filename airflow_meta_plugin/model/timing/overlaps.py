"""Which tasks and runs were under way at a past time. Airflow does not record who held a slot."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Collection, NamedTuple, Sequence, Tuple

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import in_run_state
from airflow_meta_plugin.db.sql.conditions import same_run, same_task, task_key
from airflow_meta_plugin.db.sql.hints import by_date, through_runs
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.facts.rows import Run, read_runs
from airflow_meta_plugin.model.timing.runs import latest_runs, union_of

Period = Tuple[datetime, datetime]

# No index has the times of runs or tasks. So only some runs are searched: those created this near to the one that
# waited, those that are running, and each DAG's last one by then.
_NEAR_IDS = 2000
_MOST_TRIES, _MOST_RUNS = 20_000, 200


class Overlap(NamedTuple):
    """One try, from when it was given a slot."""

    ref: TaskRef
    pool: str
    pool_slots: int
    start: datetime
    end: datetime


def overlapping_tries(
    reader: Reader, run: Run, periods: Sequence[Period], pools: Collection[str], now: datetime
) -> list[Overlap]:
    """The tries of any DAG that held a slot in one of the periods; at a limit, those in these pools first."""
    tables = reader.tables
    ti, runs = tables.task_instance, _runs_under_way(reader, run, periods)

    def tries(records: Any, end: Any, *conditions: Any) -> Any:
        # A task holds no slot while it is deferred or between pokes, and is queued again after that.
        start = sa.func.coalesce(records.c.queued_dttm, records.c.start_date, type_=ti.c.start_date.type)
        during = sa.or_(*((start < last) & (end.is_(None) | (end > first)) for first, last in periods))
        held = (ti.c.pool, sa.func.coalesce(ti.c.pool_slots, 1), start.label("since"), end.label("until"))
        statement = sa.select(*task_key(ti), *held).where(runs.c.run_id.isnot(None), same_run(ti, runs))
        return through_runs(statement.where(during, *conditions), runs)

    holds_it_now = ti.c.state.in_(["queued", "running"])
    end = sa.case((ti.c.state.is_(None) | ~holds_it_now, ti.c.end_date))
    earlier, is_its = _earlier_tries(reader)
    is_another = sa.or_(ti.c.start_date != earlier.c.start_date, holds_it_now)
    may_have_one = ti.c.try_number > sa.case((ti.c.state.in_(["success", "running"]), 1), else_=0)
    parts = [
        tries(ti, end, holds_it_now | ti.c.end_date.isnot(None)),
        tries(earlier, earlier.c.end_date, may_have_one, is_another).select_from(sa.join(ti.source, earlier, is_its)),
    ]
    found = sa.union_all(*parts).subquery("found")
    statement = sa.select(found).order_by(sa.case((found.c.pool.in_(list(pools)), 0), else_=1)).limit(_MOST_TRIES)
    return [Overlap(Ref.task(*row[:4]), row[4], row[5], row[6], row[7] or now) for row in reader.each(statement)]


def _earlier_tries(reader: Reader) -> tuple[Any, Any]:
    """The records of ended tries, and the condition that joins them to `task_instance`."""
    tables = reader.tables
    records = tables.task_instance_history if tables.has("task_instance_history") else tables.task_fail
    queued = records.c.queued_dttm if records.has("queued_dttm") else records.c.start_date.label("queued_dttm")
    ended = sa.select(*task_key(records), queued, records.c.start_date, records.c.end_date)
    ended = ended.where(records.c.end_date.isnot(None))
    if reader.dialect == "postgresql":
        # The offset keeps the planner from making this a plain join, for which it would read the whole table.
        return ended.where(same_task(records, tables.task_instance)).offset(0).lateral("earlier"), sa.true()
    earlier = ended.subquery("earlier")
    return earlier, same_task(earlier, tables.task_instance)


def _runs_under_way(reader: Reader, waiting: Run, periods: Sequence[Period]) -> Any:
    dag, run = reader.tables.dag, reader.tables.dag_run
    first, last = min(each[0] for each in periods), max(each[1] for each in periods)
    latest = run.alias("latest")

    def had_not_ended(each: Table) -> Any:
        return each.c.end_date.is_(None) | (each.c.end_date >= first)

    # It gives the run's id itself. To join `dag_run` again, PostgreSQL would read all of it.
    last_by_then = (
        by_date(sa.select(sa.case((had_not_ended(latest), latest.c.run_id))), latest)
        .where(latest.c.dag_id == dag.c.dag_id, latest.c.logical_date <= last)
        .where(sa.func.coalesce(latest.c.start_date, latest.c.logical_date) <= last)
        .order_by(latest.c.logical_date.desc())
        .limit(1)
    )
    # A clear resets the start of a run, so that cannot rule out one that was created earlier.
    began = sa.or_(run.c.start_date <= last, run.c.id <= waiting.id)
    under_way = sa.select(run.c.dag_id, run.c.run_id).where(began, had_not_ended(run))
    return sa.union(
        under_way.where(run.c.id.between(waiting.id - _NEAR_IDS, waiting.id + _NEAR_IDS)),
        under_way.where(in_run_state(run, "running")),
        sa.select(dag.c.dag_id, last_by_then.scalar_subquery()),
    ).cte("runs")


def overlapping_runs(reader: Reader, dag_id: str, period: Period) -> list[Run]:
    """The DAG's runs that were running in the period, of the last ones that had started by its end."""
    run, latest = reader.tables.dag_run, reader.tables.dag_run.alias("latest")
    started = sa.select(latest.c.id).where(latest.c.start_date < period[1])
    ids = union_of(latest_runs(latest, started, dag_id, _MOST_RUNS)).subquery("ids")
    return read_runs(reader, run.c.id == ids.c.id, in_run_state(run, "running") | (run.c.end_date > period[0]))
