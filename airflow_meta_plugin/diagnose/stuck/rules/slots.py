"""The limits that a scheduled task counts against, and which tasks the scheduler's next pass would queue."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import count, islice
from typing import Any, Iterator, NamedTuple, Sequence, TypeVar, Union, cast

from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.stuck.rules.runs import is_driven_by_backfill_job
from airflow_meta_plugin.model.facts.rows import Dag, Place, Run, Task
from airflow_meta_plugin.model.facts.store import Facts, memoized

InLine = TypeVar("InLine", bound=Union[Place, Task])

_LAST = datetime.max.replace(tzinfo=timezone.utc)


class Limit(NamedTuple):
    # A reason code, then what the limit is of.
    key: tuple[Any, ...]
    size: float
    needed: int = 1


def _dag_key(dag_id: str, run_id: str) -> tuple[Any, ...]:
    return "max_active_tasks", dag_id, run_id if RULES.limits_tasks_per_run else None


def _keys(task: Task) -> dict[str, tuple[Any, ...]]:
    return {
        "pool": ("pool_full", task.pool),
        "dag": _dag_key(task.dag_id, task.run_id),
        "task": ("max_active_tis_per_dag", task.dag_id, task.task_id),
        "task_in_run": ("max_active_tis_per_dagrun", task.dag_id, task.run_id, task.task_id),
    }


def limits_of(facts: Facts, run: Run, task: Task) -> list[Limit]:
    """In the order in which the scheduler tests them."""
    dag = facts.dags[task.dag_id]
    limits = _common_limits(facts, task.dag_id, task.run_id, task.pool, task.pool_slots)
    structure = facts.structure(run) if dag and dag.has_task_concurrency_limits else None
    own = structure.tasks.get(task.task_id) if structure else None
    if own is None:
        return limits
    keys, sizes = _keys(task), {"task": own.max_active_tis_per_dag, "task_in_run": own.max_active_tis_per_dagrun}
    return limits + [Limit(keys[name], size) for name, size in sizes.items() if size is not None]


@memoized
def _common_limits(facts: Facts, dag_id: str, run_id: str, pool_name: str, needed: int) -> list[Limit]:
    """A missing pool has no slots."""
    pool, dag = facts.pools.get(pool_name), facts.dags[dag_id]
    slots = 0 if pool is None else math.inf if pool.slots == -1 else pool.slots
    of_pool = Limit(("pool_full", pool_name), slots, needed)
    return [of_pool, Limit(_dag_key(dag_id, run_id), dag.max_active_tasks)] if dag else [of_pool]


class Usage(NamedTuple):
    holders: dict[tuple[Any, ...], list[Task]]
    used: Counter[tuple[Any, ...]]


@memoized
def usage(facts: Facts) -> Usage:
    found = Usage(defaultdict(list), Counter())
    for task in facts.tasks_under_way:
        keys = _keys(task)
        for name in _held_by(facts, task):
            found.holders[keys[name]].append(task)
            found.used[keys[name]] += task.pool_slots if name == "pool" else 1
    return found


def _held_by(facts: Facts, task: Task) -> Iterator[str]:
    if task.state in ("queued", "running"):
        yield from ("pool", "dag", "task", "task_in_run")
    elif task.state in ("deferred", "awaiting_input"):
        pool = facts.pools.get(task.pool)
        if task.state == "deferred" and pool and pool.include_deferred:
            yield "pool"
        if RULES.waiting_tasks_hold_task_limits:
            yield from ("task", "task_in_run")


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
    size, held = facts.settings.parallelism, Counter(task.queued_by_job_id for task in holders)
    free = sum(max(0, size - held[job]) for job in schedulers) if size and schedulers else math.inf
    return Executors(holders, len(schedulers), free)


def lacks_executor(facts: Facts, task: Task) -> bool:
    return bool(task.executor) and task.executor not in facts.settings.executors


def is_in_foreign_pool(facts: Facts, task: Task) -> bool:
    if not facts.settings.multi_team:
        return False
    pool, dag = facts.pools.get(task.pool), facts.dags[task.dag_id]
    if not (pool and pool.team_name and dag):
        return False
    return facts.bundle_teams.get(dag.bundle_name) != pool.team_name


class Candidate(NamedTuple):
    task: Task
    limits: list[Limit]
    refused: bool


@dataclass
class NextPass:
    batch_size: float
    # In the scheduler's order.
    line: list[Candidate]
    used: Counter[tuple[Any, ...]]
    queued: set[Any] = field(default_factory=set)
    # Looked at and turned down.
    rejected: dict[Any, Task] = field(default_factory=dict)
    # By task: how many blocked ones are ahead of it, in pools with a free slot.
    blocked_ahead: dict[Any, int] = field(default_factory=dict)

    def exhausted(self, limits: list[Limit]) -> Limit | None:
        return next((limit for limit in limits if self.used[limit.key] + limit.needed > limit.size), None)


@memoized
def next_pass(facts: Facts) -> NextPass:
    line, used = _line(facts), usage(facts).used
    free_slots = sum(
        math.inf if pool.slots == -1 else max(0, pool.slots - used["pool_full", name])
        for name, pool in facts.pools.items()
    )
    batch_size = min(facts.settings.batch_size or math.inf, executors(facts).free, free_slots)
    result = NextPass(batch_size, line, Counter(used))
    # Full pools are left out from the start. One that is missing is noticed only when a task asks for it.
    left_out = {
        each.limits[0].key
        for each in line
        if each.task.pool in facts.pools and used[each.limits[0].key] >= each.limits[0].size
    }
    _count_ahead(result, left_out)
    # While a whole batch is turned down, the scheduler leaves out its like and takes another.
    while batch_size and not result.queued:
        known = len(left_out)
        batch = list(islice(_admitted(line, used, left_out), None if batch_size == math.inf else int(batch_size)))
        for candidate in batch:
            left_out.update(_consider(result, candidate))
        if len(batch) < batch_size or len(left_out) == known:
            break
    return result


@memoized
def ahead_in_pool(facts: Facts) -> dict[Any, int]:
    """By task: how many of its pool's tasks the scheduler would take before it."""
    places: dict[str, Iterator[int]] = defaultdict(count)
    return {task[:4]: next(places[task.pool]) for task, _ in _in_order(facts, facts.places)}


