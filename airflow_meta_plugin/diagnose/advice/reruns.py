"""Fixes that clear tasks, with the gates that the rerun would meet next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Collection, NamedTuple, Sequence

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.db.release.ui_paths import airflow_path
from airflow_meta_plugin.diagnose.advice import dags, pools, run_limit
from airflow_meta_plugin.diagnose.advice.plan import Plan, Step
from airflow_meta_plugin.diagnose.advice.selection import select
from airflow_meta_plugin.diagnose.causes import Cause, Role
from airflow_meta_plugin.diagnose.stuck.rules import runs
from airflow_meta_plugin.model.facts.rows import Run, Task, every_task
from airflow_meta_plugin.model.facts.store import Facts

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

# Replaced by better advice once the task's log has been read.
REPAIR = Message("First read the task's log, and repair the cause.")
NOT_WORKED_OUT = Message("The side effects could not be worked out, so no command is given.")


class Rerun(NamedTuple):
    """Of some tasks of one run."""

    run: Run
    step: Step
    cleared: list[Task]
    # Downstream tasks that have succeeded, and are not run again.
    kept: list[Task]


def for_failed_task(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    if cause.wait:
        return None
    task = pools.task_of(diagnosis.facts, cause)
    plan = _whole_fix(diagnosis, run_of(diagnosis.facts, cause), [task], REPAIR if task.state == "failed" else None)
    lacking = [each for each in diagnosis.chains.graph.causes.get(task.ref, ()) if each.role is Role.LATER]
    if not lacking:
        return plan
    again = Message(
        "Do not clear the task yet: it would only wait for {targets} again. Fix that first.",
        targets=lacking[0].culprits[:1],
    )
    return Plan(plan.note, [Step(again), *plan.steps], plan.effects)


def for_left_behind(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    if cause.wait:
        return None
    note = Message("If the run was ended on purpose, leave the task as it is.")
    facts, run = diagnosis.facts, run_of(diagnosis.facts, cause)
    # Airflow 2.3 skips some tasks of a run that is marked as failed, and leaves their downstream tasks behind.
    was_marked = run.state == "failed" and not any(task.state == "failed" for task in every_task(facts.tasks[run.id]))
    return _whole_fix(diagnosis, run, cut_short(facts, run) if was_marked else [pools.task_of(facts, cause)], note)


def for_timed_out(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    """It has no command, since the same timeout would end the run again."""
    run = run_of(diagnosis.facts, cause)
    structure = diagnosis.facts.structure(run)
    if not (structure and structure.run_timeout):
        return None
    longer = Message(
        "Make the slow task faster, or give {dag} more time, such as `dagrun_timeout=timedelta(minutes={minutes})`.",
        dag=Ref.dag(run.dag_id),
        minutes=str(max(1, round(2 * structure.run_timeout.total_seconds() / 60))),
    )
    return Plan(None, [Step(longer)]) + _whole_fix(diagnosis, run, cut_short(diagnosis.facts, run), None)


def for_marked_run(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    run = run_of(diagnosis.facts, cause)
    tasks = cut_short(diagnosis.facts, run)
    note = Message("Ask whoever marked {run} as failed before you run it again.", run=run.ref)
    if not tasks:
        mark = Message("No task of {run} is left to run. Mark it as successful, or clear it to rerun all.", run=run.ref)
        return Plan(note, [Step(mark, link=airflow_path(run.ref, run.logical_date))])
    return _whole_fix(diagnosis, run, tasks, note)


def run_of(facts: Facts, cause: Cause) -> Run:
    run = facts.runs[cause.subject.dag_id or "", cause.subject.run_id or ""]
    assert run is not None
    return run


def cut_short(facts: Facts, run: Run) -> list[Task]:
    return [
        task for task in every_task(facts.tasks[run.id]) if task.state not in FINISHED or runs.was_cut(facts, run, task)
    ]


def _whole_fix(diagnosis: Diagnosis, run: Run, tasks: list[Task], note: Message | None) -> Plan:
    if not (tasks and diagnosis.redactor.may_read(tasks[0].ref)):
        return Plan(note, [Step(Message("Ask somebody with access to this DAG's task instances to clear them."))])
    found = rerun(diagnosis.facts, run, tasks)
    before = dags.repair_first(diagnosis, run.dag_id) + pools.ahead_of(diagnosis, found.cleared)
    plan = (
        Plan(note) + before + Plan(None, [found.step], [count_of(found.cleared), *effects_of(diagnosis.facts, [found])])
    )
    # The DAG stays paused until the cleared run is in line, so that it starts before any new one.
    return plan + run_limit.past_the_limit(diagnosis, [found]) + dags.unpausing(diagnosis, run.dag_id)


def rerun(facts: Facts, run: Run, tasks: Collection[Task]) -> Rerun:
    dag, rows = facts.structure(run), facts.tasks[run.id]
    refs = [task.ref for task in tasks]
    link = airflow_path(refs[0] if len(refs) == 1 else run.ref, run.logical_date)
    if run.is_driven_by_backfill_job:
        text = Message(
            "Do not clear {tasks}: the scheduler never runs a backfill's tasks. Repeat the `airflow dags backfill` "
            "command that made {run}, with the same options and `--rerun-failed-tasks`.",
            tasks=refs,
            run=run.ref,
        )
        return Rerun(run, Step(text), [], [])
    if dag is None or any(task.task_id not in dag.tasks for task in tasks):
        text = Message(
            'Clear {tasks} in {run} with "Downstream" selected, if the DAG still has that task.',
            tasks=refs,
            run=run.ref,
        )
        return Rerun(run, Step(text, link=link), [], [])
    chosen = select(run, dag, rows, tasks)
    tops = [task.ref for task in tasks if task.task_id in chosen.tops]
    names = {"tasks": tops, "run": run.ref, "dag": Ref.dag(run.dag_id)}
    if chosen.only_failed:
        text = Message('Clear {tasks} in {run} of {dag}, with "Downstream" and "Only Failed" selected.', **names)
    else:
        text = Message('Clear {tasks} in {run} of {dag}, with "Downstream" selected.', **names)
    return Rerun(run, Step(text, chosen.command, link), chosen.cleared, chosen.kept)


def count_of(cleared: list[Task]) -> Message:
    if not cleared:
        return Message("Which other tasks this reruns is unknown.")
    return Message.counted(
        "This reruns {count} task: {tasks}.",
        "This reruns {count} tasks: {tasks}.",
        len(cleared),
        tasks=[task.ref for task in cleared],
    )


def effects_of(facts: Facts, found: Sequence[Rerun]) -> list[Message]:
    cleared = [(task, facts.task_structure(each.run, task.task_id)) for each in found for task in each.cleared]
    keys = {task.key for task, _ in cleared}
    untouched = [
        (each.run, task)
        for each in found
        if each.cleared
        for task in every_task(facts.tasks[each.run.id])
        if task.state != "success" and task.key not in keys
    ]
    good = [task.ref for task, _ in cleared if task.state == "success"]
    kept = [task.ref for each in found for task in each.kept]
    parents = [task.ref for task, own in cleared if own and own.link == "trigger" and runs.was_under_way(task)]
    late = [task.ref for task, own in cleared if own and own.depends_on_past and task.state == "skipped"]
    stopped = [task.ref for task, _ in cleared if task.state in ("running", "deferred")]
    pinned = [each.run.ref for each in found if each.run.bundle_version]
    others = [task.ref for _, task in untouched if task.state == "failed"]
    skipped = [task.ref for run, task in untouched if runs.was_cut(facts, run, task)]
    effects = (
        Message.counted(
            "That includes {count} task that succeeded: {tasks}.",
            "That includes {count} tasks that succeeded: {tasks}.",
            len(good),
            tasks=good,
        ),
        Message(
            "Clearing stops {tasks}, still in progress. To avoid that, wait until that work has ended.", tasks=stopped
        ),
        Message("Downstream tasks that already succeeded are not rerun: {tasks}.", tasks=kept),
        Message("Rerunning {tasks} triggers another run of the target DAG.", tasks=parents),
        Message("Later runs may have gone ahead of {tasks}. If their order matters, clear them after it.", tasks=late),
        Message("{tasks} also failed in the same run, and will not be cleared by this.", tasks=others),
        Message("{tasks} was skipped as the run ended, and stays skipped unless you clear it too.", tasks=skipped),
    )
    old_code = Message(
        "{runs} keeps its bundle version, so the rerun takes the old code. If you have changed the DAG's code, clear "
        'in Airflow\'s UI with "Run with latest bundle version" (from Airflow 3.1), and not by a command.',
        runs=pinned,
    )
    return [*(each for each in effects if each.params["tasks"]), *([old_code] if pinned else [])]
