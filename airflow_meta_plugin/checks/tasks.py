"""Checks on the tasks and callbacks that are under way."""

from __future__ import annotations

from typing import Any, Hashable

import sqlalchemy as sa

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.from_diagnosis import findings_for
from airflow_meta_plugin.checks.results import OK, WARN, CheckOutcome, Finding, gravest
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.settings import seconds
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.causes import Cause
from airflow_meta_plugin.diagnose.codes import CLEARS, CODES, SEVERITY
from airflow_meta_plugin.diagnose.stuck.rules.tasks import lost
from airflow_meta_plugin.model.facts import progress
from airflow_meta_plugin.model.facts.loading import ACTIVITY_READ
from airflow_meta_plugin.model.facts.progress import QUEUED, RUNNING
from airflow_meta_plugin.model.facts.rows import Task
from airflow_meta_plugin.model.facts.workers import verdict
from airflow_meta_plugin.model.liveness import WITH_A_PROCESS

_QUEUES_NAMED = 10
_ABOUT_WORKERS = ("queue_unserved", "workers_busy", "broker_down")
CALLBACK_WAIT = seconds("callback_wait_seconds", 600, "How long a callback may wait to be run.")


@check(
    Message("Stuck in queued"),
    Message("Fails if a task has been queued for too long, or is queued again after Airflow gave up waiting for it."),
    cost=Cost.QUICK,
    needs=(Resource.RUNS, Resource.TASKS),
    settings=(QUEUED,),
)
def stuck_queued(context: CheckContext) -> CheckOutcome:
    facts, load = context.diagnosis.facts, context.diagnosis.load
    queued = _queued(context)
    stuck = [task for task in queued if progress.in_queue(facts, task) is progress.InQueue.STUCK]
    if not stuck:
        if queued:
            load.reads.require("log")
        return CheckOutcome(OK, Message("No task has been queued for over {limit}.", limit=facts.longest_queued))
    findings = findings_for(context, (lost.while_queued(facts, task) for task in stuck[: context.wanted]))
    return CheckOutcome(
        gravest(findings),
        Message.counted(
            "{count} task is stuck in the queue. The limit is {limit}.",
            "{count} tasks are stuck in the queue. The limit is {limit}.",
            len(stuck),
            limit=facts.longest_queued,
        ),
        findings,
        Message(
            "Check that a worker serves {queues} and has room. If one does, the executor has lost the task: clear it.",
            queues=[Code(queue) for queue in sorted({task.queue or "default" for task in stuck})[:_QUEUES_NAMED]],
        ),
        count=len(stuck),
    )


@check(
    Message("Workers"),
    Message(
        "Fails if tasks wait because no worker serves their queue or the broker is down, and warns where that is only "
        "likely. Busy workers are reported only if a task is stuck behind them, or if the tasks that they run may "
        "never end."
    ),
    cost=Cost.QUICK,
    needs=(Resource.RUNS, Resource.TASKS),
)
def workers(context: CheckContext) -> CheckOutcome:
    diagnosis, facts = context.diagnosis, context.diagnosis.facts
    longest_waiting: dict[Hashable, Task] = {}
    for task in _queued(context):
        if found := verdict(facts, task):
            longest_waiting.setdefault((task.queue, found, progress.in_queue(facts, task)), task)
    causes = [lost.while_queued(facts, task) for task in longest_waiting.values()]
    causes = [cause for cause in causes if cause.code in _ABOUT_WORKERS]
    diagnosis.judge(cause.wait for cause in causes if cause.wait)
    troubles: dict[Hashable, Cause] = {}
    for cause in sorted(causes, key=lambda cause: -SEVERITY[diagnosis.chains.outlook(cause)]):
        if diagnosis.chains.outlook(cause) is not CLEARS:
            troubles.setdefault(cause.group_key, cause)
    if not troubles:
        diagnosis.load.reads.require(ACTIVITY_READ)
        busy = Message("Some tasks wait for busy workers, and will go on by themselves.")
        return CheckOutcome(
            OK, busy if causes else Message("Nothing suggests that a worker is missing or that the broker is down.")
        )
    findings, worst = findings_for(context, troubles.values()), next(iter(troubles.values()))
    return CheckOutcome(gravest(findings), CODES[worst.code].meaning, findings, diagnosis.reason(worst).advice)


def _queued(context: CheckContext) -> list[Task]:
    """The longest waiting first."""
    facts, load = context.diagnosis.facts, context.diagnosis.load
    load.broker()
    queued = sorted(_tasks_in(context, "queued"), key=lambda task: progress.queued_since(task) or facts.now)
    if queued:
        load.workers(queued)
    return queued


def _tasks_in(context: CheckContext, *states: str) -> list[Task]:
    context.diagnosis.load.tasks_under_way()
    context.diagnosis.load.components()
    tasks = context.diagnosis.facts.tasks_under_way
    return [task for task in tasks if task.state in states and task.dag_id in context.scope]


