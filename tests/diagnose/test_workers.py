"""Queued tasks, as far as the database tells. tests/production has a real broker."""

from datetime import timedelta

import pytest

from tests.diagnose.scenes import ago, ahead, codes, names
from tests.support.airflow_api import DAG, PythonSensor
from tests.support.asking import viewer


def workers_check(scene, **parameters):
    return scene.ask("checks/workers", **parameters)["checks"][0]


@pytest.fixture
def behind_a_sensor(scene):
    """The sensor `s.t` holds the only worker, and waits for the queued `d.t`."""
    scene.simple()
    scene.sensor("s", target="d")
    scene.set("running", dag_id="s", queued_dttm=ago(hours=1), start_date=ago(hours=1))
    scene.set("queued", queued_dttm=ago(minutes=6))
    return scene


def test_a_sensor_that_holds_the_worker_of_its_own_target_is_a_deadlock(behind_a_sensor):
    answer = behind_a_sensor.why()
    assert codes(answer["chain"]) == ["workers_busy", "external_pending", "deadlock"]
    assert answer["chain"][0]["inferred"] and answer["chain"][0]["culprits"][0]["dag_id"] == "s"
    assert workers_check(behind_a_sensor)["status"] == "fail"


def test_a_worker_that_is_slow_to_start_is_no_deadlock(behind_a_sensor):
    behind_a_sensor.set("queued", queued_dttm=ago(minutes=2))
    assert behind_a_sensor.chain() == (["workers_busy"], "clears_itself")
    assert workers_check(behind_a_sensor)["status"] == "ok"


def test_the_holders_of_hidden_dags_are_only_counted(behind_a_sensor):
    [reason] = behind_a_sensor.why(who=viewer(["d"]))["chain"]
    assert (reason["code"], names(reason["culprits"])) == ("workers_busy", [1])
    assert workers_check(behind_a_sensor, who=viewer(["s"]))["findings"] == []


@pytest.mark.parametrize(("minutes", "outlook", "status"), [(4, "unknown", "warn"), (11, "needs_action", "fail")])
def test_a_queue_that_only_seems_unserved_needs_action_once_it_is_stuck(scene, minutes, outlook, status):
    scene.simple(tasks="tuv")
    for task_id in "tv":
        scene.set("queued", task_id, queued_dttm=ago(minutes=minutes), queue="gpu")
    scene.set("running", "u", queued_dttm=ago(minutes=3))
    assert scene.chain() == (["queue_unserved"], outlook)
    assert scene.groups() == [("queue_unserved", 2)]
    check = workers_check(scene)
    assert (check["status"], len(check["findings"])) == (status, 1)


def test_a_worker_of_two_queues_is_busy_with_the_other_one(scene):
    scene.simple(tasks="tuv")
    scene.set("success", "v", queued_dttm=ago(hours=1), start_date=ago(hours=1), queue="gpu")
    scene.set("queued", queued_dttm=ago(minutes=4), queue="gpu")
    scene.set("running", "u", queued_dttm=ago(minutes=3))
    [reason] = scene.why()["chain"]
    assert (reason["code"], names(reason["culprits"])) == ("workers_busy", ["u"])


def test_parallelism_that_is_used_up_in_a_queue_leads_there(scene, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__PARALLELISM", "1")
    scene.simple(tasks="tuv")
    scene.set("scheduled")
    scene.set("queued", "u", queued_dttm=ago(minutes=4), queue="gpu", queued_by_job_id=scene.jobs["SchedulerJob"])
    scene.set("success", "v", queued_dttm=ago(minutes=3))
    chain = scene.why()["chain"]
    assert codes(chain) == ["parallelism", "queue_unserved"] and "would not help" in chain[0]["fix"]


@pytest.fixture
def at_two(scene):
    """The scheduler has held two tasks for minutes, while a third is ready."""
    scene.simple(tasks="tuvw")
    scene.scheduled_since(ago(minutes=6))
    for task_id in "uv":
        scene.set("running", task_id, queued_dttm=ago(minutes=3), queued_by_job_id=scene.jobs["SchedulerJob"])
    scene.set("success", "w", queued_dttm=ago(minutes=3))
    return scene


def test_a_lower_parallelism_of_the_scheduler_is_inferred(at_two):
    [reason] = at_two.why()["reasons"]
    assert (reason["code"], reason["inferred"]) == ("parallelism", True) and "more than 2 tasks" in reason["summary"]
    assert at_two.groups() == [("parallelism", 1)]


@pytest.mark.parametrize(
    "change",
    [
        lambda scene: scene.task("d", "r", "u", queued_dttm=ahead(minutes=1)),
        lambda scene: scene.task("d", "r", "w", end_date=ahead(minutes=1)),
        lambda scene: scene.job(latest_heartbeat=ahead(hours=1)),
        lambda scene: scene.pool("default_pool", 3),
    ],
    ids=["one was just queued", "one has just ended", "another scheduler is idle", "a last slot is free"],
)
def test_a_count_that_is_not_steady_proves_nothing(at_two, change):
    change(at_two)
    [reason] = at_two.why()["reasons"]
    assert reason["code"] == "unexplained" and "that Diagnostics runs with" in reason["summary"]


@pytest.mark.airflow(min="3")
@pytest.mark.parametrize(
    ("delay", "times", "runs_kept", "code"),
    [
        (60, 1, 2, "dag_missing_on_worker"),
        (60, 3, 0, "dag_missing_on_worker"),
        (60, 4, 2, "sensor_waiting"),
        (300, 1, 2, "sensor_waiting"),
        (60, 1, 1, "sensor_waiting"),
    ],
)
def test_a_sensor_that_a_worker_put_back_is_told_from_one_that_poked(scene, monkeypatch, delay, times, runs_kept, code):
    s = scene
    for name in ("NUM_DAG_RUNS_TO_RETAIN_RENDERED_FIELDS", "MAX_NUM_RENDERED_TI_FIELDS_PER_TASK"):
        monkeypatch.setenv(f"AIRFLOW__CORE__{name}", str(runs_kept))
    with DAG("d") as dag:
        PythonSensor(task_id="t", python_callable=print, mode="reschedule")
    s.dag(dag)
    for hours, run_id in ((2, "put_back"), (1, "poked")):
        s.run("d", run_id, logical_date=ago(hours=hours))
        s.set("up_for_reschedule", run_id=run_id)
        for _ in range(times):
            s.reschedule("d", run_id, "t", end=(end := ago(seconds=1)), until=end + timedelta(seconds=delay))
    s.delete("rendered_task_instance_fields", run_id="put_back")
    assert [codes(s.why("d", run_id, "t")["reasons"]) for run_id in ("put_back", "poked")] == [
        [code],
        ["sensor_waiting"],
    ]
    assert s.groups() == [(code, 1)] * (code != "sensor_waiting")
