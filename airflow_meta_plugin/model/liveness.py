"""Whether Airflow's processes and tasks are alive, by Airflow's own thresholds as this process is configured."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.thresholds import Threshold, Thresholds
from airflow_meta_plugin.db.sql.reuse import built_once
from airflow_meta_plugin.db.tables import Tables

JOB_TYPES = {"scheduler": "SchedulerJob", "dag_processor": "DagProcessorJob", "triggerer": "TriggererJob"}
WITH_A_PROCESS = ("running", "restarting", "shutdown")
_NEWEST_JOBS = 50
# A DAG processor without a job row is taken for dead after this many rounds of parsing are missed.
_MISSED_PARSES = 10
# So many jobs that each crashed this soon, within this time, are a crash loop.
_CRASHES, _SHORT_LIFE, _CRASH_WINDOW = 3, timedelta(minutes=5), timedelta(minutes=20)
# How long a lost process is missed, and how long before its end a rolling restart may start the next one.
_MISSED_FOR, _OVERLAP = timedelta(days=1), timedelta(minutes=10)


@dataclass(frozen=True)
class Job:
    id: int
    state: str | None
    hostname: str | None
    start_date: datetime | None
    latest_heartbeat: datetime
    alive: bool

    @property
    def started(self) -> datetime:
        return min(self.start_date or self.latest_heartbeat, self.latest_heartbeat)

    @property
    def has_crashed(self) -> bool:
        """A killed job stays `running` until a scheduler marks it `failed`. One that is told to stop succeeds."""
        return not self.alive and self.state in ("running", "failed")


@dataclass(frozen=True)
class Component:
    name: str
    # None if the database cannot tell.
    alive: bool | None
    # Its newest heartbeat or, if it has no job row, the newest parse. None if it has never run.
    last_seen: datetime | None
    threshold: Threshold
    has_job: bool
    # The freshest heartbeat first.
    jobs: tuple[Job, ...] = ()

    @property
    def live_jobs(self) -> list[Job]:
        return [job for job in self.jobs if job.alive]

    def crash_loop(self, now: datetime) -> list[Job]:
        """The jobs that crashed soon after they started, the newest first, if that is still going on."""
        recent = (job for job in self.jobs if job.has_crashed and now - job.latest_heartbeat < _CRASH_WINDOW)
        brief = [job for job in recent if job.latest_heartbeat - job.started < _SHORT_LIFE]
        # Several that are killed together are no loop.
        in_turn: list[Job] = []
        for job in brief:
            if not in_turn or job.latest_heartbeat <= in_turn[-1].started:
                in_turn.append(job)
        if len(in_turn) < _CRASHES:
            return []
        is_over = any(brief[0].started < job.started < now - _SHORT_LIFE for job in self.live_jobs)
        return [] if is_over else brief

    def not_replaced(self, now: datetime) -> list[Job]:
        """The jobs that crashed with no other started in their place."""
        spare, lost = sorted(self.jobs, key=lambda job: job.started), []
        for job in reversed(self.jobs):
            silence = now - job.latest_heartbeat
            if job.has_crashed and silence < _MISSED_FOR:
                # One that started about when this one did is its peer.
                earliest = job.latest_heartbeat - min(_OVERLAP, (job.latest_heartbeat - job.started) / 2)
                successor = next((each for each in spare if each is not job and each.started >= earliest), None)
                if successor:
                    spare.remove(successor)
                elif silence > 2 * self.threshold.length:
                    lost.append(job)
        return lost


def components(reader: Reader, now: datetime, limits: Thresholds) -> dict[str, Component]:
    """The scheduler, the DAG processor and the triggerer, by name."""
    signs = [row for row in reader.rows(_signs_of_life(reader)) if row.latest_heartbeat]
    rows = sorted(signs, key=lambda row: row.latest_heartbeat, reverse=True)
    found = {}
    for name, job_type in JOB_TYPES.items():
        threshold = getattr(limits, name)
        jobs = tuple(
            Job(job_id, state, host, start, beat, is_alive(state, beat, threshold, now))
            for kind, job_id, state, host, start, beat in rows
            if kind == job_type
        )
        last_seen = jobs[0].latest_heartbeat if jobs else None
        found[name] = Component(name, any(each.alive for each in jobs), last_seen, threshold, True, jobs)
    if not limits.dag_processor_has_job and not found["dag_processor"].alive:
        last_parse = next((row.latest_heartbeat for row in rows if row.job_type is None), None)
        found["dag_processor"] = _processor_by_its_parses(last_parse, now, limits.parse_interval)
    return found


@built_once
def _signs_of_life(reader: Reader) -> Any:
    job = reader.tables.job
    beats = (
        sa.select(job.c.job_type, job.c.id, job.c.state, job.c.hostname, job.c.start_date, job.c.latest_heartbeat)
        .where(job.c.latest_heartbeat.isnot(None))
        .order_by(job.c.latest_heartbeat.desc())
        .limit(_NEWEST_JOBS)
    )
    # One type at a time reads an index.
    by_type = [sa.select(beats.where(job.c.job_type == kind).subquery(name)) for name, kind in JOB_TYPES.items()]
    dag = reader.tables.dag
    parse = sa.select(*(sa.null() for _ in range(5)), sa.func.max(dag.c.last_parsed_time)).where(dag.c.is_active)
    return sa.union_all(*by_type, parse)


def _processor_by_its_parses(last_parse: datetime | None, now: datetime, interval: Threshold) -> Component:
    threshold = Threshold(max(interval.length, timedelta(seconds=30)) * _MISSED_PARSES, interval.setting)
    alive = None if last_parse is None else now - last_parse < threshold.length
    return Component("dag_processor", alive, last_parse, threshold, has_job=False)


def is_alive(state: str | None, heartbeat: datetime | None, threshold: Threshold, now: datetime) -> bool:
    """A killed process leaves `running` behind, so the state alone says nothing."""
    return state == "running" and heartbeat is not None and now - heartbeat < threshold.length


def task_heartbeats(tables: Tables) -> list[Any]:
    """The columns `heartbeat` and `job_state` (NULL on Airflow 3) of a task instance that should have a process."""
    ti, job = tables.task_instance, tables.job
    if ti.has("last_heartbeat_at"):
        return [ti.c.last_heartbeat_at.label("heartbeat"), sa.null().label("job_state")]

    # Not a join, which would look up the job of every finished task too.
    def of_its_job(column: Any) -> Any:
        return sa.case(
            (ti.c.state.in_(WITH_A_PROCESS), sa.select(column).where(job.c.id == ti.c.job_id).scalar_subquery())
        )

    return [of_its_job(job.c.latest_heartbeat).label("heartbeat"), of_its_job(job.c.state).label("job_state")]


def anything_needs_a_triggerer(reader: Reader) -> bool:
    """A deferred task, an asset watcher or a callback does."""
    tables = reader.tables
    needs = [sa.exists().where(tables.task_instance.c.state == "deferred")]
    # Only a triggerer deletes unused triggers, so a row in `trigger` proves nothing.
    for name in ("asset_watcher", "asset_trigger", "callback", "deadline"):
        if tables.has(name) and tables[name].has("trigger_id"):
            needs.append(sa.exists().where(tables[name].c.trigger_id == tables.trigger.c.id))
    return bool(reader.value(sa.select(sa.case((sa.or_(*needs), 1), else_=0))))
