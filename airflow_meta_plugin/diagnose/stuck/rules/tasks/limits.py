"""The pools and limits that keep a scheduled task from the executor."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from datetime import datetime
from typing import Iterator, NamedTuple

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import (
    ROWS_AS_EVIDENCE,
    Access,
    Cause,
    Evidence,
    Joined,
    Redactable,
    Wait,
    dag_key,
    setting,
)
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.stuck.rules.damage import damaged
from airflow_meta_plugin.model.facts import progress, slots
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.slots import Limit, LimitKey
from airflow_meta_plugin.model.facts.store import Facts, memoized

_PARALLELISM = ("parallelism",)


def is_in_line(facts: Facts, run: Run) -> bool:
    """Whether the scheduler looks at this run's scheduled tasks."""
    dag = facts.dags[run.dag_id]
    return run.state == "running" and dag is not None and not dag.is_paused and not run.is_driven_by_backfill_job


def pool_fault(facts: Facts, name: str, needed: int | None) -> str | None:
    """The reason code, if waiting cannot get a task of this size through this pool."""
    pool = facts.pools.get(name)
    if pool is None:
        return "pool_missing"
    if pool.slots is None or needed is None:
        return "unexplained"
    if needed <= slots.pool_limit(facts, name, needed).size:
        return None
    return "pool_closed" if pool.slots <= 0 else "pool_too_small"


def is_reached(facts: Facts, limit: Limit) -> bool:
    return limit.needed <= limit.size < slots.usage(facts).used[limit.key] + limit.needed


def faults(facts: Facts, run: Run, task: Task) -> Iterator[Cause]:
    """The limits that waiting cannot open."""
    code = "pool_missing" if slots.is_in_foreign_pool(facts, task) else pool_fault(facts, task.pool, task.pool_slots)
    if code:
        yield _pool_fault(facts, task, code)
    _, *others = slots.limits_of(facts, run, task)
    yield from (_closed_limit(task, limit) for limit in others if limit.size <= 0)
    if slots.lacks_executor(facts, task):
        summary = Message(
            "{task} asks for executor {executor}, which is not in `[core] executor`. This assumes that the scheduler "
            "has the same settings as Diagnostics.",
            task=task.ref,
            executor=Code(task.executor or ""),
        )
        evidence, culprits = [Evidence("task_instance", "executor", task.executor)], [setting("[core] executor")]
        yield Cause("executor_unknown", task.ref, summary, evidence, culprits, inferred=True, group=(task.executor,))


def limit_gates(facts: Facts, run: Run, task: Task) -> list[Cause]:
    since = progress.scheduled_since(run, task)
    found = [replace(cause, since=since) for cause in faults(facts, run, task)]
    if task.pool_slots is None:
        return found
    of_pool, *others = slots.limits_of(facts, run, task)
    if is_reached(facts, of_pool):
        found.append(_pool_full(facts, task, of_pool, since))
    found += [_reached_limit(facts, task, limit, since) for limit in others if is_reached(facts, limit)]
    if slots.executors(facts).free == 0:
        found.append(_parallelism(facts, task, since))
    return found


def _pool_fault(facts: Facts, task: Task, code: str) -> Cause:
    pool, ref = facts.pools.get(task.pool), Ref.named("pool", task.pool)
    proof = Evidence("slot_pool", "slots", pool and pool.slots, ref)
    if code == "unexplained":
        if task.pool_slots is None:
            return damaged(task.ref, Evidence("task_instance", "pool_slots", None, Ref.dag(task.dag_id)))
        return damaged(task.ref, proof, Access(Resource.POOLS, task.pool))
    names = {"task": task.ref, "pool": ref}
    if pool is None:
        summary = Message("{task} needs pool {pool}, which does not exist.", **names)
        proof = Evidence("slot_pool", "pool", None, ref)
    elif code == "pool_missing":
        summary = Message("{task} needs pool {pool}, which belongs to another team.", **names)
        proof = Evidence("slot_pool", "team_name", pool.team_name, ref)
    elif code == "pool_closed":
        summary = Message("{task} needs pool {pool}, which has 0 slots.", **names)
    else:
        summary = Message(
            "{task} needs {needed} slots, but pool {pool} has only {size} in total.",
            needed=task.pool_slots,
            size=pool.slots,
            **names,
        )
    if pool and pool.description and code != "pool_missing":
        said = Code(textwrap.shorten(pool.description, 200, placeholder="…"))
        summary = sentences(summary, Message("The pool's description says: {description}.", description=said))
    evidence = [
        Evidence("task_instance", "pool", task.pool),
        Evidence("task_instance", "pool_slots", task.pool_slots),
        proof,
    ]
    return Cause(
        code,
        task.ref,
        summary,
        evidence,
        [ref],
        source=Access(Resource.POOLS, task.pool),
        group=(task.pool,),
    )


class Holders(NamedTuple):
    """The tasks that use up a limit. All tasks that wait for the limit share this."""

    refs: list[Ref]
    wait: Wait
    evidence: list[Evidence]


@memoized
def holders_of(facts: Facts, key: LimitKey) -> Holders:
    return as_holders(
        slots.executors(facts).holders if key == _PARALLELISM else slots.usage(facts).holders.get(key, [])
    )


