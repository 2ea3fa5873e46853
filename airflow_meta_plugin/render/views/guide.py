"""The triage page, the table guide and the schema diagram."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.db.schema import ForeignKey
from airflow_meta_plugin.guide.diagram import Schema
from airflow_meta_plugin.guide.joins import Join
from airflow_meta_plugin.guide.tables import ListedTable, TableList, TablePage
from airflow_meta_plugin.guide.triage import Triage
from airflow_meta_plugin.render.terminal import Block, Facts, Grid, Heading, Paragraph
from airflow_meta_plugin.render.view import View


def _triage_blocks(result: Triage) -> Iterator[Block]:
    narrowed = ("--param", f"dag_id={result.dag_id}") if result.dag_id else ()
    for number, step in enumerate(result.steps, 1):
        yield Heading(Message("{number}. {question}", number=number, question=step.question))
        yield Paragraph(step.look_for)
        commands = [
            Code.command("airflow-meta", "query", name, *(narrowed if name in step.by_dag else ()))
            for name in step.queries
        ]
        yield Facts([(Message("Tables"), step.tables), (Message("Commands"), commands)])
    for title, terms in ((Message("Glossary"), result.glossary), (Message("States"), result.states)):
        yield Heading(title)
        yield Facts([(each.term, each.meaning) for each in terms])


def _list_blocks(result: TableList) -> Iterator[Block]:
    yield Facts(
        [
            (Message("Revision"), result.revision),
            (Message("Revision is from Airflow"), result.revision_releases),
            (Message("Installed Airflow"), result.airflow_version),
            (Message("Learn these first"), result.learn_first),
        ]
    )
    yield from map(Paragraph, result.notes)
    if not result.tables:
        yield Paragraph(Message("No table or column name matches."))
    columns = [Message("Table"), Message("Rows"), Message("Size"), Message("Purpose")]
    for category in result.categories:
        tables = [table for table in result.tables if table.category == category.name]
        yield Heading(category.title)
        yield Grid(columns, [[each.name, _rows(each), _size(each), each.purpose] for each in tables if each.present])
        yield Facts([(Message("Not in this database"), [each.name for each in tables if not each.present])])


def _table_blocks(table: TablePage) -> Iterator[Block]:
    joins = table.neighbours.joins if table.neighbours else []
    yield Paragraph(table.purpose)
    yield Facts(
        [
            (Message("Not in this database"), table.why_absent),
            (Message("See instead"), table.replaced_by),
            (Message("Written by"), table.written_by),
            (Message("Look here when"), table.look_when),
            *((Message("Pitfall"), trap) for trap in table.traps),
            (Message("Rows"), _rows(table)),
            (Message("Size"), _size(table)),
            (Message("Primary key"), table.primary_key),
            *((Message("Index"), index.columns) for index in table.indexes),
            *((Message("Foreign key"), _key(key)) for key in [*table.foreign_keys, *table.referenced_by]),
            *((Message("Join without a foreign key"), _key(join)) for join in joins if not join.declared),
            (Message("Queries"), [query.name for query in table.queries]),
        ]
    )
    yield from map(Paragraph, table.notes)
    yield Heading(Message("Columns"))
    columns = [Message("Column"), Message("Type"), Message("Meaning")]
    yield Grid(columns, [[column.name, column.type, column.meaning] for column in table.columns])


def _schema_blocks(result: Schema) -> Iterator[Block]:
    yield Paragraph(result.group.summary)
    yield Facts(
        [
            (Message("Tables"), [table.name for table in result.tables if not table.neighbour]),
            (Message("Groups"), [each.name for each in result.groups]),
        ]
    )
    if not result.tables:
        yield Paragraph(Message("This database has no table of that group."))
    yield Grid(
        [Message("Join"), Message("Enforced by")],
        [
            [_key(join), Message("a foreign key") if join.declared else Message("Airflow's code only")]
            for join in result.joins
        ],
    )


def _rows(table: ListedTable | TablePage) -> Message | None:
    if table.rows is None:
        return None
    return Message("about {rows}", rows=table.rows) if table.rows_estimated else Message("{rows}", rows=table.rows)


def _size(table: ListedTable | TablePage) -> Bytes | None:
    return None if table.bytes is None else Bytes(table.bytes)


def _key(key: ForeignKey | Join) -> str:
    return f"{key.table} ({', '.join(key.columns)}) -> {key.referred_table} ({', '.join(key.referred_columns)})"


VIEWS: tuple[View, ...] = (
    View(Triage, lambda result: Message("Where to look"), "guide/triage.html", _triage_blocks),
    View(TableList, lambda result: Message("Table guide"), "guide/tables.html", _list_blocks),
    View(TablePage, lambda table: Message("Table {name}", name=Code(table.name)), "guide/table.html", _table_blocks),
    View(Schema, lambda result: Message("How the tables join"), "guide/schema.html", _schema_blocks),
)
