"""Which tables and joins an entity-relationship diagram shows."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.db.schema import LiveSchema
from airflow_meta_plugin.guide.entries import Category, categories, entry_for
from airflow_meta_plugin.guide.joins import Join, live_joins

CORE = Category("core", Message("Core tables"), Message("The tables that a run passes through, from file to result."))
ALL = Category("all", Message("All tables"), Message("Every table in this database."))
_CORE_TABLES = frozenset(
    {"dag", "dag_version", "serialized_dag", "import_error", "dag_run", "task_instance", "task_instance_history"}
    | {"task_fail", "task_reschedule", "xcom", "log", "job", "slot_pool", "trigger"}
)


@dataclass(frozen=True)
class DrawnTable:
    name: str
    category: str
    purpose: Message
    primary_key: list[str]
    # The primary key, then the columns of the joins that are shown.
    columns: list[str]
    other_columns: int
    # Shown only because a chosen table joins to it.
    neighbour: bool


@dataclass(frozen=True)
class Diagram:
    tables: list[DrawnTable]
    joins: list[Join]
    categories: list[Category]


@dataclass(frozen=True)
class Schema(Diagram):
    group: Category
    # The groups that this database has tables of.
    groups: list[Category]


def all_groups() -> list[Category]:
    return [CORE, *categories(), ALL]


def draw_schema(request: RequestContext, group: str) -> Schema:
    with request.db.read() as reader:
        present = reader.schema.fresh().table_names()
        chosen, joins = _members(group, present), live_joins(reader.schema, present)
        # The core diagram shows only its own tables. Any other group also shows the tables that it refers to.
        shown = [
            each for each in joins if each.table in chosen and (group != CORE.name or each.referred_table in chosen)
        ]
        drawn = _diagram(reader.schema, chosen, shown)
    return Schema(
        drawn.tables,
        drawn.joins,
        drawn.categories,
        group=next(each for each in all_groups() if each.name == group),
        groups=[each for each in all_groups() if _members(each.name, present)],
    )


def draw_neighbours(schema: LiveSchema, present: frozenset[str], table: str) -> Diagram:
    joins = [join for join in live_joins(schema, present) if table in (join.table, join.referred_table)]
    return _diagram(schema, frozenset({table}), joins)


def _members(group: str, present: frozenset[str]) -> frozenset[str]:
    if group == CORE.name:
        return present & _CORE_TABLES
    return frozenset(name for name in present if group in (ALL.name, entry_for(name).category))


def _diagram(schema: LiveSchema, chosen: frozenset[str], joins: list[Join]) -> Diagram:
    joined: dict[str, list[str]] = {name: [] for name in chosen}
    for join in joins:
        joined.setdefault(join.table, []).extend(join.columns)
        joined.setdefault(join.referred_table, []).extend(join.referred_columns)
    tables = [_drawn(schema, name, joined[name], neighbour=name not in chosen) for name in sorted(joined)]
    return Diagram(tables, joins, [each for each in categories() if any(each.name == one.category for one in tables)])


def _drawn(schema: LiveSchema, name: str, joined: list[str], *, neighbour: bool) -> DrawnTable:
    entry, key = entry_for(name), schema.primary_key(name)
    columns = list(dict.fromkeys([*key, *joined]))
    others = len(schema.columns(name)) - len(columns)
    return DrawnTable(name, entry.category, entry.purpose, key, columns, others, neighbour)
