"""The health checks on a real Airflow."""

import json
import subprocess
import time

import pytest

from tests.support.browser import Visit, launch
from tests.support.environment import BIN

# Far more than the two seconds between this Airflow's heartbeats, and less to wait for than the default.
THRESHOLD_SECONDS = 12
SHORT_THRESHOLD = {"AIRFLOW__SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD": str(THRESHOLD_SECONDS)}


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
        killed = time.monotonic()
        airflow.wait_for(lambda: time.monotonic() - killed > THRESHOLD_SECONDS, "its heartbeat to grow old")
        dead = check_scheduler(airflow)
        assert dead["status"] == "fail"
        # A crash leaves the job in this state.
        assert "`running`" in dead["findings"][0]["summary"]
    finally:
        airflow.start("scheduler")
    airflow.wait_for(lambda: check_scheduler(airflow)["status"] == "ok", "the new scheduler")


@pytest.fixture
def visit(airflow):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield lambda **options: Visit(launch(playwright), airflow.url, "admin", **options)


@pytest.mark.browser
@pytest.mark.airflow(min="2.11")
@pytest.mark.once
def test_slow_checks_fill_in_and_one_that_cannot_be_fetched_is_unknown(visit):
    admin = visit()
    admin.page.route("**/checks?only=orphan_rows*", lambda route: route.abort())
    page = admin.open("checks")
    page.wait_for_selector('.check[data-status="pending"]', state="detached")
    assert page.get_attribute("#check-schema_drift", "data-status") == "ok"
    assert page.get_attribute("#check-orphan_rows", "data-status") == "unknown"
    assert page.is_visible('[data-tally="unknown"]') and not page.is_visible('[data-tally="pending"]')


@pytest.mark.browser
@pytest.mark.airflow(min="2.11")
@pytest.mark.once
def test_without_javascript_a_link_runs_the_slow_checks_and_the_report_opens_offline(visit, tmp_path):
    admin = visit(java_script_enabled=False)
    page = admin.open("checks")
    page.locator("a[href*='wait=yes']").first.click()
    page.wait_for_selector('#check-schema_drift[data-status="ok"]')
    with page.expect_download() as download:
        page.locator("a[href*='format=download']").click()
    download.value.save_as(tmp_path / "report.html")
    admin.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.is_visible("#check-scheduler") and admin.problems == []
