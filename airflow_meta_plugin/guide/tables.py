"""The list of tables, and one table's page."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.names import require_name
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.release.installed import VERSION
from airflow_meta_plugin.db.release.revisions import live_revision, releases_of
from airflow_meta_plugin.db.schema import ForeignKey, Index, LiveSchema
from airflow_meta_plugin.guide.diagram import Diagram, draw_neighbours
from airflow_meta_plugin.guide.entries import Category, categories, entries, entry_for
from airflow_meta_plugin.guide.figures import Figures, measure
from airflow_meta_plugin.queries.catalogue import QUERIES

LEARN_FIRST = ("dag", "dag_run", "task_instance", "job", "log", "connection", "variable")
_UNKNOWN_COLUMN = Message("Unknown column: the guide does not describe it.")


@dataclass(frozen=True)
class ListedTable:
    name: str
    category: str
    purpose: Message
    present: bool
    rows: int | None
    rows_estimated: bool
    bytes: int | None
    why_absent: Message | None
    replaced_by: list[str]
    # The columns that match the search.
    matching_columns: list[str]


@dataclass(frozen=True)
class TableList:
    revision: str | None
    revision_releases: str | None
    airflow_version: str
    dialect: str
    learn_first: list[str]
    categories: list[Category]
    tables: list[ListedTable]
    notes: list[Message]


@dataclass(frozen=True)
class DescribedColumn:
    name: str
    # `type` and `nullable` are None for a table that this database does not have.
    type: str | None
    nullable: bool | None
    meaning: Message


@dataclass(frozen=True)
class QueryUse:
    name: str
    question: Message


@dataclass(frozen=True)
class TablePage:
    name: str
    category: str
    category_title: Message
    purpose: Message
    present: bool
    why_absent: Message | None
    replaced_by: list[str]
    written_by: Message | None
    look_when: Message | None
    traps: list[Message]
    rows: int | None
    rows_estimated: bool
    bytes: int | None
    columns: list[DescribedColumn]
    primary_key: list[str]
    foreign_keys: list[ForeignKey]
    referenced_by: list[ForeignKey]
    # None for a table that this database does not have.
    neighbours: Diagram | None
    indexes: list[Index]
    queries: list[QueryUse]
    notes: list[Message]


def list_tables(request: RequestContext, search: str | None) -> TableList:
    """Every table in the database, plus known tables that this Airflow version does not have."""
    with request.db.read() as reader:
        present = reader.schema.fresh().table_names()
        revision = live_revision(reader)
        names = list(dict.fromkeys([*entries(), *sorted(present)]))
        matches = _search(reader.schema, names, present, search) if search else {name: [] for name in names}
    figures, notes = measure(request, present.intersection(matches))
    order = [category.name for category in categories()]
    listed = [_listed(name, name in present, figures.get(name, Figures()), matches[name]) for name in matches]
    return TableList(
        revision=revision,
        revision_releases=releases_of(revision),
        airflow_version=VERSION,
        dialect=reader.dialect,
        learn_first=list(LEARN_FIRST),
        categories=[each for each in categories() if any(table.category == each.name for table in listed)],
        tables=sorted(listed, key=lambda table: order.index(table.category)),
        notes=notes,
    )


def describe_table(request: RequestContext, typed: str) -> TablePage:
    with request.db.read() as reader:
        schema = reader.schema
        present = schema.fresh().table_names()
        missing = Message("There is no table {name}.", name=Code(typed))
        name = require_name(typed, {*entries(), *present}, missing, Ref.table)
        entry, exists = entry_for(name), name in present
        columns = [DescribedColumn(column, None, None, meaning) for column, meaning in entry.columns.items()]
        primary_key, indexes, keys = [], [], []
        if exists:
            columns = [
                DescribedColumn(live.name, live.type, live.nullable, entry.columns.get(live.name, _UNKNOWN_COLUMN))
                for live in schema.columns(name)
            ]
            primary_key, indexes = schema.primary_key(name), schema.indexes(name)
            keys = [key for table in sorted(present) for key in schema.foreign_keys(table)]
        neighbours = draw_neighbours(schema, present, name) if exists else None
    measured, notes = measure(request, [name] if exists else [])
    figures = measured.get(name, Figures())
    return TablePage(
        name=name,
        category=entry.category,
        category_title=next(each.title for each in categories() if each.name == entry.category),
        purpose=entry.purpose,
        present=exists,
        why_absent=None if exists else _why_absent(name),
        replaced_by=[] if exists else entry.replaced_by,
        written_by=entry.written_by,
        look_when=entry.look_when,
        traps=entry.traps,
        rows=figures.rows,
        rows_estimated=figures.rows_estimated,
        bytes=figures.bytes,
        columns=columns,
        primary_key=primary_key,
        foreign_keys=[key for key in keys if key.table == name],
        referenced_by=[key for key in keys if key.referred_table == name],
        neighbours=neighbours,
        indexes=indexes,
        queries=[QueryUse(query.name, query.question) for query in QUERIES.values() if name in query.tables],
        notes=notes,
    )


def _why_absent(name: str) -> Message:
    return entry_for(name).when_absent or Message("Airflow needs this table: the database is not fully migrated.")


def _search(schema: LiveSchema, names: list[str], present: frozenset[str], search: str) -> dict[str, list[str]]:
    """The tables whose name or columns match, each with its matching columns. `table.column` narrows to both."""
    table_part, dot, column_part = "_".join(search.lower().split()).rpartition(".")
    found = {}
    for name in names:
        columns = [column.name for column in schema.columns(name)] if name in present else entry_for(name).columns
        matching = [column for column in columns if column_part in column.lower()]
        if (matching and table_part in name.lower()) or (not dot and column_part in name.lower()):
            found[name] = matching
    return found


def _listed(name: str, present: bool, figures: Figures, matching_columns: list[str]) -> ListedTable:
    entry = entry_for(name)
    return ListedTable(
        name=name,
        category=entry.category,
        purpose=entry.purpose,
        present=present,
        rows=figures.rows,
        rows_estimated=figures.rows_estimated,
        bytes=figures.bytes,
        why_absent=None if present else _why_absent(name),
        replaced_by=[] if present else entry.replaced_by,
        matching_columns=matching_columns,
    )
