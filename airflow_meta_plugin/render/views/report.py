"""The report as one self-contained HTML file: no script, no link, and no text from a DAG but its ids."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from airflow_meta_plugin.api.report import Report
from airflow_meta_plugin.core.messages import Code, Message, PageOrCommand
from airflow_meta_plugin.core.refs import Ref
from airflow_meta_plugin.render.formatter import Formatter, Piece
from airflow_meta_plugin.render.html import Html
from airflow_meta_plugin.render.links import Links
from airflow_meta_plugin.render.view import Export, View


class _NoLinks(Links):
    def ref(self, ref: Ref) -> None:
        return None


class _Offline(Formatter):
    """The file holds no other page, so it names the command that gives the same answer."""

    def pieces(self, value: object, spec: str = "") -> Iterator[Piece]:
        if isinstance(value, Ref) and value.kind == "query":
            value = Code.command("airflow-meta", "query", value.name)
        return super().pieces(value.command if isinstance(value, PageOrCommand) else value, spec)


def _document(report: Report, formatter: Formatter) -> str:
    return Html(_Offline(formatter.language), _NoLinks()).render("checks/report.html", report=report)


_SHOWN = Export("text/html; charset=utf-8", _document)
_SAVED = replace(_SHOWN, file_name=lambda report: f"airflow-report-{report.now:%Y%m%d-%H%M%S}.html")

VIEWS: tuple[View, ...] = (
    View(
        Report,
        lambda report: Message("Airflow diagnostics report"),
        "checks/report.html",
        exports={"html": _SHOWN, "download": _SAVED},
    ),
)
