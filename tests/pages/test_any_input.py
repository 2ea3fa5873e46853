"""Whatever is typed into any parameter of any page or command gets an answer or a clear refusal."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_meta_plugin.pages.registry import COMMANDS
from airflow_meta_plugin.queries.catalogue import QUERIES
from airflow_meta_plugin.queries.runner import parameters_of
from tests.support.samples import chain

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
    ),
]
TEXT = st.sampled_from(AWKWARD) | st.text(max_size=20)
PAGE_PARAMETERS = [
    *((f"queries/{name}", [each.name for each in parameters_of(query)]) for name, query in QUERIES.items()),
    *((each.page.path, [p.name for p in (*each.positionals, *each.options)] or ["q"]) for each in COMMANDS),
]


@pytest.fixture
def a_run(stage):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")


@settings(max_examples=400)
@given(data=st.data())
def test_no_parameter_of_a_page_gives_a_server_error(ask, a_run, data):
    path, names = data.draw(st.sampled_from(PAGE_PARAMETERS))
    known = {
        name: value
        for name, value in {"dag_id": "d", "run_id": "r"}.items()
        if name in names and data.draw(st.booleans())
    }
    typed = {**known, data.draw(st.sampled_from(names)): data.draw(TEXT)}
    assert ask.get(path, format=data.draw(st.sampled_from(["html", "json"])), **typed).status in (200, 400, 404)


@settings(max_examples=60)
@given(st.sampled_from(["", "tables/", "queries/", "checks/", "static/"]), TEXT)
def test_no_path_gives_a_server_error(ask, section, text):
    assert ask.get(section + text).status in (200, 400, 404)


@settings(max_examples=100)
@given(
    st.sampled_from([each.name for each in COMMANDS if each.positionals]), st.lists(TEXT, min_size=1, max_size=3), TEXT
)
def test_no_argument_of_a_command_gives_a_traceback(ask, a_run, command, words, now):
    assert ask.command(command, "--", *words).status in (0, 2)
    assert ask.command("query", "failure_ranking", f"--now={now}").status in (0, 2)
