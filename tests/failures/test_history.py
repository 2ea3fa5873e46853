"""Is it new? The pattern, the last success, and whether the DAG's file changed."""

import os
from datetime import datetime, timedelta, timezone

import pytest

from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago, fan_out, ran


def runs(fail, outcomes, dag_id="etl"):
    """A run an hour: S passed, F failed, R passed on its retry, C passed after a clear, U did not run."""
    fail.dag(dag_id, retries=1)
    for number, outcome in enumerate(outcomes):
        key, end = (dag_id, f"r{number}", "load"), ago(hours=len(outcomes) - number - 1, minutes=5)
        fail.stage.run(*key[:2], "failed" if outcome in "FU" else "success")
        if outcome in "FRC":
            fail(None, *key[:2], retry=outcome != "F", end=end)
        if outcome in "SRC":
            fail.stage.task(*key, **ran(end, 5, try_number=1 + (outcome != "S")), max_tries=1 + (outcome == "C"))
        if outcome == "U":
            fail.stage.task(*key, state="upstream_failed")
    return f"r{len(outcomes) - 1}"


def test_the_pattern_and_the_last_success(fail):
    expected = {
        "F": ("new", None),
        "SSF": ("new", "r1"),
        "SFF": ("recurring", "r0"),
        "SFUF": ("recurring", "r0"),
        "FF": ("recurring", None),
        "FSFSF": ("flaky", "r3"),
        "FFSF": ("new", "r2"),
        "SR": ("flaky", "r0"),
        "SC": ("new", "r0"),
        "S" + "F" * 13: ("recurring", "r0"),
    }
    for outcomes in expected:
        runs(fail, outcomes, outcomes)
    failures = {group["dags"][0]: group["failure"] for group in fail.groups()}
    found = {name: (each["pattern"], (each["last_success"] or {}).get("run_id")) for name, each in failures.items()}
    assert found == expected
    began = fail.stage.task("SFUF", "r1", "load").end_date
    assert datetime.fromisoformat(failures["SFUF"]["failing_since"]) == began


def edit_the_body(stage, dag, when):
    """As the DAG processor records a file whose structure is the same."""
    from airflow.models.dagcode import DagCode

    os.makedirs(os.path.dirname(dag.fileloc), exist_ok=True)
    with open(dag.fileloc, "w") as file:
        file.write(f"# Edited at {when}\n")
    try:
        with stage.session() as session:
            if AIRFLOW_3:
                DagCode.update_source_code(dag.dag_id, dag.fileloc, session=session)
            else:
                DagCode.bulk_sync_to_db([dag.fileloc], session=session)
    finally:
        os.remove(dag.fileloc)
    assert stage.row("dag_code").last_updated > datetime.now(timezone.utc) - timedelta(minutes=1)
    stage.update("dag_code", {}, last_updated=when)


@pytest.mark.parametrize(("minutes_ago", "changed"), [(600, False), (30, True), (1, None)])
def test_a_change_to_a_callable_s_body(fail, stage, minutes_ago, changed):
    last = runs(fail, "SF")
    dag = type("Dag", (), {"dag_id": "etl", "fileloc": stage.row("dag").fileloc})
    stage.update("dag_code", {}, last_updated=ago(days=9))
    if AIRFLOW_3:
        stage.update("dag_version", {}, created_at=ago(days=9))
    assert fail.failure("etl", last)["code_changed"] is False
    edit_the_body(stage, dag, ago(minutes=minutes_ago))
    assert fail.failure("etl", last)["code_changed"] is changed


@pytest.mark.airflow(min="3")
@pytest.mark.parametrize(("source", "changed"), [("# A DAG file\n", False), ("# Another\n", True)])
def test_a_new_version_counts_only_with_a_new_file(fail, stage, source, changed):
    from tests.support.samples import chain

    last = runs(fail, "SF")
    stage.dag(chain("etl", "load", "more"), source=source)
    for version in stage.rows("dag_version"):
        when = ago(days=9) if version.version_number == 1 else ago(minutes=30)
        stage.update("dag_version", {"id": version.id}, created_at=when)
        stage.update("dag_code", {"dag_version_id": version.id}, last_updated=when)
    assert fail.failure("etl", last)["code_changed"] is changed


def test_the_ranking_and_the_spike_tell_a_broken_task_from_a_flaky_one(fail, ask, monkeypatch):
    runs(fail, "FFF", "broken")
    runs(fail, "RRR", "flaky")
    found = {
        row["dag_id"]: (row["failures"], row["last_run_id"], row["pattern"]) for row in ask.rows("failure_ranking")
    }
    assert found == {"broken": (3, "r2", "recurring"), "flaky": (3, "r2", "flaky")}
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__SPIKE_FAILURES", "1")
    findings = ask("checks/failure_spike")["checks"][0]["findings"]
    said = {each["subject"]["dag_id"]: each["summary"] for each in findings}
    assert "Recurring" in said["broken"] and "Flaky" in said["flaky"]


def test_the_search_for_a_success_counts_map_indexes_against_its_budget(stage, ask, monkeypatch):
    stage.dag(fan_out("wide"))
    for number in range(14):
        stage.run("wide", f"r{number}", "failed" if number else "success")
        for index in range(2):
            stage.task("wide", f"r{number}", "each", index, state="failed" if number else "success", try_number=1)

    def last_success(most_rows):
        monkeypatch.setattr("airflow_meta_plugin.model.failures.history._MOST_ROWS", most_rows)
        why = ask("why", dag_id="wide", run_id="r13", task_id="each", map_index=0)
        return why["reasons"][0]["failure"]["last_success"]

    assert last_success(26)["run_id"] == "r0"
    assert last_success(24) is None
