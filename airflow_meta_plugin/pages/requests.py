"""What every host does with a request's parameters before a page sees them."""

from __future__ import annotations

from typing import Iterable

from airflow_meta_plugin.core.errors import BadParameter, DiagnosticsError
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.pages.page import Page
from airflow_meta_plugin.pages.render.data import to_json
from airflow_meta_plugin.pages.render.words import Formatter


def raw_parameters(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    typed: dict[str, str] = {}
    for given_name, value in pairs:
        name = given_name.strip().lower().replace("-", "_")
        if typed.setdefault(name, value) != value:
            raise BadParameter(Message("Bad parameter {name}. It is given twice.", name=Code(name[:100])))
    return typed


def formats_of(page: Page, usual: str) -> list[str]:
    """The default comes first."""
    return list(dict.fromkeys(["html" if "html" in page.exports else usual, "json", *page.exports]))


def chosen_format(page: Page, typed: str, usual: str) -> str:
    formats = formats_of(page, usual)
    chosen = typed.strip().lower() or formats[0]
    if chosen not in formats:
        hint = Message("Bad parameter `format`. This page has {formats}.", formats=[Code(each) for each in formats])
        raise BadParameter(hint)
    return chosen


def error_json(error: DiagnosticsError, words: Formatter) -> str:
    return to_json({"error": {"code": error.code, "message": error.message}}, words)
