"""The failures page, and the unresolved groups on the overview."""

import pytest

from airflow_meta_plugin.diagnose.failed.messages import essence
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago, fan_out, ran

ONE_CAUSE = [
    ("request 8f3a2c1d timed out after 30.2s", "request 77b01e9a timed out after 31s"),
    ("db:5432 refused batch_17 at 2026-03-01T08:00:00+00:00", "db:5432 refused batch_3 at 2026-03-02 09:10:11"),
    ("No space left on device: '/tmp/a/x.csv'", "No space left on device: '/tmp/other/y.parquet'"),
    ("503 from https://api.example.com/v1/orders/12?x=1", "503 from https://api.example.com/v1/users/9"),
    ("could not write 404 rows of order 500", "could not write 12 rows of order 7"),
    ("<Conn object at 0x7f3a2c1d00> is closed", "<Conn object at 0x7f99999900> is closed"),
    ("job 1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed died", "job 6ec0bd7f-11c0-43da-975e-2a8ad9ebae0b died"),
    ("(id: 123e4567-e89b-12d3-a456-426614174000)", "(id: fa3e4567-e89b-12d3-a456-426614174999)"),
    ("server closed the connection\n[SQL: select 1]", "server closed the connection\n[SQL: delete from t]"),
    ("No such file: '/in/2026-03-01/orders.csv'", "No such file: '/in/2026-03-02/orders.csv'"),
    ("throttled (request id: req-4821, trace Zk3Qp9Xw2L)", "throttled (request id: req-77, trace a8Bq1Zt7Yx)"),
    ("503 Server Error for url: https://a.example/orders", "503 Server Error for url: https://a.example/users?id=1,2"),
    ("Max retries exceeded with url: / (Caused by x)", "Max retries exceeded with url: /a?f[b]=c,d (Caused by x)"),
    ("No such file: 'batch_20260301.csv'", "No such file: 'batch_20260302.csv'"),
    ("500 (request_id=req_aBcDeFgH)", "500 (request_id=req_Qw7UiOp)"),
    ("S3 Extended Request ID: abCd+eF/gh=; Proxy: null", "S3 Extended Request ID: Zzq9/+xYw=; Proxy: null"),
]
TWO_CAUSES = [
    ("cannot reach 'db.a1b2c3d4e5.rds.amazonaws.com'", "cannot reach 'db.f6a7b8c9d0.rds.amazonaws.com'"),
    ("cannot reach xy12345.snowflakecomputing.com:443", "cannot reach xy67890.snowflakecomputing.com:443"),
    ("404 Client Error for url: https://a.example/orders", "404 Client Error for url: https://a.example/users"),
    (
        "Command '['/opt/load.sh']' timed out after 30 seconds",
        "Command '['/opt/export.sh']' timed out after 30 seconds",
    ),
    ("The conn_id `warehouse_1` isn't defined", "The conn_id `warehouse_2` isn't defined"),
    ("The conn_id `db_2024` isn't defined", "The conn_id `db_2025` isn't defined"),
    ("404 Client Error for url: https://a.example/x", "500 Client Error for url: https://a.example/x"),
    ("The service answered 503.", "The service answered 401."),
    ("HTTP 404", "HTTP 500"),
    ("command returned exit code 1", "command returned exit code 2"),
    ("returned non-zero exit status 1.", "returned non-zero exit status 137."),
    ("cannot reach db1", "cannot reach db2"),
    ("cannot reach db-1", "cannot reach db-2"),
    ("cannot reach 10.0.0.1", "cannot reach 10.0.0.2"),
    ("cannot reach db:5432", "cannot reach db:6379"),
    ("refused (host='a', port=5432)", "refused (host='a', port=6379)"),
    ("timeout at https://a.example/x", "timeout at https://b.example/x"),
    ("No such file: '/in/orders.csv'", "No such file: '/in/config.yaml'"),
    ('relation "batch_1" does not exist', 'relation "batch_2" does not exist'),
    ("[Errno 111] failed", "[Errno 110] failed"),
    ("ORA-00942", "ORA-12541"),
]


@pytest.mark.once
def test_messages_are_one_cause_only_if_they_differ_in_ids_numbers_dates_and_paths():
    assert [(essence(a), essence(b)) for a, b in ONE_CAUSE if essence(a) != essence(b)] == []
    assert [pair for pair in TWO_CAUSES if essence(pair[0]) == essence(pair[1])] == []


