import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from airflow_meta_plugin.core.messages import Code, Message
from airflow_meta_plugin.render.formatter import Formatter
from airflow_meta_plugin.render.markdown import to_markdown
from airflow_meta_plugin.render.terminal import Excerpt, Facts, Grid, Heading, Paragraph
from tests.security.readers import read_markdown
from tests.support.samples import chain

MARKUP = [
    *"`*_[]()<>#-+=~|!&\\\n .1a:中",
    "```",
    "    ",
    "http://a.example",
    "www.a.com",
    "@here",
    "&amp;",
    "1. ",
    "---",
]


@pytest.fixture
def stuck(stage):
    stage.job()
    stage.dag(chain("nightly_etl", "load", "broken"))
    stage.run("nightly_etl", "r")
    stage.pool("closed", 0)
    stage.task("nightly_etl", "r", "load", state="scheduled", pool="closed")
    stage.failed_try("nightly_etl", "r", "broken", retry=False)
    return {"dag_id": "nightly_etl", "run_id": "r", "task_id": "load"}


def test_a_diagnosis_has_its_subject_its_command_and_its_time(ask, stuck):
    response = ask.get("why", format="markdown", **stuck)
    code = read_markdown(response.body)
    assert response.content_type.startswith("text/markdown") and "nightly_etl / r / load" in code
    assert ask("why", **stuck)["chain"][-1]["command"] + "\n" in code
    assert re.search(r"\nAs of [\d :-]+ UTC\n$", response.body)


@pytest.mark.parametrize(("path", "command"), [("", ["status"]), ("why", ["why", "nightly_etl"])])
def test_the_command_gives_the_same_and_the_page_links_to_it(ask, stuck, path, command):
    ids = {"dag_id": "nightly_etl"} if path else {}
    printed = ask.command(*command, "--format", "markdown").out
    assert read_markdown(printed) == read_markdown(ask.get(path, format="markdown", **ids).body) != set()
    assert "format=markdown" in ask.html(path, **ids)


@pytest.mark.once
@settings(max_examples=300)
@given(st.lists(st.sampled_from(MARKUP), min_size=1, max_size=8).map("".join))
def test_any_text_stays_text_in_any_place(text):
    touching = Message("{a}{b}{c}{d}", a=text, b=Code(text), c=Code(text), d=text)
    blocks = [
        *(kind(value) for kind in (Heading, Paragraph) for value in (text, Code(text), touching)),
        Excerpt([text]),
        Facts([("", text), (text, Code(text))]),
        Grid([text], [[text]]),
    ]
    for block in blocks:
        markdown = to_markdown(Message("Title"), [block], Formatter())
        read_markdown(markdown)
        tokens = MarkdownIt().parse(markdown)
        shown = "".join(each.content for token in tokens for each in token.children or [token])
        assert "".join(text.split()) in "".join(shown.split())


def test_a_fixs_steps_link_to_airflow_without_the_base_urls_password(ask, stuck, monkeypatch):
    for section in ("API", "WEBSERVER"):
        monkeypatch.setenv(f"AIRFLOW__{section}__BASE_URL", "https://ann:s3cr3t@airflow.example/team/")
    assert re.search(r": <https://airflow\.example/team/pool", ask.get("why", format="markdown", **stuck).body)
