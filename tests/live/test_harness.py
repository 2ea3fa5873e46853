"""The live Airflow runs tasks, logs users in and obeys the fixture's controls."""

from datetime import datetime, timedelta, timezone

import pytest

from tests.support.environment import AIRFLOW_3
from tests.support.webserver import SIMPLE_AUTH_MANAGER

API = "/api/v2" if AIRFLOW_3 else "/api/v1"


def status(client, path):
    return client.get(API + path).status_code


def test_the_example_runs_end_as_designed(airflow, example_runs):
    failed = {dag_id for dag_id, run in example_runs.items() if run.state == "failed"}
    assert failed == {"broken_report", "regional_sales"}
    assert any(row.filename.endswith("broken_import.py") for row in airflow.db.rows("import_error"))


def test_a_restarted_triggerer_finishes_a_deferred_task(airflow):
    airflow.stop("triggerer", graceful=True)
    try:
        airflow.trigger("harness_deferral", "nap")
        airflow.wait_for_task("harness_deferral", "nap", "nap", "deferred")
        airflow.wait_for(lambda: airflow.executor_has_reported("harness_deferral", "nap", "nap"), "the executor")
    finally:
        airflow.start("triggerer")
    assert airflow.wait_for_run("harness_deferral", "nap").state == "success"


def test_each_user_has_their_role(airflow):
    assert status(airflow.anonymous(), "/variables") in (401, 403)
    answers = {name: status(airflow.login(name), "/variables") for name in ("admin", "op", "viewer", "limited")}
    assert answers == {"admin": 200, "op": 200, "viewer": 403, "limited": 403}


def test_an_unknown_user_cannot_log_in(airflow):
    with pytest.raises(RuntimeError, match="could not log in"):
        airflow.login("stranger")


def test_a_grant_and_its_revocation_apply_at_once(airflow):
    limited = airflow.login("limited")
    assert status(limited, "/dags/order_etl") == 403
    airflow.grant("Limited", "can_read", "DAG:order_etl")
    try:
        assert status(limited, "/dags/order_etl") == 200
    finally:
        airflow.revoke("Limited", "can_read", "DAG:order_etl")
    assert status(limited, "/dags/order_etl") == 403


def test_sql_and_python_reach_the_live_database(airflow):
    recently = datetime.now(timezone.utc) - timedelta(minutes=2)
    beating = airflow.sql("SELECT job_type FROM job WHERE latest_heartbeat > :recently", recently=recently)
    assert "SchedulerJob" in {job.job_type for job in beating}
    code = "from airflow.models import DagModel; print('found', DagModel.get_dagmodel('order_etl').dag_id)"
    assert "found order_etl" in airflow.python(code).stdout


@pytest.mark.slow
def test_the_plugin_is_found_through_its_entry_point(airflow):
    assert "airflow_meta_plugin" in airflow.cli("plugins", "--output", "json").stdout


@pytest.mark.slow
def test_the_webserver_can_be_restarted(airflow):
    admin = airflow.login("admin")
    airflow.stop("webserver")
    airflow.start("webserver")
    assert status(admin, "/variables") == 200


@pytest.mark.slow
def test_a_second_webserver_serves_under_a_prefix(airflow):
    with airflow.second_webserver(prefix="/team") as web:
        response = web.login("admin").get(f"{API}/dags/order_etl")
    assert (response.status_code, response.url.path) == (200, f"/team{API}/dags/order_etl")


@pytest.mark.slow
@pytest.mark.airflow(min="3")
def test_a_second_webserver_may_use_the_simple_auth_manager(airflow):
    with airflow.second_webserver({"AIRFLOW__CORE__AUTH_MANAGER": SIMPLE_AUTH_MANAGER}) as web:
        assert status(web.login("op"), "/variables") == 200
        assert status(web.login("viewer"), "/variables") == 403