def _line(facts: Facts) -> list[Candidate]:
    in_order = _in_order(facts, facts.scheduled_tasks)
    limited = (run for _, run in in_order if cast(Dag, facts.dags[run.dag_id]).has_task_concurrency_limits)
    facts.structures.load(map(facts.structure_key, limited))
    return [
        Candidate(task, limits_of(facts, run, task), lacks_executor(facts, task) or is_in_foreign_pool(facts, task))
        for task, run in in_order
    ]


def _in_order(facts: Facts, scheduled: Sequence[InLine]) -> list[tuple[InLine, Run]]:
    """Those that the scheduler looks at, in its order."""
    dag_ids = {task.dag_id for task in scheduled}
    facts.dags.load(dag_ids)
    runs = {
        (run.dag_id, run.run_id): run
        for dag in filter(None, (facts.dags[dag_id] for dag_id in dag_ids))
        for run in facts.live_runs.get(dag.dag_id, ())
        if run.state == "running" and not dag.is_paused and not is_driven_by_backfill_job(run)
    }
    eligible = [(task, runs[task[:2]]) for task in scheduled if task[:2] in runs]
    eligible.sort(key=lambda pair: (-(pair[0].priority_weight or 0), pair[1].logical_date or _LAST, pair[0].map_index))
    return eligible


def _count_ahead(result: NextPass, full_pools: set[tuple[Any, ...]]) -> None:
    trial = NextPass(result.batch_size, result.line, Counter(result.used))
    for candidate in result.line:
        result.blocked_ahead[candidate.task.key] = len(trial.rejected)
        if candidate.limits[0].key not in full_pools:
            _consider(trial, candidate)


def _admitted(line: list[Candidate], used: Counter[Any], left_out: set[tuple[Any, ...]]) -> Iterator[Candidate]:
    taken: Counter[Any] = Counter()
    for candidate in line:
        task, (pool, dag, *_) = candidate.task, candidate.limits
        if not left_out.isdisjoint((pool.key, task[:1], (task.dag_id, None, task.task_id), task[:3])):
            continue
        taken[dag.key] += 1
        if not RULES.ranks_within_run or (used[dag.key] < dag.size and taken[dag.key] <= dag.size):
            yield candidate


def _consider(result: NextPass, candidate: Candidate) -> list[tuple[Any, ...]]:
    """Queues the task, or returns what the next batch should leave out on its account."""
    task, limit = candidate.task, result.exhausted(candidate.limits)
    if limit is None and not candidate.refused:
        result.queued.add(task.key)
        for each in candidate.limits:
            result.used[each.key] += each.needed
        return []
    result.rejected[task.key] = task
    code = limit.key[0] if limit else None
    if limit and code == "pool_full" and result.used[limit.key] >= limit.size:
        return [limit.key]
    if code == "max_active_tasks":
        return [task[:1]]
    return [task[:3] if code == "max_active_tis_per_dagrun" else (task.dag_id, None, task.task_id)]
