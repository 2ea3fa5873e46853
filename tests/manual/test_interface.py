"""docs/commands.md is written from the parser, and docs/interface.md is compared with real answers."""

import argparse
import re

from airflow_meta_plugin import demo
from airflow_meta_plugin.api.operations import OPERATIONS, commands
from airflow_meta_plugin.hosts.commands import build_parser
from airflow_meta_plugin.render.formatter import Formatter
from tests.support.airflow_api import DAG, EmptyOperator
from tests.support.generated_docs import DOCS, assert_generated, markdown_table

INTRO = """<!-- Written by tests/manual/test_interface.py from the command's own parser. -->
# Commands

`airflow-meta` reads Airflow's configuration as `airflow` does, and needs no webserver. [Pages and JSON](interface.md)
describes its input, output and exit status. Every command but `demo` takes these, after its name:

"""
SHARED = ("now", "output", "lang")


def arguments_table(actions):
    def spelling(action):
        value = action.metavar or ("|".join(action.choices) if action.choices else action.dest.upper())
        return f"`{' '.join([*action.option_strings[:1], value])}{'...' if action.nargs == '*' else ''}`"

    positionals_first = sorted(actions, key=lambda action: bool(action.option_strings))
    return markdown_table(["argument", "meaning"], [[spelling(action), action.help] for action in positionals_first])


def test_the_commands_page_is_up_to_date():
    [subparsers] = [each for each in build_parser(Formatter())._actions if isinstance(each, argparse._SubParsersAction)]
    demo.add_arguments(subparsers.choices["demo"])
    text = INTRO + arguments_table(each for each in subparsers.choices["status"]._actions if each.dest in SHARED)
    for listed in subparsers._choices_actions:
        own = [each for each in subparsers.choices[listed.dest]._actions if each.dest not in ("help", *SHARED)]
        text += f"\n## `{listed.dest}`\n\n{listed.help}\n\n{arguments_table(own)}"
    assert_generated("commands.md", text)


def interface():
    return (DOCS / "interface.md").read_text(encoding="utf-8")


def test_every_page_and_command_is_listed():
    table = interface().partition("\n## ")[0]
    assert set(re.findall(r"`/diagnostics/([^?`]*)", table)) == {page.path for page in OPERATIONS}
    assert set(re.findall(r"`airflow-meta (\w+)", table)) == {command.name for command in commands()}


def test_real_answers_have_the_documented_keys(stage, ask):
    with DAG("etl") as dag:
        EmptyOperator(task_id="load", pool="nowhere")
    stage.dag(dag)
    stage.run("etl", "first")
    stage.failed_try("etl", "first", "load")
    stage.task("etl", "first", "load", state="scheduled")
    answers = {
        "overview": ask(""),
        "why": ask("why", dag_id="etl", run_id="first", task_id="load"),
        "failures": ask("failures"),
        "timing": ask("timing", dag_id="etl", run_id="first"),
        "run": ask("run", dag_id="etl", run_id="first"),
        "checks": ask("checks", only="scheduler"),
        "queries": ask("queries"),
        "queries/<name>": ask("queries/pools"),
        "tables": ask("tables"),
        "tables/<name>": ask("tables/dag"),
    }
    section = interface().partition("\n## JSON")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:4] for line in section.splitlines() if line.startswith("| ")][1:]
    assert {page.strip(" `") for page, _, _ in rows} == set(answers)
    for page, place, keys in rows:
        found = answers[page.strip(" `")]
        for name, is_a_list in re.findall(r"(\w+)(\[\])?", place):
            found = found[name][0] if is_a_list else found[name]
        assert set(re.findall(r"`(\w+)`", keys)) <= set(found), (page, place)
