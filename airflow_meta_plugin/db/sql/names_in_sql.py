"""Quotes table and column names for SQL that the user is given to paste."""

from __future__ import annotations

from airflow_meta_plugin.db.database import Reader


def quoted(reader: Reader, name: str) -> str:
    # With named parameters, SQLAlchemy does not double a percent sign for the driver.
    return type(reader.connection.dialect)(paramstyle="named").identifier_preparer.quote(name)


def quoted_table(reader: Reader, table: str) -> str:
    return ".".join(quoted(reader, part) for part in (reader.schema.name, table) if part)
