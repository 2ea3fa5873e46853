"""Reading a secret column within a size limit, as plain JSON and never as a pickle."""

from __future__ import annotations

import json
from typing import Any

import sqlalchemy as sa

from airflow_meta_plugin.core.parameters import UNSTORABLE
from airflow_meta_plugin.db.tables import Table

MAX_PAYLOAD_BYTES = 64 * 1024


def capped(table: Table, column: str) -> Any:
    return sa.case((table.bytes_in(column) <= MAX_PAYLOAD_BYTES, table.secret(column))).label(column)


def plain_json(stored: str | bytes | None) -> Any:
    try:
        return None if stored is None else json.loads(stored)
    except (ValueError, RecursionError):
        return None


def storable(text: str) -> str:
    """Replaces the characters that JSON can encode but a SQL statement or a page cannot hold."""
    return UNSTORABLE.sub("\N{REPLACEMENT CHARACTER}", text)
