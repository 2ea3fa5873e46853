"""Tasks that wait for the previous run."""

from __future__ import annotations

from datetime import datetime
from typing import Iterator, NamedTuple

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.diagnose.causes import ROWS_AS_EVIDENCE, Cause, Evidence, Wait, dag_key
from airflow_meta_plugin.diagnose.codes import CLEARS, NEEDS_ACTION
from airflow_meta_plugin.diagnose.stuck.rules.tasks.order import last_end
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.structure import DagStructure, TaskStructure


class _Outcome(NamedTuple):
    good: int
    blocking: list[Task]
    refs: list[Ref]
    wait: Wait


@memoized
def _outcome(facts: Facts, run_key: int, task_ids: tuple[str, ...]) -> _Outcome:
    rows = [row for task_id in task_ids for row in facts.tasks[run_key].get(task_id, {}).values()]
    blocking = [row for row in rows if row.state not in ("success", "skipped")]
    refs: list[Ref] = [row.ref for row in blocking]
    outlook = NEEDS_ACTION if any(row.state in FINISHED for row in blocking) else CLEARS
    return _Outcome(len(rows) - len(blocking), blocking, refs, Wait(refs, outlook=outlook))


def past_gates(facts: Facts, run: Run, task: Task, dag: DagStructure) -> Iterator[Cause]:
    structure = dag.tasks[task.task_id]
    previous = previous_run(facts, run, structure, dag) if structure.depends_on_past else None
    if previous is None:
        return
    indexes = facts.tasks[previous.id].get(task.task_id, {})
    if not (indexes if RULES.past_sees_mapped_tasks else UNMAPPED in indexes):
        if not structure.ignore_first_depends_on_past or (run.id, task.task_id) in facts.ran_before:
            is_new = not structure.ignore_first_depends_on_past and not indexes
            summary = sentences(
                Message(
                    "{task} has `depends_on_past`, and the previous run, {run}, has no task instance that can satisfy "
                    "it.",
                    task=task.ref,
                    run=previous.ref,
                ),
                is_new and Message("With `ignore_first_depends_on_past=False`, a newly added task waits for ever."),
            )
            yield _hopeless("depends_on_past", run, task, previous, summary)
        return
    own = _outcome(facts, previous.id, (task.task_id,))
    if own.blocking:
        summary = Message(
            "{task} has `depends_on_past`, and its state in the previous run, {run}, is {state}.",
            task=task.ref,
            run=previous.ref,
            state=Code(own.blocking[0].state or "none"),
        )
        yield _waiting("depends_on_past", run, task, own, summary)
    if structure.wait_for_downstream:
        yield from _downstream(run, task, structure, previous, _outcome(facts, previous.id, structure.downstream))


def last_change(facts: Facts, run: Run, structure: TaskStructure | None, dag: DagStructure | None) -> datetime | None:
    """When the last task that this one may have waited for in the previous run ended."""
    previous = previous_run(facts, run, structure, dag) if structure and dag and structure.depends_on_past else None
    if previous is None or structure is None:
        return None
    awaited = (structure.task_id, *(structure.downstream if structure.wait_for_downstream else ()))
    return last_end(facts, previous.id, awaited)


def previous_run(facts: Facts, run: Run, structure: TaskStructure, dag: DagStructure) -> Run | None:
    if run.backfill_id and run.id in facts.first_backfill_runs:
        return None
    previous = (facts.previous_automatic if dag.catchup else facts.previous)[run.id]
    if (
        previous
        and previous.logical_date
        and dag.catchup
        and structure.start_date
        and previous.logical_date < structure.start_date
    ):
        return None
    return previous


def _downstream(run: Run, task: Task, structure: TaskStructure, previous: Run, outcome: _Outcome) -> Iterator[Cause]:
    if not (outcome.blocking if RULES.past_sees_mapped_tasks else outcome.good != len(structure.downstream)):
        return
    names = {"task": task.ref, "run": previous.ref}
    if outcome.blocking:
        summary = Message(
            "{task} has `wait_for_downstream`, and {tasks} has not succeeded in the previous run, {run}.",
            tasks=outcome.refs,
            **names,
        )
        yield _waiting("wait_for_downstream", run, task, outcome, summary)
    else:
        summary = Message(
            "{task} has `wait_for_downstream`. This Airflow version requires exactly one instance of each downstream "
            "task in the previous run, {run}, and some have none or several.",
            **names,
        )
        yield _hopeless("wait_for_downstream", run, task, previous, summary)


def _waiting(code: str, run: Run, task: Task, outcome: _Outcome, summary: Message) -> Cause:
    rows = [Evidence("task_instance", "state", row.state, row.ref) for row in outcome.blocking[:ROWS_AS_EVIDENCE]]
    return Cause(
        code, task.ref, summary, [dag_key(code, True), *rows], outcome.refs, outcome.wait, since=run.start_date
    )


def _hopeless(code: str, run: Run, task: Task, previous: Run, summary: Message) -> Cause:
    return Cause(
        code,
        task.ref,
        summary,
        [dag_key(code, True), Evidence("dag_run", "logical_date", previous.logical_date, previous.ref)],
        [previous.ref],
        outlook=NEEDS_ACTION,
        since=run.start_date,
    )
