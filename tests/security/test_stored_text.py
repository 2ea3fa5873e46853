"""With hostile text in every text column, every page, format and command answers, and the text stays text."""

import io
import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import Phase, given, seed, settings

from airflow_meta_plugin.api.operations import commands
from airflow_meta_plugin.hosts.commands import run_command
from airflow_meta_plugin.render.links import Links
from tests.diagnose.scenes import Scene
from tests.security.hostile import ELEMENT, FRAGMENTS, VOCABULARY, Spoiler, hostile_texts, stage_trouble
from tests.security.readers import Page, commands_in, read_html, read_response, read_terminal
from tests.support.airflow_api import DAG, TriggerDagRunOperator
from tests.support.processes import free_port
from tests.support.sweep import Request, every_request

IDS = ("dag_id", "run_id", "task_id")


class Screen(io.StringIO):
    def isatty(self):
        return True


def requests_about(ask, tasks):
    for request in every_request(ask, *tasks[0]):
        # One check's data is part of that of all checks.
        if request.parameters["format"] == "html" or not request.path.startswith("checks/"):
            yield request
    for task in tasks[1:]:
        for path in ("why", "run"):
            yield from (Request(path, {**dict(zip(IDS, task)), "format": each}) for each in ("html", "json"))
    for path in ("search", "why", "run"):
        yield Request(path, {"q": ELEMENT})
    yield Request("", {"lang": "zh-CN"})


def commands_about(ask, tasks):
    yield from ([each.name] for each in commands() if each.name not in ("why", "report", "search"))
    yield from (["query", each["name"]] for each in ask("queries")["queries"])
    yield from ([name, "--", *ids] for name in ("why", "run") for ids in (*tasks, tasks[0][:2], tasks[0][:1]))
    yield ["search", ELEMENT]


def sweep(ask, tasks, stored):
    """Gives the answers as their readers parsed them."""
    answers = []
    for request in requests_about(ask, tasks):
        response = ask.get(request.path, **request.parameters)
        try:
            assert response.status == 200
            answers.append(read_response(response))
        except AssertionError as error:
            raise AssertionError(f"{request.path} as {request.parameters.get('format')}") from error
    for command in commands_about(ask, tasks):
        finished = ask.command(*command)
        assert finished.status in ((0, 1) if command == ["check"] else (0,)), (command, finished.err)
        read_terminal(finished.out + finished.err)
    read_html(ask.command("report", "--", *tasks[0][:2]).out)
    whole = {form.format(text) for text in stored for form in ("{}", "--team-name={}")}
    whole |= {f"^{re.escape(text)}$" for text in stored}
    words = {word for answer in answers for command in commands_in(answer) for word in command}
    assert [word for word in words - whole if not re.fullmatch(r"[\w:+.,/=-]*", word)] == []
    return answers, words


def root_causes(ask):
    return sorted(group["root"]["code"] for group in ask("")["groups"])


def with_hostile_ids_and_names(stage, ask, text):
    stage.reset()
    tasks = stage_trouble(stage, ask)
    spoiler = Spoiler(stage)
    before = root_causes(ask)
    spoilt = spoiler.spoil(*text, keep=VOCABULARY)
    tasks = [[spoilt[each] for each in task] for task in tasks]
    answers, words = sweep(ask, tasks, spoilt.values())
    assert root_causes(ask) == before
    assert {spoilt["closed"], spoilt["absent"], spoilt["watcher"]} <= words
    links = {urlsplit(each) for page in answers if isinstance(page, Page) for each in page.addresses}
    asked = {pair for link in links if link.path.startswith("/diagnostics/") for pair in parse_qsl(link.query)}
    assert set(zip(IDS, tasks[0])) <= asked
    assert {value for name, value in asked if name in IDS} <= set(spoilt.values())


def with_very_long_text_in_states_too(stage, ask, text):
    stage.reset()
    tasks = stage_trouble(stage, ask)
    spoilt = Spoiler(stage).spoil(*text, long=True)
    answers, _ = sweep(ask, [[spoilt[each] for each in task] for task in tasks[:1]], spoilt.values())
    assert sum(ELEMENT in str(answer) for answer in answers if isinstance(answer, dict)) > 20


