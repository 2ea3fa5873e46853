"""Decides how a try failed, from its log and the database together."""

from __future__ import annotations

import enum
from datetime import timedelta
from typing import NamedTuple

from airflow_meta_plugin.diagnose.failed.logs.endings import Ending, EndingKind
from airflow_meta_plugin.diagnose.failed.results import Kind
from airflow_meta_plugin.model.failures.events import TryEvents
from airflow_meta_plugin.model.failures.rows import Try
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.model.tries import WITH_THE_RUN

# How long after its limit a task that timed out has ended.
_TIME_TO_END = timedelta(seconds=5)


class Detail(enum.Enum):
    """Tells apart the causes within a kind."""

    NOT_LOADED = enum.auto()
    STUCK_IN_THE_QUEUE = enum.auto()
    WORKER_GAVE_UP = enum.auto()
    POD = enum.auto()
    CLEARED = enum.auto()
    # Something changed its state while it ran, and the event log does not say what.
    STOPPED = enum.auto()
    ENDED_UNREPORTED = enum.auto()
    # Marking its run as failed skipped it.
    SKIPPED = enum.auto()


class Verdict(NamedTuple):
    kind: Kind
    detail: Detail | None = None
    limit: timedelta | None = None
    inferred: bool = False


def decide(failed: Try, ending: Ending | None, events: TryEvents, dag: DagStructure | None) -> Verdict:
    """`ending` is None if the log was not read."""
    task = dag.tasks.get(failed.task.task_id) if dag else None
    limit = task.execution_timeout if task else None
    logged = ending.kind if ending else EndingKind.UNKNOWN
    if failed.is_skipped and not _run_timed_out(failed, dag):
        return Verdict(Kind.MARKED_FAILED, Detail.SKIPPED, inferred=not events.mark)
    if logged is EndingKind.RUN_TIMEOUT or failed.is_skipped:
        return Verdict(Kind.RUN_TIMEOUT, None, dag.run_timeout if dag else None, logged is not EndingKind.RUN_TIMEOUT)
    # Whoever stops a task does it with a signal, so the log's signal is not the cause.
    if logged in (EndingKind.KILLED, EndingKind.STOPPED, EndingKind.UNKNOWN):
        if events.mark:
            return Verdict(Kind.MARKED_FAILED)
        if events.pod_reason:
            return Verdict(Kind.NEVER_STARTED if _never_started(failed, events) else Kind.KILLED, Detail.POD)
    if logged is EndingKind.NEVER_STARTED:
        return Verdict(Kind.NEVER_STARTED, Detail.NOT_LOADED)
    if logged is EndingKind.EXECUTION_TIMEOUT:
        return Verdict(Kind.EXECUTION_TIMEOUT, limit=limit)
    if ending and logged not in (EndingKind.STOPPED, EndingKind.UNKNOWN):
        stated = ending.limit_seconds
        return Verdict(Kind(logged.value), limit=None if stated is None else timedelta(seconds=stated))
    if events.heartbeat_lost:
        return Verdict(Kind.HEARTBEAT_LOST)
    if ending and logged is EndingKind.STOPPED:
        was_cleared = ending.new_state in ("restarting", "None", "none")
        return Verdict(Kind.MARKED_FAILED, Detail.CLEARED if was_cleared else Detail.STOPPED, inferred=not was_cleared)
    return _without_an_ending(failed, events, limit, log_was_read=ending is not None)


def _without_an_ending(failed: Try, events: TryEvents, limit: timedelta | None, *, log_was_read: bool) -> Verdict:
    if events.stuck_in_the_queue:
        return Verdict(Kind.NEVER_STARTED, Detail.STUCK_IN_THE_QUEUE)
    if _never_started(failed, events):
        return Verdict(Kind.NEVER_STARTED, Detail.WORKER_GAVE_UP if events.reached_a_worker else None)
    if events.ended_unreported:
        # A log would have told of a signal, had the process that watches the task lived to write it.
        return Verdict(Kind.HEARTBEAT_LOST if log_was_read else Kind.UNKNOWN, Detail.ENDED_UNREPORTED)
    took = failed.end - failed.start if failed.start and failed.end else None
    if not log_was_read and limit and took and timedelta(0) <= took - limit <= _TIME_TO_END:
        return Verdict(Kind.EXECUTION_TIMEOUT, limit=limit, inferred=True)
    return Verdict(Kind.UNKNOWN)


def _never_started(failed: Try, events: TryEvents) -> bool:
    return failed.never_started or events.was_still_queued


def as_a_failure(failed: Try, dag: DagStructure | None) -> Try | None:
    """None for a task that was skipped in the ordinary way."""
    if not failed.is_skipped:
        return failed
    task, ended = dag.tasks.get(failed.task.task_id) if dag else None, failed.latest_end
    is_at_its_end = failed.run_end is not None and (ended is None or ended >= failed.run_end - WITH_THE_RUN)
    # One that has run may have skipped itself just before its run failed.
    with_its_run = is_at_its_end and (failed.start == ended or _run_timed_out(failed, dag))
    if task and task.depends_on_past and failed.run_state == "failed" and with_its_run:
        # The skip is what let the later runs pass, so they do not make up for it.
        return failed._replace(passed_in_a_later_run=False)
    return failed if _was_cut_off(failed, dag) else None


def _run_timed_out(skipped: Try, dag: DagStructure | None) -> bool:
    if not (dag and dag.run_timeout and skipped.run_state == "failed" and skipped.run_start and skipped.run_end):
        return False
    return skipped.run_end - skipped.run_start >= dag.run_timeout


def _was_cut_off(skipped: Try, dag: DagStructure | None) -> bool:
    """Whether `dagrun_timeout` stopped this task. Airflow then sets it to `skipped`, and leaves its dates."""
    if not (dag and skipped.run_end and _run_timed_out(skipped, dag)):
        return False
    task, ended = dag.tasks.get(skipped.task.task_id), skipped.latest_end
    # A sensor's end date is that of its last poke.
    under_way = ended is None or ended >= skipped.run_end or bool(task and task.is_sensor and ended != skipped.start)
    return skipped.start is not None and under_way
