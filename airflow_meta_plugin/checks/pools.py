"""The check that pools let their tasks through."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check, percent
from airflow_meta_plugin.checks.results import FAIL, OK, WARN, CheckOutcome, Finding, FixStep, gravest
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.records import in_run_state
from airflow_meta_plugin.db.sql.conditions import same_run
from airflow_meta_plugin.db.sql.hints import starting_from
from airflow_meta_plugin.diagnose.advice.fix_commands import DEFAULT_POOL, set_pool, slots_to_give
from airflow_meta_plugin.queries import resources

USED = percent("pool_used_percent", 90, "How full a pool must be to warn, when more waits for it than it has room for.")


@check(
    Message("Pools"),
    Message(
        "Fails if `default_pool` is missing, or a task waits for a pool that is missing or too small for it. "
        "Warns if tasks wait for a pool that is full or closed. A full pool that nothing waits for is fine."
    ),
    cost=Cost.QUICK,
    needs=(Resource.POOLS,),
    settings=(USED,),
)
def pool_pressure(context: CheckContext) -> CheckOutcome:
    limit = context[USED] / 100
    pools = {pool.pool: pool for pool in context.reader.rows(context.select(resources.pools))}
    waiting = _waiting_by_pool(context)
    readable = context.request.viewer.scope(Resource.TASKS)
    # The name of a pool that does not exist is known only from the DAGs that use it.
    wanted = {name for name, groups in waiting.items() if any(group.dag_id in readable for group in groups)}
    missing = sorted(name for name in {DEFAULT_POOL, *wanted} if name not in pools and name in context.scope)
    findings = [Finding(FAIL, Ref.named("pool", name), _absence(waiting[name])) for name in missing]
    findings += filter(None, (_pressure(pool, waiting[name], limit) for name, pool in pools.items()))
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
            "Create a missing pool, or add slots, with `airflow pools set`. If the system behind a pool cannot take "
            "more, see which tasks hold its slots: sensors in poke mode often do."
        ),
        [_creation(name, waiting[name]) for name in missing[:5]],
    )


def _waiting_by_pool(context: CheckContext) -> dict[str, list[Any]]:
    """Tasks of a paused DAG or of an ended run stay `scheduled` too, but no pool holds them."""
    ti, run, dag = context.tables.task_instance, context.tables.dag_run, context.tables.dag
    alike = (ti.c.pool, ti.c.dag_id, ti.c.run_id, ti.c.pool_slots)
    # Counted first, so that a run is looked up once and not for each of its tasks.
    counted = sa.select(*alike, sa.func.count().label("tasks")).where(ti.c.state == "scheduled").group_by(*alike)
    scheduled = counted.subquery("scheduled")
    groups = context.reader.rows(
        starting_from(sa.select(scheduled), scheduled)
        .join_from(scheduled, run, same_run(scheduled, run))
        .join(dag, dag.c.dag_id == scheduled.c.dag_id)
        .where(in_run_state(run, "running"), ~dag.c.is_paused)
    )
    by_pool = defaultdict(list)
    for group in groups:
        by_pool[group.pool].append(group)
    return by_pool


def _absence(waiting: list[Any]) -> Message:
    if not waiting:
        return Message("It does not exist, so no task that names no pool can start.")
    return Message.counted(
        "It does not exist, and {count} task waits for it.",
        "It does not exist, and {count} tasks wait for it.",
        sum(group.tasks for group in waiting),
    )


def _creation(name: str, waiting: list[Any]) -> FixStep:
    slots = slots_to_give(name, max((group.pool_slots for group in waiting), default=1))
    text = Message("Create {pool}, with as many slots as it should have:", pool=Code(name))
    return FixStep(text, set_pool(name, slots, None, include_deferred=False))


def _pressure(pool: Any, waiting: list[Any], limit: float) -> Finding | None:
    if not waiting or pool.slots is None or pool.slots < 0:
        return None
    subject, tasks = Ref.named("pool", pool.pool), sum(group.tasks for group in waiting)
    sizes = [group.pool_slots for group in waiting]
    if pool.slots == 0:
        closed = Message.counted(
            "It has no slots, and {count} task waits.", "It has no slots, and {count} tasks wait.", tasks
        )
        return Finding(WARN, subject, closed)
    if max(sizes) > pool.slots:
        too_small = Message(
            "A task needs {needed} slots, and the pool has {slots}.", needed=max(sizes), slots=pool.slots
        )
        return Finding(FAIL, subject, too_small)
    used = int(pool.slots - pool.open_slots)
    demand = sum(group.tasks * group.pool_slots for group in waiting)
    # With much room left, it is another limit that holds the tasks.
    if demand <= pool.open_slots or (used < pool.slots * limit and min(sizes) <= pool.open_slots):
        return None
    full = Message.counted(
        "{used} of {slots} slots are in use, and {count} task waits.",
        "{used} of {slots} slots are in use, and {count} tasks wait.",
        tasks,
        used=used,
        slots=pool.slots,
    )
    return Finding(WARN, subject, full)
