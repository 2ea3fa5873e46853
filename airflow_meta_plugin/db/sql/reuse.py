"""Statements that are built once. Building one and finding its cache key takes longer than most take to run."""

from __future__ import annotations

import functools
from typing import Any, Callable, Collection, Hashable, Iterable

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import TaskRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, tasks_by_indexes


def built_once(build: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of a reader, and of a few options, that returns a statement or a subquery.

    What differs between requests must be a `given` value, which is passed by name when the statement is run.
    """

    @functools.wraps(build)
    def built(reader: Reader, *options: Hashable) -> Any:
        return reader.schema.remembered((build, options), lambda: build(reader, *options))

    return built


def given(name: str) -> Any:
    return sa.bindparam(name)


def given_list(name: str) -> Any:
    return sa.bindparam(name, expanding=True)


def of_given_run(table: Any) -> Any:
    return sa.and_(table.c.dag_id == given("dag_id"), table.c.run_id == given("run_id"))


def among_given_tasks(table: Any) -> list[Any]:
    """Also matches other combinations of the ids, since a term for each task would pass SQLite's limit."""
    return [table.c[name].in_(given_list(name)) for name in TASK_KEY]


def ids_of(tasks: Collection[TaskRef]) -> dict[str, list[Any]]:
    """The values for `among_given_tasks`."""
    return {name: list({getattr(task, name) for task in tasks}) for name in TASK_KEY}


class GivenIndexes:
    """Pairs of a task id and a map index, as the `values` for `among_given_indexes` with so many `terms`."""

    def __init__(self, tasks: Iterable[tuple[str, int]]) -> None:
        grouped = tasks_by_indexes(tasks)
        self.terms = len(grouped)
        self.values: dict[str, Any] = {}
        for term, (indexes, task_ids) in enumerate(grouped.items()):
            self.values.update({f"tasks_{term}": task_ids, f"indexes_{term}": list(indexes)})


def among_given_indexes(table: Any, terms: int) -> Any:
    task_id, index = table.c.task_id, table.c.map_index
    each = (task_id.in_(given_list(f"tasks_{n}")) & index.in_(given_list(f"indexes_{n}")) for n in range(terms))
    return sa.or_(sa.false(), *each)
