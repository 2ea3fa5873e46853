"""Tasks that have started and wait for something: sensors, deferred tasks, and questions to a person."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence, Redactable, Role, row_evidence
from airflow_meta_plugin.diagnose.codes import NEEDS_ACTION, UNKNOWN
from airflow_meta_plugin.diagnose.stuck.rules.components import component, down
from airflow_meta_plugin.diagnose.stuck.rules.tasks import external, lost
from airflow_meta_plugin.model.facts import links, progress
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.structure import TaskStructure


def while_running(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> Cause:
    found = _other_dag(facts, run, task, structure)
    if isinstance(found, Cause):
        return found
    if structure and structure.is_sensor:
        summary = Message("{task} is a sensor, and holds its slot while it pokes.", task=task.ref)
        return _sensor(facts, task, structure, summary, found)
    if long := lost.running_long(facts, task):
        return long
    summary = Message("{task} is running on {host}.", task=task.ref, host=Code(task.hostname or "?"))
    evidence = [
        Evidence("task_instance", "state", task.state),
        Evidence("task_instance", "start_date", task.start_date),
    ]
    return Cause("running", task.ref, summary, evidence, since=task.start_date, role=Role.MOVING, has_log=True)


def between_pokes(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> Cause | None:
    """For a task that is about to start: what it still waits for, if it is a sensor on its way to another poke."""
    if structure is None or not structure.is_sensor or task.start_date is None:
        return None
    found = _other_dag(facts, run, task, structure)
    if isinstance(found, Cause):
        return found
    summary = Message("{task} is a sensor whose condition is not met yet. It is about to poke again.", task=task.ref)
    return _sensor(facts, task, structure, summary, found) if task.key in facts.pokes else None


def while_rescheduled(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> Cause:
    found = _other_dag(facts, run, task, structure)
    if not isinstance(found, Cause):
        summary = Message(
            "{task} is a sensor whose condition is not met yet. It sleeps until its next poke.", task=task.ref
        )
        found = _sensor(facts, task, structure, summary, found)
    pokes = facts.pokes.get(task.key)
    next_poke = pokes.next if pokes else None
    until = Redactable(Access(Resource.RESCHEDULES, task.dag_id), next_poke, None)
    return replace(
        found, until=until, evidence=[*found.evidence, Evidence("task_reschedule", "reschedule_date", next_poke)]
    )


def sensing_since(facts: Facts, task: Task) -> Redactable:
    """The first poke is known only from `task_reschedule`; the task's own row has the latest."""
    return Redactable(Access(Resource.RESCHEDULES, task.dag_id), progress.sensing_since(facts, task), task.start_date)


