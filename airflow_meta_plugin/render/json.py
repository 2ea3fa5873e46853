"""Any result as JSON."""

from __future__ import annotations

import dataclasses
import enum
import json
from datetime import datetime, timedelta, timezone

from airflow_meta_plugin.core.errors import DiagnosticsError
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.render.formatter import Formatter


def to_json(result: object, formatter: Formatter) -> str:
    return json.dumps(result, default=lambda value: _encodable(value, formatter)) + "\n"


def _encodable(value: object, formatter: Formatter) -> object:
    if isinstance(value, Message):
        return formatter.plain(value)
    if isinstance(value, Code):
        return value.text
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, enum.Enum):
        return value.value
    assert dataclasses.is_dataclass(value), f"A result cannot hold a {type(value).__name__}"
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {name: each for name, each in fields.items() if each is not None} if isinstance(value, Ref) else fields


def error_json(error: DiagnosticsError, formatter: Formatter) -> str:
    return to_json({"error": {"code": error.code, "message": error.message}}, formatter)
