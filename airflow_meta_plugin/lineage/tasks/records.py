"""Loads each kind of record for one page of a run's task instances, in a fixed number of statements."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Callable, Iterable, Sequence, TypeVar

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import logged_for_run
from airflow_meta_plugin.db.sql.conditions import among_tasks
from airflow_meta_plugin.db.sql.hints import by_one_index
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.lineage.results import RunFacts, XCom
from airflow_meta_plugin.lineage.rows import HistoryRow, InstanceDetails, LogRow, TaskFailRow, TaskKey
from airflow_meta_plugin.lineage.tasks.attempts import ENDING_EVENTS

T = TypeVar("T")

MAX_EVENTS_OF_NOTE = 200
# A sensor logs these at every poke.
_ROUTINE_EVENTS = ("running", "up_for_reschedule", "deferred")


@dataclass(frozen=True)
class Selection:
    """The task instances whose records are read."""

    run: RunFacts
    tasks: list[TaskKey]
    # How many of each task's reschedules and routine events to load, counted back from the latest.
    per_task: int
    skip_latest: int = 0

    def rows_of(self, table: Table) -> list[Any]:
        return [table.c.dag_id == self.run.dag_id, table.c.run_id == self.run.run_id, among_tasks(table, self.tasks)]

    def holds(self, back: Any) -> Any:
        """Whether a record is on the page. `back` numbers a task's records from the latest, which is 1."""
        return back.between(self.skip_latest + 1, self.skip_latest + self.per_task)


def load_instances(reader: Reader, page: Selection) -> dict[TaskKey, InstanceDetails]:
    return {key: rows[0] for key, rows in _load(reader, page, "task_instance", InstanceDetails).items()}


def load_history(reader: Reader, page: Selection) -> dict[TaskKey, list[HistoryRow]]:
    return _load(reader, page, "task_instance_history", HistoryRow)


def load_failures(reader: Reader, page: Selection) -> dict[TaskKey, list[TaskFailRow]]:
    return _load(reader, page, "task_fail", TaskFailRow, order_by=["id"])


def load_map_lengths(reader: Reader, page: Selection) -> dict[TaskKey, int]:
    task_map = reader.tables.task_map
    rows = reader.rows(_select(task_map, "length").where(*page.rows_of(task_map)))
    return {(row.task_id, row.map_index): row.length for row in rows}


def load_xcoms(reader: Reader, page: Selection) -> dict[TaskKey, list[XCom]]:
    xcom = reader.tables.xcom
    # Unsorted, since MySQL cannot sort rows that hold large JSON.
    sized = _select(xcom, "key").add_columns(sa.func.coalesce(xcom.bytes_in("value"), 0), xcom.c.timestamp)
    rows = reader.rows(sized.where(*page.rows_of(xcom)))
    return _by_task(sorted(rows, key=lambda row: (row.timestamp, row.key)), XCom)


def load_events(reader: Reader, page: Selection, recent: Any) -> dict[TaskKey, list[LogRow]]:
    """What the tasks and the scheduler logged. People's requests are read by `model.actions`."""
    log = reader.tables.log
    routine = sa.case((log.c.event.in_(_ROUTINE_EVENTS), 1), else_=0)
    ending = sa.case((log.c.event.in_(ENDING_EVENTS), 1), else_=0)
    of_tasks = (
        by_one_index(_select(log, "id", "dttm", "event", "owner"), log)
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
    statement = _select(numbered, *LogRow._fields).where(
        numbered.c.event.isnot(None), of_note | page.holds(numbered.c.back)
    )
    return _by_task(reader.rows(statement.order_by(numbered.c.dttm, numbered.c.id)), LogRow)


def _load(
    reader: Reader, page: Selection, name: str, row: Any, order_by: Sequence[str] = ()
) -> dict[TaskKey, list[Any]]:
    """The page's rows of a table, as named tuples of the class `row`. Empty if this Airflow lacks the table."""
    if not reader.tables.has(name):
        return {}
    table = reader.tables[name]
    statement = _select(table, *row._fields).where(*page.rows_of(table)).order_by(*(table.c[each] for each in order_by))
    return _by_task(reader.rows(statement), row)


def _select(table: Any, *names: str) -> Any:
    return sa.select(table.c.task_id, table.c.map_index, *(table.c[name] for name in names))


def _by_task(rows: Iterable[Any], make: Callable[..., T]) -> dict[TaskKey, list[T]]:
    grouped = defaultdict(list)
    for task_id, map_index, *values in rows:
        grouped[task_id, map_index].append(make(*values))
    return grouped
