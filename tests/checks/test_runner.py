import dataclasses
import re

import pytest

from airflow_meta_plugin.checks.catalogue import CHECKS, QUICK
from airflow_meta_plugin.checks.overview import failing_checks
from airflow_meta_plugin.core.viewer import Resource
from airflow_meta_plugin.db.database import RequestContext
from airflow_meta_plugin.diagnose.diagnosis import diagnosing
from tests.support.asking import viewer
from tests.support.faults import killed_on_reading, locked, recorded_statements
from tests.support.samples import ago, chain

on_a_server = pytest.mark.database("postgres", "mysql")


@pytest.fixture
def healthy(stage):
    stage.dag(chain("d", "a"))
    # Dated ahead, so that a slow machine does not outlast a heartbeat.
    for job_type in ("SchedulerJob", "DagProcessorJob", "TriggererJob"):
        stage.job(job_type, latest_heartbeat=ago(minutes=-10))


def overview_checks(request):
    with diagnosing(request) as diagnosis:
        return failing_checks(diagnosis)


def statuses(answer):
    return {each["name"]: each["status"] for each in answer["checks"]}


def cards(html):
    return dict(re.findall(r'id="check-(\w+)" data-status="(\w+)"', html))


def test_the_checks_are_those_that_scripts_know_by_name():
    promised = """scheduler dag_processor triggerer import_errors stale_dags slow_parsing overdue_dags stuck_queued
        lost_tasks pool_pressure long_running slower_tasks failure_spike sla_misses callback_backlog schema_version
        schema_drift table_growth id_headroom large_xcoms orphan_rows leftover_tables blocking_locks db_connections
        db_settings secrets_at_rest version_churn upgrade_blockers"""
    assert set(CHECKS) >= set(promised.split())


def test_a_healthy_new_airflow_raises_nothing(stage, ask, healthy):
    raised = {name for name, status in statuses(ask("checks")).items() if status not in ("ok", "not_applicable")}
    assert raised == ({"db_settings"} if stage.engine.dialect.name == "sqlite" else set())


@on_a_server
def test_a_check_that_times_out_is_unknown_and_the_others_still_show(stage, ask, healthy, configure):
    ask("checks", only="large_xcoms")
    configure(statement_timeout_seconds=1)
    with locked(stage.engine, "xcom"):
        answer = ask("checks", only="schema_version,large_xcoms,secrets_at_rest")
    assert statuses(answer) == {"schema_version": "ok", "large_xcoms": "unknown", "secrets_at_rest": "ok"}
    assert answer["checks"][1]["error"] == "too_slow" and "blocking_locks" in answer["checks"][1]["summary"]


def test_a_check_of_many_statements_has_one_limit_for_all(check, configure, altered_schema):
    configure(check_timeout_seconds=0.01)
    assert "check_timeout_seconds" in check("schema_drift").summary
    configure(check_timeout_seconds=30)
    assert check("schema_drift").status == "ok"


@pytest.mark.database("postgres")
def test_a_dropped_connection_spoils_one_check(stage, ask):
    with killed_on_reading(stage.engine, "alembic_version"):
        answer = ask("checks", only="schema_version,large_xcoms")
    assert statuses(answer) == {"schema_version": "unknown", "large_xcoms": "ok"}


def test_a_fault_in_one_check_spoils_no_other(ask, monkeypatch):
    monkeypatch.setitem(CHECKS, "lost_tasks", dataclasses.replace(CHECKS["lost_tasks"], judge=lambda probe: 1 / 0))
    shown = cards(ask.html("checks"))
    assert (shown["stuck_queued"], shown["lost_tasks"], shown["long_running"]) == ("ok", "unknown", "ok")


def test_a_bad_setting_names_its_key_and_spoils_only_its_checks(ask, healthy, monkeypatch):
    for name, check in CHECKS.items():
        for setting in check.settings:
            with monkeypatch.context() as patch:
                patch.setenv(f"AIRFLOW__META_PLUGIN__{setting.key.upper()}", "lots")
                results = {each["name"]: each for each in ask("checks", only=f"{name},schema_version")["checks"]}
            if results[name]["status"] != "not_applicable" and (name, results[name]["error"]) != ("db_settings", None):
                assert (
                    results[name]["status"] == "unknown" and f"[meta_plugin] {setting.key}" in results[name]["summary"]
                )
            assert results["schema_version"]["status"] == "ok"


@pytest.mark.parametrize("end", ["minimum", "maximum"])
def test_every_setting_works_at_the_ends_of_its_range(ask, healthy, configure, end):
    configure(**{setting.key: getattr(setting, end) for check in CHECKS.values() for setting in check.settings})
    assert {each["name"]: each["summary"] for each in ask("checks")["checks"] if each["error"]} == {}


@pytest.mark.parametrize(
    "kind, refused",
    [
        (Resource.CONFIGURATION, {"blocking_locks", "db_connections", "db_settings"}),
        (Resource.JOBS, {"scheduler", "dag_processor", "triggerer"}),
        (Resource.XCOMS, {"large_xcoms", "upgrade_blockers"}),
        (Resource.CONNECTIONS, {"secrets_at_rest"}),
        (Resource.POOLS, {"pool_pressure"}),
    ],
)
def test_a_check_that_the_viewer_may_not_run_says_so(ask, kind, refused):
    who = viewer(without=[kind])
    results = [each for each in ask("checks", who=who)["checks"] if each["error"]]
    assert {each["name"] for each in results} == refused
    assert all(
        each["status"] == "unknown" and kind.value in each["summary"] and not each["findings"] for each in results
    )
    assert {ask.get(f"checks/{name}", who=who).status for name in refused} == {403}


def test_figures_of_whole_tables_need_every_dag(ask):
    refused = {each["name"] for each in ask("checks", who=viewer(["mine"]))["checks"] if each["error"]}
    assert refused == {
        "callback_backlog",
        "leftover_tables",
        "orphan_rows",
        "upgrade_blockers",
        "table_growth",
        "id_headroom",
    }


def test_the_page_appears_with_the_quick_checks_and_links_to_all(ask):
    html = ask.html("checks")
    assert {name for name, status in cards(html).items() if status != "pending"} == {check.name for check in QUICK}
    assert "checks?wait=yes" in html and set(cards(html)) == set(CHECKS)
    assert cards(ask.html("checks", wait="yes")) == statuses(ask("checks"))


@on_a_server
def test_the_page_does_not_wait_for_a_locked_table(stage, ask):
    with locked(stage.engine, "slot_pool"):
        shown = cards(ask.html("checks"))
    assert (shown["pool_pressure"], shown["schema_version"]) == ("pending", "ok")


def test_the_overview_takes_few_statements_and_reads_no_history(stage, database, healthy):
    stage.import_error("broken.py")
    request = RequestContext(database, viewer(), ago(days=0))
    overview_checks(request)
    with recorded_statements(stage.engine) as statements:
        assert [check.name for check in overview_checks(request)] == ["import_errors"]
    selects = [each for each in statements if each.lstrip().startswith("SELECT") and "@@SESSION" not in each]
    assert len(selects) <= 15 and not any("FROM xcom" in each for each in selects)
    assert overview_checks(RequestContext(database, viewer(without=[Resource.IMPORT_ERRORS]), ago(days=0))) == []
