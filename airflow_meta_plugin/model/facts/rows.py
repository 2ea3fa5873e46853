"""The rows that rules read, with the same fields on every version. A column that a version lacks is None."""

from __future__ import annotations

from datetime import datetime
from operator import attrgetter
from typing import Any, Dict, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import error_is_about, run_date
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.db.sql.hints import through_runs
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.liveness import task_heartbeats


class Dag(NamedTuple):
    dag_id: str
    is_paused: bool
    is_active: bool
    has_import_errors: bool
    fileloc: str | None
    last_parsed_time: datetime | None
    timetable_description: str | None
    next_dagrun: datetime | None
    next_dagrun_create_after: datetime | None
    max_active_runs: int | None
    max_active_tasks: int
    has_task_concurrency_limits: bool
    asset_expression: str | None
    allowed_run_types: str | None
    timetable_partitioned: bool | None
    bundle_name: str | None
    is_subdag: bool | None
    import_error_id: int | None
    import_error_time: datetime | None

    @property
    def ref(self) -> Ref:
        return Ref.dag(self.dag_id)

    @property
    def is_broken(self) -> bool:
        # The flag stays set for good on a DAG that its file no longer defines.
        return self.import_error_id is not None or bool(self.has_import_errors and self.is_active)

    @property
    def is_manual(self) -> bool:
        """A SubDAG has a schedule only for form's sake: its parent's task starts it."""
        return bool(self.is_subdag) or (self.timetable_description or "").startswith("Never, external triggers only")

    @property
    def file(self) -> Ref:
        return Ref.named("file", self.fileloc or self.dag_id)


class Run(NamedTuple):
    id: int
    dag_id: str
    run_id: str
    state: str
    run_type: str
    logical_date: datetime | None
    run_after: datetime | None
    queued_at: datetime | None
    start_date: datetime | None
    end_date: datetime | None
    last_scheduling_decision: datetime | None
    creating_job_id: int | None
    backfill_id: int | None
    bundle_version: str | None
    created_dag_version_id: Any

    @property
    def ref(self) -> Ref:
        return Ref.run(self.dag_id, self.run_id)

    @property
    def is_live(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def waiting_since(self) -> datetime | None:
        return (self.start_date if self.state == "running" else None) or self.queued_at


class Task(NamedTuple):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    state: str | None
    try_number: int
    start_date: datetime | None
    end_date: datetime | None
    queued_dttm: datetime | None
    scheduled_dttm: datetime | None
    updated_at: datetime | None
    pool: str
    pool_slots: int
    priority_weight: int | None
    queue: str | None
    hostname: str | None
    executor: str | None
    queued_by_job_id: int | None
    trigger_id: int | None
    trigger_timeout: datetime | None
    retry_delay_override: float | None
    # As text: making a UUID of each took a fifth of the time to load them.
    dag_version: str | None
    heartbeat: datetime | None
    job_state: str | None
    # Made once, as rules look things up by them all the time.
    key: tuple[str, str, str, int]
    ref: Ref


class Place(NamedTuple):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    pool: str
    priority_weight: int | None


# A run's task instances, by task id and then map index.
RunTasks = Dict[str, Dict[int, Task]]


class Pool(NamedTuple):
    pool: str
    slots: int
    description: str | None
    include_deferred: bool | None
    team_name: str | None


class Backfill(NamedTuple):
    id: int
    is_paused: bool
    max_active_runs: int
    updated_at: datetime | None


class Pokes(NamedTuple):
    # Of the current try.
    first: datetime | None
    next: datetime


class Trigger(NamedTuple):
    id: int
    classpath: str
    created_date: datetime
    triggerer_id: int | None
    queue: str | None


def columns(table: Table, names: tuple[str, ...]) -> list[Any]:
    return [table.optional(name) for name in names]


def read_dags(reader: Reader, condition: Any) -> dict[str, Dag]:
    dag, error = reader.tables.dag, reader.tables.import_error
    rows = reader.rows(
        sa.select(*columns(dag, Dag._fields[:-2]), error.c.id, error.c.timestamp)
        .select_from(sa.outerjoin(dag.source, error.source, error_is_about(error, dag)))
        .where(condition)
    )
    return {row.dag_id: Dag._make(row) for row in rows}


def select_runs(reader: Reader) -> Any:
    return sa.select(*columns(reader.tables.dag_run, Run._fields))


def read_runs(reader: Reader, *conditions: Any) -> list[Run]:
    """Oldest first."""
    run = reader.tables.dag_run
    statement = select_runs(reader).where(*conditions).order_by(run_date(run), run.c.id)
    return [Run._make(row) for row in reader.rows(statement)]


def read_tasks(reader: Reader, *conditions: Any) -> list[Task]:
    return _tasks(reader, _select_tasks(reader).where(*conditions))


def read_tasks_of_runs(reader: Reader, which_runs: Any, *conditions: Any) -> list[Task]:
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    # As a plain join, PostgreSQL may scan all runs so that it can share the work among processes.
    runs = sa.select(run.c.dag_id, run.c.run_id).where(which_runs).distinct().subquery("runs")
    return _tasks(reader, through_runs(_select_tasks(reader).where(same_run(ti, runs), *conditions), runs))


def _select_tasks(reader: Reader) -> Any:
    ti = reader.tables.task_instance
    version = sa.cast(ti.c.dag_version_id, sa.Text) if ti.has("dag_version_id") else sa.null()
    return sa.select(*columns(ti, Task._fields[:-5]), version.label("dag_version"), *task_heartbeats(reader.tables))


def _tasks(reader: Reader, statement: Any) -> list[Task]:
    rows = map(tuple, reader.rows(statement))
    return sorted((Task._make((*row, row[:4], Ref.task(*row[:4]))) for row in rows), key=attrgetter("key"))
