"""Rows whose parent row is gone. A foreign key does not rule them out: restores and scripts disable keys."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterable, Iterator

import sqlalchemy as sa

from airflow_meta_plugin.core.messages import Code
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.expected_schema import expected_tables
from airflow_meta_plugin.db.schema import ForeignKey
from airflow_meta_plugin.db.sql.names_in_sql import quoted, quoted_table

_SAMPLES = 3


@dataclass(frozen=True)
class Orphans:
    key: ForeignKey
    count: int
    # Values of the key's columns.
    samples: list[list[str]]
    select: Code
    delete: Code


def ownerships() -> list[ForeignKey]:
    return [key for table in expected_tables().values() for key in table.owners]


def can_follow(reader: Reader, key: ForeignKey) -> bool:
    sides = ((key.table, key.columns), (key.referred_table, key.referred_columns))
    return all(reader.tables.has(name) and all(map(reader.tables[name].has, columns)) for name, columns in sides)


def find_orphans(reader: Reader, keys: Iterable[ForeignKey]) -> Iterator[Orphans]:
    for key in keys:
        child, owner = reader.tables[key.table], reader.tables[key.referred_table]
        columns = [child.c[name] for name in key.columns]
        lost = ~sa.exists().where(*(owner.c[name] == column for name, column in zip(key.referred_columns, columns)))
        count = reader.value(sa.select(sa.func.count()).select_from(child).where(lost))
        if count:
            # An asset's URI can hold a credential, and its name is the URI by default.
            sample = sa.select(*columns).where(lost).distinct().order_by(*columns).limit(_SAMPLES)
            samples = [] if "uri" in key.columns else reader.rows(sample)
            listed, rows = ", ".join(quoted(reader, name) for name in key.columns), _rows_in_sql(reader, key)
            select, delete = Code(f"SELECT {listed} {rows}"), Code(f"DELETE {rows}")
            yield Orphans(key, count, [list(map(str, row)) for row in samples], select, delete)


def _rows_in_sql(reader: Reader, key: ForeignKey) -> str:
    child = quoted_table(reader, key.table)
    matches = " AND ".join(
        f"o.{quoted(reader, theirs)} = {child}.{quoted(reader, ours)}"
        for ours, theirs in zip(key.columns, key.referred_columns)
    )
    return (
        f"FROM {child} WHERE NOT EXISTS (SELECT 1 FROM {quoted_table(reader, key.referred_table)} o WHERE {matches});"
    )
