"""The health checks on a real Airflow."""

import json
import subprocess

from tests.support.environment import BIN

# Far more than the two seconds between this Airflow's heartbeats, and less to wait for than the default.
SHORT_THRESHOLD = {"AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD": "12"}


def check_scheduler(airflow):
    command = [BIN / "airflow-meta", "check", "scheduler", "--format", "json"]
    finished = subprocess.run(command, env={**airflow.env, **SHORT_THRESHOLD}, capture_output=True, text=True)
    (result,) = json.loads(finished.stdout)["checks"]
    assert finished.returncode == (result["status"] == "fail"), finished.stderr
    return result


def test_a_healthy_airflow_raises_no_alarm_about_itself(airflow, example_runs):
    finished = airflow.meta("check", "--format", "json")
    checks = {each["name"]: each for each in json.loads(finished.stdout)["checks"]}
    # Other tests store secrets in clear; one of the example DAGs does not import.
    assert checks.pop("secrets_at_rest")["status"] in ("ok", "warn")
    assert (checks["import_errors"]["status"], finished.returncode) == ("fail", 1)
    raised = {
        name: each["summary"]
        for name, each in checks.items()
        if each["error"] or (each["topic"] not in ("DAGs", "Work") and each["status"] not in ("ok", "not_applicable"))
    }
    assert set(raised) == ({"db_settings"} if airflow.engine.dialect.name == "sqlite" else set()), raised
    assert {checks[name]["status"] for name in ("scheduler", "dag_processor", "triggerer", "schema_drift")} == {"ok"}


def test_a_killed_scheduler_fails_until_another_starts(airflow):
    airflow.stop("scheduler")
    try:
        dead = airflow.wait_for(lambda: (each := check_scheduler(airflow))["status"] == "fail" and each, "the failure")
        assert "is marked `running`" in dead["findings"][0]["summary"]
    finally:
        airflow.start("scheduler")
    airflow.wait_for(lambda: check_scheduler(airflow)["status"] == "ok", "the new scheduler")
