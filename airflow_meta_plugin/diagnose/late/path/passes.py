"""A task instance's tries, grouped into passes. A pass is its tries from one clear to the next."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Iterator, Mapping, NamedTuple, Sequence

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.model.facts.rows import RunTasks, Task, TaskKey
from airflow_meta_plugin.model.structure import DagStructure, TaskStructure
from airflow_meta_plugin.model.timing.runs import TimedRun, usable
from airflow_meta_plugin.model.timing.tries import EarlierTry
from airflow_meta_plugin.model.tries import FAILED

# How far the clocks of two machines may differ, and how long a scheduler may take over one step.
JITTER = timedelta(seconds=5)
_NOT_STARTED = (None, "scheduled", "queued")


class Try(NamedTuple):
    """Any of its times may be unknown. `end` is None while it is under way."""

    state: str | None
    scheduled: datetime | None = None
    queued: datetime | None = None
    start: datetime | None = None
    end: datetime | None = None
    first_poke: datetime | None = None
    max_tries: int | None = None

    @property
    def began(self) -> datetime | None:
        return min(filter(None, (self.scheduled, self.queued, self.start, self.first_poke, self.end)), default=None)

    @property
    def took_no_time(self) -> bool:
        """Airflow reads the clock twice as it dates a task that no worker ran: one that is empty, skipped or marked."""
        return bool(self.start and self.end and self.end - self.start < timedelta(milliseconds=1))

    @property
    def has_failed(self) -> bool:
        return self.state in FAILED


@dataclass(eq=False)
class Pass:
    task: Task
    structure: TaskStructure | None
    tries: list[Try]
    # The pass before the clear.
    before: Pass | None
    # An unfinished pass lasts until the run's end, or now.
    began: datetime
    end: datetime
    is_open: bool

    @property
    def state(self) -> str | None:
        return self.tries[-1].state

    @property
    def has_run(self) -> bool:
        """Airflow gives dates to a task that it skips or marks `upstream_failed`, although that never ran."""
        return self.state != "upstream_failed" and (self.state != "skipped" or not self.tries[-1].took_no_time)


@dataclass(eq=False)
class RunRecords:
    """All that is known of one run's time, from `due` to `end`."""

    timed: TimedRun
    due: datetime
    end: datetime
    tasks: RunTasks
    structure: DagStructure | None
    earlier: Mapping[TaskKey, Sequence[EarlierTry]] = field(default_factory=dict)
    # None if they could not be read.
    pokes: Mapping[TaskKey, Sequence[datetime]] | None = None
    _passes: dict[str, list[Pass]] = field(default_factory=dict)

    @property
    def queued(self) -> datetime | None:
        """When the run was created, or last cleared."""
        return self.known(self.timed.run.queued_at)

    @property
    def started(self) -> datetime | None:
        return self.known(self.timed.run.start_date)

    def passes(self, task_id: str) -> list[Pass]:
        """Of all its map indexes."""
        if task_id not in self._passes:
            rows = self.tasks.get(task_id, {}).values()
            self._passes[task_id] = [each for task in rows if task.state != "removed" for each in self._of(task)]
        return self._passes[task_id]

    def every_pass(self) -> Iterator[Pass]:
        return (each for task_id in self.tasks for each in self.passes(task_id))

    @cached_property
    def first_end(self) -> datetime:
        return min((each.end for each in self.every_pass() if not each.is_open), default=self.end)

    def known(self, time: datetime | None) -> datetime | None:
        """None for a time that cannot belong to this run."""
        return time if time and self.due - JITTER <= time <= self.end + JITTER else None

    def _of(self, task: Task) -> Iterator[Pass]:
        structure = self.structure.tasks.get(task.task_id) if self.structure else None
        groups: list[list[Try]] = []
        for each in self._tries(task):
            if not groups or self._was_cleared(task, structure, groups[-1], each):
                groups.append([])
            groups[-1].append(each)
        before = None
        for tries in groups:
            last = tries[-1]
            is_open = tries is groups[-1] and last.end is None
            end = self.end if is_open else last.end
            began = tries[0].began or (self.end if task.state not in FINISHED and self.timed.run.is_live else None)
            if began and end:
                before = Pass(task, structure, tries, before, began, max(began, end), is_open)
                yield before

    def _was_cleared(self, task: Task, structure: TaskStructure | None, tries: list[Try], following: Try) -> bool:
        last, records = tries[-1], self.earlier.get(task.key, ())
        if not last.has_failed:
            return True
        if last.max_tries is not None and following.max_tries is not None and last.max_tries < following.max_tries:
            return True
        restarted = self.started or self.queued
        if restarted and last.end and last.end < restarted <= (following.began or self.end):
            return True
        allowed = records[0].max_tries_now if records and last.max_tries is None else None
        return bool(structure and allowed and allowed > structure.retries and len(tries) > structure.retries)

    def _tries(self, task: Task) -> list[Try]:
        records = self.earlier.get(task.key, ())
        tries = self._recorded(records) if records else []
        current = self._current(task, tries, records[0].max_tries_now if records else None)
        pokes = [each for each in self.pokes.get(task.key, ()) if self.known(each)] if self.pokes else []
        return _with_pokes([*tries, *current], pokes) if pokes else [*tries, *current]

    def _as_try(self, row: Task | EarlierTry, max_tries: int | None) -> Try:
        stored = (row.scheduled_dttm, row.queued_dttm, row.start_date, row.end_date)
        scheduled, queued, start, end = map(self.known, stored)
        state = row.state if isinstance(row, Task) else row.state or "failed"
        return Try(state, scheduled, queued, start, end, max_tries=max_tries)

    def _recorded(self, records: Sequence[EarlierTry]) -> list[Try]:
        tries: list[Try] = []
        # Of two records of one try, the history's has more. Try 0 was cleared without having run.
        for row in sorted(records, key=lambda row: row.try_number is None):
            each = self._as_try(row, row.max_tries)
            is_new = row.try_number is not None or not any(_are_one(each, known) for known in tries)
            if each.end and row.try_number != 0 and row.state != "upstream_failed" and is_new:
                tries.append(each)
        tries.sort(key=lambda each: each.end or self.end)
        # A try that fails in the queue keeps the start of the try before.
        starts = [None, *(each.start for each in tries)]
        return [each._replace(start=None) if each.start == start else each for each, start in zip(tries, starts)]

    def _current(self, task: Task, tries: list[Try], max_tries: int | None) -> list[Try]:
        """What the task instance's row adds. Until a try starts, the row keeps the dates of the try before."""
        row = self._as_try(task, max_tries)
        _, scheduled, queued, start, end = row[:5]
        if task.state in (*FINISHED, "up_for_retry"):
            outlives_the_run = (usable(task.end_date) or self.end) > self.end and row.began
            if not (end or outlives_the_run):
                return [row._replace(end=start or queued)] if start or queued else []
            if tries and _are_one(row, tries[-1]):
                known = tries.pop()
                row = row._replace(state=known.state, start=known.start, max_tries=known.max_tries)
            elif tries and start and start == tries[-1].start:
                row = row._replace(start=None)
            return [row, Try(task.state, max_tries=max_tries)] if task.state == "up_for_retry" else [row]
        if task.state not in _NOT_STARTED:
            return [row._replace(end=None)]
        is_asleep = bool(
            self.pokes and any(each >= _last_end(tries, self.due) for each in self.pokes.get(task.key, ()))
        )
        if task.state and start and (is_asleep or not end) and all(start != each.start for each in tries):
            return [row._replace(end=None)]
        # Before Airflow 2.10, this is the only record of a success that was cleared.
        is_unrecorded = start and end and not any(_are_one(row, each) for each in tries)
        cleared = (
            [Try("success", None, queued if task.state != "queued" else None, start, end)] if is_unrecorded else []
        )
        waiting = Try(task.state, scheduled if task.state else None, queued if task.state == "queued" else None)
        return [*cleared, waiting._replace(max_tries=max_tries)]


def _are_one(one: Try, other: Try) -> bool:
    """Airflow reads the clock again for each record of a try's end."""
    ends_alike = one.end and other.end and abs(one.end - other.end) <= JITTER
    return bool(ends_alike and (one.start == other.start or None in (one.start, other.start)))


def _last_end(tries: list[Try], otherwise: datetime) -> datetime:
    return (tries[-1].end if tries else None) or otherwise


def _with_pokes(tries: list[Try], pokes: list[datetime]) -> list[Try]:
    """Each poke overwrites a sensor's start."""
    found: list[Try] = []
    for each in tries:
        after = found[-1].end if found else None
        own = (poke for poke in pokes if (not after or poke >= after) and (not each.end or poke <= each.end))
        found.append(each._replace(first_poke=next(own, None)))
    return found
