"""What a fix foresees, names and links. tests/live/why/ follows fixes on a real scheduler."""

import re
import shlex
from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.diagnose.scenes import DAY_1, DAY_2, ago, bash, names
from tests.support.airflow_api import DAG, BranchPythonOperator, PythonOperator, TriggerDagRunOperator, task
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3, AIRFLOW_VERSION

FORMATS = ("text", "markdown", "json")


def kinds(fixed):
    """The first words of each line of its command."""
    return [" ".join(shlex.split(line)[:3]).partition(" import")[0] for line in (fixed["command"] or "").splitlines()]


def root(scene, *ids, **parameters):
    return scene.why(*ids, **parameters)["chain"][-1]


def in_every_format(scene, *ids):
    page = scene.ask.html("why", **dict(zip(("dag_id", "run_id", "task_id"), ids)))
    return [page, *(scene.ask.command("why", *ids, "--format", each).out for each in FORMATS)]


def failed_day(scene, **arguments):
    scene.simple(run=None, dag={"max_active_runs": 1}, **arguments)
    scene.run("d", "r", "failed")
    scene.set("failed")
    scene.run("d", "next")


def test_a_rerun_is_started_by_hand_only_if_the_running_run_waits_for_it(scene):
    failed_day(scene, depends_on_past=True)
    [group] = scene.ask("")["groups"]
    for fixed in (root(scene), root(scene, "d", "next"), group["root"], scene.ask("failures")["groups"][0]):
        assert kinds(fixed) == ["airflow tasks clear", "python -c"] and "`max_active_runs=2`" in fixed["fix"]
    scene.set("running", run_id="next")
    assert kinds(root(scene)) == ["airflow tasks clear"] and "starts once one of the DAG" in root(scene)["fix"]


def test_a_rerun_opens_its_pool_first_and_unpauses_last(scene):
    scene.simple(pool="p", pool_slots=2)
    scene.set("failed")
    scene.pool("p", 0)
    scene.update("dag", {"dag_id": "d"}, is_paused=True)
    assert kinds(root(scene)) == ["airflow pools set", "airflow tasks clear", "airflow dags unpause"]
    [group] = scene.ask("failures")["groups"]
    assert kinds(group) == ["airflow tasks clear"] and "from 0 to 2" in group["fix"] and "Unpause `d`" in group["fix"]
    hidden = root(scene, who=viewer(without=[Resource.POOLS]))
    assert "`p`" not in hidden["fix"] and "pools" not in hidden["command"]


def test_no_command_is_given_where_the_trouble_would_come_straight_back(scene):
    scene.simple("other")
    scene.sensor()
    scene.set("failed")
    reason = scene.why()["chain"][0]
    assert reason["command"] is None and "Do not clear the task yet" in reason["fix"]
    scene.set("success", dag_id="other")
    assert kinds(scene.why()["chain"][0]) == ["airflow tasks clear"]
    scene.deactivate()
    assert scene.why()["chain"][0]["command"] is None


def test_a_pool_is_not_enlarged_for_a_holder_that_is_stuck(scene):
    scene.pool("p", 1)
    scene.simple("holder", pool="p")
    scene.set("queued", dag_id="holder", queued_dttm=ago(hours=3))
    scene.simple(pool="p")
    scene.set("scheduled")
    full = scene.why()["chain"][0]
    assert (full["code"], full["command"]) == ("pool_full", None) and "root cause" in full["fix"]


def test_a_pool_gets_room_for_the_largest_task_of_any_dag_and_its_description_is_quoted(scene):
    scene.pool("p", 0, description="Closed for maintenance")
    for dag_id, needed in (("d", 1), ("big", 3)):
        scene.simple(dag_id, pool="p", pool_slots=needed)
        scene.set("scheduled", dag_id=dag_id)
    reason = root(scene)
    assert reason["command"] == "airflow pools set p 3 'Closed for maintenance'" and "2 waiting tasks" in reason["fix"]
    assert all("Closed for maintenance" in each.partition("Fix")[0] for each in in_every_format(scene, "d", "r", "t"))
    link = "/pools" if AIRFLOW_3 else f"/pool/edit/{scene.row('slot_pool', pool='p').id}"
    assert all(link in each for each in in_every_format(scene, "d", "r", "t"))


