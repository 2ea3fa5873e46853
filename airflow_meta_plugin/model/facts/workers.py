"""Why no worker starts a queued task: by the broker's word where there is one, else by what other tasks did."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Iterable, NamedTuple

from airflow_meta_plugin.model.facts import progress
from airflow_meta_plugin.model.facts.reading.queues import Activity
from airflow_meta_plugin.model.facts.rows import Task
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.sources.broker import Worker

# Tasks that are queued this close together may reach a worker in either order.
_SAME_BATCH = timedelta(seconds=10)


class Verdict(NamedTuple):
    code: str
    # False if it rests on the database alone.
    from_broker: bool = False


def verdict(facts: Facts, task: Task) -> Verdict | None:
    """None if it is too early to ask, or cannot be told."""
    since = progress.queued_since(task)
    if since is None or not progress.waits_for_a_worker(facts, task):
        return None
    report = facts.broker if facts.broker and facts.settings.sends_to_celery(task.executor, task.queue) else None
    if report is None:
        return _by_the_database(facts, task.queue, since)
    queue, lately = _queue(facts, task.queue), facts.now - progress.WORKER_WAIT
    if report.reachable:
        if facts.executor_ids.get(task.key) in _taken(facts):
            return None
        if serving := workers_of(facts, task.queue):
            return Verdict("workers_busy", True) if all(worker.is_full for worker in serving) else None
        # A worker can be too slow to reply.
        if not queue.holders and not _is_after(queue.last_start, lately):
            return Verdict("queue_unserved", True)
    # If tasks still start, only this process is cut off.
    elif not _is_after(_last_start(facts), lately):
        return Verdict("broker_down", True)
    return _by_the_database(facts, task.queue, since)


class _Queue(NamedTuple):
    # The running tasks on it, and on the hosts that have served it.
    holders: list[Task]
    # As in `Activity`: of this queue, and then of all others.
    last_queued: datetime | None
    last_start: datetime | None
    last_queued_elsewhere: datetime | None
    last_start_elsewhere: datetime | None


@memoized
def _by_the_database(facts: Facts, name: str | None, since: datetime) -> Verdict | None:
    queue = _queue(facts, name)
    # Tasks that came later have started, so this one is lost.
    if facts.activity is None or _is_after(queue.last_queued, since, by=_SAME_BATCH):
        return None
    if sending_fails(facts):
        return Verdict("broker_down")
    if queue.holders:
        return Verdict("workers_busy")
    overtaken = _is_after(queue.last_queued_elsewhere, since, by=_SAME_BATCH)
    others_are_done = _is_after(queue.last_start_elsewhere, since) and not _running(facts)
    is_unserved = (overtaken or others_are_done) and not _is_after(queue.last_start, since)
    return Verdict("queue_unserved") if is_unserved else None


@memoized
def sending_fails(facts: Facts) -> bool:
    """Whether, since the last start, a task got no executor's id on a queue whose tasks all used to get one."""
    rows = facts.activity or []
    with_ids = {row.queue for row in rows if row.last_start} - {row.queue for row in rows if row.starts_without_id}
    last_start = _last_start(facts)
    unsent = _latest(row.last_unsent for row in rows if row.queue in with_ids)
    return bool(facts.components["scheduler"].alive and last_start and _is_after(unsent, last_start))


@memoized
def workers_of(facts: Facts, queue: str | None) -> list[Worker]:
    return [worker for worker in (facts.broker.workers if facts.broker else ()) if queue in worker.queues]


def holders(facts: Facts, queue: str | None) -> list[Task]:
    """The tasks that take up the workers of this queue."""
    serving = workers_of(facts, queue)
    if not serving:
        return _queue(facts, queue).holders
    active = {each for worker in serving for each in worker.active}
    return [task for task in facts.tasks_under_way if facts.executor_ids.get(task.key) in active]


@memoized
def _queue(facts: Facts, name: str | None) -> _Queue:
    own = [row for row in _activity(facts) if row.queue == name]
    others = [row for row in _activity(facts) if row.queue != name]
    hosts = {row.hostname for row in own if row.last_start}
    return _Queue(
        [task for task in _running(facts) if task.queue == name or task.hostname in hosts],
        _latest(row.last_queued for row in own),
        _latest(row.last_start for row in own),
        _latest(row.last_queued for row in others),
        _latest(row.last_start for row in others),
    )


@memoized
def _running(facts: Facts) -> list[Task]:
    running = (task for task in facts.tasks_under_way if task.state == "running")
    return [task for task in running if not progress.has_lost_heartbeat(facts, task)]


@memoized
def _activity(facts: Facts) -> list[Activity]:
    """With the running tasks, whose runs may not be among the newest."""
    running = (task for task in _running(facts) if task.hostname)
    now = [Activity(task.queue, task.hostname, task.queued_dttm, progress.running_since(task)) for task in running]
    return [*(facts.activity or ()), *now]


@memoized
def _last_start(facts: Facts) -> datetime | None:
    return _latest(row.last_start for row in _activity(facts))


@memoized
def _taken(facts: Facts) -> set[str]:
    return {each for worker in (facts.broker.workers if facts.broker else ()) for each in worker.active}


def _latest(times: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, times), default=None)


def _is_after(time: datetime | None, other: datetime, by: timedelta = timedelta(0)) -> bool:
    return time is not None and time - other > by
