"""What a span waited for in another DAG: a sensor's target, a child run, or the task that updated an asset."""

from __future__ import annotations

from datetime import datetime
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
from airflow_meta_plugin.model.timing.runs import asset_source, usable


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
    found = _watched(diagnosis, link) if link.structure.link == "sensor" else _child(diagnosis, link)
    now = diagnosis.facts.now
    last = max(found, key=lambda each: _end(each) or now, default=None)
    if last is None:
        return None
    end = _end(last)
    if end is None or end > span.end + JITTER:
        # A task that has succeeded did not wait for what ended later.
        return last if span.of.state != "success" else None
    return last if end > span.start else None


def _end(awaited: Awaited) -> datetime | None:
    row = awaited.task or awaited.run
    return usable(row.end_date) if row.state in ("success", "failed", "skipped", "upstream_failed") else None


def _child(diagnosis: Diagnosis, link: Link) -> list[Awaited]:
    child = links.child_run(diagnosis.facts, *link) if link.structure.waits_for_child is not False else None
    return [Awaited(child, None)] if child else []


def _watched(diagnosis: Diagnosis, link: Link) -> list[Awaited]:
    load, facts = diagnosis.load, diagnosis.facts
    diagnosis.sensor_dates.load([link])
    watch = links.watch_of(facts, *link)
    if watch is None:
        return []
    dates = [(watch.target.dag_id, date) for date in watch.dates]
    load.runs_at(dates)
    runs = list(filter(None, map(facts.runs_at.get, dates)))
    load.tasks(runs)
    load.structures(map(facts.structure_key, runs))
    return [
        Awaited(run, row if isinstance(row, Task) else None, inferred=not watch.exact)
        for run in runs
        for row in watched_rows(facts, run, watch.target)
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
