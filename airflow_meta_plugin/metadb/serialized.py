"""A DAG's structure, read as plain JSON: Airflow's deserializer would import the classes that it names."""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.metadb.database import Reader


@dataclass(frozen=True)
class TaskShape:
    task_id: str
    upstream: tuple[str, ...]
    downstream: tuple[str, ...]


@dataclass(frozen=True)
class DagShape:
    tasks: dict[str, TaskShape]


def load_shape(reader: Reader, dag_id: str, dag_version_id: Any = None) -> DagShape | None:
    """The given version of a DAG, or else its latest. None if it is missing or unreadable."""
    serialized = reader.tables.serialized_dag
    row_key = serialized.c.dag_id == dag_id
    if serialized.has("dag_version_id"):
        if dag_version_id is None:
            # Found first and fetched after, since MySQL cannot sort rows that hold large JSON.
            version = reader.tables.dag_version
            newest = sa.select(version.c.id).where(version.c.dag_id == dag_id).order_by(version.c.version_number.desc())
            dag_version_id = newest.limit(1).scalar_subquery()
        row_key &= serialized.c.dag_version_id == dag_version_id
    row = reader.first(sa.select(serialized.secret("data"), serialized.secret("data_compressed")).where(row_key))
    if row is None:
        return None
    try:
        return _shape(json.loads(zlib.decompress(row.data_compressed) if row.data_compressed else row.data))
    except (ValueError, TypeError, KeyError, AttributeError, zlib.error):
        return None


def _shape(document: dict[str, Any]) -> DagShape:
    tasks = [task.get("__var", task) for task in document["dag"]["tasks"]]
    downstream = {task["task_id"]: tuple(sorted(task.get("downstream_task_ids", ()))) for task in tasks}
    upstream: dict[str, list[str]] = {task_id: [] for task_id in downstream}
    for task_id, followers in downstream.items():
        for follower in followers:
            upstream[follower].append(task_id)
    return DagShape({each: TaskShape(each, tuple(sorted(upstream[each])), downstream[each]) for each in downstream})
