"""The chain of tasks that set a run's length."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, Mapping, NamedTuple

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.model.structure import DagStructure

# Two workers' clocks stamp the end of one task and the start of the next.
_CLOCK_SKEW = timedelta(seconds=1)


class Stretch(NamedTuple):
    """The time that a task instance took, or has taken so far."""

    instance: Any
    start: datetime
    end: datetime

    @property
    def ran(self) -> bool:
        """Airflow also dates the tasks that it passes over, with one instant for both ends."""
        state = self.instance.state
        return state != "upstream_failed" and (state != "skipped" or self.end > self.start)


def last_to_end(indexes: list[Any], until: datetime) -> Stretch | None:
    """Of one task's indexes. One that has not finished lasts `until`."""
    return _latest([stretch for stretch in (_stretch(each, until) for each in indexes) if stretch])


def critical_path(stretches: Mapping[str, Stretch], structure: DagStructure) -> list[str]:
    """Back from the task that ended last, each time to the upstream task that was the last to end before it began."""
    path: dict[str, Stretch] = {}
    step = _latest([each for each in stretches.values() if each.ran])
    while step:
        task_id, began = step.instance.task_id, step.start + _CLOCK_SKEW
        path[task_id] = step
        upstream = structure.tasks[task_id].upstream if task_id in structure.tasks else ()
        before = [stretches[each] for each in upstream if each in stretches and each not in path]
        step = _latest([each for each in before if each.end <= began])
    return [task_id for task_id in reversed(path) if path[task_id].ran]


def _stretch(instance: Any, until: datetime) -> Stretch | None:
    # A cleared task keeps the dates of the try before.
    if instance.state in (None, "removed"):
        return None
    if instance.state in FINISHED:
        end = instance.end_date
        return Stretch(instance, instance.start_date or end, end) if end else None
    start = until if instance.state in ("scheduled", "queued") else instance.start_date or until
    return Stretch(instance, start, until)


def _latest(stretches: list[Stretch]) -> Stretch | None:
    """Of several that end together, the longest."""
    last = max((each.end for each in stretches), default=None)
    return min((each for each in stretches if each.end == last), key=lambda each: each.start, default=None)
