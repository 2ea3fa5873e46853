"""The troubleshooting queries."""

from __future__ import annotations

import argparse
from typing import Iterator, Mapping

from airflow_meta_plugin.core.errors import BadParameter, DiagnosticsError
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.parameters import LIMIT, OFFSET, read_parameters
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.pages.page import NAME, Command, Export, Page, View
from airflow_meta_plugin.pages.render.data import to_csv
from airflow_meta_plugin.pages.render.terminal import Block, Grid, Heading, Paragraph
from airflow_meta_plugin.pages.render.words import Formatter
from airflow_meta_plugin.queries.catalogue import QueryList, find_query, list_queries
from airflow_meta_plugin.queries.runner import QueryResult, run_query


def _queries(request: RequestContext, typed: Mapping[str, str]) -> View:
    read_parameters((), typed, request.now)
    return View(list_queries(request), Message("Troubleshooting queries"), "queries.html", _list_blocks)


def _query(request: RequestContext, typed: Mapping[str, str]) -> View:
    query = find_query(NAME.read(typed["name"], request.now))
    try:
        result = run_query(request, query, {name: text for name, text in typed.items() if name != "name"})
    except DiagnosticsError as error:
        error.partial = error.partial and View(error.partial, query.question, "query.html", _result_blocks)
        raise
    return View(result, query.question, "query.html", _result_blocks)


def _list_blocks(result: QueryList) -> Iterator[Block]:
    yield Grid(
        [Message("Query"), Message("Question"), Message("Parameters")],
        [[each.name, each.question, [parameter.name for parameter in each.parameters]] for each in result.queries],
    )


def _result_blocks(result: QueryResult) -> Iterator[Block]:
    yield Grid(result.columns, [list(row.values()) for row in result.rows])
    yield from map(Paragraph, _remarks(result))
    if result.sql:
        yield Heading(Message("How to read it"))
        yield Paragraph(result.how_to_read)
        yield Heading(Message("SQL"))
        yield Paragraph(result.sql)


def _remarks(result: QueryResult) -> list[Message]:
    more = Message("There are more rows: go on with `--offset {offset}`.", offset=str(result.offset + result.limit))
    return [each for each in (result.unavailable, result.empty, *result.notes, result.truncated and more) if each]


def _csv(result: QueryResult, words: Formatter) -> str:
    if result.unavailable:
        return to_csv(["unavailable"], [[words.plain(result.unavailable)]])
    return to_csv(result.columns, (row.values() for row in result.rows))


def _add_param_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--param", "-p", action="append", default=[], metavar="KEY=VALUE", help="A filter; repeatable")


def _params(arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    for param in arguments.param:
        name, equals, value = param.partition("=")
        if not equals:
            raise BadParameter(Message("Bad parameter {param}. Write it as `KEY=VALUE`.", param=Code(param)))
        yield name, value


_CSV = Export("text/csv; charset=utf-8", _csv, _remarks, lambda result: f"{result.name}.csv")

QUERIES = Page("queries", _queries, Message("Queries"))
QUERY = Page("queries/<name>", _query, exports={"csv": _CSV})

QUERY_COMMAND = Command(
    "query",
    Message("List the troubleshooting queries, or run one"),
    QUERIES,
    (NAME,),
    (LIMIT, OFFSET),
    named_page=QUERY,
    add_arguments=_add_param_option,
    more_parameters=_params,
)
