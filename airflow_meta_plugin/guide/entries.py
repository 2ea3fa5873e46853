"""Loads the guide's prose from its data files."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from airflow_meta_plugin.core.messages import Message

_FOLDER = Path(__file__).parent
_LEFTOVER = re.compile(r"_airflow_(deleted|moved)__")


@dataclass(frozen=True)
class Category:
    name: str
    title: Message
    summary: Message


@dataclass(frozen=True)
class Entry:
    category: str
    purpose: Message
    written_by: Message | None = None
    look_when: Message | None = None
    traps: list[Message] = field(default_factory=list)
    when_absent: Message | None = None
    replaced_by: list[str] = field(default_factory=list)
    columns: dict[str, Message] = field(default_factory=dict)


@dataclass(frozen=True)
class Term:
    term: Message
    meaning: Message


UNKNOWN = Category("unknown", Message("Unknown"), Message("Tables in this database that the guide does not know."))
_UNKNOWN_TABLE = Entry(
    UNKNOWN.name,
    Message("Unknown table. It may belong to a provider, a plugin, a newer Airflow or another application."),
)
_LEFTOVER_TABLES = {
    "deleted": Entry("leftovers", Message("Rows that `airflow db clean` archived. Airflow never reads them again.")),
    "moved": Entry("leftovers", Message("Rows that an upgrade set aside because they broke a new constraint.")),
}


def entry_for(table: str) -> Entry:
    leftover = _LEFTOVER.match(table)
    return _LEFTOVER_TABLES[leftover[1]] if leftover else entries().get(table, _UNKNOWN_TABLE)


def categories() -> list[Category]:
    known = [
        Category(each["category"], Message.prose(each["title"]), Message.prose(each["summary"])) for each in _groups()
    ]
    return [*known, UNKNOWN]


@lru_cache(maxsize=1)
def entries() -> dict[str, Entry]:
    return {name: _entry(group["category"], table) for group in _groups() for name, table in group["tables"].items()}


@lru_cache(maxsize=1)
def glossary() -> dict[str, list[Term]]:
    """The glossary's two lists, under the keys `terms` and `states`."""
    return {
        part: [Term(Message.prose(each["term"]), Message.prose(each["meaning"])) for each in terms]
        for part, terms in _load(_FOLDER / "glossary.yaml").items()
    }


@lru_cache(maxsize=1)
def _groups() -> list[dict[str, Any]]:
    return [_load(path) for path in sorted((_FOLDER / "prose").glob("*.yaml"))]


def _load(path: Path) -> Any:
    return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def _entry(category: str, table: dict[str, Any]) -> Entry:
    def optional(key: str) -> Message | None:
        return Message.prose(table[key]) if key in table else None

    return Entry(
        category=category,
        purpose=Message.prose(table["purpose"]),
        written_by=optional("written_by"),
        look_when=optional("look_when"),
        traps=[Message.prose(trap) for trap in table.get("traps", [])],
        when_absent=optional("when_absent"),
        replaced_by=table.get("replaced_by", []),
        columns={name: Message.prose(meaning) for name, meaning in (table.get("columns") or {}).items()},
    )
