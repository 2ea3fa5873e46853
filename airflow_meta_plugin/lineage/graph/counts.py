"""How many failed tries, reschedules and XComs each task of a run has. Counted in SQL, whatever the page shows."""

from __future__ import annotations

from typing import Any, Callable

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import RunRef
from airflow_meta_plugin.core.viewer import DENIED, EVERYTHING
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.recency import after_given_id
from airflow_meta_plugin.db.records import reschedules_by_task, xcoms_of_run
from airflow_meta_plugin.db.sql.reuse import built_once, given, of_given_run
from airflow_meta_plugin.lineage.graph.nodes import Badges
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.model.tries import failed_tries


def load_badges(reader: Reader, run: RunRef, omitted: list[str], logged_after: int | None) -> dict[str, Badges]:
    """By task id. The run's events have higher ids than `logged_after`. An `omitted` section is not counted."""

    def by_task(section: str, statement: Callable[..., Any], *options: bool) -> dict[str, int]:
        if section in omitted:
            return {}
        rows = reader.each(statement(reader, *options), dag_id=run.dag_id, run_id=run.run_id, after=logged_after)
        return {task_id: int(total or 0) for task_id, total in rows}

    counts = (
        by_task("attempts", _failed_tries, "events" not in omitted, logged_after is not None),
        by_task("reschedules", _reschedules),
        by_task("xcoms", _xcoms),
    )
    return {task_id: Badges(*(each.get(task_id, 0) for each in counts)) for task_id in set().union(*counts)}


@built_once
def _failed_tries(reader: Reader, with_events: bool, skips_old_events: bool) -> Any:
    logged = after_given_id(reader.tables.log, skips_old_events)
    of_run = TaskFilter(dag_id=given("dag_id"), run_id=given("run_id"))
    tries = failed_tries(reader, of_run, EVERYTHING if with_events else DENIED, logged)
    return sa.select(tries.c.task_id, sa.func.sum(tries.c.failures)).group_by(tries.c.task_id)


@built_once
def _reschedules(reader: Reader) -> Any:
    pokes, _, owner = reschedules_by_task(reader, of_given_run)
    counted = sa.select(owner.c.task_id, sa.func.count()).select_from(pokes)
    return counted.where(of_given_run(owner)).group_by(owner.c.task_id)


@built_once
def _xcoms(reader: Reader) -> Any:
    xcom, of_run = reader.tables.xcom, xcoms_of_run(reader.tables, given("dag_id"), given("run_id"))
    return sa.select(xcom.c.task_id, sa.func.count()).where(of_run).group_by(xcom.c.task_id)
