"""The rows that rules read, with the same fields on every version. A column that a version lacks is None."""

from __future__ import annotations

from datetime import datetime
from operator import attrgetter
from typing import Any, Dict, NamedTuple, Tuple, TypeVar

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import DagRef, Ref, RunRef, TaskRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import error_is_about, is_live, run_date
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.db.sql.hints import by_date, through_runs
from airflow_meta_plugin.db.sql.reuse import built_once, given_list
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.liveness import task_heartbeats

# A DAG's id and a run's; then a task's, and its map index.
RunKey = Tuple[str, str]
TaskKey = Tuple[str, str, str, int]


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
    relative_fileloc: str | None
    # From `dag_run`, and only while the DAG has a next run.
    last_scheduled_date: datetime | None
    # From `import_error`.
    has_error_row: bool = False
    import_error_time: datetime | None = None

    @property
    def ref(self) -> DagRef:
        return Ref.dag(self.dag_id)

    @property
    def is_broken(self) -> bool:
        # The flag stays set for good on a DAG that its file no longer defines.
        return self.has_error_row or bool(self.has_import_errors and self.is_active)

    @property
    def is_manual(self) -> bool:
        """A SubDAG has a schedule only for form's sake: its parent's task starts it."""
        return bool(self.is_subdag) or (self.timetable_description or "").startswith("Never, external triggers only")

    @property
    def state(self) -> str:
        return "inactive" if not self.is_active else "paused" if self.is_paused else "active"

    @property
    def is_held(self) -> bool:
        """Whether it gets no runs until somebody acts."""
        return self.is_paused or self.is_broken or not self.is_active

    @property
    def file(self) -> Ref:
        return Ref.named("file", self.fileloc or self.dag_id)


