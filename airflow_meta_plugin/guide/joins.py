"""How tables join: by the database's foreign keys, and by those that Airflow relies on without declaring them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

from airflow_meta_plugin.db.schema import LiveSchema

_TASK = "dag_id task_id run_id map_index"

# Joins without a foreign key, as (table, columns, referred table, referred columns), for all Airflow versions. One
# applies if the database has all its columns. Between the same two tables, the first that applies wins.
UNDECLARED = (
    ("dag", "pickle_id", "dag_pickle", "id"),
    ("dag_run", "dag_id", "dag", "dag_id"),
    ("dag_run", "creating_job_id", "job", "id"),
    ("dag_version", "bundle_name", "dag_bundle", "name"),
    ("dag_code", "dag_id", "dag", "dag_id"),
    ("dag_code", "fileloc", "dag", "fileloc"),
    ("serialized_dag", "dag_id", "dag", "dag_id"),
    ("import_error", "bundle_name filename", "dag", "bundle_name relative_fileloc"),
    ("import_error", "filename", "dag", "fileloc"),
    ("dag_priority_parsing_request", "bundle_name relative_fileloc", "dag", "bundle_name relative_fileloc"),
    ("dag_priority_parsing_request", "fileloc", "dag", "fileloc"),
    ("backfill", "dag_id", "dag", "dag_id"),
    ("task_instance", "pool", "slot_pool", "pool"),
    ("task_instance", "job_id", "job", "id"),
    ("task_instance", "queued_by_job_id", "job", "id"),
    ("task_state_store", _TASK, "task_instance", _TASK),
    ("trigger", "triggerer_id", "job", "id"),
    ("xcom", "dag_run_id", "dag_run", "id"),
    ("log", _TASK, "task_instance", _TASK),
    ("log", "dag_id run_id", "dag_run", "dag_id run_id"),
    ("log", "dag_id execution_date", "dag_run", "dag_id execution_date"),
    ("sla_miss", "dag_id execution_date", "dag_run", "dag_id execution_date"),
    ("sensor_instance", "dag_id execution_date", "dag_run", "dag_id execution_date"),
    ("dataset_event", "dataset_id", "dataset", "id"),
    ("dataset_event", "source_dag_id source_task_id source_run_id source_map_index", "task_instance", _TASK),
    ("asset_event", "asset_id", "asset", "id"),
    ("asset_event", "source_dag_id source_task_id source_run_id source_map_index", "task_instance", _TASK),
    ("asset_partition_dag_run", "target_dag_id", "dag", "dag_id"),
    ("dag_schedule_asset_name_reference", "name", "asset", "name"),
    ("dag_schedule_asset_uri_reference", "uri", "asset", "uri"),
    ("partitioned_asset_key_log", "asset_id", "asset", "id"),
    ("partitioned_asset_key_log", "asset_event_id", "asset_event", "id"),
    ("partitioned_asset_key_log", "asset_partition_dag_run_id", "asset_partition_dag_run", "id"),
    ("connection_test_request", "connection_id", "connection", "conn_id"),
)


@dataclass(frozen=True)
class Join:
    table: str
    columns: list[str]
    referred_table: str
    referred_columns: list[str]
    # Whether a foreign key enforces it.
    declared: bool


def live_joins(schema: LiveSchema, present: frozenset[str]) -> list[Join]:
    joins = [
        Join(table, key.columns, key.referred_table, key.referred_columns, declared=True)
        for table in sorted(present)
        for key in schema.foreign_keys(table)
        if key.referred_table in present
    ]
    for join in _possible(schema, present):
        if not any((each.table, each.referred_table) == (join.table, join.referred_table) for each in joins):
            joins.append(join)
    return joins


def _possible(schema: LiveSchema, present: frozenset[str]) -> Iterator[Join]:
    def has(table: str, columns: str) -> bool:
        return table in present and set(columns.split()) <= {column.name for column in schema.columns(table)}

    for table, columns, referred_table, referred_columns in UNDECLARED:
        if has(table, columns) and has(referred_table, referred_columns):
            yield Join(table, columns.split(), referred_table, referred_columns.split(), declared=False)
