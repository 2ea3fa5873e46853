"""Merges the records of a task instance's tries, so that each is counted once.

One try can be in `task_instance`, `task_instance_history`, `task_fail` and `log` at once. The first two number
it. `task_fail` never does, and `log` only from Airflow 2.10, so those are matched by time.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Any, Sequence

from airflow_meta_plugin.lineage.results import Attempt
from airflow_meta_plugin.metadb.installed import Behaviour

ENDING_EVENTS = ("success", "failed", "skipped", "up_for_retry")

# An event is logged just after the time that it reports; on Airflow 3, by another machine.
_LOG_LAG = timedelta(seconds=5)
_PAUSED_MID_TRY = ("up_for_reschedule", "deferred", "sensing")
_NOT_STARTED = ("scheduled", "queued")
# In these states the row's dates belong to an earlier try, or to none.
_NOT_A_TRY = (None, *_NOT_STARTED, "upstream_failed", "removed")
_EPOCH = datetime.min.replace(tzinfo=timezone.utc)


@dataclass
class _Try:
    number: int | None
    state: str
    start: datetime | None
    end: datetime | None
    hostname: str | None = None
    sources: list[str] = field(default_factory=list)

    @property
    def time(self) -> datetime:
        return self.end or self.start or _EPOCH


def tries_started(instance: Any, behaviour: Behaviour) -> int:
    stored = instance.try_number or 0
    if behaviour.numbers_tries_when_scheduled:
        return max(0, stored - (instance.state in _NOT_STARTED))
    return stored + (instance.state in _PAUSED_MID_TRY)


def merge_attempts(
    instance: Any, history: Sequence[Any], failures: Sequence[Any], events: Sequence[Any], behaviour: Behaviour
) -> list[Attempt]:
    """`failures` and `events` are oldest first."""
    started = tries_started(instance, behaviour)
    tries = _numbered_tries(instance, started, history)
    for failure in failures:
        _add_failure(tries, failure)
    _drop_repeated_reports(tries, started)
    _add_logged_endings(tries, _logged_endings(events), started)
    return [_attempt(each) for each in _in_order_and_numbered(tries, started)]


def _outcome(state: str) -> str:
    return "failed" if state == "up_for_retry" else state


def _numbered_tries(instance: Any, started: int, history: Sequence[Any]) -> list[_Try]:
    current = [] if instance.state in _NOT_A_TRY else [(started, instance, "task_instance")]
    tries: dict[int, _Try] = {}
    for number, row, source in [*((row.try_number, row, "task_instance_history") for row in history), *current]:
        # Try 0 is a task that was cleared, marked or skipped without ever running.
        if number > 0 and row.state not in _NOT_A_TRY:
            ended = row.end_date if row.state in ENDING_EVENTS else None
            tries.setdefault(number, _Try(number, _outcome(row.state), row.start_date, ended, row.hostname or None))
            tries[number].sources.append(source)
    return list(tries.values())


def _add_failure(tries: list[_Try], failure: Any) -> None:
    unmatched = [each for each in tries if "task_fail" not in each.sources]
    same_end = [each for each in unmatched if each.end and each.end == failure.end_date]
    same_start = [each for each in unmatched if each.end and each.start and each.start == failure.start_date]
    match = next(iter(same_end), None)
    if match is None:
        match = _Try(None, "failed", failure.start_date, failure.end_date)
        # A try that fails in the queue keeps the start of the try before, so an equal start is weaker evidence.
        if same_start and same_start[0].state != "failed":
            match = same_start[0]
            match.end = failure.end_date
        else:
            tries.append(match)
    # A later mark changes the task's state, but not how its try ended.
    match.state = "failed"
    match.sources.append("task_fail")


def _drop_repeated_reports(tries: list[_Try], started: int) -> None:
    """Airflow can report one lost try several times, each with a new end."""
    for each in [each for each in tries if each.number is None and each.start]:
        twin = next((other for other in tries if other is not each and other.start == each.start), None)
        if twin and len(tries) > started:
            tries.remove(each)
            twin.sources = list(dict.fromkeys([*twin.sources, "task_fail"]))


def _logged_endings(events: Sequence[Any]) -> list[_Try]:
    endings, start = [], None
    for event in events:
        if event.event == "running":
            start = start or event.dttm
        elif event.event in ENDING_EVENTS:
            endings.append(_Try(event.try_number, _outcome(event.event), start, event.dttm, sources=["log"]))
            start = None
    return endings


def _add_logged_endings(tries: list[_Try], endings: list[_Try], started: int) -> None:
    # Closest pairs first: with short retry delays, several tries end within the lag of each other.
    pairs = [(_distance(each, ending), each, ending) for each in tries for ending in endings]
    matched: set[int] = set()
    for _, each, ending in sorted(
        (pair for pair in pairs if pair[0] is not None), key=lambda pair: pair[0] or timedelta(0)
    ):
        if "log" not in each.sources and id(ending) not in matched:
            matched.add(id(ending))
            each.sources.append("log")
            if "task_fail" not in each.sources:
                each.state = ending.state
    # The log outlives a deleted run of the same id, so it only fills in tries that Airflow has counted.
    for ending in reversed([ending for ending in endings if id(ending) not in matched]):
        taken = [each.number for each in tries]
        fits = ending.number is None or (0 < ending.number <= started and ending.number not in taken)
        if fits and len(tries) < started:
            tries.append(ending)


def _distance(known: _Try, ending: _Try) -> timedelta | None:
    """How far a logged ending is from a known try's end; None if it is not that try's."""
    if known.end is None:
        return None
    gap = abs(ending.time - known.end)
    if known.number is not None and ending.number is not None:
        is_this_try = known.number == ending.number and ending.time >= (known.start or known.end) - _LOG_LAG
        return gap if is_this_try else None
    during = known.start is not None and known.start <= ending.time <= known.end
    return gap if gap <= _LOG_LAG or during else None


def _in_order_and_numbered(tries: list[_Try], started: int) -> list[_Try]:
    ordered = sorted((each for each in tries if each.number), key=lambda each: each.number or 0)
    for loose in sorted((each for each in tries if not each.number), key=lambda each: each.time):
        later = (
            index for index, each in enumerate(ordered) if each.number and (each.end is None or each.time > loose.time)
        )
        ordered.insert(next(later, len(ordered)), loose)
    # Number a stretch of tries only where it exactly fills the numbers between its neighbours.
    previous, stretch = 0, []
    for each in [*ordered, _Try(started + 1, "", None, None)]:
        if each.number is None:
            stretch.append(each)
            continue
        if len(stretch) == each.number - previous - 1:
            for number, loose in enumerate(stretch, previous + 1):
                loose.number = number
        previous, stretch = each.number, []
    return ordered


def _attempt(merged: _Try) -> Attempt:
    duration = (merged.end - merged.start).total_seconds() if merged.start and merged.end else None
    return Attempt(
        merged.number,
        merged.state,
        merged.start,
        merged.end,
        duration,
        merged.hostname,
        merged.sources[0],
        merged.sources,
    )
