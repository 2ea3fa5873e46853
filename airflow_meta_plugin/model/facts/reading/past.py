"""Finds runs by their place in time, each with one probe of an index."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Collection, Iterable

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.db.sql.hints import by_date, through_runs
from airflow_meta_plugin.db.sql.reuse import built_once, given_list
from airflow_meta_plugin.model.facts.rows import Run, read_runs, select_runs

# Each date takes two searches. The nearest runs only add a sentence, so a backlog of sensors goes without.
_MOST_DATES = 20


def _picked(reader: Reader, picks: Any) -> Any:
    """For a statement that gives pairs of a key and the id of a run."""
    run, picked = reader.tables.dag_run, picks.subquery("picked")
    return select_runs(reader).add_columns(picked.c.for_key).where(run.c.id == picked.c.run_key)


def _with_keys(rows: Iterable[tuple[Any, ...]]) -> list[tuple[Any, Run]]:
    return [(row[-1], Run._make(row[:-1])) for row in rows]


def _runs_picked(reader: Reader, picks: Any) -> list[tuple[Any, Run]]:
    return _with_keys(reader.each(_picked(reader, picks)))


def previous_runs(reader: Reader, run_keys: Collection[int], *, with_manual: bool) -> dict[int, Run]:
    run, earlier = reader.tables.dag_run.alias("this_run"), reader.tables.dag_run.alias("earlier")
    previous = (
        by_date(sa.select(earlier.c.id), earlier)
        .where(earlier.c.dag_id == run.c.dag_id, earlier.c.logical_date < run.c.logical_date)
        .where(sa.true() if with_manual else earlier.c.run_type != "manual")
        .order_by(earlier.c.logical_date.desc())
        .limit(1)
    )
    picks = sa.select(run.c.id.label("for_key"), previous.scalar_subquery().label("run_key"))
    return dict(_runs_picked(reader, picks.where(run.c.id.in_(list(run_keys)))))


def last_runs(reader: Reader, dag_ids: Collection[str], *, finished: bool = False) -> dict[str, Run]:
    """Each DAG's run with the latest logical date or, if that is newer, its latest run without one."""
    found = _with_keys(reader.each(_last_runs(reader, finished), dags=list(dag_ids)))
    return dict(sorted(found, key=lambda pair: pair[1].id))


@built_once
def _last_runs(reader: Reader, finished: bool) -> Any:
    dag, run = reader.tables.dag, reader.tables.dag_run.alias("candidate")
    of_dag = by_date(sa.select(run.c.id), run).where(run.c.dag_id == dag.c.dag_id).limit(1)
    if finished:
        of_dag = of_dag.where(run.c.state.in_(["success", "failed"]))
    dated = of_dag.where(run.c.logical_date.isnot(None)).order_by(run.c.logical_date.desc())
    undated = of_dag.where(run.c.logical_date.is_(None)).order_by(run.c.id.desc())
    picks = (
        sa.select(dag.c.dag_id.label("for_key"), pick.scalar_subquery().label("run_key")).where(
            dag.c.dag_id.in_(given_list("dags"))
        )
        for pick in (dated, undated)
    )
    return _picked(reader, sa.union_all(*picks))


def runs_at(reader: Reader, dates: Collection[tuple[str, datetime]]) -> dict[tuple[str, datetime], Run]:
    run = reader.tables.dag_run
    runs = read_runs(
        reader, run.c.dag_id.in_({each[0] for each in dates}), run.c.logical_date.in_({each[1] for each in dates})
    )
    found = {(each.dag_id, each.logical_date): each for each in runs}
    return {key: found[key] for key in dates if key in found}


def runs_around(reader: Reader, dates: Collection[tuple[str, datetime]]) -> dict[tuple[str, datetime], list[Run]]:
    """The last run before each date, and the first after it."""
    run, chosen = reader.tables.dag_run.alias("near"), sorted(dates)[:_MOST_DATES]
    date = run.c.logical_date
    picks = [
        sa.select(
            sa.literal_column(str(position)).label("for_key"),
            sa.select(run.c.id)
            .where(run.c.dag_id == dag_id, side)
            .order_by(order)
            .limit(1)
            .scalar_subquery()
            .label("run_key"),
        )
        for position, (dag_id, wanted) in enumerate(chosen)
        for side, order in ((date < wanted, date.desc()), (date > wanted, date.asc()))
    ]
    found: dict[tuple[str, datetime], list[Run]] = {each: [] for each in chosen}
    for position, near in sorted(
        _runs_picked(reader, sa.union_all(*picks)), key=lambda pair: str(pair[1].logical_date)
    ):
        found[chosen[position]].append(near)
    return found


def ran_before(reader: Reader, tasks: Collection[tuple[int, str]]) -> set[tuple[int, str]]:
    """Of these pairs of a run's id and a task id: those whose task has a row in a run with an earlier date."""
    run, ti = reader.tables.dag_run, reader.tables.task_instance
    old_run, old_ti = run.alias("old_run"), ti.alias("old_ti")
    earlier = sa.exists().where(
        sa.and_(
            same_run(old_run, old_ti),
            old_ti.c.dag_id == ti.c.dag_id,
            old_ti.c.task_id == ti.c.task_id,
            old_run.c.logical_date < run.c.logical_date,
        )
    )
    rows = reader.rows(
        through_runs(sa.select(run.c.id, ti.c.task_id), run)
        .where(same_run(run, ti), run.c.id.in_({each[0] for each in tasks}))
        .where(ti.c.task_id.in_({each[1] for each in tasks}), earlier)
        .distinct()
    )
    return {(row.id, row.task_id) for row in rows}
