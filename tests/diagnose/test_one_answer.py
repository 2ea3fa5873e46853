"""`why`, the overview, the checks and the queries agree with each other."""

from datetime import datetime, timezone

import pytest
from pendulum import UTC

from airflow_meta_plugin.core.viewer import Resource
from tests.diagnose.scenes import DAY_1, ago, ahead, codes, names
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_3

if AIRFLOW_3:
    from airflow.providers.standard.triggers.temporal import DateTimeTrigger
else:
    from airflow.triggers.temporal import DateTimeTrigger

AGREEING_OUTLOOKS = {"fail": {"needs_action"}, "warn": {"unknown", "clears_itself"}, "ok": {"fine", "clears_itself"}}


def check(scene, name, **options):
    return scene.ask(f"checks/{name}", **options)["checks"][0]


def agreed_status(scene, name):
    status = check(scene, name)["status"]
    assert scene.why()["outlook"] in AGREEING_OUTLOOKS[status]
    return status


def end_run(scene, run_id, state):
    scene.set(state, run_id=run_id)
    scene.update("dag_run", {"run_id": run_id}, state=state, end_date=ago(minutes=1))


@pytest.mark.parametrize("schedule", [None, "@daily"])
def test_a_dag_answers_for_its_latest_finished_run(scene, schedule):
    scene.simple(run=None, dag={"schedule": schedule})
    scene.update("dag", {}, next_dagrun_create_after=schedule and ahead(hours=3))
    for day in range(5):
        scene.run("d", f"r{day}")
        end_run(scene, f"r{day}", "failed")
    answer = scene.why("d")
    assert (answer["outlook"], codes(answer["chain"])) == ("needs_action", ["task_failed"])
    assert answer["chain"][0]["subject"]["run_id"] == "r4"
    assert codes(answer["reasons"]) == ["task_failed", "not_due" if schedule else "no_schedule"]

    scene.run("d", "next")
    scene.set("running", run_id="next")
    assert scene.chain("d") == (["task_failed"], "needs_action")
    end_run(scene, "next", "success")
    assert scene.why("d")["outlook"] == "fine"


def test_a_dag_answers_for_a_stuck_run_unless_it_is_held_itself(scene):
    scene.pool("closed", 0)
    scene.simple(tasks="tu", chain=True, pool="closed")
    scene.set("scheduled")
    assert scene.chain("d") == (["pool_closed"], "needs_action")
    scene.update("dag", {}, is_paused=True)
    assert scene.chain("d") == (["dag_paused"], "needs_action")


def test_a_dag_answers_for_a_failed_task_in_a_run_that_goes_on(scene):
    scene.simple(tasks="tu")
    scene.set("failed")
    scene.set("running", "u")
    assert scene.chain("d") == scene.chain("d", "r") == (["task_failed"], "needs_action")


def test_a_viewer_without_runs_is_told_that_they_are_left_out(scene):
    scene.simple()
    end_run(scene, "r", "failed")
    answer = scene.why("d", who=viewer(without=[Resource.RUNS]))
    assert codes(answer["chain"]) == ["no_schedule"]
    assert Resource.RUNS.value in answer["gaps"][0]


def stall_scheduler(scene):
    scene.update("job", {"job_type": "SchedulerJob"}, start_date=ago(days=1))
    scene.update("dag_run", {}, start_date=ago(hours=2), queued_at=ago(hours=2), last_scheduling_decision=ago(hours=1))


def test_a_stalled_scheduler_is_the_root_cause_everywhere(scene):
    scene.simple(tasks="tu", chain=True)
    scene.set("scheduled")
    stall_scheduler(scene)
    for ids in (["d"], ["d", "r"], ["d", "r", "t"], ["d", "r", "u"]):
        chain, outlook = scene.chain(*ids)
        assert (chain[-1], outlook) == ("scheduler_stalled", "needs_action"), ids
    assert scene.groups() == [("scheduler_stalled", 2)]
    assert agreed_status(scene, "scheduler") == "fail"

    scene.update("dag_run", {}, last_scheduling_decision=ago(seconds=2))
    assert check(scene, "scheduler")["status"] == "ok"
    assert "scheduler_stalled" not in [*codes(scene.why()["reasons"]), *dict(scene.groups())]


def test_the_overview_is_not_healthy_while_a_check_fails(scene):
    assert scene.ask("")["healthy"] is True
    scene.import_error("never_parsed.py")
    overview = scene.ask("")
    assert (overview["groups"], overview["checks"][0]["status"], overview["healthy"]) == ([], "fail", False)


