"""The DAG that a sensor watches or a task triggers, where only its rendered fields name it."""

from __future__ import annotations

from typing import Collection

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import capped, plain_json
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.model.structure import Target, target_in


def rendered_targets(reader: Reader, tasks: Collection[tuple[int, str, int]]) -> dict[tuple[int, str, int], Target]:
    """By `dag_run.id`, task id and map index."""
    run, rendered = reader.tables.dag_run, reader.tables.rendered_task_instance_fields
    rows = reader.rows(
        sa.select(run.c.id, rendered.c.task_id, rendered.c.map_index, capped(rendered, "rendered_fields"))
        .where(same_run(run, rendered), run.c.id.in_({task[0] for task in tasks}))
        .where(rendered.c.task_id.in_({task[1] for task in tasks}))
    )
    fields = {tuple(row[:3]): plain_json(row.rendered_fields) for row in rows}
    targets = {key: target_in(each) for key, each in fields.items() if isinstance(each, dict)}
    return {key: target for key, target in targets.items() if target}