@check(
    Message("Lost tasks"),
    Message(
        "Warns if a task is running or restarting but its process has ended, or is silent past Airflow's threshold. "
        "Fails if the scheduler will not clean that task up by itself."
    ),
    cost=Cost.QUICK,
    needs=(Resource.RUNS, Resource.TASKS),
)
def lost_tasks(context: CheckContext) -> CheckOutcome:
    facts = context.diagnosis.facts
    tasks = sorted(_tasks_in(context, *WITH_A_PROCESS), key=lambda task: task.start_date or facts.now)
    findings = findings_for(context, filter(None, (lost.heartbeat_lost(facts, task) for task in tasks)))
    threshold = facts.thresholds.task_heartbeat
    limit = {"limit": threshold.length, "setting": Code(threshold.setting)}
    if not findings:
        return CheckOutcome(
            OK, Message("No running task has missed heartbeats for {limit}, the limit in {setting}.", **limit)
        )
    return CheckOutcome(
        gravest(findings),
        Message.counted(
            "{count} task has lost its process. A heartbeat is due within {limit}, from {setting}.",
            "{count} tasks have lost their processes. A heartbeat is due within {limit}, from {setting}.",
            len(findings),
            **limit,
        ),
        findings,
        Message(
            "See whether the host was restarted or ran out of memory. If the scheduler does not fail the task soon, "
            "mark it failed, and then clear it with its downstream tasks."
        ),
    )


@check(
    Message("Long-running tasks"),
    Message("Warns if a task has been running for too long."),
    cost=Cost.QUICK,
    needs=(Resource.RUNS, Resource.TASKS),
    settings=(RUNNING,),
)
def long_running(context: CheckContext) -> CheckOutcome:
    facts, limit = context.diagnosis.facts, context.diagnosis.facts.longest_running
    tasks = sorted(_tasks_in(context, "running"), key=lambda task: progress.running_since(task) or facts.now)
    # One whose process is gone is for `lost_tasks` to report.
    alive = (task for task in tasks if not progress.has_lost_heartbeat(facts, task))
    causes = [cause for task in alive if (cause := lost.running_long(facts, task))]
    if not causes:
        return CheckOutcome(OK, Message("No task has been running for over {limit}.", limit=limit))
    findings = findings_for(context, causes[: context.wanted])
    return CheckOutcome(
        gravest(findings),
        Message.counted(
            "{count} task has been running for over {limit}.",
            "{count} tasks have been running for over {limit}.",
            len(causes),
            limit=limit,
        ),
        findings,
        context.diagnosis.reason(causes[0]).advice,
        count=len(causes),
    )


@check(
    Message("Callback backlog"),
    Message("Warns if callbacks, such as `on_failure_callback`, have waited too long to be run."),
    cost=Cost.MODERATE,
    needs_every_dag=True,
    settings=(CALLBACK_WAIT,),
)
def callback_backlog(context: CheckContext) -> CheckOutcome:
    limit = context.duration(CALLBACK_WAIT)
    name, waiting = _waiting_callbacks(context)
    due = waiting.subquery().c.due
    count, oldest = context.reader.rows(sa.select(sa.func.count(), sa.func.min(due)).where(due < context.now - limit))[
        0
    ]
    if not count:
        return CheckOutcome(OK, Message("No callback has waited for over {limit}.", limit=limit))
    return CheckOutcome(
        WARN,
        Message.counted(
            "{count} callback has waited for over {limit}.",
            "{count} callbacks have waited for over {limit}.",
            count,
            limit=limit,
        ),
        [Finding(WARN, Ref.table(name), Message("The oldest has waited {age}.", age=context.now - oldest))],
        Message(
            "Failure alerts may not be going out. The DAG processor runs callbacks: see the checks {processor} and "
            "{parsing}. If it is only falling behind, raise `max_callbacks_per_loop`. Deadline callbacks need a "
            "triggerer or a worker.",
            processor=Ref.named("check", "dag_processor"),
            parsing=Ref.named("check", "slow_parsing"),
        ),
        count=count,
    )


def _waiting_callbacks(context: CheckContext) -> tuple[str, Any]:
    if not context.tables.has("callback"):
        return "callback_request", sa.select(context.tables.callback_request.c.created_at.label("due"))
    callback, deadline = context.tables.callback, context.tables.deadline
    # A deadline's callback is written with its run, and is due only once the deadline has been missed.
    for_the_processor = sa.and_(callback.c.type == "dag_processor", callback.c.state.is_(None))
    return "callback", (
        sa.select(sa.func.coalesce(deadline.c.deadline_time, callback.c.created_at).label("due"))
        .join_from(callback, deadline, deadline.c.callback_id == callback.c.id, isouter=True)
        .where(sa.or_(for_the_processor, sa.and_(deadline.c.missed, callback.c.state.in_(["pending", "queued"]))))
    )
