"""Tasks that wait for another DAG: sensors on its runs, and tasks that triggered one."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.diagnose.causes import ROWS_AS_EVIDENCE, Cause, Evidence, Redactable, Role, Wait
from airflow_meta_plugin.diagnose.codes import CLEARS, NEEDS_ACTION
from airflow_meta_plugin.diagnose.stuck.rules.runs import fatal_failures
from airflow_meta_plugin.model.facts import links
from airflow_meta_plugin.model.facts.links import Watch
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.structure import DagStructure, Target, TaskStructure

_SAME_DATE = Message(
    "This assumes that the sensor is waiting for the run with its own logical date: neither the DAG's code nor a log "
    "shows the date."
)


def judge_watch(facts: Facts, task: Task, watch: Watch) -> Cause | datetime:
    """What the sensor still lacks or, if it lacks nothing, since when."""
    found = _lacking(facts, task, watch)
    # A DAG that does not exist has no run of any date.
    if watch.exact or not isinstance(found, Cause) or facts.dags[watch.target.dag_id] is None:
        return found
    return replace(found, summary=sentences(found.summary, _SAME_DATE), inferred=True, guess=True)


def _lacking(facts: Facts, task: Task, watch: Watch) -> Cause | datetime:
    dag_id = watch.target.dag_id
    watched: list[Run | Task] = []
    for date in watch.dates:
        run = facts.runs_at[dag_id, date]
        if run is None:
            return _run_missing(facts, task, watch, date)
        rows = watched_rows(facts, run, watch.target)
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
        unnamed = Message(
            "{task} is waiting for a DAG that you have no access to, which ended in a state that the sensor does not "
            "accept.",
            **names,
        )
    else:
        code = "external_pending"
        named = Message("{task} waits for {targets} of {dag} to finish.", **names)
        unnamed = Message("{task} is waiting for a DAG that you have no access to.", **names)
    evidence = [
        Evidence("dag_run" if isinstance(row, Run) else "task_instance", "state", row.state, row.ref)
        for row in rows[:ROWS_AS_EVIDENCE]
    ]
    summary = Message("{sentence}", sentence=Redactable(culprits[0], named, unnamed))
    live = [row for row in rows if isinstance(row, Run) and row.is_live and "failed" not in watch.accepted]
    fatal = [ref for row in live for ref in fatal_failures(facts, row)]
    return Cause(code, task.ref, summary, evidence, culprits, Wait([*culprits, *fatal]))


def watched_rows(facts: Facts, run: Run, target: Target) -> list[Run | Task]:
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
        "{task} is waiting for {names} in {run}, but that run lacks one or more of them.",
        task=task.ref,
        names=Redactable(run.ref, names, Message("tasks")),
        run=run.ref,
    )
    return Cause(
        "external_failed",
        task.ref,
        summary,
        [Evidence("task_instance", "task_id", None, run.ref)],
        [run.ref],
        advice=Message("Correct the sensor's `external_task_id`, `external_task_ids` or `external_task_group_id`."),
    )


def _run_missing(facts: Facts, task: Task, watch: Watch, date: datetime) -> Cause:
    dag_id = watch.target.dag_id
    dag, ref, nearest = facts.dags[dag_id], Ref.dag(dag_id), facts.runs_around.get((dag_id, date), [])
    cause = Cause(
        "external_run_missing",
        task.ref,
        Message(
            "{task} is waiting for a run of {dag} with the logical date {date}, and there is none.",
            task=task.ref,
            dag=ref,
            date=date,
        ),
        [Evidence("dag_run", "logical_date", run.logical_date, run.ref) for run in nearest],
        [ref, *(run.ref for run in nearest)],
        group=(task.dag_id, task.task_id),
    )
    if dag is None:
        advice = Redactable(ref, Message("Correct the sensor's `external_dag_id`, or deploy that DAG."), None)
        summary = sentences(cause.summary, Redactable(ref, Message("No DAG has that id.")))
        return replace(cause, summary=summary, outlook=NEEDS_ACTION, advice=advice)
    dates = Message("Nearest logical dates that have a run: {dates}.", dates=[run.logical_date for run in nearest])
    told = nearest and Redactable(nearest[0].ref, dates)
    cause = replace(cause, summary=sentences(cause.summary, told))
    has_ended = not (dag.next_dagrun or dag.next_dagrun_create_after or dag.is_manual or is_scheduled_on_assets(dag))
    if dag.is_held or has_ended:
        advice = Redactable(ref, Message("That DAG gets no new runs. Start at the root cause."), None)
        return replace(cause, wait=Wait([ref]), advice=advice)
    if dag.next_dagrun == date:
        advice = Redactable(ref, Message("Wait: that is the next run that the DAG gets."), None)
        return replace(cause, wait=Wait([ref]), outlook=CLEARS, advice=advice)
    if dag.next_dagrun and dag.next_dagrun < date:
        # A run made by hand would take the date that the scheduled one needs.
        advice = Redactable(ref, Message("Wait: the DAG's schedule has not reached that date yet."), None)
        return replace(cause, role=Role.LIKELY_NORMAL, advice=advice)
    if watch.exact:
        return _passed_over(facts, task, watch, date, cause) if dag.next_dagrun else cause
    if _passed_before_with_no_such_run(facts, task, dag_id):
        offset = Message(
            "In its last run, the sensor succeeded although the other DAG had no run with the same logical date, so "
            "it likely uses an offset. The sensor's log shows the date that it is waiting for."
        )
        return replace(cause, role=Role.LIKELY_NORMAL, advice=offset)
    # With an offset, it may well be waiting for one of these.
    return replace(cause, role=Role.LIKELY_NORMAL) if facts.live_runs[dag_id] else cause


def _passed_over(facts: Facts, task: Task, watch: Watch, date: datetime, missing: Cause) -> Cause:
    """For a date that the target's schedule has left behind."""
    cause, run = replace(missing, outlook=NEEDS_ACTION), facts.runs[task.dag_id, task.run_id]
    own = links.own_date(run) if run else None
    nearest = {each.logical_date: each for each in facts.runs_around[watch.target.dag_id, date] if each.logical_date}
    if not (own and nearest) or len(watch.dates) > 1 or watch.target.dag_id == task.dag_id:
        return cause
    match = min(nearest, key=lambda each: (each != own, abs(each - date)))
    # Seconds mean a run triggered by hand, and whole days a run that is really missing.
    if (own - match) % timedelta(minutes=1) or not (date - match) % timedelta(days=1):
        return cause
    advice = Message(
        "If that date is not on the other DAG's schedule, correct the sensor: {delta} would match the run dated "
        "{date}. Create the missing run only if its date is on that schedule.",
        delta=Code(f"execution_delta={_as_python(own - match)}"),
        date=match,
    )
    return replace(cause, advice=Redactable(nearest[match].ref, advice, None))


