"""One search over DAGs, runs, tables, columns and queries. A pasted Airflow URL goes straight to `why`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Iterable, Iterator

import sqlalchemy as sa

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.api.why import WHY, explain
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import MAX_LIMIT, SEARCH, Parameter, integer
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.sql.conditions import contains_text, in_scope
from airflow_meta_plugin.diagnose.urls import is_url
from airflow_meta_plugin.guide.entries import entry_for
from airflow_meta_plugin.queries.catalogue import QUERIES, may_run

_MAX_WORDS = 8


@dataclass(frozen=True)
class Match:
    # dag, run, query, table or column.
    kind: str
    name: str
    detail: Message
    ref: Ref
    column: str | None = None


@dataclass(frozen=True)
class SearchResults:
    matches: list[Match]
    # Some kind has more than `limit` matches.
    truncated: bool


def search(request: RequestContext, text: str, limit: int) -> SearchResults:
    """Up to `limit` matches of each kind, whose names contain every word. Exact matches come first."""
    words = text.lower().split()[:_MAX_WORDS]
    if not words:
        return SearchResults([], False)
    sources: tuple[Callable[..., Iterable[Match]], ...] = (_dags, _runs, _queries, _tables, _columns)
    with request.db.read() as reader:
        by_kind = [list(source(reader, request, words, limit + 1)) for source in sources]
    matches = [match for found in by_kind for match in found[:limit]]
    matches.sort(key=lambda match: match.name.lower() != "_".join(words))
    return SearchResults(matches, any(len(found) > limit for found in by_kind))


def _dags(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    dag_id = reader.tables.dag.c.dag_id
    named = sa.select(dag_id).where(in_scope(dag_id, request.viewer.scope(Resource.DAGS)))
    named = named.where(*(contains_text(dag_id, word) for word in words))
    for name in reader.values(named.order_by(sa.func.length(dag_id), dag_id).limit(count)):
        yield Match("dag", name, Message("DAG"), Ref.dag(name))


def _runs(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    run = reader.tables.dag_run
    in_run_id = [contains_text(run.c.run_id, word) for word in words]
    named = (
        sa.select(run.c.dag_id, run.c.run_id, run.c.state)
        .where(in_scope(run.c.dag_id, request.viewer.scope(Resource.RUNS)), sa.or_(*in_run_id))
        .where(*(found | contains_text(run.c.dag_id, word) for found, word in zip(in_run_id, words)))
    )
    for dag_id, run_id, state in reader.rows(named.order_by(run.c.id.desc()).limit(count)):
        detail = Message("Run of {dag}, {state}", dag=Code(dag_id), state=state)
        yield Match("run", run_id, detail, Ref.run(dag_id, run_id))


def _queries(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    for name, query in QUERIES.items():
        if _holds(f"{name} {query.question.msgid}", words) and may_run(request.viewer, query):
            yield Match("query", name, query.question, Ref.named("query", name))


def _tables(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    for name in sorted(reader.schema.table_names(), key=lambda name: (len(name), name)):
        if _holds(name, words):
            yield Match("table", name, entry_for(name).purpose, Ref.table(name))


def _columns(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    for table in sorted(reader.schema.table_names(), key=lambda name: (len(name), name)):
        for column in [] if _holds(table, words) else reader.schema.columns(table):
            name = f"{table}.{column.name}"
            if _holds(name, words):
                meaning = entry_for(table).columns.get(column.name, Message("Column"))
                yield Match("column", name, meaning, Ref.table(table), column.name)


def _holds(text: str, words: list[str]) -> bool:
    return all(word in text.lower() for word in words)


def _search_or_explain(request: RequestContext, q: str | None, limit: int) -> object:
    return explain(request, q=q) if is_url(q or "") else search(request, q or "", limit)


SEARCH_EVERYTHING = Operation(
    "search",
    _search_or_explain,
    results=(SearchResults, *WHY.results),
    parameters=(
        SEARCH,
        Parameter("limit", Message("Matches of each kind, at most 1,000"), integer(1, MAX_LIMIT), "20"),
    ),
    command=Command("search", Message("Find DAGs, runs, tables, columns and queries by name"), positionals=(SEARCH,)),
)
