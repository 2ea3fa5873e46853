"""Airflow's own processes."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.causes import (
    ROWS_AS_EVIDENCE,
    Access,
    Cause,
    Evidence,
    Redactable,
    Wait,
    row_evidence,
)
from airflow_meta_plugin.diagnose.codes import CODES, UNKNOWN
from airflow_meta_plugin.model.facts.store import Facts, memoized
from airflow_meta_plugin.model.liveness import Component

AFTER_CRASHES = Message("Another restart will not help. Read the end of its log from before the last restart.")


def component(name: str) -> Ref:
    return Ref.named("component", name)


@memoized
def down(facts: Facts, name: str) -> list[Cause]:
    """The cause if this component is dead or stalled, else nothing."""
    state = facts.components[name]
    if state.alive is not False:
        return [_stalled(facts, state)] if name == "scheduler" and facts.neglected_runs else []
    if not state.has_job and down(facts, "scheduler"):
        # It runs inside the scheduler, so the scheduler is the cause.
        return down(facts, "scheduler")
    code, ref = f"{name}_down", component(name)
    may_be_busy = name == "scheduler" and facts.scheduler_may_be_busy
    busy = Message("It may only be busy: `SequentialExecutor` stops its heartbeat while a task runs.")
    inside = Message("Read the DAG processor's log. Restart it, or the scheduler that it runs inside.")
    cause = Cause(
        code,
        ref,
        sentences(CODES[code].meaning, _last_sign(facts, state), may_be_busy and busy),
        _evidence(state),
        [ref],
        outlook=UNKNOWN if may_be_busy else None,
        advice=None if state.has_job else inside,
        inferred=may_be_busy or not state.has_job,
        since=state.last_seen,
        source=Access(Resource.JOBS),
    )
    if loop := crash_loop(facts, state):
        advice = Redactable(Access(Resource.JOBS), AFTER_CRASHES, None)
        cause = replace(cause, summary=sentences(cause.summary, loop), advice=advice)
    return [cause]


def crash_loop(facts: Facts, state: Component) -> Message | None:
    jobs = state.crash_loop(facts.now)
    if not jobs:
        return None
    return Message(
        "It is in a crash loop: {count} of its jobs have died soon after starting, within the last {age}.",
        count=len(jobs),
        age=facts.now - min(job.started for job in jobs),
    )


def _stalled(facts: Facts, state: Component) -> Cause:
    since, ref = max(facts.neglected_runs.values()), component(state.name)
    summary = Message(
        "A scheduler has a heartbeat, but has scheduled nothing for {age} although runs are ready. The limit is "
        "{limit}.",
        age=facts.now - since,
        limit=facts.longest_stall,
    )
    runs = filter(
        None, (facts.runs.get((run.dag_id, run.run_id)) for run in islice(facts.neglected_runs, ROWS_AS_EVIDENCE))
    )
    decisions = [Evidence("dag_run", "last_scheduling_decision", run.last_scheduling_decision, run.ref) for run in runs]
    evidence = [*_evidence(state), *decisions]
    return Cause("scheduler_stalled", ref, summary, evidence, [ref], since=since, source=Access(Resource.JOBS))


def wait_if_down(facts: Facts, name: str) -> Wait | None:
    return Wait([component(name)]) if down(facts, name) else None


def _last_sign(facts: Facts, state: Component) -> Message:
    if state.last_seen is None:
        return Message("None has ever run against this database.")
    age, limit = facts.now - state.last_seen, state.threshold.length
    if not state.has_job:
        return Message("It records no heartbeat here, so this is inferred from the last parse, {age} ago.", age=age)
    newest = state.jobs[0]
    host = Code(newest.hostname or "?")
    if newest.state != "running":
        return Message("The last one, on {host}, stopped {age} ago.", host=host, age=age)
    return Message(
        "The last heartbeat came from {host} {age} ago; the limit is {limit}.", host=host, age=age, limit=limit
    )


def _evidence(state: Component) -> list[Evidence]:
    if not state.has_job:
        return [Evidence("dag", "last_parsed_time", state.last_seen)]
    if not state.jobs:
        return [Evidence("job", "latest_heartbeat", None)]
    return row_evidence("job", state.jobs[0], "state", "latest_heartbeat", "hostname")
