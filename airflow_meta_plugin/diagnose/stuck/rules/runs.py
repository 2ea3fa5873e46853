"""Why a run has not started, is not moving, or ended as it did."""

from __future__ import annotations

from datetime import datetime
from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.core.states import FINISHED, RUN_STATES
from airflow_meta_plugin.diagnose.causes import Cause, Evidence, Role, Wait, dag_key, moving_if
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION
from airflow_meta_plugin.diagnose.codes.declaration import SKIP_COUNTS_AS_DONE
from airflow_meta_plugin.diagnose.stuck.rules import dags
from airflow_meta_plugin.diagnose.stuck.rules.components import down
from airflow_meta_plugin.diagnose.stuck.rules.damage import damaged
from airflow_meta_plugin.diagnose.stuck.rules.tasks import trigger_rules
from airflow_meta_plugin.model.facts.rows import Run, Task, every_task
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.tries import WITH_THE_RUN

# A task that is still under way did not fail its run.
_NOT_AT_FAULT = ("success", "skipped", "removed", "queued", "running", "restarting", "shutdown")

_NEED_EVERY_UPSTREAM = ("all_success", "none_failed", "none_failed_min_one_success")


def judge_run(facts: Facts, run: Run) -> list[Cause]:
    if run.state not in RUN_STATES:
        return [unknown_state(run, run.ref)]
    if run.state == "queued":
        return [*gates(facts, run), *driver_down(facts, run)] or [about_to_start(facts, run)]
    tasks = every_task(facts.tasks[run.id])
    if run.state == "running":
        return _running(facts, run, [task.ref for task in tasks if task.state not in FINISHED])
    return [_succeeded(facts, run, tasks) if run.state == "success" else _failed(facts, run, tasks)]


def unknown_state(run: Run, subject: Ref) -> Cause:
    return damaged(subject, Evidence("dag_run", "state", run.state, run.ref))


@memoized
def gates(facts: Facts, run: Run) -> list[Cause]:
    """What keeps the scheduler from starting a live run, or from looking at its tasks."""
    if run.is_driven_by_backfill_job:
        return []
    found = [
        *(dags.inactive(facts, run.dag_id) or dags.not_serialized(facts, facts.structure_key(run))),
        *dags.paused(facts, run.dag_id),
        *_in_future(facts, run),
    ]
    return [*found, *_backfill_paused(facts, run), *_at_run_limit(facts, run)] if run.state == "queued" else found


def driver_down(facts: Facts, run: Run) -> list[Cause]:
    """The cause if the process that moves this run's tasks is dead."""
    return _backfill_job_gone(facts, run) if run.is_driven_by_backfill_job else down(facts, "scheduler")


@memoized
def about_to_start(facts: Facts, run: Run) -> Cause:
    """For a queued run with no closed gate."""
    limit = limit_of(facts, run).value
    running, places, is_starting_runs = _queue(facts, run.dag_id, run.backfill_id)
    evidence = [Evidence("dag_run", "state", run.state), Evidence("dag_run", "queued_at", run.queued_at)]
    fresh = facts.is_recent(run.queued_at)
    if limit is not None and running + places[run.id] >= limit and not fresh:
        summary = Message(
            "{run} is most likely waiting its turn. Older runs start first, and the limit is "
            "{limit} (`max_active_runs`), with {running} running.",
            run=run.ref,
            running=running,
            limit=limit,
        )
        group = (run.dag_id,)
        return Cause("waiting_turn", run.ref, summary, evidence, inferred=True, since=run.queued_at, group=group)
    summary = Message(
        "{run} is queued, and nothing is known to hold it back. Its DAG is active and unpaused, its date has come, "
        "`max_active_runs` has room, and a scheduler is alive. For a few seconds this is normal.",
        run=run.ref,
    )
    return Cause(
        "unexplained", run.ref, summary, evidence, since=run.queued_at, role=moving_if(fresh or is_starting_runs)
    )


