"""Cuts a run's time into spans, along its critical path. Each starts where the last ended, so they always add up."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Iterable, Mapping, Sequence

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.diagnose.late.path.passes import JITTER, Pass, RunRecords, Try
from airflow_meta_plugin.diagnose.late.path.steps import PathStep
from airflow_meta_plugin.model.facts.rows import TaskKey
from airflow_meta_plugin.model.facts.store import GRACE

# A worker's clock may be behind the scheduler's.
_CLOCKS_DIFFER = timedelta(seconds=1)
_ASKS_A_PERSON = re.compile("HITL|^ApprovalOperator")


class Kind(enum.Enum):
    RUN_WAIT = "run_wait"
    SCHEDULING = "scheduling"
    SLOT_WAIT = "slot_wait"
    QUEUE_WAIT = "queue_wait"
    RUNNING = "running"
    RETRIES = "retries"
    SENSOR_WAIT = "sensor_wait"
    PERSON_WAIT = "person_wait"
    UNKNOWN = "unknown"

    @property
    def label(self) -> Message:
        return _KIND_LABELS[self]


_KIND_LABELS = {
    Kind.RUN_WAIT: Message("Waiting to start"),
    Kind.SCHEDULING: Message("Scheduling"),
    Kind.SLOT_WAIT: Message("Pool or limit"),
    Kind.QUEUE_WAIT: Message("In the queue"),
    Kind.RUNNING: Message("Running"),
    Kind.RETRIES: Message("Failed tries and retry delays"),
    Kind.SENSOR_WAIT: Message("Sensor, deferral or child run"),
    Kind.PERSON_WAIT: Message("Waiting for a person"),
    Kind.UNKNOWN: Message("Not recorded"),
}


@dataclass(frozen=True, eq=False)
class Span:
    kind: Kind
    start: datetime
    end: datetime
    # None for the run's own time.
    of: Pass | None = None
    inferred: bool = False
    # A wait so long that a full pool or limit may be the cause. Only the tasks that overlapped can tell.
    may_be_held: bool = False
    # The pool, or the name of the limit, and who held it or was waited for.
    limit: Ref | str | None = None
    culprits: Sequence[Ref] = ()
    # At today's size, the pool was not full.
    had_room: bool = False
    # What it waited for had already ended.
    overslept: bool = False

    @property
    def length(self) -> timedelta:
        return self.end - self.start


def spans_of(run: RunRecords, path: Sequence[PathStep], until: datetime | None = None) -> list[Span]:
    """From when the run was due to its end, or to `until`."""
    cutter = _Cutter(run, run.due, until or run.end)
    for step in path:
        cutter.step(step)
    cutter.rest(has_tasks=bool(path))
    return cutter.spans


def spans_of_step(run: RunRecords, step: PathStep) -> list[Span]:
    cutter = _Cutter(run, step.after.end if step.after else run.due, run.end)
    cutter.step(step)
    return cutter.spans


def joined(spans: Iterable[Span]) -> list[Span]:
    """Neighbours that say the same become one."""
    found: list[Span] = []
    for span in spans:
        last = found[-1] if found else None
        if last and (last.kind, last.of, last.limit) == (span.kind, span.of, span.limit):
            culprits = list(dict.fromkeys([*last.culprits, *span.culprits]))
            found[-1] = replace(last, end=span.end, inferred=last.inferred or span.inferred, culprits=culprits)
        else:
            found.append(span)
    return found


def cut_at_requeues(wait: Span, queued: Mapping[TaskKey, Sequence[datetime]]) -> list[Span]:
    """Airflow queues a task again if no worker takes it, which overwrites when it was first queued."""
    times = queued.get(wait.of.task.key, ()) if wait.of and wait.limit is None else ()
    first = min((max(each, wait.start) for each in times if wait.start - JITTER <= each < wait.end), default=None)
    if first is None:
        return [wait]
    in_queue = replace(wait, kind=Kind.QUEUE_WAIT, start=first, inferred=True)
    return [replace(wait, kind=Kind.SCHEDULING, end=first), in_queue] if first > wait.start else [in_queue]


class _Cutter:
    def __init__(self, run: RunRecords, start: datetime, end: datetime) -> None:
        self._run, self._at, self._end = run, start, end
        self._of: Pass | None = None
        self.spans: list[Span] = []

    def step(self, step: PathStep) -> None:
        own = step.of
        if step.was_cleared:
            self._of = step.after if step.after and step.after.state == "failed" else own
            self._until_cleared(own)
        elif step.after is None:
            self._until_started(own)
        self._of = own
        if step.follows_a_gap and own.began - self._at > JITTER:
            self._of = None
            self._cut(Kind.UNKNOWN, own.began)
            self._of = own
        for number, each in enumerate(own.tries):
            if number:
                self._retry_delay(own, each)
            else:
                self._first_wait(own, each)
            self._work(own, each)

    def rest(self, *, has_tasks: bool) -> None:
        self._of, run = None, self._run
        if not has_tasks:
            self._cut(Kind.RUN_WAIT, run.started or (self._end if run.timed.run.state == "queued" else None))
        elif run.queued and run.queued > self._at and (run.started or self._end) >= run.queued:
            self._cut(Kind.PERSON_WAIT, run.queued)
            self._cut(Kind.RUN_WAIT, run.started or self._end)
        left = self._end - self._at
        is_placed = left <= JITTER or (has_tasks and left <= GRACE)
        self._cut(Kind.SCHEDULING if is_placed else Kind.UNKNOWN, self._end, inferred=is_placed and left > JITTER)

    def _until_started(self, first: Pass) -> None:
        run, self._of = self._run, None
        if run.timed.run.state == "queued" and first.began >= self._end:
            self._cut(Kind.RUN_WAIT, self._end)
        elif run.started and run.started <= first.began + JITTER:
            if run.queued and _has_lost_tries(first) and run.queued - self._at > JITTER:
                self._cut(Kind.UNKNOWN, run.queued)
            self._cut(Kind.RUN_WAIT, min(run.started, first.began))
        elif first.began - self._at > 2 * JITTER:
            # A clear has overwritten the run's first start.
            self._cut(Kind.UNKNOWN, first.began)
        else:
            self._cut(Kind.RUN_WAIT, first.began, inferred=True)

    def _until_cleared(self, own: Pass) -> None:
        run = self._run
        if not (run.queued and self._at <= run.queued <= own.began + JITTER):
            # Only the run's last clear has a time.
            self._cut(Kind.PERSON_WAIT, own.began, inferred=True)
            return
        self._cut(Kind.PERSON_WAIT, run.queued)
        self._of = None
        self._cut(Kind.RUN_WAIT, min(run.started or own.began, own.began))

    def _first_wait(self, own: Pass, first: Try) -> None:
        if _has_lost_tries(own) and own.began - self._at > 2 * JITTER and not self._was_just_cleared():
            self._cut(Kind.UNKNOWN, own.began)
        if self._has_lost_pokes(own, first):
            return
        if _was_queued_again(first):
            self._wait(Kind.SCHEDULING, first.first_poke or first.start)
            return
        if first.start is None and first.end and (first.state == "success" or not first.queued):
            self._wait(Kind.SCHEDULING, first.queued)
            return
        self._wait(Kind.SCHEDULING, first.scheduled)
        queued = first.queued or first.start or first.end or self._end
        is_long = queued - self._at > JITTER
        if is_long and first.scheduled:
            self._wait(Kind.SLOT_WAIT, queued)
        elif is_long and not first.queued and first.start and own.has_run and not first.took_no_time:
            # It may have waited for the scheduler or for a worker.
            self._wait(Kind.UNKNOWN, queued)
        else:
            self._wait(Kind.SCHEDULING, queued)
        self._cut(Kind.QUEUE_WAIT, first.start or first.end or self._end)

    def _retry_delay(self, own: Pass, retry: Try) -> None:
        if self._has_lost_pokes(own, retry):
            self._cut(Kind.RETRIES, self._at + own.structure.retry_delay if own.structure else None, inferred=True)
            return
        is_overwritten = _was_queued_again(retry)
        queued = (None if is_overwritten else retry.queued) or retry.first_poke or retry.start or retry.end or self._end
        delay_ended = None if is_overwritten else retry.scheduled
        if delay_ended is None and own.structure and not own.structure.backoff:
            delay_ended = self._at + own.structure.retry_delay
        self._cut(Kind.RETRIES, min(delay_ended or queued, queued))
        self._wait(Kind.RETRIES, queued)
        started = retry.first_poke or retry.start or retry.end or self._end
        self._cut(Kind.RETRIES if retry.has_failed and started - self._at <= JITTER else Kind.QUEUE_WAIT, started)

    def _work(self, own: Pass, one: Try) -> None:
        end, structure = one.end or self._end, own.structure
        is_sensor = bool(one.first_poke or (structure and structure.is_sensor))
        is_deferred = one.state in ("deferred", "awaiting_input") or _was_queued_again(one)
        if one.start is None and one.first_poke is None:
            self._cut(Kind.UNKNOWN, end)
        elif one.has_failed and not (is_sensor and one is own.tries[-1]):
            self._cut(Kind.RETRIES, end)
        elif is_sensor:
            self._cut(Kind.SENSOR_WAIT, end, inferred=self._has_lost_pokes(own, one))
        elif is_deferred:
            # Nothing records when it deferred, nor when it started again.
            asks = structure and _ASKS_A_PERSON.search(structure.operator)
            resumed = (one.scheduled or one.queued) if _was_queued_again(one) and one.state != "deferred" else end
            self._cut(Kind.PERSON_WAIT if asks else Kind.SENSOR_WAIT, resumed, inferred=True)
            self._cut(Kind.RUNNING, end, inferred=True)
        else:
            self._cut(Kind.RUNNING, end)

    def _has_lost_pokes(self, own: Pass, one: Try) -> bool:
        """Whether the try may be a rescheduled sensor's, whose start is only that of its last poke."""
        if not (own.structure and own.structure.reschedules and one.start) or one.first_poke:
            return False
        was_cleared = one is own.tries[-1] and own.task.start_date != one.start
        return self._run.pokes is None or was_cleared or (BEHAVIOUR.retry_deletes_reschedules and one.has_failed)

    def _was_just_cleared(self) -> bool:
        return (
            self._run.queued is not None and self._run.queued > self._run.due + JITTER and self._at >= self._run.queued
        )

    def _wait(self, kind: Kind, until: datetime | None) -> None:
        is_long = until is not None and min(until, self._end) - self._at > JITTER
        inferred = is_long and kind in (Kind.SCHEDULING, Kind.SLOT_WAIT)
        self._cut(kind, until, inferred=inferred, may_be_held=is_long)

    def _cut(self, kind: Kind, until: datetime | None, *, inferred: bool = False, may_be_held: bool = False) -> None:
        if until and min(until, self._end) > self._at:
            self.spans.append(Span(kind, self._at, min(until, self._end), self._of, inferred, may_be_held))
            self._at = self.spans[-1].end


def _was_queued_again(one: Try) -> bool:
    """After a deferral, or for a further poke. That overwrites when it was first scheduled and queued."""
    began, again = one.first_poke or one.start, max(filter(None, (one.scheduled, one.queued)), default=None)
    is_resuming = one.state in ("scheduled", "queued")
    return began is not None and bool(one.first_poke or is_resuming or (again and again - began > _CLOCKS_DIFFER))


def _has_lost_tries(own: Pass) -> bool:
    """Whether Airflow counts earlier tries of which no record is left."""
    is_only_pass = own.before is None and own.task.end_date == own.tries[-1].end
    counts_pokes = any(each.first_poke for each in own.tries) or bool(own.structure and own.structure.reschedules)
    return is_only_pass and not counts_pokes and (own.task.try_number or 0) > len(own.tries)
