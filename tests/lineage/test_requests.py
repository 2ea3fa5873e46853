"""Requests that tests/live/test_lineage.py does not send, logged as the REST API logs them."""

import json

import pytest

from tests.support.asking import viewer
from tests.support.samples import ago, chain, column

pytestmark = pytest.mark.airflow(min="2.9")


@pytest.fixture
def requested(stage, ask):
    stage.dag(chain("d", "a", "b", "c"))
    stage.run("d", "r")
    stage.event("running", "d", "r", "a", dttm=ago(hours=1))

    def log(event, run_id="r", **body):
        stage.insert(
            "log", event=event, dttm=ago(minutes=1), dag_id="d", run_id=run_id, owner="ann", extra=json.dumps(body)
        )
        lineage = ask("run", dag_id="d", run_id="r")
        by_task = {task["task_id"]: list(filter(None, column(task["events"], "action"))) for task in lineage["tasks"]}
        return {name: found for name, found in {**by_task, "run": column(lineage["events"], "action")}.items() if found}

    return log


def test_a_clear_with_upstream_reaches_the_tasks_before(requested):
    assert requested(
        "post_clear_task_instances", dry_run=False, only_failed=False, task_ids=["b"], include_upstream=True
    ) == {
        "a": ["ann asked to clear `b` and its upstream tasks."],
        "b": ["ann asked to clear this task."],
    }


def test_a_rest_clear_is_for_failed_tasks_unless_it_says_otherwise(requested):
    assert requested("post_clear_task_instances", dry_run=False, task_ids=["c"]) == {
        "c": ["ann asked to clear this task, but only what had failed."]
    }


def test_a_command_that_names_no_run_is_put_with_no_task(requested):
    assert requested("cli_task_clear", run_id=None) == {
        "run": ["ann asked to clear tasks of this DAG (the log does not say of which run)."]
    }


def test_a_note_a_dry_run_and_another_runs_clear_are_nobodys_action(requested):
    requested("patch_dag_run", note="looked at it")
    requested("clear_dag_run", dry_run=True)
    assert requested("clear_dag_run", run_id="other", dry_run=False) == {}


@pytest.mark.airflow(below="3")
def test_what_was_ticked_under_browse_is_put_with_its_task_or_run(stage, ask, requested):
    def browse(event, key):
        extra = json.dumps({"action": "x", "rowid": json.dumps(key)})
        stage.insert("log", event=event, dttm=ago(minutes=2), owner="bob", extra=extra)
        return requested("nothing")

    assert browse("action_clear", ["d", "a", "another_run", -1]) == browse("action_clear", ["d", "a", 1, "r"]) == {}
    assert browse("action_clear_downstream", ["d", "b", "r", -1]) == {
        "b": ["bob asked to clear this task."],
        "c": ["bob asked to clear `b` and its downstream tasks."],
    }
    assert browse("action_set_failed", stage.row("dag_run").id)["run"] == [
        "bob asked to mark the whole run as `failed`."
    ]
    assert "bob" not in ask.html("run", dag_id="d", run_id="r", who=viewer(["d"]))


@pytest.mark.airflow(min="3")
def test_what_was_ticked_in_airflow_3s_list_of_runs_is_put_with_its_run(stage, ask, requested):
    def ticked(event, dag_id="~", **body):
        stage.insert("log", event=event, dttm=ago(minutes=2), owner="bob", dag_id=dag_id, extra=json.dumps(body))
        return requested("nothing").get("run", [])

    def marked(*entities, action="update"):
        return ticked("bulk_dag_runs", actions=[{"action": action, "entities": list(entities)}])

    ours, others = {"dag_id": "d", "dag_run_id": "r"}, [{"dag_id": "e", "dag_run_id": "r"}, {"dag_run_id": "r"}, 7]
    assert ticked("clear_dag_runs", dag_runs=[ours], dry_run=True) == []
    assert ticked("clear_dag_runs", dag_runs=others, dry_run=False) == []
    assert marked({**ours, "note": "seen"}) == marked({**ours, "state": "failed"}, action="delete") == []
    assert ticked("bulk_dag_runs", actions=[None, {"entities": "r"}], dag_runs="r") == []
    assert marked({**others[0], "state": "success"}, {**ours, "state": "failed"}) == [
        "bob asked to mark the whole run as `failed`."
    ]
    assert len(ticked("clear_dag_runs", dag_runs=[*others, ours], dry_run=False)) == 2
    assert "bob" not in ask.html("run", dag_id="d", run_id="r", who=viewer(["d"]))
    assert len(ticked("clear_dag_runs", "d", dag_runs=[{"dag_run_id": "r"}], dry_run=False)) == 3
    assert "bob" in ask.html("run", dag_id="d", run_id="r", who=viewer(["d"]))
