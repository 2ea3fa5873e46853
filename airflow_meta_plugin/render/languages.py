"""The languages that Diagnostics speaks. English is the source; the others are gettext catalogues."""

from __future__ import annotations

import gettext
import re
from functools import lru_cache
from pathlib import Path

from airflow_meta_plugin.core.errors import BadParameter
from airflow_meta_plugin.core.messages import Code, Message

ENGLISH = "en"
# Each language's own name for itself, for the language switch.
LANGUAGES = {ENGLISH: "English", "zh-CN": "简体中文"}
LOCALE_FOLDER = Path(__file__).parent / "locale"
DOMAINS = ("messages", "guide")


def language_named(tag: str) -> str | None:
    """The supported language that a tag such as `zh`, `ZH_cn` or `en-GB` stands for, or None."""
    primary = re.split("[-_.]", tag.strip().lower())[0]
    return next((language for language in LANGUAGES if language.partition("-")[0] == primary), None)


def chosen_language(typed: str) -> str:
    language = language_named(typed)
    if language is None:
        raise BadParameter(Message("`lang` must be one of {choices}.", choices=[Code(each) for each in LANGUAGES]))
    return language


def browser_language(accept_language: str) -> str:
    """The first supported language in an Accept-Language header, or English."""
    ours = (language_named(each.partition(";")[0]) for each in accept_language.split(","))
    return next(filter(None, ours), ENGLISH)


@lru_cache(maxsize=None)
def translations(language: str) -> gettext.NullTranslations:
    catalogues = gettext.NullTranslations()
    for domain in DOMAINS:
        catalogues.add_fallback(gettext.translation(domain, LOCALE_FOLDER, [language.replace("-", "_")], fallback=True))
    return catalogues


def in_every_language(message: Message) -> list[str]:
    return [translations(language).gettext(message.msgid) for language in LANGUAGES]
