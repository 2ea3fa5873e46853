"""Optimizer hints for MySQL. Other databases are not sent them, and MySQL ignores a hint for a missing index."""

from __future__ import annotations

from typing import Any

from airflow_meta_plugin.db.tables import Table


def unmerged(statement: Any, subquery: Any) -> Any:
    """Materializes the subquery first: MySQL runs out of sort memory if a sort includes a large JSON value."""
    return _hinted(statement, f"NO_MERGE({subquery.name})")


def through_runs(statement: Any, runs: Any) -> Any:
    """Makes the join start from these runs, and find their tasks by the run index.

    MySQL's sampled statistics make a DAG look as small as a run, so it would read all of the DAG's tasks for each run.
    """
    return _hinted(statement, f"JOIN_PREFIX({runs.name}) INDEX(task_instance ti_dag_run)")


def by_date(statement: Any, run: Table) -> Any:
    """Walks one DAG's runs in the order of their dates, in place of sorting them all. The caller adds that order."""
    # In a subquery, MySQL reads the index backwards only if the order names both of its columns.
    ordered = statement.order_by(run.c.dag_id.desc())
    return _hinted(ordered, f"INDEX({run.source.name} dag_run_dag_id_{run.stored_name('logical_date')}_key)")


def by_one_index(statement: Any, table: Table) -> Any:
    """Stops MySQL from intersecting an index with the primary key, which the index already contains."""
    # Without the key's name, this hint makes MySQL 8.4 scan the table.
    return _hinted(statement, f"NO_INDEX_MERGE({table.name} PRIMARY)")


def starting_from(statement: Any, *tables: Any) -> Any:
    return _hinted(statement, f"JOIN_PREFIX({', '.join(table.name for table in tables)})")


def _hinted(statement: Any, hint: str) -> Any:
    return statement.prefix_with(f"/*+ {hint} */", dialect="mysql")
