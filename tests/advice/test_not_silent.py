"""Trouble that looks like normal waiting, or like nothing at all."""

import pytest

from tests.diagnose.scenes import DAY_1, ago, bash, codes, names
from tests.support.airflow_api import DAG


def skip_a_day(scene, **arguments):
    """As marking the run failed leaves it. The next day has gone ahead."""
    scene.simple(run=None, **arguments)
    marked = ago(minutes=1)
    scene.run("d", "r", "failed", start_date=ago(hours=1), end_date=marked)
    scene.set("skipped", start_date=marked, end_date=marked)
    scene.run("d", "next", "success")
    scene.set("success", run_id="next", end_date=ago(seconds=5))


def test_a_day_skipped_in_a_dag_that_depends_on_its_past_stays_in_sight(scene):
    skip_a_day(scene, depends_on_past=True)
    status = scene.ask("")
    [group] = status["failures"]
    assert not status["healthy"] and (group["failure"]["kind"], group["unresolved"]) == ("marked_failed", 1)
    assert group["affected"][0]["run_id"] == "r"
    answer = scene.why()
    assert answer["outlook"] == "needs_action" and "depends_on_past" in answer["chain"][0]["summary"]
    assert scene.ask("failures")["groups"][0]["command"] == answer["chain"][0]["command"] is not None


def test_a_marked_run_of_any_other_dag_is_no_failure(scene):
    skip_a_day(scene)
    assert scene.ask("")["healthy"] and scene.ask("failures")["groups"] == []
    assert "marked as failed" in scene.why()["chain"][0]["summary"]


@pytest.mark.parametrize("waiter", ["parent", "sensor"])
@pytest.mark.parametrize("rule, outlook", [("all_success", "needs_action"), ("all_done", "clears_itself")])
def test_a_wait_for_a_running_run_that_is_bound_to_fail_needs_action(scene, waiter, rule, outlook):
    with DAG("other") as dag:
        bash("broken") >> bash("last", trigger_rule=rule, depends_on_past=False)
        bash("slow") >> dag.get_task("last")
    scene.add(dag, run=None)
    scene.run("other", "r", logical_date=DAY_1)
    scene.set("failed", "broken", dag_id="other")
    scene.set("upstream_failed" if rule == "all_success" else None, "last", dag_id="other")
    scene.set("running", "slow", dag_id="other")
    scene.parent() if waiter == "parent" else scene.sensor(task=None)
    answer = scene.why()
    assert answer["outlook"] == outlook
    if outlook == "needs_action":
        assert codes(answer["chain"])[1:] == ["task_failed"] and names([answer["chain"][1]["subject"]]) == ["broken"]
        assert scene.groups() == [("task_failed", 1)]


def test_a_dag_that_vanished_in_mid_run_fails_its_check_as_it_needs_action_in_why(scene):
    scene.simple()
    scene.deactivate(last_parsed_time=ago(minutes=20))
    [check] = scene.ask("checks/stale_dags")["checks"]
    answer = scene.why("d")
    assert (check["status"], answer["outlook"]) == ("fail", "needs_action")
    assert check["findings"][0]["summary"] == answer["chain"][0]["summary"]


def test_what_clears_itself_is_not_to_be_marked_or_cleared(scene):
    scene.simple()
    scene.set("queued", queued_dttm=ago(minutes=6))
    queued = scene.why()["reasons"][0]
    scene.heartbeat(ago(minutes=6))
    lost = scene.why()["reasons"][0]
    assert [(each["code"], each["outlook"]) for each in (queued, lost)] == [
        ("queued_not_started", "clears_itself"),
        ("heartbeat_lost", "clears_itself"),
    ]
    assert [each["plan"]["steps"] for each in (queued, lost)] == [[], []]
    assert "clear" not in queued["fix"] + lost["fix"]
