"""Which scheduled tasks the scheduler's next pass would queue, worked out from the front of the line."""

from __future__ import annotations

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, Collection, Iterable, Iterator, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.records import in_run_state
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.db.sql.conditions import TASK_KEY, in_scope, same_run
from airflow_meta_plugin.db.sql.hints import starting_from
from airflow_meta_plugin.db.sql.reuse import built_once, given
from airflow_meta_plugin.db.tables import Tables
from airflow_meta_plugin.model.facts import slots
from airflow_meta_plugin.model.facts.rows import Run, RunKey, Task, TaskKey, select_tasks, tasks_from
from airflow_meta_plugin.model.facts.slots import Limit, LimitKey
from airflow_meta_plugin.model.facts.store import Facts


class Demand(NamedTuple):
    """The tasks in line that need the same number of slots of one pool."""

    pool: str
    pool_slots: int | None
    tasks: int
    # Whether the viewer may read any of them.
    readable: bool


def _in_line(tables: Tables, tasks: Any) -> list[Any]:
    """Tasks of a paused DAG or of an ended run stay `scheduled` too, but the scheduler does not look at them."""
    run, dag = tables.dag_run, tables.dag
    driven = [] if RULES.drives_backfills else [run.c.run_type != "backfill"]
    return [
        same_run(tasks, run),
        dag.c.dag_id == run.c.dag_id,
        in_run_state(run, "running"),
        dag.c.is_paused.isnot(True),
        *driven,
    ]


def read_front(reader: Reader, full_pools: Collection[str], length: int) -> list[Task]:
    """The first tasks in the scheduler's order. Like the scheduler, it leaves full pools out."""
    ti, run = reader.tables.task_instance, reader.tables.dag_run
    date = run.c.logical_date
    order = (sa.func.coalesce(ti.c.priority_weight, 0).desc(), date.is_(None), date, ti.c.map_index)
    statement = (
        select_tasks(reader)
        .where(ti.c.state == "scheduled", ti.c.pool.notin_(full_pools), *_in_line(reader.tables, ti))
        .order_by(*order, ti.c.dag_id, ti.c.run_id, ti.c.task_id)
    )
    return tasks_from(reader, statement.limit(length))


def read_demand(reader: Reader, readable_dags: Scope) -> list[Demand]:
    ti = reader.tables.task_instance
    alike = (ti.c.pool, ti.c.pool_slots, ti.c.dag_id, ti.c.run_id)
    # Counted first, so that a run is looked up once and not for each of its tasks.
    counted = sa.select(*alike, sa.func.count().label("tasks")).where(ti.c.state == "scheduled").group_by(*alike)
    waiting = counted.subquery("waiting")
    size = (waiting.c.pool, waiting.c.pool_slots)
    readable = sa.func.count(sa.case((in_scope(waiting.c.dag_id, readable_dags), 1)))
    statement = sa.select(*size, sa.func.sum(waiting.c.tasks), readable)
    rows = reader.rows(starting_from(statement, waiting).where(*_in_line(reader.tables, waiting)).group_by(*size))
    return [Demand(pool, needed, int(tasks), bool(readable)) for pool, needed, tasks, readable in rows]


class _Candidate(NamedTuple):
    task: Task
    limits: list[Limit]
    # Whatever the limits say: it has no executor, or its pool is another team's.
    refused: bool


@dataclass
class NextPass:
    batch_size: float
    used: Counter[LimitKey]
    queued: set[TaskKey] = field(default_factory=set)
    # What was read of the line.
    front: list[tuple[Run, Task]] = field(default_factory=list)
    # Looked at and turned down.
    rejected: dict[TaskKey, Task] = field(default_factory=dict)
    # By task at the front of the line: how many blocked ones are ahead of it.
    blocked_ahead: dict[TaskKey, int] = field(default_factory=dict)
    blocked_in_front: int = 0
    # The pools of the tasks at the front that it does not queue.
    pools_with_a_line: set[str] = field(default_factory=set)
    # The last batch was not full, so tasks further back would have been looked at too.
    reached_the_end: bool = False
    # And the line goes on past what was read, so the fate of the tasks further back is unknown.
    is_cut_short: bool = False

    @cached_property
    def runs(self) -> set[RunKey]:
        """Those with a task that the pass looks at."""
        return {key[:2] for key in (*self.queued, *self.rejected)}

    def exhausted(self, limits: list[Limit]) -> Limit | None:
        return next((limit for limit in limits if self.used[limit.key] + limit.needed > limit.size), None)


