"""What a check is, and what it is given to judge by."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Callable

import sqlalchemy as sa

from airflow_meta_plugin.checks.results import CheckOutcome, Gauge
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import read_parameters
from airflow_meta_plugin.core.permissions import may_measure
from airflow_meta_plugin.core.settings import Setting
from airflow_meta_plugin.core.viewer import Resource, Scope
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.tables import Tables
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.queries.declaration import Query, QueryContext
from airflow_meta_plugin.queries.runner import parameters_of


class Cost(enum.Enum):
    # A statement or two on live work. These run on the overview, and before the checks page appears.
    QUICK = "quick"
    MODERATE = "moderate"
    # Reads whole tables of history.
    SCAN = "scan"


@dataclass(frozen=True)
class CheckContext:
    request: RequestContext
    # The ids that the viewer may read under all the kinds that the check needs.
    scope: Scope
    # How many findings are worth fetching.
    wanted: int
    open_reader: Callable[[], Reader]
    # For checks on live work, which only filter it. They share it with the overview.
    diagnosis: Diagnosis
    notes: list[Message] = field(default_factory=list)

    @property
    def reader(self) -> Reader:
        return self.open_reader()

    @property
    def tables(self) -> Tables:
        return self.reader.tables

    @property
    def now(self) -> datetime:
        return self.request.now

    def __getitem__(self, setting: Setting) -> float:
        return self.request.db.settings[setting]

    def duration(self, seconds: Setting) -> timedelta:
        return timedelta(seconds=self[seconds])

    def select(self, query: Query, **values: Any) -> Any:
        """The statement of a troubleshooting query, for this viewer."""
        defaults = read_parameters(parameters_of(query), {}, self.now)
        viewer = self.request.viewer
        return query.select(
            QueryContext(self.reader, viewer, self.now, {**defaults, **values}, viewer.require(*query.needs))
        )

    def first_rows(self, statement: Any) -> tuple[list[Any], int]:
        """The rows that are wanted, and how many there are in all."""
        rows = self.reader.rows(statement.limit(self.wanted))
        if len(rows) < self.wanted:
            return rows, len(rows)
        return rows, self.reader.value(sa.select(sa.func.count()).select_from(statement.order_by(None).subquery()))

    def may_measure(self, table: str) -> bool:
        allowed = may_measure(self.request.viewer, table)
        if not allowed and _SOME_TABLES not in self.notes:
            self.notes.append(_SOME_TABLES)
        return allowed


_SOME_TABLES = Message("Tables are left out unless you have access to all of their rows.")


@dataclass(frozen=True)
class Check:
    name: str
    title: Message
    # When it warns and when it fails.
    rule: Message
    judge: Callable[[CheckContext], CheckOutcome]
    cost: Cost
    needs: tuple[Resource, ...] = ()
    # Its figures cover all rows, so a permission for some DAGs is not enough.
    needs_every_dag: bool = False
    settings: tuple[Setting, ...] = ()
    gauges: tuple[Gauge, ...] = ()


def check(title: Message, rule: Message, **declared: Any) -> Callable[[Callable[[CheckContext], CheckOutcome]], Check]:
    """Declares the decorated function as the check of its name."""
    return lambda judge: Check(judge.__name__, title, rule, judge, **declared)


def percent(key: str, default: float, meaning: str) -> Setting:
    return Setting(key, default, meaning, maximum=100)
