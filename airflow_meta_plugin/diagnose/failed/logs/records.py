"""Splits the end of a log into its records, the latest first: text on Airflow 2, JSON lines on 3."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, Mapping, NamedTuple

from airflow_meta_plugin.sources.logs.tails import Tail

# The default `log_format`, or another that starts with the time and has the level just before the message.
_HEADER = re.compile(
    rb"\n\[?\d{4}-\d\d-\d\d[T ]\d\d:(?:[\d:.,+Z-]{1,30}\] \{([\w.-]{1,100}):\d{1,7}\} |[^\n]{1,150}?\b)"
    rb"(?:INFO|ERROR|WARNING|CRITICAL|DEBUG)\b[ \]:|-]{1,3}"
)
# Most logs tell their ending in this much, so a long log costs no more than a short one.
_FIRST_LOOK = 8192


class Record(NamedTuple):
    # The file that logged it on Airflow 2, the logger on 3. Empty if the format does not say.
    source: str
    # With the lines that follow it, such as a traceback.
    message: str
    # The whole JSON object, or None in a text log.
    fields: Mapping[str, Any] | None = None


def latest_first(tail: Tail) -> Iterator[Record]:
    """Leaves out a line that is cut at either end: it could say the wrong thing, or hold half a secret."""
    data = tail.data if tail.cut else b"\n" + tail.data
    start, end = data.find(b"\n"), data.rfind(b"\n")
    if start < 0:
        return
    any_text = False
    if not (data.startswith(b'\n{"', start) and data.endswith(b"}", 0, end)):
        for record in _text_records(data, start, end):
            any_text = True
            yield record
    if not any_text:
        yield from _json_records(data, start, end)


def _text_records(data: bytes, start: int, end: int) -> Iterator[Record]:
    for begin in (max(start, end - _FIRST_LOOK), start):
        for header in reversed(list(_HEADER.finditer(data, begin, end))):
            yield Record((header[1] or b"").decode(), data[header.end() : end].decode(errors="replace"))
            end = header.start()


def _json_records(data: bytes, start: int, end: int) -> Iterator[Record]:
    while end > start:
        begin = data.rfind(b"\n", start, end)
        try:
            fields = json.loads(data[begin + 1 : end].decode(errors="replace"))
        except (ValueError, RecursionError):
            fields = None
        if isinstance(fields, dict) and isinstance(fields.get("event"), str):
            source = fields.get("logger")
            yield Record(source if isinstance(source, str) else "", fields["event"], fields)
        end = begin
