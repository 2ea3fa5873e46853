"""Runs a query for a viewer: reads its parameters, resolves the ids, and pages the rows."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, Mapping, Sequence

import sqlalchemy as sa

from airflow_meta_plugin.core.errors import BadParameter, DiagnosticsError, NotFound
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import match_name, not_found
from airflow_meta_plugin.core.parameters import LIMIT, OFFSET, Parameter, read_parameters
from airflow_meta_plugin.core.viewer import ONLY_READABLE_DAGS, PER_DAG, Resource
from airflow_meta_plugin.db import lookup
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.sql.conditions import in_scope
from airflow_meta_plugin.db.sql.pasteable import pasteable_sql
from airflow_meta_plugin.queries.declaration import Query, QueryContext, ResultRow


@dataclass(frozen=True)
class ParameterHelp:
    name: str
    description: Message
    default: str | None
    choices: Sequence[str]


@dataclass(frozen=True)
class QueryResult:
    name: str
    question: Message
    how_to_read: Message
    parameters: list[ParameterHelp]
    tables: list[str] = field(default_factory=list)
    limit: int = 0
    offset: int = 0
    columns: list[str] = field(default_factory=list)
    rows: list[ResultRow] = field(default_factory=list)
    truncated: bool = False
    sql: str | None = None
    notes: list[Message] = field(default_factory=list)
    # Why this version cannot answer.
    unavailable: Message | None = None
    # What it means that there are no rows.
    empty: Message | None = None
    filtered: bool = False


def parameters_of(query: Query) -> tuple[Parameter, ...]:
    return (*query.parameters, LIMIT, OFFSET)


def parameter_help(query: Query, choices: Mapping[str, Sequence[str]] | None = None) -> list[ParameterHelp]:
    return [
        ParameterHelp(each.name, each.description, each.default, (choices or {}).get(each.name, each.choices))
        for each in parameters_of(query)
    ]


def run_query(request: RequestContext, query: Query, raw_params: Mapping[str, str]) -> QueryResult:
    scope = request.viewer.require(*query.needs)
    result = QueryResult(query.name, query.question, query.how_to_read, parameter_help(query))
    try:
        values = _read_values(query, raw_params, request.now)
        values.update(
            {name: each for name, each in query.configured(request.db.settings).items() if values[name] is None}
        )
        limit, offset = values["limit"], values["offset"]
        with request.db.read() as reader:
            present = reader.schema.table_names()
            result = replace(
                result, tables=[name for name in query.tables if name in present], limit=limit, offset=offset
            )
            unavailable = query.unavailable(reader.tables)
            if unavailable:
                return replace(result, unavailable=unavailable)
            context = QueryContext(reader, request.viewer, request.now, values, scope)
            _resolve_ids(query, context)
            statement = query.select(context).offset(offset or None)
            result = replace(result, sql=pasteable_sql(reader, statement.limit(limit)), notes=context.notes)
            fetched = reader.rows(statement.limit(limit + 1))
            added = [read(reader, fetched[:limit]) for read in query.added.values()]
    except DiagnosticsError as error:
        error.partial = result
        raise
    names = [*statement.selected_columns.keys(), *query.added]
    rows = [query.finish(_named(names, (*row, *more))) for row, *more in zip(fetched[:limit], *added)]
    if not scope.everything and PER_DAG.intersection(query.needs):
        context.notes.append(ONLY_READABLE_DAGS)
    filtered = any(raw_params.get(each.name, "").strip() not in ("", each.default) for each in query.parameters)
    return replace(
        result,
        parameters=parameter_help(query, context.choices),
        columns=list(query.finish(dict.fromkeys(names))),
        rows=rows,
        truncated=len(fetched) > limit,
        empty=None if rows else _why_empty(query, offset, filtered=filtered),
        filtered=filtered,
    )


def _read_values(query: Query, raw_params: Mapping[str, str], now: datetime) -> dict[str, Any]:
    values = read_parameters(parameters_of(query), raw_params, now)
    if values.get("since") and values.get("until") and values["since"] > values["until"]:
        raise BadParameter(Message("`since` is later than `until`. Swap them."))
    return values


def _named(names: list[str], values: tuple[Any, ...]) -> dict[str, Any]:
    return {name: _rounded(each) if isinstance(each, (Decimal, float)) else each for name, each in zip(names, values)}


def _rounded(value: Decimal | float) -> float:
    if isinstance(value, Decimal):
        value = int(value) if value == value.to_integral_value() else float(value)
    return round(value, 3) if isinstance(value, float) else value


def _why_empty(query: Query, offset: int, *, filtered: bool) -> Message:
    if offset:
        return Message("This page is past the last row. Lower `offset`.")
    return Message("No row matches these filters.") if filtered else query.when_empty


def _resolve_ids(query: Query, context: QueryContext) -> None:
    values = context.values
    if values.get("dag_id") is not None:
        values["dag_id"] = _find_dag(query, context)
    for name in ("run_id", "task_id"):
        if values.get(name) is not None:
            values[name] = _find_run_or_task(query, context, name)


def _find_dag(query: Query, context: QueryContext) -> str:
    dags = context.scope if PER_DAG.intersection(query.needs) else context.viewer.scope(Resource.DAGS)
    try:
        return lookup.find_dag(context.reader, dags, context.values["dag_id"])
    except NotFound:
        if _only_in_the_log(query, context, "dag_id"):
            return context.values["dag_id"]
        raise


def _find_run_or_task(query: Query, context: QueryContext, name: str) -> str:
    typed, dag_id = context.values[name], context.values.get("dag_id")
    try:
        if name == "run_id" and dag_id is not None:
            return lookup.find_run(context.reader, dag_id, typed)
        return _find_anywhere(context, name)
    except NotFound:
        if _only_in_the_log(query, context, name):
            return typed
        # The error suggests near ids, which the query's own permissions may not cover.
        readable = context.viewer.scope(Resource.RUNS if name == "run_id" else Resource.TASKS)
        if dag_id is not None and dag_id not in readable:
            raise NotFound(_nothing_has(name, typed)) from None
        raise


def _nothing_has(name: str, typed: str) -> Message:
    return Message("{name} {id} was not found in the DAGs that you have access to.", name=Code(name), id=Code(typed))


def _find_anywhere(context: QueryContext, name: str) -> str:
    typed = context.values[name]
    table = context.tables.dag_run if name == "run_id" else context.tables.task_instance
    ids = sa.select(table.c[name]).where(*context.filters(table))
    if context.reader.value(ids.where(table.c[name] == typed).limit(1)) == typed:
        return typed
    found = match_name(typed, context.reader.values(ids.where(lookup.resembles(table.c[name], typed)).distinct()))
    if found is None:
        known = context.reader.values(ids.distinct()) if context.values.get("dag_id") else []
        raise not_found(_nothing_has(name, typed), typed, known)
    return found


def _only_in_the_log(query: Query, context: QueryContext, name: str) -> bool:
    """The event log outlives deleted DAGs, runs and tasks, and says who deleted them."""
    if Resource.EVENTS not in query.needs or not context.tables.log.has(name):
        return False
    log = context.tables.log
    named = sa.select(log.c.id).where(in_scope(log.c.dag_id, context.scope), *context.equal(log, "dag_id", name))
    return context.reader.first(named) is not None
