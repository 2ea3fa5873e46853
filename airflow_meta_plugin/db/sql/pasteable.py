"""A statement as text with its values written in, to paste into a SQL client. The plugin never runs this text."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any

import sqlparse

from airflow_meta_plugin.db.database import Reader

_EXPANDING_PARAMETER = re.compile(r"__\[POSTCOMPILE_(\w+)\]")
_PARAMETER = re.compile(r"(?<!:):(\w+)")
_INSTANT = {"postgresql": "TIMESTAMPTZ '{}+00:00'", "mysql": "TIMESTAMP '{}+00:00'", "sqlite": "'{}'"}


def pasteable_sql(reader: Reader, statement: Any) -> str:
    compiled = statement.compile(dialect=type(reader.connection.dialect)(paramstyle="named"))
    values = compiled.params
    # Laid out before the values go in, so that the formatter cannot touch them.
    laid_out = _laid_out(_EXPANDING_PARAMETER.sub(r":\1", str(compiled)))
    return _PARAMETER.sub(lambda name: _literal(values[name[1]], reader.dialect), laid_out) + ";"


@lru_cache(maxsize=256)
def _laid_out(sql: str) -> str:
    return sqlparse.format(sql, reindent=True)


def _literal(value: Any, dialect: str) -> str:
    if isinstance(value, (list, tuple)):
        return ", ".join(_literal(each, dialect) for each in value) or "NULL"
    if isinstance(value, datetime):
        return _INSTANT[dialect].format(value.astimezone(timezone.utc).strftime("%Y-%m-%d %H:%M:%S.%f"))
    if isinstance(value, str):
        escaped = value.replace("\\", "\\\\") if dialect == "mysql" else value
        return "'" + escaped.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)
