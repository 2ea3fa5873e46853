"""Every page and command in Chinese: the prose changes, and nothing that a script reads does."""

import json
import re
from html.parser import HTMLParser

import pytest

from airflow_meta_plugin.api.operations import commands
from tests.support.asking import viewer
from tests.support.samples import ago, chain
from tests.support.sweep import Request, every_request

pytestmark = pytest.mark.once

CHINESE = re.compile("[\u4e00-\u9fff]")
# Names and SQL types are single words or capitals; three words in a row with a small one among them are prose.
ENGLISH = re.compile(r"\b[A-Za-z]+ [a-z]+ [A-Za-z]+\b")
CODE = re.compile("`[^`]*`")
FOR_SCRIPTS = re.compile(r"code|state|status|outlook|kind|category|name|table|column|source|event|command|\w+_id")
MISTAKES = [
    Request("nowhere", {}),
    Request("tables/dagrun", {}),
    Request("run", {"dag_id": "mine", "run_id": "nope"}),
    Request("queries/event_log", {"since": "03/04/2026"}),
]


@pytest.fixture
def troubled(stage):
    stage.dag(chain("mine", "a", "b"))
    # Airflow's own English, which is stored data and so stays as it is.
    stage.update("dag", {}, timetable_description="")
    stage.run("mine", "r")
    stage.failed_try("mine", "r", "a", retry=False)
    stage.xcom("mine", "r", "a", "colour", 1)
    stage.event("failed", "mine", "r", "a")
    stage.pool("closed", 0)
    stage.job(latest_heartbeat=ago(hours=1))
    stage.import_error("broken.py", "SyntaxError")
    stage.variable("colour", "x")


def requests(ask, wanted):
    found = [each for each in every_request(ask, "mine", "r", "a") if each.parameters["format"] == wanted]
    return found + [Request(each.path, {**each.parameters, "format": wanted}) for each in MISTAKES]


class Prose(HTMLParser):
    """What a page says outside its code."""

    VERBATIM = ("code", "pre", "script", "style")

    def __init__(self, html):
        super().__init__()
        self.texts, self.depth = [], 0
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.depth += tag in self.VERBATIM
        self.texts += [value or "" for name, value in attributes if name in ("placeholder", "aria-label")]

    def handle_endtag(self, tag):
        self.depth -= tag in self.VERBATIM

    def handle_data(self, text):
        if not self.depth:
            self.texts.append(text)


def english_in(texts):
    return [text for text in texts if ENGLISH.search(CODE.sub("", text))]


def leaves(value, path=()):
    if isinstance(value, (dict, list)):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, step))
    else:
        yield path, value


def for_scripts(values):
    return {path: value for path, value in values.items() if FOR_SCRIPTS.fullmatch(str(path[-1]))}


def test_english_is_noticed_on_an_english_page(ask):
    assert len(english_in(Prose(ask.html("tables/dag_run")).texts)) > 20


@pytest.mark.parametrize("dags", [None, ["mine"]], ids=["admin", "limited"])
def test_no_page_has_english_left(ask, troubled, dags):
    left = {}
    for request in requests(ask, "html"):
        texts = Prose(ask.get(request.path, who=viewer(dags), lang="zh-CN", **request.parameters).body).texts
        assert any(map(CHINESE.search, texts)), request
        left.update(dict.fromkeys(english_in(texts), request.path))
    assert left == {}


def test_json_changes_only_its_prose(ask, troubled):
    def fetch(request, language):
        return dict(leaves(json.loads(ask.get(request.path, lang=language, **request.parameters).body)))

    for request in requests(ask, "json"):
        # The server's own vacuuming can change table sizes, and so their order, between two requests.
        for _ in range(5):
            english, chinese = fetch(request, "en"), fetch(request, "zh-CN")
            if list(chinese) == list(english) and for_scripts(chinese) == for_scripts(english):
                break
        assert list(chinese) == list(english), request
        assert for_scripts(chinese) == for_scripts(english), request
        prose = [str(value) for path, value in chinese.items() if path[-1] not in ("sql", "command")]
        assert english_in(prose) == [], request


def test_every_command_speaks_chinese(ask, troubled):
    for command in commands():
        finished = ask.command(command.name, *["mine", "r", "a"] * (len(command.positionals) == 3), "--lang", "zh-CN")
        assert CHINESE.search(finished.out + finished.err), command.name


def test_the_glossary_keeps_the_names_of_states(ask):
    english, chinese = ([each["term"] for each in ask("triage", lang=tag)["states"]] for tag in ("en", "zh-CN"))
    assert "none" in english and chinese == english


def test_a_list_is_joined_with_the_chinese_comma(ask):
    assert "`html`、`json`" in ask.command("report", "--format", "pdf", "--lang", "zh-CN").err
    page = ask.html("triage", lang="zh-CN")
    assert "</a>、<a" in page and "</a>, <a" not in page
