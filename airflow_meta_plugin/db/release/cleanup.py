"""What the installed Airflow's `airflow db clean` covers, read from its own list."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Iterable

from airflow_meta_plugin.core.messages import Code
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.release.expected_schema import expected_tables
from airflow_meta_plugin.db.release.installed import RELEASE

ARCHIVE_PREFIX = "_airflow_deleted__"
XCOM_ARCHIVE = "_xcom_archive"
LEFTOVER_PREFIXES = (ARCHIVE_PREFIX, "_airflow_moved__", "_airflow_tmp", "_alembic_tmp_", XCOM_ARCHIVE)
DROP_ARCHIVES = Code.command("airflow", "db", "drop-archived") if RELEASE >= (2, 6) else None
# Never suggested for cleaning, since an old row can still be in use: a long deferral, or a DAG that is kept.
_NOT_HISTORY = ("dag", "trigger")


def _configs() -> dict[str, Any]:
    from airflow.utils.db_cleanup import config_dict

    return config_dict


def age_column(reader: Reader, table: str) -> str | None:
    """The column by which the command judges a row's age. None if it cannot clean this table by name."""
    config = _configs().get(table)
    # Airflow 2.3 lists a table by a column that it no longer has.
    return config.recency_column_name if config and reader.tables[table].has(config.recency_column_name) else None


def cleaned_through(reader: Reader, table: str) -> str | None:
    """The table to name in the command so that this one shrinks: itself, or the one that owns its rows."""
    if table in _NOT_HISTORY or not reader.tables.has(table):
        return None
    if age_column(reader, table):
        return table
    owners = expected_tables()[table].owners if table in expected_tables() else []
    return next(filter(None, (cleaned_through(reader, key.referred_table) for key in owners)), None)


def also_cleaned(tables: Iterable[str]) -> list[str]:
    """The other tables that lose rows when these are cleaned, through the command or a cascading delete."""
    named = set(tables)
    reached, frontier = set(named), set(named)
    while frontier:
        listed = {each for name in frontier for each in getattr(_configs().get(name), "dependent_tables", None) or ()}
        owned = {
            key.table for table in expected_tables().values() for key in table.owners if key.referred_table in frontier
        }
        frontier = (listed | owned) - reached
        reached |= frontier
    return sorted(reached - named)


def archived_with(tables: Iterable[str]) -> set[str]:
    """The tables that the command itself cleans along with these. Only their old rows can reach an archive."""
    reached = set(tables)
    while (
        more := {each for name in reached for each in getattr(_configs()[name], "dependent_tables", None) or ()}
        - reached
    ):
        reached |= more
    return reached


def is_dropped_by_command(archive: str) -> bool:
    """`airflow db drop-archived` passes over the archives of tables that this Airflow no longer cleans."""
    return archive.startswith(ARCHIVE_PREFIX) and any(f"__{name}__" in archive for name in _configs())


def clean_command(tables: Iterable[str], before: datetime, *options: str) -> Code:
    chosen = ("--clean-before-timestamp", before.isoformat(timespec="seconds"), "--tables", ",".join(tables))
    return Code.command("airflow", "db", "clean", *chosen, *options)