def _as_python(delta: timedelta) -> str:
    hours, minutes = divmod(abs(delta) // timedelta(minutes=1), 60)
    sign = "-" if delta < timedelta(0) else ""
    parts = [f"{unit}={sign}{count}" for unit, count in (("hours", hours), ("minutes", minutes)) if count]
    return f"timedelta({', '.join(parts) or 0})"


def _passed_before_with_no_such_run(facts: Facts, task: Task, watched_dag: str) -> bool:
    run = facts.runs[task.dag_id, task.run_id]
    previous = facts.previous[run.id] if run else None
    if previous is None or previous.logical_date is None:
        return False
    passed = any(row.state == "success" for row in facts.tasks[previous.id].get(task.task_id, {}).values())
    return passed and facts.runs_at[watched_dag, previous.logical_date] is None


def likely_child(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Cause | None:
    """For when the XCom is missing or in another backend: the one live run triggered since this try began."""
    target = links.target_of(facts, run, task, structure)
    triggered = [
        each
        for each in (facts.live_runs.get(target.dag_id, []) if target else [])
        if each.run_type in ("manual", "operator_triggered")
        and each.queued_at
        and each.queued_at >= (task.start_date or facts.now)
    ]
    if len(triggered) != 1 or triggered[0] == run:
        return None
    cause = about_child(facts, task, triggered[0])
    guess = Message("No XCom names that run, so this assumes that it is the one triggered since the task started.")
    return replace(cause, summary=sentences(cause.summary, guess), evidence=cause.evidence[1:], inferred=True)


def about_child(facts: Facts, task: Task, child: Run) -> Cause:
    """For a child run that is live or has failed."""
    failed = child.state == "failed"
    names = {"task": task.ref, "run": child.ref, "dag": Ref.dag(child.dag_id)}
    if failed and task.state != "failed":
        named = Message("{task} still waits, but the run that it triggered has failed: {run} of {dag}.", **names)
        unnamed = Message(
            "{task} still waits, but the run that it triggered, which you have no access to, has failed.", **names
        )
    elif failed:
        named = Message("{task} failed, and so did the run that it triggered, {run} of {dag}.", **names)
        unnamed = Message("{task} failed, and so did the run that it triggered, which you have no access to.", **names)
    else:
        named = Message("{task} waits for the run that it triggered, {run} of {dag}.", **names)
        unnamed = Message("{task} waits for the run that it triggered, which you have no access to.", **names)
    summary = Message("{sentence}", sentence=Redactable(child.ref, named, unnamed))
    evidence = [Evidence("xcom", "key", "trigger_run_id"), Evidence("dag_run", "state", child.state, child.ref)]
    code = "child_run_failed" if failed else "child_run_pending"
    since = task.end_date if task.state == "failed" else task.start_date
    wait = Wait([child.ref, *(() if failed else fatal_failures(facts, child))])
    return Cause(code, task.ref, summary, evidence, [child.ref], wait, since=since, has_log=failed)
