"""Tasks that the scheduler has handed on, and that nobody may be running."""

from __future__ import annotations

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence, Redactable, row_evidence
from airflow_meta_plugin.diagnose.codes import CLEARS
from airflow_meta_plugin.diagnose.stuck.rules.components import component, wait_if_down
from airflow_meta_plugin.model.facts.rows import Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.liveness import heartbeat_is_lost


def while_queued(facts: Facts, task: Task) -> Cause:
    since, timeout = task.queued_dttm or task.updated_at, facts.thresholds.task_queued.length
    requeues = facts.requeues.get(task.key, 0)
    overdue = since is not None and facts.now - since > timeout
    evidence = row_evidence("task_instance", task, "state", "queued_dttm", "queue")
    if not (overdue or requeues) and (since is None or facts.is_recent(since)):
        summary = Message("{task} has just been handed to the executor, and waits for a worker.", task=task.ref)
        return Cause("starting", task.ref, summary, evidence, since=since, moving=True)
    queue = Code(task.queue or "default")
    again = Message.counted(
        "The scheduler has already queued it again {count} time.",
        "The scheduler has already queued it again {count} times.",
        requeues,
    )
    summary = sentences(
        Message(
            "{task} was queued {age} ago, and no worker on queue {queue} has started it.",
            task=task.ref,
            age=facts.now - (since or facts.now),
            queue=queue,
        ),
        requeues and Redactable(Access(Resource.EVENTS, task.dag_id), again),
    )
    acts_at = since + timeout if since and facts.thresholds.requeues_stuck_tasks and not overdue else None
    return Cause(
        "queued_not_started",
        task.ref,
        summary,
        evidence,
        [component("executor")],
        wait_if_down(facts, "scheduler"),
        outlook=None if overdue or requeues else CLEARS,
        advice=Message(
            "Check that a worker serves queue {queue}, and read the executor's log. Then clear the task.", queue=queue
        ),
        since=since,
        until=acts_at,
        group=("queued_not_started", task.queue),
    )


def heartbeat_lost(facts: Facts, task: Task) -> Cause | None:
    threshold = facts.thresholds.task_heartbeat
    if not heartbeat_is_lost(task, threshold, facts.now):
        return None
    last, host = task.heartbeat or task.start_date or facts.now, Code(task.hostname or "?")
    in_job = not facts.has_column("task_instance", "last_heartbeat_at")
    beat = (
        Evidence("job", "latest_heartbeat", task.heartbeat)
        if in_job
        else Evidence("task_instance", "last_heartbeat_at", task.heartbeat)
    )
    when = Message("Its last sign of life was {age} ago.", age=facts.now - last)
    summary = sentences(
        Message(
            "{task} is {state}, but its process on {host} has stopped reporting.",
            task=task.ref,
            state=Code(task.state or ""),
            host=host,
        ),
        Redactable(Access(Resource.JOBS), when) if in_job else when,
    )
    # A live scheduler fails such a task within seconds. If it has not, it will not.
    will_be_failed = task.state == "running" or RULES.fails_lost_restarting_tasks
    return Cause(
        "heartbeat_lost",
        task.ref,
        summary,
        [Evidence("task_instance", "state", task.state), Evidence("task_instance", "hostname", task.hostname), beat],
        wait=wait_if_down(facts, "scheduler") if will_be_failed else None,
        outlook=CLEARS if will_be_failed and facts.is_recent(last + threshold.length) else None,
        advice=Message(
            "Check {host} for a crash or a lack of memory. Mark the task as failed, then clear it.", host=host
        ),
        since=Redactable(Access(Resource.JOBS), last, None) if in_job else last,
        group=("heartbeat_lost", task.hostname),
        has_log=True,
    )
