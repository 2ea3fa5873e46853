"""The run of a date, or the reason that it has none."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Sequence

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import DagRef, RunRef
from airflow_meta_plugin.core.times import Period
from airflow_meta_plugin.diagnose.causes import Cause, Evidence, dag_key
from airflow_meta_plugin.diagnose.codes import UNKNOWN
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late.missing.calendar import Calendar, calendar_of
from airflow_meta_plugin.diagnose.late.missing.passed_over import PassedOver
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.reading.dated_runs import MOST_RUNS, DatedRun, Surroundings, runs_of_period
from airflow_meta_plugin.model.serialized import NoStructure
from airflow_meta_plugin.sources.timetables import Occurrence, Unworkable

_SET_IT_BACK = Message(
    "If you need that run, set `start_date` to a constant before that date, as no task runs before `start_date`. Then "
    "trigger the DAG with that logical date."
)


@dataclass(frozen=True)
class Finding:
    # Whose own reasons go with `causes`: the run of that date, or the DAG.
    subject: DagRef | RunRef
    causes: Sequence[Cause] = ()
    # The scheduled date that has no run.
    missed: Occurrence | None = None
    # The scheduler has yet to get to it, so what holds the DAG holds this run.
    is_ahead: bool = False
    runs: Sequence[DatedRun] = ()


def look_up(diagnosis: Diagnosis, dag: DagRef, period: Period) -> Finding:
    around = diagnosis.load.reads.needed("dag_run", partial(runs_of_period, dag_id=dag.dag_id, period=period))
    runs, calendar = around.within, calendar_of(diagnosis, dag.dag_id)
    telling = _most_telling(runs)
    try:
        found = _missing_from(diagnosis, calendar, period, around) if calendar else None
    except (Unworkable, OverflowError):
        found, calendar = None, None
    is_due = found and found.missed and found.missed.due <= diagnosis.facts.now
    # Of a day's several runs, a failed one comes first, and then a date that was due and has none.
    if telling and not (found and (found.subject == telling.run.ref or (is_due and telling.run.state != "failed"))):
        return Finding(telling.run.ref, runs=runs)
    if found is None:
        found = _not_scheduled(calendar, period, around) if calendar else _without_a_calendar(diagnosis, dag, period)
    return replace(found, runs=runs)


def _most_telling(runs: Sequence[DatedRun]) -> DatedRun | None:
    """The last that failed, or else the live one that should have ended first, or else the last."""
    failed = [each for each in runs if each.run.state == "failed"]
    live = [each for each in runs if each.run.is_live]
    return next(iter([*failed[-1:], *live, *runs[-1:]]), None)


def _missing_from(diagnosis: Diagnosis, calendar: Calendar, period: Period, around: Surroundings) -> Finding | None:
    """About the period's first scheduled date that has no scheduled or backfill run, if there is one."""
    automatic = {each.date: each for each in around.within if each.is_automatic}
    others = {each.date: each for each in around.within if each.run.logical_date and not each.is_automatic}
    until = around.within[-1].date if len(around.within) >= MOST_RUNS else period.end
    first = next(calendar.from_date(period.start, around.before), None)
    taken = None
    for missed in calendar.without_a_run(first, until, [*automatic.values(), *filter(None, [around.after])]):
        if missed.logical_date not in others:
            return _about(diagnosis, calendar, missed, around)
        taken = taken or _taken(calendar, missed, others[missed.logical_date])
    return taken if not automatic else None


def _taken(calendar: Calendar, missed: Occurrence, other: DatedRun) -> Finding:
    summary = Message(
        "{dag} gets no scheduled run for {date}, because {run} already has that logical date.",
        dag=calendar.dag.ref,
        date=other.date,
        run=other.run.ref,
    )
    evidence = [
        Evidence("dag_run", name, getattr(other.run, name), other.run.ref) for name in ("logical_date", "run_type")
    ]
    return Finding(other.run.ref, [Cause("date_taken", calendar.dag.ref, summary, evidence, [other.run.ref])], missed)


def _about(diagnosis: Diagnosis, calendar: Calendar, missed: Occurrence, around: Surroundings) -> Finding:
    dag, now, date = calendar.dag, diagnosis.facts.now, missed.logical_date
    automatic = [each for each in (around.before, *around.within, around.after) if each and each.is_automatic]
    before = next((each for each in reversed(automatic) if each.date < date), None)
    after = next((each for each in automatic if each.date > date), None)
    passed_over = PassedOver(diagnosis, calendar, missed, before, after)
    has_gone_on = after is not None and after.run.run_type == "scheduled"
    if not has_gone_on and (date >= dag.next_dagrun if dag.next_dagrun else missed.due > now):
        if missed.due > now:
            return Finding(dag.ref, [_not_due(dag.ref, missed)], missed, is_ahead=True)
        following = calendar.timetable.after(missed)
        is_too_old = not calendar.structure.catchup and following is not None and following.due <= now
        return Finding(dag.ref, [passed_over.catchup_off()] if is_too_old else [], missed, is_ahead=True)
    witness = after if after and not calendar.fits(after) else before if before and not calendar.fits(before) else None
    return Finding(dag.ref, [_schedule_changed(calendar, date, witness)] if witness else passed_over.causes(), missed)


