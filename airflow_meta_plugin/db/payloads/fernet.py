"""Tests stored ciphertext against the configured Fernet keys, by its signature: nothing is decrypted."""

from __future__ import annotations

import enum
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Iterator

import sqlalchemy as sa
from airflow.configuration import conf
from cryptography.fernet import Fernet, InvalidToken

from airflow_meta_plugin.core.viewer import Scope
from airflow_meta_plugin.db.database import Reader
from airflow_meta_plugin.db.payloads.capped import MAX_PAYLOAD_BYTES
from airflow_meta_plugin.db.sql.conditions import in_scope

_BATCH = 200
# The table, its name column, the secret column, its "is encrypted" column, and the size up to which a value counts as
# empty (2 for an extra of `{}`).
_SECRETS = (
    ("connection", "conn_id", "password", "is_encrypted", 0),
    ("connection", "conn_id", "extra", "is_extra_encrypted", 2),
    ("variable", "key", "val", "is_encrypted", 0),
)


class Protection(enum.Enum):
    ENCRYPTED = enum.auto()
    CLEAR = enum.auto()
    UNREADABLE = enum.auto()
    TOO_LARGE_TO_TEST = enum.auto()


@dataclass(frozen=True)
class StoredSecret:
    table: str
    name: str
    column: str
    protection: Protection


def configured_key_count() -> int | None:
    """None if the setting is not a list of Fernet keys, in which case Airflow can use none of them."""
    keys = _keys()
    return None if keys is None else len(keys)


def stored_secrets(reader: Reader, scopes: dict[str, Scope]) -> Iterator[StoredSecret]:
    """`scopes` gives, for each table, the names that the viewer may read."""
    keys = _keys() or []
    for table_name, name, column, flag, empty_size in _SECRETS:
        table = reader.tables[table_name]
        size = table.bytes_in(column)
        token = sa.case((sa.and_(table.c[flag], size <= MAX_PAYLOAD_BYTES), table.secret(column)))
        statement = sa.select(table.c.id, table.c[name], table.c[flag], token).order_by(table.c.id).limit(_BATCH)
        statement = statement.where(size > empty_size, in_scope(table.c[name], scopes[table_name]))
        rows = reader.rows(statement)
        while rows:
            yield from (StoredSecret(table_name, row[1], column, _protection(row[2], row[3], keys)) for row in rows)
            rows = reader.rows(statement.where(table.c.id > rows[-1].id)) if len(rows) == _BATCH else []


def _keys() -> list[Any] | None:
    text = conf.get("core", "fernet_key", fallback="")
    try:
        return [Fernet(part.encode()) for part in text.split(",")] if text else []
    except (ValueError, TypeError):
        return None


def _protection(encrypted: bool, token: str | None, keys: list[Any]) -> Protection:
    if not encrypted:
        return Protection.CLEAR
    if token is None and keys:
        return Protection.TOO_LARGE_TO_TEST
    for key in keys:
        with suppress(InvalidToken):
            key.extract_timestamp((token or "").encode())
            return Protection.ENCRYPTED
    return Protection.UNREADABLE