def while_deferred(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> list[Cause]:
    if task.state == "awaiting_input":
        return [_question(task, task.updated_at or task.start_date)]
    dead = down(facts, "triggerer")
    if task.key in facts.open_questions:
        return [_question(task, facts.open_questions[task.key]), *dead]
    found = _other_dag(facts, run, task, structure) or _moment(facts, task)
    if isinstance(found, Cause):
        return [*dead, found]
    if found and not dead and found < facts.now and not facts.is_recent(found + _poll_interval(facts, task)):
        stalled = _stalled(facts, run, task, structure, found)
        if stalled:
            return [stalled]
    return [*dead, _deferred(facts, task, found if found and found > facts.now else None, is_served=not dead)]


def _other_dag(facts: Facts, run: Run, task: Task, structure: TaskStructure | None) -> Cause | datetime | None:
    """What the task lacks from another DAG, or since when it lacks nothing. None if that cannot be told."""
    if structure is None or structure.link is None:
        return None
    if structure.link == "trigger":
        return None if structure.waits_for_child is False else _child(facts, run, task, structure)
    watch = links.watch_of(facts, run, task, structure)
    found = external.judge_watch(facts, task, watch) if watch else None
    if not isinstance(found, Cause):
        return found
    is_subclass = structure.operator != "ExternalTaskSensor"
    subclass = Message(
        "It also assumes that {operator} waits as `ExternalTaskSensor` does.", operator=Code(structure.operator)
    )
    return replace(
        found,
        summary=sentences(found.summary, is_subclass and subclass),
        inferred=found.inferred or is_subclass,
        since=sensing_since(facts, task),
        has_log=True,
    )


def _child(facts: Facts, run: Run, task: Task, structure: TaskStructure) -> Cause | datetime | None:
    child = links.child_run(facts, run, task, structure)
    if child is None:
        return external.likely_child(facts, run, task, structure)
    return external.about_child(facts, task, child) if child.is_live or child.state == "failed" else child.end_date


def _sensor(
    facts: Facts, task: Task, structure: TaskStructure | None, summary: Message, met_since: datetime | None
) -> Cause:
    run = facts.runs[task[:2]]
    note: Message | Redactable | None = None
    watch = links.watch_of(facts, run, task, structure) if met_since and run and structure else None
    if watch:
        met = Message(
            "The sensor's target has succeeded. If the next poke does not succeed, the sensor is waiting for another "
            "state."
        )
        maybe_met = Message(
            "The sensor's target has succeeded for the sensor's own logical date. If the next poke does not succeed, "
            "the sensor is waiting for another date or state, which Airflow does not store."
        )
        note = Redactable(Ref.task(watch.target.dag_id, "", ""), met if watch.exact else maybe_met)
    elif structure and structure.link == "sensor" and structure.target and structure.target.dag_id == task.dag_id:
        note = Message(
            "The sensor is waiting for its own DAG, most likely an earlier run. Airflow does not store which."
        )
    elif structure and structure.link == "sensor":
        note = Message(
            "The sensor is waiting for another DAG, but its target is not stored in a form that can be read."
        )
    evidence = [Evidence("task_instance", "state", task.state)]
    return Cause(
        "sensor_waiting",
        task.ref,
        sentences(summary, note),
        evidence,
        inferred=bool(note),
        guess=bool(watch and not watch.exact),
        since=sensing_since(facts, task),
        has_log=True,
    )


def _moment(facts: Facts, task: Task) -> datetime | None:
    awaited = facts.awaited.get(task.trigger_id) if task.trigger_id else None
    return awaited.moment if awaited else None


def _poll_interval(facts: Facts, task: Task) -> timedelta:
    awaited = facts.awaited.get(task.trigger_id) if task.trigger_id else None
    return awaited.interval if awaited else timedelta(0)


def _stalled(facts: Facts, run: Run, task: Task, structure: TaskStructure | None, happened: datetime) -> Cause | None:
    trigger = facts.triggers.get(task.trigger_id or -1)
    child = links.child_run(facts, run, task, structure) if structure and structure.link == "trigger" else None
    watch = links.watch_of(facts, run, task, structure) if structure and structure.link == "sensor" else None
    # A sensor may defer after its target is done, and only its trigger says which states it accepts.
    if (watch and not watch.from_trigger) or (not child and trigger and facts.is_recent(trigger.created_date)):
        return None
    watched = child or (watch and facts.runs_at[watch.target.dag_id, watch.dates[0]])
    when = Message("That was at {time}.", time=happened)
    summary = sentences(
        Message(
            "{task} is still deferred under a live triggerer, though what it waits for has happened.", task=task.ref
        ),
        Redactable(watched.ref if watched else Access(Resource.TRIGGERS), when),
    )
    evidence = [Evidence("task_instance", "state", task.state)]
    if child:
        evidence.append(Evidence("dag_run", "end_date", child.end_date, child.ref))
    culprits = [component("triggerer"), *([watched.ref] if watched else [])]
    return Cause("trigger_stalled", task.ref, summary, evidence, culprits, since=task.start_date, group=())


def _deferred(facts: Facts, task: Task, fires_at: datetime | None, *, is_served: bool) -> Cause:
    trigger = facts.triggers.get(task.trigger_id or -1)
    wakes_at = min(filter(None, [fires_at, task.trigger_timeout]), default=None)
    cause = Cause(
        "deferred",
        task.ref,
        Message("{task} is deferred: it has no worker until its trigger fires.", task=task.ref),
        [
            Evidence("task_instance", "state", task.state),
            Evidence("task_instance", "trigger_timeout", task.trigger_timeout),
        ],
        since=task.start_date,
        until=Redactable(Access(Resource.TRIGGERS), wakes_at, task.trigger_timeout),
        has_log=True,
    )
    if trigger is None:
        if task.trigger_timeout or facts.is_recent(task.updated_at or task.start_date):
            return cause
        summary = Message("{task} is deferred, but has no trigger and no timeout to wake it.", task=task.ref)
        return replace(
            cause, summary=summary, outlook=NEEDS_ACTION, advice=Message("Clear the task, so that it defers again.")
        )
    cause = replace(cause, evidence=[*cause.evidence, *row_evidence("trigger", trigger, "classpath", "triggerer_id")])
    if not is_served or trigger.triggerer_id is not None or facts.is_recent(trigger.created_date):
        return cause
    unassigned = Message(
        "No triggerer has picked up its trigger: the triggerers may be at capacity, or none serves its queue."
    )
    summary = sentences(cause.summary, Redactable(Access(Resource.TRIGGERS), unassigned))
    return replace(cause, summary=summary, outlook=UNKNOWN, group=("unassigned",))


def _question(task: Task, since: datetime | None) -> Cause:
    summary = sentences(
        Message("{task} waits for a person's answer.", task=task.ref),
        task.trigger_timeout
        and Message(
            "At {time} the request times out: the default answer applies, or else the task fails.",
            time=task.trigger_timeout,
        ),
    )
    evidence = [Evidence("task_instance", "state", task.state), Evidence("hitl_detail", "responded_at", None)]
    return Cause("awaiting_input", task.ref, summary, evidence, since=since, until=task.trigger_timeout)