def test_a_task_that_runs_long(scene, monkeypatch):
    scene.simple(tasks="tu", chain=True)
    scene.set("running", start_date=ago(hours=9), queued_dttm=ago(hours=9, seconds=3))
    assert agreed_status(scene, "long_running") == "warn"
    assert [row["task_id"] for row in scene.ask.rows("long_running_tasks")] == ["t"]
    assert scene.groups() == [("running", 2)]

    monkeypatch.setenv("AIRFLOW__META_PLUGIN__LONG_RUNNING_SECONDS", str(10 * 3600))
    assert agreed_status(scene, "long_running") == "ok"
    assert scene.ask.rows("long_running_tasks") == scene.groups() == []


def test_a_pool_that_a_long_task_fills_is_still_the_root_cause(scene):
    scene.pool("p", 1)
    scene.simple(tasks="th", pool="p")
    scene.set("running", "h", start_date=ago(hours=9), queued_dttm=ago(hours=10))
    scene.set("scheduled")
    assert scene.chain() == (["pool_full"], "unknown")
    assert agreed_status(scene, "pool_pressure") == "warn"


def test_a_task_that_has_just_resumed_from_a_deferral_does_not_run_long(scene):
    scene.simple()
    scene.set("running", start_date=ago(hours=9), queued_dttm=ago(seconds=20))
    assert agreed_status(scene, "long_running") == "ok"
    assert scene.ask.rows("long_running_tasks") == []


@pytest.mark.parametrize(("allowed", "minutes", "status"), [(3600, 20, "ok"), (3600, 61, "fail"), (60, 2, "fail")])
def test_one_limit_for_a_queued_task(scene, monkeypatch, allowed, minutes, status):
    monkeypatch.setenv("AIRFLOW__META_PLUGIN__STUCK_QUEUED_SECONDS", str(allowed))
    scene.simple()
    scene.set("queued", queued_dttm=ago(minutes=minutes))
    assert agreed_status(scene, "stuck_queued") == status


@pytest.mark.parametrize(("minutes", "status"), [(1, "ok"), (6, "warn"), (60, "fail")])
def test_one_verdict_on_a_silent_task(scene, minutes, status):
    scene.simple()
    scene.heartbeat(ago(minutes=minutes))
    assert agreed_status(scene, "lost_tasks") == status


def test_a_closed_pool(scene):
    scene.pool("p", 0)
    scene.simple(pool="p")
    scene.set("scheduled")
    assert agreed_status(scene, "pool_pressure") == "fail"


def test_a_full_pool_fails_its_check_if_its_holders_will_never_end(scene):
    scene.pool("p", 1)
    scene.simple("other")
    scene.set("failed", dag_id="other")
    scene.sensor("watcher", pool="p")
    scene.simple(pool="p")
    scene.set("scheduled")
    assert agreed_status(scene, "pool_pressure") == "fail"


@pytest.mark.airflow(below="3")
def test_a_heartbeat_needs_the_permission_for_jobs(scene):
    scene.simple()
    scene.heartbeat(ago(days=77))
    assert "77 d" in str(check(scene, "lost_tasks"))
    hidden = check(scene, "lost_tasks", who=viewer(without=[Resource.JOBS]))
    assert hidden["status"] == "fail" and "77 d" not in str(hidden) and str(ago(days=77).date()) not in str(hidden)


@pytest.mark.airflow(min="2.10")
def test_a_requeue_needs_the_permission_for_audit_logs(scene):
    scene.simple()
    scene.set("queued", try_number=1)
    scene.event("stuck in queued reschedule", "d", "r", "t", try_number=1)
    assert "again" in check(scene, "stuck_queued")["findings"][0]["summary"]
    hidden = check(scene, "stuck_queued", who=viewer(without=[Resource.EVENTS]))
    assert "again" not in hidden["summary"] + hidden["findings"][0]["summary"] + hidden["fix"]


@pytest.mark.parametrize("state", ["running", "deferred"])
def test_a_task_that_still_waits_for_a_failed_child_run(scene, state):
    scene.simple("other")
    scene.set("failed", dag_id="other")
    scene.update("dag_run", {"dag_id": "other"}, state="failed", end_date=ago(seconds=10))
    scene.parent()
    scene.set(state)
    assert scene.chain() == (["child_run_failed", "task_failed"], "needs_action")


@pytest.mark.parametrize("state", ["up_for_reschedule", "scheduled", "queued", "running"])
def test_a_hopeless_sensor_has_one_answer_during_and_between_pokes(scene, state):
    scene.simple("other")
    scene.set("failed", dag_id="other")
    scene.sensor(mode="reschedule")
    scene.reschedule("d", "r", "t", until=ago(seconds=5))
    scene.set(state)
    assert scene.chain() == (["external_failed", "task_failed"], "needs_action")
    assert scene.groups() == [("task_failed", 1)]


def test_a_deferred_task_that_fails_after_it_resumes_did_run(scene):
    scene.simple()
    scene.set("failed", start_date=ago(hours=2), queued_dttm=ago(minutes=3))
    (reason,) = scene.why()["chain"]
    assert "worker-1" in reason["summary"] and reason["failure"]["kind"] == "unknown"
    scene.set("failed", start_date=None, hostname="", queued_dttm=ago(minutes=3))
    assert scene.why()["chain"][0]["failure"]["kind"] == "never_started"


