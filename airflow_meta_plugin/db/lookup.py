"""Resolves ids as a user typed them to the stored ids. What the viewer may not read is reported as not found."""

from __future__ import annotations

from typing import Any, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.core.errors import NoSuchRun, NotFound
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import folded, match_name, not_found, require_name
from airflow_meta_plugin.core.refs import Ref, TaskRef
from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.conditions import in_scope
from airflow_meta_plugin.db.sql.reuse import built_once, given, given_list, of_given_run

_RUNS_TO_SUGGEST_FROM = 200


def find_ref(
    reader: Reader,
    dags: Scope,
    dag_id: str,
    run_id: str | None = None,
    task_id: str | None = None,
    map_index: int | None = None,
) -> Ref:
    """The DAG, run or task that these ids name. A task's `map_index` stays None unless it is given."""
    return find_in_dag(reader, find_dag(reader, dags, dag_id), run_id, task_id, map_index)


def find_in_dag(reader: Reader, dag_id: str, run_id: str | None, task_id: str | None, map_index: int | None) -> Ref:
    """As `find_ref`, for a DAG that has been found."""
    if run_id is None:
        return Ref.dag(dag_id)
    run_id = find_run(reader, dag_id, run_id)
    if task_id is None:
        return Ref.run(dag_id, run_id)
    task = Ref.task(dag_id, run_id, find_task(reader, dag_id, run_id, task_id), map_index)
    if map_index is not None:
        _check_map_index(reader, task)
    return task


def find_dag(reader: Reader, dags: Scope, typed: str) -> str:
    # Runs can outlive their DAG's row, which `airflow db clean` removes.
    for table in ("dag", "dag_run"):
        if typed in dags and reader.value(_dag_id_in(reader, table), dag_id=typed) == typed:
            return typed
    readable = [dag_id for dag_id in reader.values(sa.select(reader.tables.dag.c.dag_id)) if dag_id in dags]
    return require_name(
        typed, readable, Message("DAG {id} does not exist, or you have no access to it.", id=Code(typed)), Ref.dag
    )


@built_once
def _dag_id_in(reader: Reader, table: str) -> Any:
    dag_id = reader.tables[table].c.dag_id
    return sa.select(dag_id).where(dag_id == given("dag_id")).limit(1)


def find_dags(reader: Reader, dags: Scope, dag_id: str | None, tag: str | None, owner: str | None) -> list[str]:
    """The DAGs that meet every filter that is given. Never none, which would look as if all were well."""
    dag, tags = reader.tables.dag, reader.tables.dag_tag
    chosen = [{find_dag(reader, dags, dag_id)}] if dag_id else []
    if tag:
        tagged = reader.rows(sa.select(tags.c.name, tags.c.dag_id).where(in_scope(tags.c.dag_id, dags)))
        chosen.append(
            _labelled(tagged, tag, Message("No DAG that you have access to has the tag {tag}.", tag=Code(tag)))
        )
    if owner:
        rows = reader.rows(sa.select(dag.c.owners, dag.c.dag_id).where(in_scope(dag.c.dag_id, dags)))
        owned = [(name.strip(), row.dag_id) for row in rows for name in (row.owners or "").split(",")]
        unknown = Message("No DAG that you have access to has the owner {owner}.", owner=Code(owner))
        chosen.append(_labelled(owned, owner, unknown))
    common = set.intersection(*chosen)
    if not common:
        raise NotFound(Message("No DAG matches all of these filters."))
    return sorted(common)


def _labelled(labels: Sequence[Any], typed: str, missing: Message) -> set[str]:
    """`labels` are (label, DAG id). Labels that differ only in letter case count as one."""
    found = {dag_id for label, dag_id in labels if folded(label) == folded(typed)}
    if not found:
        raise not_found(missing, typed, {label for label, _ in labels})
    return found


def find_run(reader: Reader, dag_id: str, typed: str) -> str:
    found = match_name(
        typed, reader.values(_run_ids(reader), dag_id=dag_id, spellings=[typed, typed.replace(" ", "+")])
    )
    if found is not None:
        return found
    run = reader.tables.dag_run
    run_ids = sa.select(run.c.run_id).where(run.c.dag_id == dag_id)
    found = match_name(typed, reader.values(run_ids.where(resembles(run.c.run_id, typed))))
    if found is not None:
        return found
    recent = reader.values(run_ids.order_by(run.c.id.desc()).limit(_RUNS_TO_SUGGEST_FROM))
    missing = Message("DAG {dag} has no run {id}.", dag=Ref.dag(dag_id), id=Code(typed))
    suggesting = not_found(missing, typed, recent, lambda run_id: Ref.run(dag_id, run_id))
    raise NoSuchRun(suggesting.message, missing, dag_id, typed)


@built_once
def _run_ids(reader: Reader) -> Any:
    run = reader.tables.dag_run
    return sa.select(run.c.run_id).where(run.c.dag_id == given("dag_id"), run.c.run_id.in_(given_list("spellings")))


def find_task(reader: Reader, dag_id: str, run_id: str, typed: str) -> str:
    if reader.value(_task_id(reader), dag_id=dag_id, run_id=run_id, task_id=typed) == typed:
        return typed
    ti = reader.tables.task_instance
    task_ids = reader.values(sa.select(ti.c.task_id).where(of_given_run(ti)).distinct(), dag_id=dag_id, run_id=run_id)
    missing = Message("Run {run} has no task {id}.", run=Ref.run(dag_id, run_id), id=Code(typed))
    return require_name(typed, task_ids, missing, lambda task_id: Ref.task(dag_id, run_id, task_id, None))


@built_once
def _task_id(reader: Reader) -> Any:
    ti = reader.tables.task_instance
    return sa.select(ti.c.task_id).where(of_given_run(ti), ti.c.task_id == given("task_id")).limit(1)


def resembles(column: Any, typed: str) -> Any:
    """A condition that the column matches the text the way `names.folded` compares names."""
    return sa.or_(column == typed, sa.func.replace(sa.func.lower(sa.func.trim(column)), "+", " ") == folded(typed))


def _check_map_index(reader: Reader, task: TaskRef) -> None:
    ti = reader.tables.task_instance
    of_task = (ti.c.dag_id == task.dag_id, ti.c.run_id == task.run_id, ti.c.task_id == task.task_id)
    if reader.first(sa.select(ti.c.map_index).where(*of_task, ti.c.map_index == task.map_index)) is None:
        bounds = sa.select(sa.func.min(ti.c.map_index), sa.func.max(ti.c.map_index)).where(*of_task)
        ((first, last),) = reader.rows(bounds)
        known = (
            Message("The task is not mapped, or has not been expanded yet.")
            if last < 0
            else Message("Its indexes go from {first} to {last}.", first=str(first), last=str(last))
        )
        raise NotFound(
            Message(
                "Task {task} has no map index {index}. {known}",
                task=Code(task.task_id),
                index=str(task.map_index),
                known=known,
            )
        )
