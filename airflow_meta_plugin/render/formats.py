"""Finds the view of a result, and the formats that an operation offers."""

from __future__ import annotations

from airflow_meta_plugin.api.operation import Operation
from airflow_meta_plugin.core.errors import BadParameter
from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.render.view import Export, View
from airflow_meta_plugin.render.views import (
    checks,
    failures,
    guide,
    lineage,
    queries,
    report,
    search,
    status,
    timing,
    why,
)

VIEWS: dict[type, View] = {
    view.result_type: view
    for module in (status, why, failures, timing, checks, report, lineage, queries, guide, search)
    for view in module.VIEWS
}


def view_of(result: object) -> View:
    return VIEWS[type(result)]


def exports_of(operation: Operation) -> dict[str, Export]:
    """The exports that every possible result of the operation has."""
    first, *others = (VIEWS[each].exports for each in operation.results)
    return {name: export for name, export in first.items() if all(name in each for each in others)}


def formats_of(operation: Operation, host_default: str) -> list[str]:
    """The default comes first. `host_default` is `html` on the web and `text` for the command."""
    exports = exports_of(operation)
    return list(dict.fromkeys(["html" if "html" in exports else host_default, "json", *exports]))


def chosen_format(operation: Operation, text: str, host_default: str) -> str:
    formats = formats_of(operation, host_default)
    chosen = text.strip().lower() or formats[0]
    if chosen not in formats:
        hint = Message("For this page, `format` must be one of {formats}.", formats=[Code(each) for each in formats])
        raise BadParameter(hint)
    return chosen
