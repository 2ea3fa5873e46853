"""Queries about XComs. Their values are measured in the database and never read."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import Parameter, integer
from airflow_meta_plugin.db.sql.conditions import task_key
from airflow_meta_plugin.db.sql.hints import unmerged
from airflow_meta_plugin.queries.declaration import BY_TASK, BY_TIME, QueryContext, query

RUNS = Parameter("runs", Message("Look in this many of the newest runs; 0 looks in all"), integer(0), "1000")


@query(
    Message("Which XComs are the largest?"),
    how_to_read=Message(
        "`bytes` is the size of the stored value. XCom is meant for a few kilobytes: larger values slow the database "
        "and the UI, so keep such data in object storage and pass its path. With a custom XCom backend, the size is "
        "that of the pointer."
    ),
    when_empty=Message("No task has stored an XCom."),
    reads=("xcom",),
    also_reads=("dag_run",),
    parameters=(*BY_TASK, RUNS, *BY_TIME),
)
def largest_xcoms(context: QueryContext) -> Any:
    xcom = context.tables.xcom
    size = sa.func.coalesce(xcom.bytes_in("value"), 0).label("bytes")
    sized = (
        sa.select(*task_key(xcom), xcom.c.key, size, xcom.c.timestamp)
        .where(*context.task_filters(xcom), *context.between(xcom.c.timestamp), *_in_newest_runs(context))
        .subquery("sized")
    )
    largest_first = (
        sized.c.bytes.desc(),
        sized.c.dag_id,
        sized.c.run_id,
        sized.c.task_id,
        sized.c.map_index,
        sized.c.key,
    )
    return unmerged(sa.select(sized).order_by(*largest_first), sized)


def _in_newest_runs(context: QueryContext) -> list[Any]:
    run, count = context.tables.dag_run, context.values["runs"]
    if count == 0 or context.values["run_id"] or context.values["since"] or context.values["until"]:
        return []
    older = context.reader.first(
        sa.select(run.c.id).where(*context.filters(run)).order_by(run.c.id.desc()).offset(count)
    )
    if older is None:
        return []
    context.notes.append(
        Message("Covers the {count} newest runs only. Set `runs` to 0 to read every XCom.", count=count)
    )
    return [context.tables.xcom.c.dag_run_id > older.id]
