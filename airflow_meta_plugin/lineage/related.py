"""The runs that triggered a run, those that it triggered, and those that wait on it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Callable, Iterable, TypeVar

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource, Viewer
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import same_task
from airflow_meta_plugin.diagnose.stuck.rules.external import child_run, watch_of
from airflow_meta_plugin.model.facts.batches import NotLoaded
from airflow_meta_plugin.model.facts.rows import Task, read_tasks
from airflow_meta_plugin.model.facts.store import Facts
from airflow_meta_plugin.model.serialized import load_structures
from airflow_meta_plugin.model.structure import DagStructure

T = TypeVar("T")

MOST_RUNS = 50
_WATCHING = ("running", "up_for_reschedule", "deferred", "scheduled", "queued")


@dataclass(frozen=True)
class Related:
    relation: str
    title: Message
    # Those that the viewer may not read are one hidden ref, at the end.
    runs: list[Ref]
    # How many readable runs are beyond MOST_RUNS.
    more: int


def related_runs(reader: Reader, viewer: Viewer, now: datetime, run: Ref) -> list[Related]:
    facts = lru_cache(None)(lambda: Facts(reader, now))
    pairs = _settle(facts, _trigger_tasks(reader, run), _parent_and_child)
    if viewer.scope(Resource.ASSETS).permitted:
        pairs += _through_assets(reader, run)
    waiting = _settle(facts, _started_sensors(reader), lambda known, task: _if_watching(known, task, run))
    found = (
        ("triggered_by", Message("Triggered by"), [parent for parent, child in pairs if child == run]),
        ("triggered", Message("It triggered"), [child for parent, child in pairs if parent == run]),
        ("waiting", Message("Sensors wait on it in"), [each for each, exact in waiting if exact]),
        (
            "probably_waiting",
            Message("Sensors wait on it, if they want their own logical date, in"),
            [each for each, exact in waiting if not exact],
        ),
    )
    return [_disclosed(viewer, relation, title, runs) for relation, title, runs in found if runs]


def _disclosed(viewer: Viewer, relation: str, title: Message, runs: list[Ref]) -> Related:
    distinct = sorted(set(runs), key=lambda ref: ref.path)
    readable = [ref for ref in distinct if ref.dag_id in viewer.scope(Resource.RUNS)]
    hidden = [Ref.hidden(len(distinct) - len(readable))] if len(readable) < len(distinct) else []
    return Related(relation, title, readable[:MOST_RUNS] + hidden, max(0, len(readable) - MOST_RUNS))


def _settle(facts: Callable[[], Facts], tasks: Iterable[Task], judge: Callable[[Facts, Task], T | None]) -> list[T]:
    """Judges every task, loading what they ask for in shared batches."""
    found, pending = [], list(tasks)
    while pending:
        facts().load_wanted()
        attempted, pending = pending, []
        for task in attempted:
            try:
                found.append(judge(facts(), task))
            except NotLoaded:
                pending.append(task)
    return [each for each in found if each is not None]


def _started_sensors(reader: Reader) -> list[Task]:
    """The unfinished tasks that have started and, in some version of their DAG, watch another DAG."""
    ti = reader.tables.task_instance
    started = (ti.c.state.in_(_WATCHING), ti.c.start_date.isnot(None))
    used = reader.rows(sa.select(ti.c.dag_id, ti.optional("dag_version_id")).where(*started).distinct())
    keys = {(dag_id, version) for dag_id, own in used for version in (own, None)}
    sensors = {
        (dag_id, task.task_id)
        for (dag_id, _), structure in (load_structures(reader, keys) if keys else {}).items()
        if isinstance(structure, DagStructure)
        for task in structure.tasks.values()
        if task.link == "sensor"
    }
    if not sensors:
        return []
    dag_ids, task_ids = map(set, zip(*sensors))
    return read_tasks(reader, *started, ti.c.dag_id.in_(dag_ids), ti.c.task_id.in_(task_ids))


def _trigger_tasks(reader: Reader, run: Ref) -> list[Task]:
    """The run's own, and those that triggered a run with its id in any DAG. No column of a run names its parent."""
    ti, xcom = reader.tables.task_instance, reader.tables.xcom
    value = xcom.secret("value")
    spellings = {json.dumps(run.run_id, ensure_ascii=escaped) for escaped in (True, False)}
    # Airflow 3 stores some values as the text of their JSON.
    spellings |= {json.dumps(each) for each in spellings}
    names_it = value.in_(spellings if isinstance(value.type, sa.String) else [each.encode() for each in spellings])
    is_its_own = sa.and_(xcom.c.dag_id == run.dag_id, xcom.c.run_id == run.run_id)
    return read_tasks(reader, same_task(ti, xcom), xcom.c.key == "trigger_run_id", is_its_own | names_it)


def _run_and_shape(facts: Facts, task: Task) -> tuple[Any, Any]:
    run = facts.runs[task.dag_id, task.run_id]
    structure = facts.structure(run) if run else None
    return run, structure.tasks.get(task.task_id) if structure else None


def _parent_and_child(facts: Facts, task: Task) -> tuple[Ref, Ref] | None:
    run, structure = _run_and_shape(facts, task)
    child = child_run(facts, run, task, structure) if structure else None
    return (run.ref, child.ref) if child else None


def _if_watching(facts: Facts, task: Task, watched: Ref) -> tuple[Ref, bool] | None:
    """The sensor's run, and whether its date is known rather than assumed."""
    run, structure = _run_and_shape(facts, task)
    watch = watch_of(facts, run, task, structure) if structure and structure.link == "sensor" else None
    if watch is None or watch.target.dag_id != watched.dag_id:
        return None
    target = facts.runs[watched.dag_id, watched.run_id or ""]
    return (run.ref, watch.exact) if target and target.logical_date in watch.dates else None


def _through_assets(reader: Reader, subject: Ref) -> list[tuple[Ref, Ref]]:
    if not reader.tables.has("asset_event"):
        return []
    event, link, run = reader.tables.asset_event, reader.tables.dagrun_asset_event, reader.tables.dag_run
    pairs = sa.select(event.c.source_dag_id, event.c.source_run_id, run.c.dag_id, run.c.run_id).where(
        link.c.event_id == event.c.id, link.c.dag_run_id == run.c.id, event.c.source_run_id.isnot(None)
    )
    consumed = pairs.where(run.c.dag_id == subject.dag_id, run.c.run_id == subject.run_id)
    produced = pairs.where(event.c.source_dag_id == subject.dag_id, event.c.source_run_id == subject.run_id)
    return [(Ref.run(*row[:2]), Ref.run(*row[2:])) for row in reader.rows(consumed.union(produced))]