class Run(NamedTuple):
    id: int
    dag_id: str
    run_id: str
    state: str | None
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
    created_dag_version_id: str | None

    def __hash__(self) -> int:
        return self.id

    @property
    def ref(self) -> RunRef:
        return Ref.run(self.dag_id, self.run_id)

    @property
    def is_live(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def key(self) -> RunKey:
        return self.dag_id, self.run_id

    @property
    def is_driven_by_backfill_job(self) -> bool:
        return self.run_type == "backfill" and not RULES.drives_backfills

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
    pool_slots: int | None
    priority_weight: int | None
    queue: str | None
    hostname: str | None
    executor: str | None
    queued_by_job_id: int | None
    trigger_id: int | None
    trigger_timeout: datetime | None
    retry_delay_override: float | None
    dag_version: str | None
    heartbeat: datetime | None
    job_state: str | None
    # Made once, as rules look things up by them all the time. They seldom name a success, and a run can have thousands.
    key: TaskKey
    ref_unless_succeeded: TaskRef | None

    @property
    def ref(self) -> TaskRef:
        return self.ref_unless_succeeded or TaskRef("task", *self.key)


_NEWER_TASK_COLUMNS = ("scheduled_dttm", "updated_at", "executor", "retry_delay_override")

# A run's task instances, by task id and then map index.
RunTasks = Dict[str, Dict[int, Task]]


class Pool(NamedTuple):
    pool: str
    slots: int | None
    description: str | None
    include_deferred: bool | None
    team_name: str | None
    id: int


class Backfill(NamedTuple):
    id: int
    is_paused: bool
    max_active_runs: int
    updated_at: datetime | None


class Pokes(NamedTuple):
    # Of the current try.
    first: datetime | None
    next: datetime


class BackfillJob(NamedTuple):
    id: int
    dag_id: str | None


class Trigger(NamedTuple):
    id: int
    classpath: str
    created_date: datetime
    triggerer_id: int | None
    queue: str | None


def columns(table: Table, names: tuple[str, ...]) -> list[Any]:
    return [table.optional(name) for name in names]


R = TypeVar("R", Dag, Pool, Backfill, BackfillJob, Trigger)


def read_rows(reader: Reader, table: str, kind: type[R], *conditions: Any) -> list[R]:
    """For a row type whose fields, but for those with a default, are named as the table's columns."""
    everything = _select_rows(reader, table, kind)
    return [kind(*row) for row in reader.each(everything.where(*conditions) if conditions else everything)]


@built_once
def _select_rows(reader: Reader, table: str, kind: type[R]) -> Any:
    names = tuple(name for name in kind._fields if name not in kind._field_defaults)
    if kind is Dag:
        return sa.select(*columns(reader.tables.dag, names[:-1]), _last_scheduled_date(reader))
    return sa.select(*columns(reader.tables[table], names))


def _last_scheduled_date(reader: Reader) -> Any:
    dag, run = reader.tables.dag, reader.tables.dag_run.alias("scheduled")
    latest = (
        by_date(sa.select(run.c.logical_date), run)
        .where(run.c.dag_id == dag.c.dag_id, run.c.run_type == "scheduled", run.c.logical_date.isnot(None))
        .order_by(run.c.logical_date.desc())
        .limit(1)
    )
    return sa.case((dag.c.next_dagrun.isnot(None), latest.scalar_subquery()))


def import_error_times(reader: Reader) -> dict[str, datetime | None]:
    """For each DAG whose file has a row in `import_error`: when the import last failed."""
    return dict(reader.each(_import_errors(reader)))


@built_once
def _import_errors(reader: Reader) -> Any:
    dag, error = reader.tables.dag, reader.tables.import_error
    return sa.select(dag.c.dag_id, error.c.timestamp).where(error_is_about(error, dag))


def select_runs(reader: Reader) -> Any:
    return sa.select(*run_columns(reader.tables.dag_run))


def run_columns(run: Table) -> list[Any]:
    return [*columns(run, Run._fields[:-1]), _version(run, "created_dag_version_id")]


def _version(table: Table, column: str) -> Any:
    # Without the cast, PostgreSQL's driver parses each UUID, which takes a fifth of the time to load a row.
    return (sa.cast(table.c[column], sa.Text) if table.has(column) else sa.null()).label(column)


def read_runs(reader: Reader, *conditions: Any) -> list[Run]:
    """Oldest first."""
    return list(map(Run._make, reader.each(oldest_runs_first(reader, *conditions))))


def oldest_runs_first(reader: Reader, *conditions: Any) -> Any:
    run = reader.tables.dag_run
    return select_runs(reader).where(*conditions).order_by(run_date(run), run.c.id)


def read_tasks(reader: Reader, *conditions: Any) -> list[Task]:
    return by_key(tasks_from(reader, select_tasks(reader).where(*conditions)))


def read_tasks_of_runs(reader: Reader, run_ids: list[int]) -> list[Task]:
    return by_key(tasks_from(reader, _tasks_of_runs(reader), runs=run_ids))


@built_once
def _tasks_of_runs(reader: Reader) -> Any:
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    # As a plain join, PostgreSQL may scan all runs so that it can share the work among processes.
    runs = sa.select(run.c.dag_id, run.c.run_id).where(run.c.id.in_(given_list("runs"))).distinct().subquery("runs")
    return through_runs(select_tasks(reader).where(same_run(ti, runs)), runs)


def count_tasks_of_runs(reader: Reader, run_ids: list[int]) -> dict[int, int]:
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    count = sa.select(sa.func.count()).where(same_run(ti, run)).correlate(run.source).scalar_subquery()
    return dict(reader.each(sa.select(run.c.id, count).where(run.c.id.in_(run_ids))))


def tasks_in_states(reader: Reader, states: tuple[str, ...]) -> list[Task]:
    return by_key(tasks_from(reader, _tasks_in_states(reader, states)))


@built_once
def _tasks_in_states(reader: Reader, states: tuple[str, ...]) -> Any:
    return select_tasks(reader).where(reader.tables.task_instance.c.state.in_(states))


def select_tasks(reader: Reader) -> Any:
    ti = reader.tables.task_instance
    stored = (ti.optional(name) if name in _NEWER_TASK_COLUMNS else ti.c[name] for name in Task._fields[:-5])
    return sa.select(*stored, _version(ti, "dag_version_id"), *task_heartbeats(reader.tables))


def tasks_from(reader: Reader, statement: Any, **values: Any) -> list[Task]:
    """For a statement that starts with `select_tasks`."""
    rows = reader.each(statement, **values)
    return [Task._make((*row, row[:4], None if row[4] == "success" else TaskRef("task", *row[:4]))) for row in rows]


def by_key(tasks: list[Task]) -> list[Task]:
    return sorted(tasks, key=attrgetter("key"))


def every_task(tasks: RunTasks) -> list[Task]:
    return [task for indexes in tasks.values() for task in indexes.values()]


def dags_by_id(dag_ids: list[str], reader: Reader) -> list[Dag]:
    return [Dag(*row) for row in reader.each(_dags(reader), dags=dag_ids)]


@built_once
def _dags(reader: Reader) -> Any:
    return _select_rows(reader, "dag", Dag).where(reader.tables.dag.c.dag_id.in_(given_list("dags")))


def live_runs(dag_ids: list[str], reader: Reader) -> list[Run]:
    return list(map(Run._make, reader.each(_live_runs(reader), dags=dag_ids)))


@built_once
def _live_runs(reader: Reader) -> Any:
    run = reader.tables.dag_run
    return oldest_runs_first(reader, is_live(run), run.c.dag_id.in_(given_list("dags")))


def runs_by_key(reader: Reader, keys: list[RunKey]) -> dict[RunKey, Run]:
    dag_ids, run_ids = (list({key[part] for key in keys}) for part in (0, 1))
    return {each.key: each for each in map(Run._make, reader.each(_runs(reader), dags=dag_ids, runs=run_ids))}


@built_once
def _runs(reader: Reader) -> Any:
    run = reader.tables.dag_run
    return oldest_runs_first(reader, run.c.dag_id.in_(given_list("dags")), run.c.run_id.in_(given_list("runs")))


def backfills(reader: Reader, ids: list[int]) -> dict[int, Backfill]:
    return {each.id: each for each in read_rows(reader, "backfill", Backfill, reader.tables.backfill.c.id.in_(ids))}


def first_backfill_runs(backfill_ids: set[int], reader: Reader) -> set[int]:
    link = reader.tables.backfill_dag_run
    return set(
        reader.values(
            sa.select(link.c.dag_run_id).where(link.c.backfill_id.in_(backfill_ids), link.c.sort_ordinal == 1)
        )
    )


def live_backfill_jobs(cutoff: datetime, reader: Reader) -> list[BackfillJob]:
    job = reader.tables.job
    alive = (job.c.job_type == "BackfillJob", job.c.state == "running", job.c.latest_heartbeat > cutoff)
    return read_rows(reader, "job", BackfillJob, *alive)


def bundle_teams(reader: Reader) -> dict[str | None, str]:
    link = reader.tables.dag_bundle_team
    return {row[0]: row[1] for row in reader.rows(sa.select(link.c.dag_bundle_name, link.c.team_name))}
