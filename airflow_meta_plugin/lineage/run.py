"""Puts a run's lineage together."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.lookup import find_ref
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.lineage import gaps, ordering
from airflow_meta_plugin.lineage.changes import Comparison, compare
from airflow_meta_plugin.lineage.chart_plan import RunPlan, task_chart
from airflow_meta_plugin.lineage.counts import Counts, load_counts
from airflow_meta_plugin.lineage.durations import Durations, load_durations
from airflow_meta_plugin.lineage.graph import RunGraph, run_graph
from airflow_meta_plugin.lineage.profiles import last_success, load_profile, newest_version_used
from airflow_meta_plugin.lineage.records import Selection
from airflow_meta_plugin.lineage.related import related_runs
from airflow_meta_plugin.lineage.requests import run_requests
from airflow_meta_plugin.lineage.results import Lineage, RunFacts, TaskKey, TaskLineage, TaskSummary
from airflow_meta_plugin.lineage.sections import Sections
from airflow_meta_plugin.lineage.tasks import neighbours, read_records, task_lineage
from airflow_meta_plugin.model.serialized import load_structure
from airflow_meta_plugin.model.structure import DagStructure

# Reschedules and routine events on one page, shared out among its task instances.
_RECORDS_ON_A_PAGE = 2000
_RECORDS_PER_TASK = (5, 100)


class _Instance(NamedTuple):
    task_id: str
    map_index: int
    state: str | None
    try_number: int | None
    start_date: datetime | None
    end_date: datetime | None


@dataclass(frozen=True)
class _Run:
    facts: RunFacts
    dag_hash: str | None
    instances: list[_Instance]

    @property
    def has_ended(self) -> bool:
        return self.facts.state in ("success", "failed")


def run_lineage(
    request: RequestContext,
    dag_id: str,
    run_id: str,
    task_id: str | None,
    map_index: int | None,
    limit: int,
    offset: int,
) -> Lineage:
    """`limit` and `offset` page the task instances or, when there is just one, its reschedules."""
    dags = request.viewer.require(Resource.RUNS, Resource.TASKS)
    with closing(SharedRead(request.db)) as reads:
        with reads.part() as reader:
            subject = find_ref(reader, dags, dag_id, run_id, task_id, map_index)
            run = _load_run(reader, subject)
        return _assembled(Sections(request, reads, run.facts.dag_id), subject, run, limit, offset)


def _assembled(sections: Sections, subject: Ref, run: _Run, limit: int, offset: int) -> Lineage:
    request, map_index = sections.request, subject.map_index
    structure, changed = sections.read("structure", Resource.DAGS, lambda reader: _load_shape(reader, run)) or (
        None,
        False,
    )
    by_task = ordering.by_task(run.instances, structure)
    if subject.task_id is not None:
        by_task = {subject.task_id: by_task[subject.task_id]}
    listed = [each for each in ordering.listing_order(by_task) if map_index in (None, each.map_index)]
    pages_reschedules = subject.task_id is not None and len(listed) == 1
    page = _select(run.facts, listed, limit, offset, pages_reschedules)
    until = _until(run, request.now)
    plan = RunPlan(by_task, structure, until) if subject.task_id is None else None
    wanted = list(dict.fromkeys([*page.tasks, *(plan.keys if plan else ())]))
    read = read_records(sections, replace(page, tasks=wanted), structure)
    lengths = {task: ordering.mapping_length(indexes) for task, indexes in by_task.items()}
    known = {key: task_lineage(key, read, structure, lengths[key[0]]) for key in wanted if key in read.instances}
    tasks = [known[key] for key in page.tasks if key in known]
    total = tasks[0].reschedules.count if pages_reschedules and tasks else len(listed)
    comparison = sections.read(
        "comparison", Resource.TASKS, lambda reader: _compare(reader, request, run.facts, subject.task_id)
    )
    whole_run = Ref.run(run.facts.dag_id, run.facts.run_id)
    related = sections.read(
        "related", Resource.RUNS, lambda reader: related_runs(reader, request.viewer, request.now, whole_run)
    )
    has_shape = structure is not None or "structure" in sections.omitted
    return Lineage(
        subject=subject,
        run=run.facts,
        summary=[_summary(task, indexes, structure) for task, indexes in by_task.items()],
        tasks=tasks,
        graph=_graph(sections, run, by_task, known, structure) if plan and structure else None,
        critical_path=plan.critical_path if plan else [],
        chart=plan.chart(known) if plan else task_chart(tasks, until),
        durations=None if plan else _durations(sections, subject),
        comparison=comparison,
        related=related or [],
        events=run_requests(read.actions),
        gaps=[
            *sections.gaps,
            *_large_mappings(by_task),
            *gaps.run_gaps(BEHAVIOUR, has_shape=has_shape, dag_has_changed=changed),
        ],
        omitted=sections.omitted,
        total=total,
        limit=limit,
        offset=offset,
        truncated=offset + limit < total,
    )


def _load_run(reader: Reader, subject: Ref) -> _Run:
    run, ti = reader.tables.dag_run, reader.tables.task_instance
    names = ("dag_id", "run_id", "state", "run_type", "logical_date", "queued_at", "start_date", "end_date")
    *facts, dag_hash = reader.rows(
        sa.select(*(run.c[name] for name in names), run.optional("clear_number"), run.optional("dag_hash")).where(
            run.c.dag_id == subject.dag_id, run.c.run_id == subject.run_id
        )
    )[0]
    instances = reader.rows(
        sa.select(*(ti.c[name] for name in _Instance._fields))
        .where(ti.c.dag_id == subject.dag_id, ti.c.run_id == subject.run_id)
        .order_by(ti.c.start_date.is_(None), ti.c.start_date, ti.c.task_id)
    )
    return _Run(RunFacts(*facts), dag_hash, list(map(_Instance._make, instances)))


def _load_shape(reader: Reader, run: _Run) -> tuple[DagStructure | None, bool]:
    """The structure that the run's tasks ran under, and whether only a later one is left."""
    dag_id, serialized = run.facts.dag_id, reader.tables.serialized_dag
    version = newest_version_used(reader, dag_id, run.facts.run_id)
    present_hash = sa.select(serialized.c.dag_hash).where(serialized.c.dag_id == dag_id)
    changed = run.dag_hash is not None and run.dag_hash != reader.value(present_hash)
    return load_structure(reader, dag_id, version and version.id), changed


