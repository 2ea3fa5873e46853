"""Checks on the tasks and callbacks that are under way."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check, seconds
from airflow_meta_plugin.checks.results import FAIL, OK, WARN, CheckOutcome, Finding, task_ref
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.records import is_pending_requeue
from airflow_meta_plugin.db.release.thresholds import thresholds
from airflow_meta_plugin.db.sql.conditions import in_scope, task_key
from airflow_meta_plugin.model.liveness import heartbeat_is_lost, task_heartbeats
from airflow_meta_plugin.queries import tasks as task_queries

QUEUED = seconds(
    "stuck_queued_seconds",
    0,
    "How long a task may be queued. 0 takes Airflow's `task_queued_timeout`, or 10 minutes where there is none.",
)
RUNNING = seconds("long_running_seconds", 7200, "How long a task may run.")
CALLBACK_WAIT = seconds("callback_wait_seconds", 600, "How long a callback may wait to be run.")
_USUAL_QUEUED_LIMIT = timedelta(minutes=10)


@check(
    Message("Stuck in queued"),
    Message("Fails if a task has been queued for too long, or is queued again after Airflow gave up waiting for it."),
    cost=Cost.QUICK,
    needs=(Resource.TASKS,),
    settings=(QUEUED,),
)
def stuck_queued(context: CheckContext) -> CheckOutcome:
    ti = context.tables.task_instance
    limit = context.duration(QUEUED) or max(thresholds().task_queued.length, timedelta(0)) or _USUAL_QUEUED_LIMIT
    requeued = _was_requeued(context)
    rows, count = context.first_rows(
        context.select(task_queries.queued_tasks).where(sa.or_(ti.c.queued_dttm < context.now - limit, requeued))
    )
    if not count:
        return CheckOutcome(OK, Message("No task has been queued for over {limit}.", limit=limit))
    return CheckOutcome(
        FAIL,
        Message.counted(
            "{count} task has been queued for over {limit}.",
            "{count} tasks have been queued for over {limit}.",
            count,
            limit=limit,
        ),
        [Finding(FAIL, task_ref(row), _wait_in_queue(row, limit)) for row in rows],
        Message(
            "Check that a worker serves {queues} and has room. If one does, the executor has lost the task: clear it.",
            queues=[Code(queue) for queue in sorted({row.queue or "default" for row in rows})],
        ),
        count=count,
    )


def _was_requeued(context: CheckContext) -> Any:
    """Requeueing renews `queued_dttm`, so a task that no worker takes would never look old."""
    ti, log = context.tables.task_instance, context.tables.log
    timeout = thresholds().task_queued.length
    # Somebody who allows longer than Airflow does has said that one such wait is no alarm.
    if not log.has("try_number") or context.duration(QUEUED) > timeout:
        return sa.false()
    return sa.exists().where(is_pending_requeue(log, ti), log.c.dttm >= context.now - 2 * timeout)


def _wait_in_queue(task: Any, limit: timedelta) -> Message:
    values = {"age": timedelta(seconds=task.waiting_seconds or 0), "queue": Code(task.queue or "default")}
    if timedelta(seconds=(task.waiting_seconds or 0) + 1) > limit:
        return Message("It has waited {age} in the queue {queue}.", **values)
    return Message("It timed out in the queue {queue}, and Airflow queued it again {age} ago.", **values)


@check(
    Message("Lost tasks"),
    Message(
        "Fails if a task is running or restarting but its process has ended, or is silent past Airflow's threshold."
    ),
    cost=Cost.QUICK,
    needs=(Resource.TASKS,),
)
def lost_tasks(context: CheckContext) -> CheckOutcome:
    ti, threshold = context.tables.task_instance, thresholds().task_heartbeat
    running = context.reader.rows(
        sa.select(*task_key(ti), ti.c.state, ti.c.start_date, ti.c.hostname, *task_heartbeats(context.tables))
        .where(ti.c.state.in_(["running", "restarting"]), in_scope(ti.c.dag_id, context.scope))
        .order_by(ti.c.start_date, *task_key(ti))
    )
    lost = [task for task in running if heartbeat_is_lost(task, threshold, context.now)]
    limit = {"limit": threshold.length, "setting": Code(threshold.setting)}
    if not lost:
        return CheckOutcome(
            OK, Message("No running task has been silent for {limit}, the limit in {setting}.", **limit)
        )
    return CheckOutcome(
        FAIL,
        Message.counted(
            "{count} task has lost its process. A heartbeat is due within {limit}, from {setting}.",
            "{count} tasks have lost their processes. A heartbeat is due within {limit}, from {setting}.",
            len(lost),
            **limit,
        ),
        [Finding(FAIL, task_ref(task), _last_sign_of_life(task)) for task in lost],
        Message(
            "See whether the host was restarted or ran out of memory. If the scheduler does not fail the task soon, "
            "mark it failed and then clear it."
        ),
    )


def _last_sign_of_life(task: Any) -> Message:
    values = {"state": Code(task.state), "host": Code(task.hostname or "?")}
    if task.heartbeat is None:
        return Message("It is marked {state} on {host}, and has no heartbeat on record.", **values)
    return Message("It is marked {state} on {host}; its last heartbeat was at {time}.", time=task.heartbeat, **values)


@check(
    Message("Long-running tasks"),
    Message("Warns if a task has been running for too long."),
    cost=Cost.QUICK,
    needs=(Resource.TASKS,),
    settings=(RUNNING,),
)
def long_running(context: CheckContext) -> CheckOutcome:
    limit, ti = context.duration(RUNNING), context.tables.task_instance
    # A sensor that is rescheduled or deferred keeps its first start, but is queued anew for each short stint.
    this_stint_too = sa.or_(ti.c.queued_dttm.is_(None), ti.c.queued_dttm <= context.now - limit)
    rows, count = context.first_rows(
        context.select(task_queries.long_running_tasks, longer_than=limit).where(this_stint_too)
    )
    if not count:
        return CheckOutcome(OK, Message("No task has been running for over {limit}.", limit=limit))
    return CheckOutcome(
        WARN,
        Message.counted(
            "{count} task has been running for over {limit}.",
            "{count} tasks have been running for over {limit}.",
            count,
            limit=limit,
        ),
        [
            Finding(
                WARN,
                task_ref(row),
                Message(
                    "It has run for {age} on {host}.",
                    age=timedelta(seconds=row.running_seconds),
                    host=Code(row.hostname or "?"),
                ),
            )
            for row in rows
        ],
        Message(
            "Read the task's log to see whether it still makes progress. `execution_timeout` ends a task that hangs; "
            "a sensor that waits this long belongs in reschedule or deferrable mode."
        ),
        count=count,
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
            "Failure alerts may not be going out. The DAG processor runs these: see {processor} and {parsing}, and "
            "raise `max_callbacks_per_loop` if it merely falls behind. Deadlines need a triggerer or a worker.",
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
