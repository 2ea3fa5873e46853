"""`why` for a date: the answer for its run, or for the DAG, with the reason that it has none."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from airflow_meta_plugin.core.errors import DiagnosticsError, NoSuchRun, Unreadable
from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.core.times import Period, parse_instant, second_of
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.diagnose.advice.dags import triggering
from airflow_meta_plugin.diagnose.advice.plan import Plan
from airflow_meta_plugin.diagnose.causes import Cause
from airflow_meta_plugin.diagnose.codes import CODES, FINE, NEEDS_ACTION
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis, diagnosing
from airflow_meta_plugin.diagnose.impact import Impact
from airflow_meta_plugin.diagnose.late.missing.calendar import calendar_of
from airflow_meta_plugin.diagnose.late.missing.dates import Finding, look_up
from airflow_meta_plugin.diagnose.lookup import find_subject
from airflow_meta_plugin.diagnose.redaction import Reason
from airflow_meta_plugin.diagnose.urls import Address
from airflow_meta_plugin.diagnose.why import AskedDate, RunOfDate, Why, explain
from airflow_meta_plugin.sources.logs.tails import Reach
from airflow_meta_plugin.sources.timetables import Unworkable

_MOST_RUNS = 50
_SCHEDULED = "scheduled__"


def why_date(request: RequestContext, typed_dag: str, period: Period) -> Why:
    with diagnosing(request) as diagnosis:
        return _answer(diagnosis, _find_dag(diagnosis, typed_dag), period)


def why_no_such_run(request: RequestContext, error: NoSuchRun) -> Message | None:
    """For an id such as `scheduled__2026-03-01T00:00:00+00:00`. None where there is no more to say."""
    if not error.typed.lower().startswith(_SCHEDULED):
        return None
    with suppress(ValueError, Unworkable, DiagnosticsError), diagnosing(request) as diagnosis:
        dag_id, date = _find_dag(diagnosis, error.dag_id), parse_instant(error.typed[len(_SCHEDULED) :], request.now)
        # Airflow 3 names a run after the time that it is due.
        if BEHAVIOUR.uses_new_names and (calendar := calendar_of(diagnosis, dag_id)):
            date = calendar.timetable.date_due_at(date)
        answer = _answer(diagnosis, dag_id, second_of(date))
        if isinstance(answer.subject, RunRef):
            return sentences(error.missing, Message("The run of that date is {run}.", run=answer.subject))
        return sentences(error.missing, answer.reasons[0].summary)
    return None


def _find_dag(diagnosis: Diagnosis, typed: str) -> str:
    with diagnosis.transaction.part() as reader:
        dag = find_subject(reader, diagnosis.request.viewer, Address(typed), also_needs=[Resource.RUNS])
    return dag.dag_id or typed


def _answer(diagnosis: Diagnosis, dag_id: str, period: Period) -> Why:
    diagnosis.sensor_dates.reach = Reach.REMOTE
    dag = Ref.dag(dag_id)
    found = look_up(diagnosis, dag, period)
    own = [_reason(diagnosis, cause, found) for cause in found.causes]
    base = explain(diagnosis, found.subject, with_its_runs=isinstance(found.subject, RunRef))
    runs = sorted(found.runs, key=lambda each: each.run.state != "failed")
    listed = [RunOfDate(each.run.ref, each.run.state, each.date) for each in runs[:_MOST_RUNS]]
    base = replace(base, date=AskedDate(*period, listed, len(runs) - len(listed)))
    if isinstance(found.subject, RunRef):
        return _after_a_manual_run(diagnosis, base, own[0]) if own else base
    base = replace(base, logical_date=found.missed.logical_date if found.missed else None)
    if base.reasons[0].code == "start_date_moves":
        return base
    if found.is_ahead and (not own or base.outlook is NEEDS_ACTION):
        return replace(base, reasons=[*(each for each in base.reasons if each.code != "not_due" or not own), *own])
    codes = {each.code for each in own}
    others = [each for each in base.reasons if each.outlook is NEEDS_ACTION and each.code not in codes]
    return replace(
        base, outlook=own[0].outlook, reasons=[*own, *others], chain=own[:1], chain_left_out=0, impact=Impact()
    )


def _after_a_manual_run(diagnosis: Diagnosis, of_run: Why, taken: Reason) -> Why:
    """The run that took the date answers for it."""
    dag = diagnosis.facts.dags[taken.subject.dag_id or ""]
    first = replace(taken, outlook=of_run.outlook)
    chain = [first] if of_run.outlook is FINE else [first, *of_run.chain]
    state = dag.state if dag else "inactive"
    return replace(of_run, subject=taken.subject, state=state, reasons=[first], chain=chain, parts=[], late=None)


def _reason(diagnosis: Diagnosis, cause: Cause, found: Finding) -> Reason:
    outlook = diagnosis.chains.outlook(cause)
    plan = Plan() if outlook is FINE else _plan(diagnosis, cause, found.missed.logical_date if found.missed else None)
    return diagnosis.redactor.reason(cause, outlook, diagnosis.redactor.plan(plan))


def _plan(diagnosis: Diagnosis, cause: Cause, date: datetime | None) -> Plan:
    dag = diagnosis.facts.dags[cause.subject.dag_id or ""]
    usual = Plan(diagnosis.redactor.shown(cause.advice) or CODES[cause.code].advice)
    if dag is None or date is None or cause.code == "run_deleted":
        return usual
    note = Message("The scheduler will not go back to that date. If you need its run, create it by hand.")
    try:
        # Whether the date is still wanted is for a person to say, so there is no command.
        return Plan(note) + triggering(diagnosis, dag, [date]).by_hand()
    except Unreadable:
        return usual
