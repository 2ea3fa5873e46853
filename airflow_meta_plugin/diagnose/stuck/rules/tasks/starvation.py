"""Scheduled tasks with no closed gate, which the scheduler passes over for others."""

from __future__ import annotations

from collections import Counter
from datetime import datetime, timedelta

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import Cause, Evidence, Wait
from airflow_meta_plugin.diagnose.stuck.rules.tasks.limits import is_in_line
from airflow_meta_plugin.model.facts import progress, slots
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.slots import Limit
from airflow_meta_plugin.model.facts.store import Facts, memoized

# A task that the next pass would take, yet has waited this long, was passed over in the passes before.
_LONG_WAIT = timedelta(minutes=30)


def passed_over(facts: Facts, run: Run, task: Task) -> Cause | None:
    """For a task with no closed gate: why the scheduler's next pass leaves it all the same, if it does."""
    coming, since = facts.next_pass, progress.scheduled_since(run, task)
    if not is_in_line(facts, run):
        return None
    limits = slots.limits_of(facts, run, task)
    waited_long = since is not None and facts.now - since > _LONG_WAIT
    if task.key in coming.queued:
        crowded = coming.blocked_ahead[task.key] >= coming.batch_size
        return _starved(facts, task, since) if crowded and waited_long else None
    limit = coming.exhausted(limits)
    if limit is None:
        same_run = _rejected_by_run(facts).get(task[:2], [])
        if RULES.ranks_within_run and len(same_run) >= limits[1].size:
            return _hidden_in_run(task, same_run, since)
        if len(coming.rejected) > len(coming.queued) and not coming.is_cut_short:
            return _starved(facts, task, since)
    return None if facts.is_recent(since) else _waiting_turn(task, limit, since)


def is_contested(facts: Facts, run: Run, task: Task) -> bool:
    """Whether its limits are busy enough to explain a long wait that is just ending."""
    coming, used = facts.next_pass, slots.usage(facts).used
    if task.pool in coming.pools_with_a_line or (is_in_line(facts, run) and task.key not in coming.queued):
        return True
    over_half = any(2 * (used[limit.key] + limit.needed) > limit.size for limit in slots.limits_of(facts, run, task))
    return over_half and task.pool in _pools_just_served(facts)


@memoized
def _pools_just_served(facts: Facts) -> set[str]:
    return {task.pool for task in facts.tasks_under_way if facts.is_recent(task.queued_dttm)}


def _waiting_turn(task: Task, limit: Limit | None, since: datetime | None) -> Cause:
    culprits = [Ref.named("pool", task.pool)] if limit and limit.key[0] == "pool_full" else []
    room = culprits or Code(str(limit.key[0]) if limit else "[scheduler] max_tis_per_query")
    summary = Message(
        "{task} is most likely waiting its turn: tasks ahead of it take the room left in {limit}.",
        task=task.ref,
        limit=room,
    )
    return Cause(
        "waiting_turn",
        task.ref,
        summary,
        [_priority(task)],
        culprits,
        inferred=True,
        since=since,
        group=limit.key if limit else (),
    )


@memoized
def _rejected_by_run(facts: Facts) -> dict[tuple[str, str], list[Ref]]:
    by_run: dict[tuple[str, str], list[Ref]] = {}
    for task in facts.next_pass.rejected.values():
        by_run.setdefault(task[:2], []).append(task.ref)
    return by_run


@memoized
def _crowding_pools(facts: Facts) -> list[Ref]:
    pools = Counter(task.pool for task in facts.next_pass.rejected.values())
    return [Ref.named("pool", name) for name, _ in pools.most_common()]


def _starved(facts: Facts, task: Task, since: datetime | None) -> Cause:
    coming, pools = facts.next_pass, _crowding_pools(facts)
    summary = Message(
        "{task} is likely starved: {count} blocked tasks rank ahead of it, in {pools}, and the scheduler looks "
        "at only {size} tasks at a time.",
        task=task.ref,
        count=coming.blocked_ahead.get(task.key, coming.blocked_in_front),
        pools=pools,
        size=coming.batch_size,
    )
    return Cause("starved", task.ref, summary, [_priority(task)], pools, inferred=True, since=since, group=())


def _hidden_in_run(task: Task, blocked: list[Ref], since: datetime | None) -> Cause:
    summary = Message(
        "{task} is likely starved: the scheduler looks at only the first `max_active_tasks` scheduled tasks of a run, "
        "and those are all blocked.",
        task=task.ref,
    )
    return Cause(
        "starved",
        task.ref,
        summary,
        [_priority(task)],
        blocked,
        Wait(blocked, any_of=True),
        inferred=True,
        since=since,
    )


def _priority(task: Task) -> Evidence:
    return Evidence("task_instance", "priority_weight", task.priority_weight)