def _until(run: _Run, now: datetime) -> datetime:
    """How far an unfinished task is drawn. One left behind in an ended run stops with the run."""
    if not (run.has_ended and run.facts.end):
        return now
    return now if any(each.start_date and each.start_date > run.facts.end for each in run.instances) else run.facts.end


def _graph(
    sections: Sections,
    run: _Run,
    by_task: dict[str, list[Any]],
    known: dict[TaskKey, TaskLineage],
    structure: DagStructure,
) -> RunGraph:
    counts = sections.read(
        "counts", Resource.TASKS, lambda reader: load_counts(reader, run.facts, run.instances, known, sections.omitted)
    )
    badges = {task_id: (counts or Counts()).badges(task_id) for task_id in by_task}
    return run_graph(by_task, structure, badges, run_has_ended=run.has_ended)


def _durations(sections: Sections, task: Ref) -> Durations | None:
    return sections.read("durations", Resource.TASKS, lambda reader: load_durations(reader, task, sections.request.now))


def _compare(reader: Reader, request: RequestContext, run: RunFacts, task_id: str | None) -> Comparison | None:
    baseline = last_success(reader, run.dag_id, run.run_id)
    if baseline is None:
        return None
    with_xcoms = run.dag_id in request.viewer.scope(Resource.XCOMS)
    before, after = (
        load_profile(reader, run.dag_id, each, request.now, with_xcoms=with_xcoms) for each in (baseline, run.run_id)
    )
    return compare(before, after, request.now, task_id)


def _select(run: RunFacts, listed: list[Any], limit: int, offset: int, pages_reschedules: bool) -> Selection:
    keys = [(each.task_id, each.map_index) for each in listed]
    if pages_reschedules:
        return Selection(run, keys, per_task=limit, skip_latest=offset)
    keys = keys[offset : offset + limit]
    fewest, most = _RECORDS_PER_TASK
    return Selection(run, keys, per_task=max(fewest, min(most, _RECORDS_ON_A_PAGE // max(1, len(keys)))))


def _summary(task_id: str, indexes: list[Any], structure: DagStructure | None) -> TaskSummary:
    states = Counter(each.state or "none" for each in indexes)
    return TaskSummary(task_id, neighbours(task_id, structure)[0], ordering.mapping_length(indexes), dict(states))


def _large_mappings(by_task: dict[str, list[Any]]) -> list[Message]:
    return [
        Message(
            "{task} has {count} indexes. {shown} are listed in its place, failures first; the others come last.",
            task=Code(task_id),
            count=len(indexes),
            shown=ordering.INDEXES_IN_PLACE,
        )
        for task_id, indexes in by_task.items()
        if len(indexes) > ordering.LARGE_MAPPING and len(by_task) > 1
    ]
