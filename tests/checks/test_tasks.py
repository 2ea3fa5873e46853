import pytest

from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3
from tests.support.samples import ago, chain


@pytest.fixture
def run(stage):
    stage.dag(chain("d", "a", "b"))
    return stage.run("d", "r")


def beating(stage, task_id, heartbeat, state="running", job_state="running"):
    if AIRFLOW_3:
        sign = {"last_heartbeat_at": heartbeat}
    else:
        sign = {"job_id": stage.job("LocalTaskJob", job_state, latest_heartbeat=heartbeat)}
    stage.task("d", "r", task_id, state=state, start_date=ago(hours=1), hostname="worker-7", **sign)


def test_a_task_whose_message_was_lost_is_stuck(stage, check, run, configure):
    stage.task("d", "r", "a", state="queued", queued_dttm=ago(hours=2), queue="gpu", external_executor_id="lost")
    stage.task("d", "r", "b", state="queued", queued_dttm=ago(minutes=9))
    result = check("stuck_queued")
    assert (result.status, result.named) == ("fail", ["a"])
    assert "2 h" in result.said and "10 min" in result.summary and "`gpu`" in result.fix
    configure(stuck_queued_seconds=3 * 3600)
    assert check("stuck_queued").status == "ok"


@pytest.mark.airflow(min="2.6")
def test_the_limit_is_airflows_own_unless_airflow_has_none(stage, check, run, configure):
    stage.task("d", "r", "a", state="queued", queued_dttm=ago(minutes=5))
    configure("scheduler", task_queued_timeout=60)
    assert check("stuck_queued").status == "fail"
    configure("scheduler", task_queued_timeout=0)
    assert check("stuck_queued").status == "ok"


@pytest.mark.airflow(min="2.10")
def test_a_task_that_airflow_keeps_requeueing_is_stuck(stage, check, run):
    for task_id, logged_try in (("a", 2), ("b", 1)):
        stage.task("d", "r", task_id, state="queued", queued_dttm=ago(minutes=1), try_number=2)
        stage.event("stuck in queued reschedule", "d", "r", task_id, try_number=logged_try, dttm=ago(minutes=1))
    result = check("stuck_queued")
    assert result.named == ["a"] and "queued it again" in result.said


@pytest.mark.parametrize("state", ["running", "restarting"])
def test_a_task_without_a_heartbeat_is_lost(stage, check, run, state):
    beating(stage, "a", ago(hours=1), state)
    beating(stage, "b", ago(minutes=4), state)
    result = check("lost_tasks")
    assert (result.status, result.named) == ("fail", ["a"])
    assert "worker-7" in result.said and "mark it failed" in result.fix
    assert check("lost_tasks", who=viewer(["other"])).findings == []


@pytest.mark.airflow(below="3")
def test_a_running_task_whose_job_has_ended_is_lost(stage, check, run):
    beating(stage, "a", ago(seconds=20), job_state="failed")
    assert check("lost_tasks").status == "fail"


def test_a_task_running_over_two_hours_warns(stage, check, run):
    stage.task("d", "r", "a", state="running", start_date=ago(minutes=121), queued_dttm=ago(minutes=122))
    stage.task("d", "r", "b", state="running", start_date=ago(minutes=119))
    result = check("long_running")
    assert (result.status, result.named) == ("warn", ["a"]) and "2 h 1 min" in result.said


def test_a_poke_of_an_old_rescheduling_sensor_is_not_long_running(stage, check, run):
    stage.task("d", "r", "a", state="running", start_date=ago(hours=9), queued_dttm=ago(seconds=3))
    assert check("long_running").status == "ok"


def test_findings_are_paged_and_all_counted(stage, ask, check):
    stage.dag(chain("d", *"abcde"))
    stage.run("d", "r")
    stage.update("task_instance", {}, state="queued", queued_dttm=ago(hours=1))
    first, last = check("stuck_queued", limit=2), check("stuck_queued", limit=2, offset=4)
    assert (first.named, first.count, first.truncated) == (["a", "b"], 5, True)
    assert (last.named, last.count, last.truncated) == (["e"], 5, False)
    assert first.summary.startswith("5 tasks") and "offset=2" in ask.html("checks/stuck_queued", limit=2)


def add_callback(stage, created):
    if stage.has("callback"):
        row = {"type": "dag_processor", "fetch_method": "dag_attribute", "data": {}}
        stage.insert("callback", **row, priority_weight=1, created_at=created)
    else:
        stage.insert("callback_request", callback_type="Task", callback_data={}, priority_weight=1, created_at=created)


def test_callbacks_that_nothing_runs_warn(stage, check):
    add_callback(stage, ago(minutes=9))
    assert check("callback_backlog").status == "ok"
    add_callback(stage, ago(hours=3))
    result = check("callback_backlog")
    assert (result.status, result.count) == ("warn", 1) and "3 h" in result.said


@pytest.mark.airflow(min="3.2")
def test_a_deadlines_callback_waits_only_from_when_the_deadline_is_missed(stage, check, run):
    row = {"type": "executor", "fetch_method": "import_path", "data": {}, "priority_weight": 1}
    callback = stage.insert("callback", **row, state="scheduled", created_at=ago(days=1))
    stage.insert("deadline", dagrun_id=run.id, deadline_time=ago(hours=-1), missed=False, callback_id=callback)
    assert check("callback_backlog").status == "ok"
    stage.update("callback", {}, state="pending")
    stage.update("deadline", {}, missed=True, deadline_time=ago(minutes=1))
    assert check("callback_backlog").status == "ok"
    stage.update("deadline", {}, deadline_time=ago(hours=1))
    assert check("callback_backlog").status == "warn"