@memoized
def _queue(facts: Facts, dag_id: str, backfill_id: int | None) -> tuple[int, dict[int, int], bool]:
    """Of the runs that share a limit: how many run, each queued one's place, and whether one has just started."""
    peers = sharing_limit(facts, dag_id, backfill_id)
    running = [peer for peer in peers if peer.state == "running"]
    places = {peer.id: place for place, peer in enumerate(peer for peer in peers if peer.state == "queued")}
    return len(running), places, any(facts.is_recent(peer.start_date) for peer in running)


@memoized
def timed_out(facts: Facts, run: Run) -> Cause | None:
    structure = facts.structure(run)
    if run.state != "failed" or not (structure and structure.run_timeout and run.start_date and run.end_date):
        return None
    # A run whose tasks all ended by themselves failed for their sake, however long it took.
    cut_short = [
        task for task in every_task(facts.tasks[run.id]) if task.state == "skipped" or task.state not in FINISHED
    ]
    if run.end_date - run.start_date < structure.run_timeout or not cut_short:
        return None
    summary = Message(
        "{run} most likely timed out: it failed after {duration}, and its `dagrun_timeout` is {timeout}.",
        run=run.ref,
        duration=run.end_date - run.start_date,
        timeout=structure.run_timeout,
    )
    evidence = [
        Evidence("dag_run", "start_date", run.start_date),
        Evidence("dag_run", "end_date", run.end_date),
        dag_key("dagrun_timeout", round(structure.run_timeout.total_seconds())),
    ]
    interrupted = [task.ref for task in cut_short if was_under_way(task)]
    return Cause("run_timed_out", run.ref, summary, evidence, interrupted, inferred=True, since=run.end_date)


@memoized
def fatal_failures(facts: Facts, run: Run) -> list[Ref]:
    """The failed tasks of a live run that will fail the run, whatever its other tasks do."""
    structure = facts.structure(run) if run.id in facts.tasks and facts.structure_key(run) in facts.structures else None
    failed = [task for task in every_task(facts.tasks[run.id]) if task.state == "failed"] if structure else []
    if not (structure and failed):
        return []
    fatal: set[str] = set()
    for task in (structure.tasks[task_id] for task_id in reversed(structure.dependency_order)):
        after = [own for own in map(structure.tasks.__getitem__, task.downstream) if not own.is_teardown]
        passed_on = any(own.task_id in fatal and own.trigger_rule in _NEED_EVERY_UPSTREAM for own in after)
        if passed_on or not (after or task.is_teardown):
            fatal.add(task.task_id)
    return [task.ref for task in failed if task.task_id in fatal]


def was_under_way(task: Task) -> bool:
    """A task that is skipped without running gets one instant as both its dates."""
    return bool(task.try_number) or task.start_date != task.end_date


def _running(facts: Facts, run: Run, unfinished: list[TaskRef]) -> list[Cause]:
    held = [*gates(facts, run), *driver_down(facts, run)]
    evidence = [Evidence("dag_run", "state", run.state)]
    if unfinished:
        summary = Message.counted(
            "{run} is running, with {count} task unfinished.",
            "{run} is running, with {count} tasks unfinished.",
            len(unfinished),
            run=run.ref,
        )
        # Shown only to a viewer who may not read its tasks.
        advice = Message(
            "If the run makes no progress, the cause is in its tasks. Ask somebody with access to this DAG's task "
            "instances."
        )
        wait = Wait(unfinished)
        return [
            *held,
            Cause(
                "running",
                run.ref,
                summary,
                evidence,
                unfinished,
                wait,
                Role.DELEGATES,
                advice=advice,
                group=(run.dag_id,),
            ),
        ]
    summary = Message("Every task of {run} has finished. The scheduler is about to end the run.", run=run.ref)
    return held or [Cause("running", run.ref, summary, evidence, since=run.start_date, role=Role.MOVING)]


def _succeeded(facts: Facts, run: Run, tasks: list[Task]) -> Cause:
    evidence = [Evidence("dag_run", "state", run.state)]
    if not tasks:
        return _empty(facts, run, evidence)
    failed = [task.ref for task in tasks if task.state == "failed"]
    summary = sentences(
        Message("{run} succeeded.", run=run.ref),
        failed and Message("{tasks} failed, but only leaf tasks decide a run's state.", tasks=failed),
    )
    return Cause("succeeded", run.ref, summary, evidence, failed, since=run.end_date)


