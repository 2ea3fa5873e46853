"""Loads each kind of record for one page of a run's task instances, in a fixed number of statements."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Iterable

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import logged_for_run
from airflow_meta_plugin.db.sql.conditions import among_tasks
from airflow_meta_plugin.db.sql.hints import by_one_index
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.lineage.attempts import ENDING_EVENTS
from airflow_meta_plugin.lineage.results import RunFacts, TaskKey

MAX_EVENTS_OF_NOTE = 200
# A sensor logs these at every poke.
_ROUTINE_EVENTS = ("running", "up_for_reschedule", "deferred")


@dataclass(frozen=True)
class Selection:
    run: RunFacts
    tasks: list[TaskKey]
    # How many of each task's reschedules and routine events to load, counted back from the latest.
    per_task: int
    skip_latest: int = 0

    def rows_of(self, table: Table) -> list[Any]:
        return [table.c.dag_id == self.run.dag_id, table.c.run_id == self.run.run_id, among_tasks(table, self.tasks)]

    def holds(self, back: Any) -> Any:
        """For a record's place among its task's, where the latest is 1."""
        return back.between(self.skip_latest + 1, self.skip_latest + self.per_task)


def load_instances(reader: Reader, page: Selection) -> dict[TaskKey, Any]:
    ti = reader.tables.task_instance
    statement = _select(ti, "state try_number start_date end_date hostname operator queued_dttm")
    return {(row.task_id, row.map_index): row for row in reader.rows(statement.where(*page.rows_of(ti)))}


def load_history(reader: Reader, page: Selection) -> dict[TaskKey, list[Any]]:
    if not reader.tables.has("task_instance_history"):
        return {}
    history = reader.tables.task_instance_history
    statement = _select(history, "state try_number start_date end_date hostname").where(*page.rows_of(history))
    return _by_task(reader.rows(statement))


def load_failures(reader: Reader, page: Selection) -> dict[TaskKey, list[Any]]:
    if not reader.tables.has("task_fail"):
        return {}
    fail = reader.tables.task_fail
    return _by_task(reader.rows(_select(fail, "start_date end_date").where(*page.rows_of(fail)).order_by(fail.c.id)))


def load_map_lengths(reader: Reader, page: Selection) -> dict[TaskKey, int]:
    task_map = reader.tables.task_map
    rows = reader.rows(_select(task_map, "length").where(*page.rows_of(task_map)))
    return {(row.task_id, row.map_index): row.length for row in rows}


def load_xcoms(reader: Reader, page: Selection) -> dict[TaskKey, list[Any]]:
    xcom = reader.tables.xcom
    # Unsorted, since MySQL cannot sort rows that hold large JSON.
    sized = _select(xcom, "key timestamp").add_columns(sa.func.coalesce(xcom.bytes_in("value"), 0).label("bytes"))
    rows = reader.rows(sized.where(*page.rows_of(xcom)))
    return _by_task(sorted(rows, key=lambda row: (row.timestamp, row.key)))


def load_events(reader: Reader, page: Selection, recent: Any) -> dict[TaskKey, list[Any]]:
    """The events of the tasks and the scheduler, not people's requests."""
    log = reader.tables.log
    routine = sa.case((log.c.event.in_(_ROUTINE_EVENTS), 1), else_=0)
    ending = sa.case((log.c.event.in_(ENDING_EVENTS), 1), else_=0)
    of_tasks = (
        by_one_index(_select(log, "id dttm event owner"), log)
        .add_columns(log.optional("try_number"), routine.label("routine"), ending.label("ending"))
        .where(log.c.dag_id == page.run.dag_id, among_tasks(log, page.tasks), log.c.dttm.isnot(None), recent)
    )
    ways = logged_for_run(log, page.run.run_id, page.run.logical_date)
    # Given an OR, PostgreSQL may read a mapped task's events of all runs.
    is_mapped = any(map_index != UNMAPPED for _, map_index in page.tasks)
    events = sa.union_all(*map(of_tasks.where, ways if is_mapped else [sa.or_(*ways)])).subquery("events")
    alike = [events.c.task_id, events.c.map_index, events.c.routine, events.c.ending]
    back = sa.func.row_number().over(partition_by=alike, order_by=events.c.id.desc())
    total = sa.func.count().over(partition_by=alike)
    numbered = sa.select(events, back.label("back"), total.label("total")).subquery()
    of_note = sa.and_(numbered.c.routine == 0, numbered.c.back <= MAX_EVENTS_OF_NOTE)
    statement = sa.select(numbered).where(of_note | page.holds(numbered.c.back))
    return _by_task(reader.rows(statement.order_by(numbered.c.dttm, numbered.c.id)))


def _select(table: Table, names: str) -> Any:
    return sa.select(table.c.task_id, table.c.map_index, *(table.c[name] for name in names.split()))


def _by_task(rows: Iterable[Any]) -> dict[TaskKey, list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.task_id, row.map_index].append(row)
    return grouped
