"""Before Airflow 2.5, only the event log says when a finished task was marked as failed."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import UNSTORABLE
from airflow_meta_plugin.core.refs import TaskRef
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.payloads.requests import request_facts
from airflow_meta_plugin.db.recency import written_since
from airflow_meta_plugin.db.sql.conditions import in_scope, task_key, tasks_by_indexes
from airflow_meta_plugin.model.actions import MAX_ACTIONS
from airflow_meta_plugin.queries.declaration import QueryContext


def marked_failed_in_period(context: QueryContext) -> Any:
    """A condition on `task_instance` for the tasks that somebody marked in the UI. Notes say what it misses."""
    context.notes.append(
        Message(
            "This Airflow records when a finished task was marked as failed only in the event log, and only for the "
            "task that was chosen in the UI. So the period can miss tasks marked through the API, or along with "
            "another (Upstream, Downstream, Past, Future), and those whose events you have no access to."
        )
    )
    ti, asked = context.tables.task_instance, _requests(context)
    # The log holds whatever was typed, and the page shows its SQL. So only stored ids go into the condition.
    failed = context.reader.rows(
        sa.select(*task_key(ti))
        .where(ti.c.state == "failed", *context.task_filters(ti))
        .where(*(column.in_({key[at] for key in asked}) for at, column in enumerate(task_key(ti)[:3])))
    )
    by_run = defaultdict(list)
    for dag_id, run_id, task_id, map_index in failed:
        if asked & {(dag_id, run_id, task_id, map_index), (dag_id, run_id, task_id, None)}:
            by_run[dag_id, run_id].append((task_id, map_index))

    def among(tasks: list[tuple[str, int]]) -> Any:
        grouped = tasks_by_indexes(tasks).items()
        return sa.or_(*(ti.c.task_id.in_(task_ids) & ti.c.map_index.in_(indexes) for indexes, task_ids in grouped))

    of_runs = (
        sa.and_(ti.c.dag_id == dag_id, ti.c.run_id == run_id, among(tasks))
        for (dag_id, run_id), tasks in list(by_run.items())[:MAX_ACTIONS]
    )
    return sa.or_(sa.false(), *of_runs)


def _requests(context: QueryContext) -> set[tuple[Any, ...]]:
    """The keys of the tasks in the period's latest requests. A map index of None means all of them."""
    reader, log = context.reader, context.tables.log
    rows = reader.rows(
        sa.select(log.c.id, log.c.dag_id, log.c.task_id)
        # A task's own `failed` event has a map index; a request has none.
        .where(log.c.event.in_(["failed", "action_set_failed"]), log.c.map_index.is_(None))
        .where(in_scope(log.c.dag_id, context.viewer.scope(Resource.EVENTS)), *context.between(log.c.dttm))
        .where(written_since(reader, log, "dttm", context.values["since"]))
        .order_by(log.c.id.desc())
        .limit(MAX_ACTIONS)
    )
    facts, keys = request_facts(reader, [row.id for row in rows]), set()
    for row in rows:
        asked = facts[row.id]
        keys |= {(row.dag_id, asked.run_id, row.task_id, index) for index in asked.map_indexes or [None]}
        ticked = (each for each in asked.ticked if isinstance(each, TaskRef))
        keys |= {(each.dag_id, each.run_id, each.task_id, each.map_index) for each in ticked}
    return {key for key in keys if all(isinstance(each, str) and not UNSTORABLE.search(each) for each in key[:3])}
