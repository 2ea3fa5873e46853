"""The troubleshooting queries."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.queries.catalogue import QueryList
from airflow_meta_plugin.queries.runner import QueryResult
from airflow_meta_plugin.render.csv import to_csv
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.terminal import Block, Grid, Heading, Paragraph
from airflow_meta_plugin.render.view import Export, View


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
    more = Message(
        "There are more rows. For the next page, add `--offset {offset}`.", offset=str(result.offset + result.limit)
    )
    return [each for each in (result.unavailable, result.empty, *result.notes, result.truncated and more) if each]


def _csv(result: QueryResult, formatter: Formatter) -> str:
    if result.unavailable:
        return to_csv(["unavailable"], [[formatter.plain(result.unavailable)]])
    return to_csv(result.columns, (row.values() for row in result.rows))


def _file_name(result: QueryResult) -> str:
    """A file that lacks rows says so, wherever it is sent."""
    part = f"-only-rows-{result.offset + 1}-to-{result.offset + len(result.rows)}"
    return f"{result.name}{part if result.truncated or result.offset else ''}.csv"


_CSV = Export("text/csv; charset=utf-8", _csv, _remarks, _file_name)

VIEWS: tuple[View, ...] = (
    View(QueryList, lambda result: Message("Troubleshooting queries"), "queries/queries.html", _list_blocks),
    View(QueryResult, lambda result: result.question, "queries/query.html", _result_blocks, {"csv": _CSV}),
)
