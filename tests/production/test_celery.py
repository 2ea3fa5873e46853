"""One site goes from healthy to broken, a step at a time. Each step needs those before it."""

from datetime import datetime, timedelta, timezone

import pytest

from tests.diagnose.scenes import codes, names
from tests.production.on_call import OnCall

pytestmark = [pytest.mark.live, pytest.mark.database("postgres"), pytest.mark.needs("redis-server")]

TWO_O_CLOCK = datetime(2024, 6, 1, 2, tzinfo=timezone.utc)


def test_a_site_with_celery_and_two_schedulers(site):
    on_call = OnCall(site)
    a_busy_site_raises_nothing(site, on_call)
    a_queue_has_no_worker(site, on_call)
    sensors_take_up_the_workers(site, on_call)
    site.stop("second_scheduler")
    the_broker_stops(site, on_call)
    the_killed_scheduler_is_missed(on_call)


def a_busy_site_raises_nothing(site, on_call):
    site.wait_for_dag("regions")
    site.api("PATCH", "/dags/regions", json={"is_paused": False})
    site.trigger("orders", "r", TWO_O_CLOCK)
    site.trigger("report", "r", TWO_O_CLOCK + timedelta(hours=1))
    site.wait_for_task("orders", "r", "flaky", "up_for_retry")
    site.wait_for_task("orders", "r", "close", "deferred")
    site.wait_for_task("report", "r", "wait", "up_for_reschedule")
    site.wait_for(lambda: site.db.rows("dag_run", dag_id="regions", state="success"), "the asset's consumer")
    raised = [each for each in on_call.page("checks")["checks"] if each["status"] not in ("ok", "not_applicable")]
    assert raised == []
    overview = on_call.page("")
    assert (overview["groups"], overview["healthy"]) == ([], True)


def a_queue_has_no_worker(site, on_call):
    site.trigger("training", "r")
    site.wait_for_task("training", "r", "train", "queued")
    site.let_minutes_pass()
    assert on_call.why("training", "train", "queue_unserved")["outlook"] == "needs_action"
    on_call.until(lambda: on_call.page("checks/workers")["checks"][0], lambda check: check["status"] == "fail")


def sensors_take_up_the_workers(site, on_call):
    site.trigger("pokers", "r")
    for task_id in ("first", "second"):
        site.wait_for_task("pokers", "r", task_id, "running")
    site.trigger("late", "r")
    site.wait_for_task("late", "r", "load", "queued")
    site.let_minutes_pass()
    chain = on_call.why("late", "load", "workers_busy")["chain"]
    assert (codes(chain), names(chain[0]["culprits"])) == (["workers_busy", "sensor_waiting"], ["first", "second"])
    # The database alone tells the same.
    now = datetime.now(timezone.utc).isoformat()
    [reason] = on_call.command("why", "late", "r", "load", "--now", now)["reasons"]
    assert (reason["code"], reason["inferred"]) == ("workers_busy", True)


def the_broker_stops(site, on_call):
    site.stop("broker")
    assert on_call.why("training", "train", "broker_down", inferred=True)["outlook"] == "needs_action"
    on_call.until(
        lambda: on_call.command("status"),
        lambda status: [(each["root"]["code"], each["count"]) for each in status["groups"]] == [("broker_down", 2)],
    )
    unasked = on_call.command("why", "late", "r", "load", META_PLUGIN__ASK_BROKER=0)
    assert codes(unasked["reasons"]) == ["workers_busy"]


def the_killed_scheduler_is_missed(on_call):
    check = on_call.until(
        lambda: on_call.command("check", "scheduler", SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD=10)["checks"][0],
        lambda check: check["status"] == "warn",
    )
    assert [finding["status"] for finding in check["findings"]] == ["warn", "ok"]
