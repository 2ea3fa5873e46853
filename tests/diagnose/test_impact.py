"""What cannot go on because of a task, run or DAG."""

import pytest

from airflow_meta_plugin.diagnose import impact
from tests.diagnose.scenes import ago, bash
from tests.support.airflow_api import DAG, Asset, ExternalTaskSensor
from tests.support.asking import viewer


def affected(scene, *ids, **options):
    found = scene.why(*ids, **options)["impact"]
    assert found["count"] == sum(ref.get("count", 1) for ref in found["affected"])
    return {
        "/".join(str(ref[key]) for key in ("dag_id", "task_id", "count") if key in ref) for ref in found["affected"]
    }


def watcher(scene, dag_id, target, task="t", **after):
    with DAG(dag_id) as dag:
        ExternalTaskSensor(task_id="sensor", external_dag_id=target, external_task_id=task) >> bash("t", **after)
    scene.add(dag)
    scene.set("up_for_reschedule", "sensor", dag_id=dag_id)


def test_only_the_downstream_tasks_that_need_it(scene):
    with DAG("d") as dag:
        failed, busy = bash("t"), bash("busy")
        failed >> bash("next") >> bash("last")
        failed >> bash("cleanup", trigger_rule="all_done")
        [failed, busy] >> bash("either", trigger_rule="one_success")
        busy >> bash("unrelated")
    scene.add(dag)
    scene.set("failed")
    scene.set("upstream_failed", "next")
    scene.set("running", "busy")
    assert affected(scene) == {"d/next", "d/last"}
    assert affected(scene, "d", "r", "busy") == set()


def test_sensors_are_followed_through_other_dags_and_hidden_ones_are_counted(scene):
    scene.simple(tasks="tu", chain=True)
    scene.set("failed")
    scene.set("upstream_failed", "u")
    watcher(scene, "second", "d", "u")
    watcher(scene, "third", "second")
    scene.simple("healthy")
    watcher(scene, "elsewhere", "healthy")
    everything = {"d/u", "second/sensor", "second/t", "third/sensor", "third/t"}
    assert affected(scene) == affected(scene, "d", "r") == affected(scene, "d") == everything

    limited = viewer(["d", "third"])
    assert affected(scene, who=limited) == {"d/u", "third/sensor", "third/t", "2"}
    assert "second" not in scene.ask.html("why", dag_id="d", run_id="r", task_id="t", who=limited)


@pytest.mark.parametrize("parent_state", ["running", "failed"])
def test_the_parent_of_a_failed_run(scene, parent_state):
    scene.simple("other")
    scene.set("failed", dag_id="other")
    scene.update("dag_run", {"dag_id": "other"}, state="failed", end_date=ago(seconds=10))
    scene.parent()
    scene.set(parent_state)
    assert affected(scene, "other", "r", "t") == {"d/t"}


@pytest.mark.airflow(min="2.4")
def test_asset_consumers_and_theirs(scene):
    scene.simple(outlets=[Asset("orders")])
    scene.set("failed")
    scene.update("dag_run", {}, state="failed")
    scene.simple("report", run=None, dag={"schedule": [Asset("orders")]}, outlets=[Asset("report")])
    scene.simple("mail", run=None, dag={"schedule": [Asset("report")]})
    scene.simple("apart", run=None, dag={"schedule": [Asset("weather")]})
    assert affected(scene) == {"report", "mail"}


def test_later_runs_that_depend_on_their_past_or_wait_for_room(scene):
    scene.simple(depends_on_past=True, dag={"max_active_runs": 1})
    scene.set("failed")
    scene.update("dag_run", {}, state="failed")
    scene.run("d", "second")
    scene.run("d", "third", state="queued")
    found = scene.why()["impact"]["affected"]
    assert [(ref["kind"], ref["run_id"]) for ref in found] == [("task", "second"), ("run", "third")]


def test_a_failed_run_lists_what_did_not_run(scene):
    scene.simple(tasks=("done", "t", "marked", "left"), chain=True)
    for task_id, state in (("done", "success"), ("t", "failed"), ("marked", "upstream_failed")):
        scene.set(state, task_id)
    scene.update("dag_run", {}, state="failed")
    assert affected(scene, "d", "r") == affected(scene) == {"d/marked", "d/left"}
    assert "left" in scene.ask.command("why", "d", "r", "t").out


def test_a_paused_dag_holds_its_tasks_and_the_sensors_on_them(scene):
    scene.simple()
    scene.update("dag", {}, is_paused=True)
    watcher(scene, "second", "d")
    assert affected(scene, "d") == {"d/t", "second/sensor", "second/t"}


def test_past_its_bound_the_count_is_called_a_lower_bound(scene, monkeypatch):
    scene.simple(tasks="tabcdefgh", chain=True)
    scene.set("failed")
    assert (scene.why()["impact"]["count"], scene.why()["impact"]["complete"]) == (8, True)
    monkeypatch.setattr(impact, "_MOST_JUDGED", 4)
    found = scene.why()["impact"]
    assert 0 < found["count"] < 8 and found["complete"] is False
