"""Answers an HTTP request, whichever framework received it."""

from __future__ import annotations

import logging
import mimetypes
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Callable, Mapping, Sequence
from urllib.parse import quote

from markupsafe import Markup
from sqlalchemy import exc

from airflow_meta_plugin.api.operation import Operation, collect_params
from airflow_meta_plugin.api.operations import TABS, route
from airflow_meta_plugin.core.errors import DiagnosticsError, Fault, NotFound, NotLoggedIn, NotPermitted, TooBusy
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import Parameter, integer
from airflow_meta_plugin.core.viewer import Viewer
from airflow_meta_plugin.db.database import Database, RequestContext, airflow_database
from airflow_meta_plugin.db.failures import connection_lost, too_busy
from airflow_meta_plugin.render.formats import chosen_format, formats_of, view_of
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.html import Html, static_files
from airflow_meta_plugin.render.json import error_json, to_json
from airflow_meta_plugin.render.languages import (
    LANGUAGES,
    browser_language,
    chosen_language,
    in_every_language,
    language_named,
)
from airflow_meta_plugin.render.links import Links
from airflow_meta_plugin.render.view import Export

log = logging.getLogger(__name__)

_LANGUAGE_COOKIE = "diagnostics_lang"
_REFRESH = Parameter("refresh", Message("Load the page again after this many seconds"), integer(10, 3600))
# Airflow 3 leaves it in the address of a tab, for a task that is not mapped.
_UNFILLED_MAP_INDEX = "{MAP_INDEX}"
_HTML = "text/html; charset=utf-8"
_JSON = "application/json"
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# The URL changes with the file's content.
_STATIC_HEADERS = {**_HEADERS, "Cache-Control": "private, max-age=31536000, immutable"}


@dataclass(frozen=True)
class Framed:
    """The parts of a page that a host puts inside its own frame."""

    title: str
    head: Markup
    body: Markup


@dataclass(frozen=True)
class WebRequest:
    # Below /diagnostics/.
    path: str
    query: Sequence[tuple[str, str]]
    links: Links
    # Checks the login and the Diagnostics permission. Raises NotLoggedIn or NotPermitted.
    admit: Callable[[], None]
    # What the user may read. Finding out can query the database, so it runs under the concurrency limit.
    viewer: Callable[[Database], Viewer]
    login_url: Callable[[], str]
    # Wraps the page in Airflow's own layout. Without it, the page is a whole HTML document.
    frame: Callable[[Framed], str] | None = None
    accept_language: str = ""
    cookies: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class WebResponse:
    status: int
    content_type: str
    body: str
    headers: dict[str, str]


def asks_for_data(query: Sequence[tuple[str, str]]) -> bool:
    """Whether the request names a format other than the page, such as JSON."""
    return any(name.strip().lower() == "format" and value.strip().lower() not in ("", "html") for name, value in query)


def respond(request: WebRequest) -> WebResponse:
    language = language_named(request.cookies.get(_LANGUAGE_COOKIE, "")) or browser_language(request.accept_language)
    exchange = _Exchange(request, Html(Formatter(language), request.links))
    try:
        return exchange.answer()
    except DiagnosticsError as error:
        return exchange.refuse(error)
    except exc.DBAPIError:
        # Our own reads raise Unavailable. This comes from Airflow, as it looked up the user's permissions.
        return exchange.refuse(connection_lost())
    except exc.TimeoutError:
        # Likewise, when Airflow's pool has no connection left.
        return exchange.refuse(too_busy())
    except Exception:
        log.exception("Diagnostics failed to build a page")
        return exchange.refuse(
            Fault(Message("This is a bug in Diagnostics. The web server's log has the details; please report it."))
        )


