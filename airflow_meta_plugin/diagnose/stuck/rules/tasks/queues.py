"""What keeps the workers from a queued task: none serves its queue, all are busy, or the broker is down."""

from __future__ import annotations

from dataclasses import replace

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.diagnose.causes import Cause
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION, UNKNOWN
from airflow_meta_plugin.diagnose.stuck.rules.components import component
from airflow_meta_plugin.diagnose.stuck.rules.tasks.limits import Holders, as_holders
from airflow_meta_plugin.model.facts import progress, workers
from airflow_meta_plugin.model.facts.progress import InQueue
from airflow_meta_plugin.model.facts.rows import Task
from airflow_meta_plugin.model.facts.store import Facts, memoized


def explained(facts: Facts, task: Task, not_started: Cause, verdict: workers.Verdict) -> Cause:
    """Adds the verdict to the cause that says only that the task has not started."""
    told = _BY_CODE[verdict.code](facts, task, verdict.from_broker)
    is_stuck = progress.in_queue(facts, task) is InQueue.STUCK
    return replace(
        told,
        summary=sentences(not_started.summary, told.summary),
        evidence=[*not_started.evidence, *told.evidence],
        outlook=NEEDS_ACTION if is_stuck else told.outlook,
        since=not_started.since,
        until=not_started.until,
    )


def _unserved(facts: Facts, task: Task, from_broker: bool) -> Cause:
    answered = len(facts.broker.workers) if facts.broker and from_broker else 0
    if answered:
        summary = Message.counted(
            "{count} worker answered through the broker, and it does not serve that queue.",
            "{count} workers answered through the broker, and none serves that queue.",
            answered,
        )
    elif from_broker:
        summary = Message("The broker is up, but no worker answered, so most likely none is running.")
    else:
        summary = Message("Most likely no worker serves that queue: since then, only other queues have started tasks.")
    advice = Message(
        "Start a worker for queue {queue}, or correct the task's `queue`. If workers start on demand, check that.",
        queue=Code(task.queue or "default"),
    )
    return Cause(
        "queue_unserved",
        task.ref,
        summary,
        culprits=[component("executor")],
        outlook=None if answered else UNKNOWN,
        advice=advice,
        inferred=not answered,
        group=(task.queue,),
    )


@memoized
def _holders(facts: Facts, queue: str | None) -> Holders:
    return as_holders(workers.holders(facts, queue))


def _busy(facts: Facts, task: Task, from_broker: bool) -> Cause:
    holders = _holders(facts, task.queue)
    slots = sum(worker.slots or 0 for worker in workers.workers_of(facts, task.queue))
    if from_broker:
        summary = sentences(
            Message("The workers of that queue have {count} of {count} slots in use.", count=slots),
            holders.refs and Message("They run {tasks}.", tasks=holders.refs),
        )
    else:
        summary = Message(
            "Most likely its workers are full: they run {tasks}, and no task that was queued later has started there.",
            tasks=holders.refs,
        )
    # A worker that is only slow to start, such as a pod, must not look like a deadlock with the running tasks.
    is_followed = from_broker or progress.in_queue(facts, task) is not InQueue.JUST_QUEUED
    # A slot that is held by something else may come free at any time.
    knows_all = bool(holders.refs) and len(holders.refs) >= slots
    return Cause(
        "workers_busy",
        task.ref,
        summary,
        holders.evidence,
        holders.refs,
        holders.wait if is_followed and knows_all else None,
        inferred=not from_broker,
        group=(task.queue,),
    )


def _broker_down(facts: Facts, task: Task, from_broker: bool) -> Cause:
    if from_broker:
        summary = Message(
            "Diagnostics cannot connect to the broker. This assumes that it has the scheduler's `[celery] "
            "broker_url`, and that the network lets it connect."
        )
    else:
        summary = Message(
            "Most likely the broker is down: no task starts, and newly queued tasks no longer get an "
            "`external_executor_id`."
        )
    # Busy workers would explain the wait as well.
    is_sure = from_broker and (workers.sending_fails(facts) or not _holders(facts, task.queue).refs)
    return Cause(
        "broker_down",
        task.ref,
        summary,
        culprits=[component("executor")],
        outlook=None if is_sure else UNKNOWN,
        inferred=True,
        group=(),
    )


_BY_CODE = {"queue_unserved": _unserved, "workers_busy": _busy, "broker_down": _broker_down}
