"""Normal waiting that looks like trouble, and trouble that looks like normal waiting."""

from datetime import timedelta

import pytest

from tests.diagnose.scenes import DAY_1, DAY_2, DAY_3, ago, ahead, bash, codes, workflow_trigger
from tests.support.airflow_api import DAG, ExternalTaskSensor
from tests.support.asking import viewer


def verdict(scene, *ids):
    """The chain's codes, its outlook, and the root causes on the overview."""
    why = scene.ask("why", **dict(zip(("dag_id", "run_id", "task_id"), ids or ("d", "r", "t"))))
    return codes(why["chain"]), why["outlook"], [group["root"]["code"] for group in scene.ask("")["groups"]]


def test_a_dag_whose_broken_file_was_deleted_is_removed_and_no_alarm(scene):
    scene.simple(run=None)
    scene.deactivate(has_import_errors=True, last_parsed_time=ago(days=300))
    assert verdict(scene, "d") == (["dag_removed"], "needs_action", [])


def test_a_sensor_on_its_own_previous_run_is_no_deadlock(scene):
    with DAG("d") as dag:
        yesterday = {"external_dag_id": "d", "external_task_id": "end", "execution_delta": timedelta(days=1)}
        ExternalTaskSensor(task_id="t", **yesterday) >> bash("end")
    scene.add(dag)
    scene.set("running")
    assert verdict(scene) == (["sensor_waiting"], "clears_itself", [])


def watching_each_other(scene, started, whole_run=False):
    """`d` waits for today's `other`, which waits for yesterday's `d`, which is late."""
    for dag_id, target, offset in (("d", "other", {}), ("other", "d", {"execution_delta": timedelta(days=1)})):
        with DAG(dag_id) as dag:
            watched = {"external_dag_id": target, "external_task_id": None if whole_run else "end"}
            ExternalTaskSensor(task_id="t", **watched, **offset) >> bash("end")
        scene.add(dag, "before")
        scene.run(dag_id, "r")
        scene.set("success", run_id="before", dag_id=dag_id)
        scene.set("running", "end", "before", dag_id)
        scene.set("running", dag_id=dag_id, start_date=started)


@pytest.mark.parametrize("whole_run", [False, True])
def test_sensors_that_watch_each_other_with_an_offset_are_no_deadlock(scene, whole_run):
    watching_each_other(scene, ago(minutes=1), whole_run)
    assert verdict(scene) == (["external_pending"], "unknown", [])
    assert verdict(scene, "other", "r", "end")[:2] == (["upstream_pending", "external_pending"], "unknown")


def test_a_circle_that_lasts_is_on_the_overview_with_both_readings(scene):
    watching_each_other(scene, ago(hours=1))
    assert verdict(scene) == (["external_pending"], "unknown", ["external_pending"] * 2)
    (reason,) = scene.why()["chain"]
    assert "for an earlier run, or they are deadlocked" in reason["summary"] and "log" in reason["fix"]
    assert "in this cycle" not in str(scene.why(who=viewer(["d"])))


def test_a_circle_through_a_full_pool_is_a_deadlock_whatever_ran_before(scene):
    scene.pool("p", 1)
    scene.simple("other", pool="p")
    scene.run("other", "before", state="success", logical_date=DAY_1 - timedelta(days=1))
    scene.set("scheduled", dag_id="other")
    scene.sensor(pool="p")
    assert verdict(scene) == (["external_pending", "pool_full", "deadlock"], "needs_action", ["deadlock"])


def test_a_sensor_that_passed_last_time_without_a_run_of_its_date_is_no_alarm(scene):
    scene.simple("other", run=None)
    scene.sensor(execution_delta=timedelta(hours=1), source="import helper")
    assert verdict(scene) == (["external_run_missing"], "unknown", ["external_run_missing"])
    scene.run("d", "before", state="success", logical_date=DAY_1 - timedelta(days=1))
    scene.set("success", run_id="before")
    assert verdict(scene) == (["external_run_missing"], "unknown", [])


@pytest.mark.airflow(min="2.11")
def test_a_date_that_the_schedule_has_yet_to_reach_is_not_to_be_triggered_by_hand(scene):
    scene.simple("other", run=None, dag={"schedule": "@hourly"})
    scene.update("dag", {"dag_id": "other"}, next_dagrun=ago(minutes=1), next_dagrun_create_after=ahead(minutes=59))
    scene.sensor()
    scene.defer(workflow_trigger([ahead(hours=2)]))
    assert verdict(scene) == (["external_run_missing"], "unknown", [])
    assert "trigger" not in scene.why()["chain"][-1]["fix"]


