"""Puts a run's lineage together."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref, RunRef, TaskRef
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.lookup import find_ref
from airflow_meta_plugin.db.release.installed import BEHAVIOUR
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.db.sql.reuse import built_once, of_given_run
from airflow_meta_plugin.diagnose.failed.examining import Examiner
from airflow_meta_plugin.lineage import gaps, ordering
from airflow_meta_plugin.lineage.chart.plan import RunPlan, task_chart
from airflow_meta_plugin.lineage.comparison.changes import Comparison, compare
from airflow_meta_plugin.lineage.comparison.profiles import last_success, load_profile, newest_version_used
from airflow_meta_plugin.lineage.graph.counts import load_badges
from airflow_meta_plugin.lineage.graph.folding import folded, tasks_to_show
from airflow_meta_plugin.lineage.graph.nodes import RunGraph, run_graph, with_badges
from airflow_meta_plugin.lineage.related import related_runs
from airflow_meta_plugin.lineage.results import Lineage, RunFacts, TaskSummary
from airflow_meta_plugin.lineage.rows import Instance
from airflow_meta_plugin.lineage.sections import Sections
from airflow_meta_plugin.lineage.tasks.assemble import read_records, task_lineage
from airflow_meta_plugin.lineage.tasks.failures import with_failures
from airflow_meta_plugin.lineage.tasks.records import Selection
from airflow_meta_plugin.lineage.tasks.requests import run_requests
from airflow_meta_plugin.model.serialized import load_structure
from airflow_meta_plugin.model.structure import DagStructure

# How many reschedules and routine events are listed, shared out among all task instances so that paging changes none.
_RECORDS_OF_A_RUN = 2000
_RECORDS_PER_TASK = (5, 100)
# Of a task's upstream tasks.
_LISTED_WHEN_FOLDED = 20


@dataclass(frozen=True)
class _Run:
    facts: RunFacts
    dag_hash: str | None
    instances: list[Instance]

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
    *,
    with_log_text: bool = True,
) -> Lineage:
    """`limit` and `offset` page the task instances or, when there is just one, its reschedules."""
    dags = request.viewer.require(Resource.RUNS, Resource.TASKS)
    with closing(SharedRead(request.db)) as reads:
        with reads.part() as reader:
            subject = find_ref(reader, dags, dag_id, run_id, task_id, map_index)
            run = _load_run(reader, subject)
        lineage = _assembled(Sections(request, reads, run.facts.dag_id), subject, run, limit, offset)
        return with_failures(Examiner(request, reads), lineage, with_log_text=with_log_text)


def _assembled(sections: Sections, subject: Ref, run: _Run, limit: int, offset: int) -> Lineage:
    request, map_index = sections.request, subject.map_index
    stored = sections.read("structure", lambda reader: _load_structure(reader, run))
    structure, changed = stored or (None, False)
    by_task = ordering.by_task(run.instances, structure)
    if subject.task_id is not None:
        by_task = {subject.task_id: by_task[subject.task_id]}
    listed = [each for each in ordering.listing_order(by_task) if map_index in (None, each.map_index)]
    pages_reschedules = subject.task_id is not None and len(listed) == 1
    page = _select(run.facts, listed, limit, offset, pages_reschedules)
    until = _until(run, request.now)
    of_whole_run = not isinstance(subject, TaskRef)
    graph = run_graph(by_task, structure, run_has_ended=run.has_ended) if of_whole_run and structure else None
    shown = tasks_to_show(by_task, structure, graph)
    folded_count = len(by_task) - len(shown)
    plan = RunPlan(by_task, shown, until) if of_whole_run else None
    wanted = list(dict.fromkeys([*page.tasks, *(plan.keys if plan else ())]))
    read = read_records(sections, replace(page, tasks=wanted), structure)
    lengths = {task: ordering.mapping_length(indexes) for task, indexes in by_task.items()}
    known = {key: task_lineage(key, read, structure, lengths[key[0]]) for key in wanted if key in read.instances}
    tasks = [known[key] for key in page.tasks if key in known]
    total = tasks[0].reschedules.count if pages_reschedules and tasks else len(listed)
    comparison = sections.read("comparison", lambda reader: _compare(reader, request, run.facts.ref, subject.task_id))
    related = sections.gather("related", lambda: related_runs(request, sections.reads, run.facts.ref))
    has_structure = structure is not None or "structure" in sections.omitted
    return Lineage(
        subject=subject,
        run=run.facts,
        summary=[_summary(task, by_task[task], lengths[task], structure, is_folded=folded_count > 0) for task in shown],
        folded=folded_count,
        tasks=tasks,
        graph=folded(_with_counts(sections, graph, run.facts.ref, read.logged_after), shown) if graph else None,
        chart=plan.chart(known) if plan else task_chart(tasks, until),
        comparison=comparison,
        related=related or [],
        events=run_requests(read.actions),
        gaps=[
            *sections.gaps,
            *(_large_mappings({task: by_task[task] for task in shown}) if len(by_task) > 1 else ()),
            *gaps.run_gaps(BEHAVIOUR, has_structure=has_structure, dag_has_changed=changed),
        ],
        omitted=sections.omitted,
        total=total,
        limit=limit,
        offset=offset,
        truncated=offset + limit < total,
    )


def _load_run(reader: Reader, subject: Ref) -> _Run:
    ids = {"dag_id": subject.dag_id, "run_id": subject.run_id}
    *facts, dag_hash = reader.rows(_run_facts(reader), **ids)[0]
    return _Run(RunFacts(*facts), dag_hash, list(map(Instance._make, reader.each(_instances(reader), **ids))))


@built_once
def _run_facts(reader: Reader) -> Any:
    run = reader.tables.dag_run
    names = ("dag_id", "run_id", "state", "run_type", "logical_date", "queued_at", "start_date", "end_date")
    columns = (*(run.c[name] for name in names), run.optional("clear_number"), run.optional("dag_hash"))
    return sa.select(*columns).where(of_given_run(run))


@built_once
def _instances(reader: Reader) -> Any:
    ti = reader.tables.task_instance
    instances = sa.select(*(ti.c[name] for name in Instance._fields)).where(of_given_run(ti))
    return instances.order_by(ti.c.start_date.is_(None), ti.c.start_date, ti.c.task_id)


def _load_structure(reader: Reader, run: _Run) -> tuple[DagStructure | None, bool]:
    """The DAG's structure for this run, and whether it has changed since. Airflow 2 keeps only the newest."""
    dag_id, serialized = run.facts.dag_id, reader.tables.serialized_dag
    version = newest_version_used(reader, dag_id, run.facts.run_id)
    present_hash = sa.select(serialized.c.dag_hash).where(serialized.c.dag_id == dag_id)
    changed = run.dag_hash is not None and run.dag_hash != reader.value(present_hash)
    return load_structure(reader, dag_id, version.id if version else None), changed


