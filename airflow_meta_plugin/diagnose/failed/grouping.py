"""Sorts failed tries into groups with one cause each."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Hashable, Iterator, Sequence

from airflow_meta_plugin.core.times import EARLIEST_PLAUSIBLE
from airflow_meta_plugin.diagnose.failed.examining import Examined
from airflow_meta_plugin.diagnose.failed.kinds import Detail
from airflow_meta_plugin.diagnose.failed.logs.endings import TaskError
from airflow_meta_plugin.diagnose.failed.logs.masking import HIDDEN
from airflow_meta_plugin.diagnose.failed.messages import essence
from airflow_meta_plugin.diagnose.failed.results import Kind

# Python's words for these are the same for unrelated mistakes, so the place in the code tells them apart.
_MISTAKES = frozenset(
    {
        "AssertionError",
        "AttributeError",
        "IndexError",
        "JSONDecodeError",
        "KeyError",
        "NameError",
        "StopIteration",
        "SystemExit",
        "TypeError",
        "UnboundLocalError",
        "ZeroDivisionError",
    }
)
# Failures that share only a host, a queue or a person are one incident if they follow each other this closely.
_ONE_INCIDENT = timedelta(minutes=15)


def grouped(tries: Sequence[Examined]) -> list[list[Examined]]:
    """The most unresolved first. In each group the unresolved come first, then the latest."""
    groups: dict[Hashable, list[Examined]] = {}
    by_circumstance: dict[Hashable, list[Examined]] = {}
    for each in tries:
        shared = _circumstance(each)
        (by_circumstance.setdefault(shared, []) if shared else groups.setdefault(_cause(each), [])).append(each)
    for shared, alike in by_circumstance.items():
        for burst in _bursts(alike):
            is_one_task = len({_task(each) for each in burst}) == 1
            groups.setdefault((shared, _task(burst[0]) if is_one_task else ended(burst[0])), []).extend(burst)
    for group in groups.values():
        group.sort(key=lambda each: (each.failed.is_unresolved, ended(each)), reverse=True)
    return sorted(groups.values(), key=_urgency, reverse=True)


def _urgency(group: list[Examined]) -> tuple[int, int, datetime, list[str]]:
    return sum(each.failed.is_unresolved for each in group), len(group), ended(group[0]), group[0].failed.task.path


def ended(each: Examined) -> datetime:
    return each.failed.end or EARLIEST_PLAUSIBLE


def _task(each: Examined) -> tuple[str, str]:
    return each.failed.task.dag_id, each.failed.task.task_id


def _cause(each: Examined) -> Hashable:
    kind, ending, task = each.verdict.kind, each.ending, each.failed.task
    own_names = (task.run_id, task.dag_id, task.task_id)
    if ending and ending.error and kind in (Kind.EXCEPTION, Kind.TRIGGER_FAILED):
        error = ending.error
        # Airflow's own words for a failed trigger say nothing of its cause.
        if kind is Kind.EXCEPTION or error.type != "TaskDeferralError" or error.causes:
            parts = ((error.type, error.message), *((cause.type, cause.message) for cause in error.causes))
            words = tuple((name, essence(message, own_names)) for name, message in parts)
            place = ((error.file, error.line) if error.file else _task(each)) if _says_little(error) else None
            return kind, words, place
    if ending and ending.output and kind is Kind.EXIT_CODE:
        return kind, ending.exit_code, tuple(essence(line, own_names) for line in ending.output)
    if kind is Kind.RUN_TIMEOUT:
        return kind, task.dag_id
    return kind, each.verdict.detail, _task(each), ending and (ending.exit_code, ending.signal), each.events.pod_reason


def _says_little(error: TaskError) -> bool:
    if error.type == "KeyError" and error.message.count(" ") > 2:
        # A sentence, as for a missing Airflow variable.
        return False
    # A masked value or a dropped statement may be all that tells two such errors apart.
    if error.message.endswith(f": {HIDDEN}") or "syntax" in error.message.lower():
        return True
    return error.type in _MISTAKES or (len(error.message.split()) < 2 and not error.causes)


def _circumstance(each: Examined) -> Hashable:
    """What the database records as common to failures that have no error text of their own."""
    kind, detail, events = each.verdict.kind, each.verdict.detail, each.events
    if kind is Kind.HEARTBEAT_LOST and each.failed.host:
        return kind, each.failed.host
    if kind is Kind.NEVER_STARTED and detail in (None, Detail.STUCK_IN_THE_QUEUE, Detail.POD):
        return kind, detail, each.failed.queue, events.pod_reason
    if kind is Kind.MARKED_FAILED and events.mark and events.mark.owner:
        return kind, events.mark.owner
    return None


def _bursts(tries: list[Examined]) -> Iterator[list[Examined]]:
    burst: list[Examined] = []
    for each in sorted(tries, key=ended):
        if burst and ended(each) - ended(burst[-1]) > _ONE_INCIDENT:
            yield burst
            burst = []
        burst.append(each)
    yield burst