def _empty(facts: Facts, run: Run, evidence: list[Evidence]) -> Cause:
    structure, date = facts.structure(run), run.logical_date
    why = None
    if structure and date and structure.start_date and date < structure.start_date:
        why = Message(
            "Its logical date, {date}, is before `start_date`, {start}.", date=date, start=structure.start_date
        )
    elif structure and date and structure.end_date and date > structure.end_date:
        why = Message("Its logical date, {date}, is after `end_date`, {end}.", date=date, end=structure.end_date)
    unsure = Message("The DAG's dates may have changed since, it may have had no tasks, or their rows were cleaned.")
    return Cause(
        "run_empty",
        run.ref,
        sentences(Message("{run} succeeded, but no task ran.", run=run.ref), why or unsure),
        [*evidence, Evidence("dag_run", "logical_date", date)],
        [Ref.dag(run.dag_id)],
        inferred=why is None,
        since=run.end_date,
    )


def _failed(facts: Facts, run: Run, tasks: list[Task]) -> Cause:
    found = timed_out(facts, run) or _deadlocked(facts, run, tasks)
    if found:
        return found
    evidence = [Evidence("dag_run", "state", run.state)]
    failed = sorted((task for task in tasks if task.state == "failed"), key=lambda task: task.end_date or facts.now)
    guilty = [task.ref for task in failed or tasks if task.state not in _NOT_AT_FAULT]
    if guilty:
        summary = Message("{run} failed, and these tasks did not succeed: {tasks}.", run=run.ref, tasks=guilty)
        code = "task_failed" if failed else "unexplained"
        return Cause(
            code,
            run.ref,
            summary,
            evidence,
            guilty,
            Wait(guilty),
            outlook=NEEDS_ACTION,
            since=run.end_date,
            role=Role.DELEGATES,
        )
    return _marked(facts, run)


def marked_failed(facts: Facts, run: Run) -> Cause | None:
    """The cause, if nothing but a person's mark explains why this run is failed."""
    is_candidate = run.state == "failed" and all(
        task.state in _NOT_AT_FAULT for task in every_task(facts.tasks[run.id])
    )
    return _marked(facts, run) if is_candidate and not timed_out(facts, run) else None


@memoized
def _marked(facts: Facts, run: Run) -> Cause:
    skipped = [task for task in every_task(facts.tasks[run.id]) if was_cut(facts, run, task)]
    passed_over = [
        task.ref for task in skipped if (own := facts.task_structure(run, task.task_id)) and own.depends_on_past
    ]
    summary = sentences(
        Message(
            "{run} is failed, but no task failed and it did not time out. Most likely somebody marked it.", run=run.ref
        ),
        skipped and Message("That skipped {tasks}.", tasks=[task.ref for task in skipped]),
        passed_over and SKIP_COUNTS_AS_DONE,
    )
    evidence = [Evidence("dag_run", "state", run.state)]
    return Cause("unexplained", run.ref, summary, evidence, outlook=NEEDS_ACTION, inferred=True, since=run.end_date)


def was_cut(facts: Facts, run: Run, task: Task) -> bool:
    """Whether the task was skipped by the end of its failed run: by a timeout, or by a person's mark."""
    if task.state != "skipped" or run.state != "failed" or run.end_date is None:
        return False
    structure = facts.task_structure(run, task.task_id)
    # A sensor keeps the end of its last poke.
    is_sensing = structure is not None and structure.is_sensor and was_under_way(task) and timed_out(facts, run)
    return task.end_date is None or task.end_date >= run.end_date - WITH_THE_RUN or bool(is_sensing)


def _deadlocked(facts: Facts, run: Run, tasks: list[Task]) -> Cause | None:
    """Airflow fails a run in which no unfinished task can move, and records nothing about it."""
    structure = facts.structure(run)
    left = [task for task in tasks if task.state not in FINISHED]
    if structure is None or not left or any(task.state or task.task_id not in structure.tasks for task in left):
        return None
    for task in left:
        objections = trigger_rules.objections(facts, run, task)
        if not objections or any(each.becomes for each in objections):
            return None
    refs = [task.ref for task in left]
    summary = Message(
        "Most likely Airflow failed {run} as deadlocked: the trigger rules of {tasks} can never be met.",
        run=run.ref,
        tasks=refs,
    )
    evidence = [Evidence("dag_run", "state", run.state), Evidence("task_instance", "state", None, refs[0])]
    advice = Message('Set `trigger_rule="none_failed"` or `"all_done"` on {tasks}. Then clear the run.', tasks=refs)
    return Cause("deadlock", run.ref, summary, evidence, refs, advice=advice, inferred=True, since=run.end_date)


