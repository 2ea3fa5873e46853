"""Translates messages and formats values. HTML, JSON and the terminal differ only in how they mark up the pieces."""

from __future__ import annotations

import re
import string
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Iterator, Optional, Tuple, Union

from airflow_meta_plugin.core.messages import Code, Message, PageOrCommand
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.render.languages import ENGLISH, translations

Piece = Union[str, Code, Ref, datetime]
# As `string.Formatter` parses a template: text, then a placeholder's name, format and conversion.
_Field = Tuple[str, Optional[str], Optional[str], Optional[str]]
# Control characters but the line feed, and the marks that reorder text.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Formatter:
    def __init__(self, language: str = ENGLISH) -> None:
        self.language = language
        self._between_items = self.plain(Message(", "))

    def pieces(self, value: object, spec: str = "") -> Iterator[Piece]:
        if isinstance(value, Message):
            yield from self._message(value)
        elif isinstance(value, (list, tuple)):
            for position, each in enumerate(value):
                yield from [self._between_items] if position else []
                yield from self.pieces(each, spec)
        elif isinstance(value, Ref) and value.kind == "hidden":
            hidden = Message.counted(
                "{count} item that you have no access to", "{count} items that you have no access to", value.count or 0
            )
            yield from self._message(hidden)
        elif isinstance(value, timedelta):
            yield from self._message(_duration(value))
        elif isinstance(value, bool):
            yield "true" if value else "false"
        elif isinstance(value, (int, float)):
            yield format(value, spec) if spec else _number(value)
        elif isinstance(value, Code) and value.text is None:
            # From a column that Airflow always fills, in a damaged row.
            yield Code("NULL")
        elif isinstance(value, (Code, Ref, datetime)):
            yield value
        elif isinstance(value, PageOrCommand):
            yield from self._message(Message("{page} (or {command})", page=value.page, command=value.command))
        elif value is not None:
            yield str(value)

    def plain(self, value: object) -> str:
        return "".join(plain_piece(piece) for piece in self.pieces(value))

    def _message(self, message: Message) -> Iterator[Piece]:
        for position, part in enumerate(_parsed(message.msgid, self.language)):
            pieces = self._filled(part, message.params)
            if position % 2:
                yield Code("".join(plain_piece(piece, quote="") for piece in pieces))
            else:
                yield from pieces

    def _filled(self, fields: list[_Field], params: dict[str, object]) -> Iterator[Piece]:
        for literal, name, spec, _ in fields:
            if literal:
                yield literal
            if name is not None:
                yield from self.pieces(params[name], spec or "")


@lru_cache(maxsize=4096)
def _parsed(msgid: str, language: str) -> list[list[_Field]]:
    """Translated, and split at backticks so that every second part is code. Each part is text and placeholders."""
    template = translations(language).gettext(msgid)
    return [list(string.Formatter().parse(part)) for part in template.split("`")]


def plain_piece(piece: Piece, quote: str = "`") -> str:
    if isinstance(piece, Code):
        return quote + piece.text + quote
    if isinstance(piece, Ref):
        return quote + piece.path[-1] + quote
    return clock_time(piece) if isinstance(piece, datetime) else piece


def harmless(text: str) -> str:
    """Escapes control characters, for text that is printed in a terminal or may be pasted into one."""
    return _CONTROLS.sub(lambda control: control[0].encode("unicode_escape").decode(), text)


def clock_time(instant: datetime) -> str:
    return instant.astimezone(timezone.utc).isoformat(" ")[:19] + " UTC"


def _number(number: float) -> str:
    if isinstance(number, Bytes):
        return _size(number)
    return f"{number:,}" if isinstance(number, int) else f"{number:,.3f}".rstrip("0").rstrip(".")


def _size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95:
            return f"{size:.1f}".replace(".0", "") + f" {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def _duration(length: timedelta) -> Message:
    """A duration in its two largest units, such as "2 h 5 min"."""
    seconds = abs(length.total_seconds())
    if seconds < 60:
        return Message("{seconds} s", seconds=round(seconds, 1 if seconds >= 1 else 2))
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        whole = Message.counted("{count} day", "{count} days", days)
        return Message("{days} {hours} h", days=whole, hours=hours) if hours else whole
    if hours:
        return (
            Message("{hours} h {minutes} min", hours=hours, minutes=minutes)
            if minutes
            else Message("{hours} h", hours=hours)
        )
    if seconds:
        return Message("{minutes} min {seconds} s", minutes=minutes, seconds=seconds)
    return Message("{minutes} min", minutes=minutes)
