"""The dates of a DAG's schedule, from Airflow's own timetable classes. A custom class is named and never imported."""

from __future__ import annotations

import importlib
import json
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any, Iterator, NamedTuple

import pendulum
from airflow.timetables.base import DataInterval, TimeRestriction
from dateutil.relativedelta import relativedelta

from airflow_meta_plugin.core.messages import Code

_PACKAGE = "airflow.timetables."
_ALLOWED = (
    "interval.CronDataIntervalTimetable",
    "interval.DeltaDataIntervalTimetable",
    "trigger.CronTriggerTimetable",
    "trigger.DeltaTriggerTimetable",
    "trigger.MultipleCronTriggerTimetable",
    "events.EventsTimetable",
    "simple.OnceTimetable",
)
# Their own `deserialize` would import the class that they wrap.
_WRAPPERS = (f"{_PACKAGE}datasets.DatasetOrTimeSchedule", f"{_PACKAGE}assets.AssetOrTimeSchedule")
_WEEK = timedelta(days=7)
_ONE_DAY = {"__type": "timedelta", "__var": 86400}
# An interval in months is walked step by step from the run before, and so is any schedule when the clocks change.
_MOST_STEPS = 2000


class StoredSchedule(NamedTuple):
    # None where Airflow 2 stored a `schedule_interval`.
    class_name: str | None
    # As JSON, so that it can be hashed.
    arguments: str
    zone: str | int


class Occurrence(NamedTuple):
    """A run that the schedule calls for."""

    logical_date: datetime
    interval_end: datetime
    due: datetime


class Unworkable(Exception):
    """The schedule's dates cannot be worked out."""


def stored_schedule(dag: dict[str, Any]) -> StoredSchedule:
    zone, stored = dag.get("timezone", "UTC"), dag.get("timetable")
    if stored is None:
        return StoredSchedule(None, json.dumps(dag.get("schedule_interval", _ONE_DAY), sort_keys=True), zone)
    if stored["__type"] in _WRAPPERS:
        stored = stored["__var"]["timetable"]
    # A custom class's arguments could hold anything.
    arguments = stored["__var"] if _is_allowed(stored["__type"]) else {}
    return StoredSchedule(stored["__type"], json.dumps(arguments, sort_keys=True), arguments.get("timezone", zone))


def _is_allowed(class_name: str) -> bool:
    return class_name.startswith(_PACKAGE) and class_name[len(_PACKAGE) :] in _ALLOWED


@dataclass(frozen=True)
class Timetable:
    """Its methods raise Unworkable."""

    _airflows: Any
    _zone: Any
    # As the DAG has it: cron lines, or an interval.
    written: Code

    @property
    def step(self) -> timedelta | relativedelta | None:
        """For a schedule that counts from the run before, and not by the clock."""
        return getattr(self._airflows, "_delta", None)

    @property
    def is_once(self) -> bool:
        return type(self._airflows).__name__ == "OnceTimetable"

    def from_date(self, date: datetime, start: datetime | None, anchor: Occurrence | None) -> Iterator[Occurrence]:
        """Those dated `date` or later, whatever `catchup` says. An interval counts from `anchor`, or else `start`."""
        if self.step is None:
            first = self._next(None, start) if self.is_once else self._to_walk_from(max(date, start or date), start)
        else:
            first = anchor or self._next(None, start or date)
            if first and isinstance(self.step, timedelta):
                skipped = max((date - first.logical_date) // self.step, 0) * self.step
                first = Occurrence(*(each + skipped for each in first))
        for _ in range(_MOST_STEPS):
            if first is None or first.logical_date >= date:
                return self.starting_with(first)
            first = self.after(first)
        raise Unworkable

    def _to_walk_from(self, date: datetime, start: datetime | None) -> Occurrence | None:
        """The first from that date on or, around a change of the clocks, an earlier one.

        There, the date that Airflow gets to from the run before can differ from the one that it would start with.
        """
        first = self._next(None, date)
        if (
            first is None
            or len({each.astimezone(self._zone).utcoffset() for each in (date - _WEEK, first.due + _WEEK)}) < 2
        ):
            return first
        second = self.after(first)
        look_back = max(2 * (second.logical_date - first.logical_date) if second else _WEEK, timedelta(hours=3))
        while True:
            since = max(date - look_back, start or date - look_back)
            earlier = self._next(None, since)
            following = earlier and self.after(earlier)
            if since == start or look_back > _WEEK or (following and following.logical_date < date):
                return earlier
            look_back *= 2

    def starting_with(self, occurrence: Occurrence | None) -> Iterator[Occurrence]:
        while occurrence:
            yield occurrence
            occurrence = self.after(occurrence)

    def after(self, occurrence: Occurrence) -> Occurrence | None:
        following = self._next(DataInterval(*map(_for_airflow, occurrence[:2])), None)
        if following and following.logical_date <= occurrence.logical_date:
            raise Unworkable
        return following

    def date_due_at(self, due: datetime) -> datetime:
        """The logical date of the run that is due then, if one is."""
        try:
            interval = self._airflows.infer_manual_data_interval(run_after=_for_airflow(due))
        except Exception as error:
            raise Unworkable from error
        return _plain(interval.start) if interval.end == due else due

    def _next(self, last: Any, earliest: datetime | None) -> Occurrence | None:
        # Without `catchup`, it would jump to the present.
        restriction = TimeRestriction(earliest and _for_airflow(earliest), None, catchup=True)
        try:
            info = self._airflows.next_dagrun_info(last_automated_data_interval=last, restriction=restriction)
            return info and Occurrence(*map(_plain, (*info.data_interval, info.run_after)))
        except Exception as error:
            # Airflow, croniter and pendulum each raise errors of their own for a date that never comes.
            raise Unworkable from error


@lru_cache(maxsize=1024)
def timetable_of(stored: StoredSchedule) -> Timetable | None:
    """None for a custom timetable, a damaged one, and a schedule that does not go by time."""
    arguments = json.loads(stored.arguments)
    try:
        zone = pendulum.timezone(stored.zone)
        if stored.class_name is None:
            return _from_interval(arguments, zone)
        if not _is_allowed(stored.class_name):
            return None
        module, _, name = stored.class_name.rpartition(".")
        built = getattr(importlib.import_module(module), name).deserialize(arguments)
        return Timetable(built, zone, Code(built.summary))
    except Exception:
        # Each class has errors of its own for arguments that it cannot use.
        return None


def _from_interval(interval: Any, zone: Any) -> Timetable | None:
    """Airflow 2 keeps a plain `schedule` as it was written."""
    create_timetable = importlib.import_module("airflow.models.dag").create_timetable
    if interval in (None, "@continuous", "Dataset"):
        return None
    if isinstance(interval, dict):
        value = interval["__var"]
        if interval["__type"] == "timedelta":
            interval = timedelta(seconds=value)
        elif "weekday" in value:
            return None
        else:
            interval = relativedelta(**value)
    return Timetable(create_timetable(interval, zone), zone, Code(str(interval)))


def _for_airflow(instant: datetime) -> Any:
    return pendulum.instance(instant.astimezone(timezone.utc))


def _plain(instant: Any) -> datetime:
    utc = instant.astimezone(timezone.utc)
    return datetime.combine(utc.date(), utc.time(), timezone.utc)
