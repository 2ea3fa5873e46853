"""JSON for any result, and CSV for rows."""

from __future__ import annotations

import csv
import dataclasses
import enum
import io
import json
from datetime import datetime, timedelta, timezone
from typing import Any, Iterable, Sequence

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.pages.render.words import Formatter

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def to_json(result: Any, words: Formatter) -> str:
    return json.dumps(result, default=lambda value: _encodable(value, words)) + "\n"


def _encodable(value: Any, words: Formatter) -> Any:
    if isinstance(value, Message):
        return words.plain(value)
    if isinstance(value, Code):
        return value.text
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, enum.Enum):
        return value.value
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {name: each for name, each in fields.items() if each is not None} if isinstance(value, Ref) else fields


def to_csv(columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows([columns, *([_cell(value) for value in row] for row in rows)])
    text = out.getvalue()
    # Excel needs the byte order mark to see UTF-8; scripts are better off without one when it changes nothing.
    return text if text.isascii() else "\ufeff" + text


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and (value.startswith(_STARTS_A_FORMULA) or value.lstrip().startswith(_STARTS_A_FORMULA)):
        return "'" + value
    return value
