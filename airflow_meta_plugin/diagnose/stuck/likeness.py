"""Groups the waiting tasks of one run that are sure to share a root cause, so that only one of them is judged.

Most of a backlog is scheduled tasks behind the same gate, and tasks that only wait for upstream tasks.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import Collection, Hashable, Iterator

from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.diagnose.stuck.judging import DAMAGE
from airflow_meta_plugin.diagnose.stuck.rules.tasks.by_state import scheduled_gates
from airflow_meta_plugin.diagnose.stuck.rules.tasks.trigger_rules import EAGER_RULES, objections, waits_only_by_rule
from airflow_meta_plugin.model.facts.rows import Run, RunKey, Task, every_task
from airflow_meta_plugin.model.facts.store import Facts, memoized


def examples(facts: Facts, subjects: Collection[Ref]) -> dict[Ref, Ref]:
    """For each prepared subject, the first one that is like it."""
    by_run: dict[RunKey, list[TaskRef]] = defaultdict(list)
    for subject in subjects:
        if isinstance(subject, TaskRef) and subject.map_index is not None:
            by_run[subject.dag_id, subject.run_id].append(subject)
    example_of = {subject: subject for subject in subjects}
    for key, refs in by_run.items():
        run = facts.runs[key]
        if run and run.state == "running" and len(refs) > 1:
            # Judging each task then says which is damaged.
            with suppress(*DAMAGE):
                example_of.update(_alike(facts, run, [task for ref in refs for task in facts.rows_of(run, ref)]))
    return example_of


def _alike(facts: Facts, run: Run, tasks: list[Task]) -> Iterator[tuple[Ref, Ref]]:
    groups: dict[Hashable, list[Task]] = defaultdict(list)
    for task in tasks:
        if task.state == "scheduled":
            groups[_limits_that_apply(facts, run, task)].append(task)
        elif task.state is None:
            groups[_far_downstream(facts, run).get(task.task_id) or _awaited(facts, run, task)].append(task)
    groups.pop(None, None)
    for first, *others in groups.values():
        # With no gate closed, each scheduled task has its own place in the scheduler's line.
        if others and (first.state is None or scheduled_gates(facts, run, first)):
            yield from ((task.ref, first.ref) for task in others)


def _limits_that_apply(facts: Facts, run: Run, task: Task) -> Hashable:
    dag, structure = facts.dags[run.dag_id], facts.task_structure(run, task.task_id)
    # A sensor that has poked also answers for what it waits for.
    if task.start_date and structure and structure.is_sensor:
        return None
    return task.pool, task.pool_slots, task.executor, dag and dag.has_task_concurrency_limits and task.task_id


def _awaited(facts: Facts, run: Run, task: Task) -> Hashable:
    """Its waits for upstream tasks, if nothing else can decide its answer."""
    structure = facts.task_structure(run, task.task_id)
    if structure is None or structure.depends_on_past or facts.decisions_of(run).branches:
        return None
    found = objections(facts, run, task)
    return tuple(each.wait for each in found) if found and all(each.only_waits for each in found) else None


@memoized
def _far_downstream(facts: Facts, run: Run) -> dict[str, Hashable]:
    """Groups the tasks that have no state, and whose upstream tasks have none. A group shares its root cause."""
    structure, rows = facts.structure(run), facts.tasks[run.id]
    if structure is None:
        return {}
    idle = set(rows) - {task.task_id for task in every_task(rows) if task.state is not None}
    groups: dict[str, Hashable] = {}
    for task in (structure.tasks[task_id] for task_id in structure.dependency_order if task_id in idle):
        if idle.issuperset(task.upstream) and not task.depends_on_past and waits_only_by_rule(structure, task):
            above = set(map(groups.get, task.upstream))
            # If all its upstream tasks are in one group, it joins them.
            joins = len(above) == 1 and None not in above
            groups[task.task_id] = (
                above.pop() if joins else frozenset([*task.upstream, task.trigger_rule in EAGER_RULES])
            )
    return groups
