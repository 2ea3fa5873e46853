"""What differs between a run and its DAG's last successful one."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import RunRef
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.lineage.comparison.profiles import RunProfile, TaskProfile
from airflow_meta_plugin.model.durations import SlowThreshold

# A task that ends much sooner may have had nothing to do. Smaller differences are noise.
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
    # "failed" if the run or one of its tasks has failed.
    trouble: str | None
    # The run's own, then those of tasks that failed, then the rest.
    changes: list[Change]
    truncated: bool


def compare(before: RunProfile, after: RunProfile, task_id: str | None) -> Comparison:
    """`task_id` keeps to one task's changes."""
    failed = {name for name, task in after.tasks.items() if task.failed}
    names = sorted({*before.tasks, *after.tasks}, key=lambda name: (name not in failed, name))
    changes = list(_run_changes(before, after))
    for name in names if task_id is None else [task_id]:
        changes += _task_changes(name, before.tasks.get(name), after.tasks.get(name))
    trouble = "failed" if failed or after.state == "failed" else None
    return Comparison(before.ref, trouble, changes[:MAX_CHANGES], len(changes) > MAX_CHANGES)


def _run_changes(before: RunProfile, after: RunProfile) -> Iterator[Change]:
    if before.version and after.version and before.version != after.version:
        text = Message(
            "The DAG changed, from version {before} to {after}.", before=Code(before.version), after=Code(after.version)
        )
        yield Change(None, "dag_version", before.version, after.version, text)


def _task_changes(name: str, before: TaskProfile | None, after: TaskProfile | None) -> Iterator[Change]:
    if before is None or after is None:
        if after is not None:
            yield Change(name, "task_added", None, name, Message("This task is new."))
        elif before is not None:
            yield Change(name, "task_removed", name, None, Message("This task is gone."))
        return
    then, took = before.seconds, after.seconds
    if after.ended and then is not None and took is not None and _SHORTER.is_reached(then, took):
        text = Message(
            "It took {after}, instead of {before}.", before=timedelta(seconds=then), after=timedelta(seconds=took)
        )
        yield Change(name, "duration", then, took, text)
    compared = [("queue", Message("Queue")), ("pool", Message("Pool")), ("mapping_length", Message("Mapping length"))]
    if after.ended or (after.attempts or 0) > (before.attempts or 0):
        compared.append(("attempts", Message("Tries")))
    # Where each try gets a pod of its own, every host differs; it is a clue only beside a failure.
    if after.failed:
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
