"""The tables, columns, keys and indexes that the connected database really has."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Callable, Hashable, TypeVar

from airflow.models.base import Base
from sqlalchemy import inspect, text, types
from sqlalchemy.engine import Connection

T = TypeVar("T")
_CACHE_SECONDS = 60
# A cheap fingerprint of the schema: these rows change with any column, key or index. It takes one statement, where
# reflection takes several for each table.
_OUTLINE = {
    "postgresql": """
        SELECT CAST(relname AS text), concat(attname, ' ', atttypid, ' ', atttypmod, ' ', attnotnull)
        FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE attnum > 0 AND (nspname = :schema OR nspname = ANY(current_schemas(false)))
        UNION ALL SELECT conname, CAST(oid AS text) FROM pg_constraint WHERE contype = 'f'""",
    "mysql": """
        SELECT table_name, concat_ws(' ', column_name, column_type, is_nullable, collation_name)
        FROM information_schema.columns WHERE table_schema = COALESCE(:schema, DATABASE())
        UNION ALL SELECT table_name, index_name
        FROM information_schema.statistics WHERE table_schema = COALESCE(:schema, DATABASE())
        UNION ALL SELECT table_name, constraint_name
        FROM information_schema.referential_constraints WHERE constraint_schema = COALESCE(:schema, DATABASE())""",
    "sqlite": "SELECT name, sql FROM sqlite_master",
}


@dataclass(frozen=True)
class LiveColumn:
    name: str
    type: str
    nullable: bool
    sql_type: Any


@dataclass(frozen=True)
class ForeignKey:
    table: str
    columns: list[str]
    referred_table: str
    referred_columns: list[str]
    on_delete: str | None


@dataclass(frozen=True)
class Index:
    name: str | None
    columns: list[str]
    unique: bool


class SchemaCache:
    """Remembers the schema, and looks once a minute whether it has changed, so that a migration needs no restart."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._entries: dict[Hashable, Any] = {}
        self._outline: frozenset[Any] | None = None
        self._trusted_until = -math.inf

    def entries_for(self, connection: Connection) -> dict[Hashable, Any]:
        if time.monotonic() > self._trusted_until:
            outline = frozenset(
                map(
                    tuple, connection.execute(text(_OUTLINE[connection.dialect.name]), {"schema": Base.metadata.schema})
                )
            )
            if outline != self._outline:
                self._entries, self._outline = {}, outline
            self._trusted_until = time.monotonic() + _CACHE_SECONDS
        return self._entries


class LiveSchema:
    def __init__(self, connection: Connection, entries: dict[Hashable, Any]) -> None:
        self._connection = connection
        # The same for the whole read, even if the cache is cleared midway. Remembered statements refer to remembered
        # tables, and SQLAlchemy would treat a rebuilt table as a second table to join.
        self._entries = entries
        self.dialect: str = connection.dialect.name
        # Airflow's sql_alchemy_schema, if set.
        self.name: str | None = Base.metadata.schema

    def fresh(self) -> LiveSchema:
        """An uncached copy, for checks on the schema itself."""
        return LiveSchema(self._connection, {})

    def remembered(self, key: Hashable, load: Callable[[], T]) -> T:
        """If two threads load it at once, both get the one that was stored first."""
        return self._entries[key] if key in self._entries else self._entries.setdefault(key, load())

    def table_names(self) -> frozenset[str]:
        return self.remembered("tables", lambda: frozenset(self._inspector.get_table_names(self.name)) - _INTERNAL)

    def columns(self, table: str) -> list[LiveColumn]:
        return [
            LiveColumn(column["name"], self._type_name(column["type"]), column["nullable"], column["type"])
            for column in self._reflect("get_columns", table)
        ]

    def primary_key(self, table: str) -> list[str]:
        return self._reflect("get_pk_constraint", table)["constrained_columns"]

    def foreign_keys(self, table: str) -> list[ForeignKey]:
        return [
            ForeignKey(
                table,
                key["constrained_columns"],
                key["referred_table"],
                key["referred_columns"],
                key.get("options", {}).get("ondelete"),
            )
            for key in self._reflect("get_foreign_keys", table)
        ]

    def indexes(self, table: str) -> list[Index]:
        """Unique constraints included, since each dialect backs them with an index."""
        found = {
            (index["name"], tuple(index["column_names"])): bool(index.get("unique", True))
            for method in ("get_indexes", "get_unique_constraints")
            for index in self._reflect(method, table)
        }
        return [Index(name, [each for each in columns if each], unique) for (name, columns), unique in found.items()]

    @cached_property
    def _inspector(self) -> Any:
        return inspect(self._connection)

    def _reflect(self, method: str, table: str) -> Any:
        return self.remembered((method, table), lambda: getattr(self._inspector, method)(table, self.name))

    def _type_name(self, sql_type: Any) -> str:
        if isinstance(sql_type, types.NullType):
            return "unknown"
        return sql_type.compile(self._connection.dialect)


_INTERNAL = frozenset({"sqlite_sequence", "sqlite_stat1", "sqlite_stat4"})
