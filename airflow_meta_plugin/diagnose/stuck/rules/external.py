"""Tasks that wait for another DAG: sensors on its runs, and tasks that triggered one."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple, Sequence

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.diagnose.advice import fix_commands
from airflow_meta_plugin.diagnose.causes import ROWS_AS_EVIDENCE, Cause, Evidence, Redactable, Wait
from airflow_meta_plugin.diagnose.codes import CLEARS, NEEDS_ACTION
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.structure import DagStructure, Target, TaskStructure

_SAME_DATE = Message(
    "This assumes that it wants the run with its own logical date: Airflow does not store `execution_delta` or "
    "`execution_date_fn`."
)


class Watch(NamedTuple):
    target: Target
    dates: Sequence[datetime]
    accepted: Sequence[str]
    # Whether the dates are the sensor's own, read from its trigger.
    exact: bool


def target_of(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Target | None:
    return structure.target or facts.targets[run.id, task.task_id, task.map_index]


def watch_of(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Watch | None:
    target = target_of(facts, run, task, structure)
    awaited = facts.awaited.get(task.trigger_id) if task.state == "deferred" and task.trigger_id else None
    if target and awaited and awaited.logical_dates:
        return Watch(target, awaited.logical_dates, awaited.allowed_states or ["success"], exact=True)
    own_date = run.logical_date or run.run_after
    # A sensor on its own DAG waits for an earlier run, so its own date is the one assumption sure to be wrong.
    if target is None or own_date is None or target.dag_id == task.dag_id:
        return None
    return Watch(target, [own_date], ["success"], exact=False)


def judge_watch(facts: Facts, task: Task, watch: Watch) -> Cause | datetime:
    """What the sensor still lacks or, if it lacks nothing, since when."""
    dag_id = watch.target.dag_id
    facts.dags.want([dag_id])
    facts.runs_at.want((dag_id, date) for date in watch.dates)
    watched: list[Run | Task] = []
    for date in watch.dates:
        run = facts.runs_at[dag_id, date]
        if run is None:
            return _run_missing(facts, task, watch, date)
        rows = _watched_rows(facts, run, watch.target)
        if not rows:
            return _task_missing(task, watch, run)
        watched += rows
    unmet = [row for row in watched if row.state not in watch.accepted]
    if not unmet:
        return max((row.end_date for row in watched if row.end_date), default=facts.now)
    ended = [row for row in unmet if row.state in FINISHED]
    rows = ended or unmet
    culprits, dag = [row.ref for row in rows], Ref.dag(dag_id)
    names = {"task": task.ref, "targets": culprits, "dag": dag}
    if ended:
        code = "external_failed"
        states = [Code(state) for state in sorted({row.state or "" for row in ended})]
        named = Message("{task} waits for {targets} of {dag}, which ended as {states}.", states=states, **names)
        unnamed = Message("{task} waits for {targets}, which did not end as it needs.", **names)
    else:
        code = "external_pending"
        named = Message("{task} waits for {targets} of {dag} to finish.", **names)
        unnamed = Message("{task} waits for {targets} to finish.", **names)
    evidence = [
        Evidence("dag_run" if isinstance(row, Run) else "task_instance", "state", row.state, row.ref)
        for row in rows[:ROWS_AS_EVIDENCE]
    ]
    summary = sentences(
        Message("{sentence}", sentence=Redactable(culprits[0], named, unnamed)), not watch.exact and _SAME_DATE
    )
    return Cause(code, task.ref, summary, evidence, culprits, Wait(culprits), inferred=not watch.exact)


def _watched_rows(facts: Facts, run: Run, target: Target) -> list[Run | Task]:
    """Empty if a task that it names has no row."""
    if not target.task_ids and target.group_id is None:
        return [run]
    rows, task_ids = facts.tasks[run.id], target.task_ids
    if not task_ids:
        structure = facts.structure(run)
        if not isinstance(structure, DagStructure):
            return [
                row for task_id in rows if task_id.startswith(f"{target.group_id}.") for row in rows[task_id].values()
            ]
        task_ids = tuple(task.task_id for task in structure.tasks.values() if target.group_id in task.groups)
    return [row for task_id in task_ids for row in rows[task_id].values()] if set(task_ids) <= rows.keys() else []


def _task_missing(task: Task, watch: Watch, run: Run) -> Cause:
    names = [Code(name or "") for name in watch.target.task_ids or [watch.target.group_id]]
    summary = Message(
        "{task} waits for {names} in {run}, but not all of that exists there.",
        task=task.ref,
        names=Redactable(run.ref, names, Message("tasks")),
        run=run.ref,
    )
    return Cause(
        "external_failed",
        task.ref,
        sentences(summary, not watch.exact and _SAME_DATE),
        [Evidence("task_instance", "task_id", None, run.ref)],
        [run.ref],
        advice=Message("Correct the task or the task group that the sensor names."),
        inferred=not watch.exact,
    )


def _run_missing(facts: Facts, task: Task, watch: Watch, date: datetime) -> Cause:
    dag_id = watch.target.dag_id
    facts.runs_around.want([(dag_id, date)])
    dag, ref, nearest = facts.dags[dag_id], Ref.dag(dag_id), facts.runs_around[dag_id, date]
    cause = Cause(
        "external_run_missing",
        task.ref,
        Message("{task} waits for a run of {dag} dated {date}, and there is none.", task=task.ref, dag=ref, date=date),
        [Evidence("dag_run", "logical_date", run.logical_date, run.ref) for run in nearest],
        [ref, *(run.ref for run in nearest)],
        # With an assumed date, a run made to match would most likely be the wrong one.
        command=Redactable(ref, fix_commands.trigger(dag_id, date), None) if watch.exact and dag else None,
        inferred=not watch.exact,
        group=("external_run_missing", task.dag_id, task.task_id),
    )
    dates = [run.logical_date for run in nearest]
    known = Message("The nearest runs are dated {dates}.", dates=dates) if nearest else None
    if dag is None:
        known, cause.outlook, cause.inferred = Message("No DAG has that id."), NEEDS_ACTION, False
        cause.advice = Redactable(ref, Message("Correct the sensor's `external_dag_id`, or deploy that DAG."), None)
    elif dag.is_paused or dag.is_broken or not dag.is_active:
        cause.wait, cause.command = Wait([ref]), None
    elif dag.next_dagrun == date:
        cause.wait, cause.outlook, cause.command = Wait([ref]), CLEARS, None
        cause.advice = Redactable(ref, Message("Wait: that is the next run that the DAG gets."), None)
    elif dag.next_dagrun and dag.next_dagrun < date:
        # A run made by hand would take the date that the scheduled one needs.
        cause.command, cause.quiet = None, True
        cause.advice = Redactable(ref, Message("Wait: the DAG's schedule has not reached that date yet."), None)
    elif watch.exact and dag.next_dagrun:
        cause.outlook = NEEDS_ACTION
    elif not watch.exact and _passed_before_with_no_such_run(facts, task, dag_id):
        cause.quiet = True
        cause.advice = Message(
            "Its last run passed with no run of its own date either, so it likely has an offset. Its log has the date."
        )
    told = known and Redactable(nearest[0].ref if nearest else ref, known)
    cause.summary = sentences(cause.summary, told, cause.inferred and _SAME_DATE)
    return cause


def _passed_before_with_no_such_run(facts: Facts, task: Task, watched_dag: str) -> bool:
    run = facts.runs[task.dag_id, task.run_id]
    previous = facts.previous[run] if run else None
    if previous is None or previous.logical_date is None:
        return False
    facts.runs_at.want([(watched_dag, previous.logical_date)])
    passed = any(row.state == "success" for row in facts.tasks[previous.id].get(task.task_id, {}).values())
    return passed and facts.runs_at[watched_dag, previous.logical_date] is None


def child_run(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Run | None:
    """The run that this try triggered. Only an XCom records it."""
    run_id = facts.decisions[run.id].child_runs.get((task.task_id, task.map_index))
    target = target_of(facts, run, task, structure) if run_id else None
    return facts.runs[target.dag_id, run_id] if target and run_id else None


def likely_child(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Cause | None:
    """For when the XCom is missing or in another backend: the one live run triggered since this try began."""
    target = target_of(facts, run, task, structure)
    triggered = [
        each
        for each in (facts.live_runs.get(target.dag_id, []) if target else [])
        if each.run_type in ("manual", "operator_triggered")
        and each.queued_at
        and each.queued_at >= (task.start_date or facts.now)
    ]
    if len(triggered) != 1 or triggered[0] == run:
        return None
    cause = about_child("child_run_pending", task, triggered[0])
    guess = Message("No XCom names that run, so this assumes that it is the one triggered since the task started.")
    return replace(cause, summary=sentences(cause.summary, guess), evidence=cause.evidence[1:], inferred=True)


def about_child(code: str, task: Task, child: Run) -> Cause:
    names = {"task": task.ref, "run": child.ref, "dag": Ref.dag(child.dag_id)}
    if code == "child_run_failed":
        named = Message("{task} failed, and so did the run that it triggered, {run} of {dag}.", **names)
        unnamed = Message("{task} failed, and so did the run that it triggered, which you may not read.", **names)
    else:
        named = Message("{task} waits for the run that it triggered, {run} of {dag}.", **names)
        unnamed = Message("{task} waits for the run that it triggered, which you may not read.", **names)
    summary = Message("{sentence}", sentence=Redactable(child.ref, named, unnamed))
    evidence = [Evidence("xcom", "key", "trigger_run_id"), Evidence("dag_run", "state", child.state, child.ref)]
    failed = code == "child_run_failed"
    since = task.end_date if failed else task.start_date
    return Cause(code, task.ref, summary, evidence, [child.ref], Wait([child.ref]), since=since, has_log=failed)
