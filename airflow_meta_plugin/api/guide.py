"""The triage page, the table guide and the schema diagram."""

from __future__ import annotations

from datetime import datetime

from airflow_meta_plugin.api.operation import NAME, Command, Operation
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import (
    DAG_ID,
    SEARCH,
    Parameter,
    one_of,
)
from airflow_meta_plugin.guide.diagram import CORE, Schema, all_groups, draw_schema
from airflow_meta_plugin.guide.tables import TableList, TablePage, describe_table, list_tables
from airflow_meta_plugin.guide.triage import Triage, triage


def _group_name(text: str, now: datetime) -> str:
    return one_of(*(each.name for each in all_groups()))(text, now)


_GROUP = Parameter("group", Message("Which tables: `core`, `all`, or a group of the guide"), _group_name, CORE.name)
_TABLES_COMMAND = Command("tables", Message("List the metadata tables, or describe one"), positionals=(NAME,))

TRIAGE = Operation(
    "triage",
    triage,
    results=(Triage,),
    parameters=(DAG_ID,),
    command=Command("triage", Message("Show the order in which to investigate, and a glossary"), positionals=(DAG_ID,)),
)
TABLES = Operation(
    "tables",
    lambda request, q: list_tables(request, q),
    results=(TableList,),
    parameters=(SEARCH,),
    command=_TABLES_COMMAND,
)
TABLE = Operation(
    "tables/<name>",
    lambda request, name: describe_table(request, name),
    results=(TablePage,),
    parameters=(NAME,),
    command=_TABLES_COMMAND,
)
SCHEMA = Operation(
    "schema",
    lambda request, group: draw_schema(request, group),
    results=(Schema,),
    parameters=(_GROUP,),
    command=Command("schema", Message("Show how the metadata tables join")),
)
