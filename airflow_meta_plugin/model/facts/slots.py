"""The pools and limits that a scheduled task counts against, and who uses them now."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from datetime import timedelta
from typing import NamedTuple, Optional, Tuple

from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.model.facts import progress
from airflow_meta_plugin.model.facts.rows import Pool, Run, Task
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.pool_use import UNLIMITED, states_holding_slots

# A reason code, then the ids of what the limit applies to.
LimitKey = Tuple[Optional[str], ...]
# A scheduler with room queues a ready task well within this time.
_STEADY = timedelta(seconds=45)


class Limit(NamedTuple):
    key: LimitKey
    size: float
    needed: int = 1


def dag_limit_key(dag_id: str, run_id: str) -> LimitKey:
    return "max_active_tasks", dag_id, run_id if RULES.limits_tasks_per_run else None


def _task_limit_keys(task: Task) -> tuple[LimitKey, LimitKey]:
    across_runs = "max_active_tis_per_dag", task.dag_id, task.task_id
    return across_runs, ("max_active_tis_per_dagrun", task.dag_id, task.run_id, task.task_id)


def limits_of(facts: Facts, run: Run, task: Task) -> list[Limit]:
    """In the order in which the scheduler tests them."""
    dag = facts.dags[task.dag_id]
    limits = _common_limits(facts, task.dag_id, task.run_id, task.pool, task.pool_slots or 0)
    structure = facts.structure(run) if dag and dag.has_task_concurrency_limits else None
    own = structure.tasks.get(task.task_id) if structure else None
    if own is None:
        return limits
    sizes = own.max_active_tis_per_dag, own.max_active_tis_per_dagrun
    return limits + [Limit(key, size) for key, size in zip(_task_limit_keys(task), sizes) if size is not None]


@memoized
def _common_limits(facts: Facts, dag_id: str, run_id: str, pool_name: str, needed: int) -> list[Limit]:
    dag, of_pool = facts.dags[dag_id], pool_limit(facts, pool_name, needed)
    return [of_pool, Limit(dag_limit_key(dag_id, run_id), dag.max_active_tasks)] if dag else [of_pool]


def pool_limit(facts: Facts, name: str, needed: int) -> Limit:
    return Limit(("pool_full", name), _size(facts.pools.get(name)), needed)


def _size(pool: Pool | None) -> float:
    """Nothing gets through a pool that is missing, or whose size is NULL."""
    slots = pool.slots if pool else None
    return math.inf if slots == UNLIMITED else slots or 0


def free_slots(facts: Facts, pool: str) -> float:
    return max(0, _size(facts.pools.get(pool)) - usage(facts).used["pool_full", pool])


class Usage(NamedTuple):
    holders: dict[LimitKey, list[Task]]
    used: Counter[LimitKey]


@memoized
def usage(facts: Facts) -> Usage:
    found = Usage(defaultdict(list), Counter())
    # Running tasks first: if one holder is simply running, the others need no judging.
    for task in sorted(facts.tasks_under_way, key=lambda task: task.state != "running"):
        pool = facts.pools.get(task.pool)
        if task.state in states_holding_slots(pool.include_deferred if pool else None):
            found.holders["pool_full", task.pool].append(task)
        for key in _other_limits_held_by(task):
            found.holders[key].append(task)
    for key, holders in found.holders.items():
        found.used[key] = sum(task.pool_slots or 0 for task in holders) if key[0] == "pool_full" else len(holders)
    return found


def _other_limits_held_by(task: Task) -> tuple[LimitKey, ...]:
    if task.state in ("queued", "running"):
        return dag_limit_key(task.dag_id, task.run_id), *_task_limit_keys(task)
    is_held = task.state in ("deferred", "awaiting_input") and RULES.waiting_tasks_hold_task_limits
    return _task_limit_keys(task) if is_held else ()


class Executors(NamedTuple):
    """The count lives in each scheduler's memory, so this estimates it from who queued the active tasks."""

    holders: list[Task]
    schedulers: int
    free: float


@memoized
def executors(facts: Facts) -> Executors:
    schedulers = {job.id for job in facts.components["scheduler"].live_jobs}
    holders = [
        task
        for task in facts.tasks_under_way
        if task.state in ("queued", "running") and task.queued_by_job_id in schedulers
    ]
    holders.sort(key=lambda task: task.state != "running")
    size, held = facts.settings.parallelism, Counter(task.queued_by_job_id for task in holders)
    free = sum(max(0, size - held[job]) for job in schedulers) if size and schedulers else math.inf
    return Executors(holders, len(schedulers), free)


@memoized
def count_while_tasks_wait(facts: Facts) -> int | None:
    """How many tasks each scheduler holds, if all hold as many and have lately queued none of the ready ones."""
    held, cutoff = executors(facts), facts.now - _STEADY
    counts = Counter(task.queued_by_job_id for task in held.holders)
    if len(counts) != held.schedulers or len(set(counts.values())) != 1:
        return None
    if any(task.queued_dttm is None or task.queued_dttm > cutoff for task in held.holders):
        return None
    coming, used = facts.next_pass, usage(facts).used
    for run, task in coming.front:
        since = progress.scheduled_since(run, task)
        # Behind a whole batch of blocked tasks, it may be starved.
        is_next = task.key in coming.queued and coming.blocked_ahead[task.key] < coming.batch_size
        if is_next and since and since <= cutoff:
            # The last slot of a limit may have come free only this instant.
            spare = (limit.size - used[limit.key] - limit.needed for limit in limits_of(facts, run, task))
            if min(spare) > 0:
                return max(counts.values())
    return None


@memoized
def seeming_parallelism(facts: Facts) -> int | None:
    """The schedulers' own `parallelism`, where it seems to be lower than this process's."""
    count = count_while_tasks_wait(facts)
    if not count or facts.activity is None:
        return None
    is_steady = all(row.last_end is None or facts.now - row.last_end >= _STEADY for row in facts.activity)
    return count if is_steady else None


def lacks_executor(facts: Facts, task: Task) -> bool:
    return bool(task.executor) and task.executor not in facts.settings.executors


def is_in_foreign_pool(facts: Facts, task: Task) -> bool:
    if not facts.settings.multi_team:
        return False
    pool, dag = facts.pools.get(task.pool), facts.dags[task.dag_id]
    if not (pool and pool.team_name and dag):
        return False
    return facts.bundle_teams.get(dag.bundle_name) != pool.team_name
