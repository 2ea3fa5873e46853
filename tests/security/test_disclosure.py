"""What a sweep must not show, to whom. The secrets in rows are swept in tests/pages/test_sweep.py."""

import html
import logging
import os
import re
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.api.operations import commands
from airflow_meta_plugin.core.viewer import Resource, missing_permission
from tests.checks.breaking import as_plain_user, execute, reading_from
from tests.support.asking import viewer
from tests.support.samples import ago, chain
from tests.support.sweep import SECRET, every_request, known_parameters

RUN = {"dag_id": "mine", "run_id": "r"}


@pytest.fixture
def two_dags(stage):
    for dag_id in ("mine", "theirs"):
        stage.dag(chain(dag_id, "a"), source=f"# {SECRET}-source")
        stage.run(dag_id, "r")
        stage.failed_try(dag_id, "r", "a", retry=False, hostname=f"host_of_{dag_id}")
        stage.xcom(dag_id, "r", "a", f"key_of_{dag_id}", 1)
        stage.event("odd", dag_id, "r", "a", owner=f"owner_of_{dag_id}")


def swept(ask, who=None):
    """All that the pages hold, as JSON, which is what every other format is made from."""
    requests = [each for each in every_request(ask, "mine", "r", "a") if each.parameters["format"] == "json"]
    # One check's data is part of that of all checks.
    requests = [each for each in requests if not each.path.startswith("checks/")]
    return "".join(ask.get(each.path, who=who, **each.parameters).body for each in requests)


def test_no_value_of_dag_id_widens_what_a_limited_user_sees(ask, two_dags):
    taking = {path: names for path, names in known_parameters(ask).items() if "dag_id" in names}
    assert {"why", "run", "report", "queries/event_log"} <= set(taking)
    for path in taking:

        def get(path=path, **typed):
            response = ask.get(path, who=viewer(["mine"]), format="json", **typed)
            return response.status, response.body

        run = {"run_id": "r"} if path == "report" else {}
        status, unknown = get(dag_id="absent", **run)
        assert status == 404 or '"rows": []' in unknown, path
        assert get(dag_id="theirs", **run) == (status, unknown.replace("absent", "theirs")), path
        for typed in ({}, {"dag_id": ""}, {"dag_id": "~", **run}, {"dag_id": "%", **run}):
            status, body = get(**typed)
            assert status in (200, 404) and "theirs" not in body, (path, typed)


def test_events_and_broken_files_of_other_dags_do_not_reach_a_limited_user(stage, ask, two_dags):
    for dag_id in ("ours", "other"):
        stage.dag(chain(dag_id, "a"), fileloc="shared.py", source=f"# {SECRET}-source", has_import_errors=True)
    files = ("theirs.py", "shared.py", "no_dag.py")
    for file in files:
        stage.import_error(file, f"trace_of_{file}")
    markers = ["owner_of_theirs", *(f"trace_of_{file}" for file in files)]
    whole = ask.html("queries/import_errors") + ask.html("queries/event_log")
    assert all(marker in whole for marker in markers)
    shown = swept(ask, viewer(["mine", "ours"]))
    assert "owner_of_mine" in shown and "shared.py" in shown
    assert [marker for marker in (*markers, "no_dag.py", SECRET) if marker in shown] == []


@pytest.mark.parametrize(("kind", "marker"), [(Resource.XCOMS, "key_of_mine"), (Resource.EVENTS, "owner_of_mine")])
def test_the_run_page_and_the_report_leave_out_a_part_and_name_the_permission(ask, two_dags, kind, marker):
    assert marker in str(ask("report", **RUN))
    for path in ("run", "report"):
        page = ask.html(path, who=viewer(without=[kind]), **RUN)
        assert marker not in page + str(ask(path, who=viewer(without=[kind]), **RUN))
        refusal = missing_permission(kind)
        assert refusal.msgid.format(**refusal.params) in html.unescape(page)


@pytest.fixture
def secret_in_the_database_url(database, monkeypatch, tmp_path):
    url = database.engine.url
    if url.get_backend_name() == "sqlite":
        (tmp_path / SECRET).symlink_to(url.database)
        marked = url.set(database=str(tmp_path / SECRET))
    else:
        marked = url.set(username="plain", password=f"{SECRET}-database")
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", marked.render_as_string(hide_password=False))
    engine = sa.create_engine(marked, poolclass=sa.pool.NullPool)
    with ExitStack() as stack:
        if marked.password:
            stack.enter_context(as_plain_user(database, monkeypatch))
            clause = "IDENTIFIED BY" if url.get_backend_name() == "mysql" else "PASSWORD"
            execute(database.engine, f"ALTER USER plain {clause} '{marked.password}'")
        stack.enter_context(reading_from(engine, database, monkeypatch))
        yield


def test_no_credential_in_airflows_settings_is_shown(
    stage, ask, two_dags, secret_in_the_database_url, monkeypatch, caplog
):
    stage.connection("encrypted", password="p")
    for setting in ("CELERY__BROKER_URL", "CELERY__RESULT_BACKEND", "WEBSERVER__BASE_URL", "API__BASE_URL"):
        monkeypatch.setenv(f"AIRFLOW__{setting}", f"http://user:{SECRET}@127.0.0.1/0")
    for setting in ("WEBSERVER__SECRET_KEY", "API__SECRET_KEY", "API_AUTH__JWT_SECRET"):
        monkeypatch.setenv(f"AIRFLOW__{setting}", SECRET)
    with caplog.at_level(logging.DEBUG, "airflow_meta_plugin"):
        finished = [ask.command(each.name) for each in commands() if each.name in ("status", "check", "tables")]
        shown = swept(ask) + str(finished) + caplog.text
    assert "host_of_mine" in shown and "secrets_at_rest" in shown
    assert SECRET not in shown and os.environ["AIRFLOW__CORE__FERNET_KEY"] not in shown


def test_no_page_gives_over_a_thousand_rows(stage, ask):
    stage.insert_many("log", [{"event": "odd", "dttm": ago(minutes=1)}] * 1001)
    most = ask("queries/event_log", limit=1000)
    assert (len(most["rows"]), most["truncated"]) == (1000, True)
    for path, names in known_parameters(ask).items():
        assert ask.error(path, limit=1001)[0] == 400, (path, names)


def test_no_search_takes_a_pattern(ask, two_dags):
    for path in (path for path, names in known_parameters(ask).items() if "q" in names):
        for pattern in (".*", "%", "m_ne", "m[i]ne", "(.+)+$"):
            found = ask.get(path, q=pattern, format="json")
            assert found.status in (200, 404) and not re.search('"(mine|default_pool)"', found.body), (path, pattern)
