"""Finds the tasks and DAGs that may depend on another DAG. No index leads that way."""

from __future__ import annotations

import json
from typing import Any, Collection

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import RunRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import same_task
from airflow_meta_plugin.db.sql.reuse import built_once, given_list, of_given_run
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.facts.rows import Task, by_key, read_tasks, select_tasks, tasks_from
from airflow_meta_plugin.model.serialized import load_structures
from airflow_meta_plugin.model.structure import DagStructure

_WATCHING = ("running", "up_for_reschedule", "deferred", "scheduled", "queued")
_INDIRECT_SCHEDULES = [f"dag_schedule_asset_{way}_reference" for way in ("alias", "name", "uri")]


def waiting_tasks(reader: Reader, dag_ids: Collection[str]) -> list[Task]:
    """The started, unfinished tasks that watch or trigger one of these DAGs, or a DAG named by a template."""
    ti = reader.tables.task_instance
    used = reader.rows(_versions_in_use(reader))
    keys = {(dag_id, version) for dag_id, own in used for version in (own, None)}
    found = {
        (dag_id, task.task_id)
        for (dag_id, _), structure in (load_structures(reader, keys) if keys else {}).items()
        if isinstance(structure, DagStructure)
        for task in structure.linked
        if task.target is None or task.target.dag_id in dag_ids
    }
    if not found:
        return []
    among = (ti.c.dag_id.in_({each[0] for each in found}), ti.c.task_id.in_({each[1] for each in found}))
    return [task for task in read_tasks(reader, *_has_started(ti), *among) if (task.dag_id, task.task_id) in found]


def _has_started(ti: Table) -> list[Any]:
    return [ti.c.state.in_(_WATCHING), ti.c.start_date.isnot(None)]


@built_once
def _versions_in_use(reader: Reader) -> Any:
    ti = reader.tables.task_instance
    return sa.select(ti.c.dag_id, ti.optional("dag_version_id")).where(*_has_started(ti)).distinct()


def trigger_tasks(reader: Reader, run: RunRef) -> list[Task]:
    """The run's own, and those that triggered a run with its id in any DAG. No column of a run names its parent."""
    spellings = {json.dumps(run.run_id, ensure_ascii=escaped) for escaped in (True, False)}
    # Airflow 3 stores some values as the text of their JSON.
    spellings |= {json.dumps(each) for each in spellings}
    is_text = isinstance(reader.tables.xcom.secret("value").type, sa.String)
    values = [each if is_text else each.encode() for each in spellings]
    return by_key(tasks_from(reader, _triggering(reader), dag_id=run.dag_id, run_id=run.run_id, spellings=values))


@built_once
def _triggering(reader: Reader) -> Any:
    ti, xcom = reader.tables.task_instance, reader.tables.xcom
    concerns_it = of_given_run(xcom) | xcom.secret("value").in_(given_list("spellings"))
    return select_tasks(reader).where(same_task(ti, xcom), xcom.c.key == "trigger_run_id", concerns_it)


def asset_consumers(reader: Reader, dag_ids: Collection[str]) -> list[str]:
    """The DAGs that are scheduled on an asset of these DAGs, or on an alias or a reference that may lead to one."""
    if not reader.tables.has("dag_schedule_asset_reference"):
        return []
    return sorted(set(reader.values(_consumers(reader), dags=list(dag_ids))))


@built_once
def _consumers(reader: Reader) -> Any:
    tables = reader.tables
    schedule, outlet = tables.dag_schedule_asset_reference, tables.task_outlet_asset_reference
    direct = sa.select(schedule.c.dag_id).where(
        schedule.c.asset_id == outlet.c.asset_id, outlet.c.dag_id.in_(given_list("dags"))
    )
    indirect = [sa.select(tables[name].c.dag_id) for name in _INDIRECT_SCHEDULES if tables.has(name)]
    return sa.union(direct, *indirect) if indirect else direct
