"""The search box's results. A pasted Airflow URL goes straight to `why`."""

from __future__ import annotations

from typing import Iterator, Mapping

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.core.parameters import MAX_LIMIT, SEARCH, Parameter, integer, read_parameters
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.urls import is_url
from airflow_meta_plugin.pages.explain.why import WHY
from airflow_meta_plugin.pages.page import Command, Page, View
from airflow_meta_plugin.pages.render.terminal import Block, Grid, Paragraph
from airflow_meta_plugin.search import Matches, search

_LIMIT = Parameter("limit", Message("Matches of each kind, at most 1,000"), integer(1, MAX_LIMIT), "20")


def _search(request: RequestContext, typed: Mapping[str, str]) -> View:
    values = read_parameters((SEARCH, _LIMIT), typed, request.now)
    if is_url(values["q"] or ""):
        return WHY.answer(request, {"q": values["q"]})
    return View(search(request, values["q"] or "", values["limit"]), Message("Search"), "search.html", _blocks)


def _blocks(result: Matches) -> Iterator[Block]:
    columns = [Message("Kind"), Message("Name"), Message("About")]
    yield Grid(columns, [[match.kind, match.name, match.detail] for match in result.matches])
    if not result.matches:
        yield Paragraph(Message("Nothing that you may read has that in its name."))
    if result.truncated:
        yield Paragraph(Message("There are more matches: add a word, or raise `limit`."))


SEARCH_PAGE = Page("search", _search)
SEARCH_COMMAND = Command(
    "search", Message("Find DAGs, runs, tables, columns and queries by name"), SEARCH_PAGE, (SEARCH,), (_LIMIT,)
)
