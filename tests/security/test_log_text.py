"""Text from a task's log needs that DAG's Task Logs permission, is masked again, and stays out of the report."""

import json

import pytest

from airflow_meta_plugin.core.viewer import DENIED, EVERYTHING, Resource, Scope, Viewer
from tests.security.hostile import ELEMENT
from tests.security.readers import read_html, read_terminal
from tests.support.every_answer import answer_in_every_format
from tests.support.failing import Failing
from tests.support.samples import ago
from tests.support.sweep import every_path

# Of the recorded task `secret`.
TEXT, PASSWORDS = ("WarehouseDown", "cannot reach"), ("hunter2", "hunter3")
RUN = {"dag_id": "mine", "run_id": "r"}


def may_read_logs(scope):
    return Viewer(lambda kind: scope if kind is Resource.TASK_LOGS else EVERYTHING)


@pytest.fixture
def fail(stage, ask, log_folder):
    failing = Failing(stage, ask)
    stage.job()
    for dag_id in ("mine", "theirs"):
        failing("secret", dag_id, retry=True, end=ago(minutes=9))
        failing("secret", dag_id)
    return failing


def answers(ask, who):
    """By path, all formats together."""
    found = {}
    for path, formats in every_path(ask):
        if path in (
            "",
            "why",
            "run",
            "failures",
            "report",
            "checks",
            "checks/failure_spike",
            "queries/failure_ranking",
        ):
            parameters = RUN if path in ("why", "run", "report") else {}
            found[path] = str(answer_in_every_format(ask, who, ago(days=0), path, parameters, formats))
    return found


def test_log_text_is_masked_and_reaches_only_those_who_may_read_it(fail, ask):
    whole = answers(ask, may_read_logs(EVERYTHING))
    assert {path for path, text in whole.items() if any(each in text for each in TEXT)} == {
        "",
        "why",
        "run",
        "failures",
    }
    assert not any(each in str(whole) for each in PASSWORDS)
    # After the admin, so that the logs are cached.
    limited = str(answers(ask, may_read_logs(DENIED)))
    assert [each for each in (*TEXT, *PASSWORDS) if each in limited] == []


def test_no_group_or_count_tells_what_a_forbidden_log_holds(fail, ask):
    def seen(who):
        groups = fail.groups(who=who)
        listed = ask("", who=who)["failures"]
        # The overview has the same advice, without the script.
        assert [each["plan"]["note"] for each in groups] == [each["fix"] for each in listed]
        own = ("chart", "plan", "fix", "command")
        assert groups == [{**each, **{key: same[key] for key in own}} for each, same in zip(listed, groups)]
        return sorted((each["dags"], each["count"], each["failure"]["kind"], each["failure"]["log"]) for each in groups)

    hidden = (2, "unknown", "not_permitted")
    assert seen(None) == [(["mine", "theirs"], 4, "exception", "read")]
    assert seen(may_read_logs(Scope.of(["mine"]))) == [(["mine"], 2, "exception", "read"), (["theirs"], *hidden)]
    assert seen(may_read_logs(DENIED)) == [(["mine"], *hidden), (["theirs"], *hidden)]


def test_markup_in_an_error_stays_text(fail, ask):
    fail(dag_id="odd", message=f"<{ELEMENT}> {{task}} `x` {{{{ 7*7 }}}}")
    for path, ids in (
        ("", {}),
        ("failures", {}),
        ("why", {"dag_id": "odd"}),
        ("run", {"dag_id": "odd", "run_id": "r"}),
    ):
        page = ask.html(path, **ids)
        read_html(page)
        assert f"&lt;{ELEMENT}&gt; {{task}}" in page
    read_terminal(ask.command("failures").out)
    assert f"<{ELEMENT}>" in json.dumps(ask("failures"))
