"""What differs between a run and its DAG's last successful one."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.lineage.profiles import RunProfile, TaskProfile

# Smaller differences are noise.
_DURATION_FACTOR, _DURATION_SECONDS = 1.5, 30
_XCOM_FACTOR, _XCOM_BYTES = 2, 100
MAX_CHANGES = 100


@dataclass(frozen=True)
class Change:
    # None for the run itself.
    task_id: str | None
    what: str
    before: Any
    after: Any
    text: Message


@dataclass(frozen=True)
class Comparison:
    baseline: Ref
    # "failed" or "slow"; None for a run that is neither.
    trouble: str | None
    # The run's own, then those of tasks that failed or slowed down, then the rest.
    changes: list[Change]
    truncated: bool


def compare(before: RunProfile, after: RunProfile, now: datetime, task_id: str | None) -> Comparison:
    troubled = {name for name, task in after.tasks.items() if task.failed or _is_slower(before.tasks.get(name), task)}
    names = sorted({*before.tasks, *after.tasks}, key=lambda name: (name not in troubled, name))
    changes = list(_run_changes(before, after, now))
    for name in names if task_id is None else [task_id]:
        changes += _task_changes(name, before.tasks.get(name), after.tasks.get(name), name in troubled)
    failed = after.state == "failed" or any(task.failed for task in after.tasks.values())
    slow = troubled or _much_longer(before.seconds(now), after.seconds(now))
    trouble = "failed" if failed else "slow" if slow else None
    return Comparison(before.ref, trouble, changes[:MAX_CHANGES], len(changes) > MAX_CHANGES)


def _much_longer(before: float | None, after: float | None) -> bool:
    if before is None or after is None:
        return False
    return after >= before * _DURATION_FACTOR and after - before >= _DURATION_SECONDS


def _is_slower(before: TaskProfile | None, after: TaskProfile) -> bool:
    return before is not None and _much_longer(before.seconds, after.seconds)


def _run_changes(before: RunProfile, after: RunProfile, now: datetime) -> Iterator[Change]:
    if before.version and after.version and before.version != after.version:
        text = Message(
            "The DAG changed, from version {before} to {after}.", before=Code(before.version), after=Code(after.version)
        )
        yield Change(None, "dag_version", before.version, after.version, text)
    if _much_longer(before.seconds(now), after.seconds(now)):
        yield _duration(None, before.seconds(now), after.seconds(now), after.end is None)


def _task_changes(name: str, before: TaskProfile | None, after: TaskProfile | None, troubled: bool) -> Iterator[Change]:
    if before is None or after is None:
        if after is not None:
            yield Change(name, "task_added", None, name, Message("This task is new."))
        elif before is not None:
            yield Change(name, "task_removed", name, None, Message("This task is gone."))
        return
    if _is_slower(before, after) or (after.ended and _much_longer(after.seconds, before.seconds)):
        yield _duration(name, before.seconds, after.seconds, not after.ended)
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


def _shown(value: Any) -> Any:
    return Code(value) if isinstance(value, str) else value


def _duration(name: str | None, before: Any, after: Any, unfinished: bool) -> Change:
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