@pytest.mark.airflow(min="2.11")
@pytest.mark.parametrize(("seconds", "code"), [(1800, "deferred"), (10, "trigger_stalled")])
def test_a_trigger_has_until_its_next_look(scene, seconds, code):
    scene.simple("other")
    scene.set("success", dag_id="other", end_date=ago(minutes=6))
    scene.sensor()
    trigger = workflow_trigger([DAY_1])
    trigger.poke_interval = seconds
    scene.defer(trigger)
    assert verdict(scene)[0] == [code]


def test_a_dag_that_is_catching_up_is_no_alarm(scene):
    scene.simple(dag={"schedule": "@daily", "catchup": True}, run=None)
    scene.run("d", "scheduled__1", queued_at=ago(seconds=1))
    scene.set("running", run_id="scheduled__1")
    scene.update("dag", {}, next_dagrun=DAY_2, next_dagrun_create_after=DAY_3)
    assert verdict(scene, "d")[1:] == ("clears_itself", [])


def test_a_task_whose_past_has_just_succeeded_is_no_alarm(scene):
    scene.simple(run="before", depends_on_past=True)
    scene.run("d", "r", start_date=ago(hours=1))
    scene.set("success", run_id="before", end_date=ago(seconds=1))
    scene.set(None, **({"updated_at": ago(hours=1)} if scene.has("task_instance", "updated_at") else {}))
    assert verdict(scene)[2] == []


def test_two_runs_that_stay_queued_do_not_excuse_each_other(scene):
    scene.simple(run=None)
    for run_id in ("r", "next"):
        scene.run("d", run_id, state="queued", queued_at=ago(days=2))
    assert set(verdict(scene, "d", "r")[2]) == {"unexplained"}


def test_another_task_in_a_roomy_pool_does_not_excuse_a_long_wait(scene):
    scene.simple()
    scene.scheduled_since(ago(days=2))
    scene.simple("other")
    scene.set("running", dag_id="other")
    assert verdict(scene) == (["unexplained"], "unknown", ["unexplained"])


def test_a_deferred_task_that_nothing_will_wake_is_on_the_overview(scene):
    scene.simple()
    untouched = {"updated_at": ago(days=2)} if scene.has("task_instance", "updated_at") else {}
    scene.set("deferred", start_date=ago(days=2), **untouched)
    assert verdict(scene) == (["deferred"], "needs_action", ["deferred"])
    scene.defer(start_date=ago(days=2))
    scene.update("trigger", {}, triggerer_id=None)
    assert verdict(scene) == (["deferred"], "unknown", ["deferred"])


@pytest.mark.airflow(below="3")
def test_a_task_that_died_while_shutting_down_is_lost(scene):
    scene.simple()
    scene.heartbeat(ago(days=2), "shutdown")
    assert verdict(scene) == (["heartbeat_lost"], "needs_action", ["heartbeat_lost"])


def test_a_skipped_target_is_not_the_root_of_a_sensor_that_needs_action(scene):
    scene.simple("other")
    scene.set("skipped", dag_id="other")
    scene.sensor()
    assert verdict(scene) == (["external_failed"], "needs_action", ["external_failed"])


def test_a_dag_with_a_stuck_run_does_not_say_that_nothing_is_wrong(scene):
    scene.simple()
    scene.set("running")
    assert "Nothing is wrong" in scene.ask.html("why", dag_id="d")
    scene.set("scheduled", pool="missing")
    assert "Nothing is wrong" not in scene.ask.html("why", dag_id="d")
    assert scene.chain("d") == (["pool_missing"], "needs_action")
    assert "Trigger it" not in scene.ask.html("why", dag_id="d") + scene.ask.command("why", "d").out


@pytest.mark.airflow(min="3.3")
def test_enlarging_a_teams_pool_keeps_its_team():
    from airflow.cli.cli_parser import get_parser

    from airflow_meta_plugin.diagnose.advice.fix_commands import set_pool

    assert get_parser().parse_args(set_pool("p", 2, "x", False, "data").text.split()[1:]).team_name == "data"