def spoil_pool(scene):
    scene.update("slot_pool", {"pool": "p"}, slots=None)


def spoil_run(scene):
    scene.update("dag_run", {"dag_id": "d"}, state=None)


def spoil_retry(scene):
    scene.set("up_for_retry", end_date=datetime(9999, 12, 31, 23, 59, tzinfo=timezone.utc))


@pytest.mark.parametrize(
    "spoil",
    [
        # Airflow 3.3 refuses a NULL size, and MySQL a year past 2038.
        pytest.param(spoil_pool, marks=pytest.mark.airflow(below="3")),
        pytest.param(spoil_retry, marks=pytest.mark.database("postgres", "sqlite")),
        spoil_run,
    ],
)
def test_a_damaged_row_makes_its_subject_unknown_and_the_rest_stands(scene, spoil):
    scene.pool("p", 1)
    scene.pool("closed", 0)
    scene.simple(pool="p")
    scene.set("scheduled")
    scene.simple("sound", tasks="tu", pool="closed")
    scene.set("scheduled", dag_id="sound")
    scene.set("scheduled", "u", dag_id="sound", pool="default_pool")
    spoil(scene)
    assert scene.chain() == scene.chain("d", "r") == (["unexplained"], "unknown")
    assert codes(scene.why("sound", "r", "u")["chain"]) == ["unexplained"]
    assert ("pool_closed", 1) in scene.groups()
    assert check(scene, "pool_pressure")["status"] == "fail"


def test_a_run_that_somebody_marked_as_failed_needs_action(scene):
    scene.simple()
    scene.set("success")
    scene.update("dag_run", {}, state="failed", logical_date=DAY_1)
    assert scene.why("d")["outlook"] == "needs_action"
    assert names([scene.why("d")["chain"][0]["subject"]]) == ["r"]


def test_a_failed_task_comes_before_one_that_only_runs_long(scene):
    scene.simple(tasks="tu")
    scene.set("failed")
    scene.set("running", "u", start_date=ago(hours=9), queued_dttm=ago(hours=10))
    assert scene.chain("d") == scene.chain("d", "r") == (["task_failed"], "needs_action")


def test_a_failed_run_is_not_fine_because_a_task_of_it_still_runs(scene):
    scene.simple()
    scene.set("running")
    scene.update("dag_run", {}, state="failed")
    assert scene.why("d")["outlook"] == scene.why("d", "r")["outlook"] == "needs_action"


def test_a_viewer_without_tasks_is_not_told_that_a_stuck_run_is_fine(scene):
    scene.simple(pool="absent")
    scene.set("scheduled")
    who = viewer(without=[Resource.TASKS])
    for ids in (["d"], ["d", "r"]):
        answer = scene.why(*ids, who=who)
        assert answer["outlook"] == "needs_action" and Resource.TASKS.value in answer["gaps"][0]
        assert "absent" not in str(answer)
    assert scene.groups(who=who) == [("running", 1)]


@pytest.mark.parametrize("state", ["up_for_retry", "up_for_reschedule"])
def test_a_hopeless_sensor_stays_listed_in_a_retry_delay_or_with_a_late_poke(scene, state):
    scene.simple("other")
    scene.set("failed", dag_id="other")
    scene.sensor(mode="reschedule")
    scene.reschedule("d", "r", "t", until=ago(minutes=6))
    scene.set(state)
    assert scene.chain() == (["external_failed", "task_failed"], "needs_action")
    assert scene.groups() == [("task_failed", 1)]


def test_two_sensors_stay_deadlocked_while_one_waits_for_its_retry(scene):
    scene.sensor("other", target="d")
    scene.sensor()
    scene.set("up_for_retry", dag_id="other")
    assert scene.groups() == [("deadlock", 2)]


def test_a_dead_scheduler_holds_a_manual_dag_too(scene):
    scene.simple(run=None)
    scene.kill("SchedulerJob")
    assert scene.chain("d") == (["scheduler_down"], "needs_action")


def test_a_paused_run_is_listed_while_its_last_task_runs(scene):
    scene.simple()
    scene.set("running")
    scene.update("dag", {}, is_paused=True)
    assert scene.chain("d", "r") == (["dag_paused"], "needs_action")
    assert scene.groups() == [("dag_paused", 1)]


def test_when_a_trigger_fires_needs_the_permission_for_triggers(scene):
    # Airflow 2.3 takes only its own UTC.
    moment = ahead(days=3).replace(microsecond=0, tzinfo=UTC)
    scene.simple()
    scene.defer(DateTimeTrigger(moment))
    assert scene.why()["chain"][0]["until"] == moment.isoformat()
    assert scene.why(who=viewer(without=[Resource.TRIGGERS]))["chain"][0]["until"] is None
