"""Renders templates. In one, `{{ value }}` shows any message, ref, time or size, and `t("text")` is a message."""

from __future__ import annotations

import hashlib
import operator
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from pathlib import Path

import jinja2
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import SqlLexer

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.core.units import Bytes
from airflow_meta_plugin.render.cells import Cells
from airflow_meta_plugin.render.formatter import Formatter, Piece, clock_time, harmless
from airflow_meta_plugin.render.links import Links

_FOLDER = Path(__file__).parent
_FORMATTED_TYPES = (Message, Ref, Code, datetime, timedelta, Bytes, list, tuple, bool)
_SQL_FORMATTER = HtmlFormatter(nowrap=True, classprefix="sql-")


@dataclass(frozen=True)
class Html:
    formatter: Formatter
    links: Links
    # A page repeats the same DAG, run and labels in row after row.
    _shown: dict[Ref | str, Markup] = field(default_factory=dict)

    def render(self, template: str, **context: object) -> Markup:
        return Markup(_environment().get_template(template).render(html=self, links=self.links, **context))

    def show(self, value: object) -> Markup:
        if isinstance(value, datetime):
            return Markup(_time(value, alone=True))
        if isinstance(value, Ref) and value.kind != "hidden":
            return self._shown.get(value) or self._shown.setdefault(value, Markup(self._piece(value)))
        if isinstance(value, Message) and not value.params:
            return self._shown.get(value.msgid) or self._shown.setdefault(value.msgid, self._from_pieces(value))
        return self._from_pieces(value)

    def _from_pieces(self, value: object) -> Markup:
        shown = "".join(map(self._piece, self.formatter.pieces(value)))
        if isinstance(value, (timedelta, Bytes)):
            amount = value.total_seconds() if isinstance(value, timedelta) else int(value)
            shown = f'<span data-sort="{amount}">{shown}</span>'
        return Markup(shown)

    def static(self, name: str) -> str:
        return self.links.page(f"static/{name}", v=static_files()[name].version)

    def stylesheet(self) -> Markup:
        """To put inside a page that cannot fetch it."""
        return Markup(static_files()["diagnostics.css"].text)

    def _piece(self, piece: Piece) -> str:
        """One piece as escaped HTML. It avoids `Markup.format`, which is too slow for a page of rows."""
        if isinstance(piece, Code):
            return f"<code>{escape(harmless(piece.text))}</code>"
        if isinstance(piece, datetime):
            return _time(piece, alone=False)
        if isinstance(piece, Ref):
            name, url = f"<code>{escape(piece.path[-1])}</code>", self.links.ref(piece)
            return f'<a href="{escape(url)}">{name}</a>' if url else name
        return escape(piece)


def _time(instant: datetime, *, alone: bool) -> str:
    """A time as HTML. The page's script may show one that is `alone`, outside a sentence, as an age.

    It is a <span>, because Airflow 2's script rewrites every <time> element.
    """
    iso = instant.astimezone(timezone.utc).isoformat(timespec="milliseconds")
    return f'<span class="time" data-time="{iso}"{" data-alone" * alone}>{clock_time(instant)}</span>'


@dataclass(frozen=True)
class StaticFile:
    text: str
    version: str


@lru_cache(maxsize=1)
def static_files() -> dict[str, StaticFile]:
    folder = _FOLDER / "static"
    contents = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return {name: StaticFile(data.decode(), hashlib.sha256(data).hexdigest()[:12]) for name, data in contents.items()}


@jinja2.pass_context
def _finalize(context: jinja2.runtime.Context, value: object) -> object:
    return "" if value is None else context["html"].show(value) if isinstance(value, _FORMATTED_TYPES) else value


@jinja2.pass_context
def _plain(context: jinja2.runtime.Context, value: object) -> str:
    """A value as plain text, for an HTML attribute."""
    return context["html"].formatter.plain(value).replace("`", "")


def _sql(statement: str) -> Markup:
    return Markup(highlight(harmless(statement), SqlLexer(ensurenl=False), _SQL_FORMATTER))


@lru_cache(maxsize=1)
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        autoescape=True,
        auto_reload=False,
        finalize=_finalize,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(t=Message, counted=Message.counted, Ref=Ref, Code=Code, Cells=Cells)
    environment.tests.update(contains=operator.contains)
    environment.filters.update(
        plain=_plain,
        harmless=harmless,
        sql=_sql,
        number="{:,}".format,
        size=Bytes,
        # For a date that is a label, such as a logical date, and so never shown as an age.
        exact=lambda instant: instant and [instant],
        seconds=lambda seconds: timedelta(seconds=seconds),
    )
    return environment
