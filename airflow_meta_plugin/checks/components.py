"""Checks that Airflow's own processes are alive."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

from airflow_meta_plugin.checks.declaration import CheckContext, Cost, check
from airflow_meta_plugin.checks.from_diagnosis import status_of
from airflow_meta_plugin.checks.results import FAIL, NOT_APPLICABLE, OK, WARN, CheckOutcome, Finding, Gauge
from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.stuck.rules.components import AFTER_CRASHES, crash_loop, down
from airflow_meta_plugin.model.liveness import Component, Job
from airflow_meta_plugin.model.stall import STALL, STALL_READ

SILENCE = Gauge("component_silence_seconds", "Time since the newest sign of life of an Airflow component.", "component")


@check(
    Message("Scheduler"),
    Message(
        "Fails if no scheduler has a heartbeat within Airflow's own threshold, or if one has a heartbeat but has "
        "stopped scheduling. Warns of a crash loop. Also warns, for a day, if one of several schedulers has died "
        "and was not replaced."
    ),
    cost=Cost.QUICK,
    needs=(Resource.JOBS,),
    settings=(STALL,),
    gauges=(SILENCE,),
)
def scheduler(context: CheckContext) -> CheckOutcome:
    facts = context.diagnosis.facts
    advice = Message(
        "Nothing is scheduled without a scheduler. Read the end of the scheduler's log, then restart the service that "
        "runs `airflow scheduler`."
    )
    component = _component(context, "scheduler")
    outcome = _by_heartbeat(context, component, advice)
    if facts.scheduler_may_be_busy:
        busy = Message(
            "The scheduler is running a task itself, and sends no heartbeat meanwhile. That is normal under "
            "`SequentialExecutor`."
        )
        wait = Message(
            "Wait for the task to end. To avoid these pauses, use another executor, such as `LocalExecutor`."
        )
        return replace(outcome, summary=busy, advice=wait)
    if not component.alive:
        return outcome
    context.diagnosis.load.reads.require(STALL_READ)
    causes = down(facts, "scheduler")
    if not causes:
        return _with_lost_schedulers(context, component, outcome) if outcome.status == OK else outcome
    findings = [
        Finding(FAIL, run, Message("This run has waited for the scheduler since {time}.", time=since))
        for run, since in facts.neglected_runs.items()
        if context.diagnosis.redactor.may_read(run)
    ]
    reason = context.diagnosis.reason(causes[0])
    return replace(
        outcome, status=status_of(reason.outlook), summary=reason.summary, findings=findings, advice=reason.advice
    )


def _with_lost_schedulers(context: CheckContext, component: Component, healthy: CheckOutcome) -> CheckOutcome:
    lost = component.not_replaced(context.now)
    if not lost:
        return healthy
    summary = Message.counted(
        "{count} scheduler has died, and none has taken its place.",
        "{count} schedulers have died, and none has taken their place.",
        len(lost),
    )
    return replace(
        healthy,
        status=WARN,
        summary=sentences(summary, healthy.summary),
        findings=[*(_about_job(WARN, component, job) for job in lost), *healthy.findings],
        advice=Message(
            "Read the end of the dead scheduler's log, and start it again. If it was removed on purpose, this warning "
            "ends after a day."
        ),
    )


@check(
    Message("DAG processor"),
    Message(
        "Fails if no DAG processor has a heartbeat within Airflow's own threshold. Where it runs inside the "
        "scheduler and has no heartbeat, as is usual on Airflow 2, the time of the latest parse is used."
    ),
    cost=Cost.QUICK,
    needs=(Resource.JOBS,),
    gauges=(SILENCE,),
)
def dag_processor(context: CheckContext) -> CheckOutcome:
    component = _component(context, "dag_processor")
    advice = Message(
        "Changes to DAG files are not picked up without a DAG processor. Read its log and restart {command}. If it "
        "hangs again at once, see the check {locks}.",
        command=Code("airflow dag-processor" if component.has_job else "airflow scheduler"),
        locks=Ref.named("check", "blocking_locks"),
    )
    if component.has_job:
        return _by_heartbeat(context, component, advice)
    if component.last_seen is None:
        return CheckOutcome(
            NOT_APPLICABLE,
            Message(
                "Nothing shows whether the DAG processor is alive: it records no heartbeat here, and there is no "
                "parsed DAG to judge by."
            ),
        )
    age = context.now - component.last_seen
    summary = Message(
        "The newest parse of any DAG was {age} ago. The limit is {limit}, which follows from {setting}.",
        age=age,
        limit=component.threshold.length,
        setting=Code(component.threshold.setting),
    )
    last_parse = Message("It last parsed a DAG at {time}.", time=component.last_seen)
    # Parsing can pause along with a scheduler that runs a task itself.
    status = OK if component.alive else WARN if context.diagnosis.facts.scheduler_may_be_busy else FAIL
    findings = [] if component.alive else [Finding(status, Ref.named("component", component.name), last_parse)]
    measures = [SILENCE.at(component.name, age.total_seconds())]
    return CheckOutcome(status, summary, findings, advice, measures=measures)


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
        "Deferred tasks do not resume without a triggerer. Read the end of the triggerer's log, then restart the "
        "service that runs `airflow triggerer`."
    )
    outcome = _by_heartbeat(context, component, advice)
    if component.alive:
        return outcome
    context.diagnosis.load.need_for_triggerer()
    if context.diagnosis.facts.needs_triggerer:
        return outcome
    unneeded = Message("No triggerer is running, and nothing waits for one.")
    return CheckOutcome(NOT_APPLICABLE, unneeded, measures=outcome.measures)


def _component(context: CheckContext, name: str) -> Component:
    context.diagnosis.load.components()
    return context.diagnosis.facts.components[name]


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
    status = OK if component.alive else status_of(down(context.diagnosis.facts, component.name)[0].own_outlook)
    findings = [_about_job(status, component, job) for job in jobs]
    if loop := crash_loop(context.diagnosis.facts, component):
        status, summary, advice = WARN if component.alive else status, sentences(summary, loop), AFTER_CRASHES
        findings += [_about_job(status, component, job) for job in component.crash_loop(context.now) if job not in jobs]
    return CheckOutcome(status, summary, findings, advice, measures=[SILENCE.at(component.name, age.total_seconds())])


def _about_job(status: str, component: Component, job: Job) -> Finding:
    summary = Message(
        "Job {id} on {host} is marked {state}, with its last heartbeat at {time}.",
        id=str(job.id),
        host=Code(job.hostname or "?"),
        state=Code(job.state or "none"),
        time=job.latest_heartbeat,
    )
    return Finding(status, Ref.named("component", component.name), summary)
