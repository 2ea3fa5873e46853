"""The figures of a run and of each of its tasks, for comparing two runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import latest_runs_first, run_date, xcoms_of_run
from airflow_meta_plugin.db.sql.hints import by_date, unmerged
from airflow_meta_plugin.db.sql.reuse import built_once, given, of_given_run
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.durations import seconds_taken

# Airflow 3's own XComs, which hold the targets of a task's links.
_LINK_KEY_PREFIX = "_link_"


@dataclass(frozen=True)
class TaskProfile:
    """A mapped task has the figures of its longest and most retried index."""

    failed: bool
    # Every index ran and ended.
    ended: bool
    seconds: float | None
    attempts: int | None
    # None unless all indexes agree.
    host: str | None
    queue: str | None
    pool: str | None
    mapping_length: int | None
    xcom_bytes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class RunProfile:
    ref: RunRef
    state: str | None
    version: str | None
    tasks: dict[str, TaskProfile]


class DagVersion(NamedTuple):
    id: str
    version_number: int


def last_success(reader: Reader, dag_id: str, run_id: str) -> str | None:
    """The latest successful run before this one."""
    # Asked first whether there is any success: without one, Airflow 3's index by date would be read to its end.
    date = reader.value(_date_if_any_succeeded(reader), dag_id=dag_id, run_id=run_id)
    return date and reader.value(_last_success(reader), dag_id=dag_id, run_id=run_id, date=date)


@built_once
def _date_if_any_succeeded(reader: Reader) -> Any:
    run, other = reader.tables.dag_run, reader.tables.dag_run.alias("other")
    # As a range in order, so that PostgreSQL takes the index. Given EXISTS, it may scan the table.
    states = sa.select(other.c.state).where(*_other_runs(other), other.c.state >= "success").order_by(other.c.state)
    return sa.select(run_date(run)).where(of_given_run(run), states.limit(1).scalar_subquery() == "success")


def _other_runs(run: Table) -> list[Any]:
    return [run.c.dag_id == given("dag_id"), run.c.run_id != given("run_id")]


@built_once
def _last_success(reader: Reader) -> Any:
    run = reader.tables.dag_run
    earlier = by_date(sa.select(run.c.run_id), run).where(
        *_other_runs(run), run.c.state == "success", run_date(run) <= given("date")
    )
    return earlier.order_by(*latest_runs_first(run)).limit(1)


def load_profile(reader: Reader, dag_id: str, run_id: str, now: datetime, *, with_xcoms: bool) -> RunProfile:
    run = reader.tables.dag_run
    facts = sa.select(run.c.state, run.optional("dag_hash"))
    state, dag_hash = reader.rows(facts.where(run.c.dag_id == dag_id, run.c.run_id == run_id))[0]
    tasks = _task_profiles(reader, dag_id, run_id, now)
    for task_id, key, size in reader.rows(_xcom_sizes(reader), dag_id=dag_id, run_id=run_id) if with_xcoms else ():
        if task_id in tasks and not key.startswith(_LINK_KEY_PREFIX):
            tasks[task_id].xcom_bytes[key] = int(size or 0)
    version = newest_version_used(reader, dag_id, run_id)
    label = str(version.version_number) if version else dag_hash
    return RunProfile(Ref.run(dag_id, run_id), state, label, tasks)


def newest_version_used(reader: Reader, dag_id: str, run_id: str) -> DagVersion | None:
    """The newest DAG version that a task of the run ran under; None on Airflow 2."""
    if not reader.tables.task_instance.has("dag_version_id"):
        return None
    return next(map(DagVersion._make, reader.rows(_newest_version(reader), dag_id=dag_id, run_id=run_id)), None)


@built_once
def _newest_version(reader: Reader) -> Any:
    ti, version = reader.tables.task_instance, reader.tables.dag_version
    used = sa.select(ti.c.dag_version_id).where(of_given_run(ti))
    versions = sa.select(version.c.id, version.c.version_number).where(version.c.id.in_(used))
    return versions.order_by(version.c.version_number.desc()).limit(1)


def _task_profiles(reader: Reader, dag_id: str, run_id: str, now: datetime) -> dict[str, TaskProfile]:
    rows = reader.rows(_task_figures(reader), dag_id=dag_id, run_id=run_id, now=now)
    return {
        task_id: TaskProfile(failed > 0, unended == 0, took, tries or None, host, queue, pool, mapped or None)
        for task_id, failed, unended, took, tries, mapped, host, queue, pool in rows
    }


@built_once
def _task_figures(reader: Reader) -> Any:
    ti = reader.tables.task_instance
    has_ended = ti.c.state.in_(["success", "failed"])
    seconds = sa.case((has_ended | (ti.c.state == "running"), seconds_taken(ti, given("now"))))

    def count(condition: Any) -> Any:
        return sa.func.count(sa.case((condition, 1)))

    def agreed(column: Any) -> Any:
        return sa.case((sa.func.min(column) == sa.func.max(column), sa.func.nullif(sa.func.max(column), "")))

    return (
        sa.select(
            ti.c.task_id,
            count(ti.c.state == "failed"),
            sa.func.count() - count(has_ended),
            sa.func.max(seconds),
            sa.func.max(ti.c.try_number),
            count(ti.c.map_index >= 0),
            *(agreed(ti.c[name]) for name in ("hostname", "queue", "pool")),
        )
        .where(of_given_run(ti), sa.or_(ti.c.state.is_(None), ti.c.state != "removed"))
        .group_by(ti.c.task_id)
    )


@built_once
def _xcom_sizes(reader: Reader) -> Any:
    xcom = reader.tables.xcom
    sized = sa.select(xcom.c.task_id, xcom.c.key, xcom.bytes_in("value").label("bytes"))
    sized = sized.where(xcoms_of_run(reader.tables, given("dag_id"), given("run_id"))).subquery("sized")
    largest = sa.select(sized.c.task_id, sized.c.key, sa.func.max(sized.c.bytes)).group_by(sized.c.task_id, sized.c.key)
    return unmerged(largest, sized)