# One sweep takes seconds, so only the slow tests draw several examples, and none is shrunk.
@pytest.mark.parametrize("examples", [1, pytest.param(4, marks=pytest.mark.slow)])
@pytest.mark.parametrize("check", [with_hostile_ids_and_names, with_very_long_text_in_states_too])
def test_stored_text_stays_text(stage, ask, check, examples):
    @seed(check.__name__)
    @settings(database=None, max_examples=examples, phases=[Phase.generate])
    @given(hostile_texts())
    def holds(text):
        check(stage, ask, text)

    holds()


@pytest.mark.parametrize("arguments", [["query", "pools", "--format", "csv"], ["report"]])
def test_a_document_printed_on_a_screen_cannot_drive_it_and_in_a_pipe_is_exact(stage, ask, arguments):
    stage.pool("".join(FRAGMENTS), 0)
    stage.job(hostname="".join(FRAGMENTS))
    screen = Screen()
    assert run_command(arguments, screen, io.StringIO()) == 0
    read_terminal(screen.getvalue())
    assert "x9b" in screen.getvalue()
    assert "".join(FRAGMENTS).replace('"', '""') in ask.command("query", "pools", "--format", "csv").out


@pytest.mark.parametrize(
    "text", ["".join(FRAGMENTS), "a\x00b", "a\ud800b", "\N{ROCKET}"], ids=["all", "nul", "half", "emoji"]
)
def test_text_inside_a_payload_stays_text(stage, ask, text):
    scene = Scene(stage, ask)
    with DAG("parent") as dag:
        TriggerDagRunOperator(task_id="t", trigger_dag_id="child", wait_for_completion=True)
    scene.dag(dag)
    scene.run("parent", "r")
    scene.simple("child")
    scene.set("running", dag_id="parent")
    task = {"dag_id": "parent", "run_id": "r", "task_id": "t"}
    # Each as the text of its JSON, which every database stores.
    scene.xcom(*task.values(), "trigger_run_id", json.dumps(text))
    name = "name" if stage.engine.dialect.name == "mysql" and "\ud800" in text else text
    scene.insert("rendered_task_instance_fields", **task, map_index=-1, rendered_fields={name: 1})
    for path, ids in (("", {}), ("why", task), ("run", task)):
        for wanted in ("html", "json"):
            response = ask.get(path, format=wanted, **ids)
            assert response.status == 200 and response.body.encode(), (path, response.body)
            read_response(response)
    lineage = ask("run", **task)
    assert lineage["omitted"] == [] and len(lineage["tasks"][0]["rendered_fields"]) == 1


def test_the_sql_to_copy_holds_no_control_character_from_a_link(ask):
    (sql,) = read_html(ask.html("queries/event_log", owner="a\x15\x1b[201~b")).copyable
    assert r"a\x15\x1b[201~b" in sql


@pytest.mark.browser
@pytest.mark.airflow(min="2.11")
def test_in_a_browser_no_script_turns_stored_text_into_markup(stage, ask):
    from playwright.sync_api import sync_playwright

    from tests.support.browser import launch

    tasks = stage_trouble(stage, ask)
    # A browser rewrites the carriage returns in an attribute, and Airflow allows none in a task's id.
    spoilt = Spoiler(stage).spoil("=", "".join(FRAGMENTS).replace("\r", ""), keep=VOCABULARY)
    ids = {name: spoilt[each] for name, each in zip(IDS, tasks[0])}
    run = {name: ids[name] for name in IDS[:2]}

    port = free_port()

    def serve(route):
        address = urlsplit(route.request.url)
        response = ask.get(address.path[len("/diagnostics/") :], **dict(parse_qsl(address.query)))
        route.fulfill(status=response.status, content_type=response.content_type, body=response.body)

    with sync_playwright() as playwright:
        page, errors = launch(playwright).new_page(), []
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: errors.append(error))
        # Every request is answered here, so none reaches the network.
        page.route("**/*", serve)
        for path, parameters in (
            ("", {}),
            ("why", ids),
            ("report", run),
            ("queries/pools", {"q": "<x-m"}),
            ("run", run),
        ):
            page.goto(f"http://127.0.0.1:{port}{Links().page(path, **parameters)}")
            assert f"<{ELEMENT}>" in page.inner_text("body") and page.locator(f"{ELEMENT}, [onx]").count() == 0, path
        page.wait_for_selector("[data-diagram][data-drawn]")
        # Text that begins with `<` is taken for a pasted task instance, and gets no suggestions.
        page.get_by_role("combobox").fill(f"{ELEMENT}>")
        assert f"<{ELEMENT}>" in page.get_by_role("option").first.inner_text()
        assert (page.locator(f"{ELEMENT}, [onx]").count(), errors) == (0, [])
