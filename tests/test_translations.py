"""The catalogues, the tool that keeps them, and the rules that let it find every text."""

import gettext
import re
from html.parser import HTMLParser

import jinja2
import pytest

from airflow_meta_plugin.render.languages import DOMAINS, ENGLISH, LANGUAGES
from tools.translations.__main__ import key, read_answers
from tools.translations.catalogues import Catalogue, fault, faults, languages
from tools.translations.extraction import PACKAGE, english, python_uses, template_uses, uses

pytestmark = pytest.mark.once

CATALOGUES = [Catalogue(language, domain) for language in languages() for domain in DOMAINS]
each_catalogue = pytest.mark.parametrize("catalogue", CATALOGUES, ids=lambda each: f"{each.language}-{each.domain}")
UPDATE = "Run `python -m tools.translations`; see docs/translations.md."


def compiled(catalogue):
    with catalogue.mo.open("rb") as file:
        return {msgid: text for msgid, text in gettext.GNUTranslations(file)._catalog.items() if msgid}


def test_each_language_on_offer_has_a_folder():
    assert languages() == sorted(tag.replace("-", "_") for tag in LANGUAGES if tag != ENGLISH)


@each_catalogue
def test_no_text_is_missing_from_a_catalogue_or_left_over_in_it(catalogue):
    wanted, held = set(english()[catalogue.domain]), {entry.id for entry in catalogue.read() if entry.id}
    assert {"missing": wanted - held, "obsolete": held - wanted} == {"missing": set(), "obsolete": set()}, UPDATE


@each_catalogue
def test_every_entry_has_a_sound_translation(catalogue):
    catalog = catalogue.read()
    assert len(catalog) > 500
    assert (faults(catalog), list(catalog.obsolete)) == ({}, []), UPDATE


@each_catalogue
def test_the_compiled_file_matches_its_source(catalogue):
    assert compiled(catalogue) == {entry.id: entry.string for entry in catalogue.read() if entry.id}, UPDATE


def test_every_message_is_a_literal():
    assert [f"{use.file}:{use.line}" for use in uses() if use.msgid is None] == []


def test_only_the_guide_makes_messages_of_prose():
    sources = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
    assert [name for name, source in sources.items() if "Message.prose" in source] == ["guide/entries.py"]


class BareWords(HTMLParser):
    """The words that a template shows without translating them."""

    SPOKEN_ATTRIBUTES = frozenset({"title", "alt", "placeholder", "aria-label"})
    SAME_IN_EVERY_LANGUAGE = frozenset({"JSON", "CSV", "SQL", "NULL", "Prometheus", "Markdown", "UTC"})

    def __init__(self, template):
        super().__init__()
        self.found = []
        self.feed("".join(text for _, kind, text in jinja2.Environment().lex(template) if kind == "data"))
        self.close()

    def handle_starttag(self, tag, attributes):
        for name, value in attributes:
            if name in self.SPOKEN_ATTRIBUTES:
                self.add(value or "")

    def handle_data(self, text):
        if not self.cdata_elem:
            self.add(text)

    def add(self, text):
        self.found += [word for word in re.findall("[A-Za-z]{2,}", text) if word not in self.SAME_IN_EVERY_LANGUAGE]


def test_no_template_has_words_outside_t():
    found = {path.name: BareWords(path.read_text("utf-8")).found for path in PACKAGE.rglob("*.html")}
    assert len(found) > 10
    assert {name: words for name, words in found.items() if words} == {}


def test_bare_words_are_found_in_text_and_in_spoken_attributes():
    template = '{# Note #}<a class="wide" title="Open">{{ t("Fine") }} JSON {% if x %}more{% endif %}</a> end'
    assert BareWords(template).found == ["Open", "more", "end"]


@pytest.mark.parametrize(
    ("find", "source", "msgids"),
    [
        (python_uses, 'Message("One " "text.", name="value")', ["One text."]),
        (python_uses, 'Message.counted("{count} try", "{count} tries", 2)', ["{count} try", "{count} tries"]),
        (python_uses, 'Message("Yes" if flag else "No")', ["Yes", "No"]),
        (python_uses, 'Message("Outer {inner}", inner=Message("Inner"))', ["Outer {inner}", "Inner"]),
        (python_uses, "Message(other.msgid, **values)", []),
        (python_uses, 'Message(f"Hello {name}"), Message("A" + b), Message(text)', [None, None, None]),
        (template_uses, '{{ t("Outer {x}", x=counted("a", "b", 1)) | plain }}', ["Outer {x}", "a", "b"]),
        (template_uses, '{% set x = t("A" ~ b) %}{{ t(text) }}', [None, None]),
    ],
)
def test_extraction_finds_literals_and_notices_computed_texts(find, source, msgids):
    assert [use.msgid for use in find(source, "file")] == msgids


def test_the_guide_is_extracted_with_the_places_of_its_texts():
    places = {place for each in english()["guide"].values() for place in each}
    assert {"scheduling_core", "dag_run", "dag_run.run_id", "glossary"} <= places


@pytest.mark.parametrize(
    ("translation", "problem"),
    [
        ("`db clean` 可删除 {name} 的 {share:.0%}", None),
        (" ", "untranslated"),
        ("`db clean` 可删除 {share:.0%}", "changed placeholders"),
        ("`db clean` 可删除 {name} 的 {share}", "changed placeholders"),
        ("`db clean` 可删除 {name} 的 {share:.0%} {count}", "changed placeholders"),
        ("`db clean` 可删除 {name 的 {share:.0%}", "unbalanced braces"),
        ("`db clean 可删除 {name} 的 {share:.0%}", "unbalanced backticks"),
        ("`数据库清理` 可删除 {name} 的 {share:.0%}", "changed code spans"),
        ("db clean 可删除 {name} 的 {share:.0%}", "changed code spans"),
    ],
)
def test_a_translation_must_keep_placeholders_and_code(translation, problem):
    assert fault("{share:.0%} of {name} goes with `db clean`", translation) == problem


def test_an_update_keeps_translations_drops_what_is_gone_and_lists_what_is_new(tmp_path):
    catalogue = Catalogue("zh_CN", "messages", tmp_path)
    catalogue.update({"Kept": ["a.py"], "Gone": ["a.py"]}, {"Kept": "保留", "Gone": "删除"})
    catalogue.update({"Kept": ["b.py"], "New": ["b.py"]}, {})
    assert compiled(catalogue) == {"Kept": "保留"}
    assert faults(catalogue.read()) == {"New": "untranslated"}
    assert "Gone" not in catalogue.po.read_text("utf-8")


def test_a_fuzzy_translation_is_a_fault_until_it_is_given_again(tmp_path):
    catalogue, texts = Catalogue("zh_CN", "messages", tmp_path), {"Text": ["a.py"]}
    catalogue.update(texts, {"Text": "文本"})
    catalogue.po.write_bytes(catalogue.po.read_bytes().replace(b'msgid "Text"', b'#, fuzzy\nmsgid "Text"'))
    assert (faults(catalogue.update(texts, {})), compiled(catalogue)) == ({"Text": "fuzzy"}, {})
    assert faults(catalogue.update(texts, {"Text": "文本"})) == {}


def test_unsound_answers_are_refused_and_the_rest_are_taken():
    lines = ["# A heading", "", f" {key('A')}  甲\\n乙 \n", f"{key('{b}')} 丙", "0000000 丁"]
    answers, refusals = read_answers(lines, ["A", "{b}"])
    assert answers == {"A": "甲\n乙"}
    assert [each.partition(":")[0] for each in refusals] == [
        "# Refused, changed placeholders",
        "# Refused, no such key",
    ]