@dataclass
class _Exchange:
    request: WebRequest
    html: Html
    now: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    admitted: bool = False
    operation: Operation | None = None
    raw_params: dict[str, str] = field(default_factory=dict)
    refresh: int | None = None
    headers: dict[str, str] = field(default_factory=_HEADERS.copy)

    def answer(self) -> WebResponse:
        self.request.admit()
        self.admitted = True
        folder, _, name = self.request.path.partition("/")
        if folder == "static" and name in static_files():
            content_type = f"{mimetypes.guess_type(name)[0] or 'text/plain'}; charset=utf-8"
            return WebResponse(200, content_type, static_files()[name].text, _STATIC_HEADERS)
        self.raw_params = collect_params(self.request.query)
        self._take_display_parameters()
        self.operation, in_path = route(self.request.path)
        self.raw_params = collect_params([*self.raw_params.items(), *in_path])
        wanted = chosen_format(self.operation, self.raw_params.pop("format", ""), "html")
        with airflow_database().for_one_request() as database:
            viewer = self.request.viewer(database)
            # Read again, since the request may have waited for its turn.
            self.now = datetime.now(timezone.utc)
            context = RequestContext(database, viewer, self.now, spellings=in_every_language)
            result = self.operation.answer(context, self.raw_params, for_browser=wanted == "html")
        if wanted in view_of(result).exports:
            return self._export(view_of(result).exports[wanted], result)
        if wanted == "json":
            return WebResponse(200, _JSON, to_json(result, self.html.formatter), self.headers)
        return WebResponse(200, _HTML, self._document(result, None), self.headers)

    def _take_display_parameters(self) -> None:
        language = self.raw_params.pop("lang", "").strip()
        if language:
            self.html = Html(Formatter(chosen_language(language)), self.request.links)
            if "format" not in self.raw_params:
                choice = f"{_LANGUAGE_COOKIE}={self.html.formatter.language}"
                self.headers["Set-Cookie"] = f"{choice}; Path=/; Max-Age=31536000; SameSite=Lax; HttpOnly"
        self.refresh = _REFRESH.read(self.raw_params.pop("refresh", None), self.now)
        if self.refresh:
            self.headers["Refresh"] = str(self.refresh)

    def _export(self, export: Export, result: object) -> WebResponse:
        if export.file_name:
            self.headers["Content-Disposition"] = f'attachment; filename="{export.file_name(result)}"'
        if getattr(result, "truncated", False):
            self.headers["X-Truncated"] = "true"
        notes = getattr(result, "notes", None)
        if notes:
            self.headers["X-Notes"] = quote(" ".join(map(self.html.formatter.plain, notes)), safe=" ,:`'")
        return WebResponse(
            200, export.content_type, export.document(result, self.html.formatter, self.now), self.headers
        )

    def refuse(self, error: DiagnosticsError) -> WebResponse:
        if isinstance(error, TooBusy):
            self.headers["Retry-After"] = "5"
        if asks_for_data(self.request.query):
            return WebResponse(error.http_status, _JSON, error_json(error, self.html.formatter), self.headers)
        if isinstance(error, NotLoggedIn):
            return WebResponse(302, _HTML, "", {**_HEADERS, "Location": self.request.login_url()})
        return WebResponse(error.http_status, _HTML, self._document(error.partial, error), self.headers)

    def _document(self, result: object, error: DiagnosticsError | None) -> str:
        view = None if result is None else view_of(result)
        title = view.title(result) if view else _ERROR_TITLES.get(type(error), Message("This page could not be shown"))
        context: dict[str, object] = {
            "title": title,
            "view": view,
            "result": result,
            "error": error,
            "tabs": TABS if self.admitted else (),
            "subject": view and view.subject(result),
            "now": self.now,
            "section": self.operation and self.operation.section,
            "path": self.request.path,
            "refresh": self.refresh,
            "formats": formats_of(self.operation, "html") if self.operation else [],
            "languages": LANGUAGES,
            "raw_params": {
                name: value
                for name, value in self.raw_params.items()
                if name not in ("name", "format") and value != _UNFILLED_MAP_INDEX
            },
        }
        framed = Framed(
            title=self.html.formatter.plain(Message("{title} - Diagnostics", title=title)).replace("`", ""),
            head=self.html.render("frame/head.html", admitted=self.admitted),
            body=self.html.render("frame/layout.html", **context),
        )
        if self.request.frame:
            # Airflow's layout reads the database for its menus. If that fails, show the page without them.
            with suppress(exc.SQLAlchemyError):
                return self.request.frame(framed)
        return self.html.render("frame/document.html", page=framed)


_ERROR_TITLES: dict[type, Message] = {NotFound: Message("Not found"), NotPermitted: Message("Not permitted")}
