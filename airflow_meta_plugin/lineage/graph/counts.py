"""How many failed tries, reschedules and XComs each task of a run has. Counted in SQL, whatever the page shows."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import RunRef
from airflow_meta_plugin.core.viewer import DENIED, EVERYTHING
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import reschedules_by_task, xcoms_of_run
from airflow_meta_plugin.lineage.graph.nodes import Badges
from airflow_meta_plugin.model.task_filter import TaskFilter
from airflow_meta_plugin.model.tries import failed_tries


def load_badges(reader: Reader, run: RunRef, omitted: list[str], logged: Any) -> dict[str, Badges]:
    """By task id. `logged` narrows the event log to the run's time. An `omitted` section is not counted."""
    of_run, xcom = TaskFilter(dag_id=run.dag_id, run_id=run.run_id), reader.tables.xcom

    def by_task(section: str, task_id: Any, total: Any, source: Any, *conditions: Any) -> dict[str, int]:
        statement = sa.select(task_id, total).select_from(source).where(*conditions).group_by(task_id)
        return {} if section in omitted else {row[0]: int(row[1] or 0) for row in reader.rows(statement)}

    tries = failed_tries(reader, of_run, DENIED if "events" in omitted else EVERYTHING, logged)
    pokes, _, owner = reschedules_by_task(reader)
    counts = (
        by_task("attempts", tries.c.task_id, sa.func.sum(tries.c.failures), tries),
        by_task("reschedules", owner.c.task_id, sa.func.count(), pokes, *of_run.on_tasks(owner)),
        by_task("xcoms", xcom.c.task_id, sa.func.count(), xcom, xcoms_of_run(reader.tables, run.dag_id, run.run_id)),
    )
    return {task_id: Badges(*(each.get(task_id, 0) for each in counts)) for task_id in set().union(*counts)}