def _in_future(facts: Facts, run: Run) -> Iterator[Cause]:
    dag = facts.dags[run.dag_id]
    dates: dict[str, datetime | None] = {"run_after": run.run_after, "logical_date": run.logical_date}
    ahead = {column: date for column, date in dates.items() if date and date > facts.now}
    if ahead and not (facts.settings.allows_future_dates and dag and dag.is_manual):
        until = max(ahead.values())
        summary = Message("{run} is dated {date}, and none of its tasks starts before then.", run=run.ref, date=until)
        evidence = [Evidence("dag_run", column, date) for column, date in ahead.items()]
        yield Cause("logical_date_in_future", run.ref, summary, evidence, since=run.queued_at, until=until)


def _backfill_paused(facts: Facts, run: Run) -> Iterator[Cause]:
    backfill = facts.backfills.get(run.backfill_id) if run.backfill_id else None
    if backfill and backfill.is_paused:
        ref = Ref.named("backfill", str(backfill.id))
        yield Cause(
            "backfill_stalled",
            run.ref,
            Message("{run} belongs to backfill {backfill}, which is paused.", run=run.ref, backfill=ref),
            [Evidence("backfill", "is_paused", True)],
            [ref],
            since=backfill.updated_at,
            group=(ref,),
        )


@memoized
def _backfill_job_gone(facts: Facts, run: Run) -> list[Cause]:
    if any(job.id == run.creating_job_id or job.dag_id == run.dag_id for job in facts.live_backfill_jobs):
        return []
    summary = Message(
        "{run} is a backfill run, and the {command} process that runs its tasks has ended.",
        run=run.ref,
        command=Code("airflow dags backfill"),
    )
    cause = Cause(
        "backfill_stalled",
        run.ref,
        summary,
        [Evidence("dag_run", "run_type", run.run_type), Evidence("dag_run", "creating_job_id", run.creating_job_id)],
        [Ref.named("backfill", str(run.creating_job_id or run.run_id))],
        since=run.waiting_since,
        group=(run.dag_id,),
    )
    return [cause]


@memoized
def sharing_limit(facts: Facts, dag_id: str, backfill_id: int | None) -> list[Run]:
    """The live runs that share one limit. Each backfill has its own, where runs have a backfill id."""
    return [run for run in facts.live_runs[dag_id] if run.backfill_id == backfill_id]


def limit_of(facts: Facts, run: Run) -> Evidence:
    if run.backfill_id and (backfill := facts.backfills[run.backfill_id]):
        return Evidence("backfill", "max_active_runs", backfill.max_active_runs)
    dag = facts.dags[run.dag_id]
    return Evidence("dag", "max_active_runs", dag and dag.max_active_runs, Ref.dag(run.dag_id))


@memoized
def _running_peers(facts: Facts, dag_id: str, backfill_id: int | None) -> dags.RunHolders:
    return dags.run_holders([run for run in sharing_limit(facts, dag_id, backfill_id) if run.state == "running"])


def _at_run_limit(facts: Facts, run: Run) -> Iterator[Cause]:
    limit, holders = limit_of(facts, run), _running_peers(facts, run.dag_id, run.backfill_id)
    if limit.value is not None and len(holders.refs) >= limit.value:
        numbers = {"run": run.ref, "running": len(holders.refs), "limit": limit.value}
        if limit.table == "backfill":
            summary = Message(
                "{run} is queued: its backfill limits active runs to {limit}, and has {running} running.", **numbers
            )
        else:
            summary = Message(
                "{run} is queued: {dag} limits active runs to {limit} (`max_active_runs`), and has {running} running.",
                dag=limit.about,
                **numbers,
            )
        yield dags.run_limit(run.ref, summary, limit, holders, run.queued_at)
