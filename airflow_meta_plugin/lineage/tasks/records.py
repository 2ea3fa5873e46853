"""Loads each kind of record for one page of a run's task instances, in a fixed number of statements."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Callable, Hashable, Iterable, Sequence, TypeVar

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import UNMAPPED
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.recency import after_given_id
from airflow_meta_plugin.db.records import logged_for_run
from airflow_meta_plugin.db.sql.hints import by_one_index
from airflow_meta_plugin.db.sql.reuse import GivenIndexes, among_given_indexes, built_once, given, of_given_run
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

    @cached_property
    def _indexes(self) -> GivenIndexes:
        return GivenIndexes(self.tasks)

    def read(self, reader: Reader, statement: Callable[..., Any], *options: Hashable, **more: Any) -> list[Any]:
        """For a `built_once` statement whose first option is the `terms` for `of_page`."""
        run = self.run
        return reader.rows(
            statement(reader, self._indexes.terms, *options),
            dag_id=run.dag_id,
            run_id=run.run_id,
            logical_date=run.logical_date,
            skip_latest=self.skip_latest,
            per_task=self.per_task,
            furthest_back=self.skip_latest + self.per_task,
            **self._indexes.values,
            **more,
        )


def of_page(table: Any, terms: int) -> Any:
    return of_given_run(table) & among_given_indexes(table, terms)


def is_listed(back: Any) -> Any:
    """Whether a record is on the page. `back` numbers a task's records from the latest, which is 1."""
    return (back > given("skip_latest")) & (back <= given("furthest_back"))


def load_instances(reader: Reader, page: Selection) -> dict[TaskKey, InstanceDetails]:
    return {key: rows[0] for key, rows in _load(reader, page, "task_instance", InstanceDetails).items()}


def load_history(reader: Reader, page: Selection) -> dict[TaskKey, list[HistoryRow]]:
    return _load(reader, page, "task_instance_history", HistoryRow)


def load_failures(reader: Reader, page: Selection) -> dict[TaskKey, list[TaskFailRow]]:
    return _load(reader, page, "task_fail", TaskFailRow, "id")


def load_map_lengths(reader: Reader, page: Selection) -> dict[TaskKey, int]:
    return {(row.task_id, row.map_index): row.length for row in page.read(reader, _rows, "task_map", ("length",), ())}


def load_xcoms(reader: Reader, page: Selection) -> dict[TaskKey, list[XCom]]:
    return _by_task(sorted(page.read(reader, _xcoms), key=lambda row: (row.timestamp, row.key)), XCom)


@built_once
def _xcoms(reader: Reader, terms: int) -> Any:
    xcom = reader.tables.xcom
    # Unsorted, since MySQL cannot sort rows that hold large JSON.
    sized = _select(xcom, "key").add_columns(sa.func.coalesce(xcom.bytes_in("value"), 0), xcom.c.timestamp)
    return sized.where(of_page(xcom, terms))


def load_events(reader: Reader, page: Selection, logged_after: int | None) -> dict[TaskKey, list[LogRow]]:
    """What the tasks and the scheduler logged. People's requests are read by `model.actions`."""
    is_mapped = any(map_index != UNMAPPED for _, map_index in page.tasks)
    return _by_task(page.read(reader, _events, is_mapped, logged_after is not None, after=logged_after), LogRow)


@built_once
def _events(reader: Reader, terms: int, is_mapped: bool, skips_old_events: bool) -> Any:
    log = reader.tables.log
    routine = sa.case((log.c.event.in_(_ROUTINE_EVENTS), 1), else_=0)
    ending = sa.case((log.c.event.in_(ENDING_EVENTS), 1), else_=0)
    of_tasks = (
        by_one_index(_select(log, "id", "dttm", "event", "owner"), log)
        .add_columns(log.optional("try_number"), routine.label("routine"), ending.label("ending"))
        .where(log.c.dag_id == given("dag_id"), among_given_indexes(log, terms), log.c.dttm.isnot(None))
        .where(after_given_id(log, skips_old_events))
    )
    ways = logged_for_run(log, given("run_id"), given("logical_date"))
    # Given an OR, PostgreSQL may read a mapped task's events of all runs.
    events = sa.union_all(*map(of_tasks.where, ways if is_mapped else [sa.or_(*ways)])).subquery("events")
    alike = [events.c.task_id, events.c.map_index, events.c.routine, events.c.ending]
    back = sa.func.row_number().over(partition_by=alike, order_by=events.c.id.desc())
    total = sa.func.count().over(partition_by=alike)
    numbered = sa.select(events, back.label("back"), total.label("total")).subquery()
    of_note = sa.and_(numbered.c.routine == 0, numbered.c.back <= MAX_EVENTS_OF_NOTE)
    listed = _select(numbered, *LogRow._fields).where(
        numbered.c.event.isnot(None), of_note | is_listed(numbered.c.back)
    )
    return listed.order_by(numbered.c.dttm, numbered.c.id)


def _load(reader: Reader, page: Selection, name: str, row: Any, *order_by: str) -> dict[TaskKey, list[Any]]:
    """The page's rows of a table, as named tuples of the class `row`. Empty if this Airflow lacks the table."""
    return _by_task(page.read(reader, _rows, name, row._fields, order_by), row) if reader.tables.has(name) else {}


@built_once
def _rows(reader: Reader, terms: int, name: str, columns: Sequence[str], order_by: Sequence[str]) -> Any:
    table = reader.tables[name]
    return _select(table, *columns).where(of_page(table, terms)).order_by(*(table.c[each] for each in order_by))


def _select(table: Any, *names: str) -> Any:
    return sa.select(table.c.task_id, table.c.map_index, *(table.c[name] for name in names))


def _by_task(rows: Iterable[Any], make: Callable[..., T]) -> dict[TaskKey, list[T]]:
    grouped = defaultdict(list)
    for task_id, map_index, *values in rows:
        grouped[task_id, map_index].append(make(*values))
    return grouped
