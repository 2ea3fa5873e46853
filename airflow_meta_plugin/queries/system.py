"""Queries about Airflow itself: its processes and its schema."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import DAG_ID, Parameter, one_of
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.installed import VERSION
from airflow_meta_plugin.db.release.revisions import releases_of
from airflow_meta_plugin.db.sql.conditions import in_scope, instant, seconds_between
from airflow_meta_plugin.queries.declaration import BY_TIME, QueryContext, ResultRow, columns, query

_SERVICE_JOBS = ("SchedulerJob", "DagProcessorJob", "TriggererJob", "BackfillJob")
_JOB_TYPES = {name.lower(): name for name in (*_SERVICE_JOBS, "LocalTaskJob")}

JOB_TYPE = Parameter(
    "job_type", Message("Such as SchedulerJob; LocalTaskJob lists task processes"), one_of(*_JOB_TYPES)
)


@query(
    Message("Are the scheduler, DAG processor and triggerer alive?"),
    how_to_read=Message(
        "One row per process, the latest heartbeat first. A process is alive if its `state` is `running` and its "
        "heartbeat is less than about 30 seconds old. A killed process stays `running` for ever, so old rows are "
        "normal: each `job_type` needs only one live row. On Airflow 2 the DAG processor usually has no row of "
        "its own."
    ),
    when_empty=Message("No such process has ever run against this database."),
    reads=("job",),
    parameters=(JOB_TYPE, DAG_ID, *BY_TIME),
)
def job_heartbeats(context: QueryContext) -> Any:
    job, chosen = context.tables.job, context.values["job_type"]
    readable = sa.or_(job.c.dag_id.is_(None), in_scope(job.c.dag_id, context.viewer.scope(Resource.DAGS)))
    beats = (
        sa.select(*columns(job, "id job_type state hostname latest_heartbeat start_date end_date dag_id"))
        .where(readable, job.c.latest_heartbeat.isnot(None))
        .where(*context.equal(job, "dag_id"), *context.between(job.c.latest_heartbeat))
        .order_by(job.c.latest_heartbeat.desc(), job.c.id.desc())
        .limit(context.wanted)
    )
    # Asking for one type at a time uses an index; "not LocalTaskJob" would read a row for every task ever run.
    job_types = [_JOB_TYPES[chosen]] if chosen else _SERVICE_JOBS
    by_type = [sa.select(beats.where(job.c.job_type == each).subquery(each.lower())) for each in job_types]
    jobs = sa.union_all(*by_type).subquery("jobs")
    age = seconds_between(jobs.c.latest_heartbeat, instant(context.now)).label("heartbeat_age_seconds")
    return sa.select(jobs, age).order_by(jobs.c.latest_heartbeat.desc(), jobs.c.id.desc())


def _with_releases(row: ResultRow) -> ResultRow:
    return {**row, "airflow_releases": releases_of(row["version_num"]), "installed_airflow": VERSION}


@query(
    Message("Which Airflow version is this database migrated to?"),
    how_to_read=Message(
        "`version_num` is the last migration that was applied. `installed_airflow` should be one of "
        "`airflow_releases`. If `airflow_releases` is empty, a migration stopped between two releases, or came from a "
        "newer Airflow."
    ),
    when_empty=Message("No migration is recorded: the database has not been initialised."),
    reads=("alembic_version",),
    parameters=(),
    finish=_with_releases,
)
def schema_version(context: QueryContext) -> Any:
    version = context.tables.alembic_version
    return sa.select(version.c.version_num).order_by(version.c.version_num)
