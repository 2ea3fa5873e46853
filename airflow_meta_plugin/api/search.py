"""One search over DAGs, tasks, runs, files, queries, checks and tables. A pasted URL or name goes straight to `why`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Callable, Iterable, Iterator

import sqlalchemy as sa

from airflow_meta_plugin.api.operation import Command, Operation
from airflow_meta_plugin.api.why import WHY, explain
from airflow_meta_plugin.checks.catalogue import CHECKS
from airflow_meta_plugin.core.errors import BadParameter, NotFound
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import MAX_LIMIT, SEARCH, Parameter, integer
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import Reader, RequestContext
from airflow_meta_plugin.db.sql.conditions import contains_text, in_scope
from airflow_meta_plugin.diagnose.urls import is_url, read_pasted
from airflow_meta_plugin.guide.entries import entry_for
from airflow_meta_plugin.model.failures.recent import rows_of_runs
from airflow_meta_plugin.queries.catalogue import QUERIES, may_run

_MAX_WORDS = 8
# Quotes, and a mapped task's index.
_AROUND_A_NAME = re.compile(r"[`'\"]|\[\d+\]")


@dataclass(frozen=True)
class Match:
    # dag, task, run, file, query, check, table or column.
    kind: str
    name: str
    detail: Message
    ref: Ref
    column: str | None = None


@dataclass(frozen=True)
class SearchResults:
    text: str
    matches: list[Match]
    # Some kind has more than `limit` matches.
    truncated: bool

    @property
    def nothing_found(self) -> Message:
        return Message("No DAG, task, run, file or table that you have access to matches {text}.", text=Code(self.text))


def search(request: RequestContext, text: str, limit: int) -> SearchResults:
    """Up to `limit` matches of each kind, whose names contain every word. Exact matches come first."""
    words = _AROUND_A_NAME.sub(" ", text).lower().split()[:_MAX_WORDS]
    if not words:
        return SearchResults(text, [], False)
    with request.db.read() as reader:
        by_kind = [list(source(reader, request, words, limit + 1)) for source in _SOURCES]
    matches = [match for found in by_kind for match in found[:limit]]
    matches.sort(key=lambda match: match.name.lower() != "_".join(words))
    return SearchResults(text, matches, any(len(found) > limit for found in by_kind))


def _dags(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    dag = reader.tables.dag
    by_id = sa.and_(*(contains_text(dag.c.dag_id, word) for word in words))
    by_file_only = sa.case((by_id, 0), else_=1).label("by_file_only")
    named = (
        sa.select(dag.c.dag_id, dag.c.fileloc, by_file_only)
        .where(in_scope(dag.c.dag_id, request.viewer.scope(Resource.DAGS)), by_id | _names_file(dag.c.fileloc, words))
        .order_by(by_file_only, sa.func.length(dag.c.dag_id), dag.c.dag_id)
    )
    for row in reader.rows(named.limit(count)):
        detail = Message("DAG in {file}", file=Code(row.fileloc)) if row.by_file_only else Message("DAG")
        yield Match("dag", row.dag_id, detail, Ref.dag(row.dag_id))


def _names_file(path: Any, words: list[str]) -> Any:
    """A folder's name alone is no match, or `dags` would find every file."""
    return sa.and_(*(contains_text(path, word) & ~_in_a_folder(path, word) for word in words))


def _in_a_folder(path: Any, word: str) -> Any:
    escaped = re.sub(r"[!%_]", r"!\g<0>", word)
    return sa.false() if "/" in word or word.endswith(".py") else sa.func.lower(path).like(f"%{escaped}%/%", escape="!")


def _broken_files(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    """A file that has never imported has no DAG to be found by."""
    if request.viewer.scope(Resource.IMPORT_ERRORS).everything:
        name = reader.tables.import_error.c.filename
        for path in reader.values(sa.select(name).where(_names_file(name, words)).order_by(name).limit(count)):
            yield Match("file", path, Message("This file fails to import"), Ref.named("file", path))


def _tasks(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    """In the newest run of each DAG, since `task_instance` has no index that finds a task id."""
    run, viewer = reader.tables.dag_run, request.viewer
    readable = viewer.scope(Resource.RUNS) & viewer.scope(Resource.TASKS)
    newest = sa.select(sa.func.max(run.c.id).label("id")).where(in_scope(run.c.dag_id, readable)).group_by(run.c.dag_id)
    ids = newest.subquery("newest")
    runs = sa.select(run.c.dag_id, run.c.run_id).join_from(ids, run, run.c.id == ids.c.id).subquery("runs")
    ti = rows_of_runs(reader, runs, reader.tables.task_instance, ())
    # Airflow writes a task as `dag_id.task_id`.
    full_name = sa.func.lower(ti.c.dag_id + "." + ti.c.task_id)
    in_task_id = [contains_text(ti.c.task_id, word) | (full_name == word if "." in word else False) for word in words]
    key = (ti.c.dag_id, ti.c.run_id, ti.c.task_id)
    named = (
        sa.select(*key)
        .where(
            sa.or_(*in_task_id), *(found | contains_text(ti.c.dag_id, word) for found, word in zip(in_task_id, words))
        )
        .group_by(*key)
        .order_by(sa.func.length(ti.c.task_id), *key)
    )
    for dag_id, run_id, task_id in reader.rows(named.limit(count)):
        detail = Message("Task in the newest run of {dag}", dag=Code(dag_id))
        yield Match("task", task_id, detail, Ref.task(dag_id, run_id, task_id, None))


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
        if _holds(" ".join([name, *request.spellings(query.question)]), words) and may_run(request.viewer, query):
            yield Match("query", name, query.question, Ref.named("query", name))


def _checks(reader: Reader, request: RequestContext, words: list[str], count: int) -> Iterator[Match]:
    for name, check in CHECKS.items():
        if _holds(" ".join([name, *request.spellings(check.title)]), words):
            yield Match("check", name, Message("Health check: {title}", title=check.title), Ref.named("check", name))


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


_SOURCES: tuple[Callable[..., Iterable[Match]], ...] = (
    _dags,
    _tasks,
    _runs,
    _broken_files,
    _queries,
    _checks,
    _tables,
    _columns,
)


def _search_or_explain(request: RequestContext, q: str | None, limit: int) -> object:
    if q and (is_url(q) or read_pasted(q)):
        # A run id or a file's path may hold a slash too.
        try:
            return explain(request, q=q)
        except (BadParameter, NotFound):
            found = search(request, q, limit)
            if not found.matches and (read_pasted(q) or "://" in q):
                raise
            return found
    return search(request, q or "", limit)


SEARCH_EVERYTHING = Operation(
    "search",
    _search_or_explain,
    results=(SearchResults, *WHY.results),
    parameters=(
        SEARCH,
        Parameter(
            "limit", Message("How many matches of each kind to show, at most 1,000"), integer(1, MAX_LIMIT), "20"
        ),
    ),
    command=Command(
        "search",
        Message("Find DAGs, tasks, runs, files, queries, checks, tables and columns by name"),
        positionals=(SEARCH,),
    ),
)
