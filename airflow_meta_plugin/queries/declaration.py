"""What a query is, and what it is given to build its statement."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Callable, Dict, Mapping, Sequence

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import DAG_ID, RUN_ID, SINCE, TASK_ID, UNTIL, Parameter
from airflow_meta_plugin.core.permissions import needed_to_read
from airflow_meta_plugin.core.settings import Settings
from airflow_meta_plugin.core.viewer import Resource, Scope, Viewer
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import in_period, in_scope
from airflow_meta_plugin.db.tables import Table, Tables
from airflow_meta_plugin.model.task_filter import TaskFilter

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
    # Shown above the rows, such as the period that they cover.
    notes: list[Message] = field(default_factory=list)
    # By parameter, the values that the form should offer, where the data decides them.
    choices: dict[str, Sequence[str]] = field(default_factory=dict)

    @property
    def tables(self) -> Tables:
        return self.reader.tables

    @property
    def wanted(self) -> int:
        """How many rows to read: all up to the end of the page, and one more to tell whether a next page exists."""
        return self.values["offset"] + self.values["limit"] + 1

    @property
    def task_filter(self) -> TaskFilter:
        """The common parameters, for a statement that `model` builds."""
        return TaskFilter(self.scope, **{each.name: self.values.get(each.name) for each in (*BY_TASK, *BY_TIME)})

    def filters(self, table: Table, *names: str) -> list[Any]:
        """The viewer's DAGs, and each of `dag_id` and `names` that was given, as conditions on `table`."""
        return [in_scope(table.c.dag_id, self.scope), *self.equal(table, "dag_id", *names)]

    def task_filters(self, table: Table) -> list[Any]:
        return self.filters(table, "run_id", "task_id")

    def equal(self, table: Table, *names: str) -> list[Any]:
        return [table.c[name] == self.values[name] for name in names if self.values.get(name) is not None]

    def between(self, column: Any) -> list[Any]:
        return in_period(column, self.values["since"], self.values["until"])

    def default_window(self, length: timedelta) -> None:
        """Limits the query to the last `length` of time, unless `run_id` or `since` is given."""
        if self.values["since"] is None and self.values.get("run_id") is None:
            self.values["since"] = (self.values["until"] or self.now) - length
            covered = Message(
                "This covers {length}, starting at {since}. Set `since` to look further back.",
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
    # Builds the statement, without a limit. Its order must have no ties, or paging would skip rows.
    select: Callable[[QueryContext], Any]
    # Tables that only narrow or label the rows. `select` must leave out what the viewer may not read of them.
    also_reads: tuple[str, ...] = ()
    # Why this database cannot answer, or None if it can.
    unavailable: Callable[[Tables], Message | None] = lambda tables: None
    # Values for parameters that were not given, and whose default is a setting.
    configured: Callable[[Settings], dict[str, Any]] = lambda settings: {}
    # What is done to each row after SQL.
    finish: Callable[[ResultRow], ResultRow] = lambda row: row
    # Columns that take statements of their own: each function gives a value for every row of the page.
    added: Mapping[str, Callable[[Reader, Sequence[Any]], Sequence[object]]] = field(default_factory=dict)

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
