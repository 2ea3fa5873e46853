"""Steers MySQL's planner. To other databases a hint is not sent, and MySQL ignores one that names no index."""

from __future__ import annotations

from typing import Any

from airflow_meta_plugin.db.tables import Table


def unmerged(statement: Any, subquery: Any) -> Any:
    """Finishes the subquery first: MySQL runs out of sort memory if a sort can reach a large JSON value."""
    return _hinted(statement, f"NO_MERGE({subquery.name})")


def through_runs(statement: Any, runs: Any) -> Any:
    """Starts from these runs and finds their tasks by run.

    MySQL's sampled statistics make a DAG look as small as a run, and it then reads all of a DAG's tasks for each.
    """
    return _hinted(statement, f"JOIN_PREFIX({runs.name}) INDEX(task_instance ti_dag_run)")


def by_date(statement: Any, run: Table) -> Any:
    """Walks one DAG's runs in the order of their dates, in place of sorting them all. The caller adds that order."""
    # In a subquery, MySQL reads the index backwards only if the order names both of its columns.
    ordered = statement.order_by(run.c.dag_id.desc())
    return _hinted(ordered, f"INDEX({run.source.name} dag_run_dag_id_{run.stored_name('logical_date')}_key)")


def by_one_index(statement: Any, table: Table) -> Any:
    """Given a range of ids too, MySQL may intersect an index with the primary key, which that index already holds."""
    # Without the key's name, this hint makes MySQL 8.4 scan the table.
    return _hinted(statement, f"NO_INDEX_MERGE({table.name} PRIMARY)")


def starting_from(statement: Any, table: Any) -> Any:
    return _hinted(statement, f"JOIN_PREFIX({table.name})")


def _hinted(statement: Any, hint: str) -> Any:
    return statement.prefix_with(f"/*+ {hint} */", dialect="mysql")