def test_downstream_tasks_that_were_skipped_with_the_failure_are_rerun_too(scene):
    scene.simple(tasks="tu", chain=True)
    scene.set("failed")
    scene.set("upstream_failed", "u")
    assert "--only-failed" in root(scene)["command"] and "reruns 2 tasks" in root(scene)["fix"]
    scene.set("skipped", "u")
    assert "--only-failed" not in root(scene)["command"] and "reruns 2 tasks" in root(scene)["fix"]


def test_a_task_left_behind_by_a_marked_run_is_rerun_with_the_one_that_was_skipped(scene):
    scene.simple(tasks="st", chain=True)
    scene.set("skipped", "s", end_date=ago(minutes=1))
    scene.update("dag_run", {"run_id": "r"}, state="failed", end_date=ago(minutes=1))
    assert root(scene)["code"] == "run_finished" and "reruns 2 tasks: `s`, `t`" in root(scene)["fix"]
    scene.simple("e", tasks="st")
    scene.set("skipped", "s", dag_id="e", end_date=ago(minutes=1))
    scene.set("failed", dag_id="e")
    scene.update("dag_run", {"dag_id": "e"}, state="failed", end_date=ago(minutes=1))
    assert "`s` was skipped as the run ended" in root(scene, "e", "r", "t")["fix"]


def test_a_rerun_of_a_task_that_triggers_a_dag_says_so(scene):
    with DAG("d") as dag:
        TriggerDagRunOperator(task_id="t", trigger_dag_id="other")
    scene.add(dag)
    scene.set("failed")
    assert "triggers another run" in root(scene)["fix"]


@pytest.mark.airflow(below="3")
def test_a_backfill_gets_no_command_of_ours(scene):
    scene.simple(run=None, tasks="tu")
    scene.run("d", "r", run_type="backfill")
    scene.set("failed", "u")
    for reason in (root(scene), root(scene, "d", "r", "u")):
        assert reason["command"] is None and "Repeat the `airflow dags backfill` command" in reason["fix"]


@pytest.mark.airflow(min="3")
def test_a_run_without_a_logical_date_is_cleared_by_its_id_if_that_takes_nothing_else(scene):
    scene.simple(tasks="tu")
    scene.update("dag_run", {"run_id": "r"}, logical_date=None)
    scene.set("failed")
    assert kinds(root(scene)) == ["airflow dags clear"] * (AIRFLOW_VERSION >= (3, 3))
    scene.set("failed", "u")
    assert root(scene)["command"] is None and root(scene)["plan"]["steps"][0]["link"] == "/dags/d/runs/r/tasks/t"


def test_a_missing_run_is_not_triggered_outside_the_dates_of_its_dag(scene):
    scene.simple("other", run=None)
    scene.sensor()
    [step] = root(scene)["plan"]["steps"]
    assert DAY_1.isoformat() in step["command"] and (AIRFLOW_3 or "execution_date=2024-01-01T00" in step["link"])
    scene.simple("other", run=None, dag={"start_date": DAY_2})
    assert root(scene)["command"] is None and "`start_date`" in root(scene)["fix"]


@pytest.mark.parametrize("catchup, said", [(True, "14 catch-up runs"), (False, "latest run that is due")])
def test_unpausing_says_how_many_runs_it_starts(scene, catchup, said):
    start = ago(days=14, hours=1) if not AIRFLOW_3 else ago(days=13, hours=1)
    with DAG("d", timedelta(days=1), start, catchup) as dag:
        bash("t")
    scene.add(dag, run=None, paused=True)
    assert said in root(scene, "d")["fix"]


def test_who_may_not_see_the_cause_is_sent_to_an_admin(scene):
    scene.simple("other", pool="absent")
    scene.set("scheduled", dag_id="other")
    scene.sensor()
    [reason] = scene.why(who=viewer(["d"]))["chain"]
    assert "will not resolve" in reason["fix"] and "Send this link to an admin" in reason["fix"]
    assert "admin" in root(scene, who=viewer(without=[Resource.POOLS]))["fix"]
    scene.set("running", dag_id="other")
    assert "admin" not in scene.why(who=viewer(["d"]))["chain"][0]["fix"]
    scene.delete("dag_run", dag_id="other")
    assert "may not resolve" in root(scene, who=viewer(["d"]))["fix"]