def test_one_outage_is_one_group_and_the_overview_counts_it_once(fail, stage, ask):
    stage.job()
    for number in range(3):
        message = f"db:5432 refused request {number}7 of dag_{number} for /data/{number}/x.csv"
        fail(dag_id=f"dag_{number}", message=message, retry=True, end=ago(hours=20, minutes=30))
        fail(dag_id=f"dag_{number}", message=message, end=ago(minutes=10 + number))
    fail(dag_id="other", message="a column is missing")
    outage, other = fail.groups()
    assert (outage["count"], outage["unresolved"], len(outage["affected"]), other["count"]) == (6, 3, 3, 1)
    assert outage["owners"] == [f"owner_of_{each}" for each in outage["dags"]] and len(outage["dags"]) == 3
    assert {at: count for at, count in enumerate(outage["chart"]) if count} == {3: 3, 23: 3}
    assert outage["first"] < outage["last"]
    assert [each["count"] for each in fail.groups(since="1h")] == [3, 1]
    assert [each["count"] for each in fail.groups(dag_id="dag_1")] == [2]
    page = ask("failures", limit=1, offset=1)
    assert (page["groups"][0]["dags"], page["total"], page["truncated"]) == (["other"], 2, False)
    status = ask("")
    assert [each["count"] for each in status["failures"]] == [6, 1] and not status["healthy"]
    assert status["needing_action"] == 2 + sum(
        each["outlook"] == "needs_action" and each["root"]["code"] != "task_failed" for each in status["groups"]
    )
    for shown in (ask.html(""), ask.html("failures"), ask.command("failures").out, ask.command("status").out):
        assert "db:5432 refused" in shown


def test_tries_without_a_log_stay_with_their_own_task(fail):
    fail("chained", dag_id="read")
    for dag_id in ("one", "two"):
        fail(dag_id=dag_id)
    assert sorted(each["dags"] for each in fail.groups()) == [["one"], ["read"], ["two"]]


def test_tasks_that_failed_in_one_queue_are_one_group_only_if_close_in_time(fail, stage):
    for dag_id, minutes in (("a", 5), ("b", 8), ("c", 300)):
        fail.dag(dag_id)
        stage.run(dag_id, "r", "failed")
        stage.task(dag_id, "r", "load", state="failed", queued_dttm=ago(hours=9), end_date=ago(minutes=minutes))
    assert [(each["failure"]["kind"], each["dags"]) for each in fail.groups()] == [
        ("never_started", ["a", "b"]),
        ("never_started", ["c"]),
    ]


def test_a_pass_in_a_later_run_resolves_it(fail, stage, ask):
    fail("chained")
    stage.run("etl", "later", "success")
    assert [each["unresolved"] for each in fail.groups()] == [1]
    stage.task("etl", "later", "load", **ran(ago(minutes=2), 5))
    assert [(each["count"], each["unresolved"]) for each in fail.groups()] == [(1, 0)]
    assert ask("")["failures"] == []


def test_a_manual_run_that_passed_before_the_failure_does_not_resolve_it(fail, stage):
    fail("chained", run_id="scheduled__1")
    stage.run("etl", "manual__1", "success")
    stage.task("etl", "manual__1", "load", **ran(ago(hours=9), 5))
    assert [each["unresolved"] for each in fail.groups()] == [1]


def test_a_mapped_task_has_passed_only_if_every_index_has(stage, ask):
    stage.dag(fan_out("wide"))
    for run_id in ("first", "second"):
        stage.run("wide", run_id, "failed")
        stage.failed_try("wide", run_id, "each", 0, end=ago(minutes=5), retry=False)
        stage.task("wide", run_id, "each", 1, **ran(ago(minutes=5), 5))
    [group] = ask("failures")["groups"]
    assert (group["unresolved"], group["failure"]["kind"]) == (2, "unknown")


def test_the_overview_says_what_it_left_out(fail, ask, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.diagnose.failed.overview._MOST_TRIES", 1)
    fail("chained", dag_id="old", end=ago(hours=3))
    fail("chained", dag_id="retrying", retry=True)
    status = ask("")
    assert [each["dags"] for each in status["failures"]] == [["old"]] and len(status["failure_gaps"]) == 1


def test_a_period_in_the_future_is_refused(ask):
    assert ask.error("failures", since="2900-01-01")[0] == 400


def test_the_overview_finds_a_failure_in_an_old_run(fail, stage, ask, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.model.failures.recent.NEWEST_RUNS", 1)
    fail("chained", dag_id="old", **({"last_heartbeat_at": ago(minutes=6)} if AIRFLOW_3 else {}))
    fail.dag("new")
    stage.run("new", "r", "failed")
    stage.task("new", "r", "load", state="failed", end_date=ago(minutes=1))
    assert [each["dags"] for each in ask("")["failures"]] == [["new"], ["old"]]
