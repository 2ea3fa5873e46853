"""Compares every live run with its DAG's usual length, in one statement. A backlog can have tens of thousands."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.settings import seconds
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import is_live, run_date
from airflow_meta_plugin.db.sql.conditions import seconds_between
from airflow_meta_plugin.db.sql.reuse import built_once, given, given_list
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.durations import FEWEST_SUCCESSES
from airflow_meta_plugin.model.timing.runs import (
    USUAL_RUNS,
    counted_from,
    due,
    has_succeeded,
    latest_runs,
    number,
    word,
)

BEHIND_BY = seconds("late_run_seconds", 300, "How far past its usual end a live run must be, at least, to be late.")
# Beyond that setting, a run must be behind by half its length, but by no more than this.
_LONGEST_MARGIN = 3600
_NO_HISTORY, _BEHIND, _HAS_A_LIMIT = 0, 1, 2


class LiveRun(NamedTuple):
    # `dag_run.id`
    id: int
    counted_from: datetime
    usual: timedelta
    # The run that took the usual time, and when that was counted from.
    example_run_id: str
    example_id: int
    example_from: datetime
    deadline: datetime | None
    due: datetime


class LiveRuns(NamedTuple):
    # The furthest behind first, in both lists.
    behind: list[LiveRun]
    count_behind: int
    # Not behind, but with a deadline, or in one of the DAGs that were named.
    with_limits: list[LiveRun]
    count_with_limits: int
    dags_without_history: int


def compare_live_runs(
    reader: Reader, dag_ids: list[str], with_limits: list[str], now: datetime, margin: float, most: int
) -> LiveRuns:
    """Backfills and paused DAGs are left out: nobody expects their runs at the usual time."""
    statement = _comparison(reader, round(margin))
    rows = reader.rows(statement, dags=dag_ids, with_limits=with_limits, now=now, most=most)
    totals = {row.kind: row.total for row in rows}

    def of_kind(wanted: int) -> list[LiveRun]:
        own = sorted((row for row in rows if row.kind == wanted), key=lambda row: row.place)
        return [LiveRun(row.id, row.since, timedelta(seconds=row.usual), *row[6:]) for row in own]

    return LiveRuns(
        of_kind(_BEHIND),
        totals.get(_BEHIND, 0),
        of_kind(_HAS_A_LIMIT),
        totals.get(_HAS_A_LIMIT, 0),
        totals[_NO_HISTORY],
    )


@built_once
def _comparison(reader: Reader, margin: int) -> Any:
    run, dag = reader.tables.dag_run.alias("live"), reader.tables.dag
    watched = (
        sa.select(dag.c.dag_id).where(dag.c.dag_id.in_(given_list("dags")), sa.not_(dag.c.is_paused)).cte("watched")
    )
    usual, deadline = _usual_lengths(reader, watched), _deadline(reader, run)
    age = seconds_between(counted_from(run), sa.bindparam("now", type_=run.c.start_date.type))
    is_behind = sa.and_(
        age >= usual.c.slow + number(margin),
        (age * number(2) >= usual.c.slow * number(3)) | (age >= usual.c.slow + number(_LONGEST_MARGIN)),
    )
    has_a_limit = sa.or_(run.c.dag_id.in_(given_list("with_limits")), deadline.isnot(None))
    kind = sa.case((is_behind, number(_BEHIND)), (has_a_limit, number(_HAS_A_LIMIT)))
    compared = (
        sa.select(kind.label("kind"), (age - usual.c.usual).label("delay"), run.c.id, counted_from(run).label("since"))
        .add_columns(usual.c.usual, usual.c.example, deadline.label("deadline"), due(run).label("due"))
        .where(run.c.dag_id == usual.c.dag_id, is_live(run), run.c.run_type != word("backfill"))
        .where(counted_from(run).isnot(None))
        .subquery("compared")
    )
    place = sa.func.row_number().over(partition_by=compared.c.kind, order_by=[compared.c.delay.desc(), compared.c.id])
    ranked = (
        sa.select(compared, place.label("place"), sa.func.count().over(partition_by=compared.c.kind).label("total"))
        .where(compared.c.kind.isnot(None))
        .subquery("ranked")
    )
    example = reader.tables.dag_run.alias("example")
    of_example = (example.c.run_id, example.c.id.label("example_id"), counted_from(example).label("example_from"))
    listed = (
        sa.select(ranked.c.kind, ranked.c.total, ranked.c.place, ranked.c.id, ranked.c.since, ranked.c.usual)
        .add_columns(*of_example, ranked.c.deadline, ranked.c.due)
        .where(ranked.c.place <= given("most"), example.c.id == ranked.c.example)
    )
    count = [sa.select(sa.func.count()).select_from(each).scalar_subquery() for each in (watched, usual)]
    uncompared = sa.select(number(_NO_HISTORY), count[0] - count[1], *[sa.null()] * 9)
    return sa.union_all(listed, uncompared)


def _usual_lengths(reader: Reader, dags: Any) -> Any:
    """As `runs.usual_of`. `slow` is the upper quartile, so that a DAG whose runs vary widely is not late for that."""
    examples = _last_successes(reader, dags)
    of_dag = {"partition_by": examples.c.dag_id}
    ranked = sa.select(
        examples,
        sa.func.row_number().over(**of_dag, order_by=[examples.c.seconds, examples.c.id]).label("place"),
        sa.func.count().over(**of_dag).label("total"),
    ).subquery("by_length")
    place, total = ranked.c.place, ranked.c.total
    # Nothing is subtracted from a row's number, which is unsigned in MySQL.
    is_median = (place * number(2)).between(total, total + number(1))
    is_quartile = (place * number(4) + number(2)).between(total * number(3), total * number(3) + number(3))
    return (
        sa.select(
            ranked.c.dag_id,
            sa.func.max(sa.case((is_median, ranked.c.seconds))).label("usual"),
            sa.func.max(sa.case((is_median, ranked.c.id))).label("example"),
            sa.func.max(sa.case((is_quartile, ranked.c.seconds))).label("slow"),
        )
        .where(ranked.c.total >= number(FEWEST_SUCCESSES))
        .group_by(ranked.c.dag_id)
        .cte("usual")
    )


def _last_successes(reader: Reader, dags: Any) -> Any:
    run, found = reader.tables.dag_run.alias("example"), reader.tables.dag_run.alias("found")

    def figures(each: Table) -> list[Any]:
        length = seconds_between(counted_from(each), each.c.end_date)
        return [each.c.id, run_date(each).label("date"), length.label("seconds")]

    def latest(*columns: Any) -> list[Any]:
        successes = sa.select(*columns).where(has_succeeded(run)).correlate(dags)
        return latest_runs(run, successes, dags.c.dag_id, USUAL_RUNS)

    if reader.dialect == "sqlite":
        # It has no lateral join.
        parts = [
            sa.select(dags.c.dag_id, *figures(found)).join_from(dags, found, found.c.id.in_(ids))
            for ids in latest(run.c.id)
        ]
    else:
        laterals = (each.lateral() for each in latest(*figures(run)))
        parts = [sa.select(dags.c.dag_id, each).join_from(dags, each, sa.true()) for each in laterals]
    both = sa.union_all(*parts).subquery("successes")
    if len(parts) == 1:
        return both
    age = sa.func.row_number().over(partition_by=both.c.dag_id, order_by=[both.c.date.desc(), both.c.id.desc()])
    by_age = sa.select(both, age.label("age")).subquery("by_age")
    return sa.select(by_age).where(by_age.c.age <= number(USUAL_RUNS)).subquery("last_successes")


def _deadline(reader: Reader, run: Table) -> Any:
    if not reader.tables.has("deadline"):
        return sa.case((sa.false(), run.c.start_date))
    deadline = reader.tables.deadline
    return sa.select(sa.func.min(deadline.c.deadline_time)).where(deadline.c.dagrun_id == run.c.id).scalar_subquery()
