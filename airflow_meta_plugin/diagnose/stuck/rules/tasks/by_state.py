"""Which rules apply to a task instance: its state names the step of scheduling that it is at."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import UNMAPPED, Ref
from airflow_meta_plugin.core.states import FINISHED, RUN_STATES
from airflow_meta_plugin.diagnose.causes import Cause, Evidence, Role, Wait, moving_if, row_evidence
from airflow_meta_plugin.diagnose.stuck.rules import dags, runs
from airflow_meta_plugin.diagnose.stuck.rules.tasks import external, limits, lost, order, past, skips, starvation, waits
from airflow_meta_plugin.diagnose.stuck.rules.tasks.trigger_rules import is_known_rule
from airflow_meta_plugin.model.facts import links, progress
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.structure import DagStructure, TaskStructure


def judge_task(facts: Facts, run: Run, task: Task) -> list[Cause]:
    dag = facts.structure(run)
    structure = dag.tasks.get(task.task_id) if dag else None
    if task.state in FINISHED:
        return _finished(facts, run, task, dag, structure)
    if task.state == "running":
        return [lost.heartbeat_lost(facts, task) or waits.while_running(facts, run, task, structure)]
    if task.state in ("restarting", "shutdown"):
        return [lost.heartbeat_lost(facts, task) or _stopping(task)]
    if task.state == "queued":
        return _or_still_sensing([lost.while_queued(facts, task)], waits.between_pokes(facts, run, task, structure))
    if run.state not in RUN_STATES:
        return [runs.unknown_state(run, task.ref)]
    if not run.is_live:
        return [_left_behind(facts, run, task)]
    if task.state == "scheduled":
        own = scheduled_gates(facts, run, task) or _in_line(facts, run, task)
        return _or_still_sensing(own, waits.between_pokes(facts, run, task, structure))
    if task.state in ("deferred", "awaiting_input"):
        # It needs the scheduler only to resume.
        held = [*dags.paused(facts, run.dag_id), *runs.driver_down(facts, run)]
        return [*waits.while_deferred(facts, run, task, structure), *held]
    if task.state == "sensing":
        return [waits.while_running(facts, run, task, structure)]
    return _unscheduled(facts, run, task, dag, structure)


def judge_indexes(subject: Ref, tasks: list[Task]) -> list[Cause]:
    """A mapped task as a whole."""
    # An index that is surplus or skipped says least about the task.
    ranked = [task for task in tasks if task.state not in ("success", "skipped", "removed")]
    refs = [task.ref for task in ranked or [task for task in tasks if task.state == "success"] or tasks]
    summary = Message("{task} has {count} map indexes.", task=subject, count=len(tasks))
    return [Cause("running", subject, summary, wait=Wait(refs), role=Role.DELEGATES)]


def _or_still_sensing(own: list[Cause], sensing: Cause | None) -> list[Cause]:
    """A sensor is scheduled and queued again for each poke, and its answer must not change for that moment."""
    return [*(cause for cause in own if cause.role is not Role.MOVING), sensing] if sensing else own


def _unscheduled(
    facts: Facts, run: Run, task: Task, dag: DagStructure | None, structure: TaskStructure | None
) -> list[Cause]:
    if dag and not structure:
        return [_removed(facts, task, structure)]
    found = [*runs.gates(facts, run)]
    if run.state == "queued" and not found:
        found.append(runs.about_to_start(facts, run))
    if dag and structure:
        own = order.upstream_gates(facts, run, task, structure)
        if any(cause.code != "upstream_pending" for cause in own):
            # Its upstream tasks have decided its state; the scheduler only has to record it.
            return [*own, *runs.gates(facts, run), *runs.driver_down(facts, run)]
        found += [*own, *past.past_gates(facts, run, task, dag)]
    found += order.retry_delay(facts, run, task, structure)
    sensing = waits.between_pokes(facts, run, task, structure) if task.state == "up_for_retry" else None
    if task.state == "up_for_reschedule":
        pokes = facts.pokes.get(task.key)
        asleep = lost.or_put_back(facts, task, structure, waits.while_rescheduled(facts, run, task, structure))
        if pokes is None or facts.is_recent(pokes.next) or found or runs.driver_down(facts, run):
            found.append(asleep)
        else:
            sensing = asleep
    # What it waits for in another DAG holds it whatever else does.
    elsewhere = sensing if sensing and sensing.code != "sensor_waiting" else None
    found += runs.driver_down(facts, run)
    # An empty operator succeeds without a slot.
    ahead = [] if structure and structure.is_empty else list(limits.faults(facts, run, task))
    if not found:
        opened = [order.ready_since(facts, run, task, structure), past.last_change(facts, run, structure, dag)]
        return _or_still_sensing(
            ahead or [_no_gate(facts, task, max(filter(None, opened), default=None), structure)], elsewhere
        )
    return [*_or_still_sensing(found, elsewhere), *(replace(cause, role=Role.LATER) for cause in ahead)]


def scheduled_gates(facts: Facts, run: Run, task: Task) -> list[Cause]:
    """`likeness.py` knows which columns of the task these depend on."""
    if run.is_driven_by_backfill_job:
        held = []
    elif run.state == "queued":
        held = runs.gates(facts, run) or [runs.about_to_start(facts, run)]
    else:
        held = dags.paused(facts, run.dag_id) if facts.dags[run.dag_id] else dags.inactive(facts, run.dag_id)
    return [*held, *limits.limit_gates(facts, run, task), *runs.driver_down(facts, run)]


def _in_line(facts: Facts, run: Run, task: Task) -> list[Cause]:
    since = progress.scheduled_since(run, task)
    summary = Message(
        "{task} is scheduled, and no pause, pool or limit is holding it back. A scheduler is alive. `parallelism` and "
        "the executor were checked against the settings that Diagnostics runs with. For a few seconds this is normal.",
        task=task.ref,
    )
    moving = facts.is_recent(since) or starvation.is_contested(facts, run, task)
    return [
        limits.unseen_parallelism(facts, run, task)
        or starvation.passed_over(facts, run, task)
        or Cause("unexplained", task.ref, summary, [_state(task)], since=since, role=moving_if(moving))
    ]


def _no_gate(facts: Facts, task: Task, since: datetime | None, structure: TaskStructure | None) -> Cause:
    known = structure is not None and is_known_rule(structure.trigger_rule)
    if known:
        summary = Message(
            "{task} is ready, and nothing is known to hold it back: not its DAG or run, an upstream task, the "
            "previous run, a delay or the scheduler. For a few seconds this is normal.",
            task=task.ref,
        )
    else:
        summary = Message(
            "{task} is not scheduled yet. Its DAG, its run and the scheduler are fine, but its trigger rule and "
            "upstream tasks cannot be read.",
            task=task.ref,
        )
    moving = known and facts.is_recent(since)
    return Cause(
        "unexplained", task.ref, summary, [_state(task)], since=since, role=moving_if(moving), group=(task.dag_id,)
    )


def _finished(
    facts: Facts, run: Run, task: Task, dag: DagStructure | None, structure: TaskStructure | None
) -> list[Cause]:
    if task.state == "failed":
        return _failed(facts, run, task, structure)
    if task.state == "upstream_failed":
        return [order.why_upstream_failed(facts, run, task, dag)]
    if task.state == "removed":
        return [_removed(facts, task, structure)]
    if task.state == "skipped":
        return [_skipped(facts, run, task, dag if structure else None)]
    return [
        Cause(
            "succeeded",
            task.ref,
            Message("{task} succeeded.", task=task.ref),
            [_state(task)],
            since=task.end_date,
            has_log=bool(task.try_number),
        )
    ]


def _failed(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> list[Cause]:
    link = structure.link if structure else None
    child = (
        links.child_run(facts, run, task, structure)
        if structure and link == "trigger" and structure.waits_for_child is not False
        else None
    )
    if child and child.state == "failed":
        return [external.about_child(facts, task, child)]
    if task.ref in facts.failed_in_queue:
        summary = Message("{task} failed in the queue, before any worker started it.", task=task.ref)
    elif task.hostname:
        summary = Message(
            "{task} failed on host {host} (try {number}).",
            task=task.ref,
            number=task.try_number,
            host=Code(task.hostname),
        )
    else:
        summary = Message("{task} failed, and no host is recorded for it.", task=task.ref)
    evidence = row_evidence("task_instance", task, "state", "try_number", "end_date")
    failed = Cause("task_failed", task.ref, summary, evidence, since=task.end_date, has_log=True)
    watch = links.watch_of(facts, run, task, structure) if structure and link == "sensor" else None
    lacks = external.judge_watch(facts, task, watch) if watch else None
    return [failed, replace(lacks, role=Role.LATER)] if isinstance(lacks, Cause) else [failed]


def _skipped(facts: Facts, run: Run, task: Task, dag: DagStructure | None) -> Cause:
    timeout = runs.timed_out(facts, run)
    # A timeout sets the state alone, while every other skip also sets an end date.
    if timeout and task.end_date is None:
        return timeout
    found = order.why_skipped(facts, run, task, dag) if dag else None
    if found:
        return found
    if timeout and runs.was_under_way(task):
        return timeout
    structure = dag.tasks[task.task_id] if dag else None
    marked = runs.marked_failed(facts, run) if runs.was_cut(facts, run, task) else None
    if marked and structure and structure.depends_on_past:
        return marked
    if structure and not marked and skips.may_lack_input(facts, run, task):
        return skips.unexpanded(facts, run, task, structure)
    why = None
    if marked:
        why = Message("Most likely its run was marked as failed, which skips unfinished tasks.")
    elif structure and structure.is_sensor and task.try_number:
        why = Message(
            "A sensor with `soft_fail=True` is skipped where it would fail. Set `soft_fail=False` to see failures."
        )
    elif structure and task.try_number:
        why = Message(
            "It skipped itself, as with `AirflowSkipException` or a command's `skip_on_exit_code`, unless somebody "
            "marked it. Its log says which."
        )
    elif structure:
        why = Message("It never ran and no other task skipped it, so most likely somebody marked it.")
    summary = sentences(Message("{task} was skipped.", task=task.ref), why)
    return Cause("skipped", task.ref, summary, [_state(task)], since=task.end_date, has_log=bool(task.try_number))


def _removed(facts: Facts, task: Task, structure: TaskStructure | None) -> Cause:
    dag = facts.dags[task.dag_id]
    if structure and task.map_index != UNMAPPED:
        summary = Message("{task} is removed: the task now maps over fewer items.", task=task.ref)
    else:
        file = Code(dag.fileloc if dag and dag.fileloc else "?")
        summary = Message(
            "{task} was not in the DAG when the scheduler looked. If it should be, look at the DAG's file, {file}. "
            "A second file with the same DAG id is one possible cause.",
            task=task.ref,
            file=file,
        )
    return Cause("task_removed", task.ref, summary, [_state(task)], [Ref.dag(task.dag_id)])


def _left_behind(facts: Facts, run: Run, task: Task) -> Cause:
    summary = Message(
        "{task} will never start: its run {run} has already ended as {state}.",
        task=task.ref,
        run=run.ref,
        state=Code(run.state or ""),
    )
    evidence = [_state(task), Evidence("dag_run", "state", run.state, run.ref)]
    wait = Wait([run.ref]) if runs.timed_out(facts, run) else None
    return Cause("run_finished", task.ref, summary, evidence, [run.ref], wait, since=run.end_date)


def _stopping(task: Task) -> Cause:
    summary = Message("{task} was cleared or stopped while it ran, and its process is being ended.", task=task.ref)
    return Cause("starting", task.ref, summary, [_state(task)], since=task.updated_at, role=Role.MOVING)


def _state(task: Task) -> Evidence:
    return Evidence("task_instance", "state", task.state)
