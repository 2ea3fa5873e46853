"""The pools and limits that keep a scheduled task from the executor."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Iterator

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.advice import fix_commands
from airflow_meta_plugin.diagnose.causes import (
    ROWS_AS_EVIDENCE,
    Access,
    Cause,
    Evidence,
    Redactable,
    Wait,
    dag_key,
    setting,
)
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.stuck.rules import slots
from airflow_meta_plugin.diagnose.stuck.rules.slots import Limit
from airflow_meta_plugin.model.facts.rows import Pool, Run, Task
from airflow_meta_plugin.model.facts.store import Facts, memoized


def scheduled_since(run: Run, task: Task) -> datetime | None:
    return task.scheduled_dttm or task.updated_at or run.waiting_since


def faults(facts: Facts, run: Run, task: Task) -> Iterator[Cause]:
    """The limits that waiting cannot open."""
    pool_limit, *others = slots.limits_of(facts, run, task)
    if pool_limit.needed > pool_limit.size or slots.is_in_foreign_pool(facts, task):
        yield _pool_fault(facts, task)
    yield from (_counted_limit(facts, task, limit) for limit in others if limit.size <= 0)
    if slots.lacks_executor(facts, task):
        summary = Message(
            "{task} asks for executor {executor}. Assuming that the scheduler is configured as this "
            "process is, it has none of that name.",
            task=task.ref,
            executor=Code(task.executor or ""),
        )
        evidence = [Evidence("task_instance", "executor", task.executor)]
        group = ("executor_unknown", task.executor)
        yield Cause(
            "executor_unknown", task.ref, summary, evidence, [setting("[core] executor")], inferred=True, group=group
        )


def limit_gates(facts: Facts, run: Run, task: Task) -> list[Cause]:
    used = slots.usage(facts).used
    found = list(faults(facts, run, task))
    for limit in slots.limits_of(facts, run, task):
        if limit.needed <= limit.size < used[limit.key] + limit.needed:
            found.append(
                _pool_full(facts, task, limit) if limit.key[0] == "pool_full" else _counted_limit(facts, task, limit)
            )
    if slots.executors(facts).free == 0:
        found.append(_parallelism(facts, task))
    for cause in found:
        cause.since = scheduled_since(run, task)
    return found


def _set_pool(name: str, pool: Pool | None, size: int) -> Redactable:
    kept = (pool.description, bool(pool.include_deferred), pool.team_name) if pool else (None, False, None)
    command = fix_commands.set_pool(name, size, *kept)
    return Redactable(Access(Resource.POOLS, name), command, None)


def _pool_fault(facts: Facts, task: Task) -> Cause:
    pool, ref = facts.pools.get(task.pool), Ref.named("pool", task.pool)
    names: dict[str, Any] = {"task": task.ref, "pool": ref}
    size = fix_commands.slots_to_give(task.pool, task.pool_slots)
    proof = Evidence("slot_pool", "slots", pool and pool.slots, ref)
    command: Redactable | None = _set_pool(task.pool, pool, size)
    if pool is None:
        code, summary = "pool_missing", Message("{task} needs pool {pool}, which does not exist.", **names)
        proof = Evidence("slot_pool", "pool", None, ref)
    elif slots.is_in_foreign_pool(facts, task):
        code, summary = "pool_missing", Message("{task} needs pool {pool}, which belongs to another team.", **names)
        proof, command = Evidence("slot_pool", "team_name", pool.team_name, ref), None
    elif pool.slots <= 0:
        code, summary = "pool_closed", Message("{task} needs pool {pool}, which has 0 slots.", **names)
    else:
        code = "pool_too_small"
        summary = Message(
            "{task} needs {needed} slots, but pool {pool} has {size} in all.",
            needed=task.pool_slots,
            size=pool.slots,
            **names,
        )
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
        command=command,
        source=Access(Resource.POOLS, task.pool),
        group=(code, task.pool),
    )


@memoized
def _holders(facts: Facts, key: tuple[Any, ...]) -> tuple[list[Ref], Wait, list[Evidence]]:
    tasks = slots.executors(facts).holders if key == ("parallelism",) else slots.usage(facts).holders.get(key, [])
    refs = [task.ref for task in tasks]
    return (
        refs,
        Wait(refs, any_of=True),
        [Evidence("task_instance", "state", task.state, task.ref) for task in tasks[:ROWS_AS_EVIDENCE]],
    )


@memoized
def _pool_rows(facts: Facts, name: str, needed: int) -> tuple[Ref, list[Evidence], Redactable]:
    ref, key, pool = Ref.named("pool", name), ("pool_full", name), facts.pools[name]
    evidence = [Evidence("slot_pool", "slots", pool.slots, ref), *_holders(facts, key)[2]]
    return ref, evidence, _set_pool(name, pool, slots.usage(facts).used[key] + needed)


def _pool_full(facts: Facts, task: Task, limit: Limit) -> Cause:
    ref, evidence, command = _pool_rows(facts, task.pool, limit.needed)
    holders, wait, _ = _holders(facts, limit.key)
    subject, ahead = task.ref, slots.ahead_in_pool(facts).get(task.key)
    summary = sentences(
        Message(
            "Pool {pool} has {used} of {size} slots in use.",
            pool=ref,
            used=slots.usage(facts).used[limit.key],
            size=limit.size,
        ),
        limit.needed > 1 and Message("{task} needs {needed} slots.", task=subject, needed=limit.needed),
        ahead == 0 and Message("{task} is next in line.", task=subject),
        ahead
        and Message.counted(
            "{count} task is ahead of {task}.", "{count} tasks are ahead of {task}.", ahead, task=subject
        ),
    )
    return Cause(
        "pool_full",
        subject,
        summary,
        evidence,
        holders,
        wait,
        command=command,
        source=Access(Resource.POOLS, task.pool),
        group=limit.key,
    )


def _counted_limit(facts: Facts, task: Task, limit: Limit) -> Cause:
    code, dag = limit.key[0], Ref.dag(task.dag_id)
    holders, wait, rows = _holders(facts, limit.key)
    values = {"task": task.ref, "count": len(holders), "size": limit.size}
    proof = dag_key(code, limit.size)
    if code == "max_active_tasks":
        proof = Evidence("dag", code, limit.size, dag)
        if RULES.limits_tasks_per_run:
            summary = Message(
                "{task} waits, as its run has {count} of {size} allowed tasks queued or running.", **values
            )
        else:
            summary = Message(
                "{task} waits, as {dag} has {count} of {size} allowed tasks queued or running.", dag=dag, **values
            )
    elif code == "max_active_tis_per_dag":
        summary = Message(
            "{task} waits, as {count} of {size} allowed instances of it are active, over all runs.", **values
        )
    else:
        summary = Message(
            "{task} waits, as {count} of {size} allowed instances of it are active in this run.", **values
        )
    if limit.size <= 0:
        return Cause(
            code,
            task.ref,
            summary,
            [proof],
            [dag],
            outlook=NEEDS_ACTION,
            advice=Message("Raise {name} above 0.", name=Code(code)),
            group=limit.key,
        )
    return Cause(code, task.ref, summary, [proof, *rows], holders, wait, group=limit.key)


@memoized
def _parallelism_culprits(facts: Facts) -> list[Ref]:
    return [setting("[core] parallelism"), *_holders(facts, ("parallelism",))[0]]


def _parallelism(facts: Facts, task: Task) -> Cause:
    holders, wait, rows = _holders(facts, ("parallelism",))
    summary = Message(
        "{task} waits, as {count} tasks are queued or running and each scheduler takes {size}, assuming that it has "
        "this process's `[core] parallelism`.",
        task=task.ref,
        count=len(holders),
        size=Redactable(Access(Resource.CONFIGURATION), facts.settings.parallelism, Message("no more")),
    )
    return Cause(
        "parallelism", task.ref, summary, rows, _parallelism_culprits(facts), wait, inferred=True, group="parallelism"
    )
