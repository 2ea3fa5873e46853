"""SQL conditions and expressions that several features need."""

from __future__ import annotations

import re
from collections import defaultdict
from datetime import datetime
from typing import Any, Iterable

import sqlalchemy as sa
from airflow.utils.sqlalchemy import UtcDateTime
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.tables import IGNORES_CASE

TASK_KEY = ("dag_id", "run_id", "task_id", "map_index")


def in_scope(column: Any, scope: Scope) -> Any:
    """Keeps the rows whose id the viewer may read. A row with a NULL id shows only to viewers who may read all."""
    if scope.ids is None:
        return sa.true()
    ids = sorted(scope.ids)
    if not ids:
        return sa.false()
    if any(stored.info.get(IGNORES_CASE) for stored in column.base_columns):
        # A grant for DAG `sales` must not open DAG `Sales`. The first condition is the one that an index serves.
        return sa.and_(column.in_(ids), sa.cast(column, sa.LargeBinary).in_([sa.literal(each) for each in ids]))
    return column.in_(ids)


def in_period(column: Any, since: datetime | None, until: datetime | None) -> list[Any]:
    return [*([column >= since] if since else []), *([column <= until] if until else [])]


def task_key(table: Any) -> list[Any]:
    return [table.c[name] for name in TASK_KEY]


def same_run(one: Any, other: Any) -> Any:
    return sa.and_(one.c.dag_id == other.c.dag_id, one.c.run_id == other.c.run_id)


def same_task(one: Any, other: Any) -> Any:
    return sa.and_(*(one.c[column] == other.c[column] for column in TASK_KEY))


def tasks_by_indexes(tasks: Iterable[tuple[str, int]]) -> dict[tuple[int, ...], list[str]]:
    """Task ids with the same map indexes can share a term of a condition, whose depth SQLite limits."""
    indexes_by_task = defaultdict(list)
    for task_id, map_index in tasks:
        indexes_by_task[task_id].append(map_index)
    grouped = defaultdict(list)
    for task_id, indexes in indexes_by_task.items():
        grouped[tuple(sorted(indexes))].append(task_id)
    return grouped


def contains_text(column: Any, text: str) -> Any:
    """In any letter case, and with no wildcards."""
    return sa.func.lower(column, type_=sa.String).contains(text.lower(), autoescape=True)


def latest_first(column: Any) -> list[Any]:
    """Descending, with NULL last on every dialect. No index serves this order."""
    return [column.is_(None), column.desc()]


class seconds_between(FunctionElement):
    """Whole seconds from the first instant to the second."""

    type = sa.Integer()
    inherit_cache = True


_SECONDS_BETWEEN = {
    "postgresql": "CAST(FLOOR(EXTRACT(EPOCH FROM {end} - {start})) AS BIGINT)",
    "mysql": "TIMESTAMPDIFF(SECOND, {start}, {end})",
    "sqlite": "CAST(ROUND((julianday({end}) - julianday({start})) * 86400, 3) AS INTEGER)",
}


@compiles(seconds_between)
def _seconds_between(element: Any, compiler: Any, **options: Any) -> str:
    template = _SECONDS_BETWEEN[compiler.dialect.name]
    # Positional drivers take parameters in the order that they are compiled, which must be the order in the text.
    clauses = dict(zip(("start", "end"), element.clauses))
    return re.sub(r"\{(\w+)\}", lambda name: compiler.process(clauses[name[1]], **options), template)


def instant(value: Any) -> Any:
    """A datetime, or a parameter for one, as a typed SQL value, for expressions in which no column gives it a type."""
    return sa.literal(value, UtcDateTime()) if isinstance(value, datetime) else sa.type_coerce(value, UtcDateTime())