def simulate(facts: Facts, front: list[tuple[Run, Task]]) -> NextPass:
    line = [
        _Candidate(
            task,
            slots.limits_of(facts, run, task),
            slots.lacks_executor(facts, task) or slots.is_in_foreign_pool(facts, task),
        )
        for run, task in front
        if task.pool_slots is not None and (dag := facts.dags[run.dag_id]) and dag.max_active_tasks is not None
    ]
    used, free_slots = slots.usage(facts).used, sum(slots.free_slots(facts, name) for name in facts.pools)
    batch_size = min(facts.settings.batch_size or math.inf, slots.executors(facts).free, free_slots)
    result = NextPass(batch_size, Counter(used), front=front)
    left_out: set[LimitKey] = set()
    _count_blocked(result, line)
    # While a whole batch is turned down, the scheduler leaves out its like and takes another.
    waiting = deque(
        each for each in line if not RULES.ranks_within_run or used[each.limits[1].key] < each.limits[1].size
    )
    while batch_size and not result.queued:
        known = len(left_out)
        while waiting and _is_left_out(waiting[0], left_out):
            waiting.popleft()
        batch = list(islice(_admitted(waiting, left_out), None if batch_size == math.inf else int(batch_size)))
        for candidate in batch:
            left_out.update(_consider(result, candidate))
        result.reached_the_end = len(batch) < batch_size
        if result.reached_the_end or len(left_out) == known:
            break
    result.pools_with_a_line = {each.task.pool for each in line if each.task.key not in result.queued}
    return result


def _count_blocked(result: NextPass, line: list[_Candidate]) -> None:
    trial = NextPass(result.batch_size, Counter(result.used))
    for candidate in line:
        result.blocked_ahead[candidate.task.key] = len(trial.rejected)
        _consider(trial, candidate)
    result.blocked_in_front = len(trial.rejected)


def _is_left_out(candidate: _Candidate, left_out: set[LimitKey]) -> bool:
    task = candidate.task
    return not left_out.isdisjoint((candidate.limits[0].key, task[:1], (task.dag_id, None, task.task_id), task[:3]))


def _admitted(line: Iterable[_Candidate], left_out: set[LimitKey]) -> Iterator[_Candidate]:
    taken: Counter[LimitKey] = Counter()
    for candidate in line:
        if not _is_left_out(candidate, left_out):
            of_dag = candidate.limits[1]
            taken[of_dag.key] += 1
            if not RULES.ranks_within_run or taken[of_dag.key] <= of_dag.size:
                yield candidate


def _consider(result: NextPass, candidate: _Candidate) -> list[LimitKey]:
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


def count_ahead_in_pool(reader: Reader, run: Run, task: Task) -> int:
    """How many of its pool's tasks the scheduler would take before this one."""
    own = {"pool": task.pool, "priority": task.priority_weight or 0, "date": run.logical_date}
    return reader.value(_ahead_in_pool(reader, run.logical_date is not None), **own, **dict(zip(TASK_KEY, task.key)))


@built_once
def _ahead_in_pool(reader: Reader, has_a_date: bool) -> Any:
    ti, date = reader.tables.task_instance, reader.tables.dag_run.c.logical_date
    priority = sa.func.coalesce(ti.c.priority_weight, 0)
    earlier = date < given("date") if has_a_date else date.isnot(None)
    as_early = date == given("date") if has_a_date else date.is_(None)
    order = ("map_index", "dag_id", "run_id", "task_id")
    ids = sa.tuple_(*(ti.c[name] for name in order)) < sa.tuple_(*map(given, order))
    ahead = (priority > given("priority")) | ((priority == given("priority")) & (earlier | (as_early & ids)))
    waiting = (ti.c.state == "scheduled", ti.c.pool == given("pool"), *_in_line(reader.tables, ti))
    return sa.select(sa.func.count()).select_from(ti).where(*waiting, ahead)
