"""Whatever is typed into any parameter of any page or command gets an answer or a clear refusal, and stays text."""

import argparse
import itertools

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from airflow_meta_plugin.hosts.commands import build_parser
from airflow_meta_plugin.render.formatter import Formatter
from tests.security.hostile import FRAGMENTS
from tests.security.readers import read_response, read_terminal
from tests.support.samples import chain
from tests.support.sweep import known_parameters

AWKWARD = [
    *(
        "",
        " ",
        "d",
        "r",
        "a",
        "0",
        "-1",
        "1000",
        "2147483647",
        "9" * 30,
        "1e999",
        "nan",
        "50y",
        "2600w",
        "0.0001s",
        "²",
    ),
    *(
        "1970-01-01",
        "2999-12-31 23:59 -2359",
        "2026-03-01T00:00+99:99",
        "%",
        "_",
        "\\",
        "'",
        '"',
        "{x}",
        "%s",
        ":a",
        "../..",
    ),
    *(
        "\x00",
        "\x1b[31m",
        "\ud800",
        "\N{FIRE}",
        "İß",
        "任务",
        "http://[",
        "http://h/dags/%00/grid?map_index=x",
        "x" * 1999,
        "".join(FRAGMENTS),
    ),
]
TEXT = st.sampled_from(AWKWARD) | st.text(max_size=20)
IDS = {"dag_id": "d", "run_id": "r", "task_id": "a"}
OF_EVERY_PAGE = ("format", "lang", "refresh")
# Each example visits every parameter.
twice = settings(max_examples=2, phases=[Phase.generate])


@pytest.fixture(autouse=True)
def a_run(stage):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")


@pytest.fixture
def parameters(ask):
    """Every (path, parameter, the page's other parameters). The pages of single checks and tables are all alike."""
    known = known_parameters(ask)
    for section in ("checks/", "tables/"):
        for path in [each for each in known if each.startswith(section)][1:]:
            del known[path]
    return [(path, name, names) for path, names in known.items() for name in (*names, *OF_EVERY_PAGE)]


def assert_answered(ask, path, name, names, text, wanted):
    ids = {each: value for each, value in IDS.items() if each in names and name in (*IDS, "map_index")}
    response = ask.get(path, **{"format": wanted, **ids, name: text})
    assert response.status in (200, 400, 404), (path, name, text)
    read_response(response)


def test_every_parameter_of_every_page_takes_any_text(ask, parameters):
    @twice
    @given(st.randoms(use_true_random=True), st.lists(st.text(min_size=1, max_size=20), min_size=20, max_size=20))
    def holds(chance, arbitrary):
        for each in parameters:
            assert_answered(ask, *each, chance.choice([*AWKWARD[2:], *arbitrary]), chance.choice(["html", "json"]))

    holds()


def test_every_kind_of_parameter_takes_every_awkward_text(ask, parameters):
    for name in sorted({name for _, name, _ in parameters}):
        pages = [each for each in parameters if each[1] == name]
        # The pages that run every check are slow, and so asked only about what no other page takes.
        pages = [each for each in pages if each[0] not in ("", "checks", "report")] or pages
        for text, page, wanted in zip(AWKWARD, itertools.cycle(pages), itertools.cycle(["html", "json", "json"])):
            if text.strip():
                assert_answered(ask, *page, text, wanted)


@settings(max_examples=60)
@given(st.sampled_from(["", "tables/", "queries/", "checks/", "static/"]), TEXT)
def test_no_path_gives_a_server_error(ask, section, text):
    assert ask.get(section + text).status in (200, 400, 404)


@settings(max_examples=40)
@given(TEXT)
def test_no_header_cookie_or_parameter_name_gives_a_server_error(ask, text):
    browser = {"accept_language": text, "cookies": {"diagnostics_lang": text}}
    response = ask.get("search", browser=browser, **{f"x{text}": "1"})
    assert response.status == 400
    read_response(response)


def arguments_of_every_command():
    """(the words before the text, a format for it), from the parser itself."""
    parser = build_parser(Formatter())
    (commands,) = [each for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    for name, command in commands.choices.items():
        positionals = [each for each in command._actions if not each.option_strings]
        for position in range(len(positionals)):
            yield [name, "--", *list(IDS.values())[:position]], "{}"
        subject = {"why": [*IDS.values()], "run": [*IDS.values()], "query": ["event_log"], "check": ["scheduler"]}
        for option in command._actions:
            if option.option_strings and option.nargs != 0:
                yield [name, *subject.get(name, [])], option.option_strings[0] + "={}"
    yield ["query", "event_log"], "--param=owner={}"


def test_every_argument_of_every_command_takes_any_text(ask, tmp_path):
    @twice
    @given(st.randoms(use_true_random=True), st.lists(st.text(min_size=1, max_size=20), min_size=20, max_size=20))
    def holds(chance, arbitrary):
        for words, form in arguments_of_every_command():
            text = chance.choice([*AWKWARD[2:], *arbitrary])
            if form.startswith("--output"):
                # The system passes no NUL or lone surrogate to a command.
                text = f"{tmp_path}/x{text.encode(errors='replace').decode().replace(chr(0), '')}"
            finished = ask.command(*words, form.format(text))
            assert finished.status in ((0, 1, 2) if words[0] == "check" else (0, 2)), (words, form, text)
            read_terminal(finished.out + finished.err)

    holds()


@settings(max_examples=60)
@given(TEXT)
def test_any_now_is_taken_or_refused(ask, now):
    assert ask.command("query", "failure_ranking", f"--now={now}").status in (0, 2)
