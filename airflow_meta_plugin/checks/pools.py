"""The check that pools let their tasks through."""

from __future__ import annotations

from collections import defaultdict

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check, percent
from airflow_meta_plugin.checks.from_diagnosis import status_of
from airflow_meta_plugin.checks.results import FAIL, OK, WARN, CheckOutcome, Finding, FixStep, gravest
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.advice.pools import DEFAULT_POOL, demand_on_pools, opening
from airflow_meta_plugin.diagnose.stuck.rules.tasks import limits
from airflow_meta_plugin.model.facts import slots
from airflow_meta_plugin.model.facts.next_pass import Demand

USED = percent("pool_used_percent", 90, "How full a pool must be to warn, when more waits for it than it has room for.")


@check(
    Message("Pools"),
    Message(
        "Fails if `default_pool` is missing, or a task waits for a pool that is missing, has no slots, is too small "
        "for it, or is filled by tasks that are stuck themselves. Warns if tasks wait for a pool that is full. "
        "A full pool that nothing waits for is fine."
    ),
    cost=Cost.QUICK,
    needs=(Resource.POOLS,),
    settings=(USED,),
)
def pool_pressure(context: CheckContext) -> CheckOutcome:
    limit, facts, load = context[USED] / 100, context.diagnosis.facts, context.diagnosis.load
    load.components()
    load.pools()
    load.tasks_under_way()
    waiting: dict[str, list[Demand]] = defaultdict(list)
    for demand in demand_on_pools(context.diagnosis):
        waiting[demand.pool].append(demand)
    # The name of a pool that does not exist is known only from the DAGs that use it.
    named = {DEFAULT_POOL, *(name for name, demands in waiting.items() if any(each.readable for each in demands))}
    missing = sorted(name for name in named if name not in facts.pools and name in context.scope)
    findings = [Finding(FAIL, Ref.named("pool", name), _absence(waiting[name])) for name in missing]
    present = sorted(name for name in facts.pools if waiting[name] and name in context.scope)
    findings += filter(None, (_pressure(context, name, waiting[name], limit) for name in present))
    if not findings:
        return CheckOutcome(OK, Message("No task waits for a pool that is missing or {limit:.0%} full.", limit=limit))
    return CheckOutcome(
        gravest(findings),
        Message.counted(
            "{count} pool holds tasks back: it is missing, too small, or at least {limit:.0%} full.",
            "{count} pools hold tasks back: they are missing, too small, or at least {limit:.0%} full.",
            len(findings),
            limit=limit,
        ),
        findings,
        Message(
            "Create each missing pool. Raise the slots of a pool that has none or too few, but ask first: the size "
            "may be deliberate. If a pool is full, see which tasks hold its slots: sensors in poke mode often do."
        ),
        [step for name in missing[:5] for step in _creation(context, name)],
    )


def _absence(waiting: list[Demand]) -> Message:
    if not waiting:
        return Message("The pool does not exist, so tasks that do not set `pool` cannot start.")
    return Message.counted(
        "The pool does not exist, and {count} task waits for it.",
        "The pool does not exist, and {count} tasks wait for it.",
        sum(group.tasks for group in waiting),
    )


def _creation(context: CheckContext, name: str) -> list[FixStep]:
    steps = opening(context.diagnosis, name, 1).steps
    return [FixStep(step.text, step.command, step.link) for step in steps if step.command]


def _pressure(context: CheckContext, name: str, waiting: list[Demand], limit: float) -> Finding | None:
    facts, subject, tasks = context.diagnosis.facts, Ref.named("pool", name), sum(each.tasks for each in waiting)
    size, faults = facts.pools[name].slots, {limits.pool_fault(facts, name, each.pool_slots) for each in waiting}
    sizes = [each.pool_slots or 0 for each in waiting]
    enough = Message("Set its slots to {size} or more.", size=str(max(1, *sizes)))
    if "pool_closed" in faults:
        closed = Message.counted(
            "The pool has 0 slots, and {count} task waits for it.",
            "The pool has 0 slots, and {count} tasks wait for it.",
            tasks,
        )
        return Finding(FAIL, subject, sentences(closed, enough))
    if "pool_too_small" in faults:
        return Finding(
            FAIL,
            subject,
            sentences(
                Message("A task needs {needed} slots, and the pool has {slots}.", needed=max(sizes), slots=size), enough
            ),
        )
    if size is None or "unexplained" in faults:
        return Finding(WARN, subject, Message("The pool's `slots`, or the `pool_slots` of a waiting task, is NULL."))
    largest, free = slots.pool_limit(facts, name, max(sizes)), slots.free_slots(facts, name)
    used, demand = slots.usage(facts).used[largest.key], sum(each.tasks * (each.pool_slots or 0) for each in waiting)
    status = WARN
    if limits.is_reached(facts, largest):
        holders = limits.holders_of(facts, largest.key).wait
        context.diagnosis.judge([holders])
        status = status_of(context.diagnosis.chains.outlook_of_wait(holders))
    elif demand <= free or used < size * limit:
        # With much room left, it is another limit that holds the tasks.
        return None
    full = Message.counted(
        "{used} of {slots} slots are in use, and {count} task waits.",
        "{used} of {slots} slots are in use, and {count} tasks wait.",
        tasks,
        used=used,
        slots=size,
    )
    return Finding(status, subject, full)
