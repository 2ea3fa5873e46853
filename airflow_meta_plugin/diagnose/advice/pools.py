"""Fixes that change a pool."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Iterable

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.ui_paths import pool_form
from airflow_meta_plugin.diagnose.advice import fix_commands
from airflow_meta_plugin.diagnose.advice.plan import Plan, Step
from airflow_meta_plugin.diagnose.causes import Cause
from airflow_meta_plugin.diagnose.stuck.rules.tasks import limits
from airflow_meta_plugin.model.facts import slots
from airflow_meta_plugin.model.facts.next_pass import Demand, read_demand
from airflow_meta_plugin.model.facts.rows import Task, every_task
from airflow_meta_plugin.model.facts.store import Facts, memoized

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

DEFAULT_POOL, _DEFAULT_POOL_SLOTS = "default_pool", 128
# To end a deadlock a pool may double, or gain this many slots. Whether it bears more is for a person to judge.
_FEW_SLOTS = 4


def demand_on_pools(diagnosis: Diagnosis) -> list[Demand]:
    """The scheduled tasks of every pool. Read once a request."""
    memo = diagnosis.facts.memo
    if demand_on_pools not in memo:
        read = partial(read_demand, readable_dags=diagnosis.request.viewer.scope(Resource.TASKS))
        memo[demand_on_pools] = diagnosis.load.reads.needed("task_instance", read)
    return memo[demand_on_pools]


def task_of(facts: Facts, cause: Cause) -> Task:
    """For a cause whose subject is a task instance."""
    subject = cause.subject
    run = facts.runs[subject.dag_id or "", subject.run_id or ""]
    assert run is not None
    indexes = facts.tasks[run.id][subject.task_id or ""]
    return next(iter(indexes.values())) if subject.map_index is None else indexes[subject.map_index]


def for_fault(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    task = task_of(diagnosis.facts, cause)
    if slots.is_in_foreign_pool(diagnosis.facts, task):
        return Plan(Message("Set the `pool` of {task} to a pool of its own team, or of no team.", task=task.ref))
    return opening(diagnosis, task.pool, task.pool_slots or 1)


def ahead_of(diagnosis: Diagnosis, tasks: Iterable[Task]) -> Plan:
    """Opens each pool that would stop these tasks once they are scheduled."""
    needs: dict[str, int] = {}
    for task in tasks:
        needed = task.pool_slots or 1
        if needed > needs.get(task.pool, 0) and not _is_empty(diagnosis.facts, task):
            needs[task.pool] = needed
    needs = {name: each for name, each in needs.items() if diagnosis.redactor.may_read(Ref.named("pool", name))}
    if needs:
        diagnosis.load.pools()
    plan = Plan()
    for name, needed in sorted(needs.items()):
        if limits.pool_fault(diagnosis.facts, name, needed) not in (None, "unexplained"):
            plan += opening(diagnosis, name, needed)
    return plan


def _is_empty(facts: Facts, task: Task) -> bool:
    """An empty operator succeeds without a slot."""
    run = facts.runs[task.dag_id, task.run_id]
    structure = (
        facts.task_structure(run, task.task_id) if run and facts.structure_key(run) in facts.structures else None
    )
    return bool(structure and structure.is_empty)


def opening(diagnosis: Diagnosis, name: str, needed: int) -> Plan:
    """For a pool that is missing, closed or too small. It gets room for the largest task that is known to need it."""
    facts, ref = diagnosis.facts, Ref.named("pool", name)
    pool, waiting = facts.pools.get(name), _line(diagnosis, name)
    size = max(needed, _largest_tasks(facts).get(name, 1), *(each.pool_slots or 1 for each in waiting))
    if name == DEFAULT_POOL and pool is None:
        size = max(size, _DEFAULT_POOL_SLOTS)
    effects = []
    if count := sum(each.tasks for each in waiting):
        effects.append(
            Message.counted(
                "This lets {count} waiting task start in {pool}.",
                "This lets {count} waiting tasks start in {pool}, as slots become free.",
                count,
                pool=ref,
            )
        )
    if pool is None:
        text = Message.counted(
            "Create pool {pool} with {count} slot.", "Create pool {pool} with {count} slots.", size, pool=ref
        )
        note = Message("If {pool} is a typo, correct the task's `pool` argument. Otherwise create the pool.", pool=ref)
        return Plan(note if name != DEFAULT_POOL else None, [_setting(facts, name, size, text)], effects)
    if pool.slots:
        note = Message(
            "Give pool {pool} more slots, if the system that it protects can take the load. Otherwise set "
            "`pool_slots={size}` on the task.",
            pool=ref,
            size=str(pool.slots),
        )
    else:
        note = Message(
            "Somebody set pool {pool} to 0 slots, most likely on purpose. Ask before you change that.", pool=ref
        )
    return Plan(note, [_resizing(facts, name, size)], effects)


def for_full(diagnosis: Diagnosis, cause: Cause) -> Plan:
    facts, task = diagnosis.facts, task_of(diagnosis.facts, cause)
    ref = Ref.named("pool", task.pool)
    note = Message("{task} starts by itself once {pool} has room. Act only if it cannot wait.", task=task.ref, pool=ref)
    step = _resizing(facts, task.pool, _used(facts, task.pool) + (task.pool_slots or 1))
    effect = Message(
        "That puts more load on the system that {pool} protects. The new slots go to the first task in line, which "
        "may be another task.",
        pool=ref,
    )
    return Plan(note, [step], [effect])


def for_deadlock(diagnosis: Diagnosis, pool_full: Cause) -> Plan:
    """One more slot could go to another sensor, so the pool gets room for all that waits for it."""
    facts, task = diagnosis.facts, task_of(diagnosis.facts, pool_full)
    ref, used, waiting = Ref.named("pool", task.pool), _used(facts, task.pool), _line(diagnosis, task.pool)
    more = max(sum(each.tasks * (each.pool_slots or 1) for each in waiting), task.pool_slots or 1)
    note = Message('To keep this from coming back, give the sensors `mode="reschedule"`, or a pool of their own.')
    effect = Message.counted(
        "This starts {count} waiting task in {pool}.",
        "This starts all {count} waiting tasks in {pool} at once, since a single slot could go to another sensor.",
        max(1, sum(each.tasks for each in waiting)),
        pool=ref,
    )
    plan = Plan(note, [_resizing(facts, task.pool, used + more)], [effect])
    return plan if more <= max(used, _FEW_SLOTS) else plan.by_hand()


def _line(diagnosis: Diagnosis, name: str) -> list[Demand]:
    return [each for each in demand_on_pools(diagnosis) if each.pool == name]


@memoized
def _largest_tasks(facts: Facts) -> dict[str, int]:
    """By pool, of the unfinished tasks that are loaded: they are not all scheduled yet."""
    largest: dict[str, int] = {}
    for tasks in facts.tasks.values():
        for task in every_task(tasks):
            if task.pool_slots and task.pool_slots > largest.get(task.pool, 1) and task.state not in FINISHED:
                largest[task.pool] = task.pool_slots
    return largest


def _used(facts: Facts, name: str) -> int:
    return slots.usage(facts).used["pool_full", name]


def _resizing(facts: Facts, name: str, size: int) -> Step:
    text = Message(
        "Raise the slots of pool {pool} from {old} to {new}.",
        pool=Ref.named("pool", name),
        old=facts.pools[name].slots,
        new=size,
    )
    return _setting(facts, name, size, text)


def _setting(facts: Facts, name: str, size: int, text: Message) -> Step:
    pool = facts.pools.get(name)
    kept = (pool.description, bool(pool.include_deferred), pool.team_name) if pool else (None, False, None)
    command = fix_commands.set_pool(name, size, *kept)
    return Step(text, command, pool_form(pool.id if pool else None))
