"""From what was typed or pasted to the thing to explain."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Sequence

import sqlalchemy as sa

from airflow_meta_plugin.core.errors import NotFound
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import folded
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource, Viewer
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.lookup import find_dag, find_in_dag
from airflow_meta_plugin.db.records import error_is_about
from airflow_meta_plugin.db.sql.conditions import contains_text, in_scope
from airflow_meta_plugin.diagnose.urls import Address

_FILES_TO_NAME = 5
_MOST_MATCHES = 100


def find_subject(reader: Reader, viewer: Viewer, address: Address, also_needs: Sequence[Resource] = ()) -> Ref:
    names_a_run = address.run_id is not None or address.logical_date is not None
    scope = viewer.require(
        Resource.DAGS, *[Resource.RUNS] * names_a_run, *[Resource.TASKS] * (address.task_id is not None), *also_needs
    )
    try:
        dag_id = find_dag(reader, scope, address.dag_id)
    except NotFound as error:
        hint = _broken_files(reader, viewer, address.dag_id)
        raise NotFound(
            Message("{unknown} {hint}", unknown=error.message, hint=hint) if hint else error.message
        ) from None
    run_id = address.run_id or (_run_dated(reader, dag_id, address.logical_date) if address.logical_date else None)
    return find_in_dag(reader, dag_id, run_id, address.task_id, address.map_index)


def _run_dated(reader: Reader, dag_id: str, date: datetime) -> str:
    run = reader.tables.dag_run
    # Some of Airflow's links drop the fraction of a second.
    within = run.c.logical_date.between(date, date.replace(microsecond=0) + timedelta(microseconds=999_999))
    found = reader.first(sa.select(run.c.run_id).where(run.c.dag_id == dag_id, within).order_by(run.c.logical_date))
    if found is None:
        raise NotFound(Message("DAG {dag} has no run dated {date}.", dag=Ref.dag(dag_id), date=date))
    return found.run_id


def _broken_files(reader: Reader, viewer: Viewer, typed: str) -> Message | None:
    """A file that never parsed has given no DAG id, so it is the likely home of an unknown one."""
    if not viewer.scope(Resource.IMPORT_ERRORS).everything:
        return Message("If the DAG is new, its file may fail to import. Ask an admin to check the import errors.")
    error, dag = reader.tables.import_error, reader.tables.dag
    rows = reader.rows(sa.select(error.c.filename, sa.exists().where(error_is_about(error, dag)).label("has_dags")))
    if not rows:
        return None
    rows = sorted(
        rows, key=lambda row: (folded(typed) not in folded(row.filename or ""), row.has_dags, row.filename or "")
    )
    return Message.counted(
        "If the DAG is new, its file may be broken. {count} DAG file fails to import: {files}. See {command}.",
        "If the DAG is new, its file may be broken. {count} DAG files fail to import, such as {files}. See {command}.",
        len(rows),
        files=[Ref.named("file", row.filename or "?") for row in rows[:_FILES_TO_NAME]],
        command=Code("airflow dags list-import-errors"),
    )


@dataclass(frozen=True)
class Matches:
    dags: list[Ref]
    truncated: bool


def matching_dags(request: RequestContext, text: str) -> Matches:
    scope = request.viewer.require(Resource.DAGS)
    with request.db.read() as reader:
        dag_id = reader.tables.dag.c.dag_id
        statement = sa.select(dag_id).where(in_scope(dag_id, scope), contains_text(dag_id, text))
        found = reader.values(statement.order_by(sa.func.length(dag_id), dag_id).limit(_MOST_MATCHES + 1))
    return Matches([Ref.dag(each) for each in found[:_MOST_MATCHES]], len(found) > _MOST_MATCHES)
