"""The kind of a failure, from its log and the database together, with its advice."""

import json
from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago

KEY = ("etl", "r", "load")
NO_LOGS, NO_AUDIT = viewer(without=[Resource.TASK_LOGS]), viewer(without=[Resource.EVENTS])


def mark(stage, when):
    request = json.dumps({"confirmed": "true", "new_state": "failed", "dag_run_id": "r", "task_id": "load"})
    event = "patch_task_instance" if AIRFLOW_3 else "failed"
    stage.event(event, *KEY, map_index=None, owner="alice", dttm=when, extra=request)


def test_each_kind_in_a_log_has_its_own_advice(fail):
    kinds = {
        "chained": "exception",
        "no_connection": "exception",
        "template": "exception",
        "exit_code": "exit_code",
        "no_command": "exit_code",
        "printed_then_killed": "killed",
        "execution_timeout": "execution_timeout",
        "sensor_timeout": "sensor_timeout",
        "trigger_failed": "trigger_failed",
        "marked_failed": "marked_failed",
    }
    for log in kinds:
        fail(log, run_id=log)
    found = {group["failure"]["subject"]["run_id"]: group["failure"] for group in fail.groups()}
    assert {log: failure["kind"] for log, failure in found.items()} == kinds
    assert len({failure["advice"] for failure in found.values()}) == len(kinds)


def test_the_reason_leads_with_the_error_and_links_the_log(fail):
    fail("chained", hostname="vm")
    reason = fail.reason()
    failure = reason["failure"]
    assert reason["summary"] == "`load` failed on host `vm` (try 1 of 1): `RuntimeError: could not load the orders`"
    assert [cause["type"] for cause in failure["error"]["causes"]] == ["ValueError", "KeyError"]
    assert failure["log"] == "read" and failure["excerpt"] and reason["log"] == failure["log_path"] is not None
    assert reason["fix"].startswith(failure["advice"]) and reason["command"] in reason["fix"]
    assert "Caused by" in fail.ask.html("why", dag_id="etl", run_id="r")
    assert "could not load the orders" in fail.ask.command("why", *KEY).out


def test_a_retry_delay_shows_the_last_error(fail):
    fail.dag(retries=3, retry_delay=timedelta(hours=1))
    fail.stage.job()
    fail("no_connection", retry=True)
    reason = fail.reason()
    assert (reason["code"], reason["failure"]["kind"]) == ("retry_delay", "exception")
    assert "absent_warehouse" in reason["summary"] and "Retries will not help" in reason["fix"]


@pytest.mark.parametrize("log", ["gives_up", "sensor_timeout"])
def test_retries_that_were_left_unused_are_named(fail, log):
    fail.dag(retries=2)
    fail(log)
    assert "2 retries were left unused" in fail.reason()["fix"]


def test_an_execution_timeout_has_its_limit_with_or_without_the_log(fail):
    fail.dag(execution_timeout=timedelta(seconds=9))
    fail("execution_timeout")
    for who, inferred in ((None, False), (NO_LOGS, True)):
        failure = fail.failure(who=who)
        assert (failure["kind"], failure["limit_seconds"], failure["inferred"]) == ("execution_timeout", 9, inferred)


def test_who_marked_it_needs_the_audit_log(fail, stage):
    task = fail("marked_failed")
    mark(stage, task.end_date - timedelta(seconds=1))
    reason = fail.reason()
    assert reason["failure"]["kind"] == "marked_failed" and "`alice` marked" in reason["summary"]
    assert "on purpose" in reason["fix"]
    assert fail.failure(who=NO_LOGS)["kind"] == fail.failure(who=NO_AUDIT)["kind"] == "marked_failed"
    assert "alice" not in str([fail.reason(who=NO_AUDIT), fail.groups(who=NO_AUDIT)])


def test_a_mark_of_an_earlier_try_is_not_blamed(fail, stage):
    task = fail()
    mark(stage, task.start_date - timedelta(seconds=1))
    assert fail.failure()["kind"] == "unknown"


def test_a_try_that_never_started_links_no_log_and_names_the_logs_that_have_the_cause(fail, stage):
    fail("chained", retry=True, end=ago(minutes=9))
    number = 2 if stage.has("task_instance_history") else 1
    stage.task(*KEY, state="failed", queued_dttm=ago(minutes=4), end_date=ago(minutes=3), try_number=number)
    if stage.has("task_fail"):
        task = stage.task(*KEY)
        stage.insert(
            "task_fail", dag_id="etl", run_id="r", task_id="load", start_date=task.start_date, end_date=task.end_date
        )
    reason = fail.reason()
    failure = reason["failure"]
    assert (failure["kind"], failure["try_number"], failure["error"]) == ("never_started", 2, None)
    assert reason["log"] is None and "scheduler's log" in reason["fix"] and "worker's own log" in reason["fix"]
    assert {(each["failure"]["kind"], each["count"]) for each in fail.groups()} == {
        ("never_started", 1),
        ("exception", 1),
    }
    [task] = fail.ask("run", dag_id="etl", run_id="r")["tasks"]
    assert [each["failure"]["kind"] for each in task["attempts"]] == ["exception", "never_started"]


def test_a_lost_heartbeat(fail, stage):
    task = fail(hostname="worker-1")
    assert fail.failure()["kind"] == "unknown"
    if stage.has("log", "try_number"):
        stage.event("heartbeat timeout", *KEY, try_number=1, dttm=task.end_date)
    else:
        stage.task(*KEY, job_id=stage.job("LocalTaskJob", latest_heartbeat=ago(hours=1)))
    assert fail.failure()["kind"] == fail.failure(who=NO_LOGS)["kind"] == "heartbeat_lost"


def test_a_task_that_the_run_s_timeout_cut_off(fail, stage):
    for dag_id, limit in (("etl", timedelta(minutes=30)), ("no_limit", None)):
        fail.dag(dag_id, {"dagrun_timeout": limit})
        stage.run(dag_id, "r", "failed", start_date=ago(minutes=40), end_date=ago(minutes=9))
        stage.task(dag_id, "r", "load", state="skipped", try_number=1, start_date=ago(minutes=39))
    reason = fail.reason()
    assert (reason["code"], reason["failure"]["kind"]) == ("run_timed_out", "run_timeout")
    [group] = fail.groups()
    assert (group["dags"], group["unresolved"], group["failure"]["limit_seconds"]) == (["etl"], 1, 1800)


def test_every_reason_has_the_key(fail, stage):
    fail.dag()
    stage.run("etl", "r")
    assert fail.failure() is None


@pytest.mark.airflow(min="2.10")
def test_only_a_known_pod_reason_leaves_the_executor_s_report(fail, stage):
    task = fail(hostname="pod-1")
    report = "state attribute is running. Extra info: Pod failed because of "
    stage.event("state mismatch", *KEY, try_number=1, dttm=task.end_date, extra=report + "hunter2")
    assert fail.failure()["kind"] == "unknown" and "hunter2" not in str(fail.reason())
    stage.update("log", {"event": "state mismatch"}, extra=report + "OOMKilled hunter2")
    reason = fail.reason()
    assert reason["failure"]["kind"] == "killed" and "OOMKilled" in reason["summary"] and "memory" in reason["fix"]
    assert "hunter2" not in str(reason) and "OOMKilled" not in str(fail.reason(who=NO_AUDIT))
