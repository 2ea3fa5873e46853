import json

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.samples import ago, chain, column, ran


def test_run_tasks_defaults_to_the_latest_run_that_is_due(stage, ask):
    stage.dag(chain("d", "a", "b"))
    for run_id in ("scheduled__2024-01-01T00:00:00+00:00", "latest"):
        stage.run("d", run_id)
    stage.run("d", "ahead", state="queued", logical_date=ago(days=-30))
    stage.task("d", "latest", "b", **ran(ago(hours=1), 5))
    rows = ask.rows("run_tasks", dag_id="d")
    assert [(row["run_id"], row["task_id"], row["state"]) for row in rows] == [
        ("latest", "b", "success"),
        ("latest", "a", None),
    ]
    assert rows[0]["logical_date"] == "2024-01-02T00:00:00+00:00"
    pasted = ask.rows("run_tasks", dag_id=" d ", run_id="scheduled__2024-01-01T00:00:00 00:00\n", task_id="A")
    assert [(row["run_id"], row["task_id"]) for row in pasted] == [("scheduled__2024-01-01T00:00:00+00:00", "a")]


def test_latest_tasks_include_one_of_an_old_run_that_was_run_by_hand(stage, ask):
    stage.dag(chain("d", "a", "never"))
    stage.run("d", "old", state="success", start_date=ago(days=300), end_date=ago(days=300))
    stage.run("d", "new")
    stage.task("d", "old", "a", **ran(ago(minutes=1), 5))
    stage.task("d", "new", "a", **ran(ago(hours=1), 5))
    assert column(ask.rows("latest_tasks"), "run_id") == ["old", "new"]


def test_failed_tasks_come_latest_first_and_those_without_dates_last(stage, ask):
    stage.dag(chain("d", "dateless", "earlier", "later", "retried"))
    stage.run("d", "r")
    stage.task("d", "r", "dateless", state="failed")
    stage.task("d", "r", "earlier", **ran(ago(hours=2), 5, "failed"))
    stage.task("d", "r", "later", **ran(ago(hours=1), 5, "failed"))
    stage.failed_try("d", "r", "retried")
    assert column(ask.rows("failed_tasks"), "task_id") == ["later", "earlier", "dateless"]


@pytest.mark.airflow(below="2.5")
def test_without_updated_at_the_event_log_says_which_old_tasks_were_just_marked_failed(stage, ask):
    def logged(event, fields, minutes=1, **columns):
        stage.insert("log", event=event, dttm=ago(minutes=minutes), extra=str(list(fields.items())), **columns)

    tasks = ("in_the_grid", "under_browse", "long_ago", "untouched")
    stage.dag(chain("d", *tasks))
    for run_id in ("r", "other"):
        stage.run("d", run_id)
        for task_id in tasks:
            stage.task("d", run_id, task_id, **ran(ago(days=3), 5, "failed"))
    logged("failed", {"dag_run_id": "r"}, minutes=30, dag_id="d", task_id="long_ago")
    for run_id in ("r", "typed_by_anyone", "\0"):
        logged("failed", {"dag_run_id": run_id}, dag_id="d", task_id="in_the_grid")
    logged("action_set_failed", {"rowid": json.dumps(["under_browse", "d", "r", -1])})

    def recent(**asking):
        answer = ask("queries/failed_tasks", since="10m", **asking)
        assert "event log" in answer["notes"][0] and "typed_by_anyone" not in answer["sql"]
        return sorted((row["run_id"], row["task_id"]) for row in answer["rows"])

    assert recent() == [("r", "in_the_grid"), ("r", "under_browse")]
    # What is done under Browse is an event of no DAG.
    assert recent(who=viewer(["d"])) == [("r", "in_the_grid")]
    assert recent(who=viewer(without=[Resource.EVENTS])) == recent(who=viewer(["another"])) == []


@pytest.mark.airflow(below="2.5")
def test_one_request_can_mark_more_tasks_than_there_are_requests_to_read(stage, ask, monkeypatch):
    monkeypatch.setattr("airflow_meta_plugin.queries.marks.MAX_ACTIONS", 2)
    stage.dag(chain("d", *"abc"))
    stage.run("d", "r")
    for task_id in "abc":
        stage.task("d", "r", task_id, **ran(ago(days=3), 5, "failed"))
    ticked = [("rowid", json.dumps([task_id, "d", "r", -1])) for task_id in "abc"]
    stage.insert("log", event="action_set_failed", dttm=ago(minutes=1), extra=str(ticked))
    assert sorted(column(ask.rows("failed_tasks", since="10m"), "task_id")) == ["a", "b", "c"]


def test_queued_tasks_come_longest_wait_first(stage, ask):
    stage.dag(chain("d", "a", "b", "c"))
    stage.run("d", "r")
    stage.task("d", "r", "a", state="queued", queued_dttm=ago(minutes=1))
    stage.task("d", "r", "b", state="queued", queued_dttm=ago(hours=1))
    stage.task("d", "r", "c", state="scheduled")
    rows = ask.rows("queued_tasks")
    assert column(rows, "task_id") == ["b", "a"]
    assert 3600 <= rows[0]["waiting_seconds"] < 3700


def test_long_running_means_two_hours_unless_told_otherwise(stage, ask):
    stage.dag(chain("d", "over", "under", "ended"))
    stage.run("d", "r", state="failed")
    stage.task("d", "r", "over", state="running", start_date=ago(minutes=125))
    stage.task("d", "r", "under", state="running", start_date=ago(minutes=115))
    stage.task("d", "r", "ended", **ran(ago(hours=9), 8 * 3600))
    assert column(ask.rows("long_running_tasks"), "task_id") == ["over"]
    assert column(ask.rows("long_running_tasks", longer_than="30 min"), "task_id") == ["over", "under"]
