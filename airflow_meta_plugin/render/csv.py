"""Rows as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from datetime import datetime, timezone
from typing import Iterable, Sequence

_STARTS_A_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def to_csv(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows([columns, *([_cell(value) for value in row] for row in rows)])
    text = out.getvalue()
    # Excel needs the byte order mark to see UTF-8; scripts are better off without one when it changes nothing.
    return text if text.isascii() else "\ufeff" + text


def _cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if _STARTS_A_FORMULA.match(value) else value
    if isinstance(value, datetime):
        return value.astimezone(timezone.utc).isoformat()
    if isinstance(value, bool):
        return "true" if value else "false"
    return value
