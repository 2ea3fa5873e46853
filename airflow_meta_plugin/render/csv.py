"""Rows as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
from datetime import datetime, timezone
from typing import Iterable, Sequence

_STARTS_A_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def to_csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows([columns, *([_cell(value) for value in row] for row in rows)])
    text = out.getvalue()
    # Excel needs the byte order mark to see UTF-8; scripts are better off without one when it changes nothing.
    return text if text.isascii() else "\ufeff" + text


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and (value.startswith(_STARTS_A_FORMULA) or value.lstrip().startswith(_STARTS_A_FORMULA)):
        return "'" + value
    return value
