"""What the scheduler and people did to failed tries, from the event log."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads import executor
from airflow_meta_plugin.db.recency import after_given_id, id_before
from airflow_meta_plugin.db.release.thresholds import thresholds
from airflow_meta_plugin.db.sql.hints import by_one_index
from airflow_meta_plugin.db.sql.reuse import built_once, given, given_list
from airflow_meta_plugin.model.actions import MAY_MARK_AS_FAILED, Action, marks_as_failed, was_carried_out
from airflow_meta_plugin.model.failures.recent import HEARTBEAT_TIMEOUT, SCHEDULER_EVENTS, STUCK_IN_THE_QUEUE
from airflow_meta_plugin.model.failures.rows import MOST_TRIES, Try

# An event is logged first, and the try ends when the worker or the DAG processor gets to it.
_TO_TAKE_EFFECT = timedelta(minutes=15)
_CLOCK_SKEW = timedelta(seconds=5)


@dataclass
class TryEvents:
    heartbeat_lost: bool = False
    stuck_in_the_queue: bool = False
    # The executor reported its end while Airflow took it to be queued or running.
    ended_unreported: bool = False
    was_still_queued: bool = False
    reached_a_worker: bool = False
    pod_reason: str | None = None
    mark: Action | None = None


def events_of(reader: Reader, tries: Sequence[Try]) -> dict[Try, TryEvents]:
    """Only for the tries that have any."""
    dated = [(each, each.end) for each in tries if each.end and is_plausible(each.end)]
    if not dated:
        return {}
    rows = _logged_since(reader, {each.task.dag_id for each in tries}, min(end for _, end in dated) - _TO_TAKE_EFFECT)
    if not rows:
        return {}
    reports: dict[tuple[TaskRef, int | None], list[Any]] = {}
    for row in (row for row in rows if row.event in SCHEDULER_EVENTS):
        reports.setdefault((Ref.task(*row[:4]), row.try_number), []).append(row)
    requests = [row for row in rows if row.event not in SCHEDULER_EVENTS]
    marks = marks_as_failed(reader, requests, {each.task.in_run: each.logical_date for each in tries})
    found: dict[Try, TryEvents] = {}
    for each, end in dated:
        for row in reports.get((each.task, each.number), ()):
            # The log outlives a deleted run of the same id.
            if row.dttm >= end - _TO_TAKE_EFFECT:
                _note(found.setdefault(each, TryEvents()), row)
        mark = next((mark for mark in marks.get(each.task.in_run, ()) if _ended(mark, each, end)), None)
        if mark:
            found.setdefault(each, TryEvents()).mark = mark
    return found


def _logged_since(reader: Reader, dag_ids: set[str], since: datetime) -> list[Any]:
    """The scheduler's events, and people's requests, the latest first."""
    log = reader.tables.log
    # A log that names tries also has an index on its time.
    after = None if log.has("try_number") else id_before(reader, log, "dttm", since)
    return reader.rows(_events(reader, after is not None), dags=list(dag_ids), since=since, after=after)


@built_once
def _events(reader: Reader, skips_old_events: bool) -> Any:
    log = reader.tables.log
    names = ("dag_id", "run_id", "task_id", "map_index", "try_number", "id", "event", "dttm", "owner", "logical_date")
    return (
        by_one_index(sa.select(*map(log.optional, names), executor.executor_report(log)), log)
        .where(log.c.event.in_([*SCHEDULER_EVENTS, *MAY_MARK_AS_FAILED]), was_carried_out(log))
        .where(log.c.dttm >= given("since"), after_given_id(log, skips_old_events))
        # A task's own `failed` event has a map index; a request has none.
        .where(log.c.dag_id.in_(given_list("dags")), log.c.map_index.is_(None) | (log.c.event != "failed"))
        .order_by(log.c.dttm.desc())
        .limit(2 * MOST_TRIES)
    )


def _note(events: TryEvents, row: Any) -> None:
    events.heartbeat_lost |= row.event == HEARTBEAT_TIMEOUT
    events.stuck_in_the_queue |= row.event == STUCK_IN_THE_QUEUE
    events.ended_unreported |= row.event == executor.STATE_MISMATCH
    events.was_still_queued |= executor.was_still_queued(row.report)
    events.reached_a_worker |= executor.reached_a_worker(row.report)
    events.pod_reason = events.pod_reason or executor.pod_reason(row.report)


def _ended(mark: Action, failed: Try, end: datetime) -> bool:
    began = failed.start if failed.start != end else None
    if not mark.is_for(failed.task) or mark.time < max(filter(None, (began, end - _TO_TAKE_EFFECT))):
        return False
    if mark.whole_run:
        # It fails the tasks that are running, and leaves alone those that had ended.
        return mark.time <= end
    # Marking a task that has ended keeps its end date.
    return mark.time <= end + _CLOCK_SKEW or (failed.is_latest and failed.state == "failed")


def with_a_silent_job(reader: Reader, tries: Sequence[Try]) -> set[Try]:
    """Before Airflow 2.10, all that a lost heartbeat leaves is a job that never ended."""
    started = [each for each in tries if each.is_latest and each.job_id and each.start]
    if not started or reader.tables.log.has("try_number"):
        return set()
    job, allowed = reader.tables.job, thresholds().task_heartbeat.length
    job_ids = {each.job_id for each in started}
    unended = sa.select(job.c.id, job.c.latest_heartbeat).where(job.c.end_date.is_(None))
    last_beats = {row.id: row.latest_heartbeat for row in reader.rows(unended.where(job.c.id.in_(job_ids)))}
    return {
        each for each in started if each.end and (beat := last_beats.get(each.job_id)) and each.end - beat >= allowed
    }
