"""The search box's results."""

from __future__ import annotations

from typing import Iterator

from airflow_meta_plugin.api.search import SearchResults
from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.render.terminal import Block, Grid, Paragraph
from airflow_meta_plugin.render.view import View


def _blocks(result: SearchResults) -> Iterator[Block]:
    columns = [Message("Kind"), Message("Name"), Message("About")]
    yield Grid(columns, [[match.kind, match.name, match.detail] for match in result.matches])
    if not result.matches:
        yield Paragraph(result.nothing_found)
    if result.truncated:
        yield Paragraph(Message("There are more matches: add a word, or raise `limit`."))


VIEWS: tuple[View, ...] = (View(SearchResults, lambda result: Message("Search"), "search.html", _blocks),)
