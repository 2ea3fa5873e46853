"""One task instance's bars and marks on the timeline."""

from __future__ import annotations

from datetime import datetime
from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.times import is_plausible
from airflow_meta_plugin.lineage.chart.shapes import Bar, Mark, Row
from airflow_meta_plugin.lineage.results import Attempt, TaskLineage


def chart_row(task: TaskLineage, until: datetime, *, state: str | None, whole: Bar | None) -> Row:
    """`whole` spans all indexes, where the row stands for a mapped task."""
    bars = [*([whole] if whole else []), *_queue_wait(task, until), *_tries(task, until), *_retry_wait(task, until)]
    bars = [bar for bar in bars if is_plausible(bar.start) and is_plausible(bar.end)]
    marks = [
        Mark(moment.kind, moment.time, moment.text)
        for moment in task.timeline
        if moment.kind in ("reschedule", "xcom", "action") and is_plausible(moment.time)
    ]
    unmarked = task.reschedules.count - len(task.reschedules.items)
    return Row(task.task_id, task.map_index, state, bars, marks, unmarked)


def _queue_wait(task: TaskLineage, until: datetime) -> Iterator[Bar]:
    """Only the last wait is known: Airflow overwrites `queued_dttm` at each try and each poke."""
    if task.queued_at is None:
        return
    starts = [each.start for each in task.attempts] + [each.start for each in task.reschedules.items]
    left = min((start for start in starts if start and start >= task.queued_at), default=None)
    end = until if task.state == "queued" else left
    if end and end > task.queued_at:
        text = Message("Queued for {time}.", time=end - task.queued_at)
        yield Bar("queued", "queued", task.queued_at, end, text)


def _tries(task: TaskLineage, until: datetime) -> Iterator[Bar]:
    for attempt in task.attempts:
        pokes = [poke for poke in task.reschedules.items if poke.try_number == attempt.try_number]
        start = attempt.start or attempt.end
        if start is None:
            continue
        is_open = attempt is task.attempts[-1] and attempt.state not in FINISHED
        end = max(start, attempt.end or (until if is_open else start))
        yield Bar("attempt", attempt.state, start, end, _try_text(attempt, start, end), attempt.try_number)
        if pokes:
            woke = max(start, min(end, pokes[-1].reschedule_date))
            text = Message("Poked for {time}, asleep in between.", time=woke - start)
            yield Bar("rescheduled", "up_for_reschedule", start, woke, text, attempt.try_number)


def _retry_wait(task: TaskLineage, until: datetime) -> Iterator[Bar]:
    failed_at = task.attempts[-1].end if task.attempts else None
    if task.state == "up_for_retry" and failed_at and failed_at < until:
        text = Message("Has waited {time} for its retry.", time=until - failed_at)
        yield Bar("retry_wait", task.state, failed_at, until, text)


def _try_text(attempt: Attempt, start: datetime, end: datetime) -> Message:
    name, state = attempt.name, Code(attempt.state)
    return Message("{name}: {state}, {time} from {start}.", name=name, state=state, time=end - start, start=start)
