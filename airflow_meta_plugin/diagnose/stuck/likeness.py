"""Which waiting tasks are sure to share their outlook and root cause, so that judging one of them does for all.

Most of a backlog is of two sorts: scheduled tasks behind the same gate, and tasks further down behind those.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import Any, Collection, Hashable, Iterator

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.stuck.rules.tasks import scheduled_gates
from airflow_meta_plugin.diagnose.stuck.rules.trigger_rules import EAGER_RULES, waits_only_by_rule
from airflow_meta_plugin.model.facts.batches import NotLoaded
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts, every_task, memoized


def examples(facts: Facts, subjects: Collection[Ref]) -> dict[Ref, Ref]:
    """For each subject, the first that is like it. In a run that is not loaded yet, each stands for itself."""
    by_run: dict[Any, list[Ref]] = defaultdict(list)
    for subject in subjects:
        if subject.task_id is not None:
            by_run[subject.dag_id, subject.run_id].append(subject)
    example_of: dict[Ref, Ref] = {}
    for run_key, of_run in by_run.items():
        with suppress(NotLoaded):
            run = facts.runs[run_key]
            example_of.update(_alike(facts, run, of_run) if run and run.state == "running" else ())
    return {subject: example_of.get(subject, subject) for subject in subjects}


def _alike(facts: Facts, run: Run, subjects: list[Any]) -> Iterator[tuple[Ref, Ref]]:
    dag, rows, far_down = facts.dags[run.dag_id], facts.tasks[run.id], _far_down(facts, run)
    has_own_limits = dag and dag.has_task_concurrency_limits
    sorts: dict[Hashable, list[Task]] = defaultdict(list)
    for task in filter(None, (rows.get(each.task_id, {}).get(each.map_index) for each in subjects)):
        if task.state == "scheduled":
            sorts[task.pool, task.pool_slots, task.executor, has_own_limits and task.task_id].append(task)
        elif task.task_id in far_down:
            sorts[far_down[task.task_id]].append(task)
    for first, *others in sorts.values():
        # With no gate closed, each scheduled task has its own place in the scheduler's line.
        if others and (first.state != "scheduled" or scheduled_gates(facts, run, first)):
            yield from ((task.ref, first.ref) for task in others)


@memoized
def _far_down(facts: Facts, run: Run) -> dict[str, Hashable]:
    """The sort of each task that has no state, nor any direct upstream with one. It only passes on their trouble."""
    structure, rows = facts.structure(run), facts.tasks[run.id]
    if structure is None:
        return {}
    idle = set(rows) - {task.task_id for task in every_task(rows) if task.state is not None}
    sorts: dict[str, Hashable] = {}
    for task in (structure.tasks[task_id] for task_id in structure.dependency_order if task_id in idle):
        if idle.issuperset(task.upstream) and not task.depends_on_past and waits_only_by_rule(structure, task):
            above = set(map(sorts.get, task.upstream))
            if len(above) == 1 and None not in above:
                # Behind tasks that are all of one sort, it is of that sort too.
                sorts[task.task_id] = above.pop()
            else:
                sorts[task.task_id] = task.upstream, task.trigger_rule in EAGER_RULES
    return sorts
