"""The database server's version, and those of its settings and statistics that matter to Airflow."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.db.database import Reader

_PRODUCTS = {"postgresql": "PostgreSQL", "mysql": "MySQL", "sqlite": "SQLite"}
_SETTINGS = {
    "postgresql": "SELECT current_setting('autovacuum') AS autovacuum, current_setting('server_encoding') AS encoding",
    "mysql": "SELECT @@sort_buffer_size AS sort_buffer_size, @@max_allowed_packet AS max_allowed_packet, "
    "@@explicit_defaults_for_timestamp AS explicit_defaults_for_timestamp",
}
_DEAD_ROWS = """
    SELECT relname, n_dead_tup, n_live_tup FROM pg_stat_user_tables
    WHERE n_dead_tup > 0 AND (schemaname = :schema OR (:schema = '' AND pg_table_is_visible(relid)))
    ORDER BY n_dead_tup DESC
"""
_ID_COLLATIONS = """
    SELECT table_name, column_name, collation_name FROM information_schema.columns
    WHERE table_schema = COALESCE(NULLIF(:schema, ''), DATABASE()) AND column_name IN ('dag_id', 'run_id', 'task_id')
    ORDER BY 1, 2
"""


def server_version(reader: Reader) -> str:
    numbers = reader.connection.dialect.server_version_info or ()
    return f"{_PRODUCTS[reader.dialect]} {'.'.join(map(str, numbers[:3]))}"


def server_settings(reader: Reader) -> Any:
    """One row with the server settings that the checks look at. Do not call it on SQLite."""
    return reader.rows(sa.text(_SETTINGS[reader.dialect]))[0]


def dead_rows(reader: Reader) -> list[Any]:
    """On PostgreSQL: (table, dead rows, live rows)."""
    return reader.rows(sa.text(_DEAD_ROWS).bindparams(schema=reader.schema.name or ""))


def id_collations(reader: Reader) -> list[Any]:
    """On MySQL: (table, column, collation) of the columns that Airflow's foreign keys join."""
    return reader.rows(sa.text(_ID_COLLATIONS).bindparams(schema=reader.schema.name or ""))


def serialized_dags_over(reader: Reader, size: int) -> dict[str, int]:
    """On MySQL: by DAG id, the largest stored JSON that is over this size."""
    serialized = reader.tables.serialized_dag
    stored = sa.func.json_storage_size(serialized.source.c.data)
    largest: dict[str, int] = {}
    # Grouped in Python: sorting these rows in SQL is what exhausts MySQL's sort buffer.
    for dag_id, length in reader.rows(sa.select(serialized.c.dag_id, stored).where(stored > size)):
        largest[dag_id] = max(length, largest.get(dag_id, 0))
    return largest
