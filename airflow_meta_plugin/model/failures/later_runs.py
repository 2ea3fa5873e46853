"""Whether a failed task has passed in a later run.

A task that fails every minute has a thousand failures a day, so the later runs are searched once for each task, and not
for each failure.
"""

from __future__ import annotations

from typing import Any, Iterator

import sqlalchemy as sa

from airflow_meta_plugin.core.states import UNFINISHED
from airflow_meta_plugin.db.records import date_of, dates_of
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.db.sql.hints import by_date
from airflow_meta_plugin.db.tables import Tables

_SAME_TYPE, _OTHER_TYPE = "last_pass_of_same_type", "last_pass_of_other_type"
_NO_LIMIT = sa.literal_column(str(2**31))


def with_last_passes(tables: Tables, failures: Any) -> Any:
    """Adds the columns that `passed_later` reads to a subquery of task instance keys and `ended`."""
    run = tables.dag_run.alias("failed_run")

    def of_its_run(column: Any) -> Any:
        # Not a join, for which PostgreSQL would walk all runs to get the order that the windows need.
        return sa.select(column).where(same_run(run, failures)).correlate(failures).scalar_subquery()

    of_run = (of_its_run(run.c.run_type).label("run_type"), of_its_run(date_of(run)).label("run_date"))
    with_runs = sa.select(failures, *of_run).subquery("with_runs")
    position = sa.func.row_number().over(partition_by=_same_task(with_runs), order_by=with_runs.c.run_date)
    dated = sa.select(with_runs, position.label("position")).subquery("dated")
    last_passes = [
        sa.func.max(sa.case((dated.c.position == 1, date)))
        .over(partition_by=_same_task(dated))
        .label(f"{name}_{number}")
        for name in (_SAME_TYPE, _OTHER_TYPE)
        for number, date in enumerate(_last_passes(tables, dated, of_same_type=name == _SAME_TYPE))
    ]
    return sa.select(dated, *last_passes).subquery("with_last_passes")


def _same_task(failures: Any) -> list[Any]:
    return [failures.c.dag_id, failures.c.task_id, failures.c.run_type]


def passed_later(tables: Tables, failures: Any) -> Any:
    """A condition on the result of `with_last_passes`."""

    def is_later(name: str) -> Any:
        return sa.or_(*(each > failures.c.run_date for each in failures.c if each.name.startswith(name)))

    # A manual run is dated after the next scheduled one, although it ran before it.
    ran_later = _last_passes(tables, failures, of_same_type=False, ended_since=failures.c.ended)
    in_another_type = sa.case((is_later(_OTHER_TYPE), sa.func.coalesce(*ran_later, sa.null())))
    return is_later(_SAME_TYPE) | in_another_type.isnot(None)


def _last_passes(tables: Tables, failure: Any, *, of_same_type: bool, ended_since: Any = None) -> Iterator[Any]:
    """The date of the last later run in which the task passed: one scalar subquery for each of `dates_of`."""
    later = tables.dag_run.alias("later")
    of_type = later.c.run_type == failure.c.run_type if of_same_type else later.c.run_type != failure.c.run_type
    for date, applies in dates_of(later):
        runs = sa.select(date.label("date"), later.c.dag_id, later.c.run_id).correlate(failure)
        runs = runs.where(later.c.dag_id == failure.c.dag_id, applies, date > failure.c.run_date, of_type)
        if date is later.c.logical_date:
            passes = by_date(runs.with_only_columns(date), later).where(_passed_in(tables, later, failure, ended_since))
            yield passes.order_by(date.desc()).limit(1).scalar_subquery()
        else:
            # No index has this order. The limit makes the database sort first, and so stop at the last pass.
            ordered = runs.order_by(date.desc()).limit(_NO_LIMIT).subquery("undated")
            passes = sa.select(ordered.c.date).where(_passed_in(tables, ordered, failure, ended_since))
            yield passes.correlate(failure).order_by(ordered.c.date.desc()).limit(1).scalar_subquery()


def _passed_in(tables: Tables, run: Any, failure: Any, ended_since: Any) -> Any:
    its = tables.task_instance.alias("its")

    def has(*conditions: Any) -> Any:
        """A scalar subquery, which no database turns into a join over the task's whole history."""
        rows = sa.select(its.c.map_index).where(same_run(its, run), its.c.task_id == failure.c.task_id, *conditions)
        return rows.limit(1).correlate_except(its.source).scalar_subquery().isnot(None)

    in_order = [] if ended_since is None else [its.c.end_date.is_(None) | (its.c.end_date >= ended_since)]
    return has(its.c.state == "success", *in_order) & ~has(its.c.state.in_(["failed", *UNFINISHED]))
