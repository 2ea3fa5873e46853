"""Checks that Airflow's own processes are alive."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check, seconds
from airflow_meta_plugin.checks.results import FAIL, NOT_APPLICABLE, OK, CheckOutcome, Finding, Gauge
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.records import in_run_state, run_date
from airflow_meta_plugin.db.release.scheduling import RULES
from airflow_meta_plugin.db.sql.hints import starting_from
from airflow_meta_plugin.model.liveness import Component, components

STALL = seconds(
    "scheduler_stall_seconds", 300, "How long a scheduler with a heartbeat may leave all runs that are ready untouched."
)
SILENCE = Gauge("component_silence_seconds", "Time since the newest sign of life of an Airflow component.", "component")


@check(
    Message("Scheduler"),
    Message(
        "Fails if no scheduler has a heartbeat within Airflow's own threshold, or if one has but no run that is ready "
        "gets a scheduling decision. One live scheduler is enough, whatever rows killed ones left behind."
    ),
    cost=Cost.QUICK,
    needs=(Resource.JOBS,),
    settings=(STALL,),
    gauges=(SILENCE,),
)
def scheduler(context: CheckContext) -> CheckOutcome:
    component, stall = _component(context, "scheduler"), context.duration(STALL)
    advice = Message("Nothing is scheduled without it. Read the end of its log, then start `airflow scheduler`.")
    outcome = _by_heartbeat(context, component, advice)
    neglected = _neglected_runs(context, component, context.now - stall) if component.alive else {}
    if not neglected:
        return outcome
    readable = context.request.viewer.scope(Resource.RUNS)
    return replace(
        outcome,
        status=FAIL,
        summary=Message(
            "A scheduler has a heartbeat, but has decided nothing for {age} although runs are ready. "
            "The limit is {limit}.",
            age=context.now - max(neglected.values()),
            limit=stall,
        ),
        findings=[
            Finding(FAIL, run, Message("It has waited for the scheduler since {time}.", time=since))
            for run, since in neglected.items()
            if run.dag_id in readable
        ],
        advice=Message(
            "Look at {locks} first, since a scheduler skips rows that another session has locked. "
            "If that is clear, read the scheduler's log and restart it.",
            locks=Ref.named("check", "blocking_locks"),
        ),
    )


def _neglected_runs(context: CheckContext, component: Component, cutoff: datetime) -> dict[RunRef, datetime]:
    """The runs that have waited since before `cutoff`, provided that the scheduler has shown no work since."""
    runs = context.reader.rows(starting_from(_ready_runs(context), context.tables.dag_run))
    if any(run.state == "running" and run.start_date and run.start_date >= cutoff for run in runs):
        return {}
    waiting = {Ref.run(run.dag_id, run.run_id): _waiting_since(run) for run in runs}
    neglected = {run: since for run, since in waiting.items() if since < cutoff}
    if not neglected:
        return {}
    run, job = context.tables.dag_run, context.tables.job
    # A run that has just ended counts too: the next one of its DAG starts a moment later.
    decided = sa.select(run.c.id).where(run.c.last_scheduling_decision >= cutoff)
    if not RULES.drives_backfills:
        # A backfill's own process writes that column.
        decided = decided.where(run.c.run_type != "backfill")
    signs_of_work = sa.or_(
        decided.where(in_run_state(run, "running")).exists(),
        decided.where(run.c.dag_id.in_(sorted({each.dag_id or "" for each in neglected})[:500])).exists(),
        # One that has only just started has had no time yet.
        ~sa.exists().where(job.c.id.in_([each.id for each in component.live_jobs]), job.c.start_date < cutoff),
    )
    return {} if context.reader.value(sa.select(sa.case((signs_of_work, 1), else_=0))) else neglected


def _ready_runs(context: CheckContext) -> Any:
    """The runs that a working scheduler looks at in every round, or starts at once."""
    run, dag, serialized = context.tables.dag_run, context.tables.dag, context.tables.serialized_dag
    other = run.alias("other")
    has_room = sa.and_(
        dag.c.max_active_runs > 0, ~sa.exists().where(other.c.dag_id == run.c.dag_id, in_run_state(other, "running"))
    )
    return (
        sa.select(run.c.dag_id, run.c.run_id, run.c.state, run.c.last_scheduling_decision, run.c.start_date)
        .add_columns(run.c.queued_at, run.c.logical_date, run_date(run).label("due"))
        .join_from(run, dag, dag.c.dag_id == run.c.dag_id)
        .where(sa.or_(in_run_state(run, "running"), sa.and_(in_run_state(run, "queued"), has_room)))
        # Backfills have a process, or a pause, of their own.
        .where(run.c.run_type != "backfill", ~dag.c.is_paused, dag.c.is_active)
        .where(sa.exists().where(serialized.c.dag_id == run.c.dag_id))
        .order_by(run.c.id)
    )


def _waiting_since(run: Any) -> datetime:
    return max(filter(None, (run.last_scheduling_decision, run.start_date, run.queued_at, run.logical_date, run.due)))


@check(
    Message("DAG processor"),
    Message(
        "Fails if no DAG processor has a heartbeat within Airflow's own threshold. Where it runs inside the "
        "scheduler and has no heartbeat, as is usual on Airflow 2, the newest parse of any DAG stands in."
    ),
    cost=Cost.QUICK,
    needs=(Resource.JOBS,),
    gauges=(SILENCE,),
)
def dag_processor(context: CheckContext) -> CheckOutcome:
    component = _component(context, "dag_processor")
    advice = Message(
        "Changes to DAG files are not picked up without it. Read its log and restart {command}. "
        "If it hangs again at once, look at {locks}.",
        command=Code("airflow dag-processor" if component.has_job else "airflow scheduler"),
        locks=Ref.named("check", "blocking_locks"),
    )
    if component.has_job:
        return _by_heartbeat(context, component, advice)
    if component.last_seen is None:
        return CheckOutcome(
            NOT_APPLICABLE, Message("It has no heartbeat of its own here, and there is no DAG whose parsing shows it.")
        )
    age = context.now - component.last_seen
    summary = Message(
        "The newest parse of any DAG was {age} ago. The limit is {limit}, which follows from {setting}.",
        age=age,
        limit=component.threshold.length,
        setting=Code(component.threshold.setting),
    )
    last_parse = Message("It last parsed a DAG at {time}.", time=component.last_seen)
    findings = [] if component.alive else [Finding(FAIL, Ref.named("component", component.name), last_parse)]
    measures = [SILENCE.at(component.name, age.total_seconds())]
    return CheckOutcome(OK if component.alive else FAIL, summary, findings, advice, measures=measures)


@check(
    Message("Triggerer"),
    Message(
        "Fails if no triggerer has a heartbeat within Airflow's own threshold while a deferred task, an asset watcher "
        "or a callback needs one. An Airflow that uses none of these needs no triggerer."
    ),
    cost=Cost.QUICK,
    needs=(Resource.JOBS,),
    gauges=(SILENCE,),
)
def triggerer(context: CheckContext) -> CheckOutcome:
    component = _component(context, "triggerer")
    advice = Message(
        "Deferred tasks do not resume without it. Read the end of its log, then start `airflow triggerer`."
    )
    outcome = _by_heartbeat(context, component, advice)
    if component.alive or _something_needs_a_triggerer(context):
        return outcome
    unneeded = Message("No triggerer is running, and nothing waits for one.")
    return CheckOutcome(NOT_APPLICABLE, unneeded, measures=outcome.measures)


def _something_needs_a_triggerer(context: CheckContext) -> bool:
    tables = context.tables
    needs = [sa.exists().where(tables.task_instance.c.state == "deferred")]
    # Only a triggerer deletes unused triggers, so a row in `trigger` proves nothing.
    for name in ("asset_watcher", "asset_trigger", "callback", "deadline"):
        if tables.has(name) and tables[name].has("trigger_id"):
            needs.append(sa.exists().where(tables[name].c.trigger_id == tables.trigger.c.id))
    return bool(context.reader.value(sa.select(sa.case((sa.or_(*needs), 1), else_=0))))


def _component(context: CheckContext, name: str) -> Component:
    if "components" not in context.shared:
        context.shared["components"] = components(context.reader, context.now)
    return context.shared["components"][name]


def _by_heartbeat(context: CheckContext, component: Component, advice: Message) -> CheckOutcome:
    subject = Ref.named("component", component.name)
    if component.last_seen is None:
        never = Finding(FAIL, subject, Message("It has no row in {table}.", table=Ref.table("job")))
        return CheckOutcome(
            FAIL, Message("No {name} has ever run against this database.", name=subject), [never], advice
        )
    jobs = component.live_jobs or component.jobs[:1]
    age = max(context.now - jobs[0].latest_heartbeat, timedelta(0))
    limit = {
        "name": subject,
        "age": age,
        "limit": component.threshold.length,
        "setting": Code(component.threshold.setting),
    }
    if component.alive:
        summary = Message.counted(
            "One {name} is alive, with a heartbeat {age} ago. The limit is {limit}, from {setting}.",
            "{count} {name} processes are alive, the newest heartbeat {age} ago. The limit is {limit}, from {setting}.",
            len(jobs),
            **limit,
        )
    elif jobs[0].state == "running":
        summary = Message(
            "No {name} is alive: the last heartbeat was {age} ago. The limit is {limit}, from {setting}.", **limit
        )
    else:
        summary = Message(
            "No {name} is alive: the last one ended {age} ago. The limit is {limit}, from {setting}.", **limit
        )
    status = OK if component.alive else FAIL
    findings = [
        Finding(
            status,
            subject,
            Message(
                "Job {id} on {host} is marked {state}, with its last heartbeat at {time}.",
                id=str(job.id),
                host=Code(job.hostname or "?"),
                state=Code(job.state or "none"),
                time=job.latest_heartbeat,
            ),
        )
        for job in jobs
    ]
    return CheckOutcome(status, summary, findings, advice, measures=[SILENCE.at(component.name, age.total_seconds())])
