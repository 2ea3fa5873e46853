"""Situations that operators have reported, each cut down to its smallest state."""

import pytest

from tests.diagnose.scenes import DAY_1, DAY_2, ago, codes, names
from tests.support.airflow_api import Asset
from tests.support.environment import AIRFLOW_3


def test_a_task_cleared_after_its_process_died(scene):
    scene.simple()
    scene.heartbeat(ago(hours=1), state="restarting")
    answer = scene.why()
    (reason,) = answer["reasons"]
    assert (reason["code"], answer["outlook"]) == ("heartbeat_lost", "needs_action")
    assert "`worker-1`" in reason["summary"] and "1 h ago" in reason["summary"]
    assert "Mark `t` as failed, then clear it" in reason["fix"]


def test_a_message_lost_when_workers_were_scaled_away(scene):
    scene.simple(queue="gpu")
    scene.set("queued", queued_dttm=ago(hours=2), external_executor_id="lost")
    answer = scene.why()
    assert (codes(answer["chain"]), answer["outlook"]) == (["queued_not_started"], "needs_action")
    assert "a worker serves queue `gpu`" in answer["chain"][0]["fix"]


def test_a_new_install_without_its_default_pool(scene):
    scene.simple()
    scene.set("scheduled")
    scene.delete("slot_pool")
    (reason,) = scene.why()["reasons"]
    assert (reason["code"], reason["command"]) == ("pool_missing", "airflow pools set default_pool 128 ''")


def test_an_idle_pool_starves_behind_a_busy_one(scene, monkeypatch):
    monkeypatch.setenv("AIRFLOW__SCHEDULER__MAX_TIS_PER_QUERY", "16")
    scene.pool("a", 20)
    scene.pool("b", 5)
    scene.simple(
        "busy", tasks=[f"t{number}" for number in range(40)], pool="a", priority_weight=2, dag={"max_active_tasks": 99}
    )
    for number in range(40):
        scene.set("running" if number < 19 else "scheduled", f"t{number}", dag_id="busy")
    scene.simple(pool="b")
    scene.scheduled_since(ago(hours=1))
    (reason,) = scene.why()["reasons"]
    assert (reason["code"], reason["inferred"], names(reason["culprits"])) == ("starved", True, ["a"])
    assert "likely starved: 20 blocked tasks rank ahead" in reason["summary"]
    assert "max_tis_per_query" in reason["fix"]


def test_a_manual_run_that_is_green_at_once(scene):
    scene.simple(run=None, dag={"start_date": DAY_2})
    scene.run("d", "r", state="success", logical_date=DAY_1)
    (reason,) = scene.why("d", "r")["reasons"]
    assert reason["code"] == "run_empty"
    assert "2024-01-01" in reason["summary"] and "2024-01-02" in reason["summary"]
    of_dag = scene.why("d")
    assert (of_dag["outlook"], of_dag["reasons"][0]["code"]) == ("needs_action", "run_empty")
    scene.run("d", "again", state="success", logical_date=DAY_2)
    assert scene.why("d")["outlook"] == "fine"


def test_pausing_freezes_a_live_run(scene):
    scene.simple(tasks="ut", chain=True)
    scene.set("success", "u")
    scene.set("scheduled")
    scene.update("dag", {}, is_paused=True)
    assert scene.chain() == scene.chain("d", "r") == (["dag_paused"], "needs_action")
    assert scene.groups() == [("dag_paused", 1)]
    reason = scene.why()["chain"][0]
    assert reason["command"] == "airflow dags unpause d" and "resumes 1 unfinished run" in reason["fix"]


@pytest.mark.airflow(min="2.4")
def test_a_consumer_misses_an_update_while_inactive(scene):
    scene.simple(run=None, dag={"schedule": [Asset("orders")]})
    scene.run("d", "r", state="success", queued_at=ago(days=1))
    word = "asset" if AIRFLOW_3 else "dataset"
    scene.insert(f"{word}_event", **{f"{word}_id": scene.asset_id("orders")}, timestamp=ago(hours=1), extra={})
    (reason,) = scene.why("d")["reasons"]
    assert (reason["code"], names(reason["culprits"])) == ("waiting_for_asset", ["orders"])
    assert "`orders` had an update that does not count" in reason["summary"]
    assert f"{word}_event" in [each["table"] for each in reason["evidence"]]
    scene.update("dag_run", {}, queued_at=ago(minutes=59))
    assert "does not count" not in scene.why("d")["reasons"][0]["summary"]


@pytest.mark.parametrize("next_dagrun", [None, DAY_2])
def test_a_dag_silently_stops_getting_runs(scene, next_dagrun):
    scene.simple(run=None, dag={"schedule": "*/5 * * * *", "max_active_runs": 1})
    scene.run("d", "last", state="success", end_date=ago(days=1))
    scene.update("dag", {}, next_dagrun=next_dagrun, next_dagrun_create_after=None)
    (reason,) = scene.why("d")["reasons"]
    assert (reason["code"], reason["outlook"]) == ("overdue", "needs_action")
    assert "`last`" in reason["summary"] and "parsed again" in reason["fix"]
    assert scene.groups() == [("overdue", 1)]


def test_clearing_an_old_task_locks_two_runs(scene):
    scene.simple(run=None, depends_on_past=True, dag={"max_active_runs": 1})
    scene.run("d", "first", state="queued")
    scene.run("d", "r")
    assert scene.chain() == (["depends_on_past", "max_active_runs", "deadlock"], "needs_action")
    root = scene.why()["chain"][-1]
    assert {"first", "r"} <= set(names(root["culprits"]))
    assert "`max_active_runs=2`" in root["fix"] and root["command"].endswith(" d first")
    assert scene.groups() == [("deadlock", 2)]


def test_sensors_hold_the_slots_that_their_target_needs(scene):
    scene.pool("p", 2)
    scene.simple(pool="p")
    scene.set("scheduled")
    for dag_id in ("one", "two"):
        scene.sensor(dag_id, target="d", pool="p")
    assert scene.chain() == (["pool_full", "external_pending", "deadlock"], "needs_action")
    assert scene.why()["chain"][-1]["command"] == "airflow pools set p 3 ''"
    scene.simple("healthy", pool="p")
    scene.set("running", dag_id="healthy")
    scene.pool("p", 3)
    assert scene.chain() == (["pool_full"], "clears_itself")


def test_a_parent_stays_deferred_after_its_child_has_finished(scene):
    scene.simple("other")
    scene.parent()
    scene.defer()
    ended = ago(hours=1)
    scene.update("dag_run", {"dag_id": "other"}, state="success", end_date=ended)
    (reason,) = scene.why()["reasons"]
    assert reason["code"] == "trigger_stalled"
    assert f"{ended:%H:%M}" in reason["summary"]


def test_dags_vanish_although_their_files_exist(scene):
    for dag_id in ("d", "e", "fresh"):
        scene.simple(dag_id, run=None)
    for dag_id in ("d", "e"):
        scene.deactivate(dag_id, last_parsed_time=ago(minutes=20))
    (reason,) = scene.why("d")["chain"]
    assert reason["code"] == "dag_removed"
    assert "cannot tell" in reason["summary"] and "--num-runs" in reason["fix"]


def test_two_files_declare_one_dag_id(scene):
    scene.simple()
    scene.set("removed")
    (reason,) = scene.why()["reasons"]
    assert reason["code"] == "task_removed"
    assert "d.py" in reason["summary"] and "one possible cause" in reason["summary"]
