"""Infers who held a pool or limit during a wait, from what was under way at the time and from today's sizes."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Iterator, NamedTuple, Sequence

from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.diagnose.late.path.passes import JITTER, Pass
from airflow_meta_plugin.diagnose.late.path.spans import Kind, Span
from airflow_meta_plugin.model.facts import slots
from airflow_meta_plugin.model.facts.rows import Run
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.timing.overlaps import Overlap, Period

# From one holder's end until the scheduler hands its slot on.
_HANDOVER = 2 * JITTER
_DEFAULT_POOL = "default_pool"


class Holder(NamedTuple):
    ref: Ref
    slots: int
    start: datetime
    end: datetime


class _Limit(NamedTuple):
    name: Ref | str
    # It is full when more than this is in use.
    room: float
    holders: list[Holder]


def with_task_holders(facts: Facts, span: Span, overlaps: Sequence[Overlap]) -> list[Span]:
    """The span, cut into the times when a limit was full and the rest."""
    assert span.of
    task = span.of.task
    others = [each for each in overlaps if each.start < span.end and each.end > span.start and each.ref != task.ref]
    limits = list(_limits(facts, span.of, others))
    limit, full = max(((each, _times_full(each, span)) for each in limits), key=lambda pair: _total(pair[1]))
    pool = limits[0]
    # People often enlarge the pool that held a task back. But that would have ended the wait.
    is_a_guess = not full and task.pool != _DEFAULT_POOL and span.end < facts.now
    if is_a_guess and any(each.end >= span.end - _HANDOVER for each in pool.holders):
        limit = pool._replace(room=0)
        full = _times_full(limit, span)
        full = full if _total(full) >= span.length - _HANDOVER else []
    if span.of.is_open and task.state == "scheduled" and span.end >= facts.now and pool.room < 0:
        return [replace(span, kind=Kind.SLOT_WAIT, inferred=True, limit=pool.name)]
    return [replace(each, had_room=is_a_guess and bool(each.limit)) for each in _cut_at(span, limit, full)]


def with_run_holders(span: Span, most_runs: int, runs: Sequence[Run]) -> Span:
    holders = [Holder(run.ref, 1, run.start_date, run.end_date or span.end) for run in runs if run.start_date]
    limit = _Limit("max_active_runs", most_runs - 1, holders)
    full = _times_full(limit, span)
    if _total(full) * 2 < span.length:
        return span
    return replace(span, inferred=True, limit=limit.name, culprits=_longest_first(limit, span.start, span.end))


def _limits(facts: Facts, waiting: Pass, others: list[Overlap]) -> Iterator[_Limit]:
    """The pool comes first."""
    task, structure, dag = waiting.task, waiting.structure, facts.dags.get(waiting.task.dag_id)

    def counting(tasks: list[Overlap]) -> list[Holder]:
        return [Holder(each.ref, 1, each.start, each.end) for each in tasks]

    pool = slots.pool_limit(facts, task.pool, task.pool_slots or 1)
    in_pool = [Holder(each.ref, each.pool_slots, each.start, each.end) for each in others if each.pool == task.pool]
    yield _Limit(Ref.named("pool", task.pool), pool.size - pool.needed, in_pool)
    of_dag = [each for each in others if each.ref.dag_id == task.dag_id]
    same_task = [each for each in of_dag if each.ref.task_id == task.task_id]
    if structure and structure.max_active_tis_per_dag:
        yield _Limit("max_active_tis_per_dag", structure.max_active_tis_per_dag - 1, counting(same_task))
    if structure and structure.max_active_tis_per_dagrun:
        in_run = [each for each in same_task if each.ref.run_id == task.run_id]
        yield _Limit("max_active_tis_per_dagrun", structure.max_active_tis_per_dagrun - 1, counting(in_run))
    if structure and structure.depends_on_past:
        yield _Limit("depends_on_past", 0, counting([each for each in same_task if each.ref.run_id != task.run_id]))
    if dag and dag.max_active_tasks:
        key = slots.dag_limit_key(task.dag_id, task.run_id)
        counted = [each for each in of_dag if slots.dag_limit_key(task.dag_id, each.ref.run_id) == key]
        yield _Limit("max_active_tasks", dag.max_active_tasks - 1, counting(counted))
    if facts.settings.parallelism:
        # Each scheduler has that many, so a site with several can go beyond it without being full.
        everything = _Limit("parallelism", facts.settings.parallelism - 1, counting(others))
        if max((used for _, used in _use(everything)), default=0) <= facts.settings.parallelism:
            yield everything


def _use(limit: _Limit) -> Iterator[tuple[datetime, int]]:
    """How much was in use from each time on."""
    changes: Counter[datetime] = Counter()
    for each in limit.holders:
        if each.end > each.start:
            changes[each.start] += each.slots
            changes[each.end] -= each.slots
    used = 0
    for time in sorted(changes):
        used += changes[time]
        yield time, used


def _times_full(limit: _Limit, span: Span) -> list[Period]:
    use = list(_use(limit))
    full: list[Period] = []
    for (start, used), (end, _) in zip(use, use[1:]):
        if used > max(0, limit.room) and start < span.end and end > span.start:
            last_end = full[-1][1] if full else span.start
            if start - last_end > _HANDOVER:
                full.append((start, end))
            else:
                full[-1:] = [(full[-1][0] if full else span.start, end)]
    if full and span.end - full[-1][1] <= JITTER:
        full[-1] = (full[-1][0], span.end)
    return [(start, end) for start, end in full if end - start > JITTER]


def _total(periods: list[Period]) -> timedelta:
    return sum((end - start for start, end in periods), timedelta(0))


def _cut_at(span: Span, limit: _Limit, full: list[Period]) -> Iterator[Span]:
    at = span.start
    for start, end in full:
        if start > at:
            yield replace(span, start=at, end=start)
        culprits = _longest_first(limit, start, end)
        yield replace(
            span, kind=Kind.SLOT_WAIT, start=start, end=end, inferred=True, limit=limit.name, culprits=culprits
        )
        at = end
    if at < span.end:
        yield replace(span, start=at)


def _longest_first(limit: _Limit, start: datetime, end: datetime) -> list[Ref]:
    held: dict[Ref, timedelta] = {}
    for each in limit.holders:
        overlap = min(end, each.end) - max(start, each.start)
        if overlap > timedelta(0):
            held[each.ref] = held.get(each.ref, timedelta(0)) + overlap * each.slots
    return sorted(held, key=lambda ref: (-held[ref], ref.path))
