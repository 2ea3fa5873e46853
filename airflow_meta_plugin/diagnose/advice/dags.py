"""Fixes that unpause or trigger a DAG."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.db.release.commands import COMMANDS
from airflow_meta_plugin.db.release.ui_paths import airflow_path, trigger_form
from airflow_meta_plugin.diagnose.advice import fix_commands, pools
from airflow_meta_plugin.diagnose.advice.catching_up import new_runs
from airflow_meta_plugin.diagnose.advice.plan import Plan, Step
from airflow_meta_plugin.diagnose.causes import Cause, Role
from airflow_meta_plugin.diagnose.codes import CODES
from airflow_meta_plugin.diagnose.stuck.rules.dags import is_at_run_limit
from airflow_meta_plugin.model.facts import links
from airflow_meta_plugin.model.facts.rows import Dag, every_task
from airflow_meta_plugin.model.structure import DagStructure

if TYPE_CHECKING:
    from airflow_meta_plugin.diagnose.diagnosis import Diagnosis


def for_paused(diagnosis: Diagnosis, cause: Cause) -> Plan:
    facts, dag_id = diagnosis.facts, cause.subject.dag_id or ""
    loaded = (task for run in facts.live_runs.get(dag_id, ()) for task in every_task(facts.tasks.get(run.id, {})))
    waiting = (task for task in loaded if task.state not in FINISHED and diagnosis.redactor.may_read(task.ref))
    return repair_first(diagnosis, dag_id) + pools.ahead_of(diagnosis, waiting) + unpausing(diagnosis, dag_id)


def repair_first(diagnosis: Diagnosis, dag_id: str) -> Plan:
    """Empty unless the DAG's file keeps any other fix from working."""
    dag, ref = diagnosis.facts.dags[dag_id], Ref.dag(dag_id)
    if dag and dag.is_active and not dag.is_broken:
        return Plan()
    return Plan(
        None,
        [Step(Message("First get the file of {dag} to load again. Why? on that DAG shows what is wrong.", dag=ref))],
    )


def unpausing(diagnosis: Diagnosis, dag_id: str) -> Plan:
    """Empty unless the DAG is paused."""
    dag = diagnosis.facts.dags[dag_id]
    if dag is None or not dag.is_paused:
        return Plan()
    diagnosis.load.live_runs([dag_id])
    live = len(diagnosis.facts.live_runs[dag_id]) if diagnosis.redactor.may_read(Ref.run(dag_id, "")) else 0
    resumed = Message.counted(
        "Unpausing resumes {count} unfinished run.", "Unpausing resumes {count} unfinished runs.", live
    )
    note = Message("{dag} may be paused on purpose. Ask before you unpause it.", dag=dag.ref)
    return Plan(note, unpause_steps(diagnosis, dag_id), [*([resumed] if live else []), new_runs(diagnosis, dag)])


def unpause_steps(diagnosis: Diagnosis, dag_id: str) -> list[Step]:
    dag, ref = diagnosis.facts.dags[dag_id], Ref.dag(dag_id)
    step = Step(Message("Unpause {dag}.", dag=ref), fix_commands.unpause(dag_id), airflow_path(ref))
    return [step] if dag and dag.is_paused else []


