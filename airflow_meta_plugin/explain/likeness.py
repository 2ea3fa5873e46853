"""Which waiting tasks are sure to share their outlook and root cause, so that judging one of them does for all.

Most of a backlog is of two sorts: scheduled tasks behind the same gate, and tasks further down behind those.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Collection, Hashable

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.explain.facts.batches import NotLoaded
from airflow_meta_plugin.explain.facts.rows import Run
from airflow_meta_plugin.explain.facts.store import Facts, every_task, shared
from airflow_meta_plugin.explain.rules.tasks import scheduled_gates
from airflow_meta_plugin.explain.rules.trigger_rules import EAGER_RULES, waits_only_by_rule


def examples(facts: Facts, subjects: Collection[Ref]) -> dict[Ref, Ref]:
    """For each subject, the first that is like it. In a run that is not loaded yet, each stands for itself."""
    by_run: dict[tuple[str | None, str | None], dict[Ref, Hashable]] = {}
    for run_key in {(each.dag_id, each.run_id) for each in subjects if each.task_id}:
        with suppress(NotLoaded):
            by_run[run_key] = _sorts(facts, *run_key)
    firsts: dict[Hashable, Ref] = {}
    return {
        each: firsts.setdefault(by_run.get((each.dag_id, each.run_id), {}).get(each, each), each) for each in subjects
    }


@shared
def _sorts(facts: Facts, dag_id: str | None, run_id: str | None) -> dict[Ref, Hashable]:
    run = facts.runs[dag_id or "", run_id or ""]
    return {**_behind_a_gate(facts, run), **_far_down(facts, run)} if run and run.state == "running" else {}


def _behind_a_gate(facts: Facts, run: Run) -> dict[Ref, Hashable]:
    """With no gate closed, each has its own place in the scheduler's line."""
    dag = facts.dags[run.dag_id]
    has_own_limits = dag and dag.has_task_concurrency_limits
    is_held: dict[Hashable, bool] = {}
    sorts: dict[Ref, Hashable] = {}
    for task in every_task(facts.tasks[run.id]):
        if task.state == "scheduled":
            sort = run.id, task.pool, task.pool_slots, task.executor, has_own_limits and task.task_id
            if sort not in is_held:
                is_held[sort] = bool(scheduled_gates(facts, run, task))
            if is_held[sort]:
                sorts[task.ref] = sort
    return sorts


def _far_down(facts: Facts, run: Run) -> dict[Ref, Hashable]:
    """Tasks that have no state, like all that are directly upstream. They only pass on what holds those."""
    shape, rows = facts.shape(run), facts.tasks[run.id]
    if shape is None:
        return {}
    idle = set(rows) - {task.task_id for task in every_task(rows) if task.state is not None}
    by_task: dict[str, Hashable] = {}
    for task in (shape.tasks[task_id] for task_id in shape.dependency_order if task_id in idle):
        if idle.issuperset(task.upstream) and not task.depends_on_past and waits_only_by_rule(shape, task):
            first, *others = set(map(by_task.get, task.upstream))
            by_task[task.task_id] = (not others and first) or (run.id, task.upstream, task.trigger_rule in EAGER_RULES)
    return {task.ref: sort for task_id, sort in by_task.items() for task in rows[task_id].values()}
