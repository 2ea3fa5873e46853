from datetime import timedelta

import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.samples import ago, chain, ran


def test_a_task_that_is_suddenly_slower_warns(stage, check, configure):
    latest = {"slow": (100, 600), "always_slow": (600, 620), "brief": (2, 20), "a_bit": (100, 250)}
    stage.dag(chain("d", *latest))
    for number in range(4):
        stage.run("d", f"r{number}", "success")
        for task_id, (usual, last) in latest.items():
            stage.task("d", f"r{number}", task_id, **ran(ago(hours=5 - number), last if number == 3 else usual))
    result = check("slower_tasks")
    assert (result.status, result.named) == ("warn", ["slow"])
    assert "took 10 min, and usually takes 1 min 40 s" in result.said
    assert "`slow` of `d`" in result.fix and "`execution_timeout=timedelta(minutes=20)`" in result.fix
    configure(recent_seconds=3600)
    assert check("slower_tasks").status == "ok"


@pytest.fixture
def fail_at(stage):
    stage.dag(chain("d", *"abcdef"))

    def fail(end, count=6):
        run_id = f"r{len(stage.rows('dag_run'))}"
        stage.run("d", run_id, "failed")
        for task_id in "abcdef"[:count]:
            stage.task("d", run_id, task_id, state="failed", try_number=1, start_date=end, end_date=end)

    return fail


def test_many_more_failures_than_usual_warn(stage, check, fail_at):
    fail_at(ago(hours=5))
    fail_at(ago(minutes=10), 4)
    assert check("failure_spike").status == "ok"
    stage.failed_try("d", "r1", "f", end=ago(minutes=5))
    result = check("failure_spike")
    assert result.status == "warn" and result.summary.startswith("5 tries") and set(result.named) == {"d"}
    assert check("failure_spike", who=viewer(["other"])).summary.startswith("0 tries")


def test_failures_at_their_usual_rate_are_no_spike(check, fail_at):
    for hours in range(0, 20, 2):
        fail_at(ago(hours=hours, minutes=10))
    assert check("failure_spike").status == "ok"


def test_a_batch_that_fails_at_this_hour_every_day_is_no_spike(check, fail_at):
    for days in (0, 1):
        fail_at(ago(days=days, minutes=10))
    assert check("failure_spike").status == "warn"
    fail_at(ago(days=2, minutes=10))
    assert check("failure_spike").status == "ok"


@pytest.mark.airflow(below="3")
def test_a_recent_sla_miss_warns(stage, ask, check):
    stage.dag(chain("d", "a"))
    run = stage.run("d", "r")
    stage.insert("sla_miss", dag_id="d", task_id="a", logical_date=ago(days=3), timestamp=ago(days=2))
    assert check("sla_misses").status == "ok"
    stage.insert("sla_miss", dag_id="d", task_id="a", logical_date=run.logical_date, timestamp=ago(hours=1))
    result = check("sla_misses")
    assert (result.status, result.named) == ("warn", ["a"])
    assert "`a` of `d`" in result.fix and "`sla`" in result.fix
    stage.dag(chain("d", "a", default_args={"sla": timedelta(minutes=30)}))
    assert "`sla=timedelta(minutes=60)`" in check("sla_misses").fix
    assert ask.error("checks/sla_misses", who=viewer(without=[Resource.SLA_MISSES]))[0] == 403


@pytest.mark.airflow(min="3.2")
def test_a_missed_deadline_warns(stage, check):
    stage.dag(chain("d", "a"))
    for run_id, missed, hours in (("late", True, 1), ("in_time", False, 1), ("late_long_ago", True, 48)):
        callback = stage.insert("callback", type="triggerer", fetch_method="import_path", data={}, priority_weight=1)
        run = stage.run("d", run_id)
        stage.insert("deadline", dagrun_id=run.id, deadline_time=ago(hours=hours), missed=missed, callback_id=callback)
    result = check("sla_misses")
    assert (result.status, result.named) == ("warn", ["late"])
    assert "`late` of `d`" in result.fix and "`DeadlineAlert`" in result.fix
