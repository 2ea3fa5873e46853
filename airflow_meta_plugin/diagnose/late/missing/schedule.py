"""A DAG's schedule as `why` shows it: as written, with its next runs and the dates that it skipped lately."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from functools import partial
from itertools import islice
from typing import Iterator

from airflow_meta_plugin.core.errors import Unreadable
from airflow_meta_plugin.core.messages import Code, Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late.missing.calendar import Calendar, calendar_of
from airflow_meta_plugin.model.facts.reading.assets import is_scheduled_on_assets
from airflow_meta_plugin.model.facts.reading.dated_runs import DatedRun, recent_runs
from airflow_meta_plugin.model.structure import DagStructure
from airflow_meta_plugin.sources.timetables import Occurrence, Unworkable

_NEXT_RUNS, _MOST_SKIPPED = 3, 10
_INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class NextRun:
    logical_date: datetime
    due: datetime


@dataclass(frozen=True)
class Schedule:
    # For a custom timetable, its class.
    written: Code
    description: str | None
    time_zone: str
    catchup: bool
    start_date: datetime | None
    end_date: datetime | None
    # False for a custom timetable: only the scheduler's own next run is known then.
    has_known_dates: bool = False
    next_runs: list[NextRun] = field(default_factory=list)
    # The latest first. None where that cannot be told.
    skipped: list[datetime] | None = None
    more_skipped: bool = False

    @property
    def summary(self) -> Message:
        values: dict[str, object] = {"written": self.written, "zone": Code(self.time_zone)}
        return sentences(
            Message("The schedule is {written}, in the time zone {zone}.", **values),
            self.description and Message("Airflow reads that as: {text}.", text=self.description),
            Message("With `catchup=True`, every date gets a run.")
            if self.catchup
            else Message("With `catchup=False`, only the latest date that is due gets a run."),
            self.end_date and Message("It ends at {end}.", end=self.end_date),
            not self.has_known_dates
            and Message("Later dates are unknown, as Diagnostics works out only Airflow's built-in timetables."),
        )


def schedule_of(diagnosis: Diagnosis, dag_id: str) -> Schedule | None:
    """For a DAG that has been judged. None unless it runs by time."""
    dag, structure = diagnosis.facts.dags[dag_id], diagnosis.facts.structures.get((dag_id, None))
    if dag is None or dag.is_manual or not isinstance(structure, DagStructure):
        return None
    calendar, stored = calendar_of(diagnosis, dag_id), structure.schedule
    if calendar is None and is_scheduled_on_assets(dag) and dag.next_dagrun is None:
        return None
    date, due = dag.next_dagrun, dag.next_dagrun_create_after
    shown = Schedule(
        calendar.timetable.written if calendar else Code(stored.class_name or stored.arguments.strip('"')),
        dag.timetable_description or None,
        _zone_name(stored.zone),
        structure.catchup,
        structure.start_date,
        structure.end_date,
        next_runs=[NextRun(date, due)] if date and due else [],
    )
    if calendar is None:
        return shown
    with suppress(Unworkable, Unreadable, OverflowError):
        coming = calendar.until_its_end(calendar.timetable.starting_with(calendar.planned))
        next_runs = [NextRun(each.logical_date, each.due) for each in islice(coming, _NEXT_RUNS)]
        shown = replace(shown, has_known_dates=True, next_runs=next_runs)
        has_never_run = dag.next_dagrun and not dag.last_scheduled_date
        if not has_never_run and diagnosis.redactor.may_read(Ref.run(dag_id, "")):
            runs = diagnosis.load.reads.needed(
                Message("The dates that it skipped"), partial(recent_runs, dag_id=dag_id)
            )
            skipped = list(islice(_skipped(calendar, runs, diagnosis.facts.now), _MOST_SKIPPED + 1))
            shown = replace(shown, skipped=skipped[:_MOST_SKIPPED], more_skipped=len(skipped) > _MOST_SKIPPED)
    return shown


def _zone_name(zone: str | int) -> str:
    """Airflow stores a fixed offset as seconds."""
    if isinstance(zone, int) and abs(zone) < timedelta(days=1).total_seconds():
        return str(timezone(timedelta(seconds=zone)))
    return str(zone)


def _skipped(calendar: Calendar, runs: list[DatedRun], now: datetime) -> Iterator[datetime]:
    """The dates after its recent scheduled runs that the scheduler has passed over, the latest first."""
    until = calendar.dag.next_dagrun
    for run in reversed([each for each in runs if each.run.run_type == "scheduled"]):
        if until and until > run.date and run.interval_end != until:
            first = calendar.timetable.after(run.occurrence)
            if first and first.logical_date < until:
                if not calendar.fits(run):
                    return
                last = _last_before(calendar, first, until - _INSTANT, run, runs)
                yield from (each.logical_date for each in reversed(last) if each.due <= now)
        until = min(run.date, until or run.date)


def _last_before(
    calendar: Calendar, first: Occurrence, until: datetime, before: DatedRun, others: list[DatedRun]
) -> list[Occurrence]:
    """More than are shown, if there are so many. A gap can be a year of minutes, so this starts near its end."""
    taken = {each.date for each in others}
    runs = [each for each in others if each.is_automatic]
    second = calendar.timetable.after(first)
    look_back = (second.logical_date - first.logical_date) * (_MOST_SKIPPED + 2) if second else timedelta(0)
    while True:
        is_all = not look_back or until - first.logical_date <= look_back
        start = first if is_all else next(calendar.from_date(until - look_back, before), None)
        found = [each for each in calendar.without_a_run(start, until, runs) if each.logical_date not in taken]
        if is_all or len(found) > _MOST_SKIPPED:
            return found
        look_back *= 2
