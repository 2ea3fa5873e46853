"""DAGs that are scheduled on assets. Rows in the queue decide; events only tell the story."""

from __future__ import annotations

from typing import Container, Iterator

from airflow_meta_plugin.core.messages import Message, sentences
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.states import FINISHED
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.diagnose.causes import Access, Cause, Evidence, Node, Redactable, Wait
from airflow_meta_plugin.diagnose.codes import CLEARS, FINE, UNKNOWN
from airflow_meta_plugin.diagnose.stuck.rules.components import wait_if_down
from airflow_meta_plugin.model.facts.reading.assets import Asset, Condition
from airflow_meta_plugin.model.facts.rows import Dag
from airflow_meta_plugin.model.facts.store import Facts

_ASSETS = Access(Resource.ASSETS)


def missing_assets(facts: Facts, dag: Dag) -> list[Asset]:
    condition, queued = facts.asset_conditions[dag.dag_id], facts.queued_updates.get(dag.dag_id, {})
    return list(dict.fromkeys(_missing(condition, queued))) if condition else []


def waiting_for_assets(facts: Facts, dag: Dag) -> Cause | None:
    """None if its condition is met."""
    condition, queued = facts.asset_conditions[dag.dag_id], facts.queued_updates.get(dag.dag_id, {})
    if condition is None or dag.timetable_partitioned:
        summary = Message(
            "{dag} is waiting for assets. Which updates or partitions are missing is unknown.", dag=dag.ref
        )
        return Cause("waiting_for_asset", dag.ref, summary, outlook=UNKNOWN, inferred=True)
    if _is_met(condition, queued):
        return None
    missing = missing_assets(facts, dag)
    producers = {asset: [_producer(facts, *each) for each in asset.producers] for asset in missing}
    refs = [asset.ref for asset in missing]
    summary = Message(
        "{dag} waits for an update of {assets}. Updates queued for it so far: {count}.",
        dag=dag.ref,
        assets=refs,
        count=len(queued),
    )
    lost = _lost_updates(facts, dag, missing)
    unproduced = [asset.ref for asset in missing if not asset.producers and not asset.is_unused_alias]
    unused = [asset.ref for asset in missing if asset.is_unused_alias]
    also_timed = dag.next_dagrun_create_after is not None
    return Cause(
        "waiting_for_asset",
        dag.ref,
        sentences(
            summary,
            lost
            and Message(
                "{assets} had an update that does not count: it was not queued for this DAG, "
                "as happens while a DAG is paused or inactive.",
                assets=[asset.ref for asset in lost],
            ),
            unproduced
            and Message("No task produces {assets}, so an update must come from outside.", assets=unproduced),
            unused
            and Message(
                "No update has come through the alias {assets} yet, so its producer is not known.", assets=unused
            ),
        ),
        [
            *(Evidence("asset_dag_run_queue", "asset_id", None, ref) for ref in refs),
            *(Evidence("asset_event", "timestamp", asset.last_update, asset.ref) for asset in lost),
        ],
        [*refs, *dict.fromkeys(ref for each in producers.values() for ref in each)],
        None if also_timed else Wait([_wait(condition, queued, producers)]),
        outlook=FINE if also_timed else None,
        advice=Redactable(
            _ASSETS,
            Message("Clear the task that sent that update, so that it sends it again, or trigger {dag}.", dag=dag.ref),
            None,
        )
        if lost
        else None,
        since=min(queued.values(), default=None),
        source=_ASSETS,
    )


def updated_but_not_run(facts: Facts, dag: Dag) -> Cause:
    since = max(facts.queued_updates.get(dag.dag_id, {}).values(), default=None)
    return Cause(
        "overdue",
        dag.ref,
        Message(
            "{dag} has all the asset updates that it needs, and nothing holds it back, yet it has no run.", dag=dag.ref
        ),
        [Evidence("asset_dag_run_queue", "created_at", since)],
        wait=wait_if_down(facts, "scheduler"),
        outlook=CLEARS if facts.is_recent(since) else None,
        since=since,
        source=_ASSETS,
    )


def _is_met(condition: Condition, queued: Container[int | None]) -> bool:
    if isinstance(condition, Asset):
        return condition.id in queued
    return (any if condition.any_of else all)(_is_met(part, queued) for part in condition.parts)


def _missing(condition: Condition, queued: Container[int | None]) -> Iterator[Asset]:
    if _is_met(condition, queued):
        return
    if isinstance(condition, Asset):
        yield condition
    else:
        yield from (asset for part in condition.parts for asset in _missing(part, queued))


def _wait(condition: Condition, queued: Container[int | None], producers: dict[Asset, list[Ref]]) -> Node:
    if isinstance(condition, Asset):
        return Wait(producers[condition], any_of=True) if producers[condition] else Wait((), outlook=UNKNOWN)
    unmet = [part for part in condition.parts if not _is_met(part, queued)]
    return Wait([_wait(part, queued, producers) for part in unmet], condition.any_of)


def _producer(facts: Facts, dag_id: str, task_id: str) -> Ref:
    """The task instance that should send the next update, or failed to send the last; else its DAG."""
    for run in facts.live_runs.get(dag_id, ()):
        for task in facts.tasks[run.id].get(task_id, {}).values():
            if task.state not in FINISHED:
                return task.ref
    last = facts.last_runs[dag_id]
    for task in facts.tasks[last.id].get(task_id, {}).values() if last else ():
        if task.state in ("failed", "upstream_failed"):
            return task.ref
    return Ref.dag(dag_id)


def _lost_updates(facts: Facts, dag: Dag, missing: list[Asset]) -> list[Asset]:
    last = facts.last_runs[dag.dag_id]
    created = last and (last.queued_at or last.start_date)
    return [asset for asset in missing if asset.last_update and (not created or asset.last_update > created)]
