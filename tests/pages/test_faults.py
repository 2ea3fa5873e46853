import threading
from contextlib import ExitStack

import pytest
import sqlalchemy as sa

from airflow_meta_plugin.pages.render.links import Links
from airflow_meta_plugin.pages.web import WebRequest, respond
from tests.support.asking import viewer
from tests.support.faults import killed_on_reading, locked, temporarily
from tests.support.samples import chain

RUN = {"dag_id": "d", "run_id": "r"}


@pytest.fixture(autouse=True)
def a_run(stage, ask, monkeypatch):
    stage.dag(chain("d", "a"))
    stage.run("d", "r")
    stage.failed_try("d", "r", "a")
    ask("run", **RUN)
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__STATEMENT_TIMEOUT_SECONDS", "1")


@pytest.mark.database("postgres", "mysql")
def test_a_locked_table_gives_a_message_and_the_rest_of_the_page(stage, ask):
    ask("queries/largest_xcoms")
    with locked(stage.engine, "xcom"):
        query = ask.get("queries/largest_xcoms")
        lineage = ask("run", **RUN)
        guide = ask("tables")
    assert query.status == 503 and "did not answer within 1 s" in query.body
    assert 'name="dag_id"' in query.body and "SELECT" in query.body
    assert lineage["omitted"] == ["xcoms", "related"] and lineage["tasks"][0]["attempts"]
    assert len(guide["tables"]) > 30 and "did not answer" in guide["notes"][0]
    assert ask("run", **RUN)["omitted"] == []


@pytest.mark.database("sqlite")
@pytest.mark.airflow(below="3")
def test_a_locked_sqlite_file_gives_a_message(stage, ask):
    with locked(stage.engine, "xcom"):
        status, message = ask.error("queries/largest_xcoms")
    assert status == 503 and "did not answer" in message
    assert ask.rows("recent_runs")


@pytest.mark.database("postgres", "mysql")
def test_a_lost_connection_gives_a_message_and_the_next_request_works(stage, ask):
    with killed_on_reading(stage.engine, "xcom"):
        status, message = ask.error("queries/largest_xcoms")
        lineage = ask("run", **RUN)
        finished = ask.command("query", "largest_xcoms")
    assert status == 503 and "dropped the connection" in message
    assert set(lineage["omitted"]) - {"related"} == {"xcoms"} and "dropped the connection" in lineage["gaps"][0]
    assert finished.status == 3
    assert ask.rows("largest_xcoms") == []


def test_a_missing_table_is_named_without_a_driver_message(stage, ask, altered_schema):
    ask.rows("variables")
    with temporarily(
        stage.engine, "ALTER TABLE variable RENAME TO set_aside", "ALTER TABLE set_aside RENAME TO variable"
    ):
        remembered, noticed = ask.error("queries/variables"), ask.error("queries/variables")
    assert remembered[0] == noticed[0] == 503
    assert "lacks a table or column" in remembered[1] and "lacks `variable`" in noticed[1]


def test_a_bad_setting_names_its_key(ask, monkeypatch):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__STATEMENT_TIMEOUT_SECONDS", "soon")
    assert "`[meta_plugin] statement_timeout_seconds` must be a number" in ask.error("tables")[1]


def test_past_the_bound_on_concurrent_requests_it_answers_503_with_retry_after(ask, database, monkeypatch):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__REQUEST_TIMEOUT_SECONDS", "0.1")
    with database.for_one_request(), database.for_one_request():
        response = ask.get("queries/pools", format="json")
    assert (response.status, response.headers["Retry-After"]) == (503, "5") and "too_busy" in response.body


def test_a_request_waits_for_its_turn(ask, database):
    answers = []
    waiting = threading.Thread(target=lambda: answers.append(ask.get("queries/pools").status))
    with ExitStack() as turns:
        for _ in range(2):
            turns.enter_context(database.for_one_request())
        waiting.start()
        waiting.join(0.3)
        assert answers == []
    waiting.join()
    assert answers == [200]


@pytest.mark.database("postgres", "mysql")
def test_a_request_stops_reading_at_its_deadline(stage, ask, monkeypatch):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__STATEMENT_TIMEOUT_SECONDS", "3600")
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__REQUEST_TIMEOUT_SECONDS", "3")
    with locked(stage.engine, "log"):
        lineage = ask("run", **RUN)
    assert {"events", "xcoms"} <= set(lineage["omitted"]) and "request_timeout_seconds" in lineage["gaps"][1]


def test_a_connection_lost_inside_airflows_own_code_is_no_500(stage):
    def lose_connection(*_):
        sa.create_engine("sqlite:////no/such/folder/airflow.db").connect()

    while_admitting = respond(WebRequest("tables", [], Links(), lose_connection, str, lose_connection))
    assert while_admitting.status == 503 and "cannot be reached" in while_admitting.body
    while_framing = respond(WebRequest("tables", [], Links(), viewer, str, lose_connection))
    assert while_framing.status == 200 and "task_instance" in while_framing.body
