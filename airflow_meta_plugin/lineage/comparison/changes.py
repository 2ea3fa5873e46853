"""What differs between a run and its DAG's last successful one."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import RunRef
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.lineage.comparison.profiles import RunProfile, TaskProfile
from airflow_meta_plugin.model.durations import SlowThreshold, TimedTask

# Smaller differences are noise.
_SHORTER = SlowThreshold(150, timedelta(seconds=30))
_XCOM_FACTOR, _XCOM_BYTES = 2, 100
MAX_CHANGES = 100


@dataclass(frozen=True)
class Change:
    # None for the run itself.
    task_id: str | None
    what: str
    before: str | float | None
    after: str | float | None
    text: Message


@dataclass(frozen=True)
class Comparison:
    baseline: RunRef
    # "failed" or "slow" if the run has such a task, or has itself failed.
    trouble: str | None
    # The run's own, then those of tasks that failed or slowed down, then the rest.
    changes: list[Change]
    truncated: bool


def compare(
    before: RunProfile,
    after: RunProfile,
    slow: list[TimedTask],
    threshold: SlowThreshold,
    now: datetime,
    task_id: str | None,
) -> Comparison:
    """`slow` are the run's slow task instances, the slowest first. `task_id` keeps to one task's changes."""
    slowest = {each.task_id: each for each in reversed(slow)}
    failed = {name for name, task in after.tasks.items() if task.failed}
    troubled = failed.union(slowest)
    names = sorted({*before.tasks, *after.tasks}, key=lambda name: (name not in troubled, name))
    changes = list(_run_changes(before, after, threshold, now))
    for name in names if task_id is None else [task_id]:
        if name in slowest:
            task = slowest[name]
            changes.append(Change(name, "duration", task.usual_duration, task.duration, task.summary))
        changes += _task_changes(name, before.tasks.get(name), after.tasks.get(name), name in troubled)
    trouble = "failed" if failed or after.state == "failed" else "slow" if slow else None
    return Comparison(before.ref, trouble, changes[:MAX_CHANGES], len(changes) > MAX_CHANGES)


def _run_changes(before: RunProfile, after: RunProfile, threshold: SlowThreshold, now: datetime) -> Iterator[Change]:
    if before.version and after.version and before.version != after.version:
        text = Message(
            "The DAG changed, from version {before} to {after}.", before=Code(before.version), after=Code(after.version)
        )
        yield Change(None, "dag_version", before.version, after.version, text)
    then, took = before.seconds(now), after.seconds(now)
    if then is not None and took is not None and threshold.is_reached(took, then):
        yield _duration(None, then, took, unfinished=after.end is None)


def _task_changes(name: str, before: TaskProfile | None, after: TaskProfile | None, troubled: bool) -> Iterator[Change]:
    if before is None or after is None:
        if after is not None:
            yield Change(name, "task_added", None, name, Message("This task is new."))
        elif before is not None:
            yield Change(name, "task_removed", name, None, Message("This task is gone."))
        return
    then, took = before.seconds, after.seconds
    if after.ended and then is not None and took is not None and _SHORTER.is_reached(then, took):
        yield _duration(name, then, took, unfinished=False)
    compared = [("queue", Message("Queue")), ("pool", Message("Pool")), ("mapping_length", Message("Mapping length"))]
    if after.ended or (after.attempts or 0) > (before.attempts or 0):
        compared.append(("attempts", Message("Tries")))
    # Where each try gets a pod of its own, every host differs; it is a clue only beside a failure or a slowdown.
    if troubled:
        compared.append(("host", Message("Host")))
    for what, label in compared:
        old, new = getattr(before, what), getattr(after, what)
        if None not in (old, new) and old != new:
            text = Message("{label}: {after}, instead of {before}.", label=label, after=_shown(new), before=_shown(old))
            yield Change(name, what, old, new, text)
    if after.ended:
        yield from _xcom_changes(name, before.xcom_bytes, after.xcom_bytes)


def _shown(value: str | int) -> Code | int:
    return Code(value) if isinstance(value, str) else value


def _duration(name: str | None, before: float, after: float, *, unfinished: bool) -> Change:
    lengths = {"before": timedelta(seconds=before), "after": timedelta(seconds=after)}
    text = (
        Message("It has run for {after} so far, and took {before} then.", **lengths)
        if unfinished
        else Message("It took {after}, instead of {before}.", **lengths)
    )
    return Change(name, "duration", before, after, text)


def _xcom_changes(name: str, before: dict[str, int], after: dict[str, int]) -> Iterator[Change]:
    for key, old in sorted(before.items()):
        new = after.get(key)
        if new is None:
            yield Change(name, "xcom_missing", key, None, Message("XCom {key} is missing.", key=Code(key)))
        elif max(old, new) >= min(old, new) * _XCOM_FACTOR and abs(new - old) >= _XCOM_BYTES:
            text = Message(
                "XCom {key} is {after}, instead of {before}.", key=Code(key), after=Bytes(new), before=Bytes(old)
            )
            yield Change(name, "xcom_size", old, new, text)
