import pytest

from airflow_meta_plugin.core.viewer import Resource
from tests.support.asking import viewer
from tests.support.environment import AIRFLOW_VERSION
from tests.support.samples import ago, chain, fan_out, ran


def comparison(ask, **arguments):
    return ask("run", dag_id="d", run_id="today", **arguments)["comparison"]


def changes(ask, **arguments):
    return [
        (each["task_id"], each["what"], each["before"], each["after"])
        for each in comparison(ask, **arguments)["changes"]
    ]


def finished_run(stage, run_id, state, seconds=100):
    stage.run("d", run_id, state=state, start_date=ago(hours=1), end_date=ago(hours=1, seconds=-seconds))


@pytest.fixture
def good_run(stage):
    stage.dag(chain("d", "a", "b"))
    finished_run(stage, "good", "success")
    for task_id in "ab":
        stage.task("d", "good", task_id, **ran(ago(days=1), 60), hostname="old")


def test_a_failed_run_is_compared_with_the_last_success_before_it(stage, ask, good_run):
    finished_run(stage, "bad", "failed")
    finished_run(stage, "today", "failed")
    finished_run(stage, "later", "success")
    stage.task("d", "today", "a", **ran(ago(hours=1), 70), hostname="new")
    stage.task("d", "today", "b", **ran(ago(hours=1), 5, "failed", 3), hostname="new", queue="gpu", pool="dwh")
    assert (comparison(ask)["baseline"]["run_id"], comparison(ask)["trouble"]) == ("good", "failed")
    assert changes(ask) == [
        ("b", "duration", 60, 5),
        ("b", "queue", "default", "gpu"),
        ("b", "pool", "default_pool", "dwh"),
        ("b", "attempts", 1, 3),
        ("b", "host", "old", "new"),
    ]
    assert "Host: <code>new</code>, instead of <code>old</code>." in ask.html("run", dag_id="d", run_id="today")
    assert "Host: `new`" in ask.command("run", "d", "today").out


def test_a_run_that_is_much_like_the_last_has_no_trouble(stage, ask, good_run):
    finished_run(stage, "today", "success", seconds=125)
    for task_id in "ab":
        stage.task("d", "today", task_id, **ran(ago(hours=1), 80), hostname="new")
    assert (comparison(ask)["trouble"], changes(ask)) == (None, [])


def test_a_new_version_with_tasks_added_and_removed(stage, ask, good_run):
    stage.dag(chain("d", "a", "c"))
    finished_run(stage, "today", "failed")
    assert [each[:2] for each in changes(ask)] == [(None, "dag_version"), ("b", "task_removed"), ("c", "task_added")]


def test_xcoms_that_are_missing_or_much_changed_in_size(stage, ask, good_run):
    finished_run(stage, "today", "failed")
    stage.task("d", "today", "a", **ran(ago(hours=1), 60))
    stage.task("d", "today", "b", state="upstream_failed")
    huge = 2_000_000 if AIRFLOW_VERSION >= (2, 9) else 60_000
    for key, before, after in (("grew", 10, huge), ("lost", 10, None), ("steady", 1000, 1100)):
        stage.xcom("d", "good", "a", key, "x" * before)
        if after:
            stage.xcom("d", "today", "a", key, "x" * after)
    stage.xcom("d", "good", "b", "never_ran", 1)
    assert changes(ask) == [("a", "xcom_size", 12, huge + 2), ("a", "xcom_missing", "lost", None)]
    assert changes(ask, who=viewer(without=[Resource.XCOMS])) == []


def test_mapping_length(stage, ask):
    stage.dag(fan_out("d"))
    for run_id, state, length in (("good", "success", 3), ("today", "failed", 1)):
        finished_run(stage, run_id, state)
        for index in range(length):
            stage.task("d", run_id, "each", index)
    assert changes(ask) == [("each", "mapping_length", 3, 1)]


def test_without_a_successful_run_there_is_nothing_to_compare(stage, ask):
    stage.dag(chain("d", "a"))
    finished_run(stage, "today", "failed")
    assert comparison(ask) is None
