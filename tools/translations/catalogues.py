"""Reads, judges and writes one language's .po and .mo files."""

from __future__ import annotations

import string
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from babel.messages import Catalog
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from tools.translations.extraction import PACKAGE

LOCALE = PACKAGE / "render" / "locale"


def languages() -> list[str]:
    return sorted(folder.name for folder in LOCALE.iterdir() if folder.is_dir())


@dataclass(frozen=True)
class Catalogue:
    language: str
    domain: str
    root: Path = LOCALE

    @property
    def po(self) -> Path:
        return self.root / self.language / "LC_MESSAGES" / f"{self.domain}.po"

    @property
    def mo(self) -> Path:
        return self.po.with_suffix(".mo")

    def read(self) -> Catalog:
        if not self.po.exists():
            return Catalog(
                self.language,
                header_comment="# Kept in step with the source by `python -m tools.translations`.",
                project="airflow-meta-plugin",
                fuzzy=False,
            )
        with self.po.open("rb") as file:
            return read_po(file, abort_invalid=True)

    def update(self, english: dict[str, list[str]], new: dict[str, str]) -> Catalog:
        """Leaves exactly the texts of `english`, takes the `new` translations, and writes both files."""
        catalog = self.read()
        before = {entry.id: entry for entry in catalog if entry.id}
        for msgid in before:
            catalog.delete(msgid)
        catalog.obsolete.clear()
        for msgid, places in english.items():
            entry = catalog.add(msgid, new.get(msgid, ""), [(place, 0) for place in places])
            # Babel guesses format flags, and each of its versions guesses differently.
            entry.flags = set()
            if msgid in before:
                entry.user_comments = before[msgid].user_comments
                if msgid not in new:
                    entry.string, entry.flags = before[msgid].string, before[msgid].flags & {"fuzzy"}
        self._write(catalog)
        return catalog

    def _write(self, catalog: Catalog) -> None:
        self.po.parent.mkdir(parents=True, exist_ok=True)
        with self.po.open("wb") as file:
            write_po(file, catalog, width=0, include_lineno=False)
        with self.mo.open("wb") as file:
            write_mo(file, catalog)


def faults(catalog: Catalog) -> dict[str, str]:
    """What is wrong, by msgid."""
    entries = {str(entry.id): entry for entry in catalog if entry.id}
    found = {msgid: "fuzzy" if entry.fuzzy else fault(msgid, str(entry.string)) for msgid, entry in entries.items()}
    return {msgid: problem for msgid, problem in found.items() if problem}


def fault(msgid: str, translation: str) -> str | None:
    if not translation.strip():
        return "untranslated"
    if translation.count("`") % 2:
        return "unbalanced backticks"
    if Counter(msgid.split("`")[1::2]) != Counter(translation.split("`")[1::2]):
        return "changed code spans"
    try:
        return None if _placeholders(msgid) == _placeholders(translation) else "changed placeholders"
    except ValueError:
        return "unbalanced braces"


def _placeholders(template: str) -> set[tuple[str, str | None, str | None]]:
    fields = (field for part in template.split("`") for field in string.Formatter().parse(part))
    return {(name, spec, conversion) for _, name, spec, conversion in fields if name is not None}
