"""Row counts and sizes of tables, without reading the large ones."""

from __future__ import annotations

from typing import Any, Callable, Iterable

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.sql.reuse import built_once

EXACT_UP_TO = 10_000

# A partitioned table has no rows or pages of its own, so each table is summed over its parts.
_POSTGRESQL_TABLES = """
    FROM pg_class whole JOIN pg_namespace ON pg_namespace.oid = whole.relnamespace
    LEFT JOIN pg_inherits ON inhparent = whole.oid AND whole.relkind = 'p'
    JOIN pg_class ON pg_class.oid = COALESCE(inhrelid, whole.oid)
    WHERE whole.relkind IN ('r', 'p') AND (nspname = :schema OR (:schema = '' AND pg_table_is_visible(whole.oid)))
        AND nspname <> 'pg_catalog'
    GROUP BY whole.relname
"""
_MYSQL_TABLES = "FROM information_schema.tables WHERE table_schema = COALESCE(NULLIF(:schema, ''), DATABASE())"
_ESTIMATES = {
    # reltuples is -1 until the first ANALYZE.
    "postgresql": "SELECT whole.relname, SUM(CASE WHEN pg_class.reltuples > 0 THEN pg_class.reltuples "
    "ELSE pg_stat_get_live_tuples(pg_class.oid) END)" + _POSTGRESQL_TABLES,
    "mysql": "SELECT table_name, table_rows " + _MYSQL_TABLES,
}
_SIZES = {
    "postgresql": "SELECT whole.relname, SUM(pg_total_relation_size(pg_class.oid))" + _POSTGRESQL_TABLES,
    "mysql": "SELECT table_name, data_length + index_length " + _MYSQL_TABLES,
    "sqlite": "SELECT tbl_name, SUM(pgsize) FROM dbstat JOIN sqlite_master USING (name) GROUP BY tbl_name",
}


def estimated_rows(reader: Reader) -> dict[str, int]:
    """The database's own estimates, by table."""
    if reader.dialect in _ESTIMATES:
        return _by_table(reader, _ESTIMATES[reader.dialect])
    # SQLite keeps none. Its highest row id is exact until rows are deleted.
    return _each_table(reader, reader.schema.table_names(), _highest_row_id)


def counted_rows(reader: Reader, names: Iterable[str]) -> dict[str, int]:
    """Row counts, exact up to EXACT_UP_TO. Any larger table is given as EXACT_UP_TO + 1."""
    return _each_table(reader, names, _capped_count)


@built_once
def _highest_row_id(reader: Reader, name: str) -> Any:
    highest = sa.func.coalesce(sa.func.max(sa.column("_rowid_")), 0)
    return sa.select(highest).select_from(sa.table(name, schema=reader.schema.name)).scalar_subquery()


@built_once
def _capped_count(reader: Reader, name: str) -> Any:
    rows = sa.select(sa.literal_column("1")).select_from(sa.table(name, schema=reader.schema.name))
    return sa.select(sa.func.count()).select_from(rows.limit(EXACT_UP_TO + 1).subquery()).scalar_subquery()


def bytes_on_disk(reader: Reader) -> dict[str, int]:
    """Each table's size with its indexes. Empty on a SQLite that was built without `dbstat`."""
    if reader.dialect == "sqlite" and not reader.value(
        sa.text("SELECT sqlite_compileoption_used('ENABLE_DBSTAT_VTAB')")
    ):
        return {}
    return _by_table(reader, _SIZES[reader.dialect])


def _by_table(reader: Reader, sql: str) -> dict[str, int]:
    statement = sa.text(sql).bindparams(schema=reader.schema.name or "") if ":schema" in sql else sa.text(sql)
    return {name: int(number) for name, number in reader.rows(statement) if number is not None}


def _each_table(reader: Reader, names: Iterable[str], measure: Callable[[Reader, str], Any]) -> dict[str, int]:
    ordered = sorted(names)
    if not ordered:
        return {}
    return dict(zip(ordered, reader.rows(sa.select(*(measure(reader, name) for name in ordered)))[0]))