def for_no_schedule(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    """Only where something waits for this DAG."""
    dag = diagnosis.facts.dags[cause.subject.dag_id or ""]
    return triggering(diagnosis, dag, [None]) if dag and not dag.is_subdag else None


def for_missing_run(diagnosis: Diagnosis, cause: Cause) -> Plan | None:
    facts, task = diagnosis.facts, pools.task_of(diagnosis.facts, cause)
    run, dag = facts.runs[task.dag_id, task.run_id], facts.dags[cause.culprits[0].dag_id or ""]
    structure = facts.task_structure(run, task.task_id) if run else None
    watch = links.watch_of(facts, run, task, structure) if run and structure else None
    if not (watch and dag and diagnosis.redactor.may_read(Ref.run(dag.dag_id, ""))):
        return None
    dates = [date for date in watch.dates if facts.runs_at[dag.dag_id, date] is None]
    if cause.wait and dag.is_manual:
        then = Message("Then trigger {dag} with the logical date {dates}.", dag=dag.ref, dates=dates)
        return Plan(sentences(diagnosis.redactor.shown(cause.advice), then))
    if cause.wait or cause.role is Role.LIKELY_NORMAL:
        return None
    plan = triggering(diagnosis, dag, [*dates])
    if cause.advice:
        # More likely the sensor is wrong, and a run made for it would be one too many.
        return Plan(diagnosis.redactor.shown(cause.advice)) + plan.by_hand()
    other_date = Message(
        "If {task} is waiting for the wrong date, correct its `execution_delta`: the sensor's logical date minus that "
        "of the run to wait for.",
        task=task.ref,
    )
    return Plan(other_date) + plan


def triggering(diagnosis: Diagnosis, dag: Dag, dates: list[datetime | None]) -> Plan:
    facts, load = diagnosis.facts, diagnosis.load
    load.structures([(dag.dag_id, None)])
    load.live_runs([dag.dag_id])
    stored = facts.structures[dag.dag_id, None]
    structure = stored if isinstance(stored, DagStructure) else None
    if structure is None:
        return Plan(
            Message("The structure of {dag} cannot be read. Check Why? on that DAG before you trigger it.", dag=dag.ref)
        )
    start, end = structure.start_date, structure.end_date
    for date in filter(None, dates):
        if (start and date < start) or (end and date > end):
            outside = Message(
                "Do not trigger {dag} for {date}: no task would run. First move its `start_date` or `end_date` so "
                "that they include that date.",
                dag=dag.ref,
                date=date,
            )
            return Plan(outside)
    effects = [
        Message.counted(
            "The new run starts {count} task, with the DAG's default parameters.",
            "The new run starts {count} tasks, with the DAG's default parameters.",
            len(structure.tasks),
        )
    ]
    if is_at_run_limit(facts, dag):
        effects.append(Message("The new run first waits for one of the DAG's active runs to end (`max_active_runs`)."))
    plan = Plan(None, [_trigger_step(dag, date) for date in dates], effects)
    has_intervals = bool(dag.next_dagrun) if COMMANDS.interval_follows_date else not dag.is_manual
    if any(dates) and has_intervals:
        plan = plan.by_hand() + Plan(effects=[_other_interval()])
    # The DAG's live runs show which pools its tasks need.
    like = facts.live_runs[dag.dag_id][-1:] if diagnosis.redactor.may_read(Ref.task(dag.dag_id, "", "")) else []
    load.tasks(like)
    tasks = (task for run in like for task in every_task(facts.tasks[run.id]))
    return pools.ahead_of(diagnosis, tasks) + plan + unpausing(diagnosis, dag.dag_id)


def for_date_without_run(diagnosis: Diagnosis, cause: Cause) -> Plan:
    return Plan(diagnosis.redactor.shown(cause.advice) or CODES[cause.code].advice, effects=[_other_interval()])


def _other_interval() -> Message:
    """A triggered run does not get the data interval of the scheduled run that it stands in for."""
    if COMMANDS.interval_follows_date:
        return Message(
            "A triggered run gets the data interval that ends at its logical date, one earlier than a scheduled "
            "run's. If its tasks use the interval, make the run with `airflow dags backfill` instead, with that date "
            "as both `--start-date` and `--end-date`."
        )
    return Message(
        "On this Airflow version, a run triggered from the command line gets the current data interval, whatever its "
        "logical date. If the tasks use the data interval, choose Backfill in Airflow's Trigger dialog."
    )


def _trigger_step(dag: Dag, date: datetime | None) -> Step:
    text = Message("Trigger {dag}.", dag=dag.ref)
    if date:
        text = Message("Trigger {dag} with the logical date `{date}`.", dag=dag.ref, date=date.isoformat())
    if date and date.microsecond:
        text = sentences(
            text, Message("Airflow's Trigger dialog drops the microseconds, so use the command line or the REST API.")
        )
        return Step(text, fix_commands.trigger(dag.dag_id, date))
    return Step(text, fix_commands.trigger(dag.dag_id, date), trigger_form(dag.ref, date))
