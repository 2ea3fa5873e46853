"""The chain of tasks that set a run's length."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Mapping, NamedTuple

from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.lineage.ordering import neighbours
from airflow_meta_plugin.lineage.rows import Instance
from airflow_meta_plugin.model.structure import DagStructure

# One task's end and the next one's start can come from different workers' clocks.
_CLOCK_SKEW = timedelta(seconds=1)


class Stretch(NamedTuple):
    """The time that a task instance took, or has taken so far."""

    instance: Instance
    start: datetime
    end: datetime

    @property
    def ran(self) -> bool:
        """Airflow gives a task that it skips, or marks `upstream_failed`, a start and an end although it never ran."""
        state = self.instance.state
        return state != "upstream_failed" and (state != "skipped" or self.end > self.start)


def last_to_end(indexes: list[Instance], until: datetime) -> Stretch | None:
    """The last of a task's indexes to end. An unfinished one is taken to end at `until`."""
    return _latest([stretch for stretch in (_stretch(each, until) for each in indexes) if stretch])


def critical_path(stretches: Mapping[str, Stretch], structure: DagStructure) -> list[str]:
    """Back from the task that ended last, each time to the upstream task that was the last to end before it began."""
    path: dict[str, Stretch] = {}
    step = _latest([each for each in stretches.values() if each.ran])
    while step:
        task_id, began = step.instance.task_id, step.start
        path[task_id] = step
        upstream, _ = neighbours(task_id, structure)
        before = [stretches[each] for each in upstream if each in stretches and each not in path]
        step = _latest([each for each in before if each.end - began <= _CLOCK_SKEW])
    return [task_id for task_id in reversed(path) if path[task_id].ran]


def _stretch(instance: Instance, until: datetime) -> Stretch | None:
    # A cleared task keeps the dates of the try before.
    if instance.state in (None, "removed"):
        return None
    end = instance.end_date if instance.state in FINISHED else until
    if end is None:
        return None
    start = end if instance.state in ("scheduled", "queued") else instance.start_date or end
    return Stretch(instance, start, end) if is_plausible(start) and is_plausible(end) else None


def _latest(stretches: list[Stretch]) -> Stretch | None:
    """Of several that end together, the longest."""
    last = max((each.end for each in stretches), default=None)
    return min((each for each in stretches if each.end == last), key=lambda each: each.start, default=None)
