"""The usual length of each span: the median of what the same task spent on the same in earlier runs."""

from __future__ import annotations

from collections import defaultdict
from datetime import timedelta
from statistics import median_low
from typing import Sequence

from airflow_meta_plugin.diagnose.late.path import steps
from airflow_meta_plugin.diagnose.late.path.passes import Pass, RunRecords
from airflow_meta_plugin.diagnose.late.path.spans import Kind, Span, spans_of_step

_NO_TIME = timedelta(0)
# Earlier runs are not searched for who held their slots or for their child runs, so these pairs count as one there.
_COUNTED_AS = {Kind.SLOT_WAIT: Kind.SCHEDULING, Kind.SENSOR_WAIT: Kind.RUNNING}


class UsualTimes:
    def __init__(self, examples: Sequence[RunRecords]) -> None:
        self._examples = examples
        self._by_task: dict[str, list[dict[Kind, timedelta]]] = {}

    def of_spans(self, spans: Sequence[Span]) -> list[timedelta | None]:
        """None for a task that did not run in the earlier runs. Spans of one task and kind share their usual length."""
        alike: dict[tuple[str | None, Kind], list[int]] = defaultdict(list)
        for place, span in enumerate(spans):
            alike[span.of.task.task_id if span.of else None, _COUNTED_AS.get(span.kind, span.kind)].append(place)
        found: list[timedelta | None] = [None] * len(spans)
        for (task_id, kind), places in alike.items():
            left = self._of_task(task_id, kind) if task_id else self._of_run(kind)
            # A wait for a slot gets only what ordinary scheduling leaves over.
            places.sort(key=lambda place: spans[place].kind is Kind.SLOT_WAIT)
            for place in places if left is not None else ():
                assert left is not None
                share = left if place == places[-1] else min(left, spans[place].length)
                found[place], left = share, left - share
        return found

    def of_step(self, task_id: str) -> timedelta:
        """From when the task could start to its end."""
        return median_low([sum(each.values(), _NO_TIME) for each in self._spent(task_id)] or [_NO_TIME])

    def until_end_of(self, task_ids: Sequence[str]) -> timedelta | None:
        """From when the run was due until these tasks had ended."""
        lengths = [
            max(ends) - (run.timed.counted_from or run.due)
            for run in self._examples
            if (ends := [each.end for task_id in task_ids for each in run.passes(task_id)])
        ]
        return median_low(lengths) if lengths else None

    def _of_task(self, task_id: str, kind: Kind) -> timedelta | None:
        spent = self._spent(task_id)
        return median_low(each.get(kind, _NO_TIME) for each in spent) if spent else None

    def _of_run(self, kind: Kind) -> timedelta | None:
        return median_low(_run_time(run, kind) for run in self._examples) if self._examples else None

    def _spent(self, task_id: str) -> list[dict[Kind, timedelta]]:
        if task_id not in self._by_task:
            lasts = ((run, steps.latest(run.passes(task_id))) for run in self._examples)
            self._by_task[task_id] = [_by_kind(run, last) for run, last in lasts if last and last.has_run]
        return self._by_task[task_id]


def _by_kind(run: RunRecords, own: Pass) -> dict[Kind, timedelta]:
    spent: dict[Kind, timedelta] = defaultdict(timedelta)
    for span in spans_of_step(run, steps.step_of(run, own, {own})):
        if span.of is own:
            spent[_COUNTED_AS.get(span.kind, span.kind)] += span.length
    return spent


def _run_time(run: RunRecords, kind: Kind) -> timedelta:
    if kind is Kind.RUN_WAIT and run.started:
        return max(run.started - (run.timed.counted_from or run.due), _NO_TIME)
    if kind is Kind.SCHEDULING and run.tasks:
        ends = (run.known(task.end_date) for rows in run.tasks.values() for task in rows.values())
        return max(run.end - max(filter(None, ends), default=run.end), _NO_TIME)
    if kind is Kind.UNKNOWN and not run.tasks:
        return run.end - (run.started or run.due)
    return _NO_TIME
