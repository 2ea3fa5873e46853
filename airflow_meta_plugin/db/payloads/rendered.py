"""The names of a task's rendered fields."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped, plain_json, storable
from airflow_meta_plugin.db.sql.reuse import GivenIndexes, among_given_indexes, built_once, of_given_run


def rendered_field_names(
    reader: Reader, dag_id: str, run_id: str, tasks: list[tuple[str, int]]
) -> dict[tuple[str, int], list[str] | None]:
    """For each of these task instances that has rendered fields: their names, or None if they are too large to read."""
    wanted = GivenIndexes(tasks)
    rows = reader.rows(_rendered_fields(reader, wanted.terms), dag_id=dag_id, run_id=run_id, **wanted.values)
    fields = {(row.task_id, row.map_index): plain_json(row.rendered_fields) for row in rows}
    return {
        task: sorted(map(storable, values)) if isinstance(values, dict) else None for task, values in fields.items()
    }


@built_once
def _rendered_fields(reader: Reader, terms: int) -> Any:
    rendered = reader.tables.rendered_task_instance_fields
    fields = sa.select(rendered.c.task_id, rendered.c.map_index, capped(rendered, "rendered_fields"))
    return fields.where(of_given_run(rendered), among_given_indexes(rendered, terms))
