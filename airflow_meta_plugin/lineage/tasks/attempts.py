"""Merges the records of a task instance's tries, so that each is counted once.

One try can be in `task_instance`, `task_instance_history`, `task_fail` and `log` at once. The first two have
its number. `task_fail` never has, and `log` only from Airflow 2.10, so those are matched by time.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from typing import Callable, Mapping, Sequence

from airflow_meta_plugin.db.release.installed import Behaviour
from airflow_meta_plugin.lineage.results import Attempt
from airflow_meta_plugin.lineage.rows import HistoryRow, InstanceDetails, LogRow, TaskFailRow

ENDING_EVENTS = ("success", "failed", "skipped", "up_for_retry")

# An event is logged just after the time that it reports; on Airflow 3, by another machine.
_LOG_LAG = timedelta(seconds=5)
_PAUSED_MID_TRY = ("up_for_reschedule", "deferred", "sensing")
_NOT_STARTED = ("scheduled", "queued")
# In these states the row's dates belong to an earlier try, or to none.
_NOT_A_TRY = (None, *_NOT_STARTED, "upstream_failed", "removed")
_EPOCH = datetime.min.replace(tzinfo=timezone.utc)


@dataclass(eq=False)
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


@dataclass(frozen=True)
class TryRecords:
    instance: InstanceDetails
    history: Sequence[HistoryRow]
    # These two are oldest first.
    failures: Sequence[TaskFailRow]
    events: Sequence[LogRow]
    # By try number. Airflow overwrites a sensor's start at each poke.
    first_pokes: Mapping[int, datetime]
    failed_without_starting: bool


def tries_started(records: TryRecords, behaviour: Behaviour) -> int:
    instance = records.instance
    stored = instance.try_number or 0
    waiting = instance.state in _NOT_STARTED
    if behaviour.numbers_tries_when_scheduled:
        return max(0, stored - (waiting and stored not in records.first_pokes))
    between_pokes = instance.state in _PAUSED_MID_TRY or (waiting and stored + 1 in records.first_pokes)
    return stored + (between_pokes or _last_try_has_no_number(records))


def _last_try_has_no_number(records: TryRecords) -> bool:
    """Before 2.10, a try that fails in the queue gets a number only if it is retried."""
    instance = records.instance
    more_failures_than_tries = len(records.failures) > (instance.try_number or 0)
    return instance.state == "failed" and records.failed_without_starting and more_failures_than_tries


def merge_attempts(records: TryRecords, behaviour: Behaviour) -> list[Attempt]:
    started = tries_started(records, behaviour)
    tries = _numbered_tries(records, started)
    _add_failures(tries, records.failures)
    _drop_repeated_reports(tries, started)
    _add_logged_endings(tries, _logged_endings(records.events), started)
    ordered = _in_order_and_numbered(tries, started)
    _correct_starts(ordered, records.first_pokes)
    for each in ordered:
        if (
            records.failed_without_starting
            and "task_instance" in each.sources
            and each.number not in records.first_pokes
        ):
            each.start = each.hostname = None
    return [_attempt(each) for each in ordered]


def _outcome(state: str | None) -> str:
    return "failed" if state == "up_for_retry" else state or "none"


def _numbered_tries(records: TryRecords, started: int) -> list[_Try]:
    rows: list[tuple[int, InstanceDetails | HistoryRow, str]]
    rows = [(row.try_number, row, "task_instance_history") for row in records.history if _describes_a_try(row)]
    instance = records.instance
    if _describes_a_try(instance) or (instance.state in _NOT_STARTED and _is_between_pokes(records, started)):
        rows.append((started, instance, "task_instance"))
    tries: dict[int, _Try] = {}
    for number, row, source in rows:
        # Try 0 is a task that was cleared, marked or skipped without ever running.
        if number > 0:
            ended = row.end_date if row.state in ENDING_EVENTS else None
            tries.setdefault(number, _Try(number, _outcome(row.state), row.start_date, ended, row.hostname or None))
            tries[number].sources.append(source)
    return list(tries.values())


def _describes_a_try(row: InstanceDetails | HistoryRow) -> bool:
    # A task that a branch skipped never ran: its start and end are the same instant.
    in_no_time = row.start_date and row.end_date and row.end_date - row.start_date < timedelta(milliseconds=1)
    return row.state not in _NOT_A_TRY and not (row.state == "skipped" and in_no_time)


def _is_between_pokes(records: TryRecords, number: int) -> bool:
    first_poke = records.first_pokes.get(number)
    return first_poke is not None and not any(each.end_date and each.end_date > first_poke for each in records.failures)


def _add_failures(tries: list[_Try], failures: Sequence[TaskFailRow]) -> None:
    def distance(known: _Try, failure: _Try) -> timedelta | None:
        # Not equality: Airflow 2.11 reads the clock again as it copies the try to its history.
        gap = abs(failure.time - known.time)
        return gap if known.end and known.start == failure.start and gap <= _LOG_LAG else None

    reported = [_Try(None, "failed", each.start_date, each.end_date, sources=["task_fail"]) for each in failures]
    for known, failure in _closest_pairs(tries, reported, distance):
        # A later mark changes the task's state, but not how its try ended.
        known.state = "failed"
        known.sources.append("task_fail")
        reported.remove(failure)
    tries += reported


def _closest_pairs(
    tries: list[_Try], records: list[_Try], distance: Callable[[_Try, _Try], timedelta | None]
) -> list[tuple[_Try, _Try]]:
    """Pairs each try with at most one record. The closest pair first, as quick retries end close together."""
    candidates = [
        (gap, each, record) for each in tries for record in records if (gap := distance(each, record)) is not None
    ]
    pairs, used = [], set()
    for _, each, record in sorted(candidates, key=lambda candidate: candidate[0]):
        if each not in used and record not in used:
            used |= {each, record}
            pairs.append((each, record))
    return pairs


def _drop_repeated_reports(tries: list[_Try], started: int) -> None:
    """Airflow can write several `task_fail` rows for one lost try, with the same start and different ends."""
    for each in [each for each in tries if each.number is None and each.start]:
        twin = next((other for other in tries if other is not each and other.start == each.start), None)
        if twin and len(tries) > started:
            tries.remove(each)
            twin.sources = list(dict.fromkeys([*twin.sources, "task_fail"]))


def _logged_endings(events: Sequence[LogRow]) -> list[_Try]:
    endings, start = [], None
    for event in events:
        if event.event == "running":
            start = start or event.dttm
        elif event.event in ENDING_EVENTS:
            endings.append(_Try(event.try_number, _outcome(event.event), start, event.dttm, sources=["log"]))
            start = None
    return endings


def _add_logged_endings(tries: list[_Try], endings: list[_Try], started: int) -> None:
    for known, ending in _closest_pairs(tries, endings, _distance):
        known.sources.append("log")
        known.number = known.number or ending.number
        if "task_fail" not in known.sources:
            known.state = ending.state
        endings.remove(ending)
    # The log outlives a deleted run of the same id, so it only fills in tries that Airflow has counted.
    for ending in reversed(endings):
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
        is_this_try = known.number == ending.number and (known.start or known.end) - ending.time <= _LOG_LAG
        return gap if is_this_try else None
    return gap if gap <= _LOG_LAG else None


def _in_order_and_numbered(tries: list[_Try], started: int) -> list[_Try]:
    ordered = sorted((each for each in tries if each.number), key=lambda each: each.number or 0)
    for loose in sorted((each for each in tries if not each.number), key=lambda each: each.time):
        later = (
            index for index, each in enumerate(ordered) if each.number and (each.end is None or each.time > loose.time)
        )
        ordered.insert(next(later, len(ordered)), loose)
    # Tries without a number get one only if they exactly fill the gap between two numbered tries.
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


def _correct_starts(ordered: list[_Try], first_pokes: Mapping[int, datetime]) -> None:
    seen = set()
    for each in ordered:
        # A try that ends in the queue keeps the start and the host of the try before it.
        if each.start in seen:
            each.start = each.hostname = None
        seen.add(each.start)
        if each.number and each.number in first_pokes:
            each.start = min(filter(None, (each.start, first_pokes[each.number])))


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
