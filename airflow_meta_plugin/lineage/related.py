"""The runs that triggered a run, those that it triggered, and those that wait on it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.refs import Ref, RunRef
from airflow_meta_plugin.core.viewer import Resource, Viewer
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.shared_read import SharedRead
from airflow_meta_plugin.db.sql.reuse import built_once, given, of_given_run
from airflow_meta_plugin.model.facts import links
from airflow_meta_plugin.model.facts.links import Link, Watch
from airflow_meta_plugin.model.facts.loading import Loader
from airflow_meta_plugin.model.facts.reading import dependents
from airflow_meta_plugin.model.facts.rows import Task
from airflow_meta_plugin.model.facts.sensor_dates import SensorDates
from airflow_meta_plugin.model.facts.store import Facts

MOST_RUNS = 50


@dataclass(frozen=True)
class Related:
    relation: str
    title: Message
    # Those that the viewer may not read are one hidden ref, at the end.
    runs: list[Ref]
    # How many readable runs are beyond MOST_RUNS.
    more: int


def related_runs(request: RequestContext, transaction: SharedRead, run: RunRef) -> list[Related]:
    viewer, loader = request.viewer, Loader(transaction, request)
    with transaction.part() as reader:
        tasks = [*dependents.trigger_tasks(reader, run), *dependents.waiting_tasks(reader, [run.dag_id])]
        pairs = _through_assets(reader, run) if viewer.scope(Resource.ASSETS).permitted else []
    facts, linked = loader.facts, _load_links(loader, run, tasks) if tasks else []
    SensorDates(request, transaction, loader).load([each for each in linked if each.structure.link == "sensor"])
    pairs += [(each.run.ref, child.ref) for each in linked if (child := links.child_run(facts, *each))]
    waiting = [(each.run.ref, watch.exact) for each in linked if (watch := _watch_on(facts, each, run))]
    found = (
        ("triggered_by", Message("Triggered by"), [parent for parent, child in pairs if child == run]),
        ("triggered", Message("Triggered these runs"), [child for parent, child in pairs if parent == run]),
        ("waiting", Message("Runs with a sensor waiting for this run"), [each for each, exact in waiting if exact]),
        (
            "probably_waiting",
            Message("Runs with a sensor that may be waiting for this run"),
            [each for each, exact in waiting if not exact],
        ),
    )
    return [_redacted(viewer, relation, title, runs) for relation, title, runs in found if runs]


def _redacted(viewer: Viewer, relation: str, title: Message, runs: list[RunRef]) -> Related:
    distinct = sorted(set(runs), key=lambda ref: ref.path)
    readable = [ref for ref in distinct if ref.dag_id in viewer.scope(Resource.RUNS)]
    hidden = [Ref.hidden(len(distinct) - len(readable))] if len(readable) < len(distinct) else []
    return Related(relation, title, [*readable[:MOST_RUNS], *hidden], max(0, len(readable) - MOST_RUNS))


def _load_links(loader: Loader, subject: RunRef, tasks: list[Task]) -> list[Link]:
    facts = loader.facts
    loader.runs([(subject.dag_id, subject.run_id), *(task[:2] for task in tasks)])
    in_runs = [(run, task) for task in tasks if (run := facts.runs[task[:2]])]
    # On Airflow 3, an ended run's structure is the version that its tasks used.
    loader.tasks(run for run, _ in in_runs if not run.is_live and run.created_dag_version_id)
    loader.structures(facts.structure_key(run) for run, _ in in_runs)
    linked = [Link(run, task, each) for run, task in in_runs if (each := facts.task_structure(run, task.task_id))]
    loader.links(linked)
    for table in loader.reads.failures:
        loader.reads.require(table)
    return linked


def _watch_on(facts: Facts, link: Link, subject: RunRef) -> Watch | None:
    """What the task watches, if it is a sensor that waits for this run."""
    watch = links.watch_of(facts, *link) if link.structure.link == "sensor" else None
    run = facts.runs[subject.dag_id, subject.run_id]
    return watch if watch and run and watch.target.dag_id == run.dag_id and run.logical_date in watch.dates else None


def _through_assets(reader: Reader, subject: Ref) -> list[tuple[RunRef, RunRef]]:
    if not reader.tables.has("asset_event"):
        return []
    rows = reader.each(_asset_links(reader), dag_id=subject.dag_id, run_id=subject.run_id)
    return [(Ref.run(*row[:2]), Ref.run(*row[2:])) for row in rows]


@built_once
def _asset_links(reader: Reader) -> Any:
    event, link, run = reader.tables.asset_event, reader.tables.dagrun_asset_event, reader.tables.dag_run
    pairs = sa.select(event.c.source_dag_id, event.c.source_run_id, run.c.dag_id, run.c.run_id).where(
        link.c.event_id == event.c.id, link.c.dag_run_id == run.c.id, event.c.source_run_id.isnot(None)
    )
    consumed = pairs.where(of_given_run(run))
    produced = pairs.where(event.c.source_dag_id == given("dag_id"), event.c.source_run_id == given("run_id"))
    return consumed.union(produced)
