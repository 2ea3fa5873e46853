"""What a query is, and what it is given to build its statement."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Callable, Dict

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import DAG_ID, RUN_ID, SINCE, TASK_ID, UNTIL, Parameter
from airflow_meta_plugin.core.permissions import needed_to_read
from airflow_meta_plugin.core.viewer import Resource, Scope, Viewer
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, in_scope
from airflow_meta_plugin.db.tables import Table, Tables

BY_TASK = (DAG_ID, RUN_ID, TASK_ID)
BY_TIME = (SINCE, UNTIL)

ResultRow = Dict[str, Any]


@dataclass(frozen=True)
class QueryContext:
    reader: Reader
    viewer: Viewer
    now: datetime
    # The parsed parameters; ids are spelled as they are stored.
    values: dict[str, Any]
    scope: Scope
    # What the reader must know to trust the rows, such as a window that was applied.
    notes: list[Message] = field(default_factory=list)

    @property
    def tables(self) -> Tables:
        return self.reader.tables

    @property
    def wanted(self) -> int:
        """How many rows reach the end of the page, and tell whether there are more."""
        return self.values["offset"] + self.values["limit"] + 1

    def filters(self, table: Table, *names: str) -> list[Any]:
        """The viewer's DAGs, and each of `dag_id` and `names` that was given, as conditions on `table`."""
        return [in_scope(table.c.dag_id, self.scope), *self.equal(table, "dag_id", *names)]

    def task_filters(self, table: Table) -> list[Any]:
        return self.filters(table, "run_id", "task_id")

    def equal(self, table: Table, *names: str) -> list[Any]:
        return [table.c[name] == self.values[name] for name in names if self.values.get(name) is not None]

    def between(self, column: Any) -> list[Any]:
        since, until = self.values["since"], self.values["until"]
        return [*([column >= since] if since else []), *([column <= until] if until else [])]

    def default_window(self, length: timedelta) -> None:
        """Bounds a question that would otherwise read all of history, unless a run or a start is given."""
        if self.values["since"] is None and self.values.get("run_id") is None:
            self.values["since"] = (self.values["until"] or self.now) - length
            covered = Message(
                "Covers the {length} from {since}. Set `since` to look further back.",
                length=length,
                since=self.values["since"],
            )
            self.notes.append(covered)


@dataclass(frozen=True)
class Query:
    name: str
    question: Message
    how_to_read: Message
    when_empty: Message
    # The tables that it shows rows of, on any version. The viewer needs the permission for each.
    reads: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    # The statement, in a total order and without a limit.
    select: Callable[[QueryContext], Any]
    # Tables that only narrow or label the rows. `select` must leave out what the viewer may not read of them.
    also_reads: tuple[str, ...] = ()
    # Why this database cannot answer, or None if it can.
    unavailable: Callable[[Tables], Message | None] = lambda tables: None
    # What is done to each row after SQL.
    finish: Callable[[ResultRow], ResultRow] = lambda row: row

    @property
    def tables(self) -> tuple[str, ...]:
        return (*self.reads, *self.also_reads)

    @property
    def needs(self) -> tuple[Resource, ...]:
        """The ids that the viewer may read under all of these become `QueryContext.scope`."""
        return needed_to_read(self.reads)


def query(question: Message, **declared: Any) -> Callable[[Callable[[QueryContext], Any]], Query]:
    """Declares the decorated function as the query of its name."""
    return lambda select: Query(select.__name__, question, select=select, **declared)


def columns(table: Table, names: str) -> list[Any]:
    return [table.c[name] for name in names.split()]


def task_key(table: Table) -> list[Any]:
    return [table.c[name] for name in TASK_KEY]