def _not_due(dag: DagRef, missed: Occurrence) -> Cause:
    names = {"dag": dag, "date": missed.logical_date}
    summary = Message("The run of {dag} for {date} is not due yet.", **names)
    if missed.due > missed.logical_date:
        summary = sentences(
            Message("The run of {dag} for {date} is not due until {due}.", due=missed.due, **names),
            Message("A run starts when its data interval ends."),
        )
    return Cause("not_due", dag, summary, until=missed.due)


def _schedule_changed(calendar: Calendar, date: datetime, witness: DatedRun) -> Cause:
    summary = Message(
        "{date} is on the present schedule of {dag}. But {run} was created under another one, so it may not have "
        "been on the schedule then.",
        date=date,
        dag=calendar.dag.ref,
        run=witness.run.ref,
    )
    evidence = [Evidence("dag_run", "data_interval_end", witness.interval_end, witness.run.ref)]
    advice = Message("If you need that run, trigger the DAG with that logical date.")
    return Cause("off_schedule", calendar.dag.ref, summary, evidence, outlook=UNKNOWN, advice=advice, inferred=True)


def _not_scheduled(calendar: Calendar, period: Period, around: Surroundings) -> Finding:
    dag, start, end = calendar.dag.ref, calendar.structure.start_date, calendar.structure.end_date
    if start and period.end < start:
        summary = Message(
            "{dag} has no run for that date, which is before its `start_date`, {start}.", dag=dag, start=start
        )
        cause = Cause("start_date_in_future", dag, summary, [dag_key("start_date", start.isoformat())], [dag])
        if around.before and around.before.run.run_type == "scheduled" and not calendar.timetable.is_once:
            moved = Message(
                "But {run} is older still, so `start_date` has moved since, and the date may have been missed for "
                "another reason.",
                run=around.before.run.ref,
            )
            cause = replace(
                cause, summary=sentences(summary, moved), outlook=UNKNOWN, advice=_SET_IT_BACK, inferred=True
            )
        return Finding(dag, [cause])
    if end and period.start > end:
        summary = Message("{dag} has no run for that date, which is after its `end_date`, {end}.", dag=dag, end=end)
        return Finding(dag, [Cause("schedule_ended", dag, summary, [dag_key("end_date", end.isoformat())], [dag])])
    following = next(calendar.from_date(period.end, around.before), None)
    summary = sentences(
        Message(
            "The schedule of {dag}, {schedule}, has no such logical date.", dag=dag, schedule=calendar.timetable.written
        ),
        around.before and Message("The run before is {run}.", run=around.before.run.ref),
        following and Message("The next logical date is {date}.", date=following.logical_date),
    )
    evidence = [Evidence("dag", "timetable_description", calendar.dag.timetable_description)]
    return Finding(dag, [Cause("off_schedule", dag, summary, evidence, [dag])])


def _without_a_calendar(diagnosis: Diagnosis, ref: DagRef, period: Period) -> Finding:
    dag = diagnosis.facts.dags[ref.dag_id]
    if dag is None or dag.is_manual or (is_scheduled_on_assets(dag) and dag.next_dagrun is None):
        return Finding(ref, is_ahead=True)
    date, due = dag.next_dagrun, dag.next_dagrun_create_after
    if date and due and period.start <= date <= period.end:
        missed = Occurrence(date, due, due)
        return Finding(ref, [_not_due(ref, missed)] if due > diagnosis.facts.now else [], missed, is_ahead=True)
    if isinstance(diagnosis.facts.structures[ref.dag_id, None], NoStructure):
        summary = Message(
            "{dag} has no run for that date. Its schedule cannot be read from `serialized_dag`, so whether it should "
            "have one is unknown.",
            dag=ref,
        )
        advice = Message(
            "Get the file of {dag} parsed again, then ask about this date once more. The DAG processor's log shows "
            "any error.",
            dag=ref,
        )
    else:
        summary = Message(
            "{dag} has no run for that date, and whether it should have one is unknown. Its timetable is a custom "
            "one, which is never loaded here, or cannot be read.",
            dag=ref,
        )
        advice = Message("Open the calendar of {dag} in Airflow, which shows the runs that are planned.", dag=ref)
    evidence = [
        Evidence("dag", "timetable_description", dag.timetable_description),
        Evidence("dag", "next_dagrun", date),
    ]
    return Finding(ref, [Cause("unexplained", ref, summary, evidence, advice=advice)])
