"""Finds the English texts, by gettext domain, each with the places that use it."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

import jinja2
from jinja2 import nodes

from airflow_meta_plugin.core.messages import Message
from airflow_meta_plugin.guide import entries

PACKAGE = Path(__file__).parents[2] / "airflow_meta_plugin"
# How many of each call's leading arguments are msgids.
_PYTHON_CALLS = {"Message": 1, "Message.counted": 2}
_TEMPLATE_CALLS = {"t": 1, "counted": 2}


@dataclass(frozen=True)
class Use:
    """`msgid` is None where the text is computed, and so cannot be translated."""

    msgid: str | None
    file: str
    line: int


def english() -> dict[str, dict[str, list[str]]]:
    """Domain -> msgid -> places, in the order of the source."""
    messages = _grouped((use.msgid, use.file) for use in uses() if use.msgid)
    guide = _grouped((text.msgid, place) for text, place in _guide_texts() if text and text.msgid not in messages)
    return {"messages": messages, "guide": guide}


def uses() -> Iterator[Use]:
    for suffix, find in (("py", python_uses), ("html", template_uses)):
        for path in sorted(PACKAGE.rglob(f"*.{suffix}")):
            found = find(path.read_text(encoding="utf-8"), path.relative_to(PACKAGE).as_posix())
            yield from sorted(found, key=lambda use: use.line)


def python_uses(source: str, file: str) -> Iterator[Use]:
    for call in ast.walk(ast.parse(source, file)):
        if isinstance(call, ast.Call):
            for argument in call.args[: _PYTHON_CALLS.get(_dotted(call.func), 0)]:
                yield from (Use(msgid, file, argument.lineno) for msgid in _python_literals(argument))


def template_uses(source: str, file: str) -> Iterator[Use]:
    for call in jinja2.Environment().parse(source, file).find_all(nodes.Call):
        if isinstance(call.node, nodes.Name):
            for argument in call.args[: _TEMPLATE_CALLS.get(call.node.name, 0)]:
                yield Use(argument.value if isinstance(argument, nodes.Const) else None, file, argument.lineno)


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _python_literals(node: ast.expr) -> list[str | None]:
    # A copy of another message, whose text is found where that one is made.
    if isinstance(node, ast.Attribute) and node.attr == "msgid":
        return []
    if isinstance(node, ast.IfExp):
        return _python_literals(node.body) + _python_literals(node.orelse)
    return [node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None]


def _guide_texts() -> Iterator[tuple[Message | None, str]]:
    for category in entries.categories():
        yield from ((text, category.name) for text in (category.title, category.summary))
    for table, entry in entries.entries().items():
        about = (entry.purpose, entry.written_by, entry.look_when, *entry.traps, entry.when_absent)
        yield from ((text, table) for text in about)
        yield from ((meaning, f"{table}.{column}") for column, meaning in entry.columns.items())
    for terms in entries.glossary().values():
        yield from ((text, "glossary") for term in terms for text in (term.term, term.meaning))


def _grouped(pairs: Iterator[tuple[str, str]]) -> dict[str, list[str]]:
    places: dict[str, list[str]] = {}
    for msgid, place in pairs:
        if place not in places.setdefault(msgid, []):
            places[msgid].append(place)
    return places