def as_holders(tasks: list[Task]) -> Holders:
    refs: list[Ref] = [task.ref for task in tasks]
    evidence = [Evidence("task_instance", "state", task.state, task.ref) for task in tasks[:ROWS_AS_EVIDENCE]]
    return Holders(refs, Wait(refs, any_of=True), evidence)


def _pool_full(facts: Facts, task: Task, limit: Limit, since: datetime | None) -> Cause:
    ref, holders = Ref.named("pool", task.pool), holders_of(facts, limit.key)
    used = slots.usage(facts).used[limit.key]
    summary = sentences(
        Message("Pool {pool} has {used} of {size} slots in use.", pool=ref, used=used, size=limit.size),
        limit.needed > 1 and Message("{task} needs {needed} slots.", task=task.ref, needed=limit.needed),
    )
    return Cause(
        "pool_full",
        task.ref,
        summary,
        [Evidence("slot_pool", "slots", limit.size, ref), *holders.evidence],
        holders.refs,
        holders.wait,
        since=since,
        source=Access(Resource.POOLS, task.pool),
        group=(task.pool,),
    )


def with_place(pool_full: Cause, ahead: int) -> Message:
    """Its summary, with the task's place in the pool's line."""
    task = pool_full.subject
    behind = Message.counted("{count} task is ahead of {task}.", "{count} tasks are ahead of {task}.", ahead, task=task)
    return sentences(pool_full.summary, behind if ahead else Message("{task} is next in line.", task=task))


def _about_limit(task: Task, limit: Limit, count: int) -> tuple[str, Message, Evidence]:
    code, dag = limit.key[0] or "", Ref.dag(task.dag_id)
    values = {"task": task.ref, "count": count, "size": limit.size}
    if code == "max_active_tis_per_dag":
        summary = Message(
            "{task} is limited to {size} active at a time across all runs (`max_active_tis_per_dag`), and has {count}.",
            **values,
        )
    elif code == "max_active_tis_per_dagrun":
        summary = Message(
            "{task} is limited to {size} active at a time in one run (`max_active_tis_per_dagrun`), and has {count}.",
            **values,
        )
    elif RULES.limits_tasks_per_run:
        summary = Message(
            "{task} is waiting: its run may have {size} tasks active (`max_active_tasks`), and has {count}.", **values
        )
    else:
        summary = Message(
            "{task} is waiting: {dag} may have {size} tasks active (`max_active_tasks`), and has {count}.",
            dag=dag,
            **values,
        )
    return (
        code,
        summary,
        Evidence("dag", code, limit.size, dag) if code == "max_active_tasks" else dag_key(code, limit.size),
    )


def _reached_limit(facts: Facts, task: Task, limit: Limit, since: datetime | None) -> Cause:
    holders = holders_of(facts, limit.key)
    code, summary, proof = _about_limit(task, limit, len(holders.refs))
    return Cause(
        code, task.ref, summary, [proof, *holders.evidence], holders.refs, holders.wait, since=since, group=limit.key
    )


def _closed_limit(task: Task, limit: Limit) -> Cause:
    code, _, proof = _about_limit(task, limit, 0)
    summary = Message("{task} cannot start, as {name} is {size}.", task=task.ref, name=Code(code), size=limit.size)
    culprits = [Ref.dag(task.dag_id)]
    return Cause(code, task.ref, summary, [proof], culprits, outlook=NEEDS_ACTION, group=limit.key)


def unseen_parallelism(facts: Facts, run: Run, task: Task) -> Cause | None:
    """For a task with no closed gate, by this process's settings."""
    size = slots.seeming_parallelism(facts) if is_in_line(facts, run) else None
    if size is None:
        return None
    summary = Message(
        "{task} is waiting: no scheduler runs more than {size} tasks at once, though more are ready. Most likely that "
        "is the scheduler's `[core] parallelism`, which differs from the value that Diagnostics sees.",
        task=task.ref,
        size=size,
    )
    return _executors_are_full(facts, task, summary, progress.scheduled_since(run, task))


def _parallelism(facts: Facts, task: Task, since: datetime | None) -> Cause:
    holders = holders_of(facts, _PARALLELISM)
    summary = Message(
        "{task} is waiting: {count} tasks are queued or running, and each scheduler takes {size} (`[core] "
        "parallelism`, assuming that the scheduler has the same settings as Diagnostics).",
        task=task.ref,
        count=len(holders.refs),
        size=Redactable(Access(Resource.CONFIGURATION), facts.settings.parallelism, Message("no more")),
    )
    return _executors_are_full(facts, task, summary, since)


def _executors_are_full(facts: Facts, task: Task, summary: Message, since: datetime | None) -> Cause:
    holders = holders_of(facts, _PARALLELISM)
    return Cause(
        "parallelism",
        task.ref,
        summary,
        holders.evidence,
        Joined([setting("[core] parallelism")], holders.refs),
        holders.wait,
        advice=_advice_if_in_a_queue(facts),
        inferred=True,
        since=since,
        group=(),
    )


@memoized
def _advice_if_in_a_queue(facts: Facts) -> Message | None:
    sitting = sum(progress.has_sat_in_queue(facts, task) for task in slots.executors(facts).holders)
    advice = Message(
        "Of the tasks that use up `[core] parallelism`, {count} only sit in a queue, so raising it would not help. "
        "See {check}.",
        count=sitting,
        check=Ref.named("check", "workers"),
    )
    return advice if 2 * sitting >= len(slots.executors(facts).holders) else None
