"""What a span waited for in another DAG: a sensor's target, a child run, or the task that updated an asset."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.diagnosis import Diagnosis
from airflow_meta_plugin.diagnose.late.path.passes import JITTER
from airflow_meta_plugin.diagnose.late.path.spans import Kind, Span
from airflow_meta_plugin.diagnose.stuck.rules.tasks.external import watched_rows
from airflow_meta_plugin.model.facts import links
from airflow_meta_plugin.model.facts.links import Link
from airflow_meta_plugin.model.facts.rows import Run, Task
from airflow_meta_plugin.model.structure import Target
from airflow_meta_plugin.model.timing.overlaps import overlapping_runs
from airflow_meta_plugin.model.timing.runs import asset_source, usable

_MOST_CANDIDATES = 5
# Twice Airflow's default. The real one is not stored on every version.
_USUAL_POKE_INTERVAL = timedelta(minutes=2)


class Awaited(NamedTuple):
    run: Run
    # None for the whole run.
    task: Task | None
    inferred: bool = False

    @property
    def ref(self) -> Ref:
        return self.task.ref if self.task else self.run.ref


def may_wait_for_another_dag(span: Span) -> bool:
    return span.kind in (Kind.SENSOR_WAIT, Kind.RUNNING) and bool(
        span.of and span.of.structure and span.of.structure.link
    )


def awaited_by(diagnosis: Diagnosis, run: Run, span: Span) -> Awaited | None:
    """None unless that ended during the span, or still goes on."""
    assert span.of and span.of.structure
    link = Link(run, span.of.task, span.of.structure)
    diagnosis.load.links([link])
    if link.structure.link != "sensor":
        return _last_of(diagnosis, span, _child(diagnosis, link))
    diagnosis.sensor_dates.load([link])
    watch, target = links.watch_of(diagnosis.facts, *link), links.target_of(diagnosis.facts, *link)
    found = None
    if watch:
        dates = [(watch.target.dag_id, date) for date in watch.dates]
        diagnosis.load.runs_at(dates)
        runs = list(filter(None, map(diagnosis.facts.runs_at.get, dates)))
        found = _last_of(diagnosis, span, _watched(diagnosis, runs, watch.target, inferred=not watch.exact))
    if found or target is None or (watch and watch.exact) or span.of.state != "success":
        return found
    # Its date is not known, so take what ended last while it waited.
    read = partial(overlapping_runs, dag_id=target.dag_id, period=(span.start, span.end))
    runs = [each for each in diagnosis.load.reads.needed("dag_run", read) if each.id != run.id][-_MOST_CANDIDATES:]
    ended = (_last_of(diagnosis, span, _watched(diagnosis, [each], target, inferred=True)) for each in runs)
    return max(filter(None, ended), key=lambda each: _end(each) or span.start, default=None)


def cut_at_its_end(span: Span, awaited: Awaited) -> list[Span]:
    """The wait itself and, if the task was slow to notice its end, the rest."""
    wait = replace(span, kind=Kind.SENSOR_WAIT, inferred=span.inferred or awaited.inferred, culprits=[awaited.ref])
    end = _end(awaited)
    if end is None or span.end - end <= _USUAL_POKE_INTERVAL:
        return [wait]
    return [replace(wait, end=end), replace(wait, start=end, culprits=(), overslept=True)]


def _last_of(diagnosis: Diagnosis, span: Span, candidates: list[Awaited]) -> Awaited | None:
    last = max(candidates, key=lambda each: _end(each) or diagnosis.facts.now, default=None)
    end = _end(last) if last else None
    if end is None or end > span.end + JITTER:
        # A task that has succeeded did not wait for what ended later.
        return last if span.of and span.of.state != "success" else None
    return last if end > span.start else None


def _end(awaited: Awaited) -> datetime | None:
    row = awaited.task or awaited.run
    return usable(row.end_date) if row.state in ("success", "failed", "skipped", "upstream_failed") else None


def _child(diagnosis: Diagnosis, link: Link) -> list[Awaited]:
    child = links.child_run(diagnosis.facts, *link) if link.structure.waits_for_child is not False else None
    return [Awaited(child, None)] if child else []


def _watched(diagnosis: Diagnosis, runs: list[Run], target: Target, *, inferred: bool) -> list[Awaited]:
    load, facts = diagnosis.load, diagnosis.facts
    load.tasks(runs)
    load.structures(map(facts.structure_key, runs))
    return [
        Awaited(run, row if isinstance(row, Task) else None, inferred)
        for run in runs
        for row in watched_rows(facts, run, target)
    ]


def asset_producer(diagnosis: Diagnosis, run: Run) -> Awaited | None:
    load, facts = diagnosis.load, diagnosis.facts
    is_triggered = run.run_type in ("asset_triggered", "dataset_triggered")
    if not (is_triggered and diagnosis.request.viewer.scope(Resource.ASSETS).permitted):
        return None
    found = load.reads.optional(Message("The asset update that started it"), partial(asset_source, run=run))
    if found is None:
        return None
    ref, task_id, map_index = found
    load.runs([(ref.dag_id, ref.run_id)])
    source = facts.runs[ref.dag_id, ref.run_id]
    if source is None:
        return None
    load.tasks([source])
    return Awaited(source, facts.tasks[source.id].get(task_id, {}).get(map_index))
