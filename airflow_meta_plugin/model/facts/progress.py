"""Whether a task that the scheduler has handed on is getting anywhere. `why`, checks and queries all ask here."""

from __future__ import annotations

import enum
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.settings import seconds
from airflow_meta_plugin.db.tables import Table
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.liveness import WITH_A_PROCESS, Component

QUEUED = seconds(
    "stuck_queued_seconds",
    0,
    "How long a task may be queued. 0 takes Airflow's `task_queued_timeout`, or 10 minutes where there is none.",
)
RUNNING = seconds("long_running_seconds", 7200, "How long a task may run, not counting time spent deferred or asleep.")
USUAL_QUEUED_LIMIT = timedelta(minutes=10)
# A worker with room starts a task within seconds.
WORKER_WAIT = timedelta(minutes=1)


class InQueue(enum.Enum):
    JUST_QUEUED = enum.auto()
    WAITING = enum.auto()
    STUCK = enum.auto()


def scheduled_since(run: Run, task: Task) -> datetime | None:
    return task.scheduled_dttm or task.updated_at or run.waiting_since


def queued_since(task: Task) -> datetime | None:
    return task.queued_dttm or task.updated_at


def in_queue(facts: Facts, task: Task) -> InQueue:
    since = queued_since(task)
    if since is not None and facts.now - since > facts.longest_queued:
        return InQueue.STUCK
    # Each requeue renews `queued_dttm`, and stands for one wait as long as Airflow's timeout.
    requeues = facts.requeues.get(task.key, 0)
    if requeues and requeues * facts.thresholds.task_queued.length >= facts.longest_queued:
        return InQueue.STUCK
    return InQueue.JUST_QUEUED if not requeues and (since is None or facts.is_recent(since)) else InQueue.WAITING


def has_sat_in_queue(facts: Facts, task: Task) -> bool:
    since = queued_since(task) if task.state == "queued" else None
    return since is not None and facts.now - since >= WORKER_WAIT


def waits_for_a_worker(facts: Facts, task: Task) -> bool:
    """Whether a queued task has waited long enough to ask why."""
    return has_sat_in_queue(facts, task) or task.key in facts.requeues


def has_lost_heartbeat(facts: Facts, task: Task) -> bool:
    if task.state not in WITH_A_PROCESS:
        return False
    # A process that is told to restart ends its job a moment before the task's state changes.
    if task.state == "running" and task.job_state not in (None, "running"):
        return True
    # A task with no heartbeat at all was not started by a worker, and Airflow leaves it alone.
    return task.heartbeat is not None and facts.now - task.heartbeat > facts.thresholds.task_heartbeat.length


def runs_a_live_task(facts: Facts, scheduler: Component) -> bool:
    jobs = {job.id for job in scheduler.jobs if job.state == "running"}
    return any(
        task.state == "running" and task.queued_by_job_id in jobs and facts.is_recent(task.heartbeat)
        for task in facts.tasks_under_way
    )


def running_since(task: Task) -> datetime | None:
    """A task that resumes from a deferral or a reschedule can keep its first start, but is queued anew."""
    return task.start_date and max(task.start_date, task.queued_dttm or task.start_date)


def running_since_in_sql(ti: Table) -> Any:
    return sa.case((ti.c.queued_dttm > ti.c.start_date, ti.c.queued_dttm), else_=ti.c.start_date)


def is_running_long(facts: Facts, task: Task) -> bool:
    since = running_since(task) if task.state == "running" else None
    return since is not None and facts.now - since >= facts.longest_running


def sensing_since(facts: Facts, task: Task) -> datetime | None:
    """When a sensor's try began. Each poke overwrites `start_date`."""
    pokes = facts.pokes.get(task.key)
    return (pokes and pokes.first) or task.start_date