def test_where_nothing_is_wrong_there_is_no_fix_and_no_command(scene):
    scene.simple()
    scene.set("success")
    scene.update("dag_run", {"run_id": "r"}, state="success")
    for ids in (("d",), ("d", "r"), ("d", "r", "t")):
        assert [(each["fix"], each["command"]) for each in scene.why(*ids)["reasons"]] == [("", None)]
        assert not any(re.search("Fix:|airflow dags", each) for each in in_every_format(scene, *ids))


def test_a_skipped_join_names_its_trigger_rule_in_every_format(scene):
    with DAG("d") as dag:
        BranchPythonOperator(task_id="branch", python_callable=list) >> [bash("left"), bash("right")] >> bash("t")
    scene.add(dag)
    for task_id, state in (("branch", "success"), ("left", "success"), ("right", "skipped"), ("t", "skipped")):
        scene.set(state, task_id)
    assert all("none_failed_min_one_success" in each for each in in_every_format(scene, "d", "r", "t"))
    assert "must return its task id" in root(scene)["summary"]


def test_a_mapped_task_with_nothing_to_map_over_names_its_input(scene):
    with DAG("d") as dag:
        items = PythonOperator(task_id="items", python_callable=list)
        task(task_id="t")(lambda item: None).expand(item=items.output)
    scene.add(dag)
    scene.set("success", "items")
    scene.set("skipped")
    assert "somebody marked it" in root(scene)["summary"]
    scene.insert("task_map", dag_id="d", run_id="r", task_id="items", map_index=-1, length=0)
    reason = root(scene)
    assert names(reason["culprits"]) == ["items"] and "`items` returned an empty list" in reason["summary"]
    assert ("task_map", "length", 0) in [(each["table"], each["column"], each["value"]) for each in reason["evidence"]]


def test_a_limit_is_named_with_its_new_value(scene):
    scene.simple(tasks="tu", dag={"max_active_tasks": 1})
    scene.set("running", "u")
    scene.set("scheduled")
    assert "`max_active_tasks=2`" in root(scene)["fix"]


def test_sensors_that_use_up_parallelism_are_not_to_be_marked_as_successful(scene, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__PARALLELISM", "1")
    scene.simple(tasks="tu")
    scene.set("scheduled")
    scene.set("scheduled", "u")
    scene.sensor("s", target="d")
    scene.set("running", dag_id="s", queued_by_job_id=scene.jobs["SchedulerJob"])
    full, _, deadlock = scene.why()["chain"]
    assert (full["code"], deadlock["code"]) == ("parallelism", "deadlock")
    assert "`[core] parallelism` to 3" in deadlock["fix"] and "successful" not in deadlock["fix"]
    assert "by itself" not in full["fix"] and "root cause" in full["fix"]
    hidden = root(scene, who=viewer(without=[Resource.CONFIGURATION]))["fix"]
    assert "admin" in hidden and "3" not in hidden


def test_a_rerun_that_would_stop_a_task_says_so(scene):
    with DAG("d") as dag:
        bash("t") >> [bash("skipped"), bash("report", trigger_rule="all_done")]
    scene.add(dag)
    scene.set("failed")
    scene.set("skipped", "skipped")
    scene.set("running", "report")
    assert root(scene)["command"] is None and "stops `report`" in root(scene)["fix"]
    scene.set("success", "report")
    assert "stops" not in root(scene)["fix"]


@pytest.mark.airflow(min="3")
def test_a_rerun_of_a_pinned_run_says_that_it_takes_the_old_code(scene):
    scene.simple()
    scene.set("failed")
    assert "old code" not in root(scene)["fix"]
    scene.update("dag_run", {"run_id": "r"}, bundle_version="abc")
    for fixed in (root(scene), scene.ask("failures")["groups"][0]):
        assert "old code" in fixed["fix"] and "Run with latest bundle version" in fixed["fix"]


def test_a_scheduled_dag_is_not_triggered_into_another_data_interval(scene):
    with DAG("other", timedelta(days=1), DAY_1, False) as dag:
        bash("t")
    scene.add(dag, run=None)
    scene.sensor()
    missing = root(scene)
    assert (missing["code"], missing["command"]) == ("external_run_missing", None)
    skipped = root(scene, "other", date=DAY_2.isoformat())
    assert skipped["code"] == "catchup_off"
    assert all("data interval" in each["fix"] and "backfill" in each["fix"].lower() for each in (missing, skipped))
