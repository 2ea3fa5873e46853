"""Which task instances a question is about."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from airflow_meta_plugin.core.viewer import EVERYTHING, Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.recency import written_since
from airflow_meta_plugin.db.sql.conditions import in_period, in_scope
from airflow_meta_plugin.db.tables import Table


@dataclass(frozen=True)
class TaskFilter:
    """A field that is None does not narrow anything. The methods give SQL conditions."""

    dags: Scope = EVERYTHING
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def on_dags(self, table: Table) -> list[Any]:
        return [in_scope(table.c.dag_id, self.dags), *self.equal(table, "dag_id")]

    def on_tasks(self, table: Table) -> list[Any]:
        return [*self.on_dags(table), *self.equal(table, "run_id", "task_id")]

    def on_time(self, column: Any) -> list[Any]:
        return in_period(column, self.since, self.until)

    def on_time_of_writing(self, reader: Reader, table: Table, column: str) -> list[Any]:
        """Like `on_time`, and faster, for a table that is only appended to."""
        return [*self.on_time(table.c[column]), written_since(reader, table, column, self.since)]

    def equal(self, table: Table, *names: str) -> list[Any]:
        return [table.c[name] == getattr(self, name) for name in names if getattr(self, name) is not None]
