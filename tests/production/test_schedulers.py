"""Real schedulers are restarted, crash, and have settings that the web process lacks."""

import pytest

from tests.production.on_call import OnCall
from tests.support.environment import AIRFLOW_3

pytestmark = [pytest.mark.live, pytest.mark.slow, pytest.mark.database("postgres"), pytest.mark.needs("redis-server")]


def test_schedulers_come_and_go(site):
    on_call = OnCall(site)
    a_rolling_restart_raises_nothing(site, on_call)
    if AIRFLOW_3:
        a_sensor_is_put_back_by_a_worker_without_its_dag(site, on_call)
    a_crash_loop_is_named(site, on_call)
    the_schedulers_own_parallelism_is_inferred(site, on_call)


def scheduler_check(on_call):
    return on_call.command("check", "scheduler", SCHEDULER__SCHEDULER_HEALTH_CHECK_THRESHOLD=20)["checks"][0]


def a_rolling_restart_raises_nothing(site, on_call):
    site.replace_scheduler("second_scheduler", "third_scheduler")
    # A lost one would be missed by now.
    stopped = "SELECT id FROM job WHERE state = 'success' AND latest_heartbeat < now() - INTERVAL '45 seconds'"
    site.wait_for(lambda: site.sql(stopped), "the old scheduler's job to grow old")
    assert scheduler_check(on_call)["status"] == "ok"


def a_sensor_is_put_back_by_a_worker_without_its_dag(site, on_call):
    for dag_id, code in (("not_on_the_worker", "dag_missing_on_worker"), ("patient", "sensor_waiting")):
        site.trigger(dag_id, "r")
        site.wait_for_task(dag_id, "r", "wait", "up_for_reschedule")
        assert on_call.page("why", dag_id=dag_id, run_id="r", task_id="wait")["chain"][0]["code"] == code
        site.sql("DELETE FROM dag_run")


def a_crash_loop_is_named(site, on_call):
    site.stop("third_scheduler", graceful=True)
    for _ in range(3):
        site.start_scheduler("third_scheduler")
        site.stop("third_scheduler")
    check = on_call.until(lambda: scheduler_check(on_call), lambda check: "crash loop" in check["summary"])
    assert check["status"] in ("warn", "fail")


def the_schedulers_own_parallelism_is_inferred(site, on_call):
    site.stop("scheduler", graceful=True)
    site.env = {**site.env, "AIRFLOW__CORE__PARALLELISM": "2"}
    site.start_scheduler("third_scheduler")
    site.trigger("wide", "r")
    site.wait_for(lambda: len(site.db.rows("task_instance", dag_id="wide", state="running")) == 2, "two tasks")
    site.let_minutes_pass(10)
    waiting = site.db.rows("task_instance", dag_id="wide", state="scheduled")[0]
    assert on_call.why("wide", waiting.task_id, "parallelism", inferred=True)["outlook"] == "clears_itself"
