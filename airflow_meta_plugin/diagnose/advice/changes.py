"""Fixes that no command can make: each names the setting and its new value, or the page to do it on."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.release.ui_paths import airflow_path, audit_log
from airflow_meta_plugin.diagnose.advice.plan import Plan, Step
from airflow_meta_plugin.diagnose.advice.pools import demand_on_pools, task_of
from airflow_meta_plugin.diagnose.advice.reruns import run_of
from airflow_meta_plugin.diagnose.causes import Access, Cause
from airflow_meta_plugin.diagnose.codes import CLEARS
from airflow_meta_plugin.diagnose.stuck.rules import runs
from airflow_meta_plugin.model.facts import slots
from airflow_meta_plugin.model.facts.store import Facts

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis

_RESTART_STOPS_TASKS = Message("Under `LocalExecutor`, restarting the scheduler can stop the tasks that it runs.")


def on_its_page(facts: Facts, subject: Ref, text: Message) -> Step:
    run = facts.runs.get((subject.dag_id or "", subject.run_id or ""))
    return Step(text, link=airflow_path(subject, run.logical_date if run else None))


def for_run_limit(diagnosis: Diagnosis, cause: Cause) -> Plan:
    limit = cause.evidence[0]
    values = {"dag": Ref.dag(cause.subject.dag_id or ""), "size": str(len(cause.culprits) + 1)}
    if limit.table == "backfill":
        return Plan(Message("The run starts by itself once another run of its backfill has ended."))
    if not limit.value:
        return Plan(Message("Set `max_active_runs={size}` in {dag}.", **values))
    return Plan(
        Message(
            "It starts by itself once an active run has ended. If runs of {dag} may overlap, set "
            "`max_active_runs={size}`.",
            **values,
        )
    )


def for_task_limit(diagnosis: Diagnosis, cause: Cause) -> Plan:
    task, is_closed = task_of(diagnosis.facts, cause), cause.wait is None
    change = Code(f"{cause.code}={1 if is_closed else len(cause.culprits) + 1}")
    owner = Ref.dag(task.dag_id) if cause.code == "max_active_tasks" else Ref.task(*task[:3], None)
    if is_closed:
        return Plan(Message("Set {change} on {owner}.", change=change, owner=owner))
    return Plan(
        Message(
            "The task starts by itself once one of the active tasks has ended. To run more at once, set {change} or "
            "more on {owner}.",
            change=change,
            owner=owner,
        )
    )


def for_parallelism(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    if cause.advice or not diagnosis.redactor.may_read(Access(Resource.CONFIGURATION)):
        return None
    return Plan(
        Message(
            "The task starts by itself once another task has ended. If the workers have room, raise `[core] "
            "parallelism`, for example to {size}, and restart the scheduler.",
            size=2 * _held_by_each_scheduler(diagnosis.facts),
        ),
        effects=[_RESTART_STOPS_TASKS],
    )


def for_deadlocked_parallelism(diagnosis: Diagnosis) -> Plan | None:
    if not diagnosis.redactor.may_read(Access(Resource.CONFIGURATION)):
        return None
    waiting = max(1, sum(each.tasks for each in demand_on_pools(diagnosis)))
    note = Message('To keep this from coming back, give the sensors `mode="reschedule"`, or a pool of their own.')
    higher = Message(
        "If the workers have room, raise `[core] parallelism` to {size} and restart the scheduler. That fits all "
        "waiting tasks, since a single slot could go to another sensor.",
        size=str(_held_by_each_scheduler(diagnosis.facts) + waiting),
    )
    return Plan(note, [Step(higher)], [_RESTART_STOPS_TASKS])


def _held_by_each_scheduler(facts: Facts) -> int:
    executors = slots.executors(facts)
    return max(1, len(executors.holders) // max(1, executors.schedulers))


def for_starved(diagnosis: Diagnosis, cause: Cause) -> Plan:
    facts, task = diagnosis.facts, task_of(diagnosis.facts, cause)
    ahead = facts.next_pass.rejected.values()
    if not all(diagnosis.redactor.may_read(each.ref) for each in ahead):
        return Plan(
            Message(
                "Tasks that you have no access to are ahead of this task, and are blocked. Send this link to an admin."
            )
        )
    top = max((each.priority_weight or 0 for each in ahead), default=0)
    return Plan(
        Message(
            "Unblock the tasks ahead of it, or set `priority_weight={weight}` on {task}. A higher "
            "`[scheduler] max_tis_per_query` lets the scheduler look further down the line.",
            weight=str(max(top, task.priority_weight or 0) + 1),
            task=task.ref,
        )
    )


def for_unknown_executor(diagnosis: Diagnosis, cause: Cause) -> Plan:
    task = task_of(diagnosis.facts, cause)
    return Plan(
        Message(
            "Add {executor} to `[core] executor` and restart the scheduler, or remove `executor` from {task}.",
            executor=Code(task.executor or ""),
            task=task.ref,
        )
    )


def for_empty_run(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    run = run_of(diagnosis.facts, cause)
    structure, date = diagnosis.facts.structure(run), run.logical_date
    if cause.inferred or not (structure and date):
        return None
    is_early = structure.start_date is not None and date < structure.start_date
    change = Code(f"start_date={_as_python(date)}" if is_early else f"end_date={_as_python(date)}")
    dag = diagnosis.facts.dags[run.dag_id]
    values = {"change": change, "dag": Ref.dag(run.dag_id), "run": run.ref, "date": date.isoformat()}
    # An empty run has no task to clear, and it holds its date.
    again = Message("Delete {run}, and trigger {dag} again with the logical date `{date}`.", **values)
    steps = [Step(Message("Set {change} in {dag}.", **values)), on_its_page(diagnosis.facts, run.ref, again)]
    catches_up = structure.catchup and dag and not dag.is_manual
    effect = Message("With `catchup=True`, the DAG may then also get a run for each interval that this adds.")
    note = Message(
        "If the date was a mistake, skip the steps below and trigger {dag} with the right logical date.", **values
    )
    return Plan(note, steps, [effect] if catches_up else [])


def _as_python(date: datetime) -> str:
    parts = [date.year, date.month, date.day, date.hour, date.minute, date.second, date.microsecond]
    while not parts[-1]:
        parts.pop()
    return f"datetime({', '.join(map(str, parts))}, tzinfo=timezone.utc)"


def for_stalled_backfill(diagnosis: Diagnosis, cause: Cause) -> Plan:
    run = run_of(diagnosis.facts, cause)
    dag = Ref.dag(run.dag_id)
    if not run.is_driven_by_backfill_job:
        resume = Message("Resume the backfill, with the button in the banner on the page of {dag}.", dag=dag)
        note = Message("Somebody paused this backfill. Ask before you resume it.")
        return Plan(note, [Step(resume, link=airflow_path(dag))], [Message("All its queued runs then go on.")])
    repeat = Message(
        "Repeat the `airflow dags backfill` command that made {run}, with the same options except `--reset-dagruns`. "
        "The audit log has it under `cli_dag_backfill`.",
        run=run.ref,
    )
    careful = Message(
        "Do not write a new command from the dates alone. Without the original `--conf`, it empties the run's "
        "configuration. Without the original `--task-regex`, it runs tasks that were left out."
    )
    return Plan(None, [Step(repeat, link=audit_log(dag))], [careful])


def for_failed_child(diagnosis: Diagnosis, cause: Cause) -> Plan:
    task = task_of(diagnosis.facts, cause)
    first = Step(Message("Get {run} to succeed. Why? on that run shows the fix.", run=cause.culprits[0]))
    if task.state != "failed":
        return Plan(None, [first])
    mark = Message("Then mark {task} as successful.", task=task.ref)
    effect = Message(
        "The task's downstream tasks then run. Do not clear the task instead: that would trigger the other DAG a "
        "second time."
    )
    return Plan(None, [first, on_its_page(diagnosis.facts, task.ref, mark)], [effect])


def for_lost_heartbeat(diagnosis: Diagnosis, cause: Cause) -> Plan:
    task = task_of(diagnosis.facts, cause)
    values = {"task": task.ref, "host": Code(task.hostname or "?")}
    if diagnosis.chains.outlook(cause) is CLEARS:
        return Plan(
            Message(
                "Leave {task} alone: the scheduler is about to fail this try, and retries it if it has retries left. "
                "Meanwhile check {host} for a crash or a lack of memory.",
                **values,
            )
        )
    note = Message(
        "Check {host} for a crash or a lack of memory, and that the task's process is really gone.", **values
    )
    mark = Message("Mark {task} as failed, then clear it with its downstream tasks.", **values)
    effect = Message("The task then runs again from the beginning.")
    return Plan(note, [on_its_page(diagnosis.facts, task.ref, mark)], [effect])


def for_past(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    """For a task that waits for a row which the previous run will never have."""
    if cause.wait:
        return None
    facts, run = diagnosis.facts, run_of(diagnosis.facts, cause)
    task, structure = task_of(facts, cause), facts.task_structure(run, cause.subject.task_id or "")
    if cause.code == "wait_for_downstream":
        setting = Code("wait_for_downstream=False")
    elif structure and not structure.ignore_first_depends_on_past:
        setting = Code("ignore_first_depends_on_past=True")
    else:
        setting = Code("depends_on_past=False")
    change = Message("Set {setting} on {task}. Undo that after the task has run once.", setting=setting, task=task.ref)
    note = Message(
        "Do not clear {run}: the task would be added to that run, and would then wait for the run before it.",
        run=cause.culprits[0],
    )
    fallback = Message(
        "If the task ran in some older run, it will still wait. In that case set `depends_on_past=False` instead."
    )
    return Plan(note, [Step(change)], [fallback] if "ignore_first" in setting.text else [])


def for_ended_schedule(diagnosis: Diagnosis, cause: Cause) -> Plan:
    """Only where something waits for this DAG."""
    return Plan(
        Message(
            "If {dag} should go on, remove its `end_date` or give it a schedule that repeats. If it has ended for "
            "good, remove the task that waits for it.",
            dag=cause.subject,
        )
    )


def for_future_run(diagnosis: Diagnosis, cause: Cause) -> Plan:
    run = run_of(diagnosis.facts, cause)
    text = Message("If the date is a mistake, delete {run} and trigger one with the right date.", run=run.ref)
    return Plan(Message("The run starts by itself at that time."), [on_its_page(diagnosis.facts, run.ref, text)])


def was_marked(diagnosis: Diagnosis, cause: Cause) -> bool:
    run = diagnosis.facts.runs.get((cause.subject.dag_id or "", cause.subject.run_id or ""))
    return bool(run and run.id in diagnosis.facts.tasks and runs.marked_failed(diagnosis.facts, run) is cause)
