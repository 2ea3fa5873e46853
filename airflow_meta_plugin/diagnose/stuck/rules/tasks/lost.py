"""Tasks that the scheduler has handed on, and that may be getting nowhere."""

from __future__ import annotations

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence, Redactable, Role, row_evidence
from airflow_meta_plugin.diagnose.codes import CLEARS, UNKNOWN
from airflow_meta_plugin.diagnose.stuck.rules.components import component, wait_if_down
from airflow_meta_plugin.diagnose.stuck.rules.tasks import queues
from airflow_meta_plugin.model.facts import progress, workers
from airflow_meta_plugin.model.facts.progress import InQueue
from airflow_meta_plugin.model.facts.rows import Task
from airflow_meta_plugin.model.facts.store import GRACE, Facts
from airflow_meta_plugin.model.structure import TaskStructure


def while_queued(facts: Facts, task: Task) -> Cause:
    since, timeout = progress.queued_since(task), facts.thresholds.task_queued.length
    requeues, phase = facts.requeues.get(task.key, 0), progress.in_queue(facts, task)
    evidence = row_evidence("task_instance", task, "state", "queued_dttm", "queue")
    verdict = workers.verdict(facts, task)
    scheduler_down = wait_if_down(facts, "scheduler")
    # Without a scheduler, the task may never have been sent.
    if scheduler_down and verdict and not verdict.from_broker:
        verdict = None
    if phase is InQueue.JUST_QUEUED and not verdict:
        summary = Message("{task} has just been handed to the executor, and waits for a worker.", task=task.ref)
        return Cause("starting", task.ref, summary, evidence, since=since, role=Role.MOVING)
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
    will_be_requeued = since and facts.thresholds.requeues_stuck_tasks and facts.now - timeout <= since <= facts.now
    not_started = Cause(
        "queued_not_started",
        task.ref,
        summary,
        evidence,
        [component("executor")],
        scheduler_down,
        outlook=None if phase is InQueue.STUCK else CLEARS,
        advice=Message(
            "Check that a worker serves queue {queue}, and read the executor's log. Then clear the task.", queue=queue
        )
        if phase is InQueue.STUCK
        else Message("It may still start. Meanwhile check that a worker serves queue {queue}.", queue=queue),
        since=since,
        until=since + timeout if since and will_be_requeued else None,
        group=(task.queue,),
    )
    return queues.explained(facts, task, not_started, verdict) if verdict else not_started


def or_put_back(facts: Facts, task: Task, structure: TaskStructure | None, asleep: Cause) -> Cause:
    """Replaces the cause of a sleeping sensor, if the task is not one or has never poked."""
    if not (RULES.reschedules_without_dag and task.key in facts.pokes and structure):
        return asleep
    if structure.is_sensor and not (structure.has_templates and task.key in (facts.rescheduled_unrendered or ())):
        return asleep
    summary = Message(
        "{task} is up for reschedule, but its code has not run. Most likely the worker on {host} could not load "
        "its DAG.",
        task=task.ref,
        host=Code(task.hostname or "?"),
    )
    return Cause(
        "dag_missing_on_worker",
        task.ref,
        summary,
        [*asleep.evidence, Evidence("task_instance", "hostname", task.hostname)],
        inferred=True,
        since=asleep.since,
        until=asleep.until,
        group=(task.dag_id,),
        has_log=True,
    )


def heartbeat_lost(facts: Facts, task: Task) -> Cause | None:
    threshold = facts.thresholds.task_heartbeat
    if not progress.has_lost_heartbeat(facts, task):
        return None
    last, host = task.heartbeat or task.start_date or facts.now, Code(task.hostname or "?")
    in_job = not BEHAVIOUR.tasks_have_heartbeats
    beat = (
        Evidence("job", "latest_heartbeat", task.heartbeat)
        if in_job
        else Evidence("task_instance", "last_heartbeat_at", task.heartbeat)
    )
    when = Message("Its last heartbeat was {age} ago.", age=facts.now - last)
    summary = sentences(
        Message(
            "{task} is {state}, but its process on {host} has stopped sending heartbeats.",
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
        outlook=CLEARS if will_be_failed and facts.now - last < threshold.length + GRACE else None,
        since=Redactable(Access(Resource.JOBS), last, None) if in_job else last,
        group=(task.hostname,),
        has_log=True,
    )


def running_long(facts: Facts, task: Task) -> Cause | None:
    since = progress.running_since(task)
    if since is None or not progress.is_running_long(facts, task):
        return None
    summary = Message(
        "{task} has been running on {host} for {age}, which is over the limit of {limit}. It may be hanging.",
        task=task.ref,
        host=Code(task.hostname or "?"),
        age=facts.now - since,
        limit=facts.longest_running,
    )
    advice = Message(
        "Read the task's log to see whether it still makes progress. `execution_timeout` ends a task that hangs; "
        "a sensor that waits this long belongs in reschedule or deferrable mode."
    )
    evidence = row_evidence("task_instance", task, "state", "start_date", "queued_dttm")
    return Cause("running", task.ref, summary, evidence, outlook=UNKNOWN, advice=advice, since=since, has_log=True)