def _until(run: _Run, now: datetime) -> datetime:
    """Where the bar of an unfinished task ends: now, or at the run's end if nothing has started since."""
    if not (run.has_ended and run.facts.end):
        return now
    return now if any(each.start_date and each.start_date > run.facts.end for each in run.instances) else run.facts.end


def _with_counts(sections: Sections, graph: RunGraph, run: RunRef, logged_after: int | None) -> RunGraph:
    return with_badges(
        graph, sections.read("counts", lambda reader: load_badges(reader, run, sections.omitted, logged_after)) or {}
    )


def _compare(reader: Reader, request: RequestContext, run: RunRef, task_id: str | None) -> Comparison | None:
    baseline = last_success(reader, run.dag_id, run.run_id)
    if baseline is None:
        return None
    with_xcoms = run.dag_id in request.viewer.scope(Resource.XCOMS)
    before, after = (
        load_profile(reader, run.dag_id, each, request.now, with_xcoms=with_xcoms) for each in (baseline, run.run_id)
    )
    return compare(before, after, task_id)


def _select(run: RunFacts, listed: list[Instance], limit: int, offset: int, pages_reschedules: bool) -> Selection:
    key = attrgetter("task_id", "map_index")
    if pages_reschedules:
        return Selection(run, list(map(key, listed)), per_task=limit, skip_latest=offset)
    fewest, most = _RECORDS_PER_TASK
    per_task = max(fewest, min(most, _RECORDS_OF_A_RUN // max(1, len(listed))))
    return Selection(run, list(map(key, listed[offset : offset + limit])), per_task)


def _summary(
    task_id: str, indexes: list[Instance], length: int | None, structure: DagStructure | None, *, is_folded: bool
) -> TaskSummary:
    states = Counter([each.state or "none" for each in indexes])
    upstream, _ = ordering.neighbours(task_id, structure)
    listed = upstream[:_LISTED_WHEN_FOLDED] if is_folded else upstream
    return TaskSummary(task_id, listed, len(upstream), length, dict(states))


def _large_mappings(by_task: dict[str, list[Instance]]) -> list[Message]:
    return [
        Message(
            "{task} has {count} indexes. {shown} are listed in its place, failures first; the others come last.",
            task=Code(task_id),
            count=len(indexes),
            shown=ordering.INDEXES_IN_PLACE,
        )
        for task_id, indexes in by_task.items()
        if len(indexes) > ordering.LARGE_MAPPING
    ]
